"""The table of `find_errors`. Only each segment's worst rows are kept, and only those sorted."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._core.counts import merged_cells
from polars_clfeval._core.sweep import usable_rows
from polars_clfeval._errors import DataError, check_whole
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.labels import comparable
from polars_clfeval._read.predictions import DEFAULT_THRESHOLD, with_thresholds
from polars_clfeval._read.rows import Request
from polars_clfeval._schemas import fields
from polars_clfeval._stats.compare.baselines import baseline_model
from polars_clfeval._stats.results import (
    Part,
    cached_unless_repeatable,
    computed_plan,
    python_step,
)
from polars_clfeval._tables.answers import (
    Answer,
    answer_if_two_classes,
    answer_needs,
    answer_of,
    predicted_labels,
)

PRED, MARGIN = "clf_pred", "clf_margin"
# The caller's whole row as a Struct, and its place in the frame.
ROW, PLACE = "row", "place"
POSITION = "position"


def with_own_rows(request: Request) -> Request:
    """Each model with the caller's rows, which `find_errors` returns."""
    source = request.source
    row = source.derive(ROW, "own row", pl.Struct(source.schema), pl.struct(pl.all()))
    return replace(request, models=[replace(model, row=row) for model in request.models])


def find_errors(request: Request, top: int, baseline: Any, model_column: str | None) -> Frame:
    """`model_column` is the frame's own that names the models, if they are in rows."""
    check_whole("top", top, 1)
    request = request.needing(answer_needs(request, "find_errors"))
    reference = None if baseline is None else baseline_model(request, baseline)
    own_rows = [model.row for model in request.models if model.row]
    rows = request.source.lazily().select([*own_rows, *request.columns]).lazy()
    rows = request.without_uncounted(rows)
    rows = cached_unless_repeatable(rows, rows)
    # The checks see all rows, and tell which label stands at each position of the scores.
    checked = _checked(rows.drop({row.role for row in own_rows}), request)

    rows = with_thresholds(rows, request).with_row_index(PLACE)
    if request.weight:
        rows = rows.filter(request.weight.value.cast(pl.Float64) > 0)
    worst = [
        _worst(
            _right_by(reference, rows, request, is_inferred), request, model, answer, top
        ).with_columns(is_inferred=is_inferred)
        for model in range(len(request.models))
        if model != reference
        for is_inferred, answer in _answers(request, model).items()
    ]
    found = checked.join(pl.concat(worst), on=["number", "is_inferred"], how="left")

    schema, keys = _schema(request, model_column), [key.role for key in request.by]

    def finish(found: pl.DataFrame) -> pl.DataFrame:
        found = found.drop_nulls(PLACE).sort(
            *keys, "number", -pl.col(MARGIN), PLACE, nulls_last=True
        )
        if not request.has_pred:
            labels = pl.col("labels").list
            pick = labels.gather if schema[PRED].is_nested() else labels.get
            found = found.with_columns(pl.coalesce(PRED, pick(pl.col(POSITION))))
        own = found[ROW].struct.unnest()
        added = {key.name: key.value for key in request.by} | {
            "model": pl.col("name"),
            PRED: pl.col(PRED),
            MARGIN: pl.col(MARGIN) - pl.col("threshold"),
        }
        added = {
            n: e.cast(schema[n]) for n, e in added.items() if n in schema and n not in own.schema
        }
        columns = own.to_dict() | found.select(**added).to_dict()
        return pl.DataFrame([columns[name] for name in schema])

    return python_step(request.collected_if_eager(found), schema, finish)


def _answers(request: Request, model: int) -> dict[bool, Answer]:
    """Each way to judge the rows, by whether it is for a positive class that they reveal."""
    answers = {False: answer_of(request, model)}
    if _may_infer_positive(request):
        answers[True] = answer_if_two_classes(request, model)
    return answers


def _right_by(
    model: int | None, rows: pl.LazyFrame, request: Request, is_inferred: bool
) -> pl.LazyFrame:
    """The rows that this model answers rightly. Without one, all."""
    if model is None:
        return rows
    answered = usable_rows(rows, request.models[model], request)
    return answered.filter(~_answers(request, model)[is_inferred].is_wrong)


def _may_infer_positive(request: Request) -> bool:
    has_threshold_per_class = request.threshold is not None and request.presumed_positive is None
    return (
        has_threshold_per_class
        and not request.is_multilabel
        and not all(s.labels for s in request.scores)
    )


def _pred_dtype(request: Request) -> pl.DataType:
    has_threshold_per_class = request.threshold is not None and request.presumed_positive is None
    is_list = request.is_multilabel and (request.has_pred or request.positive is None)
    return (
        pl.List(request.truth.dtype) if is_list or has_threshold_per_class else request.truth.dtype
    )


def _schema(request: Request, model_column: str | None) -> pl.Schema:
    """Keys that the frame lacks lead its own columns."""
    own = request.source.schema
    adds_model = request.names_models and model_column != "model"
    for name in [PRED, MARGIN, "model"] if adds_model else [PRED, MARGIN]:
        if name in own:
            raise DataError(
                f"The result would have two columns named {name!r}. Rename the frame's."
            )
    keys = {key.name: key.dtype for key in request.by if key.name not in own}
    keys |= {"model": pl.String()} if adds_model else {}
    return pl.Schema({**keys, **own, PRED: _pred_dtype(request), MARGIN: pl.Float64()})


def _checked(rows: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """A row per model, with the labels that `Answer.position` points to."""

    def compute(sample: Sample) -> Iterator[Part]:
        for answers in sample.models:
            model, obs = answers.number, answers.answered
            labels = obs.classes.clear() if request.has_pred else _labels(obs, request)
            # Of two classes a confidence is one score, and so is measured from its threshold.
            is_one_score = request.score_of == "pred" and obs.n_classes <= 2
            is_inferred = _may_infer_positive(request) and obs.positive is not None
            columns = {"number": model, "name": request.models[model].name}
            columns |= {"is_inferred": is_inferred}
            yield Part(
                model,
                np.zeros(min(obs.n_segments, 1), int),
                columns
                | {
                    "labels": labels.implode(),
                    "threshold": DEFAULT_THRESHOLD if is_one_score else 0.0,
                },
            )

    columns = (
        fields(pl.Int32, "number") + fields(pl.String, "name") + fields(pl.Float64, "threshold")
    )
    columns += [("labels", pl.List(request.truth.dtype)), ("is_inferred", pl.Boolean())]
    checked = computed_plan(request, merged_cells(request, rows), columns, compute)
    return checked.select(name for name, _ in columns)


def _labels(obs: Observations, request: Request) -> pl.Series:
    is_by_position = request.predicts_highest and len(obs.scored) > 1
    if obs.positive is None or is_by_position:
        return obs.classes[obs.scored]
    # Among several other classes, a negative prediction names none.
    positive = obs.positive or 0
    negative = 1 - positive if obs.n_classes == 2 and obs.predictions.has_one_true_class else None
    return obs.classes.extend_constant(None, 1).gather(pl.Series([negative, positive]))


def _worst(
    rows: pl.LazyFrame, request: Request, model: int, answer: Answer, top: int
) -> pl.LazyFrame:
    labels, keys = predicted_labels(request, model), [key.role for key in request.by]
    pred = _as_labels(labels, request) if labels else pl.lit(None, _pred_dtype(request))
    told = {PRED: pred, POSITION: answer.position, MARGIN: answer.margin}
    wrong = usable_rows(rows, request.models[model], request).filter(answer.is_wrong)
    wrong = wrong.select(
        *keys, cast(Column, request.models[model].row).value.alias(ROW), PLACE, **told
    )
    order: dict[str, Any] = {"k": top, "by": [MARGIN, PLACE], "reverse": [False, True]}
    if keys:
        of_segment = pl.struct(ROW, PLACE, *told).top_k_by(**order).alias("worst")
        worst = wrong.group_by(keys).agg(of_segment).explode("worst").unnest("worst")
    else:
        worst = wrong.top_k(**order)
    return worst.with_columns(number=pl.lit(model, pl.Int32))


def _as_labels(pred: Column, request: Request) -> pl.Expr:
    """In the truth's dtype. The checks refuse a label that has no place in it."""

    def cast_label(label: Column) -> pl.Expr:
        return comparable(label, request.truth).cast(request.truth.dtype, strict=False)

    return pred.each(cast_label)
