"""Metrics, keys and labels as text that fits a chart and still tells them apart."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_clfeval._metrics.registry import own_title

LONGEST = 44


def metric_title(name: str) -> str:
    """The heading of a column of values. A name that is not ours stays as given."""
    title = {"threshold": "threshold", "aurc": "AURC"}.get(name) or own_title(name)
    return title[0].upper() + title[1:] if title else name


def text_of(value: Any, null: str = "(null)") -> str:
    return null if value is None else str(value) or "(empty)"


def texts_of(key: pl.Series) -> list[str]:
    """Moments read as their own clock shows them, and no finer than they differ."""
    if key.dtype == pl.Datetime:
        spec = clock_format(key)
        if key.dt.to_string(spec).n_unique() < key.n_unique():
            spec += " %Z"  # The hour that a change of clocks repeats.
        key = key.dt.to_string(spec)
    return [text_of(value) for value in key]


def clock_format(moments: pl.Series) -> str:
    clock = moments.cast(pl.Datetime) if moments.dtype == pl.Date else moments
    clock = clock.dt.replace_time_zone(None)
    for unit, spec in (("1d", "%Y-%m-%d"), ("1m", "%Y-%m-%d %H:%M")):
        if (clock.dt.truncate(unit) == clock).all():
            return spec
    return "%Y-%m-%d %H:%M:%S%.f"


def key_names(
    keys: Sequence[pl.Series], shorten: bool = True, names_numbers: bool = True
) -> list[str]:
    """A name for each row of the keys. A bare number or Boolean gets its column's name too."""
    parts = []
    for key in keys:
        is_bare = key.dtype.is_numeric() or key.dtype == pl.Boolean
        prefix = f"{key.name} = " if is_bare and names_numbers else ""
        texts = [prefix + text for text in texts_of(key)]
        parts.append(shortened(texts) if shorten else texts)
    return numbered([" · ".join(each) for each in zip(*parts, strict=True)])


def shortened(texts: list[str], most: int = LONGEST) -> list[str]:
    """Cut long texts in the middle. Those that would then read alike keep where they differ."""
    cuts = {text: _elided(text, most) for text in texts}
    times = Counter(cuts.values())
    alike = sorted(text for text, cut in cuts.items() if times[cut] > 1)
    for i, text in enumerate(alike):
        # In sorted order, a text shares its longest start with a neighbour.
        others = [other for other in alike[max(i - 1, 0) : i + 2] if other != text]
        differs = max(_shared_start(text, other) for other in others)
        start = max(text.rfind(" ", 0, differs) + 1, differs - most // 3)
        head = text[:start] if start <= most // 3 else f"{text[: most // 3 - 1]}…"
        own = head + text[start:]
        cuts[text] = own if len(own) <= most else f"{own[: most - 1]}…"
    return [cuts[text] for text in texts]


def _shared_start(text: str, other: str) -> int:
    unlike = (i for i, (a, b) in enumerate(zip(text, other, strict=False)) if a != b)
    return next(unlike, min(len(text), len(other)))


def _elided(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def numbered(texts: list[str]) -> list[str]:
    """Number the repeats, since a chart merges whatever reads the same."""
    times: Counter[str] = Counter()
    unique: dict[str, None] = {}
    for text in texts:
        name = text
        while name in unique:
            times[text] += 1
            name = f"{text} ({times[text] + 1})"
        unique[name] = None
    return list(unique)
