"""The metrics over time, and the latest period against those before it."""

from typing import Any

import polars as pl

from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.base import Metric
from polars_clfeval._report.causes import causes, drifted
from polars_clfeval._report.evidence import as_one_family
from polars_clfeval._report.groups import SMALL_ROWS, Groups, Span
from polars_clfeval._report.layout import Block, chart_of, in_words
from polars_clfeval._report.segments import table_by_group
from polars_clfeval._report.study import Study
from polars_clfeval._report.subject import GROUP, across_groups

MAX_CHARTS, LATEST_IN_TABLE = 4, 6
# Two abreast, and legible on a phone.
LOOK = {"title": "", "width": 400, "height": 170}


def periods(study: Study) -> Block | None:
    groups, subject = study.periods, study.subject
    if groups is None:
        return None
    found = groups.described(subject.intervals(groups.codes))
    models = ["model"] if len(subject.models) > 1 else []
    drawn = found.select(pl.col("key").alias("period"), *models, "metric", "value", "low", "high")
    charts = [chart_of(own, **LOOK) for own in drawn.partition_by("metric")[:MAX_CHARTS]]
    latest = found.filter(pl.col(GROUP) >= len(groups.table) - LATEST_IN_TABLE)
    latest = latest.sort(GROUP, descending=True, maintain_order=True)

    first, previous = groups.first_quarter(), groups.previous()
    spans = [previous] if previous.numbers == first.numbers else [previous, first]
    finding, baseline, is_sure = "", previous, False
    if study.primary_metric:
        compared = _latest_against(study, groups, spans, study.primary_metric)
        finding = _finding(study, groups, spans, compared)
        # A model that broke some periods ago differs from the first ones alone.
        sure = [
            s for s, row in zip(spans, compared, strict=True) if row["verdict"] != "inconclusive"
        ]
        baseline, is_sure = next(iter(sure), previous), bool(sure)
    blocks = [drifted(study, groups, first), causes(study, groups, baseline, is_sure)]
    table = table_by_group(study, groups, latest)
    notes = _notes(groups)
    return Block("periods", [table], charts, finding, notes, blocks=[*filter(None, blocks)])


def _latest_against(
    study: Study, groups: Groups, spans: list[Span], metric: Metric
) -> list[dict[str, Any]]:
    """A row of `compare` for each span."""
    each = []
    for span in spans:
        request, period = across_groups(
            study.subject.as_given(groups.with_latest(span), study.leader)
        )
        each.append(study.subject.compare(request, metric, span.numbers, period))
    return as_one_family(pl.concat(each), study.subject.level).to_dicts()


def _finding(
    study: Study, groups: Groups, spans: list[Span], compared: list[dict[str, Any]]
) -> str:
    latest, value = groups.table.row(-1, named=True), compared[0]["value"]
    opening = (
        f"In the latest period, {latest['name']}, the {in_words(compared[0]['metric'])} of "
        f"{study.name_of(study.leader)} is {printed(value)}"
    )
    caveat = " That period has few cases to go by." if latest["marks"] else ""
    if value is None:
        return f"{opening}.{caveat}"
    clauses = []
    for span, row in zip(spans, compared, strict=True):
        relation = {"inconclusive": "no sure change from"}.get(row["verdict"])
        relation = relation or f"{row['verdict']} than"
        clauses.append(f"{relation} {span.name} ({printed(row['baseline_value'])})")
    return f"{opening}: {', and '.join(clauses)}.{caveat}"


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
