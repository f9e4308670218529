"""The tables of point estimates: `confusion`, `confusion_matrix` and `metrics`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import compact, group_sum
from polars_clfeval._kernels.counts import class_counts, class_support, classes_present
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.evaluation import Evaluation, grid
from polars_clfeval._results.assembly import Part, count_fields, fields, floats, size_fields, sizes

MAX_DENSE_CELLS = 10_000_000


def confusion(request: Request) -> Frame:
    evaluation = Evaluation.of(request, ["accuracy", "precision", "recall", "f1"], average=None)

    def compute(sample: Sample) -> Iterator[Part]:
        for model, obs in enumerate(sample.models):
            scope = evaluation.scope(obs)
            segment, labels = grid(obs, scope)
            if len(segment):
                counts = class_counts(obs, scope.classes)
                columns = {**labels, **counts._asdict(), "support": counts.positives}
                yield Part(model, segment, columns | _values(evaluation, obs, scope))

    columns = evaluation.label_fields + count_fields(request)
    columns += fields(request.count_dtype, "support") + _metric_fields(evaluation)
    return plan.evaluate(evaluation.request, columns, compute, streams=True)


def metrics(evaluation: Evaluation) -> Frame:
    request = evaluation.request

    def compute(sample: Sample) -> Iterator[Part]:
        for model, obs in enumerate(sample.models):
            scope = evaluation.scope(obs)
            segment, columns = grid(obs, scope)
            if not len(segment):
                continue
            if scope.average is None:
                columns["support"] = class_support(obs)[:, scope.classes]
            else:
                skips = scope.average in ("macro", "weighted")
                columns["classes_skipped"] = obs.n_classes - classes_present(obs) if skips else 0
                columns["average"] = scope.average
            # The metrics come last, since one may have a name that this call leaves free.
            yield Part(
                model, segment, columns | sizes(sample, segment) | _values(evaluation, obs, scope)
            )

    if evaluation.average is None:
        columns = evaluation.label_fields + size_fields(request)
        columns += fields(request.count_dtype, "support") + _metric_fields(evaluation)
    else:
        columns = fields(pl.String, "average") + size_fields(request)
        columns += _metric_fields(evaluation) + fields(pl.Int64, "classes_skipped")
    return plan.evaluate(request, columns, compute, streams=not request.ranks)


def _metric_fields(evaluation: Evaluation) -> list[tuple[str, pl.DataType]]:
    return floats(*(metric.name for metric in evaluation.metrics))


def _values(evaluation: Evaluation, obs: Observations, scope: Scope) -> dict[str, Any]:
    return {metric.name: metric.values(obs, scope) for metric in evaluation.metrics}


def confusion_matrix(request: Request, normalize: str | None, dense: bool) -> Frame:
    check_choice("normalize", normalize, ("truth", "pred", "all", None))
    request = request.using({"predictions": ["confusion_matrix"]})

    def compute(sample: Sample) -> Iterator[Part]:
        for model, obs in enumerate(sample.models):
            if request.positive is not None and obs.positive is not None and obs.n_classes > 2:
                obs = obs.against_rest(obs.positive)
            if obs.classes.null_count() < obs.n_classes:
                yield _cells(obs, model, normalize, dense, tables=len(sample.models))

    columns = fields(request.truth.dtype, "truth", "pred") + fields(request.count_dtype, "count")
    return plan.evaluate(
        request, columns + floats("share") * bool(normalize), compute, streams=True
    )


def _cells(obs: Observations, model: int, normalize: str | None, dense: bool, tables: int) -> Part:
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
    if normalize:
        margin = segment * k + {"truth": truth, "pred": pred, "all": 0}[normalize]
        margins, of_cells = compact(margin, obs.n_segments * k)
        columns["share"] = count / group_sum(of_cells, len(margins), count)[of_cells]
    return Part(model, segment, columns)
