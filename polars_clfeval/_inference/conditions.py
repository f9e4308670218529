"""A feature as a few readable conditions, of which each row meets one."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._kernels.arrays import Array, compact
from polars_clfeval._kernels.encoding import encode

QUANTILES = np.array([0.2, 0.4, 0.6, 0.8])
# A numeric feature with at most this many values is taken as categories.
FEW_VALUES = 10


@dataclass(frozen=True)
class Feature:
    name: str
    # Each completes a sentence that starts with the name.
    conditions: list[str]
    codes: Array

    @classmethod
    def of(cls, name: str, values: pl.Series, count: Array | None) -> "Feature":
        if values.dtype.is_float():
            values = values.fill_nan(None)
        is_ordered = values.dtype.is_numeric() or values.dtype.is_temporal()
        if is_ordered and _has_many(values):
            conditions, codes = _ranges(values, count)
        else:
            levels, codes = encode(values)
            if levels.dtype == pl.Float32:  # As written, not as widened.
                levels = levels.cast(pl.String).cast(pl.Float64)
            conditions = ["is null" if v is None else f"= {_written(v)}" for v in levels]
        used, codes = compact(codes, len(conditions))
        return cls(name, [conditions[i] for i in used], codes.astype(np.min_scalar_type(len(used))))


def _numbers(values: pl.Series) -> pl.Series:
    return (values.to_physical() if values.dtype.is_temporal() else values).cast(pl.Float64)


def _has_many(values: pl.Series) -> bool:
    parts = map(_numbers, (values.head(1000), values))
    return any(part.filter(part.is_finite()).n_unique() > FEW_VALUES for part in parts)


def _ranges(values: pl.Series, count: Array | None) -> tuple[list[str], Array]:
    is_time = values.dtype.is_temporal()
    numbers = _numbers(values).to_numpy()
    finite = np.isfinite(numbers)
    weights = None if count is None else count[finite]
    marks = np.quantile(numbers[finite], [0, *QUANTILES, 1], method="inverted_cdf", weights=weights)
    marks = np.unique(marks)
    if len(marks) < 3 or marks[1] == marks[-1]:  # One value fills most of the rows.
        marks = np.quantile(np.unique(numbers[finite]), [0, 0.01, 0.5, 1], method="higher")
        marks = np.unique(marks)
    # A cut may move a tenth of the way to its neighbours to become a round number.
    room = np.minimum(np.diff(marks)[:-1], np.diff(marks)[1:]) / 10
    cuts = marks[1:-1] if is_time else np.array(list(map(rounded_within, marks[1:-1], room)))
    shown: Any = pl.Series(cuts).cast(pl.Int64).cast(values.dtype) if is_time else cuts.tolist()
    texts = [_written(cut) for cut in shown]
    between = [f"in [{low}, {high})" for low, high in pairwise(texts)]
    conditions = [f"< {texts[0]}", *between, f">= {texts[-1]}", "is null"]
    if values.dtype == pl.Float32:
        cuts = cuts.astype(np.float32)
    return conditions, np.where(
        np.isnan(numbers), len(cuts) + 1, cuts.searchsorted(numbers, "right")
    )


def rounded_within(number: float, room: float) -> float:
    """The number of fewest digits that is at most `room` away."""
    candidates = (0.0, *(float(f"{number:.{digits}g}") for digits in range(1, 18)))
    return next(each for each in candidates if abs(each - number) <= room)


def _written(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    is_unclear = isinstance(value, str) and (not value or value != value.strip())
    return repr(value) if is_unclear else str(value)
