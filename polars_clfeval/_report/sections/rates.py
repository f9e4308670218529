"""The counts and rates at each of the explorer's thresholds, with their bounds."""

from functools import partial

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.grid import Grid
from polars_clfeval._metrics.counted import with_float_counts
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._report.groups import GROUP
from polars_clfeval._report.sections.scored import of_shown_classes
from polars_clfeval._report.study import Study
from polars_clfeval._stats.intervals.bands import variance_sweeps, with_bounds

BOUNDED = ["recall", "specificity", "precision", "npv"]
RATES = [*BOUNDED, "fpr", "f1", "accuracy", "selection_rate"]


def rates_at(study: Study, model: str, thresholds: Array, codes: pl.Series | None) -> pl.DataFrame:
    """One model's curves, by ascending threshold. Group 0 is all rows, and `codes` has the rest."""
    compute = partial(_rates, thresholds=thresholds[::-1].tolist(), level=study.level)
    curves = [of_shown_classes(study, compute, model).with_columns(pl.lit(0).alias(GROUP))]
    if codes is not None:
        curves.append(of_shown_classes(study, compute, model, codes))
    return pl.concat(curves, how="diagonal_relaxed").reverse()


def _rates(rows: Rows, thresholds: list[float], level: float) -> Frame:
    """What `sweep` gives, and the bounds of several rates from the same points."""
    rows = rows.for_curves("the report")
    grid = Grid.of(thresholds, rows)
    sweeps = variance_sweeps(rows, grid=grid)
    points = pl.concat(grid.at_thresholds(sweep.points) for sweep in sweeps)
    rates = {name: count_metric(name, "sweep") for name in RATES}
    values = {name: rate.expression() for name, rate in rates.items()}
    for name in BOUNDED:
        bounds = {f"{name}_{side}": pl.col(side) for side in ("low", "high")}
        points = with_bounds(points, rates[name], (1 + level) / 2).with_columns(**bounds)
        values |= {bound: pl.col(bound) for bound in bounds}
    columns = rows.label_field + rows.layout_fields(schemas.SWEEP, values)
    return rows.result(with_float_counts(points), columns, values)
