"""A column as its sorted distinct values and each row's position among them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import blocks, compact, in_threads
from polars_clfeval._numbers import Array

# Up to this many distinct strings, comparing with each is faster than hashing every row.
COMPARED_STRINGS = 3
SAMPLED_ROWS = 10_000


def encode(values: pl.Series) -> tuple[pl.Series, Array]:
    """Null is a value, and the last."""
    if values.null_count():
        levels, known = encode(values.drop_nulls())
        codes = np.full(len(values), len(levels))
        codes[values.is_not_null().to_numpy()] = known
        return levels.extend_constant(None, 1), codes
    if values.is_empty():
        return values, np.empty(0, np.int8)
    if values.dtype == pl.Boolean:
        levels, codes = _encode_integers(values.cast(pl.Int8))
        return levels.cast(pl.Boolean), codes
    if isinstance(values.dtype, pl.Enum):
        levels, codes = _encode_integers(values.to_physical())
        return values.dtype.categories.gather(levels).cast(values.dtype), codes
    if isinstance(values.dtype, pl.Categorical):
        levels = values.unique().sort()
        physical = levels.to_physical().to_numpy()
        position = np.zeros(physical.max() + 1, np.int32)
        position[physical] = np.arange(len(levels))
        return levels, position[values.to_physical().to_numpy()]
    if values.dtype == pl.String:
        return _encode_strings(values)
    if values.dtype.is_integer() and "128" not in str(values.dtype):
        return _encode_integers(values)
    return _encode_by_search(values)


def encode_rows(columns: Sequence[pl.Series]) -> tuple[list[pl.Series], Array]:
    """The distinct combinations of one or more columns, sorted, and each row's position."""
    first, codes = encode(columns[0])
    keys = [first]
    for column in columns[1:]:
        levels, more = encode(column)
        combined = codes.astype(np.int64) * len(levels) + more
        used, codes = compact(combined, len(keys[0]) * len(levels))
        earlier, latest = np.divmod(used, max(len(levels), 1))
        keys = [*(key.gather(earlier) for key in keys), levels.gather(latest)]
    return keys, codes


def _encode_integers(values: pl.Series) -> tuple[pl.Series, Array]:
    numbers = values.to_numpy()
    low, high = int(numbers.min()), int(numbers.max())
    if high - low > 4 * len(numbers) + 1024 or high >= 2**63:
        return _encode_by_search(values)
    if high - low <= 1:
        codes = numbers if low == 0 else (numbers != low).view(np.int8)
        used = np.arange(high - low + 1)
    else:
        offsets = numbers if low == 0 else numbers.astype(np.int64) - low
        used, codes = compact(offsets, high - low + 1)
    # NumPy adds unsigned 64-bit integers to signed ones as floats.
    codes = codes.view(np.int64) if codes.dtype == np.uint64 else codes
    return pl.Series(values.name, (used + low).astype(numbers.dtype)), codes


def _encode_by_search(values: pl.Series) -> tuple[pl.Series, Array]:
    levels = values.unique().sort()
    if len(levels) > SAMPLED_ROWS or not values.dtype.is_float():
        return levels, (values.rank("dense").cast(pl.Int64) - 1).to_numpy()
    return levels, levels.to_numpy().searchsorted(values.to_numpy())


def _encode_strings(values: pl.Series) -> tuple[pl.Series, Array]:
    """A sample nearly always holds every value, which saves a pass over the rest."""
    levels = values.gather_every(len(values) // SAMPLED_ROWS + 1).unique().sort()
    if len(levels) <= COMPARED_STRINGS:
        masks = in_threads(lambda level: (values == level).to_numpy(), levels, len(values))
        if sum(map(np.count_nonzero, masks)) == len(values):
            codes = sum(mask * np.int8(code) for code, mask in enumerate(masks))
            return levels, np.asarray(codes)
    elif not (positions := _positions(values, levels)).null_count():
        return levels, positions.to_numpy()
    levels = values.unique().sort()
    return levels, _positions(values, levels).to_numpy()


def _positions(values: pl.Series, levels: pl.Series) -> pl.Series:
    dtype = pl.Enum(levels)
    return pl.concat(
        in_threads(
            lambda block: values[block].cast(dtype, strict=False).to_physical(),
            blocks(len(values), 1 << 20),
            len(values),
        )
    )


def to_floats(values: pl.Series) -> Array:
    """A column's numbers in their own float width, those of a List end to end."""
    flat = values.explode() if values.dtype.is_nested() else values
    floats = (flat if flat.dtype.is_float() else flat.cast(pl.Float64)).to_numpy()
    return floats if len(floats) else floats.copy()  # NumPy can crash on polars' empty buffers.
