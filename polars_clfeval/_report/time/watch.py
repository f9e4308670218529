"""What a report watches over time: each model and the prevalence, in all rows and each segment."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.count_formulas import SELECTION_RATE
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._read.rows import Model
from polars_clfeval._report.findings import NOTABLE, search_alpha
from polars_clfeval._report.groups import GROUP, Groups, in_groups, in_segments
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.calendar import Calendar
from polars_clfeval._report.time.episodes import Search
from polars_clfeval._report.time.gaps import Gap
from polars_clfeval._report.time.places import Searched, placed
from polars_clfeval._report.time.series import Series
from polars_clfeval._report.time.shapes import Episode
from polars_clfeval._stats.intervals.bounds import critical_value
from polars_clfeval._stats.intervals.table import intervals

PREVALENCE = "prevalence"
# Series times periods. Past it, the worst and the largest segments are watched.
MAX_CELLS, LEAST_SEGMENTS = 150_000, 5
# The search has allowed for chance. Testing an episode again on its pooled rows guards against what
# single periods hide, such as the bias of a metric in few rows.
CONFIRMING_ALPHA = 0.01
# If less than this share of the rows lies outside the past episodes, none is left out.
LEAST_PRESENT = 0.2
RESAMPLES = 200


@dataclass(frozen=True, eq=False)
class Watched:
    """One metric of one model. The prevalence is the selection rate of the truth itself."""

    study: Study
    metric: Metric
    model: str | None

    @property
    def name(self) -> str:
        return PREVALENCE if self.model is None else self.metric.name

    @property
    def better(self) -> int:
        """The sign of a gain, or 0 where neither way is one."""
        return 0 if self.metric.greater_is_better is None else self.metric.direction()

    @property
    def resamples(self) -> int | None:
        return None if self.metric.has_influence else RESAMPLES

    def intervals(self, codes: pl.Series) -> pl.DataFrame:
        study = self.study.grouped(codes.alias(GROUP))
        options = replace(study.options, resamples=self.resamples)
        return in_groups(intervals(study.evaluation(study.pooled, self.metric), options))


@dataclass(frozen=True)
class Change:
    watched: Watched
    # Its number among those watched, or None for all rows.
    segment: int | None
    episode: Episode
    # The values over the rows of the usual periods, and of its own.
    old: float
    new: float

    @property
    def size(self) -> float:
        return abs(self.new - self.old)

    @property
    def direction(self) -> int:
        return self.episode.sign * (self.watched.better or 1)


@dataclass(frozen=True)
class Watch:
    study: Study
    periods: Groups
    gaps: list[Gap]

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar.from_keys(self.study.all_data[cast(Column, self.study.time).role])

    @property
    def keys(self) -> pl.Series:
        return self.periods.table["key"]

    def is_judged(self, subject: str | None = None) -> Array:
        """For each period, whether all rows, and those of that segment, are in no gap."""
        own = (gap.keys for gap in self.gaps if gap.subject in (None, subject))
        return ~self.keys.is_in(pl.concat([self.keys.clear(), *own]).implode()).to_numpy()

    @cached_property
    def watched(self) -> list[Watched]:
        study, first = self.study, self.study.primary_metric or self.study.metrics[0]
        metrics = [each for each in study.metrics if each is first or each.is_coverage]
        found = [
            Watched(study.of(model), each, model) for each in metrics for model in study.models
        ]
        if study.positive is not None and not study.rows.is_multilabel:
            found.append(Watched(_truth_as_model(study), SELECTION_RATE, None))
        return found

    @cached_property
    def segments(self) -> Groups | None:
        shown = self.study.segments
        if shown is None or shown.n_in_all < 2:
            return None
        room = max(MAX_CELLS // (len(self.watched) * max(len(self.keys), 1)), LEAST_SEGMENTS)
        is_as_shown = min(room, shown.n_in_all) == len(shown.table)
        return shown if is_as_shown else in_segments(self.study, self.study.segment_columns, room)

    @property
    def n_segments(self) -> int:
        return len(self.segments.table) if self.segments else 0

    @cached_property
    def courses(self) -> dict[Watched, pl.DataFrame]:
        """Values and bounds by `period` and `segment`, which is null for all rows."""
        found, n = {}, len(self.keys)
        for watched in self.watched:
            parts = [watched.intervals(self.periods.codes).with_columns(segment=None)]
            if self.segments:
                cells = watched.intervals(
                    self.segments.codes.cast(pl.Int64) * n + self.periods.codes
                )
                parts.append(cells.with_columns(segment=pl.col(GROUP) // n))
            both = pl.concat(parts, how="vertical_relaxed")
            found[watched] = both.select(
                "segment", "value", "low", "high", period=pl.col(GROUP) % n
            )
        return found

    @cached_property
    def changes(self) -> list[Change]:
        """All series share one allowance for chance."""
        if len(self.keys) < 2:
            return []
        alpha = search_alpha(self.study.level) / (len(self.watched) * (1 + self.n_segments))
        search = Search(alpha, *self.calendar.cycles(self.keys))
        found: list[Change] = []
        with np.errstate(all="ignore"):
            for watched in self.watched:
                whole, *segments = (
                    Searched(*search.episodes(each, watched.better))
                    for each in self.series[watched]
                )
                for segment, episode in placed(whole, segments, search.price):
                    if episode.lasts and segment is not None and self._is_retired(segment):
                        episode = replace(episode, lasts=False, ending="no rows")
                    found += self._confirmed(watched, segment, episode)
        return found

    def _is_retired(self, segment: int) -> bool:
        """Whether its rows have stayed away for far longer than they ever did before."""
        segments = cast(Groups, self.segments)
        if any(g.lasts and g.subject == segments.table["subject"][segment] for g in self.gaps):
            return False
        seen = self.periods.codes.filter(segments.codes == segment).drop_nulls().unique().sort()
        since = self.is_judged()[seen[-1] + 1 :].sum()
        return bool(since > max(self.calendar.cycle_length, 3 * np.diff(seen).max(initial=1)))

    def n_judged(self, watched: Watched) -> int:
        """How many periods have a value of all rows to judge."""
        return len(self.series[watched][0].known)

    def undefined_since(self, watched: Watched) -> Any:
        """The first of the latest periods, if these have no value although they have the rows."""
        known = self.series[watched][0].known
        if len(known) < 2:
            return None
        later = np.flatnonzero(self.is_judged())
        later = later[later > known[-1]]
        # One may have only begun, and a rare class leaves some out now and then.
        is_unusual = len(later) > max(3 * (np.diff(known).max() - 1), 1)
        return self.keys[int(later[0])] if is_unusual else None

    @cached_property
    def series(self) -> dict[Watched, list[Series]]:
        """That of all rows, and then each segment's."""
        subjects = [None, *(self.segments.table["subject"] if self.segments else [])]
        is_judged = np.array([self.is_judged(subject) for subject in subjects])
        z, found = float(critical_value((1 + self.study.level) / 2)), {}
        for watched, course in self.courses.items():
            # Its axes are (value or bound, series, period).
            cells = np.full((3, *is_judged.shape), np.nan)
            place = course["segment"].cast(pl.Int64).fill_null(-1).to_numpy() + 1
            period = course["period"].to_numpy()
            cells[:, place, period] = course["value", "low", "high"].to_numpy().T
            cells[0, ~is_judged] = np.nan
            with np.errstate(all="ignore"):
                found[watched] = [
                    Series.from_bounds(value, low, high, z, watched.metric.range)
                    for value, low, high in zip(*cells, strict=True)
                ]
        return found

    def _confirmed(
        self, watched: Watched, segment: int | None, episode: Episode
    ) -> Iterator[Change]:
        sides = self.sides(episode.usual, episode.during, segment)
        for row in watched.study.grouped(sides).compare_groups(watched.metric).to_dicts():
            is_sure = row["p_value"] is not None and row["p_value"] < CONFIRMING_ALPHA
            if is_sure and episode.sign * row["difference"] >= NOTABLE * abs(row["baseline_value"]):
                yield Change(watched, segment, episode, row["baseline_value"], row["value"])

    def sides(self, usual: Array, during: Array, segment: int | None = None) -> pl.Series:
        """For each row: 0 in the usual periods, 1 in the others, or null."""
        side = dict.fromkeys(usual.tolist(), 0) | dict.fromkeys(during.tolist(), 1)
        sides = self.periods.codes.replace_strict(side, default=None, return_dtype=pl.Int8)
        if segment is None:
            return sides
        return sides.set(cast(Groups, self.segments).codes.ne_missing(segment), None)

    @cached_property
    def present(self) -> Study:
        return self.without_the_past()

    def without_the_past(self, *spans: tuple[Any, Any]) -> Study:
        """Without the rows of episodes that have ended, from before a gain, or in the `spans`."""
        time = self.study.data[cast(Column, self.study.time).role]
        is_past = pl.repeat(False, len(time), eager=True)
        for start, end in spans:
            is_past |= time.is_between(start, end).fill_null(False)
        for change in self.changes:
            episode, is_gain = change.episode, change.direction > 0 and change.watched.better
            if episode.is_over or (is_gain and episode.shape == "step"):
                periods = episode.periods if episode.is_over else episode.usual
                is_past |= self.sides(periods[:0], periods, change.segment).is_not_null()
        if not is_past.any() or (~is_past).sum() < LEAST_PRESENT * len(is_past):
            return self.study
        data = self.study.data.filter(~is_past)
        return replace(self.study, data=data, caveat=", leaving out the episodes that are over")


def _truth_as_model(study: Study) -> Study:
    truth = study.rows.truth
    pred = replace(Column.made("truth as pred", truth.dtype), name=truth.name)
    unused: dict[str, Any] = dict.fromkeys(["threshold", "refusals"])
    rows = replace(study.rows, models=[Model(PREVALENCE, pred)], positive=study.positive, **unused)
    data = study.data.with_columns(truth.value.alias(pred.role))
    return replace(study, rows=rows, data=data, average="binary", average_over=None)
