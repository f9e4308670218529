"""The checks of values. Each is an expression, so that only its result leaves polars."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError, rows
from polars_clfeval._read.columns import Column, as_list, element_dtype, float_width
from polars_clfeval._read.labels import LabelSetColumn
from polars_clfeval._read.rows import Request, RowRequest
from polars_clfeval._read.scores import Scores
from polars_clfeval._threads import engine_for

EXACT_INTEGERS = 2**53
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

    def within(self, is_checked: pl.Expr) -> "Check":
        return replace(self, evidence=pl.when(is_checked).then(self.evidence))


def check_results(checks: Sequence[Check]) -> list[pl.Expr]:
    """An aggregate per check, of all rows or of a group."""
    return [check.merged(check.evidence) for check in checks]


def merged_results(checks: Sequence[Check]) -> list[pl.Expr]:
    """The same from columns that hold each check's evidence, or its earlier results."""
    return [check.merged(pl.col(check.name)) for check in checks]


def run_checks(checks: Sequence[Check], frame: pl.DataFrame) -> None:
    """Raise for the first fault in a frame of rows, or in one of results."""
    if not checks:
        return
    if checks[0].name in frame.columns:
        row = tuple(check.merged_value(frame.get_column(check.name)) for check in checks)
    else:  # Streamed, the evidence of many rows is never held at once.
        results = frame.lazy().select(check_results(checks))
        row = results.collect(engine=engine_for(len(frame))).row(0)
    for check, result in zip(checks, row, strict=True):
        if result is not None and (check.allowance is None or result > check.allowance):
            raise DataError(check.message(result))


def value_checks(request: RowRequest) -> list[Check]:
    checks = [_amount_check(request.weight)] if request.weight else []
    if isinstance(request, Request):
        checks += _model_checks(request)
    if request.drops_missing:
        checks = [check.within(request.is_complete) for check in checks]
    else:
        checks = [*map(_missing_check, request.required), *checks]
    if request.count:  # A dropped row's count still goes into `n_dropped`.
        checks += _count_checks(request.count)
    return list({check.name: check for check in checks}.values())


def _missing_check(column: Column) -> Check:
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
    if isinstance(column, LabelSetColumn) and column.indicated is None:
        advice += " A row without labels is an empty list, as .fill_null([]) makes it."
    return Check(
        f"{column.role} is missing",
        column.is_missing,
        lambda n: f"{column} is null or NaN in {rows(n)}. {advice}",
        allowance=0,
    )


def _value_check(name: str, column: Column, value: pl.Expr, is_fault: pl.Expr, why: str) -> Check:
    """`why` follows the column's name and a faulty value."""
    evidence = pl.when(column.where_needed(is_fault)).then(value)
    return Check(f"{column.role} {name}", evidence, lambda found: f"{column} has {found}, {why}")


def _amount_check(column: Column) -> Check:
    value = column.value.cast(pl.Float64)
    is_invalid, why = (value < 0) | value.is_infinite(), "but must be finite and not negative."
    return _value_check("is negative or infinite", column, value, is_invalid, why)


def _count_checks(column: Column) -> Iterator[Check]:
    value, hint = column.value.cast(pl.Float64).fill_nan(None), "Did you mean `weight`?"
    yield _amount_check(column)
    if not column.dtype.is_integer():
        why = f"but counts rows. {hint}"
        yield _value_check("is fractional", column, value, value != value.floor(), why)
    message = f"{column} adds up to more than 2^53 rows. {hint}"
    yield Check("count in all", value, lambda _: message, EXACT_INTEGERS)


def _model_checks(request: Request) -> Iterator[Check]:
    if isinstance(threshold := request.threshold, Column):
        message = f"{threshold} has null or NaN, but every row needs one. Fill the gaps."
        yield Check("threshold is missing", threshold.is_missing, lambda _: message, allowance=0)
    for scores in request.scores:
        yield from _exact_integer_checks(scores)
        yield from _probability_checks(scores, request)
    for model in request.models:
        if model.confidence and request.needs.probabilities:
            why = f"but {request.needs.probabilities} needs probabilities."
            yield from _unit_range_checks([model.confidence], why)


def _exact_integer_checks(scores: Scores) -> Iterator[Check]:
    why = (
        "an integer beyond 2^53, where Float64 cannot tell neighbours apart. "
        "Subtract an offset or rank the column first."
    )
    for column in (c for c in scores.columns if element_dtype(c.dtype).is_integer()):
        for end, value in _extremes(column):
            is_inexact = value.cast(pl.Int128).abs() > EXACT_INTEGERS
            yield _value_check(f"{end} is inexact", column, value, is_inexact, why)


def _probability_checks(scores: Scores, request: Request) -> Iterable[Check]:
    has_threshold, who = request.threshold is not None, request.needs.probabilities
    if request.score_of == "pred" and scores.given:
        return _unit_range_checks([scores.given], "but score_of='pred' needs probabilities.")
    if who:
        in_use = request.scores_in_use(scores, every_class=not has_threshold)
        return _unit_range_checks(
            in_use.columns, f"but {who} needs probabilities. Convert it first."
        )
    if has_threshold or not request.predicts_from_scores:
        return []
    why = "so 0.5 is no safe threshold. Pass `threshold=`."
    if scores.is_single or not request.predicts_highest:
        return _unit_range_checks(request.scores_in_use(scores).columns, why)
    if scores.labels is not None:
        return []
    is_single = scores.either(lambda layout: pl.lit(layout.is_single))
    return [check.within(is_single) for check in _unit_range_checks(scores.columns, why)]


def _unit_range_checks(columns: list[Column], why: str) -> Iterator[Check]:
    for column in columns:
        for end, given in _extremes(column):
            value = given.cast(float_width(column.dtype))
            is_outside = ~value.is_between(-PROBABILITY_SLACK, 1 + PROBABILITY_SLACK)
            name = f"{end} is no probability"
            yield _value_check(name, column, value, is_outside, f"outside [0, 1], {why}")


def _extremes(column: Column) -> list[tuple[str, pl.Expr]]:
    if not column.dtype.is_nested():
        return [("value", column.value)]
    return [("minimum", as_list(column).list.min()), ("maximum", as_list(column).list.max())]
