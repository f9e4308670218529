"""One-sided bounds of a count metric at every point of a sweep."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from polars_clfeval._inference import bounds
from polars_clfeval._inference.estimates import freedom
from polars_clfeval._inference.variance import of_cells
from polars_clfeval._kernels.arrays import Array, in_blocks
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import Sweep, ranking, sweep
from polars_clfeval._metrics.counted import CountMetric, gradient


@dataclass(frozen=True)
class SweepBounds:
    obs: Observations
    label: int
    counts: Counts
    squares: Counts
    # These three hold a value per point.
    z: Array
    rows: Array
    clusters: Array

    @classmethod
    def of(cls, obs: Observations, label: int, points: Sweep, confidence: float) -> "SweepBounds":
        counts, degrees = points.counts(), freedom([obs])[:, 0]
        squares = counts if obs.weight is None else sweep(obs.squared(), label).counts()
        per_segment = bounds.critical(confidence, degrees), obs.unweighted().total(), degrees + 1
        per_point = (
            np.broadcast_to(points.segments.spread(v), points.tp.shape) for v in per_segment
        )
        return cls(obs, label, counts, squares, *per_point)

    def __call__(self, metric: CountMetric, side: int) -> Array:
        """The lower bounds where `side` is -1, and the upper where it is 1."""
        clustered = None if self.obs.cluster is None else self._clustered_variance(metric)

        def bound(block: slice) -> Array:
            counts, squares = (
                table.each(lambda cells: cells[block].astype(np.float64))
                for table in (self.counts, self.squares)
            )
            value, z = metric.formula(counts), self.z[block]
            trials = metric.trials or (lambda c: np.minimum(c.positives, c.negatives))
            rows = trials(counts) ** 2 / trials(squares)
            if not (metric.trials and self.obs.is_plain):
                variance = (
                    of_cells(metric, counts, squares, self.rows[block])
                    if clustered is None
                    else clustered[block]
                )
                flat = bounds.is_flat(value, np.sqrt(variance))
                rows = np.where(flat, np.minimum(rows, self.clusters[block]), rows)
                if metric.trials is None:
                    return bounds.within(metric.range, value, np.sqrt(variance), z, rows)[side > 0]
                rows = np.where(flat, rows, np.minimum(rows, value * (1 - value) / variance))
            # The pick is the last point that passes, where a plain Wilson bound is at its boldest.
            cautious = (value + side * 0.5 / rows).clip(0, 1)
            return bounds.wilson(cautious, rows, z)[side > 0]

        return in_blocks(bound, len(self.z))

    def _clustered_variance(self, metric: CountMetric) -> Array:
        counts = self.counts.each(lambda cells: cells.astype(np.float64))
        slopes = gradient(metric.formula, counts)
        scatter = -((np.array(slopes) * counts).sum(axis=0) ** 2) / self.clusters
        for i, j, products in self._cell_products():
            scatter += (1 if i == j else 2) * slopes[i] * slopes[j] * products
        return np.asarray(np.maximum(scatter, 0) * self.clusters / (self.clusters - 1))

    def _cell_products(self) -> Iterator[tuple[int, int, Array]]:
        """For each two cells, the sum over clusters of the product of the cluster's own counts."""
        obs, ranked = self.obs, ranking(self.obs, self.label)
        segments = ranked.segments
        mass = ranked.in_slots(np.ones(len(obs)) if obs.mass is None else obs.mass)
        up, down = mass * ranked.is_positive, mass * ~ranked.is_positive
        slots = pl.DataFrame({"up": up, "down": down}).with_columns(
            segment=np.repeat(np.arange(len(segments)), segments.lengths),
            cluster=ranked.in_slots(np.asarray(obs.cluster)),
        )
        so_far, in_all = (
            slots.select(total.over("segment", "cluster")).to_numpy().T
            for total in (pl.col("up", "down").cum_sum(), pl.col("up", "down").sum())
        )
        after = np.array([*so_far, *(in_all - so_far)])
        before = after - np.array([up, down, -up, -down])
        for i, j in combinations_with_replacement(range(4), 2):
            products = segments.running_sum(after[i] * after[j] - before[i] * before[j])
            if i >= 2:  # Products of fn and tn fall to zero at the last point, not rise from it.
                products -= segments.spread(products[segments.last])
            yield i, j, ranked.at_points(products)
