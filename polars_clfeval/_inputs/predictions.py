"""The reading of labels, scores and calls: what is true, and what each model says."""

from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._inputs import doubts
from polars_clfeval._inputs.classes import (
    LabelColumn,
    check_averaged,
    find_classes,
    order_of_pred,
    with_positive,
)
from polars_clfeval._inputs.label_sets import check_same_labels
from polars_clfeval._inputs.labels import as_labels, label_series
from polars_clfeval._inputs.numbers import to_floats
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import ROWS, answered, shape_of
from polars_clfeval._inputs.score_reading import ScoreReading
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.tags import Tags


def read_predictions(
    data: pl.DataFrame, request: Request, of_rows: dict[str, Any]
) -> tuple[Observations, list[Observations]]:
    """The truth of all rows, and each model's observations of the rows that it answered.

    `of_rows` are the fields that hold their segments, amounts and clusters.
    """
    answers = [data.get_column(answered(m), default=None) for m in range(len(request.models))]
    rows = [data if each is None else data.filter(each) for each in answers]
    truth, *preds = columns = [
        LabelColumn.read(own, column, request.truth)
        for own, column in zip([data, *rows], request.label_columns, strict=False)
    ]
    shapes = [_shapes(scores, own) for scores, own in zip(request.scores, rows, strict=False)]
    scored = [_scored_labels(*each, request) for each in zip(request.scores, shapes, strict=True)]
    named = [label for each in scored for label in each]
    classes = find_classes(columns, named, request)
    if request.score_of == "pred" and request.scores and len(classes) > 2:
        raise DataError(
            f"With the classes {listing(classes)}, the confidence in the predicted one does not "
            "tell the others' scores. Pass a score per class, or ask only for count metrics and "
            "metric.ece(top_label=True)."
        )
    classes, positive = with_positive(classes, request, has_single_score=not all(scored))
    if len(data):
        check_averaged(classes, request)
    order = order_of_pred(classes, request)
    doubts.check_labels(columns, {*named, request.positive, *(request.average_over or [])}, request)
    if not (order or request.labels):
        request.source.doubt("order", doubts.of_order(classes, request))

    position = {label: i for i, label in enumerate(classes)}
    labels = label_series(classes, request.truth.dtype)
    places = np.array([order[label] for label in classes], float) if order else None
    common = Observations(labels, positive, truth.positions(position), places=places, **of_rows)
    if request.is_multilabel:
        request.source.doubt("one-hot", doubts.of_one_hot(columns, len(data), request))
        _check_indicated(truth, preds, scored, request)
        tags = Tags.of(len(data), len(classes), _held(truth, position))
        common = common.changed(truth=np.zeros(len(data), np.int8), tags=tags)

    models = []
    for model, (own, each) in enumerate(zip(rows, request.models, strict=True)):
        obs = common if (is_own := answers[model]) is None else common.take(is_own.to_numpy())
        if obs.tags:
            calls = _held(preds[model], position) if preds else np.empty((2, 0), int)
            obs = obs.changed(tags=obs.tags.with_calls(*calls))
        elif preds:
            obs = obs.changed(pred=preds[model].positions(position))
        if each.confidence and ROWS not in data.columns:
            obs = obs.changed(confidence=to_floats(own[each.confidence.slot]), top_class=obs.pred)
        if each.scores:
            is_partial = each.scores.lacks_values(shapes[model], len(scored[model]))
            if scored[model] and (len(own) or not len(data)):
                # An inferred positive class that the data lacks lies past the last.
                needed = truth.labels + ([] if positive is None else [[*classes, 1][positive]])
                if is_partial and set(needed) & set(scored[model]):
                    needed = []  # A class may be among the best in no row.
                _check_scored(each.scores, scored[model], needed, position, request)
            obs = obs.changed(scored=[position[label] for label in scored[model]] or [positive])
            reading = ScoreReading(own, request, model, position, not scored[model], is_partial)
            obs = reading.with_scores(obs)
            obs = obs if preds else reading.with_calls(obs)
        models.append(obs)
    return common, models


def _held(column: LabelColumn, position: dict[Any, int]) -> tuple[Array, Array]:
    return np.asarray(column.row), column.positions(position)


def _check_indicated(
    truth: LabelColumn, preds: list[LabelColumn], scored: list[list[Any]], request: Request
) -> None:
    for pred in preds:
        check_same_labels(request.truth, list({*pred.labels, *truth.labels}), pred.column)
    for scores, labels in zip(request.scores, scored, strict=True):
        if labels and truth.codes.size:
            check_same_labels(request.truth, labels, f"{scores.name!r} (`score`)")


def _shapes(scores: Scores, data: pl.DataFrame) -> list[Any]:
    if scores.shape is None:
        return []
    return data.get_column(shape_of(scores)).unique().to_list()


def _scored_labels(scores: Scores, shapes: list[Any], request: Request) -> list[Any]:
    """The class of each class score; none for a single score."""
    if shapes or scores.shape is None:
        return scores.classes(shapes, request.truth)
    positions = [0, 1] if request.positive in (None, 0) else [0, request.positive]
    return scores.labels or request.labels or as_labels(positions, request.truth, "`score` has")


def _check_scored(
    scores: Scores, own: list[Any], needed: list[Any], classes: Any, request: Request
) -> None:
    has_score = set(own)
    for label in (label for label in needed if label not in has_score):
        cure = scores.cure_for_unscored(request.truth)
        raise DataError(f"The class {label!r} has no score in {scores.name!r} (`score`). {cure}")
    for label in (label for label in own if label not in classes):
        raise DataError(f"`score` has the class {label!r}, which is not in `labels`.")
