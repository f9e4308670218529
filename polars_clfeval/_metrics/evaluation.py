"""What to measure: a request together with its metrics and their averaging."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import Answers
from polars_clfeval._errors import DataError, check_choice, check_number, listing, suggestion
from polars_clfeval._metrics.base import AVERAGES, Average, Input, Metric, Scope
from polars_clfeval._metrics.count_formulas import COVERAGE, SELECTION_RATE
from polars_clfeval._metrics.multilabel import for_label_sets
from polars_clfeval._metrics.ranked import HandTill
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._numbers import Array
from polars_clfeval._read.rows import Needs, Request
from polars_clfeval._schemas import Fields
from polars_clfeval._stats.compare.baselines import Pairing

MAX_CLASS_ROWS = 10_000_000


@dataclass(frozen=True)
class Evaluation:
    request: Request
    metrics: list[Metric]
    average: Average
    zero_division: float | None

    @classmethod
    def parse(
        cls, request: Request, metrics: Any, average: Average, zero_division: float | None = None
    ) -> "Evaluation":
        check_choice("average", average, (*AVERAGES, None))
        if zero_division is not None:
            check_number("zero_division", zero_division, "[-inf, inf]")
        chosen = several_metrics(default_metrics(request) if metrics is None else metrics)
        if request.abstain is None and any(metric.is_coverage for metric in chosen):
            raise DataError("'coverage' is the share of rows answered, so it needs `abstain=`.")
        if not request.has_truth:
            _check_without_truth(request, chosen, average)
        if request.average_over is not None:
            average = _average_of_some(average, chosen)
        if request.is_multilabel or average == "samples":
            average = _average_of_labels(request, average)
            chosen = [for_label_sets(metric, average, zero_division) for metric in chosen]
        needs = metric_needs(chosen, average, has_positive=request.positive is not None)
        needs = replace(needs, truth=request.has_truth and not request.proxy)
        if request.proxy and _has_predictions(request):  # They may have decided what was labelled.
            needs = replace(needs, predictions=True)
        return cls(request.needing(needs), chosen, average, zero_division)

    @classmethod
    def parse_one(cls, request: Request, metric: Any, average: Average) -> "Evaluation":
        """For methods that order things by one number."""
        check_choice("average", average, AVERAGES)
        default = "roc_auc" if request.scores else "accuracy"
        evaluation = cls.parse(request, [default if metric is None else metric], average)
        evaluation.metrics[0].direction()
        refuse_coverage(evaluation.metrics[0])
        return evaluation

    @property
    def label_fields(self) -> Fields:
        return self.request.label_field if self.average is None else []

    def scope(self, obs: Observations) -> Scope:
        average = self.average
        if average == "auto":
            average = "macro" if obs.positive is None and self.request.has_truth else "binary"
        if average == "binary" and obs.positive is None and obs.n_classes:
            who, other = "average='binary'", "another `average`"
            if not self.request.has_truth:
                who, other = "The selection rate", "average=None for that of each class"
            raise DataError(
                f"{who} needs a positive class among {listing(obs.classes)}. "
                f"Pass `positive=`, or {other}."
            )
        if self.request.average_over is not None:
            return self._scope_of_some(obs, obs.codes(self.request.average_over))
        is_one = self.request.positive is not None or len(obs.scored) == 1
        if average == "binary" or (is_one and obs.positive is not None):
            classes = np.array([obs.positive or 0])
        else:
            classes = np.arange(obs.n_classes)
        return Scope(
            average, obs.named(classes) if average is None else classes, self.zero_division
        )

    def _scope_of_some(self, obs: Observations, over: Array) -> Scope:
        request = self.request
        if len(obs) and len(over) < len(request.average_over or []):
            raise DataError(
                "Beside `positive`, the other classes have no score or prediction of their own and "
                "are merged, so `average_over` cannot name them."
            )
        unscored = [label for label in over.tolist() if label not in obs.scored]
        if (
            request.needs.scores
            and unscored
            and (len(obs.scored) == 1 or len(unscored) == len(over))
        ):
            raise DataError(
                f"`average_over` has {obs.classes[unscored[0]]!r}, which has no score for "
                f"{request.needs.scores}. Give `score` a column for every class."
            )
        if self.average is None:
            return Scope(None, over, self.zero_division)
        return Scope(self.average, np.arange(obs.n_classes), self.zero_division, over)

    def measured(self, metric: Metric, answers: Answers) -> tuple[Observations, Scope]:
        """The rows and the classes that a metric measures."""
        if not metric.is_coverage:
            return answers.obs, self.scope(answers.obs)
        if self.average is not None:
            return answers.coverage_rows(), Scope("binary", np.array([1]))
        # The coverage of a class is the share of its own rows that were answered.
        return answers.coverage_rows(by_class=True), self.scope(answers.obs)

    def result_rows(
        self, answers: Answers, each: int = 1, pairing: Pairing | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`each` rows per segment, or per compared group, and per column of the scope.

        It gives their segments, and their columns from `label` to `n_dropped`.
        """
        obs, scope = answers.obs, self.scope(answers.obs)
        n_groups = obs.n_segments if pairing is None else len(pairing)
        if scope.average is None and (n := n_groups * scope.width * each) > MAX_CLASS_ROWS:
            raise DataError(
                f"{scope.width:,} classes in {n_groups:,} segments make {n:,} rows, over the limit "
                f"of {MAX_CLASS_ROWS:,}. Ask for an average, or pass `positive=` or less in `by`."
            )
        group = np.arange(n_groups).repeat(scope.width * each)
        columns: dict[str, Any]
        if pairing is None:
            segment, columns = group, {name: v[group] for name, v in answers.sizes().items()}
        else:
            segment, columns = pairing.segment[group], pairing.columns(group, answers)
        if scope.average is None:
            columns["label"] = obs.classes[np.tile(scope.classes.repeat(each), n_groups)]
        if scope.average is None and answers.is_answered is not None and len(group):
            rows = answers.coverage_rows(by_class=True)
            rows = rows if pairing is None else pairing.regroup(rows)
            coverage = COVERAGE.values(rows, scope.undefined_as_null())
            columns["coverage"] = coverage[:n_groups].repeat(each)
        return segment, columns


def metric_needs(metrics: list[Metric], average: Average, has_positive: bool) -> Needs:
    def who(*inputs: Input) -> str:
        return listing(metric.name for metric in metrics if metric.needs in inputs)

    is_over_classes = average in ("macro", "micro", "weighted")
    is_ordered = is_over_classes or (average == "auto" and not has_positive)
    of_scores = who("scores", "probabilities", "class scores", "confidence")
    return Needs(
        predictions=bool(who("predictions")),
        scores=who("scores", "probabilities"),
        class_ranks=who("class scores"),
        confidence=who("confidence"),
        probabilities=who("probabilities", "confidence"),
        sums_to_one=any(
            m.needs in ("probabilities", "confidence") and m.ideal is None for m in metrics
        ),
        class_order=listing(m.name for m in metrics if m.needs_order and is_ordered),
        averaged_scores=of_scores if is_over_classes else "",
    )


def refuse_coverage(metric: Metric) -> None:
    if metric.is_coverage:
        raise DataError("'coverage' is a metric of `metrics`, `intervals` and `compare` alone.")


def _check_without_truth(request: Request, metrics: list[Metric], average: Average) -> None:
    reads_truth = [
        repr(metric.name)
        for metric in metrics
        if not metric.is_coverage and getattr(metric, "share", None) != SELECTION_RATE.share
    ]
    if average not in ("auto", "binary", None) or request.average_over is not None:
        reads_truth.append("An average over the classes")
    if reads_truth:
        raise DataError(
            f"{reads_truth[0]} needs the true labels, and the frame has no column 'y_true'. Name "
            f"them in `truth`. {suggestion('y_true', request.source.schema)}"
        )


def _average_of_some(average: Average, metrics: list[Metric]) -> Average:
    if average == "binary":
        raise DataError("average='binary' is of one class, so it takes no `average_over`.")
    for metric in (metric for metric in metrics if isinstance(metric, HandTill)):
        raise DataError(
            f"{metric.name!r} is a mean over pairs of classes, so it takes no `average_over`. "
            "Use 'roc_auc'."
        )
    return "macro" if average == "auto" else average


def _average_of_labels(request: Request, average: Average) -> Average:
    if not request.is_multilabel:
        raise DataError(
            "average='samples' is for rows that hold several labels. With one class a row, "
            "'micro' is the mean over rows."
        )
    if request.positive is None:
        return "macro" if average == "auto" else average
    if average not in ("auto", "binary", None):
        raise DataError(f"`positive` picks one label, and average={average!r} takes all. Pass one.")
    return average and "binary"


def _has_predictions(request: Request) -> bool:
    has_class_scores = not all(scores.is_single for scores in request.scores)
    return request.has_pred or request.threshold is not None or has_class_scores


def default_metrics(request: Request) -> list[str]:
    names = []
    if _has_predictions(request):
        names += ["accuracy", "precision", "recall", "f1"]
    if request.scores:
        names += ["roc_auc", "average_precision"]
    if not request.has_truth:
        names = [SELECTION_RATE.name]
    return names if request.abstain is None else [*names, "coverage"]
