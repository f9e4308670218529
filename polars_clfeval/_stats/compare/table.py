"""The table of `compare`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.compare.baselines import BEST, Baseline, baseline_model, is_best
from polars_clfeval._stats.compare.pairs import PLACE, WORKING_FIELDS, Tests
from polars_clfeval._stats.compare.same_cases import same_cases
from polars_clfeval._stats.compare.verdicts import (
    IS_BEST,
    UNSEEN_PAIRS,
    Verdicts,
    passes_by_refusing,
)
from polars_clfeval._stats.intervals.bounds import holm
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.planning import check_target
from polars_clfeval._stats.intervals.table import last_fields, rows_for_variance
from polars_clfeval._stats.results import Part, computed_result, python_step


def compare(
    evaluation: Evaluation,
    options: IntervalOptions,
    baseline: Any,
    rules: Verdicts,
    detect: float | None = None,
    sample: Sample | None = None,
) -> Frame:
    """`baseline` is a `Baseline` across groups, and otherwise as the caller gave it."""
    rows = evaluation.rows
    if rules.is_ratio and options.published:
        raise DataError("The methods of `ci_method` bound a difference. Leave it out for a ratio.")
    if detect is not None:
        check_target("detect", detect, rows)
    groups = baseline if isinstance(baseline, Baseline) else None
    picks_model = is_best(baseline) and BEST not in [model.name for model in rows.models]
    reference = 0 if groups else baseline_model(rows, None if picks_model else baseline)

    def compute(sample: Sample) -> Iterator[Part]:
        tests = Tests(evaluation, replace(options), rules, detect)
        if groups:
            _warn_of_groups(rows, groups, sample, rules)
            return tests.across_groups(sample, groups)
        if len({evaluation.scope(answers.answered).width for answers in sample.models}) > 1:
            raise DataError(
                "The models score different classes. Pass `positive=` to compare on one."
            )
        return tests.with_best_model(sample) if picks_model else tests.with_model(sample, reference)

    layout = schemas.COMPARE_RATIO if rules.is_ratio else schemas.COMPARE
    columns = evaluation.label_fields + rows.layout_fields(layout)
    columns += last_fields(rows, plans_rows=detect is not None)
    columns, keys = (groups.fields(columns), groups.keys) if groups else (columns, [])
    data = sample or rows_for_variance(rows.split_by(keys))
    tests = computed_result(
        rows, data, columns + WORKING_FIELDS, compute, keys, by_role=True
    ).lazy()
    if picks_model:
        tests = tests.drop_nulls(PLACE).sort(PLACE)
    if is_best(baseline) or (groups and groups.may_pick_best):
        tests = _with_leaders_rows(tests, rules.is_ratio)
    # All of a segment's tests are one family.
    n_unseen = pl.col(UNSEEN_PAIRS).filter(pl.col("p_value").is_not_null()).sum()
    family = rows.segment_keys
    tests = tests.with_columns(p_adjusted=holm(pl.col("p_value"), family, n_unseen))
    tests = tests.with_columns(verdict=rules.verdict())

    def with_warnings(judged: pl.DataFrame) -> pl.DataFrame:
        rows.warn_once("adjust", rules.unadjusted_verdicts(judged))
        rows.warn_once("answers fewer", passes_by_refusing(judged))
        return judged

    judged = python_step(rows.collected(tests), tests.collect_schema(), with_warnings)
    return rows.result(judged.lazy(), columns, {}, groups.columns if groups else [])


def _warn_of_groups(rows: Rows, groups: Baseline, sample: Sample, rules: Verdicts) -> None:
    totals = sample.models[0].asked.unweighted().class_support()
    rows.warn_once("same cases", same_cases(rows, groups.columns, rows.by, totals))
    if "same cases" in rows.warned:  # Then which group comes first is beside the point.
        rows.warned.add("first group")
    if rules.has_margin:
        rows.warn_once("first group", groups.arbitrary_first_group(sample, rows))


def _with_leaders_rows(tests: pl.LazyFrame, is_ratio: bool) -> pl.LazyFrame:
    """The best differs from itself by nothing, and that needs no test."""
    is_other = ~pl.col(IS_BEST).fill_null(False)
    no_gap = pl.when(is_other).then("ratio" if is_ratio else "difference").otherwise(int(is_ratio))
    of_test = pl.col("se", "low", "high", "p_value", "ci_method", "^(n_needed|run_values)$")
    return tests.with_columns(no_gap, pl.when(is_other).then(of_test))
