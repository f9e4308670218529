"""What formulas are written in, so that one serves arrays and polars expressions alike."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# An array or an expression. In both, NaN means undefined.
Numbers: TypeAlias = Any


class Counts(NamedTuple):
    """One class against the rest: true and false positives and negatives."""

    tp: Numbers
    fp: Numbers
    fn: Numbers
    tn: Numbers

    @property
    def positives(self) -> Numbers:
        return self.tp + self.fn

    @property
    def negatives(self) -> Numbers:
        return self.fp + self.tn

    @property
    def predicted(self) -> Numbers:
        return self.tp + self.fp

    @property
    def not_predicted(self) -> Numbers:
        return self.fn + self.tn

    @property
    def total(self) -> Numbers:
        return self.positives + self.negatives

    def mirrored(self) -> "Counts":
        """The same table as the other class sees it."""
        return Counts(self.tn, self.fn, self.fp, self.tp)

    def each(self, change: Callable[[Numbers], Numbers]) -> "Counts":
        return Counts(*map(change, self))


# The counts frame, as the formulas read it.
COLUMNS = Counts(*map(pl.col, Counts._fields))
# Four tables, each with one row in one of the four counts.
UNIT_TABLES = Counts(*np.eye(4))


def where(condition: Numbers, then: Numbers, otherwise: Numbers) -> Numbers:
    if isinstance(condition, pl.Expr):
        return pl.when(condition).then(then).otherwise(otherwise)
    return np.where(condition, then, otherwise)


def is_defined(values: Numbers) -> Numbers:
    return values.is_not_nan() if isinstance(values, pl.Expr) else ~np.isnan(values)


def filled(values: Numbers, undefined: float | None) -> Numbers:
    """Replace NaN, unless `undefined` is None."""
    if undefined is None:
        return values
    if isinstance(values, pl.Expr):
        return values.fill_nan(undefined)
    return np.where(np.isnan(values), undefined, values)


def overflow_guard(total: Numbers) -> Numbers:
    """A power of two, and so exact, under which products of parts of `total` stay in range."""
    # At limits that are no round numbers, totals that differ by rounding fall on one side.
    return where(total > 3.17e100, 2.0**-520, where(total < 3.17e-100, 2.0**520, 1.0))


def effective_size(weights: Numbers, squared_weights: Numbers) -> Numbers:
    """Kish (1965): how many equal units are as precise as those with these two sums."""
    return weights * (weights / squared_weights)


def fills_a_bin(share: Numbers, bins: int) -> Numbers:
    """Whether a tie of this share of the rows is a quantile bin by itself."""
    return share * bins >= 1 - 1e-9
