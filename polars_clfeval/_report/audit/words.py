"""What a fairness audit says. It speaks of groups and gaps, and judges no model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding, Kind, singly_or_together
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import listed, several, strong

FOUR_FIFTHS = 0.8
TOO_NEAR, NOT_JUDGED = "too near to tell", "not judged"
MEANINGS = {
    "selection_rate": "the share of a group that is selected",
    "recall": "the share of a group's truly positive cases that is selected",
    "fpr": "the share of a group's truly negative cases that is selected",
    "precision": "the share of those selected who are truly positive",
    "coverage": "the share of a group that gets an answer",
}


def audit_facts(study: Study, title: str, *unlabelled: str) -> Iterator[str]:
    rows = study.rows
    counted = several(study.n, "labelled row" if study.rows.proxy else "row")
    if rows.run and rows.case and study.n:
        cases, runs = (study.data[each.role].n_unique() for each in (rows.case, rows.run))
        counted = f"{several(cases, 'case')} over {several(runs, 'run')}"
    yield counted + (f", in groups of {title}." if title else ".")
    yield from unlabelled
    if study.rows.proxy:
        yield f"They stand for {several(study.n_in_all, 'row')} in all."
    if study.n_dropped:
        yield f"{study.n_dropped:,} more had missing values and were left out."
    positive = "positive" if rows.positive is None else str(rows.positive)
    is_one = len(study.models) == 1
    if rows.has_pred:
        decision = f"its prediction ({study.models[0]})" if is_one else "its prediction"
        yield f"A row is selected where {decision} is {positive}."
    elif isinstance(rows.threshold, float):
        score = f"its score ({study.models[0]})" if is_one else "its score"
        yield f"A row is selected where {score} is at least {rows.threshold:.15g}."
    elif rows.threshold is not None:
        yield "A row is selected where its score reaches the threshold given for it."
    else:
        yield f"With no threshold given, a row is selected where {positive} is the likeliest class."
    if title:
        yield "Being selected counts as the favourable outcome."
    if rows.has_truth:
        yield f"The true labels are in the column {rows.truth.name}."
    else:
        yield "There are no true labels, so error rates cannot be compared."
    if rows.weight:
        yield f"Rates are weighted by {rows.weight.name}."
    if rows.cluster:
        yield f"Rows that share their {rows.cluster.name} count as dependent."
    if rows.run:
        yield f"Rates are means over the runs ({rows.run.name})."
    if rows.refusals is not None:
        yield "Rates other than the coverage are of the rows that were answered."
    for metric in (metric for metric in study.metrics if metric.name in MEANINGS):
        yield f"The {in_words(metric.name)} is {MEANINGS[metric.name]}."


class Line(NamedTuple):
    """Four fifths of the highest rate; of a rate of errors, five fourths of the lowest."""

    ratio: float
    past: str
    within: str
    words: str

    @classmethod
    def from_metric(cls, metric: Metric) -> "Line":
        if metric.greater_is_better is False:
            return cls(1 / FOUR_FIFTHS, "over", "under", "five fourths of the lowest")
        return cls(FOUR_FIFTHS, "under", "over", "four fifths of the highest")

    @property
    def gap(self) -> str:
        return f"{self.past} the line: a gap"

    def is_past(self, ratio: float) -> bool:
        """By the plain ratio, whatever its bounds."""
        return round(ratio - self.ratio, 12) * (self.ratio - 1) > 0

    def is_ahead(self, ratio: float) -> bool:
        return round(ratio - 1, 12) * (self.ratio - 1) < 0


def status(row: dict[str, Any], line: Line) -> str:
    if row["verdict"] == "best":
        return "the reference"
    if row["ratio"] is None:
        return NOT_JUDGED
    is_past = line.is_past(row["ratio"])
    is_sure = row["verdict"] in (["worse"] if is_past else ["non_inferior", "better"])
    if not is_sure:
        return TOO_NEAR
    return line.gap if is_past else f"{line.within} the line"


def gap_findings(metric: Metric, rates: pl.DataFrame, where: list[str]) -> Iterator[Finding]:
    """`rates` are those of one model and segment, which `where` names if there are others."""
    words, line = in_words(metric.name), Line.from_metric(metric)
    place = f"{', '.join(where)}: " if where else ""
    rows = rates.sort("ratio", descending=line.ratio > 1, nulls_last=True).to_dicts()
    reference, past, near, unjudged = (
        [row for row in rows if status(row, line) == each]
        for each in ("the reference", line.gap, TOO_NEAR, NOT_JUDGED)
    )

    def finding(kind: Kind, text: str, of: list[dict[str, Any]], **more: Any) -> Finding:
        subject = ", ".join(map(subject_of, of))
        return Finding(
            kind,
            place + text,
            model=rates["model"][0],
            metric=metric.name,
            subject=subject or None,
            **more,
        )

    if len(rows) - len(unjudged) < 2 or not reference:
        why = "it has no ratio" if rates["value"].count() > 1 else "too few of them have the cases"
        yield finding("few cases", f"The groups could not be judged by the {words}, as {why}.", [])
        return
    standard = f"that of {strong(reference[0]['name'])}, at {printed(reference[0]['value'])}"
    # A group that may not be the reference can do better than it.
    if ahead := [row for row in rows if row["ratio"] is not None and line.is_ahead(row["ratio"])]:
        standard += f", leaving aside {_named(ahead, '')} as too small or not stated"
    limit = f"{line.past} {line.words}"
    for some in singly_or_together(past):
        text = f"The {words} is surely {limit} for {_named(some)}. The reference is {standard}."
        yield finding(
            "gap", text, some, direction=1 if line.ratio > 1 else -1, size=some[0]["ratio"]
        )
    if near:
        text = (
            f"For {_named(near)}, the {words} is too near the line to tell from these cases "
            f"whether it is {limit}."
        )
        text += "" if past else f" The reference is {standard}."
        kind: Kind = "gap" if line.is_past(near[0]["ratio"]) else "few cases"
        yield finding(kind, text, near, size=near[0]["ratio"])
    if unjudged:
        text = (
            f"The {words} of {_named(unjudged, '')} could not be judged, for want of cases or of "
            "a ratio."
        )
        yield finding("few cases", text, unjudged)
    if len(ahead) == len(rows) - 1:
        text = (
            f"The {words} of {_named(reference, '')} could not be judged. It is behind "
            f"{_named(ahead)}, but no group that is too small or not stated sets the line."
        )
        yield finding("few cases", text, reference)
    elif not (past or near or unjudged):
        yield finding("all clear", f"No group's {words} is {limit}, which is {standard}.", [])


def subject_of(group: dict[str, Any]) -> str:
    """Its name, after that of any segment."""
    return " · ".join(filter(None, [group["place"], group["name"]]))


def _named(rows: list[dict[str, Any]], detail: str = " (ratio {})") -> str:
    names = [strong(row["name"]) + detail.format(printed(row["ratio"])) for row in rows]
    return listed(names, most=12)
