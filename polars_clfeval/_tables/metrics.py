"""The tables of point estimates: `confusion`, `confusion_matrix` and `metrics`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import compact, group_sum
from polars_clfeval._arrays.sample import Answers, Sample
from polars_clfeval._core.counts import TABLE, WEIGHT, merged_cells, one_vs_rest
from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.counted import Averaging, CountMetric, Formula
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._numbers import COLUMNS, Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Needs, Request
from polars_clfeval._schemas import COUNTS, Fields, Layout, fields
from polars_clfeval._stats.results import Part, computed_plan, computed_result, final_result

MAX_DENSE_CELLS = 10_000_000


def confusion(request: Request) -> Frame:
    evaluation = Evaluation.parse(request, ["accuracy", "precision", "recall", "f1"], average=None)
    return _table(evaluation, schemas.CONFUSION)


def metrics(evaluation: Evaluation) -> Frame:
    # The coverage has its column in any case.
    evaluation = replace(evaluation, metrics=[m for m in evaluation.metrics if not m.is_coverage])
    layout = schemas.PER_CLASS if evaluation.average is None else schemas.AVERAGES
    result = _table(evaluation, layout)
    if evaluation.average is None and not evaluation.request.has_truth:
        return result.with_columns(pl.when(False).then("support"))
    return result


def _table(evaluation: Evaluation, layout: Layout) -> Frame:
    request, names = evaluation.request, [metric.name for metric in evaluation.metrics]
    columns = evaluation.label_fields + request.layout_fields(layout, names)
    rates = [m for m in evaluation.metrics if isinstance(m, CountMetric) and m.needs_counts_alone]
    if len(rates) == len(names) and not (request.may_predict_several or request.proxy):
        return _from_counts_frame(evaluation, rates, layout, columns)
    return _from_arrays(evaluation, layout, columns)


def _from_counts_frame(
    evaluation: Evaluation, rates: list[CountMetric], layout: Layout, columns: Fields
) -> Frame:
    """Python checks the cells and numbers their classes. The plan counts, divides and averages."""
    request, average = evaluation.request, evaluation.average
    is_averaged = average not in (None, "binary")
    described = tuple(name for name in layout if name not in (*COUNTS, "support"))
    carried = evaluation.label_fields + request.layout_fields(described)
    carried += fields(pl.Boolean, "is_reported")
    if is_averaged:
        carried += fields(pl.Int64, "n_classes")
    if is_averaged and request.average_over:
        carried += fields(pl.Boolean, "is_included")
    of_cells = fields(pl.Int64, TABLE) + fields(pl.Int32, "truth", "pred")
    of_cells += fields(pl.Float64, WEIGHT)

    def compute(sample: Sample) -> Iterator[Part]:
        for answers in sample.models:
            yield from _numbered_cells(evaluation, answers, [name for name, _ in carried])

    merged = merged_cells(request)
    cells = computed_plan(request, merged, carried + of_cells, compute)
    # From here on the cells, and not the rows, decide which engine suits.
    request = replace(request, source=request.source.holding(merged))
    kept = [*request.keys, *(name for name, _ in carried)]
    counts = one_vs_rest(cells, kept, is_weighted=request.weight is not None)
    values = {rate.name: rate.expression(evaluation.zero_division) for rate in rates}
    if not is_averaged:
        values = {"support": COLUMNS.positives} | values
        return final_result(counts.filter("is_reported"), request, columns, values)
    table, averages = _averaged(counts, evaluation, rates, kept)
    for name, value in averages.items():
        if average == "auto":  # Whether that is binary, only the labels tell.
            value = pl.when(average="binary").then(values[name]).otherwise(value)
        values[name] = value
    return final_result(table, request, columns, values)


def _numbered_cells(evaluation: Evaluation, answers: Answers, carried: list[str]) -> Iterator[Part]:
    """Empty cells that bring the result's rows, and then the model's own cells."""
    obs, scope = answers.obs, evaluation.scope(answers.obs)
    n_models = len(evaluation.request.models)

    def part(segment: Array, truth: Array, pred: Any, weight: Any, **more: Any) -> Part:
        cells = {TABLE: segment * n_models + answers.number, "truth": truth, "pred": pred}
        return Part(
            answers.number, segment, dict.fromkeys(carried) | cells | {WEIGHT: weight} | more
        )

    segment, columns = evaluation.result_rows(answers)
    # No class has the number -1, so that cell stands for an average.
    reported = np.tile([-1] if scope.is_averaged else scope.classes, obs.n_segments)
    columns |= _average_columns(obs, scope) | {"is_reported": True}
    columns["n_classes"] = obs.n_classes if scope.over is None else len(scope.over)
    yield part(segment, reported, reported, 0, **columns)
    if scope.over is not None:
        segment, over = np.divmod(np.arange(obs.n_segments * len(scope.over)), len(scope.over))
        yield part(segment, scope.over[over], scope.over[over], 0, is_included=True)
    if scope.width and len(obs):
        segment = np.zeros(len(obs), int) if obs.segment is None else obs.segment.astype(int)
        labels, weight = obs.one_label, 1.0 if obs.total_weight is None else obs.total_weight
        yield part(segment, labels.truth, labels.pred, weight)


def _averaged(
    counts: pl.LazyFrame, evaluation: Evaluation, rates: list[CountMetric], carried: list[str]
) -> tuple[pl.LazyFrame, dict[str, pl.Expr]]:
    """A row per table, and the averages in it. Other rates follow from its counts."""

    def total(term: Formula) -> pl.Expr:
        return term(COLUMNS).sum()

    average = "macro" if evaluation.average == "auto" else evaluation.average
    is_included = pl.col("is_included") if evaluation.request.average_over else None
    how = Averaging(average, evaluation.zero_division, pl.first("n_classes"), is_included)
    # A metric may have any name that the result leaves free.
    names = {rate: f"average {i}" for i, rate in enumerate(rates) if not rate.is_pooled(average)}
    pooled = how.pooled(total) if average == "micro" else COLUMNS.each(pl.Expr.first)
    table = counts.group_by(TABLE, maintain_order=True).agg(
        pl.col(carried).first(),
        *(rate.averaged(total, how).alias(name) for rate, name in names.items()),
        **pooled._asdict(),
    )
    return table, {rate.name: pl.col(name).fill_nan(None) for rate, name in names.items()}


def _from_arrays(evaluation: Evaluation, layout: Layout, columns: Fields) -> Frame:
    """For metrics of the scores, and for rows that may be predicted as several classes."""

    def compute(sample: Sample) -> Iterator[Part]:
        for answers in sample.models:
            obs, scope = answers.obs, evaluation.scope(answers.obs)
            segment, found = evaluation.result_rows(answers)
            if not len(segment):
                continue
            found |= _average_columns(obs, scope)
            if "support" in layout:
                found["support"] = obs.support(scope.classes)
            if "tp" in layout:
                found |= obs.class_counts(scope.classes)._asdict()
            found |= {metric.name: metric.values(obs, scope) for metric in evaluation.metrics}
            yield Part(answers.number, segment, found)

    return computed_result(evaluation.request, _rows_or_cells(evaluation.request), columns, compute)


def _rows_or_cells(request: Request) -> Frame:
    # Sets of labels seldom repeat, and rows in segments may not. Those in memory stay unmerged.
    may_not_shrink = request.is_multilabel or (bool(request.by) and not request.proxy)
    is_unmerged = may_not_shrink and not request.is_lazy
    return merged_cells(request) if request.suits_cells and not is_unmerged else request.selected()


def _average_columns(obs: Observations, scope: Scope) -> dict[str, Any]:
    if scope.average is None:
        return {}
    if scope.average not in ("macro", "weighted"):
        return {"average": scope.average, "classes_skipped": 0}
    segment, label = obs.pairs_in_truth()
    n_present = np.bincount(segment[scope.includes(label)], minlength=obs.n_segments)
    n_classes = obs.n_classes if scope.over is None else len(scope.over)
    return {"average": scope.average, "classes_skipped": n_classes - n_present}


def confusion_matrix(request: Request, normalize: str | None, dense: bool) -> Frame:
    check_choice("normalize", normalize, ("truth", "pred", "all", None))
    if request.is_multilabel and request.positive is None:
        raise DataError(
            "Rows of several labels have no confusion matrix. `confusion` gives each label's "
            "counts, and `positive=` the matrix of one."
        )
    request = request.needing(Needs(predictions=True))
    coverage = schemas.unless_taken(fields(pl.Float64, "coverage"), request.by)
    coverage = [] if request.abstain is None else coverage

    def compute(sample: Sample) -> Iterator[Part]:
        for answers in sample.models:
            obs = answers.obs
            if request.positive is not None and obs.positive is not None:
                obs = obs.against_rest(obs.positive)
            if obs.classes.null_count() < obs.n_classes:
                _check_matrix(obs, dense, n_models=len(request.models))
                segment, truth, pred, count = _matrix_cells(obs, dense)
                cells = {"truth": obs.classes[truth], "pred": obs.classes[pred], "count": count}
                sizes = {"coverage": answers.sizes()["coverage"][segment]} if coverage else {}
                yield Part(answers.number, segment, cells | sizes)

    columns = fields(request.truth.dtype, "truth", "pred") + request.layout_fields(("count",))
    counts = computed_plan(request, _rows_or_cells(request), columns + coverage, compute)
    if normalize is None:
        return final_result(counts, request, columns + coverage, {})
    margin = request.keys if normalize == "all" else [*request.keys, normalize]
    total = pl.col("count").sum().over(margin) if margin else pl.col("count").sum()
    share = (pl.col("count") / total).fill_nan(None)
    columns += fields(pl.Float64, "share") + coverage
    return final_result(counts, request, columns, {"share": share})


def _check_matrix(obs: Observations, dense: bool, n_models: int) -> None:
    if not obs.predictions.has_one_prediction:
        raise DataError(
            "With a threshold on each class's score a row may be predicted as several classes or "
            "none, so there is no confusion matrix. Pass `positive=`, or leave out `threshold`."
        )
    if dense and (n := obs.n_segments * obs.n_classes**2 * n_models) > MAX_DENSE_CELLS:
        raise DataError(
            f"A dense confusion matrix of {obs.n_classes:,} classes would have {n:,} cells here, "
            f"over the limit of {MAX_DENSE_CELLS:,}. Pass dense=False for the cells that occur."
        )


def _matrix_cells(obs: Observations, dense: bool) -> tuple[Array, Array, Array, Array]:
    """The segment, the true class, the predicted class and the weight of each of one model's."""
    k, span = obs.n_classes, obs.n_segments * obs.n_classes**2
    truth, pred = obs.one_label.truth, obs.one_label.pred
    assert pred is not None
    codes = obs.within_segment(truth, k).astype(np.int64) * k + pred
    cells, codes = (np.arange(span), codes) if dense else compact(codes, span)
    weight = group_sum(codes, len(cells), obs.total_weight)
    return cells // (k * k), cells // k % k, cells % k, weight
