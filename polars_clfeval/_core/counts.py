"""Each class against the rest: arithmetic on the cells of rows that have one prediction each."""

from typing import Any, cast

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.cells import Cells, checked_cells, filtered, weight_of_cells
from polars_clfeval._core.classes import (
    CLASSES,
    IS_AGAINST_REST,
    POSITIVE,
    crossed,
    is_any_against_rest,
    models_with_classes,
    rest_class,
    segments,
)
from polars_clfeval._metrics.count_formulas import ACCURACY, F1, PRECISION, RECALL
from polars_clfeval._numbers import COLUMNS, Counts
from polars_clfeval._read.classes import MAX_CLASS_ROWS, Classes, check_class_rows
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.labels import label_list
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import MODEL

CONFUSION_RATES = {rate.name: rate.expression() for rate in (ACCURACY, PRECISION, RECALL, F1)}
_SUPPORT = COLUMNS.positives


def confusion(rows: Rows) -> Frame:
    cells = checked_cells(rows.with_check(check_size))
    columns = rows.label_field + rows.layout_fields(schemas.CONFUSION, CONFUSION_RATES)
    return cells.result(
        counts_by_class(cells, asked_classes(cells)),
        columns,
        {"support": _SUPPORT, **CONFUSION_RATES},
    )


def check_size(found: Classes) -> None:
    """For a result with a row per class."""
    is_of_one = found.rows.positive is not None or not all(found.scored)
    if not is_of_one and len(found.labels) * len(found.data) > MAX_CLASS_ROWS:
        check_class_rows(len(found.labels), found.n_segments)


def asked_classes(cells: Cells, only: list[Any] | None = None) -> pl.Expr:
    """Of the CLASSES: `only` those listed, or the positive one where it alone was asked about."""
    classes = pl.col(CLASSES)
    if only is not None:
        return classes.list.filter(pl.element().is_in(label_list(only, cells.truth.dtype)))
    if cells.positive is None and not is_any_against_rest(cells):
        return classes
    is_of_one = pl.col(IS_AGAINST_REST) | (cells.positive is not None)
    return pl.when(is_of_one).then(pl.concat_list(POSITIVE).list.drop_nulls()).otherwise(classes)


def counts_by_class(cells: Cells, classes: pl.Expr, **sizes: pl.Expr) -> pl.LazyFrame:
    """A row per segment, model and each of the `classes`, with `sizes` of the segment's cells."""
    model_classes = models_with_classes(cells)
    labels = model_classes.select(MODEL, "model", label=classes).explode("label")
    wanted = crossed(segments(cells, **sizes), labels)
    counts = one_vs_rest(cells, outcomes(cells, model_classes), wanted, ["model", *sizes])
    return counts.filter(pl.col("model").is_not_null())


def outcomes(
    cells: Cells, model_classes: pl.LazyFrame, has_two_sides: bool = False
) -> pl.LazyFrame:
    """A row per cell and MODEL: its segment, `truth`, `pred` and `weight`.

    `has_two_sides` sets every model's positive class against the rest.
    """
    weight, keys = weight_of_cells(cells), {key.role: key.value for key in cells.by}
    each = []
    for number, model in enumerate(cells.models):
        label, is_used = model.predicted_label, cells.is_used(model)
        own = {"truth": cells.truth.value, "weight": weight}
        own["pred"] = label.value if label else pl.when(False).then(cells.truth.value)
        if model.is_selected or has_two_sides:
            selecting = [model.is_selected.value] if model.is_selected else []
            selecting += [cells.is_positive(label)] if has_two_sides and label else []
            own |= {
                "is true": cells.is_positive(cells.truth),
                "is selected": pl.coalesce(selecting),
            }
        if cells.weight:
            is_used = (weight > 0) if is_used is None else is_used & (weight > 0)
        found = filtered(cells.frame, is_used, **keys, **own)
        each.append(found.with_columns(pl.lit(number, pl.Int32).alias(MODEL)))
    stacked = pl.concat(each, how="diagonal")
    if not (has_two_sides or is_any_against_rest(cells)):
        return stacked

    def side(is_positive: str, given: str) -> pl.Expr:
        merged = pl.when(is_positive).then(POSITIVE).otherwise("rest")
        if cells.is_multilabel or not any(model.predicted_label for model in cells.models):
            return merged
        return pl.when(pl.col("is selected").is_null()).then(given).otherwise(merged)

    sides = model_classes.select(MODEL, POSITIVE, rest=rest_class())
    return stacked.join(sides, MODEL).select(
        *keys, MODEL, "weight", truth=side("is true", "truth"), pred=side("is selected", "pred")
    )


def one_vs_rest(
    cells: Cells, judged: pl.LazyFrame, wanted: pl.LazyFrame, carried: list[str]
) -> pl.LazyFrame:
    """The counts of each `wanted` segment, MODEL and `label` in their order, then of any others.

    `judged` are the `outcomes`. The wanted ones keep their columns `carried`.
    """
    table = [*cells.segment_keys, MODEL]
    of_truth, of_pred, is_wrong = two_sides(pl.col("truth"), pl.col("pred"), pl.col("weight"))
    more = {"wrong cells": is_wrong} if cells.weight else {}
    sides = [judged.select(*table, **side, **more) for side in (of_truth, of_pred)]
    stacked = pl.concat([wanted, *sides], how="diagonal")
    classes = stacked.group_by(*table, "label", maintain_order=True)
    counts = classes.agg(pl.first(*carried), pl.sum("tp", "fp", "fn", *more))
    tn = true_negatives(COLUMNS, pl.col("wrong cells") if cells.weight else None)
    return counts.with_columns(tn=tn.over(table))


def two_sides(
    truth: pl.Expr, pred: pl.Expr, weight: pl.Expr
) -> tuple[dict[str, pl.Expr], dict[str, pl.Expr], pl.Expr]:
    """A cell bears on two classes only: what it adds to its true one, and to its predicted one.

    With whether it is wrong, as a number.
    """
    is_right = truth.eq_missing(pred)
    of_truth = {"label": truth, "tp": weight * is_right, "fn": weight * ~is_right}
    return of_truth, {"label": pred, "fp": weight * ~is_right}, (~is_right).cast(pl.Int64)


def true_negatives(counts: Counts, wrong_cells: pl.Expr | None) -> pl.Expr:
    """Of each class in one table. Under weights, `wrong_cells` has how many bear on each class."""
    tp, fp, fn, _ = counts
    if wrong_cells is None:
        return cast(pl.Expr, (tp + fn).sum() - tp - fp - fn)
    # Taking the other counts off the total would round light true negatives away.
    before, after = tp.cum_sum().shift(1), tp.cum_sum(reverse=True).shift(-1)
    right_elsewhere = before.fill_null(0) + after.fill_null(0)
    # Each wrong cell is counted by two classes.
    has_wrong_elsewhere = wrong_cells.sum() > 2 * wrong_cells
    wrong_elsewhere = pl.when(has_wrong_elsewhere).then((fn.sum() - fn - fp).clip(0)).otherwise(0)
    return cast(pl.Expr, right_elsewhere + wrong_elsewhere)
