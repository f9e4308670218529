"""What bounds are made of: the variation that a sample shows, and the rows that it may lack.

A standard error is blind to rows that did not occur, so it shrinks to nothing just when a small
sample is lucky. Each bound therefore also allows for the pull of one more row its way.
"""

from dataclasses import dataclass, replace

import numpy as np

from polars_clfeval._inference import bounds
from polars_clfeval._inference.sizes import Size
from polars_clfeval._inference.variance import of_cells
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._metrics.base import Pulls
from polars_clfeval._metrics.counted import CountMetric, row_masses, with_one_more_row


@dataclass(frozen=True)
class Spread:
    """Arrays of one shape, with an element for each value."""

    value: Array
    se: Array
    limits: bounds.Limits
    pulls: Pulls
    # How many rows pull together, as those of a cluster do.
    design_effect: Array
    size: Size
    # For a ratio of rates: the centre and error of Wald's bounds on the scale of log odds.
    odds: tuple[Array, Array] | None = None

    @classmethod
    def of(
        cls, value: Array, se: Array, limits: bounds.Limits, pulls: Pulls, size: Size
    ) -> "Spread":
        effect = np.ones(np.shape(value))
        if pulls.variance is not None:
            # A value at its limit has no variance by the formula, but resamples may give it one.
            least = np.maximum(pulls.down, pulls.up) * np.minimum(
                se, np.maximum(pulls.down, pulls.up)
            )
            effect = np.fmax(se**2 / np.maximum(pulls.variance, least), 1)
        if size.clusters is not None:
            # Few errors cannot show that they come in clusters, so until there are more, they do.
            errors = np.nan_to_num((se / np.maximum(pulls.down, pulls.up)) ** 2 / effect)
            effect = np.fmax(effect, (size.rows / size.clusters) ** (1 / (1 + errors)))
        return cls(value, se, limits, pulls, effect, size)

    @property
    def one_row(self) -> Array:
        """How far the value moves if one row goes from best to worst."""
        return np.asarray(self.pulls.down + self.pulls.up)

    @property
    def errors(self) -> Array:
        """How many of the strongest pulls would make up the variance. With few, it is unsure."""
        strongest = np.maximum(self.pulls.down, self.pulls.up) * self.design_effect
        return np.where(strongest > 0, (self.se / strongest) ** 2, self.size.rows)

    def bounds(self, z: Array) -> tuple[Array, Array]:
        value, (least, most) = self.value, self.limits
        if self.odds is not None:
            low, high = bounds.on_odds_scale(self.limits, *self.odds, z)
            return np.minimum(low, value), np.maximum(high, value)
        down, up = (pull * self.design_effect for pull in self.pulls[:2])
        fall = bounds.score_reach(self.se, down, value - least, z)
        rise = bounds.score_reach(self.se, up, most - value, z)
        is_known = np.isfinite(value + fall + rise) & (fall + rise > 1e-9 * np.abs(value))
        is_known &= np.abs(value.clip(least, most) - value) < 1e-9  # A stated range may be wrong.
        return np.where(is_known, value - fall, np.nan), np.where(is_known, value + rise, np.nan)


def of_table(metric: CountMetric, counts: Counts, squares: Counts, se: Array, size: Size) -> Spread:
    """Of one class against the rest. `squares` holds each cell's sum of squared weights."""
    value, limits = metric.formula(counts), metric.known_range
    if metric.trials is not None:
        return Spread.of(value, se, limits, Pulls.of_share(value, limits, size.rows), size)

    def in_same_total(table: Counts) -> Array:
        """A metric that is a total, such as a cost, must not grow with the sample."""
        shrink = counts.total / table.total
        return np.asarray(metric.formula(table.each(lambda cells: cells * shrink)))

    changes = np.array(with_one_more_row(in_same_total, counts, squares))
    changes[~np.isfinite(changes)] = 0
    down, up = (-changes).max(axis=0).clip(0), changes.max(axis=0).clip(0)
    rows = counts.total**2 / squares.total
    apart = None if size.clusters is None else of_cells(metric, counts, squares, rows)
    spread = Spread.of(value, se, limits, Pulls(down, up, apart), size)
    if not metric.has_odds_scale:
        return spread

    # A table with an empty cell gets half a row more in each (Haldane, 1956).
    has_empty = np.min(counts, axis=0) == 0
    masses = np.array(row_masses(counts, squares))
    filled, filled_squares = Counts(*counts + masses / 2), Counts(*squares + masses**2 / 2)
    filled_se = np.sqrt(of_cells(metric, filled, filled_squares, rows + 2) * spread.design_effect)
    centre = np.where(has_empty, np.asarray(metric.formula(filled)), value)
    return replace(spread, odds=(centre, np.where(has_empty, filled_se, se)))
