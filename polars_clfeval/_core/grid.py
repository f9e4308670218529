"""Fixed thresholds: which of them a score reaches, and a sweep's counts at each."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_clfeval._numbers import Array

# The position, in `Grid.widths`, of the float width of a curve's scores.
WIDTH = "width"


@dataclass(frozen=True)
class Grid:
    thresholds: Array  # Distinct and descending.
    # As in a prediction, a threshold is rounded to the width of the score that it meets.
    widths: list[pl.DataType]

    def _rounded(self) -> Array:
        """The thresholds with the axes (width, threshold)."""
        return np.array([pl.Series(self.thresholds).cast(w).cast(pl.Float64) for w in self.widths])

    def _breaks(self) -> Array:
        rounded = self._rounded()
        return np.unique(np.append(rounded[np.isfinite(rounded)], 0.0))

    def bin(self, score: pl.Expr) -> pl.Expr:
        """Scores that share a bin reach the same thresholds. The last bin holds infinity alone."""
        return score.bin_intervals(self._breaks().tolist(), labels=False) + (score == np.inf)

    def at_thresholds(self, points: pl.LazyFrame, only_ends: bool) -> pl.LazyFrame:
        """Repeat each point for the thresholds from its own score down to just above the next.

        `only_ends` keeps the first and last of each such stretch, as the rest repeat their counts.
        """
        lowest_of_bins = np.array([-np.inf, *self._breaks(), np.inf])
        # How many thresholds lie above each bin, with the axes (width, bin).
        above = np.array(
            [np.searchsorted(-thresholds, -lowest_of_bins) for thresholds in self._rounded()]
        )
        bin_number = self.bin(pl.col("threshold"))
        if len(self.widths) > 1:
            bin_number += pl.col(WIDTH) * len(lowest_of_bins)
        # It is null at an opening point, where one curve ends and the next starts.
        first_reached = pl.col("first reached")
        points = points.with_columns(
            pl.lit(pl.Series(above.ravel())).gather(bin_number).alias("first reached")
        )
        points = points.with_columns(
            start=first_reached.fill_null(0),
            stop=first_reached.shift(-1).fill_null(len(self.thresholds)),
        )
        start, stop = pl.col("start"), pl.col("stop")
        step = (stop - start - 1).clip(lower_bound=1) if only_ends else 1
        points = points.filter(start < stop).with_columns(at=pl.int_ranges(start, stop, step))
        threshold = pl.lit(pl.Series(self.thresholds)).gather(pl.col("at"))
        return points.explode("at").with_columns(threshold=threshold)
