"""A fit of the reference for each group of `fit_by`, or for each segment that needs one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode_rows
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._errors import WARNING_ALPHA, DataError
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._monitoring.expected import Unlabelled
from polars_clfeval._monitoring.features import TELLING_ROWS
from polars_clfeval._monitoring.reference import Calibration
from polars_clfeval._monitoring.unlabelled import deciding_classes
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._stats.intervals import bounds

# A segment's chances must be off by this much on average to be worth a fit of its own.
NOTABLE_ERROR = 0.01
# A few scores this far outside the reference's range, in widths of it, are no accident.
FAR_OUTSIDE = 0.5


@dataclass(frozen=True)
class Keys:
    """The groups of some columns, numbered alike in the evaluated rows and in the reference."""

    levels: list[pl.Series]
    ours: Array
    theirs: Array

    @classmethod
    def read(
        cls, columns: Sequence[tuple[Column, Column]], data: pl.DataFrame, reference: pl.DataFrame
    ) -> "Keys":
        stacked = []
        for ours, theirs in columns:
            both = [data[ours.role], reference[theirs.role]]
            if both[0].dtype != both[1].dtype:
                is_number = all(each.dtype.is_numeric() for each in both)
                both = [each.cast(pl.Float64 if is_number else pl.String) for each in both]
            stacked.append(pl.concat(both).alias(ours.name))
        levels, codes = encode_rows(stacked)
        levels = [each.alias(ours.name) for each, (ours, _) in zip(levels, columns, strict=True)]
        return cls(levels, codes[: len(data)], codes[len(data) :])

    def __len__(self) -> int:
        return len(self.levels[0])

    def name(self, number: int) -> str:
        return " and ".join(f"{each.name!r} is {each[number]!r}" for each in self.levels)


@dataclass(frozen=True)
class GroupFits:
    """Each group's rows among those evaluated, with its calibration."""

    groups: Sequence[tuple[Array | slice, Observations, Calibration]]

    @classmethod
    def fit(
        cls, reference: Observations, obs: Observations, keys: Keys, pooled: Calibration | None
    ) -> "GroupFits":
        """A group of which the reference shows too little gets the `pooled` fit, or else raises."""
        groups, labels, is_pooled = [], deciding_classes(obs), np.zeros(len(obs), bool)
        ours, theirs = obs.grouped(keys.ours, len(keys)), reference.grouped(keys.theirs, len(keys))
        for number, (rows, known) in enumerate(
            zip(ours.segment_rows(), theirs.segment_rows(), strict=True)
        ):
            if len(rows):
                own, own_reference = obs.take(rows), reference.take(known)
                lacks_classes = len(np.unique(own_reference.one_label.truth)) < 2
                if (
                    pooled
                    and lacks_classes
                    and own_reference.unweighted().total().sum() < TELLING_ROWS
                ):
                    is_pooled[rows] = True
                    continue
                if lacks_classes and not pooled:
                    lack = "rows of one class alone" if len(known) else "no rows"
                    raise DataError(
                        f"`reference` has {lack} where {keys.name(number)}, so that group can get "
                        "no fit. Merge it with another in `fit_by`, or filter it out."
                    )
                groups.append((rows, own, Calibration.fit(own_reference, own, labels)))
        if pooled and is_pooled.any():
            groups.append((np.flatnonzero(is_pooled), obs.take(is_pooled), pooled))
        return cls(groups)

    @property
    def labels(self) -> list[int]:
        return list(self.groups[0][2].fits)

    def applied(self, obs: Observations) -> Unlabelled:
        chances, hedged = np.empty((2, obs.n_classes, len(obs)))
        for rows, own, calibration in self.groups:
            found = calibration.applied(own)
            chances[:, rows], hedged[:, rows] = found.chances, found.hedged
        return Unlabelled(obs, chances, hedged)

    def is_out_of_range(self, obs: Observations) -> Array:
        """For each segment, whether most of a class's scores lie where the fit knows nothing."""
        is_out, rows = np.zeros(obs.n_segments, bool), obs.unweighted()
        for label in self.labels:
            excess = np.empty(len(obs))
            for group, own, calibration in self.groups:
                excess[group] = calibration.excess(own, label)
            n_outside, half = rows.total(excess > 0), rows.total() / 2
            is_mostly = n_outside > half
            is_out |= is_mostly & (n_outside[is_mostly].sum() >= TELLING_ROWS)
            is_out |= rows.total(excess > FAR_OUTSIDE) > half
        return is_out

    def variance(self, influences: Mapping[int, Array]) -> Array:
        """The groups' fits rest on other rows, so their variances add up."""
        each = [
            calibration.variance(own, {label: values[rows] for label, values in influences.items()})
            for rows, own, calibration in self.groups
        ]
        return np.asarray(np.sum(each, axis=0))

    def optimism(self, metric: Metric, scope: Scope) -> Array:
        """For each segment, its groups' by their weight in it."""
        weights = np.array([own.total() for _, own, _ in self.groups])
        each = np.array([calibration.optimism(metric, scope) for *_, calibration in self.groups])
        return np.asarray(each @ weights / weights.sum(axis=0))


def are_calibrated_unalike(calibration: Calibration, keys: Keys) -> bool:
    """Whether one fit errs in a group of the reference that the evaluated rows have too."""
    reference = calibration.reference.grouped(keys.theirs, len(keys))
    is_evaluated = np.bincount(keys.ours, minlength=len(keys)) > 0
    n_tests = 2 * len(calibration.fits) * max(int(is_evaluated.sum()), 1)
    z = bounds.critical_value(1 - WARNING_ALPHA / 2 / n_tests)
    for label, fit in calibration.fits.items():
        chance, hedged = fit.rate[fit.of_rows], fit.hedged[fit.of_rows]
        error = reference.is_true(calibration.theirs[label]) - chance
        # A group may be off throughout, or too high at one end and too low at the other.
        for contrast in (np.ones(len(chance)), 2 * chance - 1):
            total = np.abs(reference.total(error * contrast))
            variance = reference.squared().total(hedged * (1 - hedged) * contrast**2)
            # One row's worth keeps a rare outcome from passing for a normal deviate.
            one_row = reference.squared().total() / reference.total()
            is_off = total > z * np.sqrt(variance) + z**2 / 6 * one_row
            is_off &= is_evaluated & (total > NOTABLE_ERROR * reference.total())
            if is_off.any():
                return True
    return False
