"""Weighted kappa, which needs the distances between classes as well as their counts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import class_counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.count_formulas import kappa, of_two_classes
from polars_clfeval._metrics.counted import CountMetric


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedKappa(CountMetric):
    """Cohen (1968): one minus the mean distance of prediction from truth over that by chance."""

    power: int
    needs_counts_alone: ClassVar[bool] = False

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or obs.pred is None or obs.n_classes <= 2:
            return super().values(obs, scope)
        counts = class_counts(obs, np.arange(obs.n_classes))
        by_chance = (counts.positives * self._distances_to(counts.called, obs)).sum(axis=-1)
        kappa = 1 - obs.total(self._errors(obs)) * obs.total() / by_chance
        undefined = np.nan if scope.zero_division is None else scope.zero_division
        has_two_classes = np.count_nonzero(counts.positives + counts.called, axis=-1) > 1
        return np.where(has_two_classes, kappa, undefined)[..., None]

    def influence(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or obs.pred is None or obs.n_classes <= 2:
            return super().influence(obs, scope)
        counts, errors = class_counts(obs, np.arange(obs.n_classes)), self._errors(obs)
        to_called = self._distances_to(counts.called, obs)
        to_true = self._distances_to(counts.positives, obs)
        by_chance = obs.per_row((counts.positives * to_called).sum(axis=-1))
        observed, n = obs.per_row(obs.total(errors)), obs.per_row(obs.total())
        more_by_chance = (
            to_called.ravel()[obs.within_segment(obs.truth, obs.n_classes)]
            + to_true.ravel()[obs.within_segment(obs.pred, obs.n_classes)]
        )
        return np.asarray(
            (observed * (n * more_by_chance / by_chance - 1) - errors * n) / by_chance
        )

    def _errors(self, obs: Observations) -> Array:
        position = _positions(obs.classes)
        return np.asarray(np.abs(position[obs.truth] - position[obs.pred]) ** self.power)

    def _distances_to(self, mass: Array, obs: Observations) -> Array:
        """Each class's summed distance to `mass`, without a table of classes by classes."""
        position = _positions(obs.classes)
        total = mass.sum(axis=-1, keepdims=True)
        x = position - (mass * position).sum(axis=-1, keepdims=True) / total
        if self.power == 2:
            return np.asarray(total * x**2 + (mass * x**2).sum(axis=-1, keepdims=True))
        order = np.argsort(position)
        below, moment = (v[..., order].cumsum(-1)[..., order.argsort()] for v in (mass, mass * x))
        return np.asarray(x * (2 * below - total) - 2 * moment)


def weighted_kappa(name: str, power: int) -> WeightedKappa:
    # Between two classes every error has the same distance, which is the plain kappa.
    return WeightedKappa(
        name=name, power=power, formula=of_two_classes(kappa), overall=kappa, range=(-1.0, 1.0)
    )


def _positions(classes: pl.Series) -> Array:
    if classes.dtype.is_numeric():
        return classes.cast(pl.Float64).to_numpy()
    return np.arange(len(classes), dtype=np.float64)
