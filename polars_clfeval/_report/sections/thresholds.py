"""The thresholds that the explorer offers for one model, and the bars of its histogram."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context

import numpy as np

from polars_clfeval._arrays.runs import changes
from polars_clfeval._numbers import Array

HISTOGRAM_BINS = 20
# Finer round thresholds are offered too, where the page has room for them.
PARTS_OF_A_BIN = 5


@dataclass(frozen=True)
class OfferedThresholds:
    # Ascending, from minus infinity to infinity.
    thresholds: Array
    # Those of them that part the bars.
    edges: Array

    @classmethod
    def from_scores(cls, seen: Array, size: int, given: list[float]) -> "OfferedThresholds":
        """About `size` thresholds. `seen` are finite scores, ascending; `given` must be offered."""
        fills_unit = seen[0] >= 0 and seen[-1] <= 1 and seen[-1 - len(seen) // 20] >= 0.5
        edges = _stepped(0, 1, 1 / HISTOGRAM_BINS) if fills_unit else _even(seen)
        step, has_room = edges[1] - edges[0], size >= 2 * PARTS_OF_A_BIN * HISTOGRAM_BINS
        even = _stepped(edges[0], edges[-1], step / PARTS_OF_A_BIN) if has_room else edges
        if len(distinct := np.unique(seen)) > (room := max(size - len(even), 2)):
            distinct = np.unique(seen[np.linspace(0, len(seen) - 1, room).astype(int)])
        candidates = [-np.inf, *edges, *even, *given, *_readable(distinct), np.inf]
        return cls(np.unique(np.array(candidates) + 0.0), edges)

    def if_all_offered(self, scores: Array) -> list[float] | None:
        """The distinct scores, if each has a threshold between it and the one below."""
        distinct = np.unique(scores)
        steps = self.thresholds.searchsorted(distinct, "right")
        return [float(f"{score:.12g}") for score in distinct] if changes(steps).all() else None


def _even(ascending: Array) -> Array:
    """Round, evenly spaced edges over the scores, but for the outermost."""
    low, high = np.quantile(ascending, [0.02, 0.98], method="nearest")
    rough = (high - low or abs(high) or 1) / HISTOGRAM_BINS
    power = 10 ** np.floor(np.log10(rough))
    step = power * next(each for each in (1, 2, 5, 10) if each * power >= rough)
    return _stepped(step * np.floor(low / step), step * (np.floor(high / step) + 1), step)


def _stepped(low: float, high: float, step: float) -> Array:
    multiples = np.arange(round(low / step), round(high / step) + 1)
    return np.array([float(f"{step * multiple:.12g}") for multiple in multiples])


def _readable(ascending: Array) -> list[float]:
    """Each score rounded down to the fewest digits that keep it above the one before."""
    rooms = np.minimum(np.diff(ascending, prepend=-np.inf), np.abs(ascending) / 20)
    return [_floored(*pair) for pair in zip(ascending.tolist(), rooms.tolist(), strict=True)]


def _floored(score: float, room: float) -> float:
    candidates = (float(Context(d, ROUND_FLOOR).create_decimal(repr(score))) for d in range(1, 18))
    return next((threshold for threshold in candidates if score - threshold < room * 0.999), score)
