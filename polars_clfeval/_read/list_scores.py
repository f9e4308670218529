"""Class scores in a List: numbers by position, or Hugging Face's, which each carry their label."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._read.columns import Column, Source, element_dtype, is_text
from polars_clfeval._read.labels import as_labels, as_number, in_dtype, is_positive, whole_number
from polars_clfeval._read.scores import NOT_OFFERED, Scores, as_floats

_NAME_THE_POSITIONS = "Name the class at each position with `score_labels=`."
_NAME = pl.element().struct.field("label").cast(pl.String)
_SCORE = pl.element().struct.field("score")


@dataclass(frozen=True)
class ListScores(Scores):
    """One of the `labels` at each position. `shape` is the length, unless all rows have one.

    A shorter List lacks the later classes, as in multiple choice.
    """

    is_list: ClassVar[bool] = True

    def as_list(self) -> pl.Expr:
        return self.columns[0].value.cast(pl.List(pl.Float64))

    def padded(self) -> pl.Expr:
        if self.shape is None:
            return self.as_list()
        lengths = self.shape.value.cast(pl.Int64).fill_null(0)
        width = lengths.max() if self.labels is None else len(self.labels)
        padding = pl.lit(NOT_OFFERED).repeat_by((width - lengths).clip(0).cast(pl.UInt32))
        return pl.concat_list(self.as_list(), padding)

    def only(self, label: Any, lacking: float | None = NOT_OFFERED) -> Scores:
        [column], [width] = self.columns, self.widths
        position = self.position_of(label).fill_null(0).cast(pl.Int64)
        score = column.value.list.get(position, null_on_oob=True)
        if self.shape is not None:
            score = pl.when(position < column.value.list.len()).then(score).otherwise(lacking)
        return Scores(self.name, [replace(column, dtype=width, value=score)])

    def checked_labels(self, shapes: list[Any], truth: Column) -> list[Any]:
        if not shapes:
            return self.labels or []
        column, lengths = self.columns[0], sorted(shapes)
        is_ragged = len(lengths) > 1
        if lengths[0] == 0 or (is_ragged and truth.is_label_set):
            raise DataError(f"{column} has lists of lengths {lengths}; each class needs a score.")
        if is_ragged and self.labels and lengths[-1] <= len(self.labels):
            return self.labels
        return labels_at_positions(column, lengths[-1], self.labels, truth)

    def cure_for_unscored(self, truth: Column) -> str:
        return _NAME_THE_POSITIONS


def labels_at_positions(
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


@dataclass(frozen=True)
class NumberedScores(ListScores):
    """The classes are 0, 1, 2, ... A List of one number is a single score, as Keras returns it."""

    @property
    def _length(self) -> pl.Expr:
        return cast(Column, self.shape).value

    @property
    def is_single_in_row(self) -> pl.Expr:
        return self._length == 1

    def position_of(self, label: Any) -> pl.Expr:
        number = whole_number(label)
        number = number if number is not None and 0 <= number < 2**31 else None
        return pl.when(self.is_single_in_row).then(0).otherwise(number)

    def positions(self, labels: Column, positive: Any) -> pl.Expr:
        def as_single(label: pl.Expr) -> pl.Expr:
            return is_positive(label, labels.dtype, positive).cast(pl.Int32) - 1

        def as_position(label: pl.Expr) -> pl.Expr:
            return as_number(label, labels.dtype).cast(pl.Int32, strict=False)

        single, of_class = labels.each(as_single), labels.each(as_position)
        return pl.when(self.is_single_in_row).then(single).otherwise(of_class)

    def label_at(self, position: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        return in_dtype(position, pl.Int64(), dtype)

    def scored(self, dtype: pl.DataType) -> pl.Expr:
        width = self._length.max().cast(pl.Int64)
        return self.label_at(pl.int_range(pl.when(width > 1).then(width).otherwise(0)), dtype)

    def checked_labels(self, shapes: list[Any], truth: Column) -> list[Any]:
        if shapes == [1]:
            return []
        if min(shapes, default=0) == 1:
            raise DataError(
                f"{self.columns[0]} has lists of lengths {sorted(shapes)}. One number could be a "
                "row's only option or the positive class's score. If it is the former, list the "
                "classes in `score_labels=`."
            )
        return super().checked_labels(shapes, truth)


@dataclass(frozen=True)
class NamedScores(ListScores):
    """A row's scores are sorted by their `names`, so that rows of every class line up."""

    @property
    def _names(self) -> pl.Expr:
        return cast(Column, self.names).value

    def padded(self) -> pl.Expr:
        """A score that was not saved is unknown, so the checks refuse what would need it."""
        return self.as_list()

    def position_of(self, label: Any) -> pl.Expr:
        as_text = isinstance(label, str)
        return self._place_of_key(pl.lit(label if as_text else float(label)), as_text)

    def positions(self, labels: Column, positive: Any) -> pl.Expr:
        """A label that its row does not score lies past the end."""
        as_text = is_text(labels.dtype)
        keys = labels.each(lambda label: _sort_key(label, labels.dtype, as_text))
        if not labels.is_label_set:
            return self._place_of_key(keys, as_text)
        rank = pl.element().rank("dense").cast(pl.Int32) - 1
        ranks = pl.concat_list(self._keys(as_text), keys).list.eval(rank)
        return ranks.list.slice(self._names.list.len().fill_null(0))

    def _keys(self, as_text: bool) -> pl.Expr:
        return self._names.list.eval(_sort_key(pl.element(), pl.String(), as_text))

    def _place_of_key(self, key: pl.Expr, as_text: bool) -> pl.Expr:
        is_key = pl.element() == pl.element().last()
        matches = pl.concat_list(self._keys(as_text), key).list.eval(is_key.cast(pl.UInt8))
        return matches.list.arg_max().cast(pl.Int32)

    def labels_at(self, positions: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        names = self._names.list.gather(positions, null_on_oob=True)
        return names.list.eval(in_dtype(pl.element(), pl.String(), dtype))

    def highest(self, dtype: pl.DataType) -> pl.Expr:
        return cast(Column, self.best).value

    def scored(self, dtype: pl.DataType) -> pl.Expr:
        if self.labels:
            return super().scored(dtype)
        names = cast(Column, self.shape).value.explode().drop_nulls()
        keys = _sort_key(names, pl.String(), is_text(dtype))
        return keys.unique().sort().cast(dtype, strict=False)

    def checked_labels(self, shapes: list[Any], truth: Column) -> list[Any]:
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

    def is_partial(self, shapes: list[Any], n_classes: int) -> bool:
        return any(len(own) < n_classes for own in shapes)

    def cure_for_unscored(self, truth: Column) -> str:
        return (
            f"Give the truth the model's names: pl.col({truth.name!r}).replace_strict({{...}}). "
            "If only the best classes were saved, list all of them in `score_labels=`."
        )


def is_named_score(dtype: Any) -> bool:
    if not isinstance(dtype, pl.Struct):
        return False
    fields = dtype.to_schema()
    return sorted(fields) == ["label", "score"] and not fields["label"].is_float()


def read_named_scores(
    column: Column, score_labels: list[Any] | None, source: Source, truth: Column
) -> NamedScores:
    """A tie for the highest score goes to the first in `score_labels`, or else in the row."""
    lists, as_text = column.value, is_text(truth.dtype)
    key, preferred = _sort_key(_NAME, pl.String(), as_text), lists
    if score_labels is not None:
        keys = pl.Series(score_labels).cast(pl.String if as_text else pl.Float64)
        place = key.replace_strict(keys, range(len(keys)), default=None, return_dtype=pl.Int32)
        preferred = lists.list.eval(pl.element().sort_by(place))
    highest = preferred.list.eval(_SCORE).list.arg_max()
    best = preferred.list.eval(_NAME).list.get(highest, null_on_oob=True)
    dtype = pl.List(cast(pl.Struct, element_dtype(column.dtype)).to_schema()["score"])
    values = source.derived(column, dtype, lists.list.eval(_SCORE.sort_by(key)))
    names = source.derived(column, pl.List(pl.String), lists.list.eval(_NAME.sort_by(key)))
    return NamedScores(
        column.name,
        [as_floats(values, source)],
        labels=score_labels and sorted(score_labels),
        shape=names,
        names=names,
        best=source.derived(column, truth.dtype, in_dtype(best, pl.String(), truth.dtype)),
    )


def _sort_key(names: pl.Expr, dtype: pl.DataType, as_text: bool) -> pl.Expr:
    """Names of classes in a form that sorts alike for a model's names and the truth's labels."""
    return names.cast(pl.String) if as_text else as_number(names, dtype).cast(pl.Float64)


def unsaved_error(scores: Scores, needed_by: str) -> DataError:
    return DataError(
        f"{scores.columns[0]} holds only the best classes of each row, and {needed_by} needs the "
        "others' scores too. Get them all, as top_k=None does in a Hugging Face pipeline, or ask "
        "only for count metrics and metric.top_k_accuracy."
    )
