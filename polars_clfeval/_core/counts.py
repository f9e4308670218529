"""The first engine: rows merge into cells, and the cells give each class's counts. It streams.

A cell stands for the rows that share their segment, their truth and every model's prediction.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_clfeval._numbers import COLUMNS
from polars_clfeval._read.checks import check_results, merged_results, value_checks
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.dropped_rows import score_sums
from polars_clfeval._read.predictions import with_traits
from polars_clfeval._read.rows import ROWS, Request, RowRequest
from polars_clfeval._read.thresholds import ThresholdTable
from polars_clfeval._threads import STREAMED_ROWS

# Up to this many cells, comparing every row with each is faster than hashing it.
COMPARED_CELLS = 4
# The columns of the cells that Python has checked: TABLE numbers each segment and model, and
# `truth` and `pred` are the numbers of classes.
TABLE, WEIGHT = "table", "weight"


def merged_cells(request: RowRequest, rows: pl.LazyFrame | None = None) -> Frame:
    """The cells, with their amounts and the results of the checks."""
    rows, frame = request.counted_rows() if rows is None else rows, request.source.frame
    is_large = isinstance(frame, pl.DataFrame) and len(frame) >= STREAMED_ROWS
    few = _few_cells(rows, request) if is_large else None
    if few is not None:
        return few
    return request.collected_if_eager(merged(rows_as_cells(rows, request), request))


def rows_as_cells(rows: pl.LazyFrame, request: RowRequest) -> pl.LazyFrame:
    rows, keys = _with_keys(rows, request)
    stored = {column.role for column in request.columns}
    added = {name: key for name, key in keys.items() if name not in stored}
    evidence = {check.name: check.evidence for check in value_checks(request)}
    return rows.with_columns(**added, **_sums(request), **evidence)


def merged(
    cells: pl.LazyFrame,
    request: RowRequest,
    also_by: Sequence[Any] = (),
    also_keep: Sequence[str] = (),
) -> pl.LazyFrame:
    """Merge the cells that share their keys and `also_by`. Of `also_keep`, any one value stays."""
    keys = _with_keys(cells, request)[1]
    examples = {column.role: None for column in _label_columns(request) if column.role not in keys}
    n_rows = pl.sum(ROWS) if ROWS in cells.collect_schema() else pl.len().cast(pl.Float64)
    return cells.group_by(*keys, *also_by).agg(
        n_rows.alias(ROWS),
        *(pl.sum(name) for name in _sums(request)),
        *(pl.first(name) for name in (*examples, *also_keep)),
        *merged_results(value_checks(request)),
    )


def one_vs_rest(cells: pl.LazyFrame, carried: list[str], is_weighted: bool) -> pl.LazyFrame:
    """The counts frame: a row per TABLE and class that any cell names, in order of first mention.

    Each gets the `carried` columns of its first cell.
    """
    weight, is_right = pl.col(WEIGHT), pl.col("truth") == pl.col("pred")
    # A cell bears on two classes: its true one, and its predicted one.
    both_classes = cells.with_columns(
        is_right=is_right,
        is_true_class=pl.lit([True, False], pl.Array(pl.Boolean, 2)),
        label_code=pl.concat_arr("truth", "pred"),
    ).explode("is_true_class", "label_code")
    is_right, is_true_class = pl.col("is_right"), pl.col("is_true_class")
    sums = {
        "tp": (weight * (is_true_class & is_right)).sum(),
        "fp": (weight * (~is_true_class & ~is_right)).sum(),
        "fn": (weight * (is_true_class & ~is_right)).sum(),
    }
    if is_weighted:
        sums["wrong cells"] = (~is_right).sum()
    classes = both_classes.group_by(TABLE, "label_code", maintain_order=True)
    counts = classes.agg(pl.col(carried).first(), **sums)
    tp, fp, fn, _ = COLUMNS
    total = (tp + fn).sum().over(TABLE)
    return counts.with_columns(tn=_exact_tn() if is_weighted else total - tp - fp - fn)


def _exact_tn() -> pl.Expr:
    """Taking the other counts off the total would round light true negatives away."""
    tp, fp, fn, _ = COLUMNS
    before, after = tp.cum_sum().shift(1), tp.cum_sum(reverse=True).shift(-1)
    right_elsewhere = before.fill_null(0) + after.fill_null(0)
    wrong_cells = pl.col("wrong cells")
    # Each wrong cell is counted by two classes.
    has_wrong_elsewhere = wrong_cells.sum() > 2 * wrong_cells
    wrong_elsewhere = pl.when(has_wrong_elsewhere).then((fn.sum() - fn - fp).clip(0)).otherwise(0)
    tn: pl.Expr = right_elsewhere + wrong_elsewhere
    return tn.over(TABLE)


def _few_cells(rows: pl.LazyFrame, request: RowRequest) -> pl.DataFrame | None:
    """The cells of rows in memory at a fraction of the cost, if a sample shows all there are."""
    labels = _label_columns(request)
    if _sums(request) or any(c.as_stored.dtype.is_nested() or c.dtype.is_float() for c in labels):
        return None
    if isinstance(request, Request) and isinstance(request.threshold, ThresholdTable):
        return None
    keys = _with_keys(rows, request)[1]
    seen = rows.gather_every(997).select(**keys).unique().collect(engine="in-memory")
    if not 0 < len(seen) <= COMPARED_CELLS or any(dtype.is_nested() for dtype in seen.dtypes):
        return None

    def size(cell: int) -> pl.Expr:
        values = {name: pl.lit(seen[name][cell : cell + 1]).first() for name in keys}
        return pl.all_horizontal(key == values[name] for name, key in keys.items()).sum()

    sizes = pl.concat_list(map(size, range(len(seen))))
    found = rows.select(*check_results(value_checks(request)), len=pl.len(), sizes=sizes)
    totals = found.collect(engine="streaming")
    n_rows = totals["sizes"][0].cast(pl.Float64)
    if n_rows.sum() != totals["len"][0]:
        return None
    in_first_cell = (
        each.extend_constant(None, len(seen) - 1) for each in totals.drop("len", "sizes")
    )
    return seen.with_columns(*in_first_cell, n_rows.alias(ROWS))


def _sums(request: RowRequest) -> dict[str, pl.Expr]:
    return request.amounts | score_sums(request)


def _label_columns(request: RowRequest) -> list[Column]:
    return request.label_columns if isinstance(request, Request) else []


def _with_keys(rows: pl.LazyFrame, request: RowRequest) -> tuple[pl.LazyFrame, dict[str, pl.Expr]]:
    """What tells cells apart, after the rows to read it from."""
    kept = [*request.by, *filter(None, [request.cluster])]
    if isinstance(request, Request):
        kept += [*request.proxy, *request.sampled_by]
    if isinstance(request, Request) and isinstance(request.threshold, ThresholdTable):
        kept += request.threshold.keys
    rows, traits = with_traits(rows, request)
    keys = {column.role: column.value for column in kept} | traits
    for labels in _label_columns(request):
        if labels.as_stored.dtype.is_float():
            # Scores mistaken for labels must not make a cell each before they are refused.
            is_broken = labels.value != labels.value.floor()
            keys[f"{labels.role} key"] = pl.when(is_broken).then(0.5).otherwise(labels.value)
        else:
            keys[labels.role] = labels.value
    return rows, keys
