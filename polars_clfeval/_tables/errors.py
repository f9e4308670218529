"""The table of `find_errors`. Only each segment's worst rows are kept, and only those sorted."""

from dataclasses import replace
from typing import Any, cast

import polars as pl

from polars_clfeval._core.cells import checked_cells, filtered
from polars_clfeval._core.classes import (
    CLASSES,
    POSITIVE,
    crossed,
    models_with_classes,
    rest_class,
    segments,
)
from polars_clfeval._errors import DataError, check_whole
from polars_clfeval._read.columns import Column, Frame, Source
from polars_clfeval._read.predictions import DEFAULT_THRESHOLD
from polars_clfeval._read.rows import Model, Rows
from polars_clfeval._read.scores import MODEL
from polars_clfeval._stats.compare.baselines import baseline_model
from polars_clfeval._tables.answers import answer_of, needs_positive, with_answers

PRED, MARGIN = "clf_pred", "clf_margin"
# The caller's whole row as a Struct, and its place in the frame.
ROW, PLACE = "row", "place"


def own_row(source: Source) -> Column:
    """The caller's rows, which `find_errors` returns. No field's name can pass for a pattern."""
    dtypes = {str(i): dtype for i, dtype in enumerate(source.schema.dtypes())}
    fields = pl.struct(pl.nth(int(i)).alias(i) for i in dtypes)
    return source.note(ROW, "own row", pl.Struct(dtypes), fields)


def find_errors(rows: Rows, top: int, baseline: Any, has_model: bool) -> Frame:
    """`has_model` says that the models are in rows, and named by the frame's own `model`."""
    check_whole("top", top, 1)
    rows = with_answers(rows, "find_errors").drawn_once()
    reference = None if baseline is None else rows.models[baseline_model(rows, baseline)]
    cells = checked_cells(rows)
    # Given `labels`, only its one segment of all rows would tie this plan to the checks.
    model_classes = crossed(segments(replace(cells, by=[])), models_with_classes(cells))
    frame = rows.frame.with_row_index(PLACE)
    if needs_positive(rows):
        frame = crossed(frame, model_classes.select(pl.first(POSITIVE)))
    judged = replace(rows, frame=frame)
    worst = pl.concat(
        _worst(judged, model, reference, top).with_columns(pl.lit(number, pl.Int32).alias(MODEL))
        for number, model in enumerate(rows.models)
        if model is not reference
    )
    found = filtered(model_classes.join(worst, MODEL, how="left"), pl.col(PLACE).is_not_null())
    found = found.sort(*rows.segment_keys, MODEL, -pl.col(MARGIN), PLACE, nulls_last=True)
    return rows.collected(found.select(_columns(rows, has_model)))


def _worst(rows: Rows, model: Model, reference: Model | None, top: int) -> pl.LazyFrame:
    """Given a `reference`, among the rows that it answers rightly."""
    answer, keys = answer_of(rows, model), rows.segment_keys
    is_shown = [answer.is_wrong]
    if reference:
        is_shown.append(reference.if_answered(~answer_of(rows, reference).is_wrong))
    if rows.weight:
        is_shown.append(rows.weight.value > 0)
    label = pl.concat_list(answer.label) if _was_one_hot(rows) else answer.label
    told = {
        ROW: cast(Column, model.row).value,
        PLACE: pl.col(PLACE),
        MARGIN: answer.margin,
        PRED: label.cast(_pred_dtype(rows)),
        "is selected": answer.is_selected,
    }
    is_complete = rows.is_complete if rows.drops_missing else True
    wrong = rows.frame.filter(model.if_answered(pl.all_horizontal(is_shown)), is_complete)
    wrong = wrong.with_columns(**told).select(*keys, *told)
    order: dict[str, Any] = {"k": top, "by": [MARGIN, PLACE], "reverse": [False, True]}
    if not keys:
        return wrong.top_k(**order)
    of_segment = pl.struct(*told).top_k_by(**order).alias("worst")
    return wrong.group_by(keys).agg(of_segment).explode("worst").unnest("worst")


def _was_one_hot(rows: Rows) -> bool:
    return not rows.is_multilabel and isinstance(rows.truth.given_dtype, pl.Array)


def _pred_dtype(rows: Rows) -> pl.DataType:
    # Indicators give a List even if they prove one-hot, as a schema cannot wait for the values.
    is_list = any(model.reached for model in rows.models) or (rows.is_multilabel and rows.has_pred)
    return pl.List(rows.truth.dtype) if is_list or _was_one_hot(rows) else rows.truth.dtype


def _columns(rows: Rows, has_model: bool) -> list[pl.Expr]:
    """Keys that the frame lacks lead its own columns."""
    own, adds_model = rows.given_names, rows.names_models and not has_model
    for name in [PRED, MARGIN, "model"] if adds_model else [PRED, MARGIN]:
        if name in own:
            raise DataError(
                f"The result would have two columns named {name!r}. Rename the frame's."
            )
    keys = [key.value.alias(key.name) for key in rows.by if key.name not in own]
    keys += [pl.col("model")] if adds_model else []
    selected = pl.when("is selected").then(POSITIVE).otherwise(rest_class())
    selected = pl.concat_list(selected) if _pred_dtype(rows).is_nested() else selected
    pred = pl.when(pl.col("is selected").is_null()).then(PRED).otherwise(selected)
    margin = pl.col(MARGIN)
    if any(model.confidence for model in rows.models):
        # Of two classes a confidence is one score, and so is measured from its threshold.
        margin -= DEFAULT_THRESHOLD * (pl.col(CLASSES).list.len() <= 2)
    theirs = [pl.col(ROW).struct[i].alias(name) for i, name in enumerate(own)]
    return [*keys, *theirs, pred.alias(PRED), margin]
