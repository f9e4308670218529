"""Bins of predicted probability, for the calibration curve and its error."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from polars_clfeval._errors import check_choice, check_whole
from polars_clfeval._kernels.arrays import Array, Runs, changes, compact, in_blocks
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import ranking

Strategy: TypeAlias = Literal["quantile", "uniform"]
MAX_BINS = 100_000


@dataclass(frozen=True)
class Bins:
    """The bins that hold rows, by segment and ascending score."""

    segments: Runs
    of_rows: Array
    low: Array
    high: Array


def check_bins(bins: int, strategy: str) -> None:
    check_whole("bins", bins, 1, MAX_BINS)
    check_choice("strategy", strategy, ("quantile", "uniform"))


def bin_scores(obs: Observations, label: int, bins: int, strategy: Strategy) -> Bins:
    cut = _uniform if strategy == "uniform" else _quantile
    return obs.layouts.get_or(("bins", label, bins, strategy), lambda: cut(obs, label, int(bins)))


def _uniform(obs: Observations, label: int, bins: int) -> Bins:
    score, edges = obs.scores[label], np.arange(bins + 1) / bins
    inner = edges[1:-1].astype(score.dtype)
    position = in_blocks(lambda block: inner.searchsorted(score[block], "right"), len(obs), int)
    used, of_rows = compact(obs.within_segment(position, bins), obs.n_segments * bins)
    segments = Runs(np.arange(obs.n_segments + 1) * bins).among(used)
    return Bins(segments, of_rows, edges[used % bins], edges[used % bins + 1])


def _quantile(obs: Observations, label: int, bins: int) -> Bins:
    """Cut where NumPy's quantiles would, with a segment's lightest row counting as one."""
    ranked = ranking(obs, label)
    # From the rows' own amounts, so that resamples keep the sample's bins.
    points = ranked.sweep(obs.with_mass(obs.count).weigh(obs.weight))
    spread, unit = points.segments.spread, np.ones(obs.n_segments)
    if obs.weight is not None:
        weights = ranked.in_slots(obs.weight)
        weights[ranked.segments.first] = np.inf
        unit = -ranked.segments.max(-weights)
    total = points.positives + points.negatives
    below = spread(total) - (points.tp + points.fp)
    # A score on a cut belongs to the bin below; the margin keeps rounding from lifting it.
    position = np.ceil(np.nan_to_num(below * bins / spread(total - unit)) * (1 - 1e-12))
    position = position.clip(1, bins)
    position[points.segments.first] = 0
    starts = np.flatnonzero(changes(position) | (position == 0))
    stretches = Runs(np.append(starts, len(position)))
    filled = np.flatnonzero(position[starts] > 0)
    segments = points.segments.among(starts[filled])
    # The sweep descends, so the stretches of each segment are numbered backwards.
    reverse = segments.spread(segments.first + segments.last) - np.arange(len(filled))
    number = np.zeros(len(starts))
    number[filled] = reverse
    per_point = np.repeat(number, stretches.lengths)
    ascending = filled[reverse]
    return Bins(
        segments,
        ranked.to_rows(per_point, per_point).astype(np.int64),
        low=points.threshold[stretches.last[ascending]],
        high=points.threshold[stretches.first[ascending]],
    )
