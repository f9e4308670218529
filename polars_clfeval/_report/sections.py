"""The parts of the report, each as tables and charts for the template to lay out."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import polars as pl

from polars_clfeval._charts import plot
from polars_clfeval._charts.names import REST, text_of
from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._report.explorer import Scored
from polars_clfeval._report.subject import SEGMENT, Subject

MAX_TABLE_ROWS, MAX_CONFUSIONS, MAX_SLICES = 30, 10, 10
HEAT_MAP_CLASSES = 12
SMALL_SEGMENT = 100
MEANINGS = {
    "accuracy": "the share of predictions that are right",
    "precision": "the share of a class's predictions that are right",
    "recall": "the share of a class's true cases that are found",
    "f1": "a balance of precision and recall",
    "roc_auc": "how often a positive outscores a negative; guessing gets 0.5",
    "average_precision": "how early the positives come; guessing gets their share",
    "log_loss": "the error of the probabilities; lower is better",
    "brier": "the squared error of the probabilities; lower is better",
}

# Text, or text with a smaller remark.
Cell: TypeAlias = str | tuple[str, str]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[Cell]]
    # How many columns at the left hold words and not numbers.
    n_keys: int = 1
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """`name` selects the heading and the explanation in the template."""

    name: str
    tables: list[Table] = field(default_factory=list)
    charts: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    finding: str = ""


def headline(subject: Subject, bounded: pl.DataFrame) -> Section:
    rows: list[list[Cell]] = [
        [(str(metric), MEANINGS.get(str(metric), "")), *map(_bounded, own.to_dicts())]
        for (metric,), own in bounded.group_by("metric", maintain_order=True)
    ]
    names = subject.models if subject.request.names_models else ["Value"]
    return Section("headline", [Table(["Metric", *names], rows)])


def winner(subject: Subject, evaluation: Evaluation, bounded: pl.DataFrame) -> Section | None:
    """The leader by the first metric with a direction, against every other model."""
    metrics = [metric for metric in evaluation.metrics if metric.greater_is_better is not None]
    if len(subject.models) < 2 or not metrics:
        return None
    first = metrics[0]
    ranked = bounded.filter(metric=first.name).drop_nulls("value")
    if ranked.is_empty():
        return None
    leader = ranked.sort("value", descending=first.direction() > 0, maintain_order=True)["model"][0]
    compared = subject.call("compare", baseline=leader, metrics=metrics)
    is_sure = pl.col("p_adjusted") < 1 - subject.arguments["level"]
    compared = compared.with_columns(
        pl.when(is_sure).then("verdict").otherwise(pl.lit("inconclusive"))
    )
    close = compared.filter(pl.col("metric") == first.name, pl.col("verdict") != "worse")["model"]
    finding = f"{leader} has the best {first.name}, " + (
        f"but its lead over {', '.join(close)} could be chance."
        if len(close)
        else "and its lead is more than chance."
    )
    rows: list[list[Cell]] = [
        [
            row["model"],
            row["metric"],
            _bounded(row, "difference"),
            _p(row["p_adjusted"]),
            row["verdict"],
        ]
        for row in compared.to_dicts()
    ]
    header = ["Model", "Metric", f"Difference from {leader}", "Adjusted p", "Verdict"]
    return Section("winner", [Table(header, rows, n_keys=2)], finding=finding)


def calibration(subject: Subject, scored: Scored) -> Section:
    curves = scored.each_class(subject, "calibration_curve")
    if len(subject.models) == 1 and len(scored.labels) <= 6:
        return Section("calibration", charts=[_chart(curves.drop("model"))])
    notes = [f"Only the {len(scored.labels)} largest of {scored.n_labels:,} classes are shown."]
    curves = curves if len(subject.models) > 1 else curves.drop("model")
    charts = [_chart(rows) for rows in curves.partition_by("label")]
    return Section(
        "calibration", charts=charts, notes=notes * (len(scored.labels) < scored.n_labels)
    )


def classes(subject: Subject) -> Section:
    table, notes = subject.call("confusion"), []
    n_classes, most = table["label"].n_unique(), max(MAX_TABLE_ROWS // len(subject.models), 5)
    if n_classes > most:
        worst = table.sort("f1", nulls_last=True, maintain_order=True)
        table = worst.group_by("model", maintain_order=True).head(most)
        notes.append(f"Only the {most} classes with the lowest F1, of {n_classes:,}, are shown.")
    rates = ["precision", "recall", "f1"]
    rows: list[list[Cell]] = [
        [
            row["model"],
            text_of(row["label"]),
            *(_count(row[c]) for c in ("support", "fn", "fp")),
            *(printed(row[r]) for r in rates),
        ]
        for row in table.to_dicts()
    ]
    header = ["Model", "Class", "True cases", "Missed", "False alarms", *rates]
    tables, charts = [_by_model(subject, Table(header, rows, n_keys=2))], []
    # With a threshold on each class's score, a row has no one predicted class.
    if n_classes == 1 or subject.request.threshold is None:
        cells = subject.call("confusion_matrix", dense=n_classes <= HEAT_MAP_CLASSES)
        tables.append(_commonest(subject, cells))
        if n_classes <= HEAT_MAP_CLASSES and cells["truth"].n_unique() > 2:
            each = cells.partition_by("model", include_key=len(subject.models) > 1)
            charts = [_chart(rows) for rows in each]
    return Section("classes", [table for table in tables if table.rows], charts, notes)


def _commonest(subject: Subject, cells: pl.DataFrame) -> Table:
    errors = cells.filter(pl.col("truth").ne_missing(pl.col("pred")), pl.col("count") > 0)
    errors = errors.sort("count", descending=True, maintain_order=True)
    errors = errors.group_by("model", maintain_order=True).head(MAX_CONFUSIONS)
    rows: list[list[Cell]] = [
        [model, text_of(truth, REST), text_of(pred, REST), _count(count)]
        for model, truth, pred, count in errors.select("model", "truth", "pred", "count").rows()
    ]
    header = ["Model", "True class", "Taken for", "Cases"]
    return _by_model(subject, Table(header, rows, n_keys=3, caption="The commonest confusions"))


def segments(subject: Subject) -> Section:
    bounded = subject.call("intervals", per_segment=True).join(
        subject.segments, SEGMENT, maintain_order="left"
    )
    rows: list[list[Cell]] = []
    for own in bounded.partition_by(SEGMENT, "model"):
        first = own.row(0, named=True)
        marks = ["one class"] * first["has_one_class"] + ["small"] * (first["n"] < SMALL_SEGMENT)
        name = (first["name"], ", ".join(marks))
        rows.append([first["model"], name, _count(first["n"]), *map(_bounded, own.to_dicts())])
    header = ["Model", subject.segmented_by, "Rows", *bounded["metric"].unique(maintain_order=True)]
    drawn = bounded.select(
        "name", *["model"] * (len(subject.models) > 1), "metric", "n", "value", "low", "high"
    )
    charts = [_chart(each, titled=False) for each in drawn.partition_by("metric")]
    notes = [
        f"Only the {len(subject.segments)} largest of {subject.n_segments:,} segments are shown."
    ]
    table = _by_model(subject, Table(header, rows, n_keys=2))
    return Section(
        "segments", [table], charts, notes * (len(subject.segments) < subject.n_segments)
    )


def slices(subject: Subject, evaluation: Evaluation) -> Section | None:
    metric = next((m for m in evaluation.metrics if m.greater_is_better is not None), None)
    if metric is None:
        return None
    found = subject.call("find_slices", metric=metric, top=MAX_SLICES)
    if found.is_empty():
        return Section(
            "slices", finding=f"No slice has a surely worse {metric.name} than the rest."
        )
    rows: list[list[Cell]] = [
        [
            row["model"],
            row["slice"],
            _count(row["n"]),
            printed(row["value"]),
            printed(row["rest"]),
            _bounded(row, "difference"),
        ]
        for row in found.to_dicts()
    ]
    header = ["Model", "Slice", "Rows", metric.name, "On the rest", "Difference"]
    return Section("slices", [_by_model(subject, Table(header, rows, n_keys=2))])


def _by_model(subject: Subject, table: Table) -> Table:
    """A lone model needs no column."""
    if len(subject.models) > 1:
        return table
    return Table(table.header[1:], [row[1:] for row in table.rows], table.n_keys - 1, table.caption)


def _chart(result: pl.DataFrame, titled: bool = True) -> dict[str, Any]:
    chart = plot(result, None, None, None, 0)
    return (chart if titled else chart.properties(title="")).to_dict()


def _bounded(row: dict[str, Any], column: str = "value") -> Cell:
    if row[column] is None or row["low"] is None:
        return printed(row[column]), "" if row[column] is None else "no interval"
    return printed(row[column]), f"{printed(row['low'])} to {printed(row['high'])}"


def _count(count: float) -> str:
    return (
        f"{count:,}"
        if isinstance(count, int)
        else f"{count:,.6g}"
        if count < 1e5
        else f"{count:,.0f}"
    )


def _p(p_value: float | None) -> str:
    return "< 0.001" if p_value is not None and p_value < 0.001 else printed(p_value)
