"""The scores that are refused, as they are not what the call takes them for."""

import re
from collections.abc import Callable
from math import inf, log, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._read.checks import Measure, measured
from polars_clfeval._read.columns import COUNT, Column
from polars_clfeval._read.labels import NUMBER_OF_WORD, loosely, whole_number
from polars_clfeval._read.rows import Model, Rows
from polars_clfeval._read.scores import Scores
from polars_clfeval._read.sums import SUM_TOLERANCE

if TYPE_CHECKING:
    from polars_clfeval._read.classes import Classes

# A score runs against `pred` if the predicted rows' mean is the lower one by this many standard
# deviations of the scores, and by this many standard errors.
CLEAR_GAP, SURE_GAP = 0.5, 3.3
# It takes so many high scores to be odd that no row is predicted.
TELLING_ROWS = 20
# What tells apart columns such as "p0" and "p1".
_ENDING = re.compile(r"(-?\d+|.)$")


def score_measures(rows: Rows) -> list[Measure]:
    """What the rules here need to know of all rows."""
    beside_pred = [measure for model in rows.models for measure in _beside_pred(rows, model)]
    return [*beside_pred, *_gap_from_one(rows)]


# A single score beside `pred`


def _beside_pred(rows: Rows, model: Model) -> list[Measure]:
    scores, pred = model.scores, model.unused_pred
    if not (scores and pred) or rows.is_multilabel:
        return []
    if not scores.is_single and scores.is_single_in_row is None:
        return []
    # An infinite score would leave no variance.
    score = scores.only(1).columns[0].value.cast(pl.Float64).clip(-1e100, 1e100)
    size, is_predicted = rows.amounts.get(COUNT, 1.0), rows.is_positive(pred)
    predicted, others = (side.cast(pl.Float64) * size for side in (is_predicted, ~is_predicted))
    sums = [predicted, others, predicted * score, others * score, (predicted + others) * score**2]
    ends = [
        pl.when(side).then(end).otherwise(-inf)
        for side in (is_predicted, ~is_predicted)
        for end in (-score, score)
    ]
    return [
        *(Measure(f"{pred.role} sum {i}", term) for i, term in enumerate(sums)),
        *(Measure(f"{pred.role} end {i}", term, is_summed=False) for i, term in enumerate(ends)),
    ]


class _Side(NamedTuple):
    """The scores of the rows that are predicted positive, or of the others."""

    n: float
    total: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, n: float, total: float, negated_lowest: Any, highest: Any) -> "_Side":
        return cls(n, total, -negated_lowest, highest) if n else cls(0, 0, inf, -inf)


class _Scale(NamedTuple):
    """A way to write a probability, and what undoes it."""

    of: Callable[[float], float]
    cure: str


_SCALES = _Scale(float, ""), _Scale(lambda p: 100 * p, " / 100"), _Scale(log, ".exp()")


def check_beside_pred(found: "Classes", model: Model) -> None:
    """Refuse a single score that cannot be the positive class's, given what was predicted."""
    if not (measures := _beside_pred(found.rows, model)):
        return
    n, n_others, total, total_of_others, squares, *ends = measured(measures, found.data)
    predicted, others = (
        _Side.of(n, total, *ends[:2]),
        _Side.of(n_others, total_of_others, *ends[2:]),
    )
    score, pred = cast(Scores, model.scores).columns[0], cast(Column, model.unused_pred).name
    settle = "if it is the positive class's score all the same, score_of='positive'."
    for scale in _SCALES:
        if _is_confidence(predicted, others, len(found.labels), scale):
            rescaled = scale.cure and f"score=pl.col({score.name!r}){scale.cure} and "
            cure = f"{rescaled}score_of='pred'" if len(found.labels) == 2 else "a score per class"
            raise DataError(
                f"{score} is high in every row, and no threshold on it gives {pred!r}, so it looks "
                f"like the confidence in the predicted class. If so, pass {cure}; {settle}"
            )
    if _runs_against(predicted, others, squares):
        raise DataError(
            f"{score} is clearly lower where {pred!r} is {found.positive_label!r}, "
            "the positive class, but higher must mean more positive. If it is another class's "
            f"probability, pass the positive one's, as 1 - pl.col({score.name!r}) is of two; if it "
            f"is the confidence in {pred!r}, score_of='pred'; {settle}"
        )


def _is_confidence(predicted: _Side, others: _Side, n_classes: int, scale: _Scale) -> bool:
    """The likeliest of k classes has a probability of at least 1 / k."""
    lowest, highest = min(predicted.lowest, others.lowest), max(predicted.highest, others.highest)
    if lowest < scale.of(1 / n_classes) or highest > scale.of(1) or others.highest <= scale.of(0.5):
        return False
    if not predicted.n:
        return others.n >= TELLING_ROWS
    return others.highest > predicted.lowest or lowest == highest


def _runs_against(predicted: _Side, others: _Side, squares: float) -> bool:
    if not (predicted.n and others.n) or others.highest <= predicted.lowest:
        return False
    n = predicted.n + others.n
    variance = squares / n - ((predicted.total + others.total) / n) ** 2
    gap = others.total / others.n - predicted.total / predicted.n
    least = max(CLEAR_GAP, SURE_GAP * sqrt(1 / predicted.n + 1 / others.n))
    return variance > 1e-9 * squares / n and gap > least * sqrt(variance)


# A list of columns, each taken for a model


def _gap_from_one(rows: Rows) -> list[Measure]:
    """Models may be numbered as the classes are, but then their scores do not sum to 1."""
    columns = _single_columns(rows)
    if len({_ENDING.sub("", column.name) for column in columns}) != 1:
        return []
    total = pl.sum_horizontal(column.value.cast(pl.Float64) for column in columns)
    return [Measure("gap from one", (total - 1).abs(), is_summed=False)]


def _single_columns(rows: Rows) -> list[Column]:
    columns = [scores.columns[0] for scores in rows.scores if scores.is_single]
    return columns if len({column.name for column in columns}) == len(rows.models) > 1 else []


def check_not_class_columns(data: pl.DataFrame, rows: Rows, classes: list[Any]) -> None:
    names = [column.name for column in _single_columns(rows)]
    mapping = columns_of_classes(classes, names)
    if len(mapping) < max(2, min(len(names), len(classes))):
        return
    if not all(_names_alone_tell(label, name) for label, name in mapping.items()):
        gap = next(iter(measured(_gap_from_one(rows), data)), None)
        if gap is None or gap > 2 * SUM_TOLERANCE:
            return
    raise DataError(
        f"The columns {listing(mapping.values())} (`score`) are named after the classes, but a "
        f"list names several models. For one model's classes, pass score={mapping!r}. If they "
        "are models, give them other names with .alias()."
    )


def columns_of_classes(classes: list[Any], names: list[str]) -> dict[Any, str]:
    """The name that is each class's, alone or with a prefix or a suffix such as "p_"."""
    if len(classes) > 2 * len(names):
        return {}
    found = {}
    for label in classes:
        spellings = {loosely(label), *([str(int(label))] if isinstance(label, bool) else [])}
        word = "|".join(map(re.escape, spellings))
        if whole_number(label) is None:
            pattern = rf"(^|[\W_])({word})($|[\W_])"
        else:
            pattern = rf"(^|\D)({word})$"
        if own := [name for name in names if re.search(pattern, loosely(name))]:
            found[label] = min(own, key=len)
    return found if len({*found.values()}) == len(found) else {}


def _names_alone_tell(label: Any, name: str) -> bool:
    """A number or a letter in a name may be a model's just as well."""
    word = loosely(label)
    is_word = word in NUMBER_OF_WORD or whole_number(label) is None
    return is_word and word in loosely(name) and (len(word) > 1 or word == loosely(name))


# Positions that are taken for classes


def check_counted_from_zero(found: "Classes", scores: Scores, scored: list[Any]) -> None:
    """Were the classes 1, 2, 3, and the last in no row, each would get its neighbour's score."""
    rows, first = found.rows, scored[0]
    if rows.labels or rows.truth.dtype == pl.Boolean or not found.held[0].labels:
        return
    if first not in rows.named_labels and not any(first in each.labels for each in found.held):
        raise DataError(
            f"The positions of {scores.name!r} (`score`) are taken for the classes "
            f"{listing(scored)}, but no row of {rows.truth.name!r} is of class {first!r}. Name "
            "the class at each position with `score_labels=`, such as a model's `classes_`."
        )
