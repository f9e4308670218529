"""A sweep from the arrays, for bounds where rows are weighted or come in clusters.

A variance over clusters needs the sum over clusters of each product of two counts, at every point.
The entries that a pooled curve makes of one row are a cluster too.
"""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import Ranking, ranking
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._core.sweep import CURVE, CurveClasses, Sweep
from polars_clfeval._numbers import Array
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import MODEL, POSITION
from polars_clfeval._schemas import COUNTS, fields
from polars_clfeval._stats.intervals.unseen import weight_ratio
from polars_clfeval._stats.intervals.variance import count_clusters
from polars_clfeval._stats.results import Part, computed_result

N_CLUSTERS, WEIGHT_RATIO = "clusters", "weight ratio"
# The prefixes of counts that sum the squared weights, and of those that count weighted rows.
SQUARED, UNWEIGHTED = "squared ", "unweighted "
# The column that sums each product, by the positions of its two counts.
PRODUCTS = {
    (i, j): f"{COUNTS[i]} times {COUNTS[j]}" for i, j in combinations_with_replacement(range(4), 2)
}


def sampled_sweep(rows: Rows, classes: CurveClasses, has_clusters: bool) -> Sweep:
    is_pooled, used = classes.average == "micro", classes.scores(rows)

    def compute(sample: Sample) -> Iterator[Part]:
        curves = [(m, label) for m in sample.models for label in _curve_classes(m.obs, classes)]
        for number, (answers, label) in enumerate(curves):
            obs = answers.obs.as_probabilities() if rows.uses_probabilities else answers.obs
            position = 0 if used[answers.number].is_single else obs.scored.index(label)
            if is_pooled and classes.only is not None:
                obs = obs.only_scores(obs.codes(classes.only))
            own, code = (obs.pooled(), 1) if is_pooled and len(obs.scores) > 1 else (obs, label)
            segment, columns = _points(own, code)
            if has_clusters:
                columns |= _cluster_sums(obs, own, code)
            columns["label"] = obs.classes[label : label + 1]
            columns[CURVE] = segment * len(curves) + number
            columns |= {MODEL: answers.number, POSITION: position}
            yield Part(answers.number, segment, columns)

    prefixes = ["", SQUARED, UNWEIGHTED] if rows.weight else [""]
    sums = [prefix + name for prefix in prefixes for name in COUNTS]
    sums += ["positives", "negatives", WEIGHT_RATIO] if rows.weight else ["positives", "negatives"]
    sums += [N_CLUSTERS, *PRODUCTS.values()] if has_clusters else []
    columns = rows.label_field + fields(pl.Int64, CURVE, MODEL, POSITION)
    columns += fields(pl.Float64, "threshold", *sums)
    return Sweep(computed_result(rows, rows.selected(), columns, compute, by_role=True).lazy())


def _curve_classes(obs: Observations, classes: CurveClasses) -> list[int]:
    """Those that get a curve. Any one stands for a pooled curve."""
    found = obs.scored if classes.average else obs.curve_classes()
    if classes.only is not None:
        found = [code for code in obs.codes(classes.only).tolist() if code in obs.scored]
    return found[:1] if classes.average == "micro" else found


def cluster_squares(factors: Array, column: Callable[[str], Array]) -> Array:
    """The sum over clusters of the square of `factors`, one per count, times their own counts."""
    total = sum(
        (1 if i == j else 2) * factors[i] * factors[j] * column(name)
        for (i, j), name in PRODUCTS.items()
    )
    return np.asarray(total)


def _points(obs: Observations, label: int) -> tuple[Array, dict[str, Any]]:
    """Each point's segment, and its sums over the rows."""
    ranked = ranking(obs, label)
    segment, threshold = ranked.points.numbers(), ranked.at_points(ranked.score).astype(np.float64)
    threshold[ranked.points.first] = np.nan
    running = ranked.accumulate(obs.total_weight)
    columns = {"threshold": threshold, **running.counts._asdict()}
    columns |= {"positives": running.positives[segment], "negatives": running.negatives[segment]}
    if obs.weight is not None:
        columns[WEIGHT_RATIO] = weight_ratio(obs, label)[segment]
        for prefix, rows in ((SQUARED, obs.squared()), (UNWEIGHTED, obs.unweighted())):
            sums = ranked.accumulate(rows.total_weight).counts
            columns |= {prefix + name: each for name, each in sums._asdict().items()}
    return segment, columns


def _cluster_sums(rows: Observations, entries: Observations, label: int) -> dict[str, Array]:
    """Each point's sums over the clusters. `entries` are the rows, or else their classes pooled."""
    ranked, cluster, weight = ranking(entries, label), entries.cluster, entries.total_weight
    if cluster is not None:
        n_clusters = count_clusters(rows)
    else:
        # A row's entries are one cluster, and its count is how often that cluster occurs.
        cluster = np.tile(np.arange(len(rows)), len(entries) // max(len(rows), 1))
        n_clusters = rows.unweighted().total()
        weight = weight if entries.count is None else entries.weigh(entries.count**-0.5)
    columns = {N_CLUSTERS: n_clusters[ranked.points.numbers()]}
    before, after = _counts_in_own_cluster(ranked, cluster, weight)
    for (i, j), name in PRODUCTS.items():
        # A row changes the product of its own cluster alone.
        products = ranked.segments.running_sum(after[i] * after[j] - before[i] * before[j])
        if i >= 2:  # Products of fn and tn fall to zero at the last point, not rise from it.
            products -= ranked.segments.spread(products[ranked.segments.last])
        columns[name] = ranked.at_points(products)
    return columns


def _counts_in_own_cluster(
    ranked: Ranking, cluster: Array, weight: Array | None
) -> tuple[Array, Array]:
    """Just before and after each row is predicted positive, with the axes (count, position)."""
    weight = ranked.in_order(np.ones(len(cluster)) if weight is None else weight)
    adds_tp, adds_fp = weight * ranked.is_positive, weight * ~ranked.is_positive
    rows = pl.DataFrame({"tp": adds_tp, "fp": adds_fp}).with_columns(
        segment=ranked.segments.numbers(), cluster=ranked.in_order(cluster)
    )
    above = rows.select(pl.col("tp", "fp").cum_sum().over("segment", "cluster")).to_numpy().T
    in_all = rows.select(pl.col("tp", "fp").sum().over("segment", "cluster")).to_numpy().T
    after = np.array([*above, *(in_all - above)])
    return after - np.array([adds_tp, adds_fp, -adds_tp, -adds_fp]), after
