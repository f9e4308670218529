"""Where a row's labels stand among a model's class scores."""

from dataclasses import replace

import polars as pl

from polars_clfeval._inputs import layouts
from polars_clfeval._inputs.columns import Column, is_text
from polars_clfeval._inputs.label_sets import LabelSet
from polars_clfeval._inputs.labels import as_number, comparable
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.scores import Scores


def positions(labels: Column, scores: Scores, request: Request) -> pl.Expr:
    """One position, or for several labels a List. The checks refuse a label that has none."""
    as_text = is_text(request.truth.dtype)
    if isinstance(labels, LabelSet) and scores.names:
        keys = labels.each(lambda one: layouts.sort_key(one.value, one.dtype, as_text))
        return layouts.positions_among(scores.names.value, keys, as_text)
    if isinstance(labels, LabelSet):
        return labels.each(lambda one: _position(one, scores, request))
    if scores.names:
        key = layouts.sort_key(labels.value, labels.dtype, as_text)
        return layouts.position_among(scores.names.value, key, as_text)
    if scores.may_be_single:  # A List of one score holds it at position 1.
        as_single = 2 * request.is_positive(labels).cast(pl.Int32) - 1
        return (
            pl.when(scores.is_single_here)
            .then(as_single)
            .otherwise(_position(labels, scores, request))
        )
    return _position(labels, scores, request)


def _position(label: Column, scores: Scores, request: Request) -> pl.Expr:
    if scores.is_single:
        return request.is_positive(label).cast(pl.Int32) - 1
    if scores.labels is None:
        return as_number(label.value, label.dtype).cast(pl.Int32, strict=False)
    truth = request.truth
    given = replace(truth, value=pl.lit(pl.Series(scores.labels)))
    known = pl.select(comparable(given, truth)).to_series()
    return comparable(label, truth).replace_strict(
        known, range(len(known)), default=None, return_dtype=pl.Int32
    )
