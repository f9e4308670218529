"""A report's findings as data, and when it may state one, given how many things it looked at."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import polars as pl

from polars_clfeval._stats.intervals.bounds import critical_value, holm

# The most important first.
Kind: TypeAlias = Literal[
    "reversed",
    "missing labels",
    "gap",
    "change",
    "winner",
    "value",
    "refusals",
    "errors",
    "weak class",
    "weak segment",
    "weak slice",
    "miscalibration",
    "segment winner",
    "drift",
    "all clear",
    "few cases",
]
# Over time, and among segments, slices, classes and bins, a report searches for faults. The
# searches share one level between them, so that a sound model seldom raises any alarm.
N_SEARCHES = 5


@dataclass(frozen=True)
class Finding:
    kind: Kind
    # The model, segment, class, column or period that it is about.
    subject: str
    text: str
    # 1 for higher or better, -1 for lower or worse, and 0 where nothing is sure.
    direction: int = 0
    size: float = 0.0


def by_importance(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Kind).index(finding.kind))


def search_alpha(level: float) -> float:
    return (1 - level) / N_SEARCHES


def surely_differs(value: pl.Expr, other: pl.Expr, n_looks: int, level: float) -> pl.Expr:
    """Whether `other` lies outside `low` to `high`, stretched for a search of so many looks."""
    alpha = search_alpha(level) / max(n_looks, 1)
    stretch = float(critical_value(1 - alpha / 2) / critical_value((1 + level) / 2))
    low, high = (value + stretch * (pl.col(bound) - value) for bound in ("low", "high"))
    return ((other < low) | (other > high)).fill_null(False)


def as_one_family(compared: pl.DataFrame, alpha: float, n_unseen: int = 0) -> pl.DataFrame:
    """Results of `compare` with `p_adjusted` over all rows, and verdicts that follow it."""
    adjusted = holm(pl.col("p_value"), n_unseen=n_unseen)
    is_unsure = pl.col("verdict").is_in(["better", "worse"]) & (pl.col("p_adjusted") >= alpha)
    return compared.with_columns(p_adjusted=adjusted).with_columns(
        verdict=pl.when(is_unsure).then(pl.lit("inconclusive")).otherwise("verdict")
    )
