"""Checked observations, from a frame of rows or of the cells into which polars merged them."""

from dataclasses import dataclass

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
    traits,
    with_thresholds,
    without_uncounted,
)
from polars_clfeval._kernels.arrays import Array, changes, compact, group_sum
from polars_clfeval._kernels.encoding import encode, encode_rows
from polars_clfeval._kernels.observations import Observations


@dataclass(frozen=True)
class Sample:
    # A Series per `by` column, with a value per segment; `n` and `n_dropped` have one too.
    keys: list[pl.Series]
    n: Array
    n_dropped: Array
    models: list[Observations]
    # The rows that the observations hold.
    data: pl.DataFrame

    def outer(self, n_keys: int) -> tuple[Array, Array]:
        """Group the segments by their first keys: each one's group, and each group's first."""
        group = encode_rows(self.keys[:n_keys])[1] if n_keys else np.zeros(len(self.n), int)
        return group, np.flatnonzero(changes(group))


def read_sample(data: pl.DataFrame, request: Request, keep_emptied: bool = False) -> Sample:
    """`keep_emptied` keeps the segments of which every row was dropped."""
    if ROWS not in data.columns:
        data = without_uncounted(data, request)
        if added := amounts(request) | traits(request):
            data = with_thresholds(data.lazy(), request).with_columns(**added).collect()
    judge(value_checks(request), data)
    if request.count:
        request.source.doubt(doubts.of_aggregates(request.columns, request.count))

    keys: list[pl.Series] = []
    segment, n_segments = np.broadcast_to(0, len(data)), 1
    if request.by:
        keys, segment = encode_rows([data[column.slot] for column in request.by])
        n_segments = len(keys[0])
    n_dropped = np.zeros(n_segments)
    if request.drops_missing and not data[COMPLETE].all():
        is_kept = data[COMPLETE].to_numpy()
        dropped_counts = _numbers(data.filter(~is_kept), COUNT)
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
    models = [obs.changed(**shared) for obs in read_predictions(data, request)]
    n = models[0].unweighted().total()
    if weight is not None and not weight.all():
        # These rows count in `n` and name classes, but leave no trace in any total or curve.
        data, models = data.filter(weight > 0), [obs.take(weight > 0) for obs in models]
    return Sample(keys, n, n_dropped, models, data)


def _numbers(data: pl.DataFrame, name: str) -> Array | None:
    return data[name].cast(pl.Float64).to_numpy() if name in data.columns else None
