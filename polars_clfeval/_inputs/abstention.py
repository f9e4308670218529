"""The predictions that are no answer."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Column, is_text
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import whole_number
from polars_clfeval._inputs.request import Model


def parse_abstain(given: Any, has_pred: bool) -> list[Any] | None:
    if given is None:
        return None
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


def abstaining(model: Model, abstain: list[Any]) -> Model:
    """The model with its answers marked. Elsewhere its columns may hold anything."""
    if model.pred is None:
        return model
    answered = ~_is_among(model.pred, abstain)
    scores = model.scores and replace(
        model.scores, columns=[replace(c, needed_where=answered) for c in model.scores.columns]
    )
    pred = replace(model.pred, needed_where=answered)
    return replace(model, pred=pred, scores=scores, answered=answered)


def _is_among(pred: Column, abstain: list[Any]) -> pl.Expr:
    named, takes_null = [value for value in abstain if value is not None], None in abstain
    if isinstance(pred, LabelSet):
        if named:
            raise DataError(
                f"{pred} holds several labels, so only a null abstains: abstain=[None]."
            )
        is_null = pred.value.is_null()
        if pred.indicated:  # Packed indicators are null one by one.
            is_null |= pred.value.arr.to_list().list.drop_nulls().list.len() == 0
        return is_null & takes_null
    if is_text(pred.dtype):
        values, among = pred.value.cast(pl.String), pl.Series(map(str, named), dtype=pl.String)
    else:
        numbers = [whole_number(value) if isinstance(value, str) else value for value in named]
        values = pred.value.cast(pl.Float64).fill_nan(None)
        among = pl.Series([float(n) for n in numbers if n is not None], dtype=pl.Float64)
    return values.is_in(among.implode()).fill_null(takes_null)
