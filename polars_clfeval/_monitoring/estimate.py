"""The table of `estimate`."""

from dataclasses import replace

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._inference import bounds
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.doubts import of_sums
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import read_sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.evaluation import Evaluation, grid
from polars_clfeval._monitoring.expected import Unlabelled
from polars_clfeval._monitoring.reference import Calibration
from polars_clfeval._monitoring.unlabelled import AWAITED, Inputs, deciding_classes
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part, assemble, sizes
from polars_clfeval._results.schemas import declare, fields, fields_of


def estimate(evaluation: Evaluation, inputs: Inputs, level: float) -> Frame:
    check_number("level", level, "(0, 1)")
    metrics, z = evaluation.metrics, float(bounds.critical((1 + level) / 2))
    for metric in metrics:
        _check_metric(metric)
    needs_chances = None if inputs.reference else "`estimate` without a `reference`"
    request = replace(
        evaluation.request, ranks=True, values_for="`estimate`", probabilities_for=needs_chances
    )
    columns = evaluation.label_fields + fields_of(request, schemas.ESTIMATE)
    schema = declare(request, columns + fields(pl.Float64, "realised") * inputs.has_truth)

    def finish(data: pl.DataFrame) -> pl.DataFrame:
        references = inputs.read_reference()
        data = inputs.with_stand_ins(data, references)
        sample = read_sample(data, request, keep_emptied=request.drops_missing)
        is_awaited, parts = sample.data[AWAITED].to_numpy(), []
        for model, obs in enumerate(sample.models):
            obs = obs if references else obs.as_probabilities()
            scope = evaluation.scope(obs)
            segment, labels = grid(obs, scope, each=len(metrics))
            if len(segment):
                found = _of_model(request, model, obs, references, metrics, scope, z)
                if inputs.has_truth:
                    found["realised"] = _realised(metrics, obs, scope, is_awaited)
                names = np.resize([metric.name for metric in metrics], len(segment))
                found |= labels | sizes(sample, segment) | {"metric": names}
                parts.append(Part(model, segment, found))
        return assemble(request, sample.keys, parts, schema)

    return plan.finished(plan.selected(request, request.columns), schema, finish)


def _check_metric(metric: Metric) -> None:
    if isinstance(metric, CountMetric) or (metric.is_ranking and metric.has_influence):
        return
    reason = " It judges the calibration that an estimate has to assume."
    raise DataError(
        f"`estimate` takes count metrics, 'roc_auc' and 'average_precision', not {metric.name!r}."
        + reason * (metric.needs == "probabilities")
    )


def _of_model(
    request: Request,
    model: int,
    obs: Observations,
    references: list[Observations],
    metrics: list[Metric],
    scope: Scope,
    z: float,
) -> dict[str, Array]:
    """`value`, `low` and `high`, with the axes (segment, scope's column, metric)."""
    found = np.full((3, obs.n_segments, scope.width, len(metrics)), np.nan)
    if len(obs):
        name, labels = request.models[model].name, deciding_classes(obs)
        calibration = Calibration.of(references[model], obs, labels) if references else None
        if calibration:
            request.source.doubt("one-sided reference", calibration.doubts_of_fit(name, obs))
            request.source.doubt("beyond the reference", calibration.doubts_of_range(name, obs))
        elif len(labels) > 1:
            effect = "Each is divided by its row's sum. Pass a `reference` to learn what they mean."
            request.source.doubt("sums", of_sums(name, [*obs.scores.values()], obs.count, effect))
        unlabelled = calibration.applied(obs) if calibration else Unlabelled.of(obs, labels)
        for column, one in enumerate(scope.columns()):
            for position, metric in enumerate(metrics):
                found[..., column, position] = _bounded(metric, unlabelled, one, calibration, z)
    return dict(zip(("value", "low", "high"), found, strict=True))


def _bounded(
    metric: Metric, unlabelled: Unlabelled, scope: Scope, calibration: Calibration | None, z: float
) -> tuple[Array, Array, Array]:
    """Each segment's value, and bounds for the one that the labels will give."""
    obs, (value, slopes, bias) = unlabelled.obs, unlabelled.expect(metric, scope)
    # These three have the axes (outcome, row).
    moves, chances = unlabelled.centred(slopes)
    weighted = moves if obs.weight is None else moves * obs.weight
    squares = chances * weighted**2
    variance = obs.unweighted().total(squares.sum(axis=0))
    third_moment = obs.unweighted().total((squares * weighted).sum(axis=0))
    if calibration:
        # A lone class's chance grows at the others' cost, and several are scaled to a sum of 1.
        if len(calibration.fits) == 1:
            [label] = calibration.fits
            by_fit = {label: np.asarray(slopes.get(label, 0.0) - slopes.get(1 - label, 0.0))}
        else:
            by_fit = dict(zip(slopes, moves, strict=False)) if len(slopes) > 1 else dict(slopes)
        mass = 1.0 if obs.mass is None else obs.mass
        variance += calibration.variance(obs, {c: each * mass for c, each in by_fit.items()})
        bias = bias - calibration.optimism(metric, scope)
    # Where few rows decide, the longer tail is lengthened as Cornish and Fisher would.
    skew = np.nan_to_num(third_moment / variance) * max(z**2 - 1, 0) / 6
    centre, reach = value + bias, z * np.sqrt(variance)
    low, high = centre - reach + skew.clip(None, 0), centre + reach + skew.clip(0)
    least, most = metric.limits(obs, scope)
    return value, np.minimum(low.clip(least), value), np.maximum(high.clip(None, most), value)


def _realised(metrics: list[Metric], obs: Observations, scope: Scope, is_awaited: Array) -> Array:
    is_complete = obs.unweighted().total(is_awaited) == 0
    values = np.stack([metric.values(obs, scope) for metric in metrics], axis=-1)
    return np.where(is_complete[:, None, None], values, np.nan)
