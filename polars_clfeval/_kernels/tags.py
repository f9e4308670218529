"""Rows that hold several labels, kept sparse: a tag for each label that is true or called."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polars_clfeval._kernels.arrays import Array, Runs, blocks, changes, group_sum
from polars_clfeval._threads import in_threads

# The cell of its label's table that a tag adds to. A row is a true negative where it has no tag.
TP, FP, FN = 0, 1, 2
# Rows whose tags fit in the processor's cache.
BLOCK_ROWS = 1 << 14


@dataclass(frozen=True)
class Tags:
    """`row`, `label` and `cell` have a value per tag, in order of row."""

    n_rows: int
    n_labels: int
    row: Array
    label: Array
    cell: Array

    @classmethod
    def of(cls, n_rows: int, n_labels: int, true: tuple[Array, Array]) -> "Tags":
        """From the row and the label of each true one. Repeats stay until `with_calls`."""
        return cls(n_rows, n_labels, *true, np.full(len(true[0]), FN, np.int8))

    def with_calls(self, row: Array, label: Array) -> "Tags":
        """Match the calls, in order of row and with any repeats, with tags that are all true."""
        bits = self.n_labels.bit_length()
        dtype: Any = np.uint32 if BLOCK_ROWS << (bits + 1) <= 2**32 else np.uint64

        def match(block: slice) -> tuple[Array, Array, Array]:
            # The bits of a key are those of its row in the block, of its label, and 1 for a call.
            sides = []
            for is_call, (rows, labels) in enumerate([(self.row, self.label), (row, label)]):
                own = slice(*rows.searchsorted(np.array([block.start, block.stop], rows.dtype)))
                in_block = (rows[own] - block.start).astype(dtype)
                sides.append((in_block << bits | labels[own].astype(dtype)) << 1 | is_call)
            keys = np.concatenate(sides)
            keys.sort(kind="stable")  # It gains from keys that are nearly in order.
            is_first = changes(keys >> 1)
            first, last = keys.compress(is_first), keys.compress(np.roll(is_first, -1))
            is_false, is_called = (first & 1).astype(np.int8), (last & 1).astype(np.int8)
            return (
                (first >> (bits + 1)).astype(np.int64) + block.start,
                (first >> 1 & 2**bits - 1).astype(np.min_scalar_type(-self.n_labels - 1)),
                FP * is_false + FN * (1 - is_called),
            )

        parts = in_threads(match, blocks(max(self.n_rows, 1), BLOCK_ROWS), self.n_rows)
        return Tags(self.n_rows, self.n_labels, *map(np.concatenate, zip(*parts, strict=True)))

    def rows_with(self, label: int, but: int) -> Array:
        """Mark the rows that have a tag of this label in another cell than `but`."""
        order, labels = self._by_label
        own = order[labels.searchsorted(label) : labels.searchsorted(label, "right")]
        marked = np.zeros(self.n_rows, bool)
        marked[self.row[own]] = self.cell[own] != but
        return marked

    @cached_property
    def _by_label(self) -> tuple[Array, Array]:
        order = np.argsort(self.label, kind="stable")
        return order, self.label[order].astype(np.int64)

    @cached_property
    def per_row(self) -> Array:
        """How many tags a row has in each cell, with the axes (cell, row)."""

        def count(block: slice) -> Array:
            own = slice(*self.row.searchsorted([block.start, block.stop]))
            cells = 3 * (self.row[own] - block.start) + self.cell[own]
            return group_sum(cells, 3 * (block.stop - block.start)).reshape(-1, 3).T

        parts = in_threads(count, blocks(self.n_rows, BLOCK_ROWS), self.n_rows)
        return np.concatenate([np.empty((3, 0)), *parts], axis=1)

    def fingerprints(self) -> Array:
        """A number per row, equal for rows with equal tags. Two others agree once in 2^64."""
        of_kinds = np.random.PCG64(0).random_raw((self.n_labels, 3))
        marks = of_kinds[self.label, self.cell]
        sums = np.zeros(self.n_rows, np.uint64)
        np.add.at(sums, self.row, marks)
        return sums

    def only(self, labels: Array) -> "Tags":
        """The tags of these ascending labels, which are numbered anew."""
        is_kept = np.isin(self.label, labels)
        label = labels.searchsorted(self.label[is_kept])
        return Tags(self.n_rows, len(labels), self.row[is_kept], label, self.cell[is_kept])

    def take(self, rows: Array) -> "Tags":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        taken = Runs.of_lengths(self._of_rows.lengths[rows])
        row = taken.numbers()
        tags = np.arange(len(row)) + (self._of_rows.first[rows] - taken.first)[row]
        return Tags(len(rows), self.n_labels, row, self.label[tags], self.cell[tags])

    @cached_property
    def _of_rows(self) -> Runs:
        return Runs.of_lengths(np.bincount(self.row, minlength=self.n_rows))
