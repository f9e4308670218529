"""What a call asks for, with its columns resolved."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError, listing
from polars_clfeval._inputs.columns import Column, Source
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import as_label, is_positive, two_class_coding
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._inputs.thresholds import Threshold, threshold_columns


@dataclass(frozen=True)
class Model:
    name: str
    pred: Column | None
    scores: Scores | None
    # A `pred` that no metric needs. It is read to tell what the score is of.
    unused_pred: Column | None = None
    # Under score_of="pred", the caller's own score, where that is needed as it is.
    confidence: Column | None = None
    # Under `abstain`, whether a row got an answer.
    answered: pl.Expr | None = None


@dataclass(frozen=True)
class Request:
    source: Source
    by: list[Column]
    truth: Column
    models: list[Model]
    # Whether results have the key `model`.
    names_models: bool
    threshold: Threshold | None
    positive: Any
    labels: list[Any] | None
    weight: Column | None
    count: Column | None
    cluster: Column | None
    drops_missing: bool
    score_of: str | None
    abstain: list[Any] | None = None
    average_over: list[Any] | None = None
    # Whether the caller passed a `threshold`, needed or not.
    is_cut: bool = False
    # What `using` found that the call needs.
    predicts: bool = False
    ranks: bool = False
    # These name who needs the value of every class's score, probabilities, ordered classes, or
    # scores averaged over classes.
    values_for: str | None = None
    probabilities_for: str | None = None
    order_for: str | None = None
    averages_scores: str | None = None
    needs_sums_of_one: bool = False

    @property
    def is_multilabel(self) -> bool:
        return isinstance(self.truth, LabelSet)

    @property
    def calls_highest(self) -> bool:
        """Whether class scores call their highest class, and not each by a threshold."""
        return self.threshold is None and not self.is_multilabel

    @property
    def has_pred(self) -> bool:
        return self.models[0].pred is not None

    @property
    def scores(self) -> list[Scores]:
        return [model.scores for model in self.models if model.scores is not None]

    @property
    def label_columns(self) -> list[Column]:
        return [self.truth, *(model.pred for model in self.models if model.pred)]

    @property
    def widths(self) -> list[pl.DataType]:
        """The distinct float widths of the scores."""
        return list(dict.fromkeys(width for scores in self.scores for width in scores.widths))

    @property
    def keys(self) -> list[str]:
        """The columns of a plan that tell segments and models apart."""
        return [key.slot for key in self.by] + ["model"] * self.names_models

    @property
    def calls_scores(self) -> bool:
        """Whether predictions are needed and have to be made from the scores."""
        return self.predicts and not self.has_pred

    @cached_property
    def presumed_positive(self) -> Any:
        """The class that scores must be for if the checks pass, where no row is needed to tell."""
        if self.positive is not None or self.is_multilabel:
            return self.positive
        has_single = any(scores.is_single for scores in self.scores)
        if not (has_single or self.labels or all(scores.labels for scores in self.scores)):
            return None
        known = self.labels or [label for scores in self.scores for label in scores.labels or []]
        if coding := two_class_coding(sorted(set(known)), self.truth.dtype):
            return coding[1]
        return as_label(1, self.truth.dtype) if has_single else None

    def in_use(self, scores: Scores, every_class: bool = False) -> Scores:
        """The scores that a curve or a threshold needs: with a positive class, its own alone."""
        is_narrowed = self.presumed_positive is not None and not every_class
        return scores.only(self.presumed_positive) if is_narrowed else scores

    @property
    def count_dtype(self) -> pl.DataType:
        return pl.Int64() if self.weight is None else pl.Float64()

    @property
    def has_plain_counts(self) -> bool:
        """Whether counts tell the uncertainty too. Merged rows lose their separate weights."""
        return not self.ranks and self.weight is None

    @property
    def required(self) -> list[Column]:
        """The columns in which a missing value makes a row unusable."""
        preds = [model.pred for model in self.models]
        scores = [column for scores in self.scores for column in scores.columns]
        scores += [m.confidence for m in self.models if m.confidence and not m.scores]
        columns = [self.truth, *preds, *scores, self.weight, self.count, self.cluster]
        return [column for column in columns if column is not None]

    @property
    def columns(self) -> list[Column]:
        others = [model.unused_pred for model in self.models]
        others += [column for scores in self.scores for column in scores.other_columns]
        columns = [*self.by, *self.required, *threshold_columns(self.threshold), *others]
        return list({column.slot: column for column in columns if column}.values())

    def is_positive(self, labels: Column) -> pl.Expr:
        if isinstance(labels, LabelSet):
            return labels.each(self.is_positive).list.any()
        return is_positive(labels, self.truth, self.positive)

    def held(self, score: pl.Expr) -> pl.Expr:
        """Within [0, 1], where it is needed as a probability."""
        return score.clip(0, 1) if self.probabilities_for else score

    def positions(self, labels: Column, scores: Scores) -> pl.Expr:
        return scores.positions(labels, self.truth, self.positive)

    def position_of(self, label: Any, scores: Scores) -> pl.Expr:
        """Where a class's score stands in each row."""
        value = pl.lit(label)
        dtype = pl.Series([label]).dtype
        return self.positions(Column("", "label", dtype, value, "", value), scores)

    def using(self, needs: Mapping[str, Collection[str]]) -> "Request":
        """Keep only the inputs that are needed; `needs` names who needs each kind."""
        for kind in needs.keys() - {"predictions"}:
            if not self.scores or (
                kind == "class scores" and any(s.is_single for s in self.scores)
            ):
                raise DataError(f"{listing(needs[kind])} needs {kind}, given in `score=`.")
        predicts, ranks = "predictions" in needs, bool(needs.keys() - {"predictions"})
        is_confidence = self.score_of == "pred" and "confidence" in needs
        needs_scores = bool(needs.keys() - {"predictions", *["confidence"] * is_confidence})

        def in_use(m: Model) -> Model:
            if not predicts and self.score_of != "pred":
                is_read = self.score_of is None or self.abstain is not None
                return replace(
                    m, pred=None, unused_pred=(m.pred or m.unused_pred) if is_read else None
                )
            confidence = m.scores.given if is_confidence and m.scores else None
            scores = m.scores if needs_scores or not m.pred else None
            return replace(m, scores=scores, confidence=confidence)

        of_probabilities = [*needs.get("probabilities", []), *needs.get("confidence", [])]
        of_values = [*needs.get("scores", []), *needs.get("probabilities", [])]
        of_values += needs.get("class scores", []) if self.is_multilabel else []
        return replace(
            self,
            values_for=listing(of_values) or None,
            models=list(map(in_use, self.models)),
            threshold=self.threshold if predicts else None,
            predicts=predicts,
            ranks=ranks,
            probabilities_for=listing(of_probabilities) or None,
        )
