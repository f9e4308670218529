"""The groups of `across` as people name them: dates in several forms, and periods as text."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, quoted, suggestion

_MONTHS = "january february march april may june july august september october november december"
_NUMBER_OF_MONTH = {
    spelling: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3])
}
_EARLIER = {"before", "pre", "old", "previous", "past", "reference", "ref", "baseline", "train"}
_LATER = {"after", "post", "new", "current", "latest", "live", "analysis", "production", "test"}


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


def misordered_first_group(name: str, levels: pl.Series) -> Iterator[str]:
    """Warn where text names periods, and the first in the alphabet is not the first in time."""
    if levels.dtype not in (pl.String, pl.Categorical) or levels.count() < 2:
        return
    texts = levels.drop_nulls().to_list()
    if (earliest := _earliest(texts)) != texts[0]:
        yield (
            f"The baseline is {texts[0]!r}, the first value of {name!r} in alphabetical order, "
            f"though {earliest!r} seems to come before it. Name the one that is meant in "
            "`baseline=`, or make the column a Date or an Enum."
        )


def _earliest(texts: list[str]) -> str:
    """The first by meaning, where months, numbers or words like "before" tell which that is."""
    words = {text: re.findall(r"\d{1,18}|[^\W\d_]+", text.casefold()) for text in texts}
    earlier = [text for text in texts if _EARLIER.intersection(words[text])]
    if earlier and _LATER.intersection(words[texts[0]]):
        return earlier[0]
    parts = {text: [_NUMBER_OF_MONTH.get(word, word) for word in words[text]] for text in texts}
    patterns = {tuple("" if part.isdecimal() else part for part in each) for each in parts.values()}

    def year_first(text: str) -> list[int]:
        numbers = (part for part in parts[text] if part.isdecimal())
        return [int(number) for number in sorted(numbers, key=lambda number: len(number) != 4)]

    return min(texts, key=year_first) if len(patterns) == 1 else texts[0]
