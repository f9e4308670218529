"""Python's step in a plan: it reads a sample, and its arrays become a frame again."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample, read_sample
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import NO_PUSHDOWNS, Column, Frame
from polars_clfeval._read.long_form import LongForm
from polars_clfeval._read.rows import Request, RowRequest
from polars_clfeval._schemas import Fields
from polars_clfeval._stats.few_labels.design import standing_for_all

RequestT = TypeVar("RequestT", bound=RowRequest)
Compute: TypeAlias = Callable[[Sample], Iterable["Part"]]


def python_step(
    frame: Frame, schema: pl.Schema, work: Callable[[pl.DataFrame], pl.DataFrame]
) -> Frame:
    """Hand the whole frame to `work`, now or at `collect()`."""

    def quietly(data: pl.DataFrame) -> pl.DataFrame:
        with np.errstate(all="ignore"):  # 0/0 is how a formula says "undefined".
            return work(data)

    if isinstance(frame, pl.DataFrame):
        return quietly(frame)
    return frame.map_batches(quietly, schema=schema, **NO_PUSHDOWNS)


def in_wide_form(
    request: Request,
    long: LongForm | None,
    method: Callable[[Request], Frame],
    baseline: Any = None,
) -> Frame:
    """A method's result. Models in rows are known only by their values, so it waits for those."""
    if long is None:
        return method(request)
    schema = method(long.without_rows(baseline)).collect_schema()

    def work(data: pl.DataFrame) -> pl.DataFrame:
        return cast(pl.DataFrame, method(long.widened(data, baseline)))

    return python_step(long.selected(), schema, work)


def computed_result(
    request: Request,
    data: Frame | Sample,
    columns: Fields,
    compute: Compute,
    also_by: Sequence[Column] = (),
) -> Frame:
    """A result with the request's keys and `columns`, from `data`: its rows, or its cells.

    A sample that was read before keeps its sorts, so several results can share them.
    `also_by` splits the sample's segments further, for `compute` to bring together again.
    """
    return _computed(request, request.result_schema(columns), data, compute, also_by)


def computed_plan(
    request: Request,
    data: Frame | Sample,
    columns: Fields,
    compute: Compute,
    also_by: Sequence[Column] = (),
) -> pl.LazyFrame:
    """The same for a plan to go on from, so the keys stay named by their roles."""
    schema = with_roles_as_names(request).result_schema(columns)
    return _computed(request, schema, data, compute, also_by).lazy()


def _computed(
    request: Request,
    schema: pl.Schema,
    data: Frame | Sample,
    compute: Compute,
    also_by: Sequence[Column],
) -> Frame:
    def work(rows: pl.DataFrame | Sample) -> pl.DataFrame:
        sample = (
            rows
            if isinstance(rows, Sample)
            else sample_of(rows, split_by(request, also_by), "n_dropped" in schema)
        )
        return assembled(request, sample.keys[: len(request.by)], compute(sample), schema)

    if not isinstance(data, Sample):
        return python_step(data, schema, work)
    with np.errstate(all="ignore"):
        return work(data)


def sample_of(data: pl.DataFrame, request: Request, keep_emptied: bool = False) -> Sample:
    sample = read_sample(data, request, keep_emptied)
    return standing_for_all(sample, request) if request.proxy else sample


def final_result(
    plan: pl.LazyFrame,
    request: RowRequest,
    columns: Fields,
    values: Mapping[str, pl.Expr],
    keys: Sequence[Column] = (),
) -> Frame:
    """A plan's last step. A column is its entry in `values`, or else the plan's of that name.

    `keys` are those of `columns` that are the caller's, and stand there under their roles.
    """
    name_of = {key.role: key.name for key in keys}
    schema = request.result_schema([(name_of.get(name, name), dtype) for name, dtype in columns])
    values = {**values, **{key.name: key.value for key in [*request.by, *keys]}}
    result = plan.select(
        (values[name] if name in values else pl.col(name)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    )
    return request.collected_if_eager(result)


def split_by(request: RequestT, keys: Sequence[Column]) -> RequestT:
    return replace(request, by=[*request.by, *keys]) if keys else request


def with_roles_as_names(request: RequestT) -> RequestT:
    return replace(request, by=[replace(key, name=key.role) for key in request.by])


def read_once(request: RequestT, also: Sequence[Column] = ()) -> RequestT:
    """The request over its own columns, so that all branches of a plan see the same rows."""
    if request.source.is_selected:
        return request
    rows = request.source.select([*request.columns, *also])
    shared = rows if isinstance(rows, pl.DataFrame) else cached_unless_repeatable(rows, rows)
    return replace(request, source=request.source.holding(shared))


# As `explain` prints them.
_REPEATABLE_STEPS = {"DF", "PROJECT", "ESTIMATED", "SELECT", "WITH_COLUMNS", "FILTER", "FROM"}


_UNREPEATABLE_CALLS = re.compile(
    r"python|shuffle|sample|rand|rank|unique|mode|\.(so|pyd|dll|dylib)\b"
)


def cached_unless_repeatable(plan: pl.LazyFrame, judged_by: pl.LazyFrame) -> pl.LazyFrame:
    """Each branch may run a plan anew, and so draw another random sample.

    A cache rules that out, but keeps two curves from sharing their sort, and on polars 1 it reads
    every column. So a plan that is known to give the same rows each time goes without.
    """
    printed = judged_by.explain(optimized=False)
    steps = set(re.findall(r"^\s*([A-Z][A-Z_]+)\b", printed, re.MULTILINE))
    is_repeatable = steps <= _REPEATABLE_STEPS and not _UNREPEATABLE_CALLS.search(printed)
    return plan if is_repeatable else plan.cache()


@dataclass(frozen=True)
class Part:
    """Some of a model's result rows, in order of segment.

    A column is an array (NaN or "" for null), a Series, or one value for all rows.
    """

    model: int
    segment: Array
    columns: Mapping[str, Any]


def assembled(
    request: RowRequest, keys: Sequence[pl.Series], parts: Iterable[Part], schema: pl.Schema
) -> pl.DataFrame:
    """Stack the parts and sort them by segment, keeping their order within one."""
    parts = [part for part in parts if len(part.segment)]
    if not parts:
        return pl.DataFrame(schema=schema)
    names = schema.names()
    own = list(schema.items())[len(keys) :]
    if isinstance(request, Request):
        parts = [
            replace(p, columns={"model": request.models[p.model].name, **p.columns}) for p in parts
        ]
    frame = pl.DataFrame([_column(name, parts, dtype) for name, dtype in own])
    if not keys:
        return frame
    segment = np.concatenate([part.segment for part in parts])
    if len(parts) > 1:
        order = np.argsort(segment, kind="stable")
        frame, segment = frame[order], segment[order]
    leading = [key.gather(segment).alias(name) for key, name in zip(keys, names, strict=False)]
    return pl.DataFrame(leading).hstack(frame)


def _column(name: str, parts: list[Part], dtype: pl.DataType) -> pl.Series:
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
        series = pl.Series(name, values.ravel()).replace("", None)
    else:
        series = pl.Series(name, values.ravel(), nan_to_null=True)
    series = series if series.dtype == dtype else series.cast(dtype)
    return series if len(series) == n else series.new_from_index(0, n)
