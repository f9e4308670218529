"""Metrics of the scores themselves: means of a value per row, and calibration error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polars_clfeval._errors import DataError
from polars_clfeval._kernels.arrays import Array, group_sum
from polars_clfeval._kernels.bins import Strategy, bin_scores
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import ClassScoreMetric, Metric, Needs, Scope


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MeanMetric(Metric):
    of_all_classes: Callable[[Observations], Array]
    # From the truth and one class's score. Without it, a class gets the mean over its own rows.
    of_one_class: Callable[[Array, Array], Array] | None = None

    def _rows(self, obs: Observations, scope: Scope) -> tuple[Array, Array | None]:
        """Each row's value, and which rows count where not all do."""
        if self.of_one_class is None:
            values = obs.layouts.get_or(self.of_all_classes, lambda: self.of_all_classes(obs))
            own = obs.truth == scope.classes[0] if scope.average is None else None
            return (values, None) if own is None else (values * own, own)
        if _takes_all_classes(obs, scope):
            return self.of_all_classes(obs), None
        label = (obs.positive or 0) if scope.is_averaged else int(scope.classes[0])
        if label not in obs.scores:
            return np.full(len(obs), np.nan), None
        return self.of_one_class(obs.truth == label, obs.scores[label].astype(np.float64)), None

    def limits(self, obs: Observations, scope: Scope) -> tuple[float, float]:
        # One class's share of a sum over the classes is at most half of it.
        is_one_class = self.of_one_class and not _takes_all_classes(obs, scope)
        return (self.range[0], self.range[1] / 2) if is_one_class else self.range

    def values(self, obs: Observations, scope: Scope) -> Array:
        rows = (self._rows(obs, column) for column in scope.columns())
        means = [obs.total(values) / obs.total(counted) for values, counted in rows]
        return np.stack(means, axis=-1) if means else np.empty((obs.n_segments, 0))

    @property
    def has_influence(self) -> bool:
        return True

    def influence(self, obs: Observations, scope: Scope) -> Array:
        values, counted = self._rows(obs, scope)
        total = obs.total(counted)
        influence = (values - obs.per_row(obs.total(values) / total)) / obs.per_row(total)
        return np.asarray(influence if counted is None else influence * counted)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CalibrationError(ClassScoreMetric):
    bins: int
    strategy: Strategy
    greater_is_better: bool | None = False
    needs: Needs = "probabilities"

    def of_class(self, obs: Observations, label: int) -> Array:
        bins = bin_scores(obs, label, self.bins, self.strategy)
        errors = obs.weigh((obs.truth == label) - obs.scores[label].astype(np.float64))
        gaps = np.abs(group_sum(bins.of_rows, len(bins.low), errors))
        return np.asarray(bins.segments.sum(gaps) / obs.total())


def _takes_all_classes(obs: Observations, scope: Scope) -> bool:
    """Of two classes, the positive one's score says it all, however it was given."""
    has_others = len(obs.scores) > 1 and obs.n_classes > 2
    return scope.is_averaged and (obs.positive is None or has_others)


def _score_of_truth(obs: Observations) -> Array:
    own = np.zeros(len(obs))
    for label, score in obs.scores.items():
        np.copyto(own, score, where=obs.truth == label)
    return own


def _squared_error(is_true: Array, score: Array) -> Array:
    return np.asarray(np.subtract(score, is_true, dtype=np.float64) ** 2)


def top_k_accuracy(name: str, k: int) -> MeanMetric:
    def credit(obs: Observations) -> Array:
        if len(obs.scores) < 2:
            raise DataError(f"{name!r} needs every class's score; leave out `threshold`.")
        own = _score_of_truth(obs)
        above = sum(score > own for score in obs.scores.values())
        tied = sum(score == own for score in obs.scores.values())
        return np.asarray(np.clip((k - above) / tied, 0, 1))

    return MeanMetric(name=name, of_all_classes=credit, needs="class scores")


MEAN_METRICS = (
    MeanMetric(
        name="log_loss",
        of_all_classes=lambda obs: 0.0 - np.log(_score_of_truth(obs)),
        of_one_class=lambda is_true, p: 0.0 - np.where(is_true, np.log(p), np.log1p(-p)),
        greater_is_better=False,
        range=(0.0, np.inf),
        needs="probabilities",
    ),
    MeanMetric(
        name="brier",
        of_all_classes=lambda obs: np.asarray(
            sum(_squared_error(obs.truth == label, p) for label, p in obs.scores.items())
        ),
        of_one_class=_squared_error,
        greater_is_better=False,
        range=(0.0, 2.0),
        needs="probabilities",
    ),
)
