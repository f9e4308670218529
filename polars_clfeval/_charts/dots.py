"""The one way to draw dots: a row per segment or class, a dot per value, a bar for its bounds."""

from dataclasses import dataclass, replace
from math import log

import altair as alt
import polars as pl

from polars_clfeval._charts import layers
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.data import MAX_ROWS, PANEL, chart_rows
from polars_clfeval._charts.layers import IN_INK, IN_ORDER, Spec, datum, layer, moved, number, words
from polars_clfeval._charts.layout import Panels, finish, n_panels
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import LETTER, inert, printed, printed_apart

MAX_LINES, MAX_PANELS, MAX_COLOURS = 100, 12, 12
WIDTH, PAGE = 170, 960
GUIDES = ("_reference", "_limit", "_upper_limit")


@dataclass(frozen=True)
class Dots:
    """Draws a result's `values`: `value`, `low` and `high`, and any of these.

    `remark` is printed under the value, and `caption` in its place. `_reference` is a solid line,
    and `_limit` and `_upper_limit` are dashed ones. `is_share` tells the metrics that can lie on
    one axis.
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
        result = result.limited(facet, MAX_PANELS, "panels").limited(color, MAX_COLOURS, "series")
        room = MAX_ROWS // max(result.distinct([*facet, *color]), 1)
        result = result.limited(row, min(room, MAX_LINES), "rows")
        if result.values["low"].ne(result.values["high"]).any():
            result = result.noted(f"Bars: {result.level_text} intervals")
        if "run_values" in result.values.columns:
            result = result.noted("Ticks under a bar: the single runs")
        rows, fields = chart_rows(result, self._drawn(result), y=row, color=color, facet=facet)
        if "y" not in fields:
            rows, fields["y"] = rows.with_columns(_line=pl.lit("")), "_line"
        panels = self._panels(rows, fields, result)
        panels = replace(panels, title=result.title_of(facet))
        if is_list and not facet and "is_share" in result.values.columns:
            # A likelihood ratio of 40 would flatten the shares on its axis.
            own = pl.when(result.values["is_share"]).then(pl.lit("")).otherwise(fields["y"])
            rows = rows.with_columns(own.alias(PANEL))
            panels = replace(panels, columns=1, independent=("x", "y", "yOffset"), title=None)
        look = {"grid": True, "ticks": False, "domain": False, "labelPadding": 6}
        above = {"titleAngle": 0, "titleAlign": "right", "titleX": -6, "titleY": -2}
        encoding: Spec = {
            "x": self._x(rows, result.measure, x_title, from_zero=is_list),
            "y": layers.categories(fields["y"], result.title_of(row), **look, **above),
        }
        if series := fields.get("color"):
            width = max(panels.span(rows), 320)
            encoding["color"] = layers.colours(rows[series], result.title_of(color), width)
        encoding["tooltip"] = _tooltips(rows, result.measure, fields["y"], series)
        drawn = self._layers(rows, result.measure, series)
        return finish(rows, encoding, drawn, self.title, result.notes, panels)

    def _drawn(self, result: Result) -> pl.DataFrame:
        """Print each value and its bounds, so that one which lies off the scale is still seen."""
        values = result.values.with_columns(_lacks_bounds=_lacks_bounds(result))
        captions = pl.Series(
            [_caption(*row) for row in values["value", "low", "high"].rows()], dtype=pl.String
        )
        answered = (100 * pl.col("coverage")).round_sig_figs(3).cast(pl.String) + "% answered"
        remark = pl.concat_str(
            pl.col("remark").replace("", None),
            pl.when("_lacks_bounds").then(pl.lit("no bounds, so unsure")),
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
            # As text, since hosts such as Streamlit take only a flat table.
            texts = pl.col("run_values").list.eval(each.round_sig_figs(5).cast(pl.String))
            values = values.with_columns(_runs=texts.list.join(" "))
        return values.select(
            value.alias(result.measure),
            pl.col("metric", "low", "high", "^_.*$"),
            _caption=pl.coalesce("^caption$", captions),
            _remark=remark,
            _from=pl.coalesce(low, value, high),
            _to=pl.coalesce(high, value, low),
            _opens_low=(pl.col("low") <= least).fill_null(False),
            _opens_high=(pl.col("high") == float("inf")).fill_null(False),
        )

    def _panels(self, rows: pl.DataFrame, fields: dict[str, str], result: Result) -> Panels:
        n_colours = rows[fields["color"]].n_unique() if "color" in fields else 1
        line = 28 if (rows["_remark"] != "").any() or "_runs" in rows.columns else 13
        step = 8 + line * max(n_colours, 1)
        label, *beside = (
            max(map(len, rows[name].cast(pl.String)), default=0)
            for name in (fields["y"], "_caption", "_remark")
        )
        # Panels with rows of their own each carry the labels.
        has_own_rows = self.ranks_rows or self.are_bars
        room = (result.width or WIDTH) + 5 * max(beside) + 30
        fit = max((PAGE - LETTER * label) // room, 1)
        columns = 1 if has_own_rows else 2 if n_panels(rows) == 4 and fit == 3 else min(fit, 4)
        scales = ("x",) * (not self.are_bars) + ("y", "yOffset") * has_own_rows
        panels = Panels(WIDTH, {"step": step, "for": "position"}, columns, scales)
        return panels.sized(result, least_height=step * rows[fields["y"]].n_unique())

    def _x(self, rows: pl.DataFrame, field: str, title: str | None, from_zero: bool) -> Spec:
        scale: Spec = {"type": "log"} if self.is_log else {"zero": from_zero}
        axis: Spec = {"tickCount": 3, "format": ",.4~r", "labelOverlap": "greedy"}
        axis |= {"labelSeparation": 6, "labelFlush": False}
        if self.is_log:
            title = f"{title} (log scale)" if title else "Log scale"
            margins = [
                each
                for name in GUIDES[::-1]
                if name in rows.columns
                for each in rows[name].drop_nulls()
            ]
            axis["values"] = _ratio_ticks(margins, rows["_from"], rows["_to"])
            axis["tickCount"] = len(axis["values"])  # Or Vega drops every other one.
        axis["title"] = title and inert(title)
        scale |= {"nice": False, "padding": 10}
        return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}

    def _layers(self, rows: pl.DataFrame, x: str, series: str | None) -> list[alt.Chart]:
        name = layers.name_for(rows, self.title)
        picked = layers.legend_click(name, series) if series else None
        has_remarks = (rows["_remark"] != "").any()
        shared: Spec = {"opacity": layers.faded_unless(picked)}
        if series:
            shared["yOffset"] = {"field": series, "type": "nominal", "sort": IN_ORDER}
        bar = {"type": "rule", "strokeWidth": 2 if series else 1, "clip": True}
        inked = shared if series else shared | {"color": IN_INK}
        if self.are_bars:
            drawn = [layer({"type": "bar", "clip": True}, x2={"datum": 0}, **shared)]
        else:
            # From the value to each bound, so that rows which are sorted by `x` go by the value.
            from_value = moved(x, f"isValid({datum(x)}) ? {datum(x)} : datum._from")
            drawn = [
                layer(bar, from_value, moved(bound, f"datum.{end}"), x2={"field": bound}, **inked)
                for bound, end in (("low", "_from"), ("high", "_to"))
            ]
            drawn.append(layer({"type": "circle", "size": 60, "clip": True}, **shared))
        if rows["_lacks_bounds"].any():  # A ring does not look as sure as a dot.
            hole, paper = {"type": "circle", "size": 28}, {"value": {"expr": "background"}}
            drawn.append(layer(hole, {"filter": "datum._lacks_bounds"}, color=paper, **shared))
        # An infinite bound runs to the edge.
        for side, start, edge in (("low", "_from", 0), ("high", "_to", "width")):
            if rows[f"_opens_{side}"].any():
                steps = {"filter": f"datum._opens_{side}"}, moved(x, datum(start))
                drawn.append(layer(bar, *steps, x2={"value": edge}, **inked))
        if "_runs" in rows.columns:
            each = [{"filter": "datum._runs"}, moved("_run", "split(datum._runs, ' ')")]
            each += [{"flatten": ["_run"]}, moved(x, "toNumber(datum._run)")]
            tick = {
                "type": "text",
                "text": "|",
                "fontSize": 7,
                "dy": 9,
                "clip": True,
                "aria": False,
            }
            drawn.append(layer(tick, *each, **inked))
        # Vega-Lite can sort the rows by `x` only if every layer has its field. So the texts have
        # that for a place in pixels, from which they are moved to the panel's edge.
        beside: Spec = {"type": "text", "align": "left", "dx": 6, "fontSize": 10, "clip": False}
        beside |= {"xOffset": {"expr": f"item.mark.group.width - {datum(x)}"}}
        unscaled = {"field": x, "type": "quantitative", "scale": None}
        lines: dict[str, Spec] = {
            "_caption": {"dy": -5 * has_remarks},
            "_remark": {"dy": 6, "fillOpacity": 0.7},
        }
        drawn += guides(rows, "x", x)
        if_null = moved(x, f"{datum(x)} || 0")
        drawn += [
            layer(beside | look, if_null, text={"field": field}, x=unscaled, color=IN_INK, **shared)
            for field, look in list(lines.items())[: 1 + has_remarks]
        ]
        return [layers.listening(drawn[0], name, picked), *drawn[1:]]


def _tooltips(rows: pl.DataFrame, x: str, y: str, series: str | None) -> list[Spec]:
    remark = "_remark" if (rows["_remark"] != "").any() else None
    texts = [(y, "row"), (series, "series"), ("_caption", x), (remark, "note")]
    sizes = [name for name in ("n", "support") if rows.schema.get(name, pl.Null()).is_numeric()]
    return [*(words(n, title) for n, title in texts if n), *(number(n, ",") for n in sizes)]


def _ratio_ticks(guides: list[float], *ends: pl.Series) -> list[float]:
    """The guides themselves, and such round ratios as keep clear of them."""
    logs = pl.concat([*ends, pl.Series(guides, dtype=pl.Float64)]).drop_nulls().log().sort()
    gap = (logs[-1] - logs[0]) / 7 if len(logs) else 0
    ticks: list[float] = []
    rounded = [step * 10.0**power for step in (1, 2, 5) for power in range(-3, 4)]
    for tick in [*guides, *rounded, 0.7, 1.5, 0.9, 1.1, 0.95, 1.05]:
        if all(abs(log(tick / other)) > gap for other in ticks):
            ticks.append(round(tick, 4))
    return sorted(ticks)


def _caption(value: float | None, low: float | None, high: float | None) -> str:
    if value is None or low is None or high is None:
        return printed(value)
    return "{} ({} to {})".format(*printed_apart(value, low, high))


def _lacks_bounds(result: Result) -> pl.Series:
    """Which values should have bounds and have none. The best against itself needs none."""
    is_due = result["ci_method"].is_not_null() if "ci_method" in result.frame.columns else False
    return result.values["value"].is_not_null() & result.values["low"].is_null() & is_due


def guides(values: pl.DataFrame, channel: str, field: str) -> list[alt.Chart]:
    return [
        layers.rule_at(name, channel, field, is_solid=name == "_reference")
        for name in GUIDES
        if name in values.columns and values[name].is_not_null().any()
    ]
