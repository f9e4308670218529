"""Checked observations, from a frame of rows or of the cells into which polars merged them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_clfeval._inputs import doubts
from polars_clfeval._inputs.checks import judge, value_checks
from polars_clfeval._inputs.predictions import read_predictions
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import (
    COMPLETE,
    COUNT,
    MASS,
    ROWS,
    amounts,
    answered,
    traits,
    with_thresholds,
    without_uncounted,
)
from polars_clfeval._kernels.arrays import Array, changes, compact, group_sum
from polars_clfeval._kernels.encoding import encode, encode_rows
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._threads import engine_for


@dataclass(frozen=True)
class Sample:
    """Its rows are those that all of its models answered, so most readers want it `apart`."""

    # A Series per `by` column, with a value per segment; `n` and `n_dropped` have one too.
    keys: list[pl.Series]
    n_dropped: Array
    # Every row that the models were asked about, and its truth.
    asked_data: pl.DataFrame
    asked: Observations
    # For each model, which of those rows it answered if it may abstain, and its observations there.
    answered: list[Array | None]
    own: list[Observations]

    def only(self, *models: int) -> "Sample":
        return replace(
            self, answered=[self.answered[m] for m in models], own=[self.own[m] for m in models]
        )

    def apart(self) -> Iterator[tuple[int, "Sample", Observations]]:
        """Each model's number, its sample and its observations."""
        for model in range(len(self.own)):
            own = self.only(model)
            yield model, own, own.models[0]

    @cached_property
    def is_answered(self) -> Array | None:
        masks = [each for each in self.answered if each is not None]
        return np.logical_and.reduce(masks) if masks else None

    @cached_property
    def is_kept(self) -> Array | None:
        """Rows of weight 0 count in `n` and name classes, but leave no trace in any total."""
        weight = self.asked.weight
        if weight is None or weight.all():
            return self.is_answered
        return weight > 0 if self.is_answered is None else self.is_answered & (weight > 0)

    @cached_property
    def n(self) -> Array:
        return self.asked.unweighted().total(self.is_answered)

    @cached_property
    def data(self) -> pl.DataFrame:
        return self.asked_data if self.is_kept is None else self.asked_data.filter(self.is_kept)

    @cached_property
    def models(self) -> list[Observations]:
        if (is_kept := self.is_kept) is None:
            return self.own
        masks = (is_kept if each is None else is_kept[each] for each in self.answered)
        return [o if m.all() else o.take(m) for o, m in zip(self.own, masks, strict=True)]

    def everyone(self) -> "Sample":
        """The sample of a model that answers every row and predicts nothing."""
        return replace(self, answered=[None], own=[self.asked])

    def sizes(self, group: Array | None = None, n_groups: int = 0) -> dict[str, Array]:
        """The columns from `n` to `n_dropped`, for each segment or each `group` of segments."""

        def summed(values: Array) -> Array:
            return values if group is None else group_sum(group, n_groups, values)

        found = {"n": summed(self.n), "n_dropped": summed(self.n_dropped)}
        if self.is_answered is not None:
            found["coverage"] = summed(self.asked.total(self.is_answered)) / summed(
                self.asked.total()
            )
        return found

    def answers(self, model: int, by_class: bool = False) -> Observations:
        """All rows, called where the model answered, so that recall is its coverage."""
        asked, is_called = self.asked, np.asarray(self.answered[model])
        if not by_class:
            asked = asked.as_two_classes(np.ones(len(asked), bool), np.zeros(len(asked)))
        obs = asked.changed(called=dict.fromkeys(range(asked.n_classes), is_called))
        return obs if obs.weight is None else obs.take(obs.weight > 0)

    def outer(self, n_keys: int) -> tuple[Array, Array]:
        """Group the segments by their first keys: each one's group, and each group's first."""
        group = encode_rows(self.keys[:n_keys])[1] if n_keys else np.zeros(len(self.n), int)
        return group, np.flatnonzero(changes(group))


def read_sample(data: pl.DataFrame, request: Request, keep_emptied: bool = False) -> Sample:
    """`keep_emptied` keeps the segments of which every row was dropped."""
    if ROWS not in data.columns:
        data = without_uncounted(data, request)
        if added := amounts(request) | traits(request):
            marked = with_thresholds(data.lazy(), request).with_columns(**added)
            data = marked.collect(engine=engine_for(len(data)))
    judge(value_checks(request), data)
    if request.count:
        request.source.doubt("aggregates", doubts.of_aggregates(request.columns, request.count))

    keys: list[pl.Series] = []
    segment, n_segments = np.broadcast_to(0, len(data)), 1
    if request.by:
        keys, segment = encode_rows([data[column.slot] for column in request.by])
        n_segments = len(keys[0])
    n_dropped = np.zeros(n_segments)
    if request.drops_missing and not data[COMPLETE].all():
        is_kept = data[COMPLETE].to_numpy()
        dropped = data.filter(~is_kept)
        request.source.doubt("dropped labels", doubts.of_dropped_labels(dropped, request))
        dropped_counts = _numbers(dropped, COUNT)
        n_dropped = group_sum(segment[~is_kept], n_segments, dropped_counts)
        data, segment = data.filter(is_kept), segment[is_kept]
        if keys and not keep_emptied:
            used, segment = compact(segment, n_segments)
            keys, n_dropped, n_segments = [key[used] for key in keys], n_dropped[used], len(used)

    count, mass, weight = _numbers(data, COUNT), _numbers(data, MASS), None
    if request.weight and mass is not None:  # A cell has the mean weight of its rows.
        weight = mass / count if ROWS in data.columns else _numbers(data, request.weight.slot)
    shared = {
        "n_segments": n_segments,
        "segment": None if n_segments == 1 else segment,
        "weight": weight,
        "count": count,
        "mass": mass,
        "cluster": encode(data[request.cluster.slot])[1] if request.cluster else None,
    }
    asked, models = read_predictions(data, request, shared)
    masks = (data.get_column(answered(model), default=None) for model in range(len(models)))
    answers = [None if mask is None else mask.to_numpy() for mask in masks]
    return Sample(keys, n_dropped, data, asked, answers, models)


def _numbers(data: pl.DataFrame, name: str) -> Array | None:
    return data[name].cast(pl.Float64).to_numpy() if name in data.columns else None
