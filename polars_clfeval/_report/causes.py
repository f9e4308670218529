"""What lies behind a change over time: the columns that drifted, and mix against performance."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from polars_clfeval._charts.names import numbered
from polars_clfeval._charts.style import printed
from polars_clfeval._errors import DataError
from polars_clfeval._inputs.columns import Column
from polars_clfeval._monitoring.change import explain_change
from polars_clfeval._monitoring.drift import drift
from polars_clfeval._report.groups import Groups, Span
from polars_clfeval._report.layout import (
    Block,
    Cell,
    PageTable,
    chart_of,
    in_words,
    listed,
    opening,
    p_value,
    percent,
    signed,
)
from polars_clfeval._report.study import Study
from polars_clfeval._report.subject import GROUP, across_groups, shown

MAX_COLUMNS, MAX_PERIODS = 20, 52


def drifted(study: Study, groups: Groups, baseline: Span) -> Block | None:
    watched = _outputs(study) + _features(study)
    if not watched:
        return None
    names = numbered([column.name for column in watched])
    columns = [replace(column, name=name) for column, name in zip(watched, names, strict=True)]
    codes = groups.within([*baseline.numbers, *groups.table[GROUP][-MAX_PERIODS:]])
    request, period = across_groups(study.subject.as_given(codes))
    request = replace(request, cluster=study.subject.pooled.cluster, run=None, case=None)
    found = shown(drift(request.without_models(), columns, period, baseline.numbers, bins=10))
    found = groups.described(found)
    latest = found.filter(pl.col(GROUP) == pl.col(GROUP).max())
    latest = latest.sort("psi", descending=True, nulls_last=True, maintain_order=True)

    clauses = [
        f"{verb} in {listed(latest.filter(verdict=verdict)['column'].to_list())}"
        for verdict, verb in [("shifted", "a large shift"), ("moderate", "a moderate shift")]
        if verdict in latest["verdict"]
    ]
    shifts = ", and ".join(clauses) or f"no shift in {listed(names)}"
    rows: list[list[Cell]] = [
        [row["column"], printed(row["psi"]), p_value(row["p_adjusted"]), row["verdict"] or ""]
        for row in latest[:MAX_COLUMNS].to_dicts()
    ]
    drawn = found.filter(pl.col("column").is_in(latest["column"][:MAX_COLUMNS].implode())).select(
        pl.col("key").alias("period"),
        pl.lit(baseline.name).alias("baseline"),
        "column",
        "psi",
        "verdict",
    )
    note = f"Only the {MAX_COLUMNS} columns that moved most, of {len(names):,}, are shown."
    return Block(
        "drift",
        [PageTable(["Column", "PSI in the latest period", "Adjusted p", "Verdict"], rows)],
        [chart_of(drawn)],
        f"Since {baseline.name} there is {shifts}.",
        [note] if len(names) > MAX_COLUMNS else [],
        heading="Have the scores or the features drifted?",
    )


def _outputs(study: Study) -> list[Column]:
    """The scores, or else the predictions. Of class scores, the leader's alone."""
    request, scored = study.subject.request, study.scored
    if scored is None:
        return [] if request.is_multilabel else [m.pred for m in request.models if m.pred]
    outputs, has_classes = [], len(scored.labels) > 1
    for model in request.models:
        if model.scores is None or (has_classes and model.name != study.leader):
            continue
        for label in scored.labels:
            name = f"the score of {model.name}" if len(request.models) > 1 else "the score"
            if has_classes:
                name += f" for {study.truth.name_of(label)}"
            score = model.scores.only(label).columns[0]
            outputs.append(request.source.derive(name, "columns", score.dtype, score.value))
    return outputs


def _features(study: Study) -> list[Column]:
    """With the segments' columns, and without the time itself."""
    columns = {
        column.name: column for column in [*study.subject.features, *study.subject.request.by]
    }
    return [c for c in columns.values() if study.time and c.name != study.time.name]


def causes(study: Study, groups: Groups, baseline: Span, is_sure: bool) -> Block:
    """Only a sure change gets a finding, as noise too splits into mix and performance."""
    heading = "What explains the latest change?"
    if not _features(study):
        return Block("no-causes", heading=heading, notes=["To see that, pass `features`."])
    metric, found = _explained(study, groups, baseline)
    if found.is_empty():
        note = "These rows do not say. It takes predictions or probabilities, and features that"
        return Block("no-causes", heading=heading, notes=[f"{note} both periods share."])
    totals = found.group_by("feature", maintain_order=True).agg(pl.col("mix", "performance").sum())
    totals = totals.sort(pl.col("performance").abs(), maintain_order=True)
    rows: list[list[Cell]] = [[name, *map(signed, parts)] for name, *parts in totals.rows()]
    drawn = found.drop("model", GROUP).with_columns(baseline=pl.lit(baseline.name))
    what = f"the {in_words(metric)} of {study.name_of(study.leader)}"
    by_chance = f"No change from {baseline.name} is sure, so these parts of {what} may be chance."
    return Block(
        "causes",
        [PageTable(["Feature", "Mix", "Performance"], rows[:MAX_COLUMNS])],
        [chart_of(drawn, title="")],
        _finding(metric, baseline, found, totals) if is_sure else "",
        [] if is_sure else [by_chance],
        heading=heading,
    )


def _explained(study: Study, groups: Groups, baseline: Span) -> tuple[str, pl.DataFrame]:
    """By the first metric that has parts which add up, as areas and macro averages have not."""
    subject, features = study.subject, _features(study)
    request, period = across_groups(subject.narrowed(groups.with_latest(baseline), study.leader))
    request = replace(request, cluster=None, average_over=subject.request.average_over)
    candidates = [(m.name, m) for m in study.metrics if m.greater_is_better is not None]
    spare = "accuracy" if study.predicts else "brier"
    for name, metric in [*candidates, (spare, spare)]:
        with suppress(DataError):
            found = explain_change(
                request, metric, subject.average, period, baseline.numbers, features
            )
            return name, shown(found).drop_nulls(["mix", "performance"])
    return "", pl.DataFrame()


def _finding(metric: str, baseline: Span, found: pl.DataFrame, totals: pl.DataFrame) -> str:
    """`totals` starts with the feature that leaves least to performance."""
    feature, mix, performance = totals.row(0)
    change, share, before = mix + performance, pl.col("share"), pl.col("baseline_share")
    moved = f"{opening(in_words(metric))} moved by {signed(change)} from {baseline.name}"
    if abs(mix) > abs(performance):
        row = found.filter(feature=feature).sort(before - share).row(0, named=True)
        return (
            f"{moved}, mostly as the mix of rows changed ({signed(mix)}): those with {feature} "
            f"{row['condition']} now carry {percent(row['share'])} of it, up from "
            f"{percent(row['baseline_share'])}."
        )
    # A large condition has a large part of any change, so look at what it has beyond its share.
    beyond_its_share = pl.col("performance") - change * (share + before) / 2
    row = found.sort(beyond_its_share * change, descending=True).row(0, named=True)
    return (
        f"{moved}, mostly on like rows and not by their mix: where {row['feature']} "
        f"{row['condition']}, it went from {printed(row['baseline_value'])} to "
        f"{printed(row['value'])}."
    )
