"""The fork between eager and lazy, and the step in which Python finishes what polars selected."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_clfeval._engine.cells import cells, few_cells
from polars_clfeval._inputs.columns import NO_PUSHDOWNS, Column, Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import without_uncounted
from polars_clfeval._inputs.sample import Sample, read_sample
from polars_clfeval._results.assembly import Part, assemble
from polars_clfeval._results.schemas import Fields, declare
from polars_clfeval._threads import STREAMED_ROWS, engine_for

Compute = Callable[[Sample], Iterable[Part]]

# As `explain` prints them.
_REPEATABLE_STEPS = {"DF", "PROJECT", "ESTIMATED", "SELECT", "WITH_COLUMNS", "FILTER", "FROM"}
_UNREPEATABLE_CALLS = re.compile(
    r"python|shuffle|sample|rand|rank|unique|mode|\.(so|pyd|dll|dylib)\b"
)


def selected(request: Request, columns: Sequence[Column]) -> Frame:
    return request.source.select(columns)


def counted_rows(request: Request) -> pl.LazyFrame:
    return without_uncounted(selected(request, request.columns).lazy(), request)


def read_once(request: Request, also: Sequence[Column] = ()) -> Request:
    """The request over its own columns, so that all branches of a plan see the same rows."""
    if request.source.is_selected:
        return request
    rows = selected(request, [*request.columns, *also])
    shared = rows if isinstance(rows, pl.DataFrame) else cached_unless_repeatable(rows, rows)
    return replace(request, source=request.source.holding(shared))


def cached_unless_repeatable(plan: pl.LazyFrame, judged_by: pl.LazyFrame) -> pl.LazyFrame:
    """Each branch may run a plan anew, and so draw another random sample.

    A cache rules that out, but keeps two curves from sharing their sort, and on polars 1 it reads
    every column. So a plan that is known to give the same rows each time goes without.
    """
    printed = judged_by.explain(optimized=False)
    steps = set(re.findall(r"^\s*([A-Z][A-Z_]+)\b", printed, re.MULTILINE))
    is_repeatable = steps <= _REPEATABLE_STEPS and not _UNREPEATABLE_CALLS.search(printed)
    return plan if is_repeatable else plan.cache()


def finished(
    frame: Frame, schema: pl.Schema, finish: Callable[[pl.DataFrame], pl.DataFrame]
) -> Frame:
    """Hand the whole frame to `finish`, now or at `collect()`."""

    def quietly(data: pl.DataFrame) -> pl.DataFrame:
        with np.errstate(all="ignore"):  # 0/0 is how a formula says "undefined".
            return finish(data)

    if isinstance(frame, pl.DataFrame):
        return quietly(frame)
    return frame.map_batches(quietly, schema=schema, **NO_PUSHDOWNS)


def evaluate(
    request: Request,
    columns: Fields,
    compute: Compute,
    *,
    streams: bool = False,
    also_by: Sequence[Column] = (),
    also_read: Sequence[Column] = (),
) -> Frame:
    """A result with the request's keys and `columns`, from the rows as arrays.

    `streams` says that cells will do, so a lazy frame's rows need not be held.
    `also_by` splits the sample's segments further, for `compute` to bring together again.
    """
    finer = replace(request, by=[*request.by, *also_by])
    if streams and isinstance(request.source.frame, pl.LazyFrame):
        data: Frame = cells(counted_rows(finer), finer)
    else:
        data = selected(request, [*finer.columns, *also_read])
    return _computed(data, finer, declare(request, columns), compute, len(request.by))


def in_memory(plan: pl.LazyFrame, request: Request) -> Frame:
    """Run a plan now if the caller's frame is eager."""
    if isinstance(source := request.source.frame, pl.LazyFrame):
        return plan
    return plan.collect(engine=engine_for(len(source)))


def cells_of(rows: pl.LazyFrame, request: Request) -> Frame:
    source = request.source.frame
    is_large = isinstance(source, pl.DataFrame) and len(source) >= STREAMED_ROWS
    few = few_cells(rows, request) if is_large else None
    return in_memory(cells(rows, request), request) if few is None else few


def summarise(
    request: Request, columns: Fields, compute: Compute, data: Frame | None = None
) -> pl.LazyFrame:
    """Like `evaluate` for a plan to go on from, so the keys stay under their slots.

    Without `data`, it reads the rows if the request ranks them, and else their cells.
    """
    # Sets of labels seldom repeat, so merging those that are in memory would gain nothing.
    is_unmerged = request.is_multilabel and isinstance(request.source.frame, pl.DataFrame)
    if data is None and (request.ranks or is_unmerged):
        data = selected(request, request.columns)
    elif data is None:
        data = cells_of(counted_rows(request), request)
    in_slots = replace(request, by=[replace(key, name=key.slot) for key in request.by])
    return _computed(data, request, declare(in_slots, columns), compute, len(request.by)).lazy()


def present(
    plan: pl.LazyFrame, request: Request, columns: Fields, values: Mapping[str, pl.Expr]
) -> Frame:
    """A plan's last step. A column is its entry in `values`, or else the plan's of that name."""
    values = {**values, **{key.name: key.value for key in request.by}}
    result = plan.select(
        (values[name] if name in values else pl.col(name)).cast(dtype).alias(name)
        for name, dtype in declare(request, columns).items()
    )
    return in_memory(result, request)


def _computed(
    data: Frame, request: Request, schema: pl.Schema, compute: Compute, n_keys: int
) -> Frame:
    def finish(data: pl.DataFrame) -> pl.DataFrame:
        sample = read_sample(data, request, keep_emptied="n_dropped" in schema)
        return assemble(request, sample.keys[:n_keys], compute(sample), schema)

    return finished(data, schema, finish)
