"""When a report may say that something is so, given how many things it looked at."""

import polars as pl

from polars_clfeval._inference.bounds import critical_value, holm


def surely_differs(value: pl.Expr, other: pl.Expr, n_looks: int, level: float) -> pl.Expr:
    """Whether `other` lies outside `low` to `high`, stretched by Bonferroni for so many looks."""
    alpha = (1 - level) / 2
    stretch = float(critical_value(1 - alpha / max(n_looks, 1)) / critical_value(1 - alpha))
    low, high = (value + stretch * (pl.col(bound) - value) for bound in ("low", "high"))
    return ((other < low) | (other > high)).fill_null(False)


def as_one_family(compared: pl.DataFrame, level: float, n_unseen: int = 0) -> pl.DataFrame:
    """Results of `compare` with `p_adjusted` over all rows, and verdicts that follow it."""
    adjusted = holm(pl.col("p_value"), n_unseen=n_unseen)
    is_sure = pl.col("p_adjusted") < 1 - level
    return compared.with_columns(p_adjusted=adjusted).with_columns(
        pl.when(is_sure).then("verdict").otherwise(pl.lit("inconclusive"))
    )
