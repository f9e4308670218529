"""The formulas of the count metrics."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, check_number, suggestion
from polars_clfeval._kernels.arrays import Numbers, filled, scale_of, where
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.counted import TRIAL, CountMetric, Formula, OverClasses


def share(name: str, hits: Formula, trials: Formula, **traits: Any) -> CountMetric:
    return CountMetric(name=name, formula=lambda c: hits(c) / trials(c), trials=trials, **traits)


def ratio(name: str, top: CountMetric, bottom: CountMetric, **traits: Any) -> CountMetric:
    def formula(c: Counts) -> Numbers:
        return top.formula(c) / bottom.formula(c)

    return CountMetric(name=name, formula=formula, range=(0.0, np.inf), is_odds=True, **traits)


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


def _errors(total: OverClasses) -> Numbers:
    return total(lambda c: c.fn) / total(lambda c: c.positives)


def _balanced_accuracy(total: OverClasses) -> Numbers:
    recalls = total(lambda c: filled(RECALL.formula(c), 0.0))
    return recalls / total(lambda c: where(c.positives > 0, 1.0, 0.0))


def _scaled(product: Formula) -> Formula:
    """A product of two counts that stays in range under any unit of weight."""

    def term(c: Counts) -> Numbers:
        unit = scale_of(c.total)
        return product(c.each(lambda cells: cells * unit))

    return term


# Summed over classes this is the usual n·Σtp - Σ(true·called), without its loss of digits.
_agreement_beyond_chance = _scaled(lambda c: c.tp * c.tn - c.fp * c.fn)


def _mcc(total: OverClasses) -> Numbers:
    of_truth = total(_scaled(lambda c: c.positives * c.negatives))
    of_calls = total(_scaled(lambda c: c.called * c.not_called))
    return (total(_agreement_beyond_chance) / of_truth * (of_truth / of_calls) ** 0.5).clip(-1, 1)


def kappa(total: OverClasses) -> Numbers:
    return total(_agreement_beyond_chance) / total(_scaled(lambda c: c.positives * c.not_called))


PRECISION = share("precision", lambda c: c.tp, lambda c: c.called, undefined_in_average=0.0)
RECALL = share("recall", lambda c: c.tp, lambda c: c.positives)
FPR = share("fpr", lambda c: c.fp, lambda c: c.negatives, greater_is_better=False)
FNR = share("fnr", lambda c: c.fn, lambda c: c.positives, greater_is_better=False)
SPECIFICITY = share("specificity", lambda c: c.tn, lambda c: c.negatives)
PREVALENCE = share("prevalence", lambda c: c.positives, lambda c: c.total, greater_is_better=None)
SELECTION_RATE = share(
    "selection_rate", lambda c: c.called, lambda c: c.total, greater_is_better=None
)
ACCURACY = of_all_classes("accuracy", _accuracy, trials=lambda c: c.total)
HAMMING_LOSS = of_all_classes(
    "hamming_loss", _errors, trials=lambda c: c.total, greater_is_better=False
)
# Of the rows that a model was asked about, those that it answered.
COVERAGE = replace(RECALL, name="coverage", is_coverage=True)
F1 = f_score("f1", 1)
LR_POSITIVE = ratio("lr_positive", RECALL, FPR)
LR_NEGATIVE = ratio("lr_negative", FNR, SPECIFICITY, greater_is_better=False)

COUNT_METRICS = (
    ACCURACY,
    PRECISION,
    RECALL,
    F1,
    of_all_classes("balanced_accuracy", _balanced_accuracy, is_mean_of_classes=True),
    SPECIFICITY,
    share("npv", lambda c: c.tn, lambda c: c.not_called),
    FPR,
    FNR,
    share("jaccard", lambda c: c.tp, lambda c: c.positives + c.fp),
    of_all_classes("mcc", _mcc, range=(-1.0, 1.0)),
    of_all_classes("kappa", kappa, range=(-1.0, 1.0)),
    CountMetric(name="youden", formula=lambda c: RECALL.formula(c) - FPR.formula(c), range=(-1, 1)),
    PREVALENCE,
    SELECTION_RATE,
    HAMMING_LOSS,
    RECALL.alias("sensitivity"),
    RECALL.alias("tpr"),
    PRECISION.alias("ppv"),
    LR_POSITIVE,
    LR_NEGATIVE,
    ratio("diagnostic_odds_ratio", LR_POSITIVE, LR_NEGATIVE),
)


def predictive_value(name: str, prevalence: float, is_positive: bool) -> CountMetric:
    """Bayes' rule: the precision or the NPV if positives were that common."""

    def formula(c: Counts) -> Numbers:
        c, prior = (c, prevalence) if is_positive else (c.mirrored(), 1 - prevalence)
        right = prior * RECALL.formula(c)
        return right / (right + (1 - prior) * FPR.formula(c))

    return CountMetric(name=name, formula=formula, is_odds=True)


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


def within(metric: Metric, limits: Any) -> CountMetric:
    """A custom metric with the range that its author states."""
    if not (isinstance(metric, CountMetric) and metric.is_custom):
        raise DataError(f"`range` is for an expression; {metric.name!r} has its own.")
    if not isinstance(limits, tuple | list) or len(limits) != 2:
        raise DataError(
            f"`range` is the least and the greatest value, as in (0, 1), not {limits!r}."
        )
    check_number("range[0]", limits[0], "[-inf, inf)")
    check_number("range[1]", limits[1], f"({float(limits[0])}, inf]")
    low, high = map(float, limits)
    return replace(metric, range=(low, high))
