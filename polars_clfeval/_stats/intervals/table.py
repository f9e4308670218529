"""The table of `intervals`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._core.counts import merged_cells
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Request, RowRequest
from polars_clfeval._schemas import Fields
from polars_clfeval._stats.compare.methods import method_for
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.planning import check_target, rows_for_width
from polars_clfeval._stats.intervals.variance import Term
from polars_clfeval._stats.results import Part, computed_result


def intervals(
    evaluation: Evaluation,
    options: IntervalOptions,
    width: float | None = None,
    sample: Sample | None = None,
) -> Frame:
    request, metrics = evaluation.request, evaluation.metrics
    bounded = method_for(request, options).estimate
    check_target("width", width, request)

    def bounded_columns(metric: Metric, term: Term, timed: IntervalOptions) -> dict[str, Array]:
        found = bounded(metric, *term, timed)
        columns = {"value": found.value, **found.columns()}
        if width is not None:
            columns["n_needed"] = rows_for_width(metric, term, timed, width, bool(request.proxy))
        return columns

    def compute(sample: Sample) -> Iterator[Part]:
        timed = options.restarted()
        for answers in sample.models:
            segment, columns = evaluation.result_rows(answers, each=len(metrics))
            if len(segment):
                terms = (Term(*evaluation.measured(metric, answers)) for metric in metrics)
                found = [bounded_columns(*each, timed) for each in zip(metrics, terms, strict=True)]
                yield Part(answers.number, segment, columns | by_metric(evaluation, found))

    columns = evaluation.label_fields + request.layout_fields(schemas.INTERVALS)
    columns += last_fields(request, plans_rows=width is not None)
    return computed_result(request, sample or rows_for_variance(request), columns, compute)


def last_fields(request: Request, plans_rows: bool) -> Fields:
    """What follows `ci_method`."""
    if request.run:
        return [("run_values", pl.List(pl.Float64))]
    return [("n_needed", pl.Int64())] if plans_rows else []


def rows_for_variance(request: RowRequest) -> Frame:
    """Cells where they will do and a lazy frame need not be held. They lose separate weights."""
    is_worth_it = request.is_lazy
    if isinstance(request, Request):
        is_worth_it = request.suits_cells and (request.is_lazy or bool(request.proxy))
    if is_worth_it and request.weight is None:
        return merged_cells(request)
    return request.selected()


def by_metric(evaluation: Evaluation, each: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Interleave each metric's columns, and name the metric in every row."""
    columns = {name: np.stack([one[name] for one in each], axis=2) for name in each[0]}
    names = np.array([metric.name for metric in evaluation.metrics])
    return {"metric": np.broadcast_to(names, columns["value"].shape), **columns}
