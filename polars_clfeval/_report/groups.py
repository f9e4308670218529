"""The segments or the periods of a report: which are kept, and how much each holds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode_rows
from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._charts.names import key_names, texts_of
from polars_clfeval._metrics.base import Metric
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._tables.suitable_metrics import true_classes
from polars_clfeval._tables.user_names import unlike_a_pattern

if TYPE_CHECKING:
    from polars_clfeval._report.study import Study

# The key of a result per segment or period, which holds their numbers.
GROUP = "clf_group"
MAX_SEGMENTS, MAX_WORST = 30, 10
MAX_PERIODS = 1_500
SMALL_ROWS, SMALL_CLASS = 100, 20


@dataclass(frozen=True)
class Groups:
    title: str
    # Each row's group, numbered in the order of the keys; null where it is not shown.
    codes: pl.Series
    # A row per group shown: GROUP, `key`, `name`, its `subject` with the columns' names, `rows`,
    # `positives` and `marks`.
    table: pl.DataFrame
    n_in_all: int
    # With these for its segments.
    study: Study

    def described(self, result: pl.DataFrame) -> pl.DataFrame:
        return result.join(self.table, GROUP, maintain_order="left")


def in_groups(result: Frame) -> pl.DataFrame:
    """Without the rows of the groups that are not shown."""
    result = cast(pl.DataFrame, result)
    return result.drop_nulls(GROUP) if GROUP in result.columns else result


def supports(study: Study) -> pl.DataFrame:
    """The rows of each class in each group, or else of the one class that was named."""
    truth, keys = true_classes(study.counted)
    classes = (
        np.arange(truth.n_classes) if study.rows.positive is None else np.array([truth.positive])
    )
    segment, place = np.divmod(np.arange(truth.n_segments * len(classes)), max(len(classes), 1))
    support = truth.unweighted().support(classes).ravel().astype(np.int64)
    found = pl.DataFrame([truth.classes[classes[place]], pl.Series("support", support)])
    return in_groups(found.with_columns(key[segment] for key in keys))


def in_segments(study: Study, columns: list[Column], most: int = MAX_SEGMENTS) -> Groups:
    """Of too many segments, the worst by the primary metric and then the largest."""
    keys, codes, sizes = _numbered(study, columns)
    wanted = np.argsort(-sizes, kind="stable")
    if len(sizes) > most and (metric := study.primary_metric):
        wanted = np.concatenate([_worst(study, metric, codes), wanted])
    kept = pl.Series(wanted).unique(maintain_order=True)[:most].sort().to_numpy()
    return _groups(study, keys, codes, sizes, kept)


def in_periods(study: Study, column: Column) -> Groups:
    """Of too many periods, the latest. Rows without a date are in none."""
    keys, codes, sizes = _numbered(study, [column])
    dated = np.flatnonzero(keys[0].is_not_null())
    kept = dated[-MAX_PERIODS:]
    return replace(_groups(study, keys, codes, sizes, kept), n_in_all=len(dated))


def _numbered(study: Study, columns: list[Column]) -> tuple[list[pl.Series], Array, Array]:
    """The distinct keys, each row's place among them, and each one's number of rows."""
    keys, codes = encoded(study.data, columns)
    sizes = study.data.select(study.size).to_series().to_numpy()
    return keys, codes, group_sum(codes, len(keys[0]), sizes)


def _worst(study: Study, metric: Metric, codes: Array) -> Array:
    """Tiny segments crowd the extremes, so as many again are chosen with regard to size."""
    found = study.values(study.grouped(pl.Series(GROUP, codes)).counted, metric.alias("value"))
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


def _groups(study: Study, keys: list[pl.Series], codes: Array, sizes: Array, kept: Array) -> Groups:
    numbers = pl.Series(GROUP, np.arange(len(kept)), pl.Int32)
    of_rows = numbers.clear(len(sizes)).scatter(kept, numbers).gather(codes)
    table = pl.DataFrame(numbers).with_columns(
        key=keys[0][kept],
        name=pl.Series(key_names([key[kept] for key in keys], shorten=False), dtype=pl.String),
        subject=pl.Series(with_column_names([key[kept] for key in keys]), dtype=pl.String),
        rows=sizes[kept].astype(np.int64),
    )
    title = " · ".join(key.name for key in keys)
    grouped = study.grouped(of_rows)
    table = (
        _marked(table, supports(grouped), study)
        if study.rows.has_truth
        else table.with_columns(
            marks=pl.when(pl.col("rows") < SMALL_ROWS).then(pl.lit("small")).otherwise(pl.lit(""))
        )
    )
    return Groups(title, of_rows, table, len(sizes), grouped)


def subjects_of(data: pl.DataFrame, columns: list[Column]) -> pl.Series:
    """Each row's group, as `Groups.table` has it in `subject`."""
    keys, codes = encoded(data, columns)
    return pl.Series(with_column_names(keys), dtype=pl.String).gather(codes)


def encoded(data: pl.DataFrame, columns: list[Column]) -> tuple[list[pl.Series], Array]:
    """The distinct keys, and each row's place among them."""
    return encode_rows([data[c.role].alias(unlike_a_pattern(c.name)) for c in columns])


def with_column_names(keys: list[pl.Series]) -> list[str]:
    """Values such as "1" or "no" say nothing alone."""
    each = [[f"{key.name} = {text}" for text in texts_of(key)] for key in keys]
    return [" · ".join(parts) for parts in zip(*each, strict=True)]


def rarer_side(of_class: pl.Expr, rows: pl.Expr, study: Study) -> pl.Expr:
    """The rows that figures rest on. `of_class` are the positive class's, or else the largest's."""
    return of_class if study.has_label_sets else pl.min_horizontal(of_class, rows - of_class)


def _marked(table: pl.DataFrame, classes: pl.DataFrame, study: Study) -> pl.DataFrame:
    support, positives, rows = pl.col("support"), pl.col("positives"), pl.col("rows")
    if study.positive is None:
        counts = classes.group_by(GROUP).agg(positives=None, of_class=support.max())
    else:
        is_positive = pl.Series(
            [each == study.positive for each in classes["label"]], dtype=pl.Boolean
        )
        counts = classes.filter(is_positive).select(GROUP, positives=support, of_class=support)
    table = table.join(counts, GROUP, "left", maintain_order="left")
    rarer = rarer_side(pl.col("of_class"), rows, study)
    is_small = (rows < SMALL_ROWS) | (rarer < SMALL_CLASS)
    marks = (
        pl.when(rarer == 0)
        .then(pl.lit("one class, small"))
        .when(is_small)
        .then(pl.lit("small"))
        .otherwise(pl.lit(""))
    )
    return table.with_columns(positives.cast(pl.Int64).fill_null(0)).with_columns(marks=marks)
