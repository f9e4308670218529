"""The checks of the classes: which there are, which is positive, and whether each has a score.

They see the cells of a plan, or the rows that become arrays.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError, listing, suggestion
from polars_clfeval._read.checks import run_checks
from polars_clfeval._read.columns import IS_COMPLETE, Column, is_text
from polars_clfeval._read.dropped_rows import check_dropped_rows
from polars_clfeval._read.label_sets import LabelSetColumn, check_same_labels
from polars_clfeval._read.labels import as_labels, loosely, two_class_coding
from polars_clfeval._read.list_scores import unsaved_error
from polars_clfeval._read.rows import Model, Rows
from polars_clfeval._read.scores import Scores
from polars_clfeval._read.suspect_labels import (
    HeldLabels,
    check_foreign,
    check_refusals,
    check_spellings,
)
from polars_clfeval._read.suspect_scores import (
    check_beside_pred,
    check_counted_from_zero,
    check_not_class_columns,
    columns_of_classes,
)

MAX_CLASS_ROWS = 10_000_000


@dataclass(frozen=True)
class Classes:
    rows: Rows
    # The complete rows or cells.
    data: pl.DataFrame
    # In order. None stands for whatever is not positive, where no row names it.
    labels: list[Any]
    # An inferred one that the data lacks lies past the last.
    positive: int | None
    # Those of the truth, and then those of each `pred`.
    held: list[HeldLabels]
    # For each model with scores: the label of each, or none for a single one; and whether its rows
    # hold only their best few.
    scored: list[list[Any]]
    are_partial: list[bool]

    @cached_property
    def code(self) -> dict[Any, int]:
        return {label: i for i, label in enumerate(self.labels)}

    @property
    def named(self) -> set[Any]:
        """The labels that the scores or the arguments name."""
        return {self.rows.positive, *self.rows.named_labels}.union(*self.scored)

    @property
    def positive_label(self) -> Any:
        """Or the first, where no class is positive. One that lies past the last is the code 1."""
        return [*self.labels, 1][self.positive or 0]

    def scored_models(self) -> Iterator[tuple[Model, list[Any], bool]]:
        return zip(self.rows.models, self.scored, self.are_partial, strict=False)

    def has_answers(self, model: Model) -> bool:
        return self.data[model.answered.role].any() if model.answered else len(self.data) > 0

    def is_against_rest(self, number: int) -> bool:
        """Whether a model tells only the positive class from all others."""
        model = self.rows.models[number]
        if model.pred or not model.scores or self.rows.is_multilabel:
            return False
        has_threshold = self.rows.threshold is not None
        return not self.scored[number] or (has_threshold and self.positive is not None)

    def check_saved(self, needed_by: str) -> None:
        if any(self.are_partial):
            raise unsaved_error(self.rows.scores[self.are_partial.index(True)], needed_by)

    def check_listed(self, labels: list[Any]) -> None:
        """For `average_over`."""
        if len(self.data) and (odd := [label for label in labels if label not in self.labels]):
            raise DataError(
                f"`average_over` has {odd[0]!r}, which is not among the classes. "
                f"{suggestion(odd[0], self.labels)} If these rows merely lack it, list it in "
                "`labels=`."
            )

    @property
    def n_segments(self) -> int:
        return self.data.n_unique(self.rows.segment_keys) if self.rows.by else 1


def check_cells(cells: pl.DataFrame, rows: Rows) -> Classes:
    """Everything that a plan's Python step raises or warns of."""
    complete = checked_values(cells, rows)
    held = [_distinct_labels(complete[column.role], column) for column in rows.label_columns]
    return checked_classes(complete, rows, held)


def checked_values(data: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """The complete ones among the rows or cells."""
    run_checks(rows.checks, data)
    if not rows.drops_missing or data[IS_COMPLETE].all():
        return data
    check_dropped_rows(data, rows)
    return data.filter(IS_COMPLETE)


def _distinct_labels(values: pl.Series, column: Column) -> pl.Series:
    values = values.drop_nulls()
    if isinstance(column, LabelSetColumn):
        values = column.flattened(values)[1]
    return values.unique().sort()


def checked_classes(data: pl.DataFrame, rows: Rows, distinct: list[pl.Series]) -> Classes:
    """`distinct` has the sorted values of each of the `label_columns`."""
    held = [
        HeldLabels(column, _listed(values, column), data)
        for column, values in zip(rows.label_columns, distinct, strict=True)
    ]
    scored, are_partial = [], []
    for scores in rows.scores:
        shapes = data[scores.shape.role].drop_nulls().unique().to_list() if scores.shape else None
        if shapes == []:
            scored.append(labels_without_rows(scores, rows))
        else:
            scored.append(scores.checked_labels(shapes or [], rows.truth))
        are_partial.append(scores.is_partial(shapes or [], len(scored[-1])))

    named = {label for each in scored for label in each}
    labels = _in_order(held, named, rows)
    if len(labels) > 2 and any(model.confidence and model.scores for model in rows.models):
        raise DataError(
            f"With the classes {listing(labels)}, the confidence in the predicted one does not "
            "tell the others' scores. Pass a score per class, or ask only for count metrics and "
            "metric.ece(top_label=True)."
        )
    if len(scored) > 1:
        check_not_class_columns(data, rows, labels)
    for pred in held[1:]:
        if rows.labels is None and not {*pred.labels} <= {*held[0].labels}:
            check_foreign(pred, held[0], {*named, rows.positive, *rows.named_labels}, rows)
    labels, positive = _with_positive(labels, rows, has_single_score=not all(scored))
    found = Classes(rows, data, labels, positive, held, scored, are_partial)
    if rows.is_multilabel:
        _check_indicated(found)
    for number, (model, own, _) in enumerate(found.scored_models()):
        _check_scored(found, number)
        if model.unused_pred and not own:
            check_beside_pred(found, model)
    for check in rows.class_checks:
        check(found)
    return found


def _listed(values: pl.Series, column: Column) -> list[Any]:
    if column.indicated:
        return column.indicated
    is_whole = values.dtype.is_float() or values.dtype.is_decimal()
    return list(map(int, values)) if is_whole else values.to_list()


def labels_without_rows(scores: Scores, rows: Rows) -> list[Any]:
    """What a List is taken to score where no row shows it."""
    positions = [0, 1] if rows.positive in (None, 0) else [0, rows.positive]
    return scores.labels or rows.labels or as_labels(positions, rows.truth, "`score` has")


def _in_order(held: list[HeldLabels], scored: set[Any], rows: Rows) -> list[Any]:
    if rows.refusals:
        check_refusals(held, rows.refusals)
    if rows.labels is not None:
        known = set(rows.labels)
        for each in held:
            if odd := [label for label in each.labels if label not in known]:
                raise DataError(
                    f"{each.column} has {odd[0]!r} in {each.n_rows(odd[0])}, "
                    f"which is not in `labels`. {suggestion(odd[0], rows.labels)}"
                )
        return rows.labels
    labels = sorted(scored.union(*(each.labels for each in held)))
    if places := declared_places(labels, rows):
        labels.sort(key=places.__getitem__)
    if is_text(rows.truth.dtype):
        check_spellings(labels, held, {*scored, rows.positive, *rows.named_labels})
    elif any(each.column.given_dtype == pl.Boolean for each in held):
        for each in held:
            if odd := [label for label in each.labels if label not in (0, 1)]:
                raise DataError(
                    f"{each.column} has {odd[0]!r}, which a Boolean label cannot match. "
                    "Compare that column with its positive class, or pass `labels=`."
                )
    return labels


def declared_orders(rows: Rows) -> list[pl.Enum]:
    """The Enums that `pred` came in. Without `labels`, the first with all classes orders them."""
    dtypes = (column.given_dtype for column in rows.label_columns if rows.labels is None)
    return [dtype for dtype in dtypes if isinstance(dtype, pl.Enum) and is_text(rows.truth.dtype)]


def declared_places(labels: list[Any], rows: Rows) -> dict[Any, int] | None:
    for dtype in declared_orders(rows):
        places = {label: i for i, label in enumerate(dtype.categories)}
        if places.keys() >= set(labels):
            return places
    return None


def places_on_scale(labels: list[Any], rows: Rows) -> dict[Any, int] | None:
    """For a metric of ordered classes, where something other than `labels` orders them."""
    written = {label: i for i, label in enumerate(rows.written_order or [])}
    is_whole = rows.labels is None and written.keys() >= set(labels)
    return declared_places(labels, rows) or (written if is_whole else None)


def _with_positive(
    classes: list[Any], rows: Rows, has_single_score: bool
) -> tuple[list[Any], int | None]:
    """Find the positive class, and add it or its opposite where the data lacks them."""
    dtype, positive = rows.truth.dtype, rows.positive
    coding = None if rows.is_multilabel else two_class_coding(classes, dtype)
    if positive is None and coding is not None:
        positive = coding[1]
    if positive is None:
        if has_single_score and not classes:
            return [None, None], 0
        if has_single_score:
            hint = _mapping_to_paste(classes, rows)
            if rows.has_pred and not rows.is_multilabel:
                hint += " If it is the confidence in `pred`, pass score_of='pred'."
            raise DataError(
                f"A single score needs a positive class, and {rows.truth.name!r} has the labels "
                f"{listing(classes)}. {hint}"
            )
        return classes, None
    if positive not in classes:
        is_third = len(classes) > 1 and positive not in rows.named_labels
        if is_third or any(loosely(positive) == loosely(label) for label in classes):
            raise DataError(
                f"`positive` is {positive!r}, which is not among the labels of "
                f"{rows.truth.name!r}. {suggestion(positive, classes)}"
            )
        # Left out of the list of classes, it is still the one that "binary" reports.
        if rows.positive is None and not has_single_score:
            return classes, len(classes)
        classes = sorted([*classes, positive])
    has_threshold = has_single_score or rows.threshold is not None
    if len(classes) == 1 and has_threshold and not rows.is_multilabel:
        coding = two_class_coding(classes, dtype)
        classes = list(coding) if coding else [*classes, None]
    return classes, classes.index(positive)


def _mapping_to_paste(classes: list[Any], rows: Rows) -> str:
    """A dict to paste, if the models look like one model's column per class."""
    names = [scores.name for scores in rows.scores]
    if len(names) != len(classes):
        return "Pass `positive=`, or a score per class: {label: column}."
    if len(mapping := columns_of_classes(classes, names)) < len(names):
        mapping = dict(zip(classes, names, strict=True))
    return f"If these columns are one model's classes, pass score={mapping!r}; else `positive=`."


def _check_indicated(found: Classes) -> None:
    rows, (truth, *preds) = found.rows, found.held
    for pred in preds:
        check_same_labels(rows.truth, list({*pred.labels, *truth.labels}), pred.column)
    for scores, labels in zip(rows.scores, found.scored, strict=True):
        if labels and len(found.data):
            check_same_labels(rows.truth, labels, f"{scores.name!r} (`score`)")


def _check_scored(found: Classes, number: int) -> None:
    """Every true class needs a score, and every score a class."""
    rows, scored, needed = found.rows, found.scored[number], list(found.held[0].labels)
    scores = rows.scores[number]
    if not scored or (needed and not found.has_answers(rows.models[number])):
        return
    if found.positive is not None:
        needed.append(found.positive_label)
    known = set(scored)
    unscored = [label for label in needed if label not in known]
    # Where rows hold their best classes, a class may be among those in no row.
    if unscored and not (found.are_partial[number] and len(unscored) < len(needed)):
        cure = scores.cure_for_unscored(rows.truth)
        raise DataError(
            f"The class {unscored[0]!r} has no score in {scores.name!r} (`score`). {cure}"
        )
    if odd := sorted(known - set(found.labels), key=scored.index):
        raise DataError(f"`score` has the class {odd[0]!r}, which is not in `labels`.")
    if scores.is_by_position:
        check_counted_from_zero(found, scores, scored)


def check_class_rows(n_classes: int, n_segments: int, each: int = 1) -> None:
    """For a result with `each` rows per class and segment."""
    if (n := n_classes * n_segments * each) > MAX_CLASS_ROWS:
        raise DataError(
            f"{n_classes:,} classes in {n_segments:,} segments make {n:,} rows, over the limit "
            f"of {MAX_CLASS_ROWS:,}. Ask for an average, or pass `positive=` or less in `by`."
        )
