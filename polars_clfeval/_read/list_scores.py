"""Class scores in a List, whose values alone tell how many there are: numbers, or Hugging Face's
Structs of a label and its score.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Source, as_list, float_width, is_text, to_floats
from polars_clfeval._read.labels import LabelSetColumn, as_labels, as_number
from polars_clfeval._read.scores import ArrayScores, Scores, classes_at_positions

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


_NAME = pl.element().struct.field("label").cast(pl.String)
_SCORE = pl.element().struct.field("score")


def is_named_score(dtype: Any) -> bool:
    if not isinstance(dtype, pl.Struct):
        return False
    fields = dtype.to_schema()
    return sorted(fields) == ["label", "score"] and not fields["label"].is_float()


@dataclass(frozen=True, kw_only=True)
class NamedScores(ListScores):
    """Each row's scores are sorted by name, so rows that score every class line up."""

    names: Column
    # The name of the highest score. A tie goes to the first in `score_labels`, or else in the row.
    best: Column

    @property
    def other_columns(self) -> list[Column]:
        return [self.names, self.best]

    @property
    def shape(self) -> pl.Expr:
        return self.names.value

    def positions(self, labels: Column, truth: Column, positive: Any) -> pl.Expr:
        """A label that its row does not score lies past the end."""
        as_text = is_text(truth.dtype) and is_text(labels.dtype)
        if not isinstance(labels, LabelSetColumn):
            return self._position_of(_sort_key(labels.value, labels.dtype, as_text), as_text)
        keys = labels.each(lambda one: _sort_key(one.value, one.dtype, as_text))
        rank = pl.element().rank("dense").cast(pl.Int32) - 1
        ranks = pl.concat_list(self._keys(as_text), keys).list.eval(rank)
        return ranks.list.slice(self.names.value.list.len().fill_null(0))

    def only(self, label: Any) -> Scores:
        as_text = isinstance(label, str)
        return self._at(self._position_of(pl.lit(label if as_text else float(label)), as_text))

    def _keys(self, as_text: bool) -> pl.Expr:
        return self.names.value.list.eval(_sort_key(pl.element(), pl.String(), as_text))

    def _position_of(self, key: pl.Expr, as_text: bool) -> pl.Expr:
        # Older polars cannot add a literal to no rows.
        key = pl.when(self.names.value.is_not_null()).then(key)
        is_key = pl.element() == pl.element().last()
        matches = pl.concat_list(self._keys(as_text), key).list.eval(is_key.cast(pl.UInt8))
        return matches.list.arg_max().cast(pl.Int32)

    def padded(self) -> pl.Expr:
        """A score that was not saved is unknown, so the checks refuse what would need it."""
        return self.as_list()

    def highest(self) -> pl.Expr:
        """Its name, since rows that hold other classes have other positions."""
        return self.best.value

    def classes(self, shapes: list[Any], truth: Column) -> list[Any]:
        column, cure = self.columns[0], self.cure_for_unscored(truth)
        names = list({name for own in shapes for name in own})
        label_of = dict(zip(names, as_labels(names, truth, f"{column} scores", cure), strict=True))
        for own in shapes:
            if not own or len({label_of[name] for name in own}) < len(own):
                raise DataError(f"{column} must score each class once, but has [{listing(own)}].")
        labels = sorted(set(label_of.values()))
        if self.labels is not None and not set(labels) <= set(self.labels):
            raise DataError(f"{column} scores {listing(labels)}, which are not the `score_labels`.")
        return self.labels or labels

    def lacks_values(self, shapes: list[Any], n_classes: int) -> bool:
        return any(len(own) < n_classes for own in shapes)

    def cure_for_unscored(self, truth: Column) -> str:
        return (
            f"Give the truth the model's names: pl.col({truth.name!r}).replace_strict({{...}}). "
            "If only the best classes were saved, list all of them in `score_labels=`."
        )

    def unsaved_error(self, needed_by: str) -> DataError:
        return DataError(
            f"{self.columns[0]} holds only the best classes of each row, and {needed_by} needs the "
            "others' scores too. Get them all, as top_k=None does in a Hugging Face pipeline, or "
            "ask only for count metrics and metric.top_k_accuracy."
        )


def named_scores(
    column: Column, score_labels: list[Any] | None, source: Source, truth: Column
) -> NamedScores:
    def derived(dtype: pl.DataType, expr: pl.Expr) -> Column:
        return source.derive(column.name, "score", dtype, expr)

    lists, as_text = as_list(replace(column, value=column.expr)), is_text(truth.dtype)
    key, preferred = _sort_key(_NAME, pl.String(), as_text), lists
    if score_labels is not None:
        keys = pl.Series(score_labels).cast(pl.String if as_text else pl.Float64)
        place = key.replace_strict(keys, range(len(keys)), default=None, return_dtype=pl.Int32)
        preferred = lists.list.eval(pl.element().sort_by(place))
    highest = preferred.list.eval(_SCORE).list.arg_max()
    dtype: Any = column.dtype
    return NamedScores(
        column.name,
        [derived(pl.List(dtype.inner.to_schema()["score"]), lists.list.eval(_SCORE.sort_by(key)))],
        labels=score_labels and sorted(score_labels),
        given=column,
        names=derived(pl.List(pl.String), lists.list.eval(_NAME.sort_by(key))),
        best=derived(pl.String(), preferred.list.eval(_NAME).list.get(highest, null_on_oob=True)),
    )


def _sort_key(names: pl.Expr, dtype: pl.DataType, as_text: bool) -> pl.Expr:
    """Names of classes in a form that sorts alike for a model's names and the truth's labels."""
    return names.cast(pl.String) if as_text else as_number(names, dtype).cast(pl.Float64)
