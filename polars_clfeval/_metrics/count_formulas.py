"""The formulas of the count metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, suggestion
from polars_clfeval._kernels.arrays import Array, Numbers, filled, where
from polars_clfeval._kernels.counts import Counts, class_counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.counted import TRIAL, CountMetric, Formula, OverClasses


def share(name: str, hits: Formula, trials: Formula, **traits: Any) -> CountMetric:
    return CountMetric(name=name, formula=lambda c: hits(c) / trials(c), trials=trials, **traits)


def of_two_classes(overall: Callable[[OverClasses], Numbers]) -> Formula:
    return lambda c: overall(lambda term: term(c) + term(c.mirrored()))


def of_all_classes(
    name: str, overall: Callable[[OverClasses], Numbers], **traits: Any
) -> CountMetric:
    return CountMetric(name=name, formula=of_two_classes(overall), overall=overall, **traits)


def f_score(name: str, beta: float) -> CountMetric:
    def formula(c: Counts) -> Numbers:
        hits = (1 + beta**2) * c.tp
        return hits / (hits + beta**2 * c.fn + c.fp)

    return CountMetric(name=name, formula=formula)


def _accuracy(total: OverClasses) -> Numbers:
    return total(lambda c: c.tp) / total(lambda c: c.positives)


def _balanced_accuracy(total: OverClasses) -> Numbers:
    recalls = total(lambda c: filled(RECALL.formula(c), 0.0))
    return recalls / total(lambda c: where(c.positives > 0, 1.0, 0.0))


def _agreement_beyond_chance(c: Counts) -> Numbers:
    # Summed over classes this is the usual n·Σtp - Σ(true·called), without its loss of digits.
    return c.tp * c.tn - c.fp * c.fn


def _mcc(total: OverClasses) -> Numbers:
    spreads = total(lambda c: c.positives * c.negatives) * total(lambda c: c.called * c.not_called)
    return (total(_agreement_beyond_chance) / spreads**0.5).clip(-1, 1)


def _kappa(total: OverClasses) -> Numbers:
    return total(_agreement_beyond_chance) / total(lambda c: c.positives * c.not_called)


PRECISION = share("precision", lambda c: c.tp, lambda c: c.called, undefined_in_average=0.0)
RECALL = share("recall", lambda c: c.tp, lambda c: c.positives)
FPR = share("fpr", lambda c: c.fp, lambda c: c.negatives, greater_is_better=False)
PREVALENCE = share("prevalence", lambda c: c.positives, lambda c: c.total, greater_is_better=None)
SELECTION_RATE = share(
    "selection_rate", lambda c: c.called, lambda c: c.total, greater_is_better=None
)
ACCURACY = of_all_classes("accuracy", _accuracy, trials=lambda c: c.total)
F1 = f_score("f1", 1)

COUNT_METRICS = (
    ACCURACY,
    PRECISION,
    RECALL,
    F1,
    of_all_classes("balanced_accuracy", _balanced_accuracy),
    share("specificity", lambda c: c.tn, lambda c: c.negatives),
    share("npv", lambda c: c.tn, lambda c: c.not_called),
    FPR,
    share("fnr", lambda c: c.fn, lambda c: c.positives, greater_is_better=False),
    share("jaccard", lambda c: c.tp, lambda c: c.positives + c.fp),
    of_all_classes("mcc", _mcc, range=(-1.0, 1.0)),
    of_all_classes("kappa", _kappa, range=(-1.0, 1.0)),
    CountMetric(name="youden", formula=lambda c: RECALL.formula(c) - FPR.formula(c), range=(-1, 1)),
    PREVALENCE,
    SELECTION_RATE,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedKappa(CountMetric):
    """Cohen (1968): one minus the mean distance of prediction from truth over that by chance."""

    power: int
    needs_counts_alone: ClassVar[bool] = False

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or obs.pred is None or obs.n_classes <= 2:
            return super().values(obs, scope)
        counts = class_counts(obs, np.arange(obs.n_classes))
        by_chance = (counts.positives * self._distances_to(counts.called, obs)).sum(axis=-1)
        kappa = 1 - obs.total(self._errors(obs)) * obs.total() / by_chance
        undefined = np.nan if scope.zero_division is None else scope.zero_division
        has_two_classes = np.count_nonzero(counts.positives + counts.called, axis=-1) > 1
        return np.where(has_two_classes, kappa, undefined)[..., None]

    def influence(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or obs.pred is None or obs.n_classes <= 2:
            return super().influence(obs, scope)
        counts, errors = class_counts(obs, np.arange(obs.n_classes)), self._errors(obs)
        to_called = self._distances_to(counts.called, obs)
        to_true = self._distances_to(counts.positives, obs)
        by_chance = obs.per_row((counts.positives * to_called).sum(axis=-1))
        observed, n = obs.per_row(obs.total(errors)), obs.per_row(obs.total())
        more_by_chance = (
            to_called.ravel()[obs.within_segment(obs.truth, obs.n_classes)]
            + to_true.ravel()[obs.within_segment(obs.pred, obs.n_classes)]
        )
        return np.asarray(
            (observed * (n * more_by_chance / by_chance - 1) - errors * n) / by_chance
        )

    def _errors(self, obs: Observations) -> Array:
        position = _positions(obs.classes)
        return np.asarray(np.abs(position[obs.truth] - position[obs.pred]) ** self.power)

    def _distances_to(self, mass: Array, obs: Observations) -> Array:
        """Each class's summed distance to `mass`, without a table of classes by classes."""
        position = _positions(obs.classes)
        total = mass.sum(axis=-1, keepdims=True)
        x = position - (mass * position).sum(axis=-1, keepdims=True) / total
        if self.power == 2:
            return np.asarray(total * x**2 + (mass * x**2).sum(axis=-1, keepdims=True))
        order = np.argsort(position)
        below, moment = (v[..., order].cumsum(-1)[..., order.argsort()] for v in (mass, mass * x))
        return np.asarray(x * (2 * below - total) - 2 * moment)


def weighted_kappa(name: str, power: int) -> WeightedKappa:
    # Between two classes every error has the same distance, which is the plain kappa.
    return WeightedKappa(
        name=name, power=power, formula=of_two_classes(_kappa), overall=_kappa, range=(-1.0, 1.0)
    )


def _positions(classes: pl.Series) -> Array:
    if classes.dtype.is_numeric():
        return classes.cast(pl.Float64).to_numpy()
    return np.arange(len(classes), dtype=np.float64)


def from_expression(expr: pl.Expr, greater_is_better: bool | None) -> CountMetric:
    for name in expr.meta.root_names():
        if name not in Counts._fields:
            raise DataError(
                f"A custom metric is an expression over tp, fp, fn and tn, but reads {name!r}. "
                + suggestion(name, Counts._fields)
            )

    def evaluate(counts: Counts) -> pl.DataFrame:
        return pl.DataFrame(counts.each(np.ravel)._asdict()).select(expr)

    def formula(counts: Counts) -> Numbers:
        if isinstance(counts.tp, pl.Expr):
            return expr.cast(pl.Float64).fill_null(np.nan)
        return evaluate(counts).to_series().cast(pl.Float64).to_numpy().reshape(counts.tp.shape)

    # An aggregate or a shift would mix one segment's counts into another's value.
    try:
        result = evaluate(TRIAL)
        is_number = result.shape == (3, 1) and result.dtypes[0].is_numeric()
        is_row_wise = is_number and np.array_equal(
            formula(TRIAL)[1:2], formula(TRIAL.each(lambda cells: cells[1:2])), equal_nan=True
        )
    except pl.exceptions.PolarsError as error:
        raise DataError(f"The custom metric {expr} cannot be computed: {error}") from None
    if not is_row_wise:
        raise DataError(f"The custom metric {expr} must give one number per row of counts.")
    return CountMetric(
        name=result.columns[0],
        formula=formula,
        is_custom=True,
        greater_is_better=greater_is_better,
        range=(-np.inf, np.inf),
    )
