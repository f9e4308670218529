"""Metrics as a `scoring=` for scikit-learn, which is imported only when it asks for routing."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, check_choice, check_number, listing
from polars_clfeval._interop.frames import to_polars
from polars_clfeval._metrics.base import AVERAGES, Average, Metric
from polars_clfeval._metrics.evaluation import Evaluation, in_order_of_classes, refuse_coverage
from polars_clfeval._metrics.registry import IntoMetrics, several_metrics
from polars_clfeval._read.arguments import Shared, read, repeatable
from polars_clfeval._read.columns import Source, is_text
from polars_clfeval._read.labels import Label, Labels, as_labels
from polars_clfeval._read.one_hot import with_one_hot_as_classes
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.suspect_labels import (
    HeldLabels,
    check_no_stray,
    check_order_declared,
    check_spellings,
)
from polars_clfeval._tables.metrics import metrics_table

_DECLARING = (
    "A scorer has no `labels`: an ordered pandas Categorical or an Enum as `y` lists the classes."
)


def scorer(
    metric: IntoMetrics,
    *,
    positive: Label | None = None,
    average: Average = "auto",
    average_over: Labels | None = None,
    threshold: float | None = None,
) -> "Scorer":
    """A `scoring=` for scikit-learn's searches and cross-validation.

    It asks the model for what the metric needs, and takes `sample_weight`, routed or not. A loss is
    negated, so that more is always better, and an undefined value is NaN.

    Parameters
    ----------
    metric
        A name or a result of `polars_clfeval.metric`. A list of them scores as a dict by name.
    positive
        The class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
    average
        As in `metrics`. "auto" is binary where there is a positive class, else macro.
    average_over
        The classes that the average runs over. Default: all of them.
    threshold
        The probability, or else the decision value, that predicts the positive class. Default: the
        model's own `predict`.

    Returns
    -------
    Scorer
        A function of a fitted model, its inputs and the truth, which can be pickled.

    Examples
    --------
    >>> from polars_clfeval import scorer
    >>> from sklearn.dummy import DummyClassifier
    >>> x, y = [[0]] * 4, [0, 0, 0, 1]
    >>> scorer(["accuracy", "brier"])(DummyClassifier().fit(x, y), x, y)
    {'accuracy': 0.75, 'brier': -0.1875}
    """
    check_choice("average", average, AVERAGES)
    if threshold is not None:
        check_number("threshold", threshold, "[-inf, inf]")
    for each in several_metrics(metric):
        refuse_coverage(each)
        each.direction()
    return Scorer(metric, positive, average, threshold, average_over=repeatable(average_over))


@dataclass(eq=False)
class Scorer:
    metric: IntoMetrics
    positive: Label | None
    average: Average
    threshold: float | None
    # Under scikit-learn's routing: whether it wants the weights, or the name that they go by.
    wants_weights: bool | str | None = True
    average_over: Labels | None = None

    def __call__(
        self, estimator: Any, x: Any, y: Any, sample_weight: Any = None
    ) -> float | dict[str, float]:
        given = {"y": _column(y)} | ({} if sample_weight is None else {"weight": sample_weight})
        rows, metrics = to_polars(given), several_metrics(self.metric)
        classes = _classes(estimator, rows)
        methods = [self._method(metric, estimator, classes) for metric in metrics]
        responses = {method: _response(estimator, x, method, classes) for method in set(methods)}
        frame, found = rows.with_columns(**responses), {}
        for metric, method in zip(metrics, methods, strict=True):
            value = self._value(metric, frame, method, classes)
            found[metric.name] = np.nan if value is None else metric.direction() * value
        return found.popitem()[1] if isinstance(self.metric, str | Metric | pl.Expr) else found

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        self.wants_weights = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner="scorer")
        request.score.add_request(param="sample_weight", alias=self.wants_weights)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search asks this of each scorer in a dict."""
        return True

    def _method(self, metric: Metric, estimator: Any, classes: list[Any] | None) -> str:
        if metric.needs == "predictions" and self.threshold is None:
            return "predict"
        methods = ["predict_proba", "decision_function"]
        if metric.needs in ("probabilities", "confidence"):
            methods.pop()
        elif metric.needs == "scores" and (classes is None or len(classes) == 2):
            methods.reverse()  # Probabilities that round to 1 would tie.
        if offered := [method for method in methods if hasattr(estimator, method)]:
            return offered[0]
        name = type(estimator).__name__
        raise DataError(f"{metric.name!r} needs {' or '.join(methods)}, which {name} lacks.")

    def _value(
        self, metric: Metric, frame: pl.DataFrame, response: str, classes: list[Any] | None
    ) -> float | None:
        is_ordered = isinstance(frame.schema["y"], pl.Enum)
        shared = Shared(
            positive=self.positive,
            labels=None if is_ordered or classes is None else sorted(classes),
            score_labels=None if response == "predict" else classes,
            weight="weight" if "weight" in frame.schema else None,
        )
        if response == "predict":
            rows = read(frame, shared, "y", response)
        else:
            rows = read(frame, shared, "y", None, response, self.threshold)
        rows = rows if self.average == "samples" else with_one_hot_as_classes(rows)
        evaluation = Evaluation.parse(rows, metric.alias("value"), self.average, self.average_over)
        if shared.labels:
            who = in_order_of_classes([metric], evaluation.average, rows)
            self._check_classes(frame, rows, who, may_be_stray=evaluation.average == "auto")
        value: float | None = metrics_table(evaluation).lazy().collect()["value"].item()
        return value

    def _check_classes(
        self, frame: pl.DataFrame, rows: Rows, needs_order: str, may_be_stray: bool
    ) -> None:
        """A model's classes stand in for `labels`, but nobody vouched for them or their order."""
        classes, truth = rows.labels or [], rows.truth
        data = frame.select(pl.col("y").alias(truth.role))
        seen = set(data.to_series().unique())
        held = HeldLabels(truth, [label for label in classes if label in seen], data)
        try:
            check_order_declared(classes, truth, needs_order)
            if is_text(truth.dtype):
                check_spellings(held.labels, [held], {rows.positive})
            if may_be_stray and rows.positive is None and len(held.labels) > 2:
                check_no_stray(held, set())
        except DataError as error:
            raise DataError(f"{error} {_DECLARING}") from None


def _classes(estimator: Any, rows: pl.DataFrame) -> list[Any] | None:
    """The model's, and then any that it never saw, so that every fold is the same problem.

    None where a row has several labels, or the model does not tell.
    """
    if rows["y"].dtype.is_nested():
        return None
    seen = rows["y"].unique().drop_nulls().sort().to_list()
    if hasattr(estimator, "classes_"):
        own = np.asarray(estimator.classes_).tolist()
    elif {*seen} <= {-1, 1}:  # An outlier detector says -1 of an outlier.
        own = [-1, 1]
    else:
        return None
    labels = as_labels([*own, *seen], Source(rows).one("y", "truth"), "The model or `y` has")
    if len(seen) > 1 and len(own) > 1 and len({*labels}) == len(own) + len(seen):
        raise DataError(
            f"The model's classes are {listing(own)} and `y` has {listing(seen)}, so every row "
            "would count as wrong. Give `y` the labels that the model was fitted on."
        )
    return list(dict.fromkeys(labels))


def _column(values: Any) -> Any:
    """Labels, or a matrix of indicators, which may be sparse. One column is plain labels."""
    if hasattr(values, "toarray"):
        return values.toarray()
    if np.ndim(values) < 2:
        return values
    matrix = np.asarray(values)
    return matrix[:, 0] if matrix.shape[1] == 1 else matrix


def _response(estimator: Any, x: Any, method: str, classes: list[Any] | None) -> pl.Series:
    """Predictions, or a score for each of the classes."""
    found = getattr(estimator, method)(x)
    if method == "predict":
        return to_polars({method: _column(found)}).to_series()
    if isinstance(found, list):  # For each of several labels, its probabilities of 0 and of 1.
        is_one = (own == 1 for own in estimator.classes_)
        found = np.column_stack([p @ one for p, one in zip(found, is_one, strict=True)])
    found = np.asarray(found)
    if found.ndim == 1:
        found = np.column_stack([-found, found])
    elif method == "decision_function" and classes is not None:
        _refuse_pairwise_margins(estimator)
    n_unseen = 0 if classes is None else max(len(classes) - found.shape[1], 0)
    if n_unseen:
        no_chance = 0.0 if method == "predict_proba" else -np.inf
        found = np.pad(found, ((0, 0), (0, n_unseen)), constant_values=no_chance)
    return pl.Series(found)


def _refuse_pairwise_margins(estimator: Any) -> None:
    """Three classes have three pairs, so the shape of the margins does not give them away."""
    if getattr(estimator, "decision_function_shape", None) == "ovo":
        raise DataError(
            "The model gives a margin for each pair of classes, and the metric needs one for "
            "each class. Set decision_function_shape='ovr'."
        )
    if hasattr(estimator, "steps"):
        _refuse_pairwise_margins(estimator.steps[-1][1])
    for wrapped in ("best_estimator_", "estimator_", "final_estimator_"):
        if hasattr(estimator, wrapped):
            _refuse_pairwise_margins(getattr(estimator, wrapped))
