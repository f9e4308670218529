"""Rows under `proxy` for which no labelled row can stand: many of a kind, and none labelled."""

from collections.abc import Iterator

import polars as pl

from polars_clfeval._errors import WARNING_ALPHA, quoted
from polars_clfeval._stats.few_labels.proxies import (
    AGREEMENT,
    LABELS,
    SEGMENT,
    N,
    ProxyCells,
    Variable,
)

# A kind of row with no more than this share of its segment is pooled without a word.
NEGLIGIBLE = 0.01
# The labelled values on each side of a stretch, which tell how many labels it should have had.
NEIGHBOURS = 20
_SHARE = pl.col(N) / pl.col("in segment")


def blind_spots(cells: ProxyCells) -> dict[int, str]:
    """For each segment that has any, what has no label."""
    table = cells.table.with_columns(pl.sum(N).over(SEGMENT).alias("in segment"))
    totals = table.group_by(SEGMENT).agg(pl.sum(LABELS)).sort(SEGMENT)
    found = dict.fromkeys(totals.filter(pl.col(LABELS) == 0)[SEGMENT], "No row has a label")
    categories = [each for each in cells.variables if not each.is_ordered]
    jointly = [each for each in categories if each.key != AGREEMENT]
    searches = [_stretches(table, each) for each in cells.variables if each.is_ordered]
    searches += [_values(table, [each]) for each in categories]
    searches += [_values(table, jointly)] if len(jointly) > 1 else []
    for search in searches:
        for segment, share, which in search:
            found.setdefault(
                segment, f"None of the {share:.0%} of the rows where {which} has a label"
            )
    return found


def _totals(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    totals = table.group_by(SEGMENT, *keys).agg(pl.sum(N, LABELS), pl.first("in segment"))
    return totals.sort(SEGMENT, *keys)


def _chance_of_none(rate: pl.Expr, n_labels: pl.Expr) -> pl.Expr:
    """That N rows get no label, at a rate that was itself seen on only so many labels."""
    return pl.when(n_labels.fill_nan(0) > 0).then((1 + pl.col(N) * rate / n_labels) ** -n_labels)


def _values(table: pl.DataFrame, variables: list[Variable]) -> Iterator[tuple[int, float, str]]:
    totals = _totals(table, [each.key for each in variables])
    # The rate that most rows had, and not the overall one, which a few flagged rows can make.
    of_labelled = pl.when(pl.col(LABELS) > 0).then(N)
    rows, squares = (
        each.sum().over(SEGMENT) for each in (of_labelled, of_labelled**2 / pl.col(LABELS))
    )
    totals = totals.with_columns(chance=_chance_of_none(rows / squares, rows**2 / squares))
    large = totals.filter(_SHARE > NEGLIGIBLE).with_columns(share=_SHARE)
    blind = large.filter(pl.col(LABELS) == 0, pl.col("chance") * len(large) < WARNING_ALPHA)
    for row in blind.iter_rows(named=True):
        which = " and ".join(each.described(row[each.key]) for each in variables)
        yield row[SEGMENT], row["share"], which


def _stretches(table: pl.DataFrame, number: Variable) -> Iterator[tuple[int, float, str]]:
    points, is_labelled = _totals(table, [number.key]), pl.col(LABELS) > 0
    # A step is a stretch without labels, and the labelled value that ends it.
    step = (is_labelled.cum_sum() - is_labelled).over(SEGMENT)
    steps = points.group_by(SEGMENT, step.alias("step"), maintain_order=True).agg(
        pl.col(N).filter(~is_labelled).sum(),
        pl.sum(LABELS),
        pl.first("in segment"),
        at_end=pl.col(N).filter(is_labelled).sum(),
        end=pl.col(number.key).filter(is_labelled).first() // 2,
    )

    def chance(rows: pl.Expr, labels: pl.Expr, upwards: bool) -> pl.Expr:
        rows, labels = (
            (each.reverse() if upwards else each).rolling_sum(NEIGHBOURS, min_samples=1)
            for each in (rows, labels)
        )
        rate, labels = (each.reverse() if upwards else each for each in (labels / rows, labels))
        return _chance_of_none(rate, labels).over(SEGMENT)

    rows, labels, at_end = pl.col(N), pl.col(LABELS), pl.col("at_end")
    below = chance((rows + at_end).shift(1, fill_value=0), labels.shift(1, fill_value=0), False)
    above = chance(at_end + rows.shift(-1, fill_value=0), labels, True)
    # The sparser side decides.
    is_beyond_chance = pl.max_horizontal(below, above) * len(steps) < WARNING_ALPHA
    steps = steps.with_columns(share=_SHARE, start=pl.col("end").shift(1).over(SEGMENT))
    for row in steps.filter(_SHARE > NEGLIGIBLE, is_beyond_chance).iter_rows(named=True):
        ends = (("above", row["start"]), ("below", row["end"]))
        sides = [f"{side} {_short(number.levels[i])}" for side, i in ends if i is not None]
        yield row[SEGMENT], row["share"], f"{number.name} is {' and '.join(sides)}"


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else quoted(value)
