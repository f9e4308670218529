"""From layers and rows to a whole chart: its encodings, its panels and its heading."""

from dataclasses import dataclass, replace
from textwrap import wrap
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval._charts.classes import Chart, FacetChart, LayerChart
from polars_clfeval._charts.data import PANEL
from polars_clfeval._charts.layers import IN_ORDER, Spec, encoded
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import INK, LETTER, inert

_CHANNELS: dict[str, Any] = {"x": alt.X, "y": alt.Y, "color": alt.Color, "fill": alt.Fill}


@dataclass(frozen=True)
class Panels:
    """A panel for each value of PANEL, if the rows have it."""

    width: int
    # In pixels, or a step for each row.
    height: int | Spec
    columns: int = 3
    # The channels on which each has a scale of its own.
    independent: tuple[str, ...] = ()
    # The keys that they stand for. None leaves them without any heading.
    title: str | None = ""

    def sized(self, result: Result, least_width: int = 1, least_height: int = 1) -> "Panels":
        """With the caller's size, as far as the labels of rows and columns stay apart."""
        width = self.width if result.width is None else max(result.width, least_width)
        height = self.height if result.height is None else max(result.height, least_height)
        return replace(self, width=width, height=height)

    def span(self, rows: pl.DataFrame) -> int:
        """The width of a line of panels, with their axes."""
        return (self.width + 30) * min(self.columns, n_panels(rows))


def n_panels(rows: pl.DataFrame) -> int:
    return max(rows[PANEL].n_unique(), 1) if PANEL in rows.columns else 1


def finish(
    rows: pl.DataFrame,
    encoding: Spec,
    layers: list[alt.Chart],
    title: str,
    notes: list[str],
    panels: Panels,
) -> Chart:
    """Only the first layer may have parameters, or Altair cannot join the chart to others."""
    # Altair would lift them too, and check each several times on the way.
    parameters, layers[0].params = layers[0].params or alt.Undefined, alt.Undefined
    own = {name: _CHANNELS[name](**each) for name, each in encoding.items() if name in _CHANNELS}
    channels = encoded(encoding | own)
    panel: Spec = {
        "layer": layers,
        "encoding": channels,
        "width": panels.width,
        "height": panels.height,
    }
    whole: Spec = {
        "title": heading(title, notes, panels.span(rows)),
        "description": inert(title),
    }
    if n_panels(rows) == 1:
        chart: Chart = LayerChart(data=rows.drop(PANEL, strict=False), **panel, **whole)
    else:
        chart = _faceted(rows, alt.LayerChart(**panel), panels, whole)
    chart.params = parameters
    return chart


def _faceted(rows: pl.DataFrame, panel: alt.LayerChart, panels: Panels, whole: Spec) -> FacetChart:
    lines = {text: _wrapped(text, panels.width) for text in rows[PANEL].unique()}
    header = {
        "title": inert(panels.title or "") or None,
        "labelExpr": "split(datum.value, '\\n')",
        "labelPadding": 4,
        "labelFontWeight": "bold",
        "labelFontSize": 11,
    }
    resolve = {"scale": dict.fromkeys(panels.independent, "independent")}
    if n_panels(rows) > panels.columns and n_panels(rows) % panels.columns:
        # A shared axis would be drawn under the empty places of the last line too.
        resolve["axis"] = {"x": "independent"}
    facet = {"field": PANEL, "type": "nominal", "sort": IN_ORDER}
    return FacetChart(
        data=rows.with_columns(pl.col(PANEL).replace_strict(lines)),
        facet=facet | {"header": None if panels.title is None else header},
        spec=panel,
        columns=panels.columns,
        spacing=18,
        resolve=resolve,
        **whole,
    )


def heading(title: str, notes: list[str], width: int) -> alt.Title:
    letters = max(width // LETTER, 60)
    subtitle = [inert(line) for note in notes for line in wrap(note, letters)]
    return alt.Title(
        inert(title),
        subtitle=subtitle or alt.Undefined,
        subtitleColor=INK,
        anchor="start",
        offset=10,
    )


def _wrapped(text: str, width: int) -> str:
    """Nothing is dropped, so that texts which differ still do."""
    letters = max(width // 7, 8)
    return "\n".join(wrap(text, letters, replace_whitespace=False, drop_whitespace=False))
