"""What lies behind a change over time: the columns that drifted, and mix against performance."""

from contextlib import suppress

import polars as pl

from polars_clfeval._charts.names import numbered
from polars_clfeval._charts.style import printed
from polars_clfeval._errors import DataError
from polars_clfeval._report.groups import Groups, Span
from polars_clfeval._report.layout import (
    Block,
    Cell,
    Table,
    chart_of,
    in_words,
    listed,
    opening,
    p_value,
    percent,
    signed,
)
from polars_clfeval._report.study import Study
from polars_clfeval._report.subject import GROUP, named

MAX_COLUMNS, MAX_PERIODS = 20, 52


def drift(study: Study, groups: Groups, baseline: Span) -> Block | None:
    watched = _outputs(study) + _features(study)
    if not watched:
        return None
    names = numbered([each.meta.output_name() for each in watched])
    columns = [each.alias(name) for each, name in zip(watched, names, strict=True)]
    shown = groups.within([*baseline.numbers, *groups.table[GROUP][-MAX_PERIODS:]])
    on = {"across": GROUP, "baseline": baseline.numbers, "columns": columns}
    found = groups.described(study.subject.call("drift", shown, **on))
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
        [Table(["Column", "PSI in the latest period", "Adjusted p", "Verdict"], rows)],
        [chart_of(drawn)],
        f"Since {baseline.name} there is {shifts}.",
        [note] * (len(names) > MAX_COLUMNS),
        heading="Have the scores or the features drifted?",
    )


def _outputs(study: Study) -> list[pl.Expr]:
    """The scores, or else the predictions. Of class scores, the leader's alone."""
    models, scored = study.subject.request.models, study.scored
    if scored is None:
        return [named(m.pred) for m in models if m.pred and not m.pred.dtype.is_nested()]
    outputs = []
    for model in models:
        if model.scores is None or (len(scored.labels) > 1 and model.name != study.leader):
            continue
        for label in scored.labels:
            name = f"the score of {model.name}" if len(models) > 1 else "the score"
            name += f" for {study.truth.name_of(label)}" * (len(scored.labels) > 1)
            outputs.append(model.scores.only(label).columns[0].value.alias(name))
    return outputs


def _features(study: Study) -> list[pl.Expr]:
    """With the segments' columns, and without the time itself."""
    columns = {
        column.name: column for column in [*study.subject.features, *study.subject.request.by]
    }
    return [named(c) for c in columns.values() if study.time and c.name != study.time.name]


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
        [Table(["Feature", "Mix", "Performance"], rows[:MAX_COLUMNS])],
        [chart_of(drawn, title="")],
        _finding(metric, baseline, found, totals) if is_sure else "",
        [by_chance] * (not is_sure),
        heading=heading,
    )


def _explained(study: Study, groups: Groups, baseline: Span) -> tuple[str, pl.DataFrame]:
    """By the first metric that has parts which add up, as areas and macro averages have not."""
    on = {"across": GROUP, "baseline": baseline.numbers, "features": _features(study)}
    on |= study.subject.only([study.leader])
    candidates = [(m.name, m) for m in study.metrics if m.greater_is_better is not None]
    spare = "accuracy" if study.predicts else "brier"
    for name, metric in [*candidates, (spare, spare)]:
        with suppress(DataError):
            codes = groups.with_latest(baseline)
            found = study.subject.call("explain_change", codes, metric=metric, **on)
            return name, found.drop_nulls(["mix", "performance"])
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
