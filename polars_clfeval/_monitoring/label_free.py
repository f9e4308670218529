"""The table of `estimate`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.evaluation import Evaluation, check_probability_sums
from polars_clfeval._monitoring.expected import Unlabelled
from polars_clfeval._monitoring.fit_groups import GroupFits, Keys, are_calibrated_unalike
from polars_clfeval._monitoring.reference import Calibration
from polars_clfeval._monitoring.unlabelled import UnlabelledInputs, deciding_classes
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import fields
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.results import Part, computed_result


def estimate(evaluation: Evaluation, inputs: UnlabelledInputs, level: float) -> Frame:
    check_number("level", level, "(0, 1)")
    metrics, z = evaluation.metrics, float(bounds.critical_value((1 + level) / 2))
    for metric in metrics:
        _check_metric(metric)
    # The chances need every score, whatever the metrics are.
    rows = evaluation.rows.requiring_scores("`estimate`")
    if not inputs.reference:
        cure = "pass a frame as `reference` to learn what they mean"
        rows = rows.as_probabilities("`estimate` with reference='calibrated'")
        rows = rows.with_check(partial(check_probability_sums, cure=cure))
    columns = evaluation.label_fields + rows.layout_fields(schemas.ESTIMATE)
    if inputs.has_truth:
        columns += fields(pl.Float64, "realised")

    def compute(sample: Sample) -> Iterator[Part]:
        reference = inputs.read_reference()
        is_awaited = sample.data.select(rows.truth.is_missing).to_series().to_numpy()
        for answers in sample.models:
            obs = answers.obs if reference else answers.obs.as_probabilities()
            segment, found = evaluation.result_rows(answers, each=len(metrics))
            if not len(segment):
                continue
            scope = evaluation.scope(obs)
            fits = (
                _fits(inputs, sample, reference, answers.number) if reference and len(obs) else None
            )
            estimates = _model_estimates(obs, fits, metrics, scope, z)
            if fits and (is_out := fits.is_out_of_range(obs)).any():
                _warn_of_range(rows, answers.number, int(is_out.sum()))
                estimates[:, is_out] = np.nan
            found |= dict(zip(("value", "low", "high"), estimates, strict=True))
            if inputs.has_truth:
                found["realised"] = _realised(metrics, obs, scope, is_awaited)
            found["metric"] = np.resize([metric.name for metric in metrics], len(segment))
            yield Part(answers.number, segment, found)

    return computed_result(rows, rows.selected([ours for ours, _ in inputs.keys]), columns, compute)


def _check_metric(metric: Metric) -> None:
    if isinstance(metric, CountMetric) or (metric.is_ranking and metric.has_influence):
        return
    reason = ""
    if metric.needs == "probabilities":
        reason = " It judges the calibration that an estimate has to assume."
    raise DataError(
        f"`estimate` takes count metrics, 'roc_auc' and 'average_precision', not {metric.name!r}."
        + reason
    )


def _fits(inputs: UnlabelledInputs, sample: Sample, reference: Sample, model: int) -> GroupFits:
    obs, known = sample.models[model].obs, reference.models[model].obs

    def keys_of(columns: list[tuple[Column, Column]]) -> Keys:
        return Keys.read(columns, sample.data, reference.data)

    if inputs.is_fitted_apart and inputs.keys:
        return GroupFits.fit(known, obs, keys_of(inputs.keys), None)
    pooled = Calibration.fit(known, obs, deciding_classes(obs))
    unlike = [each for each in inputs.keys if are_calibrated_unalike(pooled, keys_of([each]))]
    if len(inputs.keys) > 1 and not unlike and are_calibrated_unalike(pooled, keys_of(inputs.keys)):
        unlike = inputs.keys
    if unlike:
        return GroupFits.fit(known, obs, keys_of(unlike), pooled)
    return GroupFits([(slice(None), obs, pooled)])


def _warn_of_range(rows: Rows, model: int, n_segments: int) -> None:
    where = f" in {n_segments:,} of the segments" if rows.by else ""
    message = (
        f"Most scores in {rows.models[model].name!r} lie outside the range of `reference`{where}, "
        "so their estimates are null. Check that both frames have one model's scores, on one scale."
    )
    rows.warn_once("beyond the reference", [message])


def _model_estimates(
    obs: Observations, fits: GroupFits | None, metrics: list[Metric], scope: Scope, z: float
) -> Array:
    """With the axes (value or low or high, segment, scope's column, metric)."""
    found = np.full((3, obs.n_segments, scope.width, len(metrics)), np.nan)
    if len(obs):
        labels = deciding_classes(obs)
        unlabelled = fits.applied(obs) if fits else Unlabelled.from_scores(obs, labels)
        for column, one in enumerate(scope.columns()):
            for position, metric in enumerate(metrics):
                found[..., column, position] = _bounded(metric, unlabelled, one, fits, z)
    return found


def _bounded(
    metric: Metric, unlabelled: Unlabelled, scope: Scope, fits: GroupFits | None, z: float
) -> tuple[Array, Array, Array]:
    """Each segment's value, and bounds for the one that the labels will give."""
    obs, (value, influences, bias) = unlabelled.obs, unlabelled.expect(metric, scope)
    # These three have the axes (outcome, row).
    moves, chances = unlabelled.centred(influences)
    weighted = moves if obs.weight is None else moves * obs.weight
    squares = chances * weighted**2
    variance = obs.unweighted().total(squares.sum(axis=0))
    third_moment = obs.unweighted().total((squares * weighted).sum(axis=0))
    if fits:
        # A lone class's chance grows at the others' cost, and several are scaled to a sum of 1.
        by_fit = dict(influences)
        if len(fits.labels) == 1:
            [label] = fits.labels
            by_fit = {label: np.asarray(by_fit.get(label, 0.0) - by_fit.get(1 - label, 0.0))}
        elif len(influences) > 1:
            by_fit = dict(zip(influences, moves, strict=False))
        weight = np.ones(len(obs)) if obs.total_weight is None else obs.total_weight
        variance += fits.variance({label: each * weight for label, each in by_fit.items()})
        bias = bias - fits.optimism(metric, scope)
    # Where few rows decide, the longer tail is lengthened as Cornish and Fisher would.
    skew = np.nan_to_num(third_moment / variance) * max(z**2 - 1, 0) / 6
    centre, half_width = value + bias, z * np.sqrt(variance)
    low, high = centre - half_width + skew.clip(None, 0), centre + half_width + skew.clip(0)
    least, most = metric.limits(obs, scope)
    return value, np.minimum(low.clip(least), value), np.maximum(high.clip(None, most), value)


def _realised(metrics: list[Metric], obs: Observations, scope: Scope, is_awaited: Array) -> Array:
    is_complete = obs.unweighted().total(is_awaited) == 0
    values = np.stack([metric.values(obs, scope) for metric in metrics], axis=-1)
    return np.where(is_complete[:, None, None], values, np.nan)
