"""Each row's answer as expressions: whether it is wrong, and how sure the model was."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._engine.entries import MODEL, POSITION, SCORE, Entries
from polars_clfeval._engine.sweep import Sweep, accumulated, answered_rows, read_once, usable_rows
from polars_clfeval._inputs.calls import DEFAULT_THRESHOLD, calls, cuts
from polars_clfeval._inputs.columns import Column
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import comparable
from polars_clfeval._inputs.positions import positions
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import MASS, amounts
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import fields, fields_of


def _nothing() -> pl.Expr:
    return pl.lit(None, pl.Float64)


@dataclass(frozen=True)
class Answer:
    is_wrong: pl.Expr
    # The score of the predicted class, and how far that is ahead.
    confidence: pl.Expr = field(default_factory=_nothing)
    margin: pl.Expr = field(default_factory=_nothing)
    # Where scores make the call: its position among them, a List of those, or for one, 0 or 1.
    position: pl.Expr | None = None

    @classmethod
    def of(cls, request: Request, model: int) -> "Answer":
        own = request.models[model]
        if own.confidence and own.pred:
            confidence = own.confidence.value.cast(pl.Float64)
            return cls(_differs(own.pred, request), confidence, confidence)
        if own.pred and not own.scores:
            return cls(_differs(own.pred, request))
        scores = request.scores[model]
        is_cut = not request.calls_highest
        if scores.is_single or (is_cut and request.presumed_positive is not None):
            return _of_one_score(request, model)
        return _of_each_cut(request, model) if is_cut else _of_highest(request, model)


def with_answers(request: Request, method: str) -> Request:
    """The request with its predictions, and with any scores as they were given."""
    of_scores = "confidence" if request.score_of == "pred" else "scores"
    needs = {"predictions": [method]} | ({of_scores: [method]} if request.scores else {})
    return replace(request.using(needs), probabilities_for=None)


def sweeps_of_answers(request: Request) -> list[Sweep]:
    """Right answers are the positives. Each point has the mass of all rows `asked` too."""

    def compute(sample: Sample) -> Iterator[Part]:
        for model in range(len(sample.own)):
            opening = {MODEL: model, POSITION: 0, SCORE: None, "tp": 0, "fp": 0}
            yield Part(model, np.arange(len(sample.n)), opening | {"asked": sample.asked.total()})

    rows, models = read_once(usable_rows(request)), []
    for number, model in enumerate(request.models):
        answer, groups = Answer.of(request, number), [key.slot for key in request.by]
        mass = amounts(request).get(MASS)
        models.append(
            Entries(answered_rows(rows, model), groups, answer.confidence, ~answer.is_wrong, mass)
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
    score, sign = score.cast(pl.Float64), 2 * is_called.cast(pl.Float64) - 1
    return Answer(
        is_wrong=is_called != request.is_positive(request.truth),
        confidence=pl.when(is_called).then(score).otherwise(1 - score),
        margin=(sign * (score - cut)).fill_nan(0.0) + 0.0,
        position=None if pred else is_called.cast(pl.Int32),
    )


def _of_highest(request: Request, model: int) -> Answer:
    pred, scores = request.models[model].pred, request.scores[model]
    true, of_classes = positions(request.truth, scores, request), scores.as_list()
    [called] = [positions(pred, scores, request)] if pred else calls(request, model).values()
    confidence, of_truth = (of_classes.list.get(p, null_on_oob=True) for p in (called, true))
    margin, is_wrong = (confidence - of_truth).fill_nan(0.0), called != true
    if request.positive is not None:
        positive = _position_of_positive(scores, request)
        is_wrong = (called == positive) != (true == positive)
    if scores.may_be_single:  # A List of one score holds it at position 1.
        score = of_classes.list.last()
        as_single = pl.when(called == 1).then(score).otherwise(1 - score)
        confidence = pl.when(scores.is_single_here).then(as_single).otherwise(confidence)
        margin = (
            pl.when(scores.is_single_here).then(as_single - DEFAULT_THRESHOLD).otherwise(margin)
        )
    if pred:
        return Answer(_differs(pred, request), confidence, margin)
    return Answer(is_wrong, confidence, margin, called.cast(pl.Int32))


def _position_of_positive(scores: Scores, request: Request) -> pl.Expr:
    truth = request.truth
    label = pl.lit(request.positive, truth.dtype)
    return positions(Column("", "positive", truth.dtype, label, "", label), scores, request)


def _of_each_cut(request: Request, model: int) -> Answer:
    """The margin is that of the wrong label that lies farthest from its threshold."""
    pred, scores = request.models[model].pred, request.scores[model]
    gaps = pl.concat_list(
        values.cast(pl.List(pl.Float64) if dtype.is_nested() else pl.Float64) - cut
        for values, cut, dtype, _ in cuts(request, model)
    )
    true = pl.concat_list(positions(request.truth, scores, request))
    if pred:
        called = positions(pred, scores, request)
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
        position=None if pred else called,
    )
