"""The one way to draw lines: a line per series, with a band, hover, a clickable legend and zoom."""

from dataclasses import dataclass, field, replace

import altair as alt
import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import Runs
from polars_clfeval._charts import layers
from polars_clfeval._charts.axes import Axis
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.data import PANEL, chart_rows
from polars_clfeval._charts.layers import (
    IN_GREY,
    IN_INK,
    ROW,
    Spec,
    layer,
    moved,
    one_row_per,
    words,
)
from polars_clfeval._charts.layout import Panels, finish, n_panels
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import LETTER
from polars_clfeval._charts.thinning import POINTS_PER_SERIES, outline, room_for
from polars_clfeval._charts.thresholds import NEXT_SCORE, printed_thresholds

MAX_SERIES = 120
# Of more series than this in a panel, only the tooltip has the remark.
MAX_REMARKS = 30
SERIES = "_series"
BY_SERIES = {"field": SERIES, "type": "nominal"}


@dataclass(frozen=True)
class Lines:
    title: str
    x: Axis
    y: Axis
    # What is drawn beside or in place of the result's own columns, with a row for each of its rows.
    # `low` and `high` give a band, or a bar where `_has_bar`. A line breaks where `_stretch`
    # changes, and `_is_marked` gives a dot. A series' `_remark` is printed above its panel.
    points: pl.DataFrame
    tooltips: list[Spec]
    guides: list[alt.Chart] = field(default_factory=list)
    # Reference lines that each series has for itself, in its colour.
    own_guides: list[alt.Chart] = field(default_factory=list)
    interpolate: str = "linear"
    dot_size: Spec = field(default_factory=lambda: {"value": 40})
    is_wide: bool = False
    # Whether it goes down where several points without thresholds share an `x`.
    descends: bool = False
    independent: tuple[str, ...] = ()

    def draw(self, result: Result, color: list[str] | None = None) -> Chart:
        result, keys = result.varying(["threshold"] if "threshold" in result.frame.columns else [])
        if color is None or result.color is not None:
            color, _ = result.channels(keys, colour_segments=True)
        return self.draw_series(result, keys, color)

    def draw_series(self, result: Result, keys: list[str], color: list[str]) -> Chart:
        """A line for each combination of `keys`. Those that have no colour get panels."""
        facet = [key for key in dict.fromkeys([*(result.facet or []), *keys]) if key not in color]
        result = replace(result, values=self.points).limited(keys, MAX_SERIES, "curves")
        result = self._thinned(result.with_values(pl.Series(SERIES, result.order(keys))))
        tooltips = self.tooltips
        if result.has("threshold") and not self.x.is_time:
            result = result.with_values(_threshold=printed_thresholds(result))
            tooltips = [words("_threshold", "threshold"), *tooltips]
        result = replace(result, frame=result.frame.drop(NEXT_SCORE, strict=False))
        rows, fields = chart_rows(result, result.values, color=color, facet=facet)
        panels = replace(self._panels(n_panels(rows)).sized(result), title=result.title_of(facet))
        name, series = layers.name_for(rows, self.title), fields.get("color")
        zoom = f"{name}_zoom"
        encoding = {"x": self.x.encoding(zoom), "y": self.y.encoding(zoom)}
        has_remarks = "_remark" in rows.columns and rows["_remark"].is_not_null().any()
        is_lone = has_remarks and not series and n_panels(rows) == 1
        # A lone curve goes by its remark, so that two of them in one frame can be told apart.
        if legend := "_remark" if is_lone else series:
            title = result.title_of(color)
            encoding["color"] = layers.colours(rows[legend], title, panels.span(rows))
        named = [
            (series, "series"),
            (fields.get("facet"), "panel"),
            (has_remarks and not rows["_remark"].has_nulls() and "_remark", "note"),
        ]
        tooltips = [*(words(each, title) for each, title in named if each), *tooltips]
        picked, tapped = layers.legend_click(name, series) if series else None, layers.tap(name)
        faded = layers.faded_unless(picked)
        apart = [
            BY_SERIES,
            *({"field": n, "type": "nominal"} for n in {"_stretch"} & {*rows.columns}),
        ]
        line = {
            "type": "line",
            "clip": True,
            "interpolate": self.interpolate,
            "strokeJoin": "round",
        }
        drawn = [
            self._dots(name, picked, tapped, tooltips),
            *self._bounds(rows, apart, faded),
            *(
                own.encode(opacity=faded) if series else own.encode(color=IN_GREY)
                for own in self.own_guides
            ),
            *self.guides,
            layer(line, detail=apart, opacity=faded, order={"field": ROW, "type": "quantitative"}),
            *(_remarks(rows, series, panels.width, faded) if has_remarks and not is_lone else []),
            *self._hint(name),
            *layers.readout(
                tapped, [each for each in tooltips if each["field"] not in (PANEL, "_remark")]
            ),
        ]
        return finish(rows, encoding, drawn, self.title, result.notes, panels)

    def _thinned(self, result: Result) -> Result:
        """Each series' points along its line. One without any keeps a row, for its name."""
        points = result.values
        x, y = (points[axis.field].to_physical().cast(pl.Float64) for axis in (self.x, self.y))
        place = pl.DataFrame({"x": x, "y": y, "threshold": result.numbers("threshold")})
        place = place.with_columns(points[SERIES]).with_row_index()
        is_drawn = (pl.col("x").is_finite() & pl.col("y").is_finite()).fill_null(False)
        stands_in = ~is_drawn.any().over(SERIES) & pl.col(SERIES).is_first_distinct()
        by_threshold = [] if self.x.is_time else [-pl.col("threshold")]
        height = -pl.col("y") if self.descends else pl.col("y")
        place = place.filter(is_drawn | stands_in).sort(SERIES, *by_threshold, "x", height)
        lengths = np.bincount(place[SERIES].to_numpy().astype(int))
        most = room_for(result.frame, points) // max(len(lengths), 1)
        # Periods are not a smooth curve's points, of which most can go.
        most = most if self.is_wide else min(most, POINTS_PER_SERIES)
        xs, ys = place["x"].to_numpy(), place["y"].to_numpy()
        runs = Runs.from_lengths(lengths).slices()
        kept = [run.start + outline(xs[run], ys[run], most) for run in runs]
        return result.take(place["index"][np.concatenate([np.empty(0, int), *kept])])

    def _panels(self, n: int) -> Panels:
        if self.is_wide:
            size = (440, 240) if n == 1 else (440, 130) if n <= 3 else (380, 130)
            return Panels(*size, 1 if n <= 3 else 2, self.independent)
        side = 330 if n == 1 else 250 if n <= 6 else 170
        return Panels(side, side, 2 if n == 4 else 3 if n <= 6 else 4, self.independent)

    def _zoomable(self) -> dict[str, Axis]:
        return {name: axis for name, axis in (("x", self.x), ("y", self.y)) if axis.domain}

    def _dots(
        self, name: str, picked: Spec | None, tapped: Spec, tooltips: list[Spec]
    ) -> alt.Chart:
        """The layer that answers the pointer: it marks the nearest point and zooms."""
        hover = {"on": "pointermove", "clear": "pointerout", "nearest": True}
        hovered = layers.selection(f"{name}_hover", {"type": "point", "fields": [ROW], **hover})
        zoomed = None
        if self._zoomable():
            # The bare wheel scrolls the page.
            zoom = {
                "encodings": [*self._zoomable()],
                "zoom": "wheel![event.ctrlKey || event.metaKey]",
            }
            zoomed = layers.selection(f"{name}_zoom", {"type": "interval", **zoom}, bind="scales")
        shown = [{"param": each["name"], "empty": False, "value": 1} for each in (hovered, tapped)]
        shown.append({"test": "datum._is_marked", "value": 0.9})
        dots = layer(
            {"type": "circle", "clip": True},
            *([{"filter": {"param": picked["name"]}}] if picked else []),
            opacity={"condition": shown, "value": 0},
            size=self.dot_size,
            tooltip=tooltips,
        )
        return layers.listening(dots, name, picked, hovered, tapped, zoomed)

    def _hint(self, name: str) -> list[alt.Chart]:
        """Said only to a reader who has a mouse in the chart, so never in a saved picture."""
        if not self._zoomable():
            return []
        is_zoomed = " || ".join(
            axis.is_zoomed(f"{name}_zoom") for axis in self._zoomable().values()
        )
        hint = f"{is_zoomed} ? 'Double-click to reset' : 'Ctrl + scroll to zoom'"
        has_mouse = f"length(data('{name}_hover_store')) && !length(data('{name}_tap_store'))"
        text = {"type": "text", "text": {"expr": f"{has_mouse} ? ({hint}) : ''"}, "aria": False}
        text |= {"align": "right", "fontSize": 10, "dx": -4, "dy": -9}
        corner = {"x": {"value": "width"}, "y": {"value": "height"}}
        return [layer(text, *one_row_per(), color=IN_GREY, **corner)]

    def _bounds(self, rows: pl.DataFrame, apart: list[Spec], faded: Spec) -> list[alt.Chart]:
        if "low" not in self.points.columns:
            return []
        has_bar = rows.get_column("_has_bar", default=pl.Series([False]))
        band: Spec = {
            "type": "area",
            "fillOpacity": 0.18,
            "orient": "vertical",
            "interpolate": self.interpolate,
        }
        marks: list[tuple[str, Spec, pl.Series]] = [
            ("!datum._has_bar", band, ~has_bar),
            ("datum._has_bar", {"type": "rule"}, has_bar),
        ]
        return [
            layer(
                mark | {"clip": True, "aria": False},
                {"filter": f"{test} && isValid(datum.low)"},
                moved(self.y.field, "datum.low"),
                y2={"field": "high"},
                detail=apart,
                opacity=faded,
            )
            for test, mark, is_used in marks
            if is_used.any()
        ]


def _remarks(rows: pl.DataFrame, series: str | None, width: int, faded: Spec) -> list[alt.Chart]:
    """Above the panel, clear of lines. Joined charts share a legend, so it cannot hold them."""
    heads = rows.drop_nulls("_remark").unique(SERIES)
    if len(heads) > MAX_REMARKS * n_panels(rows):
        return []
    name = f"{layers.datum(series)} + ': ' + " if series else ""
    letters = heads["_remark"].str.len_chars()
    if series:
        letters += heads[series].cast(pl.String).str.len_chars() + 2
    room = LETTER * max(letters) + 18
    per_line = max(width // room, 1)
    steps = [
        {"filter": "datum._remark"},
        *one_row_per(SERIES),
        {"window": [{"op": "row_number", "as": "_place"}], "groupby": []},
        {"joinaggregate": [{"op": "count", "as": "_places"}], "groupby": []},
        {"calculate": f"{name}datum._remark", "as": "_text"},
    ]
    line, lines = f"floor((datum._place - 1) / {per_line})", f"ceil(datum._places / {per_line})"
    place = {
        "x": {"value": {"expr": f"4 + {room} * ((datum._place - 1) % {per_line})"}},
        "y": {"value": {"expr": f"4 + 14 * ({line} - {lines})"}},
        "opacity": faded,
    }
    text = {"type": "text", "align": "left", "dx": 8 if series else -4, "clip": False}
    dot = layer({"type": "circle", "size": 50, "clip": False, "aria": False}, *steps, **place)
    said = layer(text, *steps, text={"field": "_text"}, color=IN_INK, **place)
    return [said, dot] if series else [said]
