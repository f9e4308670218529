"""The selection rate needs no label, so it is that of all rows even where other metrics are not."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._core.curves import Curve, Points, curve
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows


def everyone(rows: Rows) -> Rows:
    """With the rows that lack a true label."""
    return replace(rows, needs_truth=False, proxy=(), sampled_by=())


def sweep_table(rows: Rows, metrics: list[CountMetric], points: Points) -> Frame:
    """The result of `sweep`. Each point of the labelled rows is among those of all rows."""

    def table(evaluation: Evaluation) -> Frame:
        kind = Curve(schemas.SWEEP, cast(list[CountMetric], evaluation.metrics))
        own = points if evaluation.rows.needs_truth else points._replace(max_points=None)
        return curve(kind, evaluation.rows, own)

    evaluation = Evaluation(rows, [*metrics], None, None, None)
    if not evaluation.rates_of_all:
        return table(evaluation)
    return with_selection_of_all(evaluation, table, n_keys=len(rows.keys) + 2)


def with_selection_of_all(
    evaluation: Evaluation, table: Callable[[Evaluation], Frame], n_keys: int
) -> Frame:
    """A `table` of the metrics. Its first `n_keys` columns and any `metric` name its rows."""
    rows, rates = evaluation.rows.drawn_once(), evaluation.rates_of_all
    labelled = table(replace(evaluation, rows=rows)).lazy()
    of_all = table(replace(evaluation, rows=everyone(rows), metrics=rates)).lazy()

    names, own = labelled.collect_schema().names(), of_all.collect_schema().names()
    keys, replaced = names[:n_keys], [rate.name for rate in rates]
    if "ci_method" in names[n_keys:] and "metric" in names[n_keys:]:  # A row per metric.
        keys.append("metric")
        replaced = [name for name in own if name not in (*keys, "coverage")]
    # By number, since polars reads some names as patterns.
    number = {name: str(position) for position, name in enumerate(names)}
    of_all = of_all.rename({name: number[name] for name in own})
    of_all = of_all.select(*(number[name] for name in [*keys, *replaced]), is_replaced=True)
    on = [number[name] for name in keys] or pl.lit(0)
    both = labelled.rename(number).join(
        of_all, on, "left", suffix=" of all", nulls_equal=True, maintain_order="left"
    )
    values = (
        pl.when("is_replaced").then(f"{column} of all").otherwise(column).alias(column)
        for column in map(number.__getitem__, replaced)
    )
    updated = both.with_columns(values).select(pl.col(number[name]).alias(name) for name in names)
    return rows.collected(updated, may_stream=False)
