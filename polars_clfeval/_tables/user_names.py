"""Keeps a caller's names in a result frame from being read as anything but names.

A key may be named like a column of another kind of result, or like one of polars' patterns.
"""

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._schemas import ResultColumns

# It is invisible, so a marked name reads as it did.
_MARK = "\u2060"
_RESERVED = {name for layout in schemas.LAYOUTS for name in schemas.names_in(layout)} | {"realised"}


def unlike_a_pattern(name: str) -> str:
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return name + _MARK if is_pattern else name


def marked(result: pl.DataFrame) -> pl.DataFrame:
    """The result with a mark on each name that could be mistaken."""
    theirs = _callers_columns(result.columns)
    names = [
        name + _MARK if name in theirs and name in _RESERVED else unlike_a_pattern(name)
        for name in result.columns
    ]
    return renamed(result, names)


def renamed(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    frame = frame.clone()
    frame.columns = names
    return frame


def unmarked(name: str) -> str:
    return name.removesuffix(_MARK)


def _callers_columns(columns: list[str]) -> list[str]:
    """The keys of a whole result, and the features of its slices. Of a part, none can be told."""
    matches = [layout for layout in schemas.LAYOUTS if _starts_a_run(layout, columns)]
    if not matches:
        return []
    layout = max(matches, key=len)
    features = columns[columns.index(layout[-1]) + 1 :] if "slice" in layout else []
    return columns[: columns.index(layout[0])] + features


def _starts_a_run(layout: ResultColumns, columns: list[str]) -> bool:
    """Whether all its columns are there in order, with the first two side by side."""
    own = [name for name in layout if name != schemas.METRICS]
    if [name for name in columns if name in own] != own:
        return False
    between = columns[columns.index(own[0]) + 1 : columns.index(own[1])]
    return set(between) <= {*schemas.AFTER_N}
