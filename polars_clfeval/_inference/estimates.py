"""A metric's value with its standard error and bounds, by the method that suits it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polars_clfeval._errors import check_number, check_whole
from polars_clfeval._inference import bounds
from polars_clfeval._inference.bootstrap import resampled_variance
from polars_clfeval._inference.variance import Term, count_clusters, linearised_variance
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import class_counts, class_support
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.ranked import ROC_AUC, RankMetric
from polars_clfeval._metrics.scored import MeanMetric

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


def standard_error(
    metric: Metric, terms: Sequence[Term], certainty: Certainty
) -> tuple[Array, Array]:
    """The standard error of one term or of the difference of two, and the name of its method."""
    obs, scope = terms[0]
    resampled = np.ones(obs.n_segments, bool)
    if certainty.resamples is None and metric.has_influence:
        resampled = _is_too_small(metric, terms)
    variance = np.full((obs.n_segments, scope.width), np.nan)
    if not resampled.all():
        variance = linearised_variance(metric, terms)
    if resampled.any():
        rows = [term.obs.segment_rows() for term in terms]
        for segment in np.flatnonzero(resampled):
            alone = [
                Term(term.obs.take(each[segment]).grouped(None), term.scope)
                for term, each in zip(terms, rows, strict=True)
            ]
            variance[segment] = np.nan
            if all(len(term.obs) for term in alone):
                resamples = certainty.resamples or DEFAULT_RESAMPLES
                variance[segment] = resampled_variance(metric, alone, resamples, certainty.seed)
    is_auc = isinstance(metric, RankMetric) and metric.slopes is ROC_AUC.slopes
    closed = "delong" if is_auc and obs.is_plain else "linearisation"
    method = np.where(resampled, "bootstrap", closed)[:, None].repeat(scope.width, axis=1)
    return np.sqrt(variance), method


def _is_too_small(metric: Metric, terms: Sequence[Term]) -> Array:
    """The segments to resample, for a metric whose linearisation needs many positives."""
    (obs, scope), plain = terms[0], terms[0].obs.unweighted()
    if not (isinstance(metric, RankMetric) and metric.needs_many_positives):
        return np.zeros(obs.n_segments, bool)
    is_small = plain.total() * len(obs.scores) <= RESAMPLED_SCORES
    if obs.is_plain and len(terms) == len(obs.scores) == 1 and not scope.is_averaged:
        # Here the negatives between two positives merge, so any number of them is cheap.
        is_small |= _sides(plain, scope)[:, 0, 0] <= RESAMPLED_POSITIVES
    return np.asarray(is_small)


def freedom(samples: Sequence[Observations]) -> Array:
    """Student's degrees of freedom, which matter only where clusters are few."""
    if samples[0].cluster is None:
        return np.full((samples[0].n_segments, 1), np.inf)
    return np.where((clusters := count_clusters(samples)) > 1, clusters - 1, np.nan)[:, None]


def is_plain_share(metric: Metric, obs: Observations, scope: Scope, certainty: Certainty) -> bool:
    return obs.is_plain and certainty.resamples is None and _trials(metric, obs, scope) is not None


def effective_rows(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Kish's effective number of a share's trials, or else of the rarer side's rows."""
    sizes, squares = (_sizes(metric, each, scope) for each in (obs, obs.squared()))
    effective = sizes if obs.weight is None else sizes**2 / squares
    others = np.maximum(np.count_nonzero(sizes, axis=-1) - 1, 1)
    rows = np.where(sizes > 0, effective, np.inf).min(axis=-1, initial=np.inf) * others
    # Without the class itself, no number of other rows says anything about it.
    is_absent = np.isinf(rows) if scope.is_averaged else sizes[..., 0] == 0
    rows = np.where(is_absent, np.nan, rows)
    return rows if obs.cluster is None else np.minimum(rows, count_clusters([obs])[:, None])


def rests_on_one_row(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Where a class of one row, which shows nothing of its spread, carries the value."""
    plain = obs.unweighted()
    sizes = _sizes(metric, plain, scope)
    if scope.is_averaged and not (metric.is_ranking and scope.average != "micro"):
        has_single = (sizes == 1).any(axis=-1) & (scope.average == "macro")
        return np.asarray(has_single | (plain.total() <= 1)[:, None])
    is_single = (sizes == 1).any(axis=-1)
    if _trials(metric, plain, scope) is None:
        return np.asarray(is_single)
    return np.asarray(is_single & (_sides(plain, scope) == 1).any(axis=-1))


def _trials(metric: Metric, obs: Observations, scope: Scope) -> Array | None:
    if not isinstance(metric, CountMetric) or metric.trials is None:
        return None
    if not scope.is_averaged:
        return metric.trials(class_counts(obs, scope.classes))
    return None if metric.overall is None else obs.total()[:, None]


def _sizes(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """The mass of each group of rows that the value depends on, along a third axis."""
    if (trials := _trials(metric, obs, scope)) is not None:
        return trials[..., None]
    if isinstance(metric, MeanMetric):
        return obs.total()[:, None, None].repeat(scope.width, axis=1)
    return class_support(obs)[:, None] if scope.is_averaged else _sides(obs, scope)


def _sides(obs: Observations, scope: Scope) -> Array:
    support = class_support(obs)
    # The positive class may lie past the last, where the data lacks it.
    own = np.pad(support, ((0, 0), (0, 1)))[:, scope.classes]
    return np.stack([own, np.maximum(support.sum(axis=-1, keepdims=True) - own, 0)], axis=-1)
