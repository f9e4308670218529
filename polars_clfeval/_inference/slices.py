"""The table of `find_slices`, and the limits of its search."""

from collections.abc import Iterator, Sequence
from math import comb
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_whole
from polars_clfeval._inference.conditions import Feature
from polars_clfeval._inference.estimates import Certainty
from polars_clfeval._inference.screen import feature_sets
from polars_clfeval._inference.search import Search
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part, sizes
from polars_clfeval._results.schemas import fields, fields_of

MAX_COMBINATIONS = 2_000
MAX_SLICES = 100_000
RESAMPLES = 200


def find_slices(
    evaluation: Evaluation, features: Any, max_depth: int, min_size: int, top: int, level: float
) -> Frame:
    request, [metric] = evaluation.request, evaluation.metrics
    for argument, value in (("max_depth", max_depth), ("min_size", min_size), ("top", top)):
        check_whole(argument, value, 1)
    certainty = Certainty(level, None if metric.has_influence else RESAMPLES)
    columns = request.source.keys(features, "features")
    if not columns:
        raise DataError("`features` is empty. Name the columns to slice by.")
    depth = min(max_depth, len(columns))
    if (n := sum(comb(len(columns), size) for size in range(1, depth + 1))) > MAX_COMBINATIONS:
        raise DataError(
            f"{len(columns)} features at depth {depth} make {n:,} combinations, over the limit of "
            f"{MAX_COMBINATIONS:,}. Pass fewer `features` or a lower `max_depth`."
        )

    def compute(sample: Sample) -> Iterator[Part]:
        first = sample.models[0]
        if not len(first):
            return
        cut = [Feature.of(c.name, sample.data[c.slot], first.count) for c in columns]
        _check_size(cut, depth)
        for model, obs in enumerate(sample.models):
            search = Search(metric, evaluation.scope(obs), obs, cut, min_size, certainty)
            if found := search.worst(depth, top):
                segments = np.array([segment for segment, _ in found])
                table = pl.DataFrame([row for _, row in found], infer_schema_length=None)
                values = table.fill_nan(None).to_dict() | {"metric": metric.name}
                yield Part(model, segments, sizes(sample, segments) | values)

    result = fields_of(request, schemas.SLICES)
    result += fields(pl.String, *(column.name for column in columns))
    return plan.evaluate(request, result, compute, also_read=columns)


def _check_size(features: Sequence[Feature], max_depth: int) -> None:
    sizes = np.array([len(feature.conditions) for feature in features], float)
    slices = sum(sizes[list(chosen)].prod() for chosen in feature_sets(len(sizes), max_depth))
    if slices > MAX_SLICES:
        largest = features[int(sizes.argmax())]
        raise DataError(
            f"The search would cover {slices:,.0f} slices, over the limit of {MAX_SLICES:,}, "
            f"chiefly because {largest.name!r} has {len(largest.conditions):,} values. "
            "Leave it out, merge its rare values, or lower `max_depth`."
        )
