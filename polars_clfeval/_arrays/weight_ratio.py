"""How a class's weights compare with those of the other rows at the same score.

That tells sampling designs apart. Where rows were picked by their score, the ratio is 1. Where
one negative in 200 was kept, it is 1/200.
"""

import numpy as np

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._arrays.runs import Runs, group_sum


def weight_ratio(obs: Observations, label: int) -> Array:
    """A value per segment. NaN where the scores of the class and the rest do not overlap."""
    if obs.weight is None or not len(obs) or obs.weight.min() == obs.weight.max():
        return np.ones(obs.n_segments)
    return obs.layouts.get_or(("weight ratio", label), lambda: _from_neighbours(obs, label))


def _from_neighbours(obs: Observations, label: int) -> Array:
    """The geometric mean of how far each positive's weight lies from the nearest negatives'."""
    ranked = ranking(obs, label)
    ties = Runs(np.append(0, ranked.at_points(np.arange(len(ranked.score))) + 1))
    is_negative = ranked.in_order(~obs.is_true(label))
    log_weight = ranked.in_order(np.log(np.asarray(obs.weight)))
    heaviest = ties.max(np.where(is_negative, log_weight, -np.inf))
    lightest = -ties.max(np.where(is_negative, -log_weight, -np.inf))
    negatives = np.flatnonzero(np.isfinite(heaviest))
    if not len(negatives):
        return np.full(obs.n_segments, np.nan)

    # For each positive, the nearest ties above and below that hold a negative. It may be its own.
    positives = ties.numbers()[ranked.is_positive]
    above, below = negatives.searchsorted(positives, "right") - 1, negatives.searchsorted(positives)
    neighbours = negatives.take([above, below], mode="clip")
    segment = ranked.points.numbers()
    is_between = (above >= 0) & (below < len(negatives))
    is_between &= (segment[neighbours] == segment[positives]).all(axis=0)

    # At the edge of a stratum the negatives' weights differ. One within their range shows no gap.
    own = log_weight[ranked.is_positive]
    gap = own - own.clip(lightest[neighbours].min(axis=0), heaviest[neighbours].max(axis=0))
    copies = 1.0 if obs.count is None else ranked.in_order(obs.count)[ranked.is_positive]
    counted = copies * is_between
    total = group_sum(segment[positives], obs.n_segments, gap * counted)
    return np.asarray(np.exp(total / group_sum(segment[positives], obs.n_segments, counted)))
