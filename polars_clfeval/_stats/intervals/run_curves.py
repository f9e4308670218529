"""The mean curve over folds or seeds: one more key before the core, and a mean after it."""

from dataclasses import replace
from typing import Any, cast

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.curves import Curve, lines, mean_result
from polars_clfeval._core.mean_curve import AREA, AREA_SD, IS_COUNTED, N_COUNTED, N_CURVES
from polars_clfeval._core.sweep import CurveClasses
from polars_clfeval._metrics.base import Metric
from polars_clfeval._read.checks import missing_check
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.intervals.refits import UNDEFINED_SHARE, undefined_in_runs
from polars_clfeval._stats.results import python_step


def mean_over_runs(
    kind: Curve, rows: Rows, runs: list[Column], max_points: int | None, classes: CurveClasses
) -> Frame:
    rows, label = _with_known_runs(rows, runs), [] if classes.average else rows.label_field
    each_run = lines(kind, rows.split_by(runs), classes)
    each_run = each_run.with_columns(pl.col(AREA).is_not_null().alias(IS_COUNTED))
    mean = cast(Any, kind.mean)(each_run, [*rows.keys, *dict(label)])
    is_unbiased = pl.col(N_CURVES) - pl.col(N_COUNTED) <= UNDEFINED_SHARE * pl.col(N_CURVES)
    mean = mean.with_columns(
        pl.when(is_unbiased).then(pl.col("y", "sd", AREA, AREA_SD)), runs=N_COUNTED
    )
    result = mean_result(kind, rows, mean, max_points, label, schemas.SPREAD)
    area = cast(Metric, kind.area).name

    def explained(points: pl.DataFrame) -> pl.DataFrame:
        if points[area].has_nulls():
            rows.warn_once("undefined runs", [undefined_in_runs(area)])
        return points

    return python_step(result, result.collect_schema(), explained)


def _with_known_runs(rows: Rows, runs: list[Column]) -> Rows:
    """Unlike a segment, a run cannot be null."""
    if rows.drops_missing:
        return replace(rows, frame=rows.frame.filter(~run.is_missing for run in runs))
    return replace(rows, row_checks=[missing_check(run, run.is_missing) for run in runs])
