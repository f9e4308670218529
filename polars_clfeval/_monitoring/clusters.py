"""How much more two histograms differ by chance when their rows come in clusters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polars_clfeval._arrays.observations import WeightedRows
from polars_clfeval._arrays.runs import compact, group_sum
from polars_clfeval._numbers import Array, effective_size
from polars_clfeval._stats.intervals import bounds


class Dependence(NamedTuple):
    """For each pair: the factor by which variance grows, and Student's degrees of freedom."""

    inflation: Array | float = 1.0
    degrees_of_freedom: Array | float = np.inf
    # The factor for the rows of one rare value, which may all be those of the largest cluster.
    of_one_value: Array | float = 1.0

    @classmethod
    def from_clusters(
        cls,
        obs: WeightedRows,
        amounts: Array | None,
        pairs: Array,
        bins_of: Callable[[int, Array], Array],
    ) -> "Dependence":
        """`bins_of(reference, rows)` puts rows in a few bins that suit that reference's side."""
        if obs.cluster is None:
            return cls()
        rows_of, found = obs.segment_rows(), np.full((3, pairs.shape[1]), np.nan)
        for i, (group, reference) in enumerate(pairs.T):
            rows = np.concatenate([rows_of[group], rows_of[reference]])
            side = np.repeat([0, 1], [len(rows_of[group]), len(rows_of[reference])])
            own = np.ones((3, len(rows))) if amounts is None else amounts[:, rows]
            if len(rows_of[group]) and len(rows_of[reference]):
                found[:2, i] = _design_effect(
                    side, obs.cluster[rows], bins_of(reference, rows), own
                )
                largest = np.bincount(2 * obs.cluster[rows].astype(np.int64) + side, own[0]).max()
                found[2, i] = np.maximum(found[0, i], largest)
        return cls(*found)

    def p_value(self, if_known: Array) -> Array:
        """Allow for a variance that few clusters gave, in a p-value that took it as known."""
        if np.isinf(self.degrees_of_freedom).all():
            return if_known
        return bounds.two_sided_p(bounds.critical_value(if_known / 2), self.degrees_of_freedom)


def _design_effect(side: Array, cluster: Array, bins: Array, amounts: Array) -> tuple[float, float]:
    """The greatest design effect of any contrast of the bins (Rao and Scott's upper bound).

    The arguments have a value per row. A cluster may have rows on both sides.
    """
    clusters, cluster = compact(cluster, int(cluster.max()) + 1)
    used, bins = compact(bins, int(bins.max()) + 1)
    shape = (2, len(clusters), len(used))
    cells = np.ravel_multi_index((side, cluster, bins), shape)
    total_weight, squares = group_sum(cells, int(np.prod(shape)), amounts[1:]).reshape(2, *shape)
    total = total_weight.sum(axis=(1, 2), keepdims=True)
    shares = total_weight.sum(axis=1, keepdims=True) / total
    sizes = total_weight.sum(2, keepdims=True) / total
    # Kish's number of clusters on the side that has fewer.
    effective = effective_size(1, (sizes**2).sum(axis=(1, 2)).max())
    if (sizes > 0).sum(axis=(1, 2)).min() < 2:
        return np.nan, np.nan
    # How far the gap in each bin's share moves without each cluster, corrected for its leverage.
    moved = np.subtract(*(total_weight / total - sizes * shares) / np.sqrt(1 - sizes))
    of_independent_rows = (squares / total**2).sum(axis=(0, 1))
    inflation = np.linalg.norm(moved / np.sqrt(of_independent_rows), ord=2) ** 2
    return max(float(inflation), 1.0), max(float(effective) - 1, 1.0)
