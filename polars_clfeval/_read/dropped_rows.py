"""Whether the rows that `missing="drop"` leaves out for a null truth are like the others."""

from collections.abc import Iterator
from statistics import NormalDist

import polars as pl

from polars_clfeval._errors import WARNING_ALPHA
from polars_clfeval._read.predictions import prediction_name
from polars_clfeval._read.rows import COUNT, ROWS, Request, RowRequest

# The warning is for more than this share of the rows, and a gap of this many standard deviations.
MANY_ROWS, NOTABLE_GAP = 0.2, 0.1
COMMONEST_PREDICTIONS = 10


def score_sums(request: RowRequest) -> dict[str, pl.Expr]:
    """What cells must add up, so that their scores can be compared too."""
    if not (isinstance(request, Request) and request.needs.reads_scores and _may_warn(request)):
        return {}
    size = request.amounts.get(COUNT, pl.lit(1, pl.Float64))
    return {
        f"{name}, power {power}": term
        for name, score in _scores(request).items()
        for power, term in enumerate(_powers(score, size))
    }


def unlike_the_labelled(data: pl.DataFrame, request: Request) -> Iterator[str]:
    """`data` is all rows, with their `amounts` and predictions, or all cells."""
    if not _may_warn(request):
        return
    size = next(
        (pl.col(name) for name in (COUNT, ROWS) if name in data.columns), pl.repeat(1.0, pl.len())
    )
    is_unlabelled = request.truth.is_missing
    share = data.select(size.filter(is_unlabelled).sum() / size.sum()).item()
    if not MANY_ROWS < share < 1:
        return
    variables = [_powers(each, size) for each in _predicted_classes(data, request, size)]
    for name, score in _scores(request).items():
        if ROWS not in data.columns:
            variables.append(_powers(score, size))
        elif score_sums(request):
            variables.append([pl.col(f"{name}, power {power}") for power in range(3)])
    z = -NormalDist().inv_cdf(WARNING_ALPHA / 2 / max(len(variables), 1))
    if any(_differs(data, request, sums, z) for sums in variables):
        yield (
            f"missing='drop' leaves out {share:.0%} of the rows for a null {request.truth.name!r}, "
            "and their predictions or scores differ from the others'. So the result is for the "
            "labelled rows alone, and may be far off for all. Pass as `proxy` what decided "
            "which rows were labelled. Or pass `weight`: one over each row's chance of being "
            "labelled, or pl.lit(1) if the labelled rows are what you mean."
        )


def _may_warn(request: Request) -> bool:
    return request.drops_missing and request.needs.truth and request.weight is None


def _scores(request: Request) -> dict[str, pl.Expr]:
    """A number or two for each model. They are drawn in, so that outliers do not decide."""
    found = {}
    for number, scores in enumerate(request.scores):
        if scores.is_single:
            found[f"score of model {number}"] = scores.columns[0].value.cast(pl.Float64)
        else:
            found[f"last score of model {number}"] = scores.as_list().list.last()
            found[f"highest score of model {number}"] = scores.as_list().list.max()
    return {name: each.fill_nan(None).clip(-1e100, 1e100).arcsinh() for name, each in found.items()}


def _predicted_classes(data: pl.DataFrame, request: Request, size: pl.Expr) -> Iterator[pl.Expr]:
    """Whether a row is predicted as each of the commonest classes."""
    names = [model.pred.role for model in request.models if model.pred]
    names += [prediction_name(number, 0) for number in range(len(request.models))]
    for name in (
        name for name in names if name in data.columns and not data[name].dtype.is_nested()
    ):
        sizes = (
            data.group_by(name)
            .agg(size=size.sum())
            .drop_nulls()
            .sort("size", name, descending=True)
        )
        for place in range(min(len(sizes), COMMONEST_PREDICTIONS)):
            yield (pl.col(name) == pl.lit(sizes[name][place : place + 1]).first()).cast(pl.Float64)


def _powers(values: pl.Expr, size: pl.Expr) -> list[pl.Expr]:
    """The terms of a count, a sum and a sum of squares."""
    return [values.is_not_null() * size, values * size, values**2 * size]


def _differs(data: pl.DataFrame, request: Request, terms: list[pl.Expr], z: float) -> bool:
    """Mantel's (1963) test that the unlabelled rows have the mean of their segments."""
    n, total, squares = map(pl.col, names := ("n", "total", "squares"))
    is_unlabelled = pl.col("is unlabelled")
    rows = data.select(
        *(key.value for key in request.by),
        request.truth.is_missing.alias("is unlabelled"),
        **dict(zip(names, terms, strict=True)),
    )
    segments = rows.group_by([key.role for key in request.by] or pl.lit(0)).agg(
        pl.col(names).sum(),
        own_n=n.filter(is_unlabelled).sum(),
        own_total=total.filter(is_unlabelled).sum(),
    )
    own_n = pl.col("own_n")
    information = own_n * (n - own_n) / n
    gap, variance, in_all = (
        segments.filter(n > 1)
        .select(
            gap=(pl.col("own_total") - own_n * total / n).sum(),
            variance=(information * (squares - total**2 / n) / (n - 1)).sum(),
            in_all=information.sum(),
        )
        .row(0)
    )
    is_varied = variance > 1e-12 * in_all
    return bool(is_varied and gap**2 > max(z**2, NOTABLE_GAP**2 * in_all) * variance)
