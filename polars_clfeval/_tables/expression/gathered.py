"""Every other metric: each group's rows are gathered, and `metrics` takes groups for segments.

For an area, that beats ranking within polars' groups severalfold.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import Runs, changes
from polars_clfeval._read.columns import Source
from polars_clfeval._read.one_hot import as_classes, with_one_hot_as_classes
from polars_clfeval._read.rows import Rows
from polars_clfeval._tables.expression.groups import GROUP, GroupMetric, in_batches, may_be_misspelt
from polars_clfeval._tables.metrics import metrics_table

GATHERED_ROWS = 1_000_000


def from_rows(asked: GroupMetric, dtypes: Mapping[str, pl.DataType]) -> pl.Expr:
    rows = pl.struct(column.alias(argument) for argument, column in asked.columns.items())
    schema = asked.read(Source(pl.LazyFrame(schema=dtypes)))  # Bad dtypes raise before any row.
    asked.evaluation(as_classes(schema) if schema.may_be_one_hot else schema)
    return in_batches(pl.struct(rows=rows.implode()), partial(_in_chunks, asked))


def _in_chunks(asked: GroupMetric, groups: pl.DataFrame) -> pl.Series:
    """A chunk of groups at a time, as a sort needs several times its rows' memory."""
    lengths = groups["rows"].list.len().fill_null(0).cast(pl.Int64).to_numpy()
    values = np.full(len(groups), np.nan)
    chunks = np.flatnonzero(changes(np.cumsum(lengths, dtype=np.int64) // GATHERED_ROWS))
    for chunk in Runs(np.append(chunks, len(groups))).slices():
        if lengths[chunk].any():
            data = groups["rows"][chunk].filter(lengths[chunk] > 0).explode().struct.unnest()
            if chunk.stop - chunk.start > 1:
                numbers = np.arange(chunk.start, chunk.stop, dtype=np.int32).repeat(lengths[chunk])
                data = data.with_columns(pl.Series(GROUP, numbers))
            rows = asked.read(Source(data))
            rows = rows if asked.average == "samples" else with_one_hot_as_classes(rows)
            for found in _results(asked, rows):
                at = found[GROUP].to_numpy() if rows.by else chunk
                values[at] = found["value"].to_numpy()
    return pl.Series(values, nan_to_null=True)


def _results(asked: GroupMetric, rows: Rows) -> Iterator[pl.DataFrame]:
    """Of `metrics`, by GROUP. A later one overrules an earlier one."""
    evaluation = asked.evaluation(rows)
    found = cast(pl.DataFrame, metrics_table(evaluation))
    if may_be_misspelt(rows):
        is_meant = pl.any_horizontal(map(rows.is_positive, rows.label_columns)).any()
        groups = rows.frame.group_by(rows.segment_keys or pl.lit(0)).agg(is_meant=is_meant)
        meant = groups.filter("is_meant").collect()
        is_kept = pl.col(GROUP).is_in(meant.to_series().implode()) if rows.by else len(meant) > 0
        found = found.with_columns(pl.when(is_kept).then("value"))
    yield found
    is_of_counts = asked.metric.needs == "predictions"
    if rows.by and rows.labels is None and is_of_counts and "binary" not in found["average"]:
        yield from _with_their_own_classes(asked, rows)


def _with_their_own_classes(asked: GroupMetric, rows: Rows) -> Iterator[pl.DataFrame]:
    """An average is over a group's own classes, so groups go together only if they share those."""
    [group] = rows.segment_keys
    lists = (column.each(lambda label: label) for column in rows.label_columns)
    each = (labels.explode() if rows.is_multilabel else labels for labels in lists)
    held = {f"classes {i}": labels.drop_nulls().unique().sort() for i, labels in enumerate(each)}
    complete = rows.frame.filter(rows.is_complete)
    alike = complete.group_by(group).agg(**held).group_by([*held]).agg(group).collect()
    named = [rows.positive, *pl.concat(alike[name].explode() for name in held).unique()]
    if len(alike) < 2:
        return
    for groups in alike[group]:
        own = rows.with_frame(rows.frame.filter(pl.col(group).is_in(groups.implode())).collect())
        evaluation = asked.evaluation(replace(own, named_labels=named))
        # All groups have been checked together.
        own = replace(evaluation.rows, class_checks=(), named_labels=named)
        yield cast(pl.DataFrame, metrics_table(replace(evaluation, rows=own)))
