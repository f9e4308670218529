"""Checked rows as arrays, free of names and dtypes: first without labels, and then one model's."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.predictions import OneLabel, Pairs, Predictions
from polars_clfeval._arrays.runs import Runs, compact, group_sum, taken
from polars_clfeval._numbers import Array, Counts, effective_size

Value = TypeVar("Value")


class Memo(dict[Hashable, Any]):
    def get_or(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self:
            self[key] = make()
        return cast(Value, self[key])


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedRows:
    """Arrays have a value per row. One that is None stands for its neutral value."""

    n_rows: int
    n_segments: int = 1
    segment: Array | None = None
    weight: Array | None = None
    count: Array | None = None
    # What a row adds to a total: weight times count. A bootstrap gives it the axes (resample, row).
    total_weight: Array | None = None
    cluster: Array | None = None
    # Which of `n_runs` fits made the prediction, and for which case.
    n_runs: int = 1
    run: Array | None = None
    case: Array | None = None
    # Where labelled rows stand for others: each one's stratum, and how many rows it stands for.
    # `weight` then has that as a factor.
    stratum: Array | None = None
    expansion: Array | None = None
    # Work that holds for any weights, such as a sort, and work that holds for these.
    layouts: Memo = field(default_factory=Memo)
    sums: Memo = field(default_factory=Memo)

    def __len__(self) -> int:
        return self.n_rows

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and equally weighted, as textbook formulas assume."""
        return self.weight is None and self.cluster is None

    def changed(self, **changes: Any) -> Self:
        return replace(self, **changes, layouts=Memo(), sums=Memo())

    def reweighted(self, total_weight: Array | None) -> Self:
        if total_weight is self.total_weight:
            return self
        return replace(self, total_weight=total_weight, sums=Memo())

    def unweighted(self) -> Self:
        """These rows, with totals that count them."""
        if self.weight is None:
            return self
        return self.sums.get_or("unweighted", lambda: self.reweighted(self.count))

    def squared(self) -> Self:
        """These rows, with totals of their squared weights."""
        if self.weight is None:
            return self
        return self.sums.get_or("squared", lambda: self.reweighted(self.weigh(self.weight)))

    def take(self, rows: Array) -> Self:
        """The rows of these numbers, or where this mask holds."""
        return self.changed(**self._taken(rows))

    def _taken(self, rows: Array) -> dict[str, Any]:
        n_rows = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        names = ["segment", "weight", "count", "total_weight", "cluster"]
        names += ["run", "case", "stratum", "expansion"]
        return {"n_rows": n_rows} | {name: taken(getattr(self, name), rows) for name in names}

    def grouped(self, segment: Array | None, n_segments: int = 1) -> Self:
        return self.changed(segment=None if n_segments == 1 else segment, n_segments=n_segments)

    def merged_segments(self, group: Array, n_groups: int) -> Self:
        """`group` has each segment's new number."""
        group = group.astype(np.min_scalar_type(-n_groups))
        return self.grouped(np.broadcast_to(self.per_row(group), len(self)), n_groups)

    def with_empty_segment(self) -> Self:
        segment = np.zeros(len(self), np.int8) if self.segment is None else self.segment
        return self.grouped(segment, self.n_segments + 1)

    def segment_rows(self) -> list[Array]:
        """The row numbers of each segment."""
        if self.segment is None:
            return [np.arange(len(self))] * self.n_segments
        order = np.argsort(self.segment, kind="stable")
        runs = Runs.from_lengths(np.bincount(self.segment, minlength=self.n_segments))
        return [order[run] for run in runs.slices()]

    def within_segment(
        self, codes: Array, n_codes: int, rows: Array | slice = slice(None)
    ) -> Array:
        """Number each combination of segment and code. `rows` gives each code's row."""
        if self.segment is None:
            return codes
        combined = np.multiply(self.segment[rows], n_codes, dtype=np.int64)
        combined += codes
        return combined

    def per_row(self, per_segment: Array) -> Array:
        return per_segment if self.segment is None else per_segment[..., self.segment]

    def weigh(self, values: Array | None) -> Array | None:
        if values is None or self.total_weight is None:
            return self.total_weight if values is None else values
        # A resample gives some rows no weight, and their loss may be infinite.
        return np.where(self.total_weight > 0, values, 0.0) * self.total_weight

    def total(self, values: Array | None = None) -> Array:
        """The weighted sum of `values`, or of 1, in each segment."""
        weighed = self.weigh(values)
        if self.segment is not None:
            return group_sum(self.segment, self.n_segments, weighed)
        if weighed is None:
            return np.full(self.n_segments, float(len(self)))
        return np.asarray(weighed.sum(axis=-1, keepdims=True, dtype=np.float64))

    def n_distinct(self, codes: Array) -> Array:
        """How many different codes the rows of each segment have."""
        span = 1 + int(codes.max(initial=0))
        used = compact(self.within_segment(codes, span), self.n_segments * span)[0]
        return group_sum(used.astype(np.int64) // span, self.n_segments)

    def effective_size(self) -> Array:
        """For each segment."""
        return np.asarray(effective_size(self.total(), self.squared().total()))


class TopScores(NamedTuple):
    """What the best classes tell, where `scores` cannot. Arrays have a value per row."""

    top_class: Array
    confidence: Array
    # How many scores beat and tie the true class's, with the axes (2, row).
    truth_rank: Array | None = None

    def take(self, rows: Array) -> "TopScores":
        return TopScores(self.top_class[rows], self.confidence[rows], taken(self.truth_rank, rows))


@dataclass(frozen=True, eq=False, kw_only=True)
class Observations(WeightedRows):
    """A class is its position in `classes`."""

    classes: pl.Series
    positive: int | None
    predictions: Predictions
    # Each class's place on a scale, where an Enum of `pred` or the order of the scores gives one.
    places: Array | None = None
    # Where there are any: for each class, whether it is neither in any row's truth nor listed.
    foreign: Array | None = None
    # The classes that have a score, in the order given, and those scores unless the rows are cells.
    scored: list[int] = field(default_factory=list)
    scores: dict[int, Array] = field(default_factory=dict)
    top: TopScores | None = None

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def one_label(self) -> OneLabel:
        """For what is defined only where a row has one true class."""
        return cast(OneLabel, self.predictions)

    def is_true(self, label: int) -> Array:
        return self.predictions.is_true(label)

    def is_predicted(self, label: int) -> Array:
        return self.predictions.is_predicted(label)

    def _taken(self, rows: Array) -> dict[str, Any]:
        return super()._taken(rows) | {
            "predictions": self.predictions.take(rows),
            "scores": {label: score[rows] for label, score in self.scores.items()},
            "top": self.top and self.top.take(rows),
        }

    # Which classes

    def codes(self, labels: list[Any]) -> Array:
        """The classes that have one of these labels, ascending."""
        return np.flatnonzero([label in labels for label in self.classes])

    def named(self, classes: Array) -> Array:
        """Leave out the stand-in for the positive class of a frame without any label."""
        return classes[:0] if self.classes.null_count() == self.n_classes else classes

    def curve_classes(self) -> list[int]:
        """The positive class, or else each class that has a score."""
        classes = sorted(self.scored) if self.positive is None else [self.positive]
        return list(self.named(np.array(classes, int)).tolist())

    # Counts. A leading axis holds resamples, where the weights have one.

    def class_counts(self, classes: Array) -> Counts:
        """One-vs-rest counts with the axes (segment, class)."""
        return self.sums.get_or(
            ("class counts", classes.tobytes()),
            lambda: self.predictions.class_counts(self, classes, self.n_classes),
        )

    def class_support(self) -> Array:
        """The weight of each true class, with the axes (segment, class)."""

        def count() -> Array:
            rows, classes = self.predictions.true_classes()
            pairs = self.within_segment(classes, self.n_classes, rows)
            weight = None if self.total_weight is None else self.total_weight[..., rows]
            support = group_sum(pairs, self.n_segments * self.n_classes, weight)
            return support.reshape(*support.shape[:-1], self.n_segments, self.n_classes)

        return self.sums.get_or("support", count)

    def support(self, classes: Array) -> Array:
        """`class_support` of some. The positive class may lie past the last, if no row has it."""
        return np.pad(self.class_support(), ((0, 0), (0, 1)))[:, classes]

    def pairs(self) -> Pairs:
        """An average needs no table of all segments by all classes, so a large one is thinned."""

        def find() -> Pairs:
            every = self.predictions.every_pair(self, self.n_classes)
            return every if len(every) <= len(self) else self.predictions.pairs_in_use(every)

        return self.layouts.get_or("pairs", find)

    def pairs_in_truth(self) -> tuple[Array, Array]:
        """The segment and the class of each pair whose true rows have some weight."""
        if self.predictions.has_one_true_class:  # Then the rows need no places among the pairs.
            numbers = self.within_segment(self.one_label.truth, self.n_classes)
            numbers = numbers if self.total_weight is None else numbers[self.total_weight > 0]
            numbers = pl.Series(numbers).unique().to_numpy().astype(np.int64)
        else:
            used, has_support = self.pairs().used, self.pair_support() > 0
            numbers = np.flatnonzero(has_support) if used is None else used[has_support]
        return np.divmod(numbers, max(self.n_classes, 1))

    def pair_counts(self) -> Counts:
        """One-vs-rest counts along `pairs`."""
        return self.sums.get_or(
            "pair counts", lambda: self.predictions.pair_counts(self, self.pairs())
        )

    def pair_support(self) -> Array:
        """The weight of each true class along `pairs`."""
        if not self.predictions.has_one_true_class:
            return np.asarray(self.pair_counts().positives)
        pairs = self.pairs()
        return self.sums.get_or(
            "pair support", lambda: group_sum(pairs.truth, len(pairs), self.total_weight)
        )

    # The same rows as another problem

    def _variant(self, key: Hashable, make: Callable[[], "Observations"]) -> "Observations":
        """One of the same rows, made once for all weights so that it keeps its sorts."""
        own = self.layouts.get_or(key, make)
        return self.sums.get_or(key, lambda: own.reweighted(self.total_weight))

    def by_run(self) -> "Observations":
        """With a segment for each segment and run."""

        def split() -> Observations:
            segment = self.within_segment(np.asarray(self.run), self.n_runs)
            return self.grouped(segment, self.n_segments * self.n_runs)

        return self._variant("by run", split)

    def as_probabilities(self) -> "Observations":
        """With the scores held within [0, 1], which rounding may have left. Ranks use the given."""

        def is_within() -> bool:
            given = [*self.scores.values(), *([self.top.confidence] if self.top else [])]
            return all(each.min(initial=0) >= 0 and each.max(initial=1) <= 1 for each in given)

        def clipped() -> Observations:
            return self.changed(
                scores={label: score.clip(0, 1) for label, score in self.scores.items()},
                top=self.top and self.top._replace(confidence=self.top.confidence.clip(0, 1)),
            )

        is_unchanged = self.layouts.get_or("is within [0, 1]", is_within)
        return self if is_unchanged else self._variant("probabilities", clipped)

    def only_scores(self, classes: Array | None) -> "Observations":
        """With the scores of these classes alone, or of all."""
        if classes is None:
            return self
        scores = {label: score for label, score in self.scores.items() if label in classes}
        return self._variant(
            ("only scores", classes.tobytes()),
            lambda: self.changed(scores=scores, scored=list(scores)),
        )

    def as_two_classes(self, is_positive: Array, score: Array | None) -> "Observations":
        """These rows in another problem, whose positive class is 1."""
        return self.changed(
            classes=pl.Series([False, True]),
            positive=1,
            predictions=OneLabel(is_positive.view(np.int8)),
            places=None,
            foreign=None,
            scored=[1],
            scores={} if score is None else {1: score},
            top=None,
        )

    def pooled(self) -> "Observations":
        """One two-class problem, with a row for each row and scored class."""

        def pool() -> Observations:
            bare = self.as_two_classes(np.zeros(len(self), bool), None).reweighted(None)
            copies = bare.take(np.tile(np.arange(len(self)), len(self.scores)))
            return copies.as_two_classes(
                np.concatenate([self.is_true(label) for label in self.scores]),
                np.concatenate(list(self.scores.values())),
            )

        def weighted() -> Observations:
            own = self.total_weight
            weight = None if own is None else np.tile(own, len(self.scores))
            return self.layouts.get_or("pooled", pool).reweighted(weight)

        return self.sums.get_or("pooled", weighted)

    def against_rest(self, positive: int, is_selected: Array | None) -> "Observations":
        """Let one class's score speak, and merge any others into one class whose label is null."""
        if self.n_classes <= 2:
            pred = None if is_selected is None else (is_selected == bool(positive)).view(np.int8)
            scored = [positive] if positive in self.scored else []
            return self.changed(predictions=OneLabel(self.one_label.truth, pred), scored=scored)
        pred = None if is_selected is None else (~is_selected).view(np.int8)
        return self.changed(
            classes=self.classes[positive : positive + 1].extend_constant(None, 1),
            positive=0,
            predictions=OneLabel((~self.is_true(positive)).view(np.int8), pred),
            places=None,
            foreign=None,
            scored=[0] if positive in self.scored else [],
            scores={0: self.scores[positive]} if positive in self.scores else {},
        )
