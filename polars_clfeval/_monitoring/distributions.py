"""One side's numbers in order: their quantiles, their bins and their distance from another's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_clfeval._arrays.runs import Runs, changes
from polars_clfeval._numbers import Array, fills_a_bin

# The distance is bounded for blocks of this many values, and worked out in few of them.
BLOCK = 32


@dataclass(frozen=True)
class Distribution:
    # Ascending, with NaN last, and how many come before the first NaN.
    values: Array
    n_known: int
    # The axes are (count or total weight or squared weights, value). None where all of them are 1.
    amounts: Array | None

    @classmethod
    def from_rows(cls, values: Array, amounts: Array | None, rows: Array) -> "Distribution":
        own = values[rows]
        if amounts is None:
            own.sort()
        else:
            order = own.argsort()
            own, amounts = own[order], amounts[:, rows[order]]
        own = own.astype(np.float64, copy=False)
        return cls(own, int(own.searchsorted(np.nan)), amounts)

    @cached_property
    def _running_weight(self) -> Array:
        return np.append(0.0, np.asarray(self.amounts)[1, : self.n_known].cumsum())

    def _share_before(self, positions: Array) -> Array:
        if self.amounts is None:
            return positions / self.n_known
        return np.asarray(self._running_weight[positions] / self._running_weight[-1])

    def _share_under(self, values: Array) -> Array:
        return self._share_before(self.values.searchsorted(values, "left"))

    def _share_up_to(self, values: Array) -> Array:
        return self._share_before(self.values.searchsorted(values, "right"))

    def edges(self, bins: int) -> Array:
        """The bins' upper ends but the last, ascending. They are NumPy's quantiles, and a tie that
        holds a bin's share by itself is a bin of its own.
        """
        if not self.n_known:
            return np.empty(0)
        rows = self._rows()
        rank, fraction = np.divmod(np.round(np.arange(bins + 1) * (rows - 1) / bins, 6), 1)
        low, high = self._at(rank, rows), self._at(rank + 1, rows)
        between = low + fraction * (high - low)
        quantiles = np.where(np.isfinite(between), between, low)[1:-1]
        tied = self._share_up_to(low) - self._share_under(low)
        heavy = low[fills_a_bin(tied, bins) & (tied * rows > 1.5)]
        return np.unique(np.concatenate([quantiles, heavy, np.nextafter(heavy, -np.inf)]))

    def ties(self, least_share: float) -> Array:
        """The values that several rows have, and at least that share of those not null."""
        if not self.n_known:
            return np.empty(0)
        rows = self._rows()
        values = self._at(np.floor(np.arange(0, 1, least_share) * rows), rows)
        values = values[changes(values)]
        tied = self._share_up_to(values) - self._share_under(values)
        return np.asarray(values[(tied >= least_share * (1 - 1e-9)) & (tied * rows > 1.5)])

    def _rows(self) -> float:
        """How many rows there would be if the lightest were one."""
        if self.amounts is None:
            return self.n_known
        count, total_weight, _ = self.amounts[:, : self.n_known]
        return float(min(total_weight.sum() / (total_weight / count).min(), 1e15))

    def _at(self, rank: Array, rows: float) -> Array:
        """The values of these ranks, which count from 0 among `rows`."""
        if self.amounts is None:
            position = rank.astype(np.int64)
        else:
            middle = (rank + 0.5) / rows * self._running_weight[-1]
            position = self._running_weight.searchsorted(middle) - 1
        return np.asarray(self.values[position.clip(0, self.n_known - 1)])

    def histogram(self, edges: Array) -> Array:
        """The amounts with the axes (amount, bin). The last bin is that of the nulls."""
        ends = self.values.searchsorted(edges, "right")
        bins = Runs(np.concatenate([[0], ends, [self.n_known, len(self.values)]]))
        return np.array([bins.lengths] * 3) if self.amounts is None else bins.sum(self.amounts)

    def distance(self, other: "Distribution") -> float:
        """Kolmogorov and Smirnov's, of the values that are not null."""
        if not (self.n_known and other.n_known):
            return np.nan

        def widest_gap(first: Array, last: Array) -> Array:
            """No less than the gap at any value from `first` to `last`; exact for one value."""
            lead = self._share_before(last + 1) - other._share_up_to(self.values[first])
            lag = other._share_under(self.values[last]) - self._share_before(first)
            return np.asarray(np.maximum(lead, lag))

        first, end = np.arange(0, self.n_known, BLOCK), self.n_known - 1
        reached = widest_gap(first, first).max()
        may_exceed = widest_gap(first, np.minimum(first + BLOCK - 1, end)) >= reached
        each = np.minimum(first[may_exceed, None] + np.arange(BLOCK), end).ravel()
        return float(widest_gap(each, each).max(initial=reached))
