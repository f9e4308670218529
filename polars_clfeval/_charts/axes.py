"""The axes of line charts, and their zoom."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._charts.layers import Spec
from polars_clfeval._charts.names import clock_format
from polars_clfeval._charts.style import inert

Span: TypeAlias = tuple[float, float]

UNIT = (0.0, 1.0)
FEW_PERIODS = 8
# The zoom from which an axis gives up its fixed ticks.
FAR_IN = 3
DAY = 86_400_000


@dataclass(frozen=True)
class Axis:
    field: str
    title: str | None
    # What is shown, and the limit of zoom. Without it the axis fits the data and does not zoom.
    domain: Span | None = None
    scale: Spec = dataclasses.field(default_factory=dict)
    ticks: Spec = dataclasses.field(default_factory=dict)

    @classmethod
    def over(cls, field: str, title: str | None, span: Span, **more: Any) -> "Axis":
        """With a little room, so that a curve along an edge is not cut in half."""
        room = (span[1] - span[0]) / 100 or 0.5
        return cls(field, title, (span[0] - room, span[1] + room), **more)

    @property
    def is_time(self) -> bool:
        return self.scale.get("type") == "time"

    def encoding(self, zoom: str = "") -> Spec:
        """The channel, under the selection named `zoom`."""
        scale: Spec = {} if self.scale.get("type") in ("time", "log") else {"zero": False}
        ticks = {"labelOverlap": "greedy", "labelSeparation": 8, **self.ticks}
        if self.domain is not None:
            ends = self._listed(self.domain)
            scale |= {
                "domain": {"expr": ends} if self.is_time else list(self.domain),
                "nice": False,
            }
        if "values" in ticks:
            ticks["values"] = {"expr": self._listed(ticks["values"])}
        if self.domain is not None and zoom:
            wanted = self._wanted(zoom)
            held = f"clampRange({wanted}, {ends}[0], {ends}[1])"
            scale["domainRaw"] = {"expr": f"{wanted} ? {held} : null"}
            is_far_in = self.is_zoomed(zoom, FAR_IN)
            if "values" in ticks:  # None of them may be left, so Vega picks its own.
                ticks["values"] = {"expr": f"{is_far_in} ? null : {ticks['values']['expr']}"}
                ticks["tickCount"] = {"expr": f"{is_far_in} ? 4 : {len(self.ticks['values'])}"}
            if self.is_time:
                span = f"span({wanted})"
                clock = f"{span} > 3e5 ? '%b %-d %H:%M' : '%H:%M:%S.%L'"
                fine = f"{span} > {5 * DAY} ? '%Y-%m-%d' : {clock}"
                ticks["labelExpr"] = f"{is_far_in} ? timeFormat(datum.value, {fine}) : datum.label"
        return {
            "field": self.field,
            "type": "temporal" if self.is_time else "quantitative",
            "scale": scale | self.scale,
            "axis": {"title": self.title and inert(self.title), **ticks},
        }

    def is_zoomed(self, zoom: str, times: float = 1.001) -> str:
        low, high = self.domain or (0, 0)
        return f"({self._wanted(zoom)} && span({self._wanted(zoom)}) < {(high - low) / times})"

    def _wanted(self, zoom: str) -> str:
        return f"{zoom}[{json.dumps(self.field)}]"

    def _listed(self, values: Iterable[float]) -> str:
        """Moments go as text without a zone, which a browser reads as it does those of the data."""
        if not self.is_time:
            return str(list(values))
        moments = (np.datetime64(round(each), "ms") for each in values)
        return "[" + ", ".join(f"toDate('{moment}')" for moment in moments) + "]"


def extent(*values: pl.Series) -> Span:
    """The least and the greatest finite value."""
    joined = pl.concat(each.cast(pl.Float64) for each in values)
    finite = joined.filter(joined.is_finite()).to_numpy()
    return (float(finite.min()), float(finite.max())) if len(finite) else UNIT


def magnitudes(field: str, title: str, least: float, top: float) -> Axis:
    """Logarithmic from about `least` up, and linear below it, so that zero has a place."""
    first = floor(log10(max(least, top / 1e5)) + 0.5)
    steps = (1, 3) if top < 10.0 ** (first + 3) else (1,)
    values = [
        0,
        *(step * 10.0**power for power in range(first, ceil(log10(top)) + 1) for step in steps),
    ]
    scale = {"type": "symlog", "constant": 10.0**first / 2}
    ticks = {"values": values, "format": "~r", "labelSeparation": 4}
    return Axis(field, title, (-(10.0**first) / 20, top * 1.2), scale, ticks)


def wall_clock(moments: pl.Series) -> pl.Series:
    """The milliseconds that the moments' own clock shows."""
    naive = moments if moments.dtype == pl.Date else moments.dt.replace_time_zone(None)
    return naive.dt.epoch("ms").cast(pl.Float64)


def period_of(moments: pl.Series) -> float:
    """The milliseconds between the closest two moments."""
    steps = moments.dt.epoch("ms").unique().sort().diff().drop_nulls().to_numpy()
    return float(steps.min()) if len(steps) else DAY


def calendar(field: str, moments: pl.Series) -> Axis:
    """A time axis with room for half a period at either end."""
    periods = moments.drop_nulls().unique().sort()
    first, last = extent(wall_clock(periods))
    room = max(period_of(periods) / 2, (last - first) / 100)
    title = moments.name
    spec = clock_format(periods).replace("%.f", ".%L" if period_of(periods) < 1000 else "")
    if spec == "%Y-%m-%d" and (periods.dt.day() == 1).all():
        spec = "%Y-%m"
    # Ticks lie on periods. Vega's own would fall on Sundays, whatever day the weeks start on.
    marked = wall_clock(periods.gather_every(-(-len(periods) // FEW_PERIODS) or 1))
    if len(periods) > FEW_PERIODS:
        days = periods[[0, -1]].dt.to_string("%Y-%m-%d").unique(maintain_order=True)
        title += ", " + " to ".join(days)
        if last - first < 365 * DAY:  # The title has the year.
            spec = spec.replace("%Y-%m-%d", "%b %-d").replace("%Y-%m", "%b")
    if zone := getattr(moments.dtype, "time_zone", None):
        title += f" ({zone})"
    ticks = {"values": marked.unique().sort().to_list(), "format": spec, "labelFlush": False}
    return Axis(field, title, (first - room, last + room), {"type": "time"}, ticks)
