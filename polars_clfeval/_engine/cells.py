"""The streaming step before counts: merge the rows that no count and no check can tell apart.

Each group keeps its first row's values, so the result is read by the same code as rows are.
"""

import polars as pl

from polars_clfeval._inputs.columns import Column, is_text
from polars_clfeval._inputs.numbers import EXACT_INTEGERS, is_missing
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._inputs.thresholds import ThresholdTable, threshold_columns

# The rows merged, their summed `count`, and their summed weight times count.
ROWS, COUNT, MASS = "rows", "count", "mass"


def can_collapse(request: Request) -> bool:
    if isinstance(request.threshold, ThresholdTable):
        return all(scores.is_single for scores in request.scores)
    return request.threshold is None or not any(scores.is_packed for scores in request.scores)


def collapse(rows: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    threshold = request.threshold
    labels = [request.truth, *(model.pred for model in request.models if model.pred)]
    kept = [*request.by, *(c for c in labels if not c.dtype.is_float())]
    kept += [request.cluster] if request.cluster else []
    # Scores mistaken for labels must not make a group each before they are refused.
    states = [
        pl.when(_value(c) != _value(c).floor()).then(0.5).otherwise(_value(c))
        for c in labels
        if c.dtype.is_float()
    ]
    states += [_amount_state(c) for c in (request.weight, request.count) if c]
    cuts = [pl.lit(threshold if isinstance(threshold, float) else 0.5)]
    if isinstance(threshold, Column):
        cuts = [_value(threshold).cast(pl.Float64)]
        states.append(is_missing(_value(threshold), threshold.dtype))
    elif isinstance(threshold, ThresholdTable):
        kept += threshold_columns(threshold)
        rows = _with_cuts(rows, threshold)
        cuts = [pl.col("cuts").list.get(i, null_on_oob=True) for i in range(len(request.models))]
        # Where the frame holds more thresholds than that, the score itself must be the key.
        too_many = pl.col("cuts").list.len() > len(cuts)
        states += [pl.when(too_many).then(_value(s.columns[0])) for s in request.scores]
    for scores in request.scores:
        states += _score_states(scores, cuts, is_cut=threshold is not None)

    count = _value(request.count).cast(pl.Float64) if request.count else None
    sums = {ROWS: pl.len().cast(pl.Float64)}
    sums[COUNT] = sums[ROWS] if count is None else count.sum()
    if request.weight:
        weight = _value(request.weight).cast(pl.Float64)
        sums[MASS] = (weight if count is None else weight * count).sum()
    keys = dict.fromkeys(column.slot for column in kept)
    firsts = [_value(column).first() for column in request.columns if column.slot not in keys]
    named_states = (state.alias(f"state {i}") for i, state in enumerate(states))
    return rows.group_by(*keys, *named_states).agg(*firsts, **sums)


def _value(column: Column) -> pl.Expr:
    return pl.col(column.slot)


def _with_cuts(rows: pl.LazyFrame, table: ThresholdTable) -> pl.LazyFrame:
    """Give each row the list of the thresholds that might apply to it."""
    cuts = pl.col("threshold").unique()
    if not table.keys:
        return rows.join(table.rows.select(cuts=cuts.implode()), how="cross")
    keys = [
        _value(key).cast(pl.String if is_text(key.dtype) else key.dtype, strict=False)
        for key in table.keys
    ]
    names = [f"key {i}" for i in range(len(keys))]
    named = [key.alias(name) for key, name in zip(keys, names, strict=True)]
    per_key = table.rows.group_by(named).agg(cuts=cuts)
    return rows.with_columns(named).join(per_key, on=names, how="left", nulls_equal=True)


def _state(*conditions: pl.Expr) -> pl.Expr:
    """The position of the first condition that holds, as one narrow key."""
    return pl.coalesce(pl.when(c).then(pl.lit(i, pl.Int32)) for i, c in enumerate(conditions))


def _amount_state(column: Column) -> pl.Expr:
    amount = _value(column).cast(pl.Float64)
    invalid = (amount < 0) | amount.is_infinite()
    if column.argument == "count":
        invalid |= amount != amount.floor()
    return _state(is_missing(amount, pl.Float64()), invalid, amount == 0)


def _score_states(scores: Scores, cuts: list[pl.Expr], is_cut: bool) -> list[pl.Expr]:
    columns = scores.columns
    faults = [is_missing(_value(column), column.dtype) for column in columns]
    if scores.is_packed:
        dtype = columns[0].dtype
        lists = _value(columns[0])
        lists = lists.arr.to_list() if isinstance(dtype, pl.Array) else lists
        if dtype.inner.is_integer():  # type: ignore[attr-defined]
            faults += [_is_inexact(lists.list.max()), _is_inexact(lists.list.min())]
        return [_state(*faults), lists.list.len(), lists.list.arg_max()]
    faults += [_is_inexact(_value(column)) for column in columns if column.dtype.is_integer()]
    widths = [c.dtype if c.dtype.is_float() else pl.Float64() for c in columns]
    floats = [_value(c).cast(width) for c, width in zip(columns, widths, strict=True)]
    calls = [
        score >= cut.cast(width, strict=False)
        for score, width in zip(floats, widths, strict=True)
        for cut in cuts
    ]
    if is_cut:
        return [_state(*faults), *calls]
    if scores.is_single:
        return [_state(*faults, ~floats[0].is_between(0, 1), *calls)]
    return [_state(*faults), pl.concat_arr(s.cast(pl.Float64) for s in floats).arr.arg_max()]


def _is_inexact(integer: pl.Expr) -> pl.Expr:
    return integer.cast(pl.Int128).abs() > EXACT_INTEGERS
