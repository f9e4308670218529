"""Each row's answer as expressions: whether it is wrong, and how sure the model was."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample
from polars_clfeval._core.counts import merged_cells
from polars_clfeval._core.sort import MODEL, POSITION, SCORE, Entries, by_prefix
from polars_clfeval._core.sweep import Sweep, accumulated, usable_rows
from polars_clfeval._read.columns import Column
from polars_clfeval._read.labels import LabelSetColumn, comparable, whole_number
from polars_clfeval._read.list_scores import NOT_OFFERED, NamedScores
from polars_clfeval._read.predictions import predictions_from_scores, scores_and_thresholds
from polars_clfeval._read.rows import Needs, Request
from polars_clfeval._read.scores import Scores
from polars_clfeval._schemas import fields
from polars_clfeval._stats.results import Part, computed_plan, read_once

_UNKNOWN = pl.lit(None, pl.Float64)


class Answer(NamedTuple):
    is_wrong: pl.Expr
    # The score of the predicted class, and how far that is ahead.
    confidence: pl.Expr = _UNKNOWN
    margin: pl.Expr = _UNKNOWN
    # A prediction from scores: its position among them or a List of those. For one, 0 or 1.
    position: pl.Expr = pl.lit(None, pl.Int32)


def answer_of(request: Request, model: int) -> Answer:
    own = request.models[model]
    if own.confidence and own.pred:
        confidence = own.confidence.value.cast(pl.Float64)
        return Answer(_differs(own.pred, request), confidence, confidence)
    if own.pred and not own.scores:
        return Answer(_differs(own.pred, request))
    if not request.predicts_highest:
        is_one = request.presumed_positive is not None
        return _by_one_score(request, model) if is_one else _by_each_threshold(request, model)

    def part(i: int, scores: Scores) -> pl.Expr:
        models = [replace(m, scores=scores) if m is own else m for m in request.models]
        in_layout = _by_one_score if scores.is_single else _by_highest_score
        return in_layout(replace(request, models=models), model)[i]

    return Answer(*(request.scores[model].either(partial(part, i)) for i in range(4)))


def predicted_labels(request: Request, model: int) -> Column | None:
    """The column that names each row's predicted class, if there is one."""
    own = request.models[model]
    if own.pred is None and isinstance(own.scores, NamedScores) and request.predicts_highest:
        return own.scores.best
    return own.pred


def answer_needs(request: Request, method: str) -> Needs:
    """The predictions, and any scores as they were given."""
    who = repr(method) if request.scores else ""
    # The margin of the highest class needs no score that ranks below the row's own.
    return Needs(predictions=True, confidence=who, scores="" if request.predicts_highest else who)


def answer_sweeps(request: Request) -> list[Sweep]:
    """Right answers are the positives. Each point has the weight of all rows `asked` too."""

    def compute(sample: Sample) -> Iterator[Part]:
        for model in range(len(sample.models)):
            opening = {MODEL: model, POSITION: 0, SCORE: None, "tp": 0, "fp": 0}
            yield Part(model, np.arange(len(sample.n)), opening | {"asked": sample.rows.total()})

    request = read_once(request)
    rows, models = request.counted_rows(), []
    groups, amounts = [key.role for key in request.by], by_prefix(request.amounts)
    for number, model in enumerate(request.models):
        answer, own = answer_of(request, number), usable_rows(rows, model, request)
        models.append(Entries(own, groups, answer.confidence, ~answer.is_wrong, amounts))
    columns = fields(pl.Int32, MODEL, POSITION) + request.layout_fields(
        (SCORE, "tp", "fp", "asked")
    )
    openings = computed_plan(request, merged_cells(request, rows), columns, compute)
    return accumulated(openings, models, request)


def _differs(pred: Column, request: Request) -> pl.Expr:
    truth = request.truth
    if request.positive is not None:
        return request.is_positive(pred) != request.is_positive(truth)
    if isinstance(pred, LabelSetColumn) and isinstance(truth, LabelSetColumn):
        predicted, true = (side.each(lambda one: comparable(one, truth)) for side in (pred, truth))
        return predicted.list.set_symmetric_difference(true).list.len() > 0
    return comparable(pred, truth) != comparable(truth, truth)


def _by_one_score(request: Request, model: int) -> Answer:
    pred, [(score, threshold, *_)] = (
        request.models[model].pred,
        scores_and_thresholds(request, model),
    )
    [is_predicted] = (
        [request.is_positive(pred)] if pred else predictions_from_scores(request, model).values()
    )
    score = request.clipped(score.cast(pl.Float64))
    return _by_positive(request, is_predicted, score - threshold)._replace(
        confidence=pl.when(is_predicted).then(score).otherwise(1 - score)
    )


def _by_positive(request: Request, is_predicted: pl.Expr, gap: pl.Expr) -> Answer:
    """`gap` is the positive class's score less its threshold."""
    sign = 2 * is_predicted.cast(pl.Float64) - 1
    return Answer(
        is_wrong=is_predicted != request.is_positive(request.truth),
        margin=(sign * gap).fill_nan(0.0) + 0.0,
        position=is_predicted.cast(pl.Int32),
    )


def _by_highest_score(request: Request, model: int) -> Answer:
    pred, scores = predicted_labels(request, model), request.scores[model]
    true, row_scores = request.positions(request.truth, scores), scores.as_list()
    [predicted] = (
        [request.positions(pred, scores)]
        if pred
        else predictions_from_scores(request, model).values()
    )
    # A class that a row does not score is at best as high as its lowest.
    lacking = row_scores.list.min() if isinstance(scores, NamedScores) else NOT_OFFERED
    confidence, true_score = (
        row_scores.list.get(p, null_on_oob=True).fill_null(lacking) for p in (predicted, true)
    )
    margin, is_wrong = (confidence - true_score).fill_nan(0.0), predicted != true
    if pred:
        return Answer(_differs(pred, request), confidence, margin)
    if request.positive is not None:
        positive = request.label_position(request.positive, scores)
        is_wrong = (predicted == positive) != (true == positive)
    return Answer(is_wrong, confidence, margin, predicted.cast(pl.Int32))


def _gaps(request: Request, model: int) -> pl.Expr:
    """A List of each score less its threshold."""
    return pl.concat_list(
        values.cast(pl.List(pl.Float64) if dtype.is_nested() else pl.Float64) - threshold
        for values, threshold, dtype, _ in scores_and_thresholds(request, model)
    )


def answer_if_two_classes(request: Request, model: int) -> Answer:
    """The answer under a threshold if the classes turn out to be two, of which 1 is positive."""
    scores = request.scores[model]
    spellings = [label for label in scores.labels or [] if whole_number(label) == 1]
    position = request.label_position(spellings[0] if spellings else 1, scores)
    is_predicted, gap = (
        each.list.get(position, null_on_oob=True)
        for each in (
            pl.concat_list(predictions_from_scores(request, model).values()),
            _gaps(request, model),
        )
    )
    answer = _by_positive(request, is_predicted, gap)
    return answer._replace(position=pl.concat_list(answer.position))


def _by_each_threshold(request: Request, model: int) -> Answer:
    """The margin is that of the wrong label that lies farthest from its threshold."""
    pred, scores, gaps = request.models[model].pred, request.scores[model], _gaps(request, model)
    true = pl.concat_list(request.positions(request.truth, scores))
    if pred:
        predicted = request.positions(pred, scores)
    else:
        is_predicted = pl.concat_list(predictions_from_scores(request, model).values())
        predicted = is_predicted.list.eval(pl.element().arg_true().cast(pl.Int32))
    false, missed = (
        gaps.list.gather(ours.list.set_difference(theirs).list.drop_nulls(), null_on_oob=True)
        for ours, theirs in ((predicted, true), (true, predicted))
    )
    return Answer(
        is_wrong=_differs(pred, request) if pred else false.list.len() + missed.list.len() > 0,
        margin=pl.max_horizontal(false.list.max(), 0.0 - missed.list.min()) + 0.0,
        position=predicted,
    )
