"""Metrics that take parameters. Each serves wherever a metric's name does, and has `.alias()`.

Examples
--------
>>> import polars as pl
>>> from polars_clfeval import metric
>>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
>>> df.clf.metrics("y", score="p", metrics=[metric.fbeta(2), metric.recall_at(fpr=0.1)])
shape: (1, 5)
┌─────────┬─────┬─────┬───────────────────┬─────────────────┐
│ average ┆ n   ┆ f2  ┆ recall_at_fpr_0.1 ┆ classes_skipped │
│ ---     ┆ --- ┆ --- ┆ ---               ┆ ---             │
│ str     ┆ i64 ┆ f64 ┆ f64               ┆ i64             │
╞═════════╪═════╪═════╪═══════════════════╪═════════════════╡
│ binary  ┆ 4   ┆ 0.5 ┆ 0.5               ┆ 0               │
└─────────┴─────┴─────┴───────────────────┴─────────────────┘
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from polars_clfeval._arrays.bins import Strategy, check_bins
from polars_clfeval._errors import DataError, check_choice, check_number, check_whole
from polars_clfeval._metrics import calibration, count_formulas, kappa, means, ranked
from polars_clfeval._metrics.base import Metric, remembered
from polars_clfeval._metrics.custom import inferred_direction, with_range
from polars_clfeval._metrics.registry import one_metric

__all__ = [
    "Metric",
    "custom",
    "ece",
    "fbeta",
    "log_loss",
    "npv_at",
    "partial_auc",
    "ppv_at",
    "precision_at",
    "recall_at",
    "specificity_at",
    "top_k_accuracy",
    "weighted_kappa",
]


@remembered
def fbeta(beta: float) -> Metric:
    """The F-score in which recall counts `beta` times as much as precision. Column: `f2`."""
    check_number("beta", beta, "(0, inf)")
    return count_formulas.f_score(f"f{_written(beta)}", float(beta))


@remembered
def weighted_kappa(weights: Literal["linear", "quadratic"] = "quadratic") -> Metric:
    """Cohen's kappa for ordered classes. Column: `quadratic_kappa` or `linear_kappa`.

    Numbers are as far apart as their values; other classes are one step apart in `labels` order.
    """
    check_choice("weights", weights, ("linear", "quadratic"))
    power = 1 if weights == "linear" else 2
    return kappa.weighted_kappa(f"{weights}_kappa", power)


@remembered
def partial_auc(max_fpr: float = 0.1, standardize: bool = True) -> Metric:
    """The area under the ROC curve up to `max_fpr`. Column: `partial_auc_0.1`.

    Standardised (McClish, 1989), chance is 0.5 and the best is 1; worse than chance is not clamped.
    """
    check_number("max_fpr", max_fpr, "(0, 1]")
    return ranked.partial_auc(f"partial_auc_{_written(max_fpr)}", float(max_fpr), standardize)


@remembered
def recall_at(*, fpr: float | None = None, precision: float | None = None) -> Metric:
    """The best recall of any threshold with at most `fpr`, or at least `precision`; else 0.

    Sensitivity at 90% specificity is `recall_at(fpr=0.1)`, and `intervals` gives its bounds.
    Column: `recall_at_fpr_0.1` or `recall_at_precision_0.9`.
    """
    if fpr is not None and precision is None:
        check_number("fpr", fpr, "[0, 1]")
        return ranked.recall_at_fpr(f"recall_at_fpr_{_written(fpr)}", fpr)
    if precision is not None and fpr is None:
        check_number("precision", precision, "(0, 1]")
        return ranked.recall_at_precision(f"recall_at_precision_{_written(precision)}", precision)
    raise DataError("`recall_at` takes exactly one of `fpr` and `precision`.")


@remembered
def specificity_at(recall: float) -> Metric:
    """The best specificity of any threshold with at least `recall`.

    Column: `specificity_at_recall_0.9`. For the reverse, use `recall_at`.
    """
    check_number("recall", recall, "(0, 1]")
    return ranked.specificity_at_recall(f"specificity_at_recall_{_written(recall)}", recall)


@remembered
def ppv_at(prevalence: float) -> Metric:
    """The precision if positives were that common. Column: `ppv_at_prevalence_0.02`."""
    check_number("prevalence", prevalence, "(0, 1)")
    name = f"ppv_at_prevalence_{_written(prevalence)}"
    return count_formulas.predictive_value(name, float(prevalence), is_positive=True)


@remembered
def npv_at(prevalence: float) -> Metric:
    """The NPV if positives were that common. Column: `npv_at_prevalence_0.02`."""
    check_number("prevalence", prevalence, "(0, 1)")
    name = f"npv_at_prevalence_{_written(prevalence)}"
    return count_formulas.predictive_value(name, float(prevalence), is_positive=False)


@remembered
def precision_at(k: int) -> Metric:
    """The share of positives in the `k` top rows; null with fewer. Column: `precision_at_100`."""
    check_whole("k", k, 1)
    return ranked.precision_at(f"precision_at_{k}", k)


@remembered
def top_k_accuracy(k: int) -> Metric:
    """How often the true class is among the `k` highest class scores. Column: `top_3_accuracy`."""
    check_whole("k", k, 1)
    return means.top_k_accuracy(f"top_{k}_accuracy", k)


@remembered
def log_loss(clip: float = 1e-15) -> Metric:
    """Log loss with the probabilities held within [clip, 1 − clip]. Column: `log_loss`."""
    check_number("clip", clip, "[0, 0.5)")
    return means.log_loss(float(clip))


@remembered
def ece(bins: int = 10, strategy: Strategy = "uniform", *, top_label: bool = False) -> Metric:
    """The mean gap between predicted and observed rates over bins of the score. Column: `ece`.

    With `top_label`, it is that of the highest score against being right, all classes pooled, and
    the column is `top_label_ece`.
    """
    check_bins(bins, strategy)
    return calibration.calibration_error(bins, strategy, top_label)


@remembered
def custom(
    expr: pl.Expr | str,
    greater_is_better: bool | None = None,
    range: tuple[float, float] | None = None,
) -> Metric:
    """Give a direction to an expression over `tp, fp, fn, tn`, or to a metric's name.

    Left out, the direction is a named metric's own, or the way in which mending an error moves the
    expression. Where that does not tell, less is better, with a warning.

    Bounds stay inside `range`, the least and greatest value that the metric can take. Left out, it
    is [0, 1] or [0, inf] if the expression keeps to that on all kinds of counts.

    Examples
    --------
    >>> custom((5 * pl.col("fn") + pl.col("fp")).alias("cost"), greater_is_better=False)
    <metric cost>
    >>> custom("selection_rate", greater_is_better=True)
    <metric selection_rate>
    """
    if not isinstance(greater_is_better, bool | None):
        raise DataError(f"`greater_is_better` must be True or False, not {greater_is_better!r}.")
    made = one_metric(expr)
    if greater_is_better is None:
        greater_is_better = inferred_direction(made)
    made = replace(made, greater_is_better=greater_is_better)
    return made if range is None else with_range(made, range)


def __dir__() -> list[str]:
    return [name for name in __all__ if name.islower()]


def _written(number: float) -> str:
    return np.format_float_positional(float(number), trim="-")
