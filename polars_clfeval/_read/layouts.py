"""Which layout a `score` argument has: the one place that tells them apart by dtype."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._read.columns import Column, Source, check_number_dtype, is_several, is_text
from polars_clfeval._read.labels import LabelSetColumn, listed_labels
from polars_clfeval._read.list_scores import (
    ListScores,
    UnnamedListScores,
    is_named_score,
    named_scores,
)
from polars_clfeval._read.scores import ArrayScores, Scores, classes_at_positions

_SPARK_VECTOR = ["type", "size", "indices", "values"]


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
    if (
        named
        and not any(model.is_packed for model in models)
        and not isinstance(truth, LabelSetColumn)
    ):
        raise DataError(
            "`score_labels` names the positions of an Array, a List or a list of columns; "
            "`score` is none of these."
        )
    return models


def _parse_column(column: Column, named: list[Any] | None, source: Source, truth: Column) -> Scores:
    def derived(dtype: pl.DataType, expr: pl.Expr, name: str = column.name) -> Column:
        return source.derive(name, "score", dtype, expr)

    if is_spark_vector(column.dtype):
        column = derived(pl.List(pl.Float64), _dense(column.expr))
    dtype = column.dtype
    if is_named_score(dtype):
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
    if is_named_score(inner):
        return named_scores(column, named, source, truth)
    if not inner.is_numeric():
        cure = _cure_for_nesting(dtype, truth)
        raise DataError(f"{column} is {dtype}, but must hold one number per class. {cure}")
    if isinstance(dtype, pl.List):
        return (ListScores if named else UnnamedListScores)(column.name, [column], named)
    if dtype.size == 1 and named is None:
        return Scores(column.name, [derived(inner, column.expr.arr.first())])
    labels = classes_at_positions(column, dtype.size, named, truth)
    return ArrayScores(column.name, [column], labels)


def _cure_for_nesting(dtype: pl.List | pl.Array, truth: Column) -> str:
    if not isinstance(dtype.inner, pl.List | pl.Array):
        return "Convert it with .cast(pl.List(pl.Float64))."
    is_batch_of_one = isinstance(dtype, pl.Array) and dtype.size == 1
    if isinstance(truth, LabelSetColumn) and not is_batch_of_one:
        return (
            "If it holds P(0) and P(1) for each label, as `predict_proba` gives them, keep P(1): "
            ".cast(pl.List(pl.List(pl.Float64))).list.eval(pl.element().list.last())."
        )
    return "Take the inner list with .list.first() or .arr.first()."


def names_classes(dtype: Any) -> bool:
    """Whether scores of this dtype carry their classes as text."""
    if isinstance(dtype, pl.List | pl.Array):
        inner: Any = dtype.inner
        return is_named_score(inner) and is_text(inner.to_schema()["label"])
    return isinstance(dtype, pl.Struct) and not is_spark_vector(dtype)


def is_spark_vector(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Struct) and [f.name for f in dtype.fields] == _SPARK_VECTOR


def _dense(vector: pl.Expr) -> pl.Expr:
    """Spark's vector as a List. A sparse one, of type 0, lists only the values that are not 0."""
    kind, size, indices, values = (vector.struct.field(name) for name in _SPARK_VECTOR)
    indices = indices.cast(pl.List(pl.Int64)).fill_null([])
    unlisted = pl.int_ranges(size.fill_null(0)).list.set_difference(indices)
    padded = pl.concat_list(values, unlisted.list.eval(pl.element() * 0.0))
    order = pl.concat_list(indices, unlisted).list.eval(pl.element().arg_sort())
    return pl.when(kind == 0).then(padded.list.gather(order, null_on_oob=True)).otherwise(values)
