"""From the dtype of class scores to the `Scores` of their layout."""

from typing import Any, cast

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._read.columns import Column, Source, check_number_dtype, element_dtype, is_text
from polars_clfeval._read.labels import listed_labels
from polars_clfeval._read.list_scores import (
    ListScores,
    NumberedScores,
    is_named_score,
    labels_at_positions,
    read_named_scores,
)
from polars_clfeval._read.scores import Scores, as_floats

_SPARK_VECTOR = ["type", "size", "indices", "values"]
_NAMED_SCORES = pl.List(pl.Struct({"label": pl.String, "score": pl.Float64}))


def read_nested_scores(
    column: Column, score_labels: list[Any] | None, source: Source, truth: Column
) -> Scores:
    if is_spark_vector(column.dtype):
        column = source.converted(column, pl.List(pl.Float64), _dense(column.value))
    if _is_zero_shot(column.dtype):
        column = source.converted(column, _NAMED_SCORES, _as_named_scores(column.value))
    dtype, name = column.dtype, column.name
    if is_named_score(dtype):
        own = f"pl.col({name!r}).struct"
        raise DataError(
            f"{column} holds the top label and its score alone. Pass pred={own}['label'], "
            f"score={own}['score'] and score_of='pred', or ask the model for all scores."
        )
    if isinstance(dtype, pl.Struct):
        return read_class_columns(name, source.fields(column), source, truth)
    inner = element_dtype(dtype)
    if not (inner.is_numeric() or is_named_score(inner)):
        cure = _cure_for_nesting(cast(pl.List, dtype), truth)
        raise DataError(f"{column} is {dtype}, but must hold one number per class. {cure}")
    if isinstance(dtype, pl.Array):
        if inner.is_numeric() and dtype.size == 1 and score_labels is None:
            single = source.converted(column, inner, column.value.arr.first())
            return Scores(name, [as_floats(single, source)])
        column = source.converted(column, pl.List(inner), column.value.arr.to_list())
    if is_named_score(inner):
        return read_named_scores(column, score_labels, source, truth)
    column = as_floats(column, source)
    if isinstance(dtype, pl.Array):
        labels = labels_at_positions(column, dtype.size, score_labels, truth)
        return ListScores(name, [column], labels, is_by_position=not score_labels)
    length = source.derived(column, pl.UInt32(), column.value.list.len().cast(pl.UInt32))
    if score_labels:
        return ListScores(name, [column], score_labels, length)
    return NumberedScores(name, [column], None, length, is_by_position=True)


def read_class_columns(
    name: str, columns: dict[Any, Column], source: Source, truth: Column
) -> Scores:
    labels = listed_labels(list(columns), truth, "score")
    checked = (check_number_dtype(column, source.frame) for column in columns.values())
    return Scores(name, [as_floats(column, source) for column in checked], labels)


def _cure_for_nesting(dtype: pl.List | pl.Array, truth: Column) -> str:
    if not isinstance(dtype.inner, pl.List | pl.Array):
        return "Convert it with .cast(pl.List(pl.Float64))."
    is_batch_of_one = isinstance(dtype, pl.Array) and dtype.size == 1
    if truth.is_label_set and not is_batch_of_one:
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


def _is_zero_shot(dtype: pl.DataType) -> bool:
    """Hugging Face's has the `labels` and their `scores` as two Lists, beside the `sequence`."""
    fields = dtype.to_schema() if isinstance(dtype, pl.Struct) else {}
    return all(isinstance(fields.get(name), pl.List | pl.Array) for name in ("labels", "scores"))


def _as_named_scores(output: pl.Expr) -> pl.Expr:
    """Both Lists go end to end, as `list.eval` sees only one. Unlike lengths give a null."""
    labels = output.struct.field("labels").cast(pl.List(pl.String))
    scores = output.struct.field("scores").cast(pl.List(pl.Float64))
    halves = pl.concat_list(
        labels.list.eval(pl.struct(label=pl.element(), score=pl.lit(None, pl.Float64))),
        scores.list.eval(pl.struct(label=pl.lit(None, pl.String), score=pl.element())),
    )
    half = pl.element().len() // 2
    label, score = pl.element().struct.field("label"), pl.element().struct.field("score")
    pairs = halves.list.eval(pl.struct(label.head(half), score.tail(half)))
    return pl.when(labels.list.len() == scores.list.len()).then(pairs)
