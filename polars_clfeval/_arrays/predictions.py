"""What is true of each row and what a model predicts, in forms that answer the same questions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from polars_clfeval._arrays.runs import Runs, compact, group_sum, taken
from polars_clfeval._numbers import Array, Counts

if TYPE_CHECKING:
    from polars_clfeval._arrays.observations import WeightedRows


@dataclass(frozen=True)
class Pairs:
    """Combinations of segment and class, in that order, and where the rows' labels lie in them."""

    segments: Runs
    # The pair of each true label and of each predicted one.
    truth: Array
    pred: Array
    # Each pair's number among all combinations, or None where all are here.
    used: Array | None = None

    def __len__(self) -> int:
        return int(self.segments.offsets[-1])

    def classes(self, n_classes: int) -> Array:
        """Each pair's class."""
        return (np.arange(len(self)) if self.used is None else self.used) % n_classes


class Predictions(ABC):
    """Classes are numbers from 0. Counts are one-vs-rest, under the weights of `rows`."""

    has_one_true_class: ClassVar[bool] = True
    has_one_prediction: ClassVar[bool] = True

    @abstractmethod
    def is_true(self, label: int) -> Array: ...

    @abstractmethod
    def is_predicted(self, label: int) -> Array: ...

    @abstractmethod
    def is_right(self) -> Array:
        """Which rows are predicted wholly right."""

    @abstractmethod
    def true_classes(self) -> tuple[Array | slice, Array]:
        """Each true class of each row: the rows, and the classes."""

    @abstractmethod
    def take(self, rows: Array) -> Self: ...

    @abstractmethod
    def row_keys(self) -> list[Array]:
        """Arrays with a value per row, in all of which only equal rows agree."""

    @abstractmethod
    def every_pair(self, rows: WeightedRows, n_classes: int) -> Pairs: ...

    @abstractmethod
    def pairs_in_use(self, every: Pairs) -> Pairs:
        """Without the pairs that no label needs."""

    @abstractmethod
    def pair_counts(self, rows: WeightedRows, pairs: Pairs) -> Counts:
        """With the axes (..., pair)."""

    @abstractmethod
    def influence(self, pairs: Pairs, gradient: Counts) -> Array:
        """A value per row: the sum of `gradient`, which has one per pair, over the counts that the
        row is in. The row's true negatives are left out.
        """

    @abstractmethod
    def finding(self, is_chosen: Array, n_classes: int) -> Predictions:
        """The same truth, with just the chosen rows found, so that recall is their share."""

    def without_predictions(self) -> Predictions:
        """The truth alone, where that makes more rows equal."""
        return self

    def outcomes(self, label: int) -> Array:
        """Which of tp, fp, fn and tn, from 0 to 3, each row is for a class."""
        is_true, is_predicted = self.is_true(label), self.is_predicted(label)
        return np.asarray((~is_predicted).view(np.int8) * np.int8(2) + ~is_true)

    def class_counts(self, rows: WeightedRows, classes: Array, n_classes: int) -> Counts:
        """With the axes (..., segment, class)."""
        if len(classes) == 1:
            return self._class_by_class(rows, classes)
        counts = self.pair_counts(rows, self.every_pair(rows, n_classes))
        shape = (rows.n_segments, n_classes)
        return counts.each(lambda count: count.reshape(*count.shape[:-1], *shape)[..., classes])

    def _class_by_class(self, rows: WeightedRows, classes: Array) -> Counts:
        def count(label: int) -> Array:
            outcomes = rows.within_segment(self.outcomes(label), 4)
            return group_sum(outcomes, 4 * rows.n_segments, rows.total_weight)

        sums = np.stack([count(label) for label in classes.tolist()], axis=-1)
        return Counts(*(sums[..., outcome::4, :] for outcome in range(4)))


@dataclass(frozen=True)
class OneLabel(Predictions):
    """One true class a row, and one predicted class unless only scores were read."""

    truth: Array
    pred: Array | None = None

    def is_true(self, label: int) -> Array:
        return np.asarray(self.truth == label)

    def is_predicted(self, label: int) -> Array:
        return np.zeros(len(self.truth), bool) if self.pred is None else self.pred == label

    def is_right(self) -> Array:
        return np.asarray(self.truth == self.pred)

    def true_classes(self) -> tuple[Array | slice, Array]:
        return slice(None), self.truth

    def take(self, rows: Array) -> Self:
        return replace(self, truth=self.truth[rows], pred=taken(self.pred, rows))

    def row_keys(self) -> list[Array]:
        return [self.truth] if self.pred is None else [self.truth, self.pred]

    def finding(self, is_chosen: Array, n_classes: int) -> Predictions:
        return ThresholdPerClass(self.truth, predicted=dict.fromkeys(range(n_classes), is_chosen))

    def without_predictions(self) -> Predictions:
        return OneLabel(self.truth)

    def every_pair(self, rows: WeightedRows, n_classes: int) -> Pairs:
        truth = rows.within_segment(self.truth, n_classes)
        pred = truth if self.pred is None else rows.within_segment(self.pred, n_classes)
        return Pairs(Runs(np.arange(rows.n_segments + 1) * n_classes), truth, pred)

    def pairs_in_use(self, every: Pairs) -> Pairs:
        used, position = compact(np.concatenate([every.truth, every.pred]), len(every))
        truth, pred = np.split(position, 2)
        return Pairs(every.segments.among(used), truth, pred, used)

    def class_counts(self, rows: WeightedRows, classes: Array, n_classes: int) -> Counts:
        if n_classes != 2 or len(classes) == 1:
            return super().class_counts(rows, classes, n_classes)
        first = self._class_by_class(rows, np.array([0]))
        both = zip(first, first.mirrored(), strict=True)
        return Counts(*(np.concatenate(count, axis=-1)[..., classes] for count in both))

    def pair_counts(self, rows: WeightedRows, pairs: Pairs) -> Counts:
        segments, is_wrong = pairs.segments, pairs.truth != pairs.pred

        def right_and_wrong(pair: Array, weight: Array | None) -> tuple[Array, Array]:
            sums = group_sum(
                np.multiply(pair, 2, dtype=np.int64) + is_wrong, 2 * len(pairs), weight
            )
            return sums[..., 0::2], sums[..., 1::2]

        def count(weight: Array | None) -> Counts:
            tp, fn = right_and_wrong(pairs.truth, weight)
            _, fp = right_and_wrong(pairs.pred, weight)
            return Counts(tp, fp, fn, segments.spread(segments.sum(tp + fn)) - (tp + fn) - fp)

        return without_residue(count, rows.total_weight)

    def influence(self, pairs: Pairs, gradient: Counts) -> Array:
        if_wrong = gradient.fn[pairs.truth] + gradient.fp[pairs.pred]
        return np.asarray(np.where(pairs.truth == pairs.pred, gradient.tp[pairs.truth], if_wrong))


@dataclass(frozen=True)
class ThresholdPerClass(OneLabel):
    """One true class a row. Each class has a threshold, so a row is predicted several or none."""

    predicted: dict[int, Array] = field(default_factory=dict)
    has_one_prediction: ClassVar[bool] = False

    def is_predicted(self, label: int) -> Array:
        return self.predicted.get(label, np.zeros(len(self.truth), bool))

    def take(self, rows: Array) -> Self:
        predicted = {label: each[rows] for label, each in self.predicted.items()}
        return replace(self, truth=self.truth[rows], predicted=predicted)

    def row_keys(self) -> list[Array]:
        return [self.truth, *self.predicted.values()]

    def pairs_in_use(self, every: Pairs) -> Pairs:
        return every

    def class_counts(self, rows: WeightedRows, classes: Array, n_classes: int) -> Counts:
        return self._class_by_class(rows, classes)

    def pair_counts(self, rows: WeightedRows, pairs: Pairs) -> Counts:
        counts = self._class_by_class(rows, np.arange(len(pairs) // max(rows.n_segments, 1)))
        return counts.each(lambda count: count.reshape(*count.shape[:-2], -1))

    def influence(self, pairs: Pairs, gradient: Counts) -> Array:
        first_pair, by_outcome = pairs.truth - self.truth, np.array(gradient)
        classes = range(int(pairs.segments.lengths.max(initial=0)))
        return np.asarray(sum(by_outcome[self.outcomes(c), first_pair + c] for c in classes))


def without_residue(count: Callable[[Array | None], Counts], weight: Array | None) -> Counts:
    """Subtracting weights leaves a residue, of either sign, where no row is a true negative."""
    counts = count(weight)
    if weight is None:
        return counts
    has_rows = count((weight > 0).astype(np.float64)).tn > 0
    return counts._replace(tn=np.where(has_rows, np.maximum(counts.tn, 0.0), 0.0))
