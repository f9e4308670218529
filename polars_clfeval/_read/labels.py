"""Columns of labels, one or several a row: their dtypes, spellings, and codings of two classes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing, suggestion
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Source, check_number_dtype, is_text

_NUMBER_OF_WORD = {"true": 1, "false": 0}


def check_label_dtype(column: Column) -> Column:
    dtype = column.dtype
    if not (is_text(dtype) or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        hint = " Class scores belong in `score`; several labels need a `truth` of Lists too."
        hint = hint if dtype.is_nested() and column.argument == "pred" else ""
        raise DataError(f"{column} is {dtype}, but labels are Boolean, whole or text.{hint}")
    return column


def check_pred_dtype(pred: Column, truth: Column, may_abstain: bool) -> Column:
    check_label_dtype(pred)
    if may_abstain and is_text(pred.dtype):  # Words of refusal make text of any labels.
        return pred
    if is_text(pred.dtype) != is_text(truth.dtype) and pl.Null not in (pred.dtype, truth.dtype):
        hint = " If it holds scores, pass it as `score=`." if pred.dtype.is_float() else ""
        raise DataError(
            f"{pred} is {pred.dtype} but the truth {truth.name!r} is {truth.dtype}, so no label "
            'could match. Cast one to the other; a stray "NA" makes a CSV reader take numbers '
            f"for text unless it is in `null_values`.{hint}"
        )
    return pred


def as_label(value: Any, dtype: pl.DataType) -> Any:
    """`value` as a label of `dtype`, or None where it does not fit."""
    value = value.item() if isinstance(value, np.generic) else value
    if is_text(dtype) or dtype == pl.Null:
        return str(value) if isinstance(value, str | int | float) else None
    number = whole_number(value)
    if number is None:
        return None
    if dtype == pl.Boolean:
        return bool(number) if number in (0, 1) else None
    return number


def whole_number(value: Any) -> int | None:
    if isinstance(value, str):
        value = _NUMBER_OF_WORD.get(value.strip().lower(), value)
    try:
        number = value if isinstance(value, int) else float(value)
        return int(number) if number == int(number) else None
    except (TypeError, ValueError, OverflowError):
        return None


def as_number(labels: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """`whole_number` for a column: text that spells no number is null."""
    if not is_text(dtype):
        return labels.cast(pl.Int8) if dtype in (pl.Boolean, pl.Null) else labels
    text = labels.cast(pl.String).str.strip_chars().str.to_lowercase()
    digits = text.replace({word: str(number) for word, number in _NUMBER_OF_WORD.items()})
    return digits.cast(pl.Float64, strict=False)


def as_labels(values: Iterable[Any], truth: Column, origin: str, hint: str = "") -> list[Any]:
    """Labels in the truth's dtype. `origin` starts the message about one that does not fit."""
    values = list(values)
    labels = [as_label(value, truth.dtype) for value in values]
    if isinstance(truth.dtype, pl.Enum):
        levels = set(truth.dtype.categories)
        labels = [label if label in levels else None for label in labels]
    elif truth.dtype.is_integer():
        labels = pl.Series(labels, dtype=truth.dtype, strict=False).to_list()
    if None in labels:
        value = values[labels.index(None)]
        if isinstance(truth.dtype, pl.Enum):
            hint = f"{suggestion(value, truth.dtype.categories)} {hint}"
        raise DataError(
            f"{origin} {value!r}, which is no label of the truth {truth.name!r} "
            f"({truth.dtype.base_type()}). {hint}".strip()
        )
    return labels


def listed_labels(values: Any, truth: Column, argument: str) -> list[Any]:
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise DataError(f"`{argument}` must list the classes in order, not be {values!r}.")
    labels = as_labels(values, truth, f"`{argument}` has")
    if not labels or len(set(labels)) < len(labels):
        raise DataError(f"`{argument}` must name each class once, but has [{listing(labels)}].")
    return labels


def loosely(label: Any) -> str:
    """What two spellings of one label have in common."""
    return normalize("NFC", str(label)).strip().casefold()


def two_class_coding(classes: Sequence[Any], dtype: pl.DataType) -> tuple[Any, Any] | None:
    """The negative and the positive label, where the classes are Boolean, 0/1 or -1/1."""
    if len(classes) > 2 or (is_text(dtype) and not classes):
        return None
    numbers: Iterable[Any] = classes
    if is_text(dtype):  # Read as the plans read them, so that the two cannot disagree.
        numbers = pl.select(as_number(pl.lit(pl.Series(classes)), dtype)).to_series()
    by_number = dict(zip(numbers, classes, strict=True))
    for negative in (0, -1):
        if len(by_number) == len(classes) and set(by_number) <= {negative, 1}:
            numbers = (negative, 1)
            if is_text(dtype) and classes[0].strip().lower() in _NUMBER_OF_WORD:
                numbers = (False, True)
            low, high = (by_number.get(number, as_label(number, dtype)) for number in numbers)
            return low, high
    return None


def comparable(labels: Column, truth: Column) -> pl.Expr:
    """Labels in a dtype that the truth and every `pred` share."""
    if is_text(truth.dtype) or truth.dtype == pl.Null:
        return labels.value.cast(pl.String)
    return as_number(labels.value, labels.dtype).cast(pl.Int128, strict=False)


def label_series(labels: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    return pl.Series("label", labels, dtype, strict=False)


def is_positive(labels: Column, truth: Column, positive: Any) -> pl.Expr:
    """Where no class is named, the positive one is 1, however it is spelt."""
    if positive is None or not (is_text(labels.dtype) and is_text(truth.dtype)):
        number = as_number(labels.value, labels.dtype)
        return number == (1 if positive is None else whole_number(positive))
    # An Enum other than the truth's may lack the label.
    text = labels.value if labels.dtype == truth.dtype else labels.value.cast(pl.String)
    return text == str(positive)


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
            labels = values.explode().drop_nulls()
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
