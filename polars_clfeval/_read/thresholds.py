"""The forms of `threshold`: a number, a column, or a frame matched on its keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from polars_clfeval._errors import DataError, check_number, for_keys, suggestion
from polars_clfeval._read.columns import (
    Column,
    Frame,
    IntoColumn,
    Source,
    check_number_dtype,
    is_text,
)

IntoThreshold: TypeAlias = float | IntoColumn | Frame


@dataclass(frozen=True)
class ThresholdTable:
    """A frame of thresholds, with each of its `keys` under that column's role and dtype."""

    rows: pl.LazyFrame
    keys: list[Column]
    # Which of `model` and `label` it has.
    own: list[str]

    def where(self, row: dict[str, Any]) -> str:
        """The keys of a row, for a message."""
        names = {key.role: key.name for key in self.keys} | {name: name for name in self.own}
        return for_keys({name: row[role] for role, name in names.items()})


Threshold: TypeAlias = float | Column | ThresholdTable


def parse_threshold(given: Any, source: Source, by: list[Column]) -> Threshold:
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return _parse_table(Source(given), source, by)
    if isinstance(given, str | pl.Expr):
        return check_number_dtype(source.one(given, "threshold"), source.frame)
    if isinstance(given, Mapping):
        example = {"label": list(given)[:2], "threshold": list(given.values())[:2]}
        raise DataError(
            f"Several thresholds go in a frame, not a dict: pl.DataFrame({example}). In place of "
            "`label`, its key may be `model` or a column of the data."
        )
    check_number("threshold", given, "[-inf, inf]")
    return float(given)


def _parse_table(table: Source, source: Source, by: list[Column]) -> ThresholdTable:
    names = table.schema.names()
    if "threshold" not in names:
        hint = suggestion("threshold", names)
        raise DataError(f"A frame passed as `threshold` needs a column named 'threshold'. {hint}")
    segments = {column.name: column for column in by}
    if "tp" in names:  # In a result, what follows the threshold is a metric unless named as a key.
        end = names.index("threshold")
        names = names[:end] + [n for n in names[end:] if n in (*segments, "model", "label")]
    own: list[str] = [name for name in ("model", "label") if name in names and name not in segments]
    keys = [
        segments.get(name) or source.keys(name, "threshold")[0]
        for name in names
        if name not in (*own, "threshold") and (name in segments or name in source.schema)
    ]
    theirs = [_matching(table.one(key.name, "threshold"), key) for key in keys]
    value = check_number_dtype(table.one("threshold", "threshold"), table.frame)
    columns = [
        c.cast(key.dtype, strict=False).alias(key.role) for c, key in zip(theirs, keys, strict=True)
    ]
    columns += [table.one(name, "threshold").expr for name in own]
    # A key that the data's dtype cannot hold matches no row, whatever a cast would make of it.
    fits = [
        cast.cast(pl.dtype_of(c), strict=False).eq_missing(c)
        for c, cast in zip(theirs, columns, strict=False)
    ]
    rows = table.frame.lazy().filter(True, *fits).select(*columns, value.expr.cast(pl.Float64))
    return ThresholdTable(rows, keys, own)


def _matching(column: Column, key: Column) -> pl.Expr:
    if is_text(column.dtype) != is_text(key.dtype) and column.dtype != pl.Null:
        raise DataError(
            f"The key {key.name!r} is {column.dtype} in the `threshold` frame but {key.dtype} in "
            "the data. Cast one to the other."
        )
    return column.expr.cast(pl.String) if is_text(column.dtype) else column.expr


def threshold_columns(threshold: Threshold | None) -> list[Column]:
    if isinstance(threshold, ThresholdTable):
        return threshold.keys
    return [threshold] if isinstance(threshold, Column) else []
