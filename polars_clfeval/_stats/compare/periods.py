"""The groups of `across` as people name them: dates in several forms, and periods as text."""

from collections.abc import Hashable
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, quoted, suggestion
from polars_clfeval._numbers import Array

_YEAR = r"^((?:1[6-9]|2[0-2])\d\d\D*)"


def positions(values: list[Any], levels: pl.Series) -> list[int | None]:
    """Where each value stands among the distinct `levels`, or None."""
    # A Float32 is named as it is written, not as it is widened.
    is_narrow = levels.dtype == pl.Float32
    listed = (levels.cast(pl.String).cast(pl.Float64) if is_narrow else levels).to_list()
    found: dict[Hashable, list[int]] = {}
    for position, (level, as_written) in enumerate(zip(levels.to_list(), listed, strict=True)):
        for name in {*_names(level), *_names(as_written)}:
            found.setdefault(name, []).append(position)

    def position_of(value: Any) -> int | None:
        if not isinstance(value, Hashable):
            return None
        own = _names(_as_moment(value) if levels.dtype in (pl.Date, pl.Datetime) else value)
        # A moment with an offset is not to be matched by its clock time.
        matches = found.get(own[0]) or found.get(own[-1]) or []
        if len(matches) > 1:
            raise DataError(
                f"`baseline` names {quoted(value)}, which came twice as the clocks went back. Add "
                f"its offset, as in {quoted(listed[matches[0]])}."
            )
        return matches[0] if matches else None

    return list(map(position_of, values))


def _names(value: Any) -> list[Hashable]:
    """What a value answers to, the surest first and its text last."""
    if value is None:
        return [None]
    if isinstance(value, datetime) and value.tzinfo:
        return [("instant", value.timestamp()), value.replace(tzinfo=None), str(value)]
    if isinstance(value, date):
        return [_as_moment(value), str(value)]
    return [value, str(value)]


def _as_moment(value: Any) -> Any:
    """A date, or text in ISO form, as a datetime. Anything else stays as it is."""
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, str):
        with suppress(ValueError):
            text = value.strip()
            return datetime.fromisoformat(f"{text}-01" if len(text) == len("2025-06") else text)
    is_day = isinstance(value, date) and not isinstance(value, datetime)
    return datetime.combine(value, time()) if is_day else value


def extent(name: str, groups: pl.Series) -> str:
    known = groups.drop_nulls().sort()
    if known.is_empty():
        return f"{name!r} is null in every row."
    return f"{name!r} runs from {quoted(known[0])} to {quoted(known[-1])}."


def listed_or_spanned(groups: pl.Series, is_chosen: Array) -> str:
    """The chosen groups: as a range if they are a run of periods, and else the first few."""
    chosen, others = (groups.filter(each).unique().sort() for each in (is_chosen, ~is_chosen))
    texts = [str(value).removesuffix(" 00:00:00") for value in chosen]
    if chosen.is_in(others.implode()).any():
        return "chosen rows"
    is_ordered = groups.dtype.is_temporal() or groups.dtype.is_numeric()
    is_long = is_ordered and len(chosen) > 2 and not chosen.has_nulls()
    if is_long and not others.is_between(chosen[0], chosen[-1]).any():
        return f"{texts[0]} to {texts[-1]}"
    return ", ".join(texts[:3]) + (f" and {len(texts) - 3:,} more" if len(texts) > 3 else "")


def nearest(value: Any, name: str, levels: pl.Series) -> str:
    """Advice on a value that is not among the sorted `levels`."""
    if levels.dtype not in (pl.Date, pl.Datetime):
        return extent(name, levels) if levels.dtype.is_numeric() else suggestion(value, levels)
    moment, known = _as_moment(value), levels.drop_nulls().to_list()
    if not isinstance(moment, datetime):
        return f"Pass a date, a datetime or text such as '2024-01-31'. {extent(name, levels)}"
    if moment.tzinfo and not getattr(levels.dtype, "time_zone", None):
        return f"It has a time zone and {name!r} has none. {extent(name, levels)}"

    def has_begun(level: date) -> bool:
        start = _as_moment(level)
        return bool((start if moment.tzinfo else start.replace(tzinfo=None)) <= moment)

    begun = list(filter(has_begun, known))
    hint = f"The last one before it is {quoted(begun[-1])}. " if begun else ""
    return hint + extent(name, levels)


def text_out_of_time(values: pl.Series) -> str | None:
    """A value that shows that the order of the text need not be that of time."""
    if values.dtype not in (pl.String, pl.Categorical):  # An Enum's order is declared.
        return None
    texts = values.unique().drop_nulls().cast(pl.String).sort()
    if texts.is_empty():
        return None
    # What follows the year must be alike in all, as in "2024-W05" and unlike in "2024-May".
    after_year = texts.str.extract(_YEAR).str.slice(4)
    odd = texts.filter(after_year.is_null() | after_year.ne_missing(after_year.head(1)))
    if odd.is_empty():  # Without leading zeros, "2024-9" comes after "2024-10".
        in_time = _padded_numbers(texts)
        odd = texts.filter(in_time < in_time.shift())
    return None if odd.is_empty() else str(odd[0])


def _padded_numbers(texts: pl.Series) -> pl.Series:
    """Text that sorts as its numbers do, with any "AM" or "PM" as a number before the hour."""
    plain = texts.str.to_lowercase().str.replace(r"(:\d\d)\.\d+", "${1}")
    plain = plain.str.replace(r"([^\d:])12([\d:]*\s*[ap]\.?m)", "${1}0${2}")
    for half, letter in enumerate("ap"):
        plain = plain.str.replace(rf"([\d:]+)\s*{letter}\.?m", f"{half} ${{1}}")
    return plain.str.extract_all(r"\d+").list.eval(pl.element().str.zfill(20)).list.join(" ")
