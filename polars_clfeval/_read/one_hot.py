"""Indicators that mark exactly one class in every row, as Keras has its labels."""

from dataclasses import fields, replace
from typing import cast

import polars as pl

from polars_clfeval._read.columns import Column
from polars_clfeval._read.label_sets import LabelSetColumn
from polars_clfeval._read.rows import Rows


def with_one_hot_as_classes(rows: Rows) -> Rows:
    """This reads the values, so lazy rows wait for their Python step."""
    if not rows.may_be_one_hot:
        return rows
    is_one_hot = pl.all_horizontal(_is_one_hot(column).all() for column in rows.label_columns)
    return as_classes(rows) if rows.frame.select(is_one_hot).collect().item() else rows


def _is_one_hot(column: Column) -> pl.Expr:
    """Or else wholly missing."""
    values = column.value.cast(pl.Array(pl.Float32, len(column.indicated or [])))
    is_marked_once = (values.arr.count_matches(1) == 1) & (
        values.arr.count_matches(0) == values.arr.len() - 1
    )
    return is_marked_once.fill_null(False) | cast(LabelSetColumn, column).is_null


def as_classes(rows: Rows) -> Rows:
    """With each row's one label in the place of its indicators."""

    def plain(column: Column) -> Column:
        own = {field.name: getattr(column, field.name) for field in fields(Column)}
        array = cast(LabelSetColumn, column).array
        return replace(Column(**own), indicated=None, given_dtype=array)

    labels = (c.first(lambda label: label).alias(c.role) for c in rows.label_columns)
    models = [replace(m, pred=m.pred and plain(m.pred), unused_pred=None) for m in rows.models]
    return replace(
        rows,
        frame=rows.frame.with_columns(labels),
        truth=plain(rows.truth),
        models=models,
        labels=rows.labels or sorted(rows.truth.indicated or []),
    )
