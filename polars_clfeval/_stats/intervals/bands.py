"""The bounds of a count metric at each point of a sweep, from the point's own columns.

Those of a share are an expression. Other metrics need numerical derivatives, so Python sees their
points.
"""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import blocks
from polars_clfeval._core.curves import Curve, Points, curve_result, shown_points
from polars_clfeval._core.grid import Grid, binned_sweeps
from polars_clfeval._core.sweep import EACH_CLASS, CurveClasses, FurtherSums, Sweep, sweeps
from polars_clfeval._metrics.counted import CountMetric, Formula, Share, gradient
from polars_clfeval._numbers import (
    COLUMNS,
    UNIT_TABLES,
    Array,
    Counts,
    Numbers,
    effective_size,
    where,
)
from polars_clfeval._read.columns import COUNT, WEIGHT, Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import IS_POSITIVE, SCORE
from polars_clfeval._schemas import BOUNDS, COUNTS
from polars_clfeval._stats.intervals.bounds import critical_value, wilson
from polars_clfeval._stats.intervals.clustered_sweep import (
    N_CLUSTERS,
    SQUARED,
    UNWEIGHTED,
    cluster_squares,
    clustered_sweep,
)
from polars_clfeval._stats.intervals.estimates import IntervalOptions, VarianceParts, table_parts
from polars_clfeval._stats.intervals.small_samples import (
    HALF_A_ROW,
    Pulls,
    SampleSize,
    design_effect,
    share_pulls,
    with_heavier_rows,
)
from polars_clfeval._stats.intervals.unseen import unseen_share_pulls, unseen_weights
from polars_clfeval._stats.intervals.variance import unbiased, variance_from_counts
from polars_clfeval._stats.intervals.weight_ratio import WEIGHT_RATIO, with_weight_ratio

# A metric, or what makes one of the thresholds.
Rate: TypeAlias = CountMetric | Callable[[Numbers], CountMetric]


def curve_with_band(
    kind: Curve, rate: Rate, rows: Rows, points: Points, level: float, classes: CurveClasses
) -> Frame:
    """A curve with the bounds of one of its rates."""
    grid, probability = points.grid(rows, classes), (1 + IntervalOptions(level).level) / 2
    found = variance_sweeps(rows, classes, None if kind.area else grid)
    bounded = with_bounds(shown_points(kind, rows, found, grid, points.most), rate, probability)
    return curve_result(kind, rows, bounded, classes, BOUNDS)


def variance_sweeps(
    rows: Rows, classes: CurveClasses = EACH_CLASS, grid: Grid | None = None
) -> list[Sweep]:
    """Sweeps whose points hold all that their bounds need, at least at the grid's thresholds."""
    is_pooled = classes.average == "micro" and not all(scores.is_single for scores in rows.scores)
    if rows.cluster or is_pooled:
        return [clustered_sweep(rows, classes)]
    if rows.weight is None:
        return binned_sweeps(rows, classes, grid) if grid else sweeps(rows, classes)
    # Bins would hide how the classes' weights compare at the same score.
    weight, count = rows.weight.value, pl.col(COUNT) if rows.count else 1.0
    amounts = {SQUARED: weight * pl.col(WEIGHT), UNWEIGHTED: (weight > 0).cast(pl.Float64) * count}
    return sweeps(rows, classes, FurtherSums(amounts, {WEIGHT_RATIO: _with_weight_ratio}))


def _with_weight_ratio(ranked: pl.LazyFrame, curve: str | None) -> pl.LazyFrame:
    copies = pl.col(f"{UNWEIGHTED}amount")
    weight = pl.col("amount") / copies
    return with_weight_ratio(ranked, pl.col(SCORE), pl.col(IS_POSITIVE), weight, copies, curve)


def with_bounds(
    points: pl.LazyFrame, rate: Rate, probability: float, is_for_a_search: bool = False
) -> pl.LazyFrame:
    """With `low` and `high`, each of which holds with that one-sided probability.

    A search picks the last point that passes, where a share's plain bound is at its boldest. So
    that bound is then corrected for continuity.
    """
    names = points.collect_schema().names()
    if isinstance(rate, CountMetric) and rate.share and N_CLUSTERS not in names:
        is_weighted = f"{SQUARED}tp" in names
        bounded = _weighted_share if is_weighted else _plain_share
        points, (low, high) = bounded(points, rate.share, probability, is_for_a_search)
        points = points.with_columns(low=low, high=high)
        is_defined = pl.col("share").is_not_null()
        return points.with_columns(
            pl.when(is_defined).then(pl.col(side).fill_nan(None)) for side in ("low", "high")
        )

    def batch_bounds(batch: pl.Series) -> pl.Series:
        frame, found = batch.struct.unnest(), np.empty((2, len(batch)))
        with np.errstate(all="ignore"):
            for block in blocks(len(batch)):
                found[:, block] = _point_bounds(frame[block], rate, probability, is_for_a_search)
        return pl.DataFrame({"low": found[0], "high": found[1]}, nan_to_null=True).to_struct()

    others = N_CLUSTERS, WEIGHT_RATIO, "threshold"
    sums = [name for name in names if name[-2:] in COUNTS or name in others]
    dtype = pl.Struct({"low": pl.Float64, "high": pl.Float64})
    both = pl.struct(sums).map_batches(batch_bounds, return_dtype=dtype, is_elementwise=True)
    return points.drop("low", "high", strict=False).with_columns(bounds=both).unnest("bounds")


def _plain_share(
    points: pl.LazyFrame, share: Share, probability: float, is_for_a_search: bool
) -> tuple[pl.LazyFrame, tuple[pl.Expr, pl.Expr]]:
    trials = share.trials(COLUMNS)
    points = points.with_columns(trials=trials, share=(share.hits(COLUMNS) / trials).fill_nan(None))
    value, trials, z = pl.col("share"), pl.col("trials"), float(critical_value(probability))
    if is_for_a_search:
        return points, _corrected_wilson(value, (trials, trials), z)
    return points, wilson(value, trials, z)


def _weighted_share(
    points: pl.LazyFrame, share: Share, probability: float, is_for_a_search: bool
) -> tuple[pl.LazyFrame, tuple[pl.Expr, pl.Expr]]:
    """Each step gets a column, since polars takes long to plan one expression of them all."""
    squares, rows = (_prefixed(prefix, pl.col) for prefix in (SQUARED, UNWEIGHTED))
    value, trials, se, z, effect = map(pl.col, ("share", "trials", "se", "z", "design_effect"))
    total = share.trials(COLUMNS)
    points = points.with_columns(
        share=(share.hits(COLUMNS) / total).fill_nan(None),
        trials=effective_size(total, share.trials(squares)),
    )
    # A hit has the influence 1 - value, and a miss the influence -value, both over the total.
    misses = (share.trials(squares) - share.hits(squares)).clip(0)
    scatter = ((1 - value) ** 2 * share.hits(squares) + value**2 * misses) / total**2
    size = SampleSize(trials, share.trials(rows))
    points = points.with_columns(
        se=unbiased(scatter, rows.total).sqrt(),
        degrees_of_freedom=size.degrees_of_freedom,
        **share_pulls(value, (0, 1), trials)._asdict(),
    )
    pulls = Pulls(*map(pl.col, Pulls._fields))
    points = points.with_columns(
        z=critical_value(probability, pl.col("degrees_of_freedom")),
        design_effect=design_effect(se, pulls, size),
    )
    weights = unseen_weights(COLUMNS, squares, pl.col(WEIGHT_RATIO).fill_null(np.nan))
    points = points.with_columns(**{f"unseen {n}": w for n, w in weights._asdict().items()})
    unseen = unseen_share_pulls(share, value, total, _prefixed("unseen ", pl.col))
    points = points.with_columns(**with_heavier_rows(pulls, unseen, effect)._asdict())
    parts = VarianceParts(value, se, (0, 1), pulls, size, effect)
    if is_for_a_search:
        return points, _corrected_wilson(value, _trials_for_each_bound(parts), z)
    below, above = parts.half_widths(z)
    points = points.with_columns(below=below, above=above)
    return points, parts.bounds_at(pl.col("below"), pl.col("above"))


def _trials_for_each_bound(share: VarianceParts) -> tuple[Numbers, Numbers]:
    """How many plain trials would have a share's pull down, and its pull up."""
    low, high = (
        where(pull > 0, to_limit / pull, share.size.rows) / share.design_effect
        for to_limit, pull in ((share.value, share.pulls.down), (1 - share.value, share.pulls.up))
    )
    return low, high


def _corrected_wilson(
    share: Numbers, trials: tuple[Numbers, Numbers], z: Numbers
) -> tuple[Numbers, Numbers]:
    lower = (share - HALF_A_ROW / trials[0]).clip(0, 1)
    higher = (share + HALF_A_ROW / trials[1]).clip(0, 1)
    return wilson(lower, trials[0], z)[0], wilson(higher, trials[1], z)[1]


def _prefixed(prefix: str, column: Callable[[str], Numbers]) -> Counts:
    return Counts(*(column(prefix + name) for name in COUNTS))


def _point_bounds(
    points: pl.DataFrame, rate: Rate, probability: float, is_for_a_search: bool
) -> tuple[Array, Array]:
    def column(name: str) -> Array:
        return points[name].cast(pl.Float64).to_numpy()

    metric = rate if isinstance(rate, CountMetric) else rate(column("threshold"))
    counts = squares = rows = _prefixed("", column)
    unseen = None
    if f"{SQUARED}tp" in points.columns:
        squares, rows = _prefixed(SQUARED, column), _prefixed(UNWEIGHTED, column)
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
