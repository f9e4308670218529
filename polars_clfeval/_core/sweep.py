"""The second engine: the counts at every threshold, as a plan under all curves.

One branch sorts the rows and accumulates them. The other merges them into cells, which Python
checks and turns into the curves' opening points. So no later step can skip the checks, and as
the sort does not depend on Python, the optimiser can share it between curves.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._core.counts import merged, merged_cells, rows_as_cells
from polars_clfeval._core.grid import WIDTH, Grid
from polars_clfeval._core.sort import (
    MODEL,
    POSITION,
    POSITIVE,
    SCORE,
    SIGN,
    SQUARED,
    UNWEIGHTED,
    Entries,
    filtered,
    stacked,
)
from polars_clfeval._errors import DataError
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import IS_COMPLETE, Model, Request
from polars_clfeval._read.scores import Scores
from polars_clfeval._schemas import fields
from polars_clfeval._stats.intervals.weight_ratio import WEIGHT_RATIO, with_weight_ratio
from polars_clfeval._stats.results import Part, cached_unless_repeatable, computed_plan, read_once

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
    in `positives` and `negatives` too. For a variance, the counts also come under other prefixes.
    """

    points: pl.LazyFrame
    is_one_curve: bool = False

    def opened(self) -> pl.LazyFrame:
        """The points, with the threshold `inf` at each opening unless a score reaches that too."""
        threshold = pl.col(SCORE)
        is_reached = threshold.shift(-1) == np.inf
        opening = pl.when(is_reached).then(None).otherwise(threshold.fill_null(np.inf))
        return self.points.with_columns(opening.alias(SCORE), is_opening=threshold.is_null())

    def overall(self, aggregate: pl.Expr) -> pl.Expr:
        """Give each point an aggregate of its curve."""
        return aggregate if self.is_one_curve else aggregate.over(CURVE)


def is_near_end(steps: int) -> pl.Expr:
    """Whether a point's curve ends within that many steps back, or ahead if they are negative."""
    return pl.col(CURVE).ne_missing(pl.col(CURVE).shift(steps))


def at_first(values: pl.Expr) -> pl.Expr:
    """Give each point its curve's first value. Filling streams, where a window would not."""
    return pl.when(is_near_end(1)).then(values).forward_fill()


def sweeps(
    request: Request, average: str | None = None, merged_on: Grid | None = None
) -> list[Sweep]:
    """All curves in the order of the result: a sweep each if they are a few models, else one.

    An `average` takes in every class that has a score, and "micro" makes one curve of them.
    `merged_on` a grid, the rows stream into its bins, and only the bins are sorted.
    """
    pooled = average == "micro"
    every_class = bool(average or request.average_over)
    used = [request.scores_in_use(scores, every_class) for scores in request.scores]
    # Bins would hide how the classes' weights compare at the same score.
    needs_each_score = request.needs.variance and request.weight is not None
    if merged_on is None or request.abstain is not None or needs_each_score:
        request = read_once(request)
        rows = request.counted_rows()
        cells = merged_cells(request, rows)
        models = _entries(rows, request, used, pooled)
    else:
        bins = _binned(request.counted_rows(), request, used, merged_on)
        is_usable = pl.col(IS_COMPLETE) if request.drops_missing else True
        own_bins = [filtered(bins, (pl.col(MODEL) == m) & is_usable) for m in range(len(used))]
        # Each row has exactly one entry at the first position of the first model.
        each_row_once = filtered(bins, (pl.col(MODEL) == 0) & (pl.col(POSITION) == 0))
        cells = request.collected_if_eager(merged(each_row_once, request))
        models = [
            Entries.from_bins(*own, request, pooled) for own in zip(own_bins, used, strict=True)
        ]
    return accumulated(_checked_openings(cells, request, used, average), models, request)


def _entries(
    rows: pl.LazyFrame, request: Request, used: list[Scores], pooled: bool
) -> list[Entries]:
    usable = [usable_rows(rows, model, request) for model in request.models]
    are_alike = request.abstain is None and all(scores.is_single for scores in used)
    is_lazy = isinstance(request.source.frame, pl.LazyFrame)
    if are_alike and is_lazy and len(used) > MOST_LAZY_BRANCHES:
        return [Entries.from_single_scores(usable[0], used, request)]
    return [Entries.from_rows(*own, request, pooled) for own in zip(usable, used, strict=True)]


def usable_rows(rows: pl.LazyFrame, model: Model, request: Request) -> pl.LazyFrame:
    """Those that are complete, and that the model answered."""
    conditions = [request.is_complete] if request.drops_missing else []
    conditions += [] if model.answered is None else [model.answered]
    return filtered(rows, pl.all_horizontal(conditions)) if conditions else rows


def accumulated(openings: pl.LazyFrame, models: list[Entries], request: Request) -> list[Sweep]:
    """`openings` has each curve's first point, with MODEL and POSITION, in the result's order."""
    openings = openings.with_columns(pl.int_range(pl.len(), dtype=pl.Int32).alias(CURVE))
    if any(entries.groups for entries in models):
        return [_many_curves(openings, models, request)]
    return [_one_curve(openings.filter(pl.col(MODEL) == m), e) for m, e in enumerate(models)]


def _binned(rows: pl.LazyFrame, request: Request, used: list[Scores], grid: Grid) -> pl.LazyFrame:
    """Cells by curve and bin. Any one score of a bin reaches the thresholds that all of them do.

    It is one group_by for all models and the checks, as polars would buffer the rows for a second.
    """
    entries = stacked(rows_as_cells(rows, request), used, request)
    keys = MODEL, POSITION, POSITIVE, grid.bin(pl.col(SCORE)).alias("bin")
    bins = request.collected_if_eager(merged(entries, request, keys, [SCORE]))
    if isinstance(bins, pl.DataFrame):
        return bins.lazy()
    return cached_unless_repeatable(bins, judged_by=rows)


def curve_classes(obs: Observations, request: Request, average: str | None) -> list[int]:
    """The classes that get a curve. Any one stands for a pooled curve."""
    classes = obs.scored if average else obs.curve_classes()
    if request.average_over is not None:
        classes = [c for c in obs.codes(request.average_over).tolist() if c in obs.scored]
        if len(obs) and (not classes or len(obs.scored) == 1 < len(request.average_over)):
            raise DataError("`average_over` needs a score for each class that it names.")
    return classes[:1] if average == "micro" else classes


def _checked_openings(
    cells: Frame, request: Request, used: list[Scores], average: str | None
) -> pl.LazyFrame:
    """Each curve's opening point, in the order of the result."""
    pooled = average == "micro"

    def compute(sample: Sample) -> Iterator[Part]:
        for answers, scores in zip(sample.models, used, strict=True):
            model, obs = answers.number, answers.answered
            classes = curve_classes(obs, request, average)
            position_of = {label: i for i, label in enumerate(obs.scored)}
            positions = [0 if pooled or scores.is_single else position_of[c] for c in classes]
            # The first axis is the segment, the second the class.
            positions_of = np.tile(np.array(positions, int), (obs.n_segments, 1))
            widths = [request.widths.index(width) for width in scores.widths]
            columns = {
                "label": obs.classes[np.tile(np.array(classes, int), obs.n_segments)],
                POSITION: positions_of,
                WIDTH: np.take(widths, positions_of, mode="clip"),
            }
            constants = {MODEL: model, SCORE: None, "tp": 0, "fp": 0}
            yield Part(model, np.arange(obs.n_segments).repeat(len(classes)), columns | constants)

    columns = request.label_field + fields(pl.Int32, MODEL, POSITION, WIDTH)
    columns += request.layout_fields((SCORE, "tp", "fp"))
    return computed_plan(request, cells, columns, compute)


def _one_curve(opening: pl.LazyFrame, entries: Entries) -> Sweep:
    """The opening joins last, so that two curves share the sums as well as the sort."""
    sums = _sum_names(entries)
    ratio = [WEIGHT_RATIO] if SQUARED in entries.amounts else []
    points = _running_sums(entries.descending(), entries).select(SCORE, *sums, *ratio)
    opening = opening.with_columns(**dict.fromkeys(sums[2:], 0.0)) if sums[2:] else opening
    points = pl.concat([opening, points], how="diagonal_relaxed")
    keys = [pl.exclude(SCORE, *sums, *ratio).head(1).first(), *map(pl.max, ratio)]
    return Sweep(points.with_columns(keys, **_left_below(sums, pl.Expr.max)), is_one_curve=True)


def _sum_names(entries: Entries) -> list[str]:
    return [f"{prefix}{side}" for prefix in entries.amounts or [""] for side in ("tp", "fp")]


def _left_below(sums: list[str], total: Callable[[pl.Expr], pl.Expr]) -> dict[str, pl.Expr]:
    """Each `fn` and `tn`: what a side's running sum has yet to reach."""
    rest = {"tp": "fn", "fp": "tn"}
    return {name[:-2] + rest[name[-2:]]: total(pl.col(name)) - pl.col(name) for name in sums}


def _many_curves(openings: pl.LazyFrame, models: list[Entries], request: Request) -> Sweep:
    """The sorted entries join their curve as Lists, and all curves are accumulated end to end."""
    runs = []
    for model, entries in enumerate(models):
        numbers = {MODEL: pl.lit(model, pl.Int32), POSITION: pl.lit(0, pl.Int32)}
        lacking = {name: number for name, number in numbers.items() if name not in entries.groups}
        runs.append(entries.in_lists().with_columns(**lacking))
    # No run has the sign 0, so its Lists are null and explode into the opening.
    signs = pl.lit([0, 1, -1], pl.List(pl.Int8)).alias(SIGN)
    wanted = openings.drop(SCORE, "tp", "fp").with_columns(signs).explode(SIGN)
    on = [*(key.role for key in request.by), MODEL, POSITION, SIGN]
    all_runs, lists = pl.concat(runs, how="diagonal"), entries.ranked_columns
    joined = wanted.join(all_runs, on=on, how="left", nulls_equal=True, maintain_order="left")
    long = joined.explode(lists).slice(-(2**62))
    long = long.filter((pl.col(SIGN) == 0) | pl.col(lists[0]).is_not_null())

    points = _running_sums(entries.unpacked(long, pl.col(SIGN)), entries, within=CURVE)
    if not entries.amounts:
        points = points.with_columns(TP - at_first(TP), FP - at_first(FP))
    points = points.with_columns(positives=TP.max().over(CURVE), negatives=FP.max().over(CURVE))
    of_variance = _left_below(_sum_names(entries)[2:], lambda sums: sums.max().over(CURVE))
    fn, tn = pl.col("positives") - TP, pl.col("negatives") - FP
    return Sweep(points.with_columns(fn=fn, tn=tn, **of_variance))


def _running_sums(
    ranked: pl.LazyFrame, entries: Entries, within: str | None = None
) -> pl.LazyFrame:
    """Running sums of each side, kept at the last entry of each tie."""
    is_positive = pl.col(POSITIVE).fill_null(False)
    if not entries.amounts:
        summed = ranked.with_columns(tp=is_positive.cast(pl.Int64).cum_sum())
        summed = summed.with_row_index("fp", offset=1).with_columns(FP.cast(pl.Int64) - TP)
    else:
        added: dict[str, pl.Expr] = {}
        for prefix in entries.amounts:
            amount = pl.col(f"{prefix}amount").fill_null(0.0)
            added |= {f"{prefix}tp": amount * is_positive, f"{prefix}fp": amount * ~is_positive}
        sums = pl.col(*added).cum_sum()
        # Taking off the earlier curves' sum afterwards would round a light curve away.
        sums = sums.over(within, mapping_strategy="explode") if within else sums
        summed = ranked.with_columns(**added).with_columns(sums)
    if SQUARED in entries.amounts:
        copies = pl.col(f"{UNWEIGHTED}amount")
        weight = pl.col("amount") / copies
        summed = with_weight_ratio(summed, pl.col(SCORE), pl.col(POSITIVE), weight, copies, within)
    return summed.filter((pl.col(SCORE) != pl.col(SCORE).shift(-1)).fill_null(True))
