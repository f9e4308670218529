"""The look that all charts share, and the two safe ways for users' text to enter one."""

from textwrap import wrap
from typing import Any, TypeAlias
from zlib import crc32

import altair as alt
import polars as pl

Chart: TypeAlias = alt.LayerChart | alt.FacetChart

# Okabe and Ito's colours, which stay apart under colour blindness; the palest come last.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#C9B800"]
INK, GREY = "#24292f", "#8c959f"
GUIDE: dict[str, Any] = {"color": GREY, "strokeDash": [4, 4], "strokeWidth": 1, "clip": True}
AXIS: dict[str, Any] = {
    "gridColor": "#eef0f2",
    "domainColor": GREY,
    "tickColor": GREY,
    "labelFontSize": 11,
}


def inline(rows: pl.DataFrame) -> alt.InlineData:
    """Data as JSON text: no label can end the page's script, and Altair's row limit is spared."""
    text = rows.write_json().replace("<", "\\u003c")
    return alt.InlineData(values=text, format=alt.JsonDataFormat(type="json"))


def as_title(text: str) -> str:
    """Titles lie outside the data, so an invisible joiner keeps them from reading as markup.

    They must go to an axis, legend or header: a channel's own title is pasted into expressions.
    """
    return text.replace("<", "<\u2060")


def printed(value: float | None) -> str:
    if value is None:
        return "undefined"
    return format(value, ",.0f" if abs(value) >= 1e3 else ".2g" if 0 < abs(value) < 1e-3 else ".3f")


def in_order(field: str) -> alt.EncodingSortField:
    return alt.EncodingSortField(f"{field}_order", op="min")


def number(field: str, title: str | None = None, spec: str = ".4~r") -> alt.Tooltip:
    return alt.Tooltip(field, type="quantitative", title=title or field, format=spec)


def words(field: str, title: str | None = None) -> alt.Tooltip:
    # Without a format ("c" is text), Vega-Lite 6.4 shows the nearest point's as undefined.
    return alt.Tooltip(field, type="nominal", title=title or field, format="c")


def series_tooltips(**titles: Any) -> list[alt.Tooltip]:
    """The text fields that are in use, each under its title."""
    return [words(field, title) for field, title in titles.items() if title]


def colours(title: str, n: int, legend: Any = "right") -> alt.Color:
    """The colour of the field `color`, with a legend on that side or none."""
    scale = alt.Scale(range=PALETTE) if n <= len(PALETTE) else alt.Scale(scheme="viridis")
    key = alt.Legend(
        title=as_title(title) or None,
        orient=legend or "right",
        symbolOpacity=1,
        labelLimit=360,
        symbolLimit=0,
    )
    return alt.Color(
        "color:N" if n <= len(PALETTE) else "color:O",
        sort=in_order("color"),
        scale=scale,
        legend=key if legend else None,
    )


def legend_click(rows: pl.DataFrame, title: str) -> alt.Parameter:
    """Named after what is drawn, so that charts side by side keep their own selections."""
    name = f"series_{crc32((title + rows.write_json()).encode())}"
    return alt.selection_point(name, fields=["color"], bind="legend")


def guide_rule(channel: str, field: str, at: float, **look: Any) -> Any:
    once = alt.Chart().transform_aggregate(n="count()").transform_calculate(field, str(at))
    position: dict[str, Any] = {channel: f"{field}:Q"}
    return once.mark_rule(**(GUIDE | look)).encode(**position)


def guide_line(x: tuple[float, float], y: tuple[float, float]) -> Any:
    once = alt.Chart().transform_aggregate(n="count()")
    ends = once.transform_calculate(x=str(list(x)), y=str(list(y))).transform_flatten(["x", "y"])
    return ends.mark_line(**GUIDE).encode(x="x:Q", y="y:Q")


def finish(
    layers: list[Any],
    rows: pl.DataFrame,
    title: str,
    notes: list[str],
    size: tuple[Any, Any],
    columns: int = 3,
    independent: str = "",
) -> Chart:
    """Stack the layers over `rows`, in a panel per `facet`. A row of lists stands for many rows.

    Only the first layer may have parameters, or Altair cannot join the chart to others.
    """
    chart: Chart = alt.layer(*layers).properties(width=size[0], height=size[1])
    if rows["facet"].n_unique() > 1:
        lines = {
            text: "\n".join(
                wrap(text, size[0] // 7, replace_whitespace=False, drop_whitespace=False)
            )
            for text in rows["facet"].unique()
        }
        rows = rows.with_columns(facet_lines=pl.col("facet").replace_strict(lines))
        header = alt.Header(
            title=None,
            labelExpr="split(datum.value, '\\n')",
            labelPadding=4,
            labelFontWeight="bold",
            labelFontSize=11,
        )
        panels = alt.Facet("facet_lines:N", sort=in_order("facet"), header=header)
        chart = chart.facet(panels, data=inline(rows), columns=columns, spacing=18)
        resolved: dict[str, Any] = dict.fromkeys(independent, "independent")
        chart = chart.resolve_scale(**resolved)
    else:
        chart = chart.properties(data=inline(rows))
    # Here and not in the layers, where Vega-Lite would let one panel's rows into another.
    if lists := [name for name, dtype in rows.schema.items() if dtype == pl.List]:
        chart = chart.transform_flatten([*lists])
    subtitle = [as_title(note) for note in notes] or alt.Undefined
    heading = alt.Title(as_title(title), subtitle=subtitle, anchor="start", offset=10, limit=700)
    return chart.properties(title=heading)


def axis(title: str | None, **more: Any) -> alt.Axis:
    return alt.Axis(title=title and as_title(title), titleFontWeight="normal", **(AXIS | more))
