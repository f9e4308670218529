"""A result frame as a chart sees it: which columns are keys, and where each key goes."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays import Array
from polars_clfeval._charts.style import PALETTE
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Source
from polars_clfeval._inputs.encoding import encode_rows

# The columns of results that are neither keys nor drawn as metrics.
BOOKKEEPING = {"threshold", "tp", "fp", "fn", "tn", "n", "n_dropped", "support", "classes_skipped"}
BOOKKEEPING |= {"average", "bin_low", "bin_high", "ci_method", "verdict", "baseline", "best"}
LONGEST_NAME = 44


@dataclass(frozen=True)
class Result:
    frame: pl.DataFrame
    keys: list[str]
    # Other columns that may tell rows apart, as after a join or a change of column order.
    spare: list[str]
    color: list[str] | None
    facet: list[str] | None
    margin: float
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, frame: pl.DataFrame, own: list[str], color: Any, facet: Any, margin: float
    ) -> "Result":
        source, reserved = Source(frame), (BOOKKEEPING | {*own}) - {"label"}
        start = min(frame.columns.index(name) for name in reserved & {*frame.columns})
        plain = [n for n, t in source.schema.items() if n not in reserved and not t.is_nested()]
        keys = [n for n in plain if n in (*frame.columns[:start], "model", "label")]
        spare = [n for n in plain if n not in keys and not source.schema[n].is_float()]
        chosen = [
            None if given is None else [column.name for column in source.keys(given, argument)]
            for argument, given in (("color", color), ("facet", facet))
        ]
        return cls(frame, keys, spare, chosen[0], chosen[1], margin)

    def __getitem__(self, name: str) -> pl.Series:
        return self.frame.get_column(name)

    def numbers(self, name: str) -> pl.Series:
        """A column as floats, or nulls where the frame lacks it."""
        if name not in self.frame.columns:
            return pl.Series(name, dtype=pl.Float64).clear(len(self.frame))
        return self[name].cast(pl.Float64)

    def metric_names(self) -> list[str]:
        taken = {*BOOKKEEPING, *self.keys}
        names = [n for n, t in self.frame.schema.items() if t == pl.Float64 and n not in taken]
        if not names:
            raise DataError("The frame has no column of a metric to draw.")
        return names

    def distinct(self, names: list[str]) -> int:
        return len(self._first_rows(names)[0]) if names else min(len(self.frame), 1)

    def varying(self, within: list[str], keep: tuple[str, ...] = ()) -> tuple["Result", list[str]]:
        """The keys that tell rows apart, given `within`. Constant ones become a note."""
        notes, found = [], list(dict.fromkeys([*(self.color or []), *(self.facet or [])]))
        for name in (key for key in self.keys if key not in found):
            if name in keep or self.distinct([name]) > 1:
                found.append(name)
            elif len(self.frame):
                notes.append(f"{name} = {_shortened(_text(self[name][0]))}")
        for name in (spare for spare in self.spare if spare not in found):
            known = self.distinct(found + within)
            if known < len(self.frame) and self.distinct([*found, *within, name]) > known:
                found.append(name)
        return self.noted(", ".join(notes)), found

    def channels(self, keys: list[str], colour_segments: bool) -> tuple[list[str], list[str]]:
        """The keys for colour, and those that neither it nor a given `facet` takes."""
        free = [key for key in keys if key not in (self.facet or [])]
        color = self.color
        if color is None:
            options: list[list[str]] = [[key] for key in ("model", "label") if key in free]
            options += [[key for key in free if key not in ("model", "label")]] * colour_segments
            color = next((o for o in options if self.distinct(o) <= len(PALETTE)), [])
            color = free if self.facet is not None and colour_segments else color
        return color, [key for key in free if key not in color]

    def noted(self, note: str) -> "Result":
        return replace(self, notes=[*self.notes, note]) if note else self

    def limited(self, keys: list[str], most: int, what: str) -> "Result":
        if (n := self.distinct(keys)) <= most:
            return self
        kept = replace(self, frame=self.frame.filter(self.order(keys) < most))
        return kept.noted(f"The first {most} of {n:,} {what}; sort or filter to see others")

    def order(self, keys: list[str]) -> Array:
        """Number the combinations of `keys` as they first appear, so a sort shows in the chart."""
        if not keys:
            return np.zeros(len(self.frame), np.int32)
        first, codes = self._first_rows(keys)
        return np.asarray(first.argsort().argsort()[codes])

    def named(self, **fields: list[str]) -> pl.DataFrame:
        """For each field, the text of its keys in every row and that text's place in the order."""
        columns = []
        for name, keys in fields.items():
            order = self.order(keys)
            first = np.sort(self._first_rows(keys)[0]) if keys else [0]
            parts = [self._texts(key, first) for key in keys]
            texts = _unique([" · ".join(each) for each in zip(*parts, strict=True)] or [""])
            columns += [pl.Series(name, texts)[order], pl.Series(f"{name}_order", order)]
        return pl.DataFrame(columns)

    def _texts(self, key: str, rows: Any) -> list[str]:
        """A bare number or Boolean says little without its column's name."""
        prefix = (
            f"{key} = " if self[key].dtype.is_numeric() or self[key].dtype == pl.Boolean else ""
        )
        return [_shortened(prefix + _text(value)) for value in self[key][rows]]

    def _first_rows(self, keys: list[str]) -> tuple[Array, Array]:
        levels, codes = encode_rows([self[key] for key in keys])
        first = np.zeros(len(levels[0]), np.int64)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        return first, codes


def texts_of(values: pl.Series, unique: bool = True) -> list[str]:
    texts = [_shortened(_text(value)) for value in values]
    return _unique(texts) if unique else texts


def _text(value: Any) -> str:
    return "(null)" if value is None else str(value) or "(empty)"


def _shortened(text: str) -> str:
    half = LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def _unique(texts: list[str]) -> list[str]:
    """Number the repeats, since a chart merges whatever reads the same."""
    seen: Counter[str] = Counter()
    unique = []
    for text in texts:
        seen[text] += 1
        unique.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return unique
