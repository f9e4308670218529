"""The labels that are refused, as they may not be classes at all."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._errors import DataError, listing, several_rows
from polars_clfeval._read.columns import Column, is_text
from polars_clfeval._read.dropped_rows import size_in
from polars_clfeval._read.labels import label_literal, loosely, two_class_coding
from polars_clfeval._read.rows import Rows

# How files, databases, pandas and spreadsheets write a missing value, in any letter case.
MISSING_SPELLINGS = frozenset(
    {"", "na", "n/a", "nan", "-nan", "nat", "none", "null", "<na>", "<null>", "(null)", "\\n"}
    | {"#n/a", "#n/a n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
_YES_AND_NO = [{"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}]
_SETTLE = "If that is meant, list every class in `labels=`."
# NumPy prints an array without commas.
_ITEM = re.compile(r"'[^']*'|-?\d+\b")
_PRINTED_ARRAY = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})\s*)*\]")
# Beside two classes, others are strays if they have under this share of the second's rows.
STRAY_SHARE = 0.01


class HeldLabels(NamedTuple):
    """A column's distinct labels, and the rows or cells that hold them."""

    column: Column
    labels: list[Any]
    data: pl.DataFrame

    def size(self, label: Any) -> int:
        literal = label_literal(label, self.column.dtype)
        holding = self.data.filter(self.column.any(lambda each: each == literal))
        return int(holding.select(size_in(holding).sum()).item())

    def n_rows(self, label: Any) -> str:
        return several_rows(self.size(label))

    def sizes(self) -> dict[Any, float]:
        """How many of the caller's rows have each label, in a column with one label a row."""
        sizes = self.data.group_by(self.column.role).agg(size=size_in(self.data).sum())
        return dict(sizes.drop_nulls().sort(self.column.role).rows())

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
    for pred in preds:
        for label in sorted({*pred.labels} - {*truth.labels}):
            if loosely(label) in refusals:
                raise DataError(
                    f"{pred.column} has {label!r} in {pred.n_rows(label)}, which differs from "
                    f"{refusals[loosely(label)]!r} in `abstain` only by case or outer spaces. List "
                    "it there too, or clean it with .str.strip_chars().str.to_lowercase()."
                )


def check_spellings(classes: list[str], columns: Sequence[HeldLabels], named: set[Any]) -> None:
    """`columns` starts with the truth. `named` are the labels that the arguments name."""
    found_in = {label: column for column in reversed(columns) for label in column.labels}

    def described(label: str) -> str:
        if (column := found_in.get(label)) is None:
            return f"{label!r} (a class of `score`)"
        return f"{label!r} ({column.n_rows(label)} of {column.column.name!r})"

    declared = [set(column.levels) for column in columns]
    if missing := _spelt_as_missing(classes, named.union(*declared)):
        raise DataError(
            f"The label {described(missing[0])} looks like a missing value. "
            f"{leaving_out(missing[0], found_in[missing[0]])}, or list every class in `labels=`."
        )
    if _are_printed_lists((truth := columns[0]).labels):
        raise DataError(
            f"{truth.column} has text such as {max(truth.labels, key=len)!r}, and each text would "
            f"count as one class. For several labels a row, parse it into a List. {_SETTLE}"
        )
    cleaning = ".str.strip_chars().str.to_lowercase()"
    if truth.column.is_label_set:
        cleaning = f".list.eval(pl.element(){cleaning})"
    first_spelling: dict[str, str] = {}
    for label in classes:
        other = first_spelling.setdefault(loosely(label), label)
        if other != label and not any({label, other} <= levels for levels in declared):
            raise DataError(
                f"The labels {described(other)} and {described(label)} differ only by case or "
                f"outer spaces. Clean them with {cleaning}, or list both in `labels=` if they are "
                "different classes."
            )


def _spelt_as_missing(classes: list[str], named: set[Any]) -> list[str]:
    suspect = [label for label in classes if loosely(label) in MISSING_SPELLINGS]
    others = set(classes).difference(suspect)
    return [label for label in suspect if label not in named and not _is_a_grade(label, others)]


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


def _are_printed_lists(labels: list[str]) -> bool:
    """Unlike ranges such as "[0, 10]" and tokens such as "[PAD]", lists vary in length."""
    if not all(label.startswith("[") and label.endswith("]") for label in labels):
        return False
    if all(map(_PRINTED_ARRAY.fullmatch, labels)):
        return len({len(_ITEM.findall(label)) for label in labels}) > 1
    return len({label.count(",") for label in labels}) > 1


def check_foreign(pred: HeldLabels, truth: HeldLabels, named: set[Any], rows: Rows) -> None:
    """For predictions that are no class of the truth, and that no argument has `named`."""
    foreign = sorted({*pred.labels} - {*truth.labels} - named)
    if not (foreign and truth.labels):
        return
    if len(truth.labels) == 2 and rows.positive is not None and len(foreign) < len(pred.labels):
        refuse_third_class(pred, foreign, rows)
    # One true class and one predicted class may simply be the two sides.
    if len(foreign) == len(pred.labels) and len(foreign) + len(truth.labels) > 2:
        cure = "Rename one side with .replace_strict({...}), or list refusals in `abstain`"
        raise DataError(
            f"{pred.column} has {listing(foreign)} and the truth has {listing(truth.labels)}, so "
            f"every row would count as wrong. {cure}. {_SETTLE}"
        )
    if rows.refusals is not None and not rows.is_multilabel and len(truth.labels) > 2:
        label = max(foreign, key=pred.sizes().__getitem__)
        others = f", as do {len(foreign) - 1:,} more such" if len(foreign) > 1 else ""
        message = (
            f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither a class of the "
            f"truth nor in `abstain`, and counts as a wrong answer{others}. If it is a refusal, "
            f"add it to `abstain`. {_SETTLE}"
        )
        rows.warn_once("unlisted refusal", [message])


def refuse_third_class(pred: HeldLabels, foreign: list[Any], rows: Rows) -> None:
    """It would count as a negative prediction, or turn a binary result into an average."""
    if rows.is_multilabel:
        return
    label = max(foreign, key=pred.sizes().__getitem__)
    refusals = [*(rows.refusals or []), *foreign[:8]]
    raise DataError(
        f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither of the two true "
        f"classes. If the model gave no answer there, pass abstain={refusals!r}. If it is a "
        "class that these rows lack, list every class in `labels=`."
    )


def check_no_stray(truth: HeldLabels, named: set[Any]) -> None:
    """Beside two coded classes, it would turn a binary result into an average."""
    sizes = truth.sizes()
    first, second, *strays = sorted(sizes, key=lambda label: -sizes[label])
    are_few = sum(map(sizes.__getitem__, strays)) < STRAY_SHARE * sizes[second]
    coding = two_class_coding([first, second], truth.column.dtype)
    if are_few and coding and not named.issuperset(strays):
        raise DataError(
            f"{truth.column} has {strays[0]!r} in {truth.n_rows(strays[0])}, beside the classes "
            f"{listing(coding)}, which would turn the binary result into an average. Mend those "
            f"rows or filter them out, or pass positive={coding[1]!r} to count them as negative. "
            "If it is a class, list every class in `labels=`."
        )


def check_order_declared(classes: list[Any], truth: Column, needed_by: str) -> None:
    """For classes in an order that nobody declared."""
    if needed_by and is_text(truth.dtype) and len(classes) > 2:
        raise DataError(
            f"{needed_by} needs the order of the classes of {truth.name!r}, and the alphabet's may "
            f"not be it: {listing(classes)}. Give it in `labels=`, or cast them to an Enum."
        )
