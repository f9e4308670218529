"""The package's exception and warning, and the phrases that their messages share."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from difflib import get_close_matches
from inspect import currentframe
from itertools import takewhile
from numbers import Integral, Real
from traceback import walk_stack
from typing import Any

import numpy as np


class DataError(ValueError):
    """An argument, a dtype or a value cannot be evaluated as it stands."""

    __module__ = "polars_clfeval"

    def __str__(self) -> str:
        """Without the print of our own expression that polars appends, which runs to pages."""
        return super().__str__().partition("\n\nThis error occurred in the following")[0]


class DataWarning(UserWarning):
    """Why a value is null, or what to know of an answer that is right as it stands."""

    __module__ = "polars_clfeval"


# A warning that rests on a test is given at this level, so that honest input seldom meets one.
WARNING_ALPHA = 0.002


def warn(message: str) -> None:
    """Issue a `DataWarning` at the caller's own line."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    ours = takewhile(lambda name: name.startswith(("polars_clfeval.", "polars.")), modules)
    warnings.warn(message, DataWarning, stacklevel=len(list(ours)) + 1)


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few values."""
    values = list(values)
    shown = ", ".join(map(repr, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def quoted(value: Any) -> str:
    """Quote a value as the caller would write it."""
    value = value.item() if isinstance(value, np.number | np.str_) else value
    return repr(str(value) if isinstance(value, date | time) else value)


def for_keys(keys: Mapping[str, Any]) -> str:
    """As in " for region='north'", or nothing without keys."""
    pairs = ", ".join(f"{name}={quoted(value)}" for name, value in keys.items())
    return f" for {pairs}" if pairs else ""


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """Offer the nearest known name, or else the choices."""
    by_spelling = {str(value).casefold(): value for value in known}
    if nearest := get_close_matches(str(name).casefold(), by_spelling, n=1):
        return f"Did you mean {by_spelling[nearest[0]]!r}?"
    return f"The choices are {listing(by_spelling.values(), 24)}." if by_spelling else ""


def several_rows(n: int) -> str:
    return "1 row" if n == 1 else f"{n:,} rows"


def check_choice(argument: str, value: Any, choices: Sequence[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise DataError(f"`{argument}` must be one of {listing(choices)}, not {value!r}.")


def check_switch(argument: str, value: Any) -> None:
    if not isinstance(value, bool | None):
        raise DataError(f"`{argument}` must be True or False, not {value!r}.")


def check_whole(argument: str, value: Any, least: int, most: int | None = None) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise DataError(f"`{argument}` must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise DataError(f"`{argument}` can be at most {most:,}, not {value!r}.")


def check_number(argument: str, value: Any, within: str = "(-inf, inf)") -> None:
    """Require a number in an interval written as usual, such as "(0, 1]"."""
    low, high = map(float, within[1:-1].split(","))
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        is_above = number >= low if within.startswith("[") else number > low
        is_below = number <= high if within.endswith("]") else number < high
        if is_above and is_below:
            return
    raise DataError(f"`{argument}` must be a number in {within}, not {value!r}.")
