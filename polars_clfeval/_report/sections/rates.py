"""The counts and rates at each of the explorer's thresholds, with their bounds."""

from functools import partial

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.grid import Grid
from polars_clfeval._metrics.counted import with_float_counts
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Needs, Request
from polars_clfeval._report.scored import Scored
from polars_clfeval._report.subject import GROUP
from polars_clfeval._stats.intervals.bands import Band, variance_sweeps
from polars_clfeval._stats.results import final_result

BOUNDED = ["recall", "specificity", "precision", "npv"]
RATES = [*BOUNDED, "fpr", "f1", "accuracy", "selection_rate"]


def rates_at(
    scored: Scored, model: str, thresholds: Array, codes: pl.Series | None
) -> pl.DataFrame:
    """One model's curves, by ascending threshold. Group 0 is all rows, and `codes` has the rest."""
    compute = partial(_rates, thresholds=thresholds[::-1], level=scored.subject.level)
    curves = [scored.each_class(compute, model).with_columns(pl.lit(0).alias(GROUP))]
    if codes is not None:
        curves.append(scored.each_class(compute, model, codes))
    return pl.concat(curves, how="diagonal_relaxed").reverse()


def _rates(request: Request, thresholds: Array, level: float) -> Frame:
    """What `sweep` gives, and the bounds of several rates from the same points."""
    request = request.needing(Needs(scores="the report"))
    grid = Grid(thresholds, request.widths)
    sweeps = variance_sweeps(request, merged_on=grid)
    points = pl.concat(grid.at_thresholds(sweep.points, only_ends=False) for sweep in sweeps)
    rates = {name: count_metric(name, "sweep") for name in RATES}
    values = {name: rate.expression() for name, rate in rates.items()}
    for name in BOUNDED:
        bounds = {f"{name}_{side}": pl.col(side) for side in ("low", "high")}
        points = Band(level, rates[name]).added_to(points).with_columns(**bounds)
        values |= {bound: pl.col(bound) for bound in bounds}
    columns = request.label_field + request.layout_fields(schemas.SWEEP, values)
    return final_result(with_float_counts(points, [*rates.values()]), request, columns, values)
