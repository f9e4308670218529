"""Rows that hold several labels, kept sparse: a tag for each label that is true or predicted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from polars_clfeval._arrays.observations import WeightedRows
from polars_clfeval._arrays.predictions import Pairs, Predictions, without_residue
from polars_clfeval._arrays.runs import Runs, blocks, changes, compact, group_sum, in_threads, taken
from polars_clfeval._numbers import Array, Counts

# A tag's outcome. A row is a true negative of each label that it has no tag for.
TP, FP, FN = 0, 1, 2
# Rows whose tags fit in the processor's cache.
TAGGED_BLOCK = 1 << 14


@dataclass(frozen=True)
class LabelSets(Predictions):
    """`row`, `label` and `outcome` have a value per tag, in order of row."""

    n_rows: int
    n_labels: int
    row: Array
    label: Array
    outcome: Array
    has_one_true_class: ClassVar[bool] = False

    @classmethod
    def from_truth(cls, n_rows: int, n_labels: int, row: Array, label: Array) -> "LabelSets":
        """Repeats stay until `with_predictions`."""
        return cls(n_rows, n_labels, row, label, np.full(len(row), FN, np.int8))

    def with_predictions(self, row: Array, label: Array) -> "LabelSets":
        """Match predictions, in order of row and with any repeats, with tags that are all true."""
        bits = self.n_labels.bit_length()
        dtype: Any = np.uint32 if TAGGED_BLOCK << (bits + 1) <= 2**32 else np.uint64

        def match(block: slice) -> tuple[Array, Array, Array]:
            # A key has the bits of its row in the block, of its label, and 1 for a prediction.
            sides = []
            for side, (rows, labels) in enumerate([(self.row, self.label), (row, label)]):
                own = slice(*rows.searchsorted(np.array([block.start, block.stop], rows.dtype)))
                in_block = (rows[own] - block.start).astype(dtype)
                sides.append((in_block << bits | labels[own].astype(dtype)) << 1 | side)
            keys = np.concatenate(sides)
            keys.sort(kind="stable")  # It gains from keys that are nearly in order.
            is_first = changes(keys >> 1)
            first, last = keys.compress(is_first), keys.compress(np.roll(is_first, -1))
            is_false, is_predicted = (first & 1).astype(np.int8), (last & 1).astype(np.int8)
            return (
                (first >> (bits + 1)).astype(np.int64) + block.start,
                (first >> 1 & 2**bits - 1).astype(np.min_scalar_type(-self.n_labels - 1)),
                FP * is_false + FN * (1 - is_predicted),
            )

        parts = in_threads(match, blocks(max(self.n_rows, 1), TAGGED_BLOCK), self.n_rows)
        return LabelSets(self.n_rows, self.n_labels, *map(np.concatenate, zip(*parts, strict=True)))

    def finding(self, is_chosen: Array, n_classes: int) -> Predictions:
        is_found = is_chosen[self.row]
        return self.with_predictions(self.row[is_found], self.label[is_found])

    def is_true(self, label: int) -> Array:
        return self._rows_with(label, but=FP)

    def is_predicted(self, label: int) -> Array:
        return self._rows_with(label, but=FN)

    def _rows_with(self, label: int, but: int) -> Array:
        """Mark the rows that have a tag of this label with another outcome than `but`."""
        order, labels = self._by_label
        own = order[labels.searchsorted(label) : labels.searchsorted(label, "right")]
        marked = np.zeros(self.n_rows, bool)
        marked[self.row[own]] = self.outcome[own] != but
        return marked

    @cached_property
    def _by_label(self) -> tuple[Array, Array]:
        order = np.argsort(self.label, kind="stable")
        return order, self.label[order].astype(np.int64)

    def is_right(self) -> Array:
        return np.asarray(self.row_counts.fp + self.row_counts.fn == 0)

    @cached_property
    def row_counts(self) -> Counts:
        """Each row's own table over all labels."""

        def count(block: slice) -> Array:
            own = slice(*self.row.searchsorted([block.start, block.stop]))
            outcomes = 3 * (self.row[own] - block.start) + self.outcome[own]
            return group_sum(outcomes, 3 * (block.stop - block.start)).reshape(-1, 3).T

        parts = in_threads(count, blocks(self.n_rows, TAGGED_BLOCK), self.n_rows)
        tp, fp, fn = np.concatenate([np.empty((3, 0)), *parts], axis=1)
        return Counts(tp, fp, fn, self.n_labels - tp - fp - fn)

    def true_classes(self) -> tuple[Array | slice, Array]:
        is_true = self.outcome != FP
        return self.row[is_true], self.label[is_true]

    def take(self, rows: Array) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        runs = Runs.from_lengths(self._tags_by_row.lengths[rows])
        row = runs.numbers()
        tags = np.arange(len(row)) + (self._tags_by_row.first[rows] - runs.first)[row]
        return type(self)(len(rows), self.n_labels, row, self.label[tags], self.outcome[tags])

    @cached_property
    def _tags_by_row(self) -> Runs:
        return Runs.from_lengths(np.bincount(self.row, minlength=self.n_rows))

    def only(self, labels: Array) -> "LabelSets":
        """The tags of these ascending labels, which are numbered anew."""
        is_kept = np.isin(self.label, labels)
        label = labels.searchsorted(self.label[is_kept])
        return LabelSets(self.n_rows, len(labels), self.row[is_kept], label, self.outcome[is_kept])

    def row_keys(self) -> list[Array]:
        """One number per row. Two rows with other tags share it once in 2^64."""
        random_marks = np.random.PCG64(0).random_raw((self.n_labels, 3))
        sums = np.zeros(self.n_rows, np.uint64)
        np.add.at(sums, self.row, random_marks[self.label, self.outcome])
        return [sums]

    def every_pair(self, rows: WeightedRows, n_classes: int) -> Pairs:
        """`truth` and `pred` are both each tag's pair."""
        pair = rows.within_segment(self.label, n_classes, self.row)
        return Pairs(Runs(np.arange(rows.n_segments + 1) * n_classes), pair, pair)

    def pairs_in_use(self, every: Pairs) -> Pairs:
        # A segment without a tag still needs a pair, to hold its true negatives.
        used, position = compact(np.concatenate([every.truth, every.segments.first]), len(every))
        pair = position[: len(every.truth)]
        return Pairs(every.segments.among(used), pair, pair, used)

    def pair_counts(self, rows: WeightedRows, pairs: Pairs) -> Counts:
        outcomes = np.multiply(pairs.truth, 3, dtype=np.int64) + self.outcome

        def count(weight: Array | None) -> Counts:
            sums = group_sum(outcomes, 3 * len(pairs), taken(weight, self.row))
            tp, fp, fn = (sums[..., outcome::3] for outcome in (TP, FP, FN))
            total = pairs.segments.spread(rows.reweighted(weight).total())
            return Counts(tp, fp, fn, total - tp - fp - fn)

        return without_residue(count, rows.total_weight)

    def influence(self, pairs: Pairs, gradient: Counts) -> Array:
        per_tag = np.array(gradient[:3])[self.outcome, pairs.truth]
        return group_sum(self.row, self.n_rows, per_tag)
