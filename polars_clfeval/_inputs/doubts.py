"""Input that gives an answer, but perhaps not the one meant. Each function yields warnings."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import listing, rows
from polars_clfeval._inputs.checks import is_missing
from polars_clfeval._inputs.classes import MISSING_SPELLINGS, LabelColumn, leaving_out
from polars_clfeval._inputs.columns import Column, as_list, is_text
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import loosely
from polars_clfeval._inputs.numbers import element_dtype
from polars_clfeval._inputs.request import Model, Request
from polars_clfeval._inputs.rows import COUNT
from polars_clfeval._kernels.arrays import Array

# Beside those that are refused: how databases, pandas and spreadsheets write a missing value.
DOUBTFUL_SPELLINGS = {spelling.casefold() for spelling in MISSING_SPELLINGS} | {
    *("none", "<na>", "<null>", "(null)", "nat", "\\n", "#n/a n/a", "#na", "-nan"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
_YES_AND_NO = [{"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}]
_SETTLE = "If that is meant, list every class in `labels=`."
SUM_TOLERANCE = 0.01
# How polars prints the aggregates that depend on how often a row occurs, unlike `min` and `max`.
_AGGREGATE = re.compile(
    r"(?<!\.list)(?<!\.arr)(?<!\.str)(^|\.)"
    r"(len|count|sum|mean|median|mode|quantile|std|var|rank|qcut|bin_quantiles|bin_ranks|cum_sum)"
    r"\([^()]*\)$"
)


def check_labels(columns: Sequence[LabelColumn], named: set[Any], request: Request) -> None:
    """`columns` starts with the truth. `named` are the labels that the arguments name."""
    if request.labels is not None:
        return
    (truth, *preds), doubt = columns, request.source.doubt
    doubtful = _spelt_as_missing(columns, named)
    doubt("missing label", _of_spellings(columns, doubtful))
    doubt("printed lists", _of_printed_lists(truth))
    for pred in preds:
        foreign = sorted({*pred.labels} - {*truth.labels})
        unnamed = [label for label in foreign if label not in doubtful | named]
        if len(foreign) == len(pred.labels) > 1 and len(truth.labels) > 1:
            doubt("no common label", [_of_no_common_label(pred, truth)])
        elif truth.row is None:
            is_abstaining = request.abstain is not None
            third = [label for label in foreign if label not in doubtful]
            if is_abstaining and unnamed:
                doubt("unlisted refusal", [_of_unlisted_refusal(pred, unnamed)])
            elif len(truth.labels) == 2 and request.positive is not None and third:
                doubt("unlisted refusal", [_of_third_label(pred, third[0])])


def _spelt_as_missing(columns: Sequence[LabelColumn], named: set[Any]) -> set[str]:
    texts = [column for column in columns if is_text(column.column.dtype)]
    classes = {label for column in texts for label in column.labels if isinstance(label, str)}
    doubtful = {label for label in classes - named if loosely(label) in DOUBTFUL_SPELLINGS}
    return {label for label in doubtful if not _is_a_grade(label, classes - doubtful)}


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


def _of_spellings(columns: Sequence[LabelColumn], doubtful: set[str]) -> Iterator[str]:
    for column in columns:
        dtype = column.column.dtype
        declared = set(dtype.categories) if isinstance(dtype, pl.Enum) else set()
        for label in sorted(doubtful.intersection(column.labels) - declared):
            yield (
                f"{column.column} has {label!r} in {column.n_rows(label)}, which looks like a "
                f"missing value but counts as a class. {leaving_out(label, column)}. {_SETTLE}"
            )


def _of_printed_lists(truth: LabelColumn) -> Iterator[str]:
    if is_text(truth.column.dtype) and _are_printed_lists(truth.labels):
        yield (
            f"{truth.column} has text such as {max(truth.labels, key=len)!r}, and each text counts "
            f"as one class. For several labels a row, parse it into a List. {_SETTLE}"
        )


def _of_no_common_label(pred: LabelColumn, truth: LabelColumn) -> str:
    return (
        f"{pred.column} has {listing(sorted(pred.labels))} and the truth has "
        f"{listing(truth.labels)}, so every row counts as wrong. Rename one side with .replace(). "
        f"{_SETTLE}"
    )


def _of_unlisted_refusal(pred: LabelColumn, foreign: list[Any]) -> str:
    label = pred.commonest(foreign)
    others = f", as do {len(foreign) - 1:,} more such" if len(foreign) > 1 else ""
    return (
        f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither a class of the "
        f"truth nor in `abstain`, and counts as an answer{others}. If it is a refusal, add it to "
        f"`abstain`. {_SETTLE}"
    )


def _of_third_label(pred: LabelColumn, label: Any) -> str:
    return (
        f"{pred.column} has {label!r} in {pred.n_rows(label)}, which is neither of the true "
        "classes and counts as a negative prediction. If the model meant to abstain, pass "
        f"abstain=[{label!r}]. {_SETTLE}"
    )


def of_dropped_labels(dropped: pl.DataFrame, request: Request) -> Iterator[str]:
    """Whether rows that `missing="drop"` leaves out hold known labels beside an unknown one."""
    truth = request.truth
    if not (isinstance(truth, LabelSet) and truth.indicated):
        return
    stored = truth.as_stored
    is_known = pl.element().is_not_null()
    if element_dtype(stored.dtype).is_float():
        is_known &= pl.element().is_not_nan()
    is_partly_known = is_missing(truth) & as_list(stored).list.eval(is_known).list.any()
    amount = pl.col(COUNT) if COUNT in dropped.columns else pl.repeat(1, pl.len())
    if n := int(dropped.select(amount.filter(is_partly_known).sum()).item()):
        yield (
            f"{truth} has an unknown label beside known ones in {rows(n)}, and missing='drop' "
            "leaves those rows out for every label. To keep the known ones, unpivot to a row per "
            "case and label, and pass the label in `by`."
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


def of_sums(name: str, scores: Sequence[Array], count: Array | None, effect: str) -> Iterator[str]:
    """`scores` are all classes' probabilities, each with a value per row."""
    total = sum(scores[1:], scores[0].astype(np.float64))
    gap = np.abs(total - 1) - 1e-6  # The margin spares a sum of just 0.99.
    is_off = gap > SUM_TOLERANCE
    if is_off.any():
        is_off &= gap > len(scores) * _last_digit(scores) / 2
    if is_off.any() and count is not None:
        is_off &= (total > 1) | (gap > _lost_in_a_tally(scores))
    if is_off.any():
        n = int(is_off.sum() if count is None else count[is_off].sum())
        yield (
            f"The class scores in {name!r} (`score`) do not sum to 1 in {rows(n)}; one sum is "
            f"{total[is_off][0]:.4g}. {effect}"
        )


def _last_digit(scores: Sequence[Array]) -> float:
    """The unit to which all scores were rounded, or 0."""
    for digits in range(1, 6):
        if all(np.abs(each - each.round(digits)).max() < 1e-7 for each in scores):
            return 10.0**-digits
    return 0.0


def _lost_in_a_tally(scores: Sequence[Array]) -> Array | float:
    """How much each row's sum may have lost, if all were rounded down to significant digits."""
    powers = [10.0 ** np.floor(np.log10(each.clip(1e-30) * (1 + 1e-6))) for each in scores]
    unit = _last_digit([each / power / 10 for each, power in zip(scores, powers, strict=True)])
    return np.asarray(10 * unit * sum(powers))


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
