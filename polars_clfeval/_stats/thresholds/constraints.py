"""What `pick_threshold` is asked for: an objective, and limits that may be out of reach."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from polars.expr.meta import ExprMetaNameSpace

from polars_clfeval._errors import DataError, check_number, for_keys, listing, warn
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._numbers import Numbers, where
from polars_clfeval._read.rows import Rows


@dataclass(frozen=True)
class Constraint:
    """To make `sign` times the metric great: greatest of all, or at least `sign` times `limit`."""

    metric: CountMetric
    sign: int
    limit: float = np.nan

    def is_met(self, value: Numbers) -> Numbers:
        return self.sign * value >= lenient(np.float64(self.sign * self.limit))


def parse_objective(maximize: Any, minimize: Any) -> Constraint:
    if (maximize is None) == (minimize is None):
        raise DataError(
            "`pick_threshold` takes exactly one objective, such as maximize='f1' or "
            "minimize='fpr'. Put other wishes in `at_least=` or `at_most=`."
        )
    if maximize is None:
        return Constraint(count_metric(minimize, "minimize"), -1)
    return Constraint(count_metric(maximize, "maximize"), 1)


def parse_constraints(at_least: Any, at_most: Any) -> list[Constraint]:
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


def lenient(value: Numbers) -> Numbers:
    """A little less, so that a value which equals it on paper reaches it despite rounding."""
    return value * where(value > 0, 1 - ROUNDING, 1 + ROUNDING) - 1e-15


def reach_name(number: int) -> str:
    """The column of a curve's best value for a constraint, where the earlier ones are met."""
    return f"reach {number}"


def warn_of_unmet(
    curves: pl.DataFrame, constraints: list[Constraint], rows: Rows, is_of_bounds: bool
) -> None:
    misses = (
        pl.when(~constraint.is_met(pl.col(reach_name(number)))).then(number)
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
        f"The {_best_of(missed, met, is_of_bounds)} is {row[reach_name(row['missed'])]:.4g}, "
        f"against a limit of {missed.limit:g}."
    )


def _best_of(missed: Constraint, met: list[Constraint], is_of_bounds: bool) -> str:
    extreme, side = ("highest", "lower") if missed.sign > 0 else ("lowest", "upper")
    bound = f"{side} bound of " if is_of_bounds else ""
    within = f" within the limit on {listing(each.metric.name for each in met)}" if met else ""
    return f"{extreme} {bound}{missed.metric.name!r}{within}"
