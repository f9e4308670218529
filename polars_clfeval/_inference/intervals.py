"""The table of `intervals`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from polars_clfeval._engine import plan
from polars_clfeval._inference.estimates import Certainty, estimate
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._metrics.evaluation import Evaluation, grid
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import fields_of


def intervals(evaluation: Evaluation, certainty: Certainty) -> Frame:
    request, metrics = evaluation.request, evaluation.metrics

    def compute(sample: Sample) -> Iterator[Part]:
        timed = certainty.restarted()
        for model, own, obs in sample.apart():
            scope = evaluation.scope(obs)
            segment, labels = grid(obs, scope, each=len(metrics))
            if len(segment):
                found = [estimate(m, *evaluation.subject(m, own, 0), timed) for m in metrics]
                columns = by_metric(evaluation, [{"value": e.value, **e.columns()} for e in found])
                yield Part(model, segment, labels | evaluation.sizes(own, segment) | columns)

    columns = evaluation.label_fields + fields_of(request, schemas.INTERVALS)
    return plan.evaluate(request, columns, compute, streams=request.has_plain_counts)


def by_metric(evaluation: Evaluation, each: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Interleave each metric's columns, and name the metric in every row."""
    columns = {name: np.stack([one[name] for one in each], axis=-1) for name in each[0]}
    names = np.array([metric.name for metric in evaluation.metrics])
    return {"metric": np.broadcast_to(names, columns["value"].shape), **columns}
