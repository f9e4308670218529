"""The layers, channels and selections that charts are made of.

Their parts are plain dicts, since Altair takes milliseconds to check each object that it builds.
It checks the whole chart when that is shown.
"""

import json
from typing import Any, TypeAlias
from zlib import crc32

import altair as alt
import polars as pl

from polars_clfeval._charts.style import GREY, INK, LETTER, inert
from polars_clfeval._schemas import COUNTS

Spec: TypeAlias = dict[str, Any]

# Each row's place in the chart's data, which gives series, rows and panels their order.
ROW = "_row"
IN_ORDER = {"field": ROW, "op": "min"}
# Altair's usual theme has so many colours.
THEME_COLOURS = 10
DASHED = {"strokeDash": [4, 4], "strokeWidth": 1, "clip": True, "aria": False}
IN_GREY, IN_INK = {"value": GREY}, {"value": INK}
_NO_ENCODING = alt.FacetedEncoding()


def layer(mark: Spec, *transform: Spec, **encoding: Any) -> alt.Chart:
    """It has the chart's `x`, `y` and `color`, unless it sets its own."""
    parts: Spec = {"mark": mark, "transform": list(transform) or alt.Undefined}
    return alt.Chart(encoding=encoded(encoding), **parts)


def encoded(channels: Spec) -> alt.FacetedEncoding:
    encoding = _NO_ENCODING.copy(deep=False)
    for name, channel in channels.items():
        encoding[name] = channel
    return encoding


def moved(field: str, to: str) -> Spec:
    """Draws something else in the place of a field, on whatever scale and axis that has."""
    return {"calculate": to, "as": field}


def datum(field: str) -> str:
    return f"datum[{json.dumps(field)}]"


def one_row_per(*fields: str) -> list[Spec]:
    numbered: Spec = {"window": [{"op": "row_number", "as": "_nth"}], "groupby": list(fields)}
    return [numbered | {"sort": [{"field": ROW}]}, {"filter": "datum._nth == 1"}]


def rule_at(source: str, channel: str, field: str, is_solid: bool) -> alt.Chart:
    """A rule across the panel at each distinct value of `source`, on the axis of `field`."""
    across, end = ("y", "height") if channel == "x" else ("x", "width")
    return layer(
        {"type": "rule", **DASHED, **({"strokeDash": [1, 0]} if is_solid else {})},
        *one_row_per(source),
        moved(field, datum(source)),
        color=IN_INK if is_solid else IN_GREY,
        tooltip=None,
        **{across: {"value": 0}, f"{across}2": {"value": end}},
    )


def categories(field: str, title: str | None, **axis: Any) -> Spec:
    """A position channel that names its rows or columns in full."""
    axis = {"title": inert(title) if title else None, "labelLimit": 0, **axis}
    return {"field": field, "type": "nominal", "sort": IN_ORDER, "axis": axis}


def colours(names: pl.Series, title: str, width: int) -> Spec:
    """The channel for a column of names. Its legend lies below, and fills at most `width`."""
    distinct = names.unique().cast(pl.String)
    longest = max(map(len, distinct), default=0)
    legend = {
        "title": inert(title) or None,
        "orient": "bottom",
        "columns": max(width // (LETTER * longest + 22), 1),
        "symbolType": "circle",
        "symbolOpacity": 1,
        "labelLimit": 0,
        "symbolLimit": 0,
    }
    channel = {"field": names.name, "type": "nominal", "sort": IN_ORDER, "legend": legend}
    return channel | ({"scale": {"scheme": "viridis"}} if len(distinct) > THEME_COLOURS else {})


def number(field: str, spec: str = ".4~r") -> Spec:
    return {"field": field, "type": "quantitative", "title": field, "format": spec}


def words(field: str, title: str) -> Spec:
    # Without a format ("c" is text), Vega-Lite 6.4 shows the nearest point's as undefined.
    return {"field": field, "type": "nominal", "title": title, "format": "c"}


def name_for(rows: pl.DataFrame, title: str) -> str:
    """Selections are named after what is drawn, so that joined charts keep theirs apart."""
    return f"clf_{crc32(title.encode() + rows.hash_rows().to_numpy().tobytes()):08x}"


def selection(name: str, select: Spec, **more: Any) -> Spec:
    return {"name": name, "select": select, **more}


def listening(first: alt.Chart, name: str, *selections: Spec | None) -> alt.Chart:
    """A chart's first layer, with the selections that it answers."""
    first.name, first.params = f"{name}_view", []
    for each in filter(None, selections):
        own = alt.TopLevelSelectionParameter(**each, views=[first.name])
        # By this Altair knows it again, where a chart is joined to an edit of itself.
        first.params.append(alt.Parameter(each["name"], param=own, param_type="selection").param)
    return first


def legend_click(name: str, field: str) -> Spec:
    """A click picks a series alone, and a second lets it go. With Shift, it joins the others."""
    on_legend = "event.item && indexof(event.item.mark.role, 'legend') == 0"
    own, entry = "event.item.datum.value", "event.item.items[0].items[0].datum.value"
    clicked, picked = f"(isDefined({own}) ? {own} : {entry})", f"data('{name}_series_store')"
    # The store has an entry from each panel.
    ends = (f"{end}.values[0] == {clicked}" for end in (f"{picked}[0]", f"peek({picked})"))
    is_alone = f"length({picked}) && {' && '.join(ends)}"
    toggle = f"event.shiftKey || ({on_legend} && {is_alone})"
    select = {"type": "point", "fields": [field], "toggle": toggle}
    return selection(f"{name}_series", select, bind={"legend": f"click[{on_legend}]"})


def faded_unless(picked: Spec | None) -> Spec:
    if picked is None:
        return {"value": 1}
    return {"condition": {"param": picked["name"], "value": 1}, "value": 0.08}


def tap(name: str, is_nearest: bool = True) -> Spec:
    """The row under a finger or a pen, for which Vega shows no tooltip."""
    on = "pointerdown[event.pointerType != 'mouse']"
    select = {"type": "point", "fields": [ROW], "on": on, "nearest": is_nearest, "toggle": False}
    return selection(f"{name}_tap", select)


def readout(tapped: Spec, tooltips: list[Spec], paint: str = "color") -> list[alt.Chart]:
    """The tooltip of the tapped row, printed in the panel's corner over a halo."""

    def said(*parts: Spec) -> str:
        values = (f"format({datum(each['field'])}, '{each['format']}')" for each in parts)
        return " + ', ' + ".join(
            f"'{p['title']} ' + {v}" for p, v in zip(parts, values, strict=True)
        )

    texts = [each for each in tooltips if each["type"] == "nominal"]
    counts = [each for each in tooltips if each["field"] in COUNTS]
    others = [each for each in tooltips if each not in texts + counts]
    pairs = [each[i : i + 2] for each in (others, counts) for i in range(0, len(each), 2)]
    lines = [*map(said, texts), *(said(*pair) for pair in pairs)]
    text: Spec = {"type": "text", "text": {"expr": f"[{', '.join(lines)}]"}, "align": "right"}
    text |= {"dx": -5, "dy": 2 - 14 * len(lines), "lineHeight": 14, "fontSize": 12, "clip": False}
    halo = {
        "stroke": {"expr": "background"},
        "strokeWidth": 5,
        "strokeJoin": "round",
        "aria": False,
    }
    is_tapped = {"filter": {"param": tapped["name"], "empty": False}}
    corner = {"x": {"value": "width"}, "y": {"value": "height"}, paint: IN_INK}
    return [layer(text | look, is_tapped, **corner) for look in (halo, {})]
