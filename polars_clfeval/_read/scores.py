"""A model's scores, and their long form: an entry for each row and class.

A position is the place of a class's score among a row's scores. A single score is that of the
positive class, at position 0.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import polars as pl

from polars_clfeval._read.columns import Column, Source, element_dtype, with_suffixes
from polars_clfeval._read.labels import is_positive, label_series

# The columns of the entries. Results call the score at which a curve stands its threshold.
SCORE, IS_POSITIVE, POSITION, MODEL = "threshold", "is positive", "position", "model number"
# The score of an option that a row was not offered. As a probability it is 0.
NOT_OFFERED = float("-inf")
EXACT_INTEGERS = 2**53
_INEXACT = (
    "an integer beyond 2^53, where Float64 cannot tell neighbours apart. Subtract an offset or "
    "rank the column first."
)


@dataclass(frozen=True)
class Scores:
    """A column of floats for the positive class, or one for each of the `labels`.

    Every other layout answers the same questions, so that formulas need not tell them apart.
    """

    name: str
    columns: list[Column]
    labels: list[Any] | None = None
    # Where rows may score different classes: a column whose distinct values tell which.
    shape: Column | None = None
    # Where rows name their classes: that of each score, and that of the highest.
    names: Column | None = None
    best: Column | None = None
    # Whether nothing named the classes, so that they are taken to be 0, 1, 2, ...
    is_by_position: bool = False
    # Whether one List holds all of a row's scores.
    is_list: ClassVar[bool] = False

    @property
    def is_single(self) -> bool:
        return self.labels is None and not self.is_list

    @property
    def is_single_in_row(self) -> pl.Expr | None:
        """Where only the values tell whether the score is a single one."""
        return None

    @property
    def widths(self) -> list[pl.DataType]:
        """Floats keep their width, so that a threshold can be compared in it."""
        return [element_dtype(column.dtype) for column in self.columns]

    @property
    def named(self) -> list[Column]:
        return list(filter(None, [self.names, self.best]))

    def suffixed(self, suffix: str) -> Self:
        columns = [column.suffixed(suffix) for column in self.columns]
        return cast(Self, replace(with_suffixes(self, suffix), columns=columns))

    # Of each row

    def as_list(self) -> pl.Expr:
        """The scores that a row has, as a List of Float64."""
        return pl.concat_list(column.value.cast(pl.Float64) for column in self.columns)

    def padded(self) -> pl.Expr:
        """`as_list` with a score for every class."""
        return self.as_list()

    def only(self, label: Any, lacking: float | None = NOT_OFFERED) -> "Scores":
        """One class's score as a single one. If it has none, the check of the classes says so."""
        position = self.labels.index(label) if self.labels and label in self.labels else 0
        return Scores(self.name, [self.columns[position]])

    def position_of(self, label: Any) -> pl.Expr:
        """Where a class's score stands in each row; null or past the end if it has none."""
        return pl.lit(self.labels.index(label) if self.labels and label in self.labels else None)

    def positions(self, labels: Column, positive: Any) -> pl.Expr:
        """Each row's position of a label, or for several labels a List of them."""
        known = label_series(self.labels or [], labels.dtype)
        return labels.each(
            lambda label: label.replace_strict(
                known, range(len(known)), default=None, return_dtype=pl.Int32
            )
        )

    def label_at(self, position: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        """The reverse of `positions`."""
        known = label_series(self.labels or [], dtype)
        return position.replace_strict(range(len(known)), known, default=None, return_dtype=dtype)

    def labels_at(self, positions: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        """`label_at` for a List of positions."""
        return positions.list.eval(self.label_at(pl.element(), dtype))

    def highest(self, dtype: pl.DataType) -> pl.Expr:
        """The label of the highest class score, and of the first on a tie."""
        return self.label_at(self.as_list().list.arg_max(), dtype)

    # Of all rows

    def scored(self, dtype: pl.DataType) -> pl.Expr:
        """The label at each position, from a frame that has `shape`. A single score has none."""
        return pl.lit(label_series(self.labels or [], dtype))

    def checked_labels(self, shapes: list[Any], truth: Column) -> list[Any]:
        """`scored` from the distinct shapes, unless they make no sense."""
        return self.labels or []

    def is_partial(self, shapes: list[Any], n_classes: int) -> bool:
        """Whether a row holds only the best of the scores that the model gave."""
        return False

    def cure_for_unscored(self, truth: Column) -> str:
        return "Give `score` a column for every class."


def as_floats(column: Column, source: Source) -> Column:
    """A column of numbers, or of Lists of them, as floats."""
    inner, is_list = element_dtype(column.dtype), column.dtype.is_nested()
    if inner.is_float():
        return column
    if inner.is_integer():
        number = pl.element() if is_list else column.value
        inexact = pl.when(number.cast(pl.Int128, strict=False).abs() > EXACT_INTEGERS).then(number)
        column = source.refusing(
            column,
            column.value.list.eval(inexact).list.max() if is_list else inexact,
            lambda found: f"{column} has {found}, {_INEXACT}",
        )
    floats = pl.List(pl.Float64) if is_list else pl.Float64()
    return source.converted(column, floats, column.value.cast(floats))


def as_entries(
    frame: pl.LazyFrame, models: list[Scores], truth: Column, positive: Any
) -> pl.LazyFrame:
    """A row per row, MODEL and POSITION, with its SCORE and whether it IS_POSITIVE."""
    n, number = len(models), pl.col("number")  # It is n times the position, plus the model.
    # For each model with class scores, the number of the true class's entry.
    own = {
        f"own {m}": scores.positions(truth, positive) * n + m
        for m, scores in enumerate(models)
        if not scores.is_single
    }
    matches = [
        pl.col(name).list.contains(number)
        if truth.is_label_set
        else number.eq_missing(pl.col(name))
        for name in own
    ]
    if singles := [m for m, scores in enumerate(models) if scores.is_single]:
        own[IS_POSITIVE] = truth.any(lambda label: is_positive(label, truth.dtype, positive))
        is_single = number.is_in(singles) if matches else True
        matches.append(pl.col(IS_POSITIVE) & is_single)
    explode = _from_lists if any(scores.is_list for scores in models) else _from_columns
    found = {IS_POSITIVE: pl.any_horizontal(matches), MODEL: number % n, POSITION: number // n}
    return explode(frame.with_columns(**own), models).with_columns(**found)


def _from_columns(frame: pl.LazyFrame, models: list[Scores]) -> pl.LazyFrame:
    each = {
        len(models) * position + m: column.value.cast(pl.Float64)
        for m, scores in enumerate(models)
        for position, column in enumerate(scores.columns)
    }
    if len(each) == 1:
        return frame.with_columns(each[0].alias(SCORE), number=pl.lit(0, pl.Int32))
    # Arrays are several times as quick to make as Lists.
    numbers = pl.lit(list(each), pl.Array(pl.Int32, len(each)))
    packed = frame.with_columns(pl.concat_arr(each.values()).alias(SCORE), number=numbers)
    return packed.explode(SCORE, "number")


def _from_lists(frame: pl.LazyFrame, models: list[Scores]) -> pl.LazyFrame:
    n, padded = len(models), {f"scores {m}": scores.padded() for m, scores in enumerate(models)}
    # The checks refuse a null or empty list, which must not trip the plan before they do.
    lists = [
        pl.when(each.list.len() > 0).then(each).otherwise([None]) for each in map(pl.col, padded)
    ]
    numbers = (pl.int_ranges(m, n * v.list.len(), n, dtype=pl.Int32) for m, v in enumerate(lists))
    packed = frame.with_columns(**padded).with_columns(
        pl.concat_list(lists).alias(SCORE), number=pl.concat_list(numbers)
    )
    return packed.explode(SCORE, "number")
