"""Rows reduced to their distinct combinations, inside whichever engine holds them."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_clfeval._errors import DataError, check_whole, suggestion
from polars_clfeval._interop.engines import names_of, packed, picked, spread
from polars_clfeval._interop.frames import check_unrepeated, without_extensions
from polars_clfeval._read.columns import COUNT_COLUMN, is_text

if TYPE_CHECKING:
    import narwhals as nw

MAX_ROWS = 5_000_000
BATCH_ROWS = 5_000_000
Names = str | Sequence[str]


def tally(
    frame: Any,
    truth: str | Mapping[Any, str] = "y_true",
    pred: Names | Mapping[Any, str] | None = None,
    *,
    score: Names | Mapping[Any, str] | None = None,
    by: Names | None = None,
    weight: str | None = None,
    digits: int | None = None,
    max_rows: int = MAX_ROWS,
) -> pl.DataFrame:
    """Count the distinct combinations of these columns, in the frame's own engine.

    Every method reads the result as it would the rows, and tallies merge by `pl.concat`.

    Parameters
    ----------
    frame
        A DuckDB relation, a Spark DataFrame, or anything that `Clf` takes.
    truth
        The true labels. Here and below, columns go by name only.
    pred
        The predicted labels.
    score
        The scores.
    by
        Every column that will be needed as a segment, a feature or a cluster.
    weight
        A row's sampling weight. Each distinct weight keeps its own row.
    digits
        Round scores down to this many significant digits.
    max_rows
        A tally of more rows is refused.

    Returns
    -------
    DataFrame
        A row per combination, with the number of its rows in `clf_count`.

    Examples
    --------
    >>> import polars as pl
    >>> from polars_clfeval import tally
    >>> df = pl.DataFrame({"y": [1, 1, 0], "p": [0.918, 0.912, 0.2]})
    >>> tally(df, "y", score="p", digits=2)
    shape: (2, 3)
    ┌─────┬──────┬───────────┐
    │ y   ┆ p    ┆ clf_count │
    │ --- ┆ ---  ┆ ---       │
    │ i64 ┆ f64  ┆ i64       │
    ╞═════╪══════╪═══════════╡
    │ 0   ┆ 0.2  ┆ 1         │
    │ 1   ┆ 0.91 ┆ 2         │
    └─────┴──────┴───────────┘
    """
    import narwhals as nw

    check_whole("max_rows", max_rows, 1)
    if digits is not None:
        check_whole("digits", digits, 1, 15)
        digits = int(digits)
    known = names_of(frame)
    if pred is None and score is None:
        pred, score = ([name] if name in known else [] for name in ("y_pred", "y_score"))
        if not pred and not score:
            raise DataError("Name the predictions with `pred=` (labels) or `score=` (numbers).")
    given = {"by": by, "truth": truth, "pred": pred, "score": score, "weight": weight}
    roles = {role: _names(role, names, known) for role, names in given.items()}
    names = list(dict.fromkeys(name for each in roles.values() for name in each))
    read = [*names, COUNT_COLUMN] if COUNT_COLUMN in known else names
    check_unrepeated(read, known)
    aliases = {name: f"c{i}" for i, name in enumerate(read)}
    rows, vectors = picked(frame, known, aliases)
    given_schema = rows.collect_schema()
    for name in roles["score"]:
        dtype = given_schema[aliases[name]]
        if (
            digits is not None
            and isinstance(dtype, nw.Array | nw.List)
            and dtype.inner.is_numeric()
        ):
            rows, vectors[aliases[name]] = spread(rows, name, aliases[name])
    schema = rows.collect_schema()
    # Whose values each alias holds.
    owners = {
        alias: name for name in names for alias in vectors.get(aliases[name], [aliases[name]])
    }
    rounded = [alias for alias in owners if digits is not None and owners[alias] in roles["score"]]
    for alias in rounded:
        if not (dtype := schema[alias]).is_numeric() or str(dtype) == "Float16":
            raise DataError(
                f"`digits` cannot round {owners[alias]!r}, which is {dtype}. Leave it out."
            )
    keys = [_coarse(nw.col(alias), schema[alias], digits or 0).alias(alias) for alias in rounded]
    kept = [*owners, *vectors]
    count = nw.col(aliases[COUNT_COLUMN]) if COUNT_COLUMN in known else nw.lit(1)
    if COUNT_COLUMN in known and not schema[aliases[COUNT_COLUMN]].is_integer():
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
    for alias, name in owners.items():
        values, dtype = table[alias], schema[alias]
        if values.dtype.is_float():  # Engines differ on NaN beside null, and on the two zeros.
            values = (values if name in roles["by"] else values.fill_nan(None)) + 0.0
        if isinstance(dtype, nw.Enum) and values.dtype != pl.Enum:  # Arrow dropped the order.
            values = values.cast(pl.String).cast(pl.Enum(dtype.categories))
        if alias in rounded:
            values = values.cast(pl.Float32) if dtype == nw.Float32 else values
            values = _rounded_down(values, digits or 0)
        table = table.with_columns(values)
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        table = _open_to_predictions(table, [aliases[n] for n in roles["truth"] + roles["pred"]])
    table = table.group_by(kept).agg(pl.col("n").sum()).sort(kept, nulls_last=True)
    for name in names:
        if aliases[name] in vectors:
            table = packed(table, name, aliases[name], vectors[aliases[name]])
        if aliases[name] in vectors and given_schema[aliases[name]] == nw.List:
            table = table.with_columns(pl.col(aliases[name]).arr.to_list())
    table = table.select(*(aliases[name] for name in names), "n")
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


def _open_to_predictions(table: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """Drop an order that has no place for some prediction, which an Enum truth would refuse."""
    if not labels or not isinstance(dtype := table.schema[labels[0]], pl.Enum):
        return table
    texts = [table[alias] for alias in dict.fromkeys(labels) if is_text(table.schema[alias])]
    if all(set(text.drop_nulls().unique()) <= set(dtype.categories) for text in texts):
        return table
    return table.with_columns(text.cast(pl.Categorical) for text in texts if text.dtype == pl.Enum)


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
    rounding_error = position.abs() * (1.3e-7 if dtype == nw.Float32 else 1e-13)
    is_inside = is_ordinary & ((position - middle).abs() < 0.5 - rounding_error)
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
    collected = sized.filter(nw.col("size") <= max_rows).drop("size").collect()
    table = (
        without_extensions(collected.to_native())
        if collected.implementation.is_pyarrow()
        else collected.to_polars()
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
