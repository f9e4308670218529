"""What every metric has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, ClassVar, Literal, ParamSpec, Self, SupportsIndex, TypeAlias

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import BLOCK_ROWS, in_threads
from polars_clfeval._errors import DataError
from polars_clfeval._numbers import Array, Numbers, where

Arguments = ParamSpec("Arguments")
Average: TypeAlias = Literal["auto", "binary", "macro", "micro", "weighted", "samples"] | None
AVERAGES = ("auto", "binary", "macro", "micro", "weighted", "samples")
Input: TypeAlias = Literal["predictions", "scores", "probabilities", "class scores", "confidence"]
# What becomes of a metric where rows hold several labels: an average over the labels, the share of
# rows that are wholly right, a mean over the rows under any average, or a refusal.
LabelSetForm: TypeAlias = Literal["per label", "whole row", "per row", "refused"]


@dataclass(frozen=True)
class Scope:
    """What to report: the given classes one-vs-rest, or an average over all classes."""

    average: Average
    classes: Array
    zero_division: float | None = None
    # The classes that an average runs over, where it leaves some out.
    over: Array | None = None

    @property
    def is_averaged(self) -> bool:
        return self.average not in (None, "binary")

    @property
    def width(self) -> int:
        return 1 if self.is_averaged else len(self.classes)

    @property
    def key(self) -> Hashable:
        return (
            self.average,
            self.classes.tobytes(),
            None if self.over is None else self.over.tobytes(),
        )

    def includes(self, classes: Array) -> Array:
        """Which of these classes the average runs over."""
        return np.full(len(classes), True) if self.over is None else np.isin(classes, self.over)

    def undefined_as_null(self) -> "Scope":
        return self if self.is_averaged else replace(self, zero_division=None)

    def columns(self) -> Iterator["Scope"]:
        """A scope for each value that a segment gets."""
        if self.is_averaged:
            yield self
        else:
            yield from (replace(self, classes=one) for one in self.classes[:, None])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Metric(ABC):
    """A metric, as the functions of `polars_clfeval.metric` return it."""

    name: str
    # As people write it within a sentence. Left out, it is the name with spaces.
    title: str = ""
    greater_is_better: bool | None = True
    range: tuple[float, float] = (0.0, 1.0)
    # The best value, where that lies inside the range and so neither way is better.
    ideal: float | None = None
    needs: Input = "predictions"
    # Whether it depends on the order of the classes.
    needs_order: bool = False
    label_set_form: LabelSetForm = "per label"
    # Whether it is the share of rows answered, and so of other rows than every other metric.
    is_coverage: bool = False
    # The function and arguments that made it, which unlike its formulas can be pickled.
    recipe: tuple[Callable[..., "Metric"], tuple[Any, ...], dict[str, Any]] | None = None
    # Whether the value depends on the order of the scores alone.
    is_ranking: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"<metric {self.name}>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """By its recipe, so that a saved search opens in a later release."""
        if self.recipe is None:
            return super().__reduce_ex__(protocol)
        return _remade, (self.recipe, self.name, self.greater_is_better)

    def alias(self, name: str) -> Self:
        """Return this metric under another column name."""
        if not isinstance(name, str):
            raise DataError(f"A metric's alias must be text, not {name!r}.")
        return replace(self, name=name)

    def direction(self) -> int:
        """1 where more is better and -1 where less is."""
        if self.greater_is_better is None:
            raise DataError(
                f"The metric {self.name!r} has no direction, so nothing is better or worse by it. "
                "Wrap its name or expression: metric.custom(..., greater_is_better=True or False)."
            )
        return 1 if self.greater_is_better else -1

    def limits(self, obs: Observations, scope: Scope) -> tuple[float, float]:
        """The range, where the rows and the scope narrow it."""
        return self.range

    @property
    def is_of_each_class(self) -> bool:
        """Whether an average is made of the classes' own values or counts."""
        return True

    def weighs_classes_alike(self, scope: Scope) -> bool:
        """Whether a class of few rows moves the value as much as one of many."""
        return scope.average == "macro"

    @abstractmethod
    def values(self, obs: Observations, scope: Scope) -> Array:
        """The values with the axes (segment, scope's column); NaN where undefined."""

    @property
    def has_influence(self) -> bool:
        return False

    def influence(self, obs: Observations, scope: Scope) -> Array:
        """The influence function: the derivative of a segment's one value by each row's weight."""
        raise NotImplementedError


# The title of each column that a `family` gives. In both, "#" stands for a parameter.
FAMILY_TITLES: dict[str, str] = {}


def family(
    titles: dict[str, str],
) -> Callable[[Callable[Arguments, Metric]], Callable[Arguments, Metric]]:
    """For a function of `polars_clfeval.metric`. It is pickled under that name with its metrics."""
    FAMILY_TITLES.update(titles)

    def remembering(make: Callable[Arguments, Metric]) -> Callable[Arguments, Metric]:
        @wraps(make)
        def with_recipe(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Metric:
            return replace(make(*args, **kwargs), recipe=(with_recipe, args, kwargs))

        with_recipe.__module__ = "polars_clfeval.metric"
        return with_recipe

    return remembering


def written(parameter: float) -> str:
    """For a column's name."""
    return np.format_float_positional(float(parameter), trim="-")


def _remade(recipe: Any, name: str, greater_is_better: bool | None) -> Metric:
    make, args, kwargs = recipe
    made: Metric = make(*args, **kwargs)
    return replace(made, name=name, greater_is_better=greater_is_better)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassScoreMetric(Metric):
    """A metric of one class's score against the rest, averaged class by class."""

    needs: Input = "scores"

    @abstractmethod
    def class_value(self, obs: Observations, label: int) -> Array: ...

    def values(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged:
            return self.class_values(obs, scope.classes.tolist())
        if len(obs.scores) == 1:
            return self.class_values(obs, list(obs.scores))
        if scope.average == "micro":
            return self.class_values(obs.only_scores(scope.over).pooled(), [1])
        shares = class_shares(obs, scope)
        each = self.class_values(obs, list(range(obs.n_classes)), scope.over)
        return np.asarray(np.where(shares == 0, 0.0, shares * each).sum(axis=-1, keepdims=True))

    def class_influence(self, obs: Observations, label: int) -> Array:
        """`influence` for one class that has a score."""
        raise NotImplementedError

    def influence(self, obs: Observations, scope: Scope) -> Array:
        if not scope.is_averaged or len(obs.scores) == 1:
            [label] = obs.scores if scope.is_averaged else scope.classes.tolist()
            is_scored = label in obs.scores
            return self.class_influence(obs, label) if is_scored else np.full(len(obs), np.nan)
        if scope.average == "micro":
            own = obs.only_scores(scope.over)
            copies = self.class_influence(own.pooled(), 1).reshape(len(own.scores), len(obs))
            return np.asarray(copies.sum(axis=0))
        shares, influence = class_shares(obs, scope), np.zeros(len(obs))
        average = self.values(obs, scope)[:, 0] if scope.average == "weighted" else None
        support = obs.class_support()[:, scope.includes(np.arange(obs.n_classes))].sum(axis=-1)
        for label in obs.only_scores(scope.over).scores:
            share = obs.per_row(shares[:, label])
            influence += np.where(share > 0, share * self.class_influence(obs, label), 0.0)
            if average is not None:  # A row also shifts the average towards its own class.
                lead = (self.class_value(obs, label) - average) / support
                influence += np.where(obs.is_true(label), obs.per_row(lead), 0.0)
        return influence

    def class_values(
        self, obs: Observations, labels: list[int], only: Array | None = None
    ) -> Array:
        batch = () if obs.total_weight is None else obs.total_weight.shape[:-1]
        values = np.full((*batch, obs.n_segments, len(labels)), np.nan)

        def fill(column: int) -> None:
            if labels[column] in obs.scores and (only is None or labels[column] in only):
                values[..., column] = self.class_value(obs, labels[column])

        # A long column is shared among the threads already, and so are resamples.
        is_spread = len(labels) > 2 and not batch and BLOCK_ROWS // 8 <= len(obs) <= 8 * BLOCK_ROWS
        in_threads(fill, range(len(labels)), len(obs) * len(labels) * is_spread)
        return values


def class_weights(support: Numbers, average: Average) -> Numbers:
    """How much each class counts in an average. Those absent from the truth do not."""
    return support if average == "weighted" else where(support > 0, 1.0, 0.0)


def class_shares(obs: Observations, scope: Scope) -> Array:
    weights = class_weights(obs.class_support(), scope.average)
    weights = weights * scope.includes(np.arange(obs.n_classes))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
