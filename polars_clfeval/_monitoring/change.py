"""The table of `explain_change`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import ModelSample, Sample
from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._metrics.base import AVERAGES, Average, Metric, Scope
from polars_clfeval._metrics.counted import CountMetric, Formula
from polars_clfeval._metrics.evaluation import Evaluation, refuse_coverage
from polars_clfeval._metrics.means import MeanMetric
from polars_clfeval._monitoring.features import id_like_values, paired_periods
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.compare.baselines import Baseline, Pairing
from polars_clfeval._stats.results import Part, computed_result
from polars_clfeval._stats.slices.conditions import Feature

MAX_ROWS = 5_000_000


def explain_change(evaluation: Evaluation, baseline: Baseline, columns: list[Column]) -> Frame:
    check_choice("average", evaluation.average, AVERAGES)
    rows, [metric] = evaluation.rows, evaluation.metrics
    refuse_coverage(metric)
    _check_ratio(metric, evaluation.average)

    def compute(sample: Sample) -> Iterator[Part]:
        pairing = paired_periods(baseline, sample, rows)
        if pairing is None or not len(sample.rows):
            return
        binned = list(_features(columns, sample, rows, pairing.n_sides))
        if not binned:
            return
        for answers in sample.models:
            scope = evaluation.scope(answers.obs)
            _check_ratio(metric, scope.average)
            tables = [_table(metric, scope, answers, each, pairing) for each in binned]
            table = pl.concat(tables).sort("group", maintain_order=True).fill_nan(None)
            group = table["group"].to_numpy()
            values = pairing.columns(group, answers) | table.to_dict() | {"metric": metric.name}
            yield Part(answers.number, pairing.segment[group], values)

    result = baseline.fields(rows.layout_fields(schemas.CHANGE))
    result += schemas.unless_taken([("metric", pl.String())], [*rows.by, baseline.across])
    data = rows.selected(also=[*baseline.keys, *columns])
    parts = computed_result(rows, data, result, compute, baseline.keys, by_role=True).lazy()
    return rows.result(parts, result, {}, [baseline.across])


def _features(columns: list[Column], sample: Sample, rows: Rows, n_sides: int) -> Iterator[Feature]:
    obs = sample.rows
    for column in columns:
        values = sample.data[column.role]
        feature = Feature.of(column, sample)
        n_values = len(feature.conditions) - values.has_nulls()
        n_known = obs.unweighted().total(values.is_not_null().to_numpy()).sum()
        messages = list(id_like_values(column, n_values, n_known, "it explains nothing"))
        rows.warn_once(f"ids in {column.name}", messages)
        if messages:
            continue
        if (size := n_sides * len(feature.conditions)) > MAX_ROWS:
            raise DataError(
                f"{column} has {n_values:,} values, which make {size:,} rows over all groups, past "
                f"the limit of {MAX_ROWS:,}. Merge its rare values, or choose longer periods."
            )
        yield feature


def _table(
    metric: Metric, scope: Scope, answers: ModelSample, feature: Feature, pairing: Pairing
) -> pl.DataFrame:
    """A row per compared group and condition that has rows on either side."""
    n_conditions, pairs = len(feature.conditions), pairing.pairs
    obs = feature.answered_by(answers).splitting(pairing.regroup(answers.obs))
    # These have the axes (group or reference, compared group, condition).
    each = obs.unweighted().total(), _denominator(metric, obs, scope), metric.values(obs, scope)
    n, below, value = (per_cell.reshape(-1, n_conditions)[pairs] for per_cell in each)
    share = below / below.sum(axis=-1, keepdims=True)
    mix, performance = _kitagawa(share, value)
    group, condition = np.nonzero(n.any(axis=0))
    numbers = {"n": n[0], "share": share[0], "baseline_share": share[1], "value": value[0]}
    numbers |= {"baseline_value": value[1], "mix": mix, "performance": performance}
    if answers.is_answered is not None:
        asked = feature.splitting(pairing.regroup(answers.coverage_rows()))
        coverage = asked.total(asked.is_predicted(1)) / asked.total()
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


def _check_ratio(metric: Metric, average: Average) -> None:
    needs = "`explain_change` needs a metric that is a ratio of two sums over the rows"
    if isinstance(metric, MeanMetric):
        return
    if not isinstance(metric, CountMetric) or metric.declared().denominator is None:
        raise DataError(
            f"{needs}, as accuracy, recall, precision, F1, Brier and log loss are. "
            f"{metric.name!r} is not, so it has no parts that add up. To see it in each condition, "
            "pass the feature in `by` of `compare`."
        )
    if average in ("macro", "weighted") and metric.is_of_each_class:
        raise DataError(
            f"{needs}, and a {average} average of {metric.name!r} has a ratio per class. "
            "Pass `positive=` for one class, or average='micro'."
        )


def _denominator(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """A value per segment, in any one unit."""
    if not isinstance(metric, CountMetric):
        return cast(MeanMetric, metric).totals(obs, scope)[:, 0]
    total = CountMetric(name="", formula=cast(Formula, metric.declared().denominator))
    if scope.is_averaged:
        over = scope.over if metric.is_of_each_class else None
        scope = replace(scope, average="micro", over=over)
    return total.values(obs, scope)[:, 0]
