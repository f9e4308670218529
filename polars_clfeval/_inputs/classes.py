"""Which classes a frame has, which is positive, and which labels are too doubtful to accept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, listing, rows, suggestion
from polars_clfeval._inputs.columns import Column, is_text
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import as_labels, loosely, two_class_coding
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import ROWS
from polars_clfeval._kernels.arrays import Array, group_sum
from polars_clfeval._kernels.encoding import encode

# How files spell a missing value. Taken for a class, these would quietly count as negatives.
MISSING_SPELLINGS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"})


@dataclass(frozen=True)
class LabelColumn:
    """A checked column of labels: its distinct ones, and each row's position among them."""

    column: Column
    labels: list[Any]
    codes: Array
    # How many of the frame's rows each of these stands for, where they are cells.
    multiplicity: pl.Series | None
    # Where rows hold several labels, `codes` has one for each, and this is its row.
    row: Array | None = None

    @classmethod
    def read(cls, data: pl.DataFrame, column: Column, truth: Column) -> "LabelColumn":
        values, row = data[column.slot], None
        multiplicity = data.get_column(ROWS, default=None)
        if isinstance(column, LabelSet):
            row, values = column.flattened(values)
            if column.indicated:
                return cls(column, column.indicated, values.to_numpy(), multiplicity, row)
        if values.dtype.is_decimal():
            values = values.cast(pl.Float64)
        if values.dtype.is_float():
            for odd in values.filter(is_fractional(values)).head(1):
                raise DataError(fractional(column, odd))
        levels, codes = encode(values)
        is_as_written = column is truth and not values.dtype.is_float()
        hint = "If it is a refusal, list it in `abstain=`." if is_text(values.dtype) else ""
        labels = (
            levels.to_list() if is_as_written else as_labels(levels, truth, f"{column} has", hint)
        )
        return cls(column, labels, codes, multiplicity, row)

    def n_rows(self, label: Any) -> str:
        has_label = self.codes == self.labels.index(label)
        own = np.flatnonzero(has_label) if self.row is None else np.unique(self.row[has_label])
        return rows(len(own) if self.multiplicity is None else int(self.multiplicity[own].sum()))

    def commonest(self, among: list[Any]) -> Any:
        amounts = None if self.multiplicity is None else self.multiplicity.to_numpy()
        sizes = dict(
            zip(self.labels, group_sum(self.codes, len(self.labels), amounts), strict=True)
        )
        return max(among, key=sizes.__getitem__)

    def positions(self, position_of: dict[Any, int]) -> Array:
        """Each row's position among all classes."""
        positions = [position_of[label] for label in self.labels]
        if positions == list(range(len(positions))):
            return self.codes
        return np.array(positions, np.int8 if len(position_of) < 128 else np.int32)[self.codes]


def is_fractional(labels: Any) -> Any:
    return (labels != labels.floor()) | labels.is_infinite()


def fractional(column: Column, value: float) -> str:
    hint = "" if column.argument == "truth" else " If they are scores, pass them as `score=`."
    return f"{column} has fractional values such as {value!r}.{hint}"


def find_classes(
    columns: Sequence[LabelColumn], scored: Sequence[Any], request: Request
) -> list[Any]:
    """The classes in order. `columns` starts with the truth; `scored` have score columns."""
    _check_refusals(columns, request.abstain or [])
    if (listed := request.labels) is not None:
        known = set(listed)
        for column in columns:
            for label in (label for label in column.labels if label not in known):
                raise DataError(
                    f"{column.column} has {label!r} in {column.n_rows(label)}, "
                    f"which is not in `labels`. {suggestion(label, listed)}"
                )
        return listed
    found_in = {label: column for column in reversed(columns) for label in column.labels}
    classes = sorted({*found_in, *scored})
    if order := order_of_pred(classes, request):
        classes.sort(key=order.__getitem__)
    if is_text(columns[0].column.dtype):
        _check_spellings(classes, found_in, {*scored, request.positive}, request.is_multilabel)
    elif any(column.column.dtype == pl.Boolean for column in columns):
        for label in (label for label in found_in if label not in (0, 1)):
            raise DataError(
                f"{found_in[label].column} has {label!r}, which a Boolean label cannot match. "
                "Compare that column with its positive class, or pass `labels=`."
            )
    return classes


def check_averaged(classes: list[Any], request: Request) -> None:
    for label in (label for label in request.average_over or [] if label not in classes):
        raise DataError(
            f"`average_over` has {label!r}, which is not among the classes. "
            f"{suggestion(label, classes)} If these rows merely lack it, list it in `labels=`."
        )


def _check_refusals(columns: Sequence[LabelColumn], abstain: list[Any]) -> None:
    """Another spelling of a refusal would quietly count as a wrong answer."""
    (truth, *preds), refusals = columns, {loosely(v): v for v in abstain if isinstance(v, str)}
    for pred in preds if refusals else []:
        for label in sorted({*pred.labels} - {*truth.labels}):
            if loosely(label) in refusals:
                raise DataError(
                    f"{pred.column} has {label!r} in {pred.n_rows(label)}, which differs from "
                    f"{refusals[loosely(label)]!r} in `abstain` only by case or outer spaces. List "
                    "it there too, or clean it with .str.strip_chars().str.to_lowercase()."
                )


def order_of_pred(classes: list[Any], request: Request) -> dict[Any, int] | None:
    """The levels of an Enum on `pred`, where it holds all classes and nothing else orders them."""
    dtypes = (column.dtype for column in request.label_columns if request.labels is None)
    for dtype in (dtype for dtype in dtypes if isinstance(dtype, pl.Enum)):
        levels = {label: i for i, label in enumerate(dtype.categories)}
        if levels.keys() >= set(classes):
            return levels
    return None


def _mapping(classes: list[Any], request: Request) -> str:
    """A dict to paste, if the models look like one model's column per class."""
    names = [scores.name for scores in request.scores]
    if len(names) != len(classes):
        return "Pass `positive=`, or a score per class: {label: column}."
    by_ending = [[n for n in names if loosely(n).endswith(loosely(label))] for label in classes]
    matched = [min(own, key=len) for own in by_ending if own]
    mapping = dict(zip(classes, matched if len({*matched}) == len(names) else names, strict=True))
    return f"If these columns are one model's classes, pass score={mapping!r}; else `positive=`."


def leaving_out(label: str, found_in: LabelColumn) -> str:
    """The cure for a label that stands for none. A row without labels is a row all the same."""
    if isinstance(found_in.column, LabelSet):
        return f"If it means no label, remove it with .list.filter(pl.element() != {label!r})"
    if found_in.column.argument == "pred":
        return f"If the model gave no answer there, list it in abstain=[{label!r}]"
    return "Make it null (a CSV reader's `null_values` does) and pass missing='drop'"


def _check_spellings(
    classes: list[str], found_in: dict[str, LabelColumn], named: set[Any], is_multilabel: bool
) -> None:
    def described(label: str) -> str:
        if (column := found_in.get(label)) is None:
            return f"{label!r} (a class of `score`)"
        return f"{label!r} ({column.n_rows(label)} of {column.column.name!r})"

    declared = [
        set(dtype.categories)
        for dtype in {column.column.dtype for column in found_in.values()}
        if isinstance(dtype, pl.Enum)
    ]
    cleaning = ".str.strip_chars().str.to_lowercase()"
    cleaning = f".list.eval(pl.element(){cleaning})" if is_multilabel else cleaning
    first_spelling: dict[str, str] = {}
    for label in classes:
        if label.strip() in MISSING_SPELLINGS and label not in named:
            raise DataError(
                f"The label {described(label)} looks like a missing value. "
                f"{leaving_out(label, found_in[label])}, or list it in `labels=`."
            )
        other = first_spelling.setdefault(loosely(label), label)
        if other != label and not any({label, other} <= levels for levels in declared):
            raise DataError(
                f"The labels {described(other)} and {described(label)} differ only by case or "
                f"outer spaces. Clean them with {cleaning}, or list both in `labels=` if they are "
                "different classes."
            )


def with_positive(
    classes: list[Any], request: Request, has_single_score: bool
) -> tuple[list[Any], int | None]:
    """Find the positive class, and add it or its opposite where the data lacks them."""
    dtype, positive = request.truth.dtype, request.positive
    coding = None if request.is_multilabel else two_class_coding(classes, dtype)
    if positive is None and coding is not None:
        positive = coding[1]
    if positive is None:
        if has_single_score and not classes:
            return [None, None], 0
        if has_single_score:
            hint = " If it is the confidence in `pred`, pass score_of='pred'."
            raise DataError(
                f"A single score needs a positive class, and {request.truth.name!r} has the labels "
                f"{listing(classes)}. {_mapping(classes, request)}"
                + hint
                * (request.has_pred and not request.is_multilabel)
            )
        return classes, None
    if positive not in classes:
        if len(classes) > 1 or any(loosely(positive) == loosely(label) for label in classes):
            raise DataError(
                f"`positive` is {positive!r}, which is not among the labels of "
                f"{request.truth.name!r}. {suggestion(positive, classes)}"
            )
        # Left out of the list of classes, it is still the one that "binary" reports.
        if request.positive is None and not has_single_score:
            return classes, len(classes)
        classes = sorted([*classes, positive])
    is_cut = has_single_score or request.threshold is not None
    if len(classes) == 1 and is_cut and not request.is_multilabel:
        coding = two_class_coding(classes, dtype)
        classes = list(coding) if coding else [*classes, None]
    return classes, classes.index(positive)
