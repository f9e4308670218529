"""What to measure: rows together with its metrics and their averaging."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import ModelSample, by_position
from polars_clfeval._errors import DataError, check_choice, check_number, listing, suggestion
from polars_clfeval._metrics.base import AVERAGES, Average, Input, Metric, Scope
from polars_clfeval._metrics.count_formulas import COVERAGE, SELECTION_RATE
from polars_clfeval._metrics.multilabel import for_label_sets
from polars_clfeval._metrics.ranked import ROC_AUC, HandTill
from polars_clfeval._metrics.registry import REGISTRY, several_metrics
from polars_clfeval._numbers import Array
from polars_clfeval._read.classes import Classes, check_class_rows, places_on_scale
from polars_clfeval._read.columns import COUNT
from polars_clfeval._read.labels import averaged_labels, two_class_coding
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.sums import check_sums
from polars_clfeval._read.suspect_labels import (
    check_no_stray,
    check_order_declared,
    refuse_third_class,
)
from polars_clfeval._schemas import Fields

if TYPE_CHECKING:
    from polars_clfeval._stats.compare.baselines import Pairing


OVER_CLASSES = ("macro", "micro", "weighted")
_ONE_CLASS = "judge one class by its own column, with `positive=`"


@dataclass(frozen=True)
class Evaluation:
    rows: Rows
    metrics: list[Metric]
    average: Average
    # The classes that the average runs over, unless that is all of them.
    over: list[Any] | None
    zero_division: float | None
    # Whether a table of classes has all of them, although one is positive.
    lists_every_class: bool = False

    @classmethod
    def parse(
        cls,
        rows: Rows,
        metrics: Any,
        average: Average,
        average_over: Any = None,
        zero_division: float | None = None,
        keeps_scores: bool = False,
    ) -> "Evaluation":
        """`keeps_scores` keeps every class's score, whether or not a metric uses it."""
        check_choice("average", average, (*AVERAGES, None))
        if zero_division is not None:
            check_number("zero_division", zero_division, "[-inf, inf]")
        over = averaged_labels(average_over, rows.truth)
        chosen = _default_metrics(rows) if metrics is None else several_metrics(metrics)
        if rows.refusals is None and any(metric.is_coverage for metric in chosen):
            raise DataError("'coverage' is the share of rows answered, so it needs `abstain=`.")
        if not rows.has_truth:
            is_averaged = average not in ("auto", "binary", None) or bool(over)
            _check_without_truth(rows, chosen, is_averaged)
        if over is not None:
            rows, average = rows.requiring_labels(over), _average_of_some(average, chosen)
        if rows.is_multilabel or average == "samples":
            average = _average_of_labels(rows, average)
            chosen = [for_label_sets(metric, average, zero_division) for metric in chosen]
        rows = rows if average is None else needing_labels_for(rows, chosen)
        rows = rows_for(rows, [*chosen, ROC_AUC] if keeps_scores else chosen)
        rows = rows.with_check(partial(_check_averaging, chosen, average, over))
        return cls(rows, chosen, average, over, zero_division)

    @classmethod
    def parse_one(
        cls, rows: Rows, metric: Any, average: Average, average_over: Any
    ) -> "Evaluation":
        """For methods that order things by one number."""
        check_choice("average", average, AVERAGES)
        default = "roc_auc" if rows.scores else "accuracy"
        evaluation = cls.parse(rows, [default if metric is None else metric], average, average_over)
        evaluation.metrics[0].direction()
        refuse_coverage(evaluation.metrics[0])
        return evaluation

    @property
    def label_fields(self) -> Fields:
        return self.rows.label_field if self.average is None else []

    @property
    def n_keys(self) -> int:
        """How many of a result's columns name its segment, model and class."""
        return len(self.rows.keys) + len(self.label_fields)

    @property
    def rates_of_all(self) -> list[Metric]:
        return rates_of_all(self.metrics, self.rows)

    def with_coverage(self) -> "Evaluation":
        return replace(self, metrics=with_coverage(self.metrics, self.rows))

    def scope(self, obs: Observations) -> Scope:
        average = self.average
        if average == "auto":
            average = "macro" if obs.positive is None and self.rows.has_truth else "binary"
        if self.over is not None:
            over = obs.codes(self.over)
            if average is None:
                return Scope(None, over, self.zero_division)
            return Scope(average, np.arange(obs.n_classes), self.zero_division, over)
        is_one = self.rows.positive is not None or len(obs.scored) == 1
        is_one = is_one and obs.positive is not None and not self.lists_every_class
        if average == "binary" or is_one:
            classes = np.array([obs.positive or 0])
        else:
            classes = np.arange(obs.n_classes)
        classes = obs.named(classes) if average is None else classes
        return Scope(average, classes, self.zero_division)

    def measured(self, metric: Metric, answers: ModelSample) -> tuple[Observations, Scope]:
        """The rows and the classes that a metric measures."""
        if not metric.is_coverage:
            return answers.obs, self.scope(answers.obs)
        if self.average is not None:
            return answers.coverage_rows(), Scope("binary", np.array([1]))
        # The coverage of a class is the share of its own rows that were answered.
        return answers.coverage_rows(by_class=True), self.scope(answers.obs)

    def result_rows(
        self, answers: ModelSample, each: int = 1, pairing: "Pairing | None" = None
    ) -> tuple[Array, dict[str, Any]]:
        """`each` rows per segment, or per compared group, and per column of the scope.

        It gives their segments, and their columns from `label` to `n_dropped`.
        """
        obs, scope = answers.obs, self.scope(answers.obs)
        n_groups = obs.n_segments if pairing is None else len(pairing)
        if scope.average is None:
            check_class_rows(scope.width, n_groups, each)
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


def rows_for(rows: Rows, metrics: list[Metric]) -> Rows:
    """With what the metrics use and no more, since only that is checked."""
    of_ranks = needing(metrics, "class scores")
    of_values = needing(metrics, "scores", "probabilities")
    of_probabilities = needing(metrics, "probabilities", "confidence")
    if of_ranks and (not rows.scores or any(scores.is_single for scores in rows.scores)):
        raise DataError(f"{of_ranks} needs class scores, given in `score=`.")
    if of_probabilities and not rows.scores:
        raise DataError(f"{of_probabilities} needs probabilities, given in `score=`.")
    if needing([m for m in metrics if m.ideal is None], "probabilities", "confidence"):
        rows = rows.with_check(partial(check_probability_sums, cure=_ONE_CLASS))
    # Under `proxy`, the predictions may have decided which rows were labelled.
    predicts = needing(metrics, "predictions") or (rows.proxy and _has_predictions(rows))
    if of_values or (of_ranks and rows.is_multilabel):
        rows = rows.requiring_scores(of_values or of_ranks)
    elif not of_ranks:
        rows = rows.with_confidence_alone() if of_probabilities else rows.without_scores()
    rows = rows.with_predictions() if predicts else rows.without_predictions()
    return rows.as_probabilities(of_probabilities) if of_probabilities else rows


def with_coverage(metrics: list[Metric], rows: Rows) -> list[Metric]:
    """Where models may abstain, one could otherwise win by refusing the hard rows."""
    if rows.refusals is None or any(metric.is_coverage for metric in metrics):
        return metrics
    return several_metrics([*metrics, COVERAGE])


def rates_of_all(metrics: Iterable[Metric], rows: Rows) -> list[Metric]:
    """The selection rates, if the other metrics may leave out rows for want of a label."""
    leaves_out = rows.proxy or (rows.drops_missing and rows.needs_truth)
    return list(filter(is_selection_rate, metrics)) if leaves_out else []


def needing_labels_for(rows: Rows, metrics: list[Metric]) -> Rows:
    """Selection rates need none."""
    return replace(rows, needs_truth=False) if all(map(is_selection_rate, metrics)) else rows


def needing(metrics: list[Metric], *inputs: Input) -> str:
    """The metrics that need any of these, for a message."""
    return listing(metric.name for metric in metrics if metric.needs in inputs)


def check_probability_sums(found: Classes, cure: str) -> None:
    rows = found.rows
    for model, scored, is_partial in found.scored_models():
        if model.scores and len(scored) > 1 and not (is_partial or rows.is_multilabel):
            data = found.data.filter(model.answered.value) if model.answered else found.data
            each = by_position([data[c.role] for c in model.scores.columns], len(scored), 0)
            count = data[COUNT].to_numpy() if rows.count else None
            check_sums(model.scores.name, each, count, cure)


def _check_averaging(
    metrics: list[Metric], average: Average, over: list[Any] | None, found: Classes
) -> None:
    rows, labels = found.rows, found.labels
    if average is not None and len(labels) > 2 and rows.labels is None and not rows.is_multilabel:
        _check_meant_as_many(found, may_be_stray=average == "auto" and rows.positive is None)
    is_binary = average == "binary" or (average == "auto" and not rows.has_truth)
    if is_binary and found.positive is None and labels:
        who, other = "average='binary'", "another `average`"
        if not rows.has_truth:
            who, other = "The selection rate", "average=None for that of each class"
        raise DataError(
            f"{who} needs a positive class among {listing(labels)}. Pass `positive=`, or {other}."
        )
    is_mean = average in OVER_CLASSES or (average == "auto" and found.positive is None and labels)
    is_of_all = over is None and not rows.may_predict_several
    if is_mean and is_of_all and any(map(is_selection_rate, metrics)):
        raise DataError(
            "Every row is selected as some class, so the mean selection rate of "
            f"{listing(labels)} says nothing. Name the class that counts as selected in "
            "`positive=` and leave `average` out, or pass average=None for that of each class."
        )
    who = in_order_of_classes(metrics, average, rows)
    if who and not (rows.labels or places_on_scale(labels, rows)):
        check_order_declared(labels, rows.truth, who)
    for number, scored in enumerate(found.scored):
        is_merged = found.is_against_rest(number) and len(labels) > 2
        of_scores = listing(metric.name for metric in metrics if metric.needs != "predictions")
        if is_merged and scored and of_scores and average in OVER_CLASSES:
            raise DataError(
                "With `threshold` and `positive`, count metrics are of that class and the rest, "
                f"while {of_scores} is averaged over all classes. Ask for them in two calls."
            )
        if over is not None:
            _check_averaged_scores(found, number, over, needing(metrics, "scores", "probabilities"))


def _check_meant_as_many(found: Classes, may_be_stray: bool) -> None:
    """A truth that is coded as two classes is not to be averaged by accident."""
    truth, *preds = found.held
    if len(truth.labels) > 2 and may_be_stray:
        check_no_stray(truth, found.named)
    if len(truth.labels) == 2 and two_class_coding(truth.labels, truth.column.dtype):
        for pred in preds:
            if foreign := sorted({*pred.labels} - {*truth.labels} - found.named):
                refuse_third_class(pred, foreign, found.rows)


def is_selection_rate(metric: Metric) -> bool:
    """Under any alias or direction."""
    return getattr(metric, "share", None) == SELECTION_RATE.share


def in_order_of_classes(metrics: list[Metric], average: Average, rows: Rows) -> str:
    """The metrics whose value depends on that order, for a message."""
    is_of_all = average in OVER_CLASSES or (average == "auto" and rows.positive is None)
    return listing(metric.name for metric in metrics if metric.needs_order and is_of_all)


def _check_averaged_scores(found: Classes, number: int, over: list[Any], needed_by: str) -> None:
    scored, is_against_rest = found.scored[number], found.is_against_rest(number)
    if is_against_rest or not scored:
        scored = [found.positive_label]
    if is_against_rest and len(found.labels) > 2 and over != scored:
        raise DataError(
            "Beside `positive`, the other classes have no score or prediction of their own and "
            "are merged, so `average_over` cannot name them."
        )
    held = [label for label in found.labels if label in over]
    unscored = [label for label in held if label not in scored]
    if needed_by and unscored and (len(scored) == 1 or unscored == held):
        raise DataError(
            f"`average_over` has {unscored[0]!r}, which has no score for {needed_by}. Give "
            "`score` a column for every class."
        )


def refuse_coverage(metric: Metric) -> None:
    if metric.is_coverage:
        raise DataError("'coverage' is a metric of `metrics`, `intervals` and `compare` alone.")


def _check_without_truth(rows: Rows, metrics: list[Metric], is_averaged: bool) -> None:
    reads_truth = [
        repr(metric.name)
        for metric in metrics
        if not (metric.is_coverage or is_selection_rate(metric))
    ]
    if is_averaged:
        reads_truth.append("An average over the classes")
    if reads_truth:
        raise DataError(
            f"{reads_truth[0]} needs the true labels, and the frame has no column 'y_true'. Name "
            f"them in `truth`. {suggestion('y_true', rows.given_names)}"
        )


def _average_of_some(average: Average, metrics: list[Metric]) -> Average:
    if average == "binary":
        raise DataError("average='binary' is of one class, so it takes no `average_over`.")
    if of_pairs := [metric.name for metric in metrics if isinstance(metric, HandTill)]:
        raise DataError(
            f"{of_pairs[0]!r} is a mean over pairs of classes, so it takes no `average_over`. "
            "Use 'roc_auc'."
        )
    return "macro" if average == "auto" else average


def _average_of_labels(rows: Rows, average: Average) -> Average:
    if not rows.is_multilabel:
        raise DataError(
            "average='samples' is for rows that hold several labels. With one class a row, "
            "'micro' is the mean over rows."
        )
    if rows.positive is None:
        return "macro" if average == "auto" else average
    if average not in ("auto", "binary", None):
        raise DataError(f"`positive` picks one label, and average={average!r} takes all. Pass one.")
    return None if average is None else "binary"


def _has_predictions(rows: Rows) -> bool:
    has_class_scores = not all(scores.is_single for scores in rows.scores)
    return rows.has_pred or rows.threshold is not None or has_class_scores


def _default_metrics(rows: Rows) -> list[Metric]:
    names = ["accuracy", "precision", "recall", "f1"] if _has_predictions(rows) else []
    names += ["roc_auc", "average_precision"] if rows.scores else []
    found = [REGISTRY[name] for name in (names if rows.has_truth else ["selection_rate"])]
    return found if rows.refusals is None else [*found, COVERAGE]
