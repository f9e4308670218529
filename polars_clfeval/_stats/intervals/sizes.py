"""How many independent rows a value rests on.

Results have the axes (segment, scope's column). A value rests on groups of rows: a share's trials,
all rows for a mean, else a class and the rest, or all classes. The smallest group counts most.
"""

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import Runs, compact, group_sum
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.means import MeanMetric
from polars_clfeval._numbers import UNIT_TABLES, Array, effective_size
from polars_clfeval._stats.intervals.small_samples import (
    SampleSize,
    deciding_size,
    has_noisy_standard_error,
)
from polars_clfeval._stats.intervals.variance import clusters_in_use, count_clusters


def sample_size(metric: Metric, obs: Observations, scope: Scope) -> SampleSize:
    rows = kish_rows(metric, obs, scope)
    unweighted = rows if obs.weight is None else kish_rows(metric, _alike(obs), scope)
    if has_noisy_standard_error(metric):
        unweighted = np.full(rows.shape, np.inf)
    if obs.cluster is None:
        return SampleSize(rows, unweighted)
    each = [_effective_clusters(metric, obs, column) for column in scope.columns()]
    return SampleSize(rows, unweighted, np.stack(each, axis=-1), count_clusters(obs)[:, None])


def kish_rows(metric: Metric, obs: Observations, scope: Scope) -> Array:
    runs, sizes = _sizes(metric, obs, scope)
    effective = sizes
    if obs.weight is not None:
        effective = effective_size(sizes, _sizes(metric, obs.squared(), scope)[1])
    rows = deciding_size(metric, scope, runs, np.where(sizes > 0, effective, 0.0))
    if scope.is_averaged and not obs.predictions.has_one_true_class:
        rows = np.minimum(rows, obs.effective_size())  # However many labels it has, a row is one.
    # Without the class itself, no number of other rows says anything about it.
    is_absent = rows == 0 if scope.is_averaged else sizes[runs.first] == 0
    return np.where(is_absent, np.nan, rows).reshape(obs.n_segments, scope.width)


def effective_rows(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """`kish_rows`, but no more than there are clusters."""
    rows = kish_rows(metric, obs, scope)
    return rows if obs.cluster is None else np.minimum(rows, count_clusters(obs)[:, None])


def rests_on_one_row(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Where a class of one row, which shows nothing of its spread, carries the value."""
    plain = obs.unweighted()
    runs, sizes = _sizes(metric, plain, scope)
    has_single = runs.sum(np.where(sizes == 1, 1.0, 0.0)).reshape(obs.n_segments, scope.width) > 0
    ranks_each_class = metric.is_ranking and scope.average != "micro"
    if scope.is_averaged and not ranks_each_class:
        is_alone = (plain.total() <= 1)[:, None]
        return np.asarray(has_single & metric.weighs_classes_alike(scope) | is_alone)
    if trials(metric, plain, scope) is None:
        return has_single
    return np.asarray(has_single & (class_and_rest(plain, scope) == 1).any(axis=-1))


def trials(metric: Metric, obs: Observations, scope: Scope) -> Array | None:
    """The denominator, where the value is a share."""
    if not isinstance(metric, CountMetric) or metric.share is None:
        return None
    if not scope.is_averaged:
        return np.asarray(metric.share.trials(obs.class_counts(scope.classes)))
    return None if metric.overall is None else obs.total()[:, None]


def class_and_rest(obs: Observations, scope: Scope) -> Array:
    own = obs.support(scope.classes)
    # Summed alike, the total leaves no residue where one class has every row.
    total = obs.class_support().sum(axis=-1) if obs.predictions.has_one_true_class else obs.total()
    rest = np.maximum(total[:, None] - own, 0)
    return np.stack([own, rest], axis=-1)


def _alike(obs: Observations) -> Observations:
    return obs.unweighted().changed(weight=None)


def _sizes(metric: Metric, obs: Observations, scope: Scope) -> tuple[Runs, Array]:
    """The weight of each group, in a run for each segment and column."""
    if (denominator := trials(metric, obs, scope)) is not None:
        table = denominator[..., None]
    elif isinstance(metric, MeanMetric):
        table = metric.totals(obs, scope)[..., None]
    elif scope.is_averaged:
        pairs, support = obs.pairs(), obs.pair_support()
        if not _leaves_classes_out(metric, scope):
            return pairs.segments, support
        included = support * scope.includes(pairs.classes(obs.n_classes))
        if metric.weighs_classes_alike(scope) or not obs.predictions.has_one_true_class:
            return pairs.segments, included
        own = pairs.segments.sum(included)
        table = np.stack([own, (pairs.segments.sum(support) - own).clip(0)], axis=-1)
    else:
        table = class_and_rest(obs, scope)
    return Runs(np.arange(0, table.size + 1, table.shape[-1])), table.ravel()


def _leaves_classes_out(metric: Metric, scope: Scope) -> bool:
    return scope.over is not None and metric.is_of_each_class


def _effective_clusters(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """For a scope of one column, a value per segment."""
    segment, _, cluster_of_rows = clusters_in_use(obs)

    def kish(
        group: Array, n_groups: int, total_weight: Array | None, rows: Array | slice = slice(None)
    ) -> tuple[Runs, Array]:
        """The effective clusters of each group in use, in a run for each segment."""
        pairs = cluster_of_rows[rows].astype(np.int64) * n_groups + group
        used, of_rows = compact(pairs, len(segment) * n_groups)
        totals = group_sum(of_rows, len(used), None if total_weight is None else total_weight[rows])
        groups, group_of_pairs = compact(
            segment[used // n_groups] * n_groups + used % n_groups, obs.n_segments * n_groups
        )
        shares = totals / group_sum(group_of_pairs, len(groups), totals)[group_of_pairs]
        runs = Runs(np.arange(obs.n_segments + 1) * n_groups).among(groups)
        return runs, np.nan_to_num(
            effective_size(1, group_sum(group_of_pairs, len(groups), shares**2))
        )

    no_groups = np.zeros(len(obs), np.int8)
    if isinstance(metric, CountMetric) and metric.share and not scope.is_averaged:
        is_trial = metric.share.trials(UNIT_TABLES)[obs.predictions.outcomes(int(scope.classes[0]))]
        return Runs.max(*kish(no_groups, 1, obs.weigh(is_trial)))
    of_all_rows = Runs.max(*kish(no_groups, 1, obs.total_weight))
    if isinstance(metric, MeanMetric) or trials(metric, obs, scope) is not None:
        return of_all_rows
    if scope.is_averaged:
        rows, classes = obs.predictions.true_classes()
        if _leaves_classes_out(metric, scope) and metric.weighs_classes_alike(scope):
            is_included = scope.includes(classes)
            rows, classes = np.arange(len(obs))[rows][is_included], classes[is_included]
        groups = kish(classes, obs.n_classes, obs.total_weight, rows)
    else:
        groups = kish(obs.is_true(int(scope.classes[0])), 2, obs.total_weight)
    return np.asarray(np.minimum(of_all_rows, deciding_size(metric, scope, *groups)))
