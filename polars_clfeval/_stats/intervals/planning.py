"""How many rows like these it takes: for bounds of some width, or to find a difference.

A sample is thought to grow by a factor. Arrays have the axes (segment or pair, scope's column).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._metrics.base import Metric
from polars_clfeval._numbers import Array
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.compare.differences import Difference
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.intervals.estimates import (
    IntervalOptions,
    VarianceParts,
    estimate,
    standard_error,
)
from polars_clfeval._stats.intervals.sizes import trials
from polars_clfeval._stats.intervals.small_samples import Pulls, SampleSize
from polars_clfeval._stats.intervals.variance import Term

POWER = 0.8
# The factors between which the search runs.
LEAST_GROWTH, MOST_GROWTH = 1e-9, 1e9


def check_target(argument: str, target: float, rows: Rows) -> None:
    check_number(argument, target, "(0, inf)")
    if rows.run:
        raise DataError(
            f"`{argument}` counts rows, and under `run` the bounds depend on the number of runs "
            "too. Ask it of one run."
        )


def with_every_label(obs: Observations) -> Observations:
    """The rows that the labelled ones stand for, as if each had its label."""
    if obs.expansion is None or obs.weight is None:
        return obs
    weight = obs.weight / obs.expansion
    return obs.changed(
        count=obs.expansion * np.asarray(obs.count),
        weight=None if np.allclose(weight, 1) else weight,
        stratum=None,
        expansion=None,
    )


@dataclass(frozen=True)
class Growth:
    """A standard error as the first segments of `obs` grow. Under `proxy`, only their labels do."""

    obs: Observations
    se: Array
    # What no number of labels takes away.
    least_se: Array
    # The most rows that each segment can have labelled.
    most_rows: Array

    def rows(self, factor: Array) -> Array:
        return self._sums(factor, lambda labelled, _: labelled)

    def se_at(self, factor: Array) -> Array:
        if self.obs.expansion is None:
            return np.asarray(self.se / np.sqrt(factor))
        # Each stratum adds N² (1/n − 1/N) times a variance, which is taken to be the same in all.
        then, now = (
            self._sums(f, lambda n, rows: rows**2 / n - rows) for f in (factor, 1 + 0 * factor)
        )
        removable = (self.se**2 - self.least_se**2).clip(0)
        return np.asarray(np.sqrt(self.se**2 + removable * (then / now - 1)))

    def _sums(self, factor: Array, term: Callable[[Array, Array], Array]) -> Array:
        """`term` takes the labels that a labelled row turns into, and the rows it stands for."""
        obs, plain = self.obs, self.obs.unweighted()
        if obs.expansion is None:
            return np.asarray(plain.total()[: len(factor), None] * factor)
        padded = np.pad(factor, ((0, obs.n_segments - len(factor)), (0, 0)), constant_values=1)
        stands_for = obs.expansion.clip(1)
        each = [
            plain.total(term(np.minimum(obs.per_row(f), stands_for), stands_for)) for f in padded.T
        ]
        return np.stack(each, axis=-1)[: len(factor)]

    def least_rows(self, suffices: Callable[[Array], Array]) -> Array:
        """By bisection on the factor's logarithm. NaN where none will do."""
        most = MOST_GROWTH if self.obs.expansion is None else self.obs.expansion.max(initial=1)
        low, high = (np.full(self.se.shape, float(end)) for end in (LEAST_GROWTH, most))
        is_within_reach = suffices(high)
        for _ in range(40):
            middle = np.sqrt(low * high)
            is_enough = suffices(middle)
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        rows = np.ceil(self.rows(high) - 1e-6).clip(2)
        return np.where(
            is_within_reach & (rows <= self.most_rows[: len(rows), None] + 1), rows, np.nan
        )


def _growth(obs: Observations, se: Array, least_se: Callable[[], Array], has_proxy: bool) -> Growth:
    most_rows = (
        with_every_label(obs).unweighted().total() if has_proxy else np.full(obs.n_segments, np.inf)
    )
    return Growth(obs, se, 0 * se if obs.expansion is None else least_se(), most_rows)


def _se_with_every_label(metric: Metric, terms: Sequence[Term], options: IntervalOptions) -> Array:
    return standard_error(metric, [Term(with_every_label(obs), s) for obs, s in terms], options)[0]


def rows_for_width(
    metric: Metric, term: Term, options: IntervalOptions, width: float, has_proxy: bool
) -> Array:
    found = estimate(metric, *term, replace(options, published=()))
    parts = found.parts
    growth = _growth(
        term.obs, found.se, lambda: _se_with_every_label(metric, [term], options), has_proxy
    )

    def width_at(factor: Array) -> Array:
        grown = _grown(parts, factor, growth.se_at(factor))
        if grown.odds is None:  # `bounds` would take a very narrow interval for none.
            return np.asarray(sum(grown.half_widths(options.z(grown.size))))
        low, high = grown.bounds(options.z(grown.size))
        return np.asarray(high - low)

    # What the bounds add for a bias shrinks as the noise does.
    for_bias = (found.high - found.low - width_at(np.ones(found.se.shape))).clip(0)
    for_bias = np.where(np.isfinite(found.high - found.low), for_bias, 0.0)
    needed = growth.least_rows(
        lambda factor: width_at(factor) + for_bias / np.sqrt(factor) <= width
    )
    return np.where(np.isnan(found.low), np.nan, needed)


def _grown(parts: VarianceParts, factor: Array, se: Array) -> VarianceParts:
    size = SampleSize(*(None if each is None else each * factor for each in parts.size))
    pulls = Pulls(parts.pulls.down / factor, parts.pulls.up / factor)
    odds = None
    if parts.odds is not None:
        centre, own_se = parts.odds
        odds = centre, np.sqrt(se**2 + (own_se**2 - parts.se**2).clip(0) / factor**2)
    return replace(parts, se=se, pulls=pulls, size=size, odds=odds)


@dataclass(frozen=True)
class Detection:
    """A true difference of `size`, to be found by a test at the level `alpha`."""

    size: float
    alpha: float
    options: IntervalOptions
    has_proxy: bool

    def rows_for_models(self, metric: Metric, terms: Sequence[Term], found: Difference) -> Array:
        (obs, scope), se = terms[0], found.se
        if trials(metric, obs, scope) is not None and obs.expansion is None:
            # Shares that differ by so much do so on at least that part of the rows.
            se = np.maximum(se, np.sqrt(self.size / found.sides.rows.min(axis=0)))
        least_se = partial(_se_with_every_label, metric, terms, self.options)
        return self._rows(_growth(obs, se, least_se, self.has_proxy), found)

    def rows_for_groups(self, metric: Metric, term: Term, pairs: Array, found: Difference) -> Array:
        """Of each group, while its baseline grows alike."""

        def least_se() -> Array:
            return np.asarray(np.hypot(*_se_with_every_label(metric, [term], self.options)[pairs]))

        return self._rows(_growth(term.obs, found.se, least_se, self.has_proxy), found)

    def _rows(self, growth: Growth, found: Difference) -> Array:
        degrees_of_freedom = found.sides.degrees_of_freedom.min(axis=0)
        # The allowance for a small sample fades as fast as the variance does.
        allowance = ((found.high - found.low) / 2 - found.sides.z.max(axis=0) * growth.se).clip(0)

        def suffices(factor: Array) -> Array:
            grown = (degrees_of_freedom + 1) * factor - 1
            z = sum(bounds.critical_value(p, grown) for p in (1 - self.alpha / 2, POWER))
            return np.asarray(z * growth.se_at(factor) + allowance / factor <= self.size)

        shows_no_spread = bounds.is_flat(found.value, growth.se)
        return np.where(shows_no_spread, np.nan, growth.least_rows(suffices))
