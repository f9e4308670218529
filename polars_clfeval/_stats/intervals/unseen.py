"""The pull of rows that a weighted sample lacks, and that would be heavier than those it has.

In an audit all flagged rows are labelled, and one in 200 of the others. The positives seen may all
weigh 1, yet a missed one would weigh 200, as the negatives around its score do.
"""

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._metrics.base import ClassScoreMetric, Metric, Scope, class_shares
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._numbers import Array, Counts
from polars_clfeval._stats.intervals.bounds import Limits
from polars_clfeval._stats.intervals.small_samples import (
    HEAVIER,
    UNSEEN_ROWS,
    Pulls,
    at_fixed_total,
    expected_row_weights,
    with_more_rows,
)


def weight_ratio(obs: Observations, label: int) -> Array:
    """For each segment, a positive's weight over a negative's at the same score, or NaN.

    It tells sampling designs apart: it is 1 where rows were picked by their score, and 1/200 where
    one negative in 200 was kept.
    """
    return obs.layouts.get_or(("weight ratio", label), lambda: _weight_ratio(obs, label))


def _weight_ratio(obs: Observations, label: int) -> Array:
    """The geometric mean of how far each positive's weight lies from the nearest negatives'."""
    ranked = ranking(obs, label)
    log_weight = np.log(ranked.in_order(np.asarray(obs.weight)))
    # With a value per point. An opening holds no row, so its weight is 0.
    of_negatives = np.where(ranked.is_positive | np.isinf(log_weight), np.nan, log_weight)
    ends = np.arange(len(log_weight)) if ranked.ends is None else ranked.ends
    tied = np.diff(ends, prepend=-1)
    lightest, heaviest = (f.reduceat(of_negatives, ends - tied + 1) for f in (np.fmin, np.fmax))
    # The nearest points above and below that hold a negative, or else the nearest opening.
    place, is_stop = np.arange(len(ends)), ~np.isnan(lightest)
    is_stop[ranked.points.first] = True
    above = np.maximum.accumulate(np.where(is_stop, place, 0))
    below = np.minimum.accumulate(np.where(is_stop, place, len(ends))[::-1])[::-1] % len(ends)
    least = np.minimum(lightest[above], lightest[below]).repeat(tied)
    most = np.maximum(heaviest[above], heaviest[below]).repeat(tied)
    # At the edge of a stratum the negatives' weights differ. One within their range shows no gap.
    gap = log_weight - log_weight.clip(least, most)
    is_counted = ranked.is_positive & np.isfinite(gap)
    copies = is_counted * (1.0 if obs.count is None else ranked.in_order(obs.count))
    total_gap = ranked.segments.sum(np.where(is_counted, gap * copies, 0.0))
    return np.asarray(np.exp(total_gap / ranked.segments.sum(copies)))


def unseen_weights(counts: Counts, squares: Counts, ratio: Array) -> Counts:
    """The weight of one more row in each count, judged by the rows that are predicted alike."""
    seen, of_class = mean_weights(counts, squares), expected_row_weights(counts, squares)
    beside = np.array([seen.fp, seen.tp, seen.tn, seen.fn])
    by_ratio = beside * np.array(np.broadcast_arrays(ratio, 1 / ratio, ratio, 1 / ratio))
    return Counts(*np.maximum(seen, np.fmin(by_ratio, np.maximum(beside, of_class))))


def unseen_table_pulls(metric: CountMetric, counts: Counts, weights: Counts) -> Pulls:
    """Of one class against the rest."""
    formula = at_fixed_total(metric.formula, counts.total)
    changes = with_more_rows(formula, counts, weights.each(lambda weight: UNSEEN_ROWS * weight))
    return _pulls_that_reach(np.array(changes), metric.formula(counts), metric.range)


def class_unseen_weights(obs: Observations, classes: Array) -> Counts:
    """`unseen_weights` with the axes (segment, class)."""
    counts, squares = (each.class_counts(classes) for each in (obs, obs.squared()))
    segment, label = np.broadcast_arrays(np.arange(obs.n_segments)[:, None], classes)
    return unseen_weights(counts, squares, _ratios(obs, counts, squares, segment, label))


def unseen_pulls(metric: Metric, obs: Observations, scope: Scope, value: Array) -> Pulls | None:
    """Under weights, for averages of counts and metrics of the scores: axes (segment, column).

    Metrics of all rows alike need none, as their own pulls rest on the weights of all rows.
    """
    if isinstance(metric, CountMetric) and not (metric.share and metric.overall):
        changes = _average_changes(metric, obs, scope)
    elif isinstance(metric, ClassScoreMetric):
        changes = _score_changes(metric, obs, scope)
    else:
        return None
    return _pulls_that_reach(changes, value, metric.limits(obs, scope))


def mean_weights(counts: Counts, squares: Counts) -> Counts:
    """As a weighted sum feels them, and 0 in an empty count."""
    return Counts(*np.where(np.array(counts) > 0, np.divide(squares, counts), 0.0))


def _ratios(
    obs: Observations, counts: Counts, squares: Counts, segment: Array, label: Array
) -> Array:
    """Each table's `weight_ratio`. Without a score, rows that are predicted alike are tied."""
    seen = np.array(mean_weights(counts, squares))
    seen[seen == 0] = np.nan
    tp, fp, fn, tn = seen
    ratios = np.where(np.isnan(tp / fp), fn / tn, tp / fp)
    is_uneven = np.fmax.reduce(seen) > HEAVIER * np.fmin.reduce(seen)
    if not is_uneven.any():
        return np.asarray(ratios)
    if obs.n_classes == 2 and obs.predictions.has_one_true_class and len(obs.scores) < 2:
        # One ratio serves both classes. Predictions are a score with two values.
        [one] = obs.scores or [1]
        scored = obs if obs.scores else obs.changed(scores={1: 1.0 * obs.is_predicted(1)})
        own = obs.layouts.get_or("ratio of two classes", lambda: weight_ratio(scored, one))
        return np.where(is_uneven, np.where(label == one, own[segment], 1 / own[segment]), ratios)
    for one in obs.scores:
        if (is_own := is_uneven & (label == one)).any():
            ratios = np.where(is_own, weight_ratio(obs, one)[segment], ratios)
    return np.asarray(ratios)


def _pulls_that_reach(changes: Array, value: Array, limits: Limits) -> Pulls:
    """The pulls with which the bounds would, without any variance, just hold these changes.

    `changes` come from UNSEEN_ROWS rows each, and have an axis of their own before the value's.
    """
    changes = np.where(np.isfinite(changes), changes, 0.0)
    found = []
    for sign, limit in zip((-1, 1), limits, strict=True):
        change = (sign * changes).max(axis=0).clip(0)
        rest_of_way = np.nan_to_num(1 - change / np.abs(limit - value), nan=1).clip(1e-9)
        found.append(change / UNSEEN_ROWS / rest_of_way)
    return Pulls(*found)


def _average_changes(metric: CountMetric, obs: Observations, scope: Scope) -> Array:
    """By the worst rows and by the best, with the axes (2, segment, 1)."""
    counts, squares, pairs = obs.pair_counts(), obs.squared().pair_counts(), obs.pairs()
    ratios = _ratios(obs, counts, squares, pairs.segments.numbers(), pairs.classes(obs.n_classes))
    # No new class joins the truth.
    added = unseen_weights(counts, squares, ratios).each(
        lambda weight: UNSEEN_ROWS * weight * (counts.positives > 0)
    )
    changes = np.nan_to_num(with_more_rows(metric.if_moved(obs, scope), counts, added), posinf=0)
    extremes = []
    for sign in (-1, 1):
        tp, fp, fn, _ = (pairs.segments.max(sign * each).clip(0) for each in changes)
        # An error is one class's miss and another's false alarm.
        extremes.append(sign * np.maximum(tp, fn + fp))
    return np.array(extremes)[..., None]


def _score_changes(metric: ClassScoreMetric, obs: Observations, scope: Scope) -> Array:
    """With the axes (kind of row, segment, scope's column)."""
    if scope.average == "micro" and len(obs.scores) > 1:
        return _class_changes(metric, obs.only_scores(scope.over).pooled(), 1)[..., None]
    if not scope.is_averaged or len(obs.scores) == 1:
        labels = list(obs.scores) if scope.is_averaged else scope.classes.tolist()
        return np.stack([_class_changes(metric, obs, label) for label in labels], axis=-1)
    shares = class_shares(obs, scope)
    each = [shares[:, c] * _class_changes(metric, obs, c) for c in range(obs.n_classes)]
    return np.concatenate(each)[..., None]


def _class_changes(metric: ClassScoreMetric, obs: Observations, label: int) -> Array:
    """What unseen positives would do, and unseen negatives, with the axes (2, segment).

    They are spread over the scores of the other side's rows, most where those are heavy.
    """
    changes, is_true = np.zeros((2, obs.n_segments)), obs.is_true(label)
    sides, squared = (is_true, ~is_true), obs.squared()
    usual = np.array([squared.total(side) / obs.total(side) for side in sides])
    is_uneven = usual.max(axis=0) > HEAVIER * usual.min(axis=0)
    if label not in obs.scores or not is_uneven.any():
        return changes
    ratio = weight_ratio(obs, label)
    weights = np.fmin(usual[::-1] * [ratio, 1 / ratio], usual.max(axis=0))

    # Each row again, as one of the other side.
    twice = np.tile(np.arange(len(obs)), 2)
    both = obs.as_two_classes(is_true, None).take(twice)
    both = both.as_two_classes(np.concatenate(sides), obs.scores[label][twice])
    value = metric.class_value(obs, label)
    for i, (weight, other_side) in enumerate(zip(weights, sides[::-1], strict=True)):
        spread = np.asarray(squared.weigh(other_side)) / obs.per_row(squared.total(other_side))
        added = np.nan_to_num(UNSEEN_ROWS * obs.per_row(weight) * spread)
        fuller = both.reweighted(np.concatenate([np.asarray(obs.total_weight), added]))
        changes[i] = np.where(is_uneven, metric.class_value(fuller, 1) - value, 0.0)
    return changes
