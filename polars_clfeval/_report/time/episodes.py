"""The one search that runs over every series: when was it away from its usual level?"""

from collections.abc import Iterator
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


@dataclass(frozen=True)
class Search:
    # The chance of a false episode in any one series.
    alpha: float
    # For each period: the number of its week or day, and its place in that.
    cycle: Array
    phase: Array

    @property
    def price(self) -> float:
        """The squared z that a step needs, by Bonferroni for the places where it could be."""
        return float(chdtri(1, self.alpha / len(self.cycle)))

    @property
    def price_of_two(self) -> float:
        """The same for a start and an end."""
        return float(chdtri(1, self.alpha / (len(self.cycle) ** 2 / 2)))

    def episodes(self, series: Series, better: int) -> tuple[Series, list[Episode]]:
        """With the series as it was searched. `better` is the sign of a gain, or else 0."""
        if len(series.known) < 2:
            return series, []
        pattern, offsets = self._pattern(series.allowing_for_scatter())
        searched = (series.shifted(-offsets) if pattern else series).allowing_for_scatter()
        usual, *later = searched.stretches(self.price_of_two / 2)
        found: list[Episode] = []
        # A bad start is an episode, and not the level to expect.
        is_brief = later and 4 * len(usual) < len(series.known)
        if is_brief and better * (searched.level(later[0]) - searched.level(usual)) > 0:
            found += self._departures(searched, [usual], later[0], lasts=False)
            usual, *later = later
        found += self._departures(searched, later, usual, lasts=True)
        return searched, pattern + self._with_a_slope(searched, found)

    def _departures(
        self, series: Series, stretches: list[Array], usual: Array, lasts: bool
    ) -> Iterator[Episode]:
        """An episode has the mildest level of a run of stretches that are away from the usual one.

        Those that are further away than that are episodes within it.
        """
        while stretches:
            n = self._n_away(series, stretches, usual, lasts)
            if not n:
                usual, stretches = np.append(usual, stretches[0]), stretches[1:]
                continue
            run, stretches = stretches[:n], stretches[n:]
            gaps = np.array([series.level(each) - series.level(usual) for each in run])
            mildest, is_open = int(np.abs(gaps).argmin()), lasts and not stretches
            within = [
                *self._departures(series, run[:mildest], run[mildest], lasts=False),
                *self._departures(series, run[mildest + 1 :], run[mildest], is_open),
            ]
            periods = np.concatenate(run)
            during = np.setdiff1d(periods, _all_periods(within))
            # A period in which a fault began or ended is only partly affected.
            if len(within) == 1 and len(during) == 1 < len(within[0].periods):
                during, within = within[0].during, []
            yield Episode(periods, during, usual, int(np.sign(gaps[0])), is_open)
            yield from within

    def _n_away(self, series: Series, stretches: list[Array], usual: Array, lasts: bool) -> int:
        """How many of the first stretches are surely away, the same way and not next to back."""
        gaps = np.array([series.level(each) - series.level(usual) for each in stretches])
        gaps *= np.sign(gaps[0])
        is_away = gaps > np.maximum.accumulate(gaps) / 4
        is_away &= [series.contrast(each, usual) > self.price_of_two / 2 for each in stretches]
        n = int(np.append(is_away, False).argmin())
        price = self.price if lasts and n == len(stretches) else self.price_of_two
        return n if n and series.contrast(np.concatenate(stretches[:n]), usual) > price else 0

    def _with_a_slope(self, series: Series, episodes: list[Episode]) -> list[Episode]:
        """Lasting steps become one gradual change, where a straight line fits clearly better."""
        steps, ended = (
            [each for each in episodes if each.lasts == lasts] for lasts in (True, False)
        )
        periods = np.setdiff1d(series.known, _all_periods(ended))
        if len(periods) < LEAST_FOR_SCATTER or len({step.sign for step in steps}) != 1:
            return episodes
        stretches = np.split(periods, periods.searchsorted([step.periods[0] for step in steps]))
        levels = np.concatenate([np.full(len(each), series.level(each)) for each in stretches])
        slope = np.polyfit(periods, series.values[periods], 1, w=np.sqrt(series.weights[periods]))
        # Each further step has a date and a size to fit the noise with.
        further = chdtri(1, 0.05 / len(periods)) * (len(steps) - 1)
        if (
            series.misfit(periods, np.polyval(slope, periods))
            >= series.misfit(periods, levels) + further
        ):
            return episodes
        quarter = len(periods) // 4
        first, last = periods[:quarter], periods[-quarter:]
        return [*ended, replace(steps[0], shape="gradual", usual=first, during=last)]

    def _pattern(self, series: Series) -> tuple[list[Episode], Array]:
        """Weekdays or hours that differ again and again, and each period's offset by them."""
        known, value = series.known, pl.col("value")
        table = pl.DataFrame(
            {"cycle": self.cycle[known], "phase": self.phase[known], "value": series.values[known]}
        )
        if table["cycle"].n_unique() < LEAST_CYCLES or table["phase"].n_unique() < 2:
            return [], np.zeros(1)
        offset = table.with_columns(value - value.median().over("cycle")).select(
            value.median().over("phase")
        )
        offsets = offset.to_series().to_numpy()
        furthest = offsets[np.abs(offsets).argmax()]
        is_odd = offsets * np.sign(furthest) > abs(furthest) / 2
        odd, others = known[is_odd], known[~is_odd]
        # Scheffé's allowance, as any set of the places could have been the odd one.
        price = chdtri(table["phase"].n_unique() - 1, self.alpha)
        if series.contrast(odd, others) < price:
            return [], np.zeros(1)
        gap = series.level(odd) - series.level(others)
        within = value.filter("is_odd").mean() - value.filter(~pl.col("is_odd")).mean()
        gaps = table.with_columns(is_odd=is_odd).group_by("cycle").agg(within)["value"].drop_nulls()
        if len(gaps) < LEAST_CYCLES or (gaps / gap > 1 / 3).sum() < MOST_CYCLES * len(gaps):
            return [], np.zeros(1)
        # One long outage can set some weekdays apart, but not in the middle week.
        if np.median(gaps) ** 2 < price * (series.variance(odd) + series.variance(others)):
            return [], np.zeros(1)
        of_periods = np.zeros(len(self.cycle))
        of_periods[known] = offsets
        return [Episode(odd, odd, others, int(np.sign(gap)), True, "recurring")], of_periods


def _all_periods(episodes: list[Episode]) -> Array:
    return np.concatenate([np.empty(0, int), *(each.periods for each in episodes)])
