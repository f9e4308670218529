"""The selection rate needs no label, so it is that of all rows even where other metrics are not."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Frame


def with_selection_of_all(
    evaluation: Evaluation, table: Callable[[Evaluation], Frame], n_keys: int
) -> Frame:
    """A `table` of the metrics. Its first `n_keys` columns and any `metric` name its rows."""
    rows, rates = evaluation.rows.drawn_once(), evaluation.rates_of_all
    everyone = replace(rows, needs_truth=False, proxy=(), sampled_by=())
    labelled = table(replace(evaluation, rows=rows)).lazy()
    of_all = table(replace(evaluation, rows=everyone, metrics=rates)).lazy()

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
