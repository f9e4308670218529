"""The confusion matrix: the weight of each true and predicted class."""

from functools import partial
from typing import Any

import polars as pl

from polars_clfeval._core.cells import Cells, checked_cells, filtered
from polars_clfeval._core.classes import (
    CLASSES,
    crossed,
    models_with_classes,
    segments,
    two_classes,
)
from polars_clfeval._core.counts import outcomes
from polars_clfeval._errors import DataError
from polars_clfeval._read.classes import Classes
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import MODEL

MAX_DENSE_ROWS = 10_000_000


def checked_for_matrix(rows: Rows, is_dense: bool) -> Cells:
    """The cells of `rows`, unless they have no matrix or it would be too large."""
    if rows.is_multilabel and rows.positive is None:
        raise DataError(
            "Rows of several labels have no confusion matrix. `confusion` gives each label's "
            "counts, and `positive=` the matrix of one."
        )
    return checked_cells(rows.with_check(partial(_check_matrix, is_dense=is_dense)))


def _check_matrix(found: Classes, is_dense: bool) -> None:
    rows = found.rows
    if rows.may_predict_several and found.positive is None and found.labels:
        raise DataError(
            "With a threshold on each class's score a row may be predicted as several classes or "
            "none, so there is no confusion matrix. Pass `positive=`, or leave out `threshold`."
        )
    n_classes = len(found.labels) if found.positive is None else min(len(found.labels), 2)
    if is_dense and (n := found.n_segments * n_classes**2 * len(rows.models)) > MAX_DENSE_ROWS:
        raise DataError(
            f"A dense confusion matrix of {n_classes:,} classes would have {n:,} cells here, "
            f"over the limit of {MAX_DENSE_ROWS:,}. Pass dense=False for the cells that occur."
        )


def matrix(cells: Cells, is_dense: bool, **sizes: pl.Expr) -> pl.LazyFrame:
    """A row per segment, model, `truth` and `pred`, with its `count` and the segment's `sizes`."""
    model_classes, has_two_sides = models_with_classes(cells), cells.positive is not None
    if has_two_sides:
        is_whole = (pl.col(CLASSES).list.len() <= 2) & (not cells.is_multilabel)
        classes = pl.when(is_whole).then(CLASSES).otherwise(two_classes(cells))
        model_classes = model_classes.with_columns(classes.alias(CLASSES))
    # Without any label, not even the positive class has a name.
    model_classes = filtered(model_classes, pl.col(CLASSES).list.drop_nulls().list.len() > 0)
    table, pair = [*cells.segment_keys, MODEL], ["truth", "pred"]
    counts = (
        outcomes(cells, model_classes, has_two_sides)
        .group_by(*table, *pair)
        .agg(count=pl.sum("weight"))
    )
    in_order: dict[str, Any] = {"nulls_equal": True, "maintain_order": "left"}
    if is_dense:
        pairs = model_classes.select(MODEL, "model", truth=CLASSES, pred=CLASSES)
        every = crossed(segments(cells, **sizes), pairs.explode("truth").explode("pred"))
        found = every.join(counts, [*table, *pair], "left", **in_order)
        return found.with_columns(pl.col("count").fill_null(0))
    places = model_classes.select(MODEL, CLASSES).explode(CLASSES).with_row_index("place")
    for side in pair:
        place = places.select(
            MODEL, pl.col(CLASSES).alias(side), pl.col("place").alias(f"{side} place")
        )
        counts = counts.join(place, [MODEL, side], nulls_equal=True)
    tables = crossed(segments(cells, **sizes), model_classes.select(MODEL, "model")).with_row_index(
        "table"
    )
    found = tables.join(counts, table, nulls_equal=True)
    return found.sort("table", "truth place", "pred place")
