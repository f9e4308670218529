"""The table of `find_slices`: a cheap screen of every slice, then exact tests of the suspects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._errors import DataError, check_whole
from polars_clfeval._inference import bounds
from polars_clfeval._inference.conditions import Feature
from polars_clfeval._inference.differences import Difference, unpaired
from polars_clfeval._inference.estimates import Certainty, effective_rows, estimate, freedom
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array, compact
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._results.assembly import Part, fields, floats, size_fields, sizes

MAX_COMBINATIONS = 2_000
MAX_SLICES = 100_000
# The screen's statistic is approximate, so it passes slices well short of the critical value.
SCREEN_LENIENCE = 0.75
RESAMPLES = 200

# A position among the features and one among its conditions, for each feature involved.
Slice: TypeAlias = tuple[tuple[int, int], ...]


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
        seen = {(): self._measure(self.obs)[0]} | dict(self._slices(max_depth))
        searched, alpha = len(seen) - 1, 1 - self.certainty.level
        if not searched:
            return []
        whole = estimate(self.metric, self.obs, self.scope, self.certainty)
        if np.isinf(whole.value).any():
            raise DataError(
                f"{self.metric.name!r} is infinite, so slices cannot be compared by it. Clip "
                "scores of 0 and 1, as in pl.col('p').clip(1e-6, 1 - 1e-6), or use 'brier'."
            )
        spread = float(whole.se[0, 0] * np.sqrt(whole.rows[0, 0]))
        bar = SCREEN_LENIENCE * bounds.critical(1 - alpha / 2 / searched) * spread

        def stands_out(inner: Slice, outer: Slice) -> bool:
            (merit, rows, n), (outer_merit, outer_rows, outer_n) = seen[inner], seen[outer]
            doubt = np.sqrt(max(1 / rows - 1 / outer_rows, 0))
            return bool(n < outer_n and outer_merit - merit > bar * doubt)

        rivals: dict[Slice, list[Slice]] = {}
        for each in list(seen)[1:]:
            # A slice must beat the parents that are suspects too, or that hold no other rows.
            wider = (p for size in range(1, len(each)) for p in combinations(each, size))
            parents = (parent for parent in wider if parent in seen)
            against = [(), *(p for p in parents if p in rivals or seen[p].n == seen[each].n)]
            if all(stands_out(each, outer) for outer in against):
                rivals[each] = against

        found: list[dict[str, Any]] = []
        for each in sorted(rivals, key=lambda suspect: seen[suspect].merit):
            tests = (self._test(each, outer) for outer in rivals[each])
            difference, p_value = next(tests)
            if p_value * searched < alpha and all(p * searched < alpha for _, p in tests):
                found.append(self._row(each, seen[each].n, difference, p_value * searched))
            if len(found) == top:
                break
        return sorted(found, key=lambda row: self.metric.direction() * row["difference"])

    def _measure(self, obs: Observations) -> list[Glance]:
        merit = self.metric.direction() * self.metric.values(obs, self.scope)[:, 0]
        rows = effective_rows(self.metric, obs, self.scope)[:, 0]
        return list(map(Glance, merit, rows, obs.unweighted().total()))

    def _slices(self, max_depth: int) -> Iterator[tuple[Slice, Glance]]:
        for chosen in _combinations(len(self.features), max_depth):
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
        if not (gap.high < 0 if self.metric.direction() > 0 else gap.low > 0):
            return gap, 1.0
        low, high = self.metric.limits(obs, self.scope)
        value, se, rows = each.value[:, 0], each.se[:, 0], each.rows[:, 0]
        # A small slice misjudges its own spread, so it gets no less than the rest's implies.
        if np.isinf(high):
            implied = se[1] * np.sqrt(rows[1] / rows[0])
            z = (value[0] - value[1]) / np.hypot(np.maximum(se[0], implied), se[1])
        else:
            share, se = (value - low) / (high - low), se / (high - low)
            trials = np.where(bounds.is_flat(share, se), rows, share * (1 - share) / se**2)
            trials[0] = np.minimum(trials[0], trials[1] * rows[0] / rows[1])
            z = _likelihood_ratio(share, trials)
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


def find_slices(
    evaluation: Evaluation, features: Any, max_depth: int, min_size: int, top: int, level: float
) -> Frame:
    request, [metric] = evaluation.request, evaluation.metrics
    for argument, value in (("max_depth", max_depth), ("min_size", min_size), ("top", top)):
        check_whole(argument, value, 1)
    certainty = Certainty(level, None if metric.has_influence else RESAMPLES)
    columns = request.source.keys(features, "features")
    if not columns:
        raise DataError("`features` is empty. Name the columns to slice by.")
    depth = min(max_depth, len(columns))
    if (n := sum(comb(len(columns), size) for size in range(1, depth + 1))) > MAX_COMBINATIONS:
        raise DataError(
            f"{len(columns)} features at depth {depth} make {n:,} combinations, over the limit of "
            f"{MAX_COMBINATIONS:,}. Pass fewer `features` or a lower `max_depth`."
        )

    def compute(sample: Sample) -> Iterator[Part]:
        first = sample.models[0]
        if not len(first):
            return
        cut = [Feature.of(c.name, sample.data[c.slot], first.count) for c in columns]
        _check_size(cut, depth)
        for segment, rows in enumerate(first.segment_rows()):
            own = [replace(feature, codes=feature.codes[rows]) for feature in cut]
            for model, obs in enumerate(sample.models if len(rows) else []):
                alone = obs if obs.segment is None else obs.take(rows).grouped(None)
                search = Search(metric, evaluation.scope(obs), alone, own, min_size, certainty)
                if found := search.worst(depth, top):
                    segments, table = np.full(len(found), segment), pl.DataFrame(found)
                    yield Part(
                        model, segments, sizes(sample, segments) | table.fill_nan(None).to_dict()
                    )

    result = fields(pl.String, "slice") + size_fields(request)
    result += floats("value", "rest", "difference", "low", "high", "p_adjusted")
    result += fields(pl.String, *(column.name for column in columns))
    return plan.evaluate(request, result, compute, also_read=columns)


def _combinations(n_features: int, max_depth: int) -> Iterator[tuple[int, ...]]:
    for depth in range(1, max_depth + 1):
        yield from combinations(range(n_features), depth)


def _check_size(features: Sequence[Feature], max_depth: int) -> None:
    sizes = np.array([len(feature.conditions) for feature in features], float)
    slices = sum(sizes[list(chosen)].prod() for chosen in _combinations(len(sizes), max_depth))
    if slices > MAX_SLICES:
        largest = features[int(sizes.argmax())]
        raise DataError(
            f"The search would cover {slices:,.0f} slices, over the limit of {MAX_SLICES:,}, "
            f"chiefly because {largest.name!r} has {len(largest.conditions):,} values. "
            "Leave it out, merge its rare values, or lower `max_depth`."
        )


def _likelihood_ratio(share: Array, trials: Array) -> Array:
    """The root of the deviance of two shares. Its far tail is truer than a Wald statistic's."""
    pooled = (share * trials).sum() / trials.sum()
    seen, expected = np.array([share, 1 - share]), np.array([[pooled], [1 - pooled]])
    deviance = 2 * (trials * np.where(seen > 0, seen * np.log(seen / expected), 0.0)).sum()
    return np.asarray(np.sqrt(np.maximum(deviance, 0)))
