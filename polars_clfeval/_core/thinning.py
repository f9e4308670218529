"""`max_points`: a few points of each curve, evenly spaced along it."""

from sys import float_info

import polars as pl

from polars_clfeval._core.grid import Grid
from polars_clfeval._core.sweep import IS_FIRST, IS_LAST, Sweep, at_first, at_last, is_near_end
from polars_clfeval._metrics.count_formulas import FPR, RECALL
from polars_clfeval._numbers import COLUMNS

# How far a point has come through ROC space.
_DISTANCE = RECALL.value_from_counts(COLUMNS, 0.0) + FPR.value_from_counts(COLUMNS, 0.0)


def thinned_sweep(found: Sweep, grid: Grid | None, max_points: int) -> pl.LazyFrame:
    if grid is None:
        length = pl.sum_horizontal(COLUMNS.positives > 0, COLUMNS.negatives > 0).cast(pl.Float64)
        return thinned(found.opened(), _DISTANCE, length, max_points)
    distance = _DISTANCE - at_first(_DISTANCE)
    length = at_last(distance)
    points = grid.at_thresholds(found.points, only_ends=True)
    return thinned(points, distance, length, max_points, keeps_short=False)


def thinned(
    points: pl.LazyFrame,
    distance: pl.Expr,
    length: pl.Expr,
    max_points: int,
    keeps_short: bool = True,
) -> pl.LazyFrame:
    """Keep each curve's ends, and the first point past each even mark along the way."""
    marks_per_unit = (max_points - 1) / length.clip(lower_bound=float_info.epsilon)
    # The margin keeps a point that lies on a mark from depending on the order of a sum.
    marks_passed = (distance * marks_per_unit + 1e-9).floor().clip(upper_bound=max_points - 2)
    is_past_mark = pl.col("mark").ne_missing(pl.col("mark").shift())
    is_kept = is_past_mark | IS_FIRST | IS_LAST
    if keeps_short:  # A curve of no more points than that stays whole.
        is_kept |= at_first(is_near_end(-max_points))
    return points.with_columns(mark=marks_passed).filter(is_kept)
