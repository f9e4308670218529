"""Which classes are missed, and what they are taken for."""

from collections.abc import Iterator
from typing import cast

import polars as pl

from polars_clfeval._charts.style import counted, printed
from polars_clfeval._core.counts import confusion
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._read.rows import Rows
from polars_clfeval._report.findings import Finding, singly_or_together, surely_differs
from polars_clfeval._report.groups import in_groups
from polars_clfeval._report.layout import Block, Cell, PageTable, chart_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import bounded, in_brackets, listed, opening, strong
from polars_clfeval._tables.metrics import confusion_of_sets, matrix_table

MAX_ROWS, MAX_CONFUSIONS, HEAT_MAP_CLASSES = 30, 10, 12


def classes(study: Study) -> Block | None:
    if not study.predicts:
        return _ranked_classes(study) if study.is_ranked and study.positive is None else None
    counts, notes = _confusion(study.counted.for_counts()), []
    n_classes, most = counts["label"].n_unique(), max(MAX_ROWS // len(study.models), 5)
    findings = [*_errors(study, counts.filter(model=study.leader)), *_weakest(study)]
    if study.rows.proxy:
        notes.append("Cases are estimated for all rows from the labelled ones, and rounded.")
        counts = counts.with_columns(pl.col("support", "fn", "fp").round())
    if n_classes > most:
        worst = counts.sort("f1", nulls_last=True, maintain_order=True)
        counts = worst.group_by("model", maintain_order=True).head(most)
        notes.append(f"Only the {most} classes with the lowest F1, of {n_classes:,}, are shown.")
    rows: list[list[Cell]] = [
        [
            row["model"],
            study.class_name(row["label"]),
            *(counted(row[name]) for name in ("support", "fn", "fp")),
            *(printed(row[name]) for name in ("precision", "recall", "f1")),
        ]
        for row in counts.to_dicts()
    ]
    header = ["Model", "Class", "True cases", "Missed", "False alarms", "Precision", "Recall", "F1"]
    table = PageTable(header, rows, n_keys=2).without(0, len(study.models) == 1)
    # With a threshold on each class's score, a row has no one predicted class.
    has_matrix = n_classes > 2 and study.rows.predicts_highest
    blocks = [_confusions(study, n_classes)] if has_matrix else []
    return Block("classes", [table], findings=findings, notes=notes, blocks=blocks)


def _confusion(rows: Rows) -> pl.DataFrame:
    return in_groups(confusion_of_sets(rows) if rows.may_predict_several else confusion(rows))


def _ranked_classes(study: Study) -> Block:
    """Without predictions, a class is judged by how well its score ranks it."""
    found = study.per_class
    rows: list[list[Cell]] = [
        [
            row["model"],
            study.class_name(row["label"]),
            counted(study.support.get(row["label"], 0)),
            bounded(row),
        ]
        for row in found[:MAX_ROWS].to_dicts()
    ]
    table = PageTable(["Model", "Class", "True cases", "ROC AUC"], rows, n_keys=2)
    table = table.without(0, len(study.models) == 1)
    note = f"Only the {MAX_ROWS} weakest, of {len(found):,}, are shown."
    return Block(
        "labels",
        [table],
        findings=[*_weakest(study)],
        notes=[note] if len(found) > MAX_ROWS else [],
    )


def _errors(study: Study, counts: pl.DataFrame) -> Iterator[Finding]:
    """Those of the positive class."""
    for row in counts.filter(pl.col("support") > 0).to_dicts():
        if study.positive is not None and row["label"] == study.positive:
            alarms = "false alarm" if row["fp"] == 1 else "false alarms"
            about, how = "", ", by weight" if study.pooled.weight else ""
            if study.rows.proxy:
                about, how = "about ", ", as estimated from the labelled rows"
                row |= {name: round(row[name]) for name in ("tp", "support", "fp")}
            elif study.rows.run:
                how += ", counted over all runs"
            text = (
                f"{opening(study.name_of(study.leader))} finds {about}{counted(row['tp'])} of the "
                f"{counted(row['support'])} positives and raises {about}{counted(row['fp'])} "
                f"{alarms}{how}{study.caveat}."
            )
            yield Finding("errors", text, model=study.leader, metric="recall", size=row["recall"])


def _weakest(study: Study) -> Iterator[Finding]:
    """A model's class is weak if it is surely under the middle one of those that do better."""
    if study.positive is not None or (found := study.per_class)["label"].n_unique() < 2:
        return
    metric, unit = found["metric"][0], "label" if study.has_label_sets else "class"
    words, sound = in_words(metric), []
    for model in study.models:
        own = found.filter(model=model)
        # The middle class is itself unsure, and most so among few.
        usual, usual_low = (cast(float, own[name][1:].median()) for name in ("value", "low"))
        is_weak = surely_differs(pl.col("value"), pl.lit(usual_low), len(found), study.level)
        weak = own.filter(is_weak, pl.col("value") < pl.lit(usual_low)).sort("value").to_dicts()
        sound += [study.name_of(model)] * (len(own) > 1 and not weak)
        for rows in singly_or_together(weak):
            names = [study.class_name(row["label"]) for row in rows]
            there = "there" if len(rows) == 1 else f"on {strong(names[0])}"
            text = (
                f"{opening(study.name_of(model))} is weak on the {unit} "
                f"{listed([*map(strong, names)])}: its "
                f"{words} {there} is {in_brackets(rows[0])}, against {printed(usual)} for a "
                f"typical other {unit}."
            )
            subject = ", ".join(f"{study.rows.truth.name} = {name}" for name in names)
            size = usual - rows[0]["value"]
            yield Finding(
                "weak class",
                text,
                model=model,
                metric=metric,
                subject=subject,
                direction=-1,
                size=size,
            )
    if sound:
        text = f"For {listed(sound, most=8)}, no {unit} has a surely lower {words} than the others."
        yield Finding("all clear", text, metric=metric)


def _confusions(study: Study, n_classes: int) -> Block:
    charts = []
    cells = in_groups(matrix_table(study.counted.for_counts(), None, n_classes <= HEAT_MAP_CLASSES))
    if n_classes <= HEAT_MAP_CLASSES:
        each = cells.partition_by("model", include_key=len(study.models) > 1)
        charts = list(map(chart_of, each))
    errors = cells.filter(pl.col("truth").ne_missing(pl.col("pred")), pl.col("count") > 0)
    errors = errors.sort("count", descending=True, maintain_order=True)
    errors = errors.group_by("model", maintain_order=True).head(MAX_CONFUSIONS)
    errors = errors.with_columns(pl.col("count").round()) if study.rows.proxy else errors
    named = study.with_class_names(errors, "truth", "pred")
    rows: list[list[Cell]] = [
        [*keys, counted(count)]
        for *keys, count in named.select("model", "truth", "pred", "count").rows()
    ]
    table = PageTable(["Model", "True class", "Taken for", "Cases"], rows, n_keys=3)
    if not rows:
        return Block("confusions", charts=charts)
    table = table.without(0, len(study.models) == 1)
    return Block("confusions", [table], charts, heading="The commonest confusions")
