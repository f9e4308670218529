"""The isotonic fit: the rates that rise with the score and lie closest to the truth."""

import numpy as np

from polars_clfeval._arrays.bins import Bins, bins_from_stretches
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import RunningCounts, ranking
from polars_clfeval._numbers import Array


def isotonic(obs: Observations, label: int) -> Bins:
    """The levels of each segment's fit. A level's rate is the prevalence of its rows."""
    ranked = ranking(obs, label)
    points = ranked.accumulate(obs.total_weight)
    rates = fitted_rates(points)
    # Rates that differ by rounding alone are one level.
    is_start = ~np.isclose(rates, np.roll(rates, 1), rtol=1e-10, atol=0)
    return bins_from_stretches(ranked, points, is_start)


def fitted_rates(points: RunningCounts) -> Array:
    """The fit at each point, with the axes (..., point). A point without weight gets 0."""
    from scipy.optimize import isotonic_regression

    positives, negatives = (np.diff(side, prepend=0) for side in (points.tp, points.fp))
    total_weight = positives + negatives
    total_weight[..., points.segments.first] = 0
    rates = np.zeros(total_weight.shape)
    for resample in np.ndindex(total_weight.shape[:-1]):
        for segment in points.segments.slices():
            used = (*resample, segment.start + np.flatnonzero(total_weight[resample][segment] > 0))
            if len(used[-1]):
                # Reversed, as the points descend.
                observed, weights = (
                    (positives[used] / total_weight[used])[::-1],
                    total_weight[used][::-1],
                )
                rates[used] = isotonic_regression(observed, weights=weights).x[::-1]
    return rates
