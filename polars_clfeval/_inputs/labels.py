"""Labels as values: their dtypes, their spellings, and the codings of two classes."""

from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing, suggestion
from polars_clfeval._inputs.columns import Column, is_text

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
