"""The table of `intervals`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.numbers import Array
from polars_clfeval._inference.estimates import IntervalOptions
from polars_clfeval._inference.methods import method_for
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request, RowRequest
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._plans.counts import merged_cells
from polars_clfeval._plans.execution import Part, computed_result
from polars_clfeval._sample.sample import Sample
from polars_clfeval._schemas import Fields


def intervals(evaluation: Evaluation, options: IntervalOptions) -> Frame:
    request, metrics = evaluation.request, evaluation.metrics
    bounded = method_for(request, options).estimate

    def compute(sample: Sample) -> Iterator[Part]:
        timed = options.restarted()
        for answers in sample.models:
            segment, columns = evaluation.result_rows(answers, each=len(metrics))
            if len(segment):
                found = [bounded(m, *evaluation.measured(m, answers), timed) for m in metrics]
                columns |= by_metric(evaluation, [{"value": e.value, **e.columns()} for e in found])
                yield Part(answers.number, segment, columns)

    columns = evaluation.label_fields + request.layout_fields(schemas.INTERVALS)
    columns += run_fields(request)
    return computed_result(request, rows_for_variance(request), columns, compute)


def run_fields(request: Request) -> Fields:
    """The last column of a mean over runs, which holds each run's own."""
    return [("run_values", pl.List(pl.Float64))] if request.run else []


def rows_for_variance(request: RowRequest) -> Frame:
    """Cells where they will do and a lazy frame need not be held. They lose separate weights."""
    reads_scores = isinstance(request, Request) and request.needs.reads_scores
    if request.is_lazy and request.weight is None and not reads_scores:
        return merged_cells(request)
    return request.selected()


def by_metric(evaluation: Evaluation, each: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Interleave each metric's columns, and name the metric in every row."""
    columns = {name: np.stack([one[name] for one in each], axis=2) for name in each[0]}
    names = np.array([metric.name for metric in evaluation.metrics])
    return {"metric": np.broadcast_to(names, columns["value"].shape), **columns}
