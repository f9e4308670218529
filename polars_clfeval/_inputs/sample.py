"""The reading of a request's columns: missing values, segments and amounts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_clfeval._engine.cells import COUNT, MASS, ROWS
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Column
from polars_clfeval._inputs.numbers import EXACT_INTEGERS, as_amounts, missing_rows
from polars_clfeval._inputs.predictions import read_predictions
from polars_clfeval._inputs.request import Request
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
    data = without_uncounted(data, request)
    incomplete = missing_rows(data, request.required, _multiplicity(data), request.drops_missing)
    count = _count(data, request.count)
    keys: list[pl.Series] = []
    segment, n_segments = None, 1
    if request.by:
        keys, segment = encode_rows([data[column.slot] for column in request.by])
        n_segments = len(keys[0])

    n_dropped = np.zeros(n_segments)
    if incomplete is not None:
        n_dropped = _per_segment(
            segment, n_segments, incomplete * (1.0 if count is None else count)
        )
        data, count = data.filter(~incomplete), None if count is None else count[~incomplete]
        if segment is not None:
            segment = segment[~incomplete]
            if not keep_emptied:
                used, segment = compact(segment, n_segments)
                keys, n_dropped, n_segments = (
                    [key[used] for key in keys],
                    n_dropped[used],
                    len(used),
                )

    weight = as_amounts(data[request.weight.slot], request.weight) if request.weight else None
    mass = count if weight is None else weight if count is None else weight * count
    shared = {
        "n_segments": n_segments,
        "segment": None if n_segments == 1 else segment,
        "weight": weight,
        "count": count,
        "mass": data[MASS].to_numpy() if MASS in data.columns else mass,
        "cluster": encode(data[request.cluster.slot])[1] if request.cluster else None,
    }
    models = [obs.changed(**shared) for obs in read_predictions(data, request, _multiplicity(data))]
    n = models[0].unweighted().total()
    if weight is not None and not weight.all():
        # These rows count in `n` and name classes, but leave no trace in any total or curve.
        data, models = data.filter(weight > 0), [obs.take(weight > 0) for obs in models]
    return Sample(keys, n, n_dropped, models, data)


def without_uncounted(data: pl.DataFrame, request: Request) -> pl.DataFrame:
    """A row counted zero times is not there, so nothing about it matters."""
    if request.count is None:
        return data
    return data.filter(pl.col(request.count.slot).cast(pl.Float64).ne_missing(0.0))


def _multiplicity(data: pl.DataFrame) -> Array | None:
    return data[ROWS].to_numpy() if ROWS in data.columns else None


def _count(data: pl.DataFrame, column: Column | None) -> Array | None:
    """How many rows each stands for. One whose count is missing is dropped as one row."""
    count = None
    if column is not None:
        count = as_amounts(data[column.slot].cast(pl.Float64).fill_nan(1).fill_null(1), column)
    if COUNT in data.columns:
        merged = data[COUNT].to_numpy()
        count = np.where(merged > 0, merged, data[ROWS].to_numpy())
    if count is not None and count.sum() > EXACT_INTEGERS:
        raise DataError(f"{column} adds up to more than 2^53 rows. Did you mean `weight`?")
    return count


def _per_segment(segment: Array | None, n_segments: int, values: Array) -> Array:
    return values.sum(keepdims=True) if segment is None else group_sum(segment, n_segments, values)
