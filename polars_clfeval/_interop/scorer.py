"""Metrics as a `scoring=` for scikit-learn, which is imported only when it asks for routing."""

from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any, Self

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, check_choice, check_number
from polars_clfeval._inputs.arguments import Label, Shared, parse
from polars_clfeval._interop.frames import to_polars
from polars_clfeval._metrics.base import AVERAGES, Average, Metric
from polars_clfeval._metrics.evaluation import Evaluation, refuse_coverage
from polars_clfeval._metrics.registry import IntoMetrics, several_metrics
from polars_clfeval._results import tables


def scorer(
    metric: IntoMetrics,
    *,
    positive: Label | None = None,
    average: Average = "auto",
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
    threshold
        The probability, or else the decision value, from which a call is positive. Default: the
        model's own `predict`.

    Returns
    -------
    Scorer
        A function of a fitted model, its inputs and the truth, which can be pickled.

    Examples
    --------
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
    return Scorer(metric, positive, average, threshold)


@dataclass
class Scorer:
    metric: IntoMetrics
    positive: Label | None
    average: Average
    threshold: float | None
    # Under scikit-learn's routing: whether it wants the weights, or the name that they go by.
    wants_weights: bool | str | None = True

    def __call__(
        self, estimator: Any, x: Any, y: Any, sample_weight: Any = None
    ) -> float | dict[str, float]:
        ask = cache(partial(_response, estimator, x))
        given = {"y": _column(y)} | ({} if sample_weight is None else {"weight": sample_weight})
        rows, found = to_polars(given), {}
        for metric in several_metrics(self.metric):
            method = self._method(metric, estimator, rows["y"])
            value = self._value(metric, rows.with_columns(**{method: ask(method)}), estimator)
            found[metric.name] = np.nan if value is None else metric.direction() * value
        return found.popitem()[1] if isinstance(self.metric, str | Metric | pl.Expr) else found

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        self.wants_weights = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner="scorer")
        request.score.add_request(param="sample_weight", alias=self.wants_weights)
        return request

    def _method(self, metric: Metric, estimator: Any, truth: pl.Series) -> str:
        if metric.needs == "predictions" and self.threshold is None:
            return "predict"
        methods = ["predict_proba", "decision_function"]
        if metric.needs in ("probabilities", "confidence"):
            methods.pop()
        elif metric.needs == "scores" and (truth.dtype.is_nested() or len(estimator.classes_) == 2):
            methods.reverse()  # Probabilities that round to 1 would tie.
        for method in (method for method in methods if hasattr(estimator, method)):
            return method
        name = type(estimator).__name__
        raise DataError(f"{metric.name!r} needs {' or '.join(methods)}, which {name} lacks.")

    def _value(self, metric: Metric, rows: pl.DataFrame, estimator: Any) -> float | None:
        """The last of the columns is the model's response."""
        response, is_multilabel = rows.columns[-1], rows["y"].dtype.is_nested()
        shared = Shared(
            positive=self.positive, weight="weight" if "weight" in rows.columns else None
        )
        if self.positive is not None and not is_multilabel:  # A fold may lack the positive class.
            known = [*estimator.classes_.tolist(), *rows["y"].unique().drop_nulls()]
            shared = shared._replace(labels=list(dict.fromkeys(known)))
        if response == "predict":
            request = parse(rows, shared, "y", response)
        else:
            classes = None if is_multilabel else estimator.classes_
            request = parse(
                rows, shared._replace(score_labels=classes), "y", None, response, self.threshold
            )
        table = tables.metrics(Evaluation.of(request, metric.alias("value"), self.average))
        value: float | None = table.lazy().collect()["value"].item()
        return value


def _column(values: Any) -> Any:
    """Labels, or a matrix of indicators, which may be sparse. One column is plain labels."""
    if hasattr(values, "toarray"):
        return values.toarray()
    if np.ndim(values) < 2:
        return values
    matrix = np.asarray(values)
    return matrix[:, 0] if matrix.shape[1] == 1 else matrix


def _response(estimator: Any, x: Any, method: str) -> pl.Series:
    """Predictions, or a score for each class."""
    found = getattr(estimator, method)(x)
    if method == "predict":
        return to_polars({method: _column(found)}).to_series()
    if isinstance(found, list):  # For each of several labels, its probabilities of 0 and of 1.
        is_one = (classes == 1 for classes in estimator.classes_)
        found = np.column_stack([p @ one for p, one in zip(found, is_one, strict=True)])
    return pl.Series(np.column_stack([-found, found]) if found.ndim == 1 else found)
