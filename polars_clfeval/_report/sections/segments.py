"""Where a model is weak: among the caller's segments, and among slices of the features."""

from collections.abc import Iterator

import polars as pl

from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.style import counted, printed
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._read.columns import IS_COMPLETE
from polars_clfeval._report.findings import (
    NOTABLE,
    Finding,
    search_alpha,
    singly_or_together,
    surely_differs,
)
from polars_clfeval._report.groups import GROUP, Groups, in_groups, subjects_of
from polars_clfeval._report.layout import Block, Cell, PageTable, as_a_title, chart_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import bounded, listed, opening, several
from polars_clfeval._stats.slices.table import find_slices

# For each model: the slices that are shown, and those after which the search stops.
MAX_SLICES, MAX_FOUND = 10, 30
MOVE_WITH_PREVALENCE = ("precision", "ppv", "f1", "average_precision")


def segments(study: Study) -> Block | None:
    groups = study.segments
    if groups is None:
        return None
    found = groups.described(groups.study.intervals)
    name = pl.col("name") + pl.col("marks").str.replace(".+", " (small)")
    models = ["model"] if len(study.models) > 1 else []
    drawn = found.filter(metric=(study.primary_metric or study.metrics[0]).name).select(
        name.alias(as_a_title(groups.title)), *models, "metric", "n", "value", "low", "high"
    )
    notes = _prevalence_note(study)
    if (n_shown := len(groups.table)) < groups.n_in_all:
        which = "the worst and the largest" if study.primary_metric else "the largest"
        notes.append(f"Only {n_shown} of {groups.n_in_all:,} segments are shown: {which}.")
    if study.rows.proxy:
        notes.append(
            "Each segment is estimated from its own labels, and the overall figure from all labels "
            "together, so it need not lie between the segments' figures."
        )
    findings = [*_weakest(study, groups, found), *_small(groups), *_dropped_whole(study)]
    table = table_by_group(study, groups, found)
    return Block("segments", [table], [chart_of(drawn, heading="")], findings, notes)


def _dropped_whole(study: Study) -> Iterator[Finding]:
    if not study.n_dropped:
        return
    rows = study.all_data.select(
        IS_COMPLETE, subject=subjects_of(study.all_data, study.segment_columns)
    )
    lost = rows.filter(~pl.col(IS_COMPLETE).any().over("subject"))["subject"]
    if len(lost):
        names = lost.unique().sort().to_list()
        text = f"Where {listed(names)}, every row has a missing value, so nothing was judged."
        size = len(lost) / len(rows)
        yield Finding("missing labels", text, subject=", ".join(names), direction=-1, size=size)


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
    if (metric := study.primary_metric) is None or groups.n_in_all < 2:
        return
    value, words, sound = pl.col("value"), in_words(metric.name), []
    overall = study.intervals.filter(metric=metric.name).drop_nulls("value")
    for model, usual in overall["model", "value"].rows():
        weak = found.filter(
            surely_differs(value, pl.lit(usual), groups.n_in_all * len(study.models), study.level),
            (usual - value) * metric.direction() > NOTABLE * abs(usual),
            model=model,
            metric=metric.name,
        ).sort(value * metric.direction(), maintain_order=True)
        sound += [study.name_of(model)] * weak.is_empty()
        for rows in singly_or_together(weak.to_dicts()):
            places = listed([f"{row['name']} ({printed(row['value'])})" for row in rows])
            yield Finding(
                "weak segment",
                f"{opening(study.name_of(model))} is weak in {places}, against an overall {words} "
                f"of {printed(usual)}.",
                model=model,
                metric=metric.name,
                subject=", ".join(row["subject"] for row in rows),
                direction=-1,
                size=abs(rows[0]["value"] - usual),
            )
    if sound:
        which = "segment shown" if len(groups.table) < groups.n_in_all else "segment"
        text = f"No {which} is a sure weak spot for {listed(sound, most=8)}."
        yield Finding("all clear", text, metric=metric.name)


def _small(groups: Groups) -> Iterator[Finding]:
    small = groups.table.filter(pl.col("marks") != "")
    text = (
        f"{listed(small['name'].to_list())} {'has' if len(small) == 1 else 'have'} few cases to "
        "go by."
    )
    if len(small):
        text = "Every segment shown is small." if len(small) == len(groups.table) > 1 else text
        yield Finding("few cases", text, subject=", ".join(small["subject"]))


def slices(study: Study) -> Block | None:
    metric = study.primary_metric
    if not study.features or metric is None:
        return None
    judged = study.evaluation(study.pooled, metric)
    search = find_slices(judged, study.features, study.options, MAX_FOUND, is_for_a_report=True)
    alpha = search_alpha(study.level) / len(study.models)
    found = in_groups(search).filter(pl.col("p_adjusted") < alpha)
    findings, notes = list(_worst_slices(study, found, metric.name)), _prevalence_note(study)
    if found.is_empty():
        return Block("slices", findings=findings)
    shown = found.group_by("model", maintain_order=True).head(MAX_SLICES)
    if n_more := len(found) - len(shown):
        notes.append(
            f"The table has the worst {MAX_SLICES} of a model, and leaves out {n_more} or more."
        )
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
        for row in shown.to_dicts()
    ]
    title = metric_title(metric.name)
    header = ["Model", "Slice", *sizes.values(), title, "On the rest", "Difference"]
    table = PageTable(header, rows, n_keys=2).without(0, len(study.models) == 1)
    return Block("slices", [table], findings=findings, notes=notes)


def _worst_slices(study: Study, found: pl.DataFrame, metric: str) -> Iterator[Finding]:
    """Each model's worst. The others mostly overlap it, and stand in the table."""
    words = in_words(metric)
    for (model,), own in found.group_by("model", maintain_order=True):
        row = own.row(0, named=True)
        cases = several(row["n"], "row")
        if study.positive is not None:
            cases += f" with {several(row['positives'], 'positive')}"
        text = (
            f"{opening(study.name_of(str(model)))} does worst where {row['slice']} ({cases}): its "
            f"{words} is {printed(row['value'])} there and {printed(row['rest'])} on the rest."
        )
        if len(own) > 1:
            least = "at least " * (len(own) == MAX_FOUND)
            text += f" It is also weak in {least}{several(len(own) - 1, 'other slice')}."
        size = abs(row["difference"])
        yield Finding(
            "weak slice",
            text,
            model=str(model),
            metric=metric,
            subject=row["slice"],
            direction=-1,
            size=size,
        )
    if sound := [study.name_of(model) for model in study.models if model not in found["model"]]:
        text = (
            f"No slice of the features gives {listed(sound, most=8)} a surely worse {words} than "
            "the rest."
        )
        yield Finding("all clear", text, metric=metric)


def _prevalence_note(study: Study) -> list[str]:
    if study.primary_metric is None or study.primary_metric.name not in MOVE_WITH_PREVALENCE:
        return []
    return [
        f"{metric_title(study.primary_metric.name)} is also lower where positives are merely rarer."
    ]
