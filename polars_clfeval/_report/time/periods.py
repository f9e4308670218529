"""The metrics over time: when they changed, and which periods lack their labels."""

from collections.abc import Iterator
from typing import Any, cast

import polars as pl

from polars_clfeval._read.columns import Column
from polars_clfeval._read.dropped_rows import size_in
from polars_clfeval._report.findings import Finding
from polars_clfeval._report.groups import GROUP, SMALL_CLASS, SMALL_ROWS, Groups
from polars_clfeval._report.layout import Block, chart_of
from polars_clfeval._report.sections.segments import table_by_group
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.calendar import Calendar
from polars_clfeval._report.time.causes import explained
from polars_clfeval._report.time.changes import change_finding, changes_of, what_is_measured
from polars_clfeval._report.time.shifts import drifted
from polars_clfeval._report.words import opening, percent

MAX_CHARTS, LATEST_IN_TABLE = 4, 6
# Two abreast, and legible on a phone.
LOOK: dict[str, Any] = {"heading": "", "width": 400, "height": 170}
# A period lacks its labels if this much more of its rows have none than is usual.
MORE_UNLABELLED = 0.2


def periods(study: Study) -> Block | None:
    groups = study.periods
    if groups is None:
        return None
    calendar = Calendar.from_keys(study.all_data[cast(Column, study.time).role])
    found, unlabelled = groups.described(groups.study.intervals), _unlabelled(study)
    judged = found.filter(~pl.col("key").is_in(unlabelled["key"].implode()), model=study.leader)
    findings, blocks = list(_missing_labels(unlabelled, calendar)), []
    for metric in study.metrics:
        if metric is not study.primary_metric and not metric.is_coverage:
            continue
        own = judged.filter(pl.col("se").is_finite(), metric=metric.name)
        changes = changes_of(study, groups, own, metric)
        for earlier, change in zip([None, *changes], changes, strict=False):
            when = calendar.when(groups.table["key"][change.after[0]])
            heading = f"What explains the change {'over time' if change.is_gradual else when}?"
            cause, block = explained(study, groups, change, heading)
            findings.append(change_finding(study, groups, calendar, change, earlier, cause))
            blocks.append(block)
        if not changes and len(own) > 1:
            what = opening(what_is_measured(study, metric))
            text = f"{what} shows no sure change over {calendar.several(len(own))}."
            findings.append(Finding("all clear", metric.name, text))
    findings += _small_latest(groups, unlabelled, calendar)

    latest = found.filter(pl.col(GROUP) >= len(groups.table) - LATEST_IN_TABLE)
    table = table_by_group(study, groups, latest.sort(GROUP, descending=True, maintain_order=True))
    blocks += filter(None, [drifted(study, calendar)])
    return Block("periods", [table], _charts(study, found), findings, _notes(groups), blocks=blocks)


def _charts(study: Study, found: pl.DataFrame) -> list[dict[str, object]]:
    """Of the first metrics, and of the share answered."""
    models = ["model"] if len(study.models) > 1 else []
    drawn = found.select(pl.col("key").alias("period"), *models, "metric", "value", "low", "high")
    each = drawn.partition_by("metric")
    shown = [own for i, own in enumerate(each) if i < MAX_CHARTS or own["metric"][0] == "coverage"]
    return [chart_of(own, **LOOK) for own in shown]


def _unlabelled(study: Study) -> pl.DataFrame:
    """The periods that lack their labels: `key`, their `share` without, and if each `is_latest`."""
    rows, key = study.rows, cast(Column, study.time).value.alias("key")
    lacks = rows.truth.is_missing if rows.drops_missing and not rows.proxy else False
    dated = study.all_data.select(key, n=size_in(study.all_data), lacks=lacks).drop_nulls("key")
    shares = dated.group_by("key").agg(
        pl.sum("n"), share=(pl.col("n") * pl.col("lacks")).sum() / pl.sum("n")
    )
    is_over = pl.col("share") > pl.col("share").quantile(0.25, "lower") + MORE_UNLABELLED
    # A few rows of a small period may lack theirs by chance, but none at all is telling.
    is_telling = (pl.col("n") >= SMALL_CLASS) | (pl.col("share") == 1)
    return (
        shares.sort("key")
        .with_columns(is_latest=pl.col("key") == pl.max("key"))
        .filter(is_over, is_telling)
    )


def _missing_labels(unlabelled: pl.DataFrame, calendar: Calendar) -> Iterator[Finding]:
    if unlabelled.is_empty():
        return
    start, extent = unlabelled["key"][0], calendar.several(len(unlabelled))
    share = unlabelled.select((pl.col("share") * pl.col("n")).sum() / pl.sum("n")).item()
    when = f"for {extent}, starting {calendar.when(start)}"
    if unlabelled["is_latest"].any():
        when = f"since {calendar.named(start)} ({extent})"
    text = (
        f"Labels are missing {when}: {percent(share)} of those rows have none. That time is not "
        "judged for change. Its labelled rows may be unlike the others, and count in the overall "
        "figures."
    )
    yield Finding("missing labels", str(start), text, -1, share)


def _small_latest(
    groups: Groups, unlabelled: pl.DataFrame, calendar: Calendar
) -> Iterator[Finding]:
    for latest in groups.table[-1:].filter(pl.col("marks") != "").to_dicts():
        if latest["key"] not in unlabelled["key"]:
            name = calendar.named(latest["key"])
            text = f"The latest {calendar.unit}, {name}, has few cases to go by."
            yield Finding("few cases", str(latest["key"]), text)


def _notes(groups: Groups) -> list[str]:
    n_shown, notes = len(groups.table), []
    if n_shown < groups.n_in_all:
        notes.append(f"Only the latest {n_shown:,} of {groups.n_in_all:,} periods are shown.")
    if n_shown > LATEST_IN_TABLE and (groups.table["rows"] < SMALL_ROWS).mean() == 1:
        notes.append(
            "Every period is small. For longer ones, truncate the dates in `by`, as in "
            f"pl.col({groups.title!r}).dt.truncate('1w')."
        )
    return notes
