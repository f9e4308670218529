"""Where a model is weak: among the caller's segments, and among slices of the features."""

from collections.abc import Iterator

import polars as pl

from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.style import counted, printed
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding, search_alpha, surely_differs
from polars_clfeval._report.groups import GROUP, Groups, in_groups
from polars_clfeval._report.layout import Block, Cell, PageTable, chart_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import bounded, listed, opening, several
from polars_clfeval._stats.slices.table import find_slices

MAX_SLICES = 10
MOVE_WITH_PREVALENCE = ("precision", "ppv", "f1", "average_precision")


def segments(study: Study) -> Block | None:
    groups = study.segments
    if groups is None:
        return None
    found = groups.described(groups.study.intervals)
    name = pl.col("name") + pl.col("marks").str.replace(".+", " (small)")
    models = ["model"] if len(study.models) > 1 else []
    drawn = found.filter(metric=(study.primary_metric or study.metrics[0]).name).select(
        name, *models, "metric", "n", "value", "low", "high"
    )
    notes = _prevalence_note(study)
    if (n_shown := len(groups.table)) < groups.n_in_all:
        which = "the worst and the largest" if study.primary_metric else "the largest"
        notes.append(f"Only {n_shown} of {groups.n_in_all:,} segments are shown: {which}.")
    findings = [*_weakest(study, groups, found), *_small(groups)]
    table = table_by_group(study, groups, found)
    return Block("segments", [table], [chart_of(drawn, heading="")], findings, notes)


def table_by_group(study: Study, groups: Groups, found: pl.DataFrame) -> PageTable:
    """`found` is a result of `intervals`, with the groups described."""
    sizes = ["rows"] if study.positive is None else ["rows", "positives"]
    rows: list[list[Cell]] = []
    for own in found.partition_by(GROUP, "model"):
        first = own.row(0, named=True)
        keys: list[Cell] = [(first["name"], first["marks"]), first["model"]]
        rows.append([*keys, *(counted(first[s]) for s in sizes), *map(bounded, own.to_dicts())])
    titles = map(metric_title, found["metric"].unique(maintain_order=True))
    counts = [f"Labelled {name}" if study.rows.proxy else name.capitalize() for name in sizes]
    header = [groups.title, "Model", *counts, *titles]
    return PageTable(header, rows, n_keys=2).without(1, len(study.models) == 1)


def _weakest(study: Study, groups: Groups, found: pl.DataFrame) -> Iterator[Finding]:
    if (metric := study.primary_metric) is None:
        return
    own = {"model": study.leader, "metric": metric.name}
    overall, value = study.intervals.filter(**own)["value"].item(), pl.col("value")
    if overall is None or groups.n_in_all < 2:
        return
    weak = found.filter(
        surely_differs(value, pl.lit(overall), groups.n_in_all, study.level),
        (value - overall) * metric.direction() < 0,
        **own,
    ).sort(value * metric.direction(), maintain_order=True)
    who, words = study.name_of(study.leader), in_words(metric.name)
    if weak.is_empty():
        which = "segment shown" if len(groups.table) < groups.n_in_all else "segment"
        yield Finding("all clear", "segments", f"No {which} is a sure weak spot for {who}.")
        return
    places = listed([f"{name} ({printed(v)})" for name, v in weak.select("name", "value").rows()])
    text = f"{opening(who)} is weak in {places}, against an overall {words} of {printed(overall)}."
    yield Finding("weak segment", weak["name"][0], text, -1, abs(weak["value"][0] - overall))


def _small(groups: Groups) -> Iterator[Finding]:
    names = groups.table.filter(pl.col("marks") != "")["name"].to_list()
    if len(names) == len(groups.table) > 1:
        yield Finding("few cases", "segments", "Every segment shown is small.")
    elif names:
        verb = "has" if len(names) == 1 else "have"
        yield Finding("few cases", names[0], f"{listed(names)} {verb} few cases to go by.")


def slices(study: Study) -> Block | None:
    metric = study.primary_metric
    if not study.features or metric is None:
        return None
    judged = study.evaluation(study.pooled, metric)
    search = find_slices(judged, study.features, study.options, MAX_SLICES, is_for_a_report=True)
    found = in_groups(search).filter(pl.col("p_adjusted") < search_alpha(study.level))
    findings = [_worst_slice(study, found.filter(model=study.leader), metric.name)]
    if found.is_empty():
        return Block("slices", findings=findings)
    sizes = {"n": "Rows"} | ({} if study.positive is None else {"positives": "Positives"})
    rows: list[list[Cell]] = [
        [
            row["model"],
            row["slice"],
            *(counted(row[size]) for size in sizes),
            printed(row["value"]),
            printed(row["rest"]),
            bounded(row, "difference"),
        ]
        for row in found.to_dicts()
    ]
    title = metric_title(metric.name)
    header = ["Model", "Slice", *sizes.values(), title, "On the rest", "Difference"]
    table = PageTable(header, rows, n_keys=2).without(0, len(study.models) == 1)
    return Block("slices", [table], findings=findings, notes=_prevalence_note(study))


def _worst_slice(study: Study, found: pl.DataFrame, metric: str) -> Finding:
    who, words = study.name_of(study.leader), in_words(metric)
    if found.is_empty():
        text = f"No slice of the features gives {who} a surely worse {words} than the rest."
        return Finding("all clear", "slices", text)
    row = found.row(0, named=True)
    cases = several(row["n"], "row")
    if study.positive is not None:
        cases += f" with {several(row['positives'], 'positive')}"
    text = (
        f"{opening(who)} does worst where {row['slice']} ({cases}): its {words} is "
        f"{printed(row['value'])} there and {printed(row['rest'])} on the rest."
    )
    return Finding("weak slice", row["slice"], text, -1, abs(row["difference"]))


def _prevalence_note(study: Study) -> list[str]:
    if study.primary_metric is None or study.primary_metric.name not in MOVE_WITH_PREVALENCE:
        return []
    return [
        f"{metric_title(study.primary_metric.name)} is also lower where positives are merely rarer."
    ]
