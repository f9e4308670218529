"""The chart under every curve: a line per series, with hover, a clickable legend and zoom."""

from dataclasses import dataclass, field
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_clfeval._charts import style
from polars_clfeval._charts.result import Result
from polars_clfeval._kernels.arrays import Array, Runs, changes

MAX_SERIES = 120
# At some 60 bytes each, these keep an offline page under 2 MB.
POINTS_IN_ALL, POINTS_PER_SERIES = 9_000, 1_500
COUNTS = ("tp", "fp", "fn", "tn")


@dataclass(frozen=True)
class Lines:
    title: str
    x: alt.X
    y: alt.Y
    # A row per row of the result: `x`, `y`, and whatever the tooltips and guides read.
    points: pl.DataFrame
    tooltips: list[alt.Tooltip]
    # Reference lines for all series, and those that each series has for itself.
    guides: list[alt.Chart] = field(default_factory=list)
    own_guides: list[alt.Chart] = field(default_factory=list)
    area: tuple[str, str] | None = None
    # Whether the areas are printed at the left of a panel, where the right is taken.
    areas_at_left: bool = False
    interpolate: Any = "linear"
    # Whether points are marked, each with a bar from its `low` to its `high`.
    shows_points: bool = False
    independent: str = ""

    def draw(self, result: Result, color: list[str] | None = None) -> style.Chart:
        result, keys = result.varying(["threshold"] * ("threshold" in result.frame.columns))
        if color is None or result.color is not None:
            color, _ = result.channels(keys, colour_segments=True)
        facet = [key for key in dict.fromkeys([*(result.facet or []), *keys]) if key not in color]
        rows, result = self._series(result, keys, color, facet)
        n_panels, n_colours = rows["facet"].n_unique(), rows["color"].n_unique()
        if self.area is not None and n_panels == 1:
            rows = rows.with_columns(
                color=pl.col("color") + " (" + pl.col("area") + ")" if color else "area"
            )
        has_legend = color or (n_panels == 1 and self.area)
        colour = style.colours(" · ".join(color), n_colours, "right" if has_legend else None)
        isolated = style.legend_click(rows, self.title)
        faded = alt.when(isolated).then(alt.value(1)).otherwise(alt.value(0.08))
        base = alt.Chart().encode(self.x, self.y, colour)
        names = style.series_tooltips(color=color and "series", facet=facet and "panel")
        line = base.mark_line(clip=True, strokeWidth=2, interpolate=self.interpolate)
        layers = [
            self._dots(base.encode(tooltip=[*names, *self.tooltips]), isolated),
            *(
                own.encode(colour, opacity=faded) if n_colours > 1 else own
                for own in self.own_guides
            ),
            *self.guides,
            line.encode(order="step:Q", detail="series:N", opacity=faded),
        ]
        if self.shows_points:
            layers.append(base.mark_rule(clip=True).encode(y="low:Q", y2="high:Q", opacity=faded))
        if self.area is not None and n_panels > 1:
            layers.append(self._areas(colour, faded, n_colours))
        side = 380 if n_panels == 1 else 260 if n_panels <= 6 else 170
        columns = 2 if n_panels == 4 else 3 if n_panels <= 6 else 5
        return style.finish(
            layers, rows, self.title, result.notes, (side, side), columns, self.independent
        )

    def _dots(self, base: alt.Chart, isolated: alt.Parameter) -> Any:
        """The layer that answers the pointer: it marks the nearest point and zooms."""
        hovered = alt.selection_point(
            f"{isolated.name}_hover",
            fields=["series", "step"],
            on="pointermove",
            clear="pointerout",
            nearest=True,
            empty=False,
        )
        zoomed = alt.selection_interval(f"{isolated.name}_zoom", bind="scales")
        shown = alt.when(hovered).then(alt.value(1)).otherwise(alt.value(int(self.shows_points)))
        dots = base.mark_circle(clip=True, size=45).encode(opacity=shown)
        return dots.transform_filter(isolated).add_params(isolated, hovered, zoomed)

    def _series(
        self, result: Result, keys: list[str], color: list[str], facet: list[str]
    ) -> tuple[pl.DataFrame, Result]:
        """A row per series with its points in lists, which is far smaller than a row per point."""
        series = result.order(keys)
        shown = result.limited(keys, MAX_SERIES, "curves")
        points = self.points.with_columns(series=series, row=np.arange(len(series)))
        points = points.filter(pl.col("series") < MAX_SERIES)
        first = points.group_by("series").agg(pl.col("row").first()).sort("series")
        heads = Result(result.frame[first["row"]], keys, [], None, None, 0)
        rows = first.select("series").hstack(heads.named(color=color, facet=facet))
        if self.area is not None:
            column, name = self.area
            areas = ["undefined" if v is None else f"{v:.3f}" for v in heads.numbers(column)]
            rows = rows.with_columns(
                area=pl.Series([f"{name} {a}" for a in areas], dtype=pl.String)
            )
        drawn = points.filter(pl.col("x").is_finite() & pl.col("y").is_finite())
        if "threshold" in result.frame.columns:
            drawn = drawn.sort("series", "threshold", descending=[False, True])
        else:
            drawn = drawn.sort("series", "x", "y")
        budget = min(POINTS_PER_SERIES, POINTS_IN_ALL // max(len(rows), 1))
        runs = Runs.of_lengths(np.bincount(drawn["series"].to_numpy().astype(int)))
        x, y = drawn["x"].to_numpy(), drawn["y"].to_numpy()
        kept = [run.start + _outline(x[run], y[run], budget) for run in runs.slices()]
        drawn = drawn[np.concatenate([np.empty(0, int), *kept])].drop("row")
        lists = drawn.group_by("series", maintain_order=True).agg(
            *map(_compact, self.points.columns), step=pl.int_range(pl.len())
        )
        rows = rows.join(lists, on="series", how="left", maintain_order="left")
        return rows.with_columns(
            pl.col("step").fill_null([0]), pl.col(self.points.columns).fill_null([])
        ), shown

    def _areas(self, colour: alt.Color, faded: Any, n_colours: int) -> Any:
        """One legend serves all panels, so each panel prints its own areas."""
        return (
            each_series()
            .mark_text(
                align="left" if self.areas_at_left else "right",
                x=0 if self.areas_at_left else "width",
                y="height",
                dx=6 if self.areas_at_left else -6,
                dy=alt.expr(f"3 - 13 * ({n_colours} - datum.color_order)"),
                fontWeight="bold",
            )
            .encode(colour, text="area:N", opacity=faded)
        )


def each_series() -> alt.Chart:
    return alt.Chart().transform_filter("!datum.step")


def _compact(name: str) -> pl.Expr:
    """Thresholds go as text, since JSON has no infinity; whole counts stay exact."""
    value = pl.col(name)
    if name == "threshold":
        return value.round_sig_figs(7).cast(pl.String).fill_null("none")
    return pl.when(value == value.round()).then(value).otherwise(value.round_sig_figs(5))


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
