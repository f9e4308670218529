"""How far one column has moved in each group: a column of numbers, or one that goes by value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import WeightedRows
from polars_clfeval._arrays.runs import Runs, compact, group_sum, in_threads
from polars_clfeval._errors import DataError
from polars_clfeval._monitoring.clusters import Dependence
from polars_clfeval._monitoring.distributions import Distribution
from polars_clfeval._monitoring.histograms import LEAST_MOVE, Histograms
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._stats.intervals.small_samples import COARSE_BINS

MAX_BINS_IN_ALL = 10_000_000


class Shift(NamedTuple):
    """A value per compared group."""

    psi: Array
    distance: Array
    p_value: Array
    # That of a share which has doubled or halved.
    doubling_p: Array

    def where(self, is_defined: Array) -> "Shift":
        return Shift(*(np.where(is_defined, each, np.nan) for each in self))


class SidePairs:
    """Rows whose segments are the sides of `pairs`, which has the axes (side, pair)."""

    def __init__(self, obs: WeightedRows, pairs: Array) -> None:
        self.obs, self.pairs, self.n_pairs = obs, pairs, pairs.shape[1]
        self.amounts = _amounts(obs)
        self._rows: list[Array] = []

    def numeric_shift(self, column: Column, values: Array, bins: int) -> Shift:
        """`values` are floats, with NaN for null."""
        from scipy.special import chdtrc, kolmogorov

        _check_size(column, self.n_pairs * bins, "Pass fewer `bins`")
        rows = self._rows = self._rows or self.obs.segment_rows()
        sides = np.unique(self.pairs[1]).tolist()
        each = in_threads(
            lambda s: Distribution.from_rows(values, self.amounts, rows[s]), sides, len(values)
        )
        references = dict(zip(sides, each, strict=True))
        edges = {side: reference.edges(bins) for side, reference in references.items()}
        expected = {side: references[side].histogram(edges[side]) for side in sides}

        ties = {side: reference.ties(LEAST_MOVE) for side, reference in references.items()}

        def measure(pair: list[int]) -> tuple[Array, float, Array, Array]:
            own, side = Distribution.from_rows(values, self.amounts, rows[pair[0]]), pair[1]
            both = np.stack([own.histogram(edges[side]), expected[side]], axis=1)
            return both, own.distance(references[side]), *_shares(own, references[side], ties[side])

        # Threads only hinder each other on small groups.
        found = in_threads(measure, self.pairs.T.tolist(), 100 * len(values) // self.n_pairs)
        of_quantiles, distances, of_values, are_watched = zip(*found, strict=True)
        distance, are_known = (
            np.array(distances),
            [np.arange(each.shape[-1])[::-1] > 0 for each in of_quantiles],
        )
        every, is_known = _end_to_end(of_quantiles, are_known)
        by_value, is_watched = _end_to_end(of_values, are_watched)

        def coarsely(side: int, rows: Array) -> Array:
            edges = np.append(references[side].edges(COARSE_BINS), np.inf)
            return np.asarray(edges.searchsorted(values[rows]))

        dependence = Dependence.from_clusters(self.obs, self.amounts, self.pairs, coarsely)
        rows_known = every.take(is_known).effective_rows() / dependence.inflation
        of_known = kolmogorov(distance * np.sqrt(rows_known))
        # The distance is blind to nulls, so their share has a test of its own.
        statistic, degrees_of_freedom = every.pooled(is_known).chi_square()
        has_nulls = every.sum(~is_known) > 0
        of_nulls = chdtrc(np.maximum(degrees_of_freedom, 1), statistic / dependence.inflation)
        tests = np.where(np.isnan(distance), 1, 2)
        of_both = np.minimum(tests * np.fmin(of_known, of_nulls), 1.0)
        p_value = dependence.p_value(np.where(has_nulls, of_both, of_known))
        doubling_p = by_value.doubling_p(dependence.of_one_value, is_watched)
        return Shift(every.psi(), distance, p_value, doubling_p).where(every.has_both_sides)

    def categorical_shift(self, column: Column, codes: Array, n_values: int) -> Shift:
        """`codes` number each row's value."""
        from scipy.special import chdtrc

        every = self._histograms(column, codes, n_values)
        dependence = Dependence.from_clusters(
            self.obs, self.amounts, self.pairs, lambda _, rows: _few_bins(codes[rows], n_values)
        )
        statistic, degrees_of_freedom = every.chi_square()
        p_value = chdtrc(np.maximum(degrees_of_freedom, 1), statistic / dependence.inflation)
        doubling_p = every.doubling_p(dependence.of_one_value)
        shift = Shift(every.psi(), every.total_variation(), dependence.p_value(p_value), doubling_p)
        return shift.where(every.has_both_sides)

    def _histograms(self, column: Column, codes: Array, n_values: int) -> Histograms:
        obs = self.obs
        cells, of_rows = compact(obs.within_segment(codes, n_values), obs.n_segments * n_values)
        per_row = [None] * 3 if self.amounts is None else self.amounts
        amounts = np.array([group_sum(of_rows, len(cells), amount) for amount in per_row])
        side, value = np.divmod(cells, n_values)
        n_bins = np.bincount(side, minlength=obs.n_segments)[self.pairs].sum()
        _check_size(column, int(n_bins), f"Merge the rare ones among its {n_values:,} values")

        # A reference's cells serve each of its groups.
        of_sides = pl.DataFrame({"side": side, "value": value}).with_row_index("cell")
        group, reference = (
            pl.DataFrame({"side": sides}).with_row_index("pair").join(of_sides, on="side")
            for sides in self.pairs.astype(side.dtype)
        )
        both = group.join(reference, on=["pair", "value"], how="full", coalesce=True)
        both = both.sort("pair", "value").fill_null(len(cells))
        with_empty_cell = np.pad(amounts, ((0, 0), (0, 1)))
        cell = both.select("cell", "cell_right").to_numpy().T
        return Histograms(
            self.n_pairs, both["pair"].cast(pl.Int64).to_numpy(), with_empty_cell[:, cell]
        )


def _shares(own: Distribution, reference: Distribution, ties: Array) -> tuple[Array, Array]:
    """Amounts with the axes (amount, side, bin), and which bins are watched for doubling.

    Those are each common value, the values under and over the reference's range, and the nulls.
    """
    ends = reference.values[[0, reference.n_known - 1]] if reference.n_known else np.zeros(2)
    ties = np.union1d(ties, own.ties(LEAST_MOVE))
    ties = ties[(ends[0] <= ties) & (ties <= ends[1])]
    edges = np.unique([*np.nextafter([ends[0], *ties], -np.inf), *ties, ends[1]])
    is_watched = np.zeros(len(edges) + 2, bool)
    is_watched[[0, *edges.searchsorted(ties), -2, -1]] = True
    return np.stack([own.histogram(edges), reference.histogram(edges)], axis=1), is_watched


def _end_to_end(amounts: Sequence[Array], marks: Sequence[Array]) -> tuple[Histograms, Array]:
    """From each pair's bins and a mark for each, those that hold rows."""
    pair = Runs.from_lengths(list(map(len, marks))).numbers()
    every = Histograms(len(marks), pair, np.concatenate(amounts, axis=-1, dtype=np.float64))
    is_used = every.amounts[0].any(axis=0)
    return every.take(is_used), np.concatenate(marks)[is_used]


def _amounts(obs: WeightedRows) -> Array | None:
    """The axes are (count or total weight or squared weights, row). None where all are 1."""
    if obs.total_weight is None:
        return None
    count = np.ones(len(obs)) if obs.count is None else obs.count
    # Scaled, so that squares stay in range under any unit of weight.
    weight = 1.0 if obs.weight is None else obs.weight / obs.weight.max(initial=0)
    return np.array([count, count * weight, count * weight**2])


def _few_bins(codes: Array, n_values: int) -> Array:
    """Values share bins by turns, which keeps what a cluster has in common."""
    return np.asarray(compact(codes, n_values)[1].astype(np.int64) % (2 * COARSE_BINS))


def _check_size(column: Column, n_bins: int, advice: str) -> None:
    if n_bins > MAX_BINS_IN_ALL:
        raise DataError(
            f"{column} makes {n_bins:,} bins over all groups, past the limit of "
            f"{MAX_BINS_IN_ALL:,}. {advice}, or choose longer periods."
        )
