"""Metrics of the four counts: how they are averaged and differentiated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from polars_clfeval._kernels.arrays import Array, in_blocks
from polars_clfeval._kernels.counts import (
    Counts,
    cell_of_rows,
    class_counts,
    pair_counts,
    pairs_in_use,
)
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope, class_weights

Formula: TypeAlias = Callable[[Counts], Array]
# Sums a formula over the classes. A metric of all classes at once is written in terms of one.
OverClasses: TypeAlias = Callable[[Formula], Array]

RELATIVE_STEP = 1e-4
# Unrelated counts on which to try a formula.
TRIAL = Counts(*np.array([[7.0, 2, 11], [3, 13, 5], [1, 17, 19], [23, 4, 29]]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CountMetric(Metric):
    formula: Formula
    # Given where the metric is taken over all classes at once instead of being averaged.
    overall: Callable[[OverClasses], Array] | None = None
    # Given where the metric is a share of some rows: how many those are.
    trials: Formula | None = None
    # What a true class counts as in an average when its own value is undefined.
    undefined_in_average: float = np.nan

    def is_like(self, other: "CountMetric") -> bool:
        """Whether the two are one formula, even if written twice."""
        return np.array_equal(self.formula(TRIAL), other.formula(TRIAL), equal_nan=True)

    def of_counts(self, counts: Counts, undefined: float | None = None) -> Array:
        return _filled(self.formula(counts), undefined)

    def along(self, counts: Counts) -> Array:
        """The value at each point of a sweep."""
        # Products of whole counts could overflow, and a share has none.
        dtype = np.float64 if self.trials is None else None
        return in_blocks(
            lambda block: self.formula(counts.each(lambda cells: np.asarray(cells[block], dtype))),
            len(counts.tp),
        )

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged:
            return self.of_counts(class_counts(obs, scope.classes), scope.zero_division)
        counts, segments = pair_counts(obs), pairs_in_use(obs).segments
        return self._averaged(lambda term: segments.sum(term(counts)), obs, scope)[..., None]

    def _averaged(self, total: OverClasses, obs: Observations, scope: Scope) -> Array:
        if self.overall is not None:
            if obs.called:  # With a threshold per class, a row has no one predicted class.
                return total(lambda c: c.tp) * np.nan
            return _filled(self.overall(total), scope.zero_division)
        if scope.average == "micro":
            tp, fp, fn = total(lambda c: c.tp), total(lambda c: c.fp), total(lambda c: c.fn)
            tn = np.maximum((obs.n_classes - 1) * (tp + fn) - fp, 0.0)
            return self.of_counts(Counts(tp, fp, fn, tn), scope.zero_division)
        undefined = (
            self.undefined_in_average if scope.zero_division is None else scope.zero_division
        )

        def weight(counts: Counts) -> Array:
            return class_weights(counts.positives, scope.average)

        def term(counts: Counts) -> Array:
            return np.where(
                counts.positives > 0, weight(counts) * self.of_counts(counts, undefined), 0
            )

        return _filled(total(term) / total(weight), scope.zero_division)

    @property
    def has_influence(self) -> bool:
        return True

    def influence(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged:
            slopes = gradient(self.formula, class_counts(obs, scope.classes))
            return _of_cells(obs, int(scope.classes[0]), slopes.each(np.ravel))
        counts, pairs = pair_counts(obs), pairs_in_use(obs)
        segments = pairs.segments

        def with_one_class_moved(moved: Counts) -> Array:
            def total(term: Formula) -> Array:
                before = term(counts)
                return np.asarray(segments.spread(segments.sum(before)) + (term(moved) - before))

            return self._averaged(total, obs, scope)

        slopes = gradient(with_one_class_moved, counts)
        if obs.called:
            of_classes = (
                _of_cells(obs, label, Counts(*np.array(slopes)[:, label :: obs.n_classes]))
                for label in range(obs.n_classes)
            )
            return np.asarray(sum(of_classes))
        # A row is a true negative of every class but its true and its predicted one.
        tp, fp, fn, _ = slopes.each(lambda slope: np.asarray(slope - slopes.tn))
        own = np.where(pairs.truth == pairs.pred, tp[pairs.truth], fn[pairs.truth] + fp[pairs.pred])
        return np.asarray(obs.per_row(segments.sum(slopes.tn)) + own)


def gradient(formula: Formula, counts: Counts) -> Counts:
    """Central differences, which serve users' own formulas too. An empty cell gets 0."""
    slopes = []
    for name, cells in zip(counts._fields, counts, strict=True):
        step = RELATIVE_STEP * cells
        up, down = (formula(counts._replace(**{name: cells + sign * step})) for sign in (1, -1))
        slopes.append(np.where(cells > 0, (up - down) / (2 * step), 0.0))
    return Counts(*slopes)


def _of_cells(obs: Observations, label: int, per_segment: Counts) -> Array:
    cells = obs.within_segment(cell_of_rows(obs, label), 4)
    return np.asarray(np.stack(per_segment, axis=-1).ravel()[cells])


def _filled(values: Array, undefined: float | None) -> Array:
    return values if undefined is None else np.where(np.isnan(values), undefined, values)
