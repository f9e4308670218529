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


def within(limits: Limits, value: Array, se: Array, z: Array, rows: Array) -> tuple[Array, Array]:
    """Bounds that are symmetric on a scale without limits: logit, log or the value's own.

    A flat sample, such as a perfect score, gets Wilson's bounds for a share of `rows`.
    """
    low, high = limits
    flat = is_flat(value, se)
    if np.isinf(high):
        reach = np.where(flat, np.nan, z * se)
        if np.isinf(low):
            return value - reach, value + reach
        factor = np.exp(reach / (value - low))
        return low + (value - low) / factor, low + (value - low) * factor
    share = ((value - low) / (high - low)).clip(0, 1)
    flat |= (np.minimum(share, 1 - share) < 1e-12) & ~np.isnan(se)
    odds = np.exp(np.minimum(z * se / (high - low) / (share * (1 - share)), 700))
    logit = share / (share + (1 - share) * odds), share / (share + (1 - share) / odds)
    lower, upper = low + (high - low) * np.where(flat, wilson(share, rows, z), logit)
    return np.minimum(lower, value), np.maximum(upper, value)
