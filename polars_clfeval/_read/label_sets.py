"""Columns that give a row several labels: a List of them, or an Array of indicators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import (
    Column,
    Source,
    as_list,
    check_number_dtype,
    element_dtype,
    has_gap,
    is_text,
)
from polars_clfeval._read.labels import check_label_dtype, label_series, listed_labels


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelSetColumn(Column):
    """`dtype` is that of one label."""

    is_label_set: ClassVar[bool] = True
    # The column's own dtype, where it is an Array of indicators.
    array: pl.DataType | None = None

    def each(self, of_label: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        lists = self.value
        if self.indicated is not None:
            labels = label_series(self.indicated, self.dtype)
            is_held = pl.element().cast(pl.Float32) == 1
            label = pl.element().replace_strict(range(len(labels)), labels, return_dtype=self.dtype)
            lists = lists.arr.to_list().list.eval(is_held.arg_true()).list.eval(label)
        return lists.list.eval(of_label(pl.element()))

    def any(self, holds: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        return self.each(holds).list.any()

    def first(self, of_label: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        return self.each(of_label).list.drop_nulls().list.first()

    @property
    def is_gap(self) -> pl.Expr:
        return has_gap(self.value, self.array or pl.List(self.dtype))

    @property
    def is_null(self) -> pl.Expr:
        """Indicators that were packed are null one by one."""
        if self.indicated is None:
            return self.value.is_null()
        return (self.value.arr.to_list().list.drop_nulls().list.len() == 0).fill_null(True)

    def flattened(self, values: pl.Series) -> tuple[Array, pl.Series]:
        """The row of each label held, and that label or the position of its indicator."""
        if self.indicated is None:
            lengths = values.list.len().cast(pl.Int64).to_numpy()
            labels = values.explode()
            if labels.dtype.is_numeric():
                self._refuse_indicators(lengths, labels)
            return np.arange(len(values), dtype=np.uint32).repeat(lengths), labels
        flat = values.explode()
        self._check_indicators(flat)
        held = flat.cast(pl.Boolean).arg_true().cast(pl.Int64).to_numpy()
        row, position = np.divmod(held, len(self.indicated))
        return row, pl.Series(position)

    def _check_indicators(self, flat: pl.Series) -> None:
        if not flat.dtype.is_numeric():
            return
        if flat.dtype.is_integer() and {flat.min(), flat.max()} <= {0, 1}:
            return
        if len(odd := flat.filter((flat != 0) & (flat != 1))):
            cure = "If it lists labels, convert it with .arr.to_list()." if self.is_stored else ""
            cure = "Scores belong in `score=`." if 0 < odd[0] < 1 else cure
            raise DataError(f"{self} has {odd[0]:g}, but indicators are 0 or 1. {cure}".strip())

    def _refuse_indicators(self, lengths: Array, labels: pl.Series) -> None:
        width = int(lengths.max(initial=0))
        if width < 2 or lengths.min() < width or not {labels.min(), labels.max()} <= {0, 1}:
            return
        if width > 2 or (labels.gather_every(2) == labels.gather_every(2, 1)).any():
            raise DataError(
                f"{self} holds lists of {width} zeros and ones, which look like indicators, but a "
                f"List names the labels of its row. Convert it with .list.to_array({width})."
            )


def read_label_sets(
    column: Column, source: Source, score_labels: Any, truth: Column | None
) -> LabelSetColumn:
    """A nested column as the truth, or given that, as a model's predictions."""
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        return read_indicators(column.name, source.fields(column), source, truth)
    inner = element_dtype(dtype)
    check_label_dtype(replace(column, dtype=inner))
    if isinstance(dtype, pl.Array) and not is_text(inner):
        names = list(range(dtype.size)) if score_labels is None else score_labels
        found = _named(column, names, "score_labels", truth)
        if (n := len(found.indicated or [])) != dtype.size:
            raise DataError(
                f"{column} has {dtype.size} indicators a row, but `score_labels` has {n}."
            )
        return found
    if inner == pl.Boolean:
        raise DataError(
            f"{column} holds lists of Booleans, but a List names the labels of its row. "
            "For indicators, convert it with .list.to_array(width)."
        )
    if inner == pl.Null or isinstance(dtype, pl.Array):
        inner = inner if inner != pl.Null else truth.dtype if truth else pl.String()
        column = source.derived(column, dtype, as_list(column.value, dtype).cast(pl.List(inner)))
    return LabelSetColumn(**vars(replace(column, dtype=inner)))


def read_indicators(
    name: str, columns: dict[Any, Column], source: Source, truth: Column | None
) -> LabelSetColumn:
    if not columns:
        raise DataError(f"`{name}` is empty. Give it an indicator per label: {{label: column}}.")
    dtypes = {check_number_dtype(column, source.frame).dtype for column in columns.values()}
    inner = pl.Boolean if dtypes == {pl.Boolean()} else pl.Float32
    packed = pl.concat_arr([column.value.cast(inner) for column in columns.values()])
    like = replace(next(iter(columns.values())), name=name)
    array = source.derived(like, pl.Array(inner, len(columns)), packed)
    return _named(array, list(columns), like.argument, truth)


def _named(column: Column, names: Any, argument: str, truth: Column | None) -> LabelSetColumn:
    """Without a truth to follow, the names set the dtype of the labels."""
    dtype = truth.dtype if truth else pl.String()
    if not truth and not isinstance(names, str | set):
        names = list(names)
        is_whole = all(isinstance(name, int | np.integer) for name in names)
        dtype = pl.Int64() if is_whole else dtype
    one = replace(column, dtype=dtype)
    indicated = listed_labels(names, truth or one, argument)
    if truth:
        check_same_labels(truth, indicated, column)
    return LabelSetColumn(**vars(replace(one, indicated=indicated)), array=column.dtype)


def check_same_labels(truth: Column, labels: list[Any], whose: Any) -> None:
    """Indicators say nothing of a label that they lack, so all must cover the same ones."""
    indicated = truth.indicated
    if indicated and (odd := sorted({*labels} ^ {*indicated})):
        raise DataError(
            f"{whose} covers {len(labels)} labels and the truth {truth.name!r} has "
            f"{len(indicated)} indicators; only one of them has {listing(odd)}. "
            "Give both the same labels."
        )
