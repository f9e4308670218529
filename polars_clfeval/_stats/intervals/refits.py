"""Bounds for a way of training, from several runs of it: folds, or seeds on one test set.

Arrays have the axes (segment or comparison, scope's column), and some a last one of the runs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import compact
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._numbers import Array
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.compare.differences import (
    Difference,
    Marginals,
    paired_difference,
    se_under_clusters,
    unpaired_difference,
    within_span,
)
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.intervals.estimates import (
    Estimate,
    IntervalOptions,
    estimate,
    standard_error,
)
from polars_clfeval._stats.intervals.small_samples import ONE_TEST_SET
from polars_clfeval._stats.intervals.variance import Term, count_clusters

MAX_RUN_VALUES = 10_000_000
# Leaving out more of the runs than this would bias their mean.
UNDEFINED_SHARE = 0.1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MeanOverRuns(Metric):
    """A metric's mean over the runs in which it is defined."""

    of_run: Metric

    @classmethod
    def from_metric(cls, metric: Metric) -> "MeanOverRuns":
        return cls(name=metric.name, needs=metric.needs, of_run=metric)

    def each_run(self, obs: Observations, scope: Scope) -> Array:
        if (n := obs.n_segments * obs.n_runs * scope.width) > MAX_RUN_VALUES:
            raise DataError(
                f"{obs.n_runs:,} runs make {n:,} values of {self.name!r} here, over the limit of "
                f"{MAX_RUN_VALUES:,}. Number the runs alike in every segment, or pass less in `by`."
            )
        runs = obs.by_run()
        values = self.of_run.values(runs, scope)
        return _runs_last(np.where(runs.total()[..., None] > 0, values, np.nan), obs)

    def values(self, obs: Observations, scope: Scope) -> Array:
        return _mean(self.each_run(obs, scope))

    @property
    def has_influence(self) -> bool:
        return self.of_run.has_influence

    def influence(self, obs: Observations, scope: Scope) -> Array:
        is_defined = ~np.isnan(self.each_run(obs, scope.undefined_as_null())[:, 0])
        share = obs.by_run().per_row((is_defined / is_defined.sum(-1, keepdims=True)).ravel())
        return np.where(share > 0, share * self.of_run.influence(obs.by_run(), scope), 0.0)


def counted_runs(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """Each run's value. All are NaN where too many are, as leaving those out would be biased."""

    def find() -> Array:
        each_run = MeanOverRuns.from_metric(metric).each_run(obs, scope)
        if metric.weighs_classes_alike(scope):  # A run of one class would give that class's value.
            whole, own = (_has_several_classes(rows)[:, None] for rows in (obs, obs.by_run()))
            each_run = np.where(whole[..., None] & ~_runs_last(own, obs), np.nan, each_run)
        has_rows = _rows_of_runs(obs)[:, None] > 0
        share = (np.isnan(each_run) & has_rows).sum(axis=-1) / has_rows.sum(axis=-1)
        return np.where(share[..., None] > UNDEFINED_SHARE, np.nan, each_run)

    return obs.sums.get_or(("counted runs", metric, scope.key, scope.zero_division), find)


def _has_several_classes(obs: Observations) -> Array:
    return np.bincount(obs.pairs_in_truth()[0], minlength=obs.n_segments) > 1


def mean_of_runs(metric: Metric, obs: Observations, scope: Scope) -> Array:
    return _mean(counted_runs(metric, obs, scope))


def warn_of_undefined_runs(rows: Rows, metric: Metric, term: Term) -> None:
    """Where a value is null only because the rows are split into runs."""
    if not (is_null := np.isnan(mean_of_runs(metric, *term))).any():
        return
    if (is_null & ~np.isnan(metric.values(*term))).any():
        rows.warn_once("undefined runs", [undefined_in_runs(metric.name)])


def undefined_in_runs(metric: str) -> str:
    return (
        f"{metric!r} is undefined in over a tenth of the runs, as where each holds few cases. "
        "Leaving those out would be biased, so its mean is null there. To pool the rows, leave "
        "out `run`, and pass the case as `cluster` if it has several rows."
    )


class LuckOfRows(NamedTuple):
    """What the choice of cases alone leaves open about a mean over runs."""

    se: Array
    # Below and above, with the allowances that one run's bounds make for a small sample.
    half_widths: Array

    @classmethod
    def from_runs(
        cls, se: Array, each: Estimate | Difference, centre: Array, obs: Observations
    ) -> "LuckOfRows":
        """`each` has every run's own bounds, around `centre`."""
        of_runs = np.array([each.se, centre - each.low, each.high - centre])
        one_run_se, *one_run = _mean(_runs_last(of_runs, obs))
        left = np.where(one_run_se < 1e-9 * sum(one_run), 1.0, se / one_run_se)
        return cls(se, left * np.array(one_run))


@dataclass(frozen=True)
class RunMean:
    each_run: Array
    se: Array
    # Below the value, and above it.
    half_widths: Array
    critical_value: Array
    degrees_of_freedom: Array
    method: Array

    @property
    def value(self) -> Array:
        return _mean(self.each_run)

    def columns(self) -> dict[str, Array]:
        below, above = self.half_widths
        return {
            "se": self.se,
            "low": self.value - below,
            "high": self.value + above,
            "ci_method": self.method,
            **run_columns(self.each_run),
        }


def run_columns(each_run: Array) -> dict[str, Array]:
    return {"runs": (~np.isnan(each_run)).sum(axis=-1), "run_values": each_run}


def run_estimate(
    metric: Metric, obs: Observations, scope: Scope, options: IntervalOptions
) -> RunMean:
    mean = MeanOverRuns.from_metric(metric)

    def luck_of_rows() -> LuckOfRows:
        se = standard_error(mean, [Term(_cases_as_clusters(obs), scope)], options)[0]
        each = estimate(metric, obs.by_run(), scope, options)
        return LuckOfRows.from_runs(se, each, each.value, obs)

    def find() -> RunMean:
        found = _run_mean(
            counted_runs(metric, obs, scope), Sizes.from_rows(obs), luck_of_rows, options
        )
        least, most = metric.limits(obs, scope)
        to_limits = np.array([found.value - least, most - found.value]).clip(0)
        return replace(found, half_widths=np.minimum(found.half_widths, to_limits))

    return obs.sums.get_or(("run estimate", metric, scope.key, options), find)


def run_paired(metric: Metric, model: Term, baseline: Term, options: IntervalOptions) -> Difference:
    terms = model, baseline

    def luck_of_rows() -> LuckOfRows:
        by_case = [Term(_cases_as_clusters(obs), scope) for obs, scope in terms]
        se = standard_error(MeanOverRuns.from_metric(metric), by_case, options)[0]
        ours, theirs = (Term(obs.by_run(), scope) for obs, scope in terms)
        each = paired_difference(metric, ours, theirs, options)
        return LuckOfRows.from_runs(se, each, each.value - each.baseline, model.obs)

    alone = [run_estimate(metric, *term, options) for term in terms]
    sides = Marginals(*np.stack([_marginals(each) for each in alone], axis=1))
    each_run = np.array([each.each_run for each in alone])
    found = _run_difference(sides, each_run, Sizes.from_rows(model.obs), luck_of_rows, options)
    return within_span(found, metric, model)


def run_unpaired(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, options: IntervalOptions
) -> Difference:
    def luck_of_rows() -> LuckOfRows:
        mean, by_case = MeanOverRuns.from_metric(metric), _cases_as_clusters(obs)
        se = se_under_clusters(mean, by_case, scope, pairs, options)
        in_each_run = (pairs[..., None] * obs.n_runs + np.arange(obs.n_runs)).reshape(2, -1)
        each = unpaired_difference(metric, obs.by_run(), scope, in_each_run, options)
        return LuckOfRows.from_runs(se, each, each.value - each.baseline, obs)

    alone, sizes = run_estimate(metric, obs, scope, options), Sizes.from_rows(obs)
    sides = Marginals(*(field[pairs] for field in _marginals(alone)))
    of_pairs = sizes._replace(
        share=sizes.share[pairs].mean(axis=0),
        is_one_test_set=sizes.is_one_test_set[pairs].min(axis=0),
        are_random_splits=sizes.are_random_splits[pairs].max(axis=0),
        units=sizes.units[pairs].min(axis=0),
    )
    found = _run_difference(sides, alone.each_run[pairs], of_pairs, luck_of_rows, options)
    return within_span(found, metric, Term(obs, scope))


class Sizes(NamedTuple):
    """With the axes (segment, 1)."""

    # The mean share of the cases that a run holds.
    share: Array
    # Whether the runs are seeds, of which some may not have finished.
    is_one_test_set: Array
    # Whether some cases are tested once and others more often, so that yet others are in no run.
    are_random_splits: Array
    # The number of cases, or else of clusters.
    units: Array
    has_clusters: bool

    @classmethod
    def from_rows(cls, obs: Observations) -> "Sizes":
        cases, runs = (obs.n_distinct(np.asarray(codes)) for codes in (obs.case, obs.run))
        rows, largest_run = obs.unweighted().total(), _rows_of_runs(obs).max(axis=-1)
        are_random_splits = (rows > cases) & (_n_tested_once(obs) > 0)
        units = cases if obs.cluster is None else count_clusters(obs)
        each = rows / runs / cases, largest_run > ONE_TEST_SET * cases, are_random_splits, units
        return cls._make([*(values[:, None] for values in each), obs.cluster is not None])


def _rows_of_runs(obs: Observations) -> Array:
    """With the axes (segment, run)."""
    return obs.by_run().unweighted().total().reshape(obs.n_segments, obs.n_runs)


def _n_tested_once(obs: Observations) -> Array:
    """For each segment."""
    case = np.asarray(obs.case)
    span = 1 + int(case.max(initial=0))
    of_rows = compact(obs.within_segment(case, span), obs.n_segments * span)[1]
    return obs.unweighted().total(np.bincount(of_rows)[of_rows] == 1)


def _run_mean(
    each_run: Array, sizes: Sizes, luck_of_rows: Callable[[], LuckOfRows], options: IntervalOptions
) -> RunMean:
    value, n_runs = _mean(each_run), (~np.isnan(each_run)).sum(axis=-1)
    degrees_of_freedom = np.where(n_runs > 1, n_runs - 1, np.nan)
    between_runs = np.nansum((each_run - value[..., None]) ** 2, axis=-1) / degrees_of_freedom
    between_runs = np.where(np.isfinite(value), between_runs, np.nan)
    # Folds share their training rows, so their values are alike (Nadeau and Bengio, 2003).
    variance = between_runs * (1 / n_runs + sizes.share / (1 - sizes.share))
    least, probability = np.zeros((2, *value.shape)), (1 + options.level) / 2
    # Random splits miss some cases, so the share is too high, and the bounds are wider than theirs.
    method = np.where(sizes.are_random_splits, "corrected_t+splits", "corrected_t")
    method = np.broadcast_to("corrected_t+cluster" if sizes.has_clusters else method, value.shape)

    is_one_test_set = sizes.is_one_test_set
    if is_one_test_set.any() or sizes.has_clusters:
        rows, of_runs = luck_of_rows(), between_runs / n_runs
        of_rows = rows.se**2
        # A cluster that spans the folds moves them all alike, which their spread cannot show.
        variance = np.maximum(variance, of_rows) if sizes.has_clusters else variance
        variance = np.where(is_one_test_set, of_rows + of_runs, variance)
        noise = of_rows**2 / (sizes.units - 1) + of_runs**2 / degrees_of_freedom
        satterthwaite = np.where(noise == 0, sizes.units - 1, variance**2 / noise)
        degrees_of_freedom = np.where(is_one_test_set, satterthwaite, degrees_of_freedom)
        # With two runs Satterthwaite's is too bold, so each part gets its own t.
        of_two_runs = bounds.critical_value(probability, 1.0) * np.sqrt(of_runs) * (n_runs == 2)
        least = np.where(is_one_test_set, np.hypot(rows.half_widths, of_two_runs), 0.0)
        method = np.where(is_one_test_set, "satterthwaite+score", method)

    se, t = np.sqrt(variance), bounds.critical_value(probability, degrees_of_freedom)
    half_widths = np.maximum(t * se, least)
    # Folds that all give one value show nothing of how it varies.
    half_widths[:, bounds.is_flat(value, half_widths.sum(axis=0))] = np.nan
    return RunMean(each_run, se, half_widths, t, degrees_of_freedom, method)


def _run_difference(
    sides: Marginals,
    each_run: Array,
    sizes: Sizes,
    luck_of_rows: Callable[[], LuckOfRows],
    options: IntervalOptions,
) -> Difference:
    """`sides` and `each_run` start with an axis of the value and the baseline."""
    each_run = np.where(np.isnan(each_run).any(axis=0), np.nan, each_run)
    found = _run_mean(each_run[0] - each_run[1], sizes, luck_of_rows, options)
    gap, (below, above) = found.value, found.half_widths
    statistic = gap / np.where(gap > 0, below, above) * found.critical_value
    p_value = bounds.two_sided_p(statistic, found.degrees_of_freedom)
    sides = sides._replace(value=_mean(each_run))
    return Difference(sides, found.se, gap - below, gap + above, p_value, found.method, each_run)


def _marginals(alone: RunMean) -> Marginals:
    """Those that a ratio needs. A side that never varies is taken for exact."""
    (below, above), unused = np.nan_to_num(alone.half_widths), np.full(alone.se.shape, np.nan)
    return Marginals(alone.value, alone.se, below, above, unused, unused, unused, unused, unused)


def _cases_as_clusters(obs: Observations) -> Observations:
    return obs if obs.cluster is not None else replace(obs, cluster=obs.case)


def _runs_last(values: Array, obs: Observations) -> Array:
    """From the last two axes (segment and run, column) to (segment, column, run)."""
    *leading, n_values, width = values.shape
    return values.reshape(*leading, n_values // obs.n_runs, obs.n_runs, width).swapaxes(-1, -2)


def _mean(each_run: Array) -> Array:
    return np.asarray(np.nansum(each_run, axis=-1) / (~np.isnan(each_run)).sum(axis=-1))
