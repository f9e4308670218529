"""A model's rows as entries, one for each curve that a row is in, and their sort by score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_clfeval._compat import EXPLODE, READS_BITS
from polars_clfeval._engine.grid import Grid
from polars_clfeval._inputs.columns import is_text
from polars_clfeval._inputs.labels import as_number
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import MASS, amounts, is_positive
from polars_clfeval._inputs.scores import Scores

# POSITION is that of the entry's class among the class scores.
SCORE, POSITIVE, POSITION = "threshold", "is positive", "position"
# Score and side may be packed into one KEY, within a run of scores of one SIGN.
KEY, SIGN = "key", "sign"


@dataclass(frozen=True)
class Entries:
    """A row of `frame` per entry. Its columns `groups` tell the curves apart."""

    frame: pl.LazyFrame
    groups: list[str]
    score: pl.Expr
    is_positive: pl.Expr
    mass: pl.Expr | None

    @classmethod
    def of(cls, rows: pl.LazyFrame, scores: Scores, request: Request, pooled: bool) -> "Entries":
        groups, mass = [key.slot for key in request.by], amounts(request).get(MASS)
        if scores.is_single:
            score = scores.columns[0].value.cast(pl.Float64)
            return cls(rows, groups, score, is_positive(request.truth, request), mass)
        rows = rows.with_columns(scores.as_list().alias(SCORE), own=_true_position(scores, request))
        # The checks refuse a null or empty list, which must not trip the plan before they do.
        length = pl.col(SCORE).list.len()
        rows = rows.with_columns(pl.when(length > 0).then(SCORE).otherwise([None]))
        rows = rows.with_columns(pl.int_ranges(length, dtype=pl.Int32).alias(POSITION))
        long, groups = rows.explode(SCORE, POSITION, **EXPLODE), groups + [POSITION] * (not pooled)
        return cls(long, groups, pl.col(SCORE), pl.col(POSITION) == pl.col("own"), mass)

    def merged(self, grid: Grid) -> "Entries":
        """An entry per bin and side. Any score of a bin reaches the thresholds that all do."""
        mass = pl.len().cast(pl.Float64) if self.mass is None else self.mass.sum()
        bins = self.frame.group_by(
            *self.groups, self.is_positive.alias(POSITIVE), bin=grid.bin(self.score)
        )
        summed = bins.agg(self.score.first().alias(SCORE), mass.alias(MASS))
        return Entries(summed, self.groups, pl.col(SCORE), pl.col(POSITIVE), pl.col(MASS))

    @property
    def is_packed(self) -> bool:
        return READS_BITS and self.mass is None

    @property
    def ranked_columns(self) -> list[str]:
        return [KEY] if self.is_packed else [SCORE, POSITIVE, *[MASS] * (self.mass is not None)]

    def descending(self) -> pl.LazyFrame:
        """The entries of a lone curve."""
        return pl.concat(self.unpacked(run, pl.lit(sign)) for sign, run in self._runs())

    def in_lists(self) -> pl.LazyFrame:
        """A row per curve and SIGN, with its `ranked_columns` as Lists."""
        runs = []
        for sign, run in self._runs():
            lists = run if self.groups else run.select(pl.all().implode())
            runs.append(lists.with_columns(pl.lit(sign, pl.Int8).alias(SIGN)))
        return pl.concat(runs)

    def unpacked(self, ranked: pl.LazyFrame, sign: pl.Expr) -> pl.LazyFrame:
        """With SCORE and POSITIVE."""
        if not self.is_packed:
            return ranked
        score = (pl.col(KEY) // 2).reinterpret(dtype=pl.Float64) * sign
        return ranked.with_columns(score.alias(SCORE), ((pl.col(KEY) & 1) == 1).alias(POSITIVE))

    def _runs(self) -> Iterator[tuple[int, pl.LazyFrame]]:
        """Sorted runs, each with its sign, that together descend. Groups hold theirs in Lists."""
        groups = self.groups
        if not self.is_packed:
            values = zip(
                self.ranked_columns, (self.score, self.is_positive, self.mass), strict=False
            )
            # A row of weight 0 is in no curve.
            is_used = self.score.is_not_null() if self.mass is None else self.mass > 0
            run = self._where(is_used, dict(values)).sort(SCORE, descending=True)
            yield 1, run.group_by(groups).agg(pl.all()) if groups else run
            return
        # One integer sorts several times as fast as two columns. The bits of a magnitude are in
        # its order, and without the sign they leave room for the side.
        key = self.score.abs().reinterpret(dtype=pl.UInt64) * 2 + self.is_positive.cast(pl.UInt64)
        for sign, has_sign in ((1, self.score >= 0), (-1, self.score < 0)):
            keys = self._where(has_sign, {KEY: key})
            if groups:
                lists = keys.group_by(groups).agg(KEY)
                yield sign, lists.with_columns(pl.col(KEY).list.sort(descending=sign > 0))
            else:
                yield sign, keys.sort(KEY, descending=sign > 0)

    def _where(self, condition: pl.Expr, values: dict[str, Any]) -> pl.LazyFrame:
        """A frame's own filter would be pushed into the scan, and each branch would scan anew."""
        values = {name: pl.col(name) for name in self.groups} | values
        return self.frame.select(v.filter(condition).alias(name) for name, v in values.items())


def _true_position(scores: Scores, request: Request) -> pl.Expr:
    truth = request.truth
    if scores.labels is None:
        return as_number(truth.value, truth.dtype)
    dtype = pl.String if is_text(truth.dtype) or truth.dtype == pl.Null else pl.Int128
    labels, positions = pl.Series(scores.labels).cast(dtype), range(len(scores.labels))
    comparable = truth.value.cast(dtype, strict=False)
    return comparable.replace_strict(labels, positions, default=None, return_dtype=pl.Int32)
