"""The classes that the explorer and the calibration show, and a spread of each model's scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.list_scores import NOT_OFFERED
from polars_clfeval._read.rows import Request
from polars_clfeval._report.subject import Subject, shown
from polars_clfeval._report.truth import Truth

MAX_CLASSES, ROUGH_POINTS = 12, 200


@dataclass(frozen=True)
class Scored:
    subject: Subject
    # For each model and each class shown, some of its distinct scores; and whether those are all.
    scores: dict[str, list[Array]]
    are_all: dict[str, bool]
    # The classes shown, of `n_labels` that have scores.
    labels: list[Any]
    n_labels: int
    positive: Any

    @classmethod
    def from_subject(cls, subject: Subject, truth: Truth, weakest: list[Any]) -> "Scored":
        """Of too many classes, half are the first of `weakest` and the others the largest."""
        each = [answers.obs for answers in subject.sample().models]
        labels = list(dict.fromkeys(obs.classes[c] for obs in each for c in obs.curve_classes()))
        weak = weakest[: MAX_CLASSES // 2]
        wanted = sorted(labels, key=lambda label: (label not in weak, -truth.support.get(label, 0)))
        kept = [label for label in labels if label in wanted[:MAX_CLASSES]]
        scores, are_all = {}, {}
        for model, obs in zip(subject.models, each, strict=True):
            codes = [code for code in obs.codes(kept).tolist() if code in obs.scores]
            scores[model] = [_spread_scores(obs, code) for code in codes]
            are_all[model] = all(ranking(obs, c).points.lengths[0] <= ROUGH_POINTS for c in codes)
        return cls(subject, scores, are_all, kept, len(labels), truth.positive)

    def thresholds(self, model: str) -> Array:
        """Some of a model's scores, ascending, spread evenly over positives and negatives."""
        return np.sort(np.concatenate([np.empty(0), *self.scores[model]]))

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


def _spread_scores(obs: Observations, label: int) -> Array:
    """The highest, the lowest, and those at even steps along the ROC curve."""
    ranked = ranking(obs, label)
    scores = ranked.at_points(ranked.score)[1:]  # The first point is the opening.
    if len(scores) <= ROUGH_POINTS:
        return scores
    points = ranked.accumulate(obs.total_weight)
    places = [
        sums[1:].searchsorted(np.linspace(0, sums[-1], ROUGH_POINTS // 2).astype(sums.dtype))
        for sums in (points.tp, points.fp)
    ]
    return np.asarray(scores[np.union1d(np.concatenate(places), len(scores) - 1)])
