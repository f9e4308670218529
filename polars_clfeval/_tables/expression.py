"""One metric as an aggregate of polars' own groups, for the expression form.

The inputs travel as one Struct with a field per argument. Count metrics are sums of it. The others
gather each group's rows for the ranking kernel, which beats ranking within groups severalfold.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import Runs, changes
from polars_clfeval._arrays.sample import read_sample
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.custom import CustomMetric
from polars_clfeval._metrics.evaluation import metric_needs
from polars_clfeval._numbers import COLUMNS, Array, Counts
from polars_clfeval._read.arguments import Shared, parse
from polars_clfeval._read.checks import (
    Check,
    check_results,
    run_checks,
    value_checks,
)
from polars_clfeval._read.columns import Column, Source, flattened, is_text
from polars_clfeval._read.labels import as_number
from polars_clfeval._read.predictions import predictions_from_scores
from polars_clfeval._read.rows import Needs, Request
from polars_clfeval._read.suspect_labels import fractional_message, is_fractional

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

    def _request(self, dtypes: Any, packed: pl.Expr | None = None) -> Request:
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
        request = parse(Source(frame, packed), shared, given["truth"], *inputs)
        return request.needing(metric_needs([self.metric], "binary", has_positive=True))

    def _summed(self, rows: pl.Expr, dtype: Any) -> pl.Expr:
        request = self._request(dtype.to_schema(), rows)
        return self._value_from_sums(_row_counts(request).each(pl.Expr.sum), _checks(request))

    def _value_from_sums(self, sums: Counts, checks: list[Check]) -> pl.Expr:
        """Python sees a row per group, to raise on the results of the checks."""
        metric = cast(CountMetric, self.metric)
        totals = pl.struct(*check_results(checks), **sums._asdict())
        value = None
        if not isinstance(metric, CustomMetric):
            counts = Counts(*map(pl.field, Counts._fields))
            totals = totals.struct.with_fields(value=metric.value_from_counts(counts))
            value = pl.col("value").fill_nan(None)

        def finish(groups: pl.DataFrame) -> pl.Series:
            run_checks(checks, groups)
            found = metric.expression() if value is None else value
            return groups.select(pl.when(COLUMNS.positives > 0).then(found)).to_series()

        return _in_batches(totals, finish)

    def _gathered(self, rows: pl.Expr, dtype: Any) -> pl.Expr:
        """Rows are made narrow first, since overlapping windows repeat them many times over."""
        request = self._request(dtype.to_schema(), rows)
        checks = _checks(request)

        def finish(groups: pl.DataFrame) -> pl.Series:
            run_checks(checks, groups)
            return self._group_values(groups)

        return _in_batches(
            pl.struct(*check_results(checks), rows=pl.struct(_plain(request)).implode()), finish
        )

    def _group_values(self, groups: pl.DataFrame) -> pl.Series:
        """A chunk of groups at a time, as the kernel needs several times its rows' memory."""
        lengths = groups["rows"].list.len().fill_null(0).cast(pl.Int64).to_numpy()
        values = np.full(len(groups), np.nan)
        chunks = np.flatnonzero(changes(np.cumsum(lengths, dtype=np.int64) // GATHERED_ROWS))
        for chunk in Runs(np.append(chunks, len(groups))).slices():
            if lengths[chunk].any():
                rows = flattened(groups["rows"][chunk].filter(lengths[chunk] > 0)).struct.unnest()
                values[chunk] = self._plain_values(rows, lengths[chunk])
        return pl.Series(values, nan_to_null=True)

    def _plain_values(self, rows: pl.DataFrame, lengths: Array) -> Array:
        """A value per group, of which `lengths` says how many of the rows each has."""
        rows = rows.with_columns(group=np.arange(len(lengths), dtype=np.int32).repeat(lengths))
        given: dict[str, Any] = {role: role for role in ("weight", "count") if role in rows.columns}
        shared = Shared("group", labels=[False, True], missing="drop")
        request = parse(rows, shared._replace(**given), "truth", score="score")
        request = request.needing(Needs(scores=repr(self.metric.name)))
        sample = read_sample(_selected(rows, request), request)
        obs, values = sample.models[0].obs, np.full(len(lengths), np.nan)
        found = self.metric.values(obs, POSITIVE_CLASS)[:, 0]
        values[sample.keys[0].to_numpy()] = np.where(obs.class_support()[:, 1] > 0, found, np.nan)
        return values


def _selected(rows: pl.DataFrame, request: Request) -> pl.DataFrame:
    return rows.select(**{column.role: column.expr for column in request.columns})


def _plain(request: Request) -> list[pl.Expr]:
    """The inputs of a metric of scores, with a truth that is Boolean, or null in a row to drop."""
    truth = pl.when(request.is_complete & _is_answered(request)).then(
        request.is_positive(request.truth)
    )
    others = filter(None, [request.scores[0].columns[0], request.weight, request.count])
    return [truth.alias("truth"), *(column.value.alias(column.argument) for column in others)]


def _is_answered(request: Request) -> Any:
    return True if request.abstain is None else request.models[0].answered


def _row_counts(request: Request) -> Counts:
    """What each row adds to each of the four counts."""
    pred, is_true = request.models[0].pred, request.is_positive(request.truth)
    [is_predicted] = (
        [request.is_positive(pred)] if pred else predictions_from_scores(request, 0).values()
    )
    is_used = _is_answered(request) & (request.is_complete if request.drops_missing else True)
    total_weight = 1.0 if request.total_weight is None else request.total_weight
    sides = (
        (truth, prediction)
        for prediction in (is_predicted, ~is_predicted)
        for truth in (is_true, ~is_true)
    )
    return Counts(
        *(
            pl.when(truth & prediction & is_used).then(total_weight).otherwise(0.0)
            for truth, prediction in sides
        )
    )


def _checks(request: Request) -> list[Check]:
    labels = request.label_columns
    checks = value_checks(request) + [
        check if each.needed_where is None else check.within(each.needed_where)
        for each in labels
        for check in _label_checks(each, request)
    ]
    return [check.within(request.is_counted) for check in checks] if request.count else checks


def _label_checks(column: Column, request: Request) -> Iterator[Check]:
    """Each label is judged alone, since which others share its group is up to polars."""
    truth, number = request.truth, as_number(column.value, column.dtype)
    label = column.value.cast(pl.String) if is_text(column.dtype) else number
    if column.dtype.is_float() or column.dtype.is_decimal():
        label = number = number.cast(pl.Float64).fill_nan(None)
        yield Check(
            f"{column.role} is fractional",
            pl.when(is_fractional(number)).then(number),
            partial(fractional_message, column),
        )

    def refuse(name: str, fits: pl.Expr, advice: str) -> Check:
        evidence = pl.when(~fits.fill_null(False)).then(label)
        return Check(
            f"{column.role} {name}",
            evidence,
            lambda found: f"{column} has the label {found!r}{advice}",
        )

    foreign = f", which is no label of the truth {truth.name!r}."
    if column.dtype in (pl.Boolean, pl.Null):
        return
    if truth.dtype == pl.Boolean:
        yield refuse("is foreign", number.is_between(0, 1), foreign)
    elif isinstance(truth.dtype, pl.Enum) and column.dtype != truth.dtype:
        yield refuse("is foreign", label.is_in(truth.dtype.categories.to_list()), foreign)
    if request.positive is None:
        yield refuse(
            "is no coding", (number == 1) | (number == 0) | (number == -1), ". Pass `positive=`."
        )


def _in_batches(struct: pl.Expr, work: Callable[[pl.DataFrame], pl.Series]) -> pl.Expr:
    """Declared elementwise, so that polars passes whole batches and not one group at a time."""

    def batch_result(batch: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            return work(batch.struct.unnest()) if len(batch) else pl.Series(dtype=pl.Float64)

    return struct.map_batches(batch_result, return_dtype=pl.Float64, is_elementwise=True)
