"""Rows merge into cells in one streaming `group_by`, and Python checks those few.

A cell stands for the rows that agree in all `Rows.cell_keys`: their segment, their truth, every
model's prediction, and what else the statistics must tell apart.
"""

from typing import Any, TypeAlias

import polars as pl

from polars_clfeval._read.checks import Measure, check_results
from polars_clfeval._read.classes import check_cells
from polars_clfeval._read.columns import IS_COMPLETE, NO_PUSHDOWNS, ROWS, WEIGHT, Frame
from polars_clfeval._read.dropped_rows import score_sums
from polars_clfeval._read.rows import Model, Rows
from polars_clfeval._read.suspect_scores import score_measures
from polars_clfeval._threads import large_engine

# Rows whose frame has a row per cell, which stands for ROWS of the caller's.
Cells: TypeAlias = Rows
# Up to this many cells, comparing every row with each is faster than hashing it.
COMPARED_CELLS, SAMPLED_ROWS = 4, 4096


def checked_cells(rows: Rows) -> Cells:
    """Nothing that is chained to their frame can skip the checks."""
    return checked(rows, merged_cells(rows))


def checked(rows: Rows, cells: Frame) -> Cells:
    def raise_on_faults(frame: pl.DataFrame) -> pl.DataFrame:
        check_cells(frame, rows)
        return frame

    if isinstance(cells, pl.DataFrame):
        return rows.with_frame(raise_on_faults(cells))
    return rows.with_frame(cells.map_batches(raise_on_faults, **NO_PUSHDOWNS).cache())


def merged_cells(rows: Rows) -> Frame:
    """The cells, with their amounts and the results of the checks."""
    few = _few_cells(rows) if rows.is_large else None
    return rows.collected(merged(with_evidence(rows), rows)) if few is None else few


def with_evidence(rows: Rows) -> pl.LazyFrame:
    """Each row as a cell of its own."""
    evidence = {check.name: check.evidence for check in rows.checks}
    terms = {measure.name: measure.term for measure in _measures(rows)}
    return rows.plan().with_columns(**evidence, **terms)


def merged(cells: pl.LazyFrame, rows: Rows, /, *also_by: Any, **also: pl.Expr) -> pl.LazyFrame:
    """Merge the cells that share their keys and `also_by`. `also` may count the ROWS anew."""
    return cells.group_by(*_cell_keys(rows), *also_by).agg(
        *map(pl.sum, rows.amounts),
        *(each.merged(pl.col(each.name)) for each in rows.checks),
        *(each.merged(pl.col(each.name)) for each in _measures(rows)),
        **{ROWS: pl.len().cast(pl.Float64)} | also,
    )


def weight_of_cells(rows: Rows) -> pl.Expr:
    return pl.col(WEIGHT if rows.amounts else ROWS)


def total_used(amount: pl.Expr, rows: Rows, model: Model | None = None) -> pl.Expr:
    """The sum over the cells that count for a model, or for any."""
    is_used = rows.is_used(model)
    return (amount if is_used is None else amount.filter(is_used)).sum()


def filtered(frame: pl.LazyFrame, condition: pl.Expr | None, **values: Any) -> pl.LazyFrame:
    """The rows that meet any `condition`, and only the `values` if there are any.

    polars would push a frame's own filter past a cache, and each branch would then scan anew.
    """
    if condition is None:
        return frame.select(**values) if values else frame
    kept = [value.filter(condition).alias(name) for name, value in values.items()]
    return frame.select(kept or pl.all().filter(condition))


def _cell_keys(rows: Rows) -> list[str]:
    roles = list(dict.fromkeys(column.role for column in rows.cell_keys))
    return [*roles, IS_COMPLETE] if rows.drops_missing else roles


def _measures(rows: Rows) -> list[Measure]:
    of_dropped = score_sums(rows) if rows.drops_missing else []
    is_doubtful = len(rows.models) > 1 or any(model.unused_pred for model in rows.models)
    return [*of_dropped, *score_measures(rows)] if is_doubtful else of_dropped


def _few_cells(rows: Rows) -> pl.DataFrame | None:
    """Guess the cells from the first and last rows, and count them. None if any row is in none."""
    if rows.amounts or _measures(rows):
        return None
    plan, keys = rows.plan(), _cell_keys(rows)
    ends = (plan.head(SAMPLED_ROWS), plan.tail(SAMPLED_ROWS))
    seen = pl.concat(end.select(keys).collect(engine="in-memory") for end in ends).unique()
    if not 0 < len(seen) <= COMPARED_CELLS or any(dtype.is_nested() for dtype in seen.dtypes):
        return None

    # Cells that share a value share its comparison, which is named after the first of them.
    firsts = seen.with_row_index().select(pl.min("index").over(name).alias(name) for name in keys)
    has_value = {
        f"{name} of {cell}": pl.col(name) == pl.lit(seen[name][cell : cell + 1]).first()
        for name in keys
        for cell in firsts[name]
    }
    names = ([f"{name} of {cell}" for name, cell in row.items()] for row in firsts.to_dicts())
    sizes = pl.concat_list(pl.all_horizontal(each).sum() for each in names)
    found = plan.with_columns(**has_value).select(
        *check_results(rows.checks), len=pl.len(), sizes=sizes
    )
    totals = found.collect(engine=large_engine())
    n_rows = totals["sizes"][0].cast(pl.Float64)
    if n_rows.sum() != totals["len"][0]:
        return None
    results = (each.extend_constant(None, len(seen) - 1) for each in totals.drop("len", "sizes"))
    return seen.with_columns(*results, n_rows.alias(ROWS))
