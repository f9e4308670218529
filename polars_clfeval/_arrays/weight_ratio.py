"""How a class's weights compare with those of the other rows at the same score.

That tells sampling designs apart. Where rows were picked by their score, the ratio is 1. Where
one negative in 200 was kept, it is 1/200.
"""

import numpy as np

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._arrays.runs import group_sum


def weight_ratio(obs: Observations, label: int) -> Array:
    """A value per segment. NaN where the scores of the class and the rest do not overlap."""
    if obs.weight is None or not len(obs) or obs.weight.min() == obs.weight.max():
        return np.ones(obs.n_segments)
    return obs.layouts.get_or(("weight ratio", label), lambda: _from_neighbours(obs, label))


def _from_neighbours(obs: Observations, label: int) -> Array:
    """The geometric mean, over the positives, of each one's weight over a nearby negative's."""
    ranked, plain = ranking(obs, label), obs.unweighted()
    rows = ranked.accumulate(plain.total_weight)
    logs = ranked.accumulate(plain.weigh(np.log(np.asarray(obs.weight))))
    segment = ranked.points.numbers()

    def mean_logs(running_rows: Array, running_logs: Array) -> tuple[Array, Array, Array]:
        """The points at which a side has rows, how many, and the mean log of their weights."""
        tied = np.diff(running_rows.astype(np.float64), prepend=0)
        points = np.flatnonzero(tied > 0)
        return (
            points,
            tied[points],
            (running_logs[points] - running_logs[points - 1]) / tied[points],
        )

    positives, n_positives, own = mean_logs(rows.tp, logs.tp)
    negatives, _, others = mean_logs(rows.fp, logs.fp)
    if not len(negatives):
        return np.full(obs.n_segments, np.nan)
    # The nearest negatives above and below. In a tie they are the same.
    neighbours = np.array(
        [negatives.searchsorted(positives, "right") - 1, negatives.searchsorted(positives)]
    )
    is_between = (neighbours[0] >= 0) & (neighbours[1] < len(negatives))
    neighbours = neighbours.clip(0, len(negatives) - 1)
    is_between &= (segment[negatives[neighbours]] == segment[positives]).all(axis=0)
    # At the edge of a stratum the two differ, and a weight within their range shows no gap.
    gap = own - own.clip(others[neighbours].min(axis=0), others[neighbours].max(axis=0))
    counted = n_positives * is_between
    total, n = (
        group_sum(segment[positives], obs.n_segments, each) for each in (gap * counted, counted)
    )
    return np.asarray(np.exp(total / n))
