"""How a class's weights compare with those of the other rows at the same score.

That tells sampling designs apart. Where rows were picked by their score, the ratio is 1. Where
one negative in 200 was kept, it is 1/200.
"""

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._numbers import Array

WEIGHT_RATIO = "weight ratio"


def with_weight_ratio(
    ranked: pl.LazyFrame,
    score: pl.Expr,
    is_positive: pl.Expr,
    weight: pl.Expr,
    copies: pl.Expr,
    curve: str | None,
) -> pl.LazyFrame:
    """Give each row its curve's WEIGHT_RATIO. Rows stand in order of `curve` and score.

    That is the geometric mean of how far each positive's weight lies from the nearest negatives'.
    It is null where the scores of the two sides do not overlap.
    """

    def in_curve(values: pl.Expr) -> pl.Expr:
        return values.over(curve) if curve else values

    log_weight, lightest, heaviest = map(pl.col, ("log weight", "lightest", "heaviest"))
    starts_tie = (score != score.shift()).fill_null(True)
    ranked = ranked.with_columns(weight.log().alias("log weight"), tie=starts_tie.cum_sum())
    of_negatives = pl.when(~is_positive).then(log_weight)
    ranked = ranked.with_columns(
        lightest=of_negatives.min().over("tie"), heaviest=of_negatives.max().over("tie")
    )
    # The nearest ties above and below that hold a negative. A row's own tie may be both.
    above, below = in_curve(lightest.forward_fill()), in_curve(lightest.backward_fill())
    ranked = ranked.with_columns(
        counted=pl.when(is_positive, above.is_not_null(), below.is_not_null()).then(copies),
        lightest=pl.min_horizontal(above, below),
        heaviest=pl.max_horizontal(
            in_curve(heaviest.forward_fill()), in_curve(heaviest.backward_fill())
        ),
    )
    # At the edge of a stratum the negatives' weights differ. One within their range shows no gap.
    gap, counted = log_weight - log_weight.clip(lightest, heaviest), pl.col("counted")
    ratio = in_curve((gap * counted).sum() / counted.sum()).exp().fill_nan(None)
    ranked = ranked.with_columns(ratio.alias(WEIGHT_RATIO))
    return ranked.drop("log weight", "tie", "lightest", "heaviest", "counted")


def weight_ratio(obs: Observations, label: int) -> Array:
    """The same from arrays, with a value per segment and NaN for null."""

    def find() -> Array:
        if not len(obs):
            return np.full(obs.n_segments, np.nan)
        ranked = ranking(obs, label)
        columns = {
            "score": ranked.score,
            "is_positive": ranked.is_positive,
            "weight": ranked.in_order(np.asarray(obs.weight)),
            "copies": 1.0 if obs.count is None else ranked.in_order(obs.count),
        }
        rows = pl.LazyFrame(columns | {"segment": ranked.segments.numbers()})
        # An opening holds no row. As nulls it keeps two segments' ties apart.
        rows = rows.with_columns(pl.when(pl.col("weight") > 0).then(pl.col(*columns)))
        score, is_positive, weight, copies = map(pl.col, columns)
        curve = "segment" if obs.n_segments > 1 else None
        found = with_weight_ratio(rows, score, is_positive, weight, copies, curve)
        ratios = found.select(WEIGHT_RATIO).collect(engine="in-memory").to_series()
        return ratios.gather(ranked.segments.first).to_numpy()

    return obs.layouts.get_or(("weight ratio", label), find)
