"""Curves, each a few expressions over the sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from sys import float_info
from typing import NamedTuple, cast

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.ranking import CurveSums, Steps
from polars_clfeval._core.grid import Grid, binned_sweeps
from polars_clfeval._core.macro import mean_precision, mean_roc
from polars_clfeval._core.sweep import (
    CURVE,
    EACH_CLASS,
    FP,
    TP,
    CurveClasses,
    Sweep,
    at_first,
    is_near_end,
    sweeps,
)
from polars_clfeval._metrics.count_formulas import FPR, PRECISION, RECALL, SELECTION_RATE
from polars_clfeval._metrics.counted import CountMetric, with_float_counts
from polars_clfeval._metrics.ranked import AVERAGE_PRECISION, ROC_AUC, RankMetric
from polars_clfeval._numbers import COLUMNS, Counts, Numbers, where
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import SCORE
from polars_clfeval._schemas import Layout


@dataclass(frozen=True, eq=False)
class Curve:
    layout: Layout
    rates: Sequence[CountMetric]
    area: RankMetric | None = None

    @cached_property
    def values(self) -> dict[str, pl.Expr]:
        return {rate.name: rate.expression() for rate in self.rates}

    @cached_property
    def has_products(self) -> bool:
        return any(rate.has_products for rate in self.rates)


def net_benefit(threshold: Numbers) -> CountMetric:
    """Vickers and Elkin (2006): a false positive costs the odds of the threshold."""
    odds = where(threshold < 1, threshold / (1 - threshold), float("nan"))
    return CountMetric(
        name="net_benefit",
        formula=lambda c: (c.tp - odds * c.fp) / c.total,
        range=(float("-inf"), 1.0),
    )


_NET_BENEFIT = net_benefit(pl.col(SCORE))
_TREAT_ALL = CountMetric(
    name="treat_all", formula=lambda c: _NET_BENEFIT.formula(Counts(c.positives, c.negatives, 0, 0))
)
_LIFT = CountMetric(name="lift", formula=lambda c: RECALL.formula(c) / SELECTION_RATE.formula(c))

ROC = Curve(schemas.ROC, [FPR, RECALL.alias("tpr")], ROC_AUC)
PRECISION_RECALL = Curve(schemas.PR, [RECALL, PRECISION], AVERAGE_PRECISION)
GAIN = Curve(schemas.GAIN, [SELECTION_RATE, RECALL.alias("gain"), _LIFT])
DECISION_THRESHOLDS = [percent / 100 for percent in range(1, 100)]
DECISION = Curve(schemas.DECISION, [_NET_BENEFIT, _TREAT_ALL])


class Points(NamedTuple):
    """Which points of a sweep a curve shows: those at descending thresholds, and at most `most`."""

    thresholds: list[float] | None
    most: int | None

    def grid(self, rows: Rows, classes: CurveClasses) -> Grid | None:
        return None if self.thresholds is None else Grid.of(self.thresholds, rows, classes)


def curve(kind: Curve, rows: Rows, points: Points, classes: CurveClasses = EACH_CLASS) -> Frame:
    grid = points.grid(rows, classes)
    if kind.area and classes.average == "macro":
        return _macro_curve(kind, kind.area, rows, points, classes)
    # An exact area needs every score, so only a curve without one can merge them first.
    found = binned_sweeps(rows, classes, grid) if grid and not kind.area else sweeps(rows, classes)
    return curve_result(kind, rows, shown_points(kind, rows, found, grid, points.most), classes)


def shown_points(
    kind: Curve, rows: Rows, found: list[Sweep], grid: Grid | None, most: int | None
) -> pl.LazyFrame:
    """The points asked for, under their thresholds, each with its whole curve's area."""
    each = (_with_area(sweep, kind.area, rows) if kind.area else sweep for sweep in found)
    return pl.concat(_shown(sweep, grid, most) for sweep in each)


def curve_result(
    kind: Curve, rows: Rows, points: pl.LazyFrame, classes: CurveClasses, more: Layout = ()
) -> Frame:
    columns = [] if classes.average else rows.label_field
    columns += rows.layout_fields(kind.layout + more, kind.values)
    points = with_float_counts(points) if kind.has_products else points
    return rows.result(points, columns, kind.values)


def _macro_curve(
    kind: Curve, area: RankMetric, rows: Rows, points: Points, classes: CurveClasses
) -> Frame:
    mean = mean_roc if area is ROC_AUC else mean_precision
    found = (_with_area(sweep, area, rows) for sweep in sweeps(rows, classes))
    curves = pl.concat(mean(sweep.points, rows.keys) for sweep in found)
    if points.most:
        curves = thinned(curves, pl.col("way"), pl.col("whole_way"), points.most)
    nulls = dict.fromkeys([SCORE, *schemas.COUNTS], pl.lit(None))
    return rows.result(curves, rows.layout_fields(kind.layout), nulls)


def _with_area(found: Sweep, area: RankMetric, rows: Rows) -> Sweep:
    # Counts only rise along a curve, so at an opening point the lesser of the two is 0.
    points = found.points.with_columns(
        tp_above=pl.min_horizontal(TP.shift(), TP), fp_above=FP.shift().fill_null(0)
    )
    points = points.with_columns(_area(area, found.is_one_curve, rows.weight is not None))
    return replace(found, points=points.with_columns(pl.col(area.name).fill_nan(None)))


@cache
def _area(area: RankMetric, is_one_curve: bool, is_weighted: bool) -> pl.Expr:
    """The metric's own formula over the points. Building it takes as long as a small curve does."""
    totals = (TP.max(), FP.max()) if is_one_curve else (pl.col("positives"), pl.col("negatives"))
    sums = CurveSums(lambda terms: terms.sum() if is_one_curve else terms.sum().over(CURVE))
    steps = Steps(sums, TP, FP, pl.col("tp_above"), pl.col("fp_above"), *totals, is_weighted)
    return cast(pl.Expr, area.value_from_steps(steps).alias(area.name))


def _shown(found: Sweep, grid: Grid | None, most: int | None) -> pl.LazyFrame:
    if grid and most and len(grid.thresholds) > most:
        points, way = grid.at_thresholds(found.points, only_ends=True), _WAY - at_first(_WAY)
        whole_way = pl.when(is_near_end(-1)).then(way).backward_fill()
        return thinned(points, way, whole_way, most, keeps_short=False)
    if grid:
        return grid.at_thresholds(found.points)
    if most is None:
        return found.opened()
    whole_way = pl.sum_horizontal(COLUMNS.positives > 0, COLUMNS.negatives > 0).cast(pl.Float64)
    return thinned(found.opened(), _WAY, whole_way, most)


# How far a point has come through ROC space.
_WAY = RECALL.value_from_counts(COLUMNS, 0.0) + FPR.value_from_counts(COLUMNS, 0.0)


def thinned(
    points: pl.LazyFrame, way: pl.Expr, whole_way: pl.Expr, most: int, keeps_short: bool = True
) -> pl.LazyFrame:
    """Keep each curve's ends, and the first point past each even mark along the way."""
    marks_per_unit = (most - 1) / whole_way.clip(lower_bound=float_info.epsilon)
    # The margin keeps a point that lies on a mark from depending on the order of a sum.
    marks_passed = (way * marks_per_unit + 1e-9).floor().clip(upper_bound=most - 2)
    is_past_mark = pl.col("mark").ne_missing(pl.col("mark").shift())
    is_kept = is_past_mark | is_near_end(1) | is_near_end(-1)
    if keeps_short:  # A curve of no more points than that stays whole.
        is_kept |= at_first(is_near_end(-most))
    return points.with_columns(mark=marks_passed).filter(is_kept)
