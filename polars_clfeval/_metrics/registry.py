"""Metrics by name, and the reading of a `metrics=` argument."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import polars as pl

from polars_clfeval._errors import DataError, suggestion
from polars_clfeval._metrics.base import AVERAGES, FAMILY_TITLES, Metric
from polars_clfeval._metrics.calibration import CALIBRATION_METRICS
from polars_clfeval._metrics.count_formulas import COUNT_METRICS, COVERAGE
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.custom import custom_metric
from polars_clfeval._metrics.means import MEAN_METRICS
from polars_clfeval._metrics.multilabel import LABEL_RANKING_AP
from polars_clfeval._metrics.ranked import RANK_METRICS
from polars_clfeval._schemas import COUNTS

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
    "impact_ratio": "'selection_rate', in `compare` with scale='ratio'",
    "disparate_impact": "'selection_rate', in `compare` with scale='ratio'",
    "tnr": "'specificity'",
    "dor": "'diagnostic_odds_ratio'",
    "c_statistic": "'roc_auc'",
    "roc_auc_ovr": "'roc_auc'",
    "matthews_corrcoef": "'mcc'",
    "cohen_kappa": "'kappa'",
    "f2": "metric.fbeta(2)",
    "fbeta": "metric.fbeta(2)",
    "ece": "metric.ece()",
    "partial_auc": "metric.partial_auc(0.1)",
    "quadratic_kappa": "metric.weighted_kappa('quadratic')",
    "top_k_accuracy": "metric.top_k_accuracy(3)",
    "recall_at": "metric.recall_at(fpr=0.1)",
    "sensitivity_at_specificity": "metric.recall_at(fpr=0.1), for a specificity of 0.9",
    **{count: f"metric.custom(pl.col({count!r}).alias('n_{count}'))" for count in COUNTS},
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
        raise DataError(f"There is no metric named {given!r}. {_advice(given)}")
    return REGISTRY[given]


def _advice(given: str) -> str:
    """scikit-learn's names may also hold an average, a sign, or the word "score"."""
    words = re.split(r"[\s_-]+", given.lower())
    averages = [word for word in words if word in AVERAGES]
    name = "_".join(word for word in words if word not in (*averages, "neg", "score"))
    if given.lower() == "weighted_kappa":
        return "Did you mean metric.weighted_kappa()?"
    meant = repr(name) if name in REGISTRY else _ADVICE.get(name)
    if meant is None:
        return suggestion(given, REGISTRY)
    averaged = f" with average={averages[0]!r}" if averages else ""
    return f"Did you mean {meant}{averaged}?"


def several_metrics(given: Any) -> list[Metric]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    metrics = [one_metric(each) for each in (given if is_several else [given])]
    if not metrics:
        raise DataError("`metrics` is empty. Name at least one, or leave it out for the defaults.")
    name, times = Counter(metric.name for metric in metrics).most_common(1)[0]
    if times > 1:
        raise DataError(f"Two metrics are named {name!r}. Drop one, or rename it with .alias().")
    return metrics


def in_words(name: str) -> str:
    """The title of a metric's column, for the middle of a sentence. A user's own name stays."""
    return own_title(name) or name


def own_title(name: str) -> str | None:
    for pattern, title in FAMILY_TITLES.items():
        if found := re.fullmatch(pattern.replace("#", r"(\d+(?:\.\d+)?)"), name):
            return title.replace("#", "".join(found.groups()))
    metric = COVERAGE if name == COVERAGE.name else REGISTRY.get(name)
    return (metric.title or name.replace("_", " ")) if metric else None


def count_metric(given: Any, method: str) -> CountMetric:
    metric = one_metric(given)
    if not isinstance(metric, CountMetric) or metric.is_coverage:
        raise DataError(
            f"`{method}` takes metrics of the counts at a threshold, such as 'f1' or 'recall', "
            f"and {metric.name!r} does not depend on the threshold. Ask `metrics` for it."
        )
    return metric
