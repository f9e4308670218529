"""Which scores and features drifted, and since when. It needs no labels, so it has all rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import polars as pl

from polars_clfeval._charts.names import numbered
from polars_clfeval._charts.style import printed
from polars_clfeval._monitoring.drift import drift
from polars_clfeval._read.columns import Column
from polars_clfeval._report.findings import Finding
from polars_clfeval._report.groups import GROUP, SMALL_ROWS, in_groups
from polars_clfeval._report.layout import Block, Cell, PageTable, chart_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.calendar import Calendar
from polars_clfeval._report.time.causes import features_of
from polars_clfeval._report.words import listed, p_value
from polars_clfeval._stats.compare.baselines import Baseline

MAX_COLUMNS, MAX_PERIODS = 20, 52


def drifted(study: Study, calendar: Calendar) -> Block | None:
    if not (watched := _outputs(study) + features_of(study)):
        return None
    names = numbered([column.name for column in watched])
    columns = [replace(column, name=name) for column, name in zip(watched, names, strict=True)]
    times = study.all_data[cast(Column, study.time).role]
    keys = times.drop_nulls().unique().sort()
    # One period alone is a noisy reference, and the first is often cut short.
    n_first = max(len(keys) // 4, 1)
    first = f"the first {calendar.several(n_first).removeprefix('one ')}"
    compared = keys[n_first:][-MAX_PERIODS:]
    found = _drift(study, columns, times, keys[:n_first], compared)

    large = found.filter(pl.col("n") >= SMALL_ROWS)
    latest = (large if len(large) else found).filter(pl.col("period") == pl.max("period"))
    latest = latest.sort("psi", descending=True, nulls_last=True, maintain_order=True)
    if latest.is_empty():
        return None
    rows: list[list[Cell]] = [
        [row["column"], printed(row["psi"]), p_value(row["p_adjusted"]), row["verdict"] or ""]
        for row in latest[:MAX_COLUMNS].to_dicts()
    ]
    drawn = found.filter(pl.col("column").is_in(latest["column"][:MAX_COLUMNS].implode()))
    drawn = drawn.select("period", pl.lit(first).alias("baseline"), "column", "psi", "verdict")
    notes = []
    if len(names) > MAX_COLUMNS:
        notes.append(
            f"Only the {MAX_COLUMNS} columns that moved most, of {len(names):,}, are shown."
        )
    if n_left_out := len(keys) - n_first - len(compared):
        notes.append(
            f"Only the latest {calendar.several(len(compared))} are compared with {first}. The "
            f"{n_left_out:,} in between are left out."
        )
    when = calendar.when(latest["period"][0])
    return Block(
        "drift",
        [PageTable(["Column", f"PSI {when}", "Adjusted p", "Verdict"], rows)],
        [chart_of(drawn)],
        list(_findings(found, latest["period"][0], calendar)) or [_without_a_shift(found, first)],
        notes,
        heading="Have the scores or the features drifted?",
    )


def _drift(
    study: Study, columns: list[Column], times: pl.Series, first: pl.Series, compared: pl.Series
) -> pl.DataFrame:
    """The result of `drift`, with the key `period`."""
    keys = pl.concat([first, compared])
    codes = times.replace_strict(keys, range(len(keys)), default=None, return_dtype=pl.Int64)
    watched = [
        replace(Column.made(f"watched {i}", c.dtype), name=c.name) for i, c in enumerate(columns)
    ]
    values = (column.value.alias(own.role) for column, own in zip(columns, watched, strict=True))
    rows = replace(
        study.rows.without_models(), by=[], cluster=study.pooled.cluster, run=None, case=None
    )
    rows = rows.with_frame(study.all_data.with_columns(codes.alias(GROUP), *values))
    baseline = Baseline(
        [Column.made(GROUP, pl.Int64())], [(i,) for i in range(len(first))], is_pooled=True
    )
    found = in_groups(drift(rows, baseline, watched, bins=10))
    return found.with_columns(period=keys.gather(found[GROUP]))


def _findings(found: pl.DataFrame, latest: object, calendar: Calendar) -> Iterator[Finding]:
    """One for the columns that began to drift together, and still do or do not."""
    shifted = found.filter(pl.col("verdict").is_in(["moderate", "shifted"]))
    columns = shifted.group_by("column", maintain_order=True).agg(
        start=pl.min("period"),
        lasts=pl.max("period") >= pl.lit(latest),
        size=pl.when((pl.col("verdict") == "shifted").any())
        .then(pl.lit("large"))
        .otherwise(pl.lit("moderate")),
        psi=pl.max("psi"),
    )
    together = columns.sort("start", -pl.col("psi")).group_by(
        "start", "lasts", "size", maintain_order=True
    )
    for (start, lasts, size), own in together:
        names, is_or_was = own["column"].to_list(), "has been" if lasts else "was"
        text = (
            f"There {is_or_was} a {size} shift in {listed(names)}, starting {calendar.when(start)}."
        )
        text += "" if lasts else " It has since passed."
        yield Finding("drift", names[0], text, 1, cast(float, own["psi"].max()))


def _without_a_shift(found: pl.DataFrame, first: str) -> Finding:
    is_stable = (pl.col("verdict") != "inconclusive").all() & pl.col("verdict").is_not_null().any()
    columns = found.group_by("column", maintain_order=True).agg(is_stable=is_stable)
    stable, unsure = (columns.filter(is_stable=each)["column"].to_list() for each in (True, False))
    sentences = [f"There has been no shift in {listed(stable)} since {first}."] if stable else []
    if unsure:
        sentences.append(f"For {listed(unsure)}, the rows cannot tell whether there was a shift.")
    return Finding("few cases" if unsure else "all clear", "drift", " ".join(sentences))


def _outputs(study: Study) -> list[Column]:
    """The scores, or else the predictions. Of class scores, the leader's alone."""
    rows = study.rows
    if not study.is_ranked:
        return [] if rows.is_multilabel else [_as_given(m.pred) for m in rows.models if m.pred]
    outputs, has_classes = [], len(study.shown_classes) > 1
    for model in rows.models:
        if model.scores is None or (has_classes and model.name != study.leader):
            continue
        for label in study.shown_classes:
            name = f"the score of {model.name}" if len(rows.models) > 1 else "the score"
            if has_classes:
                name += f" for {study.class_name(label)}"
            outputs.append(replace(model.scores.only(label).columns[0], name=name))
    return outputs


def _as_given(pred: Column) -> Column:
    """Numbers drift as numbers, and other labels by value."""
    dtype = pl.Float64() if (pred.given_dtype or pred.dtype).is_numeric() else pl.String()
    return replace(pred, dtype=dtype, value=pred.value.cast(dtype))
