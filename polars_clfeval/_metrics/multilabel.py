"""What a metric becomes where rows hold several labels, by its `label_set_form`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import ClassVar, cast

import numpy as np

from polars_clfeval._arrays.label_sets import LabelSets
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import in_blocks
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.base import Average, ClassScoreMetric, Metric, Scope
from polars_clfeval._metrics.calibration import CalibrationMetric
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.means import MeanMetric
from polars_clfeval._metrics.ranked import AVERAGE_PRECISION
from polars_clfeval._numbers import Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SubsetAccuracy(CountMetric):
    """The share of rows without a wrong label."""

    needs_counts_alone: ClassVar[bool] = False

    def values(self, obs: Observations, scope: Scope) -> Array:
        return np.asarray(obs.total(obs.predictions.is_right()) / obs.total())[..., None]

    def influence(self, obs: Observations, scope: Scope) -> Array:
        share = obs.per_row(self.values(obs, scope)[:, 0])
        return np.asarray((obs.predictions.is_right() - share) / obs.per_row(obs.total()))


def for_label_sets(metric: Metric, average: Average, zero_division: float | None) -> Metric:
    form = metric.label_set_form
    if form == "refused":
        hint = " For labels, use 'roc_auc'." if metric.is_ranking else ""
        raise DataError(
            f"{metric.name!r} is for rows of one class, and these hold several labels.{hint}"
        )
    if average in (None, "binary") or metric.is_coverage:
        return metric
    if isinstance(metric, CountMetric):
        if form == "whole row":
            return SubsetAccuracy(**vars(replace(metric, recipe=None)))
        if form == "per row" or average == "samples":
            row_value = partial(_from_row_counts, metric, zero_division)
            return _mean_over_rows(metric.declared(), row_value)
        # No row has a class of its own, so even MCC and kappa are averaged label by label.
        return replace(metric, overall=None, recipe=None)
    if form == "per row":
        return metric
    if isinstance(metric, MeanMetric):
        metric = _loss_per_label(metric)
    elif average == "samples" and not metric.is_ranking:
        raise DataError(f"One row is too few for {metric.name!r}. Ask for another `average`.")
    if average == "samples":
        return _mean_over_rows(metric, partial(_among_labels, cast(ClassScoreMetric, metric)))
    return metric


def _mean_over_rows(metric: Metric, row_value: Callable[[Observations], Array]) -> MeanMetric:
    return MeanMetric(
        name=metric.name,
        row_value=row_value,
        may_be_undefined=True,
        is_samples_average=metric.label_set_form == "per label",
        greater_is_better=metric.greater_is_better,
        range=metric.range,
        needs=metric.needs,
    )


def _from_row_counts(metric: CountMetric, undefined: float | None, obs: Observations) -> Array:
    counts = cast(LabelSets, obs.predictions).row_counts

    def values(block: slice) -> Array:
        return np.asarray(metric.value_from_counts(counts.each(itemgetter(block)), undefined))

    return in_blocks(values, len(obs))


def _among_labels(metric: ClassScoreMetric, obs: Observations) -> Array:
    """Each row's value, with its labels in the place of rows."""
    if not len(obs):
        return np.empty(0)
    labels = obs.changed(total_weight=None, weight=None, count=None).pooled()
    row = np.tile(np.arange(len(obs)), len(obs.scores))
    return metric.class_value(labels.grouped(row, len(obs)), 1)


def _loss_per_label(metric: MeanMetric) -> CalibrationMetric:
    """A label's loss is that of two classes, since a row's probabilities need not sum to 1."""

    def one(label: int) -> Scope:
        return Scope("binary", np.array([label]))

    return CalibrationMetric(
        name=metric.name,
        formula=lambda obs, label: metric.values(obs, one(label))[..., 0],
        influence_function=lambda obs, label: metric.influence(obs, one(label)),
        greater_is_better=metric.greater_is_better,
        range=(0.0, metric.range[1] / 2),
    )


LABEL_RANKING_AP = MeanMetric(
    name="label_ranking_ap",
    title="label ranking AP",
    row_value=partial(_among_labels, AVERAGE_PRECISION),
    may_be_undefined=True,
    needs="class scores",
    label_set_form="per row",
)
