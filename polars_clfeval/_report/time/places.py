"""Whether an episode is of all rows or of some segments. Both show it, and it is told once."""

from typing import NamedTuple

import numpy as np

from polars_clfeval._numbers import Array
from polars_clfeval._report.time.series import Series
from polars_clfeval._report.time.shapes import Episode

# The z at which the other segments surely moved too, or surely moved less.
SURE = 3.0
# A segment's episode can account for one of all rows if it covers this much more of its periods
# than of the usual ones.
TELLING_COVER = 0.2


class Searched(NamedTuple):
    series: Series
    episodes: list[Episode]


def placed(
    whole: Searched, segments: list[Searched], price: float
) -> list[tuple[int | None, Episode]]:
    """The episodes to tell, each with the number of its segment, or None for all rows."""
    own = [(number, each) for number, found in enumerate(segments) for each in found.episodes]
    told: list[tuple[int | None, Episode]] = []
    repeats: list[Episode] = []
    for episode in whole.episodes:
        alike = [(number, each) for number, each in own if _could_account_for(each, episode)]
        same = [
            (n, each) for n, each in alike if _is_same(each, episode, segments[n].series, price)
        ]
        moved = {number for number, _ in same}
        apart = _standing_out(moved, episode, segments)
        moved -= apart
        if not alike or _is_everywhere(episode, whole.series, segments, moved, apart):
            told.append((None, episode))
            repeats += [each for number, each in same if number in moved]
    general = [
        episode.periods for _, episode in told if episode.shape == "step" and not episode.lasts
    ]
    return told + [
        (number, each)
        for number, each in own
        if each not in repeats and _holds_without(general, each, segments[number].series, price)
    ]


def _holds_without(general: list[Array], own: Episode, series: Series, price: float) -> bool:
    """In a small segment, episodes of all rows may run together, or pass for the usual level."""
    taken = np.concatenate([own.usual[:0], *general])
    usual, during = (
        rest if len(rest := np.setdiff1d(each, taken)) else each for each in (own.usual, own.during)
    )
    return own.shape != "step" or series.contrast(during, usual) > price / 2


def _could_account_for(own: Episode, episode: Episode) -> bool:
    during, usual = (np.isin(each, own.periods).mean() for each in (episode.during, episode.usual))
    is_alike = own.sign == episode.sign and (own.shape == "recurring") == (
        episode.shape == "recurring"
    )
    return bool(is_alike and during - usual > TELLING_COVER)


def _is_same(own: Episode, episode: Episode, series: Series, price: float) -> bool:
    """Whether the segment's dates differ from those of all rows by no more than chance."""
    if episode.shape != "step":
        return own.lasts == episode.lasts
    beyond, lacking = (
        np.setdiff1d(own.during, episode.periods),
        np.setdiff1d(episode.during, own.periods),
    )
    return bool(
        max(series.contrast(beyond, own.usual), series.contrast(lacking, own.during)) < price
    )


def _is_everywhere(
    episode: Episode, whole: Series, segments: list[Searched], moved: set[int], apart: set[int]
) -> bool:
    """Whether the other segments moved too, or are too small to show that they did not.

    Those that stand `apart` have no say in that.
    """
    if episode.shape == "recurring":  # It has been taken out of the series that had it.
        return bool(2 * sum(segments[n].series.weights.sum() for n in moved) > whole.weights.sum())
    inside = [
        _gap(episode, segments[number].series, episode.during, episode.usual) for number in moved
    ]
    outside = [
        _gap(
            episode,
            found.series,
            *(np.intersect1d(each, periods) for each in (episode.during, episode.usual)),
        )
        for number, found in enumerate(segments)
        if number not in moved | apart
        for periods in _alike_periods(found)
    ]
    (gap, variance), (rest, of_rest) = _pooled(inside), _pooled(outside)
    size = episode.sign * (whole.level(episode.during) - whole.level(episode.usual))
    if rest > SURE * np.sqrt(of_rest) and rest > max(size / 2, gap / 3):
        return True
    return bool(moved) and not gap - rest > SURE * np.sqrt(variance + of_rest)


def _standing_out(moved: set[int], episode: Episode, segments: list[Searched]) -> set[int]:
    """Those that surely moved over thrice as far as the others, and so are told besides."""
    if episode.shape != "step":
        return set()
    gaps = [_gap(episode, found.series, episode.during, episode.usual) for found in segments]

    def stands_out(number: int) -> bool:
        (gap, variance), (rest, of_rest) = gaps[number], _pooled(gaps[:number] + gaps[number + 1 :])
        return bool(gap - 3 * rest > SURE * np.sqrt(variance + 9 * of_rest))

    return set(filter(stands_out, moved))


def _alike_periods(found: Searched) -> list[Array]:
    """Its periods, parted by the episodes that they lie in, so that those cancel out."""
    known = found.series.known
    lies_in = [np.isin(known, each.periods) for each in found.episodes if each.shape != "recurring"]
    state = np.unique(np.array([known < 0, *lies_in]), axis=1, return_inverse=True)[1].ravel()
    return [known[state == each] for each in np.unique(state)]


def _gap(episode: Episode, series: Series, during: Array, usual: Array) -> tuple[float, float]:
    """Turned the way of the episode, and its variance."""
    if not (series.weights[during].any() and series.weights[usual].any()):
        return 0.0, np.inf
    gap = episode.sign * (series.level(during) - series.level(usual))
    return gap, series.variance(during) + series.variance(usual)


def _pooled(gaps: list[tuple[float, float]]) -> tuple[float, float]:
    precision = sum(1 / variance for _, variance in gaps)
    if not precision:
        return 0.0, np.inf
    return sum(gap / variance for gap, variance in gaps) / precision, 1 / precision
