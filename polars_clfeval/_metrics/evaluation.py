"""What to measure: a request together with its metrics and their averaging."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polars_clfeval._errors import DataError, check_choice, check_number, listing
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import AVERAGES, Average, Metric, Scope
from polars_clfeval._metrics.count_formulas import COVERAGE
from polars_clfeval._metrics.multilabel import for_label_sets
from polars_clfeval._metrics.ranked import HandTill
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._results.schemas import Fields, label_field

MAX_CLASS_ROWS = 10_000_000


@dataclass(frozen=True)
class Evaluation:
    request: Request
    metrics: list[Metric]
    average: Average
    zero_division: float | None

    @classmethod
    def of(
        cls, request: Request, metrics: Any, average: Average, zero_division: float | None = None
    ) -> "Evaluation":
        check_choice("average", average, (*AVERAGES, None))
        if zero_division is not None:
            check_number("zero_division", zero_division, "[-inf, inf]")
        chosen = several_metrics(default_metrics(request) if metrics is None else metrics)
        if request.abstain is None and any(metric.is_coverage for metric in chosen):
            raise DataError("'coverage' is the share of rows answered, so it needs `abstain=`.")
        if request.average_over is not None:
            average = _average_of_some(average, chosen)
        if request.is_multilabel or average == "samples":
            average = _average_of_labels(request, average)
            chosen = [
                m if m.is_coverage else for_label_sets(m, average, zero_division) for m in chosen
            ]
        needs: dict[str, list[str]] = {}
        for metric in chosen:
            needs.setdefault(metric.needs, []).append(metric.name)
        ordered = [m.name for m in chosen if m.needs_order and average not in (None, "binary")]
        of_scores = [m.name for m in chosen if m.needs != "predictions"]
        is_over_classes = average in ("macro", "micro", "weighted")
        request = replace(
            request.using(needs),
            order_for=listing(ordered) if is_over_classes or request.positive is None else None,
            averages_scores=listing(of_scores) if is_over_classes else None,
            needs_sums_of_one=any(
                m.needs in ("probabilities", "confidence") and m.ideal is None for m in chosen
            ),
        )
        return cls(request, chosen, average, zero_division)

    @classmethod
    def of_one(cls, request: Request, metric: Any, average: Average) -> "Evaluation":
        """For methods that order things by one number."""
        check_choice("average", average, AVERAGES)
        default = "roc_auc" if request.scores else "accuracy"
        evaluation = cls.of(request, [default if metric is None else metric], average)
        evaluation.metrics[0].direction()
        refuse_coverage(evaluation.metrics[0])
        return evaluation

    @property
    def label_fields(self) -> Fields:
        return label_field(self.request) if self.average is None else []

    def scope(self, obs: Observations) -> Scope:
        average = self.average
        if average == "auto":
            average = "macro" if obs.positive is None else "binary"
        if average == "binary" and obs.positive is None and obs.n_classes:
            raise DataError(
                f"average='binary' needs a positive class among {listing(obs.classes)}. "
                "Pass `positive=`, or another `average`."
            )
        if self.request.average_over is not None:
            return self._scope_of_some(obs, obs.codes_of(self.request.average_over))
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
        if request.values_for and unscored and (len(obs.scored) == 1 or len(unscored) == len(over)):
            raise DataError(
                f"`average_over` has {obs.classes[unscored[0]]!r}, which has no score for "
                f"{request.values_for}. Give `score` a column for every class."
            )
        if self.average is None:
            return Scope(None, over, self.zero_division)
        return Scope(self.average, np.arange(obs.n_classes), self.zero_division, over)

    def sizes(self, sample: Sample, segment: Array) -> dict[str, Array]:
        """The columns from `n` to `n_dropped`, for the rows of a `grid` over all segments."""
        found = {name: values[segment] for name, values in sample.sizes().items()}
        if self.average is None and (is_answered := sample.is_answered) is not None:
            of_all_models = replace(sample, answered=[is_answered], own=sample.models[:1])
            scope = self.scope(sample.own[0]).undefined_as_null()
            of_classes = COVERAGE.values(of_all_models.answers(0, by_class=True), scope)
            found["coverage"] = of_classes.repeat(len(segment) // of_classes.size)
        return found

    def subject(self, metric: Metric, sample: Sample, model: int) -> tuple[Observations, Scope]:
        """The rows that a metric measures. `model` is a position among the sample's own."""
        obs = sample.models[model]
        if not metric.is_coverage:
            return obs, self.scope(obs)
        if self.average is not None:
            return sample.answers(model), Scope("binary", np.array([1]))
        # The coverage of a class is the share of its own rows that were answered.
        return sample.answers(model, by_class=True), self.scope(obs)


def refuse_coverage(metric: Metric) -> None:
    if metric.is_coverage:
        raise DataError("'coverage' is a metric of `metrics`, `intervals` and `compare` alone.")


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


def default_metrics(request: Request) -> list[str]:
    has_class_scores = not all(scores.is_single for scores in request.scores)
    predicts = request.has_pred or request.threshold is not None or has_class_scores
    of_counts = ["accuracy", "precision", "recall", "f1"] if predicts else []
    of_scores = ["roc_auc", "average_precision"] if request.scores else []
    return of_counts + of_scores + ["coverage"] * (request.abstain is not None)


def grid(
    obs: Observations, scope: Scope, each: int = 1, segments: Array | None = None
) -> tuple[Array, dict[str, Any]]:
    """The segment and the label of `each` rows per segment and column of the scope."""
    segments = np.arange(obs.n_segments) if segments is None else segments
    if scope.average is None and (n := len(segments) * scope.width * each) > MAX_CLASS_ROWS:
        raise DataError(
            f"{scope.width:,} classes in {len(segments):,} segments make {n:,} rows, over the "
            f"limit of {MAX_CLASS_ROWS:,}. Ask for an average, or pass `positive=` or less in `by`."
        )
    segment = np.repeat(segments, scope.width * each)
    if scope.average is not None:
        return segment, {}
    return segment, {"label": obs.classes[np.tile(scope.classes.repeat(each), len(segments))]}
