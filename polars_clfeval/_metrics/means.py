"""Metrics that are the mean of a value per row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from polars_clfeval._arrays.label_sets import LabelSets
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._errors import DataError, check_number, check_whole
from polars_clfeval._metrics.base import Metric, Scope, family
from polars_clfeval._numbers import Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MeanMetric(Metric):
    row_value: Callable[[Observations], Array]
    # From the truth and one class's score. Without it, a class gets the mean over its own rows.
    class_row_value: Callable[[Array, Array], Array] | None = None
    # Whether a row's value may be NaN, which leaves the row out.
    may_be_undefined: bool = False
    # Whether a row's value is of the labels that the average runs over, and not of all.
    is_samples_average: bool = False

    def row_values(self, obs: Observations, scope: Scope) -> tuple[Array, Array | None]:
        """Each row's value, and which rows count where not all do."""
        if self.needs == "probabilities":
            obs = obs.as_probabilities()
        if self.is_samples_average and scope.over is not None:
            obs = obs.layouts.get_or(("labels", scope.key), partial(_only_labels, obs, scope.over))
        if self.class_row_value is None:
            values = obs.layouts.get_or(self.row_value, lambda: self.row_value(obs))
            own = obs.is_true(scope.classes[0]) if scope.average is None else None
            if self.may_be_undefined:
                own = ~np.isnan(values) & (True if own is None else own)
            return (values, None) if own is None else (np.where(own, values, 0.0), own)
        if takes_all_classes(obs, scope):
            return self.row_value(obs), None
        label = the_one_class(obs, scope)
        if label not in obs.scores:
            return np.full(len(obs), np.nan), None
        return self.class_row_value(obs.is_true(label), obs.scores[label].astype(np.float64)), None

    def limits(self, obs: Observations, scope: Scope) -> tuple[float, float]:
        # One class's share of a sum over the classes is at most half of it.
        is_one_class = self.class_row_value and not takes_all_classes(obs, scope)
        return (self.range[0], self.range[1] / 2) if is_one_class else self.range

    def values(self, obs: Observations, scope: Scope) -> Array:
        rows = (self.row_values(obs, column) for column in scope.columns())
        means = [obs.total(values) / obs.total(counted) for values, counted in rows]
        return np.stack(means, axis=-1) if means else np.empty((obs.n_segments, 0))

    def totals(self, obs: Observations, scope: Scope) -> Array:
        """The denominators, with the axes (segment, scope's column)."""
        if self.may_be_undefined:
            return np.stack(
                [obs.total(self.row_values(obs, c)[1]) for c in scope.columns()], axis=-1
            )
        if self.class_row_value is None and scope.average is None:
            return obs.class_support()[:, scope.classes]
        return obs.total()[:, None].repeat(scope.width, axis=1)

    def weighs_classes_alike(self, scope: Scope) -> bool:
        return False

    @property
    def has_influence(self) -> bool:
        return True

    def influence(self, obs: Observations, scope: Scope) -> Array:
        values, counted = self.row_values(obs, scope)
        total = obs.total(counted)
        influence = (values - obs.per_row(obs.total(values) / total)) / obs.per_row(total)
        return np.asarray(influence if counted is None else influence * counted)


def _only_labels(obs: Observations, labels: Array) -> Observations:
    """Rows of several labels, as if these were all the labels there are."""
    scores = {i: obs.scores[c] for i, c in enumerate(labels.tolist()) if c in obs.scores}
    sets = cast(LabelSets, obs.predictions).only(labels)
    return obs.changed(
        classes=obs.classes[labels], foreign=None, predictions=sets, scores=scores, scored=[*scores]
    )


def takes_all_classes(obs: Observations, scope: Scope) -> bool:
    """Of two classes, the positive one's score says it all, however it was given."""
    has_others = len(obs.scores) > 1 and obs.n_classes > 2
    return scope.is_averaged and (obs.positive is None or has_others)


def the_one_class(obs: Observations, scope: Scope) -> int:
    return (obs.positive or 0) if scope.is_averaged else int(scope.classes[0])


def _score_of_truth(obs: Observations) -> Array:
    own = np.zeros(len(obs))
    for label, score in obs.scores.items():
        np.copyto(own, score, where=obs.one_label.truth == label)
    return own


def squared_error(is_true: Array, score: Array) -> Array:
    return np.asarray(np.subtract(score, is_true, dtype=np.float64) ** 2)


def _rank_of_truth(obs: Observations, name: str) -> Array:
    """How many scores beat and tie the true class's, with the axes (2, row)."""
    if obs.top and obs.top.truth_rank is not None:
        return obs.top.truth_rank
    if len(obs.scores) < 2:
        raise DataError(f"{name!r} needs every class's score; leave out `threshold`.")
    own = _score_of_truth(obs)
    above = sum(score > own for score in obs.scores.values())
    tied = sum(score == own for score in obs.scores.values())
    return np.array([above, tied])


@family({"top_#_accuracy": "top-# accuracy"})
def top_k_accuracy(k: int) -> Metric:
    """How often the true class is among the `k` highest class scores. Column: `top_3_accuracy`."""
    check_whole("k", k, 1)
    name = f"top_{k}_accuracy"

    def credit(obs: Observations) -> Array:
        above, tied = _rank_of_truth(obs, name)
        if len(n_saved := above[np.isinf(tied) & (above < k)]):
            raise DataError(
                f"{name!r} needs the {k} best classes of each row, and `score` has a row with only "
                f"{n_saved[0]:.0f}. Save more of them, or pass a lower `k`."
            )
        return np.asarray(np.clip((k - above) / tied, 0, 1))

    return MeanMetric(name=name, row_value=credit, needs="class scores", label_set_form="refused")


@family({"log_loss": "log loss"})
def log_loss(clip: float = 1e-15) -> Metric:
    """Log loss with the probabilities held within [clip, 1 − clip]. Column: `log_loss`."""
    check_number("clip", clip, "[0, 0.5)")
    clip = float(clip)

    def loss(logs: Array) -> Array:
        """From the log of the probability of the truth."""
        held = logs.clip(np.log(clip), np.log1p(-clip)) if clip else logs
        return np.asarray(0.0 - held)

    return MeanMetric(
        name="log_loss",
        row_value=lambda obs: loss(np.log(_score_of_truth(obs))),
        class_row_value=lambda is_true, p: loss(np.where(is_true, np.log(p), np.log1p(-p))),
        greater_is_better=False,
        range=(0.0, np.inf),
        needs="probabilities",
    )


BRIER = MeanMetric(
    name="brier",
    title="Brier score",
    row_value=lambda obs: np.asarray(
        sum(squared_error(obs.is_true(label), p) for label, p in obs.scores.items())
    ),
    class_row_value=squared_error,
    greater_is_better=False,
    range=(0.0, 2.0),
    needs="probabilities",
)
MEAN_METRICS = (log_loss(clip=0), BRIER)
