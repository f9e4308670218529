"""Variance by linearisation: a metric moves as the sum of its rows' influences does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import steps
from polars_clfeval._arrays.runs import compact, group_sum, in_threads
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric, gradient
from polars_clfeval._metrics.ranked import RankMetric
from polars_clfeval._numbers import Array, Counts


class Term(NamedTuple):
    """One value per segment. Of two terms the second is subtracted.

    Unless they are resampled as groups, two terms are two models on the same rows.
    """

    obs: Observations
    scope: Scope


def linearised_variance(metric: Metric, terms: Sequence[Term]) -> Array:
    """The variance with the axes (segment, scope's column)."""
    obs, scope = terms[0]
    if len(terms) == 1 and not scope.is_averaged and obs.cluster is None and obs.stratum is None:
        if isinstance(metric, CountMetric):
            counts, squares = (each.class_counts(scope.classes) for each in (obs, obs.squared()))
            return variance_from_counts(metric, counts, squares, obs.unweighted().total()[:, None])
        if isinstance(metric, RankMetric) and obs.weight is None:
            return np.stack(
                [_variance_from_steps(metric, obs, c) for c in scope.classes.tolist()], axis=-1
            )
    variances = []
    for scopes in zip(*(term.scope.columns() for term in terms), strict=True):
        sides = zip((term.obs for term in terms), scopes, strict=True)
        influences = in_threads(
            lambda side: metric.influence(*side), sides, len(obs) * (len(terms) > 1)
        )
        influence = influences[0] - influences[1] if len(terms) == 2 else influences[0]
        if obs.cluster is not None:
            variances.append(_variance_over_clusters(obs, influence))
        elif obs.stratum is not None:
            variances.append(_two_phase_variance(obs, influence))
        else:
            variances.append(_variance_over_rows(obs, influence, *_strata(metric, obs, scopes[0])))
    return np.stack(variances, axis=-1)


def variance_between(metric: Metric, obs: Observations, scope: Scope, pairs: Array) -> Array:
    """The variance of the segments `pairs[0]`, all distinct, less the segments `pairs[1]`.

    Two segments may share clusters. Each is read once, however many pairs it is in. The result has
    the axes (pair, scope's column).
    """
    segment, code, _ = clusters_in_use(obs)
    partner = np.full(obs.n_segments, -1)
    partner[pairs[0]] = pairs[1]
    # Each cluster's twin is its other half, in the partner of its segment.
    span = int(code.max(initial=0)) + 1
    keys, wanted = segment * span + code, partner[segment] * span + code
    twin = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    has_twin = keys[twin] == wanted

    def sums(values: Array) -> Array:
        return group_sum(segment, obs.n_segments, values)

    variances = []
    for column in scope.columns():
        own = _cluster_totals(obs, metric.influence(obs, column))
        other = np.where(has_twin, own[twin], 0.0)
        untwinned = sums(own**2)[pairs[1]] - sums(other**2)[pairs[0]]
        has_untwinned = count_clusters(obs)[pairs[1]] > sums(has_twin)[pairs[0]]
        variances.append(sums((own - other) ** 2)[pairs[0]] + untwinned.clip(0) * has_untwinned)
    return np.stack(variances, axis=-1)


def curvature_bias(metric: CountMetric, obs: Observations, scope: Scope) -> Array:
    """The bias of an average, from the noise in each class's counts: (segment, 1).

    Unlike the error, it does not shrink as classes are added, so among many small ones it matters.
    """
    if not metric.weighs_classes_alike(scope):
        return np.zeros((obs.n_segments, 1))
    counts, squares = obs.pair_counts(), obs.squared().pair_counts()
    average, bias = metric.if_moved(obs, scope), np.zeros(counts.tp.shape)
    for name, count, variance in zip(counts._fields, counts, squares, strict=True):
        step = count / 20
        up, down = (average(counts._replace(**{name: count + sign * step})) for sign in (1, -1))
        curvature = (up + down - 2 * average(counts)) / step**2
        bias += np.where(count > 0, curvature * variance / 2, 0.0)
    return obs.pairs().segments.sum(bias)[:, None]


def variance_from_counts(
    metric: CountMetric, counts: Counts, squares: Counts, rows: Array
) -> Array:
    """The rows of a count share their influence, so four sums of squared weights suffice."""
    influences = np.array(gradient(metric.formula, counts))
    scatter = (influences**2 * squares).sum(axis=0) - (influences * counts).sum(axis=0) ** 2 / rows
    return unbiased(np.maximum(scatter, 0), rows)


def _variance_from_steps(metric: RankMetric, obs: Observations, label: int) -> Array:
    """A class's rows share their influence from one step to the next, so none need be ranked."""
    variance = np.zeros(obs.n_segments)
    if metric.influence_at_points is None or label not in obs.scores:
        return variance + np.nan
    points = steps(obs, label).outline()
    influences = metric.influence_at_points(points, metric.class_value(obs, label))
    segments = points.segments
    for influence, counts in zip(influences, (points.tp, points.fp), strict=True):
        tied, rows = np.diff(counts, prepend=0), counts[segments.last]
        scatter = segments.sum(np.where(tied > 0, tied * influence**2, 0.0))
        variance += unbiased(scatter, rows)
    return variance


def unbiased(scatter: Array, rows: Array) -> Array:
    """Bessel's correction."""
    return np.where(rows == 1, np.nan, scatter * rows / (rows - 1))


def count_clusters(obs: Observations) -> Array:
    """How many distinct clusters each segment has."""
    return group_sum(clusters_in_use(obs)[0], obs.n_segments)


def _strata(metric: Metric, obs: Observations, scope: Scope) -> tuple[Array, int]:
    """DeLong's variance corrects each class by its own number of rows."""
    if (
        not metric.is_ranking
        or scope.average == "micro"
        or (scope.is_averaged and not obs.predictions.has_one_true_class)
    ):
        return np.zeros(len(obs), np.int8), 1
    if scope.is_averaged:
        return obs.one_label.truth, obs.n_classes
    return obs.is_true(scope.classes[0]).view(np.int8), 2


def _variance_over_rows(
    obs: Observations, influence: Array, stratum: Array, n_strata: int
) -> Array:
    """Overwrites `influence`."""
    plain = obs.unweighted()
    if obs.weight is not None:
        influence *= obs.weight
    influence -= obs.per_row(plain.total(influence) / plain.total())
    strata, span = obs.within_segment(stratum, n_strata), obs.n_segments * n_strata
    rows = group_sum(strata, span, obs.count)
    scatter = group_sum(strata, span, plain.weigh(np.square(influence, out=influence)))
    return np.asarray(unbiased(scatter, rows).reshape(-1, n_strata).sum(axis=-1))


def _two_phase_variance(obs: Observations, influence: Array) -> Array:
    """That of a sample with every label, and what labelling only some of each stratum adds.

    After Särndal, Swensson and Wretman (1992), section 9.3.
    """
    expansion, weight, count = (np.asarray(each) for each in (obs.expansion, obs.weight, obs.count))
    labelled, every = obs.unweighted(), obs.reweighted(count * expansion)
    own = influence * weight / expansion
    scatter = every.total((own - obs.per_row(every.total(own) / every.total())) ** 2)

    stratum = np.asarray(obs.stratum)
    strata = obs.grouped(stratum, int(stratum.max(initial=0)) + 1)
    residual = influence - strata.per_row(strata.total(influence) / strata.total())
    unsampled = (1 - 1 / expansion).clip(0)
    # A heavy row draws its stratum's mean towards itself. Of n equal ones, this is 1 − 1/n.
    total = strata.per_row(strata.total())
    shrinkage = 1 - 2 * weight / total + strata.per_row(strata.squared().total()) / total**2
    # A stratum of one label shows no spread of its own, so it gets that of all rows.
    squares = np.where(shrinkage > 1e-9, residual**2 / shrinkage, influence**2)
    return np.asarray(
        unbiased(scatter, every.total()) + labelled.total(unsampled * weight**2 * squares)
    )


def clusters_in_use(obs: Observations) -> tuple[Array, Array, Array]:
    """The segment and the cluster of each combination in use, ascending, and each row's one."""

    def find() -> tuple[Array, Array, Array]:
        codes = np.asarray(obs.cluster)
        span = 1 + int(codes.max(initial=0))
        used, of_rows = compact(obs.within_segment(codes, span), obs.n_segments * span)
        return *np.divmod(used.astype(np.int64), span), of_rows

    return obs.layouts.get_or("clusters", find)


def _cluster_totals(obs: Observations, influence: Array) -> Array:
    """From a value per row to one per segment and cluster, whose squares sum to the variance."""
    (segment, _, of_rows), clusters = clusters_in_use(obs), count_clusters(obs)
    total_weight = 1.0 if obs.total_weight is None else obs.total_weight
    totals = group_sum(of_rows, len(segment), influence * total_weight)
    totals -= (group_sum(segment, obs.n_segments, totals) / clusters)[segment]
    return np.asarray(totals * np.sqrt(unbiased(np.ones(1), clusters))[segment])


def _variance_over_clusters(obs: Observations, influence: Array) -> Array:
    return group_sum(clusters_in_use(obs)[0], obs.n_segments, _cluster_totals(obs, influence) ** 2)
