"""The difference between two values of a metric: two models on one sample, or two groups.

Arrays have the axes (comparison, scope's column), some after an axis of the two sides.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from polars_clfeval._inference import bounds
from polars_clfeval._inference.estimates import (
    Certainty,
    Estimate,
    estimate,
    is_plain_share,
    standard_error,
)
from polars_clfeval._inference.sizes import UNIT_TABLES, class_and_rest, trials
from polars_clfeval._inference.variance import Term, variance_between
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import cell_of_rows
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.scored import MeanMetric

# With fewer rows of the rarer class than this, a difference gets no bounds and no test.
LEAST_RARE_ROWS = 5
# From this many errors on each side, Wald's bounds serve; at half of it they no longer do.
ENOUGH_ERRORS = 20


class Sides(NamedTuple):
    """What is known of the value and of the baseline, each alone."""

    value: Array
    se: Array
    fall: Array
    rise: Array
    z: Array
    freedom: Array
    widening: Array
    rows: Array
    errors: Array

    @classmethod
    def of(cls, each: Estimate, certainty: Certainty) -> "Sides":
        value, size = each.value, each.spread.size
        fall, rise = value - each.low, each.high - value
        of_size = certainty.z(size), size.freedom, size.widening, size.rows
        return cls(*np.broadcast_arrays(value, each.se, fall, rise, *of_size, each.spread.errors))

    def two_sided_p(self, statistic: Array) -> Array:
        """The less certain side sets the degrees of freedom."""
        return bounds.two_sided_p(statistic / self.widening.max(axis=0), self.freedom.min(axis=0))


@dataclass(frozen=True)
class Difference:
    """`value` less `baseline`."""

    sides: Sides
    se: Array
    low: Array
    high: Array
    p_value: Array
    method: Array

    @property
    def value(self) -> Array:
        return np.asarray(self.sides.value[0])

    @property
    def baseline(self) -> Array:
        return np.asarray(self.sides.value[1])

    def as_ratio(self) -> tuple[Array, Array, Array, Array]:
        """`value` over `baseline`, its standard error and its bounds, where neither is negative."""
        value, se, fall, rise = self.sides[:4]
        value = np.where((value >= 0).all(axis=0), value, np.nan)
        ratio, gap = value[0] / value[1], value[0] - value[1]
        shared = (se**2).sum(axis=0) - self.se**2
        variance = (se[0] ** 2 + (ratio * se[1]) ** 2 - ratio * shared).clip(0) / value[1] ** 2
        low = bounds.least_ratio(value[0], value[1], fall[0], rise[1], gap - self.low)
        high = 1 / bounds.least_ratio(value[1], value[0], fall[1], rise[0], self.high - gap)
        low, high = (np.where(np.isnan(ratio + self.low), np.nan, each) for each in (low, high))
        return ratio, np.sqrt(variance), low, high

    def only_where(self, is_known: Array) -> "Difference":
        low, high, p_value = np.where(is_known, [self.low, self.high, self.p_value], np.nan)
        return replace(self, low=low, high=high, p_value=p_value)


def paired(metric: Metric, model: Term, baseline: Term, certainty: Certainty) -> Difference:
    """Two models, in each segment."""
    (obs, scope), both = model, [estimate(metric, *term, certainty) for term in (model, baseline)]
    sides = Sides(*np.stack([Sides.of(each, certainty) for each in both], axis=1))
    if _has_same_trials(metric, obs, scope) and is_plain_share(metric, obs, scope, certainty):
        return _of_plain_pairs(metric, model, baseline, sides)
    se, method, _ = standard_error(metric, [model, baseline], certainty)
    se = np.where(np.isfinite(sides.se.sum(axis=0)), se, np.nan)
    if isinstance(metric, CountMetric) and not metric.has_odds_scale:
        # The baseline's design effect stays put while the model loses rows.
        row = np.maximum(*(e.spread.one_row for e in both)) * both[1].spread.design_effect
        is_share = trials(metric, obs, scope) is not None
        found = _of_counts(sides, se, row, 1 / row if is_share else np.full(row.shape, np.inf))
        found = replace(found, method=method) if certainty.is_resampled(metric) else found
    else:
        found = _from_sides(sides, se, method, is_thin=not metric.has_influence)
    return _within_span(found, metric, model).only_where(
        _has_enough_rows(metric, obs, scope, sides)
    )


def unpaired(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, certainty: Certainty
) -> Difference:
    """The segments `pairs[0]` against the segments `pairs[1]`."""
    each = estimate(metric, obs, scope, certainty)
    alone = Sides.of(each, certainty)
    sides = Sides(*(field[pairs] for field in alone))
    se, is_share = np.hypot(*sides.se), trials(metric, obs, scope) is not None
    if obs.cluster is not None:  # A cluster may have rows on both sides.
        se = np.where(
            np.isnan(se), np.nan, _error_under_clusters(metric, obs, scope, pairs, certainty)
        )
    is_thin = is_share or not metric.has_influence
    found = _from_sides(
        sides, se, each.method[pairs[0]], is_thin, are_paired=obs.cluster is not None
    )
    if is_plain_share(metric, obs, scope, certainty):
        # Those bounds are Newcombe's (1998) method 10. Beside them, the test that pools the shares.
        gap, rows = found.value - found.baseline, sides.rows
        pooled = (sides.value * rows).sum(axis=0) / rows.sum(axis=0)
        z = np.where(gap == 0, 0.0, gap / np.sqrt(pooled * (1 - pooled) * (1 / rows).sum(axis=0)))
        p_value = np.where(np.isnan(se), np.nan, bounds.two_sided_p(z))
        found = replace(found, p_value=p_value, method=np.full(gap.shape, "newcombe"))
    has_enough = _has_enough_rows(metric, obs, scope, Sides(*np.array(alone)[:, None]))
    found = _within_span(found, metric, Term(obs, scope))
    return found.only_where(has_enough[pairs[0]] & has_enough[pairs[1]])


def _error_under_clusters(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, certainty: Certainty
) -> Array:
    if not certainty.is_resampled(metric):
        return np.asarray(np.sqrt(variance_between(metric, obs, scope, pairs)))
    segments, se = obs.segment_rows(), np.empty((pairs.shape[1], scope.width))
    for i, pair in enumerate(pairs.T):
        terms = [Term(obs.take(segments[side]).grouped(None), scope) for side in pair]
        se[i] = standard_error(metric, terms, certainty)[0][0]
    return se


def _has_same_trials(metric: Metric, obs: Observations, scope: Scope) -> bool:
    """Whether it is a share of rows that the truth alone picks, as recall is and precision not."""
    if not isinstance(metric, CountMetric) or metric.trials is None:
        return False
    tp, fp, fn, tn = metric.trials(UNIT_TABLES)
    return bool(tp == fn and fp == tn) and trials(metric, obs, scope) is not None


def _has_enough_rows(metric: Metric, obs: Observations, scope: Scope, sides: Sides) -> Array:
    """Means and shares of fixed trials need no rule, as their bounds hold for any number."""
    if isinstance(metric, MeanMetric) or _has_same_trials(metric, obs, scope):
        return np.ones(sides.rows.shape[1:], bool)
    if scope.is_averaged:
        return np.asarray(sides.rows.min(axis=0) >= LEAST_RARE_ROWS)
    own, rest = np.moveaxis(class_and_rest(obs.unweighted(), scope), -1, 0)
    return np.asarray((own >= LEAST_RARE_ROWS) & ((rest >= LEAST_RARE_ROWS) | (rest == 0)))


def _within_span(found: Difference, metric: Metric, term: Term) -> Difference:
    low, high = metric.limits(*term)
    span = high - low
    return replace(found, low=found.low.clip(-span, span), high=found.high.clip(-span, span))


def _from_sides(
    sides: Sides, se: Array, method: Array, is_thin: bool, are_paired: bool = True
) -> Difference:
    """Wald's bounds, or in thin samples each side's own, combined (Zou and Donner, 2008)."""
    gap, z, apart = sides.value[0] - sides.value[1], sides.z.max(axis=0), np.hypot(*sides.se)
    combined = np.array(
        [np.hypot(sides.fall[0], sides.rise[1]), np.hypot(sides.rise[0], sides.fall[1])]
    )
    # The part of the two errors that pairing leaves.
    left = np.where(bounds.is_flat(sides.value[0], apart), 1.0, se / apart)
    thinness = 1.0 if is_thin else (2 - 2 * sides.errors.min(axis=0) / ENOUGH_ERRORS).clip(0, 1)
    reach = thinness * left * combined + (1 - thinness) * z * se
    if are_paired:  # Models that agree on every row seen may still differ on one.
        reach = np.maximum(reach, combined / np.sqrt(sides.rows.min(axis=0).clip(1)))
    reach = np.where(np.isfinite(gap), reach, np.nan)
    return _tested(sides, se, reach, gap / np.where(gap > 0, *reach) * z, method)


def _of_counts(sides: Sides, se: Array, row: Array, pairs: Array) -> Difference:
    """Tango's bounds, for the wins and losses of size `row` that would give this gap and error."""
    gap, z = sides.value[0] - sides.value[1], sides.z.max(axis=0)
    changed = np.minimum((se / row) ** 2 + (gap / row) ** 2 / pairs, pairs)
    lead = (gap / row).clip(-changed, changed)
    wins, losses = (changed + lead) / 2, (changed - lead) / 2
    reach = np.array(
        [bounds.tango_reach(*each, pairs, z) for each in ((wins, losses), (losses, wins))]
    )
    if_equal = bounds.tango_variance(wins, losses, pairs, (lead - gap / row).clip(-pairs, pairs))
    statistic = np.where(gap == 0, 0.0, gap / row / np.sqrt(if_equal))
    return _tested(sides, se, reach * row, statistic, np.full(gap.shape, "tango"))


def _tested(sides: Sides, se: Array, reach: Array, statistic: Array, method: Array) -> Difference:
    """`reach` is how far the bounds lie below and above the gap. `statistic` is like a z."""
    gap = sides.value[0] - sides.value[1]
    p_value = np.where(np.isnan(reach.sum(axis=0)), np.nan, sides.two_sided_p(statistic))
    return Difference(sides, se, gap - reach[0], gap + reach[1], p_value, method)


def _of_plain_pairs(metric: Metric, model: Term, baseline: Term, sides: Sides) -> Difference:
    """Tango's bounds and McNemar's exact test, from the rows that one model alone counts."""
    obs, tallies = model.obs, []
    for ours, theirs in zip(model.scope.columns(), baseline.scope.columns(), strict=True):
        hit, also_hit = _is_hit(metric, obs, ours), _is_hit(metric, baseline.obs, theirs)
        tallies.append([obs.total(hit & ~also_hit), obs.total(also_hit & ~hit)])
    wins, losses = np.stack(tallies, axis=-1)
    rows = np.where(np.isnan(sides.se.sum(axis=0)), np.nan, sides.rows[0])
    se = np.sqrt(wins + losses - (wins - losses) ** 2 / rows) / rows
    found = _of_counts(sides, se, 1 / rows, rows)
    return replace(
        found, p_value=np.where(np.isnan(rows), np.nan, bounds.sign_test_p(wins, losses))
    )


def _is_hit(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Which rows add to the share."""
    counts_cell = cast(CountMetric, metric).formula(UNIT_TABLES) == 1
    if scope.is_averaged:
        return np.asarray(obs.is_right() == counts_cell[0])
    return np.asarray(counts_cell[cell_of_rows(obs, int(scope.classes[0]))])
