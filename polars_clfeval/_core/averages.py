"""Count metrics of all classes together: a row per segment and model."""

from typing import Any, cast

import polars as pl

from polars_clfeval._core.cells import Cells, filtered
from polars_clfeval._core.classes import (
    CLASSES,
    IS_AGAINST_REST,
    POSITIVE,
    crossed,
    models_with_classes,
    segments,
)
from polars_clfeval._core.counts import one_vs_rest, outcomes
from polars_clfeval._metrics.base import Average
from polars_clfeval._metrics.counted import Averaging, CountMetric, Formula
from polars_clfeval._numbers import COLUMNS
from polars_clfeval._read.labels import label_list
from polars_clfeval._read.scores import MODEL


def averaged_rates(
    cells: Cells,
    rates: list[CountMetric],
    average: Average,
    only: list[Any] | None,
    zero_division: float | None,
    **sizes: pl.Expr,
) -> tuple[pl.LazyFrame, dict[str, pl.Expr]]:
    """The table, with `sizes` of each segment's cells, and the result's columns over it.

    `only` lists the classes that the average runs over, unless that is all of them.
    """
    model_classes = models_with_classes(cells)
    # Whether "auto" is binary, only the labels tell.
    has_positive = pl.col(POSITIVE).is_not_null() | pl.col(IS_AGAINST_REST)
    is_binary = has_positive if average == "auto" else pl.lit(average == "binary")
    n_classes = pl.col(CLASSES).list.len() if only is None else pl.lit(len(only))
    own = {"is binary": is_binary, "n classes": n_classes.cast(pl.Int64)}
    # So the positive class comes first in each table, and no table is empty.
    wanted = crossed(
        segments(cells, **sizes), model_classes.select(MODEL, "model", label=POSITIVE, **own)
    )
    carried = ["model", *own, *sizes]
    counts = one_vs_rest(cells, outcomes(cells, model_classes), wanted, carried)
    # In a fixed order, the other classes' values add up to the same last digit every time.
    counts = counts.sort(pl.when(pl.col("model").is_null()).then("label"), maintain_order=True)

    def total(term: Formula) -> pl.Expr:
        return cast(pl.Expr, term(COLUMNS).sum())

    is_included = None
    if only is not None:
        is_included = pl.col("label").is_in(label_list(only, cells.truth.dtype)).fill_null(False)
    method = "macro" if average == "auto" else average
    how = Averaging(method, zero_division, pl.first("n classes"), is_included)
    if method == "macro" and cells.labels is None:
        counts = _with_is_class(counts, cells)
        how = how._replace(is_class=pl.col("is class"))
    # A metric may have any name that the result leaves free. A pooled one follows from the counts.
    means = {
        rate: f"mean {i}"
        for i, rate in enumerate(rates)
        if method != "binary" and not rate.is_pooled(method)
    }
    pooled = how.pooled(total) if method == "micro" else COLUMNS.each(pl.Expr.first)
    n_present = how.included(total)(how.counts_in_mean)
    table = counts.group_by(*cells.segment_keys, MODEL, maintain_order=True).agg(
        pl.first(*carried),
        *(rate.averaged(total, how).alias(name) for rate, name in means.items()),
        n_present.alias("n present"),
        how.included(total)(lambda c: c.positives).alias("support in all"),
        **pooled._asdict(),
    )
    is_mean = ~pl.col("is binary") & (method in ("macro", "weighted"))
    values = {
        "average": pl.when("is binary").then(pl.lit("binary")).otherwise(pl.lit(method)),
        "support": pl.when("is binary").then(COLUMNS.positives).otherwise("support in all"),
        "classes_skipped": is_mean * (pl.col("n classes") - pl.col("n present")),
    }
    for rate in rates:
        values[rate.name] = of_counts = rate.expression(zero_division)
        if rate in means:
            mean = pl.col(means[rate]).fill_nan(None)
            values[rate.name] = pl.when("is binary").then(of_counts).otherwise(mean)
    return table, values


def _with_is_class(counts: pl.LazyFrame, cells: Cells) -> pl.LazyFrame:
    """Whether any row of the frame is truly of the `label`. A null one is the rest."""
    held = filtered(cells.frame, cells.is_used()).select(label=cells.truth.value.unique())
    marked = counts.join(held.with_columns(is_held=True), "label", "left", maintain_order="left")
    is_class = pl.col("is_held").is_not_null() | pl.col("label").is_null()
    return marked.with_columns(is_class.alias("is class"))
