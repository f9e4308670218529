"""The rules and constants of the bounds that were tuned rather than derived.

Those without a source were tuned by simulation on `TUNED` in `benchmarks/designs.py`. Each names
the design that needs it most. In large, plain samples they all fade, and the bounds are Wald's.

A standard error is blind to rows that did not occur, so it shrinks to nothing just when a small
sample is lucky. Each bound therefore also allows for the pull of one more row its way.
"""

from typing import NamedTuple

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.predictions import OneLabel
from polars_clfeval._arrays.runs import Runs
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.calibration import (
    CalibrationMetric,
    calibration_slope,
    observed_expected,
    scaled_brier,
)
from polars_clfeval._metrics.counted import CountMetric, Formula
from polars_clfeval._metrics.means import MeanMetric, takes_all_classes, the_one_class
from polars_clfeval._metrics.ranked import RankMetric, average_precision
from polars_clfeval._numbers import Array, Counts, Numbers, effective_size, filled
from polars_clfeval._stats.intervals.bounds import critical_value

# The share of its pairs that a row loses when it goes wrong. Near an AUC of 1, the variance of
# Hanley and McNeil (1982) has it between a quarter and a half. Tuned on "3 events" and "AUC 0.97".
PAIRS_LOST = 0.4
# Each positive counts itself in its precision, which lifts average precision, so the pull down is
# this many times a share's. Tuned on "3 events".
AVERAGE_PRECISION_PULL = 2
# Noise lifts a maximum or a distance. A resample doubles the noise's variance, and so adds only
# √2 − 1 of that bias again; less still in lucky samples. Tuned on ECE in "AUC 0.97".
BIAS_PER_RESAMPLED = 3.5
# With fewer rows of the rarer class, a difference gets no bounds and no test. Tuned on
# "10 positives", split into two groups.
LEAST_RARE_ROWS = 5
# From this many errors on each side, Wald's bounds serve a difference; at half of it they no longer
# do. Tuned on the false alarms of "wide weights" and "10 negatives".
ENOUGH_ERRORS = 20
# The screen of slices is approximate, so it passes those well short of the critical value. This
# trades time for power, and leaves false alarms alone.
SCREEN_LENIENCE = 0.75
# Pearson's test needs this many rows to be expected in a bin (Cochran, 1954).
WELL_FILLED = 5
# The design effect of drift is estimated on about this many bins, since each one more takes more
# clusters. `benchmarks/simulate_monitoring.py` measures it.
COARSE_BINS = 5
# The bounds of a weighted sample hold the value with this many heavy rows that it lacks. It is
# about z² at 95%, which makes those of a share Wilson's.
UNSEEN_ROWS = 4
# Uneven weights are noisy, so such rows count only if they pull this many times as hard as others.
HEAVIER = 2
# Where a run holds over this share of the cases, the runs are seeds on one test set, of which some
# rows were lost. Taken for folds, the variance between them would be multiplied without bound.
ONE_TEST_SET = 0.9
# Under `proxy`, the variance of a ratio of rates allows for this many more labels that contradict
# their stratum. Tuned on "judge 99%" in `benchmarks/simulate_labels.py`.
UNSEEN_DISAGREEMENTS = 1
# What an empty count gets, in rows (Haldane, 1956). It is also the correction for continuity.
HALF_A_ROW = 0.5


# How many rows a value rests on


class SampleSize(NamedTuple):
    """`rows` and `clusters` are Kish's effective numbers."""

    rows: Numbers
    # The same rows if all weighed alike. Infinite, it gives Student's t on `rows` less one.
    unweighted: Numbers
    clusters: Array | None = None
    # All of the segment's clusters, by whose number the standard error is corrected.
    n_clusters: Array | None = None

    @property
    def degrees_of_freedom(self) -> Numbers:
        """Infinite for rows of equal weight, and down to Kish's size less one as they grow uneven.

        Tuned on "wide weights". Under clusters it is the usual number less one.
        """
        if self.clusters is not None:
            return np.where(self.clusters > 1 + 1e-9, np.maximum(self.clusters - 1, 1), np.nan)
        unevenness = 1 - self.rows / self.unweighted
        return np.where(unevenness > 1e-9, (self.rows - 1).clip(1, None) / unevenness, np.inf)

    @property
    def leverage_correction(self) -> Array | float:
        """A large cluster draws the value towards itself, which hides part of its own error.

        After Bell and McCaffrey (2002). Tuned on "unequal clusters".
        """
        if self.clusters is None or self.n_clusters is None:
            return 1.0
        squared = (1 - 1 / self.n_clusters) * (1 + 1 / self.degrees_of_freedom)
        return np.asarray(np.sqrt(squared).clip(1))

    def critical_value(self, probability: float) -> Numbers:
        return critical_value(probability, self.degrees_of_freedom) * self.leverage_correction


def has_noisy_standard_error(metric: Metric) -> bool:
    """Whether it needs Student's t even in plain samples. Tuned on "3 events"."""
    return getattr(metric, "formula", None) is calibration_slope


def deciding_size(metric: Metric, scope: Scope, runs: Runs, sizes: Array) -> Array:
    """One size for each run of groups, of which the smallest counts most. Empty ones are 0."""
    n_groups = runs.sum(np.where(sizes > 0, 1.0, 0.0))
    if metric.weighs_classes_alike(scope):
        # A row of the rarest class moves a mean of many classes only by its class's part.
        rarest = -runs.max(np.where(sizes > 0, -sizes, -np.inf))
        return np.where(n_groups > 0, rarest * np.maximum(n_groups - 1, 1), 0.0)
    all_but_the_largest = runs.sum(sizes) - runs.max(sizes)
    return np.where(n_groups > 1, all_but_the_largest, runs.sum(sizes))


# How far one more row could move a value


class Pulls(NamedTuple):
    """Down and up, and the variance if the rows were independent and equally weighted."""

    down: Numbers
    up: Numbers
    variance: Numbers = None

    @property
    def strongest(self) -> Numbers:
        return np.maximum(self.down, self.up)


def share_pulls(value: Numbers, limits: tuple[Numbers, Numbers], rows: Numbers) -> Pulls:
    """As if each of the rows lay at one limit or the other. This gives Wilson's (1927) bounds."""
    down, up = (value - limits[0]).clip(0) / rows, (limits[1] - value).clip(0) / rows
    return Pulls(down, up, down * up * rows)


def expected_row_weights(counts: Counts, squares: Counts) -> Counts:
    """The weight of one more row in each count: its class's, as weighted sums feel it."""
    of_any = squares.total / counts.total
    positive = np.where(counts.positives > 0, squares.positives / counts.positives, of_any)
    negative = np.where(counts.negatives > 0, squares.negatives / counts.negatives, of_any)
    return Counts(positive, negative, positive, negative)


def with_more_rows(formula: Formula, counts: Counts, weights: Counts) -> Counts:
    """How the value changes as each count alone gains its weight."""
    value, each = formula(counts), zip(counts._fields, counts, weights, strict=True)
    return Counts(*(formula(counts._replace(**{n: count + w})) - value for n, count, w in each))


def at_fixed_total(formula: Formula, total: Array) -> Formula:
    """A metric that is a total, such as a cost, must not grow with the sample."""
    return lambda table: formula(table.each(lambda count: count * (total / table.total)))


def table_pulls(metric: CountMetric, counts: Counts, squares: Counts) -> Pulls:
    """Of one class against the rest: the worst and the best count for one more row."""
    formula = at_fixed_total(metric.formula, counts.total)
    changes = np.array(with_more_rows(formula, counts, expected_row_weights(counts, squares)))
    changes[~np.isfinite(changes)] = 0
    return Pulls((-changes).max(axis=0).clip(0), changes.max(axis=0).clip(0))


def with_heavier_rows(usual: Pulls, unseen: Pulls | None, design_effect: Numbers) -> Pulls:
    """The design effect will multiply the pulls, but a heavy row has its own in its weight."""
    if unseen is None:
        return usual
    down, up = (
        np.where(heavy > HEAVIER * own * design_effect, heavy / design_effect, own)
        for own, heavy in zip(usual[:2], unseen[:2], strict=True)
    )
    return Pulls(down, up, usual.variance)


def pulls(metric: Metric, obs: Observations, scope: Scope, value: Array, rows: Array) -> Pulls:
    """`value` and the `rows` that it rests on have the axes (segment, scope's column).

    A metric without a rule of its own is taken for a share of those rows.
    """
    if isinstance(metric, CountMetric) and not (metric.share and metric.overall):
        return _average_pulls(metric, obs, scope)
    if isinstance(metric, RankMetric):
        return _ranking_pulls(metric, obs, scope, value, rows)
    if isinstance(metric, MeanMetric):
        return _mean_pulls(metric, obs, scope, value, rows)
    if isinstance(metric, CalibrationMetric):
        return _calibration_pulls(metric, obs, scope, value, rows)
    return share_pulls(value, metric.limits(obs, scope), rows)


def _average_pulls(metric: CountMetric, obs: Observations, scope: Scope) -> Pulls:
    """The worst and the best kind of row for an average of counts."""
    counts, segments = obs.pair_counts(), obs.pairs().segments
    is_true, share = counts.positives > 0, counts.positives / counts.total
    weights = expected_row_weights(counts, obs.squared().pair_counts())
    changes = with_more_rows(metric.if_moved(obs, scope), counts, weights)
    # The row is a true negative of all other classes.
    tp, fp, fn, _ = changes.each(lambda change: np.nan_to_num(change - changes.tn, posinf=0))
    # An error is one class's miss and another's false alarm; one of the two is a usual class.
    usual_fp, usual_fn = (segments.spread(segments.sum(share * each)) for each in (fp, fn))
    of_others = segments.spread(segments.sum(changes.tn))
    options = np.array([tp, fn + usual_fp, fp + usual_fn]) + of_others
    # No new class joins the truth or the predictions.
    options *= np.array([is_true, is_true, is_true | (counts.fp > 0)])
    down, up = (segments.max((sign * options).max(axis=0)).clip(0) for sign in (-1, 1))
    return Pulls(down[:, None], up[:, None])


def _ranking_pulls(
    metric: RankMetric, obs: Observations, scope: Scope, value: Array, rows: Array
) -> Pulls:
    if metric.formula is average_precision:
        if not scope.is_averaged:  # It is a mean over the positives, however few the negatives.
            rows = effective_size(obs.support(scope.classes), obs.squared().support(scope.classes))
        found = share_pulls(value, metric.range, rows)
        return found._replace(down=AVERAGE_PRECISION_PULL * found.down)
    if metric.top_weight is not None:
        rows = (metric.top_weight * obs.total() / obs.squared().total())[:, None]
    return share_pulls(value, metric.range, rows / PAIRS_LOST if metric.is_auc else rows)


def _mean_pulls(
    metric: MeanMetric, obs: Observations, scope: Scope, value: Array, rows: Array
) -> Pulls:
    """The row that a sample most likely lacks is one like its own, but of another class."""
    if metric.class_row_value is None:
        # Without an end to the range, the farthest row that there is stands in for it.
        values = metric.row_values(obs, next(scope.columns()))[0]
        seen = values.min(initial=0), values.max(initial=0)
        low, high = np.where(np.isfinite(metric.range), metric.range, seen)
        return share_pulls(value, (low, high), rows)
    worst = []
    for column in scope.columns():
        losses, _ = metric.row_values(_with_other_truth(obs, column), column)
        finite = np.where(np.isfinite(losses), losses, 0.0)
        # Weighted by itself, as a loss is in the variance.
        squares, sums = obs.total(finite**2), obs.total(finite)
        worst.append(np.where(sums > 0, squares / sums, np.nan))
    top = np.fmin(np.stack(worst, axis=-1), metric.limits(obs, scope)[1])
    return share_pulls(value, (0.0, np.maximum(top, 2 * value).clip(max=metric.range[1])), rows)


def _with_other_truth(obs: Observations, scope: Scope) -> Observations:
    if takes_all_classes(obs, scope):
        scored = np.array(sorted(obs.scores) or [0])
        other = scored[scored.searchsorted(obs.one_label.truth, "right") % len(scored)]
    else:
        label = the_one_class(obs, scope)
        other = np.where(obs.is_true(label), -1, label)
    return obs.changed(predictions=OneLabel(other))


def _calibration_pulls(
    metric: CalibrationMetric, obs: Observations, scope: Scope, value: Array, rows: Array
) -> Pulls:
    if metric.formula is observed_expected:
        # The events are counted as Poisson's, and one more adds its weight to their sum.
        if scope.is_averaged:
            return Pulls(0 * value, value / rows)
        one_row = (obs.squared().total() / obs.total())[:, None]
        scores = obs.as_probabilities().scores
        expected = [obs.total(scores.get(label)) for label in scope.classes.tolist()]
        up = one_row / np.stack(expected, axis=-1)
        return Pulls(value * one_row / obs.total()[:, None], up, value * up)
    if metric.formula is scaled_brier:
        # One more row of the rarer class, missed or else half foreseen. Tuned on "3 events".
        return Pulls(np.abs(value) / rows, (1 - value) / rows / 2)
    if np.isfinite(metric.range).all():  # A mean over all rows, whatever their class.
        return share_pulls(value, metric.range, obs.effective_size()[:, None])
    return Pulls(np.zeros(value.shape), np.zeros(value.shape))


def design_effect(se: Numbers, pulls: Pulls, size: SampleSize) -> Numbers:
    """How many rows pull together (Kish, 1965). It is never taken for less than one."""
    effect, strongest = se * 0 + 1, pulls.strongest
    if pulls.variance is not None:
        # A value at its limit has no variance by the formula, but resamples may give it one.
        least = strongest * np.minimum(se, strongest)
        effect = se**2 / np.maximum(pulls.variance, least)
    effect = filled(effect, 1.0).clip(1, None)
    if size.clusters is not None:
        # Few errors cannot show that they come in clusters, so until there are more, they do.
        # Tuned on "10 clusters".
        n_errors = np.nan_to_num((se / strongest) ** 2 / effect)
        effect = np.fmax(effect, (size.rows / size.clusters) ** (1 / (1 + n_errors)))
    return effect


def with_half_rows(counts: Counts, squares: Counts, unseen: Counts | None) -> tuple[Counts, Counts]:
    """A table with half a row more in each count (Haldane, 1956), and its squared weights."""
    weights = np.array(expected_row_weights(counts, squares))
    if unseen is not None:
        weights = np.where(np.array(unseen) > HEAVIER * weights, unseen, weights)
    return Counts(*counts + HALF_A_ROW * weights), Counts(*squares + HALF_A_ROW * weights**2)


# Differences


def mover_weight(n_errors: Array) -> Array:
    """How far the bounds of a difference are each side's own, combined, and not Wald's."""
    return np.asarray((2 - 2 * n_errors / ENOUGH_ERRORS).clip(0, 1))


def least_paired_half_width(unpaired: Array, rows: Array) -> Array:
    """Models that agree on every row seen may still differ on one."""
    return np.asarray(unpaired / np.sqrt(rows.clip(1)))


def two_phase_degrees_of_freedom(se: Array, row: Array) -> Array:
    """Under `proxy`, a paired variance rests on the few labels that contradict their stratum.

    Each turns a win into a loss, which is two of a `row`, and k of them give 2k degrees of freedom.
    The least is tuned on "useless judge" in `benchmarks/simulate_labels.py`.
    """
    n_contradicting = (se / (2 * row)) ** 2
    return np.asarray((2 * n_contradicting).clip(8))
