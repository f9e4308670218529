"""The rows of `compare` before their verdicts: each model or group against its baseline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import Runs, changes
from polars_clfeval._arrays.sample import ModelSample, Sample, answered_by_all, in_segments
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._numbers import Array
from polars_clfeval._schemas import AFTER_BOUNDS, fields
from polars_clfeval._stats.compare.baselines import Baseline, Pairing
from polars_clfeval._stats.compare.differences import (
    Difference,
    paired_difference,
    unpaired_difference,
)
from polars_clfeval._stats.compare.reference_group import cases_in_value, reference_groups
from polars_clfeval._stats.compare.verdicts import IS_BEST, UNSEEN_PAIRS, Verdicts, directions
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.planning import Detection
from polars_clfeval._stats.intervals.published import published_paired, published_unpaired
from polars_clfeval._stats.intervals.refits import (
    mean_of_runs,
    run_columns,
    run_paired,
    run_unpaired,
    warn_of_undefined_runs,
)
from polars_clfeval._stats.intervals.table import by_metric
from polars_clfeval._stats.intervals.variance import Term
from polars_clfeval._stats.results import Part

# Against the best model: a row's place in the result, or null where another model is the best.
PLACE = "place"
# The columns that the plan needs besides the result's own.
WORKING_FIELDS = [*fields(pl.Float64, UNSEEN_PAIRS, PLACE), (IS_BEST, pl.Boolean())]
_LEFT_TO_THE_PLAN = dict.fromkeys(["p_adjusted", "verdict", *dict(WORKING_FIELDS)])


@dataclass(frozen=True)
class Tests:
    evaluation: Evaluation
    options: IntervalOptions
    rules: Verdicts
    # The true difference for which to count the rows needed.
    detect: float | None

    @property
    def _paired_test(self) -> Callable[[Metric, Term, Term, IntervalOptions], Difference]:
        if self.evaluation.rows.run:
            return run_paired
        return published_paired if self.options.published else paired_difference

    @property
    def _unpaired_test(self) -> Callable[..., Difference]:
        if self.evaluation.rows.run:
            return run_unpaired
        return published_unpaired if self.options.published else unpaired_difference

    def _detection(
        self, detect: float, scope: Scope, n_rivals: float, n_segments: int, against_best: bool
    ) -> Detection:
        """Where verdicts are adjusted, the test is at Bonferroni's level."""
        n_pairs = (n_rivals - 1) * (n_rivals / 2 if against_best else 1)
        in_segment = max(n_pairs, 1) * scope.width * len(self.rules.metrics)
        n_tests = {False: 1, "segment": in_segment, True: in_segment * n_segments}
        alpha = (1 - self.options.level) / n_tests[self.rules.adjust]
        return Detection(detect, alpha, self.options, bool(self.evaluation.rows.proxy))

    # Models

    def with_model(self, sample: Sample, reference: int) -> Iterator[Part]:
        self.rules.check_directions()
        baseline = sample.models[reference]
        return (
            self._paired(answers, baseline) for answers in sample.models if answers is not baseline
        )

    def with_best_model(self, sample: Sample) -> Iterator[Part]:
        """Each model that leads anywhere is the baseline in turn, in the segments where it does."""
        # With the axes (model, segment, column, metric).
        values = np.array([self._values(answers) for answers in sample.models])
        merits = _merits(self._on_equal_terms(sample, values) * directions(self.evaluation.metrics))
        leader = merits.argmax(axis=0)
        n_unseen = _unseen_pairs((~np.isnan(values)).sum(axis=0))
        places = np.arange(values.size).reshape(values.swapaxes(0, 1).shape).swapaxes(0, 1)
        for number in np.unique(leader):
            leads = leader == number
            in_its_segments = in_segments(sample.models, leads.any(axis=(1, 2)))
            best = in_its_segments[number]
            for answers, own, place in zip(in_its_segments, values, places, strict=True):
                if is_best := answers.number == number:
                    part = self._alone(best, own)
                else:
                    part = self._paired(answers, best, is_best=True)
                more = {IS_BEST: is_best & ~np.isnan(own), PLACE: np.where(leads, place, np.nan)}
                yield Part(
                    part.model, part.segment, {**part.columns, **more, UNSEEN_PAIRS: n_unseen}
                )

    def _values(self, answers: ModelSample, among: ModelSample | None = None) -> Array:
        """With the axes (segment, column, metric). All but coverage are of the rows `among`."""
        found = []
        for metric in self.evaluation.metrics:
            own = answers if metric.is_coverage else among or answers
            found.append(_value(metric, *self.evaluation.measured(metric, own)))
        return np.stack(found, axis=2)

    def _on_equal_terms(self, sample: Sample, values: Array) -> Array:
        """The models' values on the rows that all answered, or their own where there are none."""
        if self.evaluation.rows.refusals is None:
            return values
        pairs = zip(sample.models, answered_by_all(sample.models), strict=True)
        shared = np.array([self._values(answers, among) for answers, among in pairs])
        return np.where(np.isnan(shared).all(axis=0), values, shared)

    def _alone(self, best: ModelSample, values: Array) -> Part:
        evaluation, name = self.evaluation, self.evaluation.rows.models[best.number].name
        segment, columns = evaluation.result_rows(best, each=len(evaluation.metrics))
        untested = [
            "difference",
            "ratio",
            "se",
            "low",
            "high",
            "p_value",
            "ci_method",
            *AFTER_BOUNDS,
        ]
        columns |= _LEFT_TO_THE_PLAN | dict.fromkeys(untested) | {"baseline": name}
        each = [{"value": own, "baseline_value": own} for own in np.moveaxis(values, 2, 0)]
        return Part(best.number, segment, columns | by_metric(evaluation, each))

    def _paired(self, answers: ModelSample, baseline: ModelSample, is_best: bool = False) -> Part:
        evaluation, metrics = self.evaluation, self.evaluation.metrics
        # Coverage is of all rows, and every other metric of those that both models answered.
        both = answers.also_answered_by(baseline), baseline.also_answered_by(answers)
        segment, columns = evaluation.result_rows(both[0], each=len(metrics))
        if not len(segment):
            return Part(answers.number, segment, {})
        found = []
        for metric in metrics:
            sides = (answers, baseline) if metric.is_coverage else both
            ours, theirs = (Term(*evaluation.measured(metric, side)) for side in sides)
            gap = self._paired_test(metric, ours, theirs, self.options)
            if evaluation.rows.run:
                for term in (ours, theirs):
                    warn_of_undefined_runs(evaluation.rows, metric, term)
            found.append(self._columns(gap))
            if self.detect is not None:
                n_models, n_segments = len(evaluation.rows.models), ours.obs.n_segments
                test = self._detection(self.detect, ours.scope, n_models, n_segments, is_best)
                found[-1]["n_needed"] = test.rows_for_models(metric, [ours, theirs], gap)
        columns["baseline"] = evaluation.rows.models[baseline.number].name
        columns |= _LEFT_TO_THE_PLAN | by_metric(evaluation, found)
        return Part(answers.number, segment, columns)

    # Groups

    def across_groups(self, sample: Sample, baseline: Baseline) -> Iterator[Part]:
        evaluation = self.evaluation
        pairing = baseline.pair(sample, evaluation.rows, not baseline.is_pooled)
        if pairing is None:
            return
        if not pairing.picks_best:
            self.rules.check_directions()
        compared = self._with_best_group if pairing.picks_best else self._with_group
        for answers in sample.models:
            segment, columns = evaluation.result_rows(answers, len(evaluation.metrics), pairing)
            if not len(segment):
                continue
            regrouped, found = cache(pairing.regroup), []
            for metric in evaluation.metrics:
                obs, scope = evaluation.measured(metric, answers)
                found.append(compared(metric, Term(regrouped(obs), scope), pairing))
            columns |= _LEFT_TO_THE_PLAN | by_metric(evaluation, found)
            if pairing.picks_best:
                columns["baseline"] = pairing.name.gather(columns["baseline"].ravel())
            yield Part(answers.number, segment, columns)

    def _with_group(self, metric: Metric, term: Term, pairing: Pairing) -> dict[str, Array]:
        return self._unpaired(metric, term, pairing.pairs, pairing, term.scope)

    def _unpaired(
        self, metric: Metric, term: Term, pairs: Array, pairing: Pairing, whole: Scope
    ) -> dict[str, Array]:
        """The term may have just one column of the `whole` scope."""
        gap = self._unpaired_test(metric, *term, pairs, self.options)
        if self.evaluation.rows.run:
            warn_of_undefined_runs(self.evaluation.rows, metric, term)
        if self.detect is None:
            return self._columns(gap)
        n_segments = len(np.unique(pairing.segment))
        n_groups = len(pairing) / n_segments + (not pairing.picks_best)
        test = self._detection(self.detect, whole, n_groups, n_segments, pairing.picks_best)
        return self._columns(gap) | {"n_needed": test.rows_for_groups(metric, term, pairs, gap)}

    def _with_best_group(self, metric: Metric, term: Term, pairing: Pairing) -> dict[str, Array]:
        """`baseline` is the number of the best group."""
        (obs, scope), group = term, np.arange(len(pairing))
        segments = Runs(np.append(np.flatnonzero(changes(pairing.segment)), len(group)))
        [direction], each = directions([metric]), []
        for column, value in zip(scope.columns(), _value(metric, *term).T, strict=True):
            cases = cases_in_value(metric, obs, column)
            best = reference_groups(direction * value, cases, pairing.is_stated, segments)
            found = self._unpaired(
                metric, Term(obs, column), np.array([group, best]), pairing, scope
            )
            n_unseen = _unseen_pairs(segments.sum(1.0 * ~np.isnan(value)))[segments.numbers()]
            more = {
                "baseline": best,
                IS_BEST: (best == group) & ~np.isnan(value) & pairing.is_stated,
                UNSEEN_PAIRS: n_unseen,
            }
            each.append(found | {name: v[:, None] for name, v in more.items()})
        return {name: np.concatenate([one[name] for one in each], axis=1) for name in each[0]}

    def _columns(self, found: Difference) -> dict[str, Array]:
        """With the axes (comparison, scope's column)."""
        is_ratio, gap = self.rules.is_ratio, found.value - found.baseline
        own = found.as_ratio() if is_ratio else (gap, found.se, found.low, found.high)
        names = "ratio" if is_ratio else "difference", "se", "low", "high"
        columns = dict(zip(names, own, strict=True)) | {
            "value": found.value,
            "baseline_value": found.baseline,
            "p_value": found.p_value,
            "ci_method": np.full(found.se.shape, found.method),
        }
        if found.each_run is not None:
            ours, theirs = found.each_run
            columns |= run_columns(ours - theirs)
            columns["run_values"] = ours / theirs if is_ratio else ours - theirs
        return columns


def _value(metric: Metric, obs: Observations, scope: Scope) -> Array:
    return metric.values(obs, scope) if obs.run is None else mean_of_runs(metric, obs, scope)


def _merits(values: Array) -> Array:
    """An undefined value is behind all others."""
    return np.where(np.isnan(values), -np.inf, np.nan_to_num(values))


def _unseen_pairs(n_rivals: Array) -> Array:
    """Of k rivals, k − 1 are tested against the best. These pairs are left for each of them."""
    return np.asarray((n_rivals - 2).clip(0) / 2)
