"""The table of `estimate`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_number, listing, rows
from polars_clfeval._inference import bounds
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.doubts import SUM_TOLERANCE
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import read_sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.evaluation import Evaluation, grid
from polars_clfeval._monitoring.expected import Unlabelled
from polars_clfeval._monitoring.reference import Calibration
from polars_clfeval._monitoring.unlabelled import AWAITED, Inputs
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part, assemble, sizes
from polars_clfeval._results.schemas import declare, fields, fields_of


def estimate(evaluation: Evaluation, inputs: Inputs, level: float) -> Frame:
    check_number("level", level, "(0, 1)")
    metrics, z = evaluation.metrics, float(bounds.critical((1 + level) / 2))
    for metric in metrics:
        _check_metric(metric)
    needs_chances = None if inputs.reference else "`estimate` without a `reference`"
    request = replace(evaluation.request, ranks=True, probabilities_for=needs_chances)
    columns = evaluation.label_fields + fields_of(request, schemas.ESTIMATE)
    schema = declare(request, columns + fields(pl.Float64, "realised") * inputs.has_truth)

    def finish(data: pl.DataFrame) -> pl.DataFrame:
        references = inputs.read_reference()
        data = inputs.with_stand_ins(data, references)
        sample = read_sample(data, request, keep_emptied=request.drops_missing)
        is_awaited, parts = sample.data[AWAITED].to_numpy(), []
        for model, obs in enumerate(sample.models):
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
        name, calibration = request.models[model].name, None
        # Of two classes, the positive one's score says it all.
        is_one = len(obs.scores) == 1 or (obs.n_classes == 2 and obs.positive in obs.scores)
        labels = [obs.positive or 0] if is_one else list(obs.scores)
        if references:
            calibration = Calibration.of(
                references[model], _matched(obs, labels, references[model])
            )
            request.source.doubt(calibration.doubts(name, obs))
        elif not is_one:
            request.source.doubt(_doubts_of_sums(name, obs))
        unlabelled = _with_chances(obs, labels, calibration)
        for column, one in enumerate(scope.columns()):
            for position, metric in enumerate(metrics):
                found[..., column, position] = _bounded(metric, unlabelled, one, calibration, z)
    return dict(zip(("value", "low", "high"), found, strict=True))


def _matched(obs: Observations, labels: list[int], reference: Observations) -> dict[int, int]:
    """The reference's class for each of `labels`. The two truths may differ in dtype."""
    if len(obs.scored) == 1 and reference.positive in reference.scores:
        return {labels[0]: reference.positive or 0}
    ours, theirs = (each.classes.gather(each.scored) for each in (obs, reference))
    if len(ours) != len(theirs) or (ours.dtype == theirs.dtype and not ours.equals(theirs)):
        raise DataError(
            f"The frame scores the classes {listing(ours)}, but `reference` {listing(theirs)}."
        )
    return {label: reference.scored[obs.scored.index(label)] for label in labels}


def _doubts_of_sums(name: str, obs: Observations) -> Iterator[str]:
    total = np.asarray(np.sum(list(obs.scores.values()), axis=0, dtype=np.float64))
    if (is_off := np.abs(total - 1) > SUM_TOLERANCE + 1e-6).any():
        n_off = int(obs.unweighted().total(is_off).sum())
        yield (
            f"The class scores in {name!r} (`score`) do not sum to 1 in {rows(n_off)}; one sum is "
            f"{total[is_off][0]:.4g}. Each is divided by its row's sum. Pass a `reference` to "
            "learn what they mean."
        )


def _with_chances(
    obs: Observations, labels: list[int], calibration: Calibration | None
) -> Unlabelled:
    def of_all_classes(each: list[Array]) -> Array:
        chances = np.zeros((obs.n_classes, len(obs)))
        chances[labels] = each
        if len(labels) == 1:
            chances[1 - labels[0]] = 1 - chances[labels[0]]
            return chances
        # Where no class has a chance, all have the same.
        chances[labels] += ~chances.any(axis=0)
        return np.asarray(chances / chances.sum(axis=0))

    if calibration is None:
        chances = of_all_classes([obs.scores[label] for label in labels])
        return Unlabelled(obs, chances, chances)
    fits = [(fit, obs.scores[label]) for label, fit in calibration.fits.items()]
    chances = of_all_classes([fit.at(scores, fit.rate) for fit, scores in fits])
    hedged = of_all_classes([fit.at(scores, fit.hedged) for fit, scores in fits])
    return Unlabelled(obs, chances, hedged)


def _bounded(
    metric: Metric, unlabelled: Unlabelled, scope: Scope, calibration: Calibration | None, z: float
) -> tuple[Array, Array, Array]:
    """Each segment's value, and bounds for the one that the labels will give."""
    obs, (value, slopes, bias) = unlabelled.obs, unlabelled.expect(metric, scope)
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
