"""Work on long arrays: in blocks and on threads, and sums over groups and over runs.

Rows lie along the last axis. A leading axis, where there is one, holds bootstrap resamples.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl

from polars_clfeval._numbers import Array
from polars_clfeval._threads import may_wait

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many rows, starting threads costs more than they save.
THREADED_ROWS = 200_000
# Rows whose temporaries fit in the processor's cache.
BLOCK_ROWS = 1 << 16


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """Map `work` over `items`, on as many threads as polars may use."""
    if rows < THREADED_ROWS or pl.thread_pool_size() == 1 or not may_wait():
        return [work(item) for item in items]
    settings = np.geterr()

    def work_alike(item: Item) -> Result:
        with np.errstate(**settings):
            return work(item)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work_alike, items))


def blocks(rows: int, size: int = BLOCK_ROWS, first: int = 0) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(first, rows, size)]


def in_blocks(work: Callable[[slice], Array], rows: int, dtype: Any = np.float64) -> Array:
    """Fill an array block by block, so that `work` makes no temporaries of full length."""
    result = np.empty(rows, dtype)

    def fill(block: slice) -> None:
        result[block] = work(block)

    in_threads(fill, blocks(rows), rows)
    return result


def gather(values: Array, rows: Array) -> Array:
    if values.ndim > 1 or len(rows) < THREADED_ROWS:
        return values.take(rows, axis=-1)
    result = np.empty(len(rows), values.dtype)
    # Of NumPy's modes only "raise" would write to a buffer first.
    in_threads(
        lambda b: values.take(rows[b], out=result[b], mode="wrap"), blocks(len(rows)), len(rows)
    )
    return result


def taken(per_row: Array | None, rows: Array | slice) -> Array | None:
    return None if per_row is None else per_row[..., rows]


def group_sum(groups: Array, n_groups: int, values: Array | None = None) -> Array:
    """Sum `values`, or count the rows, of each group."""
    if values is None or values.ndim == 1:

        def block_result(block: slice) -> Array:
            return np.bincount(groups[block], None if values is None else values[block], n_groups)

        parts = blocks(len(groups), max(4 * BLOCK_ROWS, 16 * n_groups))
        return sum(in_threads(block_result, parts, len(groups)), np.zeros(n_groups))
    batch = len(values)
    cells = groups + n_groups * np.arange(batch)[:, None]
    return group_sum(cells.ravel(), batch * n_groups, values.ravel()).reshape(batch, n_groups)


def compact(codes: Array, span: int) -> tuple[Array, Array]:
    """Return the codes in use, ascending, and each row's position among them."""
    if span > 4 * len(codes) + 1024:
        return np.unique(codes, return_inverse=True)
    used = group_sum(codes, span) > 0
    return np.flatnonzero(used), codes if used.all() else (np.cumsum(used) - 1)[codes]


def changes(values: Array) -> Array:
    """Mark the first of each run of equal values. Unlike a difference, this ties infinities."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first


@dataclass(frozen=True)
class Runs:
    """Consecutive stretches of an array; run `i` is `offsets[i]:offsets[i + 1]`."""

    offsets: Array

    @classmethod
    def from_lengths(cls, lengths: Any) -> "Runs":
        return cls(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def first(self) -> Array:
        return self.offsets[:-1]

    @property
    def last(self) -> Array:
        return self.offsets[1:] - 1

    @cached_property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def numbers(self) -> Array:
        """Each element's run."""
        return np.arange(len(self)).repeat(self.lengths)

    def slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.offsets.tolist())]

    def among(self, kept: Array) -> "Runs":
        """The runs that remain when only the ascending positions `kept` do."""
        return Runs(kept.searchsorted(self.offsets))

    def spread(self, per_run: Array) -> Array:
        """Give each element its run's value. A lone value is left to broadcast."""
        return per_run if len(self) == 1 else np.repeat(per_run, self.lengths, axis=-1)

    def sum(self, values: Array) -> Array:
        return self._reduce(np.add, values)

    def max(self, values: Array) -> Array:
        """The greatest value of each run, passing over NaN; 0 for an empty run."""
        return self._reduce(np.fmax, values)

    def _reduce(self, operation: np.ufunc, values: Array) -> Array:
        result = np.zeros((*values.shape[:-1], len(self)))
        filled = self.lengths > 0
        if filled.any():
            result[..., filled] = operation.reduceat(values, self.first[filled], axis=-1)
        return result

    def running_sum(self, values: Array) -> Array:
        """Accumulate within each run. Floats are overwritten."""
        if values.dtype.kind == "f":
            # Subtracting the earlier runs' total would round a light run away after a heavy one.
            for run in self.slices():
                np.add.accumulate(values[..., run], axis=-1, out=values[..., run])
            return values
        result = values.astype(np.int64)
        if len(self) > 1:
            result[self.first[1:]] -= np.add.reduceat(result, self.first)[:-1]
        return np.cumsum(result, out=result)
