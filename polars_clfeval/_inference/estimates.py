"""A metric's value with its standard error and bounds, by the method that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polars_clfeval._errors import check_number, check_whole
from polars_clfeval._inference import bounds
from polars_clfeval._inference.bootstrap import resampled_variance
from polars_clfeval._inference.sizes import (
    class_and_rest,
    effective_rows,
    freedom,
    rests_on_one_row,
    trials,
)
from polars_clfeval._inference.variance import Term, linearised_variance
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.ranked import ROC_AUC, RankMetric

DEFAULT_RESAMPLES = 1000
MAX_RESAMPLES = 1_000_000
RESAMPLED_SCORES, RESAMPLED_POSITIVES = 20_000, 200


@dataclass(frozen=True)
class Certainty:
    level: float = 0.95
    resamples: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("level", self.level, "(0, 1)")
        check_whole("seed", self.seed, 0)
        if self.resamples is not None:
            check_whole("bootstrap", self.resamples, 2, MAX_RESAMPLES)

    def z(self, freedom: Array | float = np.inf) -> Array:
        return bounds.critical((1 + self.level) / 2, freedom)


@dataclass(frozen=True)
class Estimate:
    """Arrays with the axes (segment, scope's column)."""

    value: Array
    se: Array
    low: Array
    high: Array
    method: Array
    # How many independent rows decide the value.
    rows: Array

    def columns(self) -> dict[str, Array]:
        return {"se": self.se, "low": self.low, "high": self.high, "ci_method": self.method}


def estimate(metric: Metric, obs: Observations, scope: Scope, certainty: Certainty) -> Estimate:
    terms, z = [Term(obs, scope)], certainty.z(freedom([obs]))
    rows = effective_rows(metric, obs, scope)
    if is_plain_share(metric, obs, scope, certainty):
        value = metric.values(obs, scope.undefined_as_null())
        se, method = np.sqrt(value * (1 - value) / rows), np.full(value.shape, "wilson")
        low, high = bounds.wilson(value, rows, z)
    else:
        se, method = standard_error(metric, terms, certainty)
        value, limits = metric.values(obs, scope.undefined_as_null()), metric.limits(obs, scope)
        low, high = bounds.within(limits, value, se, z, rows)
    unknown = ~np.isfinite(value) | rests_on_one_row(metric, obs, scope)
    se, low, high = (np.where(unknown, np.nan, each) for each in (se, low, high))
    if scope.zero_division is not None:  # The stand-in for an undefined value has no bounds.
        value = metric.values(obs, scope)
    return Estimate(value, se, low, high, method, rows)


def is_plain_share(metric: Metric, obs: Observations, scope: Scope, certainty: Certainty) -> bool:
    return obs.is_plain and certainty.resamples is None and trials(metric, obs, scope) is not None


def standard_error(
    metric: Metric, terms: Sequence[Term], certainty: Certainty
) -> tuple[Array, Array]:
    """The standard error of one term or of the difference of two, and the name of its method."""
    obs, scope = terms[0]
    is_resampled = _needs_resampling(metric, terms, certainty)
    variance = np.full((obs.n_segments, scope.width), np.nan)
    if not is_resampled.all():
        variance = linearised_variance(metric, terms)
    for segment, alone in _each_alone(terms, np.flatnonzero(is_resampled)):
        variance[segment] = np.nan
        if all(len(term.obs) for term in alone):
            resamples = certainty.resamples or DEFAULT_RESAMPLES
            variance[segment] = resampled_variance(metric, alone, resamples, certainty.seed)
    is_auc = isinstance(metric, RankMetric) and metric.slopes is ROC_AUC.slopes
    closed_form = "delong" if is_auc and obs.is_plain else "linearisation"
    method = np.where(is_resampled, "bootstrap", closed_form)[:, None].repeat(scope.width, axis=1)
    return np.sqrt(variance), method


def _needs_resampling(metric: Metric, terms: Sequence[Term], certainty: Certainty) -> Array:
    """A Boolean per segment."""
    obs, scope = terms[0]
    has_closed_form = certainty.resamples is None and metric.has_influence
    if not (has_closed_form and isinstance(metric, RankMetric) and metric.needs_many_positives):
        return np.full(obs.n_segments, not has_closed_form)
    plain = obs.unweighted()
    is_small = plain.total() * len(obs.scores) <= RESAMPLED_SCORES
    if obs.is_plain and len(terms) == len(obs.scores) == 1 and not scope.is_averaged:
        # Here the negatives between two positives merge, so any number of them is cheap.
        positives = class_and_rest(plain, scope)[:, 0, 0]
        is_small |= positives <= RESAMPLED_POSITIVES
    return np.asarray(is_small)


def _each_alone(terms: Sequence[Term], segments: Array) -> Iterator[tuple[int, list[Term]]]:
    """Each of these segments, with the terms cut down to its rows."""
    rows = [term.obs.segment_rows() for term in terms] if len(segments) else []
    for segment in segments:
        alone = (
            term.obs.take(own[segment]).grouped(None) for term, own in zip(terms, rows, strict=True)
        )
        yield segment, [Term(obs, term.scope) for obs, term in zip(alone, terms, strict=True)]
