"""What the topics of the frames' namespace share."""

from typing import Generic

import polars as pl

from polars_clfeval._read.columns import Frame, FrameT


class Namespace(Generic[FrameT]):
    _frame: FrameT


def with_level(result: Frame, level: float, **more: pl.Expr) -> Frame:
    """The last columns of a result that has bounds. A caller's key keeps such a name for itself."""
    taken, last = result.collect_schema(), {"level": pl.lit(level, pl.Float64), **more}
    return result.with_columns(**{name: each for name, each in last.items() if name not in taken})
