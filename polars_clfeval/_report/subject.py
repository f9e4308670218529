"""What a report is about, and its way of calling the public methods."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._charts.names import key_names
from polars_clfeval._errors import DataWarning
from polars_clfeval._inputs.checks import is_complete
from polars_clfeval._inputs.columns import Column, Frame, select
from polars_clfeval._inputs.doubts import of_aggregates
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import COUNT, amounts, without_uncounted
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._inputs.thresholds import ThresholdTable
from polars_clfeval._kernels.arrays import Array, group_sum
from polars_clfeval._kernels.encoding import encode_rows

SEGMENT = "clf_segment"
MAX_SEGMENTS = 30


@dataclass(frozen=True)
class Subject:
    """The rows are read once and the incomplete ones dropped, so that every part sees the same."""

    request: Request
    # The `.clf` namespace of those rows, and the caller's arguments restated for them.
    clf: Any
    arguments: dict[str, Any]
    n_dropped: int
    # A row per segment shown: its number in the rows' column `SEGMENT`, its `name`, and whether
    # it `has_one_class`. The rows of other segments have null there.
    segments: pl.DataFrame
    n_segments: int

    @classmethod
    def of(
        cls,
        request: Request,
        features: list[Column],
        options: dict[str, Any],
        namespace: Callable[[Frame], Any],
    ) -> "Subject":
        labelled = [scores.given for scores in request.scores if scores.names and scores.given]
        rows = (
            select(request.source.frame.lazy(), [*request.columns, *labelled, *features])
            .collect()
            .rechunk()
        )
        rows, n_dropped = without_uncounted(rows, request), 0
        size = amounts(request).get(COUNT, pl.repeat(1.0, pl.len()))
        if request.drops_missing:
            n_dropped = int(rows.select(size.filter(~is_complete(request)).sum()).item())
            rows = rows.filter(is_complete(request))
        if request.count:
            request.source.doubt(of_aggregates([*request.columns, *features], request.count))
        segments, n_segments = pl.DataFrame(), 0
        if request.by:
            rows, segments, n_segments = _with_segments(
                rows, request, rows.select(size).to_series().to_numpy()
            )
        arguments = _restated(request) | {"features": list(map(_named, features))} | options
        return cls(request, namespace(rows), arguments, n_dropped, segments, n_segments)

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.request.models]

    @property
    def segmented_by(self) -> str:
        return " · ".join(column.name for column in self.request.by)

    def call(self, method: str, per_segment: bool = False, **more: Any) -> pl.DataFrame:
        """A method's result, given those of the arguments that it takes, with the key `model`."""
        function = getattr(self.clf, method)
        takes = signature(function).parameters
        given = {name: value for name, value in self.arguments.items() if name in takes}
        if "threshold" not in takes and self.request.score_of != "pred":
            given.pop("pred", None)
        # Each method would warn anew of the same doubt.
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            result: pl.DataFrame = function(**given | more, by=SEGMENT if per_segment else None)
        self.request.source.doubt(str(w.message) for w in caught if w.category is DataWarning)
        if not self.request.names_models:
            result = result.select(pl.lit(self.models[0]).alias("model"), pl.exclude("model"))
        return result.drop_nulls(SEGMENT) if per_segment else result


def _with_segments(
    rows: pl.DataFrame, request: Request, sizes: Array
) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    keys, codes = encode_rows([rows[column.slot].alias(column.name) for column in request.by])
    totals = group_sum(codes, len(keys[0]), sizes)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MAX_SEGMENTS])
    numbers = pl.Series(SEGMENT, dtype=pl.Int8).clear(len(totals))
    rows = rows.with_columns(numbers.scatter(shown, np.arange(len(shown))).gather(codes))
    truth = pl.col(request.truth.slot)
    side = truth if request.positive is None else truth == pl.lit(request.positive)
    sides = rows.lazy().select(SEGMENT, side=side).unique().drop_nulls(SEGMENT).collect()
    segments = pl.DataFrame({SEGMENT: range(len(shown))}, {SEGMENT: pl.Int8}).with_columns(
        name=pl.Series(key_names([key[shown] for key in keys], shorten=False), dtype=pl.String),
        has_one_class=np.bincount(sides[SEGMENT].to_numpy(), minlength=len(shown)) == 1,
    )
    return rows, segments, len(totals)


def _named(column: Column, name: str | None = None) -> pl.Expr:
    """Under the caller's name for it, which results and messages show."""
    return pl.col(column.slot).alias(column.name if name is None else name)


def _restated(request: Request) -> dict[str, Any]:
    def score_of(scores: Scores, name: str) -> pl.Expr:
        if scores.is_single or scores.is_packed:
            return _named(scores.given or scores.columns[0], name)
        return pl.struct(map(_named, scores.columns, map(str, scores.labels or []))).alias(name)

    models, threshold = request.models, request.threshold
    lists = {
        "pred": [_named(model.pred) for model in models if model.pred],
        "score": [score_of(model.scores, model.name) for model in models if model.scores],
    }
    columns = {"truth": request.truth, "weight": request.weight, "count": request.count}
    columns |= {"cluster": request.cluster}
    restated: dict[str, Any] = {role: _named(column) for role, column in columns.items() if column}
    restated |= {
        role: each if request.names_models else each[0] for role, each in lists.items() if each
    }
    if isinstance(threshold, ThresholdTable):
        restated["threshold"] = threshold.rows.collect()
    else:
        restated["threshold"] = _named(threshold) if isinstance(threshold, Column) else threshold
    return restated | {
        "positive": request.positive,
        "labels": request.labels,
        "score_of": request.score_of,
    }
