"""A cheap look at every slice of every segment at once, which leaves a few suspects to test."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_clfeval._errors import DataError
from polars_clfeval._inference import bounds
from polars_clfeval._inference.conditions import Feature
from polars_clfeval._inference.estimates import Certainty, estimate
from polars_clfeval._inference.sizes import effective_rows
from polars_clfeval._kernels.arrays import Array, Numbers, compact
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._progress import Progress

# The screen's statistic is approximate, so it passes slices well short of the critical value.
SCREEN_LENIENCE = 0.75

# A position among the features and one among its conditions, for each feature involved.
Slice: TypeAlias = tuple[tuple[int, int], ...]


class Glance(NamedTuple):
    """What the screen knows of a slice, or of an array of them."""

    # The metric's value, turned so that more is better.
    merit: Numbers
    effective_rows: Numbers
    n: Numbers

    def at(self, chosen: Array | int) -> "Glance":
        return Glance(*(values[chosen] for values in self))

    def stands_out(self, outer: "Glance", bar: Numbers) -> Numbers:
        doubt = np.sqrt(np.maximum(1 / self.effective_rows - 1 / outer.effective_rows, 0))
        return (self.n < outer.n) & (outer.merit - self.merit > bar * doubt)


class Suspect(NamedTuple):
    segment: int
    conditions: Slice
    glance: Glance
    # The parents that it must be worse than too.
    rivals: list[Slice]


@dataclass(frozen=True)
class Screen:
    metric: Metric
    scope: Scope
    obs: Observations
    features: list[Feature]
    min_size: int
    certainty: Certainty
    progress: Progress

    def suspects(self, max_depth: int) -> tuple[list[Suspect], Array]:
        """The slices that pass, worst first, and how many slices each segment has."""
        whole, n_slices, behind = self._measure(self.obs), np.zeros(self.obs.n_segments, int), []
        sets = list(feature_sets(len(self.features), max_depth))
        for chosen in self.progress.each("Screening slices", sets):
            cells, seen = self._slices(chosen)
            n_slices += np.bincount(cells[0], minlength=len(n_slices))
            is_behind = seen.stands_out(whole.at(cells[0]), 0)
            behind.append((chosen, cells[:, is_behind], seen.at(is_behind)))
        if not n_slices.any():
            return [], n_slices
        bar, suspects = self._bar(n_slices), {}
        # A parent with the very rows of a slice that is behind the whole is behind it too.
        passed: dict[tuple[int, Slice], Glance] = {}
        for chosen, cells, seen in behind:  # Parents come before their children.
            for i in np.flatnonzero(seen.stands_out(whole.at(cells[0]), bar[cells[0]])):
                segment, *codes = cells[:, i].tolist()
                each = tuple(zip(chosen, codes, strict=True))
                glance = passed[segment, each] = seen.at(int(i))
                wider = (
                    (segment, p) for size in range(len(each)) for p in combinations(each, size)
                )
                # A parent is a rival if it is a suspect itself, or holds no other rows.
                rivals = [
                    p for p in wider if p in suspects or (p in passed and passed[p].n == glance.n)
                ]
                if all(glance.stands_out(passed[p], bar[segment]) for p in rivals):
                    suspects[segment, each] = Suspect(segment, each, glance, [p for _, p in rivals])
        return sorted(suspects.values(), key=lambda suspect: suspect.glance.merit), n_slices

    def _bar(self, n_slices: Array) -> Array:
        """For each segment, how far behind a slice of one row would have to be, to pass."""
        obs = self.obs if n_slices.all() else self.obs.take(self.obs.per_row(n_slices > 0))
        whole = estimate(self.metric, obs, self.scope, self.certainty)
        if np.isinf(whole.value).any():
            raise DataError(
                f"{self.metric.name!r} is infinite, so slices cannot be compared by it. Clip "
                "scores of 0 and 1, as in pl.col('p').clip(1e-6, 1 - 1e-6), or use 'brier'."
            )
        alpha = (1 - self.certainty.level) / n_slices
        rows = effective_rows(self.metric, obs, self.scope)
        spread_of_one_row = whole.se[:, 0] * np.sqrt(rows[:, 0])
        return np.asarray(SCREEN_LENIENCE * bounds.critical(1 - alpha / 2) * spread_of_one_row)

    def _measure(self, obs: Observations) -> Glance:
        merit = self.metric.direction() * self.metric.values(obs, self.scope)[:, 0]
        rows = effective_rows(self.metric, obs, self.scope)[:, 0]
        return Glance(merit, rows, obs.unweighted().total())

    def _slices(self, chosen: tuple[int, ...]) -> tuple[Array, Glance]:
        """The slices of these features that count, with the axes (segment then features, slice)."""
        shape = [len(self.features[i].conditions) for i in chosen]
        cells, span = np.zeros(len(self.obs), np.int32), int(np.prod(shape))
        for i, size in zip(chosen, shape, strict=True):
            cells *= size
            cells += self.features[i].codes
        used, of_rows = compact(self.obs.within_segment(cells, span), self.obs.n_segments * span)
        seen = self._measure(self.obs.grouped(of_rows, len(used)))
        counts = (seen.n >= self.min_size) & ~np.isnan(seen.merit + seen.effective_rows)
        codes = np.unravel_index(used[counts], (self.obs.n_segments, *shape))
        return np.array(codes), seen.at(counts)


def feature_sets(n_features: int, max_depth: int) -> Iterator[tuple[int, ...]]:
    for depth in range(1, max_depth + 1):
        yield from combinations(range(n_features), depth)
