"""The confidence level of a result's bounds. No column holds it, so it is named where they tell."""

from statistics import NormalDist

import polars as pl

from polars_clfeval._charts.result import Result

LEVELS = (0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
# From this many rows on, the narrowest bounds are within a percent of value ± z · se.
MANY_ROWS = 200


def level_of_wilson(share: pl.Series, low: pl.Series, trials: pl.Series) -> str:
    """As "95% ", or nothing unless all bounds are Wilson's at one level."""
    z = ((share - low) * (trials / (low * (1 - low))).sqrt()).filter(low > 0).drop_nulls()
    return (
        _named(z.min(), 1e-6) if len(z) and _named(z.min(), 1e-6) == _named(z.max(), 1e-6) else ""
    )


def level_of_bounds(result: Result) -> str:
    """Of `intervals` or `compare`: as "95% ", or nothing."""
    value, se, low, high, n = map(result.numbers, ("value", "se", "low", "high", "n"))
    if result.has("ci_method") and (is_wilson := result["ci_method"] == "wilson").any():
        value, se, low = (each.filter(is_wilson & (se > 0)) for each in (value, se, low))
        return level_of_wilson(value, low, value * (1 - value) / se**2)
    return _named(((high - low) / (2 * se)).filter((n >= MANY_ROWS) & (se > 0)).min(), 0.01)


def _named(z: object, tolerance: float) -> str:
    if not isinstance(z, float):
        return ""
    for level in LEVELS:
        if abs(z / NormalDist().inv_cdf((1 + level) / 2) - 1) < tolerance:
            return f"{100 * level:g}% "
    return ""
