"""A cheap look at every slice of every segment at once, which leaves a few candidates to test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import compact
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._numbers import Array, Numbers
from polars_clfeval._progress import Progress
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.intervals.estimates import IntervalOptions, estimate
from polars_clfeval._stats.intervals.sizes import effective_rows
from polars_clfeval._stats.intervals.small_samples import SCREEN_LENIENCE
from polars_clfeval._stats.slices.conditions import Feature

# A position among the features and one among its conditions, for each feature involved.
Slice: TypeAlias = tuple[tuple[int, int], ...]


# Picks some of a model's rows, or gives them other segments.
View: TypeAlias = Callable[[Observations], Observations]


class SliceStatistics(NamedTuple):
    """What the screen knows of a slice, or of an array of them."""

    # The metric's value, turned so that more is better.
    merit: Numbers
    effective_rows: Numbers
    n: Numbers

    def at(self, chosen: Array | int) -> "SliceStatistics":
        return SliceStatistics(*(values[chosen] for values in self))

    def stands_out(self, outer: "SliceStatistics", bar: Numbers) -> Numbers:
        noise = np.sqrt(np.maximum(1 / self.effective_rows - 1 / outer.effective_rows, 0))
        return (self.n < outer.n) & (outer.merit - self.merit > bar * noise)


class Candidate(NamedTuple):
    segment: int
    conditions: Slice
    statistics: SliceStatistics
    # The parents that it must be worse than too.
    rivals: list[Slice]


@dataclass(frozen=True)
class Screen:
    metric: Metric
    scope: Scope
    obs: Observations
    features: list[Feature]
    min_size: int
    options: IntervalOptions
    progress: Progress

    def candidates(self, max_depth: int) -> tuple[list[Candidate], Array]:
        """The slices that pass, worst first, and how many slices each segment has."""
        whole, n_slices, behind = self._measure(_unchanged), np.zeros(self.obs.n_segments, int), []
        sets = list(feature_sets(len(self.features), max_depth))
        for chosen in self.progress.each("Screening slices", sets):
            keys, seen = self._slices(chosen)
            n_slices += np.bincount(keys[0], minlength=len(n_slices))
            is_behind = seen.stands_out(whole.at(keys[0]), 0)
            behind.append((chosen, keys[:, is_behind], seen.at(is_behind)))
        if not n_slices.any():
            return [], n_slices
        bar, candidates = self._bar(n_slices), {}
        # A parent with the very rows of a slice that is behind the whole is behind it too.
        passed: dict[tuple[int, Slice], SliceStatistics] = {}
        for chosen, keys, seen in behind:  # Parents come before their children.
            for i in np.flatnonzero(seen.stands_out(whole.at(keys[0]), bar[keys[0]])):
                segment, *codes = keys[:, i].tolist()
                each = tuple(zip(chosen, codes, strict=True))
                statistics = passed[segment, each] = seen.at(int(i))
                wider = (
                    (segment, p) for size in range(len(each)) for p in combinations(each, size)
                )
                # A parent is a rival if it is a candidate itself, or holds no other rows.
                rivals = [
                    p
                    for p in wider
                    if p in candidates or (p in passed and passed[p].n == statistics.n)
                ]
                if all(statistics.stands_out(passed[p], bar[segment]) for p in rivals):
                    candidates[segment, each] = Candidate(
                        segment, each, statistics, [p for _, p in rivals]
                    )
        return sorted(
            candidates.values(), key=lambda candidate: candidate.statistics.merit
        ), n_slices

    def _bar(self, n_slices: Array) -> Array:
        """For each segment, how far behind a slice of one row would have to be, to pass."""
        is_searched = self.obs.per_row(n_slices > 0)
        searched = _unchanged if n_slices.all() else partial(Observations.take, rows=is_searched)
        value, se, rows = self._whole(searched)
        if np.isinf(value).any():
            raise DataError(
                f"{self.metric.name!r} is infinite, so slices cannot be compared by it. Clip "
                "scores of 0 and 1, as in pl.col('p').clip(1e-6, 1 - 1e-6), or use 'brier'."
            )
        alpha = (1 - self.options.level) / n_slices
        spread_of_one_row = se[:, 0] * np.sqrt(rows[:, 0])
        return np.asarray(
            SCREEN_LENIENCE * bounds.critical_value(1 - alpha / 2) * spread_of_one_row
        )

    def _whole(self, view: View) -> tuple[Array, Array, Array]:
        """Each segment's value, standard error and effective rows, with the axes (segment, 1)."""
        obs = view(self.obs)
        whole = estimate(self.metric, obs, self.scope, self.options)
        return whole.value, whole.se, effective_rows(self.metric, obs, self.scope)

    def _measure(self, view: View) -> SliceStatistics:
        obs = view(self.obs)
        merit = self.metric.direction() * self.metric.values(obs, self.scope)[:, 0]
        rows = effective_rows(self.metric, obs, self.scope)[:, 0]
        return SliceStatistics(merit, rows, obs.unweighted().total())

    def _slices(self, chosen: tuple[int, ...]) -> tuple[Array, SliceStatistics]:
        """The slices of these features that count, with the axes (segment then features, slice)."""
        shape = [len(self.features[i].conditions) for i in chosen]
        keys, span = np.zeros(len(self.obs), np.int32), int(np.prod(shape))
        for i, size in zip(chosen, shape, strict=True):
            keys *= size
            keys += self.features[i].codes
        used, of_rows = compact(self.obs.within_segment(keys, span), self.obs.n_segments * span)
        seen = self._measure(lambda obs: obs.grouped(of_rows, len(used)))
        counts = (seen.n >= self.min_size) & ~np.isnan(seen.merit + seen.effective_rows)
        codes = np.unravel_index(used[counts], (self.obs.n_segments, *shape))
        return np.array(codes), seen.at(counts)


def _unchanged(obs: Observations) -> Observations:
    return obs


def feature_sets(n_features: int, max_depth: int) -> Iterator[tuple[int, ...]]:
    for depth in range(1, max_depth + 1):
        yield from combinations(range(n_features), depth)
