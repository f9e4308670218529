"""Class scores in a List, of which only the values tell how many there are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Column, float_width
from polars_clfeval._inputs.label_sets import LabelSetColumn
from polars_clfeval._inputs.numbers import to_floats
from polars_clfeval._inputs.scores import ArrayScores, Scores, classes_at_positions

# The score of an option that a row was not offered. As a probability it is 0.
NOT_OFFERED = -np.inf


@dataclass(frozen=True)
class ListScores(ArrayScores):
    """A class at each position. A shorter List lacks the later ones, as in multiple choice."""

    @property
    def shape(self) -> pl.Expr:
        return self.columns[0].value.list.len()

    def _at(self, position: pl.Expr) -> Scores:
        [column] = super()._at(position).columns
        width, is_offered = float_width(column.dtype), position < self.columns[0].value.list.len()
        value = pl.when(is_offered).then(column.value.cast(width)).otherwise(NOT_OFFERED)
        if column.needed_where is not None:
            is_offered &= column.needed_where
        return Scores(
            self.name, [replace(column, dtype=width, value=value, needed_where=is_offered)]
        )

    def padded(self) -> pl.Expr:
        lengths = self.columns[0].value.list.len().cast(pl.Int64).fill_null(0)
        width = lengths.max() if self.labels is None else len(self.labels)
        padding = pl.lit(NOT_OFFERED).repeat_by((width - lengths).clip(0).cast(pl.UInt32))
        return pl.concat_list(self.as_list(), padding)

    def classes(self, shapes: list[Any], truth: Column) -> list[Any]:
        column, lengths = self.columns[0], sorted(shapes)
        is_ragged = len(lengths) > 1
        if lengths[0] == 0 or (is_ragged and isinstance(truth, LabelSetColumn)):
            raise DataError(f"{column} has lists of lengths {lengths}; each class needs a score.")
        if is_ragged and self.labels and lengths[-1] <= len(self.labels):
            return self.labels
        return classes_at_positions(column, lengths[-1], self.labels, truth)

    def by_position(self, values: list[pl.Series], n_classes: int, lacking: float) -> list[Array]:
        flat, n_rows = to_floats(values[0]), len(values[0])
        if len(flat) == n_rows * n_classes:
            return list(flat.reshape(n_rows, n_classes).T)
        is_offered = np.arange(n_classes) < values[0].list.len().to_numpy()[:, None]
        matrix = np.full(is_offered.shape, lacking, flat.dtype)
        matrix[is_offered] = flat
        return list(matrix.T)


@dataclass(frozen=True)
class UnnamedListScores(ListScores):
    """Without `score_labels`, a List of one number is that number, as Keras returns it."""

    def either(self, build: Callable[[Scores], pl.Expr]) -> pl.Expr:
        as_classes = ListScores(self.name, self.columns)
        as_single = ArrayScores(self.name, self.columns).only(0)
        return pl.when(self.shape == 1).then(build(as_single)).otherwise(build(as_classes))

    def positions(self, labels: Column, truth: Column, positive: Any) -> pl.Expr:
        return self.either(lambda scores: scores.positions(labels, truth, positive))

    def only(self, label: Any) -> Scores:
        own = self.either(lambda s: pl.lit(0 if s.is_single else s.position(label) or 0))
        return self._at(own)

    def classes(self, shapes: list[Any], truth: Column) -> list[Any]:
        if shapes == [1]:
            return []
        if min(shapes) == 1:
            raise DataError(
                f"{self.columns[0]} has lists of lengths {sorted(shapes)}. One number could be a "
                "row's only option or the positive class's score. If it is the former, list the "
                "classes in `score_labels=`."
            )
        return super().classes(shapes, truth)
