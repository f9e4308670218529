"""What to measure: a request together with its metrics and their averaging."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polars_clfeval._errors import DataError, check_choice, check_number, listing
from polars_clfeval._inputs.request import Request
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Average, Metric, Scope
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
        check_choice("average", average, ("auto", "binary", "macro", "micro", "weighted", None))
        if zero_division is not None:
            check_number("zero_division", zero_division, "[-inf, inf]")
        chosen = several_metrics(default_metrics(request) if metrics is None else metrics)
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
            needs_sums_of_one=bool(needs.keys() & {"probabilities", "confidence"}),
        )
        return cls(request, chosen, average, zero_division)

    @classmethod
    def of_one(cls, request: Request, metric: Any, average: Average) -> "Evaluation":
        """For methods that order things by one number."""
        check_choice("average", average, ("auto", "binary", "macro", "micro", "weighted"))
        default = "roc_auc" if request.scores else "accuracy"
        evaluation = cls.of(request, [default if metric is None else metric], average)
        evaluation.metrics[0].direction()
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
        is_one = self.request.positive is not None or len(obs.scored) == 1
        if average == "binary" or (is_one and obs.positive is not None):
            classes = np.array([obs.positive or 0])
        else:
            classes = np.arange(obs.n_classes)
        return Scope(
            average, obs.named(classes) if average is None else classes, self.zero_division
        )


def default_metrics(request: Request) -> list[str]:
    has_class_scores = not all(scores.is_single for scores in request.scores)
    predicts = request.has_pred or request.threshold is not None or has_class_scores
    of_counts = ["accuracy", "precision", "recall", "f1"] if predicts else []
    return of_counts + (["roc_auc", "average_precision"] if request.scores else [])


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
