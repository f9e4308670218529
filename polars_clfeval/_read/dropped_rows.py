"""The rows that `missing="drop"` leaves out: whether labels go with them, or they are unusual."""

from collections.abc import Iterator
from statistics import NormalDist

import polars as pl

from polars_clfeval._errors import WARNING_ALPHA, DataError, several_rows
from polars_clfeval._read.checks import Measure
from polars_clfeval._read.columns import COUNT, ROWS, Column, as_list, element_dtype, has_gap
from polars_clfeval._read.rows import Rows

# The warning is for more than this share of the rows, and a gap of this many standard deviations.
MANY_ROWS, NOTABLE_GAP = 0.2, 0.1
COMMONEST_PREDICTIONS = 10


def check_dropped_rows(data: pl.DataFrame, rows: Rows) -> None:
    """`data` is all rows as `Rows.plan` gives them, or all cells."""
    if rows.is_multilabel:
        _check_no_label_lost(data, rows.truth)
    rows.warn_once("unlabelled", _unlike_the_labelled(data, rows))


def size_in(data: pl.DataFrame) -> pl.Expr:
    """How many of the caller's rows each row or cell stands for."""
    names = [name for name in (COUNT, ROWS) if name in data.columns]
    return pl.col(names[0]) if names else pl.repeat(1.0, pl.len())


def _check_no_label_lost(data: pl.DataFrame, truth: Column) -> None:
    dtype = data[truth.role].dtype
    is_known = ~has_gap(pl.element(), element_dtype(dtype))
    is_partly_known = truth.is_gap & as_list(truth.value, dtype).list.eval(is_known).list.any()
    if n := int(data.select(size_in(data).filter(is_partly_known).sum()).item()):
        raise DataError(
            f"{truth} has an unknown label beside known ones in {several_rows(n)}, and "
            "missing='drop' would leave those rows out for every label. Unpivot to a row per "
            "case and label, and pass the label in `by`; or filter those rows out yourself."
        )


def score_sums(rows: Rows) -> list[Measure]:
    """What cells must add up, so that their scores can be compared too."""
    if not (rows.uses_scores and _may_warn(rows)):
        return []
    size = rows.amounts.get(COUNT, pl.lit(1, pl.Float64))
    return [
        Measure(f"{name}, power {power}", term)
        for name, score in _scores(rows).items()
        for power, term in enumerate(_powers(score, size))
    ]


def _unlike_the_labelled(data: pl.DataFrame, rows: Rows) -> Iterator[str]:
    if not _may_warn(rows):
        return
    size = size_in(data)
    is_unlabelled = rows.truth.is_gap
    share = data.select(size.filter(is_unlabelled).sum() / size.sum()).item()
    if not MANY_ROWS < share < 1:
        return
    variables = [_powers(each, size) for each in _predicted_classes(data, rows, size)]
    for name, score in _scores(rows).items():
        if ROWS not in data.columns:
            variables.append(_powers(score, size))
        elif score_sums(rows):
            variables.append([pl.col(f"{name}, power {power}") for power in range(3)])
    z = -NormalDist().inv_cdf(WARNING_ALPHA / 2 / max(len(variables), 1))
    if any(_differs(data, rows, sums, z) for sums in variables):
        yield (
            f"missing='drop' leaves out {share:.0%} of the rows for a null {rows.truth.name!r}, "
            "and their predictions or scores differ from the others'. So the result is for the "
            "labelled rows alone, and may be far off for all. Pass as `proxy` what decided "
            "which rows were labelled. Or pass `weight`: one over each row's chance of being "
            "labelled, or pl.lit(1) if the labelled rows are what you mean."
        )


def _may_warn(rows: Rows) -> bool:
    return rows.drops_missing and rows.needs_truth and rows.weight is None


def _scores(rows: Rows) -> dict[str, pl.Expr]:
    """A number or two for each model. They are drawn in, so that outliers do not decide."""
    found = {}
    for number, scores in enumerate(rows.scores):
        if scores.is_single:
            found[f"score of model {number}"] = scores.columns[0].value.cast(pl.Float64)
        else:
            found[f"last score of model {number}"] = scores.as_list().list.last()
            found[f"highest score of model {number}"] = scores.as_list().list.max()
    return {name: each.fill_nan(None).clip(-1e100, 1e100).arcsinh() for name, each in found.items()}


def _predicted_classes(data: pl.DataFrame, rows: Rows, size: pl.Expr) -> Iterator[pl.Expr]:
    """Whether a row is predicted as each of the commonest classes."""
    made = ((m.predicted_label, m.is_selected, *m.reached[:1]) for m in rows.models)
    for name in (c.role for each in made for c in each if c and not data[c.role].dtype.is_nested()):
        sizes = data.group_by(name).agg(size=size.sum()).drop_nulls()
        sizes = sizes.sort("size", name, descending=True)
        for place in range(min(len(sizes), COMMONEST_PREDICTIONS)):
            yield (pl.col(name) == pl.lit(sizes[name][place : place + 1]).first()).cast(pl.Float64)


def _powers(values: pl.Expr, size: pl.Expr) -> list[pl.Expr]:
    """The terms of a count, a sum and a sum of squares."""
    return [values.is_not_null() * size, values * size, values**2 * size]


def _differs(data: pl.DataFrame, rows: Rows, terms: list[pl.Expr], z: float) -> bool:
    """Mantel's (1963) test that the unlabelled rows have the mean of their segments."""
    n, total, squares = map(pl.col, names := ("n", "total", "squares"))
    is_unlabelled = pl.col("is unlabelled")
    sums = data.select(
        *(key.value for key in rows.by),
        rows.truth.is_gap.alias("is unlabelled"),
        **dict(zip(names, terms, strict=True)),
    )
    segments = sums.group_by(rows.segment_keys or pl.lit(0)).agg(
        pl.col(names).sum(),
        own_n=n.filter(is_unlabelled).sum(),
        own_total=total.filter(is_unlabelled).sum(),
    )
    own_n = pl.col("own_n")
    information = own_n * (n - own_n) / n
    sums = segments.filter(n > 1).select(
        gap=pl.col("own_total") - own_n * total / n,
        variance=information * (squares - total**2 / n) / (n - 1),
        in_all=information,
    )
    gap, variance, in_all = sums.sum().row(0)
    is_varied = variance > 1e-12 * in_all
    return bool(is_varied and gap**2 > max(z**2, NOTABLE_GAP**2 * in_all) * variance)
