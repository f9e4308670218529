"""The table of `pick_threshold`: the best point of the sweep that meets the constraints."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from polars.expr.meta import ExprMetaNameSpace

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.sweep import CURVE, IS_LAST, Sweep, sweeps
from polars_clfeval._errors import DataError, check_number, for_keys, listing, warn
from polars_clfeval._metrics.counted import CountMetric, with_float_counts
from polars_clfeval._metrics.custom import have_one_formula
from polars_clfeval._metrics.evaluation import rates_of_all
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._numbers import COLUMNS, Numbers, where
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.few_labels.selection import everyone
from polars_clfeval._stats.intervals.bands import variance_sweeps, with_bounds
from polars_clfeval._stats.results import python_step


@dataclass(frozen=True)
class Constraint:
    """To make `sign` times the metric great: greatest of all, or at least `sign` times `limit`."""

    metric: CountMetric
    sign: int
    limit: float = np.nan

    def is_met(self, value: Numbers) -> Numbers:
        return self.sign * value >= _lenient(np.float64(self.sign * self.limit))


def pick_threshold(
    rows: Rows, maximize: Any, minimize: Any, at_least: Any, at_most: Any, confidence: Any
) -> Frame:
    objective = _parse_objective(maximize, minimize)
    constraints = _parse_constraints(at_least, at_most)
    if confidence is not None:
        check_number("confidence", confidence, "[0.5, 1)")
        if not constraints:
            raise DataError("`confidence` applies to constraints. Add `at_least=` or `at_most=`.")
    metrics: dict[str, CountMetric] = {}
    for metric in (constraint.metric for constraint in [objective, *constraints]):
        if not have_one_formula(metrics.setdefault(metric.name, metric), metric):
            raise DataError(f"Two metrics are named {metric.name!r}. Rename one with .alias().")

    rows = rows.for_curves("'pick_threshold'")
    search = _Search(objective, constraints, metrics, confidence)
    if rates := rates_of_all(metrics.values(), rows):
        rows = rows.drawn_once()
        found = _with_rates_of_all(search, rows, [rate.name for rate in rates])
    else:
        found = search.judged_sweeps(rows)

    def checked(best: pl.DataFrame) -> pl.DataFrame:
        _warn_of_unmet(best, constraints, rows, confidence is not None)
        return best

    picked = pl.concat(search.best(sweep, rows.keys) for sweep in found)
    if constraints:
        curves = rows.collected(picked)
        picked = python_step(curves, curves.collect_schema(), checked).lazy()
    values = {"threshold": pl.col("threshold"), **COLUMNS._asdict()}
    values |= {name: pl.col(_value_name(name)) for name in metrics}
    last = schemas.unless_taken(
        schemas.fields(pl.Float64, "next_score"), [*rows.by, *metrics.values()]
    )
    values |= {name: pl.col(name) for name, _ in last}
    is_found = pl.col("merit").is_not_null()
    values = {name: pl.when(is_found).then(value) for name, value in values.items()}
    columns = rows.label_field + rows.layout_fields(schemas.SWEEP, metrics) + last
    return rows.result(picked, columns, values)


@dataclass(frozen=True)
class _Search:
    objective: Constraint
    constraints: list[Constraint]
    # Theirs, each once, by name.
    metrics: dict[str, CountMetric]
    confidence: float | None

    def judged_name(self, constraint: Constraint) -> str:
        """The column that must meet a constraint: the metric's estimate, or its bound."""
        name = constraint.metric.name
        return _value_name(name) if self.confidence is None else f"{constraint.sign} bound {name}"

    def judged_sweeps(self, rows: Rows) -> list[Sweep]:
        """With each metric's value, and the column that each constraint judges."""
        found = sweeps(rows) if self.confidence is None else variance_sweeps(rows)
        return [replace(sweep, points=self._judged(sweep.opened())) for sweep in found]

    def _judged(self, points: pl.LazyFrame) -> pl.LazyFrame:
        if any(metric.has_products for metric in self.metrics.values()):
            points = with_float_counts(points)
        if self.confidence is not None:
            for each in self.constraints:
                points = with_bounds(points, each.metric, self.confidence, is_for_a_search=True)
                bound = pl.col("low" if each.sign > 0 else "high")
                points = points.with_columns(bound.alias(self.judged_name(each)))
        values = (m.expression().alias(_value_name(name)) for name, m in self.metrics.items())
        return points.with_columns(values)

    def best(self, sweep: Sweep, keys: list[str]) -> pl.LazyFrame:
        """A row per curve: its highest best score, or else its opening, which may have no merit."""
        threshold, merit = pl.col("threshold"), pl.col("merit")
        is_allowed, reaches = threshold.is_not_null(), {}
        for i, constraint in enumerate(self.constraints):
            value = pl.col(self.judged_name(constraint))
            furthest = pl.when(is_allowed).then(constraint.sign * value).max()
            reaches[_reach_name(i)] = constraint.sign * sweep.overall(furthest)
            is_allowed &= constraint.is_met(value)
        value = self.objective.sign * pl.col(_value_name(self.objective.metric.name))
        points = sweep.points.with_columns(
            merit=pl.when(is_allowed).then(value),
            next_score=pl.when(~IS_LAST).then(threshold.shift(-1)),
            **reaches,
        )
        is_best = merit >= _lenient(sweep.overall(merit.max()))
        curves = points.filter(pl.col("is_opening") | is_best).group_by(CURVE, maintain_order=True)
        kept = [*keys, "label", "threshold", "next_score", "merit", *schemas.COUNTS, *reaches]
        kept += map(_value_name, self.metrics)
        return curves.agg(pl.col(name).head(2).last() for name in kept)


def _with_rates_of_all(search: _Search, rows: Rows, names: list[str]) -> list[Sweep]:
    """The labelled rows' sweeps, in which these metrics are those of all rows."""
    judged = (search.judged_name(each) for each in search.constraints if each.metric.name in names)
    replaced = list({*map(_value_name, names), *judged})
    on = [*rows.keys, "label", "threshold", "is_opening"]
    of_all = pl.concat(
        each.points.select(*on, *replaced) for each in search.judged_sweeps(everyone(rows))
    )

    def updated(points: pl.LazyFrame) -> pl.LazyFrame:
        return points.drop(replaced).join(
            of_all, on, "left", nulls_equal=True, maintain_order="left"
        )

    return [replace(each, points=updated(each.points)) for each in search.judged_sweeps(rows)]


def _value_name(metric: str) -> str:
    return f"value of {metric}"


def _parse_objective(maximize: Any, minimize: Any) -> Constraint:
    if (maximize is None) == (minimize is None):
        raise DataError(
            "`pick_threshold` takes exactly one objective, such as maximize='f1' or "
            "minimize='fpr'. Put other wishes in `at_least=` or `at_most=`."
        )
    if maximize is None:
        return Constraint(count_metric(minimize, "minimize"), -1)
    return Constraint(count_metric(maximize, "maximize"), 1)


def _parse_constraints(at_least: Any, at_most: Any) -> list[Constraint]:
    constraints = []
    for argument, sign, given in (("at_least", 1, at_least), ("at_most", -1, at_most)):
        is_mapping = isinstance(given, Mapping | None)
        # polars refuses an expression as a key, and advises its `meta`.
        if not is_mapping or any(isinstance(key, ExprMetaNameSpace) for key in given or {}):
            raise DataError(
                f"`{argument}` maps metrics to limits, as in {{'recall': 0.9}}. An expression "
                "cannot be a key, so wrap it: {metric.custom(pl.col('fp').alias('alarms')): 100}."
            )
        for name, limit in (given or {}).items():
            metric = count_metric(name, argument)
            check_number(f"{argument}[{metric.name!r}]", limit, "[{}, {}]".format(*metric.range))
            constraints.append(Constraint(metric, sign, float(limit)))
    floors = {each.metric.name: each.limit for each in constraints if each.sign > 0}
    for constraint in constraints:
        name = constraint.metric.name
        if constraint.sign < 0 and constraint.limit < floors.get(name, -np.inf):
            raise DataError(
                f"No {name!r} is both at least {floors[name]} and at most {constraint.limit}. "
                "Loosen `at_least` or `at_most`."
            )
    return constraints


def _lenient(value: Numbers) -> Numbers:
    """A little less, so that a value which equals it on paper reaches it despite rounding."""
    return value * where(value > 0, 1 - ROUNDING, 1 + ROUNDING) - 1e-15


def _reach_name(number: int) -> str:
    """The column of a curve's best value for a constraint, where the earlier ones are met."""
    return f"reach {number}"


def _warn_of_unmet(
    curves: pl.DataFrame, constraints: list[Constraint], rows: Rows, is_of_bounds: bool
) -> None:
    misses = (
        pl.when(~constraint.is_met(pl.col(_reach_name(number)))).then(number)
        for number, constraint in enumerate(constraints)
    )
    unmet = curves.with_columns(missed=pl.coalesce(misses)).drop_nulls("missed")
    if unmet.is_empty():
        return
    row = unmet.row(0, named=True)
    keys = {key.name: row[key.role] for key in rows.by}
    keys |= {n: row[n] for n in ("model", "label") if n in row and curves[n].n_unique() > 1}
    others = f" and {len(unmet) - 1:,} more" if len(unmet) > 1 else ""
    *met, missed = constraints[: row["missed"] + 1]
    warn(
        f"No threshold meets the limits{for_keys(keys)}{others}, so the result is null there. "
        f"The {_best_of(missed, met, is_of_bounds)} is {row[_reach_name(row['missed'])]:.4g}, "
        f"against a limit of {missed.limit:g}."
    )


def _best_of(missed: Constraint, met: list[Constraint], is_of_bounds: bool) -> str:
    extreme, side = ("highest", "lower") if missed.sign > 0 else ("lowest", "upper")
    bound = f"{side} bound of " if is_of_bounds else ""
    within = f" within the limit on {listing(each.metric.name for each in met)}" if met else ""
    return f"{extreme} {bound}{missed.metric.name!r}{within}"
