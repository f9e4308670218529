"""The checks of values. Each is an expression, so that only its finding leaves polars."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError, rows
from polars_clfeval._inputs.columns import Column, as_list
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.numbers import element_dtype, float_width
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._threads import engine_for

EXACT_INTEGERS = 2**53
# Rounding may carry a probability this far outside [0, 1]. The excess covers Float32's own.
PROBABILITY_SLACK = 1e-4 + 1e-7


@dataclass(frozen=True, eq=False)
class Check:
    """`evidence` is null in a sound row. Of many rows' evidence the greatest stands for all."""

    evidence: pl.Expr
    complaint: Callable[[Any], str]
    # Given where the evidence is summed instead: the greatest sum that passes.
    allowance: int | None = None

    def merged(self, evidence: pl.Expr) -> pl.Expr:
        return evidence.max() if self.allowance is None else evidence.sum()

    def within(self, is_checked: pl.Expr) -> "Check":
        return replace(self, evidence=pl.when(is_checked).then(self.evidence))

    def judge(self, finding: Any) -> None:
        if finding is not None and (self.allowance is None or finding > self.allowance):
            raise DataError(self.complaint(finding))


def evidence(checks: Sequence[Check]) -> dict[str, pl.Expr]:
    return {f"finding {i}": check.evidence for i, check in enumerate(checks)}


def findings(checks: Sequence[Check]) -> list[pl.Expr]:
    """An aggregate per check, of all rows or of a group."""
    return [check.merged(check.evidence).alias(f"finding {i}") for i, check in enumerate(checks)]


def merged_findings(checks: Sequence[Check]) -> list[pl.Expr]:
    """The same from the columns of `evidence`, or of earlier findings."""
    return [check.merged(pl.col(f"finding {i}")) for i, check in enumerate(checks)]


def judge(checks: Sequence[Check], frame: pl.DataFrame) -> None:
    """Raise for the first fault in a frame of rows, or in one of findings."""
    found = merged_findings(checks) if "finding 0" in frame.columns else findings(checks)
    # Streamed, the evidence of many rows is never held at once.
    row = frame.lazy().select(found).collect(engine=engine_for(len(frame))).row(0) if found else ()
    for check, finding in zip(checks, row, strict=True):
        check.judge(finding)


def is_missing(column: Column) -> pl.Expr:
    column = column.as_stored if isinstance(column, LabelSet) else column

    def is_gap(values: pl.Expr) -> pl.Expr:
        is_float = element_dtype(column.dtype).is_float()
        return values.is_nan().fill_null(True) if is_float else values.is_null()

    if column.dtype.is_nested():
        lacks = as_list(column).list.eval(is_gap(pl.element())).list.any().fill_null(True)
    else:
        lacks = is_gap(column.value)
    return _where_needed(column, lacks)


def _where_needed(column: Column, is_fault: pl.Expr) -> pl.Expr:
    return is_fault if column.needed_where is None else is_fault & column.needed_where


def is_complete(request: Request) -> pl.Expr:
    return ~pl.any_horizontal(map(is_missing, request.required))


def value_checks(request: Request) -> list[Check]:
    checks = list(_of_used_rows(request))
    if request.drops_missing:
        checks = [c.within(is_complete(request)) for c in checks]
    else:
        checks = [*map(_none_missing, request.required), *checks]
    # A dropped row's count still goes into `n_dropped`.
    return checks + list(_of_counts(request.count)) if request.count else checks


def _none_missing(column: Column) -> Check:
    advice = "Fill the gaps, or pass missing='drop' to leave those rows out."
    if column.argument == "pred":
        advice += " If the model declined to answer, pass abstain=[None]."
    if isinstance(column, LabelSet) and column.indicated is None:
        advice += " A row without labels is an empty list, as .fill_null([]) makes it."
    return Check(is_missing(column), lambda n: f"{column} is null or NaN in {rows(n)}. {advice}", 0)


def _refuse(column: Column, value: pl.Expr, is_fault: pl.Expr, complaint: str) -> Check:
    """`complaint` follows the column's name and a faulty value."""
    evidence = pl.when(_where_needed(column, is_fault)).then(value)
    return Check(evidence, lambda found: f"{column} has {found}, {complaint}")


def _amount(column: Column) -> Check:
    value = column.value.cast(pl.Float64)
    is_invalid = (value < 0) | value.is_infinite()
    return _refuse(column, value, is_invalid, "but must be finite and not negative.")


def _of_counts(column: Column) -> Iterator[Check]:
    value, hint = column.value.cast(pl.Float64).fill_nan(None), "Did you mean `weight`?"
    yield _amount(column)
    if not column.dtype.is_integer():
        yield _refuse(column, value, value != value.floor(), f"but counts rows. {hint}")
    yield Check(value, lambda _: f"{column} adds up to more than 2^53 rows. {hint}", EXACT_INTEGERS)


def _of_used_rows(request: Request) -> Iterator[Check]:
    if request.weight:
        yield _amount(request.weight)
    if isinstance(threshold := request.threshold, Column):
        complaint = f"{threshold} has null or NaN, but every row needs one. Fill the gaps."
        yield Check(is_missing(threshold), lambda _: complaint, 0)
    for scores in request.scores:
        yield from _of_integers(scores)
        yield from _of_probabilities(scores, request)
    for model in request.models:
        if model.confidence and request.probabilities_for:
            reason = f"but {request.probabilities_for} needs probabilities."
            yield from _in_unit_range([model.confidence], reason)


def _of_integers(scores: Scores) -> Iterator[Check]:
    complaint = (
        "an integer beyond 2^53, where Float64 cannot tell neighbours apart. "
        "Subtract an offset or rank the column first."
    )
    for column in (c for c in scores.columns if element_dtype(c.dtype).is_integer()):
        for value in _extremes(column):
            yield _refuse(column, value, value.cast(pl.Int128).abs() > EXACT_INTEGERS, complaint)


def _in_unit_range(columns: list[Column], reason: str) -> list[Check]:
    values = ((c, v.cast(float_width(c.dtype))) for c in columns for v in _extremes(c))
    return [_refuse(c, v, _is_no_probability(v), f"outside [0, 1], {reason}") for c, v in values]


def _is_no_probability(values: pl.Expr) -> pl.Expr:
    return ~values.is_between(-PROBABILITY_SLACK, 1 + PROBABILITY_SLACK)


def _of_probabilities(scores: Scores, request: Request) -> list[Check]:
    is_cut = request.threshold is not None
    if request.score_of == "pred" and scores.given:
        return _in_unit_range([scores.given], "but score_of='pred' needs probabilities.")
    if request.probabilities_for:
        reason = f"but {request.probabilities_for} needs probabilities. Convert it first."
        return _in_unit_range(request.in_use(scores, every_class=not is_cut).columns, reason)
    if is_cut or not request.calls_scores:
        return []
    reason = "so 0.5 is no safe cut-off. Pass `threshold=`."
    if scores.is_single or request.is_multilabel:
        return _in_unit_range(request.in_use(scores).columns, reason)
    if scores.labels is not None:
        return []
    is_single = scores.either(lambda layout: pl.lit(layout.is_single))
    return [check.within(is_single) for check in _in_unit_range(scores.columns, reason)]


def _extremes(column: Column) -> list[pl.Expr]:
    if column.dtype.is_nested():
        return [as_list(column).list.min(), as_list(column).list.max()]
    return [column.value]
