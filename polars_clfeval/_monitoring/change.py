"""The table of `explain_change`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._inference.conditions import Feature
from polars_clfeval._inputs.baselines import Baseline
from polars_clfeval._inputs.columns import Column, Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import AVERAGES, Average, Metric, Scope
from polars_clfeval._metrics.evaluation import Evaluation, refuse_coverage
from polars_clfeval._monitoring.features import doubts_of_ids, paired, watched
from polars_clfeval._monitoring.ratios import check_ratio, denominator
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import fields_of

MAX_ROWS = 5_000_000


def explain_change(
    request: Request, given: Any, average: Average, across: Any, named: Any, features: Any
) -> Frame:
    check_choice("average", average, AVERAGES)
    evaluation = Evaluation.of(request, [given], average)
    request, [metric] = evaluation.request, evaluation.metrics
    refuse_coverage(metric)
    check_ratio(metric, evaluation.average)
    baseline = Baseline.of(request, across, named)
    columns = watched(baseline, features, "features")

    def compute(sample: Sample) -> Iterator[Part]:
        pairing = paired(baseline, sample)
        if pairing is None or not len((everyone := sample.everyone()).data):
            return
        cut = list(_features(columns, everyone, baseline, pairing.n_sides))
        for model, own, obs in sample.apart():
            scope, obs = evaluation.scope(obs), pairing.regroup(obs)
            check_ratio(metric, scope.average)
            answers = None if own.is_answered is None else pairing.regroup(own.answers(0))
            tables = [_table(metric, obs, scope, each, pairing.pairs, answers) for each in cut]
            if tables:
                table = pl.concat(tables).sort("group", maintain_order=True).fill_nan(None)
                group = table["group"].to_numpy()
                values = pairing.columns(group, own) | table.drop("group").to_dict()
                yield Part(model, pairing.segment[group], values)

    fields = baseline.fields(fields_of(request, schemas.CHANGE))
    return plan.evaluate(request, fields, compute, also_by=baseline.keys, also_read=columns)


def _features(
    columns: list[Column], sample: Sample, baseline: Baseline, n_sides: int
) -> Iterator[Feature]:
    obs = sample.models[0]
    for column in columns:
        values = sample.data[column.slot]
        feature = Feature.of(column.name, values, obs.count)
        n_values = len(feature.conditions) - values.has_nulls()
        n_known = obs.unweighted().total(values.is_not_null().to_numpy()).sum()
        doubts = list(doubts_of_ids(column, n_values, n_known, "it explains nothing"))
        baseline.request.source.doubt(f"ids in {column.name}", doubts)
        if doubts:
            continue
        if (size := n_sides * len(feature.conditions)) > MAX_ROWS:
            raise DataError(
                f"{column} has {n_values:,} values, which make {size:,} rows over all groups, past "
                f"the limit of {MAX_ROWS:,}. Merge its rare values, or choose longer periods."
            )
        yield feature


def _table(
    metric: Metric,
    obs: Observations,
    scope: Scope,
    feature: Feature,
    pairs: Array,
    answers: Observations | None,
) -> pl.DataFrame:
    """A row per compared group and condition that has rows on either side."""
    n_conditions = len(feature.conditions)

    def by_condition(rows: Observations, codes: Array) -> Observations:
        return rows.grouped(
            rows.within_segment(codes, n_conditions), rows.n_segments * n_conditions
        )

    obs = by_condition(
        obs, feature.codes if answers is None else feature.codes[answers.is_called(1)]
    )
    # These have the axes (group or reference, compared group, condition).
    n, below, value = (
        per_cell.reshape(-1, n_conditions)[pairs]
        for per_cell in (
            obs.unweighted().total(),
            denominator(metric, obs, scope),
            metric.values(obs, scope),
        )
    )
    share = below / below.sum(axis=-1, keepdims=True)
    mix, performance = _kitagawa(share, value)
    group, condition = np.nonzero(n.any(axis=0))
    numbers = {"n": n[0], "share": share[0], "baseline_share": share[1], "value": value[0]}
    numbers |= {"baseline_value": value[1], "mix": mix, "performance": performance}
    if answers is not None:
        asked = by_condition(answers, feature.codes)
        coverage = asked.total(asked.is_called(1)) / asked.total()
        numbers["coverage"] = coverage.reshape(-1, n_conditions)[pairs[0]]
    return pl.DataFrame(
        {name: each[group, condition] for name, each in numbers.items()}
        | {"group": group, "condition": pl.Series(feature.conditions).gather(condition)}
    ).with_columns(feature=pl.lit(feature.name))


def _kitagawa(share: Array, value: Array) -> tuple[Array, Array]:
    """Kitagawa (1955). The first axis is (group, reference); the results lack it."""
    is_absent = share == 0
    # Absent from one side, a condition is taken to have the other's value there.
    value = np.where(is_absent.all(axis=0), 0.0, np.where(is_absent, value[::-1], value))
    mix = (share[0] - share[1]) * value.mean(axis=0)
    return mix + 0.0, (value[0] - value[1]) * share.mean(axis=0)
