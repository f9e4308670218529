"""The reading of labels, scores and calls: what is true, and what each model says."""

from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._inputs import doubts
from polars_clfeval._inputs.calls import refuse_uncut
from polars_clfeval._inputs.classes import LabelColumn, find_classes, order_of_pred, with_positive
from polars_clfeval._inputs.columns import flattened
from polars_clfeval._inputs.label_sets import check_same_labels
from polars_clfeval._inputs.labels import as_labels, label_series
from polars_clfeval._inputs.numbers import float_width
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import COUNT, ROWS, answered, shape_of
from polars_clfeval._inputs.scores import Scores, refuse_unscored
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
    scored = [_scored_labels(s, own, request) for s, own in zip(request.scores, rows, strict=False)]
    named = [label for each in scored for label in each]
    classes = find_classes(columns, named, request)
    if request.score_of == "pred" and request.scores and len(classes) > 2:
        raise DataError(
            f"With the classes {listing(classes)}, the confidence in the predicted one does not "
            "tell the others' scores. Pass a score per class, or ask only for count metrics and "
            "metric.ece(top_label=True)."
        )
    classes, positive = with_positive(classes, request, has_single_score=not all(scored))
    order = order_of_pred(classes, request)
    request.source.doubt(doubts.of_labels(columns, {*named, request.positive}, request))
    request.source.doubt([] if order or request.labels else doubts.of_order(classes, request))

    position = {label: i for i, label in enumerate(classes)}
    labels = label_series(classes, request.truth.dtype)
    places = np.array([order[label] for label in classes], float) if order else None
    common = Observations(labels, positive, truth.positions(position), places=places, **of_rows)
    if request.is_multilabel:
        request.source.doubt(doubts.of_one_hot(columns, len(data), request))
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
            obs = obs.changed(confidence=_floats(own[each.confidence.slot]))
        if each.scores:
            if scored[model] and (len(own) or not len(data)):
                # An inferred positive class that the data lacks lies past the last.
                needed = truth.labels + ([] if positive is None else [[*classes, 1][positive]])
                _check_scored(each.scores, scored[model], needed, position, request)
            obs = obs.changed(scored=[position[label] for label in scored[model]] or [positive])
            obs = _with_scores(obs, own, request, model)
            obs = obs if preds else _with_calls(obs, own, request, model, not scored[model])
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


def _scored_labels(scores: Scores, data: pl.DataFrame, request: Request) -> list[Any]:
    """The class of each class score; none for a single score."""
    if not isinstance(scores.columns[0].dtype, pl.List):
        return scores.labels or []
    shapes = data.group_by(shape_of(scores)).agg().to_series().to_list()
    if shapes := sorted(shapes, key=str if scores.names else int):
        return scores.labels_of_lists(shapes, request.truth)
    positions = [0, 1] if request.positive in (None, 0) else [0, request.positive]
    return scores.labels or request.labels or as_labels(positions, request.truth, "`score` has")


def _check_scored(
    scores: Scores, own: list[Any], needed: list[Any], classes: Any, request: Request
) -> None:
    has_score = set(own)
    for label in (label for label in needed if label not in has_score):
        raise refuse_unscored(scores, label, request.truth)
    for label in (label for label in own if label not in classes):
        raise DataError(f"`score` has the class {label!r}, which is not in `labels`.")


def _with_scores(
    obs: Observations, data: pl.DataFrame, request: Request, model: int
) -> Observations:
    """`obs.scored` gives the class of each of the model's scores. Cells hold no scores."""
    if not request.ranks or ROWS in data.columns:
        return obs
    scores = request.scores[model]
    if request.score_of == "pred":
        data = data.with_columns(scores.columns[0].value.alias(scores.columns[0].slot))
    floats = [_floats(data[column.slot]) for column in scores.columns]
    obs = obs.changed(scores=_by_class(obs.scored, floats, scores.is_packed))
    each = list(obs.scores.values())
    if request.is_multilabel:
        return obs
    if len(each) > 1 and request.needs_sums_of_one:
        count = data[COUNT].to_numpy() if request.count else None
        request.source.doubt(doubts.of_sums(scores.name, each, count))
    if len(each) == 1 and obs.n_classes == 2 and request.score_of is None:
        request.source.doubt(doubts.of_confidence(request.models[model], each[0], data, request))
    return obs


def _with_calls(
    obs: Observations, data: pl.DataFrame, request: Request, model: int, is_single: bool
) -> Observations:
    """Predictions from the columns of `calls`, where they are not given as labels."""
    scores, calls = request.scores[model], [c for c in data if c.name.startswith(f"call {model} ")]
    if request.calls_highest and not is_single:
        highest = [np.array(obs.scored)[positions.to_numpy()] for positions in calls]
        return obs.changed(pred=highest[0]) if highest else obs

    # Where the plan knew the positive class, it made that class's call alone.
    is_narrowed = request.presumed_positive is not None or is_single
    classes = [obs.positive or 0] if is_narrowed else obs.scored
    is_packed = bool(calls) and calls[0].dtype.is_nested()
    if is_packed and is_single:  # A List of one score holds it at position 1.
        calls, is_packed = [calls[0].list.get(1)], False
    called = _by_class(classes, [_booleans(each) for each in calls], is_packed) if calls else {}
    for label in called if obs.positive is None else called.keys() & {obs.positive}:
        for row in np.flatnonzero(called[label] < 0)[:1].tolist():
            raise refuse_uncut(data.row(row, named=True), scores, obs.classes[label], request)
    if obs.tags:
        if not called:
            return obs
        row, position = np.nonzero(np.stack(list(called.values()), axis=1) > 0)
        return obs.changed(tags=obs.tags.with_calls(row, np.array(list(called))[position]))
    if obs.positive is None:
        return obs.changed(called={label: each.view(bool) for label, each in called.items()})
    if request.averages_scores and obs.n_classes > 2 and not is_single:
        raise DataError(
            "With `threshold` and `positive`, count metrics are of that class and the rest, while "
            f"{request.averages_scores} is averaged over all classes. Ask for them in two calls."
        )
    is_called, obs = called.get(obs.positive), obs.against_rest(obs.positive)
    if is_called is None:
        return obs
    return obs.changed(pred=is_called if obs.positive == 1 else 1 - is_called)


def _floats(values: pl.Series) -> Array:
    width = float_width(values.dtype)
    floats = (flattened(values) if values.dtype.is_nested() else values).cast(width).to_numpy()
    return floats if len(floats) else floats.copy()  # NumPy can crash on polars' empty buffers.


def _booleans(calls: pl.Series) -> Array:
    """1 or 0, or -1 where there was no threshold."""
    calls = flattened(calls) if calls.dtype.is_nested() else calls
    return calls.cast(pl.Int8).fill_null(-1).to_numpy()


def _by_class(classes: list[int], columns: list[Array], is_packed: bool) -> dict[int, Array]:
    """A packed column holds (row, class) flattened; otherwise there is a column per class."""
    each = columns[0].reshape(-1, len(classes)).T if is_packed else columns
    return dict(zip(classes, each, strict=True))
