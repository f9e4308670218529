"""Metrics of the four counts: how they are averaged and differentiated."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._kernels.arrays import Array, Numbers, filled, where
from polars_clfeval._kernels.counts import (
    Counts,
    cell_of_rows,
    class_counts,
    pair_counts,
    pairs_in_use,
)
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Average, Metric, Scope, class_weights

Formula: TypeAlias = Callable[[Counts], Numbers]
# Sums a formula over the classes. A metric of all classes at once is written in terms of one.
OverClasses: TypeAlias = Callable[[Formula], Numbers]

# The counts frame, as the formulas read it.
COLUMNS = Counts(*map(pl.col, Counts._fields))
RELATIVE_STEP = 1e-4
# Unrelated counts on which to try a formula.
TRIAL = Counts(*np.array([[7.0, 2, 11], [3, 13, 5], [1, 17, 19], [23, 4, 29]]))


class Averaging(NamedTuple):
    average: Average
    zero_division: float | None
    n_classes: Numbers
    # With a threshold per class, a row has no one predicted class.
    has_one_pred: Numbers

    def pooled(self, total: OverClasses) -> Counts:
        """The counts of all classes together. Classes not in use add true negatives too."""
        tp, fp, fn = total(lambda c: c.tp), total(lambda c: c.fp), total(lambda c: c.fn)
        return Counts(tp, fp, fn, ((self.n_classes - 1) * (tp + fn) - fp).clip(0.0, None))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CountMetric(Metric):
    formula: Formula
    # Given where the metric is taken over all classes at once instead of being averaged.
    overall: Callable[[OverClasses], Array] | None = None
    # Given where the metric is a share of some rows: how many those are.
    trials: Formula | None = None
    # What a true class counts as in an average when its own value is undefined.
    undefined_in_average: float = np.nan
    # A custom formula reads the columns of the counts frame, whatever expressions it is handed.
    is_custom: bool = False
    needs_counts_alone: ClassVar[bool] = True

    @property
    def needs_order(self) -> bool:
        return not self.needs_counts_alone

    def is_like(self, other: "CountMetric") -> bool:
        """Whether the two are one formula, even if written twice."""
        return np.array_equal(self.formula(TRIAL), other.formula(TRIAL), equal_nan=True)

    def of_counts(self, counts: Counts, undefined: float | None = None) -> Numbers:
        return filled(self.formula(counts), undefined)

    def expression(self, undefined: float | None = None) -> pl.Expr:
        """The value in each row of a counts frame that is `ready_for` it."""
        value: pl.Expr = self.of_counts(COLUMNS, undefined)
        return value.fill_nan(None)

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged:
            return np.asarray(self.of_counts(class_counts(obs, scope.classes), scope.zero_division))
        counts, segments = pair_counts(obs), pairs_in_use(obs).segments
        value = self.averaged(lambda term: segments.sum(term(counts)), _averaging(obs, scope))
        return np.asarray(value)[..., None]

    def is_pooled(self, how: Averaging) -> bool:
        return how.average == "micro" and self.overall is None

    def averaged(self, total: OverClasses, how: Averaging) -> Numbers:
        if self.overall is not None:
            return where(how.has_one_pred, filled(self.overall(total), how.zero_division), np.nan)
        if self.is_pooled(how):
            return self.of_counts(how.pooled(total), how.zero_division)
        undefined = self.undefined_in_average if how.zero_division is None else how.zero_division

        def weight(c: Counts) -> Numbers:
            return class_weights(c.positives, how.average)

        def term(c: Counts) -> Numbers:
            return where(c.positives > 0, weight(c) * self.of_counts(c, undefined), 0.0)

        return filled(total(term) / total(weight), how.zero_division)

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

            return np.asarray(self.averaged(total, _averaging(obs, scope)))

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


def ready_for(metrics: Iterable[CountMetric], counts: pl.LazyFrame) -> pl.LazyFrame:
    """Products of whole counts could overflow. A share has none, so it is spared the cast."""
    if all(metric.trials and not metric.overall for metric in metrics):
        return counts
    return counts.with_columns(COLUMNS.each(lambda cells: cells.cast(pl.Float64)))


def _averaging(obs: Observations, scope: Scope) -> Averaging:
    return Averaging(scope.average, scope.zero_division, obs.n_classes, not obs.called)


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
