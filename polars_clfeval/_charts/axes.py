"""The axes of line charts, and their zoom."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Any, TypeAlias

import altair as alt
import polars as pl

from polars_clfeval._charts import style
from polars_clfeval._charts.names import clock_format

Span: TypeAlias = tuple[float, float]

UNIT = (0.0, 1.0)
FEW_PERIODS = 8
# The zoom from which an axis gives up its fixed ticks.
FAR_IN = 3
YEAR = 365 * 86_400_000
_WITHOUT_YEAR = {"%Y-%m": "%b", "%Y-%m-%d": "%b %-d"}


@dataclass(frozen=True)
class Axis:
    title: str | None
    # What is shown, and the limit of zoom. Without it the axis fits the data and does not zoom.
    domain: Span | None = None
    scale: dict[str, Any] = field(default_factory=dict)
    ticks: dict[str, Any] = field(default_factory=lambda: {"tickCount": 5})

    @classmethod
    def over(cls, title: str | None, span: Span, **more: Any) -> "Axis":
        """With a little room, so that a curve along an edge is not cut in half."""
        room = (span[1] - span[0]) / 100 or 0.5
        return cls(title, (span[0] - room, span[1] + room), **more)

    def encoding(self, channel: str, zoom: str = "") -> dict[str, Any]:
        """The arguments of `alt.X` or `alt.Y`, under the selection named `zoom`."""
        is_time = self.scale.get("type") == "utc"
        scale: dict[str, Any] = {} if self.scale.get("type") in ("utc", "log") else {"zero": False}
        if self.domain is not None:
            ends = _moments(self.domain) if is_time else list(self.domain)
            scale |= {"domain": ends, "nice": False}
        ticks = dict(self.ticks)
        if self.domain is not None and zoom and "values" in ticks:
            # Far in, none of the fixed ticks may be left, so Vega picks its own.
            fixed, (low, high) = ticks["values"], self.domain
            is_far_in = f"{zoom}.{channel} && span({zoom}.{channel}) < {(high - low) / FAR_IN}"
            listed = fixed.expr if isinstance(fixed, alt.ExprRef) else str(fixed)
            ticks |= {"values": alt.expr(f"{is_far_in} ? null : {listed}"), "tickCount": 4}
        if self.domain is not None and zoom:
            (low, high), wanted = self.domain, f"{zoom}.{channel}"
            scale["domainRaw"] = alt.expr(f"{wanted} ? clampRange({wanted}, {low}, {high}) : null")
        return {
            "field": channel,
            "type": "temporal" if is_time else "quantitative",
            "scale": alt.Scale(**scale | self.scale),
            "axis": style.axis(self.title, **ticks),
        }

    def is_zoomed(self, channel: str, zoom: str) -> str:
        low, high = self.domain or (0, 0)
        return f"{zoom}.{channel} && span({zoom}.{channel}) < {0.999 * (high - low)}"


def extent(*values: pl.Series) -> Span:
    """The least and the greatest finite value."""
    joined = pl.concat(each.cast(pl.Float64) for each in values)
    finite = joined.filter(joined.is_finite()).to_numpy()
    return (float(finite.min()), float(finite.max())) if len(finite) else UNIT


def magnitudes(title: str, least: float, top: float) -> Axis:
    """Logarithmic from about `least` up, and linear below it, so that zero has a place."""
    first = floor(log10(max(least, top / 1e5)) + 0.5)
    steps = (1, 3) if top < 10.0 ** (first + 3) else (1,)
    values = [
        0,
        *(step * 10.0**power for power in range(first, ceil(log10(top)) + 1) for step in steps),
    ]
    scale = {"type": "symlog", "constant": 10.0**first / 2}
    ticks = {"values": values, "format": "~r", "labelOverlap": "greedy", "labelSeparation": 4}
    return Axis(title, (-(10.0**first) / 20, top * 1.2), scale, ticks)


def wall_clock(moments: pl.Series) -> pl.Series:
    """Milliseconds that read as the moments' own clock on a UTC scale, in any browser's zone."""
    naive = moments if moments.dtype == pl.Date else moments.dt.replace_time_zone(None)
    return naive.dt.epoch("ms").cast(pl.Float64)


def _moments(milliseconds: Iterable[float]) -> Any:
    """Plain numbers would become `datetime(…)`, which Streamlit's Vega reads as a year."""
    return alt.expr(str(list(milliseconds)))


def period_of(moments: pl.Series) -> float:
    """The milliseconds between the closest two moments."""
    steps = moments.dt.epoch("ms").unique().sort().diff().drop_nulls().to_numpy()
    return float(steps.min()) if len(steps) else 86_400_000.0


def calendar(moments: pl.Series) -> Axis:
    """A time axis for `wall_clock(moments)`, with room for half a period at either end."""
    periods = moments.drop_nulls().unique().sort()
    first, last = extent(wall_clock(periods))
    room = max(period_of(periods) / 2, (last - first) / 100)
    title = moments.name
    ticks: dict[str, Any] = {"labelOverlap": "greedy", "labelSeparation": 8, "labelFlush": False}
    spec = clock_format(periods).removesuffix("%.f")
    if (periods.dt.day() == 1).all():
        spec = spec.removesuffix("-%d")
    # Ticks lie on periods. Vega's own would fall on Sundays, whatever day the weeks start on.
    marked = periods.gather_every(-(-len(periods) // FEW_PERIODS) or 1)
    ticks |= {"values": _moments(wall_clock(marked)), "format": spec}
    if len(periods) > FEW_PERIODS:
        days = periods[[0, -1]].dt.to_string("%Y-%m-%d").unique(maintain_order=True)
        title += ", " + " to ".join(days)
        if last - first < YEAR:  # The title has the year.
            ticks["format"] = _WITHOUT_YEAR.get(spec, "%b %-d %H:%M")
    if zone := getattr(moments.dtype, "time_zone", None):
        title += f" ({zone})"
    return Axis(title, (first - room, last + room), {"type": "utc"}, ticks)
