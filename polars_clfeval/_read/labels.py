"""Labels: their dtypes, their conversion to the truth's, and the codings of two classes."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing, suggestion
from polars_clfeval._read.columns import Column, Source, has_gap, is_text

Label: TypeAlias = bool | int | float | str
Labels: TypeAlias = Iterable[Label]

NUMBER_OF_WORD = {"true": 1, "false": 0}
# Two classes are coded where they read as 1 and one of these.
NEGATIVE_CODES = (0, -1)


def check_label_dtype(column: Column) -> Column:
    dtype = column.dtype
    if not (is_text(dtype) or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        hint = " Class scores belong in `score`; several labels need a `truth` of Lists too."
        hint = hint if dtype.is_nested() and column.argument == "pred" else ""
        raise DataError(f"{column} is {dtype}, but labels are Boolean, whole or text.{hint}")
    return column


def check_pred_dtype(pred: Column, truth: Column, may_abstain: bool) -> None:
    check_label_dtype(pred)
    if may_abstain and is_text(pred.dtype):  # Words of refusal make text of any labels.
        return
    if is_text(pred.dtype) != is_text(truth.dtype) and pl.Null not in (pred.dtype, truth.dtype):
        hint = " If it holds scores, pass it as `score=`." if pred.dtype.is_float() else ""
        raise DataError(
            f"{pred} is {pred.dtype} but the truth {truth.name!r} is {truth.dtype}, so no label "
            'could match. Cast one to the other; a stray "NA" makes a CSV reader take numbers '
            f"for text unless it is in `null_values`.{hint}"
        )


def as_label(value: Any, dtype: pl.DataType) -> Any:
    """`value` as a label of `dtype`, or None where it does not fit."""
    value = value.item() if isinstance(value, np.generic) else value
    if is_text(dtype):
        return str(value) if isinstance(value, str | int | float) else None
    number = whole_number(value)
    if number is None:
        return None
    if dtype == pl.Boolean:
        return bool(number) if number in (0, 1) else None
    return number


def whole_number(value: Any) -> int | None:
    if isinstance(value, str):
        value = NUMBER_OF_WORD.get(value.strip().lower(), value)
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
    digits = text.replace({word: str(number) for word, number in NUMBER_OF_WORD.items()})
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
        raise DataError(_no_label_message(origin, values[labels.index(None)], truth, hint))
    return labels


def _no_label_message(origin: str, value: Any, truth: Column, hint: str) -> str:
    if isinstance(truth.dtype, pl.Enum):
        hint = f"{suggestion(value, truth.dtype.categories)} {hint}"
    return (
        f"{origin} {value!r}, which is no label of the truth {truth.name!r} "
        f"({truth.dtype.base_type()}). {hint}".strip()
    )


def listed_labels(values: Any, truth: Column, argument: str) -> list[Any]:
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise DataError(f"`{argument}` must list the classes in order, not be {values!r}.")
    values, hint = list(values), ""
    if not is_text(truth.dtype) and all(isinstance(value, str) for value in values):
        names = ", ".join(f"{code}: {str(name)!r}" for code, name in enumerate(values[:4]))
        hint = (
            "If it holds codes for these names, give it and any `pred` the names. For codes that "
            "start at 0, that is "
            f"pl.col({truth.name!r}).replace_strict({{{names}{', ...' * (len(values) > 4)}}})."
        )
    labels = as_labels(values, truth, f"`{argument}` has", hint)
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
    for negative in NEGATIVE_CODES:
        if len(by_number) == len(classes) and set(by_number) <= {negative, 1}:
            numbers = (negative, 1)
            if is_text(dtype) and classes[0].strip().lower() in NUMBER_OF_WORD:
                numbers = (False, True)
            low, high = (by_number.get(number, as_label(number, dtype)) for number in numbers)
            return low, high
    return None


def label_series(labels: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    return pl.Series("label", labels, dtype, strict=False)


def label_list(labels: Sequence[Any], dtype: pl.DataType) -> pl.Expr:
    return pl.lit(label_series(labels, dtype)).implode()


def label_literal(label: Any, dtype: pl.DataType) -> pl.Expr:
    return pl.lit(label_series([label], dtype)).first()


def is_positive(labels: pl.Expr, dtype: pl.DataType, positive: Any) -> pl.Expr:
    """Where no class is named, the positive one is 1, however it is spelt."""
    if positive is not None and is_text(dtype):
        return labels == pl.lit(positive)
    return as_number(labels, dtype) == (1 if positive is None else int(positive))


def in_dtype(labels: pl.Expr, dtype: pl.DataType, target: pl.DataType) -> pl.Expr:
    """`as_label` for a column: null where a value has no place in `target`."""
    if is_text(target):
        return labels.cast(pl.String).cast(target, strict=False)
    number = as_number(labels, dtype)
    if target == pl.Boolean:
        return pl.when((number == 0) | (number == 1)).then(number == 1)
    if _may_be_fractional(dtype) or is_text(dtype):
        number = pl.when(number.cast(pl.Float64) % 1 == 0).then(number)
    return number.cast(target, strict=False)


def _may_be_fractional(dtype: pl.DataType) -> bool:
    return dtype.is_float() or dtype.is_decimal()


def as_truths_labels(column: Column, truth: Column, source: Source) -> Column:
    """The column in the truth's dtype. A check refuses any value that is no such label."""
    dtype = column.dtype
    if dtype == truth.dtype and not _may_be_fractional(dtype):
        return column

    def converted(labels: pl.Expr) -> pl.Expr:
        return in_dtype(labels, dtype, truth.dtype)

    def misfit(labels: pl.Expr) -> pl.Expr:
        shown = labels.cast(pl.String) if is_text(dtype) else labels
        shown = shown.cast(pl.Float64) if _may_be_fractional(dtype) else shown
        return pl.when(converted(labels).is_null(), ~has_gap(labels, dtype)).then(shown)

    def message(value: Any) -> str:
        if isinstance(value, float) and not value.is_integer():
            hint = "" if column is truth else " If they are scores, pass them as `score=`."
            return f"{column} has fractional values such as {value!r}.{hint}"
        hint = "If it is a refusal, list it in `abstain=`." if is_text(dtype) else ""
        return _no_label_message(f"{column} has", value, truth, hint)

    lost = None if dtype == pl.Null else column.first(misfit)
    refusing = column if lost is None else source.refusing(column, lost, message)
    return source.converted(refusing, truth.dtype, column.each(converted))


def averaged_labels(given: Any, truth: Column) -> list[Any] | None:
    """Read `average_over`."""
    if given is None:
        return None
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return listed_labels([given] if is_one else list(given), truth, "average_over")
