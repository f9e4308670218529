"""What a model says of its own answers: that it gives none, or how sure of them it is."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, TypeAlias, cast

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._read.checks import is_probability
from polars_clfeval._read.columns import Column, Source, is_text
from polars_clfeval._read.label_sets import LabelSetColumn
from polars_clfeval._read.labels import Label, is_positive, whole_number
from polars_clfeval._read.rows import Model

Abstain: TypeAlias = Label | Iterable[Label | None] | None
ScoreOf: TypeAlias = Literal["positive", "pred"] | None


def read_refusals(given: Any, has_pred: bool) -> list[Any]:
    if not has_pred:
        raise DataError(
            "`abstain` lists the values of `pred` that are no answer, so it needs `pred`. To see "
            "what a model would gain by declining where it is unsure, use `coverage_curve`."
        )
    values = []
    for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float | None):
            raise DataError(f"`abstain` lists labels or None, as ['refused', None]; got {value!r}.")
        values.append(None if value != value else value)
    return values


def abstaining(source: Source, model: Model, refusals: list[Any]) -> Model:
    """The model with its answers marked. Elsewhere it predicts nothing and scores no class."""
    pred, scores = cast(Column, model.pred), model.scores
    answered = source.derived(pred, pl.Boolean(), ~_is_among(pred, refusals))
    if_answered = pl.when(answered.value).then
    if scores and (shape := scores.shape):
        scores = replace(scores, shape=source.derived(shape, shape.dtype, if_answered(shape.value)))
    pred = source.converted(pred, pred.dtype, if_answered(pred.value))
    return replace(model, pred=pred, scores=scores, answered=answered)


def _is_among(pred: Column, refusals: list[Any]) -> pl.Expr:
    named, takes_null = [value for value in refusals if value is not None], None in refusals
    if isinstance(pred, LabelSetColumn):
        if named:
            raise DataError(
                f"{pred} holds several labels, so only a null abstains: abstain=[None]."
            )
        return pred.is_null & takes_null
    if is_text(pred.dtype):
        values, among = pred.value.cast(pl.String), pl.Series(map(str, named), dtype=pl.String)
    else:
        numbers = [whole_number(value) if isinstance(value, str) else value for value in named]
        values = pred.value.cast(pl.Float64).fill_nan(None)
        among = pl.Series([float(n) for n in numbers if n is not None], dtype=pl.Float64)
    return values.is_in(among.implode()).fill_null(takes_null)


def scored_by_confidence(source: Source, model: Model, truth: Column, positive: Any) -> Model:
    """Of two classes, the confidence in the predicted one gives the positive one's probability."""
    if truth.is_label_set:
        raise DataError("Rows of several labels have no one predicted class for score_of='pred'.")
    if not (model.pred and model.scores and model.scores.is_single):
        raise DataError("score_of='pred' needs `pred`, and in `score` one number per row.")
    [given] = model.scores.columns
    confidence, is_predicted = given.value, is_positive(model.pred.value, truth.dtype, positive)
    value = pl.when(is_predicted).then(confidence).otherwise(1 - confidence)
    score = source.refusing(
        source.derived(given, given.dtype, value),
        pl.when(~is_probability(confidence), confidence.is_not_nan()).then(confidence),
        lambda found: (
            f"{given} has {found}, outside [0, 1], but score_of='pred' needs probabilities. Divide "
            "a percentage by 100, and take .exp() of a logarithm."
        ),
    )
    return replace(model, scores=replace(model.scores, columns=[score]), confidence=given)
