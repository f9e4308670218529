"""The leading model against the others: over all rows, and in each segment."""

from math import comb
from typing import Any

import polars as pl

from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding, as_one_family, search_alpha
from polars_clfeval._report.groups import Groups
from polars_clfeval._report.layout import Block, Cell, PageTable
from polars_clfeval._report.sections.headline import beside_guessing
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import bounded, listed, p_value, strong


def winner(study: Study) -> Block | None:
    primary_metric = study.primary_metric
    if len(study.models) < 2 or primary_metric is None:
        return None
    if study.standings["value"].is_null().all():
        return None
    metrics = [metric for metric in study.metrics if metric.greater_is_better is not None]
    compared = study.compare_models(metrics, study.leader)
    # The leader was picked on these rows, so the pairs without it count too.
    n_unseen, alpha = comb(len(study.models) - 1, 2), 1 - study.level
    # The first metric was fixed beforehand, so its verdict does not pay for looking at the others.
    is_primary = pl.col("metric") == primary_metric.name
    primary = as_one_family(compared.filter(is_primary), alpha, n_unseen)
    compared = as_one_family(compared, alpha, n_unseen * len(metrics))
    compared = compared.update(primary, on=["model", "metric"])
    titles: list[Cell] = [metric_title(name) for name in compared["metric"]]
    overall, blocks = _overall(study, compared, primary_metric.name), []
    if study.segments:
        # Without a sure winner over all rows, looking for one in the segments is one more search.
        alpha = 1 - study.level if overall.direction else search_alpha(study.level)
        blocks = [_in_segments(study, study.segments, primary_metric.name, alpha)]
    notes = [
        f"The score of {strong(model)} is judged as given, though it points the wrong way."
        for model in study.reversed_models
    ]
    table = _table(study, compared, "Metric", titles)
    return Block("winner", [table], findings=[overall], notes=notes, blocks=blocks)


def _overall(study: Study, compared: pl.DataFrame, metric: str) -> Finding:
    leader, words = study.leader, in_words(metric)
    judged = study.standings
    if not judged["n"].equals(study.intervals.filter(metric=metric)["n"]):
        words += " on the rows that all models answered"
    best = judged.row(by_predicate=pl.col("model") == leader, named=True)
    if len(tied := judged.filter(value=best["value"])["model"]) > 1:
        text = f"{listed([*map(strong, tied)])} tie for the best {words}, {printed(best['value'])}."
        return Finding("winner", leader, text)
    others = judged.filter(pl.col("model") != leader).select("model", "value").rows()
    against = listed([f"{printed(value)} for {strong(model)}" for model, value in others], most=8)
    close = compared.filter(pl.col("metric") == metric, pl.col("verdict") != "worse")["model"]
    over = f" over {listed([*map(strong, close)], most=8)}" if len(others) > 1 else ""
    certainty = (
        f"but its lead{over} could be chance" if len(close) else "and its lead is more than chance"
    )
    if turned := [model for model in study.reversed_models if model != leader]:
        certainty = f"but that is with {listed([*map(strong, turned)])} the wrong way round"
    sentences = [
        f"{strong(leader)} has the best {words}, {printed(best['value'])} against {against}, "
        f"{certainty}.{beside_guessing(study, best)}"
    ]
    for model, metrics in _beaten(compared, "metric"):
        sentences.append(f"By {listed([*map(in_words, metrics)])}, {strong(model)} is better.")
    lead = min((abs(best["value"] - value) for _, value in others if value is not None), default=0)
    return Finding("winner", leader, " ".join(sentences), int(not (len(close) or turned)), lead)


def _in_segments(study: Study, segments: Groups, metric: str, alpha: float) -> Block:
    n_shown = len(segments.table)
    compared = segments.study.compare_models(study.primary_metric, study.leader)
    n_unseen = (segments.n_in_all - n_shown) * (len(study.models) - 1)
    compared = segments.described(as_one_family(compared, alpha, n_unseen))
    keys: list[Cell] = list(compared.select("name", "marks").rows())
    stricter = (
        f"With no winner over all rows, a verdict here needs an adjusted p under {alpha:.2g}."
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
        return Finding("all clear", "segments", f"No segment{shown} has a sure winner.")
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
    subject = beaten[0][1][0] if beaten else leader
    return Finding("segment winner", subject, " ".join(sentences), -1 if beaten else 1, len(won))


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
