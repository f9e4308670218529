"""Metrics of whether probabilities come true."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polars_clfeval._errors import DataError
from polars_clfeval._kernels import logistic
from polars_clfeval._kernels.arrays import Array, group_sum
from polars_clfeval._kernels.bins import Strategy, bin_scores
from polars_clfeval._kernels.isotonic import fitted_rates
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import ranking
from polars_clfeval._metrics.base import ClassScoreMetric, Needs, Pulls, Scope
from polars_clfeval._metrics.scored import squared_error

OfClass = Callable[[Observations, int], Array]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CalibrationMetric(ClassScoreMetric):
    # The first gives a value per segment, and the second its derivative by each row's mass.
    formula: OfClass
    derivative: OfClass | None = None
    greater_is_better: bool | None = False
    needs: Needs = "probabilities"

    def of_class(self, obs: Observations, label: int) -> Array:
        return self.formula(obs.as_probabilities(), label)

    @property
    def has_influence(self) -> bool:
        return self.derivative is not None

    def class_influence(self, obs: Observations, label: int) -> Array:
        if self.derivative is None:
            raise NotImplementedError
        return self.derivative(obs.as_probabilities(), label)

    def pulls(self, obs: Observations, scope: Scope, value: Array, rows: Array) -> Pulls:
        if np.isfinite(self.range).all():  # A mean over all rows, whatever their class.
            every_row = (obs.total() ** 2 / obs.squared().total())[:, None]
            return Pulls.of_share(value, self.range, every_row)
        return Pulls(np.zeros(value.shape), np.zeros(value.shape))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ObservedOverExpected(CalibrationMetric):
    def pulls(self, obs: Observations, scope: Scope, value: Array, rows: Array) -> Pulls:
        """The events are counted as Poisson's, and one more adds its mass to their sum."""
        one_row = (obs.squared().total() / obs.total())[:, None]
        if scope.is_averaged:
            return Pulls(0 * value, value / rows)
        scores = obs.as_probabilities().scores
        expected = [obs.total(scores.get(label)) for label in scope.classes.tolist()]
        up = one_row / np.stack(expected, axis=-1)
        return Pulls(value * one_row / obs.total()[:, None], up, value * up)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScaledBrier(CalibrationMetric):
    def pulls(self, obs: Observations, scope: Scope, value: Array, rows: Array) -> Pulls:
        """One more row of the rarer class, half foreseen, or else missed altogether."""
        return Pulls(np.abs(value) / rows, (1 - value) / rows / 2)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TopLabelError(CalibrationMetric):
    """Guo, Pleiss, Sun and Weinberger (2017): the highest score against being right."""

    needs: Needs = "confidence"

    @property
    def is_of_each_class(self) -> bool:
        return False

    def weighs_classes_alike(self, scope: Scope) -> bool:
        return False

    def values(self, obs: Observations, scope: Scope) -> Array:
        top, called = obs.layouts.get_or("top label", lambda: _top_label(obs.as_probabilities()))
        if scope.average is not None:
            return self.formula(top.with_mass(obs.mass), 1)[..., None]
        # A class gets the error of the rows that are called that class.
        own = (top.with_mass(obs.weigh(1.0 * (called == label))) for label in scope.classes)
        return np.stack([self.formula(each, 1) for each in own], axis=-1)


def _top_label(obs: Observations) -> tuple[Observations, Array]:
    """The problem of being right, scored by the confidence; and each row's predicted class."""
    if obs.confidence is not None and obs.top_class is not None:
        confidence, called = obs.confidence, obs.top_class
    elif len(obs.scores) == 1:
        [(label, score)] = obs.scores.items()
        rival = 1 - label if obs.n_classes == 2 else -1
        confidence, called = np.maximum(score, 1 - score), np.where(score >= 0.5, label, rival)
        return obs.as_two_classes((score >= 0.5) == obs.is_true(label), confidence), called
    else:
        scores = np.array(list(obs.scores.values()))
        confidence, called = scores.max(axis=0), np.array(list(obs.scores))[scores.argmax(axis=0)]
    return obs.as_two_classes(obs.truth == called, confidence), called


def calibration_error(bins: int, strategy: Strategy, top_label: bool) -> CalibrationMetric:
    def formula(obs: Observations, label: int) -> Array:
        found = bin_scores(obs, label, bins, strategy)
        errors = obs.weigh(obs.is_true(label) - obs.scores[label].astype(np.float64))
        gaps = np.abs(group_sum(found.of_rows, len(found.low), errors))
        return np.asarray(found.segments.sum(gaps) / obs.total())

    if top_label:
        return TopLabelError(name="top_label_ece", formula=formula)
    return CalibrationMetric(name="ece", formula=formula)


def _recalibration(name: str, has_slope: bool) -> CalibrationMetric:
    def formula(obs: Observations, label: int) -> Array:
        score = obs.scores[label]
        for sure in score[(score <= 0) | (score >= 1)][:1]:
            raise DataError(
                f"{name!r} takes the logit of each score, and `score` has {sure:g}. Get the scores "
                "unrounded, or clip them, as in pl.col('p').clip(1e-6, 1 - 1e-6). If any such "
                "score is wrong, the clip will decide the slope, so try more than one."
            )
        return logistic.recalibration(obs, label, has_slope)[:2][has_slope]

    return CalibrationMetric(
        name=name,
        formula=formula,
        derivative=lambda obs, label: logistic.influence(obs, label, has_slope),
        greater_is_better=None,
        ideal=float(has_slope),
        has_unsure_error=has_slope,
        range=(-np.inf, np.inf),
    )


def _observed_expected(obs: Observations, label: int) -> Array:
    return np.asarray(obs.total(obs.is_true(label)) / obs.total(_score(obs, label)))


def _observed_expected_derivative(obs: Observations, label: int) -> Array:
    ratio, score = _observed_expected(obs, label), _score(obs, label)
    return np.asarray(
        (obs.is_true(label) - obs.per_row(ratio) * score) / obs.per_row(obs.total(score))
    )


def _scaled_brier(obs: Observations, label: int) -> Array:
    is_true = obs.is_true(label)
    by_prevalence = obs.total(is_true) * (obs.total(~is_true) / obs.total())
    errors = obs.total(squared_error(is_true, obs.scores[label]))
    return np.where(by_prevalence > 0, 1 - errors / by_prevalence, np.nan)


def _scaled_brier_derivative(obs: Observations, label: int) -> Array:
    is_true = obs.is_true(label)
    own = squared_error(is_true, obs.scores[label])
    of_prevalence = squared_error(is_true, obs.per_row(obs.total(is_true) / obs.total()))
    ratio, total = obs.per_row(1 - _scaled_brier(obs, label)), obs.per_row(obs.total(of_prevalence))
    return np.asarray((ratio * of_prevalence - own) / total)


def _miscalibration(obs: Observations, label: int) -> Array:
    """Dimitriadis, Gneiting and Jordan (2021): what the isotonic fit takes off the Brier score."""
    points = ranking(obs, label).accumulate(obs.mass)
    rates = fitted_rates(points)
    # Within a level the rate is the prevalence, so its rows' errors sum to its positives' 1 − rate.
    gained = np.diff(points.tp, prepend=0).clip(0)
    of_fit = points.segments.sum(gained * (1 - rates))
    own = obs.total(squared_error(obs.is_true(label), obs.scores[label]))
    return np.asarray(np.maximum(own - of_fit, 0) / obs.total())


def _score(obs: Observations, label: int) -> Array:
    return obs.scores[label].astype(np.float64, copy=False)


CALIBRATION_METRICS = (
    _recalibration("calibration_intercept", has_slope=False),
    _recalibration("calibration_slope", has_slope=True),
    ObservedOverExpected(
        name="observed_expected",
        formula=_observed_expected,
        derivative=_observed_expected_derivative,
        greater_is_better=None,
        ideal=1.0,
        range=(0.0, np.inf),
    ),
    ScaledBrier(
        name="scaled_brier",
        formula=_scaled_brier,
        derivative=_scaled_brier_derivative,
        greater_is_better=True,
        range=(-np.inf, 1.0),
    ),
    CalibrationMetric(name="miscalibration", formula=_miscalibration),
)
