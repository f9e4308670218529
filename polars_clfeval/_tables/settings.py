"""The arguments that a result ends in, `level` and `margin`, as charts and tables read them."""

from typing import NamedTuple

import polars as pl

USUAL_LEVEL = 0.95


class Settings(NamedTuple):
    # The columns that hold them. A caller's key of such a name stands before the bounds.
    columns: list[str]
    # Unknown in a result that was stored without it, or stacked from several levels.
    level: float | None
    margins: dict[str, float]

    @classmethod
    def of(cls, result: pl.DataFrame) -> "Settings":
        names = result.columns
        last = names[names.index("high") :] if "high" in names else []
        floats = [name for name in last if result.schema[name] == pl.Float64]
        columns, level, margins = [], None, {}
        if "level" in floats and result["level"].n_unique() <= 1:
            columns, level = ["level"], next(iter(result["level"]), None)
        if "margin" in floats and "metric" in names:
            pairs = result.select("metric", "margin").unique()
            if pairs["metric"].is_unique().all():
                columns, margins = [*columns, "margin"], dict(pairs.drop_nulls().rows())
        return cls(columns, level, margins)

    @property
    def alpha(self) -> float:
        return 1 - (self.level or USUAL_LEVEL)
