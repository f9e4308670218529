"""How many independent rows a value rests on.

Results have the axes (segment, scope's column). Sizes have a run for each of those: the groups of
rows that the value depends on, which are a share's trials, a class and the rest, or all classes.
"""

import numpy as np

from polars_clfeval._inference.variance import count_clusters
from polars_clfeval._kernels.arrays import Array, Runs
from polars_clfeval._kernels.counts import class_counts, class_support, pair_support, pairs_in_use
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.ranked import RankMetric
from polars_clfeval._metrics.scored import MeanMetric


def freedom(obs: Observations) -> Array:
    """Student's degrees of freedom, which matter only where clusters are few."""
    if obs.cluster is None:
        return np.full((obs.n_segments, 1), np.inf)
    return _less_one(count_clusters(obs)[:, None])


def freedom_of(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """`freedom`, but of the clusters that hold a positive where the metric rests on those."""
    rests_on_positives = isinstance(metric, RankMetric) and metric.needs_many_positives
    if obs.cluster is None or scope.is_averaged or not rests_on_positives:
        return freedom(obs)
    holding = [count_clusters(obs.take(obs.truth == label)) for label in scope.classes]
    return _less_one(np.stack(holding, axis=-1))


def _less_one(clusters: Array) -> Array:
    return np.where(clusters > 1, clusters - 1, np.nan)


def effective_rows(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Kish's effective number of a share's trials, or else of the rarer side's rows."""
    runs, sizes = _sizes(metric, obs, scope)
    effective = sizes
    if obs.weight is not None:
        effective = sizes * (sizes / _sizes(metric, obs.squared(), scope)[1])
    rarest = -runs.max(np.where(sizes > 0, -effective, -np.inf))
    groups = runs.sum(np.where(sizes > 0, 1.0, 0.0))
    # Without the class itself, no number of other rows says anything about it.
    is_absent = groups == 0 if scope.is_averaged else sizes[runs.first] == 0
    rows = np.where(is_absent, np.nan, rarest * np.maximum(groups - 1, 1))
    rows = rows.reshape(obs.n_segments, scope.width)
    return rows if obs.cluster is None else np.minimum(rows, count_clusters(obs)[:, None])


def rests_on_one_row(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Where a class of one row, which shows nothing of its spread, carries the value."""
    plain = obs.unweighted()
    runs, sizes = _sizes(metric, plain, scope)
    has_single = runs.sum(np.where(sizes == 1, 1.0, 0.0)).reshape(obs.n_segments, scope.width) > 0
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


def _sizes(metric: Metric, obs: Observations, scope: Scope) -> tuple[Runs, Array]:
    if (denominator := trials(metric, obs, scope)) is not None:
        table = denominator[..., None]
    elif isinstance(metric, MeanMetric):
        table = obs.total()[:, None, None].repeat(scope.width, axis=1)
    elif scope.is_averaged:
        return pairs_in_use(obs).segments, pair_support(obs)
    else:
        table = class_and_rest(obs, scope)
    return Runs(np.arange(0, table.size + 1, table.shape[-1])), table.ravel()
