"""The tables of point estimates. Where each row has one prediction, count metrics are plans."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._core.averages import averaged_rates
from polars_clfeval._core.cells import (
    Cells,
    checked_cells,
    merged_cells,
    total_used,
    weight_of_cells,
)
from polars_clfeval._core.classes import CLASSES, N_DROPPED
from polars_clfeval._core.counts import CONFUSION_RATES, asked_classes, check_size, counts_by_class
from polars_clfeval._core.matrix import checked_for_matrix, matrix
from polars_clfeval._errors import check_choice
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.counted import Averaging, CountMetric
from polars_clfeval._metrics.evaluation import OVER_CLASSES, Evaluation, needing
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._numbers import COLUMNS
from polars_clfeval._read.columns import COUNT, IS_COMPLETE, ROWS, Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import MODEL
from polars_clfeval._schemas import Fields, ResultColumns, fields
from polars_clfeval._stats.few_labels.selection import with_selection_of_all
from polars_clfeval._stats.results import Part, computed_result, suits_cells


def metrics_table(evaluation: Evaluation, averages: ResultColumns = schemas.AVERAGES) -> Frame:
    """`averages` is the layout, unless there is a row per class."""
    table = partial(_metrics_table, averages=averages)
    if evaluation.rates_of_all:
        return with_selection_of_all(evaluation, table, evaluation.n_keys)
    return table(evaluation)


def classification_report(rows: Rows, evaluations: Callable[[Rows], list[Evaluation]]) -> Frame:
    """The tables of several averages as one, with the rows of a segment and model together."""
    each = evaluations(rows := rows.drawn_once())
    if any(evaluation.average in OVER_CLASSES for evaluation in each):
        each = [replace(evaluation, lists_every_class=True) for evaluation in each]
    names = [metric.name for metric in each[0].metrics if not metric.is_coverage]
    schema = rows.result_schema(rows.label_field + rows.layout_fields(schemas.REPORT, names))
    tables = (metrics_table(evaluation, schemas.REPORT).lazy() for evaluation in each)
    stacked = pl.concat([pl.LazyFrame(schema=schema), *tables], how="diagonal")
    keys = [pl.nth(position) for position in range(len(rows.keys))]
    if rows.names_models:
        keys[-1] = keys[-1].cast(pl.Enum([model.name for model in rows.models]))
    in_order = stacked.sort(keys, nulls_last=True, maintain_order=True) if keys else stacked
    return rows.collected(in_order, may_stream=False)


def _metrics_table(evaluation: Evaluation, averages: ResultColumns) -> Frame:
    # The coverage has its column in any case.
    evaluation = replace(evaluation, metrics=[m for m in evaluation.metrics if not m.is_coverage])
    rows, is_per_class = evaluation.rows, evaluation.average is None
    rates = [m for m in evaluation.metrics if isinstance(m, CountMetric) and m.needs_counts_alone]
    layout = schemas.PER_CLASS if is_per_class else averages
    columns = evaluation.label_fields + rows.layout_fields(
        layout, [m.name for m in evaluation.metrics]
    )
    if len(rates) < len(evaluation.metrics) or rows.may_predict_several or rows.proxy:
        result = _from_arrays(evaluation, columns)
    else:
        result = _from_counts(evaluation, rates, columns)
    lacks_support = "support" in layout and not rows.has_truth
    return result.with_columns(pl.when(False).then("support")) if lacks_support else result


def confusion_of_sets(rows: Rows) -> Frame:
    """`confusion` for rows that may be predicted as several classes. Arrays are thrice as fast."""
    evaluation = Evaluation(rows, several_metrics(CONFUSION_RATES), None, None, None)
    columns = rows.label_field + rows.layout_fields(schemas.CONFUSION, CONFUSION_RATES)
    return _from_arrays(evaluation, columns)


def matrix_table(rows: Rows, normalize: str | None, is_dense: bool) -> Frame:
    check_choice("normalize", normalize, ("truth", "pred", "all", None))
    cells = checked_for_matrix(rows.for_counts(), is_dense)
    columns = fields(rows.truth.dtype, "truth", "pred") + rows.layout_fields(("count",))
    sizes, values = {}, {}
    if normalize is not None:
        margin = rows.keys if normalize == "all" else [*rows.keys, normalize]
        total = pl.sum("count").over(margin) if margin else pl.sum("count")
        values["share"] = (pl.col("count") / total).fill_nan(None)
        columns += fields(pl.Float64, "share")
    if rows.refusals is not None:
        sizes["coverage"], values["coverage"] = _sizes(cells)["coverage"], _of_model("coverage")
        columns += schemas.unless_taken(fields(pl.Float64, "coverage"), rows.by)
    return cells.result(matrix(cells, is_dense, **sizes), columns, values)


def _from_counts(evaluation: Evaluation, rates: list[CountMetric], columns: Fields) -> Frame:
    rows, average, over = evaluation.rows, evaluation.average, evaluation.over
    cells = checked_cells(rows.with_check(check_size) if average is None and over is None else rows)
    sizes, undefined = _sizes(cells), evaluation.zero_division
    if average is None:
        is_of_all = evaluation.lists_every_class and over is None
        classes = pl.col(CLASSES) if is_of_all else asked_classes(cells, over)
        table = counts_by_class(cells, classes, **sizes)
        values = {"support": COLUMNS.positives} | {r.name: r.expression(undefined) for r in rates}
    else:
        average = "binary" if average == "auto" and not rows.has_truth else average
        table, values = averaged_rates(cells, rates, average, over, undefined, **sizes)
    if rows.refusals is not None:
        values |= {"n": _of_model("n"), "coverage": _of_model("coverage")}
        if average is None:  # A class's coverage is the share of its own rows that were answered.
            table = _with_asked(table, cells)
            values["coverage"] = (COLUMNS.positives / pl.col("asked")).fill_nan(None)
    return cells.result(table, columns, values)


def _sizes(cells: Cells) -> dict[str, pl.Expr]:
    """Aggregates of a segment's cells. Where models may abstain, each has its own in a List."""
    size, weight = pl.col(COUNT if cells.count else ROWS), weight_of_cells(cells)
    found = {"n": total_used(size, cells)}
    if cells.refusals is not None:
        found["n"] = pl.concat_list(total_used(size, cells, model) for model in cells.models)
        answered = (total_used(weight, cells, model) for model in cells.models)
        found["coverage"] = pl.concat_list(each / total_used(weight, cells) for each in answered)
    if cells.drops_missing:
        found[N_DROPPED] = size.filter(~pl.col(IS_COMPLETE)).sum()
    return found


def _of_model(size: str) -> pl.Expr:
    return pl.col(size).list.get(pl.col(MODEL)).fill_nan(None)


def _with_asked(counts: pl.LazyFrame, cells: Cells) -> pl.LazyFrame:
    """With the weight of all rows of each class."""
    by_class = cells.frame.group_by(*cells.segment_keys, label=cells.truth.value)
    asked = by_class.agg(asked=total_used(weight_of_cells(cells), cells))
    on = [*cells.segment_keys, "label"]
    return counts.join(asked, on, how="left", nulls_equal=True, maintain_order="left")


def _from_arrays(evaluation: Evaluation, columns: Fields) -> Frame:
    """For metrics of the scores, and for rows that may be predicted as several classes."""
    rows, has_counts = evaluation.rows, bool(needing(evaluation.metrics, "predictions"))

    def compute(sample: Sample) -> Iterator[Part]:
        for answers in sample.models:
            obs, scope = answers.obs, evaluation.scope(answers.obs)
            segment, found = evaluation.result_rows(answers)
            if not len(segment):
                continue
            if scope.average is None:
                found["support"] = obs.support(scope.classes)
            else:
                found |= _average_columns(obs, scope, has_counts)
                if "support" in dict(columns):
                    every = np.arange(obs.n_classes)
                    classes = every[scope.includes(every)] if scope.is_averaged else scope.classes
                    found["support"] = obs.support(classes).sum(axis=-1)
            if "tp" in dict(columns):
                found |= obs.class_counts(scope.classes)._asdict()
            found |= {metric.name: metric.values(obs, scope) for metric in evaluation.metrics}
            yield Part(answers.number, segment, found)

    # Sets of labels seldom repeat, and rows in segments may not. Those in memory stay unmerged.
    may_not_shrink = rows.is_multilabel or (bool(rows.by) and not rows.proxy)
    is_merged = suits_cells(rows) and not (may_not_shrink and not rows.is_lazy)
    return computed_result(
        rows, merged_cells(rows) if is_merged else rows.selected(), columns, compute
    )


def _average_columns(obs: Observations, scope: Scope, has_counts: bool) -> dict[str, Any]:
    if scope.average not in ("macro", "weighted"):
        return {"average": scope.average, "classes_skipped": 0}
    if has_counts:
        how, counts, segments = (
            Averaging.from_rows(obs, scope),
            obs.pair_counts(),
            obs.pairs().segments,
        )
        n_present = how.included(lambda term: segments.sum(1.0 * term(counts)))(how.counts_in_mean)
    else:
        segment, label = obs.pairs_in_truth()
        n_present = np.bincount(segment[scope.includes(label)], minlength=obs.n_segments)
    n_classes = obs.n_classes if scope.over is None else len(scope.over)
    return {"average": scope.average, "classes_skipped": n_classes - n_present}
