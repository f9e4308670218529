"""The expression form: native aggregates per group, then one call for all groups together.

Count metrics sum the four cells. The others gather each group's rows for the ranking engine,
which is several times as fast as ranking within groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, check_choice, check_number
from polars_clfeval._inputs.columns import (
    COUNT_COLUMN,
    Column,
    IntoColumn,
    Source,
    flattened,
    is_several,
    read,
)
from polars_clfeval._inputs.labels import (
    LabelColumn,
    as_labels,
    check_label_dtype,
    check_pred_dtype,
    two_class_coding,
)
from polars_clfeval._inputs.request import Label, Shared, parse
from polars_clfeval._inputs.sample import Sample, read_sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import Counts, cell_of_rows, class_support
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import IntoMetric, one_metric

POSITIVE = Scope("binary", np.array([1]))


class ClfExpr:
    """The `.clf` namespace of an expression that holds the truth."""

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
        missing: Literal["raise", "drop"] = "raise",
    ) -> pl.Expr:
        """One class against the rest, for `select`, `agg`, `over`, `rolling` and the like.

        The result has the metric's name. A group without the positive class gets null.

        >>> df = pl.DataFrame({"g": list("aabb"), "y": [1, 0, 1, 0], "p": [0.9, 0.2, 0.4, 0.7]})
        >>> auc = pl.col("y").clf.metric("roc_auc", score="p")
        >>> df.group_by("g").agg(auc).sort("g").rows()
        [('a', 1.0), ('b', 0.0)]
        """
        chosen = one_metric(metric)
        check_choice("missing", missing, ("raise", "drop"))
        given = {"truth": self._truth, "weight": weight, "count": count}
        given |= _predictions(chosen, pred, score, threshold)
        columns = {
            role: _expression(role, each) for role, each in given.items() if each is not None
        }
        names = {
            role: column.meta.output_name(raise_if_undetermined=False) or role
            for role, column in columns.items()
        }
        # As a pattern, this column is read where the frame has it and is nothing elsewhere.
        rows = pl.struct(
            pl.col(f"^{COUNT_COLUMN}$"), *(c.alias(role) for role, c in columns.items())
        )
        cut = None if "threshold" in columns or "score" not in columns else threshold
        reader = Reader(chosen, names, cut, positive, missing)
        if isinstance(chosen, CountMetric):
            cells = enumerate(Counts._fields)
            totals = pl.struct(
                _each(rows, partial(reader.cell, i)).sum().alias(c) for i, c in cells
            )
            return _each(totals, partial(_of_counts, chosen)).alias(chosen.name)
        groups = pl.struct(rows.implode().alias("rows"))
        return _each(groups, reader.of_groups).alias(chosen.name)


@dataclass(frozen=True)
class Reader:
    """Reads a batch as the frame's methods would, once its labels are positive or not."""

    metric: Metric
    names: dict[str, str]
    threshold: Any
    positive: Any
    missing: Literal["raise", "drop"]

    def cell(self, cell: int, rows: pl.DataFrame) -> Array:
        """What each row adds to one of the four counts."""
        sample = self._sample(rows.with_row_index("row"), kept=["row"])
        [obs], added = sample.models, np.zeros(len(rows))
        added[sample.data["row"].to_numpy()] = obs.weigh(cell_of_rows(obs, 1) == cell)
        return added

    def of_groups(self, groups: pl.DataFrame) -> Array:
        lengths = groups["rows"].list.len().fill_null(0).to_numpy()
        values = np.full(len(groups), np.nan)
        if lengths.any():
            rows = flattened(groups["rows"].filter(lengths > 0)).struct.unnest()
            group = pl.Series("group", np.repeat(np.arange(len(groups), dtype=np.int32), lengths))
            sample = self._sample(rows.with_columns(group), by="group")
            [obs] = sample.models
            found = self.metric.values(obs, POSITIVE)[:, 0]
            values[sample.keys[0].to_numpy()] = np.where(
                class_support(obs)[:, 1] > 0, found, np.nan
            )
        return values

    def _sample(self, rows: pl.DataFrame, by: str | None = None, kept: Any = ()) -> Sample:
        named = {role: pl.col(role).alias(name) for role, name in self.names.items()}
        if "score" in named and rows["score"].dtype.is_nested():
            raise DataError(
                "In an expression, `score` is the positive class's own column, not class scores."
            )
        rows = rows.with_columns(self._is_positive(rows, named))
        shared = Shared(by=by, weight=named.get("weight"), count=named.get("count"))
        shared |= Shared(labels=[False, True], missing=self.missing)
        threshold = named.get("threshold", self.threshold)
        request = parse(
            rows, shared, named["truth"], named.get("pred"), named.get("score"), threshold
        )
        request = Evaluation.of(request, [self.metric], "binary").request
        return read_sample(
            read(rows, request.columns).with_columns(rows[name] for name in kept), request
        )

    def _is_positive(self, rows: pl.DataFrame, named: dict[str, pl.Expr]) -> list[pl.Series]:
        source = Source(rows)
        truth = check_label_dtype(source.one(named["truth"], "truth"))
        columns = [truth]
        if "pred" in named:
            columns.append(check_pred_dtype(source.one(named["pred"], "pred"), truth))
        flags = []
        for column in columns:
            values = rows[column.argument]
            values = values.fill_nan(None) if values.dtype.is_float() else values
            found = LabelColumn.read(values.drop_nulls(), column, truth)
            of_labels = np.array(
                [self._matches(label, column, truth) for label in found.labels], bool
            )
            flag = pl.Series(values.name, of_labels[found.codes])
            if values.null_count():
                gaps = flag.clear(len(values))
                flag = gaps.scatter(values.is_not_null().arg_true(), flag) if len(flag) else gaps
            flags.append(flag)
        return flags

    def _matches(self, label: Any, column: Column, truth: Column) -> bool:
        """Each label is judged alone, since which others share its batch is up to polars."""
        if self.positive is not None:
            return [label] == as_labels([self.positive], truth, "`positive` is")
        if (coding := two_class_coding([label], truth.dtype)) is None:
            raise DataError(f"{column} has the label {label!r}. Pass `positive=`.")
        return bool(label == coding[1])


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


def _each(struct: pl.Expr, work: Callable[[pl.DataFrame], Array]) -> pl.Expr:
    """Declared elementwise, so that polars passes whole batches and not one group at a time."""

    def of_batch(batch: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            values = work(batch.struct.unnest()) if len(batch) else np.empty(0)
        return pl.Series(values, nan_to_null=True)

    return struct.map_batches(of_batch, return_dtype=pl.Float64, is_elementwise=True)


def _of_counts(metric: CountMetric, totals: pl.DataFrame) -> Array:
    counts = Counts(*totals.to_numpy().T)
    return np.where(counts.positives > 0, metric.of_counts(counts), np.nan)
