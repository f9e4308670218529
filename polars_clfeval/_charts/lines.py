"""The one way to draw lines: a line per series, with a band, hover, a clickable legend and zoom."""

from dataclasses import dataclass, field, replace
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import Runs, changes
from polars_clfeval._charts import style
from polars_clfeval._charts.axes import Axis
from polars_clfeval._charts.layout import Panels, finish
from polars_clfeval._charts.result import Result
from polars_clfeval._numbers import Array

MAX_SERIES = 120
# At some 60 bytes each, these keep an offline page under 2 MB.
POINTS_IN_ALL, POINTS_PER_SERIES = 9_000, 1_500


@dataclass(frozen=True)
class Lines:
    title: str
    x: Axis
    y: Axis
    # A row per row of the result: `x`, `y`, and whatever the tooltips and guides read. `low` and
    # `high` give a band, or a bar where `has_bar`. A line breaks where `stretch` changes, and
    # `is_marked` gives a dot.
    points: pl.DataFrame
    tooltips: list[alt.Tooltip]
    # Likewise, but constant within a series. `remark` is printed, in the legend or by the panel.
    traits: dict[str, pl.Series] = field(default_factory=dict)
    # Reference lines for all series, and those that each series has for itself.
    guides: list[alt.Chart] = field(default_factory=list)
    own_guides: list[alt.Chart] = field(default_factory=list)
    interpolate: Any = "linear"
    dot_size: Any = field(default_factory=lambda: alt.value(40))
    is_wide: bool = False
    independent: str = ""

    def draw(self, result: Result, color: list[str] | None = None) -> style.Chart:
        result, keys = result.varying(["threshold"] if "threshold" in result.frame.columns else [])
        if color is None or result.color is not None:
            color, _ = result.channels(keys, colour_segments=True)
        return self.draw_series(result, keys, color)

    def draw_series(self, result: Result, keys: list[str], color: list[str]) -> style.Chart:
        """A line for each combination of `keys`. Those that have no colour get panels."""
        facet = [key for key in dict.fromkeys([*(result.facet or []), *keys]) if key not in color]
        result = replace(result, values=self.points.with_columns(**self.traits))
        result = result.limited(keys, MAX_SERIES, "curves")
        rows = self._series(result, keys, color, facet)
        n_panels, n_colours = rows["facet"].n_unique(), rows["color"].n_unique()
        panels = self._panels(n_panels)
        has_remarks = (rows["remark"] != "").any() and n_colours <= len(style.PALETTE)
        if has_remarks and n_panels == 1:
            remark = pl.col("remark")
            name = pl.col("color")
            both = pl.when(remark == "").then(name).otherwise(name + " (" + remark + ")")
            rows = rows.with_columns(color=both if color else remark, remark=pl.lit(""))
        colour = style.colours(result.legend_title(color), rows["color"], panels.span(rows))
        picked = style.legend_click(rows, self.title)
        faded, zoom = style.faded_unless(picked), f"{picked.name}_zoom"
        x, y = alt.X(**self.x.encoding("x", zoom)), alt.Y(**self.y.encoding("y", zoom))
        base = alt.Chart().encode(x, y, colour)
        names = style.texts_in_use(rows, color="series", facet="panel", remark="note")
        apart = ["series:N", "stretch:N"] if "stretch" in rows.columns else ["series:N"]
        each = base.encode(detail=apart, opacity=faded)
        line = {"clip": True, "interpolate": self.interpolate}
        layers = [
            self._dots(base.encode(tooltip=[*names, *self.tooltips]), picked),
            *self._bounds(each, line),
            *(own.encode(colour, opacity=faded) if color else own for own in self.own_guides),
            *self.guides,
            each.mark_line(strokeWidth=2, strokeJoin="round", **line).encode(order="step:Q"),
            *([self._hint(picked.name)] if self._zoomable() else []),
        ]
        if has_remarks and n_panels > 1:
            layers.append(_remarks(rows, panels.width).encode(colour, opacity=faded))
            place = (pl.col("remark") != "").cum_sum().over("facet").cast(pl.Int64) - 1
            rows = rows.with_columns(place=place)
        return finish(layers, rows, self.title, result.notes, panels)

    def _panels(self, n: int) -> Panels:
        if self.is_wide:
            size = (460, 240) if n == 1 else (460, 130) if n <= 3 else (380, 130)
            return Panels(*size, 1 if n <= 3 else 2, self.independent)
        side = 330 if n == 1 else 250 if n <= 6 else 170
        return Panels(side, side, 2 if n == 4 else 3 if n <= 6 else 4, self.independent)

    def _zoomable(self) -> dict[Any, Axis]:
        return {name: axis for name, axis in (("x", self.x), ("y", self.y)) if axis.domain}

    def _dots(self, base: alt.Chart, picked: alt.Parameter) -> Any:
        """The layer that answers the pointer: it marks the nearest point and zooms."""
        hovered = alt.selection_point(
            f"{picked.name}_hover",
            fields=["series", "step"],
            on="pointermove",
            clear="pointerout",
            nearest=True,
            empty=False,
        )
        # The bare wheel scrolls the page. A pinch on a touchpad counts as Ctrl.
        zoomed = alt.selection_interval(
            f"{picked.name}_zoom",
            bind="scales",
            encodings=list(self._zoomable()),
            zoom="wheel![event.ctrlKey || event.metaKey]",
        )
        shown = alt.when(hovered).then(alt.value(1)).when("datum.is_marked").then(alt.value(0.9))
        dots = base.mark_circle(clip=True).encode(
            opacity=shown.otherwise(alt.value(0)), size=self.dot_size
        )
        parameters = [picked, hovered, zoomed] if self._zoomable() else [picked, hovered]
        return dots.transform_filter(picked).add_params(*parameters)

    def _hint(self, name: str) -> Any:
        """Said only to a reader who has a pointer in the chart, so never in a saved picture."""
        zoomed = (axis.is_zoomed(c, f"{name}_zoom") for c, axis in self._zoomable().items())
        hint = f"{' || '.join(zoomed)} ? 'Double-click to reset' : 'Ctrl + scroll to zoom'"
        text = alt.expr(f"length(data('{name}_hover_store')) ? ({hint}) : ''")
        corner: dict[str, Any] = {"x": "width", "y": "height", "dx": -4, "dy": -9}
        return style.per_panel().mark_text(
            text=text, align="right", color=style.GREY, fontSize=10, aria=False, **corner
        )

    def _bounds(self, each: alt.Chart, line: dict[str, Any]) -> list[Any]:
        if "low" not in self.points.columns:
            return []
        bounded = each.encode(y="low:Q", y2="high:Q")
        band = bounded.mark_area(fillOpacity=0.18, orient="vertical", **line)
        bars = bounded.mark_rule(clip=True)
        has_bar = self.points.get_column("has_bar", default=pl.Series([False]))
        if has_bar.all() or not has_bar.any():
            return [bars if has_bar.all() else band]
        return [band.transform_filter("!datum.has_bar"), bars.transform_filter("datum.has_bar")]

    def _series(
        self, result: Result, keys: list[str], color: list[str], facet: list[str]
    ) -> pl.DataFrame:
        """A row per series with its points in lists, which is far smaller than a row per point."""
        points = result.values.with_columns(series=result.order(keys))
        heads = result.where(points["series"].is_first_distinct())
        rows = heads.named(color=color, facet=facet).with_columns(
            series=points["series"].unique().sort(), remark=pl.lit("")
        )
        rows = rows.with_columns(heads.values[name] for name in self.traits)
        drawn = points.filter(pl.col("x").is_finite() & pl.col("y").is_finite())
        by_threshold = [-pl.col("threshold")] if "threshold" in drawn.columns else []
        drawn = drawn.sort("series", *by_threshold, "x", "y")
        # Periods are not a smooth curve's points, of which most can go.
        budget = min(POINTS_IN_ALL // max(len(rows), 1), POINTS_PER_SERIES)
        budget *= 1 + self.is_wide
        runs = Runs.from_lengths(np.bincount(drawn["series"].to_numpy().astype(int)))
        x, y = drawn["x"].to_numpy(), drawn["y"].to_numpy()
        kept = [run.start + _outline(x[run], y[run], budget) for run in runs.slices()]
        lists = (
            drawn[np.concatenate([np.empty(0, int), *kept])]
            .group_by("series")
            .agg(
                *(_compact(*column) for column in self.points.schema.items()),
                step=pl.int_range(pl.len()),
            )
        )
        rows = rows.join(lists, on="series", how="left", maintain_order="left")
        return rows.with_columns(pl.col("step", *self.points.columns).fill_null([]))


def each_series() -> alt.Chart:
    return alt.Chart().transform_filter("!datum.step")


def _remarks(rows: pl.DataFrame, width: int) -> Any:
    """One legend serves all panels, so each prints its own remarks: above it, clear of lines."""
    remarks = rows.filter(pl.col("remark") != "")
    room = style.LETTER * max(map(len, remarks["remark"])) + 14
    per_line = max(width // room, 1)
    n_lines = -(-max(remarks.group_by("facet").len()["len"]) // per_line)
    return (
        each_series()
        .transform_filter("datum.remark")
        .mark_text(
            align="left",
            x=0,
            y=0,
            dx=alt.expr(f"{room} * (datum.place % {per_line})"),
            dy=alt.expr(f"5 + 13 * (floor(datum.place / {per_line}) - {n_lines})"),
            fontSize=11,
            fontWeight="bold",
            clip=False,
        )
        .encode(text="remark:N")
    )


def _compact(name: str, dtype: pl.DataType) -> pl.Expr:
    """Thresholds go as text, since JSON has no infinity; whole counts stay exact."""
    value = pl.col(name)
    if name == "threshold":
        return value.round_sig_figs(7).cast(pl.String).fill_null("none")
    if not dtype.is_float():
        return value
    rounded = value.round_sig_figs(7 if name == "x" else 5)
    return pl.when(value == value.round()).then(value).otherwise(rounded)


def _outline(x: Array, y: Array, budget: int) -> Array:
    """Cut a path into short stretches, and keep each one's ends, lowest and highest point."""
    if len(x) <= budget:
        return np.arange(len(x))
    way = np.zeros(len(x))
    for values in (x, y):
        moved = np.abs(np.diff(values, prepend=values[0])).cumsum()
        way += moved / max(moved[-1], np.finfo(float).tiny)
    starts = np.flatnonzero(changes((way * (budget // 3) / 2).astype(int)))
    stretches = [slice(*ends) for ends in zip(starts, [*starts[1:], len(x)], strict=True)]
    ends = [[s.stop - 1, s.start + y[s].argmin(), s.start + y[s].argmax()] for s in stretches]
    return np.union1d(starts, np.array(ends))
