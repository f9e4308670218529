"""The stretches of periods over which a metric held one level. Arrays have a value per period."""

from itertools import pairwise

import numpy as np

from polars_clfeval._numbers import Array
from polars_clfeval._stats.intervals.bounds import critical_value

MAX_CHANGES = 3
# From this many periods on, their scatter shows whether they vary by more than their rows explain.
LEAST_FOR_SCATTER = 10
# The median of a squared standard normal.
MEDIAN_SQUARE = 0.455


def precisions(values: Array, se: Array, n: Array) -> Array:
    """One over each value's variance. A period's own error is noisy, so all share one per row."""
    variance = np.average(se**2 * n, weights=n) / n
    if len(values) >= LEAST_FOR_SCATTER:
        steps = np.diff(values) ** 2 / (variance[1:] + variance[:-1])
        variance *= max(np.median(steps) / MEDIAN_SQUARE, 1)
    return np.asarray(1 / variance)


def level_stretches(values: Array, precision: Array, alpha: float) -> list[range]:
    """By optimal partitioning: each change must pay for itself."""
    price = _price(len(values), alpha)
    while len(starts := _starts(values, precision, price)) > MAX_CHANGES + 1:
        price *= 1.5
    return [range(*ends) for ends in pairwise([*starts, len(values)])]


def is_gradual(values: Array, precision: Array, stretches: list[range]) -> bool:
    """Whether a straight line fits clearly better than the steps do."""
    if len(values) < LEAST_FOR_SCATTER or len(stretches) < 2:
        return False
    time = np.arange(len(values))
    line = np.polyval(np.polyfit(time, values, 1, w=np.sqrt(precision)), time)
    levels = [np.average(values[each], weights=precision[each]) for each in stretches]
    steps = np.repeat(levels, list(map(len, stretches)))
    # Each further step has a date and a size to fit the noise with.
    further = _price(len(values), 0.05) * (len(stretches) - 2)
    return bool(precision @ (values - line) ** 2 < precision @ (values - steps) ** 2 + further)


def _price(n_periods: int, alpha: float) -> float:
    """The squared z that a change needs, by Bonferroni for the places where it could be."""
    return float(critical_value(1 - alpha / 2 / max(n_periods - 1, 1)) ** 2)


def _starts(values: Array, precision: Array, price: float) -> list[int]:
    centred = values - np.average(values, weights=precision)
    weight, total = (np.append(0, np.cumsum(each)) for each in (precision, precision * centred))
    # Up to each period: the most that levels explain, less their price, and the last one's start.
    gain, start = np.zeros(len(values) + 1), np.zeros(len(values) + 1, int)
    for stop in range(1, len(gain)):
        explained = (total[stop] - total[:stop]) ** 2 / (weight[stop] - weight[:stop])
        start[stop] = np.argmax(gain[:stop] + explained)
        gain[stop] = (gain[:stop] + explained)[start[stop]] - price
    starts = [int(start[-1])]
    while starts[0]:
        starts.insert(0, int(start[starts[0]]))
    return starts
