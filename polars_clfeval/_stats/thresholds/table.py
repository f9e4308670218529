"""The table of `pick_threshold`: the best point of the sweep that meets the constraints."""

from typing import Any

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.sweep import CURVE, Sweep, sweeps
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._metrics.counted import CountMetric, with_float_counts
from polars_clfeval._metrics.custom import have_one_formula
from polars_clfeval._numbers import COLUMNS
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.intervals.bands import variance_sweeps, with_bounds
from polars_clfeval._stats.results import python_step
from polars_clfeval._stats.thresholds.constraints import (
    Constraint,
    lenient,
    parse_constraints,
    parse_objective,
    reach_name,
    warn_of_unmet,
)


def pick_threshold(
    rows: Rows, maximize: Any, minimize: Any, at_least: Any, at_most: Any, confidence: Any
) -> Frame:
    objective = parse_objective(maximize, minimize)
    constraints = parse_constraints(at_least, at_most)
    if confidence is not None:
        check_number("confidence", confidence, "[0.5, 1)")
        if not constraints:
            raise DataError("`confidence` applies to constraints. Add `at_least=` or `at_most=`.")
    metrics: dict[str, CountMetric] = {}
    for metric in (constraint.metric for constraint in [objective, *constraints]):
        if not have_one_formula(metrics.setdefault(metric.name, metric), metric):
            raise DataError(f"Two metrics are named {metric.name!r}. Rename one with .alias().")

    rows = rows.for_curves("'pick_threshold'")
    threshold, merit = pl.col("threshold"), pl.col("merit")

    def best(sweep: Sweep) -> pl.LazyFrame:
        """A row per curve: its highest best score, or else its opening, which may have no merit."""
        points = sweep.opened()
        if any(metric.has_products for metric in metrics.values()):
            points = with_float_counts(points)
        points, judged = _judged_values(points, constraints, confidence)
        is_allowed, reaches = threshold.is_not_null(), {}
        for i, (constraint, value) in enumerate(zip(constraints, judged, strict=True)):
            furthest = pl.when(is_allowed).then(constraint.sign * value).max()
            reaches[reach_name(i)] = constraint.sign * sweep.overall(furthest)
            is_allowed &= constraint.is_met(value)
        value = objective.sign * objective.metric.expression()
        points = points.with_columns(merit=pl.when(is_allowed).then(value), **reaches)
        is_best = merit >= lenient(sweep.overall(merit.max()))
        curves = points.filter(pl.col("is_opening") | is_best).group_by(CURVE, maintain_order=True)
        kept = [*rows.keys, "label", "threshold", "merit", *schemas.COUNTS, *reaches]
        return curves.agg(pl.col(kept).head(2).last())

    def checked(best: pl.DataFrame) -> pl.DataFrame:
        warn_of_unmet(best, constraints, rows, confidence is not None)
        return best

    found = sweeps(rows) if confidence is None else variance_sweeps(rows)
    picked = pl.concat(map(best, found))
    if constraints:
        curves = rows.collected(picked)
        picked = python_step(curves, curves.collect_schema(), checked).lazy()
    values = {"threshold": threshold, **COLUMNS._asdict()}
    values |= {name: metric.expression() for name, metric in metrics.items()}
    values = {name: pl.when(merit.is_not_null()).then(value) for name, value in values.items()}
    columns = rows.label_field + rows.layout_fields(schemas.SWEEP, metrics)
    return rows.result(picked, columns, values)


def _judged_values(
    points: pl.LazyFrame, constraints: list[Constraint], confidence: float | None
) -> tuple[pl.LazyFrame, list[pl.Expr]]:
    """The points, and what must meet each constraint there: its estimate, or its bound."""
    if confidence is None:
        return points, [each.metric.expression() for each in constraints]
    names = [f"bound {i}" for i in range(len(constraints))]
    for name, each in zip(names, constraints, strict=True):
        points = with_bounds(points, each.metric, confidence, is_for_a_search=True)
        points = points.with_columns(pl.col("low" if each.sign > 0 else "high").alias(name))
    return points, list(map(pl.col, names))
