"""Curves, each a projection of the sweep."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_choice, check_number, check_whole
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array, Runs, changes
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import Sweep, sweep
from polars_clfeval._metrics.count_formulas import (
    FPR,
    PRECISION,
    PREVALENCE,
    RECALL,
    SELECTION_RATE,
)
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.evaluation import named
from polars_clfeval._metrics.ranked import AVERAGE_PRECISION, ROC_AUC, RankMetric
from polars_clfeval._metrics.registry import count_metric, several_metrics
from polars_clfeval._results.assembly import Fields, Part, count_fields, floats, label_field

DECISION_THRESHOLDS = np.arange(1, 100) / 100


@dataclass(frozen=True)
class Points:
    """Which points of a sweep a curve shows."""

    thresholds: Array | None
    most: int | None

    @classmethod
    def of(cls, thresholds: Any, max_points: int | None, within: str = "[-inf, inf]") -> "Points":
        if max_points is not None:
            check_whole("max_points", max_points, 2)
        if thresholds is None:
            return cls(None, max_points)
        given = list(thresholds) if isinstance(thresholds, Iterable) else []
        if not given:
            raise DataError(f"`thresholds` must be a list of cut-offs, not {thresholds!r}.")
        for threshold in given:
            check_number("thresholds", threshold, within)
        return cls(np.unique(np.array(given, np.float64))[::-1], max_points)

    def choose(self, points: Sweep) -> Sweep:
        if self.thresholds is None:
            points = _without_false_opening(points)
        else:
            points = points.cut_at(self.thresholds)
        return points if self.most is None else _thinned(points, self.most)


def _without_false_opening(points: Sweep) -> Sweep:
    """Where a score is infinite, no threshold calls nothing."""
    opening = points.segments.first[points.segments.lengths > 1]
    false = opening[points.threshold[opening + 1] == np.inf]
    if not len(false):
        return points
    threshold = points.threshold.copy()
    threshold[false] = np.nan
    return replace(points, threshold=threshold)


def _thinned(points: Sweep, most: int) -> Sweep:
    """Keep the ends, and the first point past each even mark along the way through ROC space."""
    segments = points.segments
    travelled = points.tp / segments.spread(np.maximum(points.positives, np.finfo(float).tiny))
    travelled += points.fp / segments.spread(np.maximum(points.negatives, np.finfo(float).tiny))
    start, end = travelled[segments.first], travelled[segments.last]
    travelled -= segments.spread(start)
    travelled *= segments.spread((most - 1) / np.maximum(end - start, np.finfo(float).eps))
    # The margin keeps a point that lies on a mark from depending on the order of a sum.
    keep = changes(np.minimum((travelled + 1e-9).astype(np.int64), most - 2))
    keep |= segments.spread(segments.lengths <= most)
    keep[segments.first] = keep[segments.last] = True
    return points.at(np.flatnonzero(keep))


def curve_classes(obs: Observations) -> list[int]:
    """The positive class, or else each class that has a score."""
    classes = sorted(obs.scores) if obs.positive is None else [obs.positive]
    return [label for label in named(obs, np.array(classes, int)).tolist() if label in obs.scores]


def segment_of(segments: Runs) -> Array:
    """Each element's segment, without an array of that length where there is but one."""
    return np.broadcast_to(segments.spread(np.arange(len(segments))), segments.offsets[-1:])


def _curve(
    request: Request,
    points: Points,
    columns: Fields,
    project: Callable[[Sweep, Counts], dict[str, Array]],
    area: RankMetric | None = None,
    average: str | None = None,
) -> Frame:
    check_choice("average", average, (None, "micro"))
    request = request if request.ranks else request.using({"scores": ["the curve"]})

    def compute(sample: Sample) -> Iterator[Part]:
        for model, obs in enumerate(sample.models):
            obs = obs.pooled() if average and obs.scores else obs
            for label in curve_classes(obs):
                whole = sweep(obs, label)
                shown = points.choose(whole)
                counts = shown.counts()
                values = {"label": obs.classes[label : label + 1], "threshold": shown.threshold}
                values |= counts._asdict() | project(shown, counts)
                if area is not None:
                    values[area.name] = shown.segments.spread(area.of_steps(whole.steps()))
                yield Part(model, segment_of(shown.segments), values)

    keys = [] if average else label_field(request)
    areas = floats(area.name) if area else []
    return plan.evaluate(request, keys + floats("threshold") + columns + areas, compute)


def _of_metrics(metrics: list[CountMetric]) -> Callable[[Sweep, Counts], dict[str, Array]]:
    return lambda _, counts: {metric.name: metric.along(counts) for metric in metrics}


def _two_rates(request: Request, points: Points, rates: list[CountMetric], **area: Any) -> Frame:
    columns = floats(*(rate.name for rate in rates)) + count_fields(request)
    return _curve(request, points, columns, _of_metrics(rates), **area)


def roc(request: Request, points: Points, average: str | None) -> Frame:
    return _two_rates(request, points, [FPR, RECALL.alias("tpr")], area=ROC_AUC, average=average)


def pr_curve(request: Request, points: Points, average: str | None) -> Frame:
    return _two_rates(request, points, [RECALL, PRECISION], area=AVERAGE_PRECISION, average=average)


def gain_curve(request: Request, points: Points) -> Frame:
    lift = CountMetric(name="lift", formula=lambda c: RECALL.formula(c) / SELECTION_RATE.formula(c))
    return _two_rates(request, points, [SELECTION_RATE, RECALL.alias("gain"), lift])


def metric_sweep(request: Request, points: Points, metrics: Any) -> Frame:
    chosen = [count_metric(metric, "sweep") for metric in several_metrics(metrics)]
    columns = count_fields(request) + floats(*(metric.name for metric in chosen))
    return _curve(request, points, columns, _of_metrics(chosen))


def decision_curve(request: Request, points: Points) -> Frame:
    """Vickers and Elkin (2006): a false positive costs the odds of the threshold."""

    def project(shown: Sweep, counts: Counts) -> dict[str, Array]:
        odds, prevalence = shown.threshold / (1 - shown.threshold), PREVALENCE.along(counts)
        return {
            "net_benefit": (counts.tp - odds * counts.fp) / counts.total,
            "treat_all": prevalence - odds * (1 - prevalence),
        }

    request = request.using({"probabilities": ["decision_curve"]})
    return _curve(request, points, floats("net_benefit", "treat_all"), project)
