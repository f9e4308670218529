"""The checks of values. Each is an expression, so that only its result leaves polars."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from polars_clfeval._errors import DataError, several_rows
from polars_clfeval._read.columns import ROWS, Column
from polars_clfeval._read.scores import EXACT_INTEGERS
from polars_clfeval._threads import STREAMED_ROWS, large_engine

if TYPE_CHECKING:
    from polars_clfeval._read.rows import Model, Rows


# Rounding may carry a probability this far outside [0, 1]. The excess covers Float32's own.
PROBABILITY_SLACK = 1e-4 + 1e-7


@dataclass(frozen=True, eq=False)
class Check:
    """`evidence` is null in a sound row. Of many rows' evidence the greatest stands for all."""

    name: str
    evidence: pl.Expr
    message: Callable[[Any], str]
    # Given where the evidence is summed instead: the greatest sum that passes.
    allowance: int | None = None

    def merged(self, evidence: pl.Expr) -> pl.Expr:
        return (evidence.max() if self.allowance is None else evidence.sum()).alias(self.name)

    def merged_value(self, results: pl.Series) -> Any:
        return results.max() if self.allowance is None else results.sum()

    def within(self, is_checked: pl.Expr) -> Check:
        return replace(self, evidence=pl.when(is_checked).then(self.evidence))


class Measure(NamedTuple):
    """A term's sum over all rows, or its greatest value, for a rule that needs the classes too."""

    name: str
    term: pl.Expr
    is_summed: bool = True

    def merged(self, terms: pl.Expr) -> pl.Expr:
        return (terms.sum() if self.is_summed else terms.max()).alias(self.name)


def measured(measures: Sequence[Measure], data: pl.DataFrame) -> tuple[Any, ...]:
    """Of rows, or of cells, which hold each measure under its name."""
    are_cells = ROWS in data.columns
    results = [each.merged(pl.col(each.name) if are_cells else each.term) for each in measures]
    return _aggregated(data, results).row(0) if results else ()


def _aggregated(frame: pl.DataFrame, results: list[pl.Expr]) -> pl.DataFrame:
    """Streamed, the terms of many rows are never held at once."""
    engine = large_engine() if len(frame) >= STREAMED_ROWS else "in-memory"
    return frame.lazy().select(results).collect(engine=engine)


def check_results(checks: Sequence[Check]) -> list[pl.Expr]:
    """An aggregate per check, of all rows or of a group."""
    return [check.merged(check.evidence) for check in checks]


def run_checks(checks: Sequence[Check], frame: pl.DataFrame) -> None:
    """Raise for the first fault in a frame of rows, or in one of results."""
    if checks and checks[0].name not in frame.columns:
        frame = _aggregated(frame, check_results(checks))
    for check in checks:
        result = check.merged_value(frame.get_column(check.name))
        if result is not None and (check.allowance is None or result > check.allowance):
            raise DataError(check.message(result))


def value_checks(rows: Rows) -> list[Check]:
    checks = [_amount_check(rows.weight)] if rows.weight else []
    if isinstance(threshold := rows.threshold, Column):
        message = f"{threshold} has null or NaN, but every row needs one. Fill the gaps."
        checks.append(Check("threshold is missing", threshold.is_missing, lambda _: message, 0))
    checks += _misfit_checks([rows.truth])
    for model in rows.models:
        own = [*_misfit_checks(model.inputs), *model.checks]
        checks += [check.within(model.answered.value) for check in own] if model.answered else own
    if rows.drops_missing:
        checks = [check.within(rows.is_complete) for check in checks]
    else:
        checks = [*(missing_check(*gap) for gap in rows.gaps), *checks]
    if rows.count:  # A dropped row's count still goes into `n_dropped`.
        checks += _count_checks(rows.count)
    checks += rows.row_checks
    first_of_name: dict[str, Check] = {}
    return [check for check in checks if first_of_name.setdefault(check.name, check) is check]


def missing_check(column: Column, is_gap: pl.Expr) -> Check:
    advice = "Fill the gaps, or pass missing='drop' to leave those rows out."
    if column.argument == "truth":
        advice += (
            " Unless the labelled rows were picked at random, they then need a `weight`. If only "
            "some rows were labelled, `metrics`, `intervals`, `compare` and `report` can let them "
            "stand for the rest: pass `proxy`, such as a judge's label or the score."
        )
    if column.argument == "proxy":
        advice += " No verdict can be a value of its own, as .fill_null('none') makes it."
    if column.argument == "pred":
        advice += " If the model declined to answer, pass abstain=[None]."
    if column.is_label_set and column.indicated is None:
        advice += " A row without labels is an empty list, as .fill_null([]) makes it."
    return Check(
        f"{column.role} is missing",
        is_gap,
        lambda n: f"{column} is null or NaN in {several_rows(n)}. {advice}",
        allowance=0,
    )


def _misfit_checks(columns: list[Column]) -> list[Check]:
    misfits = (column.misfit for column in columns if column.misfit)
    return [Check(f"{lost.role} is a misfit", lost.value, message) for lost, message in misfits]


def _value_check(name: str, column: Column, value: pl.Expr, is_fault: pl.Expr, why: str) -> Check:
    """`why` follows the column's name and a faulty value."""
    evidence = pl.when(is_fault).then(value)
    return Check(f"{column.role} {name}", evidence, lambda found: f"{column} has {found}, {why}")


def _amount_check(column: Column) -> Check:
    value, why = column.value, "but must be finite and not negative."
    return _value_check("is no amount", column, value, (value < 0) | value.is_infinite(), why)


def _count_checks(column: Column) -> Iterator[Check]:
    value, hint = column.value.fill_nan(None), "Did you mean `weight`?"
    yield _amount_check(column)
    if not (column.given_dtype or column.dtype).is_integer():
        why = f"but counts rows. {hint}"
        yield _value_check("is fractional", column, value, value != value.floor(), why)
    message = f"{column} adds up to more than 2^53 rows. {hint}"
    yield Check("count in all", value, lambda _: message, EXACT_INTEGERS)


def probability_checks(rows: Rows, model: Model, needed_by: str) -> list[Check]:
    why = f"but {needed_by} needs probabilities."
    if model.scores is None:
        return unit_range_checks([model.confidence] if model.confidence else [], why)
    # Beside a threshold, the classes other than the positive one are merged.
    used = model.scores if rows.threshold is None else rows.scores_in_use(model.scores, None)
    return unit_range_checks(used.columns, f"{why} Convert it first.")


def unit_range_checks(columns: list[Column], why: str) -> list[Check]:
    checks = []
    for column in columns:
        extremes = {"value": column.value}
        if column.dtype.is_nested():
            extremes = {"minimum": column.value.list.min(), "maximum": column.value.list.max()}
        for end, value in extremes.items():
            name, is_outside = f"{end} is no probability", ~is_probability(value)
            checks.append(_value_check(name, column, value, is_outside, f"outside [0, 1], {why}"))
    return checks


def is_probability(value: pl.Expr) -> pl.Expr:
    return value.is_between(-PROBABILITY_SLACK, 1 + PROBABILITY_SLACK)
