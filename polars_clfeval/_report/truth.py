"""What the true labels hold: their classes, the positive one, and what to call each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._charts.names import text_of
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Column
from polars_clfeval._read.labels import LabelSetColumn, two_class_coding
from polars_clfeval._read.rows import Model, Request
from polars_clfeval._report.subject import Subject, shown
from polars_clfeval._tables import metrics as tables
from polars_clfeval._tables.text import REST


@dataclass(frozen=True)
class Truth:
    column: Column
    n: int
    # The number of rows in each class. Beside a positive class the others may be left out.
    support: dict[Any, int]
    positive: Any
    # The positive class's share, by weight.
    prevalence: float | None

    @classmethod
    def from_subject(cls, subject: Subject) -> "Truth":
        request = subject.request
        if request.abstain is not None:  # The prevalence is that of all rows, answered or not.
            predicting = _always_right(subject)
        else:
            threshold = None if request.has_pred else np.inf
            predicting = subject.narrowed(
                threshold=threshold, was_given_threshold=True, cluster=None
            )
        shares = shown(tables.metrics(Evaluation.parse(predicting, "prevalence", "auto")))
        support = dict(supports(subject).select("label", "support").rows())
        positive = request.positive
        if positive is None and shares["average"][0] == "binary":
            coding = two_class_coding(list(support), request.truth.dtype)
            positive = coding and coding[1]
        prevalence = None if positive is None else shares["prevalence"][0]
        return cls(request.truth, subject.n, support, positive, prevalence)

    @property
    def is_multilabel(self) -> bool:
        """Whether several labels a row are judged, and not one of them alone."""
        return isinstance(self.column, LabelSetColumn) and self.positive is None

    @property
    def n_positives(self) -> int:
        return self.support.get(self.positive, 0)

    @property
    def n_rarer(self) -> int:
        """The rows on the rarer side: of the positive class, or else of the largest one."""
        if self.is_multilabel:
            return max(self.support.values(), default=0)
        n = max(self.support.values(), default=0) if self.positive is None else self.n_positives
        return min(n, self.n - n)

    @property
    def is_lopsided(self) -> bool:
        """Whether one class has over twice the rows of another."""
        if self.prevalence is not None:
            return not 1 / 3 <= self.prevalence <= 2 / 3
        sizes = [size for size in self.support.values() if size]
        return bool(sizes) and max(sizes) > 2 * min(sizes)

    def name_of(self, label: Any) -> str:
        """True and 1 say nothing without their column's name."""
        name = self.column.name
        if isinstance(label, bool):
            return name if label else f"not {name}"
        if self.positive is not None and isinstance(label, int | float):
            return f"{name} = {label:.15g}"
        return text_of(label, REST)

    def with_names(self, result: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return result.with_columns(
            pl.Series(column, map(self.name_of, result[column]), pl.String) for column in columns
        )


def supports(subject: Subject, groups: pl.Series | None = None) -> pl.DataFrame:
    """The rows of each class, counted as the cases of a model that is always right."""
    return shown(tables.confusion(replace(_always_right(subject, groups), weight=None)))


def _always_right(subject: Subject, groups: pl.Series | None = None) -> Request:
    model = Model("truth", pred=subject.request.truth, scores=None)
    unused: dict[str, Any] = dict.fromkeys(["threshold", "score_of", "abstain", "cluster"])
    return replace(subject.narrowed(groups, models=[model], was_given_threshold=True), **unused)
