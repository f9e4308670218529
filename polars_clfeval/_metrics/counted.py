"""Metrics of the four counts: how they are averaged and differentiated."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._kernels.arrays import Array, Numbers, filled, group_sum, where
from polars_clfeval._kernels.counts import (
    Counts,
    cell_of_rows,
    class_counts,
    pair_counts,
    pairs_in_use,
)
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Average, Metric, Pulls, Scope, class_weights

Formula: TypeAlias = Callable[[Counts], Numbers]
# Sums a formula over the classes. A metric of all classes at once is written in terms of one.
OverClasses: TypeAlias = Callable[[Formula], Numbers]

# The counts frame, as the formulas read it.
COLUMNS = Counts(*map(pl.col, Counts._fields))
RELATIVE_STEP = 1e-4
# Unrelated counts on which to try a formula.
TRIAL = Counts(*np.array([[7.0, 2, 11], [3, 13, 5], [1, 17, 19], [23, 4, 29]]))
# Tables from the empty to the lopsided, on which a formula shows its range.
EXTREMES = Counts(*np.array(list(product([0, 1e-9, 1, 1e9, 1e18], repeat=4))).T)


class Averaging(NamedTuple):
    average: Average
    zero_division: float | None
    n_classes: Numbers
    # With a threshold per class, a row has no one predicted class.
    has_one_pred: Numbers
    is_multilabel: bool = False
    # Where it leaves classes out: whether each is among the `n_classes` that it runs over.
    is_included: Numbers = None

    def of_included(self, total: OverClasses) -> OverClasses:
        if self.is_included is None:
            return total
        return lambda term: total(lambda c: where(self.is_included, term(c), 0.0))

    def pooled(self, total: OverClasses) -> Counts:
        """The counts of all classes together. Classes not in use add true negatives too."""
        own = self.of_included(total)
        tp, fp, fn = own(lambda c: c.tp), own(lambda c: c.fp), own(lambda c: c.fn)
        if not self.is_multilabel and self.is_included is None:
            return Counts(tp, fp, fn, ((self.n_classes - 1) * (tp + fn) - fp).clip(0.0, None))

        def is_in_use(c: Counts) -> Numbers:
            return where(c.total > 0, 1.0, 0.0)

        rows = total(lambda c: c.total) / total(is_in_use).clip(1.0, None)
        n_unused = (self.n_classes - own(is_in_use)).clip(0.0, None)
        return Counts(tp, fp, fn, own(lambda c: c.tn) + n_unused * rows)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CountMetric(Metric):
    formula: Formula
    # Given where the metric is taken over all classes at once instead of being averaged.
    overall: Callable[[OverClasses], Array] | None = None
    # Given where the metric is a share of some rows: how many those are.
    trials: Formula | None = None
    # What a true class counts as in an average when its own value is undefined.
    undefined_in_average: float = np.nan
    # Whether it is a ratio of rates, or the probability that has one as its odds.
    is_odds: bool = False
    # Whether `overall` is a mean over the classes.
    is_mean_of_classes: bool = False
    # A custom formula reads the columns of the counts frame, whatever expressions it is handed.
    is_custom: bool = False
    needs_counts_alone: ClassVar[bool] = True

    @property
    def needs_order(self) -> bool:
        return not self.needs_counts_alone

    def is_like(self, other: "CountMetric") -> bool:
        """Whether the two are one formula, even if written twice."""
        return np.array_equal(self.formula(TRIAL), other.formula(TRIAL), equal_nan=True)

    @cached_property
    def known_range(self) -> tuple[float, float]:
        """The stated range, or else [0, 1] or [0, inf] if the formula never leaves that."""
        if self.range != (-np.inf, np.inf):
            return self.range
        with np.errstate(all="ignore"):
            values = self.formula(EXTREMES)
        if (values < 0).any():
            return self.range
        return 0.0, np.inf if (values > 1 + 1e-12).any() else 1.0

    @cached_property
    def has_odds_scale(self) -> bool:
        """Whether its errors multiply. A ratio, unlike a total, ignores the unit of count."""
        if not self.is_custom or self.known_range != (0, np.inf):
            return self.is_odds
        doubled = self.formula(TRIAL.each(lambda cells: 2 * cells))
        return bool(np.allclose(doubled, self.formula(TRIAL)))

    def limits(self, obs: Observations, scope: Scope) -> tuple[float, float]:
        return self.known_range

    @property
    def is_of_each_class(self) -> bool:
        return self.overall is None

    def weighs_classes_alike(self, scope: Scope) -> bool:
        return self.is_mean_of_classes if self.overall else super().weighs_classes_alike(scope)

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

        own = how.of_included(total)
        return filled(own(term) / own(weight), how.zero_division)

    def if_moved(self, obs: Observations, scope: Scope) -> Formula:
        """The average if one class alone had other counts, for each class along `pairs_in_use`."""
        counts, segments = pair_counts(obs), pairs_in_use(obs).segments

        def with_one_class_moved(moved: Counts) -> Array:
            def total(term: Formula) -> Array:
                before = term(counts)
                return np.asarray(segments.spread(segments.sum(before)) + (term(moved) - before))

            return np.asarray(self.averaged(total, _averaging(obs, scope)))

        return with_one_class_moved

    def pulls(self, obs: Observations, scope: Scope, value: Array, rows: Array) -> Pulls:
        """Of an average. One class's follow from its table alone."""
        if self.trials and self.overall:
            return super().pulls(obs, scope, value, rows)
        counts, segments = pair_counts(obs), pairs_in_use(obs).segments
        is_true, share = counts.positives > 0, counts.positives / counts.total
        changes = with_one_more_row(self.if_moved(obs, scope), counts, pair_counts(obs.squared()))
        # The row is a true negative of all other classes.
        tp, fp, fn, _ = changes.each(lambda change: np.nan_to_num(change - changes.tn, posinf=0))
        # An error is one class's miss and another's false alarm; one of the two is a usual class.
        usual_fp, usual_fn = (segments.spread(segments.sum(share * each)) for each in (fp, fn))
        of_others = segments.spread(segments.sum(changes.tn))
        options = np.array([tp, fn + usual_fp, fp + usual_fn]) + of_others
        # No new class joins the truth or the calls.
        options *= np.array([is_true, is_true, is_true | (counts.fp > 0)])
        down, up = (segments.max((sign * options).max(axis=0)).clip(0) for sign in (-1, 1))
        return Pulls(down[:, None], up[:, None])

    @property
    def has_influence(self) -> bool:
        return True

    def influence(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged:
            slopes = gradient(self.formula, class_counts(obs, scope.classes))
            return _of_cells(obs, int(scope.classes[0]), slopes.each(np.ravel))
        pairs = pairs_in_use(obs)
        segments, slopes = pairs.segments, gradient(self.if_moved(obs, scope), pair_counts(obs))
        if obs.called:
            of_classes = (
                _of_cells(obs, label, Counts(*np.array(slopes)[:, label :: obs.n_classes]))
                for label in range(obs.n_classes)
            )
            return np.asarray(sum(of_classes))
        # A row is a true negative of every class but its true and its predicted ones.
        tp, fp, fn, _ = slopes.each(lambda slope: np.asarray(slope - slopes.tn))
        if obs.tags:
            own = group_sum(
                obs.tags.row, len(obs), np.array([tp, fp, fn])[obs.tags.cell, pairs.truth]
            )
        else:
            of_error = fn[pairs.truth] + fp[pairs.pred]
            own = np.where(pairs.truth == pairs.pred, tp[pairs.truth], of_error)
        return np.asarray(obs.per_row(segments.sum(slopes.tn)) + own)


def ready_for(metrics: Iterable[CountMetric], counts: pl.LazyFrame) -> pl.LazyFrame:
    """Products of whole counts could overflow. A share has none, so it is spared the cast."""
    if all(metric.trials and not metric.overall for metric in metrics):
        return counts
    return counts.with_columns(COLUMNS.each(lambda cells: cells.cast(pl.Float64)))


def _averaging(obs: Observations, scope: Scope) -> Averaging:
    how = Averaging(
        scope.average, scope.zero_division, obs.n_classes, not obs.called, bool(obs.tags)
    )
    if scope.over is None:
        return how
    is_included = scope.includes(pairs_in_use(obs).classes(obs.n_classes))
    return how._replace(n_classes=len(scope.over), is_included=is_included)


def gradient(formula: Formula, counts: Counts) -> Counts:
    """Central differences, which serve users' own formulas too. An empty cell gets 0."""
    slopes = []
    for name, cells in zip(counts._fields, counts, strict=True):
        step = RELATIVE_STEP * cells
        up, down = (formula(counts._replace(**{name: cells + sign * step})) for sign in (1, -1))
        slopes.append(np.where(cells > 0, (up - down) / (2 * step), 0.0))
    return Counts(*slopes)


def row_masses(counts: Counts, squares: Counts) -> Counts:
    """The mass to expect of one more row in each cell: its class's, as weighted sums feel it."""
    of_any = squares.total / counts.total
    positive = np.where(counts.positives > 0, squares.positives / counts.positives, of_any)
    negative = np.where(counts.negatives > 0, squares.negatives / counts.negatives, of_any)
    return Counts(positive, negative, positive, negative)


def with_one_more_row(formula: Formula, counts: Counts, squares: Counts) -> Counts:
    """How the value changes with one more row in each cell. `squares` sums the squared weights."""
    value, masses = formula(counts), row_masses(counts, squares)
    cells = zip(counts._fields, counts, masses, strict=True)
    return Counts(*(formula(counts._replace(**{n: c + mass})) - value for n, c, mass in cells))


def _of_cells(obs: Observations, label: int, per_segment: Counts) -> Array:
    cells = obs.within_segment(cell_of_rows(obs, label), 4)
    return np.asarray(np.stack(per_segment, axis=-1).ravel()[cells])
