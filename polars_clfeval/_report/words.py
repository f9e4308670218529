"""Numbers and names as the report writes them."""

import re
from typing import Any

import polars as pl

from polars_clfeval._charts.style import printed, printed_apart


def bounded(row: dict[str, Any], column: str = "value") -> tuple[str, str]:
    if row[column] is None or row["low"] is None or row["high"] is None:
        return printed(row[column]), "" if row[column] is None else "no interval"
    value, low, high = printed_apart(row[column], row["low"], row["high"])
    return value, f"{low} to {high}"


def in_brackets(row: dict[str, Any]) -> str:
    value, bounds = bounded(row)
    return f"{value} ({bounds})" if bounds else value


def several(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def percent(share: float) -> str:
    """A share that is neither none nor all never reads as such."""
    digits = next((d for d in range(1, 9) if 0 < round(100 * share, d) < 100), 0)
    return f"{share:.{digits}%}"


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + printed(round(value, 9) + 0.0)


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else printed(p)


def listed(names: list[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def strong(name: str) -> str:
    """Set off between Unicode's isolates, so that a model named "new" reads as a name."""
    return f"\u2068{name}\u2069"


def without_marks(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all("[\u2068\u2069]", "")


def split_at_names(sentence: str) -> list[str]:
    """Plain text and strong names, by turns."""
    return re.split("\u2068([^\u2068\u2069]*)\u2069", sentence)


def opening(words: str) -> str:
    """At the start of a sentence. A strong name keeps its case."""
    return words[:1].upper() + words[1:]
