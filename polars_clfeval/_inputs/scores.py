"""The forms that a model's scores take: one column, one per class, or an Array or List."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._inputs import layouts
from polars_clfeval._inputs.columns import Column, Source, as_list, is_several, is_text
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import as_labels, listed_labels, whole_number
from polars_clfeval._inputs.numbers import check_number_dtype, element_dtype, float_width

_NAME_THE_POSITIONS = "Name the class at each position with `score_labels=`."


@dataclass(frozen=True)
class Scores:
    name: str
    columns: list[Column]
    # None for a single score, and for a List whose classes only its values tell.
    labels: list[Any] | None = None
    # Where each row names the class of each of its scores: a List of those names.
    names: Column | None = None
    # The caller's column, where `columns` holds something made of it.
    given: Column | None = None

    @property
    def is_packed(self) -> bool:
        return self.columns[0].dtype.is_nested()

    @property
    def is_single(self) -> bool:
        return self.labels is None and not self.is_packed

    @property
    def may_be_single(self) -> bool:
        """A List of one number a row is a single score, but only its values tell."""
        return self.is_packed and self.labels is None and self.names is None

    @property
    def is_single_here(self) -> pl.Expr:
        return self.columns[0].value.list.len() == 1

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
        index = pl.lit(position)
        if self.names:
            key = pl.lit(label if isinstance(label, str) else float(label))
            index = layouts.position_among(self.names.value, key, isinstance(label, str))
        elif self.may_be_single:
            index = pl.when(self.is_single_here).then(0).otherwise(position)
        value = as_list(column).list.get(index, null_on_oob=True)
        return Scores(self.name, [replace(column, dtype=element_dtype(column.dtype), value=value)])

    def as_list(self) -> pl.Expr:
        """All class scores of a row, as a List of Float64. A single one stands at position 1."""
        if not self.is_packed:
            return pl.concat_list(column.value.cast(pl.Float64) for column in self.columns)
        lists = as_list(self.columns[0]).cast(pl.List(pl.Float64))
        if not self.may_be_single:
            return lists
        shifted = pl.concat_list(lists.list.get(1, null_on_oob=True), lists.list.first())
        return pl.when(self.is_single_here).then(shifted).otherwise(lists)

    def labels_of_lists(self, shapes: list[Any], truth: Column) -> list[Any]:
        """The classes of a List column, given its rows' distinct lengths or Lists of names."""
        column = self.columns[0]
        if self.names:
            return _labels_of_names(self, shapes, truth)
        if len(shapes) > 1 or shapes == [0]:
            raise DataError(f"{column} has lists of lengths {shapes}; each class needs a score.")
        if self.may_be_single and shapes == [1]:
            return []
        return _positions(column, shapes[0], self.labels, truth)


def parse_scores(given: Any, score_labels: Any, source: Source, truth: Column) -> list[Scores]:
    """One entry per model."""
    named = None if score_labels is None else listed_labels(score_labels, truth, "score_labels")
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
        models = [_parse_column(column, named, source, truth) for column in columns]
        if named and is_several(given) and all(model.is_single for model in models):
            if len(named) != len(columns):
                names = listing(column.name for column in columns)
                raise DataError(f"`score` is [{names}], but `score_labels` has {len(named)}.")
            return [Scores("score", [model.columns[0] for model in models], named)]
    if named and not any(model.is_packed for model in models) and not isinstance(truth, LabelSet):
        raise DataError(
            "`score_labels` names the positions of an Array, a List or a list of columns; "
            "`score` is none of these."
        )
    return models


def _parse_column(column: Column, named: list[Any] | None, source: Source, truth: Column) -> Scores:
    def derived(dtype: pl.DataType, expr: pl.Expr, name: str = column.name) -> Column:
        return source.derive(name, "score", dtype, expr)

    dtype = column.dtype
    if layouts.is_spark_vector(dtype):
        return Scores(
            column.name, [derived(pl.List(pl.Float64), layouts.dense(column.expr))], named
        )
    if layouts.is_labelled_score(dtype):
        own = f"pl.col({column.name!r}).struct"
        raise DataError(
            f"{column} holds the top label and its score alone. Pass pred={own}['label'], "
            f"score={own}['score'] and score_of='pred', or ask the model for all scores."
        )
    if isinstance(dtype, pl.Struct):
        labels = listed_labels([field.name for field in dtype.fields], truth, "score")
        fields = [
            derived(inner, column.expr.struct[i], f"{column.name}.{name}")
            for i, (name, inner) in enumerate(pl.Schema(dtype.to_schema()).items())
        ]
        return Scores(column.name, [check_number_dtype(f, source.frame) for f in fields], labels)
    if not isinstance(dtype, pl.Array | pl.List):
        return Scores(column.name, [check_number_dtype(column, source.frame)])
    inner: Any = dtype.inner
    if layouts.is_labelled_score(inner):
        lists = as_list(replace(column, value=column.expr))
        names, values = layouts.by_name(lists, is_text(truth.dtype))
        scores = derived(pl.List(inner.to_schema()["score"]), values)
        names_column = derived(pl.List(pl.String), names)
        return Scores(column.name, [scores], named and sorted(named), names_column, column)
    if not inner.is_numeric():
        cure = (
            "Take the inner list with .list.first() or .arr.first()."
            if inner.is_nested()
            else "Convert it with .cast(pl.List(pl.Float64))."
        )
        raise DataError(f"{column} is {dtype}, but must hold one number per class. {cure}")
    if isinstance(dtype, pl.Array) and dtype.size == 1 and named is None:
        return Scores(column.name, [derived(inner, column.expr.arr.first())])
    if isinstance(dtype, pl.Array):
        named = _positions(column, dtype.size, named, truth)
    return Scores(column.name, [column], named)


def _positions(column: Column, width: int, labels: list[Any] | None, truth: Column) -> list[Any]:
    if labels is None:
        return as_labels(range(width), truth, f"{column} has the position", _NAME_THE_POSITIONS)
    if len(labels) != width:
        cure = " A single score needs `positive=` in its place." * (width == 1)
        raise DataError(
            f"{column} has {width} scores a row, but `score_labels` has {len(labels)}.{cure}"
        )
    return labels


def _labels_of_names(scores: Scores, names: list[list[Any]], truth: Column) -> list[Any]:
    column, every = scores.columns[0], {name for own in names for name in own}
    for own in names:
        for lacking in sorted(every - {*own}, key=str)[:1]:
            raise DataError(
                f"{column} has a row that scores [{listing(own)}] but not {lacking!r}. Ask the "
                "model for every class's score, as top_k=None does in a Hugging Face pipeline."
            )
        if len(own) != len(every) or not own:
            raise DataError(f"{column} must score each class once, but has [{listing(own)}].")
    labels = as_labels(names[0], truth, f"{column} scores", _rename(truth))
    if scores.labels not in (None, labels):
        raise DataError(f"{column} scores {listing(labels)}, which are not the `score_labels`.")
    return labels


def _rename(truth: Column) -> str:
    return f"Give the truth the model's names: pl.col({truth.name!r}).replace_strict({{...}})."


def refuse_unscored(scores: Scores, label: Any, truth: Column) -> DataError:
    hint = _NAME_THE_POSITIONS if scores.is_packed else "Give `score` a column for every class."
    hint = _rename(truth) if scores.names else hint
    return DataError(f"The class {label!r} has no score in {scores.name!r} (`score`). {hint}")
