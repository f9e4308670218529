"""Fixed thresholds: which of them a score reaches, and a sweep's counts at each."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from math import inf, isfinite

import polars as pl

from polars_clfeval._core.cells import checked, filtered, merged, weight_of_cells, with_evidence
from polars_clfeval._core.sweep import (
    EACH_CLASS,
    CurveClasses,
    Sweep,
    accumulated,
    grouped_entries,
    openings,
    scored_entries,
)
from polars_clfeval._read.columns import ROWS
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import IS_POSITIVE, MODEL, POSITION, SCORE


@dataclass(frozen=True)
class Grid:
    thresholds: list[float]  # Distinct and descending.
    # For each model, the float width of the score at each position. The last serves for all later.
    # As in a prediction, a threshold is rounded to the width of the score that it meets.
    widths: list[list[pl.DataType]]

    @classmethod
    def of(cls, thresholds: list[float], rows: Rows, classes: CurveClasses = EACH_CLASS) -> "Grid":
        return cls(thresholds, [scores.widths for scores in classes.scores(rows)])

    @cached_property
    def _rounded(self) -> dict[pl.DataType, list[float]]:
        """The thresholds in each width, ascending."""
        given = pl.Series(self.thresholds[::-1], dtype=pl.Float64)
        widths = dict.fromkeys(width for own in self.widths for width in own)
        return {width: given.cast(width).cast(pl.Float64).to_list() for width in widths}

    @cached_property
    def _breaks(self) -> list[float]:
        return sorted({0.0, *(t for each in self._rounded.values() for t in each if isfinite(t))})

    def bin(self, score: pl.Expr) -> pl.Expr:
        """Scores that share a bin reach the same thresholds. The last bin holds infinity alone."""
        return score.bin_intervals(self._breaks, labels=False) + (score == inf)

    def _width_number(self) -> pl.Expr:
        """Each point's, among those of `_rounded`."""
        numbers = [[list(self._rounded).index(width) for width in own] for own in self.widths]
        own = pl.lit(pl.Series(numbers)).gather(pl.col(MODEL))
        return own.list.get(pl.min_horizontal(POSITION, own.list.len() - 1))

    def at_thresholds(self, points: pl.LazyFrame, only_ends: bool = False) -> pl.LazyFrame:
        """Repeat each point for the thresholds from its own score down to just above the next.

        `only_ends` keeps the first and last of each such stretch, as the rest repeat their counts.
        """
        lowest_of_bins, n = [-inf, *self._breaks, inf], len(self.thresholds)
        # For each width and bin, how many thresholds lie above it.
        above = [
            n - bisect_right(own, low) for own in self._rounded.values() for low in lowest_of_bins
        ]
        bin_number = self.bin(pl.col(SCORE))
        if len(self._rounded) > 1:
            bin_number += self._width_number() * len(lowest_of_bins)
        # It is null at an opening point, where one curve ends and the next starts.
        first_reached = pl.col("first reached")
        points = points.with_columns(
            pl.lit(pl.Series(above)).gather(bin_number).alias("first reached")
        )
        points = points.with_columns(
            start=first_reached.fill_null(0), stop=first_reached.shift(-1).fill_null(n)
        )
        start, stop = pl.col("start"), pl.col("stop")
        step = (stop - start - 1).clip(lower_bound=1) if only_ends else 1
        points = points.filter(start < stop).with_columns(at=pl.int_ranges(start, stop, step))
        threshold = pl.lit(pl.Series(self.thresholds)).gather(pl.col("at"))
        return points.explode("at").with_columns(threshold=threshold)


def binned_sweeps(rows: Rows, classes: CurveClasses, grid: Grid) -> list[Sweep]:
    """`sweeps` that are right at the grid's thresholds. The rows stream, and only bins are sorted.

    It is one group_by for all models and the checks, as polars would buffer the rows for a second.
    """
    used, model = classes.scores(rows), pl.col(MODEL)
    stacked = scored_entries(with_evidence(rows), rows, used)
    keys = MODEL, POSITION, IS_POSITIVE, grid.bin(pl.col(SCORE)).alias("bin")
    # Any one score of a bin reaches the thresholds that all of them do.
    bins = rows.collected(merged(stacked, rows, *keys, **{SCORE: pl.first(SCORE)})).lazy().cache()
    # Each row has exactly one entry at the first position of the first model.
    each_row_once = filtered(bins, (model == 0) & (pl.col(POSITION) == 0))
    cells = checked(rows, rows.collected(merged(each_row_once, rows, **{ROWS: pl.sum(ROWS)})))
    each = []
    for number, scores in enumerate(used):
        own = filtered(filtered(bins, model == number), rows.is_used(rows.models[number]))
        each.append(grouped_entries(own, rows, scores, classes, weight_of_cells(rows)))
    return accumulated(openings(cells, classes), each, rows)
