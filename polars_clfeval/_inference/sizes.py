"""How many independent rows a value rests on.

Results have the axes (segment, scope's column). A value rests on groups of rows: a share's trials,
all rows for a mean, else a class and the rest, or all classes. The smallest group counts most.
"""

from typing import NamedTuple

import numpy as np

from polars_clfeval._inference import bounds
from polars_clfeval._inference.variance import clusters_of, count_clusters
from polars_clfeval._kernels.arrays import Array, Runs, compact, group_sum
from polars_clfeval._kernels.counts import (
    Counts,
    cell_of_rows,
    class_counts,
    class_support,
    own_support,
    pair_support,
    pairs_in_use,
    true_classes,
)
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.scored import MeanMetric

# One row in each cell, as four tables.
UNIT_TABLES = Counts(*np.eye(4))


class Size(NamedTuple):
    """`rows` and `clusters` are Kish's effective numbers: a sum squared over a sum of squares."""

    rows: Array
    # The same rows if all weighed alike. Infinite, it gives Student's t on `rows` less one.
    unweighted: Array
    clusters: Array | None = None
    # All of the segment's clusters, by whose number the standard error is corrected.
    n_clusters: Array | None = None

    @property
    def freedom(self) -> Array:
        """Student's degrees of freedom: infinite for independent rows of equal weight."""
        if self.clusters is not None:
            return np.where(self.clusters > 1 + 1e-9, np.maximum(self.clusters - 1, 1), np.nan)
        unevenness = 1 - self.rows / self.unweighted
        return np.where(unevenness > 1e-9, np.maximum(self.rows - 1, 1) / unevenness, np.inf)

    @property
    def widening(self) -> Array | float:
        """A large cluster draws the value towards itself, which hides part of its own error."""
        if self.clusters is None or self.n_clusters is None:
            return 1.0
        return np.asarray(np.sqrt((1 - 1 / self.n_clusters) * (1 + 1 / self.freedom)).clip(1))

    def critical(self, probability: float) -> Array:
        return bounds.critical(probability, self.freedom) * self.widening


def size_of(metric: Metric, obs: Observations, scope: Scope) -> Size:
    rows = kish_rows(metric, obs, scope)
    unweighted = rows if obs.weight is None else kish_rows(metric, _alike(obs), scope)
    if metric.has_unsure_error:
        unweighted = np.full(rows.shape, np.inf)
    if obs.cluster is None:
        return Size(rows, unweighted)
    each = [_effective_clusters(metric, obs, column) for column in scope.columns()]
    return Size(rows, unweighted, np.stack(each, axis=-1), count_clusters(obs)[:, None])


def kish_rows(metric: Metric, obs: Observations, scope: Scope) -> Array:
    runs, sizes = _sizes(metric, obs, scope)
    effective = sizes
    if obs.weight is not None:
        effective = sizes * (sizes / _sizes(metric, obs.squared(), scope)[1])
    rows = _of_groups(metric, scope, runs, np.where(sizes > 0, effective, 0.0))
    if obs.tags and scope.is_averaged:  # However many labels a row has, it is one row.
        rows = np.minimum(rows, obs.total() ** 2 / obs.squared().total())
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
    if not isinstance(metric, CountMetric) or metric.trials is None:
        return None
    if not scope.is_averaged:
        return np.asarray(metric.trials(class_counts(obs, scope.classes)))
    return None if metric.overall is None else obs.total()[:, None]


def class_and_rest(obs: Observations, scope: Scope) -> Array:
    own = own_support(obs, scope.classes)
    total = obs.total() if obs.tags else class_support(obs).sum(axis=-1)
    rest = np.maximum(total[:, None] - own, 0)
    return np.stack([own, rest], axis=-1)


def _alike(obs: Observations) -> Observations:
    return obs.unweighted().changed(weight=None)


def _sizes(metric: Metric, obs: Observations, scope: Scope) -> tuple[Runs, Array]:
    """The mass of each group, in a run for each segment and column."""
    if (denominator := trials(metric, obs, scope)) is not None:
        table = denominator[..., None]
    elif isinstance(metric, MeanMetric):
        table = metric.totals(obs, scope)[..., None]
    elif scope.is_averaged:
        pairs, support = pairs_in_use(obs), pair_support(obs)
        if not _leaves_classes_out(metric, scope):
            return pairs.segments, support
        included = support * scope.includes(pairs.classes(obs.n_classes))
        if metric.weighs_classes_alike(scope) or obs.tags:
            return pairs.segments, included
        own = pairs.segments.sum(included)
        table = np.stack([own, (pairs.segments.sum(support) - own).clip(0)], axis=-1)
    else:
        table = class_and_rest(obs, scope)
    return Runs(np.arange(0, table.size + 1, table.shape[-1])), table.ravel()


def _leaves_classes_out(metric: Metric, scope: Scope) -> bool:
    return scope.over is not None and metric.is_of_each_class


def _of_groups(metric: Metric, scope: Scope, runs: Runs, sizes: Array) -> Array:
    """One size for each run of groups. Empty groups have the size 0."""
    n_groups = runs.sum(np.where(sizes > 0, 1.0, 0.0))
    if metric.weighs_classes_alike(scope):
        # A row of the rarest class moves a mean of many classes only by its class's part.
        rarest = -runs.max(np.where(sizes > 0, -sizes, -np.inf))
        return np.where(n_groups > 0, rarest * np.maximum(n_groups - 1, 1), 0.0)
    return np.asarray(runs.sum(sizes) - runs.max(sizes) * (n_groups > 1))


def _effective_clusters(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """For a scope of one column, a value per segment."""
    segment, _, cluster_of_rows = clusters_of(obs)

    def kish(
        group: Array, n_groups: int, mass: Array | None, rows: Array | slice = slice(None)
    ) -> tuple[Runs, Array]:
        """The effective clusters of each group in use, in a run for each segment."""
        cells = cluster_of_rows[rows].astype(np.int64) * n_groups + group
        used, of_rows = compact(cells, len(segment) * n_groups)
        totals = group_sum(of_rows, len(used), None if mass is None else mass[rows])
        groups, of_cells = compact(
            segment[used // n_groups] * n_groups + used % n_groups, obs.n_segments * n_groups
        )
        shares = totals / group_sum(of_cells, len(groups), totals)[of_cells]
        runs = Runs(np.arange(obs.n_segments + 1) * n_groups).among(groups)
        return runs, np.nan_to_num(1 / group_sum(of_cells, len(groups), shares**2))

    no_groups = np.zeros(len(obs), np.int8)
    if isinstance(metric, CountMetric) and metric.trials and not scope.is_averaged:
        is_trial = metric.trials(UNIT_TABLES)[cell_of_rows(obs, int(scope.classes[0]))]
        return Runs.max(*kish(no_groups, 1, obs.weigh(is_trial)))
    of_all_rows = Runs.max(*kish(no_groups, 1, obs.mass))
    if isinstance(metric, MeanMetric) or trials(metric, obs, scope) is not None:
        return of_all_rows
    if scope.is_averaged:
        rows, classes = true_classes(obs)
        if _leaves_classes_out(metric, scope) and metric.weighs_classes_alike(scope):
            is_included = scope.includes(classes)
            rows, classes = np.arange(len(obs))[rows][is_included], classes[is_included]
        groups = kish(classes, obs.n_classes, obs.mass, rows)
    else:
        groups = kish(obs.is_true(int(scope.classes[0])), 2, obs.mass)
    return np.asarray(np.minimum(of_all_rows, _of_groups(metric, scope, *groups)))
