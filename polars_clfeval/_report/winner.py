"""The leading model against the others: over all rows, and in each segment."""

from typing import Any

import polars as pl

from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.style import printed
from polars_clfeval._report.evidence import as_one_family
from polars_clfeval._report.groups import Groups
from polars_clfeval._report.headline import beside_guessing
from polars_clfeval._report.layout import (
    Block,
    Cell,
    PageTable,
    bounded,
    in_words,
    listed,
    p_value,
    strong,
)
from polars_clfeval._report.study import Study


def winner(study: Study) -> Block | None:
    subject, primary_metric = study.subject, study.primary_metric
    if len(subject.models) < 2 or primary_metric is None:
        return None
    if study.overall.filter(metric=primary_metric.name)["value"].is_null().all():
        return None
    metrics = [metric for metric in study.metrics if metric.greater_is_better is not None]
    compared = subject.compare(subject.as_given(), metrics, study.leader)
    compared = as_one_family(compared, subject.level)
    titles: list[Cell] = [metric_title(name) for name in compared["metric"]]
    return Block(
        "winner",
        [_table(study, compared, "Metric", titles)],
        finding=_overall(study, compared, primary_metric.name),
        blocks=[_in_segments(study, study.segments, primary_metric.name)] if study.segments else [],
    )


def _overall(study: Study, compared: pl.DataFrame, metric: str) -> str:
    leader, words = study.leader, in_words(metric)
    judged = study.overall.filter(metric=metric)
    best = judged.row(by_predicate=pl.col("model") == leader, named=True)
    if len(tied := judged.filter(value=best["value"])["model"]) > 1:
        return f"{listed([*map(strong, tied)])} tie for the best {words}, {printed(best['value'])}."
    others = judged.filter(pl.col("model") != leader).select("model", "value").rows()
    against = listed([f"{printed(value)} for {strong(model)}" for model, value in others], most=8)
    close = compared.filter(pl.col("metric") == metric, pl.col("verdict") != "worse")["model"]
    over = f" over {listed([*map(strong, close)], most=8)}" if len(others) > 1 else ""
    certainty = (
        f"but its lead{over} could be chance" if len(close) else "and its lead is more than chance"
    )
    sentences = [
        f"{strong(leader)} has the best {words}, {printed(best['value'])} against {against}, "
        f"{certainty}.{beside_guessing(best)}"
    ]
    for model, metrics in _beaten(compared, "metric"):
        sentences.append(f"By {listed([*map(in_words, metrics)])}, {strong(model)} is better.")
    return " ".join(sentences)


def _in_segments(study: Study, segments: Groups, metric: str) -> Block:
    subject, leader = study.subject, study.leader
    compared = subject.compare(subject.as_given(segments.codes), study.primary_metric, leader)
    n_shown = len(segments.table)
    n_unseen = (segments.n_in_all - n_shown) * (len(subject.models) - 1)
    compared = segments.described(as_one_family(compared, subject.level, n_unseen))
    is_won = (pl.col("verdict") == "worse").all().over("name")
    n_won = compared.filter(is_won)["name"].n_unique()
    shown = " shown" if n_unseen else ""
    clauses = []
    if n_won:
        clauses.append(f"{strong(leader)} wins in {n_won} of the {n_shown} segments{shown}")
    for model, names in _beaten(compared, "name"):
        clauses.append(f"{strong(model)} beats {strong(leader)} in {listed(names)}")
    finding = "; ".join(clauses) or f"No segment{shown} has a sure winner"
    keys: list[Cell] = list(compared.select("name", "marks").rows())
    return Block(
        "winner-by-segment",
        [_table(study, compared, segments.title, keys)],
        finding=f"{finding}." if n_shown > 1 else "",
        heading=f"{metric_title(metric)} in each segment",
    )


def _beaten(compared: pl.DataFrame, column: str) -> list[tuple[Any, ...]]:
    """Each model that beats the leader, with the values of `column` at which it does."""
    better = compared.filter(verdict="better")
    return better.group_by("model", maintain_order=True).agg(column).rows()


def _table(study: Study, compared: pl.DataFrame, key: str, keys: list[Cell]) -> PageTable:
    """`compare` gives the others less the leader, and a reader looks for the leader's lead."""
    leader, is_a_pair = study.leader, len(study.subject.models) == 2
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
