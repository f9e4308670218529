"""From layers and rows to a whole chart: its data, its panels and its heading."""

from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval._charts import style
from polars_clfeval._charts.saving import SavedForReaders
from polars_clfeval._charts.style import JOINER, LETTER, Chart, inert
from polars_clfeval._errors import check_whole

SEPARATOR = "|"
_KEPT_INSIDE = {"color": "independent", "size": "independent"}


class OwnColours(SavedForReaders, alt.LayerChart):
    """`|` and `&` merge the colours of the charts that they join, but not those kept inside."""

    def __add__(self, other: Any) -> Any:
        """Two in one frame must share a legend, or their series would look alike."""
        if not isinstance(other, OwnColours):
            return super().__add__(other)
        first, second = self.copy(), other.copy()
        first.resolve = second.resolve = alt.Undefined
        return alt.LayerChart.__add__(first, second)


class Faceted(SavedForReaders, alt.FacetChart):
    pass


class Stacked(SavedForReaders, alt.VConcatChart):
    pass


@dataclass(frozen=True)
class Panels:
    """A panel for each value of the rows' `facet`."""

    width: int
    height: int | alt.Step
    columns: int = 3
    # The channels on which each has a scale of its own.
    independent: str = ""
    are_named: bool = True

    @property
    def own_scales(self) -> list[str]:
        """The places within a row of dots go with the rows."""
        has_own_rows = "y" in self.independent and isinstance(self.height, alt.Step)
        return [*self.independent, "yOffset"] if has_own_rows else [*self.independent]

    def span(self, rows: pl.DataFrame) -> int:
        """The width of a line of panels, with their axes."""
        return (self.width + 30) * min(self.columns, max(rows["facet"].n_unique(), 1))


def finish(
    layers: list[Any], rows: pl.DataFrame, title: str, notes: list[str], panels: Panels
) -> Chart:
    """Stack the layers over `rows`, where a row of lists stands for many rows.

    Only the first layer may have parameters, or Altair cannot join the chart to others.
    """
    size: dict[str, Any] = {"width": panels.width, "height": panels.height}
    chart: Chart
    if rows["facet"].n_unique() > 1:
        lines = {text: _wrapped(text, panels.width) for text in rows["facet"].unique()}
        rows = rows.with_columns(facet_lines=pl.col("facet").replace_strict(lines))
        header = alt.Header(
            title=None,
            labelExpr="split(datum.value, '\\n')",
            labelPadding=4,
            labelFontWeight="bold",
            labelFontSize=11,
        )
        facet = alt.Facet("facet_lines:N", sort=style.in_order("facet"))
        resolve = {"scale": dict.fromkeys(panels.own_scales, "independent")}
        if rows["facet"].n_unique() > panels.columns and rows["facet"].n_unique() % panels.columns:
            # A shared axis would be drawn under the empty places of the last line too.
            resolve["axis"] = {"x": "independent"}
        chart = Faceted(
            facet=facet.header(header if panels.are_named else None),
            spec=alt.layer(*layers).properties(**size),
            columns=panels.columns,
            spacing=18,
            resolve=resolve,
        )
    else:
        chart = OwnColours(layer=[alt.layer(*layers)], resolve={"scale": _KEPT_INSIDE}, **size)
    # Here and not in the layers, where Vega-Lite would let one panel's rows into another.
    chart.data, chart.transform = _packed(rows)
    letters = max(panels.span(rows) // LETTER, 60)
    subtitle = [inert(line) for note in notes for line in wrap(note, letters)]
    heading = alt.Title(
        inert(title),
        subtitle=subtitle or alt.Undefined,
        subtitleColor=style.TEXT,
        anchor="start",
        offset=10,
    )
    return chart.properties(title=heading, description=inert(title))


def restyled(chart: Chart, title: str | None, width: int | None, height: int | None) -> Chart:
    """With the caller's title, and their size for each panel."""
    if title is not None:
        heading = (chart.vconcat[0] if isinstance(chart, Stacked) else chart).title
        heading.text = chart.description = inert(str(title))
    for name, size in (("width", width), ("height", height)):
        if size is not None:
            check_whole(name, size, 1)
            for part in chart.vconcat if isinstance(chart, Stacked) else [chart]:
                (part.spec if isinstance(part, Faceted) else part)[name] = int(size)
    return chart


def _wrapped(text: str, width: int) -> str:
    """Nothing is dropped, so that texts which differ still do."""
    return "\n".join(wrap(text, width // 7, replace_whitespace=False, drop_whitespace=False))


def _packed(rows: pl.DataFrame) -> tuple[alt.InlineData, list[dict[str, Any]]]:
    """The rows as a flat table of plain values, and the transforms that restore them.

    Hosts such as Streamlit take only a flat table, so lists go as text. Unlike a frame, inline
    data passes by Altair's limit on rows and the caller's data transformer.
    """
    lists = {name: d.inner for name, d in rows.schema.items() if isinstance(d, pl.List)}
    rows = rows.with_columns(_joined(name, inner) for name, inner in lists.items())
    texts = [name for name, dtype in rows.schema.items() if dtype == pl.String]
    marked = [name for name in texts if rows[name].str.contains("<").any()]
    floats = pl.selectors.float()
    rows = rows.with_columns(
        *(pl.col(name).str.replace_all("<", "<" + JOINER) for name in marked),
        pl.when(floats.is_finite()).then(floats).name.keep(),
    )
    unmarked = "datum.{0} && join(split(datum.{0}, '<\\u2060'), '<')"
    steps: list[dict[str, Any]] = [{"calculate": unmarked.format(n), "as": n} for n in marked]
    steps += [{"calculate": f"split(datum.{n}, '{SEPARATOR}')", "as": f"{n}_"} for n in lists]
    if lists:
        steps.append({"flatten": [f"{name}_" for name in lists]})
    for name, inner in lists.items():
        item = f"datum.{name}_"
        steps.append({"calculate": item if inner == pl.String else f"toNumber({item})", "as": name})
    data = alt.InlineData(values=[])
    data.values = rows.to_dicts()  # The constructor would validate every row.
    return data, steps


def _joined(name: str, inner: Any) -> pl.Expr:
    item = pl.element()
    if inner == pl.String:
        text = item.str.replace_all(SEPARATOR, "/", literal=True)
    else:
        finite = pl.when(item.cast(pl.Float64).is_finite()).then(item.cast(pl.Float64))
        text = finite.cast(pl.String).str.strip_suffix(".0")
    return pl.col(name).list.eval(text.fill_null("")).list.join(SEPARATOR)
