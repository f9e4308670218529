"""The `.clf` namespace of expressions."""

from typing import Any

import polars as pl

from polars_clfeval._errors import DataError, check_choice, check_number
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import refuse_coverage
from polars_clfeval._metrics.registry import IntoMetric, one_metric
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import Missing, Shared, check_counted_once
from polars_clfeval._read.columns import COUNT_COLUMN, IntoColumn, is_several
from polars_clfeval._read.labels import Label
from polars_clfeval._tables.expression import GroupMetric


class ClfExpr:
    """The `.clf` namespace of an expression that holds the truth.

    `ClfExpr(pl.col("y")).metric(...)` is `pl.col("y").clf.metric(...)`, with types.
    """

    def __init__(self, truth: pl.Expr) -> None:
        self._truth = truth

    def metric(
        self,
        metric: IntoMetric,
        pred: IntoColumn | None = None,
        *,
        score: IntoColumn | None = None,
        threshold: float | IntoColumn | None = None,
        positive: Label | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> pl.Expr:
        """One class against the rest, for `select`, `agg`, `over`, `rolling` and the like.

        Parameters
        ----------
        metric
            A metric's name, a result of `polars_clfeval.metric`, or an expression over
            `tp, fp, fn, tn`.
        pred
            The predicted labels.
        score
            The positive class's score; higher is more positive.
        threshold
            A number or a column. A score that reaches it predicts the class. Default: 0.5.
        abstain
            The values of `pred` that are no answer. Their rows are left out.
        positive, weight, count, missing, score_of
            See `Clf`.

        Returns
        -------
        Expr
            A Float64 aggregate with the metric's name. It is null where a `positive` of plain text
            is in neither the truth nor `pred` of a group, as it may be misspelt.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"g": list("aabb"), "y": [1, 0, 1, 0], "p": [0.9, 0.2, 0.4, 0.7]})
        >>> auc = pl.col("y").clf.metric("roc_auc", score="p")
        >>> df.group_by("g").agg(auc).sort("g")
        shape: (2, 2)
        ┌─────┬─────────┐
        │ g   ┆ roc_auc │
        │ --- ┆ ---     │
        │ str ┆ f64     │
        ╞═════╪═════════╡
        │ a   ┆ 1.0     │
        │ b   ┆ 0.0     │
        └─────┴─────────┘
        """
        chosen = one_metric(metric)
        refuse_coverage(chosen)
        check_choice("missing", missing, ("raise", "drop"))
        given = {"truth": self._truth, "weight": weight, "count": count}
        given |= _predictions(chosen, pred, score, threshold)
        check_choice("score_of", score_of, ("positive", "pred", None))
        if score_of == "pred" or abstain is not None:
            given["pred"] = "y_pred" if pred is None else pred
        if count is None or (isinstance(count, str) and count == COUNT_COLUMN):
            check_counted_once(weight)
        columns = {
            role: _expression(role, each) for role, each in given.items() if each is not None
        }
        names = {
            role: column.meta.output_name(raise_if_undetermined=False) or role
            for role, column in columns.items()
        }
        if count is None:  # As a pattern, this is read where the frame has it, and else is nothing.
            columns["count"], names["count"] = pl.col(f"^{COUNT_COLUMN}$"), COUNT_COLUMN
        rows = pl.struct(column.alias(role) for role, column in columns.items())
        fixed_threshold = (
            None if "threshold" in columns or chosen.needs != "predictions" else threshold
        )
        shared = Shared(
            positive=positive,
            missing=missing,
            abstain=abstain,
            score_of=score_of if "score" in columns else None,
        )
        of_groups = GroupMetric(chosen, names, fixed_threshold, shared)
        return of_groups.aggregate(rows).alias(chosen.name)


def _predictions(metric: Metric, pred: Any, score: Any, threshold: Any) -> dict[str, Any]:
    """The columns that hold what the metric needs."""
    if metric.needs == "class scores":
        raise DataError(f"{metric.name!r} needs every class's score. Use `df.clf.metrics`.")
    if threshold is not None and pred is not None:
        raise DataError(
            "`threshold` turns `score` into predictions, so pass `score` and no `pred`."
        )
    if metric.needs != "predictions":
        if score is None and pred is not None:
            raise DataError(f"{metric.name!r} needs {metric.needs}, given in `score=`.")
        return {"score": "y_score" if score is None else score}
    if pred is not None or (score is None and threshold is None):
        return {"pred": "y_pred" if pred is None else pred}
    is_column = isinstance(threshold, str | pl.Expr)
    if threshold is not None and not is_column:
        check_number("threshold", threshold, "[-inf, inf]")
    return {
        "score": "y_score" if score is None else score,
        "threshold": threshold if is_column else None,
    }


def _expression(role: str, given: Any) -> pl.Expr:
    if not isinstance(given, str | pl.Expr) or is_several(given):
        raise DataError(f"In an expression, `{role}` is one column, not {given}.")
    return pl.col(given) if isinstance(given, str) else given
