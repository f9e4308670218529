"""The normal form of the rows, as a plan: which ones count, how much, and what they are called."""

import polars as pl

from polars_clfeval._inputs.calls import calls, may_call_unsaved, with_cuts
from polars_clfeval._inputs.checks import is_complete
from polars_clfeval._inputs.columns import FrameT
from polars_clfeval._inputs.named_scores import NamedScores
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._inputs.thresholds import ThresholdTable

# Once rows are merged: how many were, their summed `count`, and their summed weight times count.
ROWS, COUNT, MASS = "rows", "summed count", "summed weight"
COMPLETE = "complete"


def is_counted(request: Request) -> pl.Expr:
    """A row counted zero times is not there, so nothing about it matters."""
    return request.count.value.cast(pl.Float64).ne_missing(0.0) if request.count else pl.lit(True)


def without_uncounted(rows: FrameT, request: Request) -> FrameT:
    return rows.filter(is_counted(request)) if request.count else rows


def amounts(request: Request) -> dict[str, pl.Expr]:
    """A row's COUNT and MASS, where they are not 1. One that lacks its count drops as one row."""
    found = {}
    if request.count:
        found[COUNT] = found[MASS] = request.count.value.cast(pl.Float64).fill_nan(1).fill_null(1)
    if request.weight:
        weight = request.weight.value.cast(pl.Float64)
        found[MASS] = weight * found[COUNT] if request.count else weight
    return found


def traits(request: Request) -> dict[str, pl.Expr]:
    """All that the reading of classes needs to know of a row, besides its labels."""
    found = {COMPLETE: is_complete(request)} if request.drops_missing else {}
    for model, each in enumerate(request.models):
        found |= {} if each.answered is None else {answered(model): each.answered}
    for model, scores in enumerate(request.scores):
        if scores.shape is not None:
            found[shape_of(scores)] = scores.shape
        if request.calls_scores:
            found |= calls(request, model)
        if request.calls_scores and isinstance(scores, NamedScores) and not request.calls_highest:
            found[calls_unsaved(model)] = may_call_unsaved(request, model)
    return found


def answered(model: int) -> str:
    """The trait that tells whether a model answered."""
    return f"answered {model}"


def calls_unsaved(model: int) -> str:
    """The trait that tells whether a model's calls hinge on scores that were not saved."""
    return f"calls unsaved {model}"


def shape_of(scores: Scores) -> str:
    """The trait of a List of scores that tells their classes."""
    return f"{scores.columns[0].slot} shape"


def with_thresholds(rows: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    table = request.threshold
    return with_cuts(rows, table, request) if isinstance(table, ThresholdTable) else rows
