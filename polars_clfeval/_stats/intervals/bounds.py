"""From a value and its uncertainty to bounds and p-values. SciPy loads on first use."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_clfeval._numbers import Array, Numbers, where

Limits = tuple[float, float]


def critical_value(probability: Array | float, degrees_of_freedom: Array | float = np.inf) -> Array:
    """The quantile of Student's t, or of the normal where the degrees of freedom are infinite."""
    from scipy.special import ndtri, stdtrit

    of_student = stdtrit(degrees_of_freedom, probability)
    return np.where(np.isinf(degrees_of_freedom), ndtri(probability), of_student)


def two_sided_p(statistic: Array, degrees_of_freedom: Array | float = np.inf) -> Array:
    from scipy.special import ndtr, stdtr

    tail = -np.abs(statistic)
    return 2 * np.where(np.isinf(degrees_of_freedom), ndtr(tail), stdtr(degrees_of_freedom, tail))


def sign_test_p(wins: Array, losses: Array) -> Array:
    """The exact two-sided test that wins and losses are equally likely."""
    from scipy.special import betainc

    fewer, more = np.minimum(wins, losses), np.maximum(wins, losses)
    return np.where(fewer == more, 1.0, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1.0))


def holm(p_values: pl.Expr, family: Sequence[str] = (), n_unseen: int | pl.Expr = 0) -> pl.Expr:
    """Holm (1979), for the tests that share the columns `family`. Null is no test."""
    order = p_values.arg_sort(nulls_last=True)
    n_remaining = p_values.count().cast(pl.Int64) + n_unseen - pl.int_range(pl.len())
    ascending = (p_values.gather(order) * n_remaining).cum_max().clip(upper_bound=1)
    adjusted = ascending.gather(order.arg_sort())
    return adjusted.over(family) if family else adjusted


def binomial_variance(share: Numbers, trials: Numbers) -> Numbers:
    return share * (1 - share) / trials


def wilson(share: Numbers, trials: Numbers, z: Numbers) -> tuple[Numbers, Numbers]:
    """Wilson (1927)."""
    shrinkage = z**2 / trials
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    half_width = (shrinkage * share * (1 - share) + shrinkage**2 / 4) ** 0.5 / (1 + shrinkage)
    return where(share <= 0, 0.0, centre - half_width), where(share >= 1, 1.0, centre + half_width)


def clopper_pearson(share: Array, trials: Array, level: float) -> tuple[Array, Array]:
    """Clopper and Pearson (1934)."""
    from scipy.special import betaincinv

    hits, tail = np.round(share * trials), (1 - level) / 2
    low = np.where(hits == 0, 0.0, betaincinv(hits, trials - hits + 1, tail))
    return low, np.where(hits == trials, 1.0, betaincinv(hits + 1, trials - hits, 1 - tail))


def is_flat(value: Array, se: Array) -> Array:
    """Where the sample shows no variation, beyond the rounding of a numerical derivative."""
    return np.asarray(se <= 1e-9 * np.abs(value) + 1e-14)


def score_half_width(se: Array, pull: Array, to_limit: Array, z: Array) -> Array:
    """How far a bound lies from its value, towards a limit that is `to_limit` away.

    One more row could move the value that way by `pull`. Were the truth h away, the sample would
    lack such rows, and the variance would be (se² + h · pull)(1 − h / to_limit). The bound is z of
    those standard errors away. For a share this is Wilson's; as pulls fade, it is Wald's.
    """
    variance = se**2
    squared, linear = 1 + z**2 * pull / to_limit, z**2 * (pull - variance / to_limit)
    root = (linear**2 + 4 * squared * z**2 * variance) ** 0.5
    # Two forms of one root, each free of cancellation on its side.
    half_width = np.where(
        linear >= 0, (linear + root) / (2 * squared), 2 * z**2 * variance / (root - linear)
    )
    half_width = np.where(to_limit > 0, np.minimum(half_width, to_limit), 0.0)
    return np.where(np.isnan(se + z), np.nan, half_width)


def on_odds_scale(limits: Limits, value: Array, se: Array, z: Array) -> tuple[Array, Array]:
    """Wald's bounds for the logit of a value within (0, 1), or the log of one within (0, inf)."""
    rest = 1 - value / limits[1]
    factor = np.exp(np.minimum(z * se / (value * rest), 700))
    low, high = (value / (value / limits[1] + rest * each) for each in (factor, 1 / factor))
    return low, high


def tango_variance(wins: Array, losses: Array, rows: Array, lead: Array) -> Array:
    """Tango (1998): the variance of wins less losses among `rows` pairs, were its mean `lead`."""
    share = lead / rows
    linear = 2 * lead - (wins + losses) - (wins - losses) * share
    discriminant = np.maximum(linear**2 + 8 * losses * lead * (1 - share), 0)
    likeliest_losses = (np.sqrt(discriminant) - linear) / 4
    return np.asarray(np.maximum(2 * likeliest_losses + lead * (1 - share), 0))


def tango_half_width(wins: Array, losses: Array, rows: Array, z: Array) -> Array:
    """How far below wins less losses the lower bound of that number lies, by bisection."""
    lead = wins - losses
    far = np.minimum(2 * z * (z + np.sqrt(wins + losses)), lead + rows)
    near = np.zeros(far.shape)
    for _ in range(50):
        half_width = (near + far) / 2
        is_inside = half_width**2 <= z**2 * tango_variance(wins, losses, rows, lead - half_width)
        near, far = np.where(is_inside, half_width, near), np.where(is_inside, far, half_width)
    return np.asarray(far)


def least_ratio(top: Array, bottom: Array, fall: Array, rise: Array, joint: Array) -> Array:
    """The lower bound of top / bottom (Donner and Zou, 2012): where that of top − R · bottom is 0.

    The top may fall by `fall`, the bottom rise by `rise`, and their difference fall by `joint`.
    So the ratio's bound passes 1 just where the difference's passes 0.
    """
    fall = np.minimum(np.maximum(fall, joint - rise), top)
    shared = (fall**2 + rise**2 - joint**2).clip(-2 * fall * rise, 2 * fall * rise)
    squared, linear, constant = bottom**2 - rise**2, 2 * top * bottom - shared, top**2 - fall**2
    root = np.sqrt(np.maximum(linear**2 - 4 * squared * constant, 0))
    return np.where(constant == 0, 0.0, 2 * constant / (linear + root))
