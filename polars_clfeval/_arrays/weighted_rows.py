"""Checked rows without their labels: which segment each is in, and how much it counts."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

import numpy as np

from polars_clfeval._arrays.runs import Runs, compact, group_sum
from polars_clfeval._numbers import Array, effective_size

Value = TypeVar("Value")


class Memo(dict[Hashable, Any]):
    def get_or(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self:
            self[key] = make()
        return cast(Value, self[key])


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedRows:
    """Arrays have a value per row. One that is None stands for its neutral value."""

    n_rows: int
    n_segments: int = 1
    segment: Array | None = None
    weight: Array | None = None
    count: Array | None = None
    # What a row adds to a total: weight times count. A bootstrap gives it the axes (resample, row).
    total_weight: Array | None = None
    cluster: Array | None = None
    # Which of `n_runs` fits made the prediction, and for which case.
    n_runs: int = 1
    run: Array | None = None
    case: Array | None = None
    # Where labelled rows stand for others: each one's stratum, and how many rows it stands for.
    # `weight` then has that as a factor.
    stratum: Array | None = None
    expansion: Array | None = None
    # Work that holds for any weights, such as a sort, and work that holds for these.
    layouts: Memo = field(default_factory=Memo)
    sums: Memo = field(default_factory=Memo)

    def __len__(self) -> int:
        return self.n_rows

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and equally weighted, as textbook formulas assume."""
        return self.weight is None and self.cluster is None

    def changed(self, **changes: Any) -> Self:
        return replace(self, **changes, layouts=Memo(), sums=Memo())

    def reweighted(self, total_weight: Array | None) -> Self:
        if total_weight is self.total_weight:
            return self
        return replace(self, total_weight=total_weight, sums=Memo())

    def unweighted(self) -> Self:
        """These rows, with totals that count them."""
        if self.weight is None:
            return self
        return self.sums.get_or("unweighted", lambda: self.reweighted(self.count))

    def squared(self) -> Self:
        """These rows, with totals of their squared weights."""
        if self.weight is None:
            return self
        return self.sums.get_or("squared", lambda: self.reweighted(self.weigh(self.weight)))

    def take(self, rows: Array) -> Self:
        """The rows of these numbers, or where this mask holds."""
        return self.changed(**self._taken(rows))

    def _taken(self, rows: Array) -> dict[str, Any]:
        n_rows = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        names = ["segment", "weight", "count", "total_weight", "cluster"]
        names += ["run", "case", "stratum", "expansion"]
        return {"n_rows": n_rows} | {name: taken(getattr(self, name), rows) for name in names}

    def grouped(self, segment: Array | None, n_segments: int = 1) -> Self:
        return self.changed(segment=None if n_segments == 1 else segment, n_segments=n_segments)

    def merged_segments(self, group: Array, n_groups: int) -> Self:
        """`group` has each segment's new number."""
        group = group.astype(np.min_scalar_type(-n_groups))
        return self.grouped(np.broadcast_to(self.per_row(group), len(self)), n_groups)

    def with_empty_segment(self) -> Self:
        segment = np.zeros(len(self), np.int8) if self.segment is None else self.segment
        return self.grouped(segment, self.n_segments + 1)

    def segment_rows(self) -> list[Array]:
        """The row numbers of each segment."""
        if self.segment is None:
            return [np.arange(len(self))] * self.n_segments
        order = np.argsort(self.segment, kind="stable")
        runs = Runs.from_lengths(np.bincount(self.segment, minlength=self.n_segments))
        return [order[run] for run in runs.slices()]

    def within_segment(
        self, codes: Array, n_codes: int, rows: Array | slice = slice(None)
    ) -> Array:
        """Number each combination of segment and code. `rows` gives each code's row."""
        if self.segment is None:
            return codes
        combined = np.multiply(self.segment[rows], n_codes, dtype=np.int64)
        combined += codes
        return combined

    def per_row(self, per_segment: Array) -> Array:
        return per_segment if self.segment is None else per_segment[..., self.segment]

    def weigh(self, values: Array | None) -> Array | None:
        if values is None or self.total_weight is None:
            return self.total_weight if values is None else values
        # A resample gives some rows no weight, and their loss may be infinite.
        return np.where(self.total_weight > 0, values, 0.0) * self.total_weight

    def total(self, values: Array | None = None) -> Array:
        """The weighted sum of `values`, or of 1, in each segment."""
        weighed = self.weigh(values)
        if self.segment is not None:
            return group_sum(self.segment, self.n_segments, weighed)
        if weighed is None:
            return np.full(self.n_segments, float(len(self)))
        return np.asarray(weighed.sum(axis=-1, keepdims=True, dtype=np.float64))

    def n_distinct(self, codes: Array) -> Array:
        """How many different codes the rows of each segment have."""
        span = 1 + int(codes.max(initial=0))
        used = compact(self.within_segment(codes, span), self.n_segments * span)[0]
        return group_sum(used.astype(np.int64) // span, self.n_segments)

    def effective_size(self) -> Array:
        """For each segment."""
        return np.asarray(effective_size(self.total(), self.squared().total()))


def taken(per_row: Array | None, rows: Array | slice) -> Array | None:
    return None if per_row is None else per_row[..., rows]
