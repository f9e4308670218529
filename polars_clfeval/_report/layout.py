"""What the template lays out: sections of tables and charts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import altair as alt
import polars as pl

from polars_clfeval._charts import plot
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.style import GREY, JOINER
from polars_clfeval._report.findings import Finding

# More columns of numbers than this do not fit a sheet of paper.
MAX_COLUMNS = 9
LONGEST_WORD, PHONE_LETTERS = 14, 34

# Text, or text with a smaller remark.
Cell: TypeAlias = str | tuple[str, str]
Spec: TypeAlias = dict[str, Any]

# Okabe and Ito's colours, which stay apart under colour blindness; the palest come last.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666", "#C9B800"]
PALETTE += ["#7B3294", "#8C510A"]
_PLAIN_TITLE = {"titleFontWeight": "normal", "labelFontSize": 11}
# The page's own theme, whatever the caller's is.
THEME = {
    "mark": {"color": PALETTE[0]},
    "range": {"category": PALETTE, "heatmap": ["#f5f9fc", "#7ab5d8", PALETTE[0], "#003a5c"]},
    "axis": dict.fromkeys(["gridColor", "domainColor", "tickColor"], GREY)
    | _PLAIN_TITLE
    | {"gridOpacity": 0.16},
    "legend": _PLAIN_TITLE,
}


@dataclass(frozen=True)
class PageTable:
    header: list[str]
    rows: list[list[Cell]]
    # How many columns at the left hold words and not numbers.
    n_keys: int = 1

    @property
    def is_wide(self) -> bool:
        """Whether a phone has no room for its columns, with their words whole."""
        columns = zip(self.header, *self.rows, strict=True)
        letters = sum(min(max(map(_longest_word, each)), LONGEST_WORD) for each in columns)
        return len(self.header) > 4 or letters > PHONE_LETTERS

    def without(self, key: int, is_idle: bool) -> "PageTable":
        """Drop a column of keys that says nothing, such as the name of a lone model."""
        if not is_idle:
            return self
        rows = [row[:key] + row[key + 1 :] for row in self.rows]
        return PageTable(self.header[:key] + self.header[key + 1 :], rows, self.n_keys - 1)

    def parts(self) -> Iterator["PageTable"]:
        """Tables that are narrow enough, each with all the keys."""
        keys = slice(self.n_keys)
        for start in range(self.n_keys, len(self.header), MAX_COLUMNS):
            own = slice(start, start + MAX_COLUMNS)
            rows = [row[keys] + row[own] for row in self.rows]
            yield replace(self, header=self.header[keys] + self.header[own], rows=rows)


@dataclass(frozen=True)
class Block:
    """`name` selects the explanation in the template, and a section's heading."""

    name: str
    tables: list[PageTable] = field(default_factory=list)
    charts: list[Spec] = field(default_factory=list)
    # The answers, which stand at the top of the page too.
    findings: list[Finding] = field(default_factory=list)
    # What is left out, and why.
    notes: list[str] = field(default_factory=list)
    heading: str = ""
    blocks: list["Block"] = field(default_factory=list)
    explorer: dict[str, Any] | None = None

    @property
    def all_findings(self) -> list[Finding]:
        return [finding for block in (self, *self.blocks) for finding in block.findings]


def spec_of(chart: Chart | alt.LayerChart) -> Spec:
    """Clear of the caller's theme, which only a top-level chart takes on, and data transformer.

    The rows go as `columns_of_rows`, which take a third of the room, for the page's script to turn
    back.
    """
    columns = {}
    if isinstance(chart.data, pl.DataFrame):
        # A browser reads a bare date as UTC, and with a time as its own, as the axes expect.
        moments = pl.selectors.temporal().cast(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.3f")
        columns = chart.data.with_columns(moments).to_dict(as_series=False)
        chart.data = alt.NamedData("rows")
    spec = chart.to_dict(validate=False, context={"top_level": False, "pre_transform": False})
    return spec | {"columns_of_rows": columns, "config": THEME}


def chart_of(result: pl.DataFrame, heading: str | None = None, **options: Any) -> Spec:
    """`heading` stands in for the chart's title and its notes, which the page has in its text."""
    spec = spec_of(plot(result, **options))
    return spec if heading is None else spec | {"title": heading}


def as_a_title(name: str) -> str:
    """A column's name for a chart to print, which is never taken for one of a result's own."""
    return JOINER + name


def has_long_word(cell: Cell) -> bool:
    """Whether it cannot fit a phone's column unless a word is broken."""
    return _longest_word(cell) > LONGEST_WORD


def _longest_word(cell: Cell) -> int:
    return max(map(len, (cell if isinstance(cell, str) else " ".join(cell)).split()), default=0)
