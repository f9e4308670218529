"""A value over time, and the stretches in which it held one level.

Periods go by their numbers, and `values` and `weights` have an element for each.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import xlogy

from polars_clfeval._numbers import Array

# From this many periods on, their scatter shows whether they vary by more than their rows explain.
LEAST_FOR_SCATTER = 10
# The median of a squared standard normal.
MEDIAN_SQUARE = 0.455


@dataclass(frozen=True)
class Series:
    """A value within limits is judged as a share of so many trials, since a normal test would
    take a few rare errors for a fault. Any other has one over its variance for a weight.
    """

    values: Array
    # Zero where nothing is known.
    weights: Array
    is_share: bool

    @classmethod
    def from_bounds(
        cls, value: Array, low: Array, high: Array, z: float, limits: tuple[float, float]
    ) -> "Series":
        least, most = limits
        is_share = bool(np.isfinite(most - least))
        if is_share:
            value, low, high = (
                ((each - least) / (most - least)).clip(0, 1) for each in (value, low, high)
            )
            # The trials at which Wilson's interval is this one.
            overlap = (np.sqrt(low * high) + np.sqrt((1 - low) * (1 - high))) ** 2
            weights = z**2 * overlap / (1 - overlap)
        else:
            weights = (2 * z / (high - low)) ** 2
        is_known = np.isfinite(value + weights)
        return cls(np.where(is_known, value, 0.0), np.where(is_known, weights, 0.0), is_share)

    @property
    def known(self) -> Array:
        return np.flatnonzero(self.weights > 0)

    def level(self, periods: Array) -> float:
        weights = self.weights[periods]
        return float(weights @ self.values[periods] / weights.sum())

    def levels(self, stretches: list[Array]) -> Array:
        """For each of their periods in turn, the level of its stretch."""
        return np.repeat([self.level(each) for each in stretches], list(map(len, stretches)))

    def variance(self, periods: Array) -> float:
        """Of their level. A share of none or all counts half a trial of the other kind."""
        weight = self.weights[periods].sum()
        share = (self.level(periods) * weight + 0.5) / (weight + 1)
        return float((share * (1 - share) if self.is_share else 1) / weight)

    def contrast(self, some: Array, others: Array) -> float:
        """Like a squared z, for whether two sets of periods have one level."""
        weight = np.array([self.weights[each].sum() for each in (some, others)])
        total = np.array([self.weights[each] @ self.values[each] for each in (some, others)])
        return float(self._contrasts(weight, total)[0]) if weight.all() else 0.0

    def allowing_for_scatter(self) -> "Series":
        """Real periods often differ by more than their rows explain, and that is no event."""
        known = self.known
        if len(known) < LEAST_FOR_SCATTER:
            return self
        weight = self.weights[known]
        scatter = np.median(self._contrasts(weight, weight * self.values[known])) / MEDIAN_SQUARE
        # Less about a standard error, as the median of few steps is noisy.
        return replace(self, weights=self.weights / max(scatter - 2 / np.sqrt(len(known)), 1))

    def only(self, periods: Array) -> "Series":
        is_kept = np.isin(np.arange(len(self.weights)), periods)
        return replace(self, weights=self.weights * is_kept)

    def shifted(self, by: Array) -> "Series":
        """A share that is moved keeps the noise that it had."""
        if not self.is_share:
            return replace(self, values=self.values + by)
        usual = np.clip(self.level(self.known), 0.01, 0.99)
        was = (usual - by).clip(0.01, 0.99)
        weights = self.weights * np.minimum(usual * (1 - usual) / (was * (1 - was)), 1)
        return replace(self, values=(self.values + by).clip(0, 1), weights=weights)

    def stretches(self, price: float) -> list[Array]:
        """By optimal partitioning: any number of changes, each of which must pay its price."""
        known = self.known
        weights = self.weights[known]
        weight, total = (
            np.append(0, np.cumsum(each)) for each in (weights, weights * self.values[known])
        )
        # Up to each period: the best fit less its price, and where its last stretch starts.
        best, start = np.zeros(len(known) + 1), np.zeros(len(known) + 1, int)
        for stop in range(1, len(best)):
            fits = best[:stop] + self._fit(weight[stop] - weight[:stop], total[stop] - total[:stop])
            start[stop] = np.argmax(fits)
            best[stop] = fits[start[stop]] - price
        ends = [len(known)]
        while ends[0]:
            ends.insert(0, int(start[ends[0]]))
        return [known[first:stop] for first, stop in pairwise(ends)]

    def misfit(self, periods: Array, fitted: Array) -> float:
        """The sum of squared standard scores around the fitted values."""
        precision = self.weights[periods] / (self.variance(periods) * self.weights[periods].sum())
        return float(precision @ (self.values[periods] - fitted) ** 2)

    def _contrasts(self, weight: Array, total: Array) -> Array:
        """Between each stretch of these sums and the next."""
        apart = self._fit(weight, total)
        together = self._fit(weight[1:] + weight[:-1], total[1:] + total[:-1])
        return np.asarray(apart[1:] + apart[:-1] - together)

    def _fit(self, weight: Array, total: Array) -> Array:
        """Twice the log likelihood of one level, but for what is the same under any partition."""
        if not self.is_share:
            return np.asarray(total**2 / weight)
        share = (total / weight).clip(0, 1)
        return np.asarray(2 * weight * (xlogy(share, share) + xlogy(1 - share, 1 - share)))
