"""The counts at every threshold: sort by score, add up, and keep the last entry of each tie.

One branch of the plan does that. The other checks the cells, and gives each curve its opening
point. Every result row stems from both, so no later step can skip the checks.
"""

from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._core.cells import Cells, checked_cells, filtered
from polars_clfeval._core.classes import (
    POSITIVE,
    SCORED,
    crossed,
    models,
    positive_class,
    scored,
    segments,
)
from polars_clfeval._core.sort import Entries, descending, descending_by_curve
from polars_clfeval._read.columns import WEIGHT, is_text
from polars_clfeval._read.labels import label_list, label_series
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import IS_POSITIVE, MODEL, POSITION, SCORE, Scores, as_entries

# The number of a curve.
CURVE = "curve"
TP, FP = pl.col("tp"), pl.col("fp")
# A point's threshold is the SCORE at which it stands, so the two are one column.
IS_OPENING = pl.col(SCORE).is_null()
# A branch for each model runs fastest, but optimising a lazy plan costs the square of their number.
MOST_LAZY_BRANCHES = 32


@dataclass(frozen=True)
class Sweep:
    """`points` has the keys, `model`, `label`, CURVE, `threshold`, `tp`, `fp`, `fn` and `tn`.

    A curve's points stand together: an opening one with a null threshold, where nothing is
    predicted positive, and then one per distinct score, descending. Many curves have their totals
    in `positives` and `negatives` too.
    """

    points: pl.LazyFrame
    is_one_curve: bool = False

    def opened(self) -> pl.LazyFrame:
        """The points, with the threshold `inf` at each opening unless a score reaches that too."""
        threshold = pl.col(SCORE)
        is_reached = threshold.shift(-1) == inf
        opening = pl.when(is_reached).then(None).otherwise(threshold.fill_null(inf))
        return self.points.with_columns(opening.alias(SCORE), is_opening=IS_OPENING)

    def overall(self, aggregate: pl.Expr) -> pl.Expr:
        """Give each point an aggregate of its curve."""
        return aggregate if self.is_one_curve else aggregate.over(CURVE)


class CurveClasses(NamedTuple):
    """Which classes get a curve. By default the positive one, or else each that has a score."""

    # Either average takes in every class that has a score, and "micro" makes one curve of them.
    average: str | None = None
    only: list[Any] | None = None

    def scores(self, rows: Rows) -> list[Scores]:
        """Each model's, as far as they are used."""
        return rows.scores if self.average or self.only else [*map(rows.scores_in_use, rows.scores)]


EACH_CLASS = CurveClasses()


def sweeps(rows: Rows, classes: CurveClasses = EACH_CLASS) -> list[Sweep]:
    """All curves in the order of the result: a sweep each if they are a few models, else one."""
    rows, used = rows.drawn_once(), classes.scores(rows)
    weight = pl.col(WEIGHT) if rows.amounts else None
    can_stack = all(s.is_single and not m.answered for s, m in zip(used, rows.models, strict=True))
    if can_stack and rows.is_lazy and len(used) > MOST_LAZY_BRANCHES:
        stacked = scored_entries(filtered(rows.plan(), rows.is_used()), rows, used)
        each = [Entries(stacked, [*rows.segment_keys, MODEL], weight)]
    else:
        each = []
        for model, scores in zip(rows.models, used, strict=True):
            own = scored_entries(filtered(rows.plan(), rows.is_used(model)), rows, [scores])
            each.append(grouped_entries(own, rows, scores, classes, weight))
    return accumulated(openings(checked_cells(rows), classes), each, rows)


def scored_entries(frame: pl.LazyFrame, rows: Rows, used: list[Scores]) -> pl.LazyFrame:
    found = as_entries(frame, used, rows.truth, rows.positive)
    found = found if rows.needs_truth else found.with_columns(pl.col(IS_POSITIVE).fill_null(False))
    return found.with_columns(pl.col(SCORE).clip(0, 1)) if rows.uses_probabilities else found


def grouped_entries(
    frame: pl.LazyFrame, rows: Rows, scores: Scores, classes: CurveClasses, weight: pl.Expr | None
) -> Entries:
    """One model's, with what tells its curves apart."""
    if scores.is_single:
        return Entries(frame, rows.segment_keys, weight)
    if classes.average != "micro":
        return Entries(frame, [*rows.segment_keys, POSITION], weight)
    if classes.only is not None:
        positions = [scores.position_of(label) for label in classes.only]
        frame = filtered(frame, pl.any_horizontal(pl.col(POSITION) == each for each in positions))
    return Entries(frame, rows.segment_keys, weight)


def openings(cells: Cells, classes: CurveClasses) -> pl.LazyFrame:
    """A row per curve, in the result's order: its keys, MODEL, `label` and POSITION."""
    used, dtype = classes.scores(cells), cells.truth.dtype
    if all(scores.is_single for scores in used):
        curves = models(cells).select(MODEL, "model", label=positive_class(cells))
        curves = curves.with_columns(pl.lit(0, pl.Int32).alias(POSITION))
    else:
        curves = _class_curves(cells, used, classes)
    if classes.average == "micro":
        curves = curves.unique(MODEL, keep="first", maintain_order=True)
        curves = curves.with_columns(pl.lit(0, pl.Int32).alias(POSITION))
    elif classes.average is None and is_text(dtype):  # Without any label no class is positive.
        curves = filtered(curves, pl.col("label").is_not_null())
    return crossed(segments(cells), curves)


def _class_curves(cells: Cells, used: list[Scores], classes: CurveClasses) -> pl.LazyFrame:
    own, label = pl.col(SCORED), pl.col("label")
    found = models(cells, **{SCORED: [scored(cells, scores) for scores in used]})
    found = found.with_columns(positive_class(cells).alias(POSITIVE))
    labels = pl.when(own.list.len() > 0).then(own).otherwise(pl.concat_list(POSITIVE))
    positions = pl.int_ranges(labels.list.len(), dtype=pl.Int32).alias(POSITION)
    curves = found.select(MODEL, "model", POSITIVE, positions, label=labels)
    curves = curves.explode(POSITION, "label")
    if classes.only is not None:
        curves = filtered(curves, label.is_in(label_list(classes.only, cells.truth.dtype)))
    elif classes.average is None:
        curves = filtered(curves, (label == pl.col(POSITIVE)).fill_null(True))
    if cells.labels is not None:
        known = label_series(cells.labels, cells.truth.dtype)
        label = label.replace_strict(known, range(len(known)), default=None)
    return curves.drop(POSITIVE).sort(MODEL, label)


def accumulated(curves: pl.LazyFrame, each: list[Entries], rows: Rows) -> list[Sweep]:
    """From the `openings` of the curves, and each model's entries."""
    curves = curves.with_columns(pl.int_range(pl.len(), dtype=pl.Int32).alias(CURVE))
    if any(entries.groups for entries in each):
        ranked = descending_by_curve(curves, each, rows.segment_keys)
        return [_many_curves(ranked, is_weighted=each[0].weight is not None)]
    if len(each) == 1:
        return [_one_curve(curves, each[0])]
    curves = rows.collected(curves, may_stream=False).lazy().cache()
    own = (filtered(curves, pl.col(MODEL) == number) for number in range(len(each)))
    return list(map(_one_curve, own, each))


def _one_curve(opening: pl.LazyFrame, entries: Entries) -> Sweep:
    points = _running_sums(descending(entries), entries.weight is not None).select(SCORE, TP, FP)
    opening = opening.with_columns(tp=pl.lit(0, pl.Int64), fp=pl.lit(0, pl.Int64))
    points = pl.concat([opening, points], how="diagonal_relaxed")
    # Only the opening has the curve's keys. Taken from it as scalars, they are never copied.
    keys = pl.exclude(SCORE, "tp", "fp").head(1).first()
    return Sweep(points.with_columns(keys, fn=TP.max() - TP, tn=FP.max() - FP), is_one_curve=True)


def _many_curves(ranked: pl.LazyFrame, is_weighted: bool) -> Sweep:
    points = _running_sums(ranked, is_weighted, within=CURVE)
    if not is_weighted:  # Whole counts have run on through all curves, which is quicker.
        points = points.with_columns(TP - at_first(TP), FP - at_first(FP))
    points = points.with_columns(positives=at_last(TP), negatives=at_last(FP))
    return Sweep(points.with_columns(fn=pl.col("positives") - TP, tn=pl.col("negatives") - FP))


def _running_sums(ranked: pl.LazyFrame, is_weighted: bool, within: str = "") -> pl.LazyFrame:
    """Running sums of the positives and of the negatives, kept at the last entry of each tie."""
    is_positive = pl.col(IS_POSITIVE).fill_null(False)
    if not is_weighted:
        summed = ranked.with_columns(tp=is_positive.cast(pl.Int64).cum_sum())
        summed = summed.with_row_index("fp", offset=1).with_columns(FP.cast(pl.Int64) - TP)
    else:
        weight, sums = pl.col(WEIGHT).fill_null(0.0), pl.col("tp", "fp").cum_sum()
        summed = ranked.with_columns(tp=weight * is_positive, fp=weight * ~is_positive)
        # Taking off the earlier curves' sum afterwards would round a light curve away.
        sums = sums.over(within, mapping_strategy="explode") if within else sums
        summed = summed.with_columns(sums)
    return summed.filter((pl.col(SCORE) != pl.col(SCORE).shift(-1)).fill_null(True))


def is_near_end(steps: int) -> pl.Expr:
    """Whether a point's curve ends within that many steps back, or ahead if they are negative."""
    return pl.col(CURVE).ne_missing(pl.col(CURVE).shift(steps))


IS_FIRST, IS_LAST = is_near_end(1), is_near_end(-1)


def at_first(values: pl.Expr) -> pl.Expr:
    """Give each point its curve's first value. Filling streams, where a window would not."""
    return pl.when(IS_FIRST).then(values).forward_fill()


def at_last(values: pl.Expr) -> pl.Expr:
    return pl.when(IS_LAST).then(values).backward_fill()
