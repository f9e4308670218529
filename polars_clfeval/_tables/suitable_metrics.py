"""The metrics that suit the classes, for a report or a choice of model where none was named."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import read_sample
from polars_clfeval._core.cells import merged_cells
from polars_clfeval._read.classes import check_cells
from polars_clfeval._read.labels import two_class_coding
from polars_clfeval._read.rows import Model, Rows


class ClassMix(NamedTuple):
    # The number of rows in each class. Beside a positive class the others may be left out.
    support: Mapping[Any, int]
    positive: Any
    # The positive class's share, by weight.
    prevalence: float | None
    # Whether every class has a score, and whether rows have predicted classes.
    is_ranked: bool
    predicts: bool
    # Whether several labels a row are judged, and not one of them alone.
    has_label_sets: bool

    @classmethod
    def from_rows(cls, rows: Rows) -> "ClassMix":
        rows = replace(rows, by=[], cluster=None)
        truth, positive, prevalence = true_classes(rows)[0], rows.positive, None
        classes = np.arange(truth.n_classes) if positive is None else np.array([truth.positive])
        sizes = truth.unweighted().support(classes)[0].astype(int).tolist()
        support = dict(zip(truth.classes[classes], sizes, strict=True))
        # A confidence gives the other class's score only where there are two.
        is_of_pred = any(model.confidence for model in rows.models)
        is_scored = bool(rows.scores) and not (is_of_pred and len(support) > 2)
        scored = rows if is_scored else rows.without_scores()
        scored = replace(scored, threshold=None, uses_scores=False)
        found = check_cells(merged_cells(scored).lazy().collect(), scored)
        if positive is None and truth.positive is not None and found.positive is not None:
            positive = (two_class_coding([*support], rows.truth.dtype) or (None, None))[1]
        if positive is not None and (total := truth.total().item()):
            prevalence = truth.support(np.array([truth.positive])).item() / total
        has_label_sets = rows.is_multilabel and positive is None
        # Of two classes, the higher score would be a threshold of 0.5 that nobody chose.
        has_many = positive is None and len(support) > 2 and not has_label_sets
        predicts = rows.has_pred or rows.threshold is not None or has_many
        is_ranked = is_scored and not any(found.are_partial)
        return cls(support, positive, prevalence, is_ranked, predicts, has_label_sets)

    def suitable_metrics(self) -> tuple[list[str], str]:
        """With the reason why the first comes first."""
        of_scores = ["roc_auc", "average_precision"] if self.is_ranked else []
        if of_scores and not self.predicts:
            return of_scores, "it needs no threshold"
        of_counts = ["accuracy", "precision", "recall", "f1"]
        if self.positive is not None:
            of_counts.insert(3, "specificity")
        if self.has_label_sets:
            names = ["f1", *of_counts[:-1], "hamming_loss", *of_scores]
            return names, "it gives each label its due"
        if not self._is_lopsided:
            return of_counts + of_scores, "the classes are of like size"
        # F1 ignores the true negatives, so it flatters too where they are the rare ones.
        first = "balanced_accuracy" if (self.prevalence or 0) > 0.5 else "f1"
        names = list(dict.fromkeys([first, *of_counts, *of_scores]))
        return names, "plain accuracy flatters where a class is rare"

    @property
    def _is_lopsided(self) -> bool:
        """Whether one class has over twice the rows of another."""
        if self.prevalence is not None:
            return not 1 / 3 <= self.prevalence <= 2 / 3
        sizes = [size for size in self.support.values() if size]
        return bool(sizes) and max(sizes) > 2 * min(sizes)


def true_classes(rows: Rows) -> tuple[Observations, list[pl.Series]]:
    """The truth alone, and the keys of its segments."""
    rows = replace(rows.without_models(), models=[Model("truth")], needs_truth=True)
    sample = read_sample(merged_cells(rows).lazy().collect(), rows)
    return sample.models[0].answered, sample.keys
