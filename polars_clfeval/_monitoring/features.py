"""The columns that are watched and their periods, and those of either that only name rows."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from polars_clfeval._arrays.sample import RowSample
from polars_clfeval._errors import DataError, several_rows
from polars_clfeval._read.columns import Column, Source, check_key, is_several, is_text
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.compare.baselines import Baseline, Pairing
from polars_clfeval._stats.compare.periods import text_out_of_time

# Among at least this many rows, this share of distinct values marks a column of ids.
TELLING_ROWS, SHARE_OF_IDS = 20, 0.9
# From this many groups on, they need two rows each on average.
MANY_GROUPS = 1000


def watched_columns(
    source: Source, given: Any, argument: str, others: dict[str, Any]
) -> list[Column]:
    """A selector passes over the `others`: the arguments that make the groups or weigh the rows."""
    columns: dict[str, Column] = {}
    aside = Source(source.frame)
    in_use = {column.name for name, each in others.items() for column in aside.many(each, name)}
    for each in given if isinstance(given, list | tuple) else [given]:
        for column in source.many(each, argument):
            if column.is_stored and is_several(each) and column.name in in_use:
                continue
            earlier = columns.setdefault(column.name, _plain(column))
            if earlier is not column and not (earlier.is_stored and column.is_stored):
                raise DataError(f"Two of `{argument}` are named {column.name!r}. Use .alias().")
    if not columns:
        raise DataError(f"`{argument}` is empty. Name at least one column besides the groups.")
    return list(columns.values())


def _plain(column: Column) -> Column:
    cures = {
        pl.Struct: ".struct.unnest()",
        pl.Array: ".arr.to_struct().struct.unnest()",
        pl.List: ".list.get(0).alias(...) for each position",
    }
    if cure := next((cure for dtype, cure in cures.items() if column.dtype == dtype), None):
        raise DataError(
            f"{column} is {column.dtype}, but needs one value a row. Pass its parts, as "
            f"pl.col({column.name!r}){cure}."
        )
    return check_key(column)


def id_like_values(column: Column, n_values: int, n_rows: float, outcome: str) -> Iterator[str]:
    """For a column that goes by value. `n_values` and `n_rows` leave out its nulls."""
    if n_rows >= TELLING_ROWS and n_values > SHARE_OF_IDS * n_rows:
        cast = "; if it holds numbers or dates as text, cast it" if is_text(column.dtype) else ""
        yield (
            f"{column} has {n_values:,} distinct values in {several_rows(int(n_rows))}, like an "
            f"id, so groups have next to none in common and {outcome}. Leave it out{cast}."
        )


def paired_periods(baseline: Baseline, sample: RowSample, rows: Rows) -> Pairing | None:
    """`Baseline.pair`, if the groups are periods and the default baseline is the earliest."""
    across, n_rows = baseline.across, int((sample.n + sample.n_dropped).sum())
    n_groups = sample.keys[len(rows.by)].n_unique()
    if n_groups >= MANY_GROUPS and n_rows < 2 * n_groups:
        example = (
            f", as in pl.col({across.name!r}).dt.truncate('1w')"
            if across.dtype.is_temporal()
            else ""
        )
        raise DataError(
            f"{across} has {n_groups:,} distinct values in {several_rows(n_rows)}, which leaves a "
            f"group next to none to compare. Round it to periods{example}."
        )
    pairing = baseline.pair(sample, rows)
    if baseline.is_default and (text := text_out_of_time(sample.keys[len(rows.by)])) is not None:
        raise DataError(
            f"{across} is text such as {text!r}, and the first by the alphabet need not be the "
            "first in time. Name the one to compare with in `baseline`, or make the column a Date "
            "or an Enum."
        )
    return pairing
