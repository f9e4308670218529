"""Altair's compound charts, whose saved page opens offline and fits a phone.

Altair has no hook for that, so each class also gives its own kind when it is joined or faceted.
"""

import re
from html import escape
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import altair as alt

from polars_clfeval._charts.layers import encoded

# The menu makes its picture when a mouse button goes down, so a key would save the page itself.
_HEAD = """<head>
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>TITLE</title>
  <style>
    #vis.vega-embed { box-sizing: border-box; }
    #vis .chart-wrapper { min-width: 0; overflow-x: auto; }
    #vis .vega-bindings { font: 14px/2 sans-serif; }
    @media (max-width: 480px) {
      body { margin: 4px; }
      #vis.vega-embed { display: block; width: auto; padding-right: 0; }
      #vis svg.marks { zoom: 0.8; }
    }
  </style>
  <script>
    addEventListener("keydown", (event) => {
      const link = event.target.closest(".vega-actions a[download]");
      if (!link || event.key !== "Enter") return;
      event.preventDefault();
      const made = new MutationObserver(() => (made.disconnect(), link.click()));
      made.observe(link, { attributeFilter: ["href"] });
      link.dispatchEvent(new MouseEvent("mousedown"));
    });
  </script>"""


class _SavedForReaders(alt.TopLevelMixin):
    def to_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """A picture from the menu is named after the chart. Only a whole spec may say so."""
        spec = super().to_dict(*args, **kwargs)
        if "$schema" not in spec:
            return spec
        name = "-".join(re.findall(r"\w+", _title_of(self).lower()))[:80]
        return {"usermeta": {"embedOptions": {"downloadFileName": name or "chart"}}} | spec

    def save(self, fp: Any, format: Any = None, *args: Any, **kwargs: Any) -> None:
        """As Altair's, but a page is `inline` unless you say otherwise."""
        is_path = isinstance(fp, str | PathLike)
        if (format or (is_path and Path(fp).suffix.removeprefix("."))) != "html":
            return super().save(fp, format, *args, **kwargs)
        # A canvas that is scaled to a phone misses taps.
        options = {"renderer": "svg"} | (kwargs.get("embed_options") or {})
        kwargs = {"inline": True} | kwargs | {"embed_options": options}
        super().save(page := StringIO(), "html", *args, **kwargs)
        head = _HEAD.replace("TITLE", escape(_title_of(self) or "Chart"))
        html = page.getvalue().replace("<head>", head, 1)
        if is_path:
            Path(fp).write_text(html, encoding="utf-8")
        else:
            fp.write(html)

    def __or__(self, other: Any) -> Any:
        return _recast(super().__or__(other), HConcatChart)

    def __and__(self, other: Any) -> Any:
        return _recast(super().__and__(other), VConcatChart)


class LayerChart(_SavedForReaders, alt.LayerChart):
    def __add__(self, other: Any) -> Any:
        """The other chart lies over this one, and so does not take on its encodings."""
        inner, outer = self._unwrapped()
        return LayerChart(layer=[inner, other], **outer)

    __iadd__ = __add__

    def facet(self, *args: Any, **kwargs: Any) -> Any:
        inner, outer = self._unwrapped()
        return _recast(alt.LayerChart.facet(inner, *args, **outer | kwargs), FacetChart)

    def _unwrapped(self) -> tuple["LayerChart", dict[str, Any]]:
        """The marks, and what belongs to the whole chart."""
        inner, outer = self.copy(deep=False), {}
        for name in ("data", "title", "description", "config", "background", "padding"):
            outer[name], inner[name] = inner[name], alt.Undefined
        return inner, outer


class FacetChart(_SavedForReaders, alt.FacetChart):
    """An edit of the encodings, or another layer, goes to every panel."""

    def encode(self, *args: Any, **kwargs: Any) -> Any:
        chart = self.copy(deep=False)
        chart.spec = self.spec.encode(*args, **kwargs)
        return chart

    def __add__(self, other: Any) -> Any:
        """The encodings go into the layers, as Altair cannot join facets of nested layers."""
        chart, panel = self.copy(deep=False), self.spec.copy(deep=["layer"])
        if panel.encoding is not alt.Undefined:
            for each in panel.layer:
                each.encoding = encoded(_given(panel.encoding) | _given(each.encoding))
        panel.encoding = alt.Undefined
        panel = panel + other
        if panel.params is not alt.Undefined:
            own: Any = [] if chart.params is alt.Undefined else chart.params
            chart.params, panel.params = [*own, *panel.params], alt.Undefined
        chart.spec = panel
        return chart


class VConcatChart(_SavedForReaders, alt.VConcatChart):
    pass


class HConcatChart(_SavedForReaders, alt.HConcatChart):
    pass


Chart: TypeAlias = LayerChart | FacetChart | VConcatChart


def _given(encoding: Any) -> dict[str, Any]:
    return {name: each for name, each in encoding._kwds.items() if each is not alt.Undefined}


def _recast(chart: Any, own: type) -> Any:
    object.__setattr__(chart, "__class__", own)  # Altair would take it for a property.
    return chart


def _title_of(chart: Any) -> str:
    """Its own, or else that of the first chart that it joins."""
    if isinstance(text := getattr(chart.title, "text", chart.title), str):
        return text
    parts = getattr(chart, "hconcat", None) or getattr(chart, "vconcat", None)
    return _title_of(parts[0]) if parts else ""
