"""What differs between the supported versions of polars."""

from inspect import signature
from typing import Any, cast

import polars as pl

# Whether a float's bits can be read as an integer, which sorts faster.
READS_BITS = "dtype" in signature(pl.Expr.reinterpret).parameters
# Whether an expression can be built from its input's dtype.
SEES_DTYPES = hasattr(pl.Expr, "pipe_with_dtype")
_IS_FIRST_MAJOR = pl.__version__.startswith("1.")
# For `explode`, which warns on some versions without it. No empty list is ever exploded.
EXPLODE: dict[str, Any] = (
    {"empty_as_null": False} if "empty_as_null" in signature(pl.Expr.explode).parameters else {}
)


def breaks_reached(values: pl.Expr, breaks: list[float]) -> pl.Expr:
    """How many of the finite, ascending `breaks` a value reaches. A search would not stream."""
    if hasattr(values, "bin_intervals"):
        return values.bin_intervals(breaks, labels=False)
    if len(breaks) <= 256:
        return pl.sum_horizontal(
            [(values >= each).cast(pl.UInt32) for each in breaks], ignore_nulls=False
        )
    return pl.lit(pl.Series(breaks)).search_sorted(values, "right")


def shifted(values: pl.Expr, by: int) -> pl.Expr:
    """The streaming shift of polars 1 misplaces values, and a rechunk keeps it from being used."""
    moved: Any = values.shift(by)
    return cast(pl.Expr, moved.rechunk() if _IS_FIRST_MAJOR else moved)


def summed(values: pl.Expr) -> pl.Expr:
    """In polars 1, a group's sum can turn NaN after an infinite value."""
    if not _IS_FIRST_MAJOR:
        return values.sum()
    ends = values.nan_max() + values.nan_min()
    return pl.when(ends.is_infinite()).then(ends).otherwise(values.sum())


def distinct(values: pl.Series) -> list[Any]:
    """In polars 1, only a frame finds the distinct lists of text."""
    return values.to_frame("values").unique()["values"].to_list()


def in_batches(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Exploded Lists stream on as a few huge batches. Slicing from the end cuts them up anew."""
    return plan if _IS_FIRST_MAJOR else plan.slice(-(2**62))
