"""The leading model against the others: over all rows, and in each segment."""

from dataclasses import replace
from math import comb
from typing import Any, cast

import polars as pl

from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding, as_one_family, search_alpha
from polars_clfeval._report.groups import Groups
from polars_clfeval._report.layout import Block, Cell, PageTable, chart_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import bounded, listed, p_value, several, strong


def winner(study: Study, present: Study) -> Block | None:
    """`present` lacks the rows of episodes that are over."""
    metric = study.primary_metric
    if len(study.models) < 2 or metric is None or study.standings["value"].is_null().all():
        return None
    outside_training = "" if study.held_out is study else " outside the training rows"
    study, present = study.held_out, present.held_out
    metrics = [each for each in study.metrics if each.greater_is_better is not None]
    compared = _compared(study, metrics, study.leader)
    titles: list[Cell] = [metric_title(name) for name in compared["metric"]]
    ranked = _ranked(study, compared.filter(metric=metric.name))
    overall, blocks = _overall(study, compared, ranked, outside_training), []
    if overall.direction and present is not study:
        since = _compared(present, [metric], study.leader).filter(pl.col("verdict") != "worse")
        if others := listed([*map(strong, since["model"])], most=8):
            text = (
                f"{overall.text} But without the episodes that are over, it has no sure lead over "
                f"{others}."
            )
            overall = replace(overall, text=text, direction=0)
    if present.segments:
        # Without a sure winner over all rows, looking for one in the segments is one more search.
        alpha = 1 - study.level if overall.direction else search_alpha(study.level)
        block = _in_segments(present, present.segments, metric.name, alpha)
        blocks = [replace(block, notes=block.notes + past_left_out(study, present))]
    notes = [
        f"The score of {strong(model)} is judged as given, though it points the wrong way."
        for model in study.reversed_models
    ]
    tables, charts = [_table(study, compared, "Metric", titles)], []
    if len(study.models) > 2:
        tables.insert(0, _ranking(ranked))
        charts = [chart_of(ranked.select("model", "metric", "value", "low", "high", "se"), "")]
    return Block("winner", tables, charts, [overall], notes, blocks=blocks)


def past_left_out(study: Study, present: Study) -> list[str]:
    note = (
        f"This leaves out the {several(study.n - present.n, 'row')} of episodes that are over, to "
        "judge the present."
    )
    return [note] if present is not study else []


def _compared(study: Study, metrics: list[Metric], leader: str) -> pl.DataFrame:
    compared = study.compare_models(metrics, leader)
    # The leader was picked on these rows, so the pairs without it count too.
    n_unseen, alpha = comb(len(study.models) - 1, 2), 1 - study.level
    # The first metric was fixed beforehand, so its verdict does not pay for looking at the others.
    primary = as_one_family(
        compared.filter(metric=cast(Metric, study.primary_metric).name), alpha, n_unseen
    )
    return as_one_family(compared, alpha, n_unseen * len(metrics)).update(
        primary, on=["model", "metric"]
    )


def _ranked(study: Study, compared: pl.DataFrame) -> pl.DataFrame:
    """The standings, the best first, and each one's verdict against the leader."""
    merit = pl.col("value") * cast(Metric, study.primary_metric).direction()
    ranked = study.standings.sort(-merit, nulls_last=True, maintain_order=True)
    return ranked.join(compared["model", "verdict"], "model", "left", maintain_order="left")


def _ranking(ranked: pl.DataFrame) -> PageTable:
    places = {None: "the best", "worse": "surely behind"}
    rows: list[list[Cell]] = [
        [f"{rank}. {row['model']}", bounded(row), places.get(row["verdict"], "tied with the best")]
        for rank, row in enumerate(ranked.to_dicts(), 1)
    ]
    return PageTable(["Model", metric_title(ranked["metric"][0]), "Standing"], rows)


def _overall(study: Study, compared: pl.DataFrame, ranked: pl.DataFrame, where: str) -> Finding:
    leader, metric = study.leader, ranked["metric"][0]
    words = in_words(metric) + where
    if not study.standings["n"].equals(study.intervals.filter(metric=metric)["n"]):
        words += " on the rows that all models answered"
    best, others = ranked.row(0, named=True), ranked[1:]
    if len(tied := ranked.filter(value=best["value"])["model"]) > 1:
        text = f"{listed([*map(strong, tied)])} tie for the best {words}, {printed(best['value'])}."
        return Finding("winner", text, model=leader, metric=metric)

    def named(rows: pl.DataFrame) -> str:
        return listed(
            [f"{strong(model)} ({printed(v)})" for model, v in rows["model", "value"].rows()],
            most=8,
        )

    close, behind = others.filter(pl.col("verdict") != "worse"), others.filter(verdict="worse")
    certainty = "but its lead could be chance" if len(close) else "and its lead is more than chance"
    if turned := [model for model in study.reversed_models if model != leader]:
        certainty = f"but that is with {listed([*map(strong, turned)])} the wrong way round"
    against = f"{printed(others['value'][0])} for {strong(others['model'][0])}"
    sentences = [
        f"{strong(leader)} has the best {words}, {printed(best['value'])} against {against}, "
        f"{certainty}."
    ]
    if len(others) > 1:
        standings = {"Tied with it, within chance": close, "Surely behind": behind}
        sentences += [
            f"{standing}: {named(rows)}." for standing, rows in standings.items() if len(rows)
        ]
    for model, metrics in _beaten(compared, "metric"):
        sentences.append(f"By {listed([*map(in_words, metrics)])}, {strong(model)} is better.")
    lead = 0 if others["value"][0] is None else abs(best["value"] - others["value"][0])
    is_sure = not (len(close) or turned)
    return Finding(
        "winner",
        " ".join(sentences),
        model=leader,
        metric=metric,
        direction=int(is_sure),
        size=lead,
    )


def _in_segments(study: Study, segments: Groups, metric: str, alpha: float) -> Block:
    n_shown = len(segments.table)
    compared = segments.study.compare_models(study.primary_metric, study.leader)
    n_unseen = (segments.n_in_all - n_shown) * (len(study.models) - 1)
    compared = segments.described(as_one_family(compared, alpha, n_unseen))
    keys: list[Cell] = list(compared.select("name", "marks").rows())
    stricter = (
        f"As no model surely leads now, a verdict here needs an adjusted p under {alpha:.2g}."
    )
    is_telling = n_shown > 1 and not study.reversed_models
    return Block(
        "winner-by-segment",
        [_table(study, compared, segments.title, keys)],
        findings=[_segment_finding(study.leader, compared, bool(n_unseen))] if is_telling else [],
        notes=[stricter] if alpha < 1 - study.level else [],
        heading=f"{metric_title(metric)} in each segment",
    )


def _segment_finding(leader: str, compared: pl.DataFrame, are_some_unseen: bool) -> Finding:
    names, shown = compared["name"].unique(maintain_order=True), " shown" if are_some_unseen else ""
    is_won = (pl.col("verdict") == "worse").all().over("name")
    won, beaten = {*compared.filter(is_won)["name"]}, _beaten(compared, "name")
    if not won and not beaten:
        return Finding(
            "all clear", f"No segment{shown} has a sure winner.", metric=compared["metric"][0]
        )
    decided = won.union(*(places for _, places in beaten))
    sentences = []
    if len(won) == len(names):
        sentences.append(f"{strong(leader)} wins in every segment{shown}.")
    elif won:
        sentences.append(
            f"{strong(leader)} wins in {len(won)} of the {len(names)} segments{shown}."
        )
    for model, places in beaten:
        sentences.append(f"{strong(model)} beats {strong(leader)} in {listed(places)}.")
    if open_ones := [name for name in names if name not in decided]:
        sentences.append(f"There is no sure winner in {listed(open_ones)}.")
    lost = compared.filter(verdict="better")["subject"].unique(maintain_order=True)
    return Finding(
        "segment winner",
        " ".join(sentences),
        model=leader,
        metric=compared["metric"][0],
        subject=", ".join(lost) or None,
        direction=-1 if beaten else 1,
        size=len(won),
    )


def _beaten(compared: pl.DataFrame, column: str) -> list[tuple[Any, ...]]:
    """Each model that beats the leader, with the values of `column` at which it does."""
    better = compared.filter(verdict="better")
    return better.group_by("model", maintain_order=True).agg(column).rows()


def _table(study: Study, compared: pl.DataFrame, key: str, keys: list[Cell]) -> PageTable:
    """`compare` gives the others less the leader, and a reader looks for the leader's lead."""
    leader, is_a_pair = study.leader, len(study.models) == 2
    turned = compared.with_columns(
        difference=0 - pl.col("difference"), low=0 - pl.col("high"), high=0 - pl.col("low")
    )
    rows: list[list[Cell]] = [
        [row["model"], name, bounded(row, "difference"), p_value(row["p_adjusted"]), _verdict(row)]
        for name, row in zip(keys, turned.to_dicts(), strict=True)
    ]
    other = compared["model"][0] if is_a_pair else "the other"
    header = ["Against", key, f"{leader} − {other}", "Adjusted p", "Verdict"]
    return PageTable(header, rows, n_keys=2).without(0, is_a_pair)


def _verdict(row: dict[str, Any]) -> str:
    better = {"worse": row["baseline"], "better": row["model"]}.get(row["verdict"])
    return "inconclusive" if better is None else f"{better} is better"
