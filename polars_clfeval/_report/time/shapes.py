"""An episode, and its shapes other than a step: a slope, and a pattern of weekdays or hours."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import chdtri

from polars_clfeval._numbers import Array
from polars_clfeval._report.time.series import LEAST_FOR_SCATTER, Series

# A pattern needs so many weeks, or days of hours, and must show in this share of them.
LEAST_CYCLES, MOST_CYCLES = 4, 2 / 3


@dataclass(frozen=True, eq=False)
class Episode:
    """Arrays hold the numbers of periods."""

    # All that it affects.
    periods: Array
    # Those at its own level, without any further episode within it, and those that it is held to.
    during: Array
    usual: Array
    # 1 for a rise and -1 for a fall.
    sign: int
    lasts: bool
    shape: Literal["step", "gradual", "recurring"] = "step"
    # What ended it: a return, a fall from the level that it had reached, or its last rows.
    ending: Literal["back", "relapse", "no rows"] = "back"

    @property
    def is_over(self) -> bool:
        """A gain that ended in a relapse is not, as it is the level to expect."""
        return not self.lasts and self.ending != "relapse"


def all_periods(episodes: list[Episode]) -> Array:
    return np.concatenate([np.empty(0, int), *(each.periods for each in episodes)])


def with_slopes(series: Series, episodes: list[Episode]) -> list[Episode]:
    """Steps that go one way and end together become a gradual change, if a line fits better."""
    flights: dict[tuple[int, int], list[Episode]] = {}
    for episode in episodes:
        flights.setdefault((episode.sign, episode.periods[-1]), []).append(episode)
    found = []
    for steps in flights.values():
        steps.sort(key=lambda step: step.periods[0])
        others = [each for each in episodes if each not in steps]
        found += _as_a_slope(series, steps, others) or steps
    return found


def _as_a_slope(series: Series, steps: list[Episode], others: list[Episode]) -> list[Episode]:
    first, last = steps[0], steps[-1]
    within = [each for each in others if each.periods[0] > first.periods[0]]
    own = np.setdiff1d(first.periods, all_periods(within))
    periods = np.union1d(first.usual[first.usual < first.periods[0]], own)
    # It may have run all along, or have begun and levelled out again.
    if first.lasts and _is_a_slope(series, periods, steps, periods[-1:]):
        quarter = len(periods) // 4
        return [replace(first, shape="gradual", usual=periods[:quarter], during=periods[-quarter:])]
    knees = np.linspace(last.periods[0], last.periods[-1], 6)
    if len(steps) > 1 and _is_a_slope(series, own, steps[1:], knees):
        return [replace(first, shape="gradual", during=last.during)]
    return []


def _is_a_slope(series: Series, periods: Array, steps: list[Episode], knees: Array) -> bool:
    """Whether a line, which is level from one of the `knees` on, fits better than the steps."""
    stretches = np.split(periods, periods.searchsorted([step.periods[0] for step in steps]))
    if len(periods) < LEAST_FOR_SCATTER or not all(map(len, stretches)):
        return False
    levels = series.levels(stretches)

    def misfit_of_line(knee: float) -> float:
        run, weight = np.minimum(periods, knee), np.sqrt(series.weights[periods])
        line = np.polyfit(run, series.values[periods], 1, w=weight)
        return series.misfit(periods, np.polyval(line, run))

    # Each further step has a date and a size to fit the noise with.
    further = chdtri(1, 0.05 / len(periods)) * (len(steps) - 1)
    return bool(min(map(misfit_of_line, knees)) < series.misfit(periods, levels) + further)


def pattern_in(
    series: Series, cycle: Array, phase: Array, alpha: float
) -> tuple[Episode, Array] | None:
    """Weekdays or hours that differ again and again, and each period's offset by them."""
    known, value = series.known, pl.col("value")
    table = pl.DataFrame(
        {"cycle": cycle[known], "phase": phase[known], "value": series.values[known]}
    )
    if table["cycle"].n_unique() < LEAST_CYCLES or table["phase"].n_unique() < 2:
        return None
    offset = table.with_columns(value - value.median().over("cycle")).select(
        value.median().over("phase")
    )
    offsets = np.zeros(len(cycle))
    offsets[known] = offset.to_series().to_numpy()
    furthest = offsets[np.abs(offsets).argmax()]
    is_odd = offsets[known] * np.sign(furthest) > abs(furthest) / 2
    odd, others = known[is_odd], known[~is_odd]
    # Scheffé's allowance, as any set of the places could have been the odd one.
    price = float(chdtri(table["phase"].n_unique() - 1, alpha))
    if series.contrast(odd, others) < price:
        return None
    gap, gaps = series.level(odd) - series.level(others), _gaps(series, cycle, odd, others)
    sizes = gaps.values[gaps.known]
    if len(sizes) < LEAST_CYCLES or (sizes / gap > 1 / 3).mean() < MOST_CYCLES:
        return None
    # One long outage can set some weekdays apart, but not in the middle week.
    if (middle := np.median(sizes)) ** 2 < price * (series.variance(odd) + series.variance(others)):
        return None

    # It may have begun late, or have been mended.
    stretches = [each for each in gaps.stretches(price) if gaps.level(each) / middle > 1 / 3]
    showing = np.concatenate(stretches or [gaps.known])
    began_late, lasts = showing[0] > gaps.known[0], showing[-1] == gaps.known[-1]
    is_outside = (began_late & (cycle < showing[0])) | (~lasts & (cycle > showing[-1]))
    if not is_outside.any():
        return Episode(odd, odd, others, int(np.sign(gap)), True, "recurring"), offsets
    found = pattern_in(series.only(np.flatnonzero(~is_outside)), cycle, phase, alpha)
    return found and (replace(found[0], lasts=bool(lasts and found[0].lasts)), found[1])


def _gaps(series: Series, cycle: Array, odd: Array, others: Array) -> Series:
    """For each cycle that has both, how far its odd periods lie from its others."""
    values, weights = np.zeros((2, cycle.max() + 1))
    for number in np.intersect1d(cycle[odd], cycle[others]):
        own_odd, own_others = (each[cycle[each] == number] for each in (odd, others))
        values[number] = series.level(own_odd) - series.level(own_others)
        weights[number] = 1 / (series.variance(own_odd) + series.variance(own_others))
    return Series(values, weights, is_share=False)
