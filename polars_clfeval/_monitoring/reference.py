"""What scores mean: each class's chance, as a labelled reference shows it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polars_clfeval._errors import DataError, listing
from polars_clfeval._kernels.arrays import Array, group_sum
from polars_clfeval._kernels.isotonic import isotonic
from polars_clfeval._kernels.observations import Observations

# Interpolation needs finite scores.
FAR = 1e300


@dataclass(frozen=True)
class Fit:
    """One class's isotonic fit. Arrays have a value per level, unless they are of the rows."""

    low: Array
    high: Array
    rate: Array
    # The rate after half a row more of each kind, since a level of one kind alone proves little.
    hedged: Array
    of_rows: Array
    # How far one of each row's copies moves its level's rate, and how far the two halves do.
    pull_of_rows: Array
    pull_of_halves: Array

    @classmethod
    def of(cls, obs: Observations, label: int) -> "Fit":
        levels, is_true = isotonic(obs, label), obs.truth == label

        def sums(rows: Observations, values: Array | None = None) -> Array:
            return group_sum(levels.of_rows, len(levels.low), rows.weigh(values))

        mass, positives = sums(obs), sums(obs, is_true)
        one_row = mass / sums(obs.unweighted())
        hedged, rate = (positives + one_row / 2) / (mass + one_row), positives / mass
        weight = 1.0 if obs.weight is None else obs.weight
        of_rows = (is_true - rate[levels.of_rows]) * weight / mass[levels.of_rows]
        of_halves = one_row / (mass + one_row) * np.sqrt((hedged**2 + (1 - hedged) ** 2) / 2)
        low, high = _finite(levels.low), _finite(levels.high)
        return cls(low, high, rate, hedged, levels.of_rows, of_rows, of_halves)

    def at(self, scores: Array, rates: Array) -> Array:
        """Flat within a level and beyond the ends, and straight between two levels."""
        knots = np.column_stack([self.low, self.high]).ravel()
        return np.asarray(np.interp(_finite(scores), knots, rates.repeat(2)))

    def level_of(self, scores: Array) -> Array:
        return np.asarray(((self.high[:-1] + self.low[1:]) / 2).searchsorted(scores))


@dataclass(frozen=True)
class Calibration:
    """One model's fits. Their keys are the classes of the rows that they are applied to."""

    fits: Mapping[int, Fit]
    # How many rows each of the reference's stands for.
    count: Array | None

    @classmethod
    def of(cls, reference: Observations, classes: Mapping[int, int]) -> "Calibration":
        """`classes` gives the reference's class for each one that needs a fit."""
        fits = {label: Fit.of(reference, theirs) for label, theirs in classes.items()}
        return cls(fits, reference.count)

    def doubts(self, name: str, obs: Observations) -> Iterator[str]:
        if all(len(fit.rate) == 1 for fit in self.fits.values()):
            yield (
                f"In `reference`, rows with a higher {name!r} are not more often of its class, so "
                "all rows get one chance. Check `positive`, and that higher means more positive."
            )
        for label, fit in self.fits.items():
            scores, low, high = obs.scores[label], fit.low[0], fit.high[-1]
            beyond = obs.total((scores < low) | (scores > high)).sum() / obs.total().sum()
            if beyond > 0.5:
                yield (
                    f"{beyond:.0%} of the scores in {name!r} lie outside the range of `reference`, "
                    f"{low:.4g} to {high:.4g}, and get the chance at its nearer end. Check that "
                    "both frames have one model's scores, on one scale."
                )
                return

    def variance(self, obs: Observations, slopes: Mapping[int, Array]) -> Array:
        """What the noise of the fits adds to each segment's value.

        `slopes` has, for some classes, the value's derivative by each row's chance of that class.
        """
        from scipy.sparse import csr_array, hstack

        segment = np.zeros(len(obs), np.int8) if obs.segment is None else obs.segment
        by_levels, variance = [], np.zeros(obs.n_segments)
        labels = [label for label in self.fits if label in slopes]
        for label in labels:
            fit, shape = self.fits[label], (obs.n_segments, len(self.fits[label].rate))
            level = fit.level_of(obs.scores[label])
            by_levels.append(csr_array((slopes[label], (segment, level)), shape))
            variance += by_levels[-1].power(2) @ fit.pull_of_halves**2
        # The classes' fits rest on the same rows, so their errors go together.
        by_all = hstack(by_levels, format="csr")
        pulls = hstack([self._pulls[label] for label in labels], format="csr")
        if obs.n_segments < len(labels):
            return np.asarray(variance + (pulls @ by_all.T).power(2).sum(axis=0))
        return np.asarray(variance + ((by_all @ (pulls.T @ pulls)) * by_all).sum(axis=1))

    @cached_property
    def _pulls(self) -> dict[int, Any]:
        """For each class, a sparse matrix with the axes (reference's row, level)."""
        from scipy.sparse import csr_array

        copies = 1.0 if self.count is None else np.sqrt(self.count)
        return {
            label: csr_array(
                (fit.pull_of_rows * copies, fit.of_rows, np.arange(len(fit.of_rows) + 1)),
                (len(fit.of_rows), len(fit.rate)),
            )
            for label, fit in self.fits.items()
        }


def check_classes(reference: Observations, truth: str) -> None:
    seen = reference.classes.gather(np.unique(reference.truth))
    if not len(reference):
        raise DataError("It has no rows to learn from.")
    if len(seen) == 1:
        which = f"is {listing(seen)}" if seen.count() else "is other than `positive`"
        raise DataError(
            f"{truth!r} {which} in every row, which cannot show what a score means. Pass rows of "
            "every class, or leave `reference` out to take the scores as calibrated."
        )


def _finite(scores: Array) -> Array:
    return np.asarray(scores.astype(np.float64).clip(-FAR, FAR))
