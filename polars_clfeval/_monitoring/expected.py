"""Metrics of rows whose class is left to chance: a row is a share of a row of each class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._metrics.base import Metric, Scope, class_weights
from polars_clfeval._metrics.ranked import RankMetric, average_precision
from polars_clfeval._numbers import Array

_POSITIVE = Scope("binary", np.array([1]))


class Expectation(NamedTuple):
    """`value` and `bias`, by which the realised value tends to exceed it, are per segment."""

    value: Array
    # For some classes: the influence of moving each row's weight to that class.
    influences: Mapping[int, Array]
    bias: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Unlabelled:
    obs: Observations
    # Both have the axes (class, row). Values rest on `chances`, and their noise on `hedged`.
    chances: Array
    hedged: Array

    @classmethod
    def from_scores(cls, obs: Observations, labels: list[int]) -> "Unlabelled":
        """With the scores of `labels` for their chances."""
        chances = class_chances(obs, {label: obs.scores[label] for label in labels})
        return cls(obs, chances, chances)

    def expect(self, metric: Metric, scope: Scope) -> Expectation:
        """For a scope of one column."""
        if not scope.is_averaged:
            return self._expect_for_class(metric, int(scope.classes[0]), scope.zero_division)
        if not metric.is_ranking:
            return self._expect_from_copies(metric, scope)
        if len(self.obs.scores) == 1:
            return self._expect_for_class(metric, *self.obs.scores)
        own = replace(self, obs=self.obs.only_scores(scope.over))
        return own._pooled(metric) if scope.average == "micro" else own._averaged(metric, scope)

    def _expect_from_copies(self, metric: Metric, scope: Scope) -> Expectation:
        copies, hedged = self._copies
        influences = metric.influence(hedged, scope).reshape(self.chances.shape)
        return Expectation(metric.values(copies, scope)[:, 0], dict(enumerate(influences)))

    @cached_property
    def _copies(self) -> tuple[Observations, Observations]:
        """Each row once per class, with the weight of `chances` and with that of `hedged`."""
        obs, (n_classes, n_rows) = self.obs, self.chances.shape
        scores = obs.scores if len(obs.scores) == 1 else {}
        bare = obs.changed(scores=scores, weight=None, count=None, total_weight=None)
        copies = bare.take(np.tile(np.arange(n_rows), n_classes))
        truth = np.arange(n_classes, dtype=np.min_scalar_type(-n_classes)).repeat(n_rows)
        total_weight = 1.0 if obs.total_weight is None else obs.total_weight
        predictions = replace(copies.one_label, truth=truth)
        copies = copies.changed(
            predictions=predictions, total_weight=(self.chances * total_weight).ravel()
        )
        is_hedged = self.hedged is not self.chances
        return copies, copies.reweighted(
            (self.hedged * total_weight).ravel()
        ) if is_hedged else copies

    def _expect_for_class(
        self, metric: Metric, label: int, undefined: float | None = None
    ) -> Expectation:
        # Only the one positive class is met again, by the next metric.
        alone = self._positive if label == self.obs.positive else self._against_rest(label)
        value, influences, _ = alone._expect_from_copies(
            metric, replace(_POSITIVE, zero_division=undefined)
        )
        influence = influences[1] - influences[0]
        is_precision = isinstance(metric, RankMetric) and metric.formula is average_precision
        is_biased = is_precision and label in self.obs.scores
        return Expectation(
            value, {label: influence}, alone._own_hits(influence) if is_biased else 0.0
        )

    @cached_property
    def _positive(self) -> "Unlabelled":
        return self._against_rest(self.obs.positive or 0)

    def _against_rest(self, label: int) -> "Unlabelled":
        obs = self.obs
        is_predicted = obs.is_predicted(label)
        scores = {1: obs.scores[label]} if label in obs.scores else {}
        return self._two_classes(obs, is_predicted, scores, self.chances[label], self.hedged[label])

    def _two_classes(
        self,
        obs: Observations,
        is_predicted: Array | None,
        scores: dict[int, Array],
        chance: Array,
        hedged: Array,
    ) -> "Unlabelled":
        pred = None if is_predicted is None else is_predicted.view(np.int8)
        obs = obs.as_two_classes(np.zeros(len(obs), bool), scores.get(1))
        obs = obs.changed(predictions=replace(obs.one_label, pred=pred))
        chances = np.array([1 - chance, chance])
        is_hedged = self.hedged is not self.chances
        return Unlabelled(obs, chances, np.array([1 - hedged, hedged]) if is_hedged else chances)

    def _own_hits(self, influence: Array) -> Array:
        """The bias of average precision, to the second order, for two classes.

        A row that turns out positive counts in its own precision wholly, not by its chance.
        """
        obs, copies = self.obs, self._copies[0]
        ranked = ranking(copies, 1)
        points = ranked.accumulate(copies.total_weight)
        predicted = ranked.to_rows(*[points.tp + points.fp] * 2)[: len(obs)]
        weight = 1.0 if obs.weight is None else obs.weight
        curvature = weight / predicted - weight * influence
        return np.asarray(obs.total(self.chances.prod(axis=0) * curvature) / points.positives)

    def _pooled(self, metric: Metric) -> Expectation:
        labels, pooled = list(self.obs.scores), self.obs.pooled()
        chance, hedged = self.chances[labels].ravel(), self.hedged[labels].ravel()
        both = self._two_classes(pooled, None, pooled.scores, chance, hedged)
        value, influences, bias = both._expect_for_class(metric, 1)
        each = influences[1].reshape(len(labels), len(self.obs))
        return Expectation(value, dict(zip(labels, each, strict=True)), bias)

    def _averaged(self, metric: Metric, scope: Scope) -> Expectation:
        obs, labels = self.obs, list(self.obs.scores)
        each = [self._expect_for_class(metric, label) for label in labels]
        support = np.array([obs.total(self.chances[label]) for label in labels])
        weights = class_weights(support, scope.average)
        shares = weights / weights.sum(axis=0)

        def part(share: Array, values: Array | float) -> Array:
            return np.where(share == 0, 0.0, share * values)

        value, bias, influences = np.zeros(obs.n_segments), np.zeros(obs.n_segments), {}
        for share, own in zip(shares, each, strict=True):
            value, bias = value + part(share, own.value), bias + part(share, own.bias)
        for label, share, own in zip(labels, shares, each, strict=True):
            influences[label] = part(obs.per_row(share), own.influences[label])
            if scope.average == "weighted":  # A row also shifts the average towards its class.
                influences[label] += obs.per_row(
                    np.nan_to_num((own.value - value) / support.sum(axis=0))
                )
        return Expectation(value, influences, bias)

    def centred(self, influences: Mapping[int, Array]) -> tuple[Array, Array]:
        """The influences less each row's mean one, and their chances, with the axes (outcome, row).

        The outcomes are the classes of `influences`, and then any other class.
        """
        chances = self.hedged[list(influences)]
        chances = np.vstack([chances, (1 - chances.sum(axis=0)).clip(0)])
        each = np.array([*influences.values(), np.zeros(len(self.obs))])
        return each - (chances * each).sum(axis=0), chances


def class_chances(obs: Observations, of_some: Mapping[int, Array]) -> Array:
    """Chances that sum to 1, with the axes (class, row). A lone class leaves the other the rest."""
    chances, labels = np.zeros((obs.n_classes, len(obs))), list(of_some)
    chances[labels] = list(of_some.values())
    if len(labels) == 1:
        chances[1 - labels[0]] = 1 - chances[labels[0]]
        return chances
    # Where no class has a chance, all have the same.
    chances[labels] += ~chances.any(axis=0)
    return np.asarray(chances / chances.sum(axis=0))
