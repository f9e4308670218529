"""Fast sorts. NumPy sorts values ten times as fast as it finds their order, so all sort values."""

import numpy as np
import polars as pl

from polars_clfeval._arrays import (
    THREADED_ROWS,
    Array,
    Runs,
    blocks,
    compact,
    gather,
    in_blocks,
    in_threads,
)

# Below this many rows, packing keys costs more than a plain argsort.
PACKED_ROWS = 4096


def sort_in_place(values: Array) -> Array:
    """Cut at medians until each thread has a piece, then sort the pieces."""
    pieces = [values]
    while len(pieces) < pl.thread_pool_size() and len(pieces[0]) >= THREADED_ROWS:
        in_threads(lambda piece: piece.partition(len(piece) // 2), pieces, len(values))
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    in_threads(np.ndarray.sort, pieces, len(values))
    return values


def sorted_by_class(
    score: Array, is_positive: Array, segment: Array | None, n_segments: int
) -> list[tuple[Array, Array]]:
    """The ascending scores of the positives and of the negatives, for each segment."""
    if segment is None:
        positives, negatives = _separate(score, is_positive)
        return [(sort_in_place(positives), sort_in_place(negatives))]
    keys = in_blocks(
        lambda block: segment[block].astype(np.uint32) * 2 + is_positive[block],
        len(score),
        np.uint32,
    )
    groups = pl.DataFrame({"key": keys, "score": score}).group_by("key").agg("score")
    pieces = in_threads(
        lambda piece: sort_in_place(piece.to_numpy().copy()), groups["score"], len(score)
    )
    found = dict(zip(groups["key"], pieces, strict=True))
    none = score[:0]
    return [(found.get(2 * i + 1, none), found.get(2 * i, none)) for i in range(n_segments)]


def _separate(score: Array, is_positive: Array) -> tuple[Array, Array]:
    """Copy each class out in blocks; at full length NumPy's row numbers would double the memory."""
    if len(score) < THREADED_ROWS:
        return score[is_positive], score[~is_positive]
    parts = blocks(len(score))
    offsets = Runs.of_lengths([np.count_nonzero(is_positive[part]) for part in parts]).offsets
    positives = np.empty(offsets[-1], score.dtype)
    negatives = np.empty(len(score) - len(positives), score.dtype)

    def copy(i: int) -> None:
        part, before, after = parts[i], offsets[i], offsets[i + 1]
        positives[before:after] = score[part].compress(is_positive[part])
        negatives[part.start - before : part.stop - after] = score[part][~is_positive[part]]

    in_threads(copy, range(len(parts)), len(score))
    return positives, negatives


def descending_order(score: Array, segment: Array | None = None) -> tuple[Array, Array]:
    """The row numbers by segment and then descending score, and the scores in that order."""
    if len(score) < PACKED_ROWS:
        order = np.argsort(-score) if segment is None else np.lexsort((-score, segment))
        return order, score[order]
    order, ordered = _packed_order(score)
    if segment is None:
        return order, ordered
    row_bits = len(score).bit_length()
    keys = in_blocks(
        lambda block: _with_rows(segment[order[block]].astype(np.int64) << row_bits, block),
        len(score),
        np.int64,
    )
    regrouped = np.bitwise_and(sort_in_place(keys), (1 << row_bits) - 1, out=keys)
    return gather(order, regrouped), gather(ordered, regrouped)


def _with_rows(keys: Array, block: slice) -> Array:
    return np.asarray(keys | np.arange(block.start, block.stop))


def _packed_order(score: Array) -> tuple[Array, Array]:
    """Sort keys whose low bits hold the row number, then mend the scores those bits told apart."""
    row_mask = (1 << len(score).bit_length()) - 1

    def pack(block: slice) -> Array:
        # Subtracting from zero reverses the order and merges the two zeros.
        bits = np.subtract(0.0, score[block], dtype=np.float64).view(np.int64)
        bits ^= (bits >> 63) & np.iinfo(np.int64).max
        return _with_rows(bits & ~row_mask, block)

    keys = sort_in_place(in_blocks(pack, len(score), np.int64))
    order = keys & row_mask
    ordered = gather(score, order)
    misplaced = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(misplaced):
        starts, _ = compact(keys.searchsorted(keys[misplaced] & ~row_mask), len(keys))
        runs = Runs.of_lengths(keys.searchsorted(keys[starts] | row_mask, "right") - starts)
        slots = np.arange(runs.offsets[-1]) + runs.spread(starts - runs.first)
        mended = slots[np.argsort(-ordered[slots])]
        order[slots], ordered[slots] = order[mended], ordered[mended]
    return order, ordered
