"""A chart's data: the result's own columns, safe to paste into a page, and what is drawn."""

import re

import numpy as np
import polars as pl

from polars_clfeval._charts.layers import ROW
from polars_clfeval._charts.names import texts_of
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import JOINER, inert

# Altair refuses more.
MAX_ROWS = 5_000
# The column that names each row's panel.
PANEL = "_panel"
# Columns that a chart may add, and a caller's key must leave free.
_ADDED = {"metric", "value", "low", "high", "fnr", "fpr_probit", "fnr_probit", "share"}
# Vega-Lite reads these as a path or pastes them into an expression, and polars sees a pattern.
_AWKWARD = re.compile(r"""[*^.\[\]'"\\<\x00-\x1f\ufffe\uffff]""")


def fields_of(result: Result) -> dict[str, str]:
    """Each column's name in the chart's data. It is the same unless that would not work."""
    theirs = {*result.keys, *result.spare, *result.chosen} - {"metric"}
    fields: dict[str, str] = {}
    for name in result.frame.columns:
        field = _AWKWARD.sub("_", name.strip(JOINER)) or "_"
        taken = {*fields.values(), *(other for other in result.frame.columns if other != name)}
        if name in theirs or field != name:
            taken |= _ADDED
            field = f"key{field}" if field.startswith("_") else field
        while field in taken or inert(field) != field:
            field += "_"
        fields[name] = field
    return fields


def chart_rows(
    result: Result, drawn: pl.DataFrame, **keys: list[str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """The data, and for each channel with any `keys` the field that names their combination.

    `drawn` has a row for each of the result's, and its columns replace those of their name.
    """
    fields = fields_of(result)
    flat = [column for column in result.frame if not column.dtype.is_nested()]
    rows = pl.DataFrame([column.alias(fields[column.name]) for column in flat])
    rows, channels = rows.with_columns(drawn), {}
    for channel, own in keys.items():
        if not own:
            continue
        names, field = result.names(own), "_".join(fields[key] for key in own)
        if channel == "facet":
            field = PANEL
        elif len(own) == 1 and reads_as(rows.get_column(field, default=None), names):
            channels[channel] = field
            continue
        else:
            field += "_title"
            while field in rows.columns:
                field += "_"
        rows, channels[channel] = rows.with_columns(names.alias(field)), field
    return pl.DataFrame([*map(_plain, rows)]).with_row_index(ROW), channels


def reads_as(key: pl.Series | None, names: pl.Series) -> bool:
    """Whether a key can stand for its names. JavaScript rounds longer integers than these."""
    if key is None or key.dtype.is_float() or key.dtype.is_temporal():
        return False
    if key.dtype.is_integer() and (names.str.len_chars() > 15).any():
        return False
    return _plain(key).cast(pl.String).equals(_plain(names))


def _plain(column: pl.Series) -> pl.Series:
    """As JSON can hold it, with text that cannot be taken for markup."""
    if column.dtype.is_float() or column.dtype == pl.Decimal:
        column = column.cast(pl.Float64)
        return pl.Series(
            column.name,
            np.where(np.isinf(values := column.to_numpy()), np.nan, values),
            nan_to_null=True,
        )
    if column.dtype == pl.Datetime:  # A browser would move it to its own zone.
        return column.dt.replace_time_zone(None)
    if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Date, pl.Null):
        return column
    if column.dtype not in (pl.String, pl.Enum, pl.Categorical):
        column = pl.Series(column.name, texts_of(column), pl.String)
    column = column.cast(pl.String)
    changed = {
        text: safe for text in set(column.to_list()) if text and (safe := inert(text)) != text
    }
    return column.replace(changed) if changed else column
