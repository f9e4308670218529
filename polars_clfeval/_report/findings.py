"""A report's findings as data, and when it may state one, given how many things it looked at."""

from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Any, Literal, TypeAlias, TypeVar, get_args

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
FEW_SUBJECTS = 3
# A difference of under this part of the value is not worth a sentence, however sure.
NOTABLE = 0.01

T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """A row of `Report.findings`, whose docstring has the meaning of each field."""

    kind: Kind
    text: str
    _: KW_ONLY
    model: str | None = None
    metric: str | None = None
    subject: str | None = None
    direction: int = 0
    size: float = 0.0
    start: date | None = None
    end: date | None = None


def as_frame(findings: list[Finding], names_models: bool, time: pl.DataType) -> pl.DataFrame:
    """The most important first."""
    ordered = sorted(findings, key=_rank)
    texts = dict.fromkeys(["kind", "model", "metric", "subject"], pl.String())
    schema: dict[str, Any] = texts | {"direction": pl.Int64(), "size": pl.Float64()}
    schema |= {"start": time, "end": time, "text": pl.String()}
    frame = pl.DataFrame({name: [getattr(f, name) for f in ordered] for name in schema}, schema)
    return frame.with_columns(pl.when(names_models).then("model"))


def _rank(finding: Finding) -> tuple[int, bool]:
    is_unsure_gap = finding.kind == "gap" and not finding.direction
    return get_args(Kind).index(finding.kind), is_unsure_gap


def singly_or_together(alike: list[T]) -> list[list[T]]:
    """A few subjects of one fault get a finding each. More share one, so the list stays short."""
    return [[each] for each in alike] if len(alike) <= FEW_SUBJECTS else [alike]


def search_alpha(level: float) -> float:
    return (1 - level) / N_SEARCHES


def surely_differs(value: pl.Expr, other: pl.Expr, n_looks: int, level: float) -> pl.Expr:
    """Whether `other` lies outside `low` to `high`, stretched for a search of so many looks."""
    alpha = search_alpha(level) / max(n_looks, 1)
    stretch = float(critical_value(1 - alpha / 2) / critical_value((1 + level) / 2))
    low, high = (value + stretch * (pl.col(bound) - value) for bound in ("low", "high"))
    return ((other < low) | (other > high)).fill_null(False)


def as_one_family(compared: pl.DataFrame, alpha: float, n_unseen: int) -> pl.DataFrame:
    """Results of `compare` with `p_adjusted` over all rows, and verdicts that follow it."""
    adjusted = holm(pl.col("p_value"), n_unseen=n_unseen)
    is_unsure = pl.col("verdict").is_in(["better", "worse"]) & (pl.col("p_adjusted") >= alpha)
    return compared.with_columns(p_adjusted=adjusted).with_columns(
        verdict=pl.when(is_unsure).then(pl.lit("inconclusive")).otherwise("verdict")
    )
