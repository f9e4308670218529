"""The forms that a model's scores take: one column, one per class, or an Array or List."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Column, Source, as_list, is_several
from polars_clfeval._inputs.labels import as_labels, listed_labels, whole_number
from polars_clfeval._inputs.numbers import check_number_dtype, element_dtype, float_width

_NAME_THE_POSITIONS = "Name the class at each position with `score_labels=`."


@dataclass(frozen=True)
class Scores:
    name: str
    columns: list[Column]
    # None for a single score, and for a List whose length only its values tell.
    labels: list[Any] | None = None

    @property
    def is_packed(self) -> bool:
        return self.columns[0].dtype.is_nested()

    @property
    def is_single(self) -> bool:
        return self.labels is None and not self.is_packed

    @property
    def widths(self) -> list[pl.DataType]:
        return [float_width(column.dtype) for column in self.columns]

    def position(self, label: Any) -> int | None:
        """Where a class's score stands among the class scores."""
        if self.labels is not None:
            return self.labels.index(label) if label in self.labels else None
        position = whole_number(label)
        return position if position is not None and 0 <= position < 2**31 else None

    def only(self, label: Any) -> "Scores":
        """One class's score as a single one. If it has none, the check of the classes says so."""
        if self.is_single:
            return self
        column, position = self.columns[0], self.position(label) or 0
        if not self.is_packed:
            return Scores(self.name, [self.columns[position]])
        value = as_list(column).list.get(position, null_on_oob=True)
        return Scores(self.name, [replace(column, dtype=element_dtype(column.dtype), value=value)])

    def as_list(self) -> pl.Expr:
        """All class scores of a row, as a List of Float64."""
        if self.is_packed:
            return as_list(self.columns[0]).cast(pl.List(pl.Float64))
        return pl.concat_list(column.value.cast(pl.Float64) for column in self.columns)

    def labels_of_lists(self, lengths: list[int], truth: Column) -> list[Any]:
        """The classes of a List column, given the distinct lengths of its rows."""
        column = self.columns[0]
        if len(lengths) > 1 or lengths == [0]:
            raise DataError(f"{column} has lists of lengths {lengths}; each class needs a score.")
        return _positions(column, lengths[0], self.labels, truth)


def parse_scores(given: Any, score_labels: Any, source: Source, truth: Column) -> list[Scores]:
    """One entry per model."""
    if isinstance(given, Mapping):
        labels = listed_labels(given.keys(), truth, "score")
        columns = [source.one(column, "score") for column in given.values()]
        models = [Scores("score", [check_number_dtype(c, source.frame) for c in columns], labels)]
    elif isinstance(given, list | tuple) and any(isinstance(each, Mapping) for each in given):
        raise DataError(
            "Several models need names, and a dict has none. Pass a Struct per model: "
            "pl.struct(cat='p_cat', dog='p_dog').alias('new')."
        )
    else:
        columns = source.many(given, "score") if is_several(given) else [source.one(given, "score")]
        models = [_parse_column(column, score_labels, source, truth) for column in columns]
    if score_labels is not None and not any(model.is_packed for model in models):
        raise DataError(
            "`score_labels` names the positions of an Array or List; `score` is neither."
        )
    return models


def _parse_column(column: Column, score_labels: Any, source: Source, truth: Column) -> Scores:
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        labels = listed_labels([field.name for field in dtype.fields], truth, "score")
        fields = [
            source.derive(f"{column.name}.{name}", "score", inner, column.expr.struct[i])
            for i, (name, inner) in enumerate(pl.Schema(dtype.to_schema()).items())
        ]
        return Scores(column.name, [check_number_dtype(f, source.frame) for f in fields], labels)
    if not isinstance(dtype, pl.Array | pl.List):
        return Scores(column.name, [check_number_dtype(column, source.frame)])
    if not dtype.inner.is_numeric():
        raise DataError(f"{column} is {dtype}, but must hold one number per class.")
    named = None if score_labels is None else listed_labels(score_labels, truth, "score_labels")
    if isinstance(dtype, pl.Array):
        named = _positions(column, dtype.size, named, truth)
    return Scores(column.name, [column], named)


def _positions(column: Column, width: int, labels: list[Any] | None, truth: Column) -> list[Any]:
    if labels is None:
        return as_labels(range(width), truth, f"{column} has the position", _NAME_THE_POSITIONS)
    if len(labels) != width:
        raise DataError(f"{column} has {width} scores a row, but `score_labels` has {len(labels)}.")
    return labels


def refuse_unscored(scores: Scores, label: Any) -> DataError:
    hint = _NAME_THE_POSITIONS if scores.is_packed else "Give `score` a column for every class."
    return DataError(f"The class {label!r} has no score in {scores.name!r} (`score`). {hint}")
