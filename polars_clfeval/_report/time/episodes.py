"""The one search that runs over every series: when was it away from its usual level?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from polars_clfeval._numbers import Array
from polars_clfeval._report.time.series import Series
from polars_clfeval._report.time.shapes import Episode, all_periods, pattern_in, with_slopes

# A gain is expected to stay once its level has held for so many periods, or a quarter of all. To
# outweigh the usual level on a return to that, it needs so many, or as many as that had.
ESTABLISHED, OUTWEIGHING = 7, 28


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
        pattern = pattern_in(series.allowing_for_scatter(), self.cycle, self.phase, self.alpha)
        searched = (series.shifted(-pattern[1]) if pattern else series).allowing_for_scatter()
        usual, *later = searched.stretches(self.price_of_two / 2)
        found = [pattern[0]] if pattern else []
        # A bad start is an episode and not the level to expect, unless the gains go on.
        gains = better * np.diff([searched.level(each) for each in [usual, *later[:2]]]) > 0
        if 4 * len(usual) < len(series.known) and gains[:1].any() and not gains[1:].any():
            found += self._departures(searched, [usual], later[0], lasts=False)
            usual, *later = later
        return searched, found + self._from_usual(searched, later, usual, better)

    def _from_usual(
        self, series: Series, stretches: list[Array], usual: Array, better: int
    ) -> list[Episode]:
        """A fall from an established gain is one, even if it stays above the level before that."""
        if n := self._established_gain(series, stretches, usual, better):
            since = list(self._departures(series, stretches[n:], stretches[n - 1], lasts=True))
            if falls := [each.periods[0] for each in since if each.lasts and each.sign != better]:
                held = series.known[series.known < min(falls)]
                before = self._from_usual(series.only(held), stretches[:n], usual, better)
                ended = (_until_relapse(each, held) if each.lasts else each for each in before)
                return [*ended, *with_slopes(series, since)]
        return with_slopes(series, list(self._departures(series, stretches, usual, lasts=True)))

    def _established_gain(
        self, series: Series, stretches: list[Array], usual: Array, better: int
    ) -> int:
        """How many stretches there are up to the last such gain that has been lost, or else 0."""

        def is_ahead(some: Array, others: Array) -> bool:
            gap = better * (series.level(some) - series.level(others))
            return gap > 0 and series.contrast(some, others) > self.price

        for n in reversed(range(1, len(stretches))):
            gain, latest, n_since = stretches[n - 1], stretches[-1], sum(map(len, stretches[n:]))
            if len(gain) < max(min(ESTABLISHED, len(series.known) / 4), n_since / 2):
                continue
            n_ahead = sum(len(each) for each in stretches[:n] if is_ahead(each, usual))
            outweighs = is_ahead(latest, usual) or n_ahead >= min(OUTWEIGHING, len(usual))
            if outweighs and is_ahead(gain, usual) and is_ahead(gain, latest):
                return n
        return 0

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
            during = np.setdiff1d(periods, all_periods(within))
            # A period in which a fault began or ended is only partly affected.
            if len(within) == 1 and len(during) == 1 < len(within[0].periods):
                during, within = within[0].during, []
            yield Episode(periods, during, usual, int(np.sign(gaps[0])), is_open)
            yield from within

    def _n_away(self, series: Series, stretches: list[Array], usual: Array, lasts: bool) -> int:
        """How many of the first stretches are surely away, the same way and not next to back."""
        gaps = np.array([series.level(each) - series.level(usual) for each in stretches])
        gaps *= np.sign(gaps[0])
        contrasts = np.array([series.contrast(each, usual) for each in stretches])
        is_away = (gaps > np.maximum.accumulate(gaps) / 4) & (contrasts > self.price_of_two / 2)
        # A slight step must not pass on the strength of a far larger one that follows it.
        largest = gaps[: _n_leading(is_away)].max(initial=0)
        n = _n_leading(is_away & ((gaps > largest / 4) | (contrasts > self.price)))
        price = self.price if lasts and n == len(stretches) else self.price_of_two
        return n if n and series.contrast(np.concatenate(stretches[:n]), usual) > price else 0


def _n_leading(is_met: Array) -> int:
    return int(np.append(is_met, False).argmin())


def _until_relapse(gain: Episode, held: Array) -> Episode:
    return replace(gain, periods=held[held >= gain.periods[0]], lasts=False, ending="relapse")
