"""Keys and labels as text that fits a chart and still tells them apart."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import polars as pl

LONGEST = 44
# The label of the classes that `positive=` merges.
REST = "(any other)"


def text_of(value: Any, null: str = "(null)") -> str:
    return null if value is None else str(value) or "(empty)"


def key_names(keys: Sequence[pl.Series], shorten: bool = True) -> list[str]:
    """A name for each row of the keys. A bare number or Boolean gets its column's name too."""
    parts = []
    for key in keys:
        prefix = f"{key.name} = " if key.dtype.is_numeric() or key.dtype == pl.Boolean else ""
        texts = [prefix + text_of(value) for value in key]
        parts.append(shortened(texts) if shorten else texts)
    return numbered([" · ".join(each) for each in zip(*parts, strict=True)])


def shortened(texts: list[str]) -> list[str]:
    """Cut long texts: first what they all share at either end, then from the middle."""
    long = list({text for text in texts if len(text) > LONGEST})
    start = _shared_words(long)
    end = _shared_words([text[start:][::-1] for text in long])

    def cut(text: str) -> str:
        if len(text) > LONGEST:
            head, own, tail = text[:start], text[start : len(text) - end], text[len(text) - end :]
            text = _elided(head, 18) + own + ("…" if len(tail) > 12 else tail)
        return _elided(text, LONGEST)

    return list(map(cut, texts))


def _shared_words(texts: list[str]) -> int:
    """The length of the whole words with which two or more texts all start."""
    same = takewhile(lambda letters: len({*letters}) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in same).rfind(" ") + 1 if len(texts) > 1 else 0


def _elided(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def numbered(texts: list[str]) -> list[str]:
    """Number the repeats, since a chart merges whatever reads the same."""
    seen: Counter[str] = Counter()
    unique = []
    for text in texts:
        seen[text] += 1
        unique.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return unique
