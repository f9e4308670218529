"""Post-stratification: how many rows each labelled row stands for, and among which."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_clfeval._numbers import Array
from polars_clfeval._stats.few_labels.proxies import (
    AGREEMENT,
    LABELLED_WEIGHT,
    LABELS,
    SEGMENT,
    WEIGHT,
    N,
    ProxyCells,
    Variable,
)

# A stratum needs two labels to show its spread. With fewer due to it than this, its weight would
# be mostly noise. `benchmarks/simulate_labels.py` measures these constants.
LEAST_LABELS, LEAST_EXPECTED_LABELS = 2, 4
# The labels in a stratum of a number, and in a stretch over which their rate is taken as level.
LEAST_IN_A_RANGE, IN_A_STRETCH = 10, 5
# The level at which a variable is found to have decided which rows were labelled.
DESIGN_ALPHA = 0.01
RATE, STRATUM = "rate", "stratum"


@dataclass(frozen=True)
class Strata:
    """Arrays have a value per cell."""

    stratum: Array
    # How many rows a labelled one stands for.
    expansion: Array

    @classmethod
    def from_cells(cls, cells: ProxyCells) -> "Strata":
        numbers = [each for each in cells.variables if each.is_ordered]
        table = cells.table.with_columns((_total(LABELS) / _total(N)).alias(RATE))
        for each in numbers:
            table = _with_ranges(table, each, len(numbers))
        table = _with_strata(_with_rates(table, cells.variables), cells.variables)
        # Within a pooled stratum, rows that were less likely to be labelled still stand for more.
        design_weight = 1 / pl.col(RATE)
        reached = (pl.col(LABELLED_WEIGHT) * design_weight).fill_nan(0).sum().over(STRATUM)
        expansion = design_weight * pl.col(WEIGHT).sum().over(STRATUM) / reached
        is_used = pl.col(LABELLED_WEIGHT) > 0
        found = table.select(STRATUM, expansion=pl.when(is_used).then(expansion).otherwise(0.0))
        return cls(found[STRATUM].to_numpy(), found["expansion"].to_numpy())


def _total(values: str | pl.Expr, *keys: str) -> pl.Expr:
    """Over the cells of a segment that share these keys."""
    return (pl.col(values) if isinstance(values, str) else values).sum().over(SEGMENT, *keys)


def _stretch(variable: Variable) -> str:
    return f"stretch of {variable.key}"


def _with_ranges(table: pl.DataFrame, number: Variable, n_numbers: int) -> pl.DataFrame:
    """Cut a number at its labelled rows' quantiles: coarsely in its own column, and finely."""
    points = table.group_by(SEGMENT, number.key).agg(pl.sum(LABELS)).sort(SEGMENT, number.key)
    below, in_all = (pl.col(LABELS).cum_sum() - pl.col(LABELS)).over(SEGMENT), _total(LABELS)

    def cut(labels_each: pl.Expr | int) -> pl.Expr:
        last = (in_all // labels_each - 1).clip(0)
        return pl.min_horizontal(below // labels_each, last).cast(pl.Int64)

    # As many strata as there are labels in one. Several numbers share them.
    labels_each = (in_all ** (1 - 0.5 / n_numbers) / IN_A_STRETCH).ceil() * IN_A_STRETCH
    ranges = {"range": cut(labels_each.clip(LEAST_IN_A_RANGE)), _stretch(number): cut(IN_A_STRETCH)}
    cuts = points.select(SEGMENT, number.key, **ranges)
    table = table.join(cuts, [SEGMENT, number.key], how="left", maintain_order="left")
    return table.drop(number.key).rename({"range": number.key})


def _with_rates(table: pl.DataFrame, variables: list[Variable]) -> pl.DataFrame:
    """Let the rate of labelling vary with each variable, in the segments where it surely does.

    The one that explains most comes first, since the others may merely go along with it.
    """
    from scipy.special import chdtrc

    waiting, due = list(variables), pl.col(N) * pl.col(RATE)
    while waiting:
        each_test = [_deviances(table, each) for each in waiting]
        excess = np.array([(tests["deviance"] - tests["degrees"]).sum() for tests in each_test])
        first = int(excess.argmax())
        variable, tests = waiting.pop(first), each_test[first]
        p_values = chdtrc(tests["degrees"].to_numpy(), tests["deviance"].to_numpy())
        if not (p_values < DESIGN_ALPHA).any():
            break
        varies = pl.col(SEGMENT).is_in(tests[SEGMENT].filter(p_values < DESIGN_ALPHA).implode())
        level = _stretch(variable) if variable.is_ordered else variable.key
        factor = _total(LABELS, level) / _total(due, level)
        table = table.with_columns(
            pl.col(RATE) * pl.when(varies, factor > 0).then(factor).otherwise(1)
        )
        table = table.with_columns(pl.col(RATE) * _total(LABELS) / _total(due))
    return table


def _deviances(table: pl.DataFrame, variable: Variable) -> pl.DataFrame:
    """For each segment, how far the labels of the variable's values are from those due to them."""
    due = (pl.col(N) * pl.col(RATE)).sum()
    values = table.group_by(SEGMENT, variable.key).agg(pl.sum(LABELS), due=due)
    terms = (2 * pl.col(LABELS) * (pl.col(LABELS) / pl.col("due")).log()).fill_nan(0)
    return values.group_by(SEGMENT).agg(deviance=terms.sum(), degrees=pl.len() - 1)


def _with_strata(table: pl.DataFrame, variables: list[Variable]) -> pl.DataFrame:
    """Each cell joins the finest stratum that has enough labels, of the cells not yet placed."""
    every = [each.key for each in variables]
    categories = [each.key for each in variables if not each.is_ordered]
    numbers = [each.key for each in variables if each.is_ordered]
    agreement = [key for key in every if key == AGREEMENT]
    coarser = [every, categories, numbers[:1], categories[:1] + agreement, agreement, []]
    # The last of equal levels is the one to keep, as the whole segment must come last.
    levels = reversed(dict.fromkeys(map(tuple, reversed(coarser))))

    table = table.with_columns(pl.lit(None, pl.Int64).alias(STRATUM), cell=pl.int_range(pl.len()))
    for level in levels:
        keys = [*level, "is open"]
        table = table.with_columns(pl.col(STRATUM).is_null().alias("is open"))
        labels, due = _total(LABELS, *keys), _total(pl.col(N) * pl.col(RATE), *keys)
        has_enough = (labels >= LEAST_LABELS) & (due >= LEAST_EXPECTED_LABELS - 1e-9)
        is_whole = labels == _total(N, *keys)
        own = pl.when(has_enough | is_whole).then(pl.min("cell").over(SEGMENT, *keys))
        table = table.with_columns(pl.coalesce(STRATUM, own))

    # What is still left joins the stratum with the most unlabelled rows.
    unlabelled = (pl.col(N) - pl.col(LABELS)).sum().over(STRATUM)
    table = table.with_columns(
        size=pl.when(pl.col(STRATUM).is_not_null()).then(unlabelled).otherwise(-1)
    )
    largest = pl.col(STRATUM).get(pl.col("size").arg_max()).over(SEGMENT)
    stratum = pl.coalesce(STRATUM, largest, pl.min("cell").over(SEGMENT))
    return table.with_columns(stratum.rank("dense").cast(pl.Int64) - 1)
