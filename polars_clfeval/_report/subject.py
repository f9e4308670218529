"""What a report is about, and its way of calling the public methods."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import polars as pl

from polars_clfeval._charts.result import texts_of
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request, Shared

SEGMENT = "clf_segment"
MAX_SEGMENTS = 30


@dataclass(frozen=True)
class Subject:
    """The segments shown have numbers, in the frame's column `SEGMENT`; the others have null."""

    request: Request
    # The `.clf` namespace of the frame, and the caller's arguments.
    clf: Any
    arguments: dict[str, Any]
    # A row per segment shown: its number, its `name`, and how many `classes` it has.
    segments: pl.DataFrame
    n_segments: int

    @classmethod
    def of(
        cls, request: Request, arguments: dict[str, Any], namespace: Callable[[Frame], Any]
    ) -> "Subject":
        frame, slots = request.source.frame, [column.slot for column in request.by]
        if not slots:
            return cls(request, namespace(frame), arguments, pl.DataFrame(), 0)
        keys = [column.expr.alias(column.slot) for column in request.by]
        truth = request.truth.expr
        side = truth if request.positive is None else truth == pl.lit(request.positive)
        size = pl.len() if request.count is None else request.count.expr.sum()
        query = (
            frame.lazy()
            .group_by(*keys, side.alias("side"))
            .agg(size=size)
            .filter(pl.col("size") > 0)
        )
        found = (
            query.group_by(slots)
            .agg(pl.col("size").sum(), classes=pl.col("side").count())
            .collect()
        )
        largest = found.sort("size", *slots, descending=[True] + [False] * len(slots))[
            :MAX_SEGMENTS
        ]
        shown = largest.sort(slots, nulls_last=True).with_row_index(SEGMENT)
        numbers = shown.select(*slots, SEGMENT).lazy()
        numbered = frame.lazy().with_columns(keys)
        numbered = numbered.join(numbers, slots, "left", nulls_equal=True, maintain_order="left")
        if isinstance(frame, pl.DataFrame):  # The other columns need no copy.
            frame = frame.with_columns(numbered.select(SEGMENT).collect().to_series().rechunk())
        else:
            frame = numbered.drop(slots)
        parts = zip(*(texts_of(shown[slot], unique=False) for slot in slots), strict=True)
        names = pl.Series([" · ".join(each) for each in parts], dtype=pl.String)
        segments = shown.select(
            SEGMENT, "classes", name=pl.Series(texts_of(names), dtype=pl.String)
        )
        return cls(request, namespace(frame), arguments, segments, len(found))

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.request.models]

    @property
    def segmented_by(self) -> str:
        return " · ".join(column.name for column in self.request.by)

    def call(self, method: str, per_segment: bool = False, **more: Any) -> pl.DataFrame:
        """A method's result, given those of the caller's arguments that it takes.

        It always has the key `model`, with the model's name.
        """
        function = getattr(self.clf, method)
        takes = {*signature(function).parameters, *Shared.__annotations__}
        given = {k: v for k, v in self.arguments.items() if k in takes and v is not None}
        result: pl.DataFrame = (
            function(**given | more | {"by": SEGMENT if per_segment else None}).lazy().collect()
        )
        if not self.request.names_models:
            result = result.select(pl.lit(self.models[0]).alias("model"), pl.all())
        elif "pred" not in takes:  # With both lists, the models are named after `pred`.
            of_score = dict(zip((s.name for s in self.request.scores), self.models, strict=True))
            result = result.with_columns(pl.col("model").replace(of_score))
        return result.drop_nulls(SEGMENT) if per_segment else result
