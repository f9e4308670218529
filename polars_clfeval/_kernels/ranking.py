"""The sweep under every curve and ranking metric: counts as the threshold falls."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polars_clfeval._kernels.arrays import Array, Runs, blocks, changes, gather, in_threads
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.sorting import descending_order, sorted_by_class

# With segments smaller than this on average, one sort of all rows beats a loop over segments.
LOOPED_SEGMENT_ROWS = 1000


@dataclass(frozen=True)
class Steps:
    """The points where recall rises. Ranking metrics need no others.

    `tp` and `fp` count the rows at or above a score, and `tp_above` and `fp_above` leave out
    those tied with it. `positives` and `negatives` hold a value per segment.
    """

    segments: Runs
    tp: Array
    fp: Array
    tp_above: Array
    fp_above: Array
    positives: Array
    negatives: Array

    @cached_property
    def gained(self) -> Array:
        return np.asarray(self.tp - self.tp_above)

    def outline(self) -> "Sweep":
        """A sweep without thresholds, in which the negatives between two steps are one tie."""
        segments = Runs.of_lengths(2 * self.segments.lengths + 2)
        before = 2 * np.arange(len(self.tp)) + self.segments.spread(
            2 * np.arange(len(segments)) + 1
        )
        tp, fp = np.zeros((2, segments.offsets[-1]))
        tp[before], tp[before + 1], tp[segments.last] = self.tp_above, self.tp, self.positives
        fp[before], fp[before + 1], fp[segments.last] = self.fp_above, self.fp, self.negatives
        return Sweep(segments, np.empty(0), tp, fp, self.positives, self.negatives)


@dataclass(frozen=True)
class Sweep:
    """For each segment, a point where nothing is called positive, then one per distinct score."""

    segments: Runs
    threshold: Array
    tp: Array
    fp: Array
    positives: Array
    negatives: Array

    def counts(self) -> Counts:
        sides = [(self.positives, self.tp), (self.negatives, self.fp)]
        fn, tn = in_threads(lambda s: self.segments.spread(s[0]) - s[1], sides, len(self.tp))
        return Counts(self.tp, self.fp, fn, tn)

    def at(self, points: Array) -> "Sweep":
        return replace(
            self,
            segments=self.segments.among(points),
            threshold=self.threshold[points],
            tp=self.tp[points],
            fp=self.fp[points],
        )

    def cut_at(self, thresholds: Array) -> "Sweep":
        """The counts at each of the descending `thresholds`, compared in the scores' width."""
        cuts = thresholds.astype(self.threshold.dtype)
        points = [
            run.stop - 1 - self.threshold[run][:0:-1].searchsorted(cuts)
            for run in self.segments.slices()
        ]
        cut = self.at(np.array(points, np.int64).ravel())
        return replace(cut, threshold=np.tile(thresholds, len(points)))

    def steps(self) -> Steps:
        rises = self.tp[..., 1:] > self.tp[..., :-1]
        before = np.flatnonzero(rises.any(axis=0) if rises.ndim > 1 else rises)
        points = before + 1
        counts = [
            gather(values, where).astype(np.float64, copy=False)
            for where in (points, before)
            for values in (self.tp, self.fp)
        ]
        totals = [total.astype(np.float64) for total in (self.positives, self.negatives)]
        return Steps(self.segments.among(points), *counts, *totals)


@dataclass(frozen=True)
class Ranking:
    """Rows by segment and descending score. Each segment opens with a slot that holds no row."""

    segments: Runs
    score: Array
    is_positive: Array
    # Each slot's row number. Empty where the scores were sorted without their rows.
    order: Array

    @cached_property
    def ends(self) -> Array | None:
        """The last slot of each tie, or None where every slot is one."""
        closes = np.ones(len(self.score), bool)
        np.not_equal(self.score[1:], self.score[:-1], out=closes[:-1])
        closes[self.segments.first] = closes[self.segments.last] = True
        return None if closes.all() else np.flatnonzero(closes)

    def at_points(self, per_slot: Array) -> Array:
        return per_slot if self.ends is None else gather(per_slot, self.ends)

    def in_slots(self, per_row: Array) -> Array:
        return _in_slots(per_row, self.order, self.segments)

    def to_rows(self, for_positives: Array, for_negatives: Array) -> Array:
        """Give each row the value that its class has at its point of the sweep."""
        if self.ends is not None:
            tied = np.diff(self.ends, prepend=-1)
            for_positives, for_negatives = for_positives.repeat(tied), for_negatives.repeat(tied)
        n_rows = len(self.score) - len(self.segments)
        per_row = np.empty(n_rows + 1)

        def scatter(block: slice) -> None:
            values = np.where(self.is_positive[block], for_positives[block], for_negatives[block])
            per_row[self.order[block]] = values

        in_threads(scatter, blocks(len(self.score)), n_rows)
        return per_row[:-1]  # The opening slots have the row number -1.

    def sweep(self, mass: Array | None) -> Sweep:
        is_negative = ~self.is_positive
        is_negative[self.segments.first] = False
        mass = None if mass is None else self.in_slots(mass)
        tp, fp = in_threads(
            lambda side: self.segments.running_sum(side if mass is None else mass * side),
            [self.is_positive, is_negative],
            len(self.score),
        )
        last = self.segments.last
        return Sweep(
            self.segments if self.ends is None else self.segments.among(self.ends),
            threshold=self.at_points(self.score),
            tp=self.at_points(tp),
            fp=self.at_points(fp),
            positives=tp[..., last],
            negatives=fp[..., last],
        )


def ranking(obs: Observations, label: int) -> Ranking:
    """Rank the rows themselves, once for any number of weightings."""

    def rank() -> Ranking:
        order, score = descending_order(obs.scores[label], obs.segment, obs.n_segments)
        segments = Runs.of_lengths(obs.with_mass(None).total().astype(np.int64) + 1)
        return Ranking(segments, score, _in_slots(obs.truth == label, order, segments), order)

    return obs.layouts.get_or(("ranking", label), rank)


def sweep(obs: Observations, label: int) -> Sweep:
    if not _can_sort_scores_alone(obs, label):
        return ranking(obs, label).sweep(obs.mass)
    sides = _sorted_sides(obs, label)
    segments = Runs.of_lengths([1 + len(ones) + len(others) for ones, others in sides])
    score = np.empty(segments.offsets[-1], obs.scores[label].dtype)
    is_positive = np.zeros(len(score), bool)
    for run, (positives, negatives) in zip(segments.slices(), sides, strict=True):
        # Reversed views, so that ascending scores land in descending order.
        scores, flags = score[run][:0:-1], is_positive[run][:0:-1]
        slots = _search(negatives, positives) + np.arange(len(positives))
        flags[slots] = True
        scores[slots], scores[~flags] = positives, negatives
    score[segments.first] = np.inf
    return Ranking(segments, score, is_positive, order=np.empty(0, np.int64)).sweep(None)


def steps(obs: Observations, label: int) -> Steps:
    """The steps of the sweep, shared by all ranking metrics."""

    def find() -> Steps:
        if not _can_sort_scores_alone(obs, label):
            return sweep(obs, label).steps()
        sides = _sorted_sides(obs, label)
        each = [_steps_between(*pair) for pair in sides]
        positives, negatives = np.array([list(map(len, pair)) for pair in sides], np.float64).T
        del sides
        tp, fp, tp_above, fp_above = each[0] if len(each) == 1 else np.concatenate(each, axis=1)
        segments = Runs.of_lengths([counts.shape[1] for counts in each])
        return Steps(segments, tp, fp, tp_above, fp_above, positives, negatives)

    return obs.sums.get_or(("steps", label), find)


def _in_slots(per_row: Array, order: Array, segments: Runs) -> Array:
    if not per_row.shape[-1]:
        return np.zeros((*per_row.shape[:-1], len(order)), per_row.dtype)
    per_slot = gather(per_row, order)
    per_slot[..., segments.first] = 0
    return per_slot


def _can_sort_scores_alone(obs: Observations, label: int) -> bool:
    few_segments = obs.segment is None or len(obs) >= LOOPED_SEGMENT_ROWS * obs.n_segments > 0
    return obs.mass is None and few_segments and ("ranking", label) not in obs.layouts


def _sorted_sides(obs: Observations, label: int) -> list[tuple[Array, Array]]:
    return sorted_by_class(obs.scores[label], obs.truth == label, obs.segment, obs.n_segments)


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
