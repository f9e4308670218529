"""The one way to draw dots: a row per segment or class, a dot per value, a bar for its bounds."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval._charts import style
from polars_clfeval._charts.layout import Panels, finish
from polars_clfeval._charts.levels import level_of_bounds
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import (
    GREY,
    LETTER,
    TEXT,
    Chart,
    printed,
    printed_apart,
    printed_threshold,
)

MAX_ROWS, MAX_PANELS, MAX_COLOURS = 100, 12, 12
WIDTH, PAGE = 170, 960


@dataclass(frozen=True)
class Dots:
    """Draws a result's `values`: `value`, `low` and `high`, and any of these.

    `remark` is printed under the value. `reference` is a solid line, and `limit` and `upper_limit`
    are dashed ones. `is_share` tells the metrics that can lie on one axis.
    """

    title: str
    # The title of the values' axis, around the name of the one metric.
    axis: str = "{}"
    is_log: bool = False
    # Whether a value is a bar from zero, and each panel has rows of its own.
    are_bars: bool = False
    # Whether each panel has its rows in an order of its own.
    ranks_rows: bool = False

    def draw(self, result: Result, keys: list[str]) -> Chart:
        metric = [result.metric] if result.metric else []
        color, row = result.channels(keys, colour_segments=False)
        if not row and result.color is None:
            color, row = [], color
        if metric and metric[0] in (result.color or []):
            color = [*metric, *(key for key in color if key not in metric)]
        facet = [key for key in dict.fromkeys([*metric, *(result.facet or [])]) if key not in color]
        x_title, is_list = None, not row
        if is_list:
            row, facet = metric, [key for key in facet if key not in metric]
        elif metric and result.distinct(metric) == 1:
            x_title = self.axis.format(result[metric[0]][0])
            facet = [k for k in facet if k not in metric]
        for each, most, what in (
            (row, MAX_ROWS, "rows"),
            (facet, MAX_PANELS, "panels"),
            (color, MAX_COLOURS, "series"),
        ):
            result = result.limited(each, most, what)
        drawn = self._drawn(result.values.with_columns(lacks_bounds=_lacks_bounds(result)))
        rows = result.named(row=row, color=color, facet=facet).hstack(drawn)
        if rows["low"].ne(rows["high"]).any():
            result = result.noted(f"Bars: {level_of_bounds(result) or 'confidence '}intervals")
        if self.ranks_rows:
            rows = rows.with_columns(row_order=pl.row_index())
        if "run_values" in rows.columns:
            result = result.noted("Ticks: the single runs")
        is_stacked = is_list and not facet and "is_share" in rows.columns
        if is_stacked:
            # A likelihood ratio of 40 would flatten the shares on its axis.
            own = pl.when("is_share").then(pl.lit("")).otherwise("row")
            rows = rows.with_columns(facet=own, facet_order="row_order")
        panels = self._panels(rows, is_stacked)
        layers = self._layers(rows, x_title, result.legend_title(color), panels.span(rows), is_list)
        return finish(layers, rows, self.title, result.notes, panels)

    def _drawn(self, values: pl.DataFrame) -> pl.DataFrame:
        """Print each value and its bounds, so that one which lies off the scale is still seen."""
        captions = [_caption(*row) for row in values["metric", "value", "low", "high"].rows()]
        answered = (100 * pl.col("coverage")).round_sig_figs(3).cast(pl.String) + "% answered"
        remark = pl.concat_str(
            pl.col("remark").replace("", None),
            pl.when("lacks_bounds").then(pl.lit("no bounds, so unsure")),
            answered.str.replace(".0%", "%", literal=True),
            separator=", ",
            ignore_nulls=True,
        )
        least = 0 if self.is_log else -float("inf")
        value, low, high = (
            pl.when(pl.col(name) > least, pl.col(name).is_finite()).then(name)
            for name in ("value", "low", "high")
        )
        if "run_values" in values.columns:
            each = pl.element().filter(pl.element() > least, pl.element().is_finite())
            texts = pl.col("run_values").list.eval(each.round_sig_figs(5).cast(pl.String))
            values = values.with_columns(texts.list.join(" ").fill_null(""))
        return values.with_columns(
            caption=pl.Series(captions, dtype=pl.String),
            remark=remark,
            value=value,
            low=pl.coalesce(low, value, high),
            high=pl.coalesce(high, value, low),
            opens_low=(pl.col("low") <= least).fill_null(False),
            opens_high=(pl.col("high") == float("inf")).fill_null(False),
        )

    def _panels(self, rows: pl.DataFrame, is_stacked: bool) -> Panels:
        n_colours = max(rows["color"].n_unique(), 1)
        line = 28 if (rows["remark"] != "").any() else 13
        step = alt.Step(step=8 + line * n_colours, **{"for": "position"})
        if is_stacked:
            return Panels(WIDTH, step, 1, "xy", are_named=False)
        label, *beside = (max(map(len, rows[n]), default=0) for n in ("row", "caption", "remark"))
        # Panels with rows of their own each carry the labels.
        scales, own, shared = ("xy", label, 0) if self.ranks_rows else ("x", 0, label)
        fit = max((PAGE - LETTER * shared) // (WIDTH + LETTER * own + 5 * max(beside) + 30), 1)
        columns = 2 if rows["facet"].n_unique() == 4 and fit == 3 else min(fit, 4)
        return Panels(WIDTH, step, *((1, "y") if self.are_bars else (columns, scales)))

    def _layers(
        self, rows: pl.DataFrame, x_title: str | None, legend: str, span: int, from_zero: bool
    ) -> list[Any]:
        labels = style.axis(
            None, labelLimit=0, grid=True, ticks=False, domain=False, labelPadding=6
        )
        scale = alt.Scale(
            type="log" if self.is_log else "linear",
            zero=alt.Undefined if self.is_log else from_zero,
            nice=False,
            padding=10,
        )
        ticks = {"tickCount": 3, "format": ",.4~r", "labelOverlap": "greedy", "labelSeparation": 6}
        if self.is_log:
            x_title = f"{x_title} (log scale)" if x_title else "Log scale"
        x = alt.X("value:Q", scale=scale, axis=style.axis(x_title, labelFlush=False, **ticks))
        picked = style.legend_click(rows, self.title)
        sizes = [name for name in ("n", "support") if rows[name].is_not_null().any()]
        texts = {"row": "row", "color": "series", "caption": "value", "remark": "note"}
        base = alt.Chart().encode(
            alt.Y("row:N", sort=style.in_order("row"), axis=labels),
            yOffset=alt.YOffset("color:N", sort=style.in_order("color")),
            opacity=style.faded_unless(picked),
            tooltip=[
                *style.texts_in_use(rows, **texts),
                *(style.number(n, spec=",") for n in sizes),
            ],
        )
        coloured = base.encode(style.colours(legend, rows["color"], max(span, 320)))
        if self.are_bars:
            layers = [coloured.mark_bar().encode(x, x2=alt.datum(0))]
        else:
            bar = coloured.mark_rule(strokeWidth=2)
            layers = [coloured.mark_circle(size=60).encode(x), bar.encode(x="low:Q", x2="high:Q")]
            if rows["lacks_bounds"].any():  # A ring does not look as sure as a dot.
                hole = base.transform_filter("datum.lacks_bounds").mark_circle(
                    size=28, color=alt.expr("background")
                )
                layers.append(hole.encode(x="value:Q"))
            # An infinite bound runs to the edge.
            for side, edge in (("low", 0), ("high", "width")):
                if rows[f"opens_{side}"].any():
                    opened = bar.transform_filter(f"datum.opens_{side}")
                    layers.append(opened.encode(x=f"{side}:Q", x2=alt.value(edge)))
        layers[0] = layers[0].add_params(picked)
        if "run_values" in rows.columns:
            runs = coloured.transform_filter("datum.run_values").transform_calculate(
                run="split(datum.run_values, ' ')"
            )
            runs = runs.transform_flatten(["run"]).transform_calculate(run="toNumber(datum.run)")
            layers.append(runs.mark_tick(size=12, thickness=1, fillOpacity=0.45).encode(x="run:Q"))
        beside: dict[str, Any] = {"align": "left", "x": "width", "dx": 6, "fontSize": 10}
        has_remarks = (rows["remark"] != "").any()
        layers += guides(rows, "x")
        layers.append(
            base.mark_text(color=TEXT, dy=-5 * has_remarks, **beside).encode(text="caption:N")
        )
        if has_remarks:
            layers.append(
                base.mark_text(color=TEXT, fillOpacity=0.7, dy=6, **beside).encode(text="remark:N")
            )
        return layers


def _caption(metric: str, value: float | None, low: float | None, high: float | None) -> str:
    if value is None or low is None or high is None:
        return printed_threshold(value) if metric == "threshold" else printed(value)
    return "{} ({} to {})".format(*printed_apart(value, low, high))


def _lacks_bounds(result: Result) -> pl.Series:
    """Which values should have bounds and have none. The best against itself needs none."""
    is_due = result["ci_method"].is_not_null() if "ci_method" in result.frame.columns else False
    return result.values["value"].is_not_null() & result.values["low"].is_null() & is_due


def guides(values: pl.DataFrame, channel: str) -> list[Any]:
    solid: dict[str, Any] = {"strokeDash": [1, 0], "color": TEXT}
    looks = {"reference": solid, "limit": {"color": GREY}, "upper_limit": {"color": GREY}}
    return [
        style.guide_rules(channel, name, **look)
        for name, look in looks.items()
        if name in values.columns and values[name].is_not_null().any()
    ]
