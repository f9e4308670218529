"""Logistic recalibration of one score, by Newton's method in all segments at once.

Parameters have the axes (..., segment), where a leading axis holds resamples.
"""

from typing import NamedTuple

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import Runs, blocks, gather, taken
from polars_clfeval._numbers import Array

MAX_STEPS, ROUGH_FIT_ROWS = 100, 50_000
TOLERANCE = 1e-7  # The error after a Newton step is about the square of that step.


class NewtonSums(NamedTuple):
    """The gradient of the log likelihood and its negative Hessian. `x` is the logit of a score."""

    residual: Array
    residual_x: Array
    curvature: Array
    curvature_x: Array
    curvature_xx: Array

    def solve(self, residual: Array, residual_x: Array, has_slope: bool) -> tuple[Array, Array]:
        """The change in intercept and slope that these residuals call for."""
        if not has_slope:
            return residual / self.curvature, 0.0 * residual
        middle = self.curvature_x / self.curvature
        slope = (residual_x - middle * residual) / (self.curvature_xx - middle * self.curvature_x)
        return residual / self.curvature - middle * slope, slope


class SortedRows(NamedTuple):
    """The rows in order of segment, so that sums need no scattering."""

    segments: Runs
    order: Array | None
    logit: Array
    is_true: Array


class LogisticFit(NamedTuple):
    """logit P(y) = intercept + slope · logit p. NaN where no finite fit exists."""

    intercept: Array
    slope: Array
    sums: NewtonSums


def recalibration(obs: Observations, label: int, has_slope: bool) -> LogisticFit:
    """Without `has_slope`, the slope stays 1."""
    return obs.sums.get_or(("logistic", label, has_slope), lambda: _fit(obs, label, has_slope))


def influence(obs: Observations, label: int, has_slope: bool) -> Array:
    """Each row's influence on the slope, or else on the intercept."""
    fit = recalibration(obs, label, has_slope)
    logit = _logit(obs.scores[label])
    residual = obs.is_true(label) - _expit(
        obs.per_row(fit.intercept) + obs.per_row(fit.slope) * logit
    )
    per_row = NewtonSums(*map(obs.per_row, fit.sums))
    return per_row.solve(residual, residual * logit, has_slope)[has_slope]


def standard_error(obs: Observations, label: int, has_slope: bool) -> Array:
    """Of the slope, or else of the intercept, from the inverse of the information."""
    sums = recalibration(obs, label, has_slope).sums
    unit = np.full(sums.curvature.shape, float(has_slope))
    return np.asarray(np.sqrt(sums.solve(1 - unit, unit, has_slope)[has_slope]))


# SciPy's `logit` and `expit` take a third longer over a whole fit, as they lack vector code.
def _logit(chance: Array) -> Array:
    chance = chance.astype(np.float64, copy=False)
    return np.asarray(np.log(chance / (1 - chance)))


def _expit(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit)))


def _rows(obs: Observations, label: int) -> SortedRows:
    segments = Runs.from_lengths(obs.reweighted(None).total().astype(np.int64))
    logit, is_true = _logit(obs.scores[label]), obs.is_true(label)
    if obs.segment is None:
        return SortedRows(segments, None, logit, is_true)
    narrow = obs.segment.astype(np.min_scalar_type(obs.n_segments))  # These sort by counting.
    order = np.argsort(narrow, kind="stable")
    return SortedRows(segments, order, gather(logit, order), gather(is_true, order))


def _fit(obs: Observations, label: int, has_slope: bool) -> LogisticFit:
    rows = obs.layouts.get_or(("logits", label), lambda: _rows(obs, label))
    total_weight = (
        obs.total_weight
        if obs.total_weight is None or rows.order is None
        else gather(obs.total_weight, rows.order)
    )
    exists = _has_finite_fit(rows, total_weight, has_slope)
    intercept, slope = (np.where(exists, each, np.nan) for each in _start(obs, label, has_slope))
    furthest = rows.segments.max(np.abs(rows.logit))
    for step in range(MAX_STEPS):
        sums = _sums(rows, total_weight, intercept, slope)
        by_intercept, by_slope = sums.solve(sums.residual, sums.residual_x, has_slope)
        size = np.abs(by_intercept) + np.abs(by_slope) * furthest
        # The line may move only so far at once, as the likelihood is flat far from its top.
        brake = np.minimum(1, (2 + np.abs(slope) * furthest * has_slope + step) / size)
        intercept, slope = intercept + brake * by_intercept, slope + brake * by_slope
        if not (is_moving := size > TOLERANCE * (1 + np.abs(slope) * furthest)).any():
            break
    return LogisticFit(
        np.where(is_moving, np.nan, intercept), np.where(is_moving, np.nan, slope), sums
    )


def _start(obs: Observations, label: int, has_slope: bool) -> tuple[Array, Array]:
    """From a flat line, Newton's method does not overshoot as it can from slope 1."""
    rate = _logit(obs.total(obs.is_true(label)) / obs.total())
    intercept = rate if has_slope else rate - _logit(obs.total(obs.scores[label]) / obs.total())
    slope = np.full(intercept.shape, float(not has_slope))
    if (stride := len(obs) // (ROUGH_FIT_ROWS * obs.n_segments)) < 4 or intercept.ndim > 1:
        return intercept, slope
    # The fit of some rows saves most of the steps over all.
    rough = _fit(obs.take(np.arange(0, len(obs), stride)), label, has_slope)
    is_sound = np.abs(rough.intercept) + np.abs(rough.slope) < 20
    return np.where(is_sound, rough.intercept, intercept), np.where(is_sound, rough.slope, slope)


def _has_finite_fit(rows: SortedRows, total_weight: Array | None, has_slope: bool) -> Array:
    """Both classes must occur, and for a slope each must score above some row of the other."""
    if len(rows.segments) == 1 and len(rows.logit) > ROUGH_FIT_ROWS:
        # What holds of the first rows holds of all.
        first = slice(ROUGH_FIT_ROWS)
        some = SortedRows(
            Runs.from_lengths([first.stop]), None, rows.logit[first], rows.is_true[first]
        )
        if (exists := _has_finite_fit(some, taken(total_weight, first), has_slope)).all():
            return exists
    is_there = True if total_weight is None else total_weight > 0
    sides = rows.is_true & is_there, ~rows.is_true & is_there
    highest, negated_lowest = (
        [rows.segments.max(np.where(side, sign * rows.logit, -np.inf)) for side in sides]
        for sign in (1, -1)
    )
    has_both = np.isfinite(highest[0] + highest[1]) & (rows.segments.lengths > 0)
    overlap = (highest[0] > -negated_lowest[1]) & (highest[1] > -negated_lowest[0])
    return np.asarray(has_both & (overlap | (not has_slope)))


def _sums(
    rows: SortedRows, total_weight: Array | None, intercept: Array, slope: Array
) -> NewtonSums:
    """Block by block, so that the temporaries stay in the cache. Threads would only contend."""
    offsets = rows.segments.offsets

    def block_result(block: slice) -> tuple[slice, Array]:
        first, stop = offsets.searchsorted([block.start + 1, block.stop])
        own = slice(first - 1, stop)
        runs = Runs(offsets[first - 1 : stop + 1].clip(block.start, block.stop) - block.start)
        x = rows.logit[block]
        chance = _expit(runs.spread(intercept[..., own]) + runs.spread(slope[..., own]) * x)
        residual, curvature = rows.is_true[block] - chance, chance * (1 - chance)
        if total_weight is not None:
            residual = residual * total_weight[..., block]
            curvature = curvature * total_weight[..., block]
        terms = residual, residual * x, curvature, curvature * x, curvature * x**2
        return own, np.array([runs.sum(term) for term in terms])

    totals = np.zeros((5, *intercept.shape))
    for own, sums in map(block_result, blocks(len(rows.logit))):
        totals[..., own] += sums
    return NewtonSums(*totals)
