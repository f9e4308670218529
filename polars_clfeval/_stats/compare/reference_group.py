"""Which group the others are held to, under baseline="best" and in an audit."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import Runs
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._numbers import UNIT_TABLES, Array

# A group with fewer cases, and also a smaller share of them, is too easily the best by luck.
LEAST_CASES, LEAST_SHARE = 100, 0.02


def reference_groups(merit: Array, cases: Array, is_stated: Array, segments: Runs) -> Array:
    """For each group, the number of its segment's reference. Arrays have a value per group.

    Where all of a segment's groups are small, it is the best of those.
    """
    segment = segments.numbers()
    is_large = (cases >= LEAST_CASES) | (cases >= LEAST_SHARE * segments.sum(cases)[segment])
    ranked = np.lexsort([-merit, ~is_large, np.isnan(merit), ~is_stated, segment])
    return np.asarray(ranked[segments.first][segment])


def are_stated(keys: Iterable[pl.Series]) -> Array:
    """For each group, whether none of its keys is null or NaN."""
    known = (key.fill_nan(None) if key.dtype.is_float() else key for key in keys)
    return np.asarray(np.all([key.is_not_null() for key in known], axis=0))


def cases_in_value(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """How many cases each segment's value rests on. Those of a share are its trials."""
    if isinstance(metric, CountMetric) and metric.share and not scope.is_averaged:
        is_trial = metric.share.trials(UNIT_TABLES) == 1
        obs = obs.take(is_trial[obs.predictions.outcomes(int(scope.classes[0]))])
    # A case counts once, however many rows it has.
    case = obs.case if obs.cluster is None else obs.cluster
    return obs.unweighted().total() if case is None else obs.n_distinct(case)
