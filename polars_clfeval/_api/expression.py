"""The `.clf` namespace of expressions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import polars.selectors as cs

from polars_clfeval._errors import DataError, check_choice, check_number
from polars_clfeval._metrics.base import AVERAGES, Average, Metric
from polars_clfeval._metrics.evaluation import refuse_coverage
from polars_clfeval._metrics.registry import IntoMetrics, several_metrics
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import (
    IntoPreds,
    IntoScores,
    Missing,
    Shared,
    check_counted_once,
    check_row_by_row,
    repeatable,
)
from polars_clfeval._read.columns import COUNT_COLUMN, Frame, IntoColumn
from polars_clfeval._read.labels import Label, Labels
from polars_clfeval._read.thresholds import IntoThreshold
from polars_clfeval._tables.expression.counted import from_cells, is_native
from polars_clfeval._tables.expression.gathered import from_rows
from polars_clfeval._tables.expression.groups import GroupMetric


class ClfExpr:
    """The `.clf` namespace of an expression that holds the truth.

    `ClfExpr(pl.col("y")).metric(...)` is `pl.col("y").clf.metric(...)`, with types.
    """

    def __init__(self, truth: pl.Expr) -> None:
        self._truth = truth

    def metric(
        self,
        metric: IntoMetrics,
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        zero_division: float | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> pl.Expr:
        """What `metrics` gives on a group's rows, for `select`, `agg`, `over`, `rolling` and more.

        Parameters
        ----------
        metric
            A metric's name, a result of `polars_clfeval.metric`, or an expression over
            `tp, fp, fn, tn`. A list of them gives a column each.
        pred, score, threshold
            One model's predictions or scores, as in `metrics`. Without `pred` and `score`, a metric
            reads `y_pred` or `y_score`.
        average
            How to combine the classes, as in `metrics`. It cannot be None. Each group has its own
            classes, so pass `labels` where "auto" could take some for 0/1 labels.
        average_over, zero_division, positive, labels, score_labels, weight, count, missing
            See `Clf`.
        score_of, abstain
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
        check_choice("average", average, AVERAGES)
        check_choice("missing", missing, ("raise", "drop"))
        check_choice("score_of", score_of, ("positive", "pred", None))
        if count is None or (isinstance(count, str) and count == COUNT_COLUMN):
            check_counted_once(weight)
        # They are read once for each batch of groups.
        labels, score_labels, average_over, abstain = map(
            repeatable, (labels, score_labels, average_over, abstain)
        )
        if isinstance(score, list | tuple) and score_labels is not None:
            score = pl.concat_arr(_column("score", each) for each in score)
        shared = Shared(None, positive, labels, score_labels, None, None, missing, None, abstain)

        each = {}
        for chosen in several_metrics(metric):
            refuse_coverage(chosen)
            given = {"truth": self._truth, "weight": weight, "count": count}
            given |= _inputs(
                chosen, pred, score, threshold, score_of == "pred" or abstain is not None
            )
            columns = {name: _column(name, c) for name, c in given.items() if c is not None}
            names = {name: _name_of(column) or name for name, column in columns.items()}
            own = shared._replace(score_of=score_of) if "score" in columns else shared
            if "score" not in columns and score is not None:
                own = own._replace(score_labels=None)
            fixed = None if "threshold" in columns or chosen.needs != "predictions" else threshold
            asked = GroupMetric(
                chosen, columns, names, own, fixed, average, average_over, zero_division
            )
            each[chosen.name] = _aggregate(asked)
        return next(iter(each.values())) if len(each) == 1 else _side_by_side(each)


def _inputs(
    metric: Metric, pred: Any, score: Any, threshold: Any, reads_pred: bool
) -> dict[str, Any]:
    """The columns that hold what the metric needs. `reads_pred` says that other arguments do."""
    if threshold is not None and pred is not None:
        raise DataError(
            "`threshold` turns `score` into predictions, so pass `score` and no `pred`."
        )
    if metric.needs != "predictions":
        if score is None and pred is not None:
            raise DataError(f"{metric.name!r} needs {metric.needs}, given in `score=`.")
        pred = "y_pred" if pred is None and reads_pred else pred
        return {"pred": pred, "score": "y_score" if score is None else score}
    if pred is not None or reads_pred or (score is None and threshold is None):
        return {"pred": "y_pred" if pred is None else pred}
    is_column = isinstance(threshold, str | pl.Expr)
    if not (threshold is None or is_column or isinstance(threshold, Frame)):
        check_number("threshold", threshold, "[-inf, inf]")
    return {
        "score": "y_score" if score is None else score,
        "threshold": threshold if is_column else None,
    }


def _column(argument: str, given: Any) -> pl.Expr:
    if isinstance(given, Mapping) and given:
        by_label = (_column(argument, each).alias(str(label)) for label, each in given.items())
        return pl.struct(by_label).alias(argument)
    if not isinstance(given, str | pl.Expr):
        raise _not_one_column(argument, given)
    return pl.col(given) if isinstance(given, str) else given


def _not_one_column(argument: str, given: Any) -> DataError:
    return DataError(
        f"An expression judges one model, so `{argument}` is one column, or a dict of them by "
        f"class, not {given}. For several models, write an expression each."
    )


def _name_of(column: pl.Expr) -> str | None:
    return column.meta.output_name(raise_if_undetermined=False)


def _aggregate(asked: GroupMetric) -> pl.Expr:
    # Only for their dtypes: what each argument comes to, and the frame's columns. `pl.all` leaves
    # out the keys of a group, which an argument may read all the same.
    roots = {name for column in asked.columns.values() for name in column.meta.root_names()}
    frame = pl.struct(cs.all() | cs.by_name(*roots, require_all=False))
    outputs = (pl.struct(column).alias(name) for name, column in asked.columns.items())
    typed = pl.struct(frame.alias("frame"), *outputs)
    return typed.pipe_with_dtype(partial(_once_typed, asked)).alias(asked.metric.name)


def _once_typed(asked: GroupMetric, _: pl.Expr, dtype: Any) -> pl.Expr:
    outputs = {field.name: pl.Schema(field.dtype.to_schema()) for field in dtype.fields}
    schema = outputs.pop("frame")
    for argument, own in outputs.items():
        if len(own) != 1:
            raise _not_one_column(argument, asked.columns[argument])
    dtypes = {argument: own.dtypes()[0] for argument, own in outputs.items()}
    if COUNT_COLUMN in schema and "count" not in dtypes:
        dtypes["count"] = schema[COUNT_COLUMN]
        columns = asked.columns | {"count": pl.col(COUNT_COLUMN)}
        asked = replace(asked, columns=columns, names=asked.names | {"count": COUNT_COLUMN})
    known = schema if _resolves(asked.columns.values(), schema) else None
    if "count" in dtypes:
        for argument in asked.columns.keys() - {"count"}:
            check_row_by_row(asked.columns[argument], argument, asked.names["count"], known)
    # Where columns differ in length, polars would quote all of a native expression in its error.
    keep_rows = (each.meta.is_length_preserving(schema=known) for each in asked.columns.values())
    is_in_polars = is_native(asked, dtypes) and (known is None or all(keep_rows))
    return from_cells(asked, dtypes) if is_in_polars else from_rows(asked, dtypes)


def _resolves(columns: Iterable[pl.Expr], schema: pl.Schema) -> bool:
    """Those of `pl.element()` or `pl.field` do not, outside their List or Struct."""
    try:
        named = (column.alias(str(number)) for number, column in enumerate(columns))
        pl.LazyFrame(schema=schema).select(named).collect_schema()
    except pl.exceptions.InvalidOperationError:
        return False
    return True


def _side_by_side(each: dict[str, pl.Expr]) -> pl.Expr:
    """One expression of several columns. A Struct of them would compute all for each field."""
    tags = pl.struct(pl.lit(None, pl.Enum([name])).alias(str(i)) for i, name in enumerate(each))
    return tags.struct.unnest().pipe_with_dtype(partial(_tagged, each))


def _tagged(each: dict[str, pl.Expr], _: pl.Expr, tag: Any) -> pl.Expr:
    return each[tag.categories[0]]
