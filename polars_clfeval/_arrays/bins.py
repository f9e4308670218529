"""Bins of predicted probability: even ones, quantiles, and the levels of the isotonic fit."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import Ranking, RunningCounts, ranking
from polars_clfeval._arrays.runs import Runs, changes, compact, in_blocks
from polars_clfeval._errors import check_choice, check_whole
from polars_clfeval._numbers import Array, fills_a_bin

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
    """Arrays hold a value per point: a segment's opening, then its scores, descending."""
    ranked = ranking(obs, label)
    # From the rows' own amounts, so that resamples keep the sample's bins.
    points = ranked.accumulate(obs.reweighted(obs.count).weigh(obs.weight))
    quantile = _quantile_of_points(points, _lightest(obs, ranked), bins)

    # A tie that holds a bin's share by itself is a bin of its own.
    tied = np.diff(points.tp + points.fp, prepend=0)
    total = points.segments.spread(points.positives + points.negatives)
    is_heavy = fills_a_bin(tied / total, bins)
    return bins_from_stretches(ranked, points, changes(quantile) | is_heavy | np.roll(is_heavy, 1))


def bins_from_stretches(ranked: Ranking, points: RunningCounts, is_start: Array) -> Bins:
    """A bin for each stretch of points. `is_start` has a value per point, and is overwritten."""
    # An opening point is a stretch, but no bin.
    is_opening = np.zeros(len(is_start), bool)
    is_opening[points.segments.first] = True
    is_start |= is_opening | np.roll(is_opening, 1)
    stretches = Runs(np.append(np.flatnonzero(is_start), len(is_start)))
    is_bin = ~is_opening[stretches.first]
    segments = points.segments.among(stretches.first[is_bin])

    # Bins ascend, so each segment's are numbered backwards.
    backwards = segments.spread(segments.first + segments.last) - np.arange(is_bin.sum())
    bin_of_stretches = np.zeros(len(stretches))
    bin_of_stretches[is_bin] = backwards
    bin_of_points = bin_of_stretches.repeat(stretches.lengths)
    bin_of_rows = ranked.to_rows(bin_of_points, bin_of_points).astype(np.int64)

    score = ranked.at_points(ranked.score)
    lowest, highest = score[stretches.last[is_bin]], score[stretches.first[is_bin]]
    return Bins(segments, bin_of_rows, lowest[backwards], highest[backwards])


def _lightest(obs: Observations, ranked: Ranking) -> Array:
    """The least weight in each segment."""
    if obs.weight is None:
        return np.ones(obs.n_segments)
    weights = ranked.in_order(obs.weight)
    weights[ranked.segments.first] = np.inf
    return -ranked.segments.max(-weights)


def _quantile_of_points(points: RunningCounts, unit: Array, bins: int) -> Array:
    """From 1 to `bins`, cut where NumPy would if a row of weight `unit` were one; 0 at openings."""
    spread, total = points.segments.spread, points.positives + points.negatives
    weight_below = spread(total) - (points.tp + points.fp)
    cuts_passed = np.nan_to_num(weight_below * bins / spread(total - unit))
    # A score on a cut belongs to the bin below; the margin keeps rounding from lifting it.
    quantile = np.ceil(cuts_passed * (1 - 1e-12)).clip(1, bins)
    quantile[points.segments.first] = 0
    return np.asarray(quantile)


def isotonic(obs: Observations, label: int) -> Bins:
    """The levels of each segment's fit. A level's rate is the prevalence of its rows."""
    ranked = ranking(obs, label)
    points = ranked.accumulate(obs.total_weight)
    rates = fitted_rates(points)
    # Rates that differ by rounding alone are one level.
    is_start = ~np.isclose(rates, np.roll(rates, 1), rtol=1e-10, atol=0)
    return bins_from_stretches(ranked, points, is_start)


def fitted_rates(points: RunningCounts) -> Array:
    """The fit at each point, with the axes (..., point). A point without weight gets 0."""
    from scipy.optimize import isotonic_regression

    positives, negatives = (np.diff(side, prepend=0) for side in (points.tp, points.fp))
    total_weight = positives + negatives
    total_weight[..., points.segments.first] = 0
    rates = np.zeros(total_weight.shape)
    for resample in np.ndindex(total_weight.shape[:-1]):
        for segment in points.segments.slices():
            used = (*resample, segment.start + np.flatnonzero(total_weight[resample][segment] > 0))
            if len(used[-1]):
                # Reversed, as the points descend.
                observed = (positives[used] / total_weight[used])[::-1]
                weights = total_weight[used][::-1]
                rates[used] = isotonic_regression(observed, weights=weights).x[::-1]
    return rates
