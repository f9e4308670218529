"""Published methods in place of ours, for bounds that must match a textbook's to the digit."""

from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._metrics.calibration import CalibrationMetric
from polars_clfeval._metrics.count_formulas import kappa
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.ranked import RankMetric
from polars_clfeval._numbers import Array
from polars_clfeval._stats.compare.differences import (
    Difference,
    paired_difference,
    unpaired_difference,
)
from polars_clfeval._stats.intervals import bounds
from polars_clfeval._stats.intervals.bootstrap import Resampled
from polars_clfeval._stats.intervals.estimates import Estimate, IntervalOptions, estimate, resampled
from polars_clfeval._stats.intervals.variance import Term

PublishedMethod: TypeAlias = Literal["wilson", "clopper_pearson", "delong", "wald", "percentile"]


def published_methods(given: Any, evaluation: Evaluation, compares: str = "") -> tuple[str, ...]:
    """Read `ci_method`. `compares` is "models" or "groups" where the bounds are a difference's."""
    methods = tuple(given) if isinstance(given, list | tuple) and given else (given,)
    for method in methods:
        check_choice("ci_method", method, get_args(PublishedMethod))
    rows = evaluation.rows
    if rows.run:
        raise DataError(
            "Under `run` the method follows from how the runs share their cases. Leave "
            "`ci_method` out."
        )
    is_plain = not (rows.weight or rows.proxy or rows.cluster)
    # Under "auto", only the labels tell whether there is an average.
    is_averaged = evaluation.average not in ("auto", "binary", None)
    for metric in evaluation.metrics:
        _first_that_serves(
            methods, metric, is_plain, is_averaged and not metric.is_coverage, compares
        )
    return methods


def _first_that_serves(
    methods: tuple[str, ...], metric: Metric, is_plain: bool, is_averaged: bool, compares: str
) -> str:
    if metric.is_coverage:  # `compare` adds it by itself, so the caller's list need not serve it.
        methods = (*methods, "wilson", "wald")
    reasons = []
    for method in methods:
        if not (reason := _why_not(method, metric, is_plain, is_averaged, compares)):
            return method
        reasons.append(f"{method!r} {reason}")
    raise DataError(
        f"No `ci_method` serves {metric.name!r}: {', and '.join(reasons)}. Add 'wald' or "
        "'percentile' to the list, or leave `ci_method` out."
    )


def _why_not(method: str, metric: Metric, is_plain: bool, is_averaged: bool, compares: str) -> str:
    if method in ("wald", "percentile"):
        return ""
    if not is_plain:
        return "takes no `weight`, `cluster` or `proxy`"
    if method == "delong":
        is_auc = isinstance(metric, RankMetric) and metric.is_auc
        return "" if is_auc and not is_averaged else "is for the AUC of one class"
    if not (isinstance(metric, CountMetric) and metric.share):
        return "is for a share, such as recall"
    if is_averaged and metric.overall is None:
        return "is for one class, not an average"
    if compares and method == "clopper_pearson":
        return "has no bounds for a difference"
    if compares == "models" and not metric.share.has_fixed_trials:
        return "pairs models only on a share of the same rows, such as recall"
    return ""


def _chosen(metric: Metric, term: Term, options: IntervalOptions, compares: str = "") -> str:
    is_plain, is_averaged = term.obs.is_plain, term.scope.is_averaged
    return _first_that_serves(options.published, metric, is_plain, is_averaged, compares)


def _options_for(method: str, options: IntervalOptions) -> IntervalOptions:
    """Of the closed forms, only Wald's can take its standard error from resamples."""
    return options if method == "wald" else replace(options, resamples=None)


def published_estimate(
    metric: Metric, obs: Observations, scope: Scope, options: IntervalOptions
) -> Estimate:
    method = _chosen(metric, Term(obs, scope), options)
    ours = estimate(metric, obs, scope, _options_for(method, options))
    value, se, z = ours.parts.value, ours.se, _normal(options)
    if method == "wald" and obs.is_plain and not options.is_resampled(metric):
        se = _textbook_se(metric, obs, scope, se)
    low, high = value - z * se, value + z * se
    if method == "wald" and _is_ratio_of_rates(metric):
        low, high = value * np.exp(-z * se / value), value * np.exp(z * se / value)
    elif method == "wilson":
        low, high = bounds.wilson(value, ours.parts.size.rows, z)
    elif method == "clopper_pearson":
        low, high = bounds.clopper_pearson(value, ours.parts.size.rows, options.level)
    elif method == "delong":  # As pROC.
        low, high = low.clip(*metric.range), high.clip(*metric.range)
    elif method == "percentile":
        found = resampled(metric, [Term(obs, scope)], options)
        se, low, high = np.sqrt(found.variance), value + found.low, value + found.high
    return replace(ours, se=se, low=low, high=high, method=method)


def _textbook_se(metric: Metric, obs: Observations, scope: Scope, ours: Array) -> Array:
    """Woolf's, Simel's and Fleiss's are ours without Bessel's correction."""
    if isinstance(metric, CalibrationMetric) and metric.model_se and not scope.is_averaged:
        return replace(metric, formula=metric.model_se).values(obs, scope)
    if _is_ratio_of_rates(metric) or getattr(metric, "overall", None) is kappa:
        return np.asarray(ours * np.sqrt(1 - 1 / obs.total()[:, None]))
    return ours


def _is_ratio_of_rates(metric: Metric) -> bool:
    return isinstance(metric, CountMetric) and metric.is_odds and metric.range[1] == np.inf


def published_paired(
    metric: Metric, model: Term, baseline: Term, options: IntervalOptions
) -> Difference:
    method = _chosen(metric, model, options, "models")
    ours = paired_difference(metric, model, baseline, _options_for(method, options))
    if method == "wilson":  # Ours is its paired form, Tango's.
        return ours
    if method == "percentile":
        return _percentile_difference(ours, resampled(metric, [model, baseline], options))
    return _wald_difference(ours, method, options)


def published_unpaired(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, options: IntervalOptions
) -> Difference:
    method = _chosen(metric, Term(obs, scope), options, "groups")
    ours = unpaired_difference(metric, obs, scope, pairs, _options_for(method, options))
    if method == "wilson":  # Ours is its form for two groups, Newcombe's.
        return ours
    if method == "percentile":
        return _percentile_difference(ours, _resampled_groups(metric, obs, scope, pairs, options))
    if method == "wald":
        return _wald_difference(ours, method, options)
    # pROC takes Welch's degrees of freedom, on the numbers of rows.
    variances, rows = ours.sides.se**2, obs.total()[pairs, None]
    welch = variances.sum(axis=0) ** 2 / (variances**2 / (rows - 1)).sum(axis=0)
    return _wald_difference(ours, method, options, welch)


def _normal(options: IntervalOptions) -> float:
    return float(bounds.critical_value((1 + options.level) / 2))


def _wald_difference(
    ours: Difference,
    method: str,
    options: IntervalOptions,
    degrees_of_freedom: Array | float = np.inf,
) -> Difference:
    gap = ours.value - ours.baseline
    half_width = bounds.critical_value((1 + options.level) / 2, degrees_of_freedom) * ours.se
    statistic = np.where((gap == 0) & (ours.se == 0), 0.0, gap / ours.se)
    p_value = bounds.two_sided_p(statistic, degrees_of_freedom)
    return replace(
        ours, low=gap - half_width, high=gap + half_width, p_value=p_value, method=method
    )


def _percentile_difference(ours: Difference, found: Resampled) -> Difference:
    gap, se = ours.value - ours.baseline, np.sqrt(found.variance)
    return Difference(
        ours.sides, se, gap + found.low, gap + found.high, found.p_value, "percentile"
    )


def _resampled_groups(
    metric: Metric, obs: Observations, scope: Scope, pairs: Array, options: IntervalOptions
) -> Resampled:
    """With the axes (pair, scope's column)."""
    found = np.full((len(Resampled._fields), pairs.shape[1], scope.width), np.nan)
    segments = obs.segment_rows()
    for i, pair in enumerate(pairs.T):
        terms = [Term(obs.take(segments[side]).grouped(None), scope) for side in pair]
        found[:, i] = np.array(resampled(metric, terms, options, are_paired=False))[:, 0]
    return Resampled(*found)
