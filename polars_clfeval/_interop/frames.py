"""pandas frames, Arrow tables and dicts of arrays, read as polars frames."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from datetime import timezone
from importlib import import_module
from numbers import Real
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing


class Table(Protocol):
    """A pandas frame or an Arrow table, typed without either library."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, ...]: ...


IntoFrame: TypeAlias = Table | Mapping[str, Any]

# The NumPy time units that polars reads.
_UNITS = ("D", "ms", "us", "ns")


def is_from(library: str, value: Any, *kinds: str) -> bool:
    """`isinstance` without an import: a library that is not loaded has made no objects."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, k) for k in kinds))


def columns_of(frame: Any) -> list[tuple[str, Any]] | None:
    """Each name with its values, not yet converted. None for any other kind of object."""
    if is_from("pyarrow", frame, "Table", "RecordBatch"):
        return [(f.name, _typed(f, c)) for f, c in zip(frame.schema, frame.columns, strict=True)]
    if is_from("pandas", frame, "DataFrame") or isinstance(frame, Mapping):
        return [(str(name), values) for name, values in frame.items()]
    return None


def to_polars(frame: Any) -> pl.DataFrame:
    columns = columns_of(frame)
    if columns is None:
        raise DataError(
            "`Clf` takes a polars or pandas frame, an Arrow table or a dict of arrays, not "
            f"{type(frame).__name__}. A DuckDB or Spark frame goes through polars_clfeval.tally."
        )
    names = [name for name, _ in columns]
    check_unrepeated(names, names)
    return from_columns(dict(columns))


def check_unrepeated(asked: Iterable[str], known: Iterable[str]) -> None:
    times = Counter(known)
    if repeated := [name for name in dict.fromkeys(asked) if times[name] > 1]:
        raise DataError(
            f"The frame has several columns named {listing(repeated)}, as after a join, and any "
            "of them could be meant. Rename or drop the others."
        )


def from_columns(columns: Mapping[str, Any]) -> pl.DataFrame:
    for name, values in columns.items():
        _refuse_matrix_per_label(name, values, columns)
    converted = {name: _column(name, values) for name, values in columns.items()}
    by_length = {len(values): name for name, values in converted.items()}
    if len(by_length) > 1:
        lengths = ", ".join(f"{name!r} has {n:,}" for n, name in by_length.items())
        raise DataError(f"Every column needs the same number of rows, but {lengths}.")
    return pl.DataFrame(converted)


def _refuse_matrix_per_label(name: str, values: Any, columns: Mapping[str, Any]) -> None:
    shape: Any = getattr(values[0], "shape", ()) if isinstance(values, list) and values else ()
    lengths = {len(other) for other in columns.values() if isinstance(other, Sized)}
    if len(shape) == 2 and shape[0] > 1 and shape[0] in lengths:
        raise DataError(
            f"Column {name!r} holds a matrix of P(0) and P(1) for each label, as `predict_proba` "
            "gives them. Pass each label's P(1): np.column_stack([p[:, 1] for p in matrices])."
        )


def _column(name: str, values: Any) -> pl.Series:
    is_array = hasattr(values, "__array__") and getattr(values, "ndim", 1) > 0
    if isinstance(values, str | bytes) or not (is_array or isinstance(values, Sequence)):
        raise DataError(
            f"Column {name!r} must be an array or a list with a value per row, "
            f"not {type(values).__name__}."
        )
    try:
        return _series(values)
    except (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError):
        # Such as text among numbers. Only a call that reads this column need refuse it.
        return pl.Series(list(values), dtype=pl.Object)


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if is_from("pyarrow", values, "Array", "ChunkedArray"):
        return _from_arrow(values)
    if is_from("pandas", values, "Series", "Index") or is_from(
        "pandas.api.extensions", values, "ExtensionArray"
    ):
        return _from_pandas(values)
    if np.ma.isMaskedArray(values):
        return pl.Series(values.tolist())
    if not isinstance(values, Sequence):
        values = np.asarray(values)
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] not in _UNITS:
            values = values.astype(f"{values.dtype.kind}8[us]")
        if values.dtype != object:
            return pl.Series(values)
        values = values.tolist()
    return _from_list(values)


def _from_list(values: Sequence[Any]) -> pl.Series:
    """polars types a list by its first value: it refuses [1, 0.5], and cuts [[1], [0.5]] to 0."""
    if isinstance(next((v for v in values if v is not None), None), list | tuple | dict):
        rows = [{"values": value} for value in values]
        return pl.from_dicts(rows, infer_schema_length=None).to_series()
    if all(issubclass(kind, Real | None) for kind in set(map(type, values))):
        return pl.Series(values, strict=False)
    # Among text or dates, NaN is how pandas and NumPy write a gap.
    return pl.Series([None if isinstance(v, float) and v != v else v for v in values])


def _from_pandas(values: Any) -> pl.Series:
    pd = sys.modules["pandas"]
    values = pd.Series(values, copy=False)
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(sys.modules["pyarrow"].array(values))
    if isinstance(dtype, pd.DatetimeTZDtype) and isinstance(dtype.tz, timezone):
        return _from_arrow(import_module("pyarrow").array(values))
    if isinstance(dtype, pd.SparseDtype):
        return _from_pandas(values.sparse.to_dense())
    if isinstance(dtype, pd.PeriodDtype):
        starts = _from_pandas(values.dt.to_timestamp())
        has_time = isinstance(dtype.freq, pd.offsets.Tick) and dtype.freq.rule_code != "D"
        return starts if has_time else starts.cast(pl.Date)
    if isinstance(dtype, pd.IntervalDtype):
        return _from_pandas(values.astype("category"))
    if isinstance(dtype, pd.CategoricalDtype):
        is_cut = isinstance(dtype.categories, pd.IntervalIndex)
        categories = list(map(str, dtype.categories)) if is_cut else dtype.categories
        codes = pl.Series(values.cat.codes.to_numpy()).replace(-1, None)
        return _decoded(codes, _series(categories), is_cut or dtype.ordered)
    if dtype.kind == "O" and hasattr(next(iter(values.dropna()), None), "toArray"):  # From Spark.
        return _from_list([None if each is None else each.toArray().tolist() for each in values])
    return cast(pl.Series, pl.from_pandas(values))


def _from_arrow(values: Any) -> pl.Series:
    pa = sys.modules["pyarrow"]
    if getattr(values.type, "extension_name", "") in ("pandas.period", "pandas.interval"):
        return _from_pandas(values.type.to_pandas_dtype().__from_arrow__(values))
    if not pa.types.is_dictionary(values.type):
        readable = _readable(pa.field("values", values.type)).type
        return pl.Series(values if readable == values.type else values.cast(readable))
    # Each chunk may have a dictionary of its own.
    whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return _decoded(pl.Series(whole.indices), _from_arrow(whole.dictionary), values.type.ordered)


def without_extensions(table: Any) -> pl.DataFrame:
    """An Arrow table that an engine gave as a result."""
    schema = sys.modules["pyarrow"].schema(map(_readable, table.schema))
    return pl.DataFrame(table.cast(schema))


def _readable(field: Any) -> Any:
    """With the nearest Arrow type that polars has. It panics on a wide decimal, however deep."""
    pa, dtype = sys.modules["pyarrow"], field.type
    # An extension that this pyarrow does not know is a note on its field.
    noted = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if getattr(dtype, "extension_name", noted) == "arrow.bool8":
        return pa.field(field.name, pa.bool_())
    if pa.types.is_decimal256(dtype):
        return field.with_type(pa.float64())
    if pa.types.is_timestamp(dtype) and re.fullmatch(r"[+-]\d\d:?(?!00)\d\d", dtype.tz or ""):
        # polars has offsets only of whole hours.
        return field.with_type(pa.timestamp(dtype.unit, "UTC"))
    if pa.types.is_list(dtype):
        return field.with_type(pa.list_(_readable(dtype.value_field)))
    if "decimal256" in str(dtype):
        raise NotImplementedError
    return field


def _typed(field: Any, values: Any) -> Any:
    """Until pandas has told Arrow of its periods, a file's are read as integers with a note."""
    notes = field.metadata or {}
    if notes.get(b"ARROW:extension:name") != b"pandas.period":
        return values
    frequency = json.loads(notes[b"ARROW:extension:metadata"])["freq"]
    return import_module("pandas").PeriodDtype(frequency).__from_arrow__(values)


def _decoded(codes: pl.Series, categories: pl.Series, is_ordered: bool) -> pl.Series:
    is_text = categories.dtype in (pl.String, pl.Enum)
    # An Enum holds only text. Numbers and dates that run in order need none, and stay themselves.
    if is_ordered and (is_text or not _runs_in_order(categories)):
        text = categories.cast(pl.String)
        categories = text.cast(pl.Enum(text.drop_nulls().unique(maintain_order=True)))
    elif categories.dtype == pl.String:
        categories = categories.cast(pl.Categorical)
    return categories.gather(codes.cast(pl.UInt32))


def _runs_in_order(values: pl.Series) -> bool:
    return values.is_sorted() or values.is_sorted(descending=True)
