"""Checked rows and each model's observations, from a frame of rows or of cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode, encode_rows
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.rows import Rows, taken
from polars_clfeval._arrays.runs import changes, compact, group_sum
from polars_clfeval._arrays.scores import ScoreReader
from polars_clfeval._numbers import Array
from polars_clfeval._read.checks import run_checks, value_checks
from polars_clfeval._read.classes import read_classes
from polars_clfeval._read.doubts import ignored_counts, row_counts, warn_of_dropped_rows
from polars_clfeval._read.dropped_rows import unlike_the_labelled
from polars_clfeval._read.predictions import answered_name, with_traits
from polars_clfeval._read.rows import IS_COMPLETE, ROWS, TOTAL_WEIGHT, Request, RowRequest
from polars_clfeval._threads import engine_for


@dataclass(frozen=True)
class RowSample:
    # A Series per `by` column, with a value per segment. `n_dropped` has one too.
    keys: list[pl.Series]
    n_dropped: Array
    # Rows of weight 0 count in `n` and name classes, but are in no total, curve or slice.
    # These two have them, and `rows` and `data` do not.
    all_rows: Rows
    all_data: pl.DataFrame

    @cached_property
    def data(self) -> pl.DataFrame:
        weight = self.all_rows.weight
        return self.all_data if weight is None or weight.all() else self.all_data.filter(weight > 0)

    @cached_property
    def rows(self) -> Rows:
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
class Answers:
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

    def in_segments(self, is_kept: Array) -> "Answers":
        """With the other segments emptied."""
        if is_kept.all():
            return self
        is_asked = self.asked.per_row(is_kept)
        own = self._of_answered(self.answered.per_row(is_kept), taken(self.is_answered, is_asked))
        return replace(own, asked=self.asked.take(is_asked))

    def also_answered_by(self, other: "Answers") -> "Answers":
        if self.is_answered is None or other.is_answered is None:
            return self
        both = self.is_answered & other.is_answered
        return self._of_answered(other.is_answered[self.is_answered], both)

    def _of_answered(self, is_kept: Array, is_answered: Array | None) -> "Answers":
        answered, is_labelled = self.answered.take(is_kept), taken(self.is_labelled, is_kept)
        return replace(self, is_answered=is_answered, answered=answered, is_labelled=is_labelled)

    def coverage_rows(self, by_class: bool = False) -> Observations:
        """All rows, predicted positive where the model answered, so that recall is its coverage."""
        asked, is_answered = self.asked, np.asarray(self.is_answered)
        if not by_class:
            asked = asked.as_two_classes(np.ones(len(asked), bool), None)
        predictions = asked.predictions.finding(is_answered, asked.n_classes)
        return with_weight(asked.changed(predictions=predictions))


@dataclass(frozen=True)
class Sample(RowSample):
    models: list[Answers]


RowsT = TypeVar("RowsT", bound=Rows)


def with_weight(rows: RowsT) -> RowsT:
    return rows if rows.weight is None or rows.weight.all() else rows.take(rows.weight > 0)


def _summed(sizes: dict[str, Array], group: Array | None, n_groups: int) -> dict[str, Array]:
    if group is None:
        return sizes
    return {name: group_sum(group, n_groups, values) for name, values in sizes.items()}


def read_row_sample(data: pl.DataFrame, request: RowRequest, keep_emptied: bool) -> RowSample:
    keys, n_dropped, rows, data = _read_rows(data, request, keep_emptied)
    return RowSample(keys, n_dropped, rows, data)


def read_sample(data: pl.DataFrame, request: Request, keep_emptied: bool = False) -> Sample:
    """`keep_emptied` keeps the segments of which every row was dropped."""
    keys, n_dropped, rows, data = _read_rows(data, request, keep_emptied)
    masks = [data.get_column(answered_name(m), default=None) for m in range(len(request.models))]
    own_data = [data if mask is None else data.filter(mask) for mask in masks]
    classes = read_classes(data, own_data, request)
    asked = classes.observations(rows)
    models = []
    for number, (mask, own) in enumerate(zip(masks, own_data, strict=True)):
        is_answered = None if mask is None else mask.to_numpy()
        obs = asked if is_answered is None else asked.take(is_answered)
        obs = classes.with_predicted_labels(obs, number)
        if request.models[number].scores or request.models[number].confidence:
            obs = ScoreReader(own, request, number, classes).added_to(obs)
        models.append(Answers(number, asked, is_answered, obs, n_dropped))
    return Sample(keys, n_dropped, rows, data, models)


def _read_rows(
    data: pl.DataFrame, request: RowRequest, keep_emptied: bool
) -> tuple[list[pl.Series], Array, Rows, pl.DataFrame]:
    """The keys, the number dropped, and the complete rows as arrays and as a frame."""
    are_cells = ROWS in data.columns
    if not are_cells:
        data = request.without_uncounted(data)
        rows_in_plan, added = with_traits(data.lazy(), request)
        if added := added | request.amounts:
            data = rows_in_plan.with_columns(**added).collect(engine=engine_for(len(data)))
    run_checks(value_checks(request), data)
    if request.count:
        request.source.warn_once("aggregates", ignored_counts(request.columns, request.count))

    keys: list[pl.Series] = []
    segment, n_segments = np.broadcast_to(0, len(data)), 1
    if request.by:
        keys, segment = encode_rows([data[column.role] for column in request.by])
        n_segments = len(keys[0])
    n_dropped = np.zeros(n_segments)
    if request.drops_missing and not data[IS_COMPLETE].all():
        is_kept = data[IS_COMPLETE].to_numpy()
        dropped = data.filter(~is_kept)
        n_dropped = group_sum(segment[~is_kept], n_segments, row_counts(dropped))
        warn_of_dropped_rows(dropped, request)
        if isinstance(request, Request):
            request.source.warn_once("unlabelled", unlike_the_labelled(data, request))
        data, segment = data.filter(is_kept), segment[is_kept]
        if keys and not keep_emptied:
            used, segment = compact(segment, n_segments)
            keys, n_dropped, n_segments = [key[used] for key in keys], n_dropped[used], len(used)

    count = total_weight = row_counts(data)
    weight = None
    if request.weight:
        total_weight = data[TOTAL_WEIGHT].to_numpy()
        if are_cells:  # A cell has the mean weight of its rows.
            weight = total_weight / count
        else:
            weight = data[request.weight.role].cast(pl.Float64).to_numpy()
    rows = Rows(
        n_rows=len(data),
        n_segments=n_segments,
        segment=None if n_segments == 1 else segment,
        weight=weight,
        count=count,
        total_weight=total_weight,
        cluster=encode(data[request.cluster.role])[1] if request.cluster else None,
    )
    if request.run and request.case:
        runs, run = encode(data[request.run.role])
        case = data[request.case.role].to_numpy()
        rows = replace(rows, n_runs=max(len(runs), 1), run=run, case=case)
    return keys, n_dropped, rows, data
