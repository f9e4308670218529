"""Which classes a frame has, which is positive, and which labels are too suspect to accept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.label_sets import LabelSets
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.predictions import OneLabel, Predictions
from polars_clfeval._arrays.rows import Rows
from polars_clfeval._errors import DataError, listing, suggestion
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import is_text
from polars_clfeval._read.doubts import alphabetical_order, one_hot_labels
from polars_clfeval._read.labels import (
    as_labels,
    check_same_labels,
    label_series,
    loosely,
    two_class_coding,
)
from polars_clfeval._read.predictions import shape_name
from polars_clfeval._read.rows import Request
from polars_clfeval._read.scores import Scores
from polars_clfeval._read.suspect_labels import (
    LabelColumn,
    check_refusals,
    check_spellings,
    warn_of_labels,
)


@dataclass(frozen=True)
class Classes:
    """The classes in order. Each list has an element per model that gives such a column."""

    labels: pl.Series
    code: dict[Any, int]
    positive: int | None
    places: Array | None
    truth: LabelColumn
    # Which rows have a true label, where not all need one.
    is_labelled: Array | None
    preds: list[LabelColumn]
    # The label of each score, or none for a single one, and whether rows hold only the best few.
    scored: list[list[Any]]
    are_partial: list[bool]

    def observations(self, rows: Rows) -> Observations:
        """The truth of all rows. One that awaits its label has the first class."""
        codes = self.truth.recoded(self.code)
        predictions: Predictions
        if self.truth.row is not None:
            predictions = LabelSets.from_truth(len(rows), len(self.labels), self.truth.row, codes)
        elif self.is_labelled is not None:
            predictions = OneLabel(np.zeros(len(rows), np.int32))
            predictions.truth[self.is_labelled] = codes
        else:
            predictions = OneLabel(codes)
        return Observations(
            **vars(rows.changed()),
            classes=self.labels,
            positive=self.positive,
            predictions=predictions,
            places=self.places,
        )

    def with_predicted_labels(self, obs: Observations, model: int) -> Observations:
        """`obs` are the rows that the model answered."""
        pred = self.preds[model] if self.preds else None
        if isinstance(sets := obs.predictions, LabelSets):
            held = (
                (np.asarray(pred.row), pred.recoded(self.code)) if pred else np.empty((2, 0), int)
            )
            return obs.changed(predictions=sets.with_predictions(*held))
        codes = pred.recoded(self.code) if pred else None
        return obs.changed(predictions=OneLabel(obs.one_label.truth, codes))


def read_classes(data: pl.DataFrame, answered: list[pl.DataFrame], request: Request) -> Classes:
    """`answered` has the rows of `data` that each model answered."""
    is_labelled = None
    if not request.needs.truth:
        is_labelled = data.select(~request.truth.is_missing).to_series().to_numpy()
    labelled = data if is_labelled is None else data.filter(is_labelled)
    truth, *preds = columns = [
        LabelColumn.read(own, column, request.truth)
        for own, column in zip([labelled, *answered], request.label_columns, strict=False)
    ]
    scored, are_partial = [], []
    for model, scores in enumerate(request.scores):
        shapes = (
            [] if scores.shape is None else answered[model][shape_name(model)].unique().to_list()
        )
        scored.append(_scored_labels(scores, shapes, request))
        are_partial.append(scores.lacks_values(shapes, len(scored[-1])))

    named = [label for each in scored for label in each]
    classes = _find_classes(columns, named, request)
    if request.score_of == "pred" and request.scores and len(classes) > 2:
        raise DataError(
            f"With the classes {listing(classes)}, the confidence in the predicted one does not "
            "tell the others' scores. Pass a score per class, or ask only for count metrics and "
            "metric.ece(top_label=True)."
        )
    classes, positive = _with_positive(classes, request, has_single_score=not all(scored))
    if len(data):
        _check_averaged(classes, request)
    order = _order_of_pred(classes, request)
    warn_of_labels(columns, {*named, request.positive, *(request.average_over or [])}, request)
    if request.needs.class_order and not (order or request.labels):
        request.source.warn_once("order", alphabetical_order(classes, request))
    if request.is_multilabel:
        request.source.warn_once("one-hot", one_hot_labels(columns, len(data), request))
        _check_indicated(truth, preds, scored, request)
    return Classes(
        labels=label_series(classes, request.truth.dtype),
        code={label: i for i, label in enumerate(classes)},
        positive=positive,
        places=np.array([order[label] for label in classes], float) if order else None,
        truth=truth,
        is_labelled=is_labelled,
        preds=preds,
        scored=scored,
        are_partial=are_partial,
    )


def _scored_labels(scores: Scores, shapes: list[Any], request: Request) -> list[Any]:
    """The class of each class score; none for a single score."""
    if shapes or scores.shape is None:
        return scores.classes(shapes, request.truth)
    positions = [0, 1] if request.positive in (None, 0) else [0, request.positive]
    return scores.labels or request.labels or as_labels(positions, request.truth, "`score` has")


def _check_indicated(
    truth: LabelColumn, preds: list[LabelColumn], scored: list[list[Any]], request: Request
) -> None:
    for pred in preds:
        check_same_labels(request.truth, list({*pred.labels, *truth.labels}), pred.column)
    for scores, labels in zip(request.scores, scored, strict=True):
        if labels and truth.codes.size:
            check_same_labels(request.truth, labels, f"{scores.name!r} (`score`)")


def _find_classes(
    columns: Sequence[LabelColumn], scored: Sequence[Any], request: Request
) -> list[Any]:
    """The classes in order. `columns` starts with the truth; `scored` have score columns."""
    check_refusals(columns, request.abstain or [])
    if (listed := request.labels) is not None:
        known = set(listed)
        for column in columns:
            for label in (label for label in column.labels if label not in known):
                raise DataError(
                    f"{column.column} has {label!r} in {column.n_rows(label)}, "
                    f"which is not in `labels`. {suggestion(label, listed)}"
                )
        return listed
    found_in = {label: column for column in reversed(columns) for label in column.labels}
    classes = sorted({*found_in, *scored})
    if order := _order_of_pred(classes, request):
        classes.sort(key=order.__getitem__)
    if is_text(columns[0].column.dtype):
        check_spellings(classes, found_in, {*scored, request.positive}, request.truth)
    elif any(column.column.dtype == pl.Boolean for column in columns):
        for label in (label for label in found_in if label not in (0, 1)):
            raise DataError(
                f"{found_in[label].column} has {label!r}, which a Boolean label cannot match. "
                "Compare that column with its positive class, or pass `labels=`."
            )
    return classes


def _check_averaged(classes: list[Any], request: Request) -> None:
    for label in (label for label in request.average_over or [] if label not in classes):
        raise DataError(
            f"`average_over` has {label!r}, which is not among the classes. "
            f"{suggestion(label, classes)} If these rows merely lack it, list it in `labels=`."
        )


def _order_of_pred(classes: list[Any], request: Request) -> dict[Any, int] | None:
    """The levels of an Enum on `pred`, where it holds all classes and nothing else orders them."""
    dtypes = (column.dtype for column in request.label_columns if request.labels is None)
    for dtype in (dtype for dtype in dtypes if isinstance(dtype, pl.Enum)):
        levels = {label: i for i, label in enumerate(dtype.categories)}
        if levels.keys() >= set(classes):
            return levels
    return None


def _mapping_to_paste(classes: list[Any], request: Request) -> str:
    """A dict to paste, if the models look like one model's column per class."""
    names = [scores.name for scores in request.scores]
    if len(names) != len(classes):
        return "Pass `positive=`, or a score per class: {label: column}."
    by_ending = [[n for n in names if loosely(n).endswith(loosely(label))] for label in classes]
    matched = [min(own, key=len) for own in by_ending if own]
    mapping = dict(zip(classes, matched if len({*matched}) == len(names) else names, strict=True))
    return f"If these columns are one model's classes, pass score={mapping!r}; else `positive=`."


def _with_positive(
    classes: list[Any], request: Request, has_single_score: bool
) -> tuple[list[Any], int | None]:
    """Find the positive class, and add it or its opposite where the data lacks them."""
    dtype, positive = request.truth.dtype, request.positive
    coding = None if request.is_multilabel else two_class_coding(classes, dtype)
    if positive is None and coding is not None:
        positive = coding[1]
    if positive is None:
        if has_single_score and not classes:
            return [None, None], 0
        if has_single_score:
            hint = _mapping_to_paste(classes, request)
            if request.has_pred and not request.is_multilabel:
                hint += " If it is the confidence in `pred`, pass score_of='pred'."
            raise DataError(
                f"A single score needs a positive class, and {request.truth.name!r} has the labels "
                f"{listing(classes)}. {hint}"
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
    has_threshold = has_single_score or request.threshold is not None
    if len(classes) == 1 and has_threshold and not request.is_multilabel:
        coding = two_class_coding(classes, dtype)
        classes = list(coding) if coding else [*classes, None]
    return classes, classes.index(positive)
