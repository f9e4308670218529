"""Input that gives an answer, but perhaps not the one meant. Generators yield the warnings."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import listing, rows
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, as_list, element_dtype, is_text
from polars_clfeval._read.labels import LabelSetColumn
from polars_clfeval._read.rows import COUNT, ROWS, Model, Request, RowRequest
from polars_clfeval._read.suspect_labels import LabelColumn

SUM_TOLERANCE = 0.01
# How polars prints the aggregates that depend on how often a row occurs, unlike `min` and `max`.
_AGGREGATE = re.compile(
    r"(?<!\.list)(?<!\.arr)(?<!\.str)(^|\.)"
    r"(len|count|sum|mean|median|mode|quantile|std|var|rank|qcut|bin_quantiles|bin_ranks|cum_sum)"
    r"\([^()]*\)$"
)


def row_counts(data: pl.DataFrame) -> Array | None:
    """How many of the caller's rows each row or cell stands for, where that is not 1."""
    names = [name for name in (COUNT, ROWS) if name in data.columns]
    return data[names[0]].cast(pl.Float64).to_numpy() if names else None


def warn_of_dropped_rows(dropped: pl.DataFrame, request: RowRequest) -> None:
    """For the rows that `missing="drop"` leaves out."""
    truth = request.truth if isinstance(request, Request) else None
    if isinstance(truth, LabelSetColumn) and truth.indicated:
        request.source.warn_once("dropped labels", _dropped_known_labels(dropped, truth))


def _dropped_known_labels(dropped: pl.DataFrame, truth: LabelSetColumn) -> Iterator[str]:
    stored = truth.as_stored
    is_known = pl.element().is_not_null()
    if element_dtype(stored.dtype).is_float():
        is_known &= pl.element().is_not_nan()
    is_partly_known = truth.is_missing & as_list(stored).list.eval(is_known).list.any()
    partly_known = dropped.filter(is_partly_known)
    counts = row_counts(partly_known)
    if n := len(partly_known) if counts is None else int(counts.sum()):
        yield (
            f"{truth} has an unknown label beside known ones in {rows(n)}, and missing='drop' "
            "leaves those rows out for every label. To keep the known ones, unpivot to a row per "
            "case and label, and pass the label in `by`."
        )


def one_hot_labels(columns: Sequence[LabelColumn], n_rows: int, request: Request) -> Iterator[str]:
    """Read as one class a row, such indicators give other predictions, accuracy and losses."""

    def is_one_hot(each: LabelColumn) -> bool:
        has_indicators = (
            isinstance(each.column, LabelSetColumn) and len(each.column.indicated or []) > 1
        )
        return (
            has_indicators and each.row is not None and np.array_equal(each.row, np.arange(n_rows))
        )

    matters = (
        request.needs.predictions or request.needs.sums_to_one
    ) and not request.was_given_threshold
    if matters and n_rows and all(map(is_one_hot, columns)):
        settle = "pass them as Lists" if request.has_pred else "pass `threshold=`"
        yield (
            f"{request.truth} has exactly one label in every row, so it looks one-hot, but is read "
            "as labels that are each right or wrong on their own. For one class a row, take "
            f".arr.arg_max() of it; if the labels are independent, {settle}."
        )


def alphabetical_order(classes: list[Any], request: Request) -> Iterator[str]:
    """For classes in an order that nobody declared."""
    if request.needs.class_order and is_text(request.truth.dtype) and len(classes) > 2:
        yield (
            f"{request.needs.class_order} takes the classes of {request.truth.name!r} in "
            f"alphabetical order: {listing(classes)}. Give their order in `labels=`, or cast them "
            "to an Enum."
        )


def confidence_as_score(
    model: Model, score: Array, data: pl.DataFrame, request: Request
) -> Iterator[str]:
    """Whether the one score of two classes looks like the confidence in the predicted one."""
    pred = model.pred or model.unused_pred
    if not (pred and model.scores and len(score)) or score[:100].min() < 0.5:
        return
    if score.min() < 0.5 or score.max() > 1:
        return
    is_predicted, scores = request.is_positive(pred), pl.lit(pl.Series(score))
    # Null, and so no warning, where either side has no row.
    overlaps = scores.filter(~is_predicted).max() >= scores.filter(is_predicted).min()
    if data.select(overlaps).item():
        yield (
            f"{model.scores.columns[0]} is never under 0.5 and no threshold on it gives "
            f"{pred.name!r}, so it looks like the confidence in the predicted class. If so, pass "
            "score_of='pred'; if it is the positive class's score, score_of='positive'."
        )


def sums_other_than_one(
    name: str, scores: Sequence[Array], count: Array | None, effect: str
) -> Iterator[str]:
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


def ignored_counts(columns: Sequence[Column], count: Column) -> Iterator[str]:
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
