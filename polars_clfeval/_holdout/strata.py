"""Clusters that hold several strata can leave a part without one. This moves a cluster there."""

import numpy as np

from polars_clfeval._arrays.runs import compact
from polars_clfeval._numbers import Array


def with_every_stratum(part: Array, stratum: Array, cluster: Array, shares: Array) -> Array:
    """Each row's part, changed only where one lacks a stratum. `shares` has a value per part."""
    n_strata, sizes = int(stratum.max(initial=0)) + 1, np.bincount(cluster)
    pairs = compact(cluster.astype(np.int64) * n_strata + stratum, len(sizes) * n_strata)[0]
    # Each combination of a cluster and a stratum, in order of cluster.
    clusters, strata = np.divmod(pairs.astype(np.int64), n_strata)
    of_cluster = np.zeros(len(sizes), part.dtype)
    of_cluster[cluster] = part
    # These two have the axes (stratum, part). A part is due a stratum if its share of the
    # clusters that hold it rounds to one or more.
    n_clusters = np.zeros((n_strata, len(shares)), int)
    np.add.at(n_clusters, (strata, of_cluster[clusters]), 1)
    in_all = n_clusters.sum(axis=1, keepdims=True)
    is_due = (in_all >= len(shares)) & (in_all * shares > 0.5)

    smallest_first = np.lexsort([sizes[clusters], strata])
    holders = np.split(clusters[smallest_first], np.cumsum(in_all)[:-1])
    for lacking, needy in np.argwhere(is_due & (n_clusters == 0)):
        if n_clusters[lacking, needy]:  # An earlier move has brought one along.
            continue
        for moved in holders[lacking]:
            own = strata[slice(*clusters.searchsorted([moved, moved + 1]))]
            donor = of_cluster[moved]
            is_last = n_clusters[own, donor] == 1
            if n_clusters[:, donor].sum() > len(own) and not (is_last & is_due[own, donor]).any():
                n_clusters[own, donor] -= 1
                n_clusters[own, needy] += 1
                of_cluster[moved] = needy
                break
    return np.asarray(of_cluster[cluster])
