"""The assembly of a frame from arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array


@dataclass(frozen=True)
class Part:
    """Some of a model's result rows, in order of segment.

    A column is an array (NaN or "" for null), a Series, or one value for all rows.
    """

    model: int
    segment: Array
    columns: Mapping[str, Any]


def sizes(sample: Sample, segment: Array) -> dict[str, Array]:
    return {name: values[segment] for name, values in sample.sizes().items()}


def assemble(
    request: Request, keys: Sequence[pl.Series], parts: Iterable[Part], schema: pl.Schema
) -> pl.DataFrame:
    """Stack the parts and sort them by segment, keeping their order within one."""
    parts = [part for part in parts if len(part.segment)]
    if not parts:
        return pl.DataFrame(schema=schema)
    names = schema.names()
    own = list(schema.items())[len(keys) :]
    frames = []
    for part in parts:
        columns = {"model": request.models[part.model].name, **part.columns}
        frames.append(
            _frame([_series(name, columns[name], dtype) for name, dtype in own], len(part.segment))
        )
    frame = frames[0] if len(frames) == 1 else pl.concat(frames)
    if not keys:
        return frame
    segment = np.concatenate([part.segment for part in parts])
    if len(parts) > 1:
        order = np.argsort(segment, kind="stable")
        frame, segment = frame[order], segment[order]
    leading = [key.gather(segment).alias(name) for key, name in zip(keys, names, strict=False)]
    return pl.DataFrame(leading).hstack(frame)


def _frame(columns: list[pl.Series], n: int) -> pl.DataFrame:
    return pl.DataFrame([c if len(c) == n else c.new_from_index(0, n) for c in columns])


def _series(name: str, values: Any, dtype: pl.DataType) -> pl.Series:
    if isinstance(values, pl.Series):
        series = values
    elif not isinstance(values, np.ndarray):
        series = pl.Series([values], dtype=dtype)
    elif values.dtype.kind == "U":
        series = pl.Series(values.ravel()).replace("", None)
    else:
        series = pl.Series(values.ravel(), nan_to_null=True)
    return (series if series.dtype == dtype else series.cast(dtype)).alias(name)
