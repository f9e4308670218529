"""Periods in words."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import polars as pl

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
