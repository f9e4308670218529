"""The rows that a report is about, and its way of calling the public methods on them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import polars as pl

from polars_clfeval._errors import DataWarning
from polars_clfeval._inputs.arguments import Shared, parse
from polars_clfeval._inputs.checks import is_complete
from polars_clfeval._inputs.columns import Column, Frame
from polars_clfeval._inputs.doubts import of_aggregates
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import COUNT, amounts, without_uncounted
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._inputs.thresholds import ThresholdTable

# The key of a result per segment or period, which holds their numbers.
GROUP = "clf_group"


@dataclass(frozen=True)
class Subject:
    """The rows are read once and the incomplete ones dropped, so that every part sees the same."""

    request: Request
    features: list[Column]
    rows: pl.DataFrame
    # The caller's arguments, restated for those rows.
    arguments: dict[str, Any]
    namespace: Callable[[Frame], Any]
    n_dropped: int

    @classmethod
    def of(
        cls,
        request: Request,
        features: list[Column],
        options: dict[str, Any],
        namespace: Callable[[Frame], Any],
    ) -> "Subject":
        labelled = [scores.given for scores in request.scores if scores.is_packed and scores.given]
        rows = request.source.select([*request.columns, *labelled, *features])
        rows = rows.lazy().collect().rechunk()
        rows, n_dropped = without_uncounted(rows, request), 0
        if request.drops_missing:
            n_dropped = int(rows.select(size(request).filter(~is_complete(request)).sum()).item())
            rows = rows.filter(is_complete(request))
        if request.count:
            request.source.doubt(
                "aggregates", of_aggregates([*request.columns, *features], request.count)
            )
        arguments = _restated(request) | {"features": list(map(named, features))} | options
        return cls(request, features, rows, arguments, namespace, n_dropped)

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.request.models]

    @property
    def n(self) -> int:
        return int(self.rows.select(size(self.request).sum()).item())

    @property
    def level(self) -> float:
        return float(self.arguments["level"])

    @property
    def _needs_pred(self) -> bool:
        """Whether even a method of the scores has a use for the predictions."""
        return self.request.score_of == "pred" or self.request.abstain is not None

    def only(self, models: list[str]) -> dict[str, Any]:
        """The arguments that narrow a call to some of the models."""
        roles = {"pred", "score"} & self.arguments.keys() if self.request.names_models else set()
        places = list(map(self.models.index, models))
        return {role: [self.arguments[role][place] for place in places] for role in roles}

    def call(self, method: str, groups: pl.Series | None = None, **more: Any) -> pl.DataFrame:
        """A method's result, given those of the arguments that it takes, with the key `model`.

        `groups` numbers the rows. They are the segments, or what the method looks `across`.
        """
        rows = self.rows if groups is None else self.rows.with_columns(groups)
        function = getattr(self.namespace(rows), method)
        takes = signature(function).parameters
        given = {name: value for name, value in (self.arguments | more).items() if name in takes}
        if "average" in more:
            given["average_over"] = None
        if "threshold" not in takes and not self._needs_pred:
            given.pop("pred", None)
        if groups is not None and "across" not in more:
            given["by"] = GROUP
        # Each method would warn anew of the same doubt.
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            result: pl.DataFrame = function(**given)
        for each in (w for w in caught if w.category is DataWarning):
            self.request.source.doubt(str(each.message), [str(each.message)])
        if "model" not in result.columns:
            result = result.select(pl.lit(self.models[0]).alias("model"), pl.all())
        return result if groups is None else result.drop_nulls(GROUP)

    def of_scores(self, groups: pl.Series | None, **more: Any) -> Request:
        """The request that a curve would make, for what no public method gives."""
        rows = self.rows if groups is None else self.rows.with_columns(groups)
        given: dict[str, Any] = self.arguments | more | {"by": None if groups is None else GROUP}
        shared = Shared(**{name: given[name] for name in Shared._fields[:-1] if name in given})
        pred = given["pred"] if self._needs_pred else None
        request = parse(
            rows, shared, given["truth"], pred, given["score"], None, given.get("cluster")
        )
        return request.using({"scores": ["report"]})


def size(request: Request) -> pl.Expr:
    """How many rows a row stands for."""
    return amounts(request).get(COUNT, pl.repeat(1.0, pl.len()))


def named(column: Column, name: str | None = None) -> pl.Expr:
    """Under the caller's name for it, which results and messages show."""
    return pl.col(column.slot).alias(column.name if name is None else name)


def _restated(request: Request) -> dict[str, Any]:
    def score_of(scores: Scores, name: str) -> pl.Expr:
        if scores.is_single or scores.is_packed:
            return named(scores.given or scores.columns[0], name)
        return pl.struct(map(named, scores.columns, map(str, scores.labels or []))).alias(name)

    def labels_of(column: Column) -> Any:
        """Indicators get their names back, as a dict for the truth and as a Struct for a model."""
        if not (isinstance(column, LabelSet) and column.indicated):
            return named(column)
        each = {label: column.value.arr.get(i) for i, label in enumerate(column.indicated)}
        fields = (indicator.alias(str(label)) for label, indicator in each.items())
        return each if column is request.truth else pl.struct(fields).alias(column.name)

    models, threshold = request.models, request.threshold
    lists = {
        "pred": [labels_of(model.pred) for model in models if model.pred],
        "score": [score_of(model.scores, model.name) for model in models if model.scores],
    }
    columns = {"truth": request.truth, "weight": request.weight, "count": request.count}
    columns |= {"cluster": request.cluster}
    restated: dict[str, Any] = {
        role: labels_of(column) for role, column in columns.items() if column
    }
    restated |= {
        role: each if request.names_models else each[0] for role, each in lists.items() if each
    }
    if isinstance(threshold, ThresholdTable):
        restated["threshold"] = threshold.rows.collect()
    else:
        restated["threshold"] = named(threshold) if isinstance(threshold, Column) else threshold
    return restated | {
        "positive": request.positive,
        "labels": request.labels,
        "score_of": request.score_of,
        "abstain": request.abstain,
        "average_over": request.average_over,
    }
