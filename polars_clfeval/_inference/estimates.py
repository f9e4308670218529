"""A metric's value with its standard error and bounds, by the method that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polars_clfeval._errors import check_number, check_whole
from polars_clfeval._inference import bounds
from polars_clfeval._inference.bootstrap import resampled_variance
from polars_clfeval._inference.sizes import effective_rows, freedom_of, rests_on_one_row, trials
from polars_clfeval._inference.variance import Term, linearised_variance
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.ranked import ROC_AUC, RankMetric

DEFAULT_RESAMPLES = 1000
MAX_RESAMPLES = 1_000_000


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

    def is_resampled(self, metric: Metric) -> bool:
        return self.resamples is not None or not metric.has_influence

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
    terms, z = [Term(obs, scope)], certainty.z(freedom_of(metric, obs, scope))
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
    if certainty.is_resampled(metric):
        variance, method = np.full((obs.n_segments, scope.width), np.nan), "bootstrap"
        resamples = certainty.resamples or DEFAULT_RESAMPLES
        for segment, alone in _each_alone(terms):
            variance[segment] = resampled_variance(metric, alone, resamples, certainty.seed)
    else:
        is_auc = isinstance(metric, RankMetric) and metric.slopes is ROC_AUC.slopes
        variance = linearised_variance(metric, terms)
        method = "delong" if is_auc and obs.is_plain else "linearisation"
    return np.sqrt(variance), np.full(variance.shape, method)


def _each_alone(terms: Sequence[Term]) -> Iterator[tuple[int, list[Term]]]:
    """Each segment in which every term has rows, with the terms cut down to those."""
    for segment, rows in enumerate(zip(*(term.obs.segment_rows() for term in terms), strict=True)):
        if all(map(len, rows)):
            own = zip(terms, rows, strict=True)
            yield segment, [Term(obs.take(each).grouped(None), scope) for (obs, scope), each in own]
