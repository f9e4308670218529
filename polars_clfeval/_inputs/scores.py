"""The forms that a model's scores take: one column, one per class, or an Array or List."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Column, Source, flattened, is_several
from polars_clfeval._inputs.labels import as_labels, listed_labels
from polars_clfeval._inputs.numbers import as_floats, check_number_dtype
from polars_clfeval._kernels.arrays import Array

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

    def read(self, data: pl.DataFrame, truth: Column) -> dict[Any, tuple[Column, Array]]:
        """Each class's scores, in the order given. A single score has the class None."""
        if not self.is_packed:
            labelled = zip(self.labels or [None], self.columns, strict=True)
            return {label: (c, as_floats(data[c.slot], c)) for label, c in labelled}
        column, labels = self.columns[0], self.labels
        values = data[column.slot]
        if values.is_empty():
            return dict.fromkeys(labels or [], (column, np.empty(0)))
        if isinstance(column.dtype, pl.List):
            lengths = values.list.len().unique().sort().to_list()
            if len(lengths) > 1 or lengths == [0]:
                raise DataError(
                    f"{column} has lists of lengths {lengths}; each class needs a score."
                )
            labels = _positions(column, lengths[0], labels, truth)
        table = as_floats(flattened(values), column).reshape(len(values), -1)
        return {label: (column, table[:, i]) for i, label in enumerate(labels or [])}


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


def highest(scores: dict[int, Array], n_rows: int) -> Array:
    """The class with the highest score in each row, the first on a tie."""
    winner, best = np.zeros(n_rows, np.int32), np.full(n_rows, -np.inf)
    for label, score in reversed(scores.items()):
        np.putmask(winner, score >= best, label)
        np.maximum(best, score, out=best)
    return winner
