"""Pairs of histograms: how far apart they are, and whether chance would do that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._numbers import Array
from polars_clfeval._stats.intervals.bounds import two_sided_p
from polars_clfeval._stats.intervals.small_samples import HALF_A_ROW, WELL_FILLED

# A share that doubles or halves is notable if it also moves by this much.
LEAST_MOVE = 0.005


@dataclass(frozen=True)
class Histograms:
    """All pairs' bins in one row. Each bin holds rows on at least one side."""

    n_pairs: int
    # Each bin's pair.
    pair: Array
    # The axes are (count or total weight or squared weights, group or reference, bin).
    amounts: Array

    @classmethod
    def from_amounts(cls, n_pairs: int, pair: Array, amounts: Array) -> "Histograms":
        return cls(n_pairs, pair, amounts).take(amounts[0].any(axis=0))

    def take(self, bins: Array) -> "Histograms":
        return Histograms(self.n_pairs, self.pair[bins], self.amounts[..., bins])

    def pooled(self, bins: Array) -> "Histograms":
        """With the marked `bins` of each pair as one."""
        marked, rest = self.take(bins), self.take(~bins)
        pools = np.array([marked.sum(amount) for amount in marked.amounts])
        pair = np.concatenate([rest.pair, np.arange(self.n_pairs)])
        return Histograms.from_amounts(
            self.n_pairs, pair, np.concatenate([rest.amounts, pools], axis=-1)
        )

    def sum(self, per_bin: Array | None = None) -> Array:
        return group_sum(self.pair, self.n_pairs, per_bin)

    def _totals(self, per_bin: Array) -> Array:
        """Give each bin its pair's sum."""
        return self.sum(per_bin)[..., self.pair]

    @property
    def has_both_sides(self) -> Array:
        return np.asarray((self.sum(self.amounts[0]) > 0).all(axis=0))

    @cached_property
    def shares(self) -> Array:
        return np.asarray(self.amounts[1] / self._totals(self.amounts[1]))

    def psi(self) -> Array:
        count = self.amounts[0]
        group, reference = np.where(count > 0, self.shares, HALF_A_ROW / self._totals(count))
        return self.sum((group - reference) * np.log(group / reference))

    def total_variation(self) -> Array:
        return self.sum(np.abs(self.shares[0] - self.shares[1])) / 2

    def effective_rows(self) -> Array:
        """n·m / (n + m), for the sizes at which unweighted rows would be as noisy as the noisiest
        bin. Kish's one size for all bins is too large where weight and value go together.
        """
        _, total_weight, squares = self.amounts
        heaviest = np.zeros((2, self.n_pairs))
        for side, weights in zip(heaviest, squares / total_weight, strict=True):
            np.fmax.at(side, self.pair, weights)
        return np.asarray(1 / (heaviest / self.sum(total_weight)).sum(axis=0))

    def chi_square(self) -> tuple[Array, Array]:
        """Each pair's statistic and its degrees of freedom. Without weights or rare values, it
        is Pearson's.
        """
        # Bins that are hardly expected to hold a row would each add freedom and no evidence.
        bins = self.pooled(self._expected() < 1)
        is_filled = bins._expected() >= WELL_FILLED
        filled = bins.take(is_filled)
        statistic, degrees_of_freedom = filled._wald(), np.maximum(filled.sum() - 1, 0)
        statistic += bins.sum(np.where(is_filled, 0.0, bins._binomial_deviates() ** 2))
        return statistic, degrees_of_freedom + bins.sum(~is_filled)

    def doubling_p(self, inflation: Array | float, is_watched: Array | bool = True) -> Array:
        """For each pair, the p-value of the surest watched bin that has doubled or halved, or 1."""
        least, most = np.sort(self.shares, axis=0) * np.array([[1], [1 + 1e-9]])
        is_notable = is_watched & (most >= 2 * least) & (most - least >= LEAST_MOVE)
        surest = np.zeros(self.n_pairs)
        if is_notable.any():
            np.fmin.at(surest, self.pair[is_notable], self._binomial_deviates()[is_notable])
        n_looks = self.sum(1.0 * np.broadcast_to(is_watched, self.pair.shape)).clip(1)
        return np.asarray(n_looks * two_sided_p(surest / np.sqrt(inflation))).clip(max=1)

    @cached_property
    def _trials(self) -> Array:
        """A side's size in rows of a bin's own weight, with the axes (side, bin)."""
        count, total_weight, squares = self.amounts
        rows = self._totals(count)
        relative_weight = squares / total_weight / (self._totals(total_weight) / rows)
        # A side that happens to lack a bin's heavy rows would understate their weight.
        return np.asarray(rows / np.fmax(*relative_weight))

    @cached_property
    def _common_shares(self) -> Array:
        return np.asarray((self.shares * self._trials).sum(axis=0) / self._trials.sum(axis=0))

    def _expected(self) -> Array:
        # The margin keeps rounding from deciding on which side of a whole limit a bin lies.
        return np.asarray(self._common_shares * self._trials.min(axis=0) * (1 + 1e-9))

    def _wald(self) -> Array:
        common, gap = self._common_shares, self.shares[0] - self.shares[1]
        precision = 1 / (common * (1 / self._trials).sum(axis=0))
        # Shares sum to 1, so the part of the gaps that lies along them is no evidence.
        along = self.sum(precision * gap * common) ** 2 / self.sum(precision * common**2)
        return np.asarray(np.nan_to_num(self.sum(precision * gap**2) - along).clip(0))

    def _binomial_deviates(self) -> Array:
        """For each bin, the normal deviate that is as rare as the split of its rows (by mid-p)."""
        from scipy.special import betainc, ndtri

        ours, theirs = rows = self.shares * self._trials
        chance = self._trials / self._trials.sum(axis=0)
        others = np.array([theirs, ours])
        at_least = np.where(rows > 0, betainc(rows, others + 1, chance), 1.0)
        beyond = np.where(others > 0, betainc(rows + 1, others, chance), 0.0)
        smaller_tail = ((at_least + beyond) / 2).min(axis=0)
        return np.asarray(ndtri(smaller_tail.clip(1e-300, 0.5)))
