"""The opening of a report: which rows were judged, and the figures over all of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import Evaluation, rates_of_all
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding
from polars_clfeval._report.groups import SMALL_CLASS, in_groups
from polars_clfeval._report.labelling import labelling_findings
from polars_clfeval._report.layout import Block, Cell, PageTable
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import bounded, in_brackets, listed, opening, percent, several
from polars_clfeval._stats.intervals.table import intervals

# A ROC AUC that is surely under this is of no use.
NEXT_TO_CHANCE = 0.56
MEANINGS = {
    "accuracy": "the share of predictions that are right",
    "balanced_accuracy": "the mean of each class's recall",
    "precision": "the share of a class's predictions that are right",
    "recall": "the share of a class's true cases that are found",
    "sensitivity": "the share of positives that are found",
    "specificity": "the share of negatives that are rightly passed",
    "f1": "a balance of precision and recall",
    "roc_auc": "how often a positive outscores a negative; guessing gets 0.5",
    "average_precision": "how early the positives come; guessing gets their share",
    "log_loss": "the error of the probabilities; lower is better",
    "brier": "the squared error of the probabilities; lower is better",
    "hamming_loss": "the share of wrong decisions on a row and a label; lower is better",
    "coverage": "the share of rows that were answered",
}


def facts(study: Study) -> Iterator[str]:
    """The sentences that say what was measured."""
    rows = study.rows
    counted, name = several(study.n, "row"), rows.truth.name
    if study.rows.proxy:
        in_all = several(study.n_in_all, "row")
        yield f"People labelled {percent(study.n / study.n_in_all)} of the {in_all}:"
    if not study.n:
        yield f"No rows were there to judge against {name}."
    elif study.has_label_sets:
        each = sum(study.support.values()) / study.n
        labels = several(sum(map(bool, study.support.values())), "label")
        yield f"{counted} with {labels} in {name}, {each:.1f} to a row."
    elif study.positive is None:
        n = sum(map(bool, study.support.values()))
        yield f"{counted} in {n:,} {'class' if n == 1 else 'classes'} of {name}."
    else:
        label = study.class_name(study.positive)
        label = f"{name} = {label}" if isinstance(study.positive, str) else label
        share = percent(study.n_positives / study.n)
        yield f"{counted} with {several(study.n_positives, 'positive')} ({label}):"
        if study.rows.proxy and study.prevalence is not None:
            share = f"about {percent(study.prevalence)} among all rows"
        yield f"a prevalence of {share}."
    if study.n and study.n_rarer < SMALL_CLASS:
        yield "That is few cases to go by, so every figure below is rough."
    if study.n_dropped:
        yield f"{study.n_dropped:,} more had missing values and were left out."
    if _rates_of_all(study):
        yield (
            "The overall selection rate takes in the rows without a label, and no other figure "
            "does."
        )
    if rows.weight:
        share = "" if study.prevalence is None else percent(study.prevalence)
        yield f"Figures are weighted by {rows.weight.name}" + (
            f", which makes the prevalence {share}." if share else "."
        )
    if study.rows.proxy:
        yield "Each labelled row stands for others like it, so counts are estimates for all rows."
        for proxy, (agreed, _) in study.agreement.items():
            yield f"{proxy} agrees with the true label on an estimated {percent(agreed)} of rows."
    if study.held_out is not study:
        yield "Figures of all rows take in the training rows, so they flatter a model."
    if rows.cluster:
        yield f"Rows that share their {rows.cluster.name} count as dependent."
    if rows.run and rows.case and study.n:
        runs, cases = (study.data[each.role].n_unique() for each in (rows.run, rows.case))
        yield f"They are {several(cases, 'case')} in {several(runs, 'run')} ({rows.run.name})."
        yield "Metrics and comparisons are means over the runs, and allow for the luck of training."
        yield "Counts, curves, calibration and slices pool the runs' rows, and do not."
    if rows.refusals is not None:
        yield "A model is measured on the rows that it answered."
    if (average := _average(study)) == "samples":
        yield "Figures are means over the rows."
        if study.average_over:
            yield f"They take in only the labels {_averaged(study)}."
    elif study.average_over:
        yield f"Figures of each class are {average} averages over {_averaged(study)} alone."
    elif average:
        units = "labels" if study.has_label_sets else "classes"
        yield f"Figures are {average} averages over the {units}."
    if not rows.has_pred and any(metric.needs == "predictions" for metric in study.metrics):
        yield f"Predictions come from {_cut(study)}."
    if study.primary_metric and study.reason and study.n:
        yield f"The verdicts are by {in_words(study.primary_metric.name)}, as {study.reason}."


def _averaged(study: Study) -> str:
    return listed(list(map(study.class_name, study.average_over or [])), most=8)


def _average(study: Study) -> str:
    average = study.average
    if average == "auto" and study.average_over:
        return "macro"
    if average == "auto":
        return "macro" if study.positive is None and study.n else ""
    return "" if average == "binary" else str(average)


def _cut(study: Study) -> str:
    rows = study.rows
    if isinstance(rows.threshold, float):
        return f"a threshold of {rows.threshold:.15g}"
    if rows.threshold is not None:
        return "the thresholds given"
    if rows.scores[0].is_single or rows.is_multilabel:
        return "a threshold of 0.5, as none was given"
    return "each row's highest score"


def headline(study: Study, present: Study) -> Block:
    """`present` lacks the rows of episodes that are over."""
    figures = _figures(study)
    rows: list[list[Cell]] = [
        [(metric_title(str(name)), _meaning(study, str(name))), *map(bounded, own.to_dicts())]
        for (name,), own in figures.group_by("metric", maintain_order=True)
    ]
    names = study.models if study.rows.names_models else ["Value"]
    findings = [*_reversed(present), *_refusals(study)]
    if len(study.models) == 1 and study.n:
        findings.append(_lone_model_finding(study, figures))
    findings += [*_scores_at_chance(present), *_predictions_at_chance(present)]
    findings += labelling_findings(study)
    return Block("headline", [PageTable(["Metric", *names], rows)], findings=findings)


def _rates_of_all(study: Study) -> list[Metric]:
    """The selection rates, where the study has left out rows that lack only their label."""
    rates = rates_of_all(study.metrics, study.rows) if study.rows.needs_truth else []
    is_lacking = rates and study.all_data.select(study.rows.truth.is_missing.any()).item()
    return rates if is_lacking else []


def _figures(study: Study) -> pl.DataFrame:
    if not (rates := _rates_of_all(study)):
        return study.intervals
    rows = replace(study.rows, by=[], names_models=True)
    of_all = in_groups(intervals(study.evaluation(rows, rates), study.options))
    return study.intervals.update(
        of_all["model", "metric", "value", "low", "high"], ["model", "metric"]
    )


def _meaning(study: Study, metric: str) -> str:
    prevalence, meaning = study.prevalence, MEANINGS.get(metric, "")
    if metric == "accuracy" and study.has_label_sets:
        return "the share of rows whose labels are all right"
    if prevalence is None or _average(study):
        return meaning
    if metric == "accuracy":
        return (
            f"{meaning}; always giving one answer gets {printed(max(prevalence, 1 - prevalence))}"
        )
    return meaning.replace("their share", printed(prevalence))


def _lone_model_finding(study: Study, figures: pl.DataFrame) -> Finding:
    metric = (study.primary_metric or study.metrics[0]).name
    row = figures.row(by_predicate=pl.col("metric") == metric, named=True)
    text = f"The model's {in_words(metric)} is {in_brackets(row)}."
    return Finding("value", text, metric=metric, size=row["value"] or 0)


def _scores_at_chance(study: Study) -> Iterator[Finding]:
    is_doubtful = (pl.col("high") < NEXT_TO_CHANCE) | (pl.col("low") <= 0.5)
    for row in study.intervals.filter(is_doubtful, metric="roc_auc").to_dicts():
        if row["model"] not in study.reversed_models:
            yield _at_chance(study, row, 0.5, "0.5", is_sure=row["high"] < NEXT_TO_CHANCE)


def _predictions_at_chance(study: Study) -> Iterator[Finding]:
    """Of those without scores. For two classes, their balanced accuracy is their AUC."""
    n_classes = 2 if study.positive is not None else sum(map(bool, study.support.values()))
    if study.is_ranked or study.has_label_sets or n_classes < 2 or not study.n:
        return
    evaluation = Evaluation.parse(study.as_given, "balanced_accuracy", "auto")
    chance = 1 / n_classes
    margin = (2 * NEXT_TO_CHANCE - 1) * (1 - chance)
    found = in_groups(intervals(evaluation, study.options))
    for row in found.filter(pl.col("high") < chance + margin).to_dicts():
        yield _at_chance(study, row, chance, printed(chance), is_sure=True)


def _at_chance(
    study: Study, row: dict[str, Any], chance: float, guessed: str, is_sure: bool
) -> Finding:
    """`row` is one of `intervals`, and `guessed` is the `chance` as it is printed."""
    verdict = "may be no better than chance, as far as these rows tell"
    if is_sure:
        verdict = f"is {'no' if row['low'] <= chance else 'hardly'} better than chance"
    model, metric = row["model"], row["metric"]
    text = (
        f"{opening(study.name_of(model))} {verdict}: its {in_words(metric)} is "
        f"{in_brackets(row)}{study.caveat}, and guessing gets {guessed}."
    )
    direction = -1 if is_sure else 0
    return Finding(
        "value", text, model=model, metric=metric, direction=direction, size=row["value"]
    )


def _reversed(study: Study) -> Iterator[Finding]:
    areas = dict(
        study.intervals.filter(metric="roc_auc").drop_nulls("value")["model", "value"].rows()
    )
    best = max((max(area, 1 - area) for area in areas.values()), default=0)
    for model, area in study.reversed_models.items():
        if study.positive is None and not study.has_label_sets:
            text = (
                f"The scores of {study.name_of(model)} rank worse than guessing, with a ROC AUC of "
                f"{printed(area)}{study.caveat}. Check that they are in the order of their "
                "classes, which score_labels names, and that higher means likelier."
            )
        else:
            would_lead = ", the highest of all" if len(areas) > 1 and 1 - area == best else ""
            text = (
                f"The score of {study.name_of(model)} points the wrong way: higher scores go with "
                f"the negatives. Its ROC AUC is {printed(area)}{study.caveat}, which is worse "
                f"than guessing. Turned around it would be {printed(1 - area)}{would_lead}."
            )
        yield Finding("reversed", text, model=model, metric="roc_auc", direction=-1, size=area)


def _refusals(study: Study) -> Iterator[Finding]:
    coverage = study.intervals.filter(pl.col("value") < 1, metric="coverage")
    for model, share in coverage.select("model", 1 - pl.col("value")).rows():
        text = (
            f"{opening(study.name_of(model))} refused {percent(share)} of the rows. Its figures "
            "are for the rest."
        )
        yield Finding("refusals", text, model=model, metric="coverage", direction=-1, size=share)
