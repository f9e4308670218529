"""What scores predict: the highest class, or whichever classes reach their threshold."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._read.checks import unit_range_checks
from polars_clfeval._read.columns import Column, element_dtype
from polars_clfeval._read.labels import as_number, is_positive
from polars_clfeval._read.list_scores import unsaved_error
from polars_clfeval._read.scores import NOT_OFFERED, Scores
from polars_clfeval._read.thresholds import ThresholdTable

if TYPE_CHECKING:
    from polars_clfeval._read.classes import Classes
    from polars_clfeval._read.rows import Model, Rows


DEFAULT_THRESHOLD = 0.5
_UNSAFE = "so 0.5 is no safe threshold. Pass `threshold=`."
_LABEL, _THRESHOLD = pl.col("label"), pl.col("threshold")


def reaches(scores: Column, threshold: pl.Expr, is_by_position: bool = False) -> pl.Expr:
    """The rule for a positive prediction: `score >= threshold`, in the score's own float width."""
    if not scores.dtype.is_nested():
        return scores.value >= threshold.cast(scores.dtype)
    threshold = threshold.cast(scores.dtype if is_by_position else element_dtype(scores.dtype))
    # Lists subtract but do not compare. Equal infinities leave NaN, which polars ranks above 0.
    return (scores.value - threshold).list.eval(pl.element() >= 0)


def predicted_by_scores(rows: Rows) -> Rows:
    """The rows with each model's `highest`, `is_selected` and `reached`, where they apply."""
    frame, thresholds = rows.frame, _Thresholds(rows)
    models = [_predicting(rows, model, thresholds) for model in rows.models]
    if any(model.reaches_all for model in models):
        rows = rows.with_check(_check_unsaved_reach)
    if isinstance(table := rows.threshold, ThresholdTable):
        frame = table.joined_to(frame, pl.any_horizontal(thresholds.used), thresholds.aggregates)
        rows = rows.with_check(_check_thresholds_found)
    made = [c for m in models for c in (m.highest, m.is_selected, m.reaches_all, *m.reached) if c]
    frame = frame.with_columns(column.expr.alias(column.role) for column in made)
    return replace(rows, frame=frame, models=models)


def _predicting(rows: Rows, model: Model, thresholds: _Thresholds) -> Model:
    given = cast(Scores, model.scores)
    scores, role = rows.scores_in_use(given), given.columns[0].role

    def made(name: str, dtype: pl.DataType, expr: pl.Expr) -> Column:
        return Column.made(f"{role} {name}", dtype, expr)

    def selecting(single: Scores, is_single: pl.Expr | None = None) -> Model:
        threshold = thresholds.of_class(model, None)
        is_selected = reaches(single.columns[0], threshold)
        is_selected = is_selected if is_single is None else pl.when(is_single).then(is_selected)
        column = made("is selected", pl.Boolean(), is_selected)
        return replace(model, is_selected=column, threshold_of_positive=threshold)

    if rows.predicts_highest and not given.is_single:
        highest, is_single = given.highest(rows.truth.dtype), given.is_single_in_row
        if is_single is not None:
            checks = [each.within(is_single) for each in unit_range_checks(given.columns, _UNSAFE)]
            model = replace(selecting(given.only(1), is_single), checks=[*model.checks, *checks])
        return replace(model, highest=made("highest", rows.truth.dtype, highest))

    if rows.threshold is None:
        checks = unit_range_checks(rows.scores_in_use(given, None).columns, _UNSAFE)
        model = replace(model, checks=[*model.checks, *checks])
    if given.best:
        [column], [width] = given.columns, given.widths
        lowest = replace(column, dtype=width, value=column.value.list.min())
        reaches_all = reaches(lowest, thresholds.least(model))
        model = replace(model, reaches_all=made("reaches all", pl.Boolean(), reaches_all))
    if scores.is_single:
        return selecting(scores)
    if scores.labels is None and not rows.is_multilabel:
        # If the classes turn out to be two, then 1 is the positive one.
        model = selecting(scores.only(1))
    each = thresholds.of_columns(model, scores)
    dtype = pl.List(pl.Boolean) if scores.is_list else pl.Boolean()
    reached = [
        made(f"{i} reached", dtype, reaches(column, threshold, thresholds.are_by_class))
        for i, (column, threshold) in enumerate(zip(scores.columns, each, strict=True))
    ]
    return replace(model, reached=reached, thresholds=each)


class _Thresholds:
    """Gives each threshold as an expression. Those of a frame are columns, which it notes."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.given = rows, rows.threshold
        self.are_by_class = isinstance(self.given, ThresholdTable) and "label" in self.given.own
        # The aggregates of the frame that make the columns, and which of its rows they read.
        self.aggregates: dict[str, pl.Expr] = {}
        self.used: list[pl.Expr] = []

    def of_class(self, model: Model, label: Any) -> pl.Expr:
        """None is the positive class."""
        if isinstance(self.given, ThresholdTable):
            return self._column(self._aggregate(model, label))
        if isinstance(self.given, Column):
            return self.given.value
        return pl.lit(DEFAULT_THRESHOLD if self.given is None else self.given, pl.Float64)

    def least(self, model: Model) -> pl.Expr:
        """That of a class whose score was not saved, as far as can be told."""
        return pl.lit(NOT_OFFERED) if self.are_by_class else self.of_class(model, None)

    def of_columns(self, model: Model, scores: Scores) -> list[pl.Expr]:
        """One for each column of class scores. For a List it may be a List, by position."""
        if not self.are_by_class:
            return [self.of_class(model, None)] * len(scores.columns)
        if not scores.is_list:
            return [self.of_class(model, label) for label in scores.labels or []]
        if scores.labels:
            by_position = pl.concat_list(self._aggregate(model, label) for label in scores.labels)
        elif scores.best:
            raise DataError(
                f"For a threshold per class, list those of {scores.columns[0]} in `score_labels=`."
            )
        else:
            by_position = self._by_number(model)
        positions = pl.int_ranges(scores.columns[0].value.list.len().fill_null(0))
        each = self._column(by_position).fill_null([None])
        return [each.list.gather(positions, null_on_oob=True)]

    def _aggregate(self, model: Model, label: Any) -> pl.Expr:
        self.used.append(_applies(self.rows, model, label))
        return pl.when(self.used[-1]).then(_THRESHOLD).max()

    def _by_number(self, model: Model) -> pl.Expr:
        """The thresholds of the classes 0, 1, 2, ..., with nulls from the first that lacks one."""
        number = as_number(_LABEL, self.rows.truth.dtype)
        self.used.append(cast(ThresholdTable, self.given).is_for(model.name, number >= 0))
        number, threshold = number.filter(self.used[-1]), _THRESHOLD.filter(self.used[-1])
        is_in_place = number.sort() == pl.int_range(number.len())
        return pl.when(is_in_place).then(threshold.sort_by(number)).implode()

    def _column(self, aggregate: pl.Expr) -> pl.Expr:
        name = f"joined threshold {len(self.aggregates)}"
        self.aggregates[name] = aggregate
        return pl.col(name)


def _applies(rows: Rows, model: Model, label: Any) -> pl.Expr:
    """Which rows of the frame of thresholds are for a class, or with None for the positive one."""
    is_class = is_positive(_LABEL, rows.truth.dtype, rows.positive if label is None else label)
    return cast(ThresholdTable, rows.threshold).is_for(model.name, is_class)


def _check_unsaved_reach(found: Classes) -> None:
    for model, _, is_partial in found.scored_models():
        if is_partial and model.reaches_all and found.data[model.reaches_all.role].any():
            raise unsaved_error(cast(Scores, model.scores), "a threshold that those could reach")


def _check_thresholds_found(found: Classes) -> None:
    """A prediction is null where the frame had no threshold for it."""
    rows, table = found.rows, cast(ThresholdTable, found.rows.threshold)
    for model, scored, _ in found.scored_models():
        is_of_positive = model.is_selected and (found.positive is not None or not model.reached)
        columns = [cast(Column, model.is_selected)] if is_of_positive else model.reached
        for position, column in enumerate(columns):
            if len(lacking := found.data.filter(column.is_gap)):
                row = lacking.row(0, named=True)
                if column.dtype.is_nested():
                    position = row[column.role].index(None)
                label = found.positive_label if is_of_positive else scored[position]
                applies = _applies(rows, model, None if is_of_positive else label)
                raise table.lacking_error(row | {"model": model.name, "label": label}, applies)
