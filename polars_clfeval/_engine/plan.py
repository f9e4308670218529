"""The fork between eager and lazy: select the columns natively, then finish in one step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_clfeval._engine.cells import can_collapse, collapse
from polars_clfeval._inputs.columns import Column, Frame, read, select
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample, read_sample
from polars_clfeval._results.assembly import Fields, Part, assemble, declare


def evaluate(
    request: Request,
    columns: Fields,
    compute: Callable[[Sample], Iterable[Part]],
    *,
    streams: bool = False,
    also_by: Sequence[Column] = (),
    also_read: Sequence[Column] = (),
) -> Frame:
    """A result with the request's keys and `columns`.

    `streams` says that only counts are needed, so a lazy frame's rows need not be held.
    `also_by` splits the sample's segments further, for `compute` to bring together again.
    """
    schema = declare(request, columns)
    finer = replace(request, by=[*request.by, *also_by])

    def finish(data: pl.DataFrame) -> pl.DataFrame:
        sample = read_sample(data, finer, keep_emptied="n_dropped" in schema)
        return assemble(request, sample.keys[: len(request.by)], compute(sample), schema)

    return run(finer, schema, finish, streams=streams, also_read=also_read)


def run(
    request: Request,
    schema: pl.Schema,
    finish: Callable[[pl.DataFrame], pl.DataFrame],
    *,
    streams: bool = False,
    also_read: Sequence[Column] = (),
    apart: pl.Expr | None = None,
) -> Frame:
    """Hand the columns to `finish`. Expressions are computed within each value of `apart`."""

    def finish_quietly(data: pl.DataFrame) -> pl.DataFrame:
        with np.errstate(all="ignore"):  # 0/0 is how a formula says "undefined".
            return finish(data)

    frame, columns = request.source.frame, [*request.columns, *also_read]
    if apart is not None:
        columns = [c if c.is_stored else replace(c, expr=c.expr.over(apart)) for c in columns]
    if isinstance(frame, pl.DataFrame):
        return finish_quietly(read(frame, columns))
    rows = select(frame, columns)
    if streams and can_collapse(request):
        rows = collapse(rows, request)
    # A later filter or projection must not reach the rows: it would change the numbers.
    return rows.map_batches(
        finish_quietly,
        schema=schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )
