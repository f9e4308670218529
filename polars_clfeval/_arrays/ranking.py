"""The ranking kernel, for areas and their uncertainty: one sort serves any number of masses.

Arrays run over all segments end to end, and a leading axis holds resamples. `positives` and
`negatives` have a value per segment.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.predictions import OneLabel
from polars_clfeval._arrays.runs import THREADED_ROWS, Runs, blocks, changes, gather, in_threads
from polars_clfeval._arrays.sorting import descending_order, sorted_by_class
from polars_clfeval._numbers import Array, Counts, Numbers
from polars_clfeval._threads import large_engine

# With segments smaller than this on average, one sort of all rows beats a loop over segments.
LOOPED_SEGMENT_ROWS = 1000
# Up to this many combinations of segment and score, merging equal rows beats sorting them.
MERGED_SCORES = 2000


@dataclass(frozen=True)
class Steps:
    """The points where recall rises. Ranking metrics need no others.

    `tp` and `fp` count the rows at or above a score, and `tp_above` and `fp_above` leave out
    those tied with it. The formulas read a curve's expressions from the same fields.
    """

    segments: Any
    tp: Numbers
    fp: Numbers
    tp_above: Numbers
    fp_above: Numbers
    positives: Numbers
    negatives: Numbers
    # Whether the counts may be so large or small that their products leave the floats.
    is_weighted: bool = True

    @cached_property
    def gained(self) -> Numbers:
        return self.tp - self.tp_above

    def outline(self) -> "RunningCounts":
        """The counts if the negatives between two steps were one tie."""
        segments = Runs.from_lengths(2 * self.segments.lengths + 2)
        before = 2 * np.arange(len(self.tp)) + self.segments.spread(
            2 * np.arange(len(segments)) + 1
        )
        tp, fp = np.zeros((2, segments.offsets[-1]))
        tp[before], tp[before + 1], tp[segments.last] = self.tp_above, self.tp, self.positives
        fp[before], fp[before + 1], fp[segments.last] = self.fp_above, self.fp, self.negatives
        return RunningCounts(segments, tp, fp, self.positives, self.negatives)


@dataclass(frozen=True)
class RunningCounts:
    """For each segment, a point that predicts no positive, then one per distinct score."""

    segments: Runs
    tp: Array
    fp: Array
    positives: Array
    negatives: Array

    @cached_property
    def counts(self) -> Counts:
        tp, fp = self.tp.astype(np.float64, copy=False), self.fp.astype(np.float64, copy=False)
        spread = self.segments.spread
        return Counts(tp, fp, spread(self.positives) - tp, spread(self.negatives) - fp)

    def steps(self) -> Steps:
        rises = self.tp[..., 1:] > self.tp[..., :-1]
        before = np.flatnonzero(rises.any(axis=0) if rises.ndim > 1 else rises)
        points = before + 1
        tp, fp, tp_above, fp_above = (
            gather(values, where).astype(np.float64, copy=False)
            for where in (points, before)
            for values in (self.tp, self.fp)
        )
        positives, negatives = self.positives.astype(np.float64), self.negatives.astype(np.float64)
        return Steps(self.segments.among(points), tp, fp, tp_above, fp_above, positives, negatives)


@dataclass(frozen=True)
class Ranking:
    """Rows by segment and descending score. A segment opens with a position that holds no row."""

    segments: Runs
    score: Array
    is_positive: Array
    # Each position's row number.
    order: Array

    @cached_property
    def ends(self) -> Array | None:
        """The last position of each tie, or None where every position is one."""
        closes = np.ones(len(self.score), bool)
        np.not_equal(self.score[1:], self.score[:-1], out=closes[:-1])
        closes[self.segments.first] = closes[self.segments.last] = True
        return None if closes.all() else np.flatnonzero(closes)

    @property
    def points(self) -> Runs:
        """Each segment's points: its opening, and the end of each tie."""
        return self.segments if self.ends is None else self.segments.among(self.ends)

    def at_points(self, per_position: Array) -> Array:
        return per_position if self.ends is None else gather(per_position, self.ends)

    def in_order(self, per_row: Array) -> Array:
        return _in_order(per_row, self.order, self.segments)

    def to_rows(self, for_positives: Array, for_negatives: Array) -> Array:
        """Give each row the value that its class has at its point."""
        if self.ends is not None:
            tied = np.diff(self.ends, prepend=-1)
            for_positives, for_negatives = for_positives.repeat(tied), for_negatives.repeat(tied)
        n_rows = len(self.score) - len(self.segments)
        per_row = np.empty(n_rows + 1)

        def scatter(block: slice) -> None:
            values = np.where(self.is_positive[block], for_positives[block], for_negatives[block])
            per_row[self.order[block]] = values

        in_threads(scatter, blocks(len(self.score)), n_rows)
        return per_row[:-1]  # The opening positions have the row number -1.

    def accumulate(self, total_weight: Array | None) -> RunningCounts:
        if total_weight is None:
            sides = [self.is_positive, ~self.is_positive]
            sides[1][self.segments.first] = False
        else:
            in_order = self.in_order(total_weight)
            of_positives = in_order * self.is_positive
            sides = [of_positives, np.subtract(in_order, of_positives, out=in_order)]
        tp, fp = in_threads(self.segments.running_sum, sides, len(self.score))
        last = self.segments.last
        return RunningCounts(
            self.points,
            tp=self.at_points(tp),
            fp=self.at_points(fp),
            positives=tp[..., last],
            negatives=fp[..., last],
        )


def ranking(obs: Observations, label: int) -> Ranking:
    """Rank the rows themselves, once for any number of weightings."""

    def rank() -> Ranking:
        order, score = descending_order(obs.scores[label], obs.segment, obs.n_segments)
        segments = Runs.from_lengths(obs.reweighted(None).total().astype(np.int64) + 1)
        return Ranking(segments, score, _in_order(obs.is_true(label), order, segments), order)

    return obs.layouts.get_or(("ranking", label), rank)


def steps(obs: Observations, label: int) -> Steps:
    """The steps that all ranking metrics share, by the quickest of three routes."""

    def find() -> Steps:
        if ("ranking", label) not in obs.layouts and _is_heavily_tied(obs, label):
            merged = _merged(obs, label)
            return ranking(merged, 1).accumulate(merged.total_weight).steps()
        if not _can_sort_scores_alone(obs, label):
            return ranking(obs, label).accumulate(obs.total_weight).steps()
        sides = sorted_by_class(obs.scores[label], obs.is_true(label), obs.segment, obs.n_segments)
        each = [_steps_between(*pair) for pair in sides]
        positives, negatives = np.array([list(map(len, pair)) for pair in sides], np.float64).T
        del sides
        tp, fp, tp_above, fp_above = each[0] if len(each) == 1 else np.concatenate(each, axis=1)
        segments = Runs.from_lengths([counts.shape[1] for counts in each])
        return Steps(segments, tp, fp, tp_above, fp_above, positives, negatives)

    return obs.sums.get_or(("steps", label), find)


def _in_order(per_row: Array, order: Array, segments: Runs) -> Array:
    if not per_row.shape[-1]:
        return np.zeros((*per_row.shape[:-1], len(order)), per_row.dtype)
    per_position = gather(per_row, order)
    per_position[..., segments.first] = 0
    return per_position


def _can_sort_scores_alone(obs: Observations, label: int) -> bool:
    few_segments = obs.segment is None or len(obs) >= LOOPED_SEGMENT_ROWS * obs.n_segments > 0
    return obs.total_weight is None and few_segments and ("ranking", label) not in obs.layouts


def _is_heavily_tied(obs: Observations, label: int) -> bool:
    if len(obs) < THREADED_ROWS or (obs.total_weight is not None and obs.total_weight.ndim > 1):
        return False
    sampled = obs.scores[label][:: len(obs) // (4 * MERGED_SCORES)]
    return len(np.unique(sampled)) * obs.n_segments <= MERGED_SCORES


def _merged(obs: Observations, label: int) -> Observations:
    """A row per segment, score and side, with the weight of all that it stands for."""
    given = {
        "score": obs.scores[label],
        "truth": obs.is_true(label),
        "segment": obs.segment,
        "weight": obs.total_weight,
    }
    rows = pl.LazyFrame({name: values for name, values in given.items() if values is not None})
    keys = ["score"] if obs.segment is None else ["score", "segment"]
    is_positive = pl.col("truth")
    if obs.total_weight is None:
        sums = [pl.len() - is_positive.sum(), is_positive.sum()]
    else:
        sums = [(pl.col("weight") * side).sum() for side in (~is_positive, is_positive)]
    merged = rows.group_by(keys).agg(negatives=sums[0], positives=sums[1])
    ties = merged.collect(engine=large_engine())
    return Observations(
        n_rows=2 * len(ties),
        classes=pl.Series([False, True]),
        positive=1,
        predictions=OneLabel(np.repeat([0, 1], len(ties))),
        scores={1: np.tile(ties["score"], 2)},
        n_segments=obs.n_segments,
        segment=None if obs.segment is None else np.tile(ties["segment"], 2),
        total_weight=np.concatenate([ties["negatives"], ties["positives"]], dtype=np.float64),
    )


def _search(ascending: Array, values: Array) -> Array:
    """`searchsorted` for ascending values: each block needs only a stretch that fits the cache."""

    def search(block: slice) -> Array:
        start, stop = ascending.searchsorted(values[[block.start, block.stop - 1]])
        return np.asarray(start + ascending[start:stop].searchsorted(values[block]))

    if len(values) <= 1 << 13:
        return ascending.searchsorted(values)
    return np.concatenate(in_threads(search, blocks(len(values), 1 << 13), len(values)))


def _steps_between(positives: Array, negatives: Array) -> Array:
    """Rows of tp, fp, tp_above and fp_above, from each class's ascending scores."""
    first = np.flatnonzero(changes(positives))
    scores = positives[first]
    below = _search(negatives, scores)
    counts = np.zeros((4, len(first)))
    counts[0] = len(positives) - first
    counts[1] = counts[3] = len(negatives) - below
    counts[2, :-1] = counts[0, 1:]
    if len(negatives):
        tied = negatives.take(below, mode="clip") == scores
        counts[3, tied] = len(negatives) - negatives.searchsorted(scores[tied], "right")
    return counts[:, ::-1]
