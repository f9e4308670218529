"""Metrics of whether probabilities come true."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_clfeval._arrays import logistic
from polars_clfeval._arrays.bins import Strategy, bin_scores, check_bins, fitted_rates
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.base import (
    ClassScoreMetric,
    Input,
    LabelSetForm,
    Metric,
    Scope,
    family,
)
from polars_clfeval._metrics.means import squared_error
from polars_clfeval._numbers import Array

ClassFunction = Callable[[Observations, int], Array]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CalibrationMetric(ClassScoreMetric):
    # The first gives a value per segment, and the second each row's influence on it.
    formula: ClassFunction
    influence_function: ClassFunction | None = None
    # For the parameter of a fit: its standard error by the fit's own information.
    model_se: ClassFunction | None = None
    greater_is_better: bool | None = False
    needs: Input = "probabilities"

    def class_value(self, obs: Observations, label: int) -> Array:
        return self.formula(obs.as_probabilities(), label)

    @property
    def has_influence(self) -> bool:
        return self.influence_function is not None

    def class_influence(self, obs: Observations, label: int) -> Array:
        if self.influence_function is None:
            raise NotImplementedError
        return self.influence_function(obs.as_probabilities(), label)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TopLabelError(CalibrationMetric):
    """Guo, Pleiss, Sun and Weinberger (2017): the highest score against being right."""

    needs: Input = "confidence"
    label_set_form: LabelSetForm = "refused"

    @property
    def is_of_each_class(self) -> bool:
        return False

    def weighs_classes_alike(self, scope: Scope) -> bool:
        return False

    def values(self, obs: Observations, scope: Scope) -> Array:
        top, predicted = obs.layouts.get_or("top label", lambda: _top_label(obs.as_probabilities()))
        if scope.average is not None:
            return self.formula(top.reweighted(obs.total_weight), 1)[..., None]
        # A class gets the error of the rows that are predicted as that class.
        own = (top.reweighted(obs.weigh(1.0 * (predicted == label))) for label in scope.classes)
        return np.stack([self.formula(each, 1) for each in own], axis=-1)


def _top_label(obs: Observations) -> tuple[Observations, Array]:
    """The problem of being right, scored by the confidence; and each row's predicted class."""
    if obs.top:
        confidence, predicted = obs.top.confidence, obs.top.top_class
    elif len(obs.scores) == 1:
        [(label, score)] = obs.scores.items()
        rival = 1 - label if obs.n_classes == 2 else -1
        confidence, predicted = np.maximum(score, 1 - score), np.where(score >= 0.5, label, rival)
        return obs.as_two_classes((score >= 0.5) == obs.is_true(label), confidence), predicted
    else:
        scores = np.array(list(obs.scores.values()))
        confidence = scores.max(axis=0)
        predicted = np.array(list(obs.scores))[scores.argmax(axis=0)]
    return obs.as_two_classes(obs.one_label.truth == predicted, confidence), predicted


@family({"ece": "ECE", "top_label_ece": "top-label ECE"})
def ece(bins: int = 10, strategy: Strategy = "uniform", *, top_label: bool = False) -> Metric:
    """The mean gap between predicted and observed rates over bins of the score. Column: `ece`.

    With `top_label`, it is that of the highest score against being right, all classes pooled, and
    the column is `top_label_ece`.
    """
    check_bins(bins, strategy)

    def formula(obs: Observations, label: int) -> Array:
        found = bin_scores(obs, label, bins, strategy)
        errors = obs.weigh(obs.is_true(label) - obs.scores[label].astype(np.float64))
        gaps = np.abs(group_sum(found.of_rows, len(found.low), errors))
        return np.asarray(found.segments.sum(gaps) / obs.total())

    if top_label:
        return TopLabelError(name="top_label_ece", formula=formula)
    return CalibrationMetric(name="ece", formula=formula)


def _recalibration(obs: Observations, label: int, has_slope: bool) -> logistic.LogisticFit:
    score, name = obs.scores[label], "calibration_slope" if has_slope else "calibration_intercept"
    if len(sure := score[(score <= 0) | (score >= 1)]):
        raise DataError(
            f"{name!r} takes the logit of each score, and `score` has {sure[0]:g}. Get the "
            "scores unrounded, or clip them, as in pl.col('p').clip(1e-6, 1 - 1e-6). If any such "
            "score is wrong, the clip will decide the slope, so try more than one."
        )
    return logistic.recalibration(obs, label, has_slope)


def _calibration_intercept(obs: Observations, label: int) -> Array:
    return _recalibration(obs, label, has_slope=False).intercept


def calibration_slope(obs: Observations, label: int) -> Array:
    return _recalibration(obs, label, has_slope=True).slope


def observed_expected(obs: Observations, label: int) -> Array:
    return np.asarray(obs.total(obs.is_true(label)) / obs.total(_score(obs, label)))


def _observed_expected_influence(obs: Observations, label: int) -> Array:
    ratio, score = observed_expected(obs, label), _score(obs, label)
    return np.asarray(
        (obs.is_true(label) - obs.per_row(ratio) * score) / obs.per_row(obs.total(score))
    )


def scaled_brier(obs: Observations, label: int) -> Array:
    is_true = obs.is_true(label)
    by_prevalence = obs.total(is_true) * (obs.total(~is_true) / obs.total())
    errors = obs.total(squared_error(is_true, obs.scores[label]))
    return np.where(by_prevalence > 0, 1 - errors / by_prevalence, np.nan)


def _scaled_brier_influence(obs: Observations, label: int) -> Array:
    is_true = obs.is_true(label)
    own = squared_error(is_true, obs.scores[label])
    of_prevalence = squared_error(is_true, obs.per_row(obs.total(is_true) / obs.total()))
    ratio, total = obs.per_row(1 - scaled_brier(obs, label)), obs.per_row(obs.total(of_prevalence))
    return np.asarray((ratio * of_prevalence - own) / total)


def _miscalibration(obs: Observations, label: int) -> Array:
    """Dimitriadis, Gneiting and Jordan (2021): what the isotonic fit takes off the Brier score."""
    points = ranking(obs, label).accumulate(obs.total_weight)
    rates = fitted_rates(points)
    # Within a level the rate is the prevalence, so its rows' errors sum to its positives' 1 − rate.
    gained = np.diff(points.tp, prepend=0).clip(0)
    of_fit = points.segments.sum(gained * (1 - rates))
    own = obs.total(squared_error(obs.is_true(label), obs.scores[label]))
    return np.asarray(np.maximum(own - of_fit, 0) / obs.total())


def _score(obs: Observations, label: int) -> Array:
    return obs.scores[label].astype(np.float64, copy=False)


CALIBRATION_METRICS = (
    CalibrationMetric(
        name="calibration_intercept",
        formula=_calibration_intercept,
        influence_function=partial(logistic.influence, has_slope=False),
        model_se=partial(logistic.standard_error, has_slope=False),
        greater_is_better=None,
        ideal=0.0,
        range=(-np.inf, np.inf),
    ),
    CalibrationMetric(
        name="calibration_slope",
        formula=calibration_slope,
        influence_function=partial(logistic.influence, has_slope=True),
        model_se=partial(logistic.standard_error, has_slope=True),
        greater_is_better=None,
        ideal=1.0,
        range=(-np.inf, np.inf),
    ),
    CalibrationMetric(
        name="observed_expected",
        title="observed / expected",
        formula=observed_expected,
        influence_function=_observed_expected_influence,
        greater_is_better=None,
        ideal=1.0,
        range=(0.0, np.inf),
    ),
    CalibrationMetric(
        name="scaled_brier",
        title="scaled Brier score",
        formula=scaled_brier,
        influence_function=_scaled_brier_influence,
        greater_is_better=True,
        range=(-np.inf, 1.0),
    ),
    CalibrationMetric(name="miscalibration", formula=_miscalibration),
)
