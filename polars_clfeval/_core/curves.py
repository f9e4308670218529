"""Curves, each a few expressions over the sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, cast

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.ranking import Steps
from polars_clfeval._core.grid import Grid, binned_sweeps
from polars_clfeval._core.mean_curve import AREA, IS_COUNTED, mean_precision, mean_roc
from polars_clfeval._core.sweep import CURVE, EACH_CLASS, FP, TP, CurveClasses, Sweep, sweeps
from polars_clfeval._core.thinning import thinned, thinned_sweep
from polars_clfeval._metrics.count_formulas import FPR, PRECISION, RECALL, SELECTION_RATE
from polars_clfeval._metrics.counted import CountMetric, with_float_counts
from polars_clfeval._metrics.ranked import AVERAGE_PRECISION, ROC_AUC, RankMetric
from polars_clfeval._numbers import COLUMNS, Counts, Numbers, where
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import SCORE
from polars_clfeval._schemas import ResultColumns


@dataclass(frozen=True, eq=False)
class Curve:
    layout: ResultColumns
    rates: Sequence[CountMetric]
    area: RankMetric | None = None
    # What makes one line of several, given the keys. Its `x` and `y` are the first two rates.
    mean: Callable[[pl.LazyFrame, list[str]], pl.LazyFrame] | None = None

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

ROC = Curve(schemas.ROC, [FPR, RECALL.alias("tpr")], ROC_AUC, mean_roc)
PRECISION_RECALL = Curve(schemas.PR, [RECALL, PRECISION], AVERAGE_PRECISION, mean_precision)
GAIN = Curve(schemas.GAIN, [SELECTION_RATE, RECALL.alias("gain"), _LIFT])
DECISION_THRESHOLDS = [percent / 100 for percent in range(1, 100)]
DECISION = Curve(schemas.DECISION, [_NET_BENEFIT, _TREAT_ALL])


class Points(NamedTuple):
    """Which points of a sweep a curve shows. The `thresholds` descend."""

    thresholds: list[float] | None
    max_points: int | None

    def grid(self, rows: Rows, classes: CurveClasses) -> Grid | None:
        return None if self.thresholds is None else Grid.of(self.thresholds, rows, classes)


def curve(kind: Curve, rows: Rows, points: Points, classes: CurveClasses = EACH_CLASS) -> Frame:
    if classes.average == "macro":
        return mean_result(kind, rows, lines(kind, rows, classes), points.max_points)
    grid = points.grid(rows, classes)
    # An exact area needs every score, so only a curve without one can merge them first.
    found = binned_sweeps(rows, classes, grid) if grid and not kind.area else sweeps(rows, classes)
    shown = shown_points(kind, rows, found, grid, points.max_points)
    return curve_result(kind, rows, shown, classes)


def lines(kind: Curve, rows: Rows, classes: CurveClasses) -> pl.LazyFrame:
    """Each class's curve in the form that a mean takes, or under "macro" their mean."""
    (x, y), area = kind.values.values(), cast(RankMetric, kind.area)
    own = {AREA: pl.col(area.name), IS_COUNTED: COLUMNS.positives > 0, "x": x, "y": y}
    each = (_with_area(sweep, kind, rows).points for sweep in sweeps(rows, classes))
    found = pl.concat(points.select(CURVE, *rows.keys, "label", **own) for points in each)
    return kind.mean(found, rows.keys) if kind.mean and classes.average == "macro" else found


def mean_result(
    kind: Curve,
    rows: Rows,
    mean: pl.LazyFrame,
    max_points: int | None,
    keys: Sequence[tuple[str, pl.DataType]] = (),
    more: ResultColumns = (),
) -> Frame:
    """A point of a mean has another threshold in each curve, so it has neither that nor counts."""
    if max_points:
        mean = thinned(mean, pl.col("distance"), pl.col("length"), max_points)
    values = dict.fromkeys([SCORE, *schemas.COUNTS], pl.lit(None))
    names = [*kind.values, cast(RankMetric, kind.area).name]
    values |= dict(zip(names, map(pl.col, ("x", "y", AREA)), strict=True))
    return rows.result(mean, [*keys, *rows.layout_fields(kind.layout + more)], values)


def shown_points(
    kind: Curve, rows: Rows, found: list[Sweep], grid: Grid | None, max_points: int | None
) -> pl.LazyFrame:
    """The points asked for, under their thresholds, each with its whole curve's area."""

    def chosen(sweep: Sweep) -> pl.LazyFrame:
        if max_points and not (grid and len(grid.thresholds) <= max_points):
            return thinned_sweep(sweep, grid, max_points)
        return grid.at_thresholds(sweep.points) if grid else sweep.opened()

    return pl.concat(chosen(_with_area(sweep, kind, rows)) for sweep in found)


def curve_result(
    kind: Curve, rows: Rows, points: pl.LazyFrame, classes: CurveClasses, more: ResultColumns = ()
) -> Frame:
    columns = [] if classes.average else rows.label_field
    columns += rows.layout_fields(kind.layout + more, kind.values)
    points = with_float_counts(points) if kind.has_products else points
    return rows.result(points, columns, kind.values)


def _with_area(found: Sweep, kind: Curve, rows: Rows) -> Sweep:
    if (area := kind.area) is None:
        return found
    # Counts only rise along a curve, so at an opening point the lesser of the two is 0.
    points = found.points.with_columns(
        tp_above=pl.min_horizontal(TP.shift(), TP), fp_above=FP.shift().fill_null(0)
    )
    points = points.with_columns(_area(area, found.is_one_curve, rows.weight is not None))
    return replace(found, points=points.with_columns(pl.col(area.name).fill_nan(None)))


class _CurveSums(NamedTuple):
    """What `Runs` is to arrays, for expressions: these already have a value at every point."""

    sum: Callable[[pl.Expr], pl.Expr]
    spread: Callable[[pl.Expr], pl.Expr] = lambda per_curve: per_curve


@cache
def _area(area: RankMetric, is_one_curve: bool, is_weighted: bool) -> pl.Expr:
    """The metric's own formula over the points. Building it takes as long as a small curve does."""
    totals = (TP.max(), FP.max()) if is_one_curve else (pl.col("positives"), pl.col("negatives"))
    sums = _CurveSums(lambda terms: terms.sum() if is_one_curve else terms.sum().over(CURVE))
    steps = Steps(sums, TP, FP, pl.col("tp_above"), pl.col("fp_above"), *totals, is_weighted)
    return cast(pl.Expr, area.value_from_steps(steps).alias(area.name))
