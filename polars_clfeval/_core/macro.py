"""The mean of the classes' curves, at each value of the horizontal rate.

Every step of a class's curve is an event at some `x`. Summing the events in order of `x` gives the
mean for the cost of one sort, however many classes there are.
"""

import polars as pl

from polars_clfeval._core.sweep import CURVE, IS_OPENING
from polars_clfeval._metrics.count_formulas import FPR, PRECISION, RECALL
from polars_clfeval._numbers import COLUMNS

X, Y = pl.col("x"), pl.col("y")


def mean_roc(points: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """A class's curve jumps where positives stand alone, and slopes through a tie."""
    points = _with_parts(points, keys, "roc_auc").with_columns(
        x=FPR.expression(), y=RECALL.expression()
    )
    points = points.with_columns(start=X.shift(), rise=(Y - Y.shift()) * pl.col("part"))
    steps = points.filter(~IS_OPENING, pl.col("rise") > 0, pl.col("roc_auc").is_not_null())
    start, rise, kept = pl.col("start"), pl.col("rise"), [CURVE, *keys, "roc_auc"]
    ties, slope = steps.filter(start < X), rise / (X - start)
    events = [
        steps.filter(start == X).select(*kept, "x", jump=rise, slope_change=0.0),
        ties.select(*kept, x=start, jump=0.0, slope_change=slope),
        ties.select(*kept, "x", jump=0.0, slope_change=-slope),
        *(
            points.filter(IS_OPENING).select(*kept, x=end, jump=0.0, slope_change=0.0)
            for end in (0.0, 1.0)
        ),
    ]
    jump, slope_change = pl.col("jump"), pl.col("slope_change")
    along = _in_order(events, kept).with_columns(
        slope=(slope_change.cum_sum() - slope_change).over(CURVE)
    )
    climbed = pl.col("slope").clip(0) * (X - X.shift()).clip(0).fill_null(0) + jump
    along = along.with_columns(y=climbed).with_columns(Y.cum_sum().over(CURVE).clip(0, 1))
    along = along.with_columns(y=pl.when(X == 1).then(1.0).otherwise(Y))
    # A jump has two points: one at its foot, and one at its top.
    feet = along.filter(jump > 0).with_columns(
        y=pl.when(X > 0).then((Y - jump).clip(0)).otherwise(0)
    )
    curve = pl.concat([feet, along]).sort(CURVE, "x", "y").with_columns(Y.cum_max().over(CURVE))
    is_defined = pl.col("roc_auc").is_not_null()
    return curve.with_columns(fpr=X, tpr=pl.when(is_defined).then(Y), distance=X + Y, length=2.0)


def mean_precision(points: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """A class's precision holds from its last step of recall up to the next."""
    points = _with_parts(points, keys, "average_precision")
    is_step = COLUMNS.tp > COLUMNS.tp.shift()
    steps = points.filter(IS_OPENING | is_step).with_columns(
        x=RECALL.expression(0.0), y=PRECISION.expression(0.0) * pl.col("part")
    )
    # The next class opens with a precision of 0, which is also what follows a last step.
    drop, kept = Y - Y.shift(-1).fill_null(0), [CURVE, *keys, "average_precision"]
    along = _in_order([steps.select(*kept, "x", y=drop)], kept)
    precision = pl.when(X > 0).then(Y.cum_sum(reverse=True).over(CURVE).clip(0, 1))
    return along.with_columns(recall=X, precision=precision, distance=X, length=1.0)


def _with_parts(points: pl.LazyFrame, keys: list[str], area: str) -> pl.LazyFrame:
    """One CURVE for all classes, with their mean area and each one's `part` in the mean."""
    is_true = COLUMNS.positives > 0
    marked = points.with_columns(opens_true_class=IS_OPENING & is_true)
    n_classes = pl.sum("opens_true_class")
    areas = pl.when("opens_true_class").then(pl.col(area).fill_null(float("nan")))
    of_all = {CURVE: pl.min(CURVE), "n classes": n_classes, area: areas.mean().fill_nan(None)}
    marked = marked.with_columns(**{n: v.over(keys) if keys else v for n, v in of_all.items()})
    return marked.with_columns(part=pl.when(is_true).then(1 / pl.col("n classes")).otherwise(0.0))


def _in_order(events: list[pl.LazyFrame], kept: list[str]) -> pl.LazyFrame:
    """A row per curve and `x`, with the sums of its events."""
    merged = pl.concat(events).group_by(CURVE, "x")
    of_curve = pl.first(*(name for name in kept if name != CURVE))
    return merged.agg(of_curve, pl.exclude(*kept, "x").sum()).sort(CURVE, "x")
