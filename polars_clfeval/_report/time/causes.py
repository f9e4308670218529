"""What lies behind a change of a metric: the mix of rows, or other results on like rows.

The mix is told by giving each side's rows the other side's shares, so it serves every metric.
Arrays have the axes (before or after, condition).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import read_sample
from polars_clfeval._metrics.base import Scope
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._report.groups import GROUP
from polars_clfeval._report.layout import Block, Cell, PageTable, chart_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.changes import level_in_words, verb
from polars_clfeval._report.time.watch import Change, Watch
from polars_clfeval._report.words import listed, percent, signed
from polars_clfeval._stats.intervals.bounds import critical_value
from polars_clfeval._stats.intervals.estimates import Estimate, IntervalOptions, estimate
from polars_clfeval._stats.slices.conditions import Feature

MAX_CONDITIONS, MAX_FEATURES_SHOWN = 30, 20


@dataclass(frozen=True)
class Split:
    """A change, seen through one feature. `obs` has the segments before and after."""

    change: Change
    feature: Feature
    obs: Observations
    scope: Scope
    options: IntervalOptions

    @cached_property
    def _by_condition(self) -> Observations:
        return self.feature.splitting(self.obs)

    @cached_property
    def shares(self) -> Array:
        totals = self._by_condition.total().reshape(2, -1)
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    @cached_property
    def estimates(self) -> Estimate:
        return estimate(self.change.watched.metric, self._by_condition, self.scope, self.options)

    def _moved_by(self, shares: Array) -> float:
        """The change that is undone if the sides get these shares, as the mean over both."""
        factor = np.nan_to_num(shares / self.shares, posinf=0).ravel()
        weight = self.obs.weigh(self._by_condition.per_row(factor))
        values = partial(self.change.watched.metric.values, scope=self.scope)
        before, after = (values(self.obs.reweighted(weight)) - values(self.obs))[:, 0]
        # A side cannot be given rows of a kind that it lacks.
        has_all = ~((shares > 0.01) & (self.shares == 0)).any(axis=1)
        parts = np.array([before, -after])
        return float(np.nan_to_num(parts[has_all].mean() if has_all.any() else 0.0))

    @cached_property
    def mix(self) -> float:
        return self._moved_by(self.shares[::-1])

    def mix_of(self, condition: int) -> float:
        """If its share alone had changed, and the others had made room alike."""
        own = self.shares[:, [condition]]
        shares = self.shares * (1 - own[::-1]) / (1 - own)
        shares[:, condition] = own[::-1, 0]
        return self._moved_by(shares)

    @cached_property
    def _gaps(self) -> tuple[Array, Array]:
        """Each condition's own change, turned the way of the whole one, and its variance."""
        value, se = (each.reshape(2, -1) for each in (self.estimates.value, self.estimates.se))
        sign = np.sign(self.change.new - self.change.old)
        return sign * (value[1] - value[0]), (se**2).sum(axis=0)

    @cached_property
    def moved(self) -> Array:
        """Which conditions surely changed the way of the whole."""
        gap, variance = self._gaps
        z = critical_value(1 - (1 - self.options.level) / len(gap))
        return np.asarray(gap > z * np.sqrt(variance))

    @cached_property
    def moved_most(self) -> Array:
        """Those of them that changed at least a third as much as any."""
        gap = self._gaps[0]
        return np.asarray(self.moved & (gap > gap[self.moved].max(initial=0) / 3))

    @cached_property
    def concentration(self) -> float:
        """The z by which those changed more than the others, or 0 if the others did much alike."""
        (gap, variance), share = self._gaps, self.shares.mean(axis=0)
        sides = [self.moved_most, ~self.moved_most & np.isfinite(gap + variance)]
        if not all(side.any() for side in sides):
            return 0.0
        weights = [share[side] / share[side].sum() for side in sides]
        inside, rest = (w @ gap[side] for w, side in zip(weights, sides, strict=True))
        se = np.sqrt(sum(w**2 @ variance[side] for w, side in zip(weights, sides, strict=True)))
        return float((inside - rest) / se) if rest < inside / 3 else 0.0

    def named(self, condition: int) -> str:
        return f"{self.feature.name} {self.feature.conditions[condition]}"


def features_of(study: Study) -> list[Column]:
    """With the segments' columns, and without the time itself."""
    columns = {c.name: c for c in [*study.features, *study.rows.by]}
    return [c for c in columns.values() if study.time and c.name != study.time.name]


def explained(watch: Watch, change: Change, heading: str) -> tuple[str, Block]:
    """The cause in a sentence, and its figures."""
    with np.errstate(all="ignore"):
        if not (splits := list(_splits(watch, change))):
            note = f"To see that, pass `features` with up to {MAX_CONDITIONS} values, or numbers."
            return "", Block("no-causes", heading=heading, notes=[note])
        sentence, split = _cause(splits, watch.study.level)
        whole = change.new - change.old
        splits.sort(key=lambda each: -each.mix / whole)
        rows: list[list[Cell]] = [
            [each.feature.name, *(signed(round(part, 4)) for part in (each.mix, whole - each.mix))]
            for each in splits[:MAX_FEATURES_SHOWN]
        ]
        table = PageTable(["Feature", "Mix", "Performance"], rows)
        return sentence, Block("causes", [table], [_chart(split)], heading=heading)


def _splits(watch: Watch, change: Change) -> Iterator[Split]:
    study, columns = change.watched.study, features_of(watch.study)
    sides = study.grouped(watch.sides(change.episode.usual, change.episode.during, change.segment))
    evaluation = study.evaluation(sides.pooled, change.watched.metric)
    sample = read_sample(evaluation.rows.plan(columns).drop_nulls(GROUP).collect(), evaluation.rows)
    [answers] = sample.models
    obs, scope = evaluation.measured(change.watched.metric, answers)
    options = IntervalOptions(study.level, change.watched.resamples)
    for column in columns:
        feature = Feature.of(column, sample)
        feature = feature if change.watched.metric.is_coverage else feature.answered_by(answers)
        if 1 < len(feature.conditions) <= MAX_CONDITIONS:
            yield Split(change, feature, obs, scope, options)


def _cause(splits: list[Split], level: float) -> tuple[str, Split]:
    """The sentence, and the feature that it rests on."""
    change = splits[0].change
    whole, moved = change.new - change.old, verb(change)
    by_mix = max(splits, key=lambda split: split.mix / whole)
    if by_mix.mix / whole > 0.5:
        before, after = by_mix.shares
        # Of two conditions that account for it alike, the one that grew is named.
        parts = [
            by_mix.mix_of(c) / whole + 0.01 * (after[c] > before[c]) for c in range(len(after))
        ]
        most = int(np.argmax(parts))
        return (
            f"That is mostly because the mix of rows changed: those with {by_mix.named(most)} "
            f"{'grew' if after[most] > before[most] else 'shrank'} from {percent(before[most])} "
            f"to {percent(after[most])} of all."
        ), by_mix

    local = max(splits, key=lambda split: split.concentration)
    n_looks = sum(len(split.feature.conditions) for split in splits)
    if local.concentration > critical_value(1 - (1 - level) / n_looks):
        before, after = (
            [level_in_words(change.watched.metric, value) for value in side]
            for side in local.estimates.value.reshape(2, -1)
        )
        places = [
            f"{local.named(c)} (from {before[c]} to {after[c]})"
            for c in np.flatnonzero(local.moved_most).tolist()
        ]
        return f"It {moved} mainly where {listed(places, most=3)}.", local

    if everywhere := [split for split in splits if split.moved.all()]:
        kinds = [_every_kind(split.feature) for split in everywhere[:2]]
        return f"It {moved} {listed(kinds)}, so no one kind of row is the cause.", everywhere[0]
    return "None of the features accounts for that.", splits[0]


def _every_kind(feature: Feature) -> str:
    are_values = all(each.startswith(("=", "is")) for each in feature.conditions)
    return f"in every {feature.name}" if are_values else f"in every range of {feature.name}"


def _chart(split: Split) -> dict[str, object]:
    n, found = len(split.feature.conditions), split.estimates
    before, after = ([percent(share) for share in side] for side in split.shares)
    names = [f"{split.named(c)}: {before[c]} → {after[c]} of rows" for c in range(n)]
    drawn = pl.DataFrame(
        {"condition": names * 2, "model": ["usually"] * n + ["then"] * n}
        | {"metric": split.change.watched.metric.name}
        | {name: getattr(found, name).ravel() for name in ("value", "se", "low", "high")},
        nan_to_null=True,
    )
    return chart_of(drawn.drop_nulls("value"), heading="")
