"""A feature as a few readable conditions, of which each row meets one."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import compact
from polars_clfeval._arrays.sample import ModelSample, RowSample
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column

# A feature is cut into this many ranges, and a value that would fill one is a condition itself.
RANGES = 5
# A numeric feature with at most this many values is taken as categories.
FEW_VALUES = 10


@dataclass(frozen=True)
class Feature:
    name: str
    # Each completes a sentence that starts with the name.
    conditions: list[str]
    codes: Array

    @classmethod
    def from_column(cls, name: str, values: pl.Series, count: Array | None) -> "Feature":
        if values.dtype.is_float():
            values = values.fill_nan(None)
        is_ordered = values.dtype.is_numeric() or values.dtype.is_temporal()
        if is_ordered and _has_many(values):
            conditions, codes = _ranges(values, count)
        else:
            levels, codes = encode(values)
            conditions = ["is null" if v is None else f"= {_written(v)}" for v in _listed(levels)]
        used, codes = compact(codes, len(conditions))
        return cls(name, [conditions[i] for i in used], codes.astype(np.min_scalar_type(len(used))))

    @classmethod
    def of(cls, column: Column, sample: RowSample) -> "Feature":
        return cls.from_column(column.name, sample.data[column.role], sample.rows.count)

    def answered_by(self, model: ModelSample) -> "Feature":
        """Of the rows that the model's metrics measure."""
        if model.is_answered is None:
            return self
        return replace(self, codes=self.codes[model.coverage_rows().is_predicted(1)])

    def splitting(self, obs: Observations) -> Observations:
        """With a segment for each of its segments and each condition."""
        n = len(self.conditions)
        return obs.grouped(obs.within_segment(self.codes, n), obs.n_segments * n)


def _numbers(values: pl.Series) -> pl.Series:
    return (values.to_physical() if values.dtype.is_temporal() else values).cast(pl.Float64)


def _has_many(values: pl.Series) -> bool:
    parts = map(_numbers, (values.head(1000), values))
    return any(part.filter(part.is_finite()).n_unique() > FEW_VALUES for part in parts)


def _ranges(values: pl.Series, count: Array | None) -> tuple[list[str], Array]:
    """The conditions in ascending order, and each row's position among them."""
    numbers = _numbers(values).to_numpy()
    common, share = _common_values(numbers, count)
    is_rest = np.isfinite(numbers) & ~np.isin(numbers, common)
    n_ranges = max(round(RANGES * (1 - share)), 2)
    marks = _marks(numbers[is_rest], None if count is None else count[is_rest], n_ranges)
    cuts, shown = _cuts(marks, values.dtype)
    # An edge is a number and whether the rows equal to it lie below. A common value has both.
    edges = {(cut, False): _written(value) for cut, value in zip(cuts, shown, strict=True)}
    examples = values.gather([int((numbers == each).argmax()) for each in common])
    for each, value in zip(common, _listed(examples), strict=True):
        edges[each, False] = edges[each, True] = _written(value)
    texts = [(edges[edge], edge[1]) for edge in sorted(edges)]
    between = [
        f"= {low}" if is_value else f"in {'(' if is_open else '['}{low}, {high})"
        for (low, is_open), (high, is_value) in pairwise(texts)
    ]
    last = f"{'>' if texts[-1][1] else '>='} {texts[-1][0]}"
    codes = np.union1d(cuts, common).searchsorted(numbers, "right")
    for each in common:
        codes += numbers > each
    codes[np.isnan(numbers)] = len(edges) + 1
    return [f"< {texts[0][0]}", *between, last, "is null"], codes


def _quantiles(numbers: Array, count: Array | None, steps: int) -> Array:
    """The distinct ones, from the least number to the greatest."""
    shares = np.arange(steps + 1) / steps
    return np.unique(np.quantile(numbers, shares, method="inverted_cdf", weights=count))


def _common_values(numbers: Array, count: Array | None) -> tuple[Array, float]:
    """The values that would each fill a range, ascending, and the share that they hold in all."""
    is_known = ~np.isnan(numbers)
    numbers, count = numbers[is_known], None if count is None else count[is_known]
    # Steps finer than a range cannot pass over such a value.
    candidates = _quantiles(numbers, count, RANGES + 1)
    shares = np.array([np.average(numbers == each, weights=count) for each in candidates])
    is_common = shares >= 1 / RANGES
    return candidates[is_common], float(shares[is_common].sum())


def _marks(numbers: Array, count: Array | None, n_ranges: int) -> Array:
    """The ends of ranges of about equal size, or of equally many values if ties leave no cut."""
    marks = _quantiles(numbers, count, n_ranges)
    return marks if len(marks) > 2 else _quantiles(np.unique(numbers), None, n_ranges)


def _cuts(marks: Array, dtype: pl.DataType) -> tuple[Array, list[Any]]:
    """The inner marks as numbers to compare with, and as values to show."""
    if dtype.is_temporal():
        return marks[1:-1], pl.Series(marks[1:-1]).cast(pl.Int64).cast(dtype).to_list()
    # A cut may move a tenth of the way to its neighbours to become a round number.
    room = np.minimum(np.diff(marks)[:-1], np.diff(marks)[1:]) / 10
    shown = list(map(rounded_within, marks[1:-1], room))
    return np.array(shown, np.float32 if dtype == pl.Float32 else float).astype(float), shown


def rounded_within(number: float, room: float) -> float:
    """The number of fewest digits that is at most `room` away."""
    candidates = (0.0, *(float(f"{number:.{digits}g}") for digits in range(1, 18)))
    return next(each for each in candidates if abs(each - number) <= room)


def _listed(values: pl.Series) -> list[Any]:
    if values.dtype == pl.Float32:  # As written, not as widened.
        values = values.cast(pl.String).cast(pl.Float64)
    return values.to_list()


def _written(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    is_unclear = isinstance(value, str) and (not value or value != value.strip())
    return repr(value) if is_unclear else str(value)
