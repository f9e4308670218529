"""A user's expression over the four counts. It declares nothing, so it is tried on counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._errors import DataError, check_number, suggestion
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric, Formula
from polars_clfeval._numbers import Array, Counts, Numbers

# Unrelated counts on which to try a formula.
TRIAL = Counts(*np.array([[7.0, 2, 11], [3, 13, 5], [1, 17, 19], [23, 4, 29]]))
# Tables from the empty to the lopsided, on which a formula shows its range.
EXTREMES = Counts(*np.array(list(product([0, 1e-9, 1, 1e9, 1e18], repeat=4))).T)
UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CustomMetric(CountMetric):
    """Its formula reads the columns of the counts frame, whatever expressions it is handed."""

    range: tuple[float, float] = UNBOUNDED

    def limits(self, obs: Observations, scope: Scope) -> tuple[float, float]:
        return self.declared().range

    def declared(self) -> CountMetric:
        return self._probed

    @cached_property
    def _probed(self) -> CountMetric:
        with np.errstate(all="ignore"):
            limits = _range(self.formula) if self.range == UNBOUNDED else self.range
            return CountMetric(
                name=self.name,
                formula=self.formula,
                greater_is_better=self.greater_is_better,
                range=limits,
                is_odds=limits == (0, np.inf) and _ignores_the_unit(self.formula),
                denominator=_denominator(self.formula),
            )


def custom_metric(expr: pl.Expr) -> CustomMetric:
    for name in expr.meta.root_names():
        if name not in Counts._fields:
            raise DataError(
                f"A custom metric is an expression over tp, fp, fn and tn, but reads {name!r}. "
                + suggestion(name, Counts._fields)
            )

    def selected(counts: Counts) -> pl.DataFrame:
        return pl.DataFrame(counts.each(np.ravel)._asdict()).select(expr)

    def formula(counts: Counts) -> Numbers:
        if isinstance(counts.tp, pl.Expr):
            return expr.cast(pl.Float64).fill_null(np.nan)
        return selected(counts).to_series().cast(pl.Float64).to_numpy().reshape(counts.tp.shape)

    # An aggregate or a shift would mix one segment's counts into another's value.
    try:
        result = selected(TRIAL)
        is_number = result.shape == (3, 1) and result.dtypes[0].is_numeric()
        is_row_wise = is_number and np.array_equal(
            formula(TRIAL)[1:2], formula(TRIAL.each(lambda count: count[1:2])), equal_nan=True
        )
    except pl.exceptions.PolarsError as error:
        raise DataError(f"The custom metric {expr} cannot be computed: {error}") from None
    if not is_row_wise:
        raise DataError(f"The custom metric {expr} must give one number per row of counts.")
    return CustomMetric(name=result.columns[0], formula=formula, greater_is_better=None)


def with_range(metric: Metric, limits: Any) -> CustomMetric:
    """A custom metric with the range that its author states."""
    if not isinstance(metric, CustomMetric):
        raise DataError(f"`range` is for an expression; {metric.name!r} has its own.")
    if not isinstance(limits, tuple | list) or len(limits) != 2:
        raise DataError(
            f"`range` is the least and the greatest value, as in (0, 1), not {limits!r}."
        )
    check_number("range[0]", limits[0], "[-inf, inf)")
    check_number("range[1]", limits[1], f"({float(limits[0])}, inf]")
    low, high = map(float, limits)
    return replace(metric, range=(low, high))


def inferred_direction(metric: Metric) -> bool | None:
    """Whether more is better, where nobody has said. None if mending errors does not tell."""
    if metric.greater_is_better is not None or not isinstance(metric, CountMetric):
        return metric.greater_is_better
    changes = _changes_by_mending(metric.formula)
    rises, falls = (changes > 0).any(), (changes < 0).any()
    return bool(rises) if rises != falls else None


def _changes_by_mending(formula: Formula) -> Array:
    """As a miss becomes a hit, or a false alarm a true negative, in tables of many shapes."""
    before = Counts(*np.array(list(product([2.0, 7, 60, 900, 50_000], repeat=4))).T)
    found = before._replace(tp=before.tp + 1, fn=before.fn - 1)
    cleared = before._replace(tn=before.tn + 1, fp=before.fp - 1)
    with np.errstate(all="ignore"):
        value = formula(before)
        changes = np.array([formula(found), formula(cleared)]) - value
        return np.asarray(changes[np.abs(changes) > 1e-12 * np.abs(value)])


def have_one_formula(one: CountMetric, other: CountMetric) -> bool:
    return np.array_equal(one.formula(TRIAL), other.formula(TRIAL), equal_nan=True)


def _range(formula: Formula) -> tuple[float, float]:
    """[0, 1] or [0, inf], if the formula never leaves that."""
    values = formula(EXTREMES)
    if (values < 0).any():
        return UNBOUNDED
    return 0.0, np.inf if (values > 1 + 1e-12).any() else 1.0


def _ignores_the_unit(formula: Formula) -> bool:
    """A ratio does, unlike a total."""
    return bool(np.allclose(formula(TRIAL.each(lambda count: 2 * count)), formula(TRIAL)))


def _denominator(formula: Formula) -> Formula | None:
    """If value = above · counts / below · counts, then (above, below) is the one solution of a
    linear system with an equation per trial.
    """
    counts = np.random.default_rng(0).uniform(1, 10, (4, 24))
    values = formula(Counts(*counts))
    values = values / np.abs(values).max()
    if not np.isfinite(values).all():
        return None
    _, misfits, solutions = np.linalg.svd(np.vstack([counts, -values * counts]).T)
    if np.count_nonzero(misfits < 1e-11 * misfits[0]) != 1:
        return None
    above, below = np.split(solutions[-1], 2)
    unit = below[np.abs(below).argmax()]
    above, below = np.round(above / unit, 12), np.round(below / unit, 12)
    # A row that adds above and not below, as in tp / fp, would be lost with a share of 0.
    if (below < 0).any() or above[below == 0].any():
        return None
    return lambda c: np.tensordot(below, np.array(c), 1)
