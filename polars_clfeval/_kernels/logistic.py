"""Logistic recalibration of one score, by Newton's method in all segments at once.

Parameters have the axes (..., segment), where a leading axis holds resamples.
"""

from typing import NamedTuple

import numpy as np

from polars_clfeval._kernels.arrays import Array, Runs, blocks, gather
from polars_clfeval._kernels.observations import Observations

MAX_STEPS = 100
TOLERANCE = 1e-7  # The error after a Newton step is about the square of that step.


class Sums(NamedTuple):
    """The gradient of the log likelihood and its negative Hessian. `x` is the logit of a score."""

    residual: Array
    residual_x: Array
    spread: Array
    spread_x: Array
    spread_xx: Array

    def solve(self, residual: Array, residual_x: Array, has_slope: bool) -> tuple[Array, Array]:
        """The change in intercept and slope that these residuals call for."""
        if not has_slope:
            return residual / self.spread, 0.0 * residual
        middle = self.spread_x / self.spread
        slope = (residual_x - middle * residual) / (self.spread_xx - middle * self.spread_x)
        return residual / self.spread - middle * slope, slope


class Rows(NamedTuple):
    """The rows in order of segment, so that sums need no scattering."""

    segments: Runs
    order: Array | None
    logit: Array
    is_true: Array


class Fit(NamedTuple):
    """logit P(y) = intercept + slope · logit p. NaN where no finite fit exists."""

    intercept: Array
    slope: Array
    sums: Sums


def recalibration(obs: Observations, label: int, has_slope: bool) -> Fit:
    """Without `has_slope`, the slope stays 1."""
    return obs.sums.get_or(("logistic", label, has_slope), lambda: _fit(obs, label, has_slope))


def influence(obs: Observations, label: int, has_slope: bool) -> Array:
    """The derivative by each row's mass of the slope, or else of the intercept."""
    fit, logit = recalibration(obs, label, has_slope), _logit(obs.scores[label])
    residual = obs.is_true(label) - _expit(
        obs.per_row(fit.intercept) + obs.per_row(fit.slope) * logit
    )
    per_row = Sums(*map(obs.per_row, fit.sums))
    return per_row.solve(residual, residual * logit, has_slope)[has_slope]


def _logit(p: Array) -> Array:
    p = p.astype(np.float64, copy=False)
    return np.asarray(np.log(p / (1 - p)))


def _expit(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit)))


def _rows(obs: Observations, label: int) -> Rows:
    segments = Runs.of_lengths(obs.with_mass(None).total().astype(np.int64))
    logit, is_true = _logit(obs.scores[label]), obs.is_true(label)
    if obs.segment is None:
        return Rows(segments, None, logit, is_true)
    narrow = obs.segment.astype(np.min_scalar_type(obs.n_segments))  # These sort by counting.
    order = np.argsort(narrow, kind="stable")
    return Rows(segments, order, gather(logit, order), gather(is_true, order))


def _fit(obs: Observations, label: int, has_slope: bool) -> Fit:
    rows = obs.layouts.get_or(("logits", label), lambda: _rows(obs, label))
    mass = obs.mass if obs.mass is None or rows.order is None else gather(obs.mass, rows.order)
    exists = _has_finite_fit(rows, mass, has_slope)
    # Starting from a flat line, Newton's method does not overshoot as it can from slope 1.
    rate = obs.total(obs.is_true(label)) / obs.total()
    start = (
        _logit(rate)
        if has_slope
        else _logit(rate) - _logit(obs.total(obs.scores[label]) / obs.total())
    )
    intercept = np.where(exists, start, np.nan)
    slope = np.where(exists, float(not has_slope), np.nan)
    furthest = rows.segments.max(np.abs(rows.logit))
    for step in range(MAX_STEPS):
        sums = _sums(rows, mass, intercept, slope)
        by_intercept, by_slope = sums.solve(sums.residual, sums.residual_x, has_slope)
        size = np.abs(by_intercept) + np.abs(by_slope) * furthest
        # The line may move only so far at once, as the likelihood is flat far from its top.
        brake = np.minimum(1, (2 + np.abs(slope) * furthest * has_slope + step) / size)
        intercept, slope = intercept + brake * by_intercept, slope + brake * by_slope
        if not (is_moving := size > TOLERANCE * (1 + np.abs(slope) * furthest)).any():
            break
    return Fit(np.where(is_moving, np.nan, intercept), np.where(is_moving, np.nan, slope), sums)


def _has_finite_fit(rows: Rows, mass: Array | None, has_slope: bool) -> Array:
    """Both classes must occur, and for a slope each must score above some row of the other."""
    is_there = True if mass is None else mass > 0
    sides = rows.is_true & is_there, ~rows.is_true & is_there
    highest, negated_lowest = (
        [rows.segments.max(np.where(side, sign * rows.logit, -np.inf)) for side in sides]
        for sign in (1, -1)
    )
    has_both = np.isfinite(highest[0] + highest[1]) & (rows.segments.lengths > 0)
    overlap = (highest[0] > -negated_lowest[1]) & (highest[1] > -negated_lowest[0])
    return np.asarray(has_both & (overlap | (not has_slope)))


def _sums(rows: Rows, mass: Array | None, intercept: Array, slope: Array) -> Sums:
    """Block by block, so that the temporaries stay in the cache. Threads would only contend."""
    offsets = rows.segments.offsets

    def of_block(block: slice) -> tuple[slice, Array]:
        first, stop = offsets.searchsorted([block.start + 1, block.stop])
        own = slice(first - 1, stop)
        runs = Runs(offsets[first - 1 : stop + 1].clip(block.start, block.stop) - block.start)
        x = rows.logit[block]
        chance = _expit(runs.spread(intercept[..., own]) + runs.spread(slope[..., own]) * x)
        residual, spread = rows.is_true[block] - chance, chance * (1 - chance)
        if mass is not None:
            residual, spread = residual * mass[..., block], spread * mass[..., block]
        terms = residual, residual * x, spread, spread * x, spread * x**2
        return own, np.array([runs.sum(term) for term in terms])

    totals = np.zeros((5, *intercept.shape))
    for own, sums in map(of_block, blocks(len(rows.logit))):
        totals[..., own] += sums
    return Sums(*totals)
