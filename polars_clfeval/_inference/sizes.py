"""How many independent rows a value rests on.

Results have the axes (segment, scope's column). Sizes have a third: the groups of rows that the
value depends on, which are a share's trials, a class and the rest, or all classes.
"""

from collections.abc import Sequence

import numpy as np

from polars_clfeval._inference.variance import count_clusters
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import class_counts, class_support
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.scored import MeanMetric


def freedom(samples: Sequence[Observations]) -> Array:
    """Student's degrees of freedom, which matter only where clusters are few."""
    if samples[0].cluster is None:
        return np.full((samples[0].n_segments, 1), np.inf)
    clusters = count_clusters(samples)[:, None]
    return np.where(clusters > 1, clusters - 1, np.nan)


def effective_rows(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Kish's effective number of a share's trials, or else of the rarer side's rows."""
    sizes = _sizes(metric, obs, scope)
    effective = sizes if obs.weight is None else sizes**2 / _sizes(metric, obs.squared(), scope)
    rarest = np.where(sizes > 0, effective, np.inf).min(axis=-1, initial=np.inf)
    other_groups = np.maximum(np.count_nonzero(sizes, axis=-1) - 1, 1)
    # Without the class itself, no number of other rows says anything about it.
    is_absent = np.isinf(rarest) if scope.is_averaged else sizes[..., 0] == 0
    rows = np.where(is_absent, np.nan, rarest * other_groups)
    return rows if obs.cluster is None else np.minimum(rows, count_clusters([obs])[:, None])


def rests_on_one_row(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Where a class of one row, which shows nothing of its spread, carries the value."""
    plain = obs.unweighted()
    has_single = np.asarray((_sizes(metric, plain, scope) == 1).any(axis=-1))
    ranks_each_class = metric.is_ranking and scope.average != "micro"
    if scope.is_averaged and not ranks_each_class:
        # Only a macro average gives a class of one row more than that row's share.
        return np.asarray(has_single & (scope.average == "macro") | (plain.total() <= 1)[:, None])
    if trials(metric, plain, scope) is None:
        return has_single
    return np.asarray(has_single & (class_and_rest(plain, scope) == 1).any(axis=-1))


def trials(metric: Metric, obs: Observations, scope: Scope) -> Array | None:
    """The denominator, where the value is a share."""
    if not isinstance(metric, CountMetric) or metric.trials is None:
        return None
    if not scope.is_averaged:
        return np.asarray(metric.trials(class_counts(obs, scope.classes)))
    return None if metric.overall is None else obs.total()[:, None]


def class_and_rest(obs: Observations, scope: Scope) -> Array:
    support = class_support(obs)
    # The positive class may lie past the last, where the data lacks it.
    own = np.pad(support, ((0, 0), (0, 1)))[:, scope.classes]
    rest = np.maximum(support.sum(axis=-1, keepdims=True) - own, 0)
    return np.stack([own, rest], axis=-1)


def _sizes(metric: Metric, obs: Observations, scope: Scope) -> Array:
    if (denominator := trials(metric, obs, scope)) is not None:
        return denominator[..., None]
    if isinstance(metric, MeanMetric):
        return obs.total()[:, None, None].repeat(scope.width, axis=1)
    return class_support(obs)[:, None] if scope.is_averaged else class_and_rest(obs, scope)
