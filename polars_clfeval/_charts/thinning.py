"""Fewer points that draw the same line."""

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import changes
from polars_clfeval._charts.data import MAX_ROWS
from polars_clfeval._charts.result import Result
from polars_clfeval._numbers import Array

# The data's share of an offline page of under 2 MB.
MOST_BYTES = 900_000
POINTS_PER_SERIES = 1_500
# Of a Float32's 23 binary places these are dropped, which leaves steps of a thousandth.
_DROPPED_BITS = 13
_LEAST_RATE = 1e-6


def visible_steps(result: Result, *coordinates: pl.Series) -> Array:
    """The rows at which a curve has moved, also on a log axis. It spares sorting millions."""
    if len(result.frame) <= 10 * MAX_ROWS:
        return np.arange(len(result.frame))
    has_moved = np.zeros(len(result.frame) - 1, bool)
    for values in coordinates:
        cells = values.cast(pl.Float32).to_numpy().view(np.int32) >> _DROPPED_BITS
        has_moved |= cells[1:] != cells[:-1]
    for key in (result[name] for name in [*result.keys, *result.spare]):
        has_moved |= key[1:].ne_missing(key[:-1]).to_numpy()
    steps = np.flatnonzero(has_moved)
    return np.unique(np.concatenate([[0, len(has_moved)], steps, steps + 1]))


def room_for(*columns: pl.DataFrame) -> int:
    """How many rows of these columns a chart can hold."""
    sample = [each.gather_every(len(each) // 20 or 1, len(each) // 40) for each in columns]
    flat = [
        each.select(~pl.selectors.nested() & ~pl.selectors.binary() & ~pl.selectors.object())
        for each in sample
    ]
    # Altair adds two spaces to each field, and the chart some fields to each row.
    size = sum(
        len(each.write_json().encode()) / max(len(each), 1) + 2 * each.width for each in flat
    )
    return min(int(MOST_BYTES / (size + 80)), MAX_ROWS)


def outline(x: Array, y: Array, most: int) -> Array:
    """Cut a path into short stretches, and keep each one's ends, lowest and highest point."""
    if len(x) <= most:
        return np.arange(len(x))
    ways = [x, y]
    if x.min() >= 0 and x.max() <= 1:  # A rate may be put on a log axis.
        ways.append(np.log(np.maximum(x, _LEAST_RATE)))
    moved = [np.abs(np.diff(values, prepend=values[0])).cumsum() for values in ways]
    way = np.mean([each / max(each[-1], np.finfo(float).tiny) for each in moved], axis=0)
    # A line that only climbs has its lowest and highest points at the ends.
    per_stretch = 2 if (np.diff(y) >= 0).all() else 4
    stretch = (way * max(most // per_stretch - 1, 0)).astype(int)
    starts = np.flatnonzero(changes(stretch))
    ends = np.append(starts[1:], len(x)) - 1
    by_height = np.lexsort((y, stretch))
    return np.unique(np.concatenate([starts, ends, by_height[starts], by_height[ends]]))
