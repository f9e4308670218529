"""The reading of labels, scores and calls: what is true, and what each model says."""

from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._inputs.calls import refuse_uncut
from polars_clfeval._inputs.classes import LabelColumn, find_classes, with_positive
from polars_clfeval._inputs.columns import flattened
from polars_clfeval._inputs.labels import as_labels, label_series
from polars_clfeval._inputs.numbers import float_width
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import ROWS
from polars_clfeval._inputs.scores import Scores, refuse_unscored
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations


def read_predictions(data: pl.DataFrame, request: Request) -> list[Observations]:
    """Each model's observations, as yet without segments or weights."""
    columns = [LabelColumn.read(data, column, request.truth) for column in request.label_columns]
    truth, *preds = columns
    scored = [_scored_labels(scores, data, request) for scores in request.scores]
    found = find_classes(columns, [label for each in scored for label in each], request)
    classes, positive = with_positive(found, request)
    position = {label: i for i, label in enumerate(classes)}
    labels = label_series(classes, request.truth.dtype)
    common = Observations(labels, positive, truth.positions(position))

    models = [common.changed(pred=pred.positions(position)) for pred in preds]
    models = models or [common] * len(request.models)
    for model, (scores, own) in enumerate(zip(request.scores, scored, strict=True)):
        if not scores.is_single:
            needed = truth.labels + ([] if positive is None else [_positive(classes, positive)])
            _check_scored(scores, own, needed, position)
        positions = [positive] if scores.is_single else [position[label] for label in own]
        models[model] = _with_scores(models[model].changed(scored=positions), data, request, model)
    return models


def _positive(classes: list[Any], positive: int) -> Any:
    """An inferred positive class that the data lacks lies past the last."""
    return classes[positive] if positive < len(classes) else 1


def _scored_labels(scores: Scores, data: pl.DataFrame, request: Request) -> list[Any]:
    """The class of each class score."""
    column = scores.columns[0]
    if not isinstance(column.dtype, pl.List):
        return scores.labels or []
    if lengths := data[f"{column.slot} length"].unique().sort().to_list():
        return scores.labels_of_lists(lengths, request.truth)
    positions = [0, 1] if request.positive in (None, 0) else [0, request.positive]
    return scores.labels or request.labels or as_labels(positions, request.truth, "`score` has")


def _check_scored(scores: Scores, own: list[Any], needed: list[Any], classes: Any) -> None:
    has_score = set(own)
    for label in (label for label in needed if label not in has_score):
        raise refuse_unscored(scores, label)
    for label in (label for label in own if label not in classes):
        raise DataError(f"`score` has the class {label!r}, which is not in `labels`.")


def _with_scores(
    obs: Observations, data: pl.DataFrame, request: Request, model: int
) -> Observations:
    """`obs.scored` gives the class of each of the model's scores."""
    scores, is_cut = request.scores[model], request.threshold is not None
    if request.ranks and ROWS not in data.columns:
        floats = [_floats(data[column.slot]) for column in scores.columns]
        obs = obs.changed(scores=_by_class(obs.scored, floats, scores.is_packed))
    calls = [data[name] for name in data.columns if name.startswith(f"call {model} ")]
    if not (is_cut or scores.is_single):
        highest = [np.array(obs.scored)[positions.to_numpy()] for positions in calls]
        return obs.changed(pred=highest[0]) if highest else obs

    # Where the plan knew the positive class, it made that class's call alone.
    is_narrowed = request.presumed_positive is not None
    is_packed = scores.is_packed and not is_narrowed
    cut = [obs.positive or 0] if is_narrowed else obs.scored
    called = _by_class(cut, [_booleans(each) for each in calls], is_packed) if calls else {}
    for label in called if obs.positive is None else called.keys() & {obs.positive}:
        for row in np.flatnonzero(called[label] < 0)[:1].tolist():
            raise refuse_uncut(data.row(row, named=True), scores, obs.classes[label], request)
    if obs.positive is None:
        return obs.changed(called={label: each.view(bool) for label, each in called.items()})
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
