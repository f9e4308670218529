"""True and false positives and negatives per segment and class, under any number of masses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from polars_clfeval._kernels.arrays import Array, Numbers, Runs, compact, group_sum
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.tags import FN, FP, TP, Tags


class Counts(NamedTuple):
    tp: Numbers
    fp: Numbers
    fn: Numbers
    tn: Numbers

    @property
    def positives(self) -> Numbers:
        return self.tp + self.fn

    @property
    def negatives(self) -> Numbers:
        return self.fp + self.tn

    @property
    def called(self) -> Numbers:
        return self.tp + self.fp

    @property
    def not_called(self) -> Numbers:
        return self.fn + self.tn

    @property
    def total(self) -> Numbers:
        return self.positives + self.negatives

    def mirrored(self) -> "Counts":
        """The same table as the other class sees it."""
        return Counts(self.tn, self.fn, self.fp, self.tp)

    def each(self, change: Callable[[Numbers], Numbers]) -> "Counts":
        return Counts(*map(change, self))


@dataclass(frozen=True)
class Pairs:
    """Combinations of segment and class, in that order, and each row's true and predicted one.

    Where rows hold several labels, `truth` and `pred` are both each tag's.
    """

    segments: Runs
    truth: Array
    pred: Array
    # Each pair's number among all combinations, or None where all are here.
    used: Array | None = None

    def classes(self, n_classes: int) -> Array:
        """Each pair's class."""
        return (
            np.arange(self.segments.offsets[-1]) if self.used is None else self.used
        ) % n_classes


def cell_of_rows(obs: Observations, label: int) -> Array:
    """Which of tp, fp, fn and tn, from 0 to 3, each row adds to."""
    is_true, is_called = obs.is_true(label), obs.is_called(label)
    return np.asarray((~is_called).view(np.int8) * np.int8(2) + ~is_true)


def class_counts(obs: Observations, classes: Array) -> Counts:
    """One-vs-rest counts with the axes (segment, class)."""

    def count() -> Counts:
        if len(classes) == 1 or obs.called:
            each = [_count_one_class(obs, label) for label in classes.tolist()]
            return Counts(*(np.stack(cells, axis=-1) for cells in zip(*each, strict=True)))
        if obs.n_classes == 2 and not obs.tags:
            first = _count_one_class(obs, 0)
            both = zip(first, first.mirrored(), strict=True)
            return Counts(*(np.stack(cells, axis=-1)[..., classes] for cells in both))
        shape = (obs.n_segments, obs.n_classes)
        counts = _count_pairs(obs, _every_pair(obs))
        return counts.each(lambda cells: cells.reshape(*cells.shape[:-1], *shape)[..., classes])

    return obs.sums.get_or(("class counts", classes.tobytes()), count)


def pairs_in_use(obs: Observations) -> Pairs:
    """Only the pairs that occur, since an average needs no table of all segments by all classes."""

    def find() -> Pairs:
        every, span = _every_pair(obs), obs.n_segments * obs.n_classes
        if obs.called or span <= len(obs):
            return every
        if obs.tags:  # A segment without a tag still needs a pair, to hold its true negatives.
            used, position = compact(np.concatenate([every.truth, every.segments.first]), span)
            of_tags = position[: len(every.truth)]
            return Pairs(every.segments.among(used), of_tags, of_tags, used)
        used, position = compact(np.concatenate([every.truth, every.pred]), span)
        return Pairs(every.segments.among(used), position[: len(obs)], position[len(obs) :], used)

    return obs.layouts.get_or("pairs", find)


def pair_counts(obs: Observations) -> Counts:
    """One-vs-rest counts along `pairs_in_use`."""

    def count() -> Counts:
        if not obs.called:
            return _count_pairs(obs, pairs_in_use(obs))
        counts = class_counts(obs, np.arange(obs.n_classes))
        return counts.each(lambda cells: cells.reshape(*cells.shape[:-2], -1))

    return obs.sums.get_or("pair counts", count)


def pair_support(obs: Observations) -> Array:
    """The mass of each true class along `pairs_in_use`."""

    def count() -> Array:
        if obs.tags:
            return np.asarray(pair_counts(obs).positives)
        pairs = pairs_in_use(obs)
        return group_sum(pairs.truth, int(pairs.segments.offsets[-1]), obs.mass)

    return obs.sums.get_or("pair support", count)


def class_support(obs: Observations) -> Array:
    """The mass of each true class, with the axes (segment, class)."""

    def count() -> Array:
        rows, classes = true_classes(obs)
        mass = None if obs.mass is None else obs.mass[..., rows]
        support = group_sum(_pair_of(obs, rows, classes), obs.n_segments * obs.n_classes, mass)
        return support.reshape(*support.shape[:-1], obs.n_segments, obs.n_classes)

    return obs.sums.get_or("support", count)


def own_support(obs: Observations, classes: Array) -> Array:
    """`class_support` of some classes. The positive one may lie past the last, if no row has it."""
    return np.pad(class_support(obs), ((0, 0), (0, 1)))[:, classes]


def classes_present(obs: Observations) -> Array:
    """How many classes each segment's truth holds."""
    if obs.tags:
        return pairs_in_use(obs).segments.sum(1.0 * (pair_support(obs) > 0))
    used, _ = compact(_pair_of(obs, *true_classes(obs)), obs.n_segments * obs.n_classes)
    return np.bincount(used // max(obs.n_classes, 1), minlength=obs.n_segments)


def true_classes(obs: Observations) -> tuple[Array | slice, Array]:
    """Each true class of each row: the rows, and the classes."""
    if not obs.tags:
        return slice(None), obs.truth
    is_true = obs.tags.cell != FP
    return obs.tags.row[is_true], obs.tags.label[is_true]


def row_counts(obs: Observations) -> Counts:
    """Each row's own table over all labels."""
    tp, fp, fn = cast(Tags, obs.tags).per_row
    return Counts(tp, fp, fn, obs.n_classes - tp - fp - fn)


def _pair_of(obs: Observations, rows: Array | slice, classes: Array) -> Array:
    if obs.segment is None:
        return classes
    return np.asarray(np.multiply(obs.segment[rows], obs.n_classes, dtype=np.int64) + classes)


def _count_one_class(obs: Observations, label: int) -> Counts:
    cells = obs.within_segment(cell_of_rows(obs, label), 4)
    sums = group_sum(cells, 4 * obs.n_segments, obs.mass)
    return Counts(*(sums[..., cell::4] for cell in range(4)))


def _every_pair(obs: Observations) -> Pairs:
    rows, classes = (obs.tags.row, obs.tags.label) if obs.tags else true_classes(obs)
    truth = _pair_of(obs, rows, classes)
    pred = truth if obs.pred is None else obs.within_segment(obs.pred, obs.n_classes)
    return Pairs(Runs(np.arange(obs.n_segments + 1) * obs.n_classes), truth, pred)


def _count_pairs(obs: Observations, pairs: Pairs) -> Counts:
    segments, wrong = pairs.segments, pairs.truth != pairs.pred
    n_pairs = int(segments.offsets[-1])

    def right_and_wrong(pair: Array, mass: Array | None) -> tuple[Array, Array]:
        sums = group_sum(np.multiply(pair, 2, dtype=np.int64) + wrong, 2 * n_pairs, mass)
        return sums[..., 0::2], sums[..., 1::2]

    def count(mass: Array | None) -> Counts:
        if obs.tags:
            cells = np.multiply(pairs.truth, 3, dtype=np.int64) + obs.tags.cell
            sums = group_sum(cells, 3 * n_pairs, None if mass is None else mass[..., obs.tags.row])
            tp, fp, fn = (sums[..., cell::3] for cell in (TP, FP, FN))
            return Counts(tp, fp, fn, segments.spread(obs.with_mass(mass).total()) - tp - fp - fn)
        tp, fn = right_and_wrong(pairs.truth, mass)
        _, fp = right_and_wrong(pairs.pred, mass)
        return Counts(tp, fp, fn, segments.spread(segments.sum(tp + fn)) - (tp + fn) - fp)

    counts = count(obs.mass)
    if obs.mass is None:
        return counts
    # Subtracting weights leaves a residue, of either sign, where no row is a true negative.
    has_rows = count((obs.mass > 0).astype(np.float64)).tn > 0
    return counts._replace(tn=np.where(has_rows, np.maximum(counts.tn, 0.0), 0.0))
