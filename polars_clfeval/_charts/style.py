"""The look that all charts share."""

import re
from math import floor, isinf, log10
from typing import Any, TypeAlias
from zlib import crc32

import altair as alt
import numpy as np
import polars as pl

Chart: TypeAlias = alt.LayerChart | alt.FacetChart | alt.VConcatChart

# Okabe and Ito's colours, which stay apart under colour blindness; the palest come last.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666", "#C9B800"]
INK, GREY = "#24292f", "#8c959f"
# Ink that can be read on whatever background the caller's theme sets.
TEXT = alt.ExprRef(expr=f"luminance(background) < 0.3 ? '#e6e9ec' : '{INK}'")
GUIDE: dict[str, Any] = {"color": GREY, "strokeDash": [4, 4], "strokeWidth": 1, "clip": True}
AXIS: dict[str, Any] = {
    "gridColor": GREY,
    "gridOpacity": 0.16,
    "domainColor": GREY,
    "tickColor": GREY,
    "labelFontSize": 11,
}
# The width of a letter in pixels, on the generous side.
LETTER = 6
JOINER = "\u2060"
# Vega looks titles up in plain objects, where these names are taken.
_INHERITED = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__"
)


def inert(text: str) -> str:
    """Altair pastes text into a page's script, so an invisible joiner keeps it from being markup.

    A title must go to an axis, legend or header: a channel's own is pasted into expressions.
    """
    return text.replace("<", "<" + JOINER) + JOINER * bool(_INHERITED.fullmatch(text))


def printed(value: float | None) -> str:
    if value is None or value != value:
        return "undefined"
    if isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) < 1e-12:  # What a sum leaves over is no number to show, and neither is its sign.
        return "0.000"
    if abs(value) < 1e-3:
        return np.format_float_positional(value, precision=2, fractional=False)
    return format(value, ",.0f" if abs(value) >= 1e3 else ".3f")


def printed_apart(value: float, low: float, high: float) -> tuple[str, str, str]:
    """A value and its bounds, with more digits where those would read alike."""
    width = high - low
    if not 1e-12 < width < 0.003:
        return printed(value), printed(low), printed(high)
    digits = 1 - floor(log10(width))
    return f"{value:z.{digits}f}", f"{low:z.{digits}f}", f"{high:z.{digits}f}"


def printed_threshold(threshold: float | None) -> str:
    """With the digits that it takes to use it."""
    return printed(threshold) if threshold is None or isinf(threshold) else f"{threshold:.7g}"


def counted(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def in_order(field: str) -> alt.EncodingSortField:
    return alt.EncodingSortField(f"{field}_order", op="min")


def number(field: str, title: str | None = None, spec: str = ".4~r") -> alt.Tooltip:
    return alt.Tooltip(field, type="quantitative", title=title or field, format=spec)


def words(field: str, title: str | None = None) -> alt.Tooltip:
    # Without a format ("c" is text), Vega-Lite 6.4 shows the nearest point's as undefined.
    return alt.Tooltip(field, type="nominal", title=title or field, format="c")


def texts_in_use(rows: pl.DataFrame, **titles: str) -> list[alt.Tooltip]:
    """Tooltips for those fields that hold any text."""
    return [words(field, title) for field, title in titles.items() if (rows[field] != "").any()]


def colours(title: str, names: pl.Series, width: int) -> alt.Color:
    """The colour of the field `color`. Its legend lies above, and fills at most `width`."""
    names = names.unique(maintain_order=True)
    longest = max(map(len, names), default=0)
    legend = alt.Legend(
        title=inert(title) or None,
        titleFontWeight="normal",
        orient="top",
        columns=max(width // (LETTER * longest + 22), 1),
        offset=8,
        padding=0,
        rowPadding=2,
        labelFontSize=11,
        symbolType="circle",
        symbolOpacity=1,
        labelLimit=0,
        symbolLimit=0,
    )
    is_few = len(names) <= len(PALETTE)
    return alt.Color(
        "color:N" if is_few else "color:O",
        sort=in_order("color"),
        scale=alt.Scale(range=PALETTE) if is_few else alt.Scale(scheme="viridis"),
        legend=legend if longest else None,
    )


def legend_click(rows: pl.DataFrame, title: str) -> alt.Parameter:
    """A click picks a series alone, and a second lets it go. With Shift, it joins the others.

    It is named after what is drawn, so that charts side by side keep their own selections.
    """
    name = f"series_{crc32((title + rows.write_json()).encode())}"
    on_legend = "event.item && indexof(event.item.mark.role, 'legend') == 0"
    bind: Any = alt.LegendStreamBinding(legend=f"click[{on_legend}]")
    clicked = "(event.item.datum.value || event.item.items[0].items[0].datum.value)"
    picked = f"data('{name}_store')"  # It has an entry from each panel.
    ends = (f"{end}.values[0] == {clicked}" for end in (f"{picked}[0]", f"peek({picked})"))
    is_alone = f"length({picked}) && {' && '.join(ends)}"
    toggle = f"event.shiftKey || ({on_legend} && {is_alone})"
    return alt.selection_point(name, fields=["color"], bind=bind, toggle=toggle)


def faded_unless(picked: alt.Parameter) -> Any:
    return alt.when(picked).then(alt.value(1)).otherwise(alt.value(0.08))


def per_panel() -> alt.Chart:
    return alt.Chart().transform_aggregate(n="count()")


def guide_rules(channel: str, source: str, **look: Any) -> Any:
    """A rule at each distinct value of the field `source`."""
    distinct = alt.Chart().transform_aggregate(n="count()", groupby=[source])
    position: dict[str, Any] = {channel: f"{source}:Q"}
    return distinct.mark_rule(**(GUIDE | look)).encode(**position)


def guide_line(x: tuple[float, float], y: tuple[float, float], **look: Any) -> Any:
    ends = per_panel().transform_calculate(x=str(list(x)), y=str(list(y)))
    return ends.transform_flatten(["x", "y"]).mark_line(**(GUIDE | look)).encode(x="x:Q", y="y:Q")


def axis(title: str | None, **more: Any) -> alt.Axis:
    title = title and inert(title)
    return alt.Axis(title=title, titleFontWeight="normal", **(AXIS | more))
