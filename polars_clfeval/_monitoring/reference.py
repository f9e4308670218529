"""What scores mean: each class's chance, as a labelled reference shows it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polars_clfeval._arrays.bins import isotonic
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._errors import DataError, listing
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._monitoring.expected import Unlabelled, class_chances
from polars_clfeval._numbers import Array

# Interpolation needs finite scores.
FAR = 1e300


@dataclass(frozen=True)
class IsotonicFit:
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
    def from_reference(cls, obs: Observations, label: int) -> "IsotonicFit":
        levels, is_true = isotonic(obs, label), obs.is_true(label)

        def sums(rows: Observations, values: Array | None = None) -> Array:
            return group_sum(levels.of_rows, len(levels.low), rows.weigh(values))

        total_weight, positives = sums(obs), sums(obs, is_true)
        one_row = total_weight / sums(obs.unweighted())
        hedged = (positives + one_row / 2) / (total_weight + one_row)
        rate = positives / total_weight
        weight = 1.0 if obs.weight is None else obs.weight
        of_rows = (is_true - rate[levels.of_rows]) * weight / total_weight[levels.of_rows]
        of_halves = (
            one_row / (total_weight + one_row) * np.sqrt((hedged**2 + (1 - hedged) ** 2) / 2)
        )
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

    reference: Observations
    fits: Mapping[int, IsotonicFit]
    # The reference's class for each of those keys.
    theirs: Mapping[int, int]

    @classmethod
    def fit(cls, reference: Observations, obs: Observations, labels: list[int]) -> "Calibration":
        theirs = _matched(obs, labels, reference)
        return cls(
            reference,
            {label: IsotonicFit.from_reference(reference, theirs[label]) for label in labels},
            theirs,
        )

    def applied(self, obs: Observations) -> Unlabelled:
        fits = self.fits.items()
        chances = {label: fit.at(obs.scores[label], fit.rate) for label, fit in fits}
        hedged = {label: fit.at(obs.scores[label], fit.hedged) for label, fit in fits}
        return Unlabelled(obs, class_chances(obs, chances), class_chances(obs, hedged))

    def excess(self, obs: Observations, label: int) -> Array:
        """How far each row's score lies outside the reference's range, in widths of that range."""
        scores, low, high = (
            _finite(obs.scores[label]),
            self.fits[label].low[0],
            self.fits[label].high[-1],
        )
        return np.asarray(np.maximum(low - scores, scores - high).clip(0) / (high - low))

    def optimism(self, metric: Metric, scope: Scope) -> float:
        """By how much the fits overrate an area on the reference itself.

        They smooth out each stretch that is ranked the wrong way round, even if by chance.
        """
        if not metric.is_ranking:
            return 0.0
        label = int(scope.classes[0])
        scope = replace(scope, classes=np.array([self.theirs.get(label, label)]))
        if scope.over is not None:
            over = [self.theirs[each] for each in scope.over.tolist() if each in self.theirs]
            scope = replace(scope, over=np.array(sorted(over), int))
        if not scope.is_averaged and label not in self.theirs:
            return 0.0
        value, _, bias = self._on_itself.expect(metric, scope)
        return float(np.nan_to_num(value + bias - metric.values(self.reference, scope)).item())

    @cached_property
    def _on_itself(self) -> Unlabelled:
        rates = {self.theirs[label]: fit.rate[fit.of_rows] for label, fit in self.fits.items()}
        chances = class_chances(self.reference, rates)
        return Unlabelled(self.reference, chances, chances)

    def variance(self, obs: Observations, influences: Mapping[int, Array]) -> Array:
        """What the noise of the fits adds to each segment's value.

        `influences` has, for some classes, the value's derivative by each row's chance of it.
        """
        from scipy.sparse import csr_array, hstack

        segment = np.zeros(len(obs), np.int8) if obs.segment is None else obs.segment
        by_levels, variance = [], np.zeros(obs.n_segments)
        labels = [label for label in self.fits if label in influences]
        for label in labels:
            fit, shape = self.fits[label], (obs.n_segments, len(self.fits[label].rate))
            level = fit.level_of(obs.scores[label])
            by_levels.append(csr_array((influences[label], (segment, level)), shape))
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

        copies = 1.0 if self.reference.count is None else np.sqrt(self.reference.count)
        return {
            label: csr_array(
                (fit.pull_of_rows * copies, fit.of_rows, np.arange(len(fit.of_rows) + 1)),
                (len(fit.of_rows), len(fit.rate)),
            )
            for label, fit in self.fits.items()
        }


def _matched(obs: Observations, labels: list[int], reference: Observations) -> dict[int, int]:
    """The reference's class for each of `labels`. The two truths may differ in dtype."""
    if len(obs.scored) == 1 and reference.positive in reference.scores:
        return {labels[0]: reference.positive or 0}
    ours, theirs = (each.classes.gather(each.scored) for each in (obs, reference))
    if len(ours) != len(theirs) or (ours.dtype == theirs.dtype and not ours.equals(theirs)):
        raise DataError(
            f"The frame scores the classes {listing(ours)}, but `reference` {listing(theirs)}."
        )
    return {label: reference.scored[obs.scored.index(label)] for label in labels}


def _finite(scores: Array) -> Array:
    return np.asarray(scores.astype(np.float64).clip(-FAR, FAR))
