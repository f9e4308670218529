"""The search for slices: a cheap screen of every slice, then exact tests of the suspects."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from polars_clfeval._errors import DataError
from polars_clfeval._inference import bounds
from polars_clfeval._inference.conditions import Feature
from polars_clfeval._inference.differences import Difference, unpaired
from polars_clfeval._inference.estimates import Certainty, Estimate, estimate
from polars_clfeval._inference.sizes import effective_rows, freedom
from polars_clfeval._kernels.arrays import Array, compact
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope

# The screen's statistic is approximate, so it passes slices well short of the critical value.
SCREEN_LENIENCE = 0.75

# A position among the features and one among its conditions, for each feature involved.
Slice: TypeAlias = tuple[tuple[int, int], ...]
ALL_ROWS: Slice = ()


class Glance(NamedTuple):
    """What the screen knows of a slice."""

    # The metric's value, turned so that more is better.
    merit: float
    effective_rows: float
    n: float


@dataclass(frozen=True)
class Search:
    metric: Metric
    scope: Scope
    obs: Observations
    features: list[Feature]
    min_size: int
    certainty: Certainty

    def worst(self, max_depth: int, top: int) -> list[dict[str, Any]]:
        """Up to `top` result rows, worst first."""
        seen = {ALL_ROWS: self._measure(self.obs)[0]} | dict(self._slices(max_depth))
        n_tests, alpha = len(seen) - 1, 1 - self.certainty.level
        suspects = _suspects(seen, self._bar(alpha / n_tests)) if n_tests else {}
        found: list[dict[str, Any]] = []
        for each in sorted(suspects, key=lambda suspect: seen[suspect].merit):
            gap, p_value = self._test(each, ALL_ROWS)
            p_adjusted = p_value * n_tests  # Bonferroni.
            against_parents = (self._test(each, parent)[1] * n_tests for parent in suspects[each])
            if p_adjusted < alpha and all(p < alpha for p in against_parents):
                found.append(self._row(each, seen[each].n, gap, p_adjusted))
            if len(found) == top:
                break
        return sorted(found, key=lambda row: self.metric.direction() * row["difference"])

    def _bar(self, alpha: float) -> float:
        """How far behind a slice of one row would have to be, to pass the screen."""
        whole = estimate(self.metric, self.obs, self.scope, self.certainty)
        if np.isinf(whole.value).any():
            raise DataError(
                f"{self.metric.name!r} is infinite, so slices cannot be compared by it. Clip "
                "scores of 0 and 1, as in pl.col('p').clip(1e-6, 1 - 1e-6), or use 'brier'."
            )
        spread_of_one_row = whole.se[0, 0] * np.sqrt(whole.rows[0, 0])
        return float(SCREEN_LENIENCE * bounds.critical(1 - alpha / 2) * spread_of_one_row)

    def _measure(self, obs: Observations) -> list[Glance]:
        merit = self.metric.direction() * self.metric.values(obs, self.scope)[:, 0]
        rows = effective_rows(self.metric, obs, self.scope)[:, 0]
        return list(map(Glance, merit, rows, obs.unweighted().total()))

    def _slices(self, max_depth: int) -> Iterator[tuple[Slice, Glance]]:
        for chosen in feature_sets(len(self.features), max_depth):
            shape = [len(self.features[i].conditions) for i in chosen]
            cells = np.zeros(len(self.obs), np.int32)
            for i, size in zip(chosen, shape, strict=True):
                cells *= size
                cells += self.features[i].codes
            used, of_rows = compact(cells, int(np.prod(shape)))
            measured = self._measure(self.obs.grouped(of_rows, len(used)))
            conditions = np.transpose(np.unravel_index(used, shape)).tolist()
            for codes, glance in zip(conditions, measured, strict=True):
                if glance.n >= self.min_size and not np.isnan(glance.merit + glance.effective_rows):
                    yield tuple(zip(chosen, codes, strict=True)), glance

    def _holds(self, conditions: Slice) -> Array:
        return np.asarray(
            np.logical_and.reduce([self.features[i].codes == c for i, c in conditions])
        )

    def _test(self, inner: Slice, outer: Slice) -> tuple[Difference, float]:
        """A slice against the rest of a wider one."""
        obs = self.obs.grouped((~self._holds(inner)).view(np.int8), 2)
        obs = obs.take(self._holds(outer)) if outer else obs
        gap, each = unpaired(self.metric, obs, self.scope, np.array([[0], [1]]), self.certainty)
        is_surely_worse = gap.high < 0 if self.metric.direction() > 0 else gap.low > 0
        if not is_surely_worse:
            return gap, 1.0
        z = _statistic(each, self.metric.limits(obs, self.scope))
        return gap, bounds.two_sided_p(z, freedom([obs]).min()).item()

    def _row(
        self, conditions: Slice, n: float, gap: Difference, p_adjusted: float
    ) -> dict[str, Any]:
        texts = {self.features[i].name: self.features[i].conditions[c] for i, c in conditions}
        numbers = {"value": gap.value, "rest": gap.baseline, "low": gap.low, "high": gap.high}
        return {
            "slice": " and ".join(f"{name} {text}" for name, text in texts.items()),
            "n": n,
            "difference": (gap.value - gap.baseline).item(),
            "p_adjusted": p_adjusted,
            **{name: number.item() for name, number in numbers.items()},
            **{feature.name: texts.get(feature.name) for feature in self.features},
        }


def feature_sets(n_features: int, max_depth: int) -> Iterator[tuple[int, ...]]:
    for depth in range(1, max_depth + 1):
        yield from combinations(range(n_features), depth)


def _suspects(seen: dict[Slice, Glance], bar: float) -> dict[Slice, list[Slice]]:
    """The slices that pass the screen, each with the parents that it must be worse than too."""

    def stands_out(inner: Glance, outer: Glance) -> bool:
        doubt = np.sqrt(max(1 / inner.effective_rows - 1 / outer.effective_rows, 0))
        return bool(inner.n < outer.n and outer.merit - inner.merit > bar * doubt)

    suspects: dict[Slice, list[Slice]] = {}
    for each, glance in seen.items():  # Parents come before their children.
        wider = (p for size in range(1, len(each)) for p in combinations(each, size) if p in seen)
        # A parent is a rival if it is a suspect itself, or holds no other rows.
        rivals = [parent for parent in wider if parent in suspects or seen[parent].n == glance.n]
        if all(stands_out(glance, seen[outer]) for outer in (ALL_ROWS, *rivals)):
            suspects[each] = rivals
    return suspects


def _statistic(sides: Estimate, limits: bounds.Limits) -> Array:
    """The z of the first of two segments, a slice, against the second, its rest.

    A small slice misjudges its own spread, so it gets no less than the rest's implies.
    """
    value, se, rows, (low, high) = sides.value[:, 0], sides.se[:, 0], sides.rows[:, 0], limits
    if np.isinf(high):
        implied_se = se[1] * np.sqrt(rows[1] / rows[0])
        return np.asarray((value[0] - value[1]) / np.hypot(np.maximum(se[0], implied_se), se[1]))
    share, se = (value - low) / (high - low), se / (high - low)
    trials = np.where(bounds.is_flat(share, se), rows, share * (1 - share) / se**2)
    trials[0] = np.minimum(trials[0], trials[1] * rows[0] / rows[1])
    return _likelihood_ratio(share, trials)


def _likelihood_ratio(share: Array, trials: Array) -> Array:
    """The root of the deviance of two shares. Its far tail is truer than a Wald statistic's."""
    pooled = (share * trials).sum() / trials.sum()
    seen, expected = np.array([share, 1 - share]), np.array([[pooled], [1 - pooled]])
    deviance = 2 * (trials * np.where(seen > 0, seen * np.log(seen / expected), 0.0)).sum()
    return np.asarray(np.sqrt(np.maximum(deviance, 0)))
