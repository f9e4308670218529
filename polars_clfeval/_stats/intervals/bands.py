"""The bounds of a count metric at each point of a sweep, from the point's own columns.

Those of a share of plain rows are an expression. For all others, Python sees the points.
"""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import blocks, in_threads
from polars_clfeval._core.curves import Curve, Points, curve_result, shown_points
from polars_clfeval._core.grid import Grid, binned_sweeps
from polars_clfeval._core.sweep import EACH_CLASS, CurveClasses, Sweep, sweeps
from polars_clfeval._metrics.counted import CountMetric, Formula, gradient
from polars_clfeval._numbers import COLUMNS, UNIT_TABLES, Array, Counts, Numbers, effective_size
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import BOUNDS, COUNTS
from polars_clfeval._stats.intervals.bounds import critical_value, wilson
from polars_clfeval._stats.intervals.estimates import IntervalOptions, VarianceParts, table_parts
from polars_clfeval._stats.intervals.sampled_sweep import (
    N_CLUSTERS,
    SQUARED,
    UNWEIGHTED,
    WEIGHT_RATIO,
    cluster_squares,
    sampled_sweep,
)
from polars_clfeval._stats.intervals.small_samples import HALF_A_ROW, SampleSize
from polars_clfeval._stats.intervals.unseen import unseen_weights
from polars_clfeval._stats.intervals.variance import unbiased, variance_from_counts

# A metric, or what makes one of the thresholds.
Rate: TypeAlias = CountMetric | Callable[[Numbers], CountMetric]


def curve_with_band(
    kind: Curve, rate: Rate, rows: Rows, points: Points, level: float, classes: CurveClasses
) -> Frame:
    """A curve with the bounds of one of its rates."""
    grid, probability = points.grid(rows, classes), (1 + IntervalOptions(level).level) / 2
    found = variance_sweeps(rows, classes, None if kind.area else grid)
    bounded = with_bounds(
        shown_points(kind, rows, found, grid, points.max_points), rate, probability
    )
    return curve_result(kind, rows, bounded, classes, BOUNDS)


def variance_sweeps(
    rows: Rows, classes: CurveClasses = EACH_CLASS, grid: Grid | None = None
) -> list[Sweep]:
    """Sweeps whose points hold all that their bounds need, at least at the grid's thresholds."""
    is_pooled = classes.average == "micro" and not all(scores.is_single for scores in rows.scores)
    if rows.weight or rows.cluster or is_pooled:
        return [sampled_sweep(rows, classes, has_clusters=bool(rows.cluster or is_pooled))]
    return binned_sweeps(rows, classes, grid) if grid else sweeps(rows, classes)


def with_bounds(
    points: pl.LazyFrame, rate: Rate, probability: float, is_for_a_search: bool = False
) -> pl.LazyFrame:
    """With `low` and `high`, each of which holds with that one-sided probability.

    A search picks the last point that passes, where a share's plain bound is at its boldest. So
    that bound is then corrected for continuity.
    """
    names = points.collect_schema().names()
    if isinstance(rate, CountMetric) and rate.share and not {N_CLUSTERS, WEIGHT_RATIO} & {*names}:
        points = points.with_columns(share=rate.expression(), trials=rate.share.trials(COLUMNS))
        share, trials, z = pl.col("share"), pl.col("trials"), float(critical_value(probability))
        low, high = wilson(share, trials, z)
        if is_for_a_search:
            low, high = _corrected_wilson(share, (trials, trials), z)
        if_defined = pl.when(share.is_not_null()).then
        return points.with_columns(low=if_defined(low), high=if_defined(high))

    def batch_bounds(batch: pl.Series) -> pl.Series:
        frame, found = batch.struct.unnest(), np.empty((2, len(batch)))

        def fill(block: slice) -> None:
            found[:, block] = _point_bounds(frame[block], rate, probability, is_for_a_search)

        with np.errstate(all="ignore"):
            in_threads(fill, blocks(len(batch)), len(batch))
        return pl.DataFrame({"low": found[0], "high": found[1]}, nan_to_null=True).to_struct()

    others = N_CLUSTERS, WEIGHT_RATIO, "threshold"
    # The counts, also squared, unweighted and multiplied by one another.
    sums = [name for name in names if name.endswith(COUNTS) or name in others]
    dtype = pl.Struct({"low": pl.Float64, "high": pl.Float64})
    both = pl.struct(sums).map_batches(batch_bounds, return_dtype=dtype, is_elementwise=True)
    return points.drop("low", "high", strict=False).with_columns(bounds=both).unnest("bounds")


def _trials_for_each_bound(share: VarianceParts) -> tuple[Array, Array]:
    """How many plain trials would have a share's pull down, and its pull up."""
    low, high = (
        np.where(pull > 0, to_limit / pull, share.size.rows) / share.design_effect
        for to_limit, pull in ((share.value, share.pulls.down), (1 - share.value, share.pulls.up))
    )
    return low, high


def _corrected_wilson(
    share: Numbers, trials: tuple[Numbers, Numbers], z: Numbers
) -> tuple[Numbers, Numbers]:
    lower = (share - HALF_A_ROW / trials[0]).clip(0, 1)
    higher = (share + HALF_A_ROW / trials[1]).clip(0, 1)
    return wilson(lower, trials[0], z)[0], wilson(higher, trials[1], z)[1]


def _point_bounds(
    points: pl.DataFrame, rate: Rate, probability: float, is_for_a_search: bool
) -> tuple[Array, Array]:
    def column(name: str) -> Array:
        return points[name].cast(pl.Float64).to_numpy()

    def summed(prefix: str) -> Counts:
        return Counts(*(column(prefix + name) for name in COUNTS))

    metric = rate if isinstance(rate, CountMetric) else rate(column("threshold"))
    counts = squares = rows = summed("")
    unseen = None
    if WEIGHT_RATIO in points.columns:
        squares, rows = summed(SQUARED), summed(UNWEIGHTED)
        unseen = unseen_weights(counts, squares, column(WEIGHT_RATIO))
    # A value rests on a share's trials, or else on the smaller class.
    groups: list[Formula] = [lambda c: c.positives, lambda c: c.negatives]
    groups = [metric.share.trials] if metric.share else groups
    effective = _least(effective_size(group(counts), group(squares)) for group in groups)
    size = SampleSize(effective, _least(group(rows) for group in groups))
    if N_CLUSTERS in points.columns:
        n_clusters = column(N_CLUSTERS)
        clusters = _least(
            effective_size(group(counts), cluster_squares(group(UNIT_TABLES), column))
            for group in groups
        )
        size = size._replace(clusters=clusters, n_clusters=n_clusters)
        influence = np.array(gradient(metric.formula, counts))
        mean_part = (influence * counts).sum(axis=0) ** 2 / n_clusters
        variance = unbiased((cluster_squares(influence, column) - mean_part).clip(0), n_clusters)
    else:
        variance = variance_from_counts(metric, counts, squares, rows.total)
    parts = table_parts(metric, counts, squares, np.sqrt(variance), size, unseen)
    z = size.critical_value(probability)
    if is_for_a_search and metric.share:
        return _corrected_wilson(parts.value, _trials_for_each_bound(parts), z)
    return parts.bounds(z)


def _least(sizes: Iterable[Array]) -> Array:
    """The least of the groups that have rows."""
    return np.asarray(np.fmin.reduce([np.where(size > 0, size, np.nan) for size in sizes]))
