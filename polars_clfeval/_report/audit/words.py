"""What a fairness audit says. It speaks of groups and gaps, and judges no model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import listed, several, strong

FOUR_FIFTHS = 0.8
MEANINGS = {
    "selection_rate": "the share of a group that is selected",
    "recall": "the share of a group's truly positive cases that is selected",
    "fpr": "the share of a group's truly negative cases that is selected",
    "precision": "the share of those selected who are truly positive",
}


def audit_facts(study: Study, title: str, *unlabelled: str) -> Iterator[str]:
    rows = study.rows
    yield f"{several(study.n, 'labelled row' if study.rows.proxy else 'row')}" + (
        f", in groups of {title}." if title else "."
    )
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
    if rows.has_truth:
        yield f"The true labels are {rows.truth.name}."
    else:
        yield "There are no true labels, so error rates cannot be compared."
    if rows.weight:
        yield f"Rates are weighted by {rows.weight.name}."
    if rows.cluster:
        yield f"Rows that share their {rows.cluster.name} count as dependent."
    if rows.run:
        yield f"Rates are means over the runs ({rows.run.name})."
    if rows.refusals is not None:
        yield "Rates are of the rows that were answered."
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

    def is_past(self, ratio: float) -> bool:
        """By the plain ratio, whatever its bounds."""
        return round(ratio - self.ratio, 12) * (self.ratio - 1) > 0

    def is_ahead(self, ratio: float) -> bool:
        return round(ratio - 1, 12) * (self.ratio - 1) < 0


def status(row: dict[str, Any], line: Line) -> str:
    if row["verdict"] == "best" or row["ratio"] is None:
        return "the reference" if row["verdict"] == "best" else "no ratio"
    is_past = line.is_past(row["ratio"])
    side = f"{line.past if is_past else line.within} {line.ratio:g}"
    is_sure = row["verdict"] in (["worse"] if is_past else ["non_inferior", "better"])
    return f"surely {side}" if is_sure else f"{side}, but not surely"


def gap_finding(metric: Metric, rates: pl.DataFrame, where: list[str], level: float) -> Finding:
    """`rates` are those of one model and segment, which `where` names if there are others."""
    words, line = in_words(metric.name), Line.from_metric(metric)
    place, judged = f"{', '.join(where)}: " if where else "", rates.drop_nulls("value")
    if len(judged) < 2 or not len(reference := judged.filter(verdict="best")):
        text = f"{place}Too few groups have the cases to compare the {words}."
        return Finding("few cases", metric.name, text)
    standard = f"{strong(reference['name'][0])}, at {printed(reference['value'][0])}"
    others = judged.filter(pl.col("verdict") != "best").drop_nulls("ratio")
    rows = others.sort("ratio", descending=line.ratio > 1).to_dicts()
    # A group that may not be the reference can do better than it.
    if ahead := [strong(row["name"]) for row in rows if line.is_ahead(row["ratio"])]:
        standard += f", leaving aside {listed(ahead)} as too small or not stated"
    if not (past := [row for row in rows if line.is_past(row["ratio"])]):
        text = (
            f"{place}No group's {words} is {line.past} {line.words}, which is that of {standard}."
        )
        if unsure := [strong(row["name"]) for row in rows if row["verdict"] == "inconclusive"]:
            text += f" For {listed(unsure)}, these rows cannot rule that out."
        return Finding("all clear", metric.name, text)

    ratios = listed([f"{strong(row['name'])} (ratio {printed(row['ratio'])})" for row in past])
    text = (
        f"{place}The {words} is {line.past} {line.words} for {ratios}. The reference is {standard}."
    )
    unsure = [strong(row["name"]) for row in past if row["verdict"] != "worse"]
    if unsure:
        text += f" For {listed(unsure)}, it may be past that line only by chance."
    else:
        text += " That is more than chance."
    is_gap = (pl.col("verdict") != "worse") & (pl.col("p_adjusted") < 1 - level)
    sure_gaps = set(others.filter(is_gap)["name"])
    if real := [strong(row["name"]) for row in past if row["name"] in sure_gaps]:
        which = "The gap" if real == unsure else f"For {listed(real)}, the gap"
        text += f" {which} itself is more than chance."
    direction = 0 if len(unsure) == len(past) else 1 if line.ratio > 1 else -1
    return Finding("gap", past[0]["name"], text, direction, past[0]["ratio"])
