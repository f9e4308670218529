"""Curves, each a few expressions over the sweep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._compat import shifted
from polars_clfeval._engine import plan
from polars_clfeval._engine.grid import Grid
from polars_clfeval._engine.sweep import Sweep, at_first, is_near_end, sweeps
from polars_clfeval._errors import DataError, check_choice, check_number, check_whole
from polars_clfeval._inference.bands import Band
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._kernels.arrays import Array, Numbers, where
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._kernels.ranking import Curves, Steps
from polars_clfeval._metrics.count_formulas import FPR, PRECISION, RECALL, SELECTION_RATE
from polars_clfeval._metrics.counted import COLUMNS, CountMetric, ready_for
from polars_clfeval._metrics.ranked import AVERAGE_PRECISION, ROC_AUC, RankMetric
from polars_clfeval._metrics.registry import count_metric, several_metrics
from polars_clfeval._results import macro, schemas
from polars_clfeval._results.answers import sweeps_of_answers, with_answers
from polars_clfeval._results.schemas import Layout, fields_of, label_field

DECISION_THRESHOLDS = np.arange(1, 100) / 100
LIFT = CountMetric(name="lift", formula=lambda c: RECALL.formula(c) / SELECTION_RATE.formula(c))


@dataclass(frozen=True)
class Points:
    """Which points of a sweep a curve shows."""

    thresholds: Array | None
    most: int | None

    @classmethod
    def of(cls, thresholds: Any, max_points: int | None, within: str = "[-inf, inf]") -> "Points":
        if max_points is not None:
            check_whole("max_points", max_points, 2)
        if thresholds is None:
            return cls(None, max_points)
        given = list(thresholds) if isinstance(thresholds, Iterable) else []
        if not given:
            raise DataError(f"`thresholds` must be a list of cut-offs, not {thresholds!r}.")
        for threshold in given:
            check_number("thresholds", threshold, within)
        return cls(np.unique(np.array(given, np.float64))[::-1], max_points)


def roc(request: Request, points: Points, average: str | None, level: float | None) -> Frame:
    rates, band = [FPR, RECALL.alias("tpr")], Band.of(request, level, RECALL)
    return _curve(request, points, schemas.ROC, rates, ROC_AUC, average, band)


def pr_curve(request: Request, points: Points, average: str | None, level: float | None) -> Frame:
    rates, band = [RECALL, PRECISION], Band.of(request, level, PRECISION)
    return _curve(request, points, schemas.PR, rates, AVERAGE_PRECISION, average, band)


def gain_curve(request: Request, points: Points) -> Frame:
    return _curve(request, points, schemas.GAIN, [SELECTION_RATE, RECALL.alias("gain"), LIFT])


def metric_sweep(request: Request, points: Points, metrics: Any) -> Frame:
    chosen = [count_metric(metric, "sweep") for metric in several_metrics(metrics)]
    return _curve(request, points, schemas.SWEEP, chosen)


def decision_curve(request: Request, points: Points, level: float | None) -> Frame:
    threshold = pl.col("threshold")
    of_model = _net_benefit(threshold)
    of_all = CountMetric(
        name="treat_all", formula=lambda c: of_model.formula(Counts(c.positives, c.negatives, 0, 0))
    )
    request = request.using({"probabilities": ["decision_curve"]})
    band = Band.of(request, level, _net_benefit)
    return _curve(request, points, schemas.DECISION, [of_model, of_all], band=band)


def coverage_curve(request: Request, points: Points) -> Frame:
    """A sweep over the confidence, whose positives are the right answers."""
    if request.is_multilabel:
        raise DataError("Rows of several labels have no one confidence, so no coverage curve.")
    if not request.scores:
        raise DataError(
            "`coverage_curve` orders the answers by their confidence, so needs `score=`."
        )
    is_single = request.score_of != "pred" and any(scores.is_single for scores in request.scores)
    request = with_answers(request, "coverage_curve")
    request = replace(request, probabilities_for="'coverage_curve'" if is_single else None)
    covered, asked = COLUMNS.called, pl.col("asked")
    values = {"coverage": (covered / asked).clip(0, 1), "accuracy": PRECISION.expression()}
    risk = (covered - shifted(covered, 1)).clip(0) / asked * (1 - values["accuracy"])
    curves = []
    for found in sweeps_of_answers(request):
        steps = found.points.with_columns(risk=risk)
        steps = steps.with_columns(aurc=found.overall(pl.col("risk").sum()))
        steps = steps.filter(pl.col("threshold").is_not_null())
        if points.most:
            is_short = at_first(is_near_end(-points.most))
            way = covered / COLUMNS.total
            steps = _thinned(steps, way - at_first(way), 1 - at_first(way), points.most, is_short)
        curves.append(steps)
    return plan.present(pl.concat(curves), request, fields_of(request, schemas.COVERAGE), values)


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
    request = request if request.ranks else request.using({"scores": ["the curve"]})
    values = {rate.name: rate.expression() for rate in rates}
    layout += schemas.BOUNDS if band else ()
    columns = ([] if average else label_field(request)) + fields_of(request, layout, values)
    if average == "macro" and area:
        if band or points.thresholds is not None:
            raise DataError(
                "A point of a macro curve has another threshold in each class, so it takes neither "
                "`thresholds` nor `level`. Use `max_points`, or leave out `average`."
            )
        nulls = dict.fromkeys(["threshold", *schemas.COUNTS], pl.lit(None))
        return plan.present(_macro(request, area, points.most), request, columns, nulls)

    request = plan.read_once(request) if band else request
    grid = None if points.thresholds is None else Grid(points.thresholds, request.widths)
    # An exact area needs every score, so only a curve without one can merge them first.
    found = sweeps(request, average, merged_on=None if area else grid)
    shown = pl.concat(
        _shown(_with_area(each, area) if area else each, grid, points.most) for each in found
    )
    if band:
        shown = band.added_to(shown, request, points.thresholds, is_pooled=bool(average))
    return plan.present(ready_for(rates, shown), request, columns, values)


def _macro(request: Request, area: RankMetric, most: int | None) -> pl.LazyFrame:
    mean = macro.mean_roc if area is ROC_AUC else macro.mean_precision
    curves = [
        mean(_with_area(each, area).points, request.keys) for each in sweeps(request, "macro")
    ]
    if most is None:
        return pl.concat(curves)
    is_short = at_first(is_near_end(-most))
    return _thinned(pl.concat(curves), pl.col("way"), pl.col("whole_way"), most, is_short)


def _with_area(found: Sweep, area: RankMetric) -> Sweep:
    tp, fp = COLUMNS.tp, COLUMNS.fp
    # Counts only rise along a curve, so at an opening point the lesser of the two is 0.
    points = found.points.with_columns(
        tp_above=pl.min_horizontal(shifted(tp, 1), tp), fp_above=shifted(fp, 1).fill_null(0)
    )
    above = pl.col("tp_above"), pl.col("fp_above")
    totals = (
        (tp.max(), fp.max()) if found.is_one_curve else (pl.col("positives"), pl.col("negatives"))
    )
    steps = Steps(Curves(lambda terms: found.overall(terms.sum())), tp, fp, *above, *totals)
    points = points.with_columns(area.of_steps(steps).alias(area.name))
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
    # Where a score is infinite, no threshold calls nothing.
    threshold = pl.col("threshold")
    is_false_opening = shifted(threshold, -1) == np.inf
    opened = pl.when(is_false_opening).then(None).otherwise(threshold.fill_null(np.inf))
    points = found.points.with_columns(threshold=opened)
    if most is None:
        return points
    whole_way = pl.sum_horizontal(COLUMNS.positives > 0, COLUMNS.negatives > 0).cast(pl.Float64)
    is_short = at_first(is_near_end(-most))
    return _thinned(points, _way(), whole_way, most, is_short)


def _way() -> Numbers:
    """How far a point has come through ROC space."""
    return RECALL.of_counts(COLUMNS, undefined=0.0) + FPR.of_counts(COLUMNS, undefined=0.0)


def _thinned(
    points: pl.LazyFrame, way: pl.Expr, whole_way: pl.Expr, most: int, is_short: pl.Expr | bool
) -> pl.LazyFrame:
    """Keep each curve's ends, and the first point past each even mark along the way."""
    marks_per_unit = (most - 1) / whole_way.clip(lower_bound=np.finfo(float).eps)
    # The margin keeps a point that lies on a mark from depending on the order of a sum.
    marks_passed = (way * marks_per_unit + 1e-9).floor().clip(upper_bound=most - 2)
    is_past_mark = pl.col("mark").ne_missing(shifted(pl.col("mark"), 1))
    is_kept = is_past_mark | is_near_end(1) | is_near_end(-1) | is_short
    return points.with_columns(mark=marks_passed).filter(is_kept)
