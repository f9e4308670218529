"""The normal form: one model's checked rows, as arrays free of names and dtypes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from polars_clfeval._kernels.arrays import Array, Runs, group_sum
from polars_clfeval._kernels.tags import FN, FP, Tags

Value = TypeVar("Value")
_PER_ROW: tuple[str, ...] = ("truth", "pred", "top_class", "confidence", "truth_rank")
_PER_ROW += ("segment", "weight", "count", "mass", "cluster")


class Memo(dict[Hashable, Any]):
    def get_or(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self:
            self[key] = make()
        return cast(Value, self[key])


@dataclass(frozen=True, eq=False)
class Observations:
    """Classes are positions in `classes`. An array that is None stands for its neutral value."""

    classes: pl.Series
    positive: int | None
    truth: Array
    pred: Array | None = None
    # Each class's place on a scale that has other steps too, where an Enum of `pred` gives one.
    places: Array | None = None
    # In place of `pred` where each class has a threshold, so a row may be called several or none.
    called: dict[int, Array] = field(default_factory=dict)
    # In place of `truth`, which is then 0, and of the predictions, where rows hold several labels.
    tags: Tags | None = None
    # The classes that have a score, in the order given, and those scores unless the rows are cells.
    scored: list[int] = field(default_factory=list)
    scores: dict[int, Array] = field(default_factory=dict)
    # Where `scores` cannot tell them: the likeliest class and its score, and how many scores beat
    # and tie the true class's, with the axes (2, row).
    top_class: Array | None = None
    confidence: Array | None = None
    truth_rank: Array | None = None
    n_segments: int = 1
    segment: Array | None = None
    weight: Array | None = None
    count: Array | None = None
    # What a row adds to a total: weight times count. Under the bootstrap, a row of it per resample.
    mass: Array | None = None
    cluster: Array | None = None
    # Work that holds for any mass, such as a sort, and work that holds for this one.
    layouts: Memo = field(default_factory=Memo)
    sums: Memo = field(default_factory=Memo)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and equally weighted, as textbook formulas assume."""
        return self.weight is None and self.cluster is None

    def is_true(self, label: int) -> Array:
        """Which rows are of a class."""
        return self.tags.rows_with(label, but=FP) if self.tags else np.asarray(self.truth == label)

    def is_called(self, label: int) -> Array:
        if self.pred is not None:
            return np.asarray(self.pred == label)
        if self.tags and not self.called:
            return self.tags.rows_with(label, but=FN)
        return self.called.get(label, np.zeros(len(self), bool))

    def is_right(self) -> Array:
        if self.tags:
            return np.asarray(self.tags.per_row[FP] + self.tags.per_row[FN] == 0)
        return np.asarray(self.truth == self.pred)

    def changed(self, **changes: Any) -> "Observations":
        return replace(self, **changes, layouts=Memo(), sums=Memo())

    def with_mass(self, mass: Array | None) -> "Observations":
        return self if mass is self.mass else replace(self, mass=mass, sums=Memo())

    def unweighted(self) -> "Observations":
        """These rows, with totals that count them."""
        if self.weight is None:
            return self
        return self.sums.get_or("unweighted", lambda: self.with_mass(self.count))

    def squared(self) -> "Observations":
        """These rows, with totals of their squared weights."""
        if self.weight is None:
            return self
        return self.sums.get_or("squared", lambda: self.with_mass(self.weigh(self.weight)))

    def as_probabilities(self) -> "Observations":
        """With the scores held within [0, 1], which rounding may have left. Ranks use the given."""

        def clip() -> Observations | None:
            given = [*self.scores.values(), *([] if self.confidence is None else [self.confidence])]
            if all(each.min(initial=0) >= 0 and each.max(initial=1) <= 1 for each in given):
                return None
            return self.changed(
                scores={label: score.clip(0, 1) for label, score in self.scores.items()},
                confidence=None if self.confidence is None else self.confidence.clip(0, 1),
            )

        clipped = self.layouts.get_or("probabilities", clip)
        if clipped is None:
            return self
        return self.sums.get_or("probabilities", lambda: clipped.with_mass(self.mass))

    def take(self, rows: Array) -> "Observations":
        changes: dict[str, Any] = {
            name: values[..., rows]
            for name in _PER_ROW
            if (values := getattr(self, name)) is not None
        }
        return self.changed(
            called={label: called[rows] for label, called in self.called.items()},
            scores={label: score[rows] for label, score in self.scores.items()},
            tags=self.tags and self.tags.take(rows),
            **changes,
        )

    def grouped(self, segment: Array | None, n_segments: int = 1) -> "Observations":
        return self.changed(segment=None if n_segments == 1 else segment, n_segments=n_segments)

    def with_empty_segment(self) -> "Observations":
        segment = np.zeros(len(self), np.int8) if self.segment is None else self.segment
        return self.grouped(segment, self.n_segments + 1)

    def segment_rows(self) -> list[Array]:
        """The row numbers of each segment."""
        if self.segment is None:
            return [np.arange(len(self))] * self.n_segments
        order = np.argsort(self.segment, kind="stable")
        runs = Runs.of_lengths(np.bincount(self.segment, minlength=self.n_segments))
        return [order[run] for run in runs.slices()]

    def within_segment(self, codes: Array, n_codes: int) -> Array:
        """Number each combination of segment and code."""
        if self.segment is None:
            return codes
        combined = np.multiply(self.segment, n_codes, dtype=np.int64)
        combined += codes
        return combined

    def per_row(self, per_segment: Array) -> Array:
        return per_segment if self.segment is None else per_segment[..., self.segment]

    def weigh(self, values: Array | None) -> Array | None:
        if values is None or self.mass is None:
            return self.mass if values is None else values
        # A resample gives some rows no mass, and their loss may be infinite.
        return np.where(self.mass > 0, values, 0.0) * self.mass

    def total(self, values: Array | None = None) -> Array:
        """Sum `values`, or 1, times the mass in each segment."""
        weighed = self.weigh(values)
        if self.segment is not None:
            return group_sum(self.segment, self.n_segments, weighed)
        if weighed is None:
            return np.full(self.n_segments, float(len(self)))
        return np.asarray(weighed.sum(axis=-1, keepdims=True, dtype=np.float64))

    def as_two_classes(self, is_positive: Array, score: Array) -> "Observations":
        """These rows in another problem, whose positive class is 1."""
        return self.changed(
            classes=pl.Series([False, True]),
            positive=1,
            truth=is_positive.view(np.int8),
            pred=None,
            called={},
            tags=None,
            scored=[1],
            scores={1: score},
            top_class=None,
            confidence=None,
            truth_rank=None,
        )

    def codes_of(self, labels: list[Any]) -> Array:
        """The positions in `classes` of those among these labels, ascending."""
        return np.flatnonzero([label in labels for label in self.classes])

    def only_scores(self, classes: Array | None) -> "Observations":
        """With the scores of these classes alone."""
        if classes is None:
            return self
        scores = {label: score for label, score in self.scores.items() if label in classes}
        key = "only scores", classes.tobytes()
        own = self.layouts.get_or(key, lambda: self.changed(scores=scores, scored=list(scores)))
        return self.sums.get_or(key, lambda: own.with_mass(self.mass))

    def only_labels(self, classes: Array) -> "Observations":
        """Rows of several labels, as if these were all the labels there are."""
        scores = {i: self.scores[c] for i, c in enumerate(classes.tolist()) if c in self.scores}
        tags = self.tags and self.tags.only(classes)
        return self.changed(
            classes=self.classes[classes], tags=tags, scores=scores, scored=list(scores)
        )

    def pooled(self) -> "Observations":
        """One two-class problem, with a row for each row and scored class."""

        def pool() -> Observations:
            copies = np.tile(np.arange(len(self)), len(self.scores))
            bare = self.changed(pred=None, called={}, tags=None, scores={}, mass=None)
            return bare.take(copies).as_two_classes(
                np.concatenate([self.is_true(label) for label in self.scores]),
                np.concatenate(list(self.scores.values())),
            )

        mass = None if self.mass is None else np.tile(self.mass, len(self.scores))
        return self.sums.get_or(
            "pooled", lambda: self.layouts.get_or("pooled", pool).with_mass(mass)
        )

    def against_rest(self, positive: int) -> "Observations":
        """Let one class's score speak, and merge any others into one class whose label is null."""
        if self.n_classes <= 2 and not self.tags:
            return self.changed(scored=[positive] * (positive in self.scored))
        has_pred = self.pred is not None or self.tags
        return self.changed(
            scored=[0] * (positive in self.scored),
            scores={0: self.scores[positive]} if positive in self.scores else {},
            classes=self.classes[positive : positive + 1].extend_constant(None, 1),
            positive=0,
            places=None,
            truth=(~self.is_true(positive)).view(np.int8),
            pred=(~self.is_called(positive)).view(np.int8) if has_pred else None,
            tags=None,
        )

    def named(self, classes: Array) -> Array:
        """Leave out the stand-in for the positive class of a frame without any label."""
        return classes[:0] if self.classes.null_count() == self.n_classes else classes

    def curve_classes(self) -> list[int]:
        """The positive class, or else each class that has a score."""
        classes = sorted(self.scored) if self.positive is None else [self.positive]
        return list(self.named(np.array(classes, int)).tolist())
