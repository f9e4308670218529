"""A model's rows as entries, one for each curve that a row is in, and their sort by score."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_clfeval._read.rows import (
    COUNT,
    ROWS,
    SQUARED_WEIGHT,
    TOTAL_WEIGHT,
    WEIGHTED_ROWS,
    Request,
)
from polars_clfeval._read.scores import Scores

# POSITION is that of the entry's class among the class scores.
SCORE, POSITIVE, POSITION = "threshold", "is positive", "position"
MODEL = "model number"
# Whether an entry's class is in `average_over`.
AVERAGED = "is averaged"
# The prefixes of counts that sum the squared weights, and of those that count weighted rows.
SQUARED, UNWEIGHTED = "squared ", "unweighted "
# Score and side may be packed into one KEY, within a run of scores of one SIGN.
KEY, SIGN = "score and truth", "sign"


@dataclass(frozen=True)
class Entries:
    """A row of `frame` per entry. Its columns `groups` tell the curves apart."""

    frame: pl.LazyFrame
    groups: list[str]
    score: pl.Expr
    is_positive: pl.Expr
    # What is summed along the curve, by the prefix of the counts that it makes. Empty counts rows.
    amounts: dict[str, pl.Expr]

    @classmethod
    def from_rows(
        cls, rows: pl.LazyFrame, scores: Scores, request: Request, pooled: bool
    ) -> "Entries":
        groups, amounts = _groups(scores, request, pooled), by_prefix(request.amounts)
        if scores.is_single:
            score = request.clipped(scores.columns[0].value.cast(pl.Float64))
            return cls(rows, groups, score, request.is_positive(request.truth), amounts)
        entries = stacked(rows, [scores], request)
        if pooled and request.average_over is not None:
            entries = filtered(entries, pl.col(AVERAGED))
        return cls(entries, groups, pl.col(SCORE), pl.col(POSITIVE), amounts)

    @classmethod
    def from_single_scores(
        cls, rows: pl.LazyFrame, models: list[Scores], request: Request
    ) -> "Entries":
        """Those of all models together, told apart by MODEL."""
        each = [cls.from_rows(rows, scores, request, pooled=False) for scores in models]
        first, scores = each[0], pl.concat_arr(entries.score for entries in each)
        numbers = pl.lit(list(range(len(models))), pl.Array(pl.Int32, len(models)))
        rows = rows.with_columns(**{SCORE: scores, MODEL: numbers, POSITIVE: first.is_positive})
        long = rows.explode(SCORE, MODEL)
        return cls(long, [*first.groups, MODEL], pl.col(SCORE), pl.col(POSITIVE), first.amounts)

    @classmethod
    def from_bins(
        cls, bins: pl.LazyFrame, scores: Scores, request: Request, pooled: bool
    ) -> "Entries":
        amounts = by_prefix({name: pl.col(name) for name in request.amounts}) or {"": pl.col(ROWS)}
        return cls(bins, _groups(scores, request, pooled), pl.col(SCORE), pl.col(POSITIVE), amounts)

    @property
    def is_packed(self) -> bool:
        return not self.amounts

    @property
    def ranked_columns(self) -> list[str]:
        if self.is_packed:
            return [KEY]
        return [SCORE, POSITIVE, *(f"{prefix}amount" for prefix in self.amounts)]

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
        groups, keys = self.groups, {name: pl.col(name) for name in self.groups}
        if not self.is_packed:
            given = self.score, self.is_positive, *self.amounts.values()
            values = dict(zip(self.ranked_columns, given, strict=True))
            is_used = self.score.is_not_null()
            if self.amounts:  # A row of weight 0 is in no curve.
                is_used &= self.amounts[""] > 0
            run = filtered(self.frame, is_used, **keys, **values).sort(SCORE, descending=True)
            yield 1, run.group_by(groups).agg(pl.all()) if groups else run
            return
        # One integer sorts several times as fast as two columns. The bits of a magnitude are in
        # its order, and without the sign they leave room for the side.
        key = self.score.abs().reinterpret(dtype=pl.UInt64) * 2 + self.is_positive.cast(pl.UInt64)
        for sign, has_sign in ((1, self.score >= 0), (-1, self.score < 0)):
            run = filtered(self.frame, has_sign, **keys, **{KEY: key})
            if groups:
                lists = run.group_by(groups).agg(KEY)
                yield sign, lists.with_columns(pl.col(KEY).list.sort(descending=sign > 0))
            else:
                yield sign, run.sort(KEY, descending=sign > 0)


def by_prefix(amounts: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    """A request's amounts as those of `Entries`. A weight takes the place of a count."""
    prefixes = {COUNT: "", TOTAL_WEIGHT: "", SQUARED_WEIGHT: SQUARED, WEIGHTED_ROWS: UNWEIGHTED}
    return {prefixes[name]: amount for name, amount in amounts.items()}


def filtered(frame: pl.LazyFrame, condition: pl.Expr, **values: Any) -> pl.LazyFrame:
    """A frame's own filter would be pushed into the scan, and each branch would scan anew."""
    return frame.select(
        [v.filter(condition).alias(n) for n, v in values.items()] or pl.all().filter(condition)
    )


def stacked(rows: pl.LazyFrame, models: list[Scores], request: Request) -> pl.LazyFrame:
    """A row per row, MODEL and POSITION, with its SCORE and whether it is POSITIVE."""
    n, number = len(models), pl.col("number")  # It is n times the position, plus the model.
    own = {
        f"own {m}": request.positions(request.truth, scores) * n + m
        for m, scores in enumerate(models)
    }
    rows = rows.with_columns(**own)
    if request.average_over is not None:  # Only curves of one model at a time take it.
        each_averaged = [request.label_position(label, models[0]) for label in request.average_over]
        rows = rows.with_columns(pl.concat_list(each_averaged).alias(AVERAGED))
    if any(scores.is_packed for scores in models):
        rows = rows.with_columns(s.padded().alias(f"scores {m}") for m, s in enumerate(models))
        lists = [pl.col(f"scores {m}") for m in range(n)]
        # The checks refuse a null or empty list, which must not trip the plan before they do.
        lists = [pl.when(each.list.len() > 0).then(each).otherwise([None]) for each in lists]
        ranges = (
            pl.int_ranges(m, n * v.list.len(), n, dtype=pl.Int32) for m, v in enumerate(lists)
        )
        rows = rows.with_columns(pl.concat_list(lists).alias(SCORE), number=pl.concat_list(ranges))
        # polars 1 would repeat a row's whole Array for each of its entries.
        packed = [column.role for scores in models for column in scores.columns]
        packed += [f"scores {m}" for m in range(n)]
        long = rows.drop(packed, strict=False).explode(SCORE, "number")
    else:
        each = {
            n * i + m: c for m, scores in enumerate(models) for i, c in enumerate(scores.columns)
        }
        scores = [column.value.cast(pl.Float64) for column in each.values()]
        long = rows.with_columns(scores[0].alias(SCORE), number=0)
        if len(each) > 1:  # Arrays are several times as quick to make as Lists.
            numbers = pl.lit(list(each), pl.Array(pl.Int32, len(each)))
            rows = rows.with_columns(pl.concat_arr(scores).alias(SCORE), number=numbers)
            long = rows.explode(SCORE, "number")
    is_own = pl.any_horizontal(
        pl.col(name).list.contains(number)
        if request.is_multilabel
        else number.eq_missing(pl.col(name))
        for name in own
    )
    if request.average_over is not None:
        long = long.with_columns(pl.col(AVERAGED).list.contains(number))
    if request.needs.probabilities:
        long = long.with_columns(request.clipped(pl.col(SCORE)))
    return long.with_columns(**{POSITIVE: is_own, MODEL: number % n, POSITION: number // n})


def _groups(scores: Scores, request: Request, pooled: bool) -> list[str]:
    keys = [key.role for key in request.by]
    return keys if pooled or scores.is_single else [*keys, POSITION]
