"""From `Rows` to a `Study`: reading them once, and choosing the metrics that suit their classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._arrays.runs import in_threads
from polars_clfeval._arrays.sample import ModelSample
from polars_clfeval._core.cells import merged_cells
from polars_clfeval._metrics.base import Average, Metric
from polars_clfeval._metrics.count_formulas import COVERAGE
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._read.classes import check_cells
from polars_clfeval._read.columns import IS_COMPLETE, Column
from polars_clfeval._read.dropped_rows import check_dropped_rows, size_in
from polars_clfeval._read.labels import two_class_coding
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.thresholds import ThresholdTable
from polars_clfeval._report.groups import supports, true_classes
from polars_clfeval._report.labelling import weights_of_labels
from polars_clfeval._report.study import Study
from polars_clfeval._stats.intervals.estimates import IntervalOptions


def read_study(
    rows: Rows, features: list[Column], average: Average, over: Any, options: IntervalOptions
) -> Study:
    if rows.proxy:  # Rows may have been picked for labelling segment by segment.
        rows = replace(rows, sampled_by=[*rows.by, *rows.sampled_by])
    if isinstance(table := rows.threshold, ThresholdTable):
        rows = replace(rows, threshold=replace(table, rows=table.rows.collect().lazy()))
    data = all_data = rows.selected(features).lazy().collect().rechunk()
    rows, n_dropped = rows.with_frame(all_data), 0
    if rows.drops_missing:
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
    study = _with_classes(study)
    reason = ""
    if metrics is None:
        names, reason = _suitable_metrics(study)
        metrics = several_metrics(names)
    if study.rows.refusals is not None and not any(metric.is_coverage for metric in metrics):
        metrics = [*metrics, COVERAGE]
    study = replace(study, metrics=metrics, reason=reason)
    if study.is_ranked and len(study.models) > 1 and study.positive is not None:
        # The comparison needs the rows' order, from which the areas then follow without a sort.
        in_threads(_rank, study.sample.models, len(study.data))
    return study


def _rank(answers: ModelSample) -> None:
    for label in answers.obs.curve_classes():
        ranking(answers.obs, label)


def _with_classes(study: Study) -> Study:
    rows, (truth, _) = study.counted, true_classes(study)
    support = dict(supports(study).select("label", "support").rows())
    # A confidence gives the other class's score only where there are two.
    is_of_pred = any(model.confidence for model in rows.models)
    is_scored = bool(rows.scores) and not (is_of_pred and len(support) > 2)
    rows = replace(rows if is_scored else rows.without_scores(), threshold=None, uses_scores=False)
    found = check_cells(merged_cells(rows).lazy().collect(), rows)
    positive, prevalence = rows.positive, None
    # A third class that is only predicted makes three, unless it may be an unlisted refusal.
    is_binary = (truth if rows.refusals is not None else found).positive is not None
    if (
        positive is None
        and is_binary
        and (coding := two_class_coding([*support], rows.truth.dtype))
    ):
        positive = coding[1]
    if positive is not None and (total := truth.total().item()):
        prevalence = truth.support(np.array([truth.positive])).item() / total
    is_ranked = is_scored and not any(found.are_partial)
    return replace(
        study, support=support, positive=positive, prevalence=prevalence, is_ranked=is_ranked
    )


def _suitable_metrics(study: Study) -> tuple[list[str], str]:
    of_scores = ["roc_auc", "average_precision"] if study.is_ranked else []
    if of_scores and not study.predicts:
        return of_scores, "it needs no threshold"
    of_counts = ["accuracy", "precision", "recall", "f1"]
    if study.positive is not None:
        of_counts.insert(3, "specificity")
    if study.has_label_sets:
        return ["f1", *of_counts[:-1], "hamming_loss", *of_scores], "it gives each label its due"
    if not _is_lopsided(study):
        return of_counts + of_scores, "the classes are of like size"
    # F1 ignores the true negatives, so it flatters too where they are the rare ones.
    first = "balanced_accuracy" if (study.prevalence or 0) > 0.5 else "f1"
    names = list(dict.fromkeys([first, *of_counts, *of_scores]))
    return names, "plain accuracy flatters where a class is rare"


def _is_lopsided(study: Study) -> bool:
    """Whether one class has over twice the rows of another."""
    if study.prevalence is not None:
        return not 1 / 3 <= study.prevalence <= 2 / 3
    sizes = [size for size in study.support.values() if size]
    return bool(sizes) and max(sizes) > 2 * min(sizes)
