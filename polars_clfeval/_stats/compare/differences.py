"""The difference between two values of a metric: two models on one sample, or two groups.

Arrays have the axes (comparison, scope's column), some after an axis of the two sides.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric, Share
from polars_clfeval._metrics.means import MeanMetric
from polars_clfeval._numbers import UNIT_TABLES, Array
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.intervals.estimates import (
    Estimate,
    IntervalOptions,
    estimate,
    is_plain_share,
    standard_error,
)
from polars_clfeval._stats.intervals.sizes import class_and_rest, trials
from polars_clfeval._stats.intervals.small_samples import (
    LEAST_RARE_ROWS,
    least_paired_half_width,
    mover_weight,
    two_phase_degrees_of_freedom,
)
from polars_clfeval._stats.intervals.variance import Term, variance_between


class Marginals(NamedTuple):
    """What is known of the value and of the baseline, each alone."""

    value: Array
    se: Array
    below: Array
    above: Array
    z: Array
    degrees_of_freedom: Array
    leverage_correction: Array
    rows: Array
    n_errors: Array

    @classmethod
    def from_estimate(cls, each: Estimate, options: IntervalOptions) -> "Marginals":
        value, size = each.value, each.parts.size
        below, above = value - each.low, each.high - value
        of_size = options.z(size), size.degrees_of_freedom, size.leverage_correction, size.rows
        return cls(
            *np.broadcast_arrays(value, each.se, below, above, *of_size, each.parts.n_errors)
        )

    def with_at_most(self, degrees_of_freedom: Array, options: IntervalOptions) -> "Marginals":
        fewer = np.fmin(self.degrees_of_freedom, degrees_of_freedom)
        z = bounds.critical_value((1 + options.level) / 2, fewer)
        stretch = z / self.z
        return self._replace(
            z=z, degrees_of_freedom=fewer, below=stretch * self.below, above=stretch * self.above
        )

    def two_sided_p(self, statistic: Array) -> Array:
        """The less certain side sets the degrees of freedom."""
        return bounds.two_sided_p(
            statistic / self.leverage_correction.max(axis=0), self.degrees_of_freedom.min(axis=0)
        )


@dataclass(frozen=True)
class Difference:
    """`value` less `baseline`."""

    sides: Marginals
    se: Array
    low: Array
    high: Array
    p_value: Array
    method: str | Array
    # Under `run`: the two sides' values, with a last axis of the runs.
    each_run: Array | None = None

    @property
    def value(self) -> Array:
        return np.asarray(self.sides.value[0])

    @property
    def baseline(self) -> Array:
        return np.asarray(self.sides.value[1])

    def as_ratio(self) -> tuple[Array, Array, Array, Array]:
        """`value` over `baseline`, its standard error and its bounds, where neither is negative."""
        value, se, below, above = self.sides[:4]
        value = np.where((value >= 0).all(axis=0), value, np.nan)
        ratio, gap = value[0] / value[1], value[0] - value[1]
        shared = (se**2).sum(axis=0) - self.se**2
        variance = (se[0] ** 2 + (ratio * se[1]) ** 2 - ratio * shared).clip(0) / value[1] ** 2
        low = bounds.least_ratio(value[0], value[1], below[0], above[1], gap - self.low)
        high = 1 / bounds.least_ratio(value[1], value[0], below[1], above[0], self.high - gap)
        low, high = (np.where(np.isnan(ratio + self.low), np.nan, each) for each in (low, high))
        return ratio, np.sqrt(variance), low, high

    def only_where(self, is_known: Array) -> "Difference":
        low, high, p_value = np.where(is_known, [self.low, self.high, self.p_value], np.nan)
        return replace(self, low=low, high=high, p_value=p_value)


def paired_difference(
    metric: Metric, model: Term, baseline: Term, options: IntervalOptions
) -> Difference:
    """Two models, in each segment."""
    (obs, scope), both = model, [estimate(metric, *term, options) for term in (model, baseline)]
    sides = Marginals(*np.stack([Marginals.from_estimate(each, options) for each in both], axis=1))
    if has_same_trials(metric, obs, scope) and is_plain_share(metric, obs, scope, options):
        return _mcnemar_difference(metric, model, baseline, sides)
    se, method, _ = standard_error(metric, [model, baseline], options)
    se = np.where(np.isfinite(sides.se.sum(axis=0)), se, np.nan)
    if isinstance(metric, CountMetric) and not metric.declared().is_odds:
        # The baseline's design effect stays put while the model loses rows.
        best_to_worst = (e.parts.pulls.down + e.parts.pulls.up for e in both)
        row = np.maximum(*best_to_worst) * both[1].parts.design_effect
        if obs.stratum is not None:
            sides = sides.with_at_most(two_phase_degrees_of_freedom(se, row), options)
        is_share = trials(metric, obs, scope) is not None
        found = _tango_difference(
            sides, se, row, 1 / row if is_share else np.full(row.shape, np.inf)
        )
        found = replace(found, method=f"{method}+tango")
    else:
        found = _mover_difference(sides, se, method, is_thin=not metric.has_influence)
    return within_span(found, metric, model).only_where(_has_enough_rows(metric, obs, scope, sides))


def unpaired_difference(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, options: IntervalOptions
) -> Difference:
    """The segments `pairs[0]` against the segments `pairs[1]`."""
    each = estimate(metric, obs, scope, options)
    alone = Marginals.from_estimate(each, options)
    sides = Marginals(*(field[pairs] for field in alone))
    se, is_share = np.hypot(*sides.se), trials(metric, obs, scope) is not None
    if obs.cluster is not None:  # A cluster may have rows on both sides.
        se = np.where(np.isnan(se), np.nan, se_under_clusters(metric, obs, scope, pairs, options))
    is_thin = is_share or not metric.has_influence
    found = _mover_difference(
        sides, se, each.se_method, is_thin, are_paired=obs.cluster is not None
    )
    if is_plain_share(metric, obs, scope, options):
        # Those bounds are Newcombe's (1998) method 10. Beside them, the test that pools the shares.
        gap, rows = found.value - found.baseline, sides.rows
        pooled = (sides.value * rows).sum(axis=0) / rows.sum(axis=0)
        z = np.where(gap == 0, 0.0, gap / np.sqrt(pooled * (1 - pooled) * (1 / rows).sum(axis=0)))
        p_value = np.where(np.isnan(se), np.nan, bounds.two_sided_p(z))
        found = replace(found, p_value=p_value, method="newcombe")
    has_enough = _has_enough_rows(metric, obs, scope, Marginals(*np.array(alone)[:, None]))
    found = within_span(found, metric, Term(obs, scope))
    return found.only_where(has_enough[pairs[0]] & has_enough[pairs[1]])


def se_under_clusters(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, options: IntervalOptions
) -> Array:
    if not options.is_resampled(metric):
        return np.asarray(np.sqrt(variance_between(metric, obs, scope, pairs)))
    segments, se = obs.segment_rows(), np.empty((pairs.shape[1], scope.width))
    for i, pair in enumerate(pairs.T):
        terms = [Term(obs.take(segments[side]).grouped(None), scope) for side in pair]
        se[i] = standard_error(metric, terms, options)[0][0]
    return se


def has_same_trials(metric: Metric, obs: Observations, scope: Scope) -> bool:
    """Whether it is a share of rows that the truth alone picks, as recall is and precision not."""
    if not isinstance(metric, CountMetric) or metric.share is None:
        return False
    return metric.share.has_fixed_trials and trials(metric, obs, scope) is not None


def _has_enough_rows(metric: Metric, obs: Observations, scope: Scope, sides: Marginals) -> Array:
    """Means and shares of fixed trials need no rule, as their bounds hold for any number."""
    if isinstance(metric, MeanMetric) or has_same_trials(metric, obs, scope):
        return np.ones(sides.rows.shape[1:], bool)
    if scope.is_averaged:
        return np.asarray(sides.rows.min(axis=0) >= LEAST_RARE_ROWS)
    own, rest = np.moveaxis(class_and_rest(obs.unweighted(), scope), -1, 0)
    return np.asarray((own >= LEAST_RARE_ROWS) & ((rest >= LEAST_RARE_ROWS) | (rest == 0)))


def within_span(found: Difference, metric: Metric, term: Term) -> Difference:
    low, high = metric.limits(*term)
    span = high - low
    return replace(found, low=found.low.clip(-span, span), high=found.high.clip(-span, span))


def _mover_difference(
    sides: Marginals, se: Array, method: str, is_thin: bool, are_paired: bool = True
) -> Difference:
    """Wald's bounds, or in thin samples MOVER: each side's own, combined (Zou and Donner, 2008)."""
    gap, z, apart = sides.value[0] - sides.value[1], sides.z.max(axis=0), np.hypot(*sides.se)
    combined = np.array(
        [np.hypot(sides.below[0], sides.above[1]), np.hypot(sides.above[0], sides.below[1])]
    )
    # The part of the two errors that pairing leaves.
    left = np.where(bounds.is_flat(sides.value[0], apart), 1.0, se / apart)
    weight = 1.0 if is_thin else mover_weight(sides.n_errors.min(axis=0))
    half_width = weight * left * combined + (1 - weight) * z * se
    if are_paired:
        least = least_paired_half_width(combined, sides.rows.min(axis=0))
        half_width = np.maximum(half_width, least)
    half_width = np.where(np.isfinite(gap), half_width, np.nan)
    return _with_p_value(
        sides, se, half_width, gap / np.where(gap > 0, *half_width) * z, f"{method}+mover"
    )


def _tango_difference(sides: Marginals, se: Array, row: Array, pairs: Array) -> Difference:
    """Tango's bounds, as if rows won or lost by `row` each had made this gap and standard error."""
    gap, z = sides.value[0] - sides.value[1], sides.z.max(axis=0)
    changed = np.minimum((se / row) ** 2 + (gap / row) ** 2 / pairs, pairs)
    lead = (gap / row).clip(-changed, changed)
    wins, losses = (changed + lead) / 2, (changed - lead) / 2
    half_width = np.array(
        [bounds.tango_half_width(*each, pairs, z) for each in ((wins, losses), (losses, wins))]
    )
    if_equal = bounds.tango_variance(wins, losses, pairs, (lead - gap / row).clip(-pairs, pairs))
    statistic = np.where(gap == 0, 0.0, gap / row / np.sqrt(if_equal))
    return _with_p_value(sides, se, half_width * row, statistic, "tango")


def _with_p_value(
    sides: Marginals, se: Array, half_width: Array, statistic: Array, method: str
) -> Difference:
    """`half_width` is how far the bounds lie below and above the gap. `statistic` is like a z."""
    gap = sides.value[0] - sides.value[1]
    p_value = np.where(np.isnan(half_width.sum(axis=0)), np.nan, sides.two_sided_p(statistic))
    return Difference(sides, se, gap - half_width[0], gap + half_width[1], p_value, method)


def _mcnemar_difference(
    metric: Metric, model: Term, baseline: Term, sides: Marginals
) -> Difference:
    """Tango's bounds and McNemar's exact test, from the rows that one model alone counts."""
    obs, tallies = model.obs, []
    for ours, theirs in zip(model.scope.columns(), baseline.scope.columns(), strict=True):
        hit, also_hit = _is_hit(metric, obs, ours), _is_hit(metric, baseline.obs, theirs)
        tallies.append([obs.total(hit & ~also_hit), obs.total(also_hit & ~hit)])
    wins, losses = np.stack(tallies, axis=-1)
    rows = np.where(np.isnan(sides.se.sum(axis=0)), np.nan, sides.rows[0])
    se = np.sqrt(wins + losses - (wins - losses) ** 2 / rows) / rows
    found = _tango_difference(sides, se, 1 / rows, rows)
    return replace(
        found, p_value=np.where(np.isnan(rows), np.nan, bounds.sign_test_p(wins, losses))
    )


def _is_hit(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Which rows add to the share."""
    is_hit = cast(Share, cast(CountMetric, metric).share).hits(UNIT_TABLES) == 1
    if scope.is_averaged:
        return np.asarray(obs.predictions.is_right() == is_hit[0])
    return np.asarray(is_hit[obs.predictions.outcomes(int(scope.classes[0]))])
