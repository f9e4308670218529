"""Metrics over the threshold, with the best point marked."""

from dataclasses import replace

import polars as pl

from polars_clfeval._charts import values
from polars_clfeval._charts.axes import Axis, extent
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.curves import counts_of
from polars_clfeval._charts.layers import number
from polars_clfeval._charts.lines import Lines
from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.thresholds import printed_thresholds, with_next_scores
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.registry import REGISTRY
from polars_clfeval._numbers import COLUMNS
from polars_clfeval._schemas import COUNTS

# Metrics that weigh both kinds of error, so that their peak means something.
PEAKED = ("f1", "f2", "f0.5", "mcc", "youden", "balanced_accuracy", "kappa", "jaccard")
# Among many rows, a share of fewer predictions than this is noise.
FEW_PREDICTIONS, MANY_ROWS = 30, 3_000
FEW_STEPS = 200


def by_threshold(result: Result) -> Chart:
    names = result.metric_names()
    keys = result.without(names).varying(["threshold"])[1]
    if result.distinct(keys) == len(result.frame):
        return values.operating_points(result, names)
    long = with_next_scores(result.without(names)).lengthened(names)
    key = long.keys[-1]
    counts = [long.numbers(name) for name in COUNTS]
    points = long.values.select("metric", "value", long.numbers("threshold"), *counts)
    points = points.with_columns(series=long.order([*keys, key]))
    if (is_noise := _is_noise(long, points)).any():
        points = points.with_columns(pl.when(~is_noise).then("value"))
        long = long.noted(f"Not drawn: shares of fewer than {FEW_PREDICTIONS} predictions")
    points = _with_best_marked(long, points, next((n for n in PEAKED if n in names), ""))
    # Rates can share an axis; a cost needs its own.
    shares_y = len(names) == 1 or values.are_shares(long).all()
    if not shares_y and result.facet is None:
        long = replace(long, facet=[key])
    color = [key] if shares_y and len(names) > 1 else None
    shares_x = have_one_scale(points["threshold"], points["series"])
    # Between observed scores nothing changes. A grid, which lacks `inf`, leaves that unknown.
    is_few = len(points) < FEW_STEPS * long.distinct([*keys, key])
    is_stepped = points["threshold"].is_infinite().any() and is_few
    low, high = extent(points["value"])
    x = Axis.over("threshold", "Threshold", extent(points["threshold"]))
    y = Axis.over("value", None, (min(low, 0), 1))
    if len(names) == 1:
        y = Axis.over("value", metric_title(names[0]), (min(low, 0), high * 1.05))
    return Lines(
        "Metrics by threshold",
        x if shares_x else replace(x, domain=None),
        y if shares_y else replace(y, domain=None),
        points.drop("series", *COUNTS),
        [number("value"), *counts_of(long)],
        interpolate="step-after" if is_stepped else "linear",
        dot_size={"value": 80},
        independent=("x",) * (not shares_x) + ("y",) * (not shares_y),
    ).draw(long, color if shares_x or color else [])


def _is_noise(long: Result, points: pl.DataFrame) -> pl.Series:
    """The ends of a predictive value, where it leaps about. Weights do not tell how many rows."""
    if not all(long.has(name) and long[name].dtype.is_integer() for name in COUNTS):
        return pl.Series([False])
    shares = {n: m.share for n, m in REGISTRY.items() if isinstance(m, CountMetric) and m.share}
    n_predicted = pl.coalesce(
        pl.when(pl.col("metric") == name).then(share.trials(COLUMNS))
        for name, share in shares.items()
        if not share.has_fixed_trials
    )
    is_noise = n_predicted.is_between(1, FEW_PREDICTIONS - 1) & (COLUMNS.total >= MANY_ROWS)
    return points.select(is_noise.fill_null(False)).to_series()


def _with_best_marked(long: Result, points: pl.DataFrame, metric: str) -> pl.DataFrame:
    """Mark the best point of each series; of equals, the one with the highest threshold."""
    threshold = pl.col("threshold")
    merit = pl.when(pl.col("metric") == metric, threshold.is_finite()).then("value")
    tied = points.select("series", pl.when(merit == merit.max().over("series")).then(threshold))
    is_best = tied.select(
        (threshold == threshold.max().over("series")).fill_null(False)
    ).to_series()
    best = points.filter(is_best).with_columns(at=printed_thresholds(long.where(is_best)))
    remark = pl.format("best {} at {}", pl.col("value").round_sig_figs(3), "at")
    remarks = best.select("series", _remark=remark).unique("series")
    return points.with_columns(_is_marked=is_best).join(
        remarks, "series", "left", maintain_order="left"
    )


def have_one_scale(thresholds: pl.Series, series: pl.Series) -> bool:
    """Whether each series fills a fair part of a common axis, as two biomarkers may not."""
    points, x = pl.DataFrame({"x": thresholds, "series": series}), pl.col("x")
    spans = points.filter(x.is_finite()).group_by("series").agg(x.max() - x.min())["x"]
    first, last = extent(thresholds)
    is_probability = first >= 0 and last <= 1
    return is_probability or extent(spans)[0] >= (last - first) / 4
