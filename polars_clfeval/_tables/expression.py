"""One metric as an aggregate of polars' own groups, for the expression form.

The inputs travel as one Struct with a field per argument. Count metrics are sums of it. The others
gather each group's rows for the ranking kernel, which beats ranking within groups severalfold.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import Runs, changes
from polars_clfeval._arrays.sample import read_sample
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.custom import CustomMetric
from polars_clfeval._metrics.evaluation import needing_labels_for, rows_for
from polars_clfeval._numbers import Array, Counts
from polars_clfeval._read.arguments import Shared, is_counted, read
from polars_clfeval._read.checks import Check, check_results, run_checks
from polars_clfeval._read.columns import WEIGHT, Column, Source, is_text
from polars_clfeval._read.labels import NEGATIVE_CODES, as_number
from polars_clfeval._read.rows import Rows

GATHERED_ROWS = 1_000_000
POSITIVE_CLASS = Scope("binary", np.array([1]))


@dataclass(frozen=True)
class GroupMetric:
    metric: Metric
    # The caller's name for each field, for the messages.
    names: dict[str, str]
    threshold: Any
    shared: Shared

    def aggregate(self, rows: pl.Expr) -> pl.Expr:
        is_count_metric = isinstance(self.metric, CountMetric)
        return rows.pipe_with_dtype(self._summed if is_count_metric else self._gathered)

    def _read(self, dtypes: Any, packed: pl.Expr) -> Rows:
        frame = pl.LazyFrame(schema=dtypes)
        given = {role: pl.col(role).alias(self.names[role]) for role in dtypes}
        if "score" in dtypes and dtypes["score"].is_nested():
            raise DataError(
                "In an expression, `score` is the positive class's own column, not class scores. "
                "Take it out with .arr.get(), .list.get() or .struct.field()."
            )
        if dtypes["truth"].is_nested():
            raise DataError(
                "In an expression, the truth is one label a row. Pick one of several with "
                ".list.contains(), or use `df.clf.metrics`."
            )
        shared = self.shared._replace(weight=given.get("weight"), count=given.get("count"))
        inputs = given.get("pred"), given.get("score"), given.get("threshold", self.threshold)
        rows = read(Source(frame, packed), shared, given["truth"], *inputs)
        return rows_for(needing_labels_for(rows, [self.metric]), [self.metric])

    def _summed(self, packed: pl.Expr, dtype: Any) -> pl.Expr:
        rows = self._read(dtype.to_schema(), packed)
        return self._value_from_sums(_row_counts(rows).each(pl.Expr.sum), rows)

    def _value_from_sums(self, sums: Counts, rows: Rows) -> pl.Expr:
        """Python sees a row per group, to raise on the results of the checks."""
        metric, checks = cast(CountMetric, self.metric), _checks(rows)
        totals = pl.struct(*check_results(checks), **sums._asdict(), is_meant=_is_meant(rows))
        value = None
        if not isinstance(metric, CustomMetric):
            counts = Counts(*map(pl.field, Counts._fields))
            totals = totals.struct.with_fields(value=metric.value_from_counts(counts))
            value = pl.col("value").fill_nan(None)

        def finish(groups: pl.DataFrame) -> pl.Series:
            run_checks(checks, groups)
            found = metric.expression() if value is None else value
            return groups.select(pl.when("is_meant").then(found)).to_series()

        return _in_batches(totals, finish)

    def _gathered(self, packed: pl.Expr, dtype: Any) -> pl.Expr:
        """Rows are made narrow first, since overlapping windows repeat them many times over."""
        rows = self._read(dtype.to_schema(), packed)
        checks = _checks(rows)

        def finish(groups: pl.DataFrame) -> pl.Series:
            run_checks(checks, groups)
            return groups.select(pl.when("is_meant").then(self._group_values(groups))).to_series()

        return _in_batches(
            pl.struct(
                *check_results(checks),
                rows=pl.struct(_plain(rows)).implode(),
                is_meant=_is_meant(rows),
            ),
            finish,
        )

    def _group_values(self, groups: pl.DataFrame) -> pl.Series:
        """A chunk of groups at a time, as the kernel needs several times its rows' memory."""
        lengths = groups["rows"].list.len().fill_null(0).cast(pl.Int64).to_numpy()
        values = np.full(len(groups), np.nan)
        chunks = np.flatnonzero(changes(np.cumsum(lengths, dtype=np.int64) // GATHERED_ROWS))
        for chunk in Runs(np.append(chunks, len(groups))).slices():
            if lengths[chunk].any():
                rows = groups["rows"][chunk].filter(lengths[chunk] > 0).explode().struct.unnest()
                values[chunk] = self._plain_values(rows, lengths[chunk])
        return pl.Series(values, nan_to_null=True)

    def _plain_values(self, data: pl.DataFrame, lengths: Array) -> Array:
        """A value per group, of which `lengths` says how many of the rows each has."""
        data = data.with_columns(group=np.arange(len(lengths), dtype=np.int32).repeat(lengths))
        given: dict[str, Any] = {role: role for role in ("weight", "count") if role in data.columns}
        shared = Shared("group", labels=[False, True], missing="drop")._replace(**given)
        # The rows to drop were marked by our own checks, and are no cause for a warning.
        rows = replace(read(data, shared, "truth", score="score"), warned={"unlabelled"})
        sample = read_sample(rows.plan().collect(engine="in-memory"), rows)
        obs, values = sample.models[0].obs, np.full(len(lengths), np.nan)
        values[sample.keys[0].to_numpy()] = self.metric.values(obs, POSITIVE_CLASS)[:, 0]
        return values


def _is_used(rows: Rows) -> pl.Expr:
    is_complete = rows.is_complete if rows.drops_missing else pl.lit(True)
    return rows.models[0].if_answered(is_complete)


def _is_meant(rows: Rows) -> pl.Expr:
    """Plain text that is no label of a group may be misspelt, and all rows would be negatives."""
    if rows.positive is None or rows.truth.dtype not in (pl.String, pl.Categorical):
        return pl.lit(True)
    return pl.any_horizontal(map(rows.is_positive, rows.label_columns)).any()


def _plain(rows: Rows) -> list[pl.Expr]:
    """The inputs of a metric of scores, with a truth that is Boolean, or null in a row to drop."""
    truth = pl.when(_is_used(rows)).then(rows.is_positive(rows.truth))
    others = filter(None, [rows.scores[0].columns[0], rows.weight, rows.count])
    return [truth.alias("truth"), *(column.value.alias(column.argument) for column in others)]


def _row_counts(rows: Rows) -> Counts:
    """What each row adds to each of the four counts."""
    [model], is_true = rows.models, rows.is_positive(rows.truth).fill_null(False)
    is_selected = (
        rows.is_positive(model.pred) if model.pred else cast(Column, model.is_selected).expr
    )
    weight, is_used = rows.amounts.get(WEIGHT, 1.0), _is_used(rows)
    sides = ((truth, said) for said in (is_selected, ~is_selected) for truth in (is_true, ~is_true))
    return Counts(
        *(pl.when(truth & said & is_used).then(weight).otherwise(0.0) for truth, said in sides)
    )


def _checks(rows: Rows) -> list[Check]:
    checks = list(rows.checks)
    if rows.positive is None:
        checks += [_coding_check(c) for c in rows.label_columns if c.dtype != pl.Boolean]
    return [check.within(is_counted(rows.count)) for check in checks] if rows.count else checks


def _coding_check(column: Column) -> Check:
    """Each label is judged alone, since which others share its group is up to polars."""
    number = as_number(column.value, column.dtype)
    is_coded = pl.any_horizontal(number == code for code in (1, *NEGATIVE_CODES)).fill_null(False)
    label = column.value.cast(pl.String) if is_text(column.dtype) else number
    return Check(
        f"{column.role} is no coding",
        pl.when(~is_coded).then(label),
        lambda found: f"{column} has the label {found!r}. Pass `positive=`.",
    )


def _in_batches(struct: pl.Expr, work: Callable[[pl.DataFrame], pl.Series]) -> pl.Expr:
    """Declared elementwise, so that polars passes whole batches and not one group at a time."""

    def batch_result(batch: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            return work(batch.struct.unnest()) if len(batch) else pl.Series(dtype=pl.Float64)

    return struct.map_batches(batch_result, return_dtype=pl.Float64, is_elementwise=True)
