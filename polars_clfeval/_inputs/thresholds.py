"""The forms of `threshold`: a number, a column, or a frame matched on its keys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, check_number, suggestion
from polars_clfeval._inputs.columns import Column, Frame, IntoColumn, Source, is_text
from polars_clfeval._inputs.labels import as_label
from polars_clfeval._inputs.numbers import check_number_dtype
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.encoding import encode_rows

IntoThreshold: TypeAlias = float | IntoColumn | Frame
# From a model's name and a class's label to the threshold of all rows, or of each.
Lookup: TypeAlias = Callable[[str, Any], Array]


@dataclass(frozen=True)
class ThresholdTable:
    """A frame of thresholds, with each of its `keys` renamed to that column's slot."""

    rows: pl.LazyFrame
    keys: list[Column]
    has_model: bool
    has_label: bool

    def lookup(self, data: pl.DataFrame, truth: Column) -> Lookup:
        table, slots = self.rows.collect(), [key.slot for key in self.keys]
        distinct, of_rows = encode_rows([data[slot] for slot in slots]) if slots else ([], None)
        wanted = list(map(_comparable, zip(*distinct, strict=True))) if slots else [()]
        known: dict[tuple[Any, ...], float | None] = {}
        for *key, threshold in table.iter_rows():
            if self.has_label:
                key[-1] = as_label(key[-1], truth.dtype)
            if _comparable(key) in known:
                raise DataError(
                    f"The `threshold` frame has several rows{self._where(key)}. Filter it to one, "
                    "or pass the column that tells them apart in `by`."
                )
            known[_comparable(key)] = threshold

        def find(model: str, label: Any) -> Array:
            rest = (model,) * self.has_model + (label,) * self.has_label
            found = np.array([known.get(key + rest) for key in wanted], np.float64)
            for position in np.flatnonzero(np.isnan(found))[:1]:
                key = wanted[position] + rest
                if key not in known:
                    raise DataError(
                        f"The `threshold` frame has no row{self._where(key)}. Add one, or filter "
                        "out the rows that need it."
                    )
                raise DataError(
                    f"The `threshold` frame has a null threshold{self._where(key)}, as when none "
                    "met the constraints. Fill it with `fill_null`, or filter out those rows."
                )
            return found if of_rows is None else found[of_rows]

        return find

    def _where(self, key: Sequence[Any]) -> str:
        names = (
            [c.name for c in self.keys] + ["model"] * self.has_model + ["label"] * self.has_label
        )
        pairs = ", ".join(f"{name}={value!r}" for name, value in zip(names, key, strict=True))
        return f" for {pairs}" if pairs else ""


def _comparable(key: Sequence[Any]) -> tuple[Any, ...]:
    """A NaN equals only the very same object."""
    return tuple(value if value == value else np.nan for value in key)


Threshold: TypeAlias = float | Column | ThresholdTable


def parse_threshold(given: Any, source: Source, by: list[Column]) -> Threshold:
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return _parse_table(Source(given), source, by)
    if isinstance(given, str | pl.Expr):
        return check_number_dtype(source.one(given, "threshold"), source.frame)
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
    own = [name for name in ("model", "label") if name in names and name not in segments]
    keys = [
        segments.get(name) or source.keys(name, "threshold")[0]
        for name in names
        if name not in (*own, "threshold") and (name in segments or name in source.schema)
    ]
    columns = [_matching(table.one(key.name, "threshold"), key) for key in keys]
    columns += [table.one(name, "threshold").expr for name in own]
    value = check_number_dtype(table.one("threshold", "threshold"), table.frame)
    rows = table.frame.lazy().select(*columns, value.expr.cast(pl.Float64))
    return ThresholdTable(rows, keys, "model" in own, "label" in own)


def _matching(column: Column, key: Column) -> pl.Expr:
    if is_text(column.dtype) != is_text(key.dtype) and column.dtype != pl.Null:
        raise DataError(
            f"The key {key.name!r} is {column.dtype} in the `threshold` frame but {key.dtype} in "
            "the data. Cast one to the other."
        )
    return column.expr.alias(key.slot)


def threshold_columns(threshold: Threshold | None) -> list[Column]:
    if isinstance(threshold, ThresholdTable):
        return threshold.keys
    return [threshold] if isinstance(threshold, Column) else []


def read_thresholds(threshold: Threshold, data: pl.DataFrame, truth: Column) -> Lookup:
    if isinstance(threshold, ThresholdTable) and len(data):
        return threshold.lookup(data, truth)
    if isinstance(threshold, Column):
        values = data[threshold.slot].cast(pl.Float64).to_numpy()
        if np.isnan(values).any():
            raise DataError(f"{threshold} has null or NaN, but every row needs one. Fill the gaps.")
    else:
        values = np.array([threshold] if isinstance(threshold, float) else [])
    return lambda model, label: values


def reaches(score: Array, threshold: Array) -> Array:
    """The one rule for a positive call, applied in the score's own width."""
    return np.asarray(score >= threshold.astype(score.dtype, copy=False))
