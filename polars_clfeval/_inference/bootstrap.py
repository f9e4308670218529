"""Variance by resampling. A resample only reweights rows, so one sort serves them all."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import blocks, changes, group_sum
from polars_clfeval._inference.variance import Term
from polars_clfeval._metrics.base import Metric
from polars_clfeval._threads import in_threads

# Resamples are drawn in batches of about this many multiplicities.
BATCH_DRAWS = 1 << 17


def resampled(
    metric: Metric, terms: Sequence[Term], resamples: int, seed: int, done: Callable[[int], object]
) -> tuple[Array, Array]:
    """The variance and the bias for each of the scope's columns. The terms have one segment.

    `done` is told how many resamples have been added.
    """
    samples = [_essentials(metric, term.obs) for term in terms]
    is_clustered = samples[0].cluster is not None
    samples = [_merged([obs])[0] for obs in samples] if is_clustered else _merged(samples)
    sizes, unit_of_rows = _units(samples)

    def statistic(times: Array) -> Array:
        values = []
        for obs, unit, term in zip(samples, unit_of_rows, terms, strict=True):
            total_weight = times if unit is None else times[:, unit] * obs.count
            total_weight = total_weight if obs.weight is None else total_weight * obs.weight
            values.append(metric.values(obs.reweighted(total_weight), term.scope))
        return np.asarray(values[0] - values[1] if len(values) == 2 else values[0])[:, 0]

    centre = statistic(sizes[None])

    def moments(batch: slice) -> Array:
        draws = np.random.default_rng([seed, batch.start]).poisson(
            sizes, (batch.stop - batch.start, len(sizes))
        )
        # A metric that is a total, such as a cost, must not vary with the resample's size.
        shift = statistic(draws * (sizes.sum() / draws.sum(axis=1, keepdims=True))) - centre
        is_defined = np.isfinite(shift)
        shift = np.where(is_defined, shift, 0.0)
        return np.asarray(np.sum([is_defined, shift, shift**2], axis=1))

    n_labels = len(samples[0].predictions.true_classes()[1])
    batch_size = max(1, BATCH_DRAWS // max(len(samples[0]), n_labels, terms[0].obs.n_classes, 1))
    sums = np.zeros((3, centre.shape[-1]))
    for wave in blocks(resamples, batch_size * 16 * pl.thread_pool_size()):
        batches = blocks(wave.stop, batch_size, wave.start)
        for each in in_threads(moments, batches, len(samples[0]) * (wave.stop - wave.start)):
            sums += each
        done(wave.stop - wave.start)
    n, total, squares = sums
    return np.maximum(squares - total**2 / n, 0) / (n - 1), total / n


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
    columns = [first.cluster, first.weight]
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


def _units(samples: Sequence[Observations]) -> tuple[Array, list[Array | None]]:
    """How many units each draw stands for, and each row's draw where those are clusters."""
    codes = [obs.cluster for obs in samples if obs.cluster is not None]
    if not codes:
        return np.asarray(samples[0].count), [None] * len(samples)
    clusters = np.unique(np.concatenate(codes))
    return np.ones(len(clusters)), [clusters.searchsorted(each) for each in codes]
