"""A metric's value with its standard error and bounds, by the method that suits it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._errors import check_number, check_switch, check_whole
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.ranked import RankMetric
from polars_clfeval._numbers import Array, Counts, Numbers, effective_size
from polars_clfeval._progress import Progress
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.intervals.bootstrap import Resampled, resampled_changes
from polars_clfeval._stats.intervals.sizes import rests_on_one_row, sample_size, trials
from polars_clfeval._stats.intervals.small_samples import (
    BIAS_PER_RESAMPLED,
    HALF_A_ROW,
    HEAVIER,
    UNSEEN_DISAGREEMENTS,
    Pulls,
    SampleSize,
    design_effect,
    pulls,
    share_pulls,
    table_pulls,
    with_half_rows,
    with_heavier_rows,
)
from polars_clfeval._stats.intervals.unseen import (
    class_unseen_weights,
    mean_weights,
    unseen_pulls,
    unseen_table_pulls,
)
from polars_clfeval._stats.intervals.variance import (
    Term,
    curvature_bias,
    linearised_variance,
    variance_from_counts,
)

DEFAULT_RESAMPLES = 1000
MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class IntervalOptions:
    level: float = 0.95
    resamples: int | None = None
    seed: int = 0
    shows_progress: bool | None = field(default=False, compare=False)
    # The published methods to use in place of ours, in order of preference.
    published: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_number("level", self.level, "(0, 1)")
        check_whole("seed", self.seed, 0)
        check_switch("progress", self.shows_progress)
        if self.resamples is not None:
            check_whole("bootstrap", self.resamples, 2, MAX_RESAMPLES)

    @cached_property
    def progress(self) -> Progress:
        """Its clock starts with the first bar, so a lazy call's work begins with a copy."""
        return Progress(self.shows_progress)

    def is_resampled(self, metric: Metric) -> bool:
        return self.resamples is not None or not metric.has_influence

    def z(self, size: SampleSize) -> Numbers:
        return size.critical_value((1 + self.level) / 2)


@dataclass(frozen=True)
class VarianceParts:
    """What bounds are made of. The fields have one shape, with an element for each value."""

    value: Numbers
    se: Numbers
    limits: bounds.Limits
    pulls: Pulls
    size: SampleSize
    design_effect: Numbers
    # For a ratio of rates: the centre and standard error of Wald's bounds on the scale of log odds.
    odds: tuple[Numbers, Numbers] | None = None

    @property
    def n_errors(self) -> Numbers:
        """How many of the strongest pulls would make up the variance. With few, it is unsure."""
        strongest = self.pulls.strongest * self.design_effect
        return np.where(strongest > 0, (self.se / strongest) ** 2, self.size.rows)

    def bounds(self, z: Array) -> tuple[Array, Array]:
        value = self.value
        if self.odds is not None:
            low, high = bounds.on_odds_scale(self.limits, *self.odds, z)
            return np.minimum(low, value), np.maximum(high, value)
        below, above = self.half_widths(z)
        is_known = np.isfinite(value + below + above) & (below + above > 1e-9 * abs(value))
        is_known &= abs(value.clip(*self.limits) - value) < 1e-9  # A stated range may be wrong.
        return np.where(is_known, value - below, np.nan), np.where(is_known, value + above, np.nan)

    def with_unseen_disagreement(self) -> "VarianceParts":
        """Wald's bounds have no pulls, and a judge that always agreed leaves them no variance."""
        if self.odds is None:
            return self
        centre, se = self.odds
        unseen = UNSEEN_DISAGREEMENTS * self.pulls.strongest**2
        return replace(self, odds=(centre, np.sqrt(se**2 + unseen)))

    def half_widths(self, z: Numbers) -> tuple[Numbers, Numbers]:
        """Below the value, and above it."""
        value, (least, most) = self.value, self.limits
        down, up = self.pulls.down * self.design_effect, self.pulls.up * self.design_effect
        below = bounds.score_half_width(self.se, down, value - least, z)
        return below, bounds.score_half_width(self.se, up, most - value, z)


def table_parts(
    metric: CountMetric,
    counts: Counts,
    squares: Counts,
    se: Array,
    size: SampleSize,
    unseen: Counts | None,
) -> VarianceParts:
    """Of one class against the rest. `squares` holds each count's sum of squared weights.

    Under weights, `unseen` has that of a row which each count may lack.
    """
    metric, rows = metric.declared(), effective_size(counts.total, squares.total)
    value = metric.formula(counts)
    if metric.share:
        found = share_pulls(value, metric.range, size.rows)
    else:
        found = table_pulls(metric, counts, squares)
        if size.clusters is not None:
            found = found._replace(variance=variance_from_counts(metric, counts, squares, rows))
    effect = design_effect(se, found, size)
    if unseen is not None:
        found = with_heavier_rows(found, unseen_table_pulls(metric, counts, unseen), effect)
    parts = VarianceParts(value, se, metric.range, found, size, effect)
    if not metric.is_odds:
        return parts
    has_empty = np.min(counts, axis=0) == 0
    if unseen is not None:  # A count of light rows alone is as good as empty.
        has_empty |= (np.array(unseen) > HEAVIER * np.array(mean_weights(counts, squares))).any(0)
    fuller, fuller_squares = with_half_rows(counts, squares, unseen)
    variance = variance_from_counts(metric, fuller, fuller_squares, rows + 4 * HALF_A_ROW)
    centre = np.where(has_empty, metric.formula(fuller), value)
    se = np.where(has_empty, np.sqrt(variance * parts.design_effect), se)
    return replace(parts, odds=(centre, se))


@dataclass(frozen=True)
class Estimate:
    """Arrays with the axes (segment, scope's column)."""

    value: Array
    se: Array
    low: Array
    high: Array
    # That of the standard error, and that of the bounds, which may be ours.
    se_method: str
    method: str
    parts: VarianceParts

    def columns(self) -> dict[str, Array]:
        method = np.full(self.value.shape, self.method)
        return {"se": self.se, "low": self.low, "high": self.high, "ci_method": method}


def estimate(metric: Metric, obs: Observations, scope: Scope, options: IntervalOptions) -> Estimate:
    key = ("estimate", metric, scope.key, options)
    found = obs.sums.get_or(key, lambda: _estimate(metric, obs, scope, options))
    # The stand-in for an undefined value has no bounds.
    return found if scope.zero_division is None else replace(found, value=metric.values(obs, scope))


def _estimate(
    metric: Metric, obs: Observations, scope: Scope, options: IntervalOptions
) -> Estimate:
    size, bias, resamples = sample_size(metric, obs, scope), np.zeros(1), None
    if is_plain_share(metric, obs, scope, options):
        value = metric.values(obs, scope.undefined_as_null())
        se, se_method = np.sqrt(bounds.binomial_variance(value, size.rows)), "binomial"
    else:
        se, se_method, resamples = standard_error(metric, [Term(obs, scope)], options)
        value = metric.values(obs, scope.undefined_as_null())
        if resamples and not metric.has_influence:
            bias = BIAS_PER_RESAMPLED * resamples.bias
        elif isinstance(metric, CountMetric) and scope.is_averaged:
            bias = curvature_bias(metric, obs, scope)

    parts = _variance_parts(metric, obs, scope, value, se, size)
    low, high = parts.bounds(options.z(size))
    if not metric.has_influence and metric.needs != "scores":
        # A distance is as noisy at 0 as elsewhere, so its bound does not slow on the way there.
        low = np.minimum(low, value - options.z(size) * se)
    # The bounds hold both the value and what it would be without its bias.
    low = np.maximum(low - np.fmax(bias, 0), parts.limits[0])
    high = np.minimum(high - np.fmin(bias, 0), parts.limits[1])
    if resamples and metric.is_ranking and not metric.has_influence:
        # An operating point can jump across a gap in the scores, which no variance describes.
        low, high = np.minimum(low, value + resamples.low), np.maximum(high, value + resamples.high)
    is_unknown = np.isnan(value) | rests_on_one_row(metric, obs, scope)
    se = np.where(is_unknown | np.isinf(value), np.nan, se)
    lacks_bounds = is_unknown | np.isnan(low) | np.isnan(high)
    low, high = (np.where(lacks_bounds, np.nan, each) for each in (low, high))
    method = f"{se_method}+{'score' if parts.odds is None else 'logit'}"
    method = "wilson" if se_method == "binomial" else method
    return Estimate(value, se, low, high, se_method, method, parts)


def _variance_parts(
    metric: Metric, obs: Observations, scope: Scope, value: Array, se: Array, size: SampleSize
) -> VarianceParts:
    if isinstance(metric, CountMetric) and not scope.is_averaged:
        counts, squares = (each.class_counts(scope.classes) for each in (obs, obs.squared()))
        unseen = None if obs.weight is None else class_unseen_weights(obs, scope.classes)
        parts = table_parts(metric, counts, squares, se, size, unseen)
        return parts if obs.stratum is None else parts.with_unseen_disagreement()
    found = pulls(metric, obs, scope, value, size.rows)
    if found.variance is None and obs.cluster is not None and metric.has_influence:
        independent = Term(replace(obs, cluster=None), scope)
        found = found._replace(variance=linearised_variance(metric, [independent]))
    effect = design_effect(se, found, size)
    if obs.weight is not None:
        found = with_heavier_rows(found, unseen_pulls(metric, obs, scope, value), effect)
    return VarianceParts(value, se, metric.limits(obs, scope), found, size, effect)


def is_plain_share(
    metric: Metric, obs: Observations, scope: Scope, options: IntervalOptions
) -> bool:
    return obs.is_plain and options.resamples is None and trials(metric, obs, scope) is not None


def standard_error(
    metric: Metric, terms: Sequence[Term], options: IntervalOptions
) -> tuple[Array, str, Resampled | None]:
    """Of one term or the difference of two: the error, its method, and any resamples."""
    if options.is_resampled(metric):
        found = resampled(metric, terms, options)
        return np.sqrt(found.variance), "bootstrap", found
    is_delong = isinstance(metric, RankMetric) and metric.is_auc and terms[0].obs.is_plain
    se = np.sqrt(linearised_variance(metric, terms))
    method = "linearisation" if terms[0].obs.stratum is None else "two_phase"
    return se, "delong" if is_delong else method, None


def resampled(
    metric: Metric, terms: Sequence[Term], options: IntervalOptions, are_paired: bool = True
) -> Resampled:
    """With the axes (segment, scope's column)."""
    (obs, scope), resamples = terms[0], options.resamples or DEFAULT_RESAMPLES
    found = np.full((len(Resampled._fields), obs.n_segments, scope.width), np.nan)
    with options.progress.bar(f"Resampling {metric.name}", resamples * obs.n_segments) as bar:
        for segment, alone in _each_alone(terms):
            changes, value = resampled_changes(
                metric, alone, are_paired, resamples, options.seed, bar.update
            )
            found[:, segment] = Resampled.from_changes(changes, value, options.level)
    return Resampled(*found)


def _each_alone(terms: Sequence[Term]) -> Iterator[tuple[int, list[Term]]]:
    """Each segment in which every term has rows, with the terms cut down to those."""
    for segment, rows in enumerate(zip(*(term.obs.segment_rows() for term in terms), strict=True)):
        if all(map(len, rows)):
            own = zip(terms, rows, strict=True)
            yield segment, [Term(obs.take(each).grouped(None), scope) for (obs, scope), each in own]
