"""The difference between two values of a metric: two models on one sample, or two groups."""

from dataclasses import dataclass, replace

import numpy as np

from polars_clfeval._inference import bounds
from polars_clfeval._inference.estimates import (
    Certainty,
    Estimate,
    estimate,
    is_plain_share,
    standard_error,
)
from polars_clfeval._inference.sizes import effective_rows, freedom_of, rests_on_one_row
from polars_clfeval._inference.variance import Term, variance_between
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import cell_of_rows
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.count_formulas import ACCURACY
from polars_clfeval._metrics.counted import CountMetric


@dataclass(frozen=True)
class Difference:
    """`value` less `baseline`, in arrays with the axes (comparison, scope's column)."""

    value: Array
    baseline: Array
    se: Array
    low: Array
    high: Array
    p_value: Array
    method: Array


def paired(metric: Metric, model: Term, baseline: Term, certainty: Certainty) -> Difference:
    """Two models, in each segment."""
    obs, scope = model
    is_accuracy = isinstance(metric, CountMetric) and metric.formula is ACCURACY.formula
    if is_accuracy and is_plain_share(metric, obs, scope, certainty):
        return _mcnemar(model, baseline, certainty)
    se, method = standard_error(metric, [model, baseline], certainty)
    se = np.where(rests_on_one_row(metric, obs, scope), np.nan, se)
    values = [metric.values(*term) for term in (model, baseline)]
    rows, limits = effective_rows(metric, obs, scope), metric.limits(obs, scope)
    degrees = freedom_of(metric, obs, scope)
    return _wald(values[0], values[1], se, method, limits, rows, degrees, certainty)


def unpaired(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, certainty: Certainty
) -> tuple[Difference, Estimate]:
    """The segments `pairs[0]` against the segments `pairs[1]`, and every segment's own estimate."""
    each = estimate(metric, obs, scope, certainty)
    value, se, rows = each.value[pairs], each.se[pairs], each.rows[pairs]
    joint, method = np.hypot(*se), each.method[pairs[0]]
    if is_plain_share(metric, obs, scope, certainty):
        # Newcombe (1998), method 10, beside the test that pools the two shares.
        below, above = value - each.low[pairs], each.high[pairs] - value
        gap, pooled = value[0] - value[1], (value * rows).sum(axis=0) / rows.sum(axis=0)
        z = np.where(gap == 0, 0.0, gap / np.sqrt(pooled * (1 - pooled) * (1 / rows).sum(axis=0)))
        low, high = gap - np.hypot(below[0], above[1]), gap + np.hypot(above[0], below[1])
        p_value = np.where(np.isnan(joint), np.nan, bounds.two_sided_p(z))
        name = np.full(gap.shape, "newcombe")
        return Difference(value[0], value[1], joint, low, high, p_value, name), each
    limits, degrees = metric.limits(obs, scope), freedom_of(metric, obs, scope)[pairs].min(axis=0)
    if obs.cluster is not None:  # A cluster may have rows on both sides.
        shared = _error_under_clusters(metric, obs, scope, pairs, certainty)
        joint = np.where(np.isnan(joint), np.nan, shared)
    # A side that is flat, such as a perfect score, is no surer than its own bounds say.
    reach = np.maximum(each.high - each.value, each.value - each.low) / certainty.z()
    doubt = np.where(bounds.is_flat(each.value, each.se), np.nan_to_num(reach), 0.0)[pairs]
    widened = np.hypot(joint, np.hypot(*doubt))
    found = _wald(value[0], value[1], widened, method, limits, rows.min(axis=0), degrees, certainty)
    return replace(found, se=joint), each


def _error_under_clusters(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, certainty: Certainty
) -> Array:
    """The standard error of each pair's difference, with the axes (pair, scope's column)."""
    if not certainty.is_resampled(metric):
        return np.asarray(np.sqrt(variance_between(metric, obs, scope, pairs)))
    segments, se = obs.segment_rows(), np.empty((pairs.shape[1], scope.width))
    for i, pair in enumerate(pairs.T):
        terms = [Term(obs.take(segments[side]).grouped(None), scope) for side in pair]
        se[i] = standard_error(metric, terms, certainty)[0][0]
    return se


def _wald(
    value: Array,
    baseline: Array,
    se: Array,
    method: Array,
    limits: bounds.Limits,
    rows: Array,
    degrees: Array,
    certainty: Certainty,
) -> Difference:
    gap, z, span = value - baseline, certainty.z(degrees), limits[1] - limits[0]
    se = np.where(np.isfinite(gap), se, np.nan)
    # Models that agree on every row seen may still differ on the share that Wilson's bound allows.
    unseen = span * bounds.wilson(np.zeros(1), rows, z)[1] / z
    spread = np.where(bounds.is_flat(value, se), unseen, se)
    low, high = ((gap + sign * z * spread).clip(-span, span) for sign in (-1, 1))
    low, high = (np.where(np.isinf(bound), np.nan, bound) for bound in (low, high))
    return Difference(
        value, baseline, se, low, high, bounds.two_sided_p(gap / spread, degrees), method
    )


def _mcnemar(model: Term, baseline: Term, certainty: Certainty) -> Difference:
    """An exact test on rows where one model alone is right. Bounds: Agresti and Min (2005)."""
    obs, tallies = model.obs, []
    for ours, theirs in zip(model.scope.columns(), baseline.scope.columns(), strict=True):
        right, also_right = _is_right(obs, ours), _is_right(baseline.obs, theirs)
        tallies.append([obs.total(right & ~also_right), obs.total(also_right & ~right)])
    wins, losses = np.stack(tallies, axis=-1)
    value, other = ACCURACY.values(*model), ACCURACY.values(*baseline)
    n = np.where(np.isnan(value - other), np.nan, obs.total()[:, None])
    n[n == 1] = np.nan

    def spread(discordant: Array, rows: Array) -> Array:
        return np.asarray(np.sqrt(discordant - (wins - losses) ** 2 / rows) / rows)

    centre, reach = (wins - losses) / (n + 2), certainty.z() * spread(wins + losses + 1, n + 2)
    low, high = (centre - reach).clip(-1, 1), (centre + reach).clip(-1, 1)
    p_value = np.where(np.isnan(n), np.nan, bounds.sign_test_p(wins, losses))
    method = np.full(value.shape, "mcnemar")
    return Difference(value, other, spread(wins + losses, n), low, high, p_value, method)


def _is_right(obs: Observations, scope: Scope) -> Array:
    if scope.is_averaged:
        return np.asarray(obs.truth == obs.pred)
    return np.asarray(cell_of_rows(obs, int(scope.classes[0])) % 3 == 0)
