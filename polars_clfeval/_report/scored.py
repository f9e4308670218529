"""What a rough ROC curve of each model and class tells about the scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.list_scores import NOT_OFFERED
from polars_clfeval._inputs.request import Request
from polars_clfeval._report.subject import Subject, shown
from polars_clfeval._report.truth import Truth
from polars_clfeval._results.curves import Points, roc

MAX_CLASSES, ROUGH_POINTS = 12, 200


@dataclass(frozen=True)
class Scored:
    subject: Subject
    curves: pl.DataFrame
    # The classes shown, of `n_labels` that have scores.
    labels: list[Any]
    n_labels: int
    positive: Any

    @classmethod
    def from_subject(cls, subject: Subject, truth: Truth, weakest: list[Any]) -> "Scored":
        """Of too many classes, half are the first of `weakest` and the others the largest."""
        request = subject.narrowed(positive=truth.positive, cluster=None)
        curves = shown(roc(request, Points(None, ROUGH_POINTS), average=None, level=None))
        support = curves.group_by("label", maintain_order=True).agg(pl.col("tp").max())
        is_weak = pl.Series(
            [label in weakest[: MAX_CLASSES // 2] for label in support["label"]], dtype=pl.Boolean
        )
        wanted = support.with_row_index().sort(is_weak, "tp", descending=True, maintain_order=True)
        labels = wanted[:MAX_CLASSES].sort("index")["label"]
        # Each curve opens with a row that is no score.
        curves = curves.filter(
            pl.col("label").is_in(labels.implode()), pl.col("tp") + pl.col("fp") > 0
        )
        return cls(subject, curves, labels.to_list(), len(support), truth.positive)

    def thresholds(self, model: str) -> Array:
        """Some of a model's scores, ascending, spread evenly over positives and negatives."""
        return self.curves.filter(model=model)["threshold"].sort().to_numpy()

    def has_every_score(self, model: str) -> bool:
        """Whether `thresholds` leaves none out."""
        sizes = self.curves.filter(model=model).group_by("label").len()["len"]
        return bool((sizes < ROUGH_POINTS // 2).all()) and len(self.labels) == self.n_labels

    def looks_like_probabilities(self, model: str) -> bool:
        seen = self.thresholds(model)
        seen = seen[seen > NOT_OFFERED]
        return bool(len(seen) and seen[0] >= 0 and seen[-1] <= 1)

    @property
    def positives(self) -> list[Any]:
        """The values of `positive` with which a method covers the classes shown."""
        return [self.positive] if len(self.labels) == self.n_labels else self.labels

    def each_class(
        self, compute: Callable[[Request], Frame], model: str, groups: pl.Series | None = None
    ) -> pl.DataFrame:
        """One model's result for the classes shown."""
        requests = (self.subject.narrowed(groups, model, positive=p) for p in self.positives)
        return pl.concat(shown(compute(request)) for request in requests)

    @property
    def left_out(self) -> list[str]:
        note = (
            f"Only {len(self.labels)} of {self.n_labels:,} classes are shown: the weakest and the "
            "largest."
        )
        return [note] if len(self.labels) < self.n_labels else []
