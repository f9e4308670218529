"""A metric's value with its standard error and bounds, by the method that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from polars_clfeval._errors import check_number, check_whole
from polars_clfeval._inference.bootstrap import resampled
from polars_clfeval._inference.sizes import Size, rests_on_one_row, size_of, trials
from polars_clfeval._inference.spread import Spread, of_table
from polars_clfeval._inference.variance import Term, curvature_bias, linearised_variance
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import class_counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.ranked import RankMetric
from polars_clfeval._progress import Progress

DEFAULT_RESAMPLES = 1000
MAX_RESAMPLES = 1_000_000
# Noise lifts a maximum or a distance. A resample doubles the noise's variance, and so adds only
# √2 − 1 of that bias again; less still in the lucky samples, where it matters most.
BIAS_PER_RESAMPLED = 3.5


@dataclass(frozen=True)
class Certainty:
    level: float = 0.95
    resamples: int | None = None
    seed: int = 0
    progress: Progress = field(default_factory=Progress, compare=False)

    def __post_init__(self) -> None:
        check_number("level", self.level, "(0, 1)")
        check_whole("seed", self.seed, 0)
        if self.resamples is not None:
            check_whole("bootstrap", self.resamples, 2, MAX_RESAMPLES)

    def restarted(self) -> "Certainty":
        return replace(self, progress=self.progress.restarted())

    def is_resampled(self, metric: Metric) -> bool:
        return self.resamples is not None or not metric.has_influence

    def z(self, size: Size) -> Array:
        return size.critical((1 + self.level) / 2)


@dataclass(frozen=True)
class Estimate:
    """Arrays with the axes (segment, scope's column)."""

    value: Array
    se: Array
    low: Array
    high: Array
    method: Array
    spread: Spread

    def columns(self) -> dict[str, Array]:
        return {"se": self.se, "low": self.low, "high": self.high, "ci_method": self.method}


def estimate(metric: Metric, obs: Observations, scope: Scope, certainty: Certainty) -> Estimate:
    key = ("estimate", metric, scope.key, certainty)
    found = obs.sums.get_or(key, lambda: _estimate(metric, obs, scope, certainty))
    # The stand-in for an undefined value has no bounds.
    return found if scope.zero_division is None else replace(found, value=metric.values(obs, scope))


def _estimate(metric: Metric, obs: Observations, scope: Scope, certainty: Certainty) -> Estimate:
    size, bias = size_of(metric, obs, scope), np.zeros(1)
    if is_plain_share(metric, obs, scope, certainty):
        value = metric.values(obs, scope.undefined_as_null())
        se, method = np.sqrt(value * (1 - value) / size.rows), np.full(value.shape, "wilson")
    else:
        se, method, resampled_bias = standard_error(metric, [Term(obs, scope)], certainty)
        value = metric.values(obs, scope.undefined_as_null())
        if not metric.has_influence:
            bias = BIAS_PER_RESAMPLED * resampled_bias
        elif isinstance(metric, CountMetric) and scope.is_averaged:
            bias = curvature_bias(metric, obs, scope)

    spread = _spread(metric, obs, scope, value, se, size)
    low, high = spread.bounds(certainty.z(size))
    if not metric.has_influence and metric.needs != "scores":
        # A distance is as noisy at 0 as elsewhere, so its bound does not slow on the way there.
        low = np.minimum(low, value - certainty.z(size) * se)
    # The bounds hold both the value and what it would be without its bias.
    low = np.maximum(low - np.fmax(bias, 0), spread.limits[0])
    high = np.minimum(high - np.fmin(bias, 0), spread.limits[1])
    is_unknown = np.isnan(value) | rests_on_one_row(metric, obs, scope)
    se = np.where(is_unknown | np.isinf(value), np.nan, se)
    lacks_bounds = is_unknown | np.isnan(low) | np.isnan(high)
    low, high = (np.where(lacks_bounds, np.nan, each) for each in (low, high))
    return Estimate(value, se, low, high, method, spread)


def _spread(
    metric: Metric, obs: Observations, scope: Scope, value: Array, se: Array, size: Size
) -> Spread:
    if isinstance(metric, CountMetric) and not scope.is_averaged:
        counts, squares = (class_counts(each, scope.classes) for each in (obs, obs.squared()))
        return of_table(metric, counts, squares, se, size)
    pulls = metric.pulls(obs, scope, value, size.rows)
    if pulls.variance is None and obs.cluster is not None and metric.has_influence:
        apart = Term(replace(obs, cluster=None), scope)
        pulls = pulls._replace(variance=linearised_variance(metric, [apart]))
    return Spread.of(value, se, metric.limits(obs, scope), pulls, size)


def is_plain_share(metric: Metric, obs: Observations, scope: Scope, certainty: Certainty) -> bool:
    return obs.is_plain and certainty.resamples is None and trials(metric, obs, scope) is not None


def standard_error(
    metric: Metric, terms: Sequence[Term], certainty: Certainty
) -> tuple[Array, Array, Array]:
    """Of one term or the difference of two: the error, its method, and the resamples' bias."""
    obs, scope = terms[0]
    variance, bias = np.full((2, obs.n_segments, scope.width), np.nan)
    if certainty.is_resampled(metric):
        method, resamples = "bootstrap", certainty.resamples or DEFAULT_RESAMPLES
        with certainty.progress.bar(f"Resampling {metric.name}", resamples * obs.n_segments) as bar:
            for segment, alone in _each_alone(terms):
                found = resampled(metric, alone, resamples, certainty.seed, bar.update)
                variance[segment], bias[segment] = found
    else:
        is_auc = isinstance(metric, RankMetric) and metric.is_auc
        variance = linearised_variance(metric, terms)
        method = "delong" if is_auc and obs.is_plain else "linearisation"
    return np.sqrt(variance), np.full(variance.shape, method), bias


def _each_alone(terms: Sequence[Term]) -> Iterator[tuple[int, list[Term]]]:
    """Each segment in which every term has rows, with the terms cut down to those."""
    for segment, rows in enumerate(zip(*(term.obs.segment_rows() for term in terms), strict=True)):
        if all(map(len, rows)):
            own = zip(terms, rows, strict=True)
            yield segment, [Term(obs.take(each).grouped(None), scope) for (obs, scope), each in own]
