"""Several labels per row: a List of those that it holds, or an indicator for each label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._compat import EXPLODE
from polars_clfeval._errors import DataError, listing
from polars_clfeval._inputs.columns import Column, Source, is_text
from polars_clfeval._inputs.labels import check_label_dtype, listed_labels
from polars_clfeval._inputs.numbers import check_number_dtype


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelSetColumn(Column):
    """`dtype` is that of one label, and `container` that of the column."""

    container: pl.List | pl.Array
    # The label of each indicator, where the column is an Array of those.
    indicated: list[Any] | None = None

    @property
    def as_stored(self) -> Column:
        return replace(self, dtype=self.container)

    def each(self, of_label: Callable[[Column], pl.Expr]) -> pl.Expr:
        lists = self.value
        if self.indicated is not None:
            labels = pl.Series(self.indicated, dtype=self.dtype)
            positions = lists.arr.to_list().list.eval(
                (pl.element().cast(pl.Float32) == 1).arg_true()
            )
            lists = positions.list.eval(
                pl.element().replace_strict(range(len(labels)), labels, return_dtype=self.dtype)
            )
        one = Column(self.name, self.argument, self.dtype, self.expr, self.role, pl.element())
        return lists.list.eval(of_label(one))

    def any(self, holds: Callable[[Column], pl.Expr]) -> pl.Expr:
        return self.each(holds).list.any()

    def flattened(self, values: pl.Series) -> tuple[Array, pl.Series]:
        """The row of each label held, and that label or the position of its indicator."""
        if self.indicated is None:
            lengths = values.list.len().cast(pl.Int64).to_numpy()
            labels = values.explode(**EXPLODE).drop_nulls()
            if labels.dtype.is_numeric():
                self._refuse_indicators(lengths, labels)
            return np.arange(len(values), dtype=np.uint32).repeat(lengths), labels
        flat = values.reshape((-1,)) if len(values) else pl.Series(dtype=pl.Boolean)
        if not (
            flat.dtype == pl.Boolean
            or (flat.dtype.is_integer() and {flat.min(), flat.max()} <= {0, 1})
        ):
            for odd in flat.filter((flat != 0) & (flat != 1)).head(1):
                cure = (
                    "If it lists labels, convert it with .arr.to_list()." if self.is_stored else ""
                )
                cure = "Scores belong in `score=`." if 0 < odd < 1 else cure
                raise DataError(f"{self} has {odd:g}, but indicators are 0 or 1. {cure}".strip())
        row, position = np.divmod(
            flat.cast(pl.Boolean).arg_true().cast(pl.Int64).to_numpy(), len(self.indicated)
        )
        return row, pl.Series(position)

    def _refuse_indicators(self, lengths: Array, labels: pl.Series) -> None:
        width = int(lengths.max(initial=0))
        if (
            width < 2
            or lengths.min() < width
            or labels.max() not in (0, 1)
            or labels.min() not in (0, 1)
        ):
            return
        if width > 2 or (labels.gather_every(2) == labels.gather_every(2, 1)).any():
            raise DataError(
                f"{self} holds lists of {width} zeros and ones, which look like indicators, but a "
                f"List names the labels of its row. Convert it with .list.to_array({width})."
            )


def parse_labels(
    given: Any, source: Source, argument: str, score_labels: Any, truth: Column | None = None
) -> list[Column]:
    """The truth, or given that, the predictions of each model."""
    if isinstance(given, Mapping):
        columns = [source.one(column, argument) for column in given.values()]
        return [_indicators(argument, list(given), columns, source, truth)]
    if isinstance(given, list | tuple) and any(isinstance(each, Mapping) for each in given):
        raise DataError(
            "Several models need names, and a dict has none. Pass a Struct per model: "
            "pl.struct(cat='is_cat', dog='is_dog').alias('new')."
        )
    if truth is None and isinstance(given, list | tuple):
        raise DataError("`truth` is one column. For an indicator per label, pass {label: column}.")
    columns = source.many(given, argument) if truth else [source.one(given, argument)]
    if truth and not isinstance(truth, LabelSetColumn):
        return columns
    return [_as_given(column, source, score_labels, truth) for column in columns]


def check_same_labels(truth: Column, labels: list[Any], whose: Any) -> None:
    """Indicators say nothing of a label that they lack, so all must cover the same ones."""
    indicated = truth.indicated if isinstance(truth, LabelSetColumn) else None
    if indicated and (odd := sorted({*labels} ^ {*indicated})):
        raise DataError(
            f"{whose} covers {len(labels)} labels and the truth {truth.name!r} has "
            f"{len(indicated)} indicators; only one of them has {listing(odd)}. "
            "Give both the same labels."
        )


def _as_given(column: Column, source: Source, score_labels: Any, truth: Column | None) -> Column:
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        fields = [
            source.derive(f"{column.name}.{name}", column.argument, inner, column.expr.struct[i])
            for i, (name, inner) in enumerate(pl.Schema(dtype.to_schema()).items())
        ]
        return _indicators(column.name, [f.name for f in dtype.fields], fields, source, truth)
    if not isinstance(dtype, pl.List | pl.Array):
        return column
    inner: Any = dtype.inner
    check_label_dtype(replace(column, dtype=inner))
    if isinstance(dtype, pl.Array) and not is_text(inner):
        names = list(range(dtype.size)) if score_labels is None else score_labels
        found = _named(column, names, "score_labels", truth)
        if len(found.indicated or []) != dtype.size:
            raise DataError(
                f"{column} has {dtype.size} indicators a row, but `score_labels` has "
                f"{len(found.indicated or [])}."
            )
        return found
    if inner == pl.Boolean:
        raise DataError(
            f"{column} holds lists of Booleans, but a List names the labels of its row. "
            "For indicators, convert it with .list.to_array(width)."
        )
    if inner == pl.Null or isinstance(dtype, pl.Array):
        inner = inner if inner != pl.Null else truth.dtype if truth else pl.String()
        lists = column.expr.arr.to_list() if isinstance(dtype, pl.Array) else column.expr
        column = replace(column, expr=lists.cast(pl.List(inner)), is_stored=False)
    return LabelSetColumn(**vars(replace(column, dtype=inner)), container=pl.List(inner))


def _indicators(
    name: str, labels: list[Any], columns: list[Column], source: Source, truth: Column | None
) -> Column:
    if not columns:
        raise DataError(f"`{name}` is empty. Give it an indicator per label: {{label: column}}.")
    dtypes = {check_number_dtype(column, source.frame).dtype for column in columns}
    inner = pl.Boolean if dtypes == {pl.Boolean()} else pl.Float32
    packed = pl.concat_arr([column.expr.cast(inner) for column in columns])
    argument = columns[0].argument
    column = source.derive(name, argument, pl.Array(inner, len(columns)), packed)
    return _named(column, labels, argument, truth)


def _named(column: Column, names: Any, argument: str, truth: Column | None) -> LabelSetColumn:
    """Without a truth to follow, the names set the dtype of the labels."""
    dtype = truth.dtype if truth else pl.String()
    if not truth and not isinstance(names, str) and not isinstance(names, set):
        names = list(names)
        is_whole = all(isinstance(name, int | np.integer) for name in names)
        dtype = pl.Int64() if is_whole else dtype
    one = replace(column, dtype=dtype)
    indicated = listed_labels(names, truth or one, argument)
    container: Any = column.dtype
    if truth:
        check_same_labels(truth, indicated, column)
    return LabelSetColumn(**vars(one), container=container, indicated=indicated)
