"""Checks of the columns that hold numbers, and of missing values in any."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, rows
from polars_clfeval._inputs.columns import Column, Frame, flattened, is_text
from polars_clfeval._kernels.arrays import Array

EXACT_INTEGERS = 2**53

_CAUSES_OF_TEXT = (
    (r"%", "a percent sign; strip it with .str.strip_chars(' %') and cast"),
    (r"\d,\d", "a decimal comma; read the file with decimal_comma=True"),
    (r"\d", "stray characters; remove them and cast"),
    (r"", "a missing value written as text; name it in the reader's `null_values`"),
)


def check_number_dtype(column: Column, frame: Frame) -> Column:
    dtype = column.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return column
    cause = _why_text(column, frame) if is_text(dtype) else ""
    raise DataError(f"{column} is {dtype.base_type()}, but must hold numbers. {cause}".strip())


def _why_text(column: Column, frame: Frame) -> str:
    if isinstance(frame, pl.LazyFrame):
        return (
            'The usual causes are a decimal comma, a percent sign or "NA"; see the reader\'s '
            "`decimal_comma` and `null_values`, or cast the column."
        )
    text = frame.select(column.expr.cast(pl.String)).to_series().drop_nulls()
    odd = text.filter(text.str.strip_chars().cast(pl.Float64, strict=False).is_null())
    for pattern, cause in _CAUSES_OF_TEXT:
        if len(examples := odd.filter(odd.str.contains(pattern))):
            return f"It has {examples[0]!r}, which suggests {cause}."
    return "Its text reads as numbers, so convert it with .str.strip_chars().cast(pl.Float64)."


def is_missing(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List | pl.Array):
        inner = is_missing(pl.element(), dtype.inner)  # type: ignore[arg-type]
        lists = values.arr.to_list() if isinstance(dtype, pl.Array) else values
        return lists.list.eval(inner).list.any().fill_null(True)
    return values.is_nan().fill_null(True) if dtype.is_float() else values.is_null()


def _may_be_missing(values: pl.Series) -> bool:
    """A quick test that is rarely true of complete data: a sum is NaN if any term is."""
    if values.null_count() or values.is_empty():
        return bool(values.null_count())
    if values.dtype.is_nested():
        return _may_be_missing(flattened(values))
    return values.dtype.is_float() and math.isnan(values.sum())


def missing_rows(
    data: pl.DataFrame, columns: Sequence[Column], multiplicity: Array | None, drop: bool
) -> Array | None:
    """Mark the rows with a null or NaN, or refuse them unless `drop`."""
    incomplete = None
    for column in columns:
        if not _may_be_missing(data[column.slot]):
            continue
        found = data.select(is_missing(pl.col(column.slot), column.dtype)).to_series().to_numpy()
        if not found.any():
            continue
        if not drop:
            n = int((found if multiplicity is None else multiplicity[found]).sum())
            raise DataError(
                f"{column} is null or NaN in {rows(n)}. Fill the gaps, or pass missing='drop' "
                "to leave those rows out."
            )
        incomplete = found if incomplete is None else incomplete | found
    return incomplete


def as_floats(values: pl.Series, column: Column) -> Array:
    """Floats keep their width, so that a threshold can be compared in it."""
    if values.dtype.is_integer():
        for extreme in (values.min(), values.max()):
            if isinstance(extreme, int) and abs(extreme) > EXACT_INTEGERS:
                raise DataError(
                    f"{column} has the integer {extreme}, beyond 2^53, where Float64 cannot tell "
                    "neighbours apart. Subtract an offset or rank the column first."
                )
    floats = (values if values.dtype.is_float() else values.cast(pl.Float64)).to_numpy()
    return floats if len(floats) else floats.copy()  # NumPy can crash on polars' empty buffers.


def as_amounts(values: pl.Series, column: Column) -> Array:
    """Weights or counts."""
    amounts = values.cast(pl.Float64).to_numpy()
    for extreme in (amounts.min(initial=0.0), amounts.max(initial=0.0)):
        if not 0 <= extreme < np.inf:
            raise DataError(f"{column} has {extreme}, but must be finite and not negative.")
    if column.argument == "count" and not values.dtype.is_integer():
        for fraction in amounts[amounts != np.floor(amounts)][:1]:
            raise DataError(f"{column} has {fraction}, but counts rows. Did you mean `weight`?")
    return amounts


def check_probabilities(score: Array, column: Column, reason: str) -> None:
    for extreme in (score.min(initial=0.5), score.max(initial=0.5)):
        if not 0 <= extreme <= 1:
            raise DataError(f"{column} has {extreme}, outside [0, 1], {reason}")
