"""The table of `compare`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import Fields
from polars_clfeval._stats.compare.baselines import BEST, Baseline, baseline_model, is_best
from polars_clfeval._stats.compare.fair_rows import lacking_model_checks
from polars_clfeval._stats.compare.pairs import PLACE, WORKING_FIELDS, Tests
from polars_clfeval._stats.compare.verdicts import IS_BEST, UNSEEN_PAIRS, Verdicts
from polars_clfeval._stats.few_labels.selection import with_selection_of_all
from polars_clfeval._stats.intervals.bounds import holm
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.planning import check_target
from polars_clfeval._stats.intervals.table import last_fields, rows_for_variance
from polars_clfeval._stats.results import Part, computed_result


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

    layout = schemas.COMPARE_RATIO if rules.is_ratio else schemas.COMPARE

    def columns_of(own: Rows) -> Fields:
        found = evaluation.label_fields + own.layout_fields(layout)
        found += last_fields(own, plans_rows=detect is not None)
        return groups.fields(found) if groups else found

    def compute(own: Evaluation, sample: Sample) -> Iterator[Part]:
        tests = Tests(own, replace(options), rules, detect)
        if groups:
            return tests.across_groups(sample, groups)
        if len({own.scope(answers.answered).width for answers in sample.models}) > 1:
            raise DataError(
                "The models score different classes. Pass `positive=` to compare on one."
            )
        return tests.with_best_model(sample) if picks_model else tests.with_model(sample, reference)

    def tested(own: Evaluation, known: Sample | None = None) -> pl.LazyFrame:
        keys = groups.keys if groups else []
        checked = replace(own.rows, row_checks=lacking_model_checks(own.rows))
        data = known or rows_for_variance(checked.split_by(keys))
        columns = columns_of(checked) + WORKING_FIELDS
        found = computed_result(checked, data, columns, partial(compute, own), keys, by_role=True)
        return found.lazy().drop_nulls(PLACE).sort(PLACE) if picks_model else found.lazy()

    across = groups.columns if groups else []
    if evaluation.rates_of_all:
        tests = with_selection_of_all(evaluation, tested, evaluation.n_keys + len(across)).lazy()
    else:
        tests = tested(evaluation, sample)
    if is_best(baseline) or (groups and groups.may_pick_best):
        tests = _with_leaders_rows(tests, rules.is_ratio)
    family = rows.segment_keys if rules.adjust == "segment" else []
    n_unseen = pl.col(UNSEEN_PAIRS).filter(pl.col("p_value").is_not_null()).sum()
    tests = tests.with_columns(p_adjusted=holm(pl.col("p_value"), family, n_unseen))
    return rows.result(tests, columns_of(rows), {"verdict": rules.verdict()}, across)


def _with_leaders_rows(tests: pl.LazyFrame, is_ratio: bool) -> pl.LazyFrame:
    """The best differs from itself by nothing, and that needs no test."""
    is_other = ~pl.col(IS_BEST).fill_null(False)
    no_gap = pl.when(is_other).then("ratio" if is_ratio else "difference").otherwise(int(is_ratio))
    of_test = pl.col("se", "low", "high", "p_value", "ci_method", "^(n_needed|run_values)$")
    return tests.with_columns(no_gap, pl.when(is_other).then(of_test))
