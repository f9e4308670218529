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

import polars as pl

from polars_clfeval._errors import check_switch
from polars_clfeval._metrics.base import Metric, family
from polars_clfeval._metrics.calibration import ece
from polars_clfeval._metrics.count_formulas import fbeta, npv_at, ppv_at
from polars_clfeval._metrics.custom import inferred_direction, with_range
from polars_clfeval._metrics.kappa import weighted_kappa
from polars_clfeval._metrics.means import log_loss, top_k_accuracy
from polars_clfeval._metrics.ranked import partial_auc, precision_at, recall_at, specificity_at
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


@family({})
def custom(
    expr: pl.Expr | str,
    greater_is_better: bool | None = None,
    range: tuple[float, float] | None = None,
) -> Metric:
    """Give a direction to an expression over `tp, fp, fn, tn`, or to a metric's name.

    Left out, the direction is a named metric's own, or the way in which mending an error moves the
    expression. Where that does not tell, a call that needs the direction raises.

    Bounds stay inside `range`, the least and greatest value that the metric can take. Left out, it
    is [0, 1] or [0, inf] if the expression keeps to that on all kinds of counts.

    Examples
    --------
    >>> import polars as pl
    >>> from polars_clfeval import metric
    >>> metric.custom((5 * pl.col("fn") + pl.col("fp")).alias("cost"), greater_is_better=False)
    <metric cost>
    >>> metric.custom("selection_rate", greater_is_better=True)
    <metric selection_rate>
    """
    check_switch("greater_is_better", greater_is_better)
    made = one_metric(expr)
    if greater_is_better is None:
        greater_is_better = inferred_direction(made)
    made = replace(made, greater_is_better=greater_is_better)
    return made if range is None else with_range(made, range)


def __dir__() -> list[str]:
    return [name for name in __all__ if name.islower()]
