"""The mean of several curves at each value of the horizontal rate, and their spread around it.

The curves come as lines: their points stand together, with CURVE, `x`, `y`, the curve's AREA and
whether it IS_COUNTED. The mean is a line again. Every step of a curve is an event at some `x`, and
summing the events in order of `x` takes one sort, however many curves there are.
"""

import polars as pl

from polars_clfeval._core.sweep import CURVE, IS_FIRST

AREA, IS_COUNTED = "area", "is counted"
X, Y = pl.col("x"), pl.col("y")
# Of a mean: how many curves there were, how many counted, and the spread of their areas.
N_CURVES, N_COUNTED, AREA_SD = "n curves", "n counted", "area_sd"
_OF_MEAN = [AREA, N_CURVES, N_COUNTED, AREA_SD]
# A curve's part in its mean.
_PART = pl.col("part")


def mean_roc(lines: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """A curve jumps where positives stand alone, and slopes through a tie."""
    lines = _with_parts(lines, keys).with_columns(start=X.shift(), foot=Y.shift()).cache()
    start, foot, kept = pl.col("start"), pl.col("foot"), [CURVE, *keys, *_OF_MEAN]
    steps = lines.filter(~pl.col("opens"), _PART > 0, foot < Y, pl.col(AREA).is_not_null())
    # Along a tie, y rises by `slope`, and y² by 2 · lean + 2 · bend · x.
    ties, slope = steps.filter(start < X), (Y - foot) / (X - start)
    of_tie = {"slope": slope, "lean": slope * (foot - slope * start), "bend": slope**2}
    of_tie = {name: _PART * term for name, term in of_tie.items()} | {"ties": pl.lit(1)}
    jumps = {"jump": _PART * (Y - foot), "squared jump": _PART * (Y**2 - foot**2)}
    events = [
        steps.filter(start == X).select(*kept, "x", **jumps),
        ties.select(*kept, x=start, **of_tie),
        ties.select(*kept, "x", **{name: -term for name, term in of_tie.items()}),
        *(lines.filter("opens").select(*kept, x=end) for end in (0.0, 1.0)),
    ]
    # Those of the ties that are under way. Without any, what is left of their sums is rounding.
    so_far = (pl.col([*of_tie]).cum_sum() - pl.col([*of_tie])).over(CURVE)
    along = _in_order(events, kept, [*jumps, *of_tie]).with_columns(so_far)
    width = (X - X.shift()).clip(0).fill_null(0) * (pl.col("ties") > 0)
    jump, squared_jump = map(pl.col, jumps)
    bending = 2 * pl.col("lean") + pl.col("bend") * (2 * X - width)
    along = along.with_columns(
        y=pl.col("slope").clip(0) * width + jump, squares=bending * width + squared_jump
    )
    climbed = pl.col("y", "squares").cum_sum().over(CURVE).clip(0, 1)
    along = along.with_columns(climbed).with_columns(_at_end(X == 1, 1.0)).cache()
    # A jump has two points: one at its foot, and one at its top.
    feet = along.filter(jump > 0).with_columns(
        y=(Y - jump).clip(0), squares=pl.col("squares") - squared_jump
    )
    curve = pl.concat([feet.with_columns(_at_end(X == 0, 0.0)), along]).sort(CURVE, "x", "y")
    curve = curve.with_columns(y=pl.when(pl.col(AREA).is_not_null()).then(Y.cum_max().over(CURVE)))
    return curve.with_columns(sd=_sd(), distance=X + Y.fill_null(0), length=2.0)


def _at_end(is_end: pl.Expr, value: float) -> list[pl.Expr]:
    """All curves meet at their ends."""
    return [pl.when(is_end).then(value).otherwise(name).alias(name) for name in ("y", "squares")]


def mean_precision(lines: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """A curve's precision holds from its last step of recall up to the next."""
    lines = _with_parts(lines, keys).with_columns(pl.col("x", "y").fill_null(0.0))
    heights = {"y": _PART * Y, "squares": _PART * Y**2}
    steps = lines.filter(pl.col("opens") | (X.shift() < X)).with_columns(**heights)
    # The next curve opens with a precision of 0, which is also what follows a last step.
    own, kept = pl.col([*heights]), [CURVE, *keys, *_OF_MEAN]
    along = _in_order(
        [steps.select(*kept, "x", own - own.shift(-1).fill_null(0))], kept, [*heights]
    )
    along = along.with_columns(
        pl.when(X > 0).then(own.cum_sum(reverse=True).over(CURVE).clip(0, 1))
    )
    return along.with_columns(sd=_sd(), distance=X, length=1.0)


def _with_parts(lines: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """One CURVE for all that share their keys, with what is known of its mean."""
    opens, is_counted = pl.col("opens"), pl.col(IS_COUNTED)
    # A curve that counts and has no area leaves the mean without one.
    areas = pl.when(opens & is_counted).then(pl.col(AREA).fill_null(float("nan")))
    of_all = {CURVE: pl.min(CURVE), N_CURVES: opens.sum(), N_COUNTED: (opens & is_counted).sum()}
    of_all |= {AREA: areas.mean().fill_nan(None), AREA_SD: areas.std().fill_nan(None)}
    marked = lines.with_columns(opens=IS_FIRST)
    marked = marked.with_columns(**{n: v.over(keys) if keys else v for n, v in of_all.items()})
    return marked.with_columns(part=pl.when(is_counted).then(1 / pl.col(N_COUNTED)).otherwise(0.0))


def _in_order(events: list[pl.LazyFrame], kept: list[str], summed: list[str]) -> pl.LazyFrame:
    """A row per curve and `x`, with the sums of its events."""
    merged = pl.concat(events, how="diagonal").group_by(CURVE, "x")
    of_curve = pl.first(*(name for name in kept if name != CURVE))
    return merged.agg(of_curve, pl.sum(*summed)).sort(CURVE, "x")


def _sd() -> pl.Expr:
    """From the mean of the heights and that of their `squares`, which round at about 1e-15."""
    variance, n = pl.col("squares") - Y**2, pl.col(N_COUNTED)
    return pl.when(n > 1).then((variance * (variance > 1e-13) * n / (n - 1)).abs().sqrt())
