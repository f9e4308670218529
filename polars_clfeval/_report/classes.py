"""Which classes are missed, and what they are taken for."""

import polars as pl

from polars_clfeval._charts.style import printed
from polars_clfeval._report.layout import Block, Cell, PageTable, chart_of, counted, opening
from polars_clfeval._report.study import Study
from polars_clfeval._report.subject import shown
from polars_clfeval._results.tables import confusion, confusion_matrix

MAX_ROWS, MAX_CONFUSIONS, HEAT_MAP_CLASSES = 30, 10, 12


def classes(study: Study) -> Block | None:
    if not study.predicts:
        return None
    subject, truth = study.subject, study.truth
    counts, notes = shown(confusion(subject.narrowed(cluster=None))), []
    n_classes, most = counts["label"].n_unique(), max(MAX_ROWS // len(subject.models), 5)
    finding = _finding(study, counts.filter(model=study.leader))
    if n_classes > most:
        worst = counts.sort("f1", nulls_last=True, maintain_order=True)
        counts = worst.group_by("model", maintain_order=True).head(most)
        notes.append(f"Only the {most} classes with the lowest F1, of {n_classes:,}, are shown.")
    rows: list[list[Cell]] = [
        [
            row["model"],
            truth.name_of(row["label"]),
            *(counted(row[name]) for name in ("support", "fn", "fp")),
            *(printed(row[name]) for name in ("precision", "recall", "f1")),
        ]
        for row in counts.to_dicts()
    ]
    header = ["Model", "Class", "True cases", "Missed", "False alarms", "Precision", "Recall", "F1"]
    table = PageTable(header, rows, n_keys=2).without(0, len(subject.models) == 1)
    # With a threshold on each class's score, a row has no one predicted class.
    has_matrix = n_classes > 2 and subject.request.predicts_highest
    blocks = [_confusions(study, n_classes)] if has_matrix else []
    return Block("classes", [table], finding=finding, notes=notes, blocks=blocks)


def _finding(study: Study, counts: pl.DataFrame) -> str:
    who, truth = opening(study.name_of(study.leader)), study.truth
    rows = counts.filter(pl.col("support") > 0).sort("recall", maintain_order=True).to_dicts()
    if truth.positive is not None:
        rows = [row for row in rows if row["label"] == truth.positive]
    if not rows:
        return ""
    row = rows[0]
    found = f"{counted(row['tp'])} of the {counted(row['support'])}"
    by_weight = ", by weight" if study.subject.pooled.weight else ""
    if truth.positive is not None:
        alarms = f"{counted(row['fp'])} false alarm{'s' * (row['fp'] != 1)}"
        return f"{who} finds {found} positives and raises {alarms}{by_weight}."
    if row["recall"] == rows[-1]["recall"]:
        return ""
    name = truth.name_of(row["label"])
    return f"{who} has its lowest recall on class {name}, finding {found} cases{by_weight}."


def _confusions(study: Study, n_classes: int) -> Block:
    subject, charts = study.subject, []
    cells = shown(
        confusion_matrix(subject.narrowed(cluster=None), None, n_classes <= HEAT_MAP_CLASSES)
    )
    if n_classes <= HEAT_MAP_CLASSES:
        each = cells.partition_by("model", include_key=len(subject.models) > 1)
        charts = list(map(chart_of, each))
    errors = cells.filter(pl.col("truth").ne_missing(pl.col("pred")), pl.col("count") > 0)
    errors = errors.sort("count", descending=True, maintain_order=True)
    errors = errors.group_by("model", maintain_order=True).head(MAX_CONFUSIONS)
    named = study.truth.with_names(errors, "truth", "pred")
    rows: list[list[Cell]] = [
        [*keys, counted(count)]
        for *keys, count in named.select("model", "truth", "pred", "count").rows()
    ]
    table = PageTable(["Model", "True class", "Taken for", "Cases"], rows, n_keys=3)
    if not rows:
        return Block("confusions", charts=charts)
    table = table.without(0, len(subject.models) == 1)
    return Block("confusions", [table], charts, heading="The commonest confusions")
