"""Each row's answer as expressions: whether it is wrong, and how sure the model was."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._engine.entries import MODEL, POSITION, SCORE, Entries
from polars_clfeval._engine.sweep import Sweep, accumulated, usable_rows
from polars_clfeval._inputs.calls import calls, cuts
from polars_clfeval._inputs.columns import Column
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import comparable, whole_number
from polars_clfeval._inputs.list_scores import NOT_OFFERED
from polars_clfeval._inputs.named_scores import NamedScores
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import MASS, amounts
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import fields, fields_of

_UNKNOWN = pl.lit(None, pl.Float64)


class Answer(NamedTuple):
    is_wrong: pl.Expr
    # The score of the predicted class, and how far that is ahead.
    confidence: pl.Expr = _UNKNOWN
    margin: pl.Expr = _UNKNOWN
    # Where scores make the call: its position among them, a List of those, or for one, 0 or 1.
    position: pl.Expr = pl.lit(None, pl.Int32)

    @classmethod
    def of(cls, request: Request, model: int) -> "Answer":
        own = request.models[model]
        if own.confidence and own.pred:
            confidence = own.confidence.value.cast(pl.Float64)
            return cls(_differs(own.pred, request), confidence, confidence)
        if own.pred and not own.scores:
            return cls(_differs(own.pred, request))
        if not request.calls_highest:
            is_one = request.presumed_positive is not None
            return _of_one_score(request, model) if is_one else _of_each_cut(request, model)

        def part(i: int, scores: Scores) -> pl.Expr:
            models = [replace(m, scores=scores) if m is own else m for m in request.models]
            of_layout = _of_one_score if scores.is_single else _of_highest
            return of_layout(replace(request, models=models), model)[i]

        return cls(*(request.scores[model].either(partial(part, i)) for i in range(4)))


def predicted_labels(request: Request, model: int) -> Column | None:
    """The column that names each row's predicted class, if there is one."""
    own = request.models[model]
    if own.pred is None and isinstance(own.scores, NamedScores) and request.calls_highest:
        return own.scores.best
    return own.pred


def with_answers(request: Request, method: str) -> Request:
    """The request with its predictions, and with any scores as they were given."""
    of_scores = "confidence" if request.score_of == "pred" else "scores"
    needs = {"predictions": [method]} | ({of_scores: [method]} if request.scores else {})
    # The margin of the highest class needs no score that ranks below the row's own.
    values_for = None if request.calls_highest else repr(method)
    return replace(request.using(needs), probabilities_for=None, values_for=values_for)


def sweeps_of_answers(request: Request) -> list[Sweep]:
    """Right answers are the positives. Each point has the mass of all rows `asked` too."""

    def compute(sample: Sample) -> Iterator[Part]:
        for model in range(len(sample.own)):
            opening = {MODEL: model, POSITION: 0, SCORE: None, "tp": 0, "fp": 0}
            yield Part(model, np.arange(len(sample.n)), opening | {"asked": sample.asked.total()})

    request = plan.read_once(request)
    rows, models = plan.counted_rows(request), []
    for number, model in enumerate(request.models):
        answer, groups = Answer.of(request, number), [key.slot for key in request.by]
        mass = amounts(request).get(MASS)
        models.append(
            Entries(
                usable_rows(rows, model, request), groups, answer.confidence, ~answer.is_wrong, mass
            )
        )
    columns = fields(pl.Int32, MODEL, POSITION) + fields_of(request, (SCORE, "tp", "fp", "asked"))
    openings = plan.summarise(request, columns, compute, plan.cells_of(rows, request))
    return accumulated(openings, models, request)


def _differs(pred: Column, request: Request) -> pl.Expr:
    truth = request.truth
    if request.positive is not None:
        return request.is_positive(pred) != request.is_positive(truth)
    if isinstance(pred, LabelSet) and isinstance(truth, LabelSet):
        called, true = (side.each(lambda one: comparable(one, truth)) for side in (pred, truth))
        return called.list.set_symmetric_difference(true).list.len() > 0
    return comparable(pred, truth) != comparable(truth, truth)


def _of_one_score(request: Request, model: int) -> Answer:
    pred, [(score, cut, *_)] = request.models[model].pred, cuts(request, model)
    [is_called] = [request.is_positive(pred)] if pred else calls(request, model).values()
    score = request.held(score.cast(pl.Float64))
    return _of_positive(request, is_called, score - cut)._replace(
        confidence=pl.when(is_called).then(score).otherwise(1 - score)
    )


def _of_positive(request: Request, is_called: pl.Expr, gap: pl.Expr) -> Answer:
    """`gap` is the positive class's score less its threshold."""
    sign = 2 * is_called.cast(pl.Float64) - 1
    return Answer(
        is_wrong=is_called != request.is_positive(request.truth),
        margin=(sign * gap).fill_nan(0.0) + 0.0,
        position=is_called.cast(pl.Int32),
    )


def _of_highest(request: Request, model: int) -> Answer:
    pred, scores = predicted_labels(request, model), request.scores[model]
    true, of_classes = request.positions(request.truth, scores), scores.as_list()
    [called] = [request.positions(pred, scores)] if pred else calls(request, model).values()
    # A class that a row does not score is at best as high as its lowest.
    lacking = of_classes.list.min() if isinstance(scores, NamedScores) else NOT_OFFERED
    confidence, of_truth = (
        of_classes.list.get(p, null_on_oob=True).fill_null(lacking) for p in (called, true)
    )
    margin, is_wrong = (confidence - of_truth).fill_nan(0.0), called != true
    if pred:
        return Answer(_differs(pred, request), confidence, margin)
    if request.positive is not None:
        positive = request.position_of(request.positive, scores)
        is_wrong = (called == positive) != (true == positive)
    return Answer(is_wrong, confidence, margin, called.cast(pl.Int32))


def _gaps(request: Request, model: int) -> pl.Expr:
    """A List of each score less its threshold."""
    return pl.concat_list(
        values.cast(pl.List(pl.Float64) if dtype.is_nested() else pl.Float64) - cut
        for values, cut, dtype, _ in cuts(request, model)
    )


def of_inferred_positive(request: Request, model: int) -> Answer:
    """The answer under a threshold if the classes turn out to be two, of which 1 is positive."""
    scores = request.scores[model]
    spellings = [label for label in scores.labels or [] if whole_number(label) == 1]
    position = request.position_of(spellings[0] if spellings else 1, scores)
    is_called, gap = (
        each.list.get(position, null_on_oob=True)
        for each in (pl.concat_list(calls(request, model).values()), _gaps(request, model))
    )
    answer = _of_positive(request, is_called, gap)
    return answer._replace(position=pl.concat_list(answer.position))


def _of_each_cut(request: Request, model: int) -> Answer:
    """The margin is that of the wrong label that lies farthest from its threshold."""
    pred, scores, gaps = request.models[model].pred, request.scores[model], _gaps(request, model)
    true = pl.concat_list(request.positions(request.truth, scores))
    if pred:
        called = request.positions(pred, scores)
    else:
        is_called = pl.concat_list(calls(request, model).values())
        called = is_called.list.eval(pl.element().arg_true().cast(pl.Int32))
    false, missed = (
        gaps.list.gather(ours.list.set_difference(theirs).list.drop_nulls(), null_on_oob=True)
        for ours, theirs in ((called, true), (true, called))
    )
    return Answer(
        is_wrong=_differs(pred, request) if pred else false.list.len() + missed.list.len() > 0,
        margin=pl.max_horizontal(false.list.max(), 0.0 - missed.list.min()) + 0.0,
        position=called,
    )
