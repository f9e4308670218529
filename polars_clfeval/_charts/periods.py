"""Values over time: a line per series and a panel per metric, broken where periods are missing."""

from dataclasses import replace

import polars as pl

from polars_clfeval._charts import axes
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.data import fields_of
from polars_clfeval._charts.dots import Dots, guides
from polars_clfeval._charts.layers import layer, moved, number, one_row_per, words
from polars_clfeval._charts.lines import Lines
from polars_clfeval._charts.names import metric_title, texts_of
from polars_clfeval._charts.result import Result
from polars_clfeval._schemas import BOUNDS

# Up to so many periods have a dot each.
FEW_PERIODS = 60
# Months and days differ in length, but by less than this factor.
GAP = 1.5


def over_time(result: Result, keys: list[str], time: str, look: Dots) -> Chart:
    result = _with_coverage(dated(result, time))
    keys = _series_keys(result, keys, time)
    color, _ = result.channels(keys, colour_segments=True)
    metric = [result.metric] if result.metric else []
    color += [key for key in metric if key in (result.color or [])]
    is_one_metric = result.distinct(metric) <= 1
    keys = [*metric * (not is_one_metric), *keys]
    x, y = axes.calendar(fields_of(result)[time], result[time]), result.measure
    points = _points(result, keys, time, look.is_log).rename({"value": y})
    points = points.with_columns(result[time].alias(x.field))
    drawn_guides = guides(points, "y", y)
    is_apart = not is_one_metric and not {*metric} & {*color}
    bounds = [name for name in BOUNDS if name in points.columns]
    if is_apart and result.distinct([k for k in keys if k not in color]) > result.distinct(metric):
        # An unseen rule gives all panels of one metric the same scale.
        points = points.with_columns(
            _floor=pl.min_horizontal(y, *bounds).min().over("metric"),
            _ceiling=pl.max_horizontal(y, *bounds).max().over("metric"),
        )
        ends = [*one_row_per(), moved(y, "datum._floor"), moved("high", "datum._ceiling")]
        unseen_rule = {"type": "rule", "opacity": 0, "aria": False}
        drawn_guides.append(layer(unseen_rule, *ends, y2={"field": "high"}))
    title = look.axis.format(result[metric[0]][0]) if metric and is_one_metric else None
    scale = {"type": "log" if look.is_log else "linear", "padding": 8, "nice": False}
    tooltips = [words("_period", "period"), *(number(name, ",.4~r") for name in (y, *bounds))]
    tooltips += [number("n", ",")] * result.has("n")
    tooltips += [words("_note", "note")] * ("_note" in points.columns)
    if bounds:
        result = result.noted(f"Band: each period’s {result.level_text} interval")
    if unseen := int((result.values["value"].is_not_null() & points[y].is_null()).sum()):
        result = result.noted(f"{unseen:,} of the values lie off any scale, and are left as gaps")
    return Lines(
        look.title,
        x,
        axes.Axis(y, title, None, scale, {"tickCount": 4, "format": ",.4~r"}),
        points,
        tooltips,
        drawn_guides,
        dot_size={"value": 24},
        is_wide=True,
        independent=("y",) * is_apart,
    ).draw_series(result, keys, color)


def dated(result: Result, time: str) -> Result:
    if n := result[time].null_count():
        result = result.noted(f"Not drawn: {n:,} of the rows, where {time} is null")
    return result.where(result[time].is_not_null())


def _points(result: Result, keys: list[str], time: str, is_log: bool) -> pl.DataFrame:
    heights = pl.col("value", *BOUNDS)
    points = result.values.select(
        pl.when(heights.is_finite() & (heights > (0 if is_log else -float("inf")))).then(heights),
        pl.col("metric", "^_.*$"),
        _note=pl.col("remark").replace("", None),
    )
    unknown = [
        each.name for each in points[:, 1:] if each.is_null().all() and each.name != "metric"
    ]
    points = points.drop(unknown).with_columns(
        _period=pl.Series(texts_of(result[time]), dtype=pl.String),
        instant=pl.when(pl.col("value").is_not_null()).then(result[time].dt.epoch("ms")),
        series=result.order(keys),
    )
    follows_gap = pl.col("instant").diff() > GAP * axes.period_of(result[time])
    stretch = follows_gap.fill_null(True).cum_sum().over("series", order_by="instant")
    is_alone = pl.len().over("series", "_stretch") == 1
    points = points.with_columns(_stretch=stretch).with_columns(_has_bar=is_alone)
    is_few = result.distinct([time]) <= FEW_PERIODS
    return points.with_columns(_is_marked=pl.col("_has_bar") | is_few).drop("instant", "series")


def _series_keys(result: Result, keys: list[str], time: str) -> list[str]:
    """Without the numbers and times that only describe a period, such as its size or its end."""
    kept = [key for key in keys if key != time]
    for key in reversed(kept.copy()):
        dtype, others = result[key].dtype, [other for other in kept if other != key]
        is_free = (dtype.is_numeric() or dtype.is_temporal()) and key not in result.chosen
        if is_free and result.distinct([time, *others]) == result.distinct([time, *kept]):
            kept = others
    return kept


def _with_coverage(result: Result) -> Result:
    """The share of rows that a model answered, as one more metric."""
    names = result.values["metric"]
    if result.values["coverage"].is_null().all() or result.metric is None or "coverage" in names:
        return result
    own = result.where(names == names[0])
    title = pl.lit(metric_title("coverage")).alias(result.metric)
    values = own.values.select("n", value="coverage", metric=pl.lit("coverage"))
    return replace(
        result,
        frame=pl.concat([result.frame, own.frame.with_columns(title)]),
        values=pl.concat([result.values, values], how="diagonal"),
    )
