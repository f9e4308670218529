"""The table of `pick_threshold`: the best point of the sweep that meets the constraints."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._inference.sweep_bounds import SweepBounds
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import sweep
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._results.assembly import Part, count_fields, floats, label_field
from polars_clfeval._results.curves import curve_classes


@dataclass(frozen=True)
class Goal:
    """To make `sign` times the metric great: greatest of all, or at least `sign` times `limit`."""

    metric: CountMetric
    sign: int
    limit: float = np.nan


def pick_threshold(
    request: Request, maximize: Any, minimize: Any, at_least: Any, at_most: Any, confidence: Any
) -> Frame:
    objective = _objective(maximize, minimize)
    constraints = _constraints(at_least, at_most)
    if confidence is not None:
        check_number("confidence", confidence, "[0.5, 1)")
        if not constraints:
            raise DataError("`confidence` applies to constraints. Add `at_least=` or `at_most=`.")
    metrics: dict[str, CountMetric] = {}
    for metric in (goal.metric for goal in [objective, *constraints]):
        if not metrics.setdefault(metric.name, metric).is_like(metric):
            raise DataError(f"Two metrics are named {metric.name!r}. Rename one with .alias().")

    def compute(sample: Sample) -> Iterator[Part]:
        for model, obs in enumerate(sample.models):
            for label in curve_classes(obs):
                columns = _pick(obs, label, objective, constraints, confidence, metrics)
                columns["label"] = obs.classes[label : label + 1]
                yield Part(model, np.arange(obs.n_segments), columns)

    columns = label_field(request) + floats("threshold") + count_fields(request) + floats(*metrics)
    return plan.evaluate(request.using({"scores": ["pick_threshold"]}), columns, compute)


def _objective(maximize: Any, minimize: Any) -> Goal:
    if (maximize is None) == (minimize is None):
        raise DataError(
            "`pick_threshold` takes exactly one objective, such as maximize='f1' or "
            "minimize='fpr'. Put other wishes in `at_least=` or `at_most=`."
        )
    if maximize is None:
        return Goal(count_metric(minimize, "minimize"), -1)
    return Goal(count_metric(maximize, "maximize"), 1)


def _constraints(at_least: Any, at_most: Any) -> list[Goal]:
    goals = []
    for argument, sign, given in (("at_least", 1, at_least), ("at_most", -1, at_most)):
        if not isinstance(given, Mapping | None):
            raise DataError(f"`{argument}` maps metrics to limits, as in {{'recall': 0.9}}.")
        for name, limit in (given or {}).items():
            metric = count_metric(name, argument)
            check_number(f"{argument}[{metric.name!r}]", limit, "[{}, {}]".format(*metric.range))
            goals.append(Goal(metric, sign, float(limit)))
    floors = {goal.metric.name: goal.limit for goal in goals if goal.sign > 0}
    for goal in goals:
        if goal.sign < 0 and goal.limit < floors.get(name := goal.metric.name, -np.inf):
            raise DataError(
                f"No {name!r} is both at least {floors[name]} and at most {goal.limit}. "
                "Loosen `at_least` or `at_most`."
            )
    return goals


def _pick(
    obs: Observations,
    label: int,
    objective: Goal,
    constraints: list[Goal],
    confidence: float | None,
    metrics: dict[str, CountMetric],
) -> dict[str, Any]:
    points = sweep(obs, label)
    segments, counts = points.segments, points.counts()
    bound = None if confidence is None else SweepBounds.of(obs, label, points, confidence)
    merit = objective.metric.along(counts)
    merit *= objective.sign
    merit[segments.first] = np.nan  # The opening point is no observed score.
    for goal in constraints:
        value = goal.metric.along(counts) if bound is None else bound(goal.metric, -goal.sign)
        holds = np.greater_equal if goal.sign > 0 else np.less_equal
        np.putmask(merit, ~holds(value, goal.limit - goal.sign * _slack(goal.limit)), np.nan)
    best = segments.max(merit)
    optima = np.flatnonzero(merit >= segments.spread(best - _slack(best)))
    among = segments.among(optima)
    # Thresholds descend, so a segment's first optimum is its highest.
    found, chosen = among.lengths > 0, np.append(optima, 0)[among.first]
    at = counts.each(lambda cells: np.where(found, cells[chosen], np.nan))
    values = {name: np.where(found, m.of_counts(at), np.nan) for name, m in metrics.items()}
    return {
        "threshold": np.where(found, points.threshold[chosen], np.nan),
        **at._asdict(),
        **values,
    }


def _slack(value: Array | float) -> Array:
    return np.where(np.isinf(value), 0.0, ROUNDING * np.abs(value)) + 1e-15
