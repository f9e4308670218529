"""Rows reduced to their distinct combinations, inside whichever engine holds them."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_clfeval._errors import DataError, check_whole, suggestion
from polars_clfeval._inputs.columns import COUNT_COLUMN

if TYPE_CHECKING:
    import narwhals as nw

MAX_ROWS = 5_000_000
BATCH_ROWS = 5_000_000
Names = str | Sequence[str]


def tally(
    frame: Any,
    truth: str = "y_true",
    pred: Names | None = None,
    *,
    score: Names | Mapping[Any, str] | None = None,
    by: Names | None = None,
    weight: str | None = None,
    digits: int | None = None,
    max_rows: int = MAX_ROWS,
) -> pl.DataFrame:
    """Count the distinct combinations of these columns, in the frame's own engine.

    `frame` is a polars, DuckDB, Spark or pandas frame, and columns are given by name. Every method
    reads the result as it would the rows, and tallies merge by `pl.concat`. `digits` rounds scores
    down to that many significant digits. A tally of over `max_rows` rows is refused.

    >>> df = pl.DataFrame({"y": [1, 1, 0], "p": [0.918, 0.912, 0.2]})
    >>> tally(df, "y", score="p", digits=2).rows()
    [(0, 0.2, 1), (1, 0.91, 2)]
    """
    import narwhals as nw

    check_whole("max_rows", max_rows, 1)
    if digits is not None:
        check_whole("digits", digits, 1, 15)
        digits = int(digits)
    source = nw.from_native(frame, pass_through=True)
    if not isinstance(source, nw.DataFrame | nw.LazyFrame):
        kind = type(frame).__name__
        raise DataError(f"`tally` takes a polars, DuckDB, Spark or pandas frame, not {kind}.")
    known = source.collect_schema().names()
    if pred is None and score is None:
        pred, score = ([name] * (name in known) for name in ("y_pred", "y_score"))
        if not pred and not score:
            raise DataError("Name the predictions with `pred=` (labels) or `score=` (numbers).")
    given = {"by": by, "truth": truth, "pred": pred, "score": score, "weight": weight}
    roles = {role: _names(role, names, known) for role, names in given.items()}
    names = list(dict.fromkeys(name for each in roles.values() for name in each))
    # Under plain slots, no engine reads a dot or a quote in a name as syntax.
    slots = {name: f"c{known.index(name)}" for name in known}
    rows = _renamed(source, list(slots.values())).lazy()
    schema = rows.collect_schema()
    rounded = [] if digits is None else roles["score"]
    keys = []
    for name in names:
        key, dtype = nw.col(slots[name]), schema[slots[name]]
        if name in rounded and (not dtype.is_numeric() or str(dtype) == "Float16"):
            raise DataError(f"`digits` cannot round {name!r}, which is {dtype}. Leave it out.")
        key = _coarse(key, dtype, digits or 0) if name in rounded else key
        keys.append(key.alias(slots[name]))
    kept = [slots[name] for name in names]
    count = nw.col(slots[COUNT_COLUMN]) if COUNT_COLUMN in known else nw.lit(1)
    if COUNT_COLUMN in known and not schema[slots[COUNT_COLUMN]].is_integer():
        raise DataError(f"{COUNT_COLUMN!r} counts rows, so it must hold integers.")
    rows = rows.with_columns(*keys, n=count.cast(nw.Int64))
    rows = rows.select(*kept, (nw.col("n") >= 0).alias("is_valid"), "n")
    table = (
        _counted_in_batches(rows, max_rows)
        if rows.implementation.is_polars()
        else _counted(rows, max_rows)
    )
    if not table["is_valid"].all(ignore_nulls=False):
        raise DataError(f"{COUNT_COLUMN!r} counts rows, so it can be neither negative nor null.")
    for name in names:
        values = table[slots[name]]
        if values.dtype.is_float():  # Engines differ on NaN beside null, and on the two zeros.
            values = (values if name in roles["by"] else values.fill_nan(None)) + 0.0
        if name in rounded:
            values = values.cast(pl.Float32) if schema[values.name] == nw.Float32 else values
            values = _rounded_down(values, digits or 0)
        table = table.with_columns(values)
    table = table.group_by(kept).agg(pl.col("n").sum()).sort(kept, nulls_last=True)
    table.columns = [*names, COUNT_COLUMN]
    return table


def _names(role: str, given: Any, known: list[str]) -> list[str]:
    names = list(given.values()) if isinstance(given, Mapping) else given
    names = [] if names is None else names if isinstance(names, list | tuple) else [names]
    for name in names:
        if not isinstance(name, str) or name == COUNT_COLUMN:
            raise DataError(
                f"In `tally`, `{role}` takes names of the data's columns, not {name!r}."
            )
        if name not in known:
            raise DataError(
                f"`{role}`: the frame has no column {name!r}. {suggestion(name, known)}"
            )
    return list(names)


def _renamed(source: Any, slots: list[str]) -> Any:
    import narwhals as nw

    native = source.to_native()
    if source.implementation.is_spark_like():
        return nw.from_native(native.toDF(*slots))
    if source.implementation.is_duckdb():
        by_position = ", ".join(f"#{i + 1} AS {slot}" for i, slot in enumerate(slots))
        return nw.from_native(native.project(by_position))
    return source.rename(dict(zip(source.collect_schema().names(), slots, strict=True)))


def _coarse(score: "nw.Expr", dtype: Any, digits: int) -> "nw.Expr":
    """The middle of a score's cell of the grid, or the score itself where it is near an edge.

    Engines' logarithms and powers differ in the last place, so the exact rounding is left to
    `_rounded_down`, which sees only these few values.
    """
    import narwhals as nw

    value = score.cast(nw.Float64)
    is_ordinary = value.abs().is_between(1e-280, 1e280)
    safe = nw.when(is_ordinary).then(value).otherwise(1.0)
    scale = 10.0 ** (digits - 1 - safe.abs().log(10).floor().cast(nw.Float64))
    position = safe * scale
    middle = position.floor().cast(nw.Float64) + 0.5
    doubt = position.abs() * (1.3e-7 if dtype == nw.Float32 else 1e-13)
    is_inside = is_ordinary & ((position - middle).abs() < 0.5 - doubt)
    return nw.when(is_inside).then(middle / scale).otherwise(value)


def _rounded_down(scores: pl.Series, digits: int) -> pl.Series:
    """Round the shortest decimal that names each float, so that one on the grid stays there."""
    distinct, floor = scores.drop_nulls().unique(), Context(digits, ROUND_FLOOR).create_decimal
    rounded = pl.Series(
        [float(floor(text)) for text in distinct.cast(pl.String)], dtype=scores.dtype
    )
    return scores.replace(distinct, rounded)


def _counted(rows: Any, max_rows: int) -> pl.DataFrame:
    """Sum `n` over the other columns. One query gives all the sums, or none if too many."""
    import narwhals as nw

    counted = rows.group_by(rows.collect_schema().names()[:-1]).agg(nw.col("n").sum())
    sized = counted.head(max_rows + 1).with_columns(nw.col("n").cast(nw.Int64), size=nw.len())
    table: pl.DataFrame = (
        sized.filter(nw.col("size") <= max_rows).drop("size").collect().to_polars()
    )
    if table.is_empty() and len(rows.select("n").head(1).collect()):
        raise DataError(
            f"The tally would have over {max_rows:,} rows. Pass `digits=4` or fewer to round the "
            "scores, keep fewer columns in `by`, or raise `max_rows`."
        )
    return table


def _counted_in_batches(rows: Any, max_rows: int) -> pl.DataFrame:
    """With many groups, polars would hold nearly every row until the end of one query."""
    import narwhals as nw

    table = pl.DataFrame(schema=rows.to_native().collect_schema())
    for batch in rows.to_native().collect_batches(chunk_size=BATCH_ROWS, maintain_order=False):
        table = _counted(nw.from_native(pl.concat([table, batch]).lazy()), max_rows)
    return table
