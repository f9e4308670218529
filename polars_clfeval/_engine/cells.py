"""The first engine: rows merged into the cells that no count can tell apart. It streams."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_clfeval._inputs.checks import evidence, findings, merged_findings, value_checks
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import COUNT, MASS, ROWS, amounts, traits, with_thresholds
from polars_clfeval._inputs.thresholds import ThresholdTable

# Up to this many cells, comparing every row with each is faster than hashing it.
COMPARED_CELLS = 4


def cells(rows: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """A row per segment, truth and prediction, with its amounts and the checks' findings."""
    return merged(marked(rows, request), request)


def marked(rows: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """Each row as a cell of its own."""
    added = _keys(request) | amounts(request) | evidence(value_checks(request))
    return with_thresholds(rows, request).with_columns(**added)


def merged(
    cells: pl.LazyFrame,
    request: Request,
    also_by: Sequence[Any] = (),
    also_keep: Sequence[str] = (),
) -> pl.LazyFrame:
    """Merge the cells that share their keys and `also_by`. Of `also_keep`, any one value stays."""
    keys, known = _keys(request), cells.collect_schema()
    examples = [column.slot for column in request.label_columns if column.slot not in keys]
    return cells.group_by(*keys, *also_by).agg(
        *(pl.first(name) for name in (*examples, *also_keep)),
        *merged_findings(value_checks(request)),
        **{n: pl.sum(n) if n in known else pl.len().cast(pl.Float64) for n in (ROWS, COUNT, MASS)},
    )


def few_cells(rows: pl.LazyFrame, request: Request) -> pl.DataFrame | None:
    """The cells of rows in memory at a fraction of the cost, if a sample shows all there are."""
    has_floats = any(column.dtype.is_float() for column in request.label_columns)
    if request.is_multilabel:
        return None
    if has_floats or amounts(request) or isinstance(request.threshold, ThresholdTable):
        return None
    keys = _keys(request)
    seen = rows.gather_every(997).select(**keys).unique().collect(engine="in-memory")
    if not 0 < len(seen) <= COMPARED_CELLS or any(dtype.is_nested() for dtype in seen.dtypes):
        return None

    def size(cell: int) -> pl.Expr:
        values = {name: pl.lit(seen[name][cell : cell + 1]).first() for name in keys}
        return pl.all_horizontal(key == values[name] for name, key in keys.items()).sum()

    sizes = pl.concat_list(map(size, range(len(seen))))
    found = rows.select(*findings(value_checks(request)), len=pl.len(), sizes=sizes)
    totals = found.collect(engine="streaming")
    n_rows = totals["sizes"][0].cast(pl.Float64)
    if n_rows.sum() != totals["len"][0]:
        return None
    in_first_cell = (
        each.extend_constant(None, len(seen) - 1) for each in totals.drop("len", "sizes")
    )
    return seen.with_columns(*in_first_cell, **dict.fromkeys([ROWS, COUNT, MASS], n_rows))


def _keys(request: Request) -> dict[str, pl.Expr]:
    kept = [*request.by, *filter(None, [request.cluster])]
    kept += request.threshold.keys if isinstance(request.threshold, ThresholdTable) else []
    keys = {column.slot: column.value for column in kept} | traits(request)
    for labels in request.label_columns:
        if labels.dtype.is_float() and not request.is_multilabel:
            # Scores mistaken for labels must not make a cell each before they are refused.
            is_broken = labels.value != labels.value.floor()
            keys[f"{labels.slot} key"] = pl.when(is_broken).then(0.5).otherwise(labels.value)
        else:
            keys[labels.slot] = labels.value
    return keys
