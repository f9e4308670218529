"""What a metric becomes where rows hold several labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import ClassVar

import numpy as np

from polars_clfeval._errors import DataError
from polars_clfeval._kernels.arrays import Array, in_blocks
from polars_clfeval._kernels.counts import row_counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Average, ClassScoreMetric, Metric, Scope
from polars_clfeval._metrics.calibration import CalibrationMetric
from polars_clfeval._metrics.count_formulas import ACCURACY, HAMMING_LOSS
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.ranked import AVERAGE_PRECISION, HandTill
from polars_clfeval._metrics.scored import MeanMetric


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WhollyRight(CountMetric):
    """The share of rows without a wrong label."""

    needs_counts_alone: ClassVar[bool] = False

    @property
    def needs_order(self) -> bool:
        return False

    def values(self, obs: Observations, scope: Scope) -> Array:
        return np.asarray(obs.total(obs.is_right()) / obs.total())[..., None]

    def influence(self, obs: Observations, scope: Scope) -> Array:
        share = self.values(obs, scope)[:, 0]
        return np.asarray((obs.is_right() - obs.per_row(share)) / obs.per_row(obs.total()))


def for_label_sets(metric: Metric, average: Average, zero_division: float | None) -> Metric:
    if isinstance(metric, MeanMetric) and metric.may_be_undefined:
        return metric
    if metric.needs in ("class scores", "confidence") or metric.needs_order:
        raise DataError(f"{metric.name!r} is for rows of one class, and these hold several labels.")
    if isinstance(metric, HandTill):
        raise DataError(
            f"{metric.name!r} sets classes against each other. For labels, use 'roc_auc'."
        )
    if average in (None, "binary"):
        return metric
    if isinstance(metric, CountMetric):
        return _of_counts(metric, average, zero_division)
    if isinstance(metric, MeanMetric):
        metric = _of_each_label(metric)
    elif average == "samples" and not metric.is_ranking:
        raise DataError(f"One row is too few for {metric.name!r}. Ask for another `average`.")
    if average == "samples" and isinstance(metric, ClassScoreMetric):
        return _mean_of_rows(metric, partial(_among_labels, metric), metric.range)
    return metric


def _of_counts(metric: CountMetric, average: Average, zero_division: float | None) -> Metric:
    if metric.overall is ACCURACY.overall:
        traits = {name: getattr(metric, name) for name in ("name", "formula", "overall", "trials")}
        return WhollyRight(**traits, greater_is_better=metric.greater_is_better)
    if average != "samples" and metric.overall is not HAMMING_LOSS.overall:
        # No row has a class of its own, so even MCC and kappa are averaged label by label.
        return replace(metric, overall=None, recipe=None)

    def of_rows(obs: Observations) -> Array:
        counts = row_counts(obs)
        return in_blocks(
            lambda b: metric.of_counts(counts.each(itemgetter(b)), zero_division), len(obs)
        )

    is_hamming = metric.overall is HAMMING_LOSS.overall
    own = metric if is_hamming else replace(metric, overall=None)
    return _mean_of_rows(own, of_rows, metric.known_range)


def _mean_of_rows(
    metric: Metric, of_rows: Callable[[Observations], Array], limits: tuple[float, float]
) -> MeanMetric:
    return MeanMetric(
        name=metric.name,
        of_all_classes=of_rows,
        may_be_undefined=True,
        is_samples_average=metric.is_of_each_class,
        greater_is_better=metric.greater_is_better,
        range=limits,
        needs=metric.needs,
    )


def _among_labels(metric: ClassScoreMetric, obs: Observations) -> Array:
    """Each row's value, with its labels in the place of rows."""
    if not len(obs):
        return np.empty(0)
    cells = obs.changed(mass=None, weight=None, count=None).pooled()
    return metric.of_class(
        cells.grouped(np.tile(np.arange(len(obs)), len(obs.scores)), len(obs)), 1
    )


def _of_each_label(metric: MeanMetric) -> CalibrationMetric:
    """A label's loss is that of two classes, since a row's probabilities need not sum to 1."""

    def one(label: int) -> Scope:
        return Scope("binary", np.array([label]))

    return CalibrationMetric(
        name=metric.name,
        formula=lambda obs, label: metric.values(obs, one(label))[..., 0],
        derivative=lambda obs, label: metric.influence(obs, one(label)),
        greater_is_better=metric.greater_is_better,
        range=(0.0, metric.range[1] / 2),
    )


LABEL_RANKING_AP = MeanMetric(
    name="label_ranking_ap",
    of_all_classes=partial(_among_labels, AVERAGE_PRECISION),
    may_be_undefined=True,
    needs="class scores",
)
