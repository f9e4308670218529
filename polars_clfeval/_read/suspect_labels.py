"""A column of labels as codes, and the labels that are refused or warned of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode
from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._errors import DataError, listing, rows
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, is_text
from polars_clfeval._read.labels import LabelSetColumn, as_labels, loosely
from polars_clfeval._read.rows import ROWS, Request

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
        values, row = data[column.role], None
        multiplicity = data.get_column(ROWS, default=None)
        if isinstance(column, LabelSetColumn):
            row, values = column.flattened(values)
            if column.indicated:
                return cls(column, column.indicated, values.to_numpy(), multiplicity, row)
        if values.dtype.is_decimal():
            values = values.cast(pl.Float64)
        if values.dtype.is_float():
            for odd in values.filter(is_fractional(values)).head(1):
                raise DataError(fractional_message(column, odd))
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

    def recoded(self, position_of: dict[Any, int]) -> Array:
        """`codes` as positions among all classes."""
        positions = [position_of[label] for label in self.labels]
        if positions == list(range(len(positions))):
            return self.codes
        return np.array(positions, np.int8 if len(position_of) < 128 else np.int32)[self.codes]


def is_fractional(labels: Any) -> Any:
    return (labels != labels.floor()) | labels.is_infinite()


def fractional_message(column: Column, value: float) -> str:
    hint = "" if column.argument == "truth" else " If they are scores, pass them as `score=`."
    return f"{column} has fractional values such as {value!r}.{hint}"


def leaving_out(label: str, found_in: LabelColumn) -> str:
    """The cure for a label that stands for none. A row without labels is a row all the same."""
    if isinstance(found_in.column, LabelSetColumn):
        return f"If it means no label, remove it with .list.filter(pl.element() != {label!r})"
    if found_in.column.argument == "pred":
        return f"If the model gave no answer there, list it in abstain=[{label!r}]"
    return "Make it null (a CSV reader's `null_values` does) and pass missing='drop'"


def check_refusals(columns: Sequence[LabelColumn], abstain: list[Any]) -> None:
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


def check_spellings(
    classes: list[str], found_in: dict[str, LabelColumn], named: set[Any], truth: Column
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
    cleaning = (
        f".list.eval(pl.element(){cleaning})" if truth.as_stored.dtype.is_nested() else cleaning
    )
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


# Beside those that are refused: how databases, pandas and spreadsheets write a missing value.
SUSPECT_SPELLINGS = {spelling.casefold() for spelling in MISSING_SPELLINGS} | {
    *("none", "<na>", "<null>", "(null)", "nat", "\\n", "#n/a n/a", "#na", "-nan"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}


_YES_AND_NO = [{"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}]


_SETTLE = "If that is meant, list every class in `labels=`."


def warn_of_labels(columns: Sequence[LabelColumn], named: set[Any], request: Request) -> None:
    """`columns` starts with the truth. `named` are the labels that the arguments name."""
    if request.labels is not None:
        return
    (truth, *preds), warn_once = columns, request.source.warn_once
    suspect = _spelt_as_missing(columns, named)
    warn_once("missing label", _missing_value_messages(columns, suspect))
    warn_once("printed lists", _printed_list_messages(truth))
    for pred in preds:
        foreign = sorted({*pred.labels} - {*truth.labels})
        unnamed = [label for label in foreign if label not in suspect | named]
        if len(foreign) == len(pred.labels) > 1 and len(truth.labels) > 1:
            warn_once("no common label", [_no_common_label_message(pred, truth)])
        elif truth.row is None:
            is_abstaining = request.abstain is not None
            third = [label for label in foreign if label not in suspect]
            if is_abstaining and unnamed:
                warn_once("unlisted refusal", [_unlisted_refusal_message(pred, unnamed)])
            elif len(truth.labels) == 2 and request.positive is not None and third:
                warn_once("unlisted refusal", [_third_label_message(pred, third[0])])


def _spelt_as_missing(columns: Sequence[LabelColumn], named: set[Any]) -> set[str]:
    texts = [column for column in columns if is_text(column.column.dtype)]
    classes = {label for column in texts for label in column.labels if isinstance(label, str)}
    suspect = {label for label in classes - named if loosely(label) in SUSPECT_SPELLINGS}
    return {label for label in suspect if not _is_a_grade(label, classes - suspect)}


def _is_a_grade(label: str, others: set[str]) -> bool:
    """Whether it is "none" written as the other classes are, as beside "mild" and "severe"."""
    if label not in ("none", "None", "NONE") or {*map(loosely, others)} in _YES_AND_NO:
        return False
    words = [other for other in others if other.lower() != other.upper()]
    if label == "None":
        return (
            bool(words) and all(w[0].isupper() for w in words) and not all(map(str.isupper, words))
        )
    return bool(words) and all(map(str.islower if label == "none" else str.isupper, words))


def _missing_value_messages(columns: Sequence[LabelColumn], suspect: set[str]) -> Iterator[str]:
    for column in columns:
        dtype = column.column.dtype
        declared = set(dtype.categories) if isinstance(dtype, pl.Enum) else set()
        for label in sorted(suspect.intersection(column.labels) - declared):
            yield (
                f"{column.column} has {label!r} in {column.n_rows(label)}, which looks like a "
                f"missing value but counts as a class. {leaving_out(label, column)}. {_SETTLE}"
            )


def _printed_list_messages(truth: LabelColumn) -> Iterator[str]:
    if is_text(truth.column.dtype) and _are_printed_lists(truth.labels):
        yield (
            f"{truth.column} has text such as {max(truth.labels, key=len)!r}, and each text counts "
            f"as one class. For several labels a row, parse it into a List. {_SETTLE}"
        )


def _are_printed_lists(labels: list[str]) -> bool:
    """Unlike ranges such as "[0, 10]" and tokens such as "[PAD]", lists vary in length."""
    are_bracketed = all(label.startswith("[") and label.endswith("]") for label in labels)
    return are_bracketed and len({label.count(",") for label in labels}) > 1


def _no_common_label_message(pred: LabelColumn, truth: LabelColumn) -> str:
    return (
        f"{pred.column} has {listing(sorted(pred.labels))} and the truth has "
        f"{listing(truth.labels)}, so every row counts as wrong. Rename one side with .replace(). "
        f"{_SETTLE}"
    )


def _unlisted_refusal_message(pred: LabelColumn, foreign: list[Any]) -> str:
    label = pred.commonest(foreign)
    others = f", as do {len(foreign) - 1:,} more such" if len(foreign) > 1 else ""
    return (
        f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither a class of the "
        f"truth nor in `abstain`, and counts as an answer{others}. If it is a refusal, add it to "
        f"`abstain`. {_SETTLE}"
    )


def _third_label_message(pred: LabelColumn, label: Any) -> str:
    return (
        f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither of the true "
        "classes and counts as a negative prediction. If the model meant to abstain, pass "
        f"abstain=[{label!r}]. {_SETTLE}"
    )
