"""The dtypes of the columns that hold numbers."""

import polars as pl

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Column, Frame, flattened, float_width, is_text

_READ_VECTORS = r"read it with .str.extract_all(r'[^\[\](),\s]+').cast(pl.List(pl.Float64))"
_CAUSES_OF_TEXT = (
    (r"^\s*\[*\{", "labelled scores saved as text; keep them in Parquet, or use .str.json_decode"),
    (r"^\s*[\[(].*\d", f"a vector saved as text; {_READ_VECTORS}"),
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
            "`decimal_comma` and `null_values`, or cast the column. If it is a vector saved as "
            f"text, {_READ_VECTORS}."
        )
    text = frame.select(column.expr.cast(pl.String)).to_series().drop_nulls()
    odd = text.filter(text.str.strip_chars().cast(pl.Float64, strict=False).is_null())
    for pattern, cause in _CAUSES_OF_TEXT:
        if len(examples := odd.filter(odd.str.contains(pattern))):
            return f"It has {examples[0]!r}, which suggests {cause}."
    return "Its text reads as numbers, so convert it with .str.strip_chars().cast(pl.Float64)."


def to_floats(values: pl.Series) -> Array:
    """A column's numbers in their own float width, those of a nested one end to end."""
    width = float_width(values.dtype)
    floats = (flattened(values) if values.dtype.is_nested() else values).cast(width).to_numpy()
    return floats if len(floats) else floats.copy()  # NumPy can crash on polars' empty buffers.
