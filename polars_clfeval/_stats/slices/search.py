"""The search for slices: exact tests of the screen's candidates, for all segments at once."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._numbers import Array
from polars_clfeval._stats.compare.differences import Difference, Marginals, unpaired_difference
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.intervals.sizes import effective_rows
from polars_clfeval._stats.slices.screen import Candidate, Screen, Slice, View

ALL_ROWS: Slice = ()


@dataclass(frozen=True)
class Search(Screen):
    def worst(self, max_depth: int, top: int) -> list[tuple[int, dict[str, Any]]]:
        """Up to `top` result rows of each segment, worst first, each beside its segment."""
        candidates, n_slices = self.candidates(max_depth)
        waiting: dict[int, deque[Candidate]] = defaultdict(deque)
        for candidate in candidates:
            waiting[candidate.segment].append(candidate)
        found: dict[int, list[dict[str, Any]]] = {segment: [] for segment in sorted(waiting)}
        # A round tests one candidate of each segment, so it reads no row twice.
        with self.progress.bar("Testing slices", len(candidates)) as bar:
            while turn := [w.popleft() for s, w in waiting.items() if w and len(found[s]) < top]:
                numbers, p_adjusted = self._test(turn, [ALL_ROWS] * len(turn), n_slices)
                for i in self._confirmed(turn, p_adjusted, n_slices):
                    found[turn[i].segment].append(self._row(turn[i], numbers, i, p_adjusted[i]))
                bar.update(len(turn))
        sign = self.metric.direction()
        return [
            (segment, row)
            for segment, rows in found.items()
            for row in sorted(rows, key=lambda row: sign * row["difference"])
        ]

    def _confirmed(self, turn: list[Candidate], p_adjusted: Array, n_slices: Array) -> list[int]:
        """Which of these candidates are worse than the rest of their segment and of every rival."""
        alpha = 1 - self.options.level
        holds = p_adjusted < alpha
        for rival in range(max(len(candidate.rivals) for candidate in turn)):
            if due := [i for i in np.flatnonzero(holds) if rival < len(turn[i].rivals)]:
                parents = [turn[i].rivals[rival] for i in due]
                holds[due] = self._test([turn[i] for i in due], parents, n_slices)[1] < alpha
        return list(np.flatnonzero(holds).tolist())

    @cached_property
    def _segment_rows(self) -> list[Array]:
        return self.obs.segment_rows()

    def _holds(self, conditions: Slice, rows: Array) -> Array:
        return np.asarray(
            np.logical_and.reduce([self.features[i].codes[rows] == c for i, c in conditions])
        )

    def _test(
        self, inner: Sequence[Candidate], outer: Sequence[Slice], n_slices: Array
    ) -> tuple[dict[str, Array], Array]:
        """Each candidate against the rest of a wider slice: its columns, and Bonferroni's p."""
        taken, sides = [], []
        for i, (candidate, wider) in enumerate(zip(inner, outer, strict=True)):
            rows = self._segment_rows[candidate.segment]
            taken.append(rows[self._holds(wider, rows)] if wider else rows)
            sides.append(np.int32(2 * i + 1) - self._holds(candidate.conditions, taken[-1]))
        is_all = self.obs.segment is None and len(taken[0]) == len(self.obs)

        def sided(obs: Observations) -> Observations:
            obs = obs if is_all else obs.take(np.concatenate(taken))
            return obs.grouped(np.concatenate(sides), 2 * len(inner))

        columns, p_value = self._against_rest(sided, np.arange(2 * len(inner)).reshape(-1, 2).T)
        return columns, p_value * n_slices[[candidate.segment for candidate in inner]]

    def _against_rest(self, sided: View, pairs: Array) -> tuple[dict[str, Array], Array]:
        """`pairs` are segments of the view, with the axes (slice or rest, test)."""
        obs = sided(self.obs)
        gap = unpaired_difference(self.metric, obs, self.scope, pairs, self.options)
        rows = effective_rows(self.metric, obs, self.scope)[pairs, 0]
        z = _statistic(gap.sides, rows, self.metric.limits(obs, self.scope))
        p_value = np.where(self._is_surely_worse(gap), gap.sides.two_sided_p(z[:, None]), 1.0)
        columns = {"value": gap.value, "rest": gap.baseline, "low": gap.low, "high": gap.high}
        return columns | {"difference": gap.value - gap.baseline}, p_value[:, 0]

    def _is_surely_worse(self, gap: Difference) -> Array:
        return gap.high < 0 if self.metric.direction() > 0 else gap.low > 0

    def _row(
        self, candidate: Candidate, numbers: dict[str, Array], i: int, p_adjusted: float
    ) -> dict[str, Any]:
        named = ((self.features[feature], code) for feature, code in candidate.conditions)
        texts = {feature.name: feature.conditions[code] for feature, code in named}
        return {
            "slice": " and ".join(f"{name} {text}" for name, text in texts.items()),
            "n": candidate.statistics.n,
            "p_adjusted": p_adjusted,
            **{name: number[i].item() for name, number in numbers.items()},
            **{f"feature {i}": texts.get(each.name) for i, each in enumerate(self.features)},
        }


def _statistic(sides: Marginals, rows: Array, limits: bounds.Limits) -> Array:
    """The z of each slice against its rest. `rows` has the axes (2, test).

    A small slice misjudges its own spread, so it gets no less than the rest's implies.
    """
    value, se = sides.value[..., 0], sides.se[..., 0]
    low, high = limits
    if np.isinf(high - low):
        implied_se = se[1] * np.sqrt(rows[1] / rows[0])
        return np.asarray((value[0] - value[1]) / np.hypot(np.maximum(se[0], implied_se), se[1]))
    share, se = (value - low) / (high - low), se / (high - low)
    trials = np.where(bounds.is_flat(share, se), rows, share * (1 - share) / se**2)
    trials[0] = np.minimum(trials[0], trials[1] * rows[0] / rows[1])
    return _likelihood_ratio(share, trials)


def _likelihood_ratio(share: Array, trials: Array) -> Array:
    """The root of the deviance of two shares, given with the axes (2, test).

    Its far tail is truer than a Wald statistic's.
    """
    from scipy.special import rel_entr

    pooled = (share * trials).sum(axis=0) / trials.sum(axis=0)
    seen, expected = np.array([share, 1 - share]), np.array([[pooled], [1 - pooled]])
    deviance = 2 * (trials * rel_entr(seen, expected)).sum(axis=(0, 1))
    return np.asarray(np.sqrt(np.maximum(deviance, 0)))
