"""Periods in words."""

from calendar import day_name
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from polars_clfeval._numbers import Array
from polars_clfeval._report.words import listed

_UNITS = {"hour": (1 / 24, 1 / 24), "day": (0.9, 1.1), "week": (6.9, 7.1), "month": (27.9, 31.1)}


@dataclass(frozen=True)
class Calendar:
    unit: str

    @classmethod
    def from_keys(cls, keys: pl.Series) -> "Calendar":
        step = keys.drop_nulls().unique().sort().diff().min()
        days = step / timedelta(days=1) if isinstance(step, timedelta) else 0
        return cls(next((u for u, (a, b) in _UNITS.items() if a <= days <= b), "period"))

    def named(self, key: date) -> str:
        if self.unit == "month" and key.day == 1:
            return f"{key:%B %Y}"
        has_clock = isinstance(key, datetime) and (key.time() != time() or self.unit == "hour")
        return f"{key.day} {key:%B %Y}" + (f" at {key:%H:%M}" if has_clock else "")

    def when(self, key: date) -> str:
        if self.unit == "month" and key.day == 1:
            return f"in {self.named(key)}"
        if self.unit in ("day", "hour"):
            return f"on {self.named(key)}"
        return f"in the {self.unit} of {self.named(key)}"

    def several(self, n: int) -> str:
        return f"one {self.unit}" if n == 1 else f"{n:,} {self.unit}s"

    def spanned(self, first: date, last: date) -> str:
        if first == last:
            return self.when(first)
        of = "" if self.unit in ("day", "hour", "month") else f"the {self.unit} of "
        return f"from {of}{self.named(first)} to {of}{self.named(last)}"

    def cycles(self, keys: pl.Series) -> tuple[Array, Array]:
        """Each day's week and its place in that, or each hour's day. Others have no cycle."""
        if self.unit not in ("day", "hour"):
            return np.arange(len(keys)), np.zeros(len(keys), int)
        is_daily = self.unit == "day"
        cycle = keys.dt.date().dt.truncate("1w" if is_daily else "1d").rank("dense") - 1
        phase = keys.dt.weekday() - 1 if is_daily else keys.dt.hour()
        return cycle.to_numpy().astype(int), phase.to_numpy().astype(int)

    @property
    def cycle_length(self) -> int:
        return {"day": 7, "hour": 24}.get(self.unit, 2)

    def kinds(self, keys: pl.Series) -> pl.Series:
        """A number that tells weekends from working days, or the quarters of a day apart."""
        phase = pl.Series(self.cycles(keys)[1], dtype=pl.Int64)
        return phase // (5 if self.unit == "day" else 6)

    def recurring(self, keys: pl.Series) -> str:
        """The places in the cycle that these periods have."""
        if self.unit == "day":
            days = (day_name[day - 1] + "s" for day in keys.dt.weekday().unique().sort())
            return f"on {listed(list(days), most=7)}"
        hours = (f"{hour:02}:00" for hour in keys.dt.hour().unique().sort())
        return f"each day in the hours from {listed(list(hours), most=8)}"
