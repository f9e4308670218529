"""The counts and rates at each of the explorer's thresholds, with their bounds."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._inference.bands import Band
from polars_clfeval._inference.bounds import critical, wilson
from polars_clfeval._inference.estimates import Certainty
from polars_clfeval._inputs.request import Request
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._metrics.counted import COLUMNS, Formula
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._report.scored import Scored
from polars_clfeval._report.subject import GROUP, Subject

BOUNDED = ["recall", "specificity", "precision", "npv"]
RATES = [*BOUNDED, "fpr", "f1", "accuracy", "selection_rate"]


def swept(scored: Scored, model: str, thresholds: Array, codes: pl.Series | None) -> pl.DataFrame:
    """One model's curves, by ascending threshold. Group 0 is all rows, and `codes` has the rest."""
    subject = scored.subject
    tables = (
        _table(subject, thresholds, groups, subject.only([model]) | {"positive": positive})
        for groups in ([None] if codes is None else [None, codes])
        for positive in scored.positives
    )
    return pl.concat(tables, how="diagonal_relaxed").reverse()


def _table(
    subject: Subject, thresholds: Array, groups: pl.Series | None, chosen: dict[str, Any]
) -> pl.DataFrame:
    table = subject.call("sweep", groups, thresholds=thresholds, metrics=RATES, **chosen)
    if groups is None:
        table = table.with_columns(pl.lit(0).alias(GROUP))
    if subject.request.weight is None and subject.request.cluster is None:
        return table.with_columns(_from_counts(table, subject.level))
    request = subject.of_scores(groups, **chosen)
    return table.with_columns(_from_rows(table, subject.level, request, thresholds))


def _from_counts(table: pl.DataFrame, level: float) -> Iterator[pl.Series]:
    """The counts of plain rows tell their own uncertainty, which spares a sort."""
    for name in BOUNDED:
        of_counts = cast(Formula, count_metric(name, "sweep").trials)
        trials = table.select(of_counts(COLUMNS)).to_numpy().ravel()
        with np.errstate(all="ignore"):
            found = wilson(table[name].to_numpy(), trials, critical((1 + level) / 2))
        for side, bound in zip(("low", "high"), found, strict=True):
            yield pl.Series(f"{name}_{side}", np.where(trials > 1, bound, np.nan), nan_to_null=True)


def _from_rows(
    table: pl.DataFrame, level: float, request: Request, thresholds: Array
) -> Iterator[pl.Series]:
    keys = [pl.col(GROUP).alias(key.slot) for key in request.by]
    points = table.lazy().select(*keys, "model", "label", "threshold")
    for name in BOUNDED:
        band = Band(Certainty(level), count_metric(name, "sweep"))
        found = band.added_to(points, request, thresholds, is_pooled=False).collect()
        yield from (found[side].alias(f"{name}_{side}") for side in ("low", "high"))
