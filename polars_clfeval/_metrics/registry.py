"""Metrics by name, and the reading of a `metrics=` argument."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import polars as pl

from polars_clfeval._errors import DataError, suggestion
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.calibration import CALIBRATION_METRICS
from polars_clfeval._metrics.count_formulas import COUNT_METRICS, COVERAGE
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.custom import custom_metric
from polars_clfeval._metrics.means import MEAN_METRICS
from polars_clfeval._metrics.multilabel import LABEL_RANKING_AP
from polars_clfeval._metrics.ranked import RANK_METRICS

IntoMetric: TypeAlias = str | Metric | pl.Expr
IntoMetrics: TypeAlias = IntoMetric | Sequence[IntoMetric]

REGISTRY: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        *COUNT_METRICS,
        *RANK_METRICS,
        *MEAN_METRICS,
        *CALIBRATION_METRICS,
        LABEL_RANKING_AP,
    )
}

# Names from elsewhere, and from `metric`, that spelling alone would not lead to the right call.
_ADVICE = {
    "auc": "'roc_auc'",
    "auroc": "'roc_auc'",
    "pr_auc": "'average_precision'",
    "auprc": "'average_precision'",
    "tnr": "'specificity'",
    "dor": "'diagnostic_odds_ratio'",
    "c_statistic": "'roc_auc'",
    "f2": "metric.fbeta(2)",
    "fbeta": "metric.fbeta(2)",
    "ece": "metric.ece()",
    "partial_auc": "metric.partial_auc(0.1)",
    "quadratic_kappa": "metric.weighted_kappa('quadratic')",
    "top_k_accuracy": "metric.top_k_accuracy(3)",
}


def one_metric(given: Any) -> Metric:
    if isinstance(given, Metric):
        return given
    if isinstance(given, pl.Expr):
        return custom_metric(given)
    if not isinstance(given, str):
        raise DataError(
            "A metric is a name, the result of a function in polars_clfeval.metric, or an "
            f"expression over tp, fp, fn and tn; got {given!r}."
        )
    if given == COVERAGE.name:
        return COVERAGE
    if given not in REGISTRY:
        advice = _ADVICE.get(given.lower())
        hint = f"Did you mean {advice}?" if advice else suggestion(given, REGISTRY)
        raise DataError(f"There is no metric named {given!r}. {hint}")
    return REGISTRY[given]


def several_metrics(given: Any) -> list[Metric]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    metrics = [one_metric(each) for each in (given if is_several else [given])]
    if not metrics:
        raise DataError("`metrics` is empty. Name at least one, or leave it out for the defaults.")
    name, times = Counter(metric.name for metric in metrics).most_common(1)[0]
    if times > 1:
        raise DataError(f"Two metrics are named {name!r}. Drop one, or rename it with .alias().")
    return metrics


def count_metric(given: Any, method: str) -> CountMetric:
    metric = one_metric(given)
    if not isinstance(metric, CountMetric) or metric.is_coverage:
        raise DataError(
            f"`{method}` takes metrics of the counts at a threshold, such as 'f1' or 'recall', "
            f"and {metric.name!r} does not depend on the threshold. Ask `metrics` for it."
        )
    return metric
