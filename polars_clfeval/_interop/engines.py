"""A tally's columns, picked out inside the engine that holds them.

They go by position and take plain aliases. So no engine reads a dot or a quote in a name
as syntax, and a name that is repeated elsewhere in the frame does no harm.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._interop.frames import columns_of, from_columns, is_from

# The aliases of each vector's elements, by the alias that holds its size.
Vectors = dict[str, list[str]]
# Under `arrow_lossless_conversion`, DuckDB exports these as extensions that polars cannot read.
_PLAIN_TYPES = {"UUID": "::VARCHAR", "JSON": "::VARCHAR", "HUGEINT": "::DECIMAL(38, 0)"}


def names_of(frame: Any) -> list[str]:
    """The columns' names, with their repeats."""
    import narwhals as nw

    if (columns := columns_of(frame)) is not None:
        return [name for name, _ in columns]
    source = nw.from_native(frame, pass_through=True)
    if not isinstance(source, nw.DataFrame | nw.LazyFrame):
        raise DataError(
            "`tally` takes a polars, DuckDB, Spark or pandas frame, an Arrow table or a dict of "
            f"arrays, not {type(frame).__name__}."
        )
    if source.implementation.is_duckdb() or source.implementation.is_spark_like():
        return list(source.to_native().columns)
    return source.collect_schema().names()


def picked(frame: Any, known: list[str], aliases: Mapping[str, str]) -> tuple[Any, Vectors]:
    """A lazy narwhals frame that holds the named columns under their aliases."""
    import narwhals as nw

    if (columns := columns_of(frame)) is not None:
        frame = from_columns({name: values for name, values in columns if name in aliases})
        known = frame.columns
        for name, dtype in frame.schema.items():
            if dtype == pl.Object:
                raise DataError(
                    f"Column {name!r} holds values of mixed types, or of one that polars lacks. "
                    "Convert it to text or numbers first."
                )
    source = nw.from_native(frame)
    renamed = [aliases.get(name, f"unused{i}") for i, name in enumerate(known)]
    vectors: Vectors = {}
    if source.implementation.is_spark_like():
        native, vectors = _from_spark(source.to_native().toDF(*renamed), aliases)
        source = nw.from_native(native)
    elif source.implementation.is_duckdb():
        source = nw.from_native(_from_duckdb(source.to_native(), aliases))
    else:
        source = source.rename(dict(zip(known, renamed, strict=True)))
    return source.lazy(), vectors


def spread(rows: Any, name: str, alias: str) -> tuple[Any, list[str]]:
    """Give each element of an Array or a List a column, and put its size in its place."""
    import narwhals as nw

    dtype = rows.collect_schema()[alias]
    lists = nw.col(alias).cast(nw.List(dtype.inner)) if dtype == nw.Array else nw.col(alias)
    rows, size = rows.with_columns(lists), nw.col(alias).list.len()
    sizes = rows.select(least=size.min(), most=size.max()).collect().rows()[0]
    if sizes[0] != sizes[1]:
        raise _sizes_error(name, *sizes)
    elements = {f"{alias}_{i}": nw.col(alias).list.get(i) for i in range(sizes[0] or 1)}
    return rows.with_columns(size, **elements), list(elements)


def _sizes_error(name: str, one: int, other: int) -> DataError:
    return DataError(
        f"The vectors of column {name!r} must have one size, "
        f"but some have {one} values and some {other}."
    )


def packed(table: pl.DataFrame, name: str, alias: str, elements: list[str]) -> pl.DataFrame:
    """Put a vector's elements together again, as an Array."""
    if other := set(table[alias].drop_nulls().unique()) - {len(elements)}:
        raise _sizes_error(name, len(elements), min(other))
    array = pl.when(pl.col(alias).is_not_null()).then(pl.concat_arr(elements))
    return table.with_columns(array.alias(alias)).drop(elements)


def _from_duckdb(relation: Any, aliases: Mapping[str, str]) -> Any:
    positions = {name: relation.columns.index(name) for name in aliases}
    for name, position in positions.items():
        if _holds_interval(dtype := relation.types[position]):
            raise _interval_error(name, dtype, "as text with `::VARCHAR`, or seconds with `epoch`")
    casts = {name: _PLAIN_TYPES.get(str(relation.types[p]), "") for name, p in positions.items()}
    columns = (f"#{positions[name] + 1}{casts[name]} AS {alias}" for name, alias in aliases.items())
    return relation.project(", ".join(columns))


def _holds_interval(dtype: Any) -> bool:
    if dtype.id in ("list", "array", "struct", "map"):
        return any(_holds_interval(child) for _, child in dtype.children if hasattr(child, "id"))
    return bool(dtype.id == "interval")


def _interval_error(name: str, dtype: Any, cure: str) -> DataError:
    return DataError(
        f"Column {name!r} is {dtype}, which can count months and so has no fixed length. "
        f"Select it {cure}."
    )


def _from_spark(frame: Any, aliases: Mapping[str, str]) -> tuple[Any, Vectors]:
    frame, vectors = frame.select(*aliases.values()), {}
    for name, field in zip(aliases, frame.schema, strict=True):
        dtype = field.dataType
        if is_from("pyspark.sql.types", dtype, "YearMonthIntervalType", "CalendarIntervalType"):
            raise _interval_error(name, dtype.simpleString(), 'as text with `.cast("string")`')
        if type(dtype).__name__ == "VectorUDT":
            frame, vectors[field.name] = _spread(frame, field)
    return frame, vectors


def _spread(frame: Any, field: Any) -> tuple[Any, list[str]]:
    """Give each element of a vector a column, which is then rounded and counted like any score."""
    sql, ml = import_module("pyspark.sql.functions"), import_module("pyspark.ml.functions")
    alias = field.name
    is_there = sql.col(alias).isNotNull()
    frame = frame.withColumn(alias, sql.when(is_there, ml.vector_to_array(sql.col(alias))))
    size = sql.when(is_there, sql.size(alias))
    # A model notes the size in the schema, which saves a query.
    width = field.metadata.get("ml_attr", {}).get("num_attrs")
    if width is None:
        first = frame.where(is_there).select(size).first()
        width = first[0] if first else 1
    elements = {f"{alias}_{i}": sql.get(alias, i) for i in range(width)}
    return frame.withColumns(elements).withColumn(alias, size), list(elements)
