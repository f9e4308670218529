"""Weighted kappa, which needs the distances between classes as well as their counts."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._errors import check_choice
from polars_clfeval._metrics.base import Metric, Scope, family
from polars_clfeval._metrics.count_formulas import kappa, two_class_formula
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._numbers import Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WeightedKappa(CountMetric):
    """Cohen (1968): one minus the mean distance of prediction from truth over that by chance."""

    power: int
    needs_counts_alone: ClassVar[bool] = False

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or obs.one_label.pred is None or obs.n_classes <= 2:
            return super().values(obs, scope)
        segments, (true, predicted) = obs.pairs().segments, _shares(obs)
        by_chance = segments.sum(true * self._distances_to(predicted, obs))
        kappa = 1 - obs.total(self._errors(obs)) / obs.total() / by_chance
        undefined = np.nan if scope.zero_division is None else scope.zero_division
        has_two_classes = segments.sum(np.where(true + predicted > 0, 1.0, 0.0)) > 1
        return np.where(has_two_classes, kappa, undefined)[..., None]

    def influence(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or obs.one_label.pred is None or obs.n_classes <= 2:
            return super().influence(obs, scope)
        pairs, shares, errors = obs.pairs(), _shares(obs), self._errors(obs)
        to_true, to_predicted = self._distances_to(shares, obs)
        by_chance = obs.per_row(pairs.segments.sum(shares[0] * to_predicted))
        observed, n = obs.per_row(obs.total(errors) / obs.total()), obs.per_row(obs.total())
        more_by_chance = to_predicted[pairs.truth] + to_true[pairs.pred]
        return np.asarray((observed * (more_by_chance / by_chance - 1) - errors) / by_chance / n)

    def _errors(self, obs: Observations) -> Array:
        position = _positions(obs)
        return np.asarray(
            np.abs(position[obs.one_label.truth] - position[obs.one_label.pred]) ** self.power
        )

    def _distances_to(self, shares: Array, obs: Observations) -> Array:
        """Each class's mean distance to `shares`, without a table of classes by classes.

        The last axis of both runs along `obs.pairs()`.
        """
        pairs, places = obs.pairs(), _positions(obs)
        segments, position = pairs.segments, places[pairs.classes(obs.n_classes)]
        x = position - segments.spread(segments.sum(shares * position))
        if self.power == 2:
            return np.asarray(x**2 + segments.spread(segments.sum(shares * x**2)))
        sums = np.array([shares, shares * x])
        if (np.diff(places) > 0).all():
            below, moment = segments.running_sum(sums)
        else:
            order = np.lexsort((position, segments.numbers()))
            sums[..., order] = segments.running_sum(sums[..., order])
            below, moment = sums
        return np.asarray(x * (2 * below - 1) - 2 * moment)


@family({"linear_kappa": "linear kappa", "quadratic_kappa": "quadratic kappa"})
def weighted_kappa(weights: Literal["linear", "quadratic"] = "quadratic") -> Metric:
    """Cohen's kappa for ordered classes. Column: `quadratic_kappa` or `linear_kappa`.

    Numbers are as far apart as their values; other classes are one step apart in `labels` order.
    """
    check_choice("weights", weights, ("linear", "quadratic"))
    # Between two classes every error has the same distance, which is the plain kappa.
    return WeightedKappa(
        name=f"{weights}_kappa",
        power=1 if weights == "linear" else 2,
        formula=two_class_formula(kappa),
        overall=kappa,
        range=(-1.0, 1.0),
        needs_order=True,
        label_set_form="refused",
    )


def _shares(obs: Observations) -> Array:
    """The true and the predicted share of its segment, with the axes (2, ..., pair in use).

    Products of shares, unlike those of weights, stay in range under any unit of weight.
    """
    pairs, true = obs.pairs(), obs.pair_support()
    predicted = group_sum(pairs.pred, true.shape[-1], obs.total_weight)
    return np.asarray(np.array([true, predicted]) / pairs.segments.spread(pairs.segments.sum(true)))


def _positions(obs: Observations) -> Array:
    """Each class's place on the scale."""
    if obs.places is not None:
        return obs.places
    if obs.classes.dtype.is_numeric():
        return obs.classes.cast(float).to_numpy()
    return np.arange(obs.n_classes, dtype=np.float64)
