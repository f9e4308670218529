"""The labels that are refused or warned of, as they may not be classes at all."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._errors import DataError, listing, several_rows
from polars_clfeval._read.columns import ROWS, Column, is_text
from polars_clfeval._read.labels import label_literal, loosely
from polars_clfeval._read.rows import Rows

# How files spell a missing value. Taken for a class, these would quietly count as negatives.
MISSING_SPELLINGS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL"})


class HeldLabels(NamedTuple):
    """A column's distinct labels, and the rows or cells that hold them."""

    column: Column
    labels: list[Any]
    data: pl.DataFrame

    def size(self, label: Any) -> int:
        literal = label_literal(label, self.column.dtype)
        holding = self.data.filter(self.column.any(lambda each: each == literal))
        return int(holding[ROWS].sum()) if ROWS in holding.columns else len(holding)

    def n_rows(self, label: Any) -> str:
        return several_rows(self.size(label))

    def commonest(self, among: list[Any]) -> Any:
        """Of a column with one label a row."""
        size = pl.sum(ROWS) if ROWS in self.data.columns else pl.len()
        sizes = dict(self.data.group_by(self.column.role).agg(size).rows())
        return max(among, key=sizes.__getitem__)

    @property
    def levels(self) -> list[str]:
        """Those that an Enum declared."""
        dtype = self.column.given_dtype or self.column.dtype
        return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else []


def leaving_out(label: str, found_in: HeldLabels) -> str:
    """The cure for a label that stands for none. A row without labels is a row all the same."""
    if found_in.column.is_label_set:
        return f"If it means no label, remove it with .list.filter(pl.element() != {label!r})"
    if found_in.column.argument == "pred":
        return f"If the model gave no answer there, list it in abstain=[{label!r}]"
    return "Make it null (a CSV reader's `null_values` does) and pass missing='drop'"


def check_refusals(columns: Sequence[HeldLabels], abstain: list[Any]) -> None:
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


def check_spellings(classes: list[str], columns: Sequence[HeldLabels], named: set[Any]) -> None:
    found_in = {label: column for column in reversed(columns) for label in column.labels}

    def described(label: str) -> str:
        if (column := found_in.get(label)) is None:
            return f"{label!r} (a class of `score`)"
        return f"{label!r} ({column.n_rows(label)} of {column.column.name!r})"

    declared = [set(column.levels) for column in columns]
    cleaning = ".str.strip_chars().str.to_lowercase()"
    if columns[0].column.is_label_set:
        cleaning = f".list.eval(pl.element(){cleaning})"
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


def warn_of_labels(columns: Sequence[HeldLabels], named: set[Any], rows: Rows) -> None:
    """`columns` starts with the truth. `named` are the labels that the arguments name."""
    (truth, *preds), warn_once = columns, rows.warn_once
    suspect = _spelt_as_missing(columns, named)
    warn_once("missing label", _missing_value_messages(columns, suspect))
    warn_once("printed lists", _printed_list_messages(truth))
    for pred in preds:
        foreign = sorted({*pred.labels} - {*truth.labels})
        unnamed = [label for label in foreign if label not in suspect | named]
        if len(foreign) == len(pred.labels) > 1 and len(truth.labels) > 1:
            warn_once("no common label", [_no_common_label_message(pred, truth)])
        elif not rows.is_multilabel:
            is_abstaining = rows.refusals is not None
            third = [label for label in foreign if label not in suspect]
            if is_abstaining and unnamed:
                warn_once("unlisted refusal", [_unlisted_refusal_message(pred, unnamed)])
            elif len(truth.labels) == 2 and rows.positive is not None and third:
                warn_once("unlisted refusal", [_third_label_message(pred, third[0])])


def _spelt_as_missing(columns: Sequence[HeldLabels], named: set[Any]) -> set[str]:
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


def _missing_value_messages(columns: Sequence[HeldLabels], suspect: set[str]) -> Iterator[str]:
    for column in columns:
        for label in sorted(suspect.intersection(column.labels) - set(column.levels)):
            yield (
                f"{column.column} has {label!r} in {column.n_rows(label)}, which looks like a "
                f"missing value but counts as a class. {leaving_out(label, column)}. {_SETTLE}"
            )


def _printed_list_messages(truth: HeldLabels) -> Iterator[str]:
    if is_text(truth.column.dtype) and _are_printed_lists(truth.labels):
        yield (
            f"{truth.column} has text such as {max(truth.labels, key=len)!r}, and each text counts "
            f"as one class. For several labels a row, parse it into a List. {_SETTLE}"
        )


def _are_printed_lists(labels: list[str]) -> bool:
    """Unlike ranges such as "[0, 10]" and tokens such as "[PAD]", lists vary in length."""
    are_bracketed = all(label.startswith("[") and label.endswith("]") for label in labels)
    return are_bracketed and len({label.count(",") for label in labels}) > 1


def _no_common_label_message(pred: HeldLabels, truth: HeldLabels) -> str:
    return (
        f"{pred.column} has {listing(sorted(pred.labels))} and the truth has "
        f"{listing(truth.labels)}, so every row counts as wrong. Rename one side with .replace(). "
        f"{_SETTLE}"
    )


def _unlisted_refusal_message(pred: HeldLabels, foreign: list[Any]) -> str:
    label = pred.commonest(foreign)
    others = f", as do {len(foreign) - 1:,} more such" if len(foreign) > 1 else ""
    return (
        f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither a class of the "
        f"truth nor in `abstain`, and counts as an answer{others}. If it is a refusal, add it to "
        f"`abstain`. {_SETTLE}"
    )


def _third_label_message(pred: HeldLabels, label: Any) -> str:
    return (
        f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither of the true "
        "classes and counts as a negative prediction. If the model meant to abstain, pass "
        f"abstain=[{label!r}]. {_SETTLE}"
    )
