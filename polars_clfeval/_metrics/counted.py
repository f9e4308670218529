"""Metrics of the four counts: how they are averaged and differentiated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._metrics.base import Average, Metric, Scope, class_weights
from polars_clfeval._numbers import (
    COLUMNS,
    UNIT_TABLES,
    Array,
    Counts,
    Numbers,
    filled,
    is_defined,
    where,
)

Formula: TypeAlias = Callable[[Counts], Numbers]
# Sums a formula over the classes. A metric of all classes at once is written in terms of one.
OverClasses: TypeAlias = Callable[[Formula], Numbers]

RELATIVE_STEP = 1e-4


class Averaging(NamedTuple):
    average: Average
    zero_division: float | None
    n_classes: Numbers
    # Where it leaves classes out: whether each is among the `n_classes` that it runs over.
    is_included: Numbers = None
    has_one_true_class: bool = True
    # Whether each is a class of the whole frame, and not only something that was predicted.
    is_class: Numbers = True

    @classmethod
    def from_rows(cls, obs: Observations, scope: Scope) -> "Averaging":
        """For counts along `obs.pairs()`."""
        has_one = obs.predictions.has_one_true_class
        how = cls(scope.average, scope.zero_division, obs.n_classes, None, has_one)
        if obs.foreign is not None:
            how = how._replace(is_class=~obs.foreign[obs.pairs().classes(obs.n_classes)])
        if scope.over is None:
            return how
        is_included = scope.includes(obs.pairs().classes(obs.n_classes))
        return how._replace(n_classes=len(scope.over), is_included=is_included)

    def is_only_predicted(self, c: Counts) -> Numbers:
        """Such a class counts in a macro average, so that its false alarms do."""
        return (c.positives <= 0) & (c.predicted > 0) & self.is_class & (self.average == "macro")

    def counts_in_mean(self, c: Counts) -> Numbers:
        """1 for a class that a mean over the classes does not skip."""
        return where((c.positives > 0) | self.is_only_predicted(c), 1, 0)

    def included(self, total: OverClasses) -> OverClasses:
        if self.is_included is None:
            return total
        return lambda term: total(lambda c: where(self.is_included, term(c), 0.0))

    def pooled(self, total: OverClasses) -> Counts:
        """The counts of all classes together. Classes not in use add true negatives too."""
        own = self.included(total)
        tp, fp, fn = own(lambda c: c.tp), own(lambda c: c.fp), own(lambda c: c.fn)
        if self.has_one_true_class and self.is_included is None:
            return Counts(tp, fp, fn, ((self.n_classes - 1) * (tp + fn) - fp).clip(0.0, None))

        def is_in_use(c: Counts) -> Numbers:
            return where(c.total > 0, 1.0, 0.0)

        rows = total(lambda c: c.total) / total(is_in_use).clip(1.0, None)
        n_unused = (self.n_classes - own(is_in_use)).clip(0.0, None)
        return Counts(tp, fp, fn, own(lambda c: c.tn) + n_unused * rows)


class Share(NamedTuple):
    """A metric that is the share of some rows, the trials, that are hits."""

    hits: Formula
    trials: Formula

    @property
    def has_fixed_trials(self) -> bool:
        """Whether the truth alone picks the trials, as it does for recall and not for precision."""
        tp, fp, fn, tn = self.trials(UNIT_TABLES)
        return bool(tp == fn and fp == tn)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CountMetric(Metric):
    formula: Formula
    # Given where the metric is taken over all classes at once instead of being averaged.
    overall: Callable[[OverClasses], Numbers] | None = None
    share: Share | None = None
    # Given where it is a ratio of two sums over the rows: the lower one.
    denominator: Formula | None = None
    # What a true class counts as in an average when its own value is undefined.
    undefined_in_average: float = np.nan
    # Whether it is a ratio of rates, or the probability that has one as its odds.
    is_odds: bool = False
    # Whether `overall` is a mean over the classes.
    is_mean_of_classes: bool = False
    needs_counts_alone: ClassVar[bool] = True

    def declared(self) -> "CountMetric":
        """With all its properties filled in. Only a user's expression has some to find out."""
        return self

    @property
    def is_of_each_class(self) -> bool:
        return self.overall is None

    @property
    def has_products(self) -> bool:
        """Whether it may multiply counts, as a plain share does not."""
        return not self.share or self.overall is not None

    def weighs_classes_alike(self, scope: Scope) -> bool:
        return self.is_mean_of_classes if self.overall else super().weighs_classes_alike(scope)

    def value_from_counts(self, counts: Counts, undefined: float | None) -> Numbers:
        return filled(self.formula(counts), undefined)

    def expression(self, undefined: float | None = None) -> pl.Expr:
        """The value in each row of a counts frame, after `with_float_counts`."""
        value: pl.Expr = self.value_from_counts(COLUMNS, undefined)
        return value.fill_nan(None)

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged:
            counts = obs.class_counts(scope.classes)
            return np.asarray(self.value_from_counts(counts, scope.zero_division))
        counts, segments = obs.pair_counts(), obs.pairs().segments
        return self._average_in(obs, scope, lambda term: segments.sum(term(counts)))[..., None]

    def is_pooled(self, average: Average) -> bool:
        return average == "micro" and self.overall is None

    def averaged(self, total: OverClasses, how: Averaging) -> Numbers:
        if self.overall is not None:
            return filled(self.overall(total), how.zero_division)
        if self.is_pooled(how.average):
            return self.value_from_counts(how.pooled(total), how.zero_division)
        undefined = self.undefined_in_average if how.zero_division is None else how.zero_division

        # Both sums ask about the same counts, and a gradient asks for many averages.
        known: dict[int, tuple[Counts, Numbers, Numbers]] = {}

        def weight_and_term(c: Counts) -> tuple[Numbers, Numbers]:
            if id(c) not in known:
                value = self.formula(c)
                has_false_alarms = how.is_only_predicted(c) & is_defined(value)
                weight = where(has_false_alarms, 1.0, class_weights(c.positives, how.average))
                known[id(c)] = c, weight, where(weight > 0, weight * filled(value, undefined), 0.0)
            return known[id(c)][1:]

        own = how.included(total)
        weights, terms = own(lambda c: weight_and_term(c)[0]), own(lambda c: weight_and_term(c)[1])
        return filled(terms / weights, how.zero_division)

    def _average_in(self, obs: Observations, scope: Scope, total: OverClasses) -> Array:
        value = np.asarray(self.averaged(total, Averaging.from_rows(obs, scope)))
        is_known = self.overall is None or obs.predictions.has_one_prediction
        return value if is_known else value * np.nan

    def if_moved(self, obs: Observations, scope: Scope) -> Formula:
        """The average if one class alone had other counts, for each class along `obs.pairs()`."""
        counts, segments = obs.pair_counts(), obs.pairs().segments

        def with_one_class_moved(moved: Counts) -> Array:
            def total(term: Formula) -> Array:
                before = term(counts)
                return np.asarray(segments.spread(segments.sum(before)) + (term(moved) - before))

            return self._average_in(obs, scope, total)

        return with_one_class_moved

    @property
    def has_influence(self) -> bool:
        return True

    def influence(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged:
            by_outcome = np.stack(gradient(self.formula, obs.class_counts(scope.classes)), axis=-1)
            outcomes = obs.predictions.outcomes(int(scope.classes[0]))
            return np.asarray(by_outcome.ravel()[obs.within_segment(outcomes, 4)])
        pairs, by_count = obs.pairs(), gradient(self.if_moved(obs, scope), obs.pair_counts())
        # A row is a true negative of every class but its true and its predicted ones.
        as_true_negative = obs.per_row(pairs.segments.sum(by_count.tn))
        beyond_that = by_count.each(lambda each: each - by_count.tn)
        return np.asarray(as_true_negative + obs.predictions.influence(pairs, beyond_that))


def with_float_counts(counts: pl.LazyFrame) -> pl.LazyFrame:
    """Products of whole counts could overflow."""
    return counts.with_columns(pl.col(*Counts._fields).cast(pl.Float64))


def gradient(formula: Formula, counts: Counts) -> Counts:
    """Central differences, which serve users' own formulas too. A count of 0 gets 0."""
    derivatives = []
    for name, count in zip(counts._fields, counts, strict=True):
        step = RELATIVE_STEP * count
        up, down = (formula(counts._replace(**{name: count + sign * step})) for sign in (1, -1))
        derivatives.append(np.where(count > 0, (up - down) / (2 * step), 0.0))
    return Counts(*derivatives)
