"""The table of `compare`."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_choice, check_number, suggestion
from polars_clfeval._inference.bounds import holm
from polars_clfeval._inference.differences import Difference, paired, unpaired
from polars_clfeval._inference.estimates import Certainty
from polars_clfeval._inference.intervals import by_metric
from polars_clfeval._inference.variance import Term
from polars_clfeval._inputs.baselines import Baseline, is_pooled
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._metrics.count_formulas import COVERAGE
from polars_clfeval._metrics.evaluation import Evaluation, grid
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import fields_of


def compare(
    evaluation: Evaluation,
    certainty: Certainty,
    baseline: Any,
    across: Any,
    margin: float,
    scale: str,
) -> Frame:
    check_choice("scale", scale, ("difference", "ratio"))
    request, is_ratio = evaluation.request, scale == "ratio"
    check_number("margin", margin, "[0, 1)" if is_ratio else "[0, inf)")
    for metric in evaluation.metrics:
        metric.direction()
    groups = None if across is None else Baseline.of(request, across, baseline)
    reference = 0 if groups else _baseline_model(evaluation, baseline)

    def compute(sample: Sample) -> Iterator[Part]:
        timed = certainty.restarted()
        if groups:
            parts = list(_across_groups(evaluation, timed, sample, groups, is_ratio))
        else:
            parts = list(_between_models(evaluation, timed, sample, reference, is_ratio))
        for part, adjusted in zip(parts, _adjusted(parts), strict=True):
            verdict = _verdict(evaluation, part, margin, 1 - certainty.level, is_ratio)
            judged = {**part.columns, "p_adjusted": adjusted, "verdict": verdict}
            yield Part(part.model, part.segment, judged)

    layout = schemas.COMPARE_RATIO if is_ratio else schemas.COMPARE
    columns = evaluation.label_fields + fields_of(request, layout)
    columns, keys = (groups.fields(columns), groups.keys) if groups else (columns, [])
    return plan.evaluate(request, columns, compute, streams=request.has_plain_counts, also_by=keys)


def _baseline_model(evaluation: Evaluation, baseline: Any) -> int:
    names = [model.name for model in evaluation.request.models]
    if len(names) < 2:
        raise DataError(
            "`compare` needs two or more models, as in score=['old', 'new'], or a column of "
            "groups in `across=`."
        )
    if is_pooled(baseline):
        raise DataError(
            "Between models, `baseline` is one model's name. A list or an expression chooses "
            "rows, and needs their groups in `across=`."
        )
    if baseline is not None and baseline not in names:
        raise DataError(
            f"`baseline` is {baseline!r}, which is no model. {suggestion(baseline, names)}"
        )
    return 0 if baseline is None else names.index(baseline)


def _between_models(
    evaluation: Evaluation, certainty: Certainty, sample: Sample, reference: int, is_ratio: bool
) -> Iterator[Part]:
    if len({evaluation.scope(obs).width for obs in sample.own}) > 1:
        raise DataError("The models score different classes. Pass `positive=` to compare on one.")
    name = evaluation.request.models[reference].name
    for model, obs in enumerate(sample.own):
        segment, labels = grid(obs, evaluation.scope(obs), each=len(evaluation.metrics))
        if model != reference and len(segment):
            both, found = sample.only(model, reference), []
            for metric in evaluation.metrics:
                ours, theirs = (Term(*evaluation.subject(metric, both, side)) for side in (0, 1))
                found.append(paired(metric, ours, theirs, certainty))
            columns = {**labels, "baseline": name, **evaluation.sizes(both, segment)}
            yield Part(model, segment, columns | _columns(evaluation, found, is_ratio))


def _across_groups(
    evaluation: Evaluation, certainty: Certainty, sample: Sample, baseline: Baseline, is_ratio: bool
) -> Iterator[Part]:
    pairing = baseline.pair(sample, may_be_alone=not baseline.is_pooled)
    if pairing is None:
        return
    pairs, metrics = pairing.pairs, evaluation.metrics
    for model, own, obs in sample.apart():
        group, labels = grid(obs, evaluation.scope(obs), each=len(metrics), segments=pairs[0])
        if len(group):
            regrouped, found = cache(pairing.regroup), []
            for metric in metrics:
                rows, scope = evaluation.subject(metric, own, 0)
                found.append(unpaired(metric, regrouped(rows), scope, pairs, certainty))
            columns = labels | pairing.columns(group, own) | _columns(evaluation, found, is_ratio)
            if evaluation.average is None and own.is_answered is not None:
                answers, scope = evaluation.subject(COVERAGE, own, 0)
                of_classes = COVERAGE.values(regrouped(answers), scope)[pairs[0]]
                columns["coverage"] = of_classes.repeat(len(metrics))
            yield Part(model, pairing.segment[group], columns)


def _columns(evaluation: Evaluation, found: list[Difference], is_ratio: bool) -> dict[str, Array]:
    def of_metric(d: Difference) -> dict[str, Array]:
        own = d.as_ratio() if is_ratio else (d.value - d.baseline, d.se, d.low, d.high)
        names = "ratio" if is_ratio else "difference", "se", "low", "high"
        shared = {"value": d.value, "baseline_value": d.baseline, "p_value": d.p_value}
        return shared | dict(zip(names, own, strict=True)) | {"ci_method": d.method}

    return by_metric(evaluation, list(map(of_metric, found)))


def _adjusted(parts: list[Part]) -> list[Array]:
    """All of a segment's tests are one family."""
    if not parts:
        return []
    family = np.concatenate([part.segment for part in parts])
    p_values = np.concatenate([part.columns["p_value"].ravel() for part in parts])
    adjusted, order = np.empty(len(family)), np.argsort(family, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(family[order])) + 1):
        adjusted[members] = holm(p_values[members])
    return np.split(adjusted, len(parts))


def _verdict(
    evaluation: Evaluation, part: Part, margin: float, alpha: float, is_ratio: bool
) -> Array:
    direction = np.array([metric.direction() for metric in evaluation.metrics])
    gains = np.array([part.columns["low"], part.columns["high"]])
    if is_ratio:  # On the log scale, four fifths and five fourths are as far off.
        gains, margin = np.log(gains), -np.log1p(-margin)
    gains *= direction
    least, most = np.minimum(*gains), np.maximum(*gains)
    differs = part.columns["p_value"] < alpha
    return np.select(
        [differs & (least > 0), differs & (most < -margin), (least > -margin) & (margin > 0)],
        ["better", "worse", "non_inferior"],
        "inconclusive",
    )
