"""A model's scores as plain columns or as an Array, and the questions that every layout answers.

A position is the place of a class's score among the model's scores. A single score is that of the
positive class, at position 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, as_list, element_dtype, float_width, to_floats
from polars_clfeval._read.labels import (
    as_labels,
    as_number,
    comparable,
    is_positive,
    whole_number,
)

_NAME_THE_POSITIONS = "Name the class at each position with `score_labels=`."


@dataclass(frozen=True)
class Scores:
    """One score, or a column per class."""

    name: str
    columns: list[Column]
    # None for a single score, and for a List whose classes only its values tell.
    labels: list[Any] | None = None
    # The caller's column, where `columns` holds something made of it.
    given: Column | None = None
    # Whether one nested column holds all class scores.
    is_packed: ClassVar[bool] = False

    @property
    def is_single(self) -> bool:
        return self.labels is None and not self.is_packed

    @property
    def widths(self) -> list[pl.DataType]:
        return [float_width(column.dtype) for column in self.columns]

    @property
    def other_columns(self) -> list[Column]:
        """What has to be read besides the numbers."""
        return []

    @property
    def shape(self) -> pl.Expr | None:
        """What tells the classes that a row scores, where the dtype does not."""
        return None

    def either(self, build: Callable[["Scores"], pl.Expr]) -> pl.Expr:
        """An expression of the scores, in whichever layout they turn out to have."""
        return build(self)

    def position(self, label: Any) -> int | None:
        if self.labels is not None:
            return self.labels.index(label) if label in self.labels else None
        position = whole_number(label)
        return position if position is not None and 0 <= position < 2**31 else None

    def positions(self, labels: Column, truth: Column, positive: Any) -> pl.Expr:
        """Each row's position of a label, or for several labels a List of them."""
        return labels.each(lambda label: self._label_position(label, truth, positive))

    def _label_position(self, labels: Column, truth: Column, positive: Any) -> pl.Expr:
        if self.is_single:
            return is_positive(labels, truth, positive).cast(pl.Int32) - 1
        if self.labels is None:
            return as_number(labels.value, labels.dtype).cast(pl.Int32, strict=False)
        own = replace(truth, value=pl.lit(pl.Series(self.labels)))
        known = pl.select(comparable(own, truth)).to_series()
        return comparable(labels, truth).replace_strict(
            known, range(len(known)), default=None, return_dtype=pl.Int32
        )

    def only(self, label: Any) -> "Scores":
        """One class's score as a single one. If it has none, the check of the classes says so."""
        if self.is_single:
            return self
        return Scores(self.name, [self.columns[self.position(label) or 0]])

    def as_list(self) -> pl.Expr:
        """The scores that a row has, as a List of Float64."""
        return pl.concat_list(column.value.cast(pl.Float64) for column in self.columns)

    def padded(self) -> pl.Expr:
        """`as_list` with a score for every class."""
        return self.as_list()

    def highest(self) -> pl.Expr:
        """The position of the highest class score, and of the first on a tie."""
        return self.as_list().list.arg_max()

    def classes(self, shapes: list[Any], truth: Column) -> list[Any]:
        """The class at each position, given the rows' distinct shapes; none for a single score."""
        return self.labels or []

    def lacks_values(self, shapes: list[Any], n_classes: int) -> bool:
        """Whether a row leaves out scores that the model did give."""
        return False

    def by_position(self, values: list[pl.Series], n_classes: int, lacking: float) -> list[Array]:
        """For each position, a float per row. `values` is laid out as `columns` is."""
        return list(map(to_floats, values))

    def cure_for_unscored(self, truth: Column) -> str:
        return "Give `score` a column for every class."


@dataclass(frozen=True)
class ArrayScores(Scores):
    """One Array, with a class at each position."""

    is_packed: ClassVar[bool] = True

    def only(self, label: Any) -> Scores:
        return self._at(pl.lit(self.position(label) or 0))

    def _at(self, position: pl.Expr) -> Scores:
        [column] = self.columns
        value = as_list(column).list.get(position, null_on_oob=True)
        return Scores(self.name, [replace(column, dtype=element_dtype(column.dtype), value=value)])

    def as_list(self) -> pl.Expr:
        return as_list(self.columns[0]).cast(pl.List(pl.Float64))

    def by_position(self, values: list[pl.Series], n_classes: int, lacking: float) -> list[Array]:
        return list(to_floats(values[0]).reshape(-1, n_classes).T)

    def cure_for_unscored(self, truth: Column) -> str:
        return _NAME_THE_POSITIONS


def classes_at_positions(
    column: Column, width: int, labels: list[Any] | None, truth: Column
) -> list[Any]:
    """The `score_labels`, or else 0, 1, 2, ... as labels of the truth."""
    if labels is None:
        return as_labels(range(width), truth, f"{column} has the position", _NAME_THE_POSITIONS)
    if len(labels) != width:
        cure = " A single score needs `positive=` in its place." if width == 1 else ""
        raise DataError(
            f"{column} has {width} scores a row, but `score_labels` has {len(labels)}.{cure}"
        )
    return labels
