"""The shape of result frames: their declared schema, and their assembly from arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._arrays import Array
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample

Fields: TypeAlias = list[tuple[str, pl.DataType]]


@dataclass(frozen=True)
class Part:
    """Some of a model's result rows, in order of segment.

    A column is an array (NaN or "" for null), a Series, or one value for all rows.
    """

    model: int
    segment: Array
    columns: Mapping[str, Any]


def fields(dtype: pl.DataType | type[pl.DataType], *names: str) -> Fields:
    return [(name, dtype() if isinstance(dtype, type) else dtype) for name in names]


def floats(*names: str) -> Fields:
    return fields(pl.Float64, *names)


def label_field(request: Request) -> Fields:
    return [("label", request.truth.dtype)]


def size_fields(request: Request) -> Fields:
    return fields(pl.Int64, "n", *["n_dropped"] * request.drops_missing)


def count_fields(request: Request) -> Fields:
    return fields(request.count_dtype, "tp", "fp", "fn", "tn")


def sizes(sample: Sample, segment: Array) -> dict[str, Array]:
    return {"n": sample.n[segment], "n_dropped": sample.n_dropped[segment]}


def declare(request: Request, columns: Fields) -> pl.Schema:
    """The keys and then `columns`, none of which may share a name."""
    keys = [(column.name, column.dtype) for column in request.by]
    own = fields(pl.String, "model") * request.names_models + columns
    seen: set[str] = set()
    for name, _ in [*own, *keys]:
        if name in seen:
            raise DataError(
                f"The result would have two columns named {name!r}. Rename yours with an alias, "
                f"as in pl.col({name!r}).alias({name + '_'!r})."
            )
        seen.add(name)
    return pl.Schema(keys + own)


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
        columns = {**part.columns}
        if request.names_models:
            columns["model"] = request.models[part.model].name
        n = len(part.segment)
        frames.append(pl.DataFrame([_series(name, columns[name], dtype, n) for name, dtype in own]))
    frame = frames[0] if len(frames) == 1 else pl.concat(frames)
    if not keys:
        return frame
    segment = np.concatenate([part.segment for part in parts])
    if len(parts) > 1:
        order = np.argsort(segment, kind="stable")
        frame, segment = frame[order], segment[order]
    leading = [key.gather(segment).alias(name) for key, name in zip(keys, names, strict=False)]
    return pl.DataFrame([*leading, *frame.get_columns()])


def _series(name: str, values: Any, dtype: pl.DataType, n: int) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind == "U":
        values = pl.Series(name, values.ravel()).replace("", None)
    elif isinstance(values, np.ndarray):
        values = pl.Series(name, values.ravel(), nan_to_null=True)
    elif not isinstance(values, pl.Series):
        values = pl.Series(name, [values], dtype)
    series: pl.Series = (
        values.alias(name) if values.dtype == dtype else values.cast(dtype).alias(name)
    )
    return series if len(series) == n else series.new_from_index(0, n)
