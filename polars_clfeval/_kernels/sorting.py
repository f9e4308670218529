"""Fast sorts. NumPy sorts values ten times as fast as it finds their order, so all sort values."""

from collections.abc import Callable

import numpy as np
import polars as pl

from polars_clfeval._kernels.arrays import (
    BLOCK_ROWS,
    THREADED_ROWS,
    Array,
    Runs,
    blocks,
    changes,
    gather,
    in_blocks,
    in_threads,
)

# Below this many rows, packing keys costs more than a plain argsort.
PACKED_ROWS = 4096


def sort_in_place(values: Array) -> Array:
    """Cut at medians until each thread has a piece, then sort the pieces."""
    if len(values) >= THREADED_ROWS and all(map(_ascends, (values[:64], values))):
        return values
    pieces = [values]
    while len(pieces) < pl.thread_pool_size() and len(pieces[0]) >= THREADED_ROWS:
        in_threads(lambda piece: piece.partition(len(piece) // 2), pieces, len(values))
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    in_threads(np.ndarray.sort, pieces, len(values))
    return values


def _ascends(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def sorted_by_class(
    score: Array, is_positive: Array, segment: Array | None, n_segments: int
) -> list[tuple[Array, Array]]:
    """The ascending scores of the positives and of the negatives, for each segment."""
    if segment is None:
        positives, negatives = _separate(score, is_positive)
        return [(sort_in_place(positives), sort_in_place(negatives))]
    grouped, runs = _separate_segments(score, is_positive, segment, n_segments)
    pieces = [grouped[run] for run in runs.slices()]
    # A task of one small piece would spend its time waiting for the interpreter.
    tasks = np.split(np.arange(len(pieces)), np.flatnonzero(changes(runs.first // THREADED_ROWS)))
    in_threads(lambda task: [sort_in_place(pieces[i]) for i in task], tasks, len(score))
    return list(zip(pieces[1::2], pieces[0::2], strict=True))


def _separate_segments(
    score: Array, is_positive: Array, segment: Array, n_segments: int
) -> tuple[Array, Runs]:
    """A counting sort by segment and class, block by block so that it works in the cache."""
    n, n_keys = len(score), 2 * n_segments
    narrow = np.min_scalar_type(n_keys)
    keys = in_blocks(
        lambda block: segment[block].astype(narrow) * 2 + is_positive[block], n, narrow
    )
    parts = blocks(n, max(2 * BLOCK_ROWS, 32 * n_keys))
    sizes = np.array(in_threads(lambda part: np.bincount(keys[part], minlength=n_keys), parts, n))
    starts = Runs.of_lengths(sizes.T.ravel()).first.reshape(n_keys, -1).T
    grouped = np.empty_like(score)

    def scatter(i: int) -> None:
        slots = np.repeat(starts[i] - Runs.of_lengths(sizes[i]).first, sizes[i])
        slots += np.arange(len(slots))
        grouped[slots] = score[parts[i]].take(keys[parts[i]].argsort(kind="stable"))

    in_threads(scatter, range(len(parts)), n)
    return grouped, Runs.of_lengths(sizes.sum(axis=0))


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
    slot_bits, of_slots = len(order).bit_length(), gather(segment, order[1:])
    keys = _packed(
        np.arange(n_segments) << slot_bits,
        lambda block: of_slots[block].astype(np.int64) << slot_bits,
        len(score),
        first_number=1,
    )
    slots = np.bitwise_and(sort_in_place(keys), (1 << slot_bits) - 1, out=keys)
    return gather(order, slots), gather(ordered, slots)


def _packed(
    openings: Array, high_bits: Callable[[slice], Array], rows: int, first_number: int = 0
) -> Array:
    """Keys that start with `openings`, and then hold each row's number in their low bits."""
    keys = np.empty(len(openings) + rows, np.int64)
    keys[: len(openings)], of_rows = openings, keys[len(openings) :]

    def fill(block: slice) -> None:
        numbers = np.arange(block.start + first_number, block.stop + first_number)
        np.bitwise_or(high_bits(block), numbers, out=of_rows[block])

    in_threads(fill, blocks(rows), rows)
    return keys


def _packed_order(score: Array) -> tuple[Array, Array]:
    """Sort keys whose low bits hold the row number, then mend the scores those bits told apart."""
    row_mask, limits = (1 << len(score).bit_length()) - 1, np.iinfo(np.int64)

    def high_bits(block: slice) -> Array:
        # Subtracting from zero reverses the order and merges the two zeros.
        bits = np.subtract(0.0, score[block], dtype=np.float64).view(np.int64)
        bits ^= (bits >> 63) & limits.max
        return np.bitwise_and(bits, ~row_mask, out=bits)

    keys = sort_in_place(_packed(np.array([limits.min]), high_bits, len(score)))
    order = in_blocks(lambda block: keys[block] & row_mask, len(keys), np.int64)
    ordered = gather(score, order)
    order[0], ordered[0] = -1, np.inf
    misplaced = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(misplaced):
        starts = keys.searchsorted(keys[misplaced] & ~row_mask)
        starts = starts[changes(starts)]
        runs = Runs.of_lengths(keys.searchsorted(keys[starts] | row_mask, "right") - starts)
        slots = np.arange(runs.offsets[-1]) + runs.spread(starts - runs.first)
        mended = slots[np.argsort(-ordered[slots])]
        order[slots], ordered[slots] = order[mended], ordered[mended]
    return order, ordered
