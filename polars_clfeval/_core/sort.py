"""One model's entries in order of descending score."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from polars_clfeval._core.cells import filtered
from polars_clfeval._read.columns import WEIGHT
from polars_clfeval._read.scores import IS_POSITIVE, SCORE

# Score and side may be packed into one KEY, within a run of scores of one SIGN.
KEY, SIGN = "score and truth", "sign"


@dataclass(frozen=True)
class Entries:
    """A row of `frame` per entry, with its SCORE and whether it IS_POSITIVE."""

    frame: pl.LazyFrame
    # The columns that tell the curves apart.
    groups: list[str]
    # What an entry adds to its count, unless that is 1.
    weight: pl.Expr | None

    @property
    def ranked_columns(self) -> list[str]:
        return [KEY] if self.weight is None else [SCORE, IS_POSITIVE, WEIGHT]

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
        """With SCORE and IS_POSITIVE again."""
        if self.weight is not None:
            return ranked
        score = (pl.col(KEY) // 2).reinterpret(dtype=pl.Float64) * sign
        return ranked.with_columns(score.alias(SCORE), ((pl.col(KEY) & 1) == 1).alias(IS_POSITIVE))

    def _runs(self) -> Iterator[tuple[int, pl.LazyFrame]]:
        """Sorted runs, each with its sign, that together descend. Groups hold theirs in Lists."""
        groups, keys = self.groups, {name: pl.col(name) for name in self.groups}
        score, is_positive = pl.col(SCORE), pl.col(IS_POSITIVE)
        if self.weight is not None:
            values = {SCORE: score, IS_POSITIVE: is_positive, WEIGHT: self.weight}
            is_used = score.is_not_null() & (self.weight > 0)  # Weight 0 is in no curve.
            run = filtered(self.frame, is_used, **keys, **values).sort(SCORE, descending=True)
            yield 1, run.group_by(groups).agg(pl.all()) if groups else run
            return
        # One integer sorts several times as fast as two columns. The bits of a magnitude are in
        # its order, and without the sign they leave room for the side.
        key = score.abs().reinterpret(dtype=pl.UInt64) * 2 + is_positive.cast(pl.UInt64)
        for sign, has_sign in ((1, score >= 0), (-1, score < 0)):
            run = filtered(self.frame, has_sign, **keys, **{KEY: key})
            if groups:
                lists = run.group_by(groups).agg(KEY)
                yield sign, lists.with_columns(pl.col(KEY).list.sort(descending=sign > 0))
            else:
                yield sign, run.sort(KEY, descending=sign > 0)
