"""A threshold is printed as the shortest number that gives the very counts shown beside it."""

from dataclasses import replace

import numpy as np
import polars as pl

from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import printed
from polars_clfeval._numbers import Array
from polars_clfeval._schemas import COUNTS

# The highest score under a row's threshold, where that is known.
NEXT_SCORE = "next_score"


def with_next_scores(result: Result, rows: Array | None = None) -> Result:
    """Those rows, or all. The next row's threshold is the next score if it adds just one case.

    That is not so on a grid, which lacks `inf` or has steps that add none.
    """
    frame = result.frame
    rows = np.arange(len(frame)) if rows is None else rows
    taken = result.take(rows)
    has_counts = all(result.frame.schema.get(name, pl.Null()).is_integer() for name in COUNTS)
    if NEXT_SCORE in frame.columns or not has_counts or not result.has("threshold"):
        return taken
    following = result.take(np.minimum(rows + 1, len(frame) - 1))
    added = following["tp"] + following["fp"] - taken["tp"] - taken["fp"]
    is_same_curve = following["threshold"] < taken["threshold"]
    for key in [*result.keys, *result.spare]:
        if key in result.keys or not frame[key].dtype.is_float():
            is_same_curve &= following[key].eq_missing(taken[key])
    if (is_same_curve & (added == 0)).any() or not (taken["threshold"] == np.inf).any():
        return taken
    known = pl.when(is_same_curve & (added == 1)).then(following["threshold"])
    return replace(taken, frame=taken.frame.with_columns(known.alias(NEXT_SCORE)))


def printed_thresholds(result: Result) -> pl.Series:
    calls_all = (result.numbers("fn") + result.numbers("tn") == 0).fill_null(False)
    below = result.numbers(NEXT_SCORE).set(calls_all, -np.inf)
    numbers = shortest(result.numbers("threshold").to_numpy(), below.to_numpy())
    texts = [repr(n).removesuffix(".0") if np.isfinite(n) else printed(n) for n in numbers.tolist()]
    return pl.Series(texts, dtype=pl.String)


def shortest(thresholds: Array, next_scores: Array) -> Array:
    """For each, the number of fewest digits that is over the next score and not over it."""
    found, is_open = thresholds.copy(), np.isfinite(thresholds) & (next_scores < thresholds)
    with np.errstate(all="ignore"):
        power = np.floor(np.log10(np.abs(thresholds)))
        # A threshold is rounded to the width of its scores, which may be Float32.
        is_narrow = thresholds.astype(np.float32) == thresholds
        for digits in range(1, 16):
            places = digits - 1 - power
            scale = 10.0 ** np.abs(places)
            nearest = np.round(np.where(places < 0, thresholds / scale, thresholds * scale))
            for whole in (nearest, nearest - 1):
                number = np.where(places < 0, whole * scale, whole / scale)
                narrowed = np.where(is_narrow, number.astype(np.float32), number)
                fits = is_open & (number <= thresholds) & (narrowed > next_scores)
                found[fits], is_open = number[fits], is_open & ~fits
    return found
