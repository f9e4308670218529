"""One model's scores as arrays, and the predictions that they make."""

from typing import cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode, to_floats
from polars_clfeval._arrays.label_sets import LabelSets
from polars_clfeval._arrays.observations import Observations, TopScores
from polars_clfeval._arrays.predictions import OneLabel, ThresholdPerClass
from polars_clfeval._arrays.runs import Runs
from polars_clfeval._numbers import Array
from polars_clfeval._read.classes import Classes
from polars_clfeval._read.columns import ROWS, Column
from polars_clfeval._read.doubts import confidence_as_score
from polars_clfeval._read.labels import as_label
from polars_clfeval._read.rows import Model
from polars_clfeval._read.scores import NOT_OFFERED, Scores


def with_scores(
    obs: Observations, data: pl.DataFrame, classes: Classes, number: int
) -> Observations:
    """`data` and `obs` are the rows or cells that the model answered."""
    rows, are_cells = classes.rows, ROWS in data.columns
    model = rows.models[number]
    if model.confidence and not are_cells:
        confidence = to_floats(data[model.confidence.role])
        obs = obs.changed(top=TopScores(np.asarray(obs.one_label.pred), confidence))
    if not model.scores:
        return obs
    scored = [classes.code[label] for label in classes.scored[number]]
    obs = obs.changed(scored=scored or [obs.positive])
    # Under weights, the bounds of any metric look at the scores to tell the sampling design.
    shows_design = rows.weight is not None and not model.pred
    if (rows.uses_scores or shows_design) and not are_cells:
        obs = _with_values(obs, data, classes, number)
    if classes.is_against_rest(number):
        return _against_rest(obs, data, model)
    if model.highest:
        highest = _codes(data[model.highest.role], classes)
        return obs.changed(predictions=OneLabel(obs.one_label.truth, highest))
    if not (model.is_selected or model.reached):
        return obs
    predicted = _predicted_by_class(obs, data, classes, number)
    if isinstance(sets := obs.predictions, LabelSets):
        row, position = np.nonzero(np.stack(list(predicted.values()), axis=1))
        labels = np.array(list(predicted))[position]
        return obs.changed(predictions=sets.with_predictions(row, labels))
    return obs.changed(predictions=ThresholdPerClass(obs.one_label.truth, predicted=predicted))


def _with_values(
    obs: Observations, data: pl.DataFrame, classes: Classes, number: int
) -> Observations:
    rows, is_partial = classes.rows, classes.are_partial[number]
    scores, witness = rows.scores[number], rows.models[number].witness
    values = [data[column.role] for column in scores.columns]
    if scores.best:
        top = TopScores(_codes(data[scores.best.role], classes), to_floats(values[0].list.max()))
        if is_partial:
            named = _named_classes(data, scores, classes)
            top = top._replace(truth_rank=_rank_of_truth(values[0], named, obs.one_label.truth))
        obs = obs.changed(top=top)
    if is_partial:
        return obs
    each = by_position(values, len(obs.scored), NOT_OFFERED)
    if witness and len(each) == 1 and obs.n_classes == 2 and not rows.is_multilabel:
        doubts = confidence_as_score(
            scores.columns[0], each[0], witness, rows.is_positive(witness), data
        )
        rows.warn_once("confidence", doubts)
    return obs.changed(scores=dict(zip(obs.scored, each, strict=True)))


def by_position(values: list[pl.Series], n_classes: int, lacking: float) -> list[Array]:
    """For each position, a float per row. A short List lacks the later positions."""
    if not values[0].dtype.is_nested():
        return list(map(to_floats, values))
    flat, n_rows = to_floats(values[0]), len(values[0])
    if len(flat) == n_rows * n_classes:
        return list(flat.reshape(n_rows, n_classes).T)
    is_offered = np.arange(n_classes) < values[0].list.len().to_numpy()[:, None]
    matrix = np.full(is_offered.shape, lacking, flat.dtype)
    matrix[is_offered] = flat
    return list(matrix.T)


def _codes(labels: pl.Series, classes: Classes) -> Array:
    """The class of each label, or of each name for one."""
    levels, codes = encode(labels)
    numbers = [classes.code[as_label(level, classes.rows.truth.dtype)] for level in levels]
    return np.asarray(np.array(numbers, np.int32)[codes])


def _named_classes(data: pl.DataFrame, scores: Scores, classes: Classes) -> Array:
    """Where rows name the classes that they score: all of those, end to end."""
    return _codes(data[cast(Column, scores.shape).role].explode(), classes)


def _against_rest(obs: Observations, data: pl.DataFrame, model: Model) -> Observations:
    obs, pred = obs.against_rest(obs.positive or 0), None
    if model.is_selected:
        is_selected = data[model.is_selected.role].to_numpy()
        pred = (is_selected if obs.positive == 1 else ~is_selected).view(np.int8)
    return obs.changed(predictions=OneLabel(obs.one_label.truth, pred))


def _predicted_by_class(
    obs: Observations, data: pl.DataFrame, classes: Classes, number: int
) -> dict[int, Array]:
    """For each class that met a threshold, the rows that reach it."""
    model = classes.rows.models[number]
    if model.is_selected and not model.reached:
        return {obs.positive or 0: data[model.is_selected.role].to_numpy()}
    reached = [data[column.role] for column in model.reached]
    if not reached[0].dtype.is_nested():
        return {label: each.to_numpy() for label, each in zip(obs.scored, reached, strict=True)}
    if not classes.are_partial[number]:
        each = by_position([reached[0].cast(pl.List(pl.Float32))], len(obs.scored), lacking=0)
        return {label: values > 0 for label, values in zip(obs.scored, each, strict=True)}
    named = _named_classes(data, classes.rows.scores[number], classes)
    row = Runs.from_lengths(reached[0].list.len().to_numpy()).numbers()
    predicted = np.zeros((obs.n_classes, len(obs)), bool)
    predicted[named, row] = reached[0].explode().to_numpy()
    return dict(enumerate(predicted))


def _rank_of_truth(scores: pl.Series, classes: Array, truth: Array) -> Array:
    """How many of a row's scores beat and tie the true class's, with the axes (2, row).

    `classes` has the class of each score. A truth that was not saved lies below all that were, in
    a tie of unknown size, written as infinity.
    """
    rows, flat = Runs.from_lengths(scores.list.len().to_numpy()), to_floats(scores)
    row = rows.numbers()
    is_true = classes == truth[row]
    own = np.full(len(truth), np.nan)
    own[row[is_true]] = flat[is_true]
    above, tied = (rows.sum(1.0 * each) for each in (~(flat <= own[row]), flat == own[row]))
    return np.array([above, np.where(tied > 0, tied, np.inf)])
