"""The reading of labels and scores: what is true, and what each model says."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing, suggestion
from polars_clfeval._inputs.columns import Column
from polars_clfeval._inputs.labels import (
    LabelColumn,
    as_labels,
    find_classes,
    label_series,
    loosely,
    two_class_coding,
)
from polars_clfeval._inputs.numbers import check_probabilities
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.scores import Scores, highest, refuse_unscored
from polars_clfeval._inputs.thresholds import Lookup, reaches, read_thresholds
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations

LabelledScores = dict[Any, tuple[Column, Array]]


def read_predictions(
    data: pl.DataFrame, request: Request, multiplicity: Array | None
) -> list[Observations]:
    """Each model's observations, as yet without segments or weights."""

    def labels_in(column: Column) -> LabelColumn:
        return LabelColumn.read(data[column.slot], column, request.truth)

    truth = labels_in(request.truth)
    preds = [labels_in(model.pred) if model.pred else None for model in request.models]
    scores = [_read_scores(m.scores, data, request) if m.scores else {} for m in request.models]
    scored = [label for each in scores for label in each if label is not None]
    columns = [truth, *filter(None, preds)]
    classes = find_classes(columns, scored, request.labels, request.positive, multiplicity)
    classes, positive = _with_positive(classes, request)
    position = {label: i for i, label in enumerate(classes)}
    common = Observations(
        label_series(classes, request.truth.dtype), positive, truth.positions(position)
    )
    threshold = 0.5 if request.threshold is None else request.threshold
    thresholds = read_thresholds(threshold, data, request.truth)
    models = []
    for model, pred, labelled in zip(request.models, preds, scores, strict=True):
        obs = common.changed(pred=pred.positions(position) if pred else None)
        if model.scores and not model.scores.is_single:
            wanted = truth.labels + (
                [classes[positive]] if positive is not None and labelled else []
            )
            for label in (label for label in wanted if label not in labelled):
                raise refuse_unscored(model.scores, label)
            for label in (label for label in labelled if label not in position):
                raise DataError(f"`score` has the class {label!r}, which is not in `labels`.")
        if model.scores:
            by_position = {
                -1 if label is None else position[label]: pair for label, pair in labelled.items()
            }
            obs = _with_scores(obs, model.scores, by_position, request, thresholds)
        models.append(obs)
    return models


def _read_scores(scores: Scores, data: pl.DataFrame, request: Request) -> LabelledScores:
    if data.is_empty() and scores.is_packed and scores.labels is None:  # No row tells its length.
        positions = [0, 1] if request.positive in (None, 0) else [0, request.positive]
        scores = replace(
            scores, labels=request.labels or as_labels(positions, request.truth, "`score` has")
        )
    return scores.read(data, request.truth)


def _with_positive(classes: list[Any], request: Request) -> tuple[list[Any], int | None]:
    """Find the positive class, and add it or its opposite where the data lacks them."""
    dtype, positive = request.truth.dtype, request.positive
    coding = two_class_coding(classes, dtype)
    has_single_score = any(scores.is_single for scores in request.scores)
    if positive is None and coding is not None:
        positive = coding[1]
    if positive is None:
        if has_single_score and not classes:
            return [None, None], 0
        if has_single_score:
            raise DataError(
                f"A single score needs a positive class, and {request.truth.name!r} has the labels "
                f"{listing(classes)}. Pass `positive=`, or a score per class: {{label: column}}."
            )
        return classes, None
    if positive not in classes:
        if len(classes) > 1 or any(loosely(positive) == loosely(label) for label in classes):
            raise DataError(
                f"`positive` is {positive!r}, which is not among the labels of "
                f"{request.truth.name!r}. {suggestion(positive, classes)}"
            )
        # Left out of the list of classes, it is still the one that "binary" reports.
        if request.positive is None and not has_single_score:
            return classes, len(classes)
        classes = sorted([*classes, positive])
    if len(classes) == 1 and (has_single_score or request.threshold is not None):
        coding = two_class_coding(classes, dtype)
        classes = list(coding) if coding else [*classes, None]
    return classes, classes.index(positive)


def _with_scores(
    obs: Observations, scores: Scores, labelled: LabelledScores, request: Request, lookup: Lookup
) -> Observations:
    positive, is_cut = obs.positive, request.threshold is not None
    is_one_score = positive is not None and (scores.is_single or is_cut) and bool(labelled)
    if positive is not None and is_one_score:
        labelled = {positive: labelled[-1 if scores.is_single else positive]}
    if request.probabilities_for:
        for column, values in labelled.values():
            reason = f"but {request.probabilities_for} needs probabilities. Convert it first."
            check_probabilities(values, column, reason)
    obs = obs.changed(scores={label: values for label, (_, values) in labelled.items()})
    if positive is not None and is_one_score:
        obs = obs.against_rest(positive)
    if not request.predicts or obs.pred is not None:
        return obs
    if not is_one_score and not is_cut:
        return obs.changed(pred=highest(obs.scores, len(obs)))
    if not is_cut:
        [(column, values)] = labelled.values()
        check_probabilities(values, column, "so 0.5 is no safe cut-off. Pass `threshold=`.")
    called = {
        label: reaches(values, lookup(scores.name, obs.classes[label]))
        for label, values in obs.scores.items()
    }
    if not is_one_score:
        return obs.changed(called=called)
    [(label, is_called)] = called.items()
    return obs.changed(pred=(is_called if label == 1 else ~is_called).view(np.int8))
