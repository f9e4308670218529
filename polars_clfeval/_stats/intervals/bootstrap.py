"""Variance by resampling. A resample only reweights rows, so one sort serves them all."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import Runs, blocks, changes, group_sum, in_threads
from polars_clfeval._metrics.base import Metric
from polars_clfeval._numbers import Array, effective_size
from polars_clfeval._stats.intervals.variance import Term

# Resamples are drawn in batches of about this many multiplicities.
BATCH_DRAWS = 1 << 17


class Resampled(NamedTuple):
    """What the resamples show, each as a change from the sample's value."""

    variance: Array
    bias: Array
    # The two percentiles that hold `level` between them, and the two-sided test of the value 0.
    low: Array
    high: Array
    p_value: Array

    @classmethod
    def from_changes(cls, drawn: Array, value: Array, level: float) -> "Resampled":
        """`drawn` has the axes (resample, scope's column). Undefined ones are left out."""
        found = np.full((len(cls._fields), len(value)), np.nan)
        for column, each in enumerate(drawn.T):
            each = each[np.isfinite(each)]
            if len(each) > 1:
                low, high = np.quantile(each, [(1 - level) / 2, (1 + level) / 2])
                beyond_zero = min((each <= -value[column]).sum(), (each >= -value[column]).sum())
                p_value = min(2 * (beyond_zero + 1) / (len(each) + 1), 1)
                found[:, column] = each.var(ddof=1), each.mean(), low, high, p_value
        return cls(*found)


def resampled_changes(
    metric: Metric,
    terms: Sequence[Term],
    are_paired: bool,
    resamples: int,
    seed: int,
    done: Callable[[int], object],
) -> tuple[Array, Array]:
    """How each resample changes the value, with the axes (resample, scope's column), and the value.

    The terms have one segment. `done` is told how many resamples have been added.
    """
    samples = [_essentials(metric, term.obs) for term in terms]
    shares_rows = are_paired and samples[0].cluster is None
    samples = _merged(samples) if shares_rows else [_merged([obs])[0] for obs in samples]
    sizes, unit_of_rows = _units(samples, shares_rows)

    def statistic(times: Array) -> Array:
        values = []
        for obs, unit, term in zip(samples, unit_of_rows, terms, strict=True):
            total_weight = times[:, unit] if obs.cluster is None else times[:, unit] * obs.count
            total_weight = total_weight if obs.weight is None else total_weight * obs.weight
            values.append(metric.values(obs.reweighted(total_weight), term.scope))
        return np.asarray(values[0] - values[1] if len(values) == 2 else values[0])[:, 0]

    centre = statistic(sizes[None])

    def batch_changes(batch: slice) -> Array:
        random = np.random.default_rng([seed, batch.start])
        draws = random.poisson(sizes, (batch.stop - batch.start, len(sizes)))
        if samples[0].stratum is not None:
            draws = _post_stratified(draws, samples[:1] if shares_rows else samples, random)
        # A metric that is a total, such as a cost, must not vary with the resample's size.
        rescaled = draws * (sizes.sum() / draws.sum(axis=1, keepdims=True))
        return np.asarray(statistic(rescaled) - centre)

    n_labels = len(samples[0].predictions.true_classes()[1])
    batch_size = max(1, BATCH_DRAWS // max(len(samples[0]), n_labels, terms[0].obs.n_classes, 1))
    found: list[Array] = []
    for wave in blocks(resamples, batch_size * 16 * pl.thread_pool_size()):
        batches = blocks(wave.stop, batch_size, wave.start)
        found += in_threads(batch_changes, batches, len(samples[0]) * (wave.stop - wave.start))
        done(wave.stop - wave.start)
    return np.concatenate(found), centre[0]


def _post_stratified(
    draws: Array, samples: Sequence[Observations], random: np.random.Generator
) -> Array:
    """Rescale each stratum to a weight that varies only as that of all its rows would.

    `draws` has the axes (resample, labelled row).
    """
    stratum, count, weight, expansion = (
        np.concatenate([getattr(obs, name) for obs in samples])
        for name in ("stratum", "count", "weight", "expansion")
    )
    used, stratum = np.unique(stratum, return_inverse=True)
    sums = partial(group_sum, stratum, len(used))
    given, drawn = sums(count * weight), sums(draws * weight)
    n_rows = effective_size(given, sums(count * weight**2 / expansion))
    growth = random.gamma(n_rows, 1 / n_rows, drawn.shape)
    # A stratum that drew no row keeps its own.
    within = np.where(drawn[:, stratum] > 0, draws * (given / drawn)[:, stratum], count)
    return np.asarray(within * growth[:, stratum])


def _essentials(metric: Metric, obs: Observations) -> Observations:
    """Blur what the metric cannot see, so that more rows merge."""
    if metric.needs == "predictions":
        return obs.changed(scores={}, top=None)
    if metric.needs == "confidence":
        return obs if obs.top is None else obs.changed(scores={})
    top = None if obs.scores else obs.top
    obs = obs.changed(predictions=obs.predictions.without_predictions(), top=top)
    if not metric.is_ranking or len(obs.scores) != 1:
        return obs
    # Negatives that lie between the same two positives are as good as tied.
    [(label, score)] = obs.scores.items()
    marks = np.unique(score[obs.is_true(label)])
    rank = marks.searchsorted(score, "left") + marks.searchsorted(score, "right")
    return obs.changed(scores={label: rank.astype(np.float64)})


def _merged(samples: Sequence[Observations]) -> list[Observations]:
    """Equal rows as one with a count, in sorted order: the same for any order or tally of them."""
    first = samples[0]
    columns = [first.cluster, first.weight, first.run, first.stratum, first.expansion]
    for obs in samples:
        columns += [*obs.predictions.row_keys(), *obs.scores.values()]
        if obs.top:
            top_class, confidence, truth_rank = obs.top
            columns += [confidence, top_class, *([] if truth_rank is None else truth_rank)]
    keys = [column for column in columns if column is not None]
    order = np.lexsort(keys)
    is_new = np.logical_or.reduce([changes(key[order]) for key in keys])
    counts = None if first.count is None else first.count[order]
    count = group_sum(np.cumsum(is_new) - 1, int(is_new.sum()), counts)
    return [obs.take(order[is_new]).changed(count=count) for obs in samples]


def _units(samples: Sequence[Observations], shares_rows: bool) -> tuple[Array, list[Array | slice]]:
    """How many units each draw stands for, and which draws are those of each sample's rows."""
    counts = [np.asarray(obs.count) for obs in samples]
    if shares_rows:
        return counts[0], [slice(None)] * len(samples)
    codes = [obs.cluster for obs in samples if obs.cluster is not None]
    if not codes:
        return np.concatenate(counts), [*Runs.from_lengths(list(map(len, counts))).slices()]
    clusters = np.unique(np.concatenate(codes))
    return np.ones(len(clusters)), [clusters.searchsorted(each) for each in codes]
