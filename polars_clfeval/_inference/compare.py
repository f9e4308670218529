"""The table of `compare`."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.numbers import Array
from polars_clfeval._errors import DataError, check_choice, check_number, suggestion
from polars_clfeval._inference.bounds import holm
from polars_clfeval._inference.differences import Difference, paired_difference, unpaired_difference
from polars_clfeval._inference.estimates import IntervalOptions
from polars_clfeval._inference.intervals import by_metric, rows_for_variance
from polars_clfeval._inference.variance import Term
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._plans.execution import Part, computed_plan, final_result, split_by
from polars_clfeval._sample.baselines import Baseline, is_pooled
from polars_clfeval._sample.sample import Sample


def compare(
    evaluation: Evaluation,
    options: IntervalOptions,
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
    groups = None if across is None else Baseline.parse(request, across, baseline)
    reference = 0 if groups else _baseline_model(evaluation, baseline)

    def compute(sample: Sample) -> Iterator[Part]:
        if groups:
            return _across_groups(evaluation, options.restarted(), sample, groups, is_ratio)
        return _between_models(evaluation, options.restarted(), sample, reference, is_ratio)

    layout = schemas.COMPARE_RATIO if is_ratio else schemas.COMPARE
    columns = evaluation.label_fields + request.layout_fields(layout)
    columns, keys = (groups.fields(columns), groups.keys) if groups else (columns, [])
    rows = rows_for_variance(split_by(request, keys))
    tests = computed_plan(request, rows, columns, compute, also_by=keys)
    values = {
        # All of a segment's tests are one family.
        "p_adjusted": holm(pl.col("p_value"), [key.role for key in request.by]),
        "verdict": _verdict(evaluation.metrics, margin, 1 - options.level, is_ratio),
    }
    return final_result(tests, request, columns, values, keys[:1])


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
    evaluation: Evaluation, options: IntervalOptions, sample: Sample, reference: int, is_ratio: bool
) -> Iterator[Part]:
    if len({evaluation.scope(answers.answered).width for answers in sample.models}) > 1:
        raise DataError("The models score different classes. Pass `positive=` to compare on one.")
    metrics, baseline = evaluation.metrics, sample.models[reference]
    for answers in (answers for answers in sample.models if answers is not baseline):
        # Coverage is of all rows, and every other metric of those that both models answered.
        both = answers.also_answered_by(baseline), baseline.also_answered_by(answers)
        segment, columns = evaluation.result_rows(both[0], each=len(metrics))
        if not len(segment):
            continue
        found = []
        for metric in metrics:
            sides = (answers, baseline) if metric.is_coverage else both
            ours, theirs = (Term(*evaluation.measured(metric, side)) for side in sides)
            found.append(paired_difference(metric, ours, theirs, options))
        columns["baseline"] = evaluation.request.models[reference].name
        yield Part(answers.number, segment, columns | _test_columns(evaluation, found, is_ratio))


def _across_groups(
    evaluation: Evaluation,
    options: IntervalOptions,
    sample: Sample,
    baseline: Baseline,
    is_ratio: bool,
) -> Iterator[Part]:
    pairing = baseline.pair(sample, may_be_alone=not baseline.is_pooled)
    if pairing is None:
        return
    for answers in sample.models:
        segment, columns = evaluation.result_rows(answers, len(evaluation.metrics), pairing)
        if not len(segment):
            continue
        regrouped, found = cache(pairing.regroup), []
        for metric in evaluation.metrics:
            obs, scope = evaluation.measured(metric, answers)
            found.append(unpaired_difference(metric, regrouped(obs), scope, pairing.pairs, options))
        yield Part(answers.number, segment, columns | _test_columns(evaluation, found, is_ratio))


def _test_columns(
    evaluation: Evaluation, found: list[Difference], is_ratio: bool
) -> dict[str, Any]:
    def columns(d: Difference) -> dict[str, Array]:
        own = d.as_ratio() if is_ratio else (d.value - d.baseline, d.se, d.low, d.high)
        names = "ratio" if is_ratio else "difference", "se", "low", "high"
        shared = {"value": d.value, "baseline_value": d.baseline, "p_value": d.p_value}
        return shared | dict(zip(names, own, strict=True)) | {"ci_method": d.method}

    return {"p_adjusted": None, "verdict": None, **by_metric(evaluation, list(map(columns, found)))}


def _verdict(metrics: list[Metric], margin: float, alpha: float, is_ratio: bool) -> pl.Expr:
    low, high = pl.col("low"), pl.col("high")
    if is_ratio:  # On the log scale, four fifths and five fourths are as far off.
        low, high, margin = low.log(), high.log(), -np.log1p(-margin)
    more_is_better = pl.col("metric").is_in([m.name for m in metrics if m.direction() > 0])
    least_gain = pl.when(more_is_better).then(low).otherwise(-high).fill_nan(None)
    most_gain = pl.when(more_is_better).then(high).otherwise(-low).fill_nan(None)
    differs = pl.col("p_value") < alpha
    return (
        pl.when(differs, least_gain > 0)
        .then(pl.lit("better"))
        .when(differs, most_gain < -margin)
        .then(pl.lit("worse"))
        .when(least_gain > -margin, margin > 0)
        .then(pl.lit("non_inferior"))
        .otherwise(pl.lit("inconclusive"))
    )
