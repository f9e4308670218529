"""The tables of point estimates: `confusion`, `confusion_matrix` and `metrics`.

polars merges the rows into cells, Python checks those and lays them out as the counts of each
class, and the count metrics are expressions over that frame.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._compat import summed
from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import compact, group_sum
from polars_clfeval._kernels.counts import (
    class_counts,
    class_support,
    classes_present,
    pair_counts,
    pairs_in_use,
)
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.counted import COLUMNS, Averaging, CountMetric, Formula
from polars_clfeval._metrics.evaluation import Evaluation, grid
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import COUNTS, Layout, fields, fields_of

MAX_DENSE_CELLS = 10_000_000


def confusion(request: Request) -> Frame:
    evaluation = Evaluation.of(request, ["accuracy", "precision", "recall", "f1"], average=None)
    return _table(evaluation, schemas.CONFUSION)


def metrics(evaluation: Evaluation) -> Frame:
    # The coverage has its column in any case.
    evaluation = replace(evaluation, metrics=[m for m in evaluation.metrics if not m.is_coverage])
    return _table(evaluation, schemas.PER_CLASS if evaluation.average is None else schemas.AVERAGES)


def _table(evaluation: Evaluation, layout: Layout) -> Frame:
    request, labels = evaluation.request, evaluation.label_fields
    result = labels + fields_of(request, layout, (metric.name for metric in evaluation.metrics))
    rates = [m for m in evaluation.metrics if isinstance(m, CountMetric) and m.needs_counts_alone]
    # A metric may have any name that the result leaves free, so within a plan it has a slot.
    others = [metric for metric in evaluation.metrics if metric not in rates]
    slots = {metric: f"metric {i}" if rates else metric.name for i, metric in enumerate(others)}

    def compute(sample: Sample) -> Iterator[Part]:
        for model, own, obs in sample.apart():
            scope = evaluation.scope(obs)
            segment, columns = grid(obs, scope)
            if len(segment):
                columns |= evaluation.sizes(own, segment) | _description(obs, scope)
                columns |= {slot: metric.values(obs, scope) for metric, slot in slots.items()}
                part = Part(model, segment, columns)
                yield _with_counts(part, obs, scope) if rates else part

    if not rates:
        return plan.evaluate(request, result, compute, streams=not request.ranks)
    carried = labels + fields_of(
        request, tuple(n for n in layout if n not in COUNTS), slots.values()
    )
    for_averages = fields(pl.Int64, "n_classes") + fields(pl.Boolean, "has_one_pred")
    if request.average_over is not None and evaluation.average is not None:
        for_averages += fields(pl.Boolean, "is_included")
    counts = plan.summarise(request, carried + for_averages + fields(pl.Float64, *COUNTS), compute)
    values = {rate.name: rate.expression(evaluation.zero_division) for rate in rates}
    if evaluation.average not in (None, "binary"):
        counts, averages = _averaged(counts, evaluation, rates, [name for name, _ in carried])
        # Whether "auto" is binary, only the labels tell.
        is_binary = pl.col("average") == "binary"
        values |= {n: pl.when(is_binary).then(values[n]).otherwise(v) for n, v in averages.items()}
    values |= {metric.name: pl.col(slot) for metric, slot in slots.items()}
    return plan.present(counts, request, result, values)


def _averaged(
    counts: pl.LazyFrame, evaluation: Evaluation, rates: list[CountMetric], carried: list[str]
) -> tuple[pl.LazyFrame, dict[str, pl.Expr]]:
    """A row per segment and model, and the averages in it. Other rates follow from its counts."""
    average = "macro" if evaluation.average == "auto" else evaluation.average
    how = Averaging(
        average,
        evaluation.zero_division,
        pl.first("n_classes"),
        pl.first("has_one_pred"),
        evaluation.request.is_multilabel,
        None if evaluation.request.average_over is None else pl.col("is_included"),
    )
    slots = {rate: f"average {i}" for i, rate in enumerate(rates) if not rate.is_pooled(how)}
    pooled = how.pooled(_summed) if average == "micro" else COLUMNS.each(pl.Expr.first)
    table = counts.group_by(*evaluation.request.keys, "average", maintain_order=True).agg(
        *(pl.first(name) for name in carried if name != "average"),
        *(rate.averaged(_summed, how).alias(slot) for rate, slot in slots.items()),
        **pooled._asdict(),
    )
    return table, {rate.name: pl.col(slot).fill_nan(None) for rate, slot in slots.items()}


def _summed(term: Formula) -> Any:
    return summed(term(COLUMNS))


def _description(obs: Observations, scope: Scope) -> dict[str, Any]:
    if scope.average is None:
        return {"support": class_support(obs)[:, scope.classes]}
    skips = scope.average in ("macro", "weighted")
    skipped = obs.n_classes - classes_present(obs) if skips else 0
    if skips and scope.over is not None:
        skipped = np.count_nonzero(class_support(obs)[:, scope.over] == 0, axis=-1)
    return {"average": scope.average, "classes_skipped": skipped}


def _with_counts(part: Part, obs: Observations, scope: Scope) -> Part:
    """The rows of a result become the counts frame: for an average, a row per class in use."""
    columns = {**part.columns, "n_classes": obs.n_classes, "has_one_pred": not obs.called}
    if not scope.is_averaged:
        return Part(part.model, part.segment, columns | class_counts(obs, scope.classes)._asdict())
    # A row of zeros leads each segment, which keeps one that has no class.
    segments = pairs_in_use(obs).segments
    counts = pair_counts(obs).each(lambda cells: np.insert(cells, segments.first, 0))
    segment = part.segment.repeat(segments.lengths + 1)
    columns = {name: v[segment] if isinstance(v, np.ndarray) else v for name, v in columns.items()}
    if scope.over is not None:
        is_included = scope.includes(pairs_in_use(obs).classes(obs.n_classes))
        columns["is_included"] = np.insert(is_included, segments.first, False)
        columns["n_classes"] = len(scope.over)
    return Part(part.model, segment, columns | counts._asdict())


def confusion_matrix(request: Request, normalize: str | None, dense: bool) -> Frame:
    check_choice("normalize", normalize, ("truth", "pred", "all", None))
    if request.is_multilabel and request.positive is None:
        raise DataError(
            "Rows of several labels have no confusion matrix. `confusion` gives each label's "
            "counts, and `positive=` the matrix of one."
        )
    request = request.using({"predictions": ["confusion_matrix"]})

    def compute(sample: Sample) -> Iterator[Part]:
        for model, _, obs in sample.apart():
            if request.positive is not None and obs.positive is not None:
                obs = obs.against_rest(obs.positive)
            if obs.classes.null_count() < obs.n_classes:
                yield _matrix(obs, model, dense, tables=len(request.models))

    columns = fields_of(request, schemas.MATRIX)
    counts = plan.summarise(request, columns, compute)
    margin = request.keys
    margin += [normalize] if normalize in ("truth", "pred") else []
    total = pl.col("count").sum().over(margin) if margin else pl.col("count").sum()
    share = (pl.col("count") / total).fill_nan(None)
    columns = fields_of(request, schemas.NORMALISED_MATRIX) if normalize else columns
    return plan.present(counts, request, columns, {"share": share} if normalize else {})


def _matrix(obs: Observations, model: int, dense: bool, tables: int) -> Part:
    if obs.pred is None:
        raise DataError(
            "With a threshold on each class's score a row may be called several classes or none, "
            "so there is no confusion matrix. Pass `positive=`, or leave out `threshold`."
        )
    k = obs.n_classes
    span = obs.n_segments * k * k
    if dense and span * tables > MAX_DENSE_CELLS:
        raise DataError(
            f"A dense confusion matrix of {k:,} classes would have {span * tables:,} cells here, "
            f"over the limit of {MAX_DENSE_CELLS:,}. Pass dense=False for the cells that occur."
        )
    of_rows = obs.within_segment(obs.truth, k).astype(np.int64) * k + obs.pred
    cells, of_rows = (np.arange(span), of_rows) if dense else compact(of_rows, span)
    count = group_sum(of_rows, len(cells), obs.mass)
    segment, truth, pred = cells // (k * k), cells // k % k, cells % k
    columns = {"truth": obs.classes[truth], "pred": obs.classes[pred], "count": count}
    return Part(model, segment, columns)
