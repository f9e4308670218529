"""Sorts for the ranking kernel. Arguments have a value per row.

Integers sort faster than floats, and values several times as fast as their order is found. So each
sort here is of one column of integers.
"""

import os
from functools import cache, partial
from timeit import repeat

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import (
    BLOCK_ROWS,
    Runs,
    blocks,
    changes,
    gather,
    in_blocks,
    in_threads,
)
from polars_clfeval._errors import check_choice
from polars_clfeval._numbers import Array
from polars_clfeval._threads import large_engine

# Below this many rows, packing keys costs more than a plain argsort.
PACKED_ROWS = 4096
# From this many rows on it matters who sorts, and from that many polars' threads come to count.
RACED_ROWS, LONG_ROWS = 1 << 14, 1 << 19
# Names the library that sorts, in place of a race whose winner may depend on the load.
SETTING = "POLARS_CLFEVAL_SORT"


@cache
def _numpy_wins(rows: int) -> bool:
    """NumPy's sort varies tenfold with the processor, and polars' with its cores."""
    if (chosen := os.environ.get(SETTING)) is not None:
        check_choice(SETTING, chosen, ("numpy", "polars"))
        return chosen == "numpy"
    keys = np.random.default_rng(0).integers(2**62, size=rows)
    sorts = (lambda: np.sort(keys), partial(pl.Series(keys).sort, multithreaded=rows > RACED_ROWS))
    of_numpy, of_polars = (min(repeat(sort, number=1, repeat=2)) for sort in sorts)
    return of_numpy < of_polars


def _sorted(keys: Array, kept: Array | None = None) -> Array:
    """The keys where `kept`, ascending. Without `kept`, they may be overwritten."""
    if len(keys) < LONG_ROWS or _numpy_wins(LONG_ROWS):
        keys = keys if kept is None else keys[kept]
        if RACED_ROWS <= len(keys) < LONG_ROWS and not _numpy_wins(RACED_ROWS):
            return pl.Series(keys).sort(multithreaded=False).to_numpy()
        if len(keys) < LONG_ROWS or not all(map(_ascends, (keys[:64], keys))):
            keys.sort()
        return keys
    plan = (
        pl.LazyFrame({"key": keys})
        if kept is None
        else pl.LazyFrame({"key": keys, "kept": kept}).filter("kept")
    )
    ascending = plan.select("key").sort("key").collect(engine=large_engine())
    return ascending.to_series().to_numpy()


def _ascends(keys: Array) -> bool:
    return bool((keys[1:] >= keys[:-1]).all())


def _ranks(score: Array) -> Array:
    """Integers of the scores' width that compare as they do. The two zeros become one."""
    bits = score.view(f"i{score.itemsize}")
    if bits[:64].min(initial=0) >= 0 and bits.min(initial=0) >= 0:
        return bits
    # A negative float is a sign bit and a magnitude, where an integer needs the magnitude negated.
    magnitude, sign = np.iinfo(bits.dtype).max, 8 * bits.itemsize - 1

    def ranks(block: slice) -> Array:
        return np.asarray((bits[block] & magnitude) * (bits[block] >> sign | 1))

    # Short columns may be on a thread each already.
    is_short = len(bits) < LONG_ROWS
    return ranks(slice(None)) if is_short else in_blocks(ranks, len(bits), bits.dtype)


def sorted_by_class(
    score: Array, is_positive: Array, segment: Array | None, n_segments: int
) -> list[tuple[Array, Array]]:
    """For each segment, the ascending ranks of its positives and of its negatives."""
    ranks = _ranks(np.ascontiguousarray(score))
    if segment is None:
        return [(_sorted(ranks, is_positive), _sorted(ranks, ~is_positive))]
    narrow = np.min_scalar_type(2 * n_segments)
    side = in_blocks(lambda b: segment[b].astype(narrow) * 2 + is_positive[b], len(ranks), narrow)
    pieces = _separated(ranks, side, 2 * n_segments)
    pieces = in_threads(_sorted, pieces, len(ranks))
    return list(zip(pieces[1::2], pieces[0::2], strict=True))


def _separated(values: Array, group: Array, n_groups: int) -> list[Array]:
    """Each group's values, by a counting sort that goes block by block to stay in the cache."""
    parts = blocks(len(values), max(2 * BLOCK_ROWS, 32 * n_groups))
    # Both have the axes (block, group).
    sizes = np.array([np.bincount(group[part], minlength=n_groups) for part in parts])
    starts = Runs.from_lengths(sizes.T.ravel()).first.reshape(n_groups, -1).T
    grouped = np.empty_like(values)

    def scatter(i: int) -> None:
        positions = np.repeat(starts[i] - Runs.from_lengths(sizes[i]).first, sizes[i])
        positions += np.arange(len(positions))
        grouped[positions] = values[parts[i]].take(group[parts[i]].argsort(kind="stable"))

    in_threads(scatter, range(len(parts)), len(values))
    return [grouped[run] for run in Runs.from_lengths(sizes.sum(axis=0)).slices()]


def descending_order(score: Array, segment: Array | None, n_segments: int) -> tuple[Array, Array]:
    """The row numbers by segment and then descending score, and the scores in that order.

    Each segment opens with the row number -1 and the score infinity.
    """
    if len(score) < PACKED_ROWS:
        order = np.argsort(-score)
        order, ordered = np.append(-1, order), np.insert(score[order], 0, np.inf)
    else:
        order, ordered = _packed_order(score)
    if segment is None:
        return order, ordered
    # A key is a segment above a position of that order. Every segment gets the opening, at 0.
    position_bits = len(order).bit_length()
    keys = np.concatenate([np.arange(n_segments), gather(segment, order[1:])], dtype=np.int64)
    keys <<= position_bits
    keys[n_segments:] |= np.arange(1, len(order))
    positions = _sorted(keys) & ((1 << position_bits) - 1)
    return gather(order, positions), gather(ordered, positions)


def _packed_order(score: Array) -> tuple[Array, Array]:
    """`descending_order` of one segment, from keys of a score's leading bits and its row number."""
    row_bits = (1 << len(score).bit_length()) - 1
    keys = np.empty(1 + len(score), np.int64)
    keys[0] = np.iinfo(np.int64).min  # The opening.

    def pack(block: slice) -> None:
        descending = -_ranks(score[block].astype(np.float64, copy=False))
        keys[1:][block] = descending & ~row_bits | np.arange(block.start, block.stop)

    in_threads(pack, blocks(len(score)), len(score))
    keys = _sorted(keys)
    order = in_blocks(
        lambda block: keys[block] & row_bits, len(keys), np.min_scalar_type(~row_bits)
    )
    ordered = gather(score, order)
    order[0], ordered[0] = -1, np.inf

    # Scores that share their leading bits are in order of row. Find such stretches that ascend.
    misplaced = np.flatnonzero(ordered[1:] > ordered[:-1])
    shared_bits = keys[misplaced] & ~row_bits
    shared_bits = shared_bits[changes(shared_bits)]
    starts = keys.searchsorted(shared_bits)
    stops = keys.searchsorted(shared_bits | row_bits, "right")
    stretches = Runs.from_lengths(stops - starts)
    positions = np.arange(stretches.offsets[-1]) + stretches.spread(starts - stretches.first)
    # Their leading bits keep the stretches apart, so one sort mends them all.
    mended = positions[np.argsort(-ordered[positions])]
    order[positions], ordered[positions] = order[mended], ordered[mended]
    return order, ordered
