"""The table of `intervals`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._core.cells import merged_cells
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import Fields
from polars_clfeval._stats.few_labels.selection import with_selection_of_all
from polars_clfeval._stats.intervals.estimates import IntervalOptions, estimate
from polars_clfeval._stats.intervals.planning import check_target, rows_for_width
from polars_clfeval._stats.intervals.published import published_estimate
from polars_clfeval._stats.intervals.refits import run_estimate, warn_of_undefined_runs
from polars_clfeval._stats.intervals.variance import Term
from polars_clfeval._stats.results import Part, computed_result, suits_cells


def intervals(
    evaluation: Evaluation,
    options: IntervalOptions,
    width: float | None = None,
    sample: Sample | None = None,
) -> Frame:
    """`sample` is that of the evaluation's rows, if it was read before."""
    table = partial(_intervals, options=options, width=width)
    if evaluation.rates_of_all:
        return with_selection_of_all(evaluation, table, evaluation.n_keys)
    return table(evaluation, sample=sample)


def _intervals(
    evaluation: Evaluation,
    options: IntervalOptions,
    width: float | None,
    sample: Sample | None = None,
) -> Frame:
    rows, metrics = evaluation.rows, evaluation.metrics
    bounded = run_estimate if rows.run else published_estimate if options.published else estimate
    if width is not None:
        check_target("width", width, rows)

    def bounded_columns(metric: Metric, term: Term, timed: IntervalOptions) -> dict[str, Array]:
        found = bounded(metric, *term, timed)
        if rows.run:
            warn_of_undefined_runs(rows, metric, term)
        columns = {"value": found.value, **found.columns()}
        if width is not None:
            columns["n_needed"] = rows_for_width(metric, term, timed, width, bool(rows.proxy))
        return columns

    def compute(sample: Sample) -> Iterator[Part]:
        timed = replace(options)  # A copy has its own progress bar, whose clock starts now.
        for answers in sample.models:
            segment, columns = evaluation.result_rows(answers, each=len(metrics))
            if len(segment):
                terms = (Term(*evaluation.measured(metric, answers)) for metric in metrics)
                found = [bounded_columns(*each, timed) for each in zip(metrics, terms, strict=True)]
                yield Part(answers.number, segment, columns | by_metric(evaluation, found))

    columns = evaluation.label_fields + rows.layout_fields(schemas.INTERVALS)
    columns += last_fields(rows, plans_rows=width is not None)
    return computed_result(rows, sample or rows_for_variance(rows), columns, compute)


def last_fields(rows: Rows, plans_rows: bool) -> Fields:
    """What follows `ci_method`."""
    if rows.run:
        return [("run_values", pl.List(pl.Float64))]
    return [("n_needed", pl.Int64())] if plans_rows else []


def rows_for_variance(rows: Rows) -> Frame:
    """Cells where they will do and a lazy frame need not be held. They lose separate weights."""
    is_worth_it = suits_cells(rows) and (rows.is_lazy or rows.proxy)
    return merged_cells(rows) if is_worth_it and rows.weight is None else rows.selected()


def by_metric(evaluation: Evaluation, each: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Interleave each metric's columns, and name the metric in every row."""
    columns = {name: np.stack([one[name] for one in each], axis=2) for name in each[0]}
    names = np.array([metric.name for metric in evaluation.metrics])
    return {"metric": np.broadcast_to(names, columns["value"].shape), **columns}
