"""The array reader: `Rows` as checked observations, from their frame or from its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode, encode_rows, to_floats
from polars_clfeval._arrays.label_sets import LabelSets
from polars_clfeval._arrays.observations import Observations, TopScores, WeightedRows
from polars_clfeval._arrays.predictions import OneLabel, Predictions, ThresholdPerClass
from polars_clfeval._arrays.runs import Runs, changes, compact, group_sum, taken
from polars_clfeval._numbers import Array
from polars_clfeval._read.classes import (
    Classes,
    checked_classes,
    checked_values,
    places_on_scale,
)
from polars_clfeval._read.columns import COUNT, IS_COMPLETE, ROWS, WEIGHT, Column
from polars_clfeval._read.label_sets import LabelSetColumn
from polars_clfeval._read.labels import as_label, label_series
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import NOT_OFFERED, Scores


@dataclass(frozen=True)
class RowSample:
    # A Series per `by` column, with a value per segment. `n_dropped` has one too.
    keys: list[pl.Series]
    n_dropped: Array
    # Rows of weight 0 count in `n` and name classes, but are in no total, curve or slice.
    # These two have them, and `rows` and `data` do not.
    all_rows: WeightedRows
    all_data: pl.DataFrame

    @cached_property
    def data(self) -> pl.DataFrame:
        weight = self.all_rows.weight
        return self.all_data if weight is None or weight.all() else self.all_data.filter(weight > 0)

    @cached_property
    def rows(self) -> WeightedRows:
        """Those of `data`."""
        return with_weight(self.all_rows)

    @cached_property
    def n(self) -> Array:
        return self.all_rows.unweighted().total()

    def sizes(self, group: Array | None = None, n_groups: int = 0) -> dict[str, Array]:
        """The columns from `n` to `n_dropped`, for each segment or each `group` of segments."""
        return _summed({"n": self.n, "n_dropped": self.n_dropped}, group, n_groups)

    def outer_segments(self, n_keys: int) -> tuple[Array, Array]:
        """Group the segments by their first keys: each one's group, and each group's first."""
        group = encode_rows(self.keys[:n_keys])[1] if n_keys else np.zeros(len(self.n), int)
        return group, np.flatnonzero(changes(group))


@dataclass(frozen=True)
class ModelSample:
    """One model's observations, and which rows it answered."""

    number: int
    # The truth of all rows; which of them were answered, if any may not be; and those rows.
    asked: Observations
    is_answered: Array | None
    answered: Observations
    n_dropped: Array
    # Under `proxy`, which of the answered rows have a true label.
    is_labelled: Array | None = None

    @cached_property
    def obs(self) -> Observations:
        """What the metrics measure."""
        return with_weight(self.answered)

    def sizes(self, group: Array | None = None, n_groups: int = 0) -> dict[str, Array]:
        """As those of a sample, with `coverage` if the model may abstain."""
        sizes = {"n": self.answered.unweighted().total(), "n_dropped": self.n_dropped}
        if self.is_labelled is not None:
            sizes["n_labelled"] = self.answered.unweighted().total(self.is_labelled)
        if self.is_answered is not None:
            sizes |= {"answered": self.answered.total(), "asked": self.asked.total()}
        sizes = _summed(sizes, group, n_groups)
        if self.is_answered is not None:
            sizes["coverage"] = sizes.pop("answered") / sizes.pop("asked")
        if (rows := self.answered).run is not None:
            rows = rows if group is None else rows.merged_segments(group, n_groups)
            sizes["n"] = rows.n_distinct(np.asarray(rows.case))
            sizes["runs"] = rows.n_distinct(np.asarray(rows.run))
        return sizes

    def also_answered_by(self, other: "ModelSample") -> "ModelSample":
        return self if other.is_answered is None else self.among(other.is_answered)

    def among(self, is_kept: Array) -> "ModelSample":
        """As if a model that may abstain had answered no rows but these."""
        own = np.asarray(self.is_answered)
        return self._of_answered(is_kept[own], own & is_kept)

    def _of_answered(self, is_kept: Array, is_answered: Array | None) -> "ModelSample":
        answered, is_labelled = self.answered.take(is_kept), taken(self.is_labelled, is_kept)
        return replace(self, is_answered=is_answered, answered=answered, is_labelled=is_labelled)

    def coverage_rows(self, by_class: bool = False) -> Observations:
        """All rows, predicted positive where the model answered, so that recall is its coverage."""
        asked, is_answered = self.asked, np.asarray(self.is_answered)
        if not by_class:
            asked = asked.as_two_classes(np.ones(len(asked), bool), None)
        predictions = asked.predictions.finding(is_answered, asked.n_classes)
        return with_weight(asked.changed(predictions=predictions))


def in_segments(models: Sequence[ModelSample], is_kept: Array) -> list[ModelSample]:
    """Each model's sample with the other segments emptied."""
    if is_kept.all():
        return list(models)
    asked, found = np.flatnonzero(models[0].asked.per_row(is_kept)), []
    for each in models:
        answered = asked if each.is_answered is None else each.answered.per_row(is_kept)
        own = each._of_answered(answered, taken(each.is_answered, asked))
        found.append(replace(own, asked=each.asked.take(asked)))
    return found


@dataclass(frozen=True)
class Sample(RowSample):
    classes: Classes
    models: list[ModelSample]


RowsT = TypeVar("RowsT", bound=WeightedRows)


def with_weight(rows: RowsT) -> RowsT:
    return rows if rows.weight is None or rows.weight.all() else rows.take(rows.weight > 0)


def answered_by_all(models: list[ModelSample]) -> list[ModelSample]:
    """On the same rows, for models that may abstain. One that is silent in a segment has no say."""
    is_shared = np.ones(len(models[0].asked), bool)
    for each in models:
        is_silent = each.answered.unweighted().total() == 0
        is_shared &= each.is_answered | each.asked.per_row(is_silent)
    return [each.among(is_shared) for each in models]


def _summed(sizes: dict[str, Array], group: Array | None, n_groups: int) -> dict[str, Array]:
    if group is None:
        return sizes
    return {name: group_sum(group, n_groups, values) for name, values in sizes.items()}


def read_row_sample(data: pl.DataFrame, rows: Rows, keep_emptied: bool) -> RowSample:
    """`data` is what `Rows.plan` gives, or its cells.

    `keep_emptied` keeps the segments of which every row was dropped.
    """
    complete = checked_values(data, rows)
    keys: list[pl.Series] = []
    segment, n_segments = np.broadcast_to(0, len(data)), 1
    if rows.by:
        keys, segment = encode_rows([data[column.role] for column in rows.by])
        n_segments = len(keys[0])
    n_dropped = np.zeros(n_segments)
    if len(complete) < len(data):
        is_kept = data[IS_COMPLETE].to_numpy()
        n_dropped = group_sum(segment[~is_kept], n_segments, taken(_counts(data), ~is_kept))
        segment = segment[is_kept]
        if keys and not keep_emptied:
            used, segment = compact(segment, n_segments)
            keys, n_dropped, n_segments = [key[used] for key in keys], n_dropped[used], len(used)
    found = _weighted_rows(complete, rows)
    found = found.grouped(segment, n_segments) if keys else found
    return RowSample(keys, n_dropped, found, complete)


def _counts(data: pl.DataFrame) -> Array | None:
    """How many of the caller's rows each row or cell stands for, where that is not 1."""
    names = [name for name in (COUNT, ROWS) if name in data.columns]
    return data[names[0]].to_numpy() if names else None


def _weighted_rows(data: pl.DataFrame, rows: Rows) -> WeightedRows:
    count = total_weight = _counts(data)
    weight = None
    if rows.weight:
        total_weight = data[WEIGHT].to_numpy()
        # A cell has the mean weight of its rows.
        weight = total_weight / count if ROWS in data.columns else data[rows.weight.role].to_numpy()
    cluster = encode(data[rows.cluster.role])[1] if rows.cluster else None
    found = WeightedRows(
        n_rows=len(data), weight=weight, count=count, total_weight=total_weight, cluster=cluster
    )
    if not (rows.run and rows.case):
        return found
    runs, run = encode(data[rows.run.role])
    return replace(found, n_runs=max(len(runs), 1), run=run, case=data[rows.case.role].to_numpy())


def read_sample(data: pl.DataFrame, rows: Rows, keep_emptied: bool = False) -> Sample:
    """As `read_row_sample`, with the truth and each model's answers."""
    sample = read_row_sample(data, rows, keep_emptied)
    data, weighted = sample.all_data, sample.all_rows
    masks = [data[model.answered.role] if model.answered else None for model in rows.models]
    answered = [data if mask is None else data.filter(mask) for mask in masks]
    labels, is_labelled = data[rows.truth.role], None
    if not rows.needs_truth and (lacks := data.select(rows.truth.is_gap).to_series()).any():
        labels, is_labelled = labels.filter(~lacks), ~lacks.to_numpy()
    truth = _Encoded.read(labels, rows.truth)
    preds = [
        _Encoded.read(own[model.pred.role], model.pred)
        for model, own in zip(rows.models, answered, strict=True)
        if model.pred
    ]
    classes = checked_classes(data, rows, [each.levels for each in (truth, *preds)])
    asked = _observed_truth(weighted, classes, truth, is_labelled)

    models = []
    for number, (model, mask, own) in enumerate(zip(rows.models, masks, answered, strict=True)):
        is_answered = None if mask is None else mask.to_numpy()
        obs = asked if is_answered is None else asked.take(is_answered)
        obs = _with_pred(obs, classes, preds[number] if preds else None, 1 + number)
        if model.scores or model.confidence:
            obs = _with_scores(obs, own, classes, number)
        models.append(ModelSample(number, asked, is_answered, obs, sample.n_dropped))
    return Sample(sample.keys, sample.n_dropped, weighted, data, classes, models)


class _Encoded(NamedTuple):
    """A column of labels: its distinct ones, and the position of each label among them."""

    levels: pl.Series
    codes: Array
    # Where rows hold several labels, the row of each.
    row: Array | None = None

    @classmethod
    def read(cls, values: pl.Series, column: Column) -> "_Encoded":
        if not isinstance(column, LabelSetColumn):
            return cls(*encode(values))
        row, held = column.flattened(values)
        return (
            cls(held.clear(), held.to_numpy(), row) if column.indicated else cls(*encode(held), row)
        )

    def as_classes(self, classes: Classes, column: int) -> Array:
        """`codes` as positions among all classes. `column` counts the `label_columns`."""
        positions = [classes.code[label] for label in classes.held[column].labels]
        if positions == list(range(len(positions))):
            return self.codes
        return np.array(positions, np.int8 if len(classes.labels) < 128 else np.int32)[self.codes]


def _observed_truth(
    weighted: WeightedRows, classes: Classes, truth: _Encoded, is_labelled: Array | None
) -> Observations:
    """A row that awaits its label has the first class, or of several labels none."""
    codes, labels = truth.as_classes(classes, 0), classes.labels
    predictions: Predictions = OneLabel(codes)
    if truth.row is not None:
        row = truth.row if is_labelled is None else np.flatnonzero(is_labelled)[truth.row]
        predictions = LabelSets.from_truth(len(weighted), len(labels), row, codes)
    elif is_labelled is not None:
        predictions = OneLabel(np.zeros(len(weighted), np.int32))
        predictions.truth[is_labelled] = codes
    places = places_on_scale(labels, classes.rows)
    return Observations(
        **vars(weighted.changed()),
        classes=label_series(labels, classes.rows.truth.dtype),
        positive=classes.positive,
        predictions=predictions,
        foreign=_foreign(classes),
        places=np.array([places[label] for label in labels], float) if places else None,
    )


def _foreign(classes: Classes) -> Array | None:
    known = {*(classes.rows.labels or classes.held[0].labels), None}
    is_foreign = np.array([label not in known for label in classes.labels], bool)
    return is_foreign if is_foreign.any() else None


def _with_pred(
    obs: Observations, classes: Classes, pred: _Encoded | None, column: int
) -> Observations:
    codes = pred.as_classes(classes, column) if pred else None
    if not isinstance(sets := obs.predictions, LabelSets):
        return obs.changed(predictions=OneLabel(obs.one_label.truth, codes)) if pred else obs
    row, labels = (pred.row, codes) if pred else np.empty((2, 0), int)
    return obs.changed(predictions=sets.with_predictions(np.asarray(row), np.asarray(labels)))


def _with_scores(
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
        is_selected = data[model.is_selected.role].to_numpy() if model.is_selected else None
        return obs.against_rest(obs.positive or 0, is_selected)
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
    scores = rows.scores[number]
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
