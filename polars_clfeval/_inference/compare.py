"""The table of `compare`."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.numbers import Array
from polars_clfeval._errors import DataError, suggestion
from polars_clfeval._inference.bounds import holm
from polars_clfeval._inference.differences import Difference, paired_difference, unpaired_difference
from polars_clfeval._inference.estimates import IntervalOptions
from polars_clfeval._inference.intervals import by_metric, rows_for_variance
from polars_clfeval._inference.published import published_paired, published_unpaired
from polars_clfeval._inference.variance import Term
from polars_clfeval._inference.verdicts import ANSWERS_FEWER, Verdicts, passes_by_refusing
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.count_formulas import COVERAGE
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._plans.execution import Part, computed_plan, final_result, python_step, split_by
from polars_clfeval._sample.baselines import Baseline, is_pooled
from polars_clfeval._sample.sample import Answers, Sample
from polars_clfeval._schemas import fields


def compare(
    evaluation: Evaluation, options: IntervalOptions, baseline: Any, across: Any, rules: Verdicts
) -> Frame:
    request, is_ratio = evaluation.request, rules.is_ratio
    if is_ratio and options.published:
        raise DataError("The methods of `ci_method` bound a difference. Leave it out for a ratio.")
    groups = None if across is None else Baseline.parse(request, across, baseline)
    reference = 0 if groups else _baseline_model(evaluation, baseline)

    def compute(sample: Sample) -> Iterator[Part]:
        if groups:
            if rules.has_margin:
                request.source.warn_once("first group", groups.arbitrary_first_group(sample))
            return _across_groups(evaluation, options.restarted(), sample, groups, is_ratio)
        return _between_models(evaluation, options.restarted(), sample, reference, is_ratio)

    layout = schemas.COMPARE_RATIO if is_ratio else schemas.COMPARE
    columns = evaluation.label_fields + request.layout_fields(layout)
    columns, keys = (groups.fields(columns), groups.keys) if groups else (columns, [])
    rows = rows_for_variance(split_by(request, keys))
    tests = computed_plan(request, rows, columns + fields(pl.Float64, ANSWERS_FEWER), compute, keys)
    # All of a segment's tests are one family.
    tests = tests.with_columns(p_adjusted=holm(pl.col("p_value"), [key.role for key in request.by]))
    tests = tests.with_columns(verdict=rules.verdict())

    def with_warnings(judged: pl.DataFrame) -> pl.DataFrame:
        request.source.warn_once("adjust", rules.unadjusted_verdicts(judged))
        request.source.warn_once("answers fewer", passes_by_refusing(judged))
        return judged

    judged = python_step(request.collected_if_eager(tests), tests.collect_schema(), with_warnings)
    return final_result(judged.lazy(), request, columns, {}, keys[:1])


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
    difference = published_paired if options.published else paired_difference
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
            found.append(difference(metric, ours, theirs, options))
        columns["baseline"] = evaluation.request.models[reference].name
        columns |= _test_columns(evaluation, found, is_ratio)
        if answers.is_answered is not None and not any(m.is_coverage for m in metrics):
            columns[ANSWERS_FEWER] = _answers_fewer(answers, baseline)[segment]
        yield Part(answers.number, segment, columns)


def _answers_fewer(model: Answers, baseline: Answers) -> Array:
    """For each segment where the model answers notably fewer rows, the p-value of that."""
    terms = [
        Term(each.coverage_rows(), Scope("binary", np.array([1]))) for each in (model, baseline)
    ]
    found = paired_difference(COVERAGE, terms[0], terms[1], IntervalOptions())
    return np.where(found.value < 0.99 * found.baseline, found.p_value, np.nan)[:, 0]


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
    difference = published_unpaired if options.published else unpaired_difference
    for answers in sample.models:
        segment, columns = evaluation.result_rows(answers, len(evaluation.metrics), pairing)
        if not len(segment):
            continue
        regrouped, found = cache(pairing.regroup), []
        for metric in evaluation.metrics:
            obs, scope = evaluation.measured(metric, answers)
            found.append(difference(metric, regrouped(obs), scope, pairing.pairs, options))
        yield Part(answers.number, segment, columns | _test_columns(evaluation, found, is_ratio))


def _test_columns(
    evaluation: Evaluation, found: list[Difference], is_ratio: bool
) -> dict[str, Any]:
    def columns(d: Difference) -> dict[str, Array]:
        own = d.as_ratio() if is_ratio else (d.value - d.baseline, d.se, d.low, d.high)
        names = "ratio" if is_ratio else "difference", "se", "low", "high"
        shared = {"value": d.value, "baseline_value": d.baseline, "p_value": d.p_value}
        return (
            shared
            | dict(zip(names, own, strict=True))
            | {"ci_method": np.full(d.se.shape, d.method)}
        )

    later = dict.fromkeys(["p_adjusted", "verdict", ANSWERS_FEWER])
    return later | by_metric(evaluation, list(map(columns, found)))
