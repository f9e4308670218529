"""Curves, each a few expressions over the sweep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.ranking import CurveSums, Steps
from polars_clfeval._core import macro
from polars_clfeval._core.grid import Grid
from polars_clfeval._core.sweep import Sweep, at_first, is_near_end, sweeps
from polars_clfeval._errors import DataError, check_choice, check_number, check_whole
from polars_clfeval._metrics.count_formulas import FPR, PRECISION, RECALL, SELECTION_RATE
from polars_clfeval._metrics.counted import CountMetric, with_float_counts
from polars_clfeval._metrics.ranked import AVERAGE_PRECISION, ROC_AUC, RankMetric
from polars_clfeval._metrics.registry import count_metric, several_metrics
from polars_clfeval._numbers import COLUMNS, Array, Counts, Numbers, where
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Needs, Request
from polars_clfeval._schemas import Layout
from polars_clfeval._stats.intervals.bands import Band, variance_sweeps
from polars_clfeval._stats.results import final_result
from polars_clfeval._tables.answers import answer_needs, answer_sweeps

DECISION_THRESHOLDS = np.arange(1, 100) / 100
LIFT = CountMetric(name="lift", formula=lambda c: RECALL.formula(c) / SELECTION_RATE.formula(c))


@dataclass(frozen=True)
class Points:
    """Which points of a sweep a curve shows."""

    thresholds: Array | None
    most: int | None

    @classmethod
    def parse(
        cls, thresholds: Any, max_points: int | None, within: str = "[-inf, inf]"
    ) -> "Points":
        if max_points is not None:
            check_whole("max_points", max_points, 2)
        if thresholds is None:
            return cls(None, max_points)
        given = list(thresholds) if isinstance(thresholds, Iterable) else []
        if not given:
            raise DataError(f"`thresholds` must be a list of numbers, not {thresholds!r}.")
        for threshold in given:
            check_number("thresholds", threshold, within)
        return cls(np.unique(np.array(given, np.float64))[::-1], max_points)


def roc(request: Request, points: Points, average: str | None, level: float | None) -> Frame:
    rates, band = [FPR, RECALL.alias("tpr")], Band.parse(request, level, RECALL)
    return _curve(request, points, schemas.ROC, rates, ROC_AUC, average, band)


def pr_curve(request: Request, points: Points, average: str | None, level: float | None) -> Frame:
    rates, band = [RECALL, PRECISION], Band.parse(request, level, PRECISION)
    return _curve(request, points, schemas.PR, rates, AVERAGE_PRECISION, average, band)


def gain_curve(request: Request, points: Points) -> Frame:
    return _curve(request, points, schemas.GAIN, [SELECTION_RATE, RECALL.alias("gain"), LIFT])


def metric_sweep(request: Request, points: Points, metrics: Any) -> Frame:
    chosen = [count_metric(metric, "sweep") for metric in several_metrics(metrics)]
    return _curve(request, points, schemas.SWEEP, chosen)


def decision_curve(request: Request, points: Points, level: float | None) -> Frame:
    threshold = pl.col("threshold")
    net_benefit = _net_benefit(threshold)
    treat_all = CountMetric(
        name="treat_all",
        formula=lambda c: net_benefit.formula(Counts(c.positives, c.negatives, 0, 0)),
    )
    request = request.needing(Needs(scores="'decision_curve'", probabilities="'decision_curve'"))
    band = Band.parse(request, level, _net_benefit)
    return _curve(request, points, schemas.DECISION, [net_benefit, treat_all], band=band)


def coverage_curve(request: Request, points: Points) -> Frame:
    """A sweep over the confidence, whose positives are the right answers."""
    if request.is_multilabel:
        raise DataError("Rows of several labels have no one confidence, so no coverage curve.")
    if not request.scores:
        raise DataError(
            "`coverage_curve` orders the answers by their confidence, so needs `score=`."
        )
    is_single = request.score_of != "pred" and any(scores.is_single for scores in request.scores)
    needs = answer_needs(request, "coverage_curve")
    request = request.needing(replace(needs, probabilities=needs.confidence if is_single else ""))
    covered, asked = COLUMNS.predicted, pl.col("asked")
    values = {"coverage": (covered / asked).clip(0, 1), "accuracy": PRECISION.expression()}
    risk = (covered - covered.shift()).clip(0) / asked * (1 - values["accuracy"])
    curves = []
    for found in answer_sweeps(request):
        steps = found.points.with_columns(risk=risk)
        steps = steps.with_columns(aurc=found.overall(pl.col("risk").sum()))
        steps = steps.filter(pl.col("threshold").is_not_null())
        if points.most:
            is_short = at_first(is_near_end(-points.most))
            way = covered / COLUMNS.total
            steps = _thinned(steps, way - at_first(way), 1 - at_first(way), points.most, is_short)
        curves.append(steps)
    return final_result(pl.concat(curves), request, request.layout_fields(schemas.COVERAGE), values)


def _net_benefit(threshold: Numbers) -> CountMetric:
    """Vickers and Elkin (2006): a false positive costs the odds of the threshold."""
    odds = where(threshold < 1, threshold / (1 - threshold), np.nan)
    return CountMetric(
        name="net_benefit", formula=lambda c: (c.tp - odds * c.fp) / c.total, range=(-np.inf, 1.0)
    )


def _curve(
    request: Request,
    points: Points,
    layout: Layout,
    rates: Sequence[CountMetric],
    area: RankMetric | None = None,
    average: str | None = None,
    band: Band | None = None,
) -> Frame:
    check_choice("average", average, (None, "micro", "macro"))
    request = request if request.needs.reads_scores else request.needing(Needs(scores="the curve"))
    values = {rate.name: rate.expression() for rate in rates}
    if band:
        layout += schemas.BOUNDS
    columns = ([] if average else request.label_field) + request.layout_fields(layout, values)
    if average == "macro" and area:
        if band or points.thresholds is not None:
            raise DataError(
                "A point of a macro curve has another threshold in each class, so it takes neither "
                "`thresholds` nor `level`. Use `max_points`, or leave out `average`."
            )
        nulls = dict.fromkeys(["threshold", *schemas.COUNTS], pl.lit(None))
        return final_result(_macro(request, area, points.most), request, columns, nulls)

    grid = None if points.thresholds is None else Grid(points.thresholds, request.widths)
    # An exact area needs every score, so only a curve without one can merge them first.
    found = (variance_sweeps if band else sweeps)(request, average, None if area else grid)
    shown = pl.concat(
        _shown(_with_area(each, area, request) if area else each, grid, points.most)
        for each in found
    )
    if band:
        shown = band.added_to(shown)
    return final_result(with_float_counts(shown, rates), request, columns, values)


def _macro(request: Request, area: RankMetric, most: int | None) -> pl.LazyFrame:
    mean = macro.mean_roc if area is ROC_AUC else macro.mean_precision
    curves = [
        mean(_with_area(each, area, request).points, request.keys)
        for each in sweeps(request, "macro")
    ]
    if most is None:
        return pl.concat(curves)
    is_short = at_first(is_near_end(-most))
    return _thinned(pl.concat(curves), pl.col("way"), pl.col("whole_way"), most, is_short)


def _with_area(found: Sweep, area: RankMetric, request: Request) -> Sweep:
    tp, fp = COLUMNS.tp, COLUMNS.fp
    # Counts only rise along a curve, so at an opening point the lesser of the two is 0.
    points = found.points.with_columns(
        tp_above=pl.min_horizontal(tp.shift(), tp), fp_above=fp.shift().fill_null(0)
    )
    tp_above, fp_above = pl.col("tp_above"), pl.col("fp_above")
    positives, negatives = pl.col("positives"), pl.col("negatives")
    if found.is_one_curve:
        positives, negatives = tp.max(), fp.max()
    sums, is_weighted = CurveSums(lambda terms: found.overall(terms.sum())), bool(request.weight)
    steps = Steps(sums, tp, fp, tp_above, fp_above, positives, negatives, is_weighted)
    points = points.with_columns(area.value_from_steps(steps).alias(area.name))
    return replace(found, points=points.with_columns(pl.col(area.name).fill_nan(None)))


def _shown(found: Sweep, grid: Grid | None, most: int | None) -> pl.LazyFrame:
    """The points asked for, under their thresholds."""
    if grid and most and len(grid.thresholds) > most:
        points = grid.at_thresholds(found.points, only_ends=True)
        way = _way() - at_first(_way())
        whole_way = pl.when(is_near_end(-1)).then(way).backward_fill()
        return _thinned(points, way, whole_way, most, is_short=False)
    if grid:
        return grid.at_thresholds(found.points, only_ends=False)
    points = found.opened()
    if most is None:
        return points
    whole_way = pl.sum_horizontal(COLUMNS.positives > 0, COLUMNS.negatives > 0).cast(pl.Float64)
    is_short = at_first(is_near_end(-most))
    return _thinned(points, _way(), whole_way, most, is_short)


def _way() -> Numbers:
    """How far a point has come through ROC space."""
    return RECALL.value_from_counts(COLUMNS, undefined=0.0) + FPR.value_from_counts(
        COLUMNS, undefined=0.0
    )


def _thinned(
    points: pl.LazyFrame, way: pl.Expr, whole_way: pl.Expr, most: int, is_short: pl.Expr | bool
) -> pl.LazyFrame:
    """Keep each curve's ends, and the first point past each even mark along the way."""
    marks_per_unit = (most - 1) / whole_way.clip(lower_bound=np.finfo(float).eps)
    # The margin keeps a point that lies on a mark from depending on the order of a sum.
    marks_passed = (way * marks_per_unit + 1e-9).floor().clip(upper_bound=most - 2)
    is_past_mark = pl.col("mark").ne_missing(pl.col("mark").shift())
    is_kept = is_past_mark | is_near_end(1) | is_near_end(-1) | is_short
    return points.with_columns(mark=marks_passed).filter(is_kept)
