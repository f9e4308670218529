"""Python's step in a plan: it reads a sample, and its arrays become a frame again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample, read_sample
from polars_clfeval._metrics.base import Average
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import NO_PUSHDOWNS, Column, Frame
from polars_clfeval._read.long_form import LongForm
from polars_clfeval._read.one_hot import as_classes, with_one_hot_as_classes
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import Fields
from polars_clfeval._stats.few_labels.design import standing_for_all


def python_step(data: Frame | Sample, schema: pl.Schema, work: Callable[[Any], Frame]) -> Frame:
    """Hand all of `data` to `work`, now or at `collect()`."""

    def quietly(whole: pl.DataFrame | Sample) -> pl.DataFrame:
        with np.errstate(all="ignore"):  # 0/0 is how a formula says "undefined".
            return cast(pl.DataFrame, work(whole))

    if isinstance(data, pl.LazyFrame):
        return data.map_batches(quietly, schema=schema, **NO_PUSHDOWNS)
    return quietly(data)


def in_normal_form(
    rows: Rows,
    method: Callable[[Rows], Frame],
    average: Average = None,
    baseline: Any = None,
    also: Sequence[Column] = (),
) -> Frame:
    """A method's result. Only the values tell the models in rows, and whether indicators are
    one-hot, so it waits for those. `also` are the method's other columns.
    """

    def of_wide(wide: Rows) -> Frame:
        if not wide.may_be_one_hot or average == "samples":
            return method(wide)
        if not wide.is_lazy:
            return method(with_one_hot_as_classes(wide))
        schema = method(as_classes(wide)).collect_schema()
        return python_step(wide.selected(also), schema, lambda data: of_wide(wide.with_frame(data)))

    if rows.long_keys is None:
        return of_wide(rows)
    long = LongForm.of(rows, also)
    schema = of_wide(long.without_rows(baseline)).collect_schema()
    return python_step(long.selected(), schema, lambda data: of_wide(long.widened(data, baseline)))


def computed_result(
    rows: Rows,
    data: Frame | Sample,
    columns: Fields,
    compute: Callable[[Sample], Iterable["Part"]],
    also_by: Sequence[Column] = (),
    by_role: bool = False,
) -> Frame:
    """A result with the keys and `columns`, from `data`: its rows, or its cells.

    A sample that was read before keeps its sorts, so several results can share them.
    `also_by` splits the sample's segments further, for `compute` to bring together again.
    `by_role` leaves the keys as a plan names them.
    """
    schema = rows.result_schema(columns, by_role)

    def work(sample: pl.DataFrame | Sample) -> pl.DataFrame:
        if not isinstance(sample, Sample):
            sample = sample_of(sample, rows.split_by(also_by), "n_dropped" in schema)
        return assembled(rows, sample.keys, compute(sample), schema)

    return python_step(data, schema, work)


def with_level(result: Frame, level: float, **more: pl.Expr) -> Frame:
    """The last columns of a result that has bounds. A caller's key keeps such a name for itself."""
    taken, last = result.collect_schema(), {"level": pl.lit(level, pl.Float64), **more}
    return result.with_columns(**{name: each for name, each in last.items() if name not in taken})


def suits_cells(rows: Rows) -> bool:
    """Whether rows that agree on their labels and proxies can be merged, and few remain."""
    needs_scores = rows.uses_scores and rows.models
    return not (needs_scores or any(column.dtype.is_float() for column in rows.proxy))


def sample_of(data: pl.DataFrame, rows: Rows, keep_emptied: bool = False) -> Sample:
    sample = read_sample(data, rows, keep_emptied)
    return standing_for_all(sample, rows) if rows.proxy else sample


@dataclass(frozen=True)
class Part:
    """Some of a model's result rows, in order of segment.

    A column is an array (NaN or "" for null), a Series, or one value for all rows.
    """

    model: int
    segment: Array
    columns: Mapping[str, Any]


def assembled(
    rows: Rows, keys: Sequence[pl.Series], parts: Iterable[Part], schema: pl.Schema
) -> pl.DataFrame:
    """Stack the parts and sort them by segment, keeping their order within one."""
    parts = [part for part in parts if len(part.segment)]
    if not parts:
        return pl.DataFrame(schema=schema)
    keys = keys[: len(rows.by)]
    if rows.names_models:
        names = [model.name for model in rows.models]
        parts = [replace(p, columns={"model": names[p.model], **p.columns}) for p in parts]
    own = list(schema.items())[len(keys) :]
    frame = pl.DataFrame([_column(name, parts, dtype) for name, dtype in own])
    if not keys:
        return frame
    segment = np.concatenate([part.segment for part in parts])
    if len(parts) > 1:
        order = np.argsort(segment, kind="stable")
        frame, segment = frame[order], segment[order]
    leading = [key.gather(segment).alias(name) for key, name in zip(keys, schema, strict=False)]
    return pl.DataFrame(leading).hstack(frame)


def _column(name: str, parts: list[Part], dtype: pl.DataType) -> pl.Series:
    given = [part.columns[name] for part in parts]
    is_whole = (
        isinstance(v, np.ndarray) and v.size == len(p.segment)
        for v, p in zip(given, parts, strict=True)
    )
    if dtype.is_float() and all(is_whole):  # A Series for each of many small parts adds up.
        return _series(name, joined := np.concatenate(given, axis=None), dtype, len(joined))
    each = [_series(name, part.columns[name], dtype, len(part.segment)) for part in parts]
    return reduce(pl.Series.append, each)


def _series(name: str, values: Any, dtype: pl.DataType, n: int) -> pl.Series:
    if isinstance(values, pl.Series):
        series = values.alias(name)
    elif not isinstance(values, np.ndarray):
        series = pl.Series(name, [values], dtype=dtype)
    elif isinstance(dtype, pl.List):  # The last axis runs along each list.
        lists = pl.Series(name, values.reshape(-1, values.shape[-1])).arr.to_list()
        series = lists.list.eval(pl.element().drop_nans())
    elif values.dtype.kind == "U":
        series = pl.Series(name, values.ravel())
        series = series.replace("", None) if (values == "").any() else series
    else:
        series = pl.Series(name, values.ravel(), nan_to_null=True)
    series = series if series.dtype == dtype else series.cast(dtype)
    return series if len(series) == n else series.new_from_index(0, n)
