"""Count metrics as polars expressions. A group becomes a List of cells, and Python only checks.

A cell has a `truth`, a `pred`, its number of rows in `count`, and their `weight`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import cast

import polars as pl

from polars_clfeval._core.cells import checked_cells
from polars_clfeval._core.classes import are_coded
from polars_clfeval._core.counts import true_negatives, two_sides
from polars_clfeval._metrics.counted import Averaging, CountMetric
from polars_clfeval._metrics.custom import CustomMetric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._numbers import Counts
from polars_clfeval._read.arguments import is_counted
from polars_clfeval._read.checks import check_results, run_checks
from polars_clfeval._read.columns import COUNT, WEIGHT, Column, Frame, Source, is_text
from polars_clfeval._read.labels import (
    as_label,
    is_positive,
    label_list,
    label_literal,
    two_class_coding,
)
from polars_clfeval._read.rows import Model, Rows
from polars_clfeval._schemas import COUNTS
from polars_clfeval._tables.expression.groups import (
    GroupMetric,
    in_batches,
    may_be_misspelt,
)

_TRUTH, _PRED, _WEIGHT = map(pl.element().struct.field, ("truth", "pred", "weight"))
_OF_CLASSES = Counts(*map(pl.element().struct.field, Counts._fields))


def is_native(asked: GroupMetric, dtypes: Mapping[str, pl.DataType]) -> bool:
    """Whether each row has one label and one prediction, and the formula is one of ours."""
    metric = asked.metric
    if not isinstance(metric, CountMetric) or isinstance(metric, CustomMetric):
        return False
    is_plain = not any(dtype.is_nested() for dtype in dtypes.values())
    is_binary = asked.average in ("auto", "binary") and asked.average_over is None
    has_cut = is_binary and not isinstance(asked.threshold, Frame)
    return metric.needs_counts_alone and is_plain and ("pred" in dtypes or has_cut)


def from_cells(asked: GroupMetric, dtypes: Mapping[str, pl.DataType]) -> pl.Expr:
    source = Source(pl.LazyFrame(schema=dtypes), asked.columns)
    evaluation = asked.evaluation(asked.read(source))
    rows, checks = evaluation.rows, evaluation.rows.checks
    if rows.count:
        checks = [check.within(is_counted(rows.count)) for check in checks]

    def checked(groups: pl.DataFrame) -> pl.Series:
        run_checks(checks, groups)
        _check_labels(asked, groups["cells"].explode().drop_nulls().struct.unnest(), rows)
        return groups["value"]

    tallied = _tallied(rows)
    groups = pl.struct(*check_results(checks), *(each.alias(n) for n, each in tallied.items()))
    valued = _with_value(pl.element().struct.with_fields(cells=_cells(tallied, rows)), evaluation)
    # Polars would not stream the sums if it saw `with_fields` on them, so that is within a List.
    return in_batches(pl.concat_list(groups).list.eval(valued).list.first(), checked)


def _tallied(rows: Rows) -> dict[str, pl.Expr]:
    """A group's `distinct` rows; or its `coded` cells, and its `rows` if those are not all.

    Labels are mostly 0 and 1, and then sums will do. They are far quicker, above all in windows.
    """
    [model], dtype = rows.models, rows.truth.dtype
    truth, pred = rows.truth.value, model.pred.value if model.pred else _selected(model)
    amounts = {"count": rows.amounts.get(COUNT), "weight": rows.amounts.get(WEIGHT)}
    if model.answered:  # A row without an answer still names a class.
        pred = pl.when(model.answered.value).then(pred).otherwise(truth)
        amounts["weight"] = model.answered.value * rows.amounts.get(WEIGHT, 1.0)
    given = {name: each.alias(name) for name, each in amounts.items() if each is not None}
    each_row = pl.struct(truth.alias("truth"), pred.alias("pred"), *given.values())
    is_used = [rows.is_complete] if rows.drops_missing else []
    each_row = pl.when(is_used).then(each_row) if is_used else each_row
    if is_text(dtype):
        return {"distinct": _listed(each_row.drop_nulls().value_counts(name="times"))}
    sides = [[each.eq_missing(code) for code in (0, 1)] for each in (truth, pred)]
    if not rows.needs_truth:  # A row without a label counts too, on either side.
        sides[0][0] |= rows.truth.is_missing
    dtypes = dtype, dtype if model.pred else pl.Boolean()
    coded = (
        pl.struct(
            label_literal(as_label(i, dtypes[0]), dtypes[0]).alias("truth"),
            label_literal(as_label(j, dtypes[1]), dtypes[1]).alias("pred"),
            *_sums(amounts, pl.all_horizontal(sides[0][i], sides[1][j], *is_used)),
        )
        for i, j in product((0, 1), repeat=2)
    )
    if dtype == pl.Boolean:
        return {"coded": pl.concat_list(coded)}
    is_coded = pl.any_horizontal(sides[0]) & pl.any_horizontal(sides[1])
    has_others = pl.all_horizontal(~is_coded, *is_used).sum() > 0
    return {"coded": pl.concat_list(coded), "rows": _listed(each_row.head(pl.len() * has_others))}


def _listed(values: pl.Expr) -> pl.Expr:
    """Without `first`, polars would build a Struct of this List group by group."""
    return values.implode().first()


def _cells(tallied: Mapping[str, pl.Expr], rows: Rows) -> pl.Expr:
    """From the fields of `_tallied`. From a score, `pred` is whether the row is selected."""
    found = _counted(pl.field("distinct"), rows) if "distinct" in tallied else pl.field("coded")
    if "rows" in tallied:
        has_rows = pl.field("rows").list.len() > 0
        # Work on a List is skipped where that is null.
        listed = pl.when(has_rows).then(pl.field("rows")).list.drop_nulls()
        distinct = listed.list.eval(pl.element().value_counts(name="times"))
        found = pl.when(has_rows).then(_counted(distinct, rows)).otherwise(found)
    return found.list.filter(pl.element().struct.field("count") > 0)


def _selected(model: Model) -> pl.Expr:
    return cast(Column, model.is_selected).expr


def _sums(amounts: dict[str, pl.Expr | None], is_in_cell: pl.Expr) -> Iterator[pl.Expr]:
    for name, each in amounts.items():
        total = is_in_cell.sum() if each is None else pl.when(is_in_cell).then(each).sum()
        yield total.cast(pl.Float64).alias(name)


def _counted(distinct: pl.Expr, rows: Rows) -> pl.Expr:
    row, times = pl.element().struct[0].struct, pl.element().struct[1].cast(pl.Float64)
    is_given = {"count": bool(rows.count), "weight": bool(rows.amounts or rows.models[0].answered)}
    totals = ((times * row.field(n) if is_given[n] else times).alias(n) for n in is_given)
    cells = distinct.list.eval(pl.struct(row.field("truth", "pred"), *totals))
    # In a fixed order, sums of fractions end in the same digit every time.
    return cells.list.sort() if rows.weight else cells


def _with_value(groups: pl.Expr, evaluation: Evaluation) -> pl.Expr:
    """A field at a time, as polars would work out a part anew wherever a formula repeats it."""
    rows, average, dtype = evaluation.rows, evaluation.average, evaluation.rows.truth.dtype
    is_coded = rows.labels and two_class_coding(rows.labels, dtype)
    has_positive = rows.positive is not None or dtype == pl.Boolean or is_coded or not rows.has_pred
    sums, cells = _Sums(), pl.field("cells")
    if average == "binary" or (average == "auto" and has_positive):
        value = _binary(evaluation, sums)
    elif average != "auto" or rows.labels:
        groups = groups.struct.with_fields(classes=_counts_of_classes(cells, rows))
        value = _averaged(evaluation, sums)
    else:
        labels = cells.list.eval(_TRUTH.append(_PRED).drop_nulls())
        labels = labels.list.unique() if is_text(dtype) else labels
        is_binary = pl.field("is_binary")
        groups = groups.struct.with_fields(is_binary=labels.list.agg(are_coded(dtype)))
        classes = _counts_of_classes(pl.when(~is_binary).then(cells), rows)
        groups = groups.struct.with_fields(classes=classes)
        binary, averaged = _binary(evaluation, sums), _averaged(evaluation, sums)
        value = pl.when(is_binary).then(binary).otherwise(averaged)
    return groups.struct.with_fields(sums.fields).struct.with_fields(value=value.fill_nan(None))


class _Sums:
    """The sums that a formula asks for, each of which is to become a field."""

    def __init__(self) -> None:
        self.fields: list[pl.Expr] = []

    def over(self, list_field: str, term: pl.Expr) -> pl.Expr:
        name = f"sum {len(self.fields)}"
        self.fields.append(pl.field(list_field).list.eval(term).list.sum().alias(name))
        return pl.field(name)


def _binary(evaluation: Evaluation, sums: _Sums) -> pl.Expr:
    rows, dtype = evaluation.rows, evaluation.rows.truth.dtype
    is_true = is_positive(_TRUTH, dtype, rows.positive).fill_null(False)
    is_said = is_positive(_PRED, dtype, rows.positive).fill_null(False) if rows.has_pred else _PRED
    sides = product((is_said, ~is_said), (is_true, ~is_true))
    counts = Counts(*(sums.over("cells", _WEIGHT * (said & true)) for said, true in sides))
    metric = cast(CountMetric, evaluation.metrics[0])
    value: pl.Expr = metric.value_from_counts(counts, evaluation.zero_division)
    if not may_be_misspelt(rows):
        return value
    is_meant = is_true | is_said if rows.has_pred else is_true
    return pl.when(sums.over("cells", is_meant) > 0).then(value)


def _counts_of_classes(cells: pl.Expr, rows: Rows) -> pl.Expr:
    """A List with each class's `label`, its four counts, and how many rows have `held` it."""
    field, label = pl.element().struct.field, pl.element().struct.field("label")
    of_truth, of_pred, is_wrong = two_sides(_TRUTH, _PRED, _WEIGHT)
    both = {"wrong": is_wrong * (_WEIGHT > 0)}
    of_truth["held"], summands = field("count"), [*COUNTS[:3], "held", "wrong"]
    sides = [dict.fromkeys(summands, 0 * _WEIGHT) | both | side for side in (of_truth, of_pred)]
    stacked = pl.struct(sides[0][name].append(sides[1][name]).alias(name) for name in sides[0])
    summed = pl.struct(label, field(*summands).sum().over(label))
    tn = true_negatives(_OF_CLASSES, field("wrong") if rows.weight else None)
    classes = cells.list.eval(stacked).list.eval(summed.filter(label.is_first_distinct()))
    return classes.list.eval(pl.element().struct.with_fields(tn=tn))


def _averaged(evaluation: Evaluation, sums: _Sums) -> pl.Expr:
    rows, over, field = evaluation.rows, evaluation.over, pl.element().struct.field
    listed = over or rows.labels
    how = Averaging(
        "macro" if evaluation.average == "auto" else evaluation.average,
        evaluation.zero_division,
        pl.lit(len(listed)) if listed else pl.field("classes").list.len().cast(pl.Int64),
        field("label").is_in(label_list(over, rows.truth.dtype)) if over else None,
        is_class=True if rows.labels else field("held") > 0,
    )
    metric = cast(CountMetric, evaluation.metrics[0])
    return cast(pl.Expr, metric.averaged(lambda term: sums.over("classes", term(_OF_CLASSES)), how))


def _check_labels(asked: GroupMetric, cells: pl.DataFrame, rows: Rows) -> None:
    """Those of all the groups at hand, as one frame. A small group alone may look odd by chance."""
    said = pl.col("pred") if rows.has_pred else pl.col("pred").cast(pl.Float64).alias("score")
    asked = replace(
        asked,
        names={"count": "count"} | asked.names,
        shared=asked.shared._replace(score_of=None),
        threshold=None,
    )
    source = Source(cells.select("truth", said, "count"))
    checked_cells(asked.evaluation(asked.read(source)).rows)
