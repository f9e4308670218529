"""Metrics of the order of the scores, each a sum or a maximum over the steps of recall."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import RunningCounts, Steps, ranking, steps
from polars_clfeval._errors import DataError, check_number, check_whole
from polars_clfeval._metrics.base import (
    ClassScoreMetric,
    LabelSetForm,
    Metric,
    Scope,
    class_shares,
    family,
    written,
)
from polars_clfeval._metrics.count_formulas import PRECISION
from polars_clfeval._numbers import Array, Counts, Numbers, filled, overflow_guard

# A rate that equals a limit on paper may miss it by this much once weights are summed.
ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankMetric(ClassScoreMetric):
    formula: Callable[[Steps], Numbers]
    # The influence of a positive and of a negative row at each distinct score.
    influence_at_points: Callable[[RunningCounts, Array], tuple[Array, Array]] | None = None
    # Whether it is a share of the pairs of a positive and a negative, or a multiple of that.
    is_auc: bool = False
    # Given where only the rows at the top count: how much weight that is.
    top_weight: float | None = None
    is_ranking: ClassVar[bool] = True

    def class_value(self, obs: Observations, label: int) -> Array:
        return np.asarray(self.value_from_steps(steps(obs, label)))

    def value_from_steps(self, found: Steps) -> Numbers:
        return self.formula(found).clip(*self.range)

    @property
    def has_influence(self) -> bool:
        return self.influence_at_points is not None

    def class_influence(self, obs: Observations, label: int) -> Array:
        if self.influence_at_points is None:
            raise NotImplementedError
        ranked = ranking(obs, label)
        points = ranked.accumulate(obs.total_weight)
        obs.sums.get_or(("steps", label), points.steps)
        return ranked.to_rows(*self.influence_at_points(points, self.class_value(obs, label)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HandTill(RankMetric):
    """Hand and Till (2001): the mean AUC over all ordered pairs of classes.

    A class's mean AUC against each other class is its AUC against the rest once all classes
    weigh the same, so this takes a sort per class and not one per pair.
    """

    label_set_form: LabelSetForm = "refused"

    def weighs_classes_alike(self, scope: Scope) -> bool:
        return scope.is_averaged

    def class_value(self, obs: Observations, label: int) -> Array:
        def balance() -> Observations:
            support = obs.class_support()
            pairs = obs.within_segment(obs.one_label.truth, obs.n_classes)
            of_rows = support.reshape(*support.shape[:-2], -1)[..., pairs]
            return obs.reweighted(obs.weigh(1 / of_rows))

        if len(obs.scores) == 1:  # Its one rival is the rest.
            return super().class_value(obs, label)
        return super().class_value(obs.sums.get_or("balanced", balance), label)

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or len(obs.scores) == 1:
            return super().values(obs, scope)
        if scope.average != "weighted":
            return super().values(obs, replace(scope, average="macro"))
        # A pair weighs as its two classes together, as in scikit-learn.
        shares = class_shares(obs, scope)
        against_rest = ROC_AUC.class_values(obs, list(range(obs.n_classes)))
        as_rival = np.where(shares == 0, 0.0, (1 - shares) * against_rest).sum(-1, keepdims=True)
        rivals = np.count_nonzero(shares, axis=-1, keepdims=True) - 1
        return np.asarray((super().values(obs, scope) + as_rival / rivals) / 2)


def _mean_over_pairs(s: Steps, negatives: Numbers) -> Numbers:
    """Average over all pairs of a positive and a negative, given each step's share of them."""
    if not s.is_weighted:
        return s.segments.sum(s.gained * negatives) / s.positives / s.negatives
    unit = overflow_guard(s.positives + s.negatives)
    pairs = s.segments.sum(
        (s.gained * s.segments.spread(unit)) * (negatives * s.segments.spread(unit))
    )
    return pairs / (s.positives * unit) / (s.negatives * unit)


def _roc_auc(s: Steps) -> Numbers:
    return _mean_over_pairs(s, s.segments.spread(s.negatives) - (s.fp + s.fp_above) / 2)


def _midway(counts: Array) -> Array:
    """The count above each point, plus half of the tie at it."""
    midway = np.zeros(len(counts))
    np.add(counts[1:], counts[:-1], out=midway[1:])
    return np.multiply(midway, 0.5, out=midway)


def _roc_auc_influence(points: RunningCounts, auc: Array) -> tuple[Array, Array]:
    """DeLong, DeLong and Clarke-Pearson (1988): each row's placement less the AUC."""
    spread, pairs = points.segments.spread, points.positives * points.negatives.astype(np.float64)
    for_positives, for_negatives = _midway(points.fp), _midway(points.tp)
    for_positives *= spread(-1 / pairs)
    for_positives += spread((1 - auc) / points.positives)
    for_negatives *= spread(1 / pairs)
    for_negatives -= spread(auc / points.negatives)
    return for_positives, for_negatives


def _gini_influence(points: RunningCounts, gini: Array) -> tuple[Array, Array]:
    for_positives, for_negatives = _roc_auc_influence(points, (gini + 1) / 2)
    return 2 * for_positives, 2 * for_negatives


def _precision(tp: Numbers, fp: Numbers) -> Numbers:
    """Precision for use as a factor: 0 where nothing is predicted positive."""
    return filled(PRECISION.formula(Counts(tp, fp, None, None)), 0.0)


def average_precision(s: Steps) -> Numbers:
    return s.segments.sum(s.gained * _precision(s.tp, s.fp)) / s.positives


def _average_precision_influence(points: RunningCounts, value: Array) -> tuple[Array, Array]:
    """A row moves the precision at every step from its own on; a positive also adds a step."""
    segments, precision = points.segments, _precision(points.tp, points.fp)
    predicted = points.tp + points.fp
    rises = np.where(predicted > 0, np.diff(points.tp, prepend=0) / predicted, 0.0)

    def from_here_on(terms: Array) -> Array:
        so_far = segments.running_sum(terms.copy())
        return np.asarray(segments.spread(so_far[segments.last]) - so_far + terms)

    for_positives = precision - segments.spread(value) + from_here_on(rises * (1 - precision))
    positives = segments.spread(points.positives)
    return for_positives / positives, -from_here_on(rises * precision) / positives


def _ks(s: Steps) -> Array:
    positives, negatives = s.segments.spread(s.positives), s.segments.spread(s.negatives)
    lead = s.tp / positives - s.fp / negatives
    lag = s.fp_above / negatives - s.tp_above / positives
    # The lead peaks at a step and the lag just before one, which is before its tie.
    return np.where(
        (s.positives > 0) & (s.negatives > 0), s.segments.max(np.maximum(lead, lag)), np.nan
    )


@family({"partial_auc_#": "partial AUC to FPR #"})
def partial_auc(max_fpr: float = 0.1, standardize: bool = True) -> Metric:
    """The area under the ROC curve up to `max_fpr`. Column: `partial_auc_0.1`.

    Standardised (McClish, 1989), chance is 0.5 and the best is 1; worse than chance is not clamped.
    """
    check_number("max_fpr", max_fpr, "(0, 1]")
    max_fpr = float(max_fpr)
    diagonal = max_fpr**2 / 2

    def mcclish(area: Array | float) -> Array:
        return np.asarray((1 + (area - diagonal) / (max_fpr - diagonal)) / 2)

    def formula(s: Steps) -> Array:
        limit = max_fpr * s.segments.spread(s.negatives)
        before, after = np.maximum(limit - s.fp_above, 0), np.maximum(limit - s.fp, 0)
        inside = np.where(after > 0, 1.0, np.fmin(before / (s.fp - s.fp_above), 1.0))
        area = _mean_over_pairs(s, inside * (before + after) / 2)
        return mcclish(area) if standardize else area

    limits = (float(mcclish(0.0)), 1.0) if standardize else (0.0, max_fpr)
    return RankMetric(name=f"partial_auc_{written(max_fpr)}", formula=formula, range=limits)


@family({"recall_at_fpr_#": "recall at FPR #", "recall_at_precision_#": "recall at precision #"})
def recall_at(*, fpr: float | None = None, precision: float | None = None) -> Metric:
    """The best recall of any threshold with at most `fpr`, or at least `precision`; else 0.

    Sensitivity at 90% specificity is `recall_at(fpr=0.1)`, and `intervals` gives its bounds.
    Column: `recall_at_fpr_0.1` or `recall_at_precision_0.9`.
    """

    def at_fpr(s: Steps) -> Array:
        allowed = s.fp <= s.segments.spread(s.negatives) * fpr * (1 + ROUNDING)
        return np.where(s.negatives > 0, s.segments.max(s.tp * allowed) / s.positives, np.nan)

    def at_precision(s: Steps) -> Array:
        allowed = _precision(s.tp, s.fp) >= cast(float, precision) * (1 - ROUNDING)
        return np.asarray(s.segments.max(s.tp * allowed) / s.positives)

    if fpr is not None and precision is None:
        check_number("fpr", fpr, "[0, 1]")
        return RankMetric(name=f"recall_at_fpr_{written(fpr)}", formula=at_fpr)
    if precision is not None and fpr is None:
        check_number("precision", precision, "(0, 1]")
        return RankMetric(name=f"recall_at_precision_{written(precision)}", formula=at_precision)
    raise DataError("`recall_at` takes exactly one of `fpr` and `precision`.")


@family({"specificity_at_recall_#": "specificity at recall #"})
def specificity_at(recall: float) -> Metric:
    """The best specificity of any threshold with at least `recall`.

    Column: `specificity_at_recall_0.9`. For the reverse, use `recall_at`.
    """
    check_number("recall", recall, "(0, 1]")

    def formula(s: Steps) -> Array:
        allowed = s.tp >= s.segments.spread(s.positives) * recall * (1 - ROUNDING)
        spared = s.segments.max((s.segments.spread(s.negatives) - s.fp) * allowed)
        return np.where(s.positives > 0, spared / s.negatives, np.nan)

    return RankMetric(name=f"specificity_at_recall_{written(recall)}", formula=formula)


@family({"precision_at_#": "precision in the top #"})
def precision_at(k: int) -> Metric:
    """The share of positives in the `k` top rows; null with fewer. Column: `precision_at_100`."""
    check_whole("k", k, 1)

    def formula(s: Steps) -> Array:
        above = s.tp_above + s.fp_above
        inside = np.nan_to_num((k - above) / (s.tp + s.fp - above)).clip(0, 1)
        enough = s.positives + s.negatives >= k * (1 - ROUNDING)
        return np.where(enough, s.segments.sum(s.gained * inside) / k, np.nan)

    return RankMetric(name=f"precision_at_{k}", formula=formula, top_weight=k)


ROC_AUC = RankMetric(
    name="roc_auc",
    title="ROC AUC",
    formula=_roc_auc,
    influence_at_points=_roc_auc_influence,
    is_auc=True,
)
AVERAGE_PRECISION = RankMetric(
    name="average_precision",
    formula=average_precision,
    influence_at_points=_average_precision_influence,
)
RANK_METRICS = (
    ROC_AUC,
    AVERAGE_PRECISION,
    replace(
        ROC_AUC,
        name="gini",
        title="Gini",
        formula=lambda s: 2 * _roc_auc(s) - 1,
        influence_at_points=_gini_influence,
        range=(-1.0, 1.0),
    ),
    HandTill(name="roc_auc_ovo", title="one-vs-one ROC AUC", formula=_roc_auc, is_auc=True),
    RankMetric(name="ks", title="KS", formula=_ks),
    RankMetric(
        name="roc_auc_tie_bound",
        title="ROC AUC tie bound",
        formula=lambda s: _mean_over_pairs(s, (s.fp - s.fp_above) / 2),
        greater_is_better=False,
        range=(0.0, 0.5),
    ),
)
