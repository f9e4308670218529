"""One metric as an aggregate of polars' own groups, for the expression form.

The inputs travel as one Struct with a field per argument. Count metrics are sums of it. The others
gather each group's rows for the ranking kernel, which beats ranking within groups severalfold.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._compat import SEES_DTYPES
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.calls import calls
from polars_clfeval._inputs.checks import (
    Check,
    findings,
    is_complete,
    is_missing,
    judge,
    value_checks,
)
from polars_clfeval._inputs.classes import fractional, is_fractional
from polars_clfeval._inputs.columns import Column, Source, flattened, is_text, read
from polars_clfeval._inputs.labels import as_number
from polars_clfeval._inputs.request import Request, Shared, parse
from polars_clfeval._inputs.rows import MASS, amounts, is_counted, is_positive
from polars_clfeval._inputs.sample import read_sample
from polars_clfeval._kernels.counts import Counts, class_support
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric

POSITIVE = Scope("binary", np.array([1]))


@dataclass(frozen=True)
class GroupMetric:
    metric: Metric
    # The caller's name for each field, for the messages.
    names: dict[str, str]
    threshold: Any
    shared: Shared

    def aggregate(self, rows: pl.Expr) -> pl.Expr:
        if not isinstance(self.metric, CountMetric):
            return _in_batches(pl.struct(rows.implode().alias("rows")), self._of_gathered)
        if SEES_DTYPES:
            return rows.pipe_with_dtype(self._of_typed_rows)
        # Older polars tells the dtypes only along with the values.
        cells = (_in_batches(rows, partial(self._cell, i)).sum() for i in range(4))
        return self._of_sums(Counts(*cells), [])

    def _request(self, dtypes: Any, packed: pl.Expr | None = None) -> Request:
        frame = pl.LazyFrame(schema=dtypes)
        given = {role: pl.col(role).alias(self.names[role]) for role in dtypes}
        if "score" in dtypes and dtypes["score"].is_nested():
            raise DataError(
                "In an expression, `score` is the positive class's own column, not class scores."
            )
        shared = self.shared._replace(weight=given.get("weight"), count=given.get("count"))
        inputs = given.get("pred"), given.get("score"), given.get("threshold", self.threshold)
        request = parse(Source(frame, packed), shared, given["truth"], *inputs)
        return request.using({self.metric.needs: [self.metric.name]})

    def _of_typed_rows(self, rows: pl.Expr, dtype: Any) -> pl.Expr:
        request = self._request(dtype.to_schema(), rows)
        return self._of_sums(_cells(request).each(pl.Expr.sum), _checks(request))

    def _cell(self, cell: int, rows: pl.DataFrame) -> pl.Series:
        request = self._request(rows.schema)
        data = read(rows, request.columns)
        judge(_checks(request), data)
        return data.select(_cells(request)[cell]).to_series()

    def _of_sums(self, sums: Counts, checks: list[Check]) -> pl.Expr:
        """Python sees a row per group, to raise on its findings."""
        metric = cast(CountMetric, self.metric)
        totals = pl.struct(*findings(checks), **sums._asdict())
        value = metric.expression()
        if not metric.is_custom:
            counts = Counts(*map(pl.field, Counts._fields))
            totals = totals.struct.with_fields(value=metric.of_counts(counts).fill_nan(None))
            value = pl.col("value")

        def finish(groups: pl.DataFrame) -> pl.Series:
            judge(checks, groups)
            return groups.select(pl.when(pl.col("tp") + pl.col("fn") > 0).then(value)).to_series()

        return _in_batches(totals, finish)

    def _of_gathered(self, groups: pl.DataFrame) -> pl.Series:
        lengths = groups["rows"].list.len().fill_null(0).to_numpy()
        values = np.full(len(groups), np.nan)
        if lengths.any():
            rows = flattened(groups["rows"].filter(lengths > 0)).struct.unnest()
            request = self._request(rows.schema)
            data, truth = read(rows, request.columns), request.truth
            judge([c.within(is_counted(request)) for c in _label_checks(truth, request)], data)
            group = request.source.derive("group", "by", pl.Int32(), pl.lit(None))
            data = data.with_columns(
                pl.when(~is_missing(truth)).then(is_positive(truth, request)).alias(truth.slot),
                pl.Series(group.slot, np.arange(len(groups), dtype=np.int32).repeat(lengths)),
            )
            flags = replace(truth, dtype=pl.Boolean())
            request = replace(request, by=[group], truth=flags, labels=[False, True], positive=True)
            sample = read_sample(data, request)
            [obs], with_rows = sample.models, sample.keys[0].to_numpy()
            found = self.metric.values(obs, POSITIVE)[:, 0]
            values[with_rows] = np.where(class_support(obs)[:, 1] > 0, found, np.nan)
        return pl.Series(values, nan_to_null=True)


def _cells(request: Request) -> Counts:
    """What each row adds to each of the four counts."""
    pred, is_true = request.models[0].pred, is_positive(request.truth, request)
    [is_called] = [is_positive(pred, request)] if pred else calls(request, 0).values()
    is_used = is_complete(request) if request.drops_missing else True
    mass = amounts(request).get(MASS, 1.0)
    sides = ((truth, call) for call in (is_called, ~is_called) for truth in (is_true, ~is_true))
    return Counts(
        *(pl.when(truth & call & is_used).then(mass).otherwise(0.0) for truth, call in sides)
    )


def _checks(request: Request) -> list[Check]:
    labels = request.label_columns
    checks = value_checks(request) + [c for each in labels for c in _label_checks(each, request)]
    return [check.within(is_counted(request)) for check in checks] if request.count else checks


def _label_checks(column: Column, request: Request) -> Iterator[Check]:
    """Each label is judged alone, since which others share its group is up to polars."""
    truth, number = request.truth, as_number(column.value, column.dtype)
    label = column.value.cast(pl.String) if is_text(column.dtype) else number
    if column.dtype.is_float() or column.dtype.is_decimal():
        label = number = number.cast(pl.Float64).fill_nan(None)
        yield Check(pl.when(is_fractional(number)).then(number), partial(fractional, column))

    def refuse(fits: pl.Expr, advice: str) -> Check:
        evidence = pl.when(~fits.fill_null(False)).then(label)
        return Check(evidence, lambda found: f"{column} has the label {found!r}{advice}")

    foreign = f", which is no label of the truth {truth.name!r}."
    if column.dtype in (pl.Boolean, pl.Null):
        return
    if truth.dtype == pl.Boolean:
        yield refuse(number.is_between(0, 1), foreign)
    elif isinstance(truth.dtype, pl.Enum) and column.dtype != truth.dtype:
        yield refuse(label.is_in(truth.dtype.categories.to_list()), foreign)
    if request.positive is None:
        yield refuse((number == 1) | (number == 0) | (number == -1), ". Pass `positive=`.")


def _in_batches(struct: pl.Expr, work: Callable[[pl.DataFrame], pl.Series]) -> pl.Expr:
    """Declared elementwise, so that polars passes whole batches and not one group at a time."""

    def of_batch(batch: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            return work(batch.struct.unnest()) if len(batch) else pl.Series(dtype=pl.Float64)

    return struct.map_batches(of_batch, return_dtype=pl.Float64, is_elementwise=True)
