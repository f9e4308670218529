"""The table of `pick_threshold`: the best point of the sweep that meets the constraints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.numbers import COLUMNS, Numbers, where
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._inference.bands import variance_sweeps, with_bounds
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Needs, Request
from polars_clfeval._metrics.counted import CountMetric, with_float_counts
from polars_clfeval._metrics.custom import have_one_formula
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._plans.execution import final_result
from polars_clfeval._plans.sweep import CURVE, Sweep, sweeps


@dataclass(frozen=True)
class Constraint:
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
    for metric in (constraint.metric for constraint in [objective, *constraints]):
        if not have_one_formula(metrics.setdefault(metric.name, metric), metric):
            raise DataError(f"Two metrics are named {metric.name!r}. Rename one with .alias().")

    request = request.needing(Needs(scores="'pick_threshold'"))
    threshold, merit = pl.col("threshold"), pl.col("merit")

    def best(sweep: Sweep) -> pl.LazyFrame:
        """A row per curve: its highest best score, or else its opening, which may have no merit."""
        points = with_float_counts(sweep.opened(), metrics.values())
        points, are_met = _with_constraints(points, constraints, confidence)
        value = objective.sign * objective.metric.expression()
        points = points.with_columns(merit=pl.when(threshold.is_not_null(), *are_met).then(value))
        is_best = merit >= _lenient(sweep.overall(merit.max()))
        curves = points.filter(pl.col("is_opening") | is_best).group_by(CURVE, maintain_order=True)
        kept = [*request.keys, "label", "threshold", "merit", *schemas.COUNTS]
        return curves.agg(pl.col(kept).head(2).last())

    found = sweeps(request) if confidence is None else variance_sweeps(request)
    values = {"threshold": threshold, **COLUMNS._asdict()}
    values |= {name: metric.expression() for name, metric in metrics.items()}
    values = {name: pl.when(merit.is_not_null()).then(value) for name, value in values.items()}
    columns = request.label_field + request.layout_fields(schemas.SWEEP, metrics)
    return final_result(pl.concat(map(best, found)), request, columns, values)


def _with_constraints(
    points: pl.LazyFrame, constraints: list[Constraint], confidence: float | None
) -> tuple[pl.LazyFrame, list[pl.Expr]]:
    """The points, and for each constraint whether its estimate or its bound meets it there."""
    if confidence is None:
        return points, [each.is_met(each.metric.expression()) for each in constraints]
    names = [f"meets {i}" for i in range(len(constraints))]
    for name, each in zip(names, constraints, strict=True):
        points = with_bounds(points, each.metric, confidence, is_for_a_search=True)
        bound = pl.col("low" if each.sign > 0 else "high")
        points = points.with_columns(each.is_met(bound).alias(name))
    return points, list(map(pl.col, names))


def _objective(maximize: Any, minimize: Any) -> Constraint:
    if (maximize is None) == (minimize is None):
        raise DataError(
            "`pick_threshold` takes exactly one objective, such as maximize='f1' or "
            "minimize='fpr'. Put other wishes in `at_least=` or `at_most=`."
        )
    if maximize is None:
        return Constraint(count_metric(minimize, "minimize"), -1)
    return Constraint(count_metric(maximize, "maximize"), 1)


def _constraints(at_least: Any, at_most: Any) -> list[Constraint]:
    constraints = []
    for argument, sign, given in (("at_least", 1, at_least), ("at_most", -1, at_most)):
        if not isinstance(given, Mapping | None):
            raise DataError(f"`{argument}` maps metrics to limits, as in {{'recall': 0.9}}.")
        for name, limit in (given or {}).items():
            metric = count_metric(name, argument)
            check_number(f"{argument}[{metric.name!r}]", limit, "[{}, {}]".format(*metric.range))
            constraints.append(Constraint(metric, sign, float(limit)))
    floors = {
        constraint.metric.name: constraint.limit
        for constraint in constraints
        if constraint.sign > 0
    }
    for constraint in constraints:
        if constraint.sign < 0 and constraint.limit < floors.get(
            name := constraint.metric.name, -np.inf
        ):
            raise DataError(
                f"No {name!r} is both at least {floors[name]} and at most {constraint.limit}. "
                "Loosen `at_least` or `at_most`."
            )
    return constraints


def _lenient(value: Numbers) -> Numbers:
    """A little less, so that a value which equals it on paper reaches it despite rounding."""
    return value * where(value > 0, 1 - ROUNDING, 1 + ROUNDING) - 1e-15
