"""What all parts of a report share: the metrics, the one that judges, and the leading model."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._arrays.sample import Answers
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.count_formulas import COVERAGE
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._read.columns import Column
from polars_clfeval._read.list_scores import NamedScores
from polars_clfeval._report import groups
from polars_clfeval._report.findings import surely_differs
from polars_clfeval._report.groups import Groups
from polars_clfeval._report.layout import strong
from polars_clfeval._report.scored import Scored
from polars_clfeval._report.subject import Subject, shown
from polars_clfeval._report.truth import Truth
from polars_clfeval._stats.intervals.table import intervals
from polars_clfeval._threads import in_threads


@dataclass(frozen=True)
class Study:
    subject: Subject
    truth: Truth
    metrics: list[Metric]
    # Why the first metric was put first, where the caller named none.
    reason: str
    # The result of `intervals` on all rows.
    overall: pl.DataFrame

    @classmethod
    def from_subject(cls, subject: Subject, metrics: list[Metric] | None) -> "Study":
        truth, reason = Truth.from_subject(subject), ""
        if metrics is None:
            names, reason = _suitable_metrics(subject, truth)
            metrics = several_metrics(names)
        if subject.request.abstain is not None and not any(m.is_coverage for m in metrics):
            metrics = [*metrics, COVERAGE]
        subject = replace(subject, metrics=metrics, is_ranked=_ranks(subject, truth))
        if subject.is_ranked and len(subject.models) > 1 and truth.positive is not None:
            # The comparison needs the rows' order, from which the areas then follow without a sort.
            in_threads(_rank, subject.sample().models, len(subject.rows))
        return cls(subject, truth, metrics, reason, subject.intervals())

    @property
    def predicts(self) -> bool:
        return _predicts(self.subject, self.truth)

    @property
    def primary_metric(self) -> Metric | None:
        """The metric by which models, segments and slices are better or worse."""
        return next(
            (m for m in self.metrics if m.greater_is_better is not None and not m.is_coverage), None
        )

    @cached_property
    def leader(self) -> str:
        if self.primary_metric is None:
            return self.subject.models[0]
        merit = pl.col("value") * self.primary_metric.direction()
        judged = self.overall.filter(metric=self.primary_metric.name)
        return str(judged.sort(-merit, nulls_last=True, maintain_order=True)["model"][0])

    def name_of(self, model: str) -> str:
        """For a sentence, where a lone model needs no name."""
        return strong(model) if len(self.subject.models) > 1 else "the model"

    @cached_property
    def per_class(self) -> pl.DataFrame:
        """The leader's recall of each class, or else its AUC, with the surely lowest first."""
        metric = "recall" if self.predicts else "roc_auc"
        request = self.subject.as_given(model=self.leader)
        found = shown(intervals(Evaluation.parse(request, metric, None), self.subject.options))
        return found.drop_nulls("value").sort("high", "value", nulls_last=True, maintain_order=True)

    @cached_property
    def reversed_models(self) -> dict[str, float]:
        """Those whose scores surely rank the negatives higher, with their AUC."""
        is_under_half = surely_differs(
            pl.col("value"), pl.lit(0.5), len(self.subject.models), self.subject.level
        )
        found = self.overall.filter(is_under_half, pl.col("value") < 0.5, metric="roc_auc")
        return dict(found.select("model", "value").rows())

    @cached_property
    def scored(self) -> Scored | None:
        if not self.subject.is_ranked:
            return None
        weakest = [] if self.truth.positive is not None else self.per_class["label"].to_list()
        return Scored.from_subject(self.subject, self.truth, weakest)

    @cached_property
    def segments(self) -> Groups | None:
        columns = [column for column in self.subject.request.by if column is not self.time]
        return (
            groups.segments(self.subject, self.truth, columns, self.primary_metric)
            if columns
            else None
        )

    @cached_property
    def periods(self) -> Groups | None:
        return groups.periods(self.subject, self.truth, self.time) if self.time else None

    @cached_property
    def time(self) -> Column | None:
        """The first date in `by`, if it has two values or more."""
        dates = (c for c in self.subject.request.by if c.dtype in (pl.Date, pl.Datetime))
        spans = ((c, self.subject.all_rows[c.role]) for c in dates)
        return next((column for column, values in spans if values.min() != values.max()), None)


def _rank(answers: Answers) -> None:
    for label in answers.obs.curve_classes():
        ranking(answers.obs, label)


def _ranks(subject: Subject, truth: Truth) -> bool:
    """Whether every class has a score. Neither a confidence nor the best few give that."""
    request = subject.request
    if not request.scores or (request.score_of == "pred" and len(truth.support) > 2):
        return False
    for scores in (scores for scores in request.scores if isinstance(scores, NamedScores)):
        shapes = subject.rows[scores.names.role].drop_nulls().unique().to_list()
        if scores.lacks_values(shapes, len(scores.classes(shapes, request.truth))):
            return False
    return True


def _predicts(subject: Subject, truth: Truth) -> bool:
    """Whether rows have predicted classes. Of two, the higher score means a threshold of 0.5."""
    request = subject.request
    is_chosen = request.has_pred or request.threshold is not None
    return is_chosen or (
        truth.positive is None and len(truth.support) > 2 and not truth.is_multilabel
    )


def _suitable_metrics(subject: Subject, truth: Truth) -> tuple[list[str], str]:
    of_scores = ["roc_auc", "average_precision"] if _ranks(subject, truth) else []
    if of_scores and not _predicts(subject, truth):
        return of_scores, "it needs no threshold"
    of_counts = ["accuracy", "precision", "recall", "f1"]
    if truth.positive is not None:
        of_counts.insert(3, "specificity")
    if truth.is_multilabel:
        return ["f1", *of_counts[:-1], "hamming_loss", *of_scores], "it gives each label its due"
    if not truth.is_lopsided:
        return of_counts + of_scores, "the classes are of like size"
    # F1 ignores the true negatives, so it flatters too where they are the rare ones.
    first = "balanced_accuracy" if (truth.prevalence or 0) > 0.5 else "f1"
    names = list(dict.fromkeys([first, *of_counts, *of_scores]))
    return names, "plain accuracy flatters where a class is rare"
