"""Entries in order of descending score. An entry is a row's score for one class."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from polars_clfeval._core.cells import filtered
from polars_clfeval._read.columns import WEIGHT
from polars_clfeval._read.scores import IS_POSITIVE, MODEL, POSITION, SCORE

# Unweighted entries are sorted as one integer KEY, which leaves no room for the score's SIGN. So
# they are sorted in two parts: those of sign 1, and those of sign -1.
KEY, SIGN = "score and truth", "sign"


@dataclass(frozen=True)
class Entries:
    """A row of `frame` per entry, with its SCORE and whether it IS_POSITIVE."""

    frame: pl.LazyFrame
    # The columns that tell the curves apart.
    groups: list[str]
    # What an entry adds to its count, unless that is 1.
    weight: pl.Expr | None


def descending(entries: Entries) -> pl.LazyFrame:
    """Those of a lone curve."""
    return pl.concat(_unpacked(part, entries, pl.lit(sign)) for sign, part in _sorted(entries))


def descending_by_curve(curves: pl.LazyFrame, each: list[Entries], keys: list[str]) -> pl.LazyFrame:
    """Each row of `curves` with a null score, and then again for each of its entries in order.

    `each` has the entries of each MODEL. They are sorted as a List per curve, which joins its
    curve's row and is exploded. That is quicker than one sort by curve and score.
    """
    parts = []
    for model, entries in enumerate(each):
        numbers = {MODEL: pl.lit(model, pl.Int32), POSITION: pl.lit(0, pl.Int32)}
        lacking = {name: number for name, number in numbers.items() if name not in entries.groups}
        for sign, part in _sorted(entries):
            lists = part if entries.groups else part.select(pl.all().implode())
            parts.append(lists.with_columns(pl.lit(sign, pl.Int8).alias(SIGN), **lacking))
    # No part has the sign 0, so that row's Lists are null and explode into the null score.
    wanted = curves.with_columns(pl.lit([0, 1, -1], pl.List(pl.Int8)).alias(SIGN)).explode(SIGN)
    on, every_part = [*keys, MODEL, POSITION, SIGN], pl.concat(parts, how="diagonal")
    joined = wanted.join(every_part, on, how="left", nulls_equal=True, maintain_order="left")
    names = [KEY] if each[0].weight is None else [SCORE, IS_POSITIVE, WEIGHT]
    joined = joined.filter((pl.col(SIGN) == 0) | (pl.col(names[0]).list.len() > 0))
    # Exploded Lists stream on as a few huge batches. A slice of every row cuts them up anew.
    long = joined.explode(names).slice(-(2**62))
    return _unpacked(long, each[0], pl.col(SIGN))


def _sorted(entries: Entries) -> Iterator[tuple[int, pl.LazyFrame]]:
    """Parts that together descend, each with its sign. Groups hold theirs in Lists."""
    frame, groups, weight = entries.frame, entries.groups, entries.weight
    score, is_positive, keys = pl.col(SCORE), pl.col(IS_POSITIVE), {n: pl.col(n) for n in groups}
    if weight is not None:
        values = {SCORE: score, IS_POSITIVE: is_positive, WEIGHT: weight}
        is_used = score.is_not_null() & (weight > 0)  # Weight 0 is in no curve.
        part = filtered(frame, is_used, **keys, **values).sort(SCORE, descending=True)
        yield 1, part.group_by(groups).agg(pl.all()) if groups else part
        return
    # One integer sorts several times as fast as two columns. The bits of a magnitude are in its
    # order, and without the sign they leave one bit for the truth.
    key = score.abs().reinterpret(dtype=pl.UInt64) * 2 + is_positive.cast(pl.UInt64)
    for sign, has_sign in ((1, score >= 0), (-1, score < 0)):
        part = filtered(frame, has_sign, **keys, **{KEY: key})
        if groups:
            lists = part.group_by(groups).agg(KEY)
            yield sign, lists.with_columns(pl.col(KEY).list.sort(descending=sign > 0))
        else:
            yield sign, part.sort(KEY, descending=sign > 0)


def _unpacked(ranked: pl.LazyFrame, entries: Entries, sign: pl.Expr) -> pl.LazyFrame:
    """With SCORE and IS_POSITIVE again."""
    if entries.weight is not None:
        return ranked
    score = (pl.col(KEY) // 2).reinterpret(dtype=pl.Float64) * sign
    return ranked.with_columns(score.alias(SCORE), ((pl.col(KEY) & 1) == 1).alias(IS_POSITIVE))
