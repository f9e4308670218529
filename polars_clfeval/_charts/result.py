"""A result frame as a chart sees it: which columns are keys, and where each key goes."""

from dataclasses import dataclass, field, replace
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
        """Keys are the columns before the first of the kind's `own`, or else of a metric."""
        source, names = Source(frame), frame.columns
        floats = [name for name, dtype in source.schema.items() if dtype.is_float()]
        start = min((names.index(name) for name in own & {*names} or floats), default=0)
        others = [n for n, dtype in source.schema.items() if n not in own and not dtype.is_nested()]
        if "index" in others and frame["index"].dtype == pl.get_index_type():  # `with_row_index`
            others = [
                name for name in others if name != "index" or not frame[name].is_unique().all()
            ]
        keys = [name for name in others if name in (*names[:start], "model", "label")]
        # Whatever else a user adds lands after the last column, and may be a key too.
        spare = [name for name in others if name not in keys]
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
        end = (
            self.frame.columns.index("classes_skipped")
            if "classes_skipped" in self.frame.columns
            else None
        )
        names = [
            n for n in self.frame.columns[:end] if n in self.spare and self[n].dtype == pl.Float64
        ]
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
                notes.append(f"{name} = {shortened([text_of(self[name][0])])[0]}")
        for name in sorted({*self.spare} - {*found}, key=self._unlikely_key):
            known = self.distinct(found + within)
            is_likely = within or not self[name].dtype.is_float()
            if (
                is_likely
                and known < len(self.frame)
                and self.distinct([*found, *within, name]) > known
            ):
                found.append(name)
        return self.noted(", ".join(notes)), found

    def _unlikely_key(self, name: str) -> tuple[bool, int]:
        return self[name].dtype.is_float(), self.frame.columns.index(name)

    def without(self, names: list[str]) -> "Result":
        """These columns are drawn, so none is a key."""
        return replace(self, spare=[name for name in self.spare if name not in names])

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
            texts = key_names([self[key][first] for key in keys]) or [""]
            columns += [pl.Series(name, texts)[order], pl.Series(f"{name}_order", order)]
        return pl.DataFrame(columns)

    def _first_rows(self, keys: list[str]) -> tuple[Array, Array]:
        levels, codes = encode_rows([self[key] for key in keys])
        first = np.zeros(len(levels[0]), np.int64)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        return first, codes
