"""The metrics over time: when they changed, and why."""

from collections.abc import Iterator
from typing import cast

import polars as pl

from polars_clfeval._charts.names import shortened
from polars_clfeval._charts.style import inert
from polars_clfeval._report.findings import Finding
from polars_clfeval._report.groups import GROUP, SMALL_ROWS, Groups
from polars_clfeval._report.layout import Block, Spec, chart_of
from polars_clfeval._report.sections.segments import table_by_group
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.causes import explained
from polars_clfeval._report.time.changes import change_findings, what_is_measured, without_a_change
from polars_clfeval._report.time.gaps import gap_findings, gaps_in
from polars_clfeval._report.time.shifts import drifted
from polars_clfeval._report.time.watch import Watch

MAX_CHARTS, MAX_CAUSES, LATEST_IN_TABLE = 4, 4, 6
# Periods times models, in one chart.
MAX_POINTS = 500


def watch_of(study: Study) -> Watch | None:
    return Watch(study, study.periods, gaps_in(study)) if study.periods else None


def periods(watch: Watch | None) -> Block | None:
    if watch is None:
        return None
    study, groups, calendar = watch.study, watch.periods, watch.calendar
    found = groups.described(groups.study.intervals)
    causes, blocks = {}, []
    of_all_rows = (c for c in watch.changes if c.segment is None and c.watched.model is not None)
    for change in sorted(of_all_rows, key=lambda c: -c.size)[:MAX_CAUSES]:
        episode = change.episode
        when = (
            calendar.when(watch.keys[int(episode.periods[0])])
            if episode.shape == "step"
            else "over time"
        )
        heading = f"What explains the change of {what_is_measured(watch, change.watched)} {when}?"
        causes[change], block = explained(watch, change, heading)
        blocks.append(block)
    findings = [
        *gap_findings(watch.gaps, calendar),
        *change_findings(watch, causes),
        *without_a_change(watch),
        *_small_latest(watch),
    ]
    latest = found.filter(pl.col(GROUP) >= len(groups.table) - LATEST_IN_TABLE)
    table = table_by_group(study, groups, latest.sort(GROUP, descending=True, maintain_order=True))
    # The hint to pass features needs saying once.
    blocks = [block for i, block in enumerate(blocks) if block.tables or not i]
    blocks += filter(None, [drifted(watch)])
    charts = [*_charts(study, found), *_charts_of_changes(watch)]
    return Block("periods", [table], charts, findings, _notes(study, groups), blocks=blocks)


def _charts(study: Study, found: pl.DataFrame) -> list[Spec]:
    """Of the first metrics, and of the share answered."""
    each = found.rename({"key": "period"}).partition_by("metric")
    shown = [own for i, own in enumerate(each) if i < MAX_CHARTS or own["metric"][0] == "coverage"]
    return [_chart(study, own, "") for own in shown]


def _charts_of_changes(watch: Watch) -> Iterator[Spec]:
    """The courses that changed and have no chart yet: a segment's, or the prevalence."""
    changes = sorted(watch.changes, key=lambda change: -change.size)
    unseen = [
        (c.watched, c.segment) for c in changes if c.segment is not None or not c.watched.model
    ]
    for watched, segment in list(dict.fromkeys(unseen))[:MAX_CHARTS]:
        course = watch.courses[watched].filter(pl.col("segment").eq_missing(segment))
        course = course.with_columns(
            period=watch.keys.gather(course["period"]), metric=pl.lit(watched.name)
        )
        whose = [watched.model] if watched.model and len(watch.study.models) > 1 else []
        place = [] if segment is None else [cast(Groups, watch.segments).table["subject"][segment]]
        yield _chart(watched.study, course, " · ".join(shortened([*whose, *place])))


def _chart(study: Study, course: pl.DataFrame, heading: str) -> Spec:
    models = ["model"] if len(study.models) > 1 else []
    drawn = course.select(
        "period", *models, "metric", pl.col("value", "low", "high").round_sig_figs(4)
    )
    is_recent = pl.col("period").rank("dense", descending=True) <= MAX_POINTS // len(study.models)
    return chart_of(drawn.filter(is_recent), inert(heading), width=400, height=170)


def _small_latest(watch: Watch) -> Iterator[Finding]:
    table, calendar = watch.periods.table, watch.calendar
    if len(table) and table["marks"][-1] and watch.is_judged()[-1]:
        key = table["key"][-1]
        text = f"The latest {calendar.unit}, {calendar.named(key)}, has few cases to go by."
        yield Finding("few cases", text, start=key)


def _notes(study: Study, groups: Groups) -> list[str]:
    n_shown, notes = len(groups.table), []
    if n_shown < groups.n_in_all:
        notes.append(f"Only the latest {n_shown:,} of {groups.n_in_all:,} periods are judged.")
    if n_shown > (n_drawn := MAX_POINTS // len(study.models)):
        notes.append(f"The charts of all rows have the latest {n_drawn:,} periods.")
    if n_shown > LATEST_IN_TABLE and (groups.table["rows"] < SMALL_ROWS).mean() == 1:
        notes.append(
            "Every period is small. For longer ones, truncate the dates in `by`, as in "
            f"pl.col({groups.title!r}).dt.truncate('1w')."
        )
    return notes
