"""From a value and its uncertainty to bounds and p-values. SciPy is imported here, on first use."""

import numpy as np

from polars_clfeval._kernels.arrays import Array

Limits = tuple[float, float]


def critical(probability: Array | float, freedom: Array | float = np.inf) -> Array:
    """The quantile of Student's t, or of the normal where `freedom` is infinite."""
    from scipy.special import ndtri, stdtrit

    return np.where(np.isinf(freedom), ndtri(probability), stdtrit(freedom, probability))


def two_sided_p(statistic: Array, freedom: Array | float = np.inf) -> Array:
    from scipy.special import ndtr, stdtr

    tail = -np.abs(statistic)
    return 2 * np.where(np.isinf(freedom), ndtr(tail), stdtr(freedom, tail))


def sign_test_p(wins: Array, losses: Array) -> Array:
    """The exact two-sided test that wins and losses are equally likely."""
    from scipy.special import betainc

    fewer, more = np.minimum(wins, losses), np.maximum(wins, losses)
    return np.where(fewer == more, 1.0, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1.0))


def holm(p_values: Array) -> Array:
    """Holm (1979) for one family of tests. NaN is no test."""
    order = np.argsort(p_values)
    remaining = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1.0)
    return adjusted


def wilson(share: Array, trials: Array, z: Array) -> tuple[Array, Array]:
    """Wilson (1927)."""
    pull = z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.where(share <= 0, 0.0, centre - reach), np.where(share >= 1, 1.0, centre + reach)


def is_flat(value: Array, se: Array) -> Array:
    """Where the sample shows no variation, beyond the rounding of a numerical derivative."""
    return np.asarray(se <= 1e-9 * np.abs(value) + 1e-14)


def score_reach(se: Array, pull: Array, room: Array, z: Array) -> Array:
    """How far a bound lies from its value, towards a limit that is `room` away.

    One more row could move the value that way by `pull`. Were the truth `reach` away, the sample
    would lack such rows, and the variance would be (se² + reach · pull)(1 − reach / room). The
    bound is z of those errors away. For a share this is Wilson's; as pulls fade, it is Wald's.
    """
    variance = se**2
    squared, linear = 1 + z**2 * pull / room, z**2 * (pull - variance / room)
    root = np.sqrt(linear**2 + 4 * squared * z**2 * variance)
    # Two forms of one root, each free of cancellation on its side.
    reach = np.where(
        linear >= 0, (linear + root) / (2 * squared), 2 * z**2 * variance / (root - linear)
    )
    return np.where((room > 0) | np.isnan(se + z), np.minimum(reach, room), 0.0)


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


def tango_reach(wins: Array, losses: Array, rows: Array, z: Array) -> Array:
    """How far below wins less losses the lower bound of that number lies, by bisection."""
    lead = wins - losses
    far = np.minimum(2 * z * (z + np.sqrt(wins + losses)), lead + rows)
    near = np.zeros(far.shape)
    for _ in range(50):
        reach = (near + far) / 2
        is_inside = reach**2 <= z**2 * tango_variance(wins, losses, rows, lead - reach)
        near, far = np.where(is_inside, reach, near), np.where(is_inside, far, reach)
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
