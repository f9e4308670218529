"""The spread of a count metric at every threshold. Arrays hold a value per point."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from operator import itemgetter

import numpy as np
import polars as pl

from polars_clfeval._inference import bounds
from polars_clfeval._inference.sizes import UNIT_TABLES, Size
from polars_clfeval._inference.spread import Spread, of_table
from polars_clfeval._inference.variance import count_clusters, of_cells
from polars_clfeval._kernels.arrays import Array, in_blocks
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._kernels.ranking import Ranking, ranking
from polars_clfeval._metrics.counted import CountMetric, Formula, gradient

CELL_PAIRS = list(combinations_with_replacement(range(4), 2))


@dataclass(frozen=True)
class SweepBounds:
    obs: Observations
    ranked: Ranking
    # The running sums of the rows' masses, of their squared weights, and of the rows themselves.
    tables: tuple[Counts, Counts, Counts]
    # Under clusters, how many each segment has, and the mass that a row adds to its own.
    n_clusters: Array | None = None
    mass_in_cluster: Array | None = None

    @classmethod
    def of(cls, obs: Observations, label: int | None) -> "SweepBounds":
        """Of one class, or of all classes pooled."""
        n_clusters = None if obs.cluster is None else count_clusters(obs)
        own = obs.pooled() if label is None else obs
        mass = own.mass
        if label is None and obs.cluster is None:
            # A row's entries are one cluster, and its count is how often that cluster occurs.
            own = own.changed(cluster=np.tile(np.arange(len(obs)), len(obs.scores)))
            n_clusters = obs.unweighted().total()
            mass = mass if own.count is None else own.weigh(own.count**-0.5)
        ranked = ranking(own, 1 if label is None else label)
        counts = ranked.accumulate(own.mass).counts
        squares, rows = (
            counts if own.weight is None else ranked.accumulate(each.mass).counts
            for each in (own.squared(), own.unweighted())
        )
        return cls(own, ranked, (counts, squares, rows), n_clusters, mass)

    @property
    def counts(self) -> Counts:
        return self.tables[0]

    def spread(self, metric: CountMetric, at: Array | slice) -> Spread:
        """At the points `at`."""
        counts, squares, rows = (table.each(itemgetter(at)) for table in self.tables)
        groups: list[Formula] = [lambda c: c.positives, lambda c: c.negatives]
        groups = [metric.trials] if metric.trials else groups
        kish = _least(group(counts) ** 2 / group(squares) for group in groups)
        size = Size(kish, _least(group(rows) for group in groups))
        if self.n_clusters is not None:
            n_clusters, products = self._n_clusters[at], self._products[:, at]
            clusters = _least(
                group(counts) ** 2 / _summed_squares(group(UNIT_TABLES), products)
                for group in groups
            )
            slopes = np.array(gradient(metric.formula, counts))
            scatter = _summed_squares(slopes, products) - (slopes * counts).sum(0) ** 2 / n_clusters
            variance = np.maximum(scatter, 0) * n_clusters / (n_clusters - 1)
            size = size._replace(clusters=clusters, n_clusters=n_clusters)
        elif metric.trials and self.obs.weight is None:
            share = metric.formula(counts)
            variance = share * (1 - share) / kish
        else:
            variance = of_cells(metric, counts, squares, rows.total)
        return of_table(metric, counts, squares, np.sqrt(variance), size)

    def one_sided(self, metric: CountMetric, side: int, confidence: float) -> Array:
        """At every point, the lower bound where `side` is -1, and the upper where it is 1."""

        def of_block(block: slice) -> Array:
            spread = self.spread(metric, block)
            z = spread.size.critical(confidence)
            if metric.trials is None:
                return spread.bounds(z)[side > 0]
            # The pick is the last point that passes, where a plain Wilson bound is at its boldest.
            rows = spread.size.rows / spread.design_effect
            corrected_for_continuity = (spread.value + side * 0.5 / rows).clip(0, 1)
            return bounds.wilson(corrected_for_continuity, rows, z)[side > 0]

        if self.n_clusters is not None:
            _ = self._products  # Once, and not in each thread.
        return in_blocks(of_block, len(self.counts.tp))

    @cached_property
    def _n_clusters(self) -> Array:
        return np.asarray(self.n_clusters)[self.ranked.points.numbers()]

    @cached_property
    def _products(self) -> Array:
        """For each of CELL_PAIRS and each point, the sum over clusters of the counts' product."""
        before, after = self._own_counts()
        segments, rows = self.ranked.segments, []
        for i, j in CELL_PAIRS:
            # A row changes the product of its own cluster alone.
            products = segments.running_sum(after[i] * after[j] - before[i] * before[j])
            if i >= 2:  # Products of fn and tn fall to zero at the last point, not rise from it.
                products -= segments.spread(products[segments.last])
            rows.append(self.ranked.at_points(products))
        return np.array(rows)

    def _own_counts(self) -> tuple[Array, Array]:
        """The counts of a row's cluster just before and after it is called: (cell, slot) each."""
        obs, ranked = self.obs, self.ranked
        mass = np.ones(len(obs)) if self.mass_in_cluster is None else self.mass_in_cluster
        mass = ranked.in_slots(mass)
        adds_tp, adds_fp = mass * ranked.is_positive, mass * ~ranked.is_positive
        slots = pl.DataFrame({"tp": adds_tp, "fp": adds_fp}).with_columns(
            segment=ranked.segments.numbers(), cluster=ranked.in_slots(np.asarray(obs.cluster))
        )
        called = slots.select(pl.col("tp", "fp").cum_sum().over("segment", "cluster")).to_numpy().T
        in_all = slots.select(pl.col("tp", "fp").sum().over("segment", "cluster")).to_numpy().T
        after = np.array([*called, *(in_all - called)])
        return after - np.array([adds_tp, adds_fp, -adds_tp, -adds_fp]), after


def _summed_squares(factors: Array, products: Array) -> Array:
    """The sum over clusters of the square of `factors` (one per cell) times their own counts."""
    terms = zip(CELL_PAIRS, products, strict=True)
    return np.asarray(sum((1 + (i != j)) * factors[i] * factors[j] * own for (i, j), own in terms))


def _least(sizes: Iterable[Array]) -> Array:
    """The least of the groups that have rows."""
    return np.asarray(np.fmin.reduce([np.where(size > 0, size, np.nan) for size in sizes]))
