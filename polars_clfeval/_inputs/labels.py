"""Which classes there are, which is positive, and which labels are too doubtful to accept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing, rows, suggestion
from polars_clfeval._inputs.columns import Column, is_text
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.encoding import encode

# How files spell a missing value. Taken for a class, these would quietly count as negatives.
MISSING_SPELLINGS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"})
_NUMBER_OF_WORD = {"true": 1, "false": 0}


def check_label_dtype(column: Column) -> Column:
    dtype = column.dtype
    if not (is_text(dtype) or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        hint = " Class scores belong in `score`." if dtype.is_nested() else ""
        raise DataError(f"{column} is {dtype}, but labels are Boolean, whole or text.{hint}")
    return column


def check_pred_dtype(pred: Column, truth: Column) -> Column:
    check_label_dtype(pred)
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
    number = _whole_number(value)
    if number is None:
        return None
    if dtype == pl.Boolean:
        return bool(number) if number in (0, 1) else None
    return number


def _whole_number(value: Any) -> int | None:
    if isinstance(value, str):
        value = _NUMBER_OF_WORD.get(value.strip().lower(), value)
    try:
        number = value if isinstance(value, int) else float(value)
        return int(number) if number == int(number) else None
    except (TypeError, ValueError, OverflowError):
        return None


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


@dataclass(frozen=True)
class LabelColumn:
    """A checked column of labels: its distinct ones, and each row's position among them."""

    column: Column
    labels: list[Any]
    codes: Array

    @classmethod
    def read(cls, values: pl.Series, column: Column, truth: Column) -> "LabelColumn":
        if values.dtype.is_decimal():
            values = values.cast(pl.Float64)
        if values.dtype.is_float():
            odd = values.filter((values != values.floor()) | values.is_infinite())
            if len(odd):
                hint = " If they are scores, pass them as `score=`." if column is not truth else ""
                raise DataError(f"{column} has fractional values such as {odd[0]!r}.{hint}")
        levels, codes = encode(values)
        if column is truth and not values.dtype.is_float():
            return cls(column, levels.to_list(), codes)
        return cls(column, as_labels(levels, truth, f"{column} has"), codes)

    def n_rows(self, label: Any, multiplicity: Array | None) -> str:
        has_label = self.codes == self.labels.index(label)
        return rows(int((has_label if multiplicity is None else multiplicity[has_label]).sum()))

    def positions(self, position_of: dict[Any, int]) -> Array:
        positions = [position_of[label] for label in self.labels]
        if positions == list(range(len(positions))):
            return self.codes
        return np.array(positions, np.int8 if len(position_of) < 128 else np.int32)[self.codes]


def find_classes(
    columns: Sequence[LabelColumn],
    scored: Sequence[Any],
    listed: list[Any] | None,
    positive: Any,
    multiplicity: Array | None,
) -> list[Any]:
    """The classes in order. `columns` starts with the truth; `scored` have score columns."""
    if listed is not None:
        known = set(listed)
        for column in columns:
            for label in (label for label in column.labels if label not in known):
                raise DataError(
                    f"{column.column} has {label!r} in {column.n_rows(label, multiplicity)}, "
                    f"which is not in `labels`. {suggestion(label, listed)}"
                )
        return listed
    found_in = {label: column for column in reversed(columns) for label in column.labels}
    classes = sorted({*found_in, *scored})
    if is_text(columns[0].column.dtype):
        _check_spellings(classes, found_in, {*scored, positive}, multiplicity)
    elif any(column.column.dtype == pl.Boolean for column in columns):
        for label in (label for label in found_in if label not in (0, 1)):
            raise DataError(
                f"{found_in[label].column} has {label!r}, which a Boolean label cannot match. "
                "Compare that column with its positive class, or pass `labels=`."
            )
    return classes


def _check_spellings(
    classes: list[str],
    found_in: dict[str, LabelColumn],
    named: set[Any],
    multiplicity: Array | None,
) -> None:
    def described(label: str) -> str:
        if (column := found_in.get(label)) is None:
            return f"{label!r} (a class of `score`)"
        return f"{label!r} ({column.n_rows(label, multiplicity)} of {column.column.name!r})"

    declared = [
        set(dtype.categories)
        for dtype in {column.column.dtype for column in found_in.values()}
        if isinstance(dtype, pl.Enum)
    ]
    first_spelling: dict[str, str] = {}
    for label in classes:
        if label.strip() in MISSING_SPELLINGS and label not in named:
            raise DataError(
                f"The label {described(label)} looks like a missing value. Make it null (a CSV "
                "reader's `null_values` does) and pass missing='drop', or list it in `labels=`."
            )
        other = first_spelling.setdefault(loosely(label), label)
        if other != label and not any({label, other} <= levels for levels in declared):
            raise DataError(
                f"The labels {described(other)} and {described(label)} differ only by case or "
                "outer spaces. Clean them with .str.strip_chars().str.to_lowercase(), or list "
                "both in `labels=` if they are different classes."
            )


def loosely(label: Any) -> str:
    """What two spellings of one label have in common."""
    return normalize("NFC", str(label)).strip().casefold()


def two_class_coding(classes: Sequence[Any], dtype: pl.DataType) -> tuple[Any, Any] | None:
    """The negative and the positive label, where the classes are Boolean, 0/1 or -1/1."""
    if len(classes) > 2 or (is_text(dtype) and not classes):
        return None
    by_number = {_whole_number(label): label for label in classes}
    for negative in (0, -1):
        if len(by_number) == len(classes) and set(by_number) <= {negative, 1}:
            numbers = (negative, 1)
            if is_text(dtype) and classes[0].strip().lower() in _NUMBER_OF_WORD:
                numbers = (False, True)
            low, high = (by_number.get(number, as_label(number, dtype)) for number in numbers)
            return low, high
    return None


def label_series(labels: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    return pl.Series("label", labels, dtype, strict=False)
