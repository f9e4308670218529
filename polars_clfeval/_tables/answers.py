"""Each row's answer as expressions: what it is, whether it is wrong, and how sure the model was."""

from typing import NamedTuple, cast

import polars as pl

from polars_clfeval._core.classes import POSITIVE
from polars_clfeval._read.columns import Column
from polars_clfeval._read.predictions import DEFAULT_THRESHOLD
from polars_clfeval._read.rows import Model, Rows
from polars_clfeval._read.scores import NOT_OFFERED, Scores

_UNKNOWN = pl.lit(None, pl.Float64)


class Answer(NamedTuple):
    is_wrong: pl.Expr
    # The score of the predicted class, and how far that is ahead.
    confidence: pl.Expr = _UNKNOWN
    margin: pl.Expr = _UNKNOWN
    # The predicted label or labels; or else, from one score, whether that is the positive class.
    label: pl.Expr = pl.lit(None)
    is_selected: pl.Expr = pl.lit(None, pl.Boolean)


def with_answers(rows: Rows, method: str) -> Rows:
    """With the predictions, and any scores as they were given."""
    rows = rows.with_confidence_alone() if rows.scores else rows.without_scores()
    # The margin of the highest class needs no score that ranks below the row's own.
    if rows.scores and not rows.predicts_highest:
        rows = rows.requiring_scores(repr(method))
    return rows.with_predictions()


def needs_positive(rows: Rows) -> bool:
    """Whether answers read the column POSITIVE, as only the classes tell how to judge a row."""
    return any(model.is_selected and model.reached for model in rows.models)


def answer_of(rows: Rows, model: Model) -> Answer:
    found = _of_scores(rows, model, model.scores) if model.scores else None
    if model.pred is None:
        return cast(Answer, found)
    if found is None:
        confidence = model.confidence.value.cast(pl.Float64) if model.confidence else _UNKNOWN
        found = Answer(_differs(model.pred, rows), confidence, confidence)
    label = model.pred.each(lambda label: label)
    return found._replace(label=label, is_selected=Answer._field_defaults["is_selected"])


def _of_scores(rows: Rows, model: Model, scores: Scores) -> Answer:
    if scores.is_single or not (rows.predicts_highest or rows.presumed_positive is None):
        return _by_one_score(rows, model, rows.scores_in_use(scores))
    if rows.predicts_highest:
        of_all, is_one = _by_highest_score(rows, model, scores), scores.is_single_in_row
    else:
        of_all = _by_each_threshold(rows, model, scores)
        is_one = pl.col(POSITIVE).is_not_null() if model.is_selected else None
    if is_one is None:
        return of_all
    of_one = _by_one_score(rows, model, scores.only(1))
    return Answer(
        *(pl.when(is_one).then(a).otherwise(b) for a, b in zip(of_one, of_all, strict=True))
    )


def _differs(pred: Column, rows: Rows) -> pl.Expr:
    if rows.positive is not None:
        return rows.is_positive(pred) != rows.is_positive(rows.truth)
    if not rows.is_multilabel:
        return pred.value != rows.truth.value
    # Sets of Categoricals or Decimals cannot be compared, but those of their text can.
    predicted, true = (
        side.each(lambda label: label.cast(pl.String)) for side in (pred, rows.truth)
    )
    return predicted.list.set_symmetric_difference(true).list.len() > 0


def _by_one_score(rows: Rows, model: Model, single: Scores) -> Answer:
    score = single.columns[0].value.cast(pl.Float64)
    score = score.clip(0, 1) if rows.uses_probabilities else score
    is_selected = (
        rows.is_positive(model.pred) if model.pred else cast(Column, model.is_selected).value
    )
    threshold = (
        DEFAULT_THRESHOLD if model.threshold_of_positive is None else model.threshold_of_positive
    )
    sign = 2 * is_selected.cast(pl.Float64) - 1
    return Answer(
        is_wrong=is_selected != rows.is_positive(rows.truth),
        confidence=pl.when(is_selected).then(score).otherwise(1 - score),
        margin=(sign * (score - threshold)).fill_nan(0.0) + 0.0,
        is_selected=is_selected,
    )


def _by_highest_score(rows: Rows, model: Model, scores: Scores) -> Answer:
    pred, row_scores = cast(Column, model.predicted_label), scores.as_list()
    # A class that a row does not name is at best as high as its lowest.
    lacking = row_scores.list.min() if scores.best else NOT_OFFERED
    confidence, true_score = (
        row_scores.list.get(scores.positions(labels, rows.positive), null_on_oob=True).fill_null(
            lacking
        )
        for labels in (pred, rows.truth)
    )
    margin = (confidence - true_score).fill_nan(0.0)
    return Answer(_differs(pred, rows), confidence, margin, pred.value)


def _by_each_threshold(rows: Rows, model: Model, scores: Scores) -> Answer:
    """The margin is that of the wrong label that lies farthest from its threshold."""
    thresholds = model.thresholds or [pl.lit(DEFAULT_THRESHOLD)] * len(scores.columns)
    floats = pl.List(pl.Float64) if scores.is_list else pl.Float64
    gaps = pl.concat_list(
        column.value.cast(floats) - threshold
        for column, threshold in zip(scores.columns, thresholds, strict=True)
    )
    true = pl.concat_list(scores.positions(rows.truth, rows.positive))
    if model.pred:
        predicted = scores.positions(model.pred, rows.positive)
    else:
        is_predicted = pl.concat_list(column.value for column in model.reached)
        predicted = is_predicted.list.eval(pl.element().arg_true().cast(pl.Int32))
    false, missed = (
        gaps.list.gather(ours.list.set_difference(theirs).list.drop_nulls(), null_on_oob=True)
        for ours, theirs in ((predicted, true), (true, predicted))
    )
    return Answer(
        is_wrong=_differs(model.pred, rows)
        if model.pred
        else false.list.len() + missed.list.len() > 0,
        margin=pl.max_horizontal(false.list.max(), 0.0 - missed.list.min()) + 0.0,
        label=scores.labels_at(predicted, rows.truth.dtype),
    )
