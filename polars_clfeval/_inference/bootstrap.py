"""Variance by resampling. A resample only reweights rows, so one sort serves them all."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from polars_clfeval._inference.variance import Term
from polars_clfeval._kernels.arrays import Array, blocks, changes, group_sum
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric
from polars_clfeval._threads import in_threads

# Resamples are drawn in batches of about this many multiplicities.
BATCH_CELLS = 1 << 17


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
            mass = times if unit is None else times[:, unit] * obs.count
            mass = mass if obs.weight is None else mass * obs.weight
            values.append(metric.values(obs.with_mass(mass), term.scope))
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

    n_tags = len(samples[0].tags.row) if samples[0].tags else 0
    batch_size = max(1, BATCH_CELLS // max(len(samples[0]), n_tags, terms[0].obs.n_classes, 1))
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
        return obs.changed(scores={}, top_class=None, confidence=None, truth_rank=None)
    if metric.needs == "confidence":
        return obs if obs.top_class is None else obs.changed(scores={}, truth_rank=None)
    obs = obs.changed(pred=None, called={}, top_class=None, confidence=None)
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
        columns += [obs.truth, obs.pred, obs.confidence, *obs.called.values(), *obs.scores.values()]
        if not obs.scores:
            columns += [obs.top_class, *([] if obs.truth_rank is None else obs.truth_rank)]
        columns += [obs.tags.fingerprints()] if obs.tags else []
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
