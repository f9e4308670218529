"""The classes and the segments, found in the plan from the checked cells.

`_read/classes.py` follows the same rules in Python, for its messages and for the arrays. A property
test holds the two together.
"""

from functools import cache

import polars as pl

from polars_clfeval._core.cells import Cells, filtered
from polars_clfeval._read.classes import declared_orders, labels_without_rows
from polars_clfeval._read.columns import ROWS, is_text
from polars_clfeval._read.labels import (
    NEGATIVE_CODES,
    NUMBER_OF_WORD,
    as_label,
    as_number,
    label_list,
    label_literal,
    label_series,
)
from polars_clfeval._read.rows import Model
from polars_clfeval._read.scores import MODEL, Scores

# A result that has this size also shows the segments of which every row was dropped.
N_DROPPED = "n_dropped"
# Lists of labels. A null label stands for all classes but the positive one.
CLASSES, SCORED = "classes", "scored"
# The positive class, or null; and whether a model tells only that class from the rest.
POSITIVE, IS_AGAINST_REST = "positive class", "is against rest"


def segments(cells: Cells, **sizes: pl.Expr) -> pl.LazyFrame:
    """A row per segment, in order, with these aggregates of its cells. No keys make one segment."""
    keys, frame = cells.segment_keys, cells.frame
    if not keys:
        return frame.select(**sizes or {ROWS: pl.sum(ROWS)})
    if N_DROPPED not in sizes:
        frame = filtered(frame, cells.is_used())
    return frame.group_by(keys).agg(**sizes).sort(keys, nulls_last=True)


def models(cells: Cells, **of_each: list[pl.Expr]) -> pl.LazyFrame:
    """A row per MODEL with its name, the CLASSES, and its own of each of these aggregates."""
    numbers = pl.lit(pl.Series(range(len(cells.models)), dtype=pl.Int32))
    names = pl.lit(pl.Series([model.name for model in cells.models]))
    own = {name: pl.concat(values) for name, values in of_each.items()}
    complete = filtered(cells.frame, cells.is_used())
    return complete.select(**{MODEL: numbers, "model": names, CLASSES: _classes(cells)}, **own)


def crossed(outer: pl.LazyFrame, inner: pl.LazyFrame) -> pl.LazyFrame:
    return outer.join(inner, how="cross", maintain_order="left_right")


def is_any_against_rest(cells: Cells) -> bool:
    return any(model.is_selected for model in cells.models)


def models_with_classes(cells: Cells) -> pl.LazyFrame:
    """`models`, with the POSITIVE class. One that IS_AGAINST_REST has two CLASSES."""

    def selects(model: Model) -> pl.Expr:
        if model.is_selected and model.highest:  # Only the rows tell if the score is a single one.
            return model.is_selected.value.count() > 0
        return pl.lit(model.is_selected is not None)

    found = models(cells, **{IS_AGAINST_REST: list(map(selects, cells.models))})
    found = found.with_columns(positive_class(cells).alias(POSITIVE))
    if not is_any_against_rest(cells):
        return found
    classes = pl.when(IS_AGAINST_REST).then(two_classes(cells)).otherwise(CLASSES)
    return found.with_columns(classes.alias(CLASSES))


def _classes(cells: Cells) -> pl.Expr:
    """The `labels`, or else all that the truth holds and the models predict or score, in order."""
    dtype = cells.truth.dtype
    if cells.labels is not None:
        return label_list(cells.labels, dtype)
    named = [] if cells.positive is None else [cells.positive]
    seen = [pl.lit(label_series(named, dtype))]
    seen += [] if cells.is_multilabel else [column.value for column in cells.label_columns]
    seen += [scored(cells, scores).explode() for scores in cells.scores if not scores.is_single]
    classes = pl.concat(seen).unique().drop_nulls().sort()
    for levels in reversed(declared_orders(cells)):
        ordered = classes.cast(levels, strict=False).sort()
        classes = pl.when(ordered.has_nulls()).then(classes).otherwise(ordered.cast(dtype))
    return classes.implode()


def scored(cells: Cells, scores: Scores) -> pl.Expr:
    """One List, of the label at each position of the scores."""
    labels = scores.scored(cells.truth.dtype).implode()
    if scores.shape is None:
        return labels
    without_rows = label_list(labels_without_rows(scores, cells), cells.truth.dtype)
    has_rows = scores.shape.value.count() > 0
    return pl.when(has_rows).then(labels).otherwise(without_rows)


def positive_class(cells: Cells) -> pl.Expr:
    """Of the CLASSES: the one that was named, or 1 if they are coded as two, or else null."""
    dtype = cells.truth.dtype
    if cells.positive is not None or cells.is_multilabel:
        return label_literal(cells.positive, dtype)
    return pl.col(CLASSES).list.agg(pl.when(are_coded(dtype)).then(_coded_as(True, dtype)))


def two_classes(cells: Cells) -> pl.Expr:
    """The CLASSES as the POSITIVE one and the rest, which is named if it can only be one class."""
    classes, dtype = pl.col(CLASSES), cells.truth.dtype
    with_rest = pl.concat_list(POSITIVE, pl.lit(None, dtype))
    if cells.is_multilabel:
        return with_rest
    coding = pl.concat_list(classes.list.agg(_coded_as(side, dtype)) for side in (False, True))
    return (
        pl.when(classes.list.len() == 2)
        .then(classes)
        .when(classes.list.agg(are_coded(dtype)))
        .then(coding)
        .otherwise(with_rest)
    )


def rest_class() -> pl.Expr:
    """Of two CLASSES, the one that is not POSITIVE."""
    first, last = pl.col(CLASSES).list.first(), pl.col(CLASSES).list.last()
    return pl.when(first == pl.col(POSITIVE)).then(last).otherwise(first)


@cache
def are_coded(dtype: pl.DataType) -> pl.Expr:
    """`two_class_coding` for the elements of a List."""
    number = as_number(pl.element(), dtype)
    fits = (((number == 1) | (number == low)).fill_null(False).all() for low in NEGATIVE_CODES)
    if not is_text(dtype):
        return pl.any_horizontal(fits)
    return pl.any_horizontal(fits) & (number.n_unique() == number.len()) & (number.len() > 0)


@cache
def _coded_as(is_positive: bool, dtype: pl.DataType) -> pl.Expr:
    """The label of one side of a coding: as a class has it, or else spelt like the other."""
    label = pl.element()
    spelt = label_literal(as_label(int(is_positive), dtype), dtype)
    if is_text(dtype):
        is_word = label.cast(pl.String).str.contains(f"(?i){'|'.join(NUMBER_OF_WORD)}").any()
        spelt = pl.when(is_word).then(label_literal(str(is_positive), dtype)).otherwise(spelt)
    return pl.coalesce(label.filter((as_number(label, dtype) == 1) == is_positive).first(), spelt)
