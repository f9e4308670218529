"""The table of `pick_threshold`: the best point of the sweep that meets the constraints."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._compat import shifted
from polars_clfeval._engine import plan
from polars_clfeval._engine.sweep import CURVE, Sweep, sweeps
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._inference.sweep_bounds import SweepBounds
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Numbers, where
from polars_clfeval._metrics.counted import COLUMNS, CountMetric, ready_for
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import fields, fields_of, label_field


@dataclass(frozen=True)
class Goal:
    """To make `sign` times the metric great: greatest of all, or at least `sign` times `limit`."""

    metric: CountMetric
    sign: int
    limit: float = np.nan

    def is_met(self, value: Numbers) -> Numbers:
        return self.sign * value >= _lenient(np.float64(self.sign * self.limit))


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

    request = request.using({"scores": ["pick_threshold"]})
    if confidence is None:
        meets = [goal.is_met(goal.metric.expression()) for goal in constraints]
        found = sweeps(request)
    else:
        meets, found = [pl.col("meets")], [_surely_meeting(request, constraints, confidence)]
    threshold, keys = pl.col("threshold"), [*request.keys, "label"]
    is_opening, merit = threshold.is_null(), pl.col("merit")
    # The opening point calls nothing, which no threshold does if a score is infinite.
    can_be_picked = ~is_opening | (shifted(threshold, -1) < np.inf)
    of_point = pl.when(can_be_picked, *meets).then(objective.sign * objective.metric.expression())

    def best(sweep: Sweep) -> pl.LazyFrame:
        """A row per curve: its highest best score, or else its opening, which may have no merit."""
        points = ready_for(metrics.values(), sweep.points).with_columns(merit=of_point)
        is_best = merit >= _lenient(sweep.overall(merit.max()))
        curves = points.filter(is_opening | is_best).group_by(CURVE, maintain_order=True)
        return curves.agg(pl.col(*keys, "threshold", "merit", *schemas.COUNTS).head(2).last())

    values = {"threshold": threshold.fill_null(np.inf), **COLUMNS._asdict()}
    values |= {name: metric.expression() for name, metric in metrics.items()}
    values = {name: pl.when(merit.is_not_null()).then(value) for name, value in values.items()}
    columns = label_field(request) + fields_of(request, schemas.SWEEP, metrics)
    return plan.present(pl.concat(map(best, found)), request, columns, values)


def _surely_meeting(request: Request, constraints: list[Goal], confidence: float) -> Sweep:
    """The points whose bounds meet the constraints. Bounds reweigh the rows, so need them."""

    def compute(sample: Sample) -> Iterator[Part]:
        curves = [(m, obs, label) for m, _, obs in sample.apart() for label in obs.curve_classes()]
        for number, (model, obs, label) in enumerate(curves):
            sure = SweepBounds.of(obs, label)
            ranked, points = sure.ranked, sure.ranked.points
            meets = np.all(
                [g.is_met(sure.one_sided(g.metric, -g.sign, confidence)) for g in constraints],
                axis=0,
            )
            # The opening and the top score stay in any case, to tell whether it calls nothing.
            is_kept, openings = meets.copy(), points.first
            is_kept[openings] = is_kept[np.minimum(openings + 1, points.last)] = True
            kept = np.flatnonzero(is_kept)
            segments, threshold = points.among(kept), ranked.at_points(ranked.score)[kept]
            threshold[segments.first] = np.nan
            columns = {"label": obs.classes[label : label + 1], "threshold": threshold}
            columns |= sure.counts.each(itemgetter(kept))._asdict() | {"meets": meets[kept]}
            segment = segments.numbers()
            yield Part(model, segment, columns | {CURVE: segment * len(curves) + number})

    columns = label_field(request) + fields(pl.Float64, CURVE, "threshold", *schemas.COUNTS)
    columns += fields(pl.Boolean, "meets")
    return Sweep(plan.summarise(request, columns, compute))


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


def _lenient(value: Numbers) -> Numbers:
    """A little less, so that a value which equals it on paper reaches it despite rounding."""
    return value * where(value > 0, 1 - ROUNDING, 1 + ROUNDING) - 1e-15
