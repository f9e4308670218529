"""Input that gives an answer, but perhaps not the one meant. Generators yield the warnings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from polars_clfeval._errors import listing, several_rows
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, is_text

if TYPE_CHECKING:
    from polars_clfeval._read.classes import Classes

SUM_TOLERANCE = 0.01
# How polars prints the aggregates that depend on how often a row occurs, unlike `min` and `max`.
_AGGREGATE = re.compile(
    r"(?<!\.list)(?<!\.arr)(?<!\.str)(^|\.)"
    r"(len|count|sum|mean|median|mode|quantile|std|var|rank|qcut|bin_quantiles|bin_ranks|cum_sum)"
    r"\([^()]*\)$"
)


def warn_of_one_hot(found: Classes) -> None:
    """Read as one class a row, such indicators give other predictions, accuracy and losses."""
    rows, data = found.rows, found.data

    def is_one_hot(column: Column) -> bool:
        if len(column.indicated or []) < 2:
            return False
        return bool((data[column.role].arr.sum() == 1).all(ignore_nulls=False))

    if len(data) and all(map(is_one_hot, rows.label_columns)):
        settle = "pass them as Lists" if rows.has_pred else "pass `threshold=`"
        message = (
            f"{rows.truth} has exactly one label in every row, so it looks one-hot, but is read "
            "as labels that are each right or wrong on their own. For one class a row, take "
            f".arr.arg_max() of it; if the labels are independent, {settle}."
        )
        rows.warn_once("one-hot", [message])


def alphabetical_order(classes: list[Any], truth: Column, needed_by: str) -> Iterator[str]:
    """For classes in an order that nobody declared."""
    if needed_by and is_text(truth.dtype) and len(classes) > 2:
        yield (
            f"{needed_by} takes the classes of {truth.name!r} in alphabetical order: "
            f"{listing(classes)}. Give their order in `labels=`, or cast them to an Enum."
        )


def confidence_as_score(
    given: Column, score: Array, pred: Column, is_predicted: pl.Expr, data: pl.DataFrame
) -> Iterator[str]:
    """Whether the one score of two classes looks like the confidence in the predicted one."""
    if not len(score) or score[:100].min() < 0.5 or score.min() < 0.5 or score.max() > 1:
        return
    scores = pl.lit(pl.Series(score))
    # Null, and so no warning, where either side has no row.
    overlaps = scores.filter(~is_predicted).max() >= scores.filter(is_predicted).min()
    if data.select(overlaps).item():
        yield (
            f"{given} is never under 0.5 and no threshold on it gives "
            f"{pred.name!r}, so it looks like the confidence in the predicted class. If so, pass "
            "score_of='pred'; if it is the positive class's score, score_of='positive'."
        )


def sums_other_than_one(
    name: str, scores: Sequence[Array], count: Array | None, effect: str
) -> Iterator[str]:
    """`scores` are all classes' probabilities, each with a value per row."""
    scores = [each.clip(0, 1) if _is_outside(each) else each for each in scores]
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
            f"The class scores in {name!r} (`score`) do not sum to 1 in {several_rows(n)}; one "
            f"sum is {total[is_off][0]:.4g}. {effect}"
        )


def _is_outside(score: Array) -> bool:
    return bool(score.min(initial=0) < 0 or score.max(initial=1) > 1)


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
