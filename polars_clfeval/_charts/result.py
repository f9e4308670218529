"""A result frame as a chart sees it: which columns are keys, and where each key goes."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode_rows
from polars_clfeval._charts.names import key_names, metric_title, numbered, shortened, texts_of
from polars_clfeval._errors import DataError
from polars_clfeval._numbers import Array

# By default, more series than this get panels and not colours.
FEW_COLOURS = 8
NOT_TEXT = "`table` gives text: plot the result that it was made from."


@dataclass(frozen=True)
class Result:
    frame: pl.DataFrame
    keys: list[str]
    # Other columns that may tell rows apart, as after a join or a change of column order.
    spare: list[str]
    color: list[str] | None
    facet: list[str] | None
    margins: dict[str, float]
    level: float | None = None
    # The caller's size of a panel.
    width: int | None = None
    height: int | None = None
    notes: list[str] = field(default_factory=list)
    # What is drawn, with a row per row of `frame` and under names that no key can clash with.
    values: pl.DataFrame = field(default_factory=pl.DataFrame)
    # The name of what `values` has as `value`.
    measure: str = "value"
    # The column of `frame` that holds the title of each row's metric.
    metric: str | None = None
    # Keys that the chart made itself, whose names mean nothing to a reader.
    unnamed: tuple[str, ...] = ()

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, own: set[str], **more: Any) -> "Result":
        """`own` are the columns that this kind of result has."""
        candidates = _candidates(frame, own)
        leading = frame.columns[: _first_value(frame, own)]
        keys = [name for name in candidates if name in (*leading, "model", "label")]
        # Whatever else a user adds lands after the last column, and may be a key too.
        spare = [name for name in candidates if name not in keys]
        return cls(frame, keys, spare, **more)

    def __getitem__(self, name: str) -> pl.Series:
        return self.frame.get_column(name)

    @property
    def chosen(self) -> list[str]:
        return list(dict.fromkeys([*(self.color or []), *(self.facet or [])]))

    def has(self, name: str) -> bool:
        """Whether the result has this column of its own, and anything in it."""
        is_own = name in self.frame.columns and name not in (*self.keys, *self.spare)
        return is_own and self[name].is_not_null().any()

    def numbers(self, name: str) -> pl.Series:
        """A column as floats, or nulls where the frame lacks it."""
        if name in self.keys or not self.frame.schema.get(name, pl.Null()).is_numeric():
            return pl.Series(name, dtype=pl.Float64).clear(len(self.frame))
        return self[name].cast(pl.Float64)

    def metric_names(self) -> list[str]:
        """The columns of floats that are no keys, up to `classes_skipped`."""
        before_last = takewhile(lambda name: name != "classes_skipped", self.frame.columns)
        names = [n for n in before_last if n in self.spare and self[n].dtype.is_float()]
        if not names:
            raise DataError(f"The frame has no column of a metric to draw. {NOT_TEXT}")
        return names

    def valued(self, column: str) -> "Result":
        """With `column` as the values, beside their bounds, their sizes and their metric."""
        others = [self.numbers(name) for name in ("low", "high", "n", "support", "coverage")]
        values = pl.DataFrame([self.numbers(column).fill_nan(None).alias("value"), *others])
        blank = pl.Series(dtype=pl.String).clear(len(values)).fill_null("")
        result = replace(
            self, values=values.with_columns(remark=blank, metric=blank), measure=column
        )
        if self.frame.schema.get("run_values") == pl.List(pl.Float64):
            result = result.with_values(self["run_values"])
        return (
            result._with_metric("metric")
            if "metric" not in self.keys and self.has("metric")
            else result
        )

    def lengthened(self, metrics: list[str]) -> "Result":
        """A row per row and named column, where each column is a metric."""
        long = self.valued(metrics[0]).stacked("metric", {name: name for name in metrics})
        return long.with_values(pl.when(False).then(pl.col("low", "high")))._with_metric(
            long.keys[-1]
        )

    def stacked(self, key: str, parts: dict[str, str]) -> "Result":
        """The rows once per column in `parts`, with its values, and its title as the last key."""
        rest = self.frame.drop(parts)
        key = _free_name(key, rest)
        titles = (pl.repeat(title, len(self.frame), eager=True) for title in parts.values())
        frames = (rest.with_columns(each.alias(key)) for each in titles)
        values = (self.values.with_columns(value=self.numbers(n).fill_nan(None)) for n in parts)
        return replace(
            self.without(list(parts)),
            frame=pl.concat(frames),
            values=pl.concat(values),
            keys=[*self.keys, key],
            unnamed=(*self.unnamed, key),
            measure="value",
        )

    def _with_metric(self, key: str) -> "Result":
        names = self[key].cast(pl.String).fill_null("")
        distinct = names.unique(maintain_order=True).to_list()
        titles = names.replace(distinct, numbered([metric_title(name) for name in distinct]))
        titled = _free_name("metric_title", self.frame)

        def renamed(keys: list[str]) -> list[str]:
            return [titled if name == key else name for name in keys]

        return replace(
            self.with_values(metric=names),
            frame=self.frame.drop(key).with_columns(titles.alias(titled)),
            keys=renamed(self.keys),
            color=self.color and renamed(self.color),
            facet=self.facet and renamed(self.facet),
            metric=titled,
            unnamed=(*self.unnamed, titled),
        )

    def with_values(self, *columns: Any, **named: Any) -> "Result":
        return replace(self, values=self.values.with_columns(*columns, **named))

    def where(self, is_kept: Any) -> "Result":
        return self.take(np.flatnonzero(is_kept))

    def take(self, rows: Any) -> "Result":
        values = self.values[rows] if self.values.width else self.values
        return replace(self, frame=self.frame[rows], values=values)

    def is_time(self, key: str) -> bool:
        return self[key].dtype in (pl.Date, pl.Datetime)

    def time_among(self, keys: list[str]) -> str | None:
        """The key for a time axis: the finest that the caller has not placed, or the last such."""
        times = [key for key in reversed(keys) if self.is_time(key) and key not in self.chosen]
        times = [key for key in times if self[key].drop_nulls().n_unique() > 1]
        return max(times, key=lambda key: self.distinct([key]), default=None)

    def title_of(self, keys: list[str]) -> str:
        """For the legend, axis or panels of these keys. A model's name speaks for itself."""
        return " · ".join(key for key in keys if key not in (*self.unnamed, "model"))

    @property
    def level_text(self) -> str:
        return "confidence" if self.level is None else f"{100 * self.level:.10g}%"

    def distinct(self, names: list[str]) -> int:
        return len(self._first_rows(names)[0]) if names else min(len(self.frame), 1)

    def varying(self, within: list[str], keep: tuple[str, ...] = ()) -> tuple["Result", list[str]]:
        """The keys that tell rows apart, given `within`. Constant ones become a note."""
        chosen = self.chosen
        others = [key for key in self.keys if key not in chosen]
        constant = [key for key in others if key not in keep and self.distinct([key]) <= 1]
        found = chosen + [key for key in others if key not in constant]
        # A float is likelier a value than a key, so it comes last, and only to part `within`.
        spare = [name for name in self.spare if name not in found]
        floats = [name for name in spare if self[name].dtype.is_float()]
        for name in [name for name in spare if name not in floats] + (floats if within else []):
            if self._tells_apart(name, found + within):
                found.append(name)
        notes = [
            f"Positive class: {text}" if key == "label" else f"{key} = {text}"
            for key in constant
            for text in shortened(texts_of(self[key][:1]))
        ]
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
        # Periods have an order, so any number of them can be shades along one scale.
        time = self.time_among(free) if colour_segments else None
        if time and self.distinct([time]) > FEW_COLOURS:
            return [time]
        return next((keys for keys in options if self.distinct(keys) <= FEW_COLOURS), [])

    def noted(self, note: str) -> "Result":
        return replace(self, notes=[*self.notes, note]) if note else self

    def limited(self, keys: list[str], most: int, what: str) -> "Result":
        if (n := self.distinct(keys)) <= most:
            return self
        kept = self.where(self.order(keys) < most)
        return kept.noted(f"The first {most} of {n:,} {what}; sort or filter to see others")

    def order(self, keys: list[str]) -> Array:
        """Number the combinations of `keys` as they first appear, so a sort shows in the chart."""
        if not keys:
            return np.zeros(len(self.frame), np.int32)
        first, codes = self._first_rows(keys)
        return np.asarray(first.argsort().argsort()[codes])

    def names(self, keys: list[str]) -> pl.Series:
        """A text for each row's keys, which differs wherever they do."""
        first, codes = self._first_rows(keys)
        first, codes = np.sort(first), first.argsort().argsort()[codes]
        texts = key_names([self[key][first] for key in keys], names_numbers=len(keys) > 1)
        return pl.Series(texts, dtype=pl.String)[codes]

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


def _free_name(name: str, frame: pl.DataFrame) -> str:
    while name in frame.columns:
        name += "_"
    return name
