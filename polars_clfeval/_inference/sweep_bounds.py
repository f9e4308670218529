"""One-sided bounds of a count metric at every threshold. Arrays hold a value per point."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from operator import itemgetter

import numpy as np
import polars as pl

from polars_clfeval._inference import bounds
from polars_clfeval._inference.sizes import freedom
from polars_clfeval._inference.variance import of_cells
from polars_clfeval._kernels.arrays import Array, in_blocks
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import Ranking, RunningCounts
from polars_clfeval._metrics.counted import CountMetric, gradient


@dataclass(frozen=True)
class SweepBounds:
    obs: Observations
    ranked: Ranking
    points: RunningCounts
    confidence: float

    def bound(self, metric: CountMetric, side: int) -> Array:
        """The lower bounds where `side` is -1, and the upper where it is 1."""
        obs, counts = self.obs, self.points.counts
        squares = (
            counts if obs.weight is None else self.ranked.accumulate(obs.squared().mass).counts
        )
        degrees = freedom(obs)[:, 0]
        z, clusters = (
            self._spread(bounds.critical(self.confidence, degrees)),
            self._spread(degrees + 1),
        )
        n_rows = self._spread(obs.unweighted().total())
        clustered = None if obs.cluster is None else self._clustered_variance(metric, clusters)

        def of_block(block: slice) -> Array:
            own, own_squares = (table.each(itemgetter(block)) for table in (counts, squares))
            value, rows = metric.formula(own), _effective_rows(metric, own, own_squares)
            if not (metric.trials and obs.is_plain):
                variance = (
                    of_cells(metric, own, own_squares, n_rows[block])
                    if clustered is None
                    else clustered[block]
                )
                is_flat = bounds.is_flat(value, np.sqrt(variance))
                rows = np.where(is_flat, np.minimum(rows, clusters[block]), rows)
                if metric.trials is None:
                    return bounds.within(metric.range, value, np.sqrt(variance), z[block], rows)[
                        side > 0
                    ]
                # As many independent rows as would give a share this variance.
                rows = np.where(is_flat, rows, np.minimum(rows, value * (1 - value) / variance))
            # The pick is the last point that passes, where a plain Wilson bound is at its boldest.
            corrected_for_continuity = (value + side * 0.5 / rows).clip(0, 1)
            return bounds.wilson(corrected_for_continuity, rows, z[block])[side > 0]

        return in_blocks(of_block, len(z))

    def _spread(self, per_segment: Array) -> Array:
        return np.broadcast_to(self.points.segments.spread(per_segment), self.points.tp.shape)

    def _clustered_variance(self, metric: CountMetric, clusters: Array) -> Array:
        """A cluster's influence is the slopes times its own counts; its square needs products."""
        counts = self.points.counts
        slopes = gradient(metric.formula, counts)
        squares = sum(
            (1 if i == j else 2) * slopes[i] * slopes[j] * products
            for i, j, products in self._cell_products()
        )
        total = (np.array(slopes) * counts).sum(axis=0)
        return np.asarray(np.maximum(squares - total**2 / clusters, 0) * clusters / (clusters - 1))

    def _cell_products(self) -> Iterator[tuple[int, int, Array]]:
        """For each two cells, the sum over clusters of the product of the cluster's own counts."""
        before, after = self._own_counts()
        segments = self.ranked.segments
        for i, j in combinations_with_replacement(range(4), 2):
            # A row changes the product of its own cluster alone.
            products = segments.running_sum(after[i] * after[j] - before[i] * before[j])
            if i >= 2:  # Products of fn and tn fall to zero at the last point, not rise from it.
                products -= segments.spread(products[segments.last])
            yield i, j, self.ranked.at_points(products)

    def _own_counts(self) -> tuple[Array, Array]:
        """The counts of a row's cluster just before and after it is called: (cell, slot) each."""
        obs, ranked = self.obs, self.ranked
        mass = ranked.in_slots(np.ones(len(obs)) if obs.mass is None else obs.mass)
        adds_tp, adds_fp = mass * ranked.is_positive, mass * ~ranked.is_positive
        slots = pl.DataFrame({"tp": adds_tp, "fp": adds_fp}).with_columns(
            segment=ranked.segments.numbers(), cluster=ranked.in_slots(np.asarray(obs.cluster))
        )
        called = slots.select(pl.col("tp", "fp").cum_sum().over("segment", "cluster")).to_numpy().T
        in_all = slots.select(pl.col("tp", "fp").sum().over("segment", "cluster")).to_numpy().T
        after = np.array([*called, *(in_all - called)])
        return after - np.array([adds_tp, adds_fp, -adds_tp, -adds_fp]), after


def _effective_rows(metric: CountMetric, counts: Counts, squares: Counts) -> Array:
    """Kish's effective number of a share's trials, or else of the rarer side's rows."""
    trials = metric.trials or (lambda c: np.minimum(c.positives, c.negatives))
    return np.asarray(trials(counts) ** 2 / trials(squares))
