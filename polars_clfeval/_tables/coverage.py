"""The coverage curve: a sweep over the confidence, whose positives are the right answers."""

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.cells import checked_cells, filtered, total_used, weight_of_cells
from polars_clfeval._core.classes import crossed, models, segments
from polars_clfeval._core.sort import Entries
from polars_clfeval._core.sweep import IS_OPENING, Sweep, accumulated, at_first
from polars_clfeval._core.thinning import thinned
from polars_clfeval._errors import DataError, check_whole
from polars_clfeval._metrics.count_formulas import PRECISION
from polars_clfeval._numbers import COLUMNS
from polars_clfeval._read.columns import WEIGHT, Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import IS_POSITIVE, MODEL, POSITION, SCORE
from polars_clfeval._tables.answers import answer_of, with_answers


def coverage_curve(rows: Rows, max_points: int | None) -> Frame:
    if max_points is not None:
        check_whole("max_points", max_points, 2)
    if rows.is_multilabel:
        raise DataError("Rows of several labels have no one confidence, so no coverage curve.")
    if not rows.scores:
        raise DataError(
            "`coverage_curve` orders the answers by their confidence, so needs `score=`."
        )
    rows = with_answers(rows, "coverage_curve")
    if any(scores.is_single for scores in rows.scores):
        rows = rows.as_probabilities("'coverage_curve'")
    covered, asked = COLUMNS.predicted, pl.col("asked")
    values = {"coverage": (covered / asked).clip(0, 1), "accuracy": PRECISION.expression()}
    risk = (covered - covered.shift()).clip(0) / asked * (1 - values["accuracy"])
    curves = []
    for found in _answer_sweeps(rows.drawn_once()):
        steps = found.points.with_columns(risk=risk)
        steps = steps.with_columns(aurc=found.overall(pl.sum("risk")))
        steps = steps.filter(~IS_OPENING)
        if max_points:
            distance = covered / COLUMNS.total
            steps = thinned(
                steps, distance - at_first(distance), 1 - at_first(distance), max_points
            )
        curves.append(steps)
    return rows.result(pl.concat(curves), rows.layout_fields(schemas.COVERAGE), values)


def _answer_sweeps(rows: Rows) -> list[Sweep]:
    """Each point has the weight of all rows `asked` too."""
    each, weight = [], pl.col(WEIGHT) if rows.amounts else None
    for model in rows.models:
        answer = answer_of(rows, model)
        judged = rows.plan((), **{SCORE: answer.confidence, IS_POSITIVE: ~answer.is_wrong})
        each.append(Entries(filtered(judged, rows.is_used(model)), rows.segment_keys, weight))
    cells = checked_cells(rows)
    asked = segments(cells, asked=total_used(weight_of_cells(cells), cells))
    curves = models(cells).select(MODEL, "model", pl.lit(0, pl.Int32).alias(POSITION))
    return accumulated(crossed(asked, curves), each, rows)
