"""From `Rows` to a `Study`: reading them once, and choosing the metrics that suit their classes."""

from dataclasses import replace
from typing import Any

import polars as pl

from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._arrays.runs import in_threads
from polars_clfeval._arrays.sample import ModelSample
from polars_clfeval._metrics.base import Average, Metric
from polars_clfeval._metrics.evaluation import with_coverage
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._read.checks import run_checks
from polars_clfeval._read.columns import IS_COMPLETE, Column
from polars_clfeval._read.dropped_rows import check_dropped_rows, size_in
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.thresholds import ThresholdTable
from polars_clfeval._report.labelling import weights_of_labels
from polars_clfeval._report.study import ROW_NUMBER, Study
from polars_clfeval._stats.compare.fair_rows import lacking_model_checks
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._tables.suitable_metrics import ClassMix


def read_study(
    rows: Rows, features: list[Column], average: Average, over: Any, options: IntervalOptions
) -> Study:
    if rows.proxy:  # Rows may have been picked for labelling segment by segment.
        rows = replace(rows, sampled_by=[*rows.by, *rows.sampled_by])
    if isinstance(table := rows.threshold, ThresholdTable):
        rows = replace(rows, threshold=replace(table, rows=table.rows.collect().lazy()))
    data = all_data = rows.selected(features).lazy().collect().rechunk()
    if rows.drops_missing:
        data = all_data = all_data.with_row_index(ROW_NUMBER)
    rows, n_dropped = rows.with_frame(all_data), 0
    if rows.drops_missing:
        run_checks(lacking_model_checks(rows), all_data)
        check_dropped_rows(all_data, rows)
        n_dropped = int(data.select(size_in(data).filter(~pl.col(IS_COMPLETE)).sum()).item())
        data = data.filter(IS_COMPLETE)
    study = Study(rows, all_data, data, n_dropped, features, average, over, options)
    if not rows.proxy:
        return study
    if not data.select(rows.truth.is_missing.any()).item():
        return replace(study, rows=replace(rows, proxy=(), sampled_by=(), needs_truth=True))
    columns, agreement = weights_of_labels(study.as_given)
    rows.warned.add("blind")  # The tables show which segments have no labels.
    return replace(study, data=data.with_columns(columns), agreement=agreement)


def with_metrics(study: Study, metrics: list[Metric] | None) -> Study:
    """With what the labels and scores hold, and the metrics given or else those that suit."""
    mix, reason = ClassMix.from_rows(study.counted), ""
    if metrics is None:
        names, reason = mix.suitable_metrics()
        metrics = several_metrics(names)
    study = replace(
        study, metrics=with_coverage(metrics, study.rows), reason=reason, **mix._asdict()
    )
    if study.is_ranked and len(study.models) > 1 and study.positive is not None:
        # The comparison needs the rows' order, from which the areas then follow without a sort.
        in_threads(_rank, study.sample.models, len(study.data))
    return study


def _rank(answers: ModelSample) -> None:
    for label in answers.obs.curve_classes():
        ranking(answers.obs, label)
