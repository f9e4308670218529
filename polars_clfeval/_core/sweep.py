"""The counts at every threshold: sort by score, add up, and keep the last entry of each tie.

One branch of the plan does that. The other checks the cells, and gives each curve its opening
point. Every result row stems from both, so no later step can skip the checks.
"""

from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._core.cells import checked_cells, filtered
from polars_clfeval._core.classes import (
    POSITIVE,
    SCORED,
    crossed,
    models,
    positive_class,
    scored,
    segments,
)
from polars_clfeval._core.sort import SIGN, Entries
from polars_clfeval._read.columns import WEIGHT, is_text
from polars_clfeval._read.labels import label_series
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import IS_POSITIVE, MODEL, POSITION, SCORE, Scores, as_entries

# The number of a curve.
CURVE = "curve"
TP, FP = pl.col("tp"), pl.col("fp")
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
        return self.points.with_columns(opening.alias(SCORE), is_opening=threshold.is_null())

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
        return rows.scores if any(self) else list(map(rows.scores_in_use, rows.scores))


EACH_CLASS = CurveClasses()


def sweeps(rows: Rows, classes: CurveClasses = EACH_CLASS) -> list[Sweep]:
    """All curves in the order of the result: a sweep each if they are a few models, else one."""
    rows, used = rows.drawn_once(), classes.scores(rows)
    weight = pl.col(WEIGHT) if rows.amounts else None
    are_alike = all(s.is_single and not m.answered for s, m in zip(used, rows.models, strict=True))
    if are_alike and rows.n_rows is None and len(used) > MOST_LAZY_BRANCHES:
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


def openings(cells: Rows, classes: CurveClasses) -> pl.LazyFrame:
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


def _class_curves(cells: Rows, used: list[Scores], classes: CurveClasses) -> pl.LazyFrame:
    own, label = pl.col(SCORED), pl.col("label")
    found = models(cells, **{SCORED: [scored(cells, scores) for scores in used]})
    found = found.with_columns(positive_class(cells).alias(POSITIVE))
    labels = pl.when(own.list.len() > 0).then(own).otherwise(pl.concat_list(POSITIVE))
    positions = pl.int_ranges(labels.list.len(), dtype=pl.Int32).alias(POSITION)
    curves = found.select(MODEL, "model", POSITIVE, positions, label=labels)
    curves = curves.explode(POSITION, "label")
    if classes.only is not None:
        listed = pl.lit(label_series(classes.only, cells.truth.dtype)).implode()
        curves = filtered(curves, label.is_in(listed))
    elif classes.average is None:
        curves = filtered(curves, (label == pl.col(POSITIVE)).fill_null(True))
    if cells.labels is not None:
        label = label.replace_strict(
            label_series(cells.labels, cells.truth.dtype), range(len(cells.labels)), default=None
        )
    return curves.drop(POSITIVE).sort(MODEL, label)


def accumulated(openings: pl.LazyFrame, models: list[Entries], rows: Rows) -> list[Sweep]:
    """`openings` has a row per curve, with its keys, MODEL and POSITION, in the result's order."""
    openings = openings.with_columns(pl.int_range(pl.len(), dtype=pl.Int32).alias(CURVE))
    if any(entries.groups for entries in models):
        return [_many_curves(openings, models, rows)]
    if len(models) == 1:
        return [_one_curve(openings, models[0])]
    openings = rows.collected(openings, may_stream=False).lazy().cache()
    own = (filtered(openings, pl.col(MODEL) == number) for number in range(len(models)))
    return list(map(_one_curve, own, models))


def _one_curve(opening: pl.LazyFrame, entries: Entries) -> Sweep:
    points = _running_sums(entries.descending(), entries).select(SCORE, TP, FP)
    opening = opening.with_columns(tp=pl.lit(0, pl.Int64), fp=pl.lit(0, pl.Int64))
    points = pl.concat([opening, points], how="diagonal_relaxed")
    keys = pl.exclude(SCORE, "tp", "fp").head(1).first()
    return Sweep(points.with_columns(keys, fn=TP.max() - TP, tn=FP.max() - FP), is_one_curve=True)


def _many_curves(openings: pl.LazyFrame, models: list[Entries], rows: Rows) -> Sweep:
    """The sorted entries join their curve as Lists, and all curves are accumulated end to end."""
    runs = []
    for model, entries in enumerate(models):
        numbers = {MODEL: pl.lit(model, pl.Int32), POSITION: pl.lit(0, pl.Int32)}
        lacking = {name: number for name, number in numbers.items() if name not in entries.groups}
        runs.append(entries.in_lists().with_columns(**lacking))
    # No run has the sign 0, so its Lists are null and explode into the opening.
    wanted = openings.with_columns(pl.lit([0, 1, -1], pl.List(pl.Int8)).alias(SIGN)).explode(SIGN)
    on = [*rows.segment_keys, MODEL, POSITION, SIGN]
    all_runs, lists = pl.concat(runs, how="diagonal"), entries.ranked_columns
    joined = wanted.join(all_runs, on=on, how="left", nulls_equal=True, maintain_order="left")
    # Exploded Lists stream on as a few huge batches. A slice of every row cuts them up anew.
    long = joined.explode(lists).slice(-(2**62))
    long = long.filter((pl.col(SIGN) == 0) | pl.col(lists[0]).is_not_null())

    points = _running_sums(entries.unpacked(long, pl.col(SIGN)), entries, within=CURVE)
    if entries.weight is None:
        points = points.with_columns(TP - at_first(TP), FP - at_first(FP))
    points = points.with_columns(positives=TP.max().over(CURVE), negatives=FP.max().over(CURVE))
    return Sweep(points.with_columns(fn=pl.col("positives") - TP, tn=pl.col("negatives") - FP))


def _running_sums(ranked: pl.LazyFrame, entries: Entries, within: str = "") -> pl.LazyFrame:
    """Running sums of each side, kept at the last entry of each tie."""
    is_positive = pl.col(IS_POSITIVE).fill_null(False)
    if entries.weight is None:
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


def at_first(values: pl.Expr) -> pl.Expr:
    """Give each point its curve's first value. Filling streams, where a window would not."""
    return pl.when(is_near_end(1)).then(values).forward_fill()
