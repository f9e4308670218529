"""Metrics over the threshold, with the best point marked."""

from dataclasses import replace

import altair as alt
import polars as pl

from polars_clfeval._charts import values
from polars_clfeval._charts.axes import Axis, extent
from polars_clfeval._charts.curves import points_of, tooltips_of
from polars_clfeval._charts.lines import Lines
from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import Chart, number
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
    long = result.lengthened(names)
    key = long.keys[-1]
    points = points_of(long).with_columns(x="threshold", y=long.values["value"])
    points = points.with_columns(long.values["metric"], series=long.order([*keys, key]))
    if (is_noise := _is_noise(long, points)).any():
        points = points.with_columns(pl.when(~is_noise).then("y"))
        long = long.noted(f"Not drawn: shares of fewer than {FEW_PREDICTIONS} predictions")
    points = _with_best_marked(points, next((n for n in PEAKED if n in names), ""))
    best = pl.format("best {} at {}", pl.col("y").round_sig_figs(3), pl.col("x").round_sig_figs(6))
    marked = points.select("series", remark=pl.when("is_marked").then(best))
    remarks = marked.select(pl.col("remark").drop_nulls().first().over("series").fill_null(""))
    # Rates can share an axis; a cost needs its own.
    shares_y = len(names) == 1 or values.are_shares(long).all()
    if not shares_y and result.facet is None:
        long = replace(long, facet=[key])
    color = [key] if shares_y and len(names) > 1 else None
    shares_x = _have_one_scale(points)
    # Between observed scores nothing changes. A grid, which lacks `inf`, leaves that unknown.
    is_stepped = points["x"].is_infinite().any() and len(points) < FEW_STEPS * long.distinct(
        [*keys, key]
    )
    low, high = extent(points["y"])
    y = Axis.over(None, (min(low, 0), 1))
    if len(names) == 1:
        y = Axis.over(metric_title(names[0]), (min(low, 0), high * 1.05))
    return Lines(
        "Metrics by threshold",
        Axis.over("Threshold", extent(points["x"])) if shares_x else Axis("Threshold"),
        y if shares_y else Axis(None),
        points.drop("metric", "series"),
        tooltips_of(points, number("y", "value")),
        {"remark": remarks.to_series()},
        interpolate="step-after" if is_stepped else "linear",
        dot_size=alt.value(80),
        independent=("" if shares_x else "x") + ("" if shares_y else "y"),
    ).draw(long, color if shares_x or color else [])


def _is_noise(long: Result, points: pl.DataFrame) -> pl.Series:
    """The ends of a predictive value, where it leaps about. Weights do not tell how many rows."""
    if not all(name in points.columns and long[name].dtype.is_integer() for name in COUNTS):
        return pl.Series([False])
    shares = {n: m.share for n, m in REGISTRY.items() if isinstance(m, CountMetric) and m.share}
    n_predicted = pl.coalesce(
        pl.when(pl.col("metric") == name).then(share.trials(COLUMNS))
        for name, share in shares.items()
        if not share.has_fixed_trials
    )
    is_noise = n_predicted.is_between(1, FEW_PREDICTIONS - 1) & (COLUMNS.total >= MANY_ROWS)
    return points.select(is_noise.fill_null(False)).to_series()


def _with_best_marked(points: pl.DataFrame, metric: str) -> pl.DataFrame:
    """Mark the best point of each series; of equals, the one with the highest threshold."""
    merit = pl.when(pl.col("metric") == metric, pl.col("x").is_finite()).then("y")
    tied = points.select("series", x=pl.when(merit == merit.max().over("series")).then("x"))
    is_last = pl.col("x") == pl.col("x").max().over("series")
    return points.with_columns(is_marked=tied.select(is_last.fill_null(False)).to_series())


def _have_one_scale(points: pl.DataFrame) -> bool:
    """Whether each series fills a fair part of a common axis, as two biomarkers may not."""
    x = pl.col("x")
    spans = points.filter(x.is_finite()).group_by("series").agg(x.max() - x.min())["x"]
    first, last = extent(points["x"])
    is_probability = first >= 0 and last <= 1
    return is_probability or extent(spans)[0] >= (last - first) / 4
