"""A result frame as a chart sees it: which columns are keys, and where each key goes."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._charts.names import key_names, shortened, text_of
from polars_clfeval._charts.style import PALETTE
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Source
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.encoding import encode_rows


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
        cls, frame: pl.DataFrame, own: set[str], color: Any, facet: Any, margin: float
    ) -> "Result":
        """`own` are the columns that this kind of result has."""
        source, candidates = Source(frame), _candidates(frame, own)
        leading = frame.columns[: _first_value(frame, own)]
        keys = [name for name in candidates if name in (*leading, "model", "label")]
        # Whatever else a user adds lands after the last column, and may be a key too.
        spare = [name for name in candidates if name not in keys]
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
        """The columns of floats that are no keys, up to `classes_skipped`."""
        before_last = takewhile(lambda name: name != "classes_skipped", self.frame.columns)
        names = [n for n in before_last if n in self.spare and self[n].dtype == pl.Float64]
        if not names:
            raise DataError("The frame has no column of a metric to draw.")
        return names

    def distinct(self, names: list[str]) -> int:
        return len(self._first_rows(names)[0]) if names else min(len(self.frame), 1)

    def varying(self, within: list[str], keep: tuple[str, ...] = ()) -> tuple["Result", list[str]]:
        """The keys that tell rows apart, given `within`. Constant ones become a note."""
        chosen = list(dict.fromkeys([*(self.color or []), *(self.facet or [])]))
        others = [key for key in self.keys if key not in chosen]
        constant = [key for key in others if key not in keep and self.distinct([key]) <= 1]
        found = chosen + [key for key in others if key not in constant]
        # A float is likelier a value than a key, so it comes last, and only to part `within`.
        spare = [name for name in self.spare if name not in found]
        floats = [name for name in spare if self[name].dtype.is_float()]
        for name in [name for name in spare if name not in floats] + (floats if within else []):
            if self._tells_apart(name, found + within):
                found.append(name)
        notes = [f"{key} = {shortened([text_of(v)])[0]}" for key in constant for v in self[key][:1]]
        return self.noted(", ".join(notes)), found

    def _tells_apart(self, name: str, known: list[str]) -> bool:
        """Whether a column differs among rows that the `known` ones leave alike."""
        n_known = self.distinct(known)
        return n_known < len(self.frame) and self.distinct([*known, name]) > n_known

    def without(self, names: list[str]) -> "Result":
        """These columns are drawn, so none is a key."""
        return replace(self, spare=[name for name in self.spare if name not in names])

    def channels(self, keys: list[str], colour_segments: bool) -> tuple[list[str], list[str]]:
        """The keys for colour, and those that neither it nor a given `facet` takes."""
        free = [key for key in keys if key not in (self.facet or [])]
        color = self._default_color(free, colour_segments) if self.color is None else self.color
        return color, [key for key in free if key not in color]

    def _default_color(self, free: list[str], colour_segments: bool) -> list[str]:
        """Models, else classes, else segments: the first that the palette has room for."""
        if colour_segments and self.facet is not None:
            return free
        options: list[list[str]] = [[key] for key in ("model", "label") if key in free]
        if colour_segments:
            options.append([key for key in free if key not in ("model", "label")])
        return next((keys for keys in options if self.distinct(keys) <= len(PALETTE)), [])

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
            texts = key_names([self[key][first] for key in keys]) or [""]
            columns += [pl.Series(name, texts)[order], pl.Series(f"{name}_order", order)]
        return pl.DataFrame(columns)

    def _first_rows(self, keys: list[str]) -> tuple[Array, Array]:
        """The first row of each combination of `keys`, and each row's combination."""
        codes = encode_rows([self[key] for key in keys])[1]
        return np.unique(codes, return_index=True)[1], codes


def _candidates(frame: pl.DataFrame, own: set[str]) -> list[str]:
    """The columns that could be keys. That of `with_row_index` would make each row a series."""
    names = [n for n, dtype in frame.schema.items() if n not in own and not dtype.is_nested()]
    is_index = frame.schema.get("index") == pl.get_index_type() and frame["index"].is_unique().all()
    return [name for name in names if not (name == "index" and is_index)]


def _first_value(frame: pl.DataFrame, own: set[str]) -> int:
    """Where the keys end: at the first of the result's own columns, or else at its first float."""
    floats = {name for name, dtype in frame.schema.items() if dtype.is_float()}
    return min(map(frame.columns.index, own & {*frame.columns} or floats), default=0)
