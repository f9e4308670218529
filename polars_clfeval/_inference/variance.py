"""Variance by linearisation: a metric moves as the sum of its rows' influences does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_clfeval._kernels.arrays import Array, compact, group_sum
from polars_clfeval._kernels.counts import Counts, class_counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import steps
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric, gradient
from polars_clfeval._metrics.ranked import RankMetric


class Term(NamedTuple):
    """One value per segment. Of two terms the second is subtracted.

    Without clusters, two terms are two models on the same rows.
    """

    obs: Observations
    scope: Scope


def linearised_variance(metric: Metric, terms: Sequence[Term]) -> Array:
    """The variance with the axes (segment, scope's column)."""
    obs, scope = terms[0]
    if len(terms) == 1 and not scope.is_averaged and obs.cluster is None:
        if isinstance(metric, CountMetric):
            counts, squares = (class_counts(each, scope.classes) for each in (obs, obs.squared()))
            return of_cells(metric, counts, squares, obs.unweighted().total()[:, None])
        if isinstance(metric, RankMetric) and obs.weight is None:
            return np.stack([_of_steps(metric, obs, c) for c in scope.classes.tolist()], axis=-1)
    variances = []
    for scopes in zip(*(term.scope.columns() for term in terms), strict=True):
        influences = [metric.influence(t.obs, s) for t, s in zip(terms, scopes, strict=True)]
        if obs.cluster is not None:
            variances.append(_of_clusters([term.obs for term in terms], influences))
        else:
            influence = influences[0] - influences[1] if len(terms) == 2 else influences[0]
            variances.append(_of_rows(obs, influence, *_strata(metric, obs, scopes[0])))
    return np.stack(variances, axis=-1)


def of_cells(metric: CountMetric, counts: Counts, squares: Counts, rows: Array) -> Array:
    """The rows of a cell share their influence, so four sums of squared weights suffice."""
    slopes = np.array(gradient(metric.formula, counts))
    scatter = (slopes**2 * squares).sum(axis=0) - (slopes * counts).sum(axis=0) ** 2 / rows
    return _unbiased(np.maximum(scatter, 0), rows)


def _of_steps(metric: RankMetric, obs: Observations, label: int) -> Array:
    """A class's rows share their influence from one step to the next, so none need be ranked."""
    variance = np.zeros(obs.n_segments)
    if metric.slopes is None or label not in obs.scores:
        return variance + np.nan
    points = steps(obs, label).outline()
    slopes, segments = metric.slopes(points, metric.of_class(obs, label)), points.segments
    for slope, counts in zip(slopes, (points.tp, points.fp), strict=True):
        tied, rows = np.diff(counts, prepend=0), counts[segments.last]
        scatter = segments.sum(np.where(tied > 0, tied * slope**2, 0.0))
        variance += _unbiased(scatter, rows)
    return variance


def _unbiased(scatter: Array, rows: Array) -> Array:
    return np.where(rows == 1, np.nan, scatter * rows / (rows - 1))


def count_clusters(samples: Sequence[Observations]) -> Array:
    """How many distinct clusters each segment has, over all the samples."""
    segment, _ = _clusters(samples)
    return group_sum(segment, samples[0].n_segments)


def _strata(metric: Metric, obs: Observations, scope: Scope) -> tuple[Array, int]:
    """DeLong's variance corrects each class by its own number of rows."""
    if not metric.is_ranking or scope.average == "micro":
        return np.zeros(len(obs), np.int8), 1
    if scope.is_averaged:
        return obs.truth, obs.n_classes
    return np.asarray(obs.truth == scope.classes[0]).view(np.int8), 2


def _of_rows(obs: Observations, influence: Array, stratum: Array, n_strata: int) -> Array:
    """Overwrites `influence`."""
    plain = obs.unweighted()
    if obs.weight is not None:
        influence *= obs.weight
    influence -= obs.per_row(plain.total(influence) / plain.total())
    cells, span = obs.within_segment(stratum, n_strata), obs.n_segments * n_strata
    rows = group_sum(cells, span, obs.count)
    scatter = group_sum(cells, span, plain.weigh(np.square(influence, out=influence)))
    return np.asarray(_unbiased(scatter, rows).reshape(-1, n_strata).sum(axis=-1))


def _clusters(samples: Sequence[Observations]) -> tuple[Array, Array]:
    """The segment of each cluster, and the cluster of each row of the samples in turn."""
    codes = [obs.cluster for obs in samples if obs.cluster is not None]
    span = 1 + max(int(each.max(initial=0)) for each in codes)
    cells = [obs.within_segment(each, span) for obs, each in zip(samples, codes, strict=True)]
    used, of_rows = compact(np.concatenate(cells), samples[0].n_segments * span)
    return used // span, of_rows


def _of_clusters(samples: Sequence[Observations], influences: Sequence[Array]) -> Array:
    segment, of_rows = _clusters(samples)
    n_segments = samples[0].n_segments
    weighed = [
        sign * (influence if obs.mass is None else influence * obs.mass)
        for sign, obs, influence in zip((1, -1), samples, influences, strict=False)
    ]
    totals = group_sum(of_rows, len(segment), np.concatenate(weighed))
    clusters = group_sum(segment, n_segments)
    totals -= (group_sum(segment, n_segments, totals) / clusters)[segment]
    return _unbiased(group_sum(segment, n_segments, totals**2), clusters)
