"""The formulas of the count metrics."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from polars_clfeval._errors import check_number
from polars_clfeval._metrics.base import Metric, family, written
from polars_clfeval._metrics.counted import CountMetric, Formula, OverClasses, Share
from polars_clfeval._numbers import Counts, Numbers, filled, overflow_guard, where


def share(name: str, hits: Formula, trials: Formula, **traits: Any) -> CountMetric:
    return CountMetric(
        name=name,
        formula=lambda c: hits(c) / trials(c),
        share=Share(hits, trials),
        denominator=trials,
        **traits,
    )


error_share = partial(share, greater_is_better=False)


def ratio(name: str, top: CountMetric, bottom: CountMetric, **traits: Any) -> CountMetric:
    def formula(c: Counts) -> Numbers:
        return top.formula(c) / bottom.formula(c)

    return CountMetric(name=name, formula=formula, range=(0.0, np.inf), is_odds=True, **traits)


def two_class_formula(overall: Callable[[OverClasses], Numbers]) -> Formula:
    return lambda c: overall(lambda term: term(c) + term(c.mirrored()))


def overall_metric(
    name: str, overall: Callable[[OverClasses], Numbers], **traits: Any
) -> CountMetric:
    return CountMetric(name=name, formula=two_class_formula(overall), overall=overall, **traits)


@family({"f#": "F#"})
def fbeta(beta: float) -> Metric:
    """The F-score in which recall counts `beta` times as much as precision. Column: `f2`."""
    check_number("beta", beta, "(0, inf)")
    of_recall = float(beta) ** 2

    def denominator(c: Counts) -> Numbers:
        return (1 + of_recall) * c.tp + of_recall * c.fn + c.fp

    return CountMetric(
        name=f"f{written(beta)}",
        formula=lambda c: (1 + of_recall) * c.tp / denominator(c),
        denominator=denominator,
    )


def _accuracy(total: OverClasses) -> Numbers:
    return total(lambda c: c.tp) / total(lambda c: c.positives)


def _error_rate(total: OverClasses) -> Numbers:
    return total(lambda c: c.fn) / total(lambda c: c.positives)


def _balanced_accuracy(total: OverClasses) -> Numbers:
    recalls = total(lambda c: filled(RECALL.formula(c), 0.0))
    return recalls / total(lambda c: where(c.positives > 0, 1.0, 0.0))


def _scaled(product: Formula) -> Formula:
    """A product of two counts that stays in range under any unit of weight."""

    def term(c: Counts) -> Numbers:
        unit = overflow_guard(c.total)
        return product(c.each(lambda count: count * unit))

    return term


# Summed over classes this is the usual n·Σtp - Σ(true·predicted), without its loss of digits.
_agreement_beyond_chance = _scaled(lambda c: c.tp * c.tn - c.fp * c.fn)


def _mcc(total: OverClasses) -> Numbers:
    of_truth = total(_scaled(lambda c: c.positives * c.negatives))
    of_predictions = total(_scaled(lambda c: c.predicted * c.not_predicted))
    correlation = total(_agreement_beyond_chance) / of_truth * (of_truth / of_predictions) ** 0.5
    return correlation.clip(-1, 1)


def _youden(c: Counts) -> Numbers:
    return RECALL.formula(c) - FPR.formula(c)


def kappa(total: OverClasses) -> Numbers:
    return total(_agreement_beyond_chance) / total(_scaled(lambda c: c.positives * c.not_predicted))


PRECISION = share("precision", lambda c: c.tp, lambda c: c.predicted, undefined_in_average=0.0)
RECALL = share("recall", lambda c: c.tp, lambda c: c.positives)
FPR = error_share("fpr", lambda c: c.fp, lambda c: c.negatives, title="false positive rate")
FNR = error_share("fnr", lambda c: c.fn, lambda c: c.positives, title="false negative rate")
SPECIFICITY = share("specificity", lambda c: c.tn, lambda c: c.negatives)
PREVALENCE = share("prevalence", lambda c: c.positives, lambda c: c.total, greater_is_better=None)
SELECTION_RATE = share(
    "selection_rate", lambda c: c.predicted, lambda c: c.total, greater_is_better=None
)
ACCURACY = share(
    "accuracy",
    lambda c: c.tp + c.tn,
    lambda c: c.total,
    overall=_accuracy,
    label_set_form="whole row",
)
HAMMING_LOSS = error_share(
    "hamming_loss",
    lambda c: c.fp + c.fn,
    lambda c: c.total,
    overall=_error_rate,
    label_set_form="per row",
)
# Of the rows that a model was asked about, those that it answered.
COVERAGE = replace(RECALL, name="coverage", is_coverage=True)
F1 = cast(CountMetric, fbeta(1))
LR_POSITIVE = ratio("lr_positive", RECALL, FPR, title="positive likelihood ratio")
LR_NEGATIVE = ratio(
    "lr_negative", FNR, SPECIFICITY, title="negative likelihood ratio", greater_is_better=False
)

COUNT_METRICS = (
    ACCURACY,
    PRECISION,
    RECALL,
    F1,
    overall_metric("balanced_accuracy", _balanced_accuracy, is_mean_of_classes=True),
    SPECIFICITY,
    share("npv", lambda c: c.tn, lambda c: c.not_predicted, title="NPV"),
    FPR,
    FNR,
    share("jaccard", lambda c: c.tp, lambda c: c.positives + c.fp, title="Jaccard index"),
    overall_metric("mcc", _mcc, title="MCC", range=(-1.0, 1.0)),
    overall_metric("kappa", kappa, title="Cohen’s kappa", range=(-1.0, 1.0)),
    CountMetric(name="youden", title="Youden’s J", formula=_youden, range=(-1, 1)),
    PREVALENCE,
    SELECTION_RATE,
    HAMMING_LOSS,
    RECALL.alias("sensitivity"),
    replace(RECALL, name="tpr", title="true positive rate"),
    replace(PRECISION, name="ppv", title="PPV"),
    LR_POSITIVE,
    LR_NEGATIVE,
    ratio("diagnostic_odds_ratio", LR_POSITIVE, LR_NEGATIVE),
)


@family({"ppv_at_prevalence_#": "PPV at prevalence #"})
def ppv_at(prevalence: float) -> Metric:
    """The precision if positives were that common. Column: `ppv_at_prevalence_0.02`."""
    return _predictive_value("ppv", prevalence)


@family({"npv_at_prevalence_#": "NPV at prevalence #"})
def npv_at(prevalence: float) -> Metric:
    """The NPV if positives were that common. Column: `npv_at_prevalence_0.02`."""
    return _predictive_value("npv", prevalence)


def _predictive_value(side: str, prevalence: float) -> CountMetric:
    """By Bayes' rule."""
    check_number("prevalence", prevalence, "(0, 1)")
    prevalence = float(prevalence)

    def formula(c: Counts) -> Numbers:
        c, prior = (c, prevalence) if side == "ppv" else (c.mirrored(), 1 - prevalence)
        right = prior * RECALL.formula(c)
        return right / (right + (1 - prior) * FPR.formula(c))

    name = f"{side}_at_prevalence_{written(prevalence)}"
    return CountMetric(name=name, formula=formula, is_odds=True)
