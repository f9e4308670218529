"""Class scores as other libraries nest them, rewritten as plain Lists."""

from typing import Any

import polars as pl

from polars_clfeval._inputs.labels import as_number

_SPARK_VECTOR = ["type", "size", "indices", "values"]


def _fields(dtype: Any) -> list[str]:
    return [field.name for field in dtype.fields] if isinstance(dtype, pl.Struct) else []


def is_spark_vector(dtype: pl.DataType) -> bool:
    return _fields(dtype) == _SPARK_VECTOR


def is_labelled_score(dtype: Any) -> bool:
    """Whether it is Hugging Face's Struct of a label and its score."""
    return (
        sorted(_fields(dtype)) == ["label", "score"] and not dtype.to_schema()["label"].is_float()
    )


def dense(vector: pl.Expr) -> pl.Expr:
    """Spark's vector as a List. A sparse one, of type 0, lists only the values that are not 0."""
    kind, size, indices, values = (vector.struct.field(name) for name in _SPARK_VECTOR)
    indices = indices.cast(pl.List(pl.Int64)).fill_null([])
    unlisted = pl.int_ranges(size.fill_null(0)).list.set_difference(indices)
    padded = pl.concat_list(values, unlisted.list.eval(pl.element() * 0.0))
    order = pl.concat_list(indices, unlisted).list.eval(pl.element().arg_sort())
    return pl.when(kind == 0).then(padded.list.gather(order, null_on_oob=True)).otherwise(values)


def sort_key(names: pl.Expr, dtype: pl.DataType, as_text: bool) -> pl.Expr:
    """Names of classes in a form that sorts alike for a model's names and the truth's labels."""
    return names.cast(pl.String) if as_text else as_number(names, dtype).cast(pl.Float64)


def by_name(labelled: pl.Expr, as_text: bool) -> tuple[pl.Expr, pl.Expr]:
    """Of a List of labelled scores, the names and the scores, both in the order of the names."""
    name, score = pl.element().struct.field("label").cast(pl.String), pl.element().struct["score"]
    key = sort_key(name, pl.String(), as_text)
    return labelled.list.eval(name.sort_by(key)), labelled.list.eval(score.sort_by(key))


def position_among(names: pl.Expr, key: pl.Expr, as_text: bool) -> pl.Expr:
    """Where the name with that `sort_key` stands in a List of sorted names."""
    keys = names.list.eval(sort_key(pl.element(), pl.String(), as_text))
    key = pl.when(names.is_not_null()).then(key)  # Older polars cannot add a literal to no rows.
    is_before = pl.element() < pl.element().last()
    return pl.concat_list(keys, key).list.eval(is_before).list.sum().cast(pl.Int32)


def positions_among(names: pl.Expr, keys: pl.Expr, as_text: bool) -> pl.Expr:
    """`position_among` for a List of keys, all of which the names must include."""
    known = names.list.eval(sort_key(pl.element(), pl.String(), as_text))
    ranks = pl.concat_list(known, keys).list.eval(pl.element().rank("dense").cast(pl.Int32) - 1)
    return ranks.list.slice(names.list.len().fill_null(0))
