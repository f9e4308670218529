"""The table of `find_slices`, and the limits of its search."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import comb
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._errors import DataError, check_whole
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._numbers import Array
from polars_clfeval._progress import Progress
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._schemas import fields
from polars_clfeval._stats.compare.baselines import baseline_model
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.variance import Term
from polars_clfeval._stats.results import Part, computed_result
from polars_clfeval._stats.slices.conditions import Feature
from polars_clfeval._stats.slices.losing_slices import LossSearch
from polars_clfeval._stats.slices.screen import feature_sets
from polars_clfeval._stats.slices.search import Search

MAX_COMBINATIONS = 2_000
MAX_SLICES = 100_000
RESAMPLES = 200


def find_slices(
    evaluation: Evaluation,
    columns: list[Column],
    options: IntervalOptions,
    top: int,
    max_depth: int = 2,
    min_size: int = 50,
    baseline: Any = None,
    is_for_a_report: bool = False,
) -> Frame:
    """A report gets each slice's `positives` in place of a column per feature."""
    rows, [metric] = evaluation.rows, evaluation.metrics
    for argument, value in (("max_depth", max_depth), ("min_size", min_size), ("top", top)):
        check_whole(argument, value, 1)
    of_tests = IntervalOptions(options.level, None if metric.has_influence else RESAMPLES)
    reference = None if baseline is None else baseline_model(rows, baseline)
    if not columns:
        raise DataError("`features` is empty. Name the columns to slice by.")
    depth = min(max_depth, len(columns))
    if (n := sum(comb(len(columns), size) for size in range(1, depth + 1))) > MAX_COMBINATIONS:
        raise DataError(
            f"{len(columns)} features at depth {depth} make {n:,} combinations, over the limit of "
            f"{MAX_COMBINATIONS:,}. Pass fewer `features` or a lower `max_depth`."
        )

    def compute(sample: Sample) -> Iterator[Part]:
        if not len(sample.rows):
            return
        bars = Progress(options.shows_progress)
        binned = [Feature.of(column, sample) for column in columns]
        _check_size(binned, depth)
        for answers in (each for each in sample.models if each.number != reference):
            searching: Callable[..., Search] = Search
            if reference is not None:
                theirs = sample.models[reference].also_answered_by(answers).obs
                answers = answers.also_answered_by(sample.models[reference])
                searching = partial(LossSearch, baseline=Term(theirs, evaluation.scope(theirs)))
            obs = answers.obs
            own = [feature.answered_by(answers) for feature in binned]
            search = searching(metric, evaluation.scope(obs), obs, own, min_size, of_tests, bars)
            if not (found := search.worst(depth, top) if len(obs) else []):
                continue
            segments = np.array([segment for segment, _ in found])
            table = pl.DataFrame([row for _, row in found], infer_schema_length=None)
            values: dict[str, Any] = {name: v[segments] for name, v in answers.sizes().items()}
            values |= table.fill_nan(None).to_dict()
            values |= {"metric": metric.name, "baseline": str(baseline)}
            if is_for_a_report:
                is_positive = obs.is_true(obs.positive or 0)
                values["positives"] = _totals(obs.unweighted(), is_positive, own, found)
            else:
                values |= {c.name: table[f"feature {i}"] for i, c in enumerate(columns)}
            if answers.is_answered is not None:
                asked = answers.coverage_rows()
                answered = _totals(asked, asked.is_predicted(1), binned, found)
                values["coverage"] = answered / _totals(asked, True, binned, found)
            yield Part(answers.number, segments, values)

    result = rows.layout_fields(schemas.SLICES if baseline is None else schemas.LOSING_SLICES)
    features_named = fields(pl.String, *(column.name for column in columns))
    result += fields(pl.Int64, "positives") if is_for_a_report else features_named
    return computed_result(rows, rows.selected(also=columns), result, compute)


def _totals(
    obs: Observations,
    is_counted: Array | bool,
    binned: list[Feature],
    found: list[tuple[int, dict[str, Any]]],
) -> Array:
    """For each slice that was found, the weight of its rows that count."""
    totals = []
    for segment, row in found:
        texts = [(feature, row[f"feature {i}"]) for i, feature in enumerate(binned)]
        conditions = [each.codes == each.conditions.index(text) for each, text in texts if text]
        totals.append(obs.total(np.logical_and.reduce(conditions) & is_counted)[segment])
    return np.array(totals)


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
