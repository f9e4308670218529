"""Input that gives an answer, but perhaps not the one meant. Each function yields warnings."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import listing, rows
from polars_clfeval._inputs.classes import MISSING_SPELLINGS, LabelColumn, leaving_out
from polars_clfeval._inputs.columns import Column, is_text
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import loosely
from polars_clfeval._inputs.request import Model, Request
from polars_clfeval._kernels.arrays import Array

# Beside those that are refused: how databases, pandas and spreadsheets write a missing value.
DOUBTFUL_SPELLINGS = {spelling.casefold() for spelling in MISSING_SPELLINGS} | {
    *("none", "<na>", "<null>", "(null)", "nat", "\\n", "#n/a n/a", "#na", "-nan"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
SUM_TOLERANCE = 0.01
# How polars prints the aggregates that depend on how often a row occurs, unlike `min` and `max`.
_AGGREGATE = re.compile(
    r"(?<!\.list)(?<!\.arr)(?<!\.str)(^|\.)"
    r"(len|count|sum|mean|median|mode|quantile|std|var|rank|qcut|bin_quantiles|bin_ranks|cum_sum)"
    r"\([^()]*\)$"
)


def of_labels(columns: Sequence[LabelColumn], named: set[Any], request: Request) -> Iterator[str]:
    """`columns` starts with the truth. `named` are the labels that the arguments name."""
    if request.labels is not None:
        return
    (truth, *preds), settle = columns, "If that is meant, list every class in `labels=`."
    doubted = set()
    for column in (column for column in columns if is_text(column.column.dtype)):
        dtype = column.column.dtype
        declared = set(dtype.categories) if isinstance(dtype, pl.Enum) else set()
        for label in sorted({*column.labels} - declared - named):
            if loosely(label) in DOUBTFUL_SPELLINGS:
                doubted.add(label)
                yield (
                    f"{column.column} has {label!r} in {column.n_rows(label)}, which looks like a "
                    f"missing value but counts as a class. "
                    f"{leaving_out(label, request.is_multilabel)}. {settle}"
                )
    if is_text(truth.column.dtype) and _are_printed_lists(truth.labels):
        yield (
            f"{truth.column} has text such as {max(truth.labels, key=len)!r}, and each text counts "
            f"as one class. For several labels a row, parse it into a List. {settle}"
        )
    for pred in preds:
        foreign = sorted({*pred.labels} - {*truth.labels})
        if len(foreign) == len(pred.labels) > 1 and len(truth.labels) > 1:
            yield (
                f"{pred.column} has {listing(foreign)} and the truth has {listing(truth.labels)}, "
                f"so every row counts as wrong. Rename one side with .replace(). {settle}"
            )
        elif len(truth.labels) == 2 and request.positive is not None and truth.row is None:
            for label in [label for label in foreign if label not in doubted][:1]:
                yield (
                    f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither of the "
                    f"true classes and counts as a negative call. If the model meant to abstain, "
                    f"pass abstain=[{label!r}]. {settle}"
                )


def _are_printed_lists(labels: list[str]) -> bool:
    """Unlike ranges such as "[0, 10]" and tokens such as "[PAD]", lists vary in length."""
    are_bracketed = all(label.startswith("[") and label.endswith("]") for label in labels)
    return are_bracketed and len({label.count(",") for label in labels}) > 1


def of_one_hot(columns: Sequence[LabelColumn], n_rows: int, request: Request) -> Iterator[str]:
    """Read as one class a row, such indicators give other calls, accuracy and losses."""

    def is_one_hot(each: LabelColumn) -> bool:
        has_indicators = isinstance(each.column, LabelSet) and len(each.column.indicated or []) > 1
        return (
            has_indicators and each.row is not None and np.array_equal(each.row, np.arange(n_rows))
        )

    matters = (request.predicts or request.needs_sums_of_one) and not request.is_cut
    if matters and n_rows and all(map(is_one_hot, columns)):
        settle = "pass them as Lists" if request.has_pred else "pass `threshold=`"
        yield (
            f"{request.truth} has exactly one label in every row, so it looks one-hot, but is read "
            "as labels that are each right or wrong on their own. For one class a row, take "
            f".arr.arg_max() of it; if the labels are independent, {settle}."
        )


def of_order(classes: list[Any], request: Request) -> Iterator[str]:
    """For classes in an order that nobody declared."""
    if request.order_for and is_text(request.truth.dtype) and len(classes) > 2:
        yield (
            f"{request.order_for} takes the classes of {request.truth.name!r} in alphabetical "
            f"order: {listing(classes)}. Give their order in `labels=`, or cast them to an Enum."
        )


def of_confidence(
    model: Model, score: Array, data: pl.DataFrame, request: Request
) -> Iterator[str]:
    """Whether the one score of two classes looks like the confidence in the predicted one."""
    pred = model.pred or model.unused_pred
    if not (pred and model.scores and len(score)) or score[:100].min() < 0.5:
        return
    if score.min() < 0.5 or score.max() > 1:
        return
    is_called, scores = request.is_positive(pred), pl.lit(pl.Series(score))
    # Null, and so no doubt, where either side has no row.
    overlaps = scores.filter(~is_called).max() >= scores.filter(is_called).min()
    if data.select(overlaps).item():
        yield (
            f"{model.scores.columns[0]} is never under 0.5 and no cut of it gives {pred.name!r}, "
            "so it looks like the confidence in the predicted class. If so, pass score_of='pred'; "
            "if it is the positive class's score, score_of='positive'."
        )


def of_sums(name: str, scores: Sequence[Array], count: Array | None) -> Iterator[str]:
    """`scores` are all classes' probabilities, each with a value per row."""
    total = sum(scores[1:], scores[0].astype(np.float64))
    # The margin spares a sum of 0.99, as rounded probabilities give.
    is_off = np.abs(total - 1) > SUM_TOLERANCE + 1e-6
    if is_off.any():
        n = int(is_off.sum() if count is None else count[is_off].sum())
        yield (
            f"The class scores in {name!r} (`score`) do not sum to 1 in {rows(n)}; one sum is "
            f"{total[is_off][0]:.4g}. Log loss, Brier and ECE take them for probabilities as they "
            "are. Divide each row by its sum."
        )


def of_aggregates(columns: Sequence[Column], count: Column) -> Iterator[str]:
    def aggregates(expr: pl.Expr) -> bool:
        return bool(_AGGREGATE.search(str(expr))) or any(map(aggregates, expr.meta.pop()))

    for column in (column for column in columns if not column.is_stored):
        # One that reads the count has allowed for it.
        if count.name not in column.expr.meta.root_names() and aggregates(column.expr):
            yield (
                f"`{column.argument}` is {column.expr}, which takes each row once although "
                f"{count.name!r} says how many it stands for. Work it out from the single rows, "
                "and pass a number."
            )
