"""The segments or the periods of a report: which are kept, and how much each holds."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode_rows
from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._charts.names import key_names
from polars_clfeval._metrics.base import Metric
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._report.subject import GROUP, Subject, shown, size
from polars_clfeval._report.truth import Truth, supports
from polars_clfeval._tables import metrics as tables
from polars_clfeval._tables.user_names import unlike_a_pattern

MAX_SEGMENTS, MAX_WORST = 30, 10
# Periods times models.
MAX_PERIODS = 800
SMALL_ROWS, SMALL_CLASS = 100, 20


@dataclass(frozen=True)
class Groups:
    title: str
    # Each row's group, numbered in the order of the keys; null where it is not shown.
    codes: pl.Series
    # A row per group shown: GROUP, `key`, `name`, `rows`, `positives` and `marks`.
    table: pl.DataFrame
    n_in_all: int

    def described(self, result: pl.DataFrame) -> pl.DataFrame:
        return result.join(self.table, GROUP, maintain_order="left")


def segments(
    subject: Subject, truth: Truth, columns: list[Column], metric: Metric | None
) -> Groups:
    """Of too many segments, the worst by `metric` and then the largest."""
    keys, codes, sizes = _numbered(subject, columns)
    wanted = np.argsort(-sizes, kind="stable")
    if len(sizes) > MAX_SEGMENTS and metric:
        wanted = np.concatenate([_worst(subject, metric, codes), wanted])
    kept = pl.Series(wanted).unique(maintain_order=True)[:MAX_SEGMENTS].sort().to_numpy()
    return _groups(subject, truth, keys, codes, sizes, kept)


def periods(subject: Subject, truth: Truth, column: Column) -> Groups:
    """Of too many periods, the latest. Rows without a date are in none."""
    keys, codes, sizes = _numbered(subject, [column])
    dated = np.flatnonzero(keys[0].is_not_null())
    kept = dated[-(MAX_PERIODS // len(subject.models)) :]
    return replace(_groups(subject, truth, keys, codes, sizes, kept), n_in_all=len(dated))


def _numbered(subject: Subject, columns: list[Column]) -> tuple[list[pl.Series], Array, Array]:
    """The distinct keys, each row's place among them, and each one's number of rows."""
    keys, codes = encode_rows(
        [subject.rows[c.role].alias(unlike_a_pattern(c.name)) for c in columns]
    )
    sizes = subject.rows.select(size(subject.pooled)).to_series().to_numpy()
    return keys, codes, group_sum(codes, len(keys[0]), sizes)


def _worst(subject: Subject, metric: Metric, codes: Array) -> Array:
    """Tiny segments crowd the extremes, so as many again are chosen with regard to size."""
    request = subject.narrowed(pl.Series(GROUP, codes), cluster=None)
    found = shown(tables.metrics(subject.evaluation(request, metric.alias("value"))))
    merit = pl.col("value") * metric.direction()
    weighed = (merit - merit.median()) * pl.col("n").sqrt()
    places = (
        found.drop_nulls("value")
        .select(GROUP, place=each.rank("ordinal").over("model"))
        .sort("place", GROUP)[GROUP]
        .unique(maintain_order=True)[:MAX_WORST]
        for each in (merit, weighed)
    )
    return pl.concat(places).to_numpy()


def _groups(
    subject: Subject, truth: Truth, keys: list[pl.Series], codes: Array, sizes: Array, kept: Array
) -> Groups:
    numbers = pl.Series(GROUP, np.arange(len(kept)), pl.Int16)
    of_rows = numbers.clear(len(sizes)).scatter(kept, numbers).gather(codes)
    table = pl.DataFrame(numbers).with_columns(
        key=keys[0][kept],
        name=pl.Series(key_names([key[kept] for key in keys], shorten=False), dtype=pl.String),
        rows=sizes[kept].astype(np.int64),
    )
    title = " · ".join(key.name for key in keys)
    return Groups(title, of_rows, _marked(table, supports(subject, of_rows), truth), len(sizes))


def _marked(table: pl.DataFrame, classes: pl.DataFrame, truth: Truth) -> pl.DataFrame:
    """Figures rest on the rarer side: of the positive class, or else of the largest one."""
    support, positives, rows = pl.col("support"), pl.col("positives"), pl.col("rows")
    if truth.positive is None:
        rarer = support.max() if truth.is_multilabel else support.sum() - support.max()
        counts = classes.group_by(GROUP).agg(positives=None, rarer=rarer)
        rarer = pl.col("rarer")
    else:
        is_positive = pl.Series(
            [each == truth.positive for each in classes["label"]], dtype=pl.Boolean
        )
        counts = classes.filter(is_positive).select(GROUP, positives=support)
        rarer = pl.min_horizontal(positives, rows - positives)
    table = table.join(counts, GROUP, "left", maintain_order="left")
    is_small = (rows < SMALL_ROWS) | (rarer < SMALL_CLASS)
    marks = (
        pl.when(rarer == 0)
        .then(pl.lit("one class, small"))
        .when(is_small)
        .then(pl.lit("small"))
        .otherwise(pl.lit(""))
    )
    return table.with_columns(positives.cast(pl.Int64).fill_null(0)).with_columns(marks=marks)
