"""A model through time: what moved, what that did to a metric, and what the labels will say."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar, cast

import polars as pl

from polars_clfeval._api.base import Namespace
from polars_clfeval._errors import DataError
from polars_clfeval._interop.frames import IntoFrame, to_polars
from polars_clfeval._metrics.base import Average
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import IntoMetric, IntoMetrics
from polars_clfeval._monitoring import change, drift, label_free
from polars_clfeval._monitoring.features import watched_columns
from polars_clfeval._monitoring.unlabelled import UnlabelledInputs, in_reference
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import (
    IntoPreds,
    IntoScores,
    IntoTruth,
    Missing,
    Shared,
    read,
    read_unlabelled,
)
from polars_clfeval._read.columns import Column, Frame, FrameT, IntoColumn, IntoColumns, Source
from polars_clfeval._read.labels import Label, Labels, averaged_labels
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.thresholds import IntoThreshold
from polars_clfeval._stats.compare.baselines import Baseline
from polars_clfeval._stats.results import in_normal_form, with_level

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def without_cluster(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Say why `cluster`, which the other methods take, has no place here."""
    reason = {
        "explain_change": "its parts are exact sums, and have no bounds to widen",
        "estimate": "only labels could show how alike a cluster's rows are, so its bounds take "
        "them as independent given their scores",
    }[method.__name__]

    @wraps(method)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if kwargs.pop("cluster", None) is not None:
            raise DataError(f"`{method.__name__}` takes no `cluster`: {reason}. Leave it out.")
        return method(*args, **kwargs)

    return checked


class MonitoringMethods(Namespace[FrameT]):
    def drift(
        self,
        columns: IntoColumns,
        *,
        across: IntoColumn,
        baseline: Any = None,
        bins: int = 10,
        cluster: IntoColumn | None = None,
        by: IntoColumns | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
    ) -> FrameT:
        """How far each column's distribution lies from the baseline's, in each group.

        It needs no labels. Numbers and dates are cut at the baseline's quantiles, other columns go
        by value, and null is a bin.

        Parameters
        ----------
        columns
            The scores, predictions or features to watch: names, expressions or a selector.
        across
            The column whose values are the groups, such as `pl.col("at").dt.truncate("1w")`.
        baseline
            A value of `across`; a date may be text. A list of values or a Boolean expression pools
            those rows. Default: the earliest group, so text must start with the year.
        bins
            Into how many quantiles numbers are cut for `psi`.
        by
            The columns whose values are segments. Each segment has a baseline of its own.
        missing
            Whether to "raise" on a missing weight, count or cluster, or to "drop" its row.
        cluster, weight, count
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per column, and per group but the baseline. Columns: `by`, `across`, `baseline,
            column, n, psi, distance, p_value, p_adjusted, verdict`, and for a pooled
            baseline `pooled_from`, which names its groups.

            - `psi`: the population stability index.
            - `distance`: Kolmogorov and Smirnov's for numbers, and else total variation.
            - `p_value`: for no shift. `p_adjusted`: Holm's, over a segment's rows.
            - `verdict`: where `p_adjusted` is under 0.05, "shifted" from a `psi` of 0.25 and
              "moderate" from 0.1; elsewhere such a `psi` is "inconclusive". It is "moderate" too
              where the share of a value, of nulls or of values outside the baseline's range has
              surely doubled or halved, and moved by half a point. Otherwise it is "stable".

        See Also
        --------
        - `estimate`: what a shift should do to the metrics.
        - `explain_change`: what it did, once there are labels.

        Notes
        -----
        With `a` and `b` a bin's shares on the two sides, `psi` is the sum of `(a - b) * ln(a / b)`.

        References
        ----------
        - Yurdakul and Naranjo (2020). Journal of Risk Model Validation 14(4). For `psi`.
        - Holm (1979). Scandinavian Journal of Statistics 6, 65-70. For `p_adjusted`.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> os = ["ios"] * 50 + ["web"] * 50 + ["ios"] * 20 + ["web"] * 80
        >>> df = pl.DataFrame({"week": [1] * 100 + [2] * 100, "os": os})
        >>> df.clf.drift("os", across="week").drop("p_value", "p_adjusted")
        shape: (1, 7)
        ┌──────┬──────────┬────────┬─────┬──────────┬──────────┬─────────┐
        │ week ┆ baseline ┆ column ┆ n   ┆ psi      ┆ distance ┆ verdict │
        │ ---  ┆ ---      ┆ ---    ┆ --- ┆ ---      ┆ ---      ┆ ---     │
        │ i64  ┆ i64      ┆ str    ┆ i64 ┆ f64      ┆ f64      ┆ str     │
        ╞══════╪══════════╪════════╪═════╪══════════╪══════════╪═════════╡
        │ 2    ┆ 1        ┆ os     ┆ 100 ┆ 0.415888 ┆ 0.3      ┆ shifted │
        └──────┴──────────┴────────┴─────┴──────────┴──────────┴─────────┘
        """
        args = Shared(by, weight=weight, count=count, missing=missing)
        source = Source(self._frame)
        groups = Baseline.parse(source, across, baseline)
        others = {"by": by, "across": across, "weight": weight, "count": count, "cluster": cluster}
        watched = watched_columns(source, columns, "columns", others)
        return cast(
            FrameT, drift.drift(read_unlabelled(source, args, cluster), groups, watched, bins)
        )

    @without_cluster
    def explain_change(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        across: IntoColumn,
        features: IntoColumns,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metric: IntoMetric = "accuracy",
        average: Average = "auto",
        average_over: Labels | None = None,
        baseline: Any = None,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> FrameT:
        """A metric's change, split into what the mix of rows did and what the model did on them.

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
        across
            The column whose values are the groups, such as `pl.col("at").dt.truncate("1w")`.
        features
            The columns to split by, one at a time. Numbers and dates are cut near their quintiles.
        metric
            A ratio of two sums over the rows, such as accuracy, recall, precision, F1, Brier or
            log loss.
        average
            "binary" or "micro". "auto" is binary where there is a positive class.
        baseline
            A value of `across`; a date may be text. A list of values or a Boolean expression pools
            those rows. Default: the earliest group, so text must start with the year.
        by
            The columns whose values are segments. Each segment has a baseline of its own.
        missing
            Whether to "raise" on a null or NaN, or to "drop" its row. In a feature, null is a
            condition. `n_dropped` is the whole group's.
        average_over, positive, labels, score_labels, weight, count, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per feature and condition, in each group but the baseline. Columns: `by`, `model`
            if there are several, `across`, `baseline, feature, condition, n, share, baseline_share,
            value, baseline_value, mix, performance, metric`.

            - `share`: the condition's part of the metric's denominator. `value`: the metric on its
              rows.
            - `mix`: the change in share, times the mean of the two values.
            - `performance`: the change in value, times the mean of the two shares.

        See Also
        --------
        - `compare`: whether the change is more than chance, with `across`.
        - `drift`: which columns moved.

        Notes
        -----
        Over one feature's rows, `mix` and `performance` add up to the change. Never add two
        features.

        References
        ----------
        - Kitagawa (1955). Journal of the American Statistical Association 50, 1168-1194.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> os = ["ios", "ios", "web", "web"] + ["web"] * 4
        >>> pred = [1, 1, 1, 0] + [1, 0, 1, 0]
        >>> df = pl.DataFrame({"week": [1] * 4 + [2] * 4, "os": os, "y": 1, "pred": pred})
        >>> found = df.clf.explain_change("y", "pred", across="week", features="os")
        >>> found.select("mix", "performance").sum()  # From 0.75 to 0.5, by the mix alone.
        shape: (1, 2)
        ┌───────┬─────────────┐
        │ mix   ┆ performance │
        │ ---   ┆ ---         │
        │ f64   ┆ f64         │
        ╞═══════╪═════════════╡
        │ -0.25 ┆ 0.0         │
        └───────┴─────────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        source = Source(self._frame)
        groups: Baseline = Baseline.parse(source, across, baseline)
        others = {"by": by, "across": across, "weight": weight, "count": count}
        watched: list[Column] = watched_columns(source, features, "features", others)
        rows = read(source, args, truth, pred, score, threshold)
        over = averaged_labels(average_over, rows.truth)

        def explained(plain: Rows) -> Frame:
            evaluation = Evaluation.parse(plain, [metric], average, over)
            return change.explain_change(evaluation, groups, watched)

        return cast(FrameT, in_normal_form(rows, explained, average, also=[*groups.keys, *watched]))

    @without_cluster
    def estimate(
        self,
        score: IntoScores = "y_score",
        *,
        threshold: IntoThreshold | None = None,
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        zero_division: float | None = None,
        reference: Frame | IntoFrame | Literal["calibrated"] | None = None,
        truth: IntoColumn | None = None,
        fit_by: IntoColumns | None = None,
        level: float = 0.95,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
    ) -> FrameT:
        """The metrics to expect before the labels arrive, with bounds for what they will give.

        Each row counts as a positive with its probability, and as a negative with the rest. So the
        estimate follows a change in the rows, and is blind to a change in what a score means.

        Parameters
        ----------
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        threshold
            A score that reaches it predicts the class: a number, a column, or a frame such as
            `pick_threshold` returns. Default: 0.5, or the highest of class scores.
        metrics
            Count metrics, "roc_auc" and "average_precision". Default: those two, after accuracy,
            precision, recall and F1 where there is a threshold or a score per class.
        average
            "binary", "macro", "micro" or "weighted", or None for a row per class. "auto" is binary
            where there is a positive class, else macro.
        reference
            A frame with `score` and `truth`, such as the test set. Its isotonic fit turns scores
            into probabilities. Or "calibrated", if the scores are known to be. One is required.
        truth
            The true labels in `reference`. Default: `y_true`. Where the frame has them too, null
            marks a label that has not arrived.
        fit_by
            The columns of both frames whose groups each get a fit of their own, or `[]` for one
            fit. Default: one, or those of `by` whose segments `reference` shows to differ.
        level
            The chance that the bounds hold the value that the labels will give.
        by
            The columns whose values are segments, such as `pl.col("at").dt.truncate("1w")`.
        weight
            A row's sampling weight, in `reference` too if it has the column.
        count
            How many identical rows a row stands for, likewise. Default: any `clf_count`.
        average_over, zero_division, positive, labels, score_labels, missing
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per metric. Columns: `by`, `model` if there are several, `label` if
            `average=None`, `metric, n, value, low, high`, `realised` if the frame has `truth`,
            `level`.

            - `value`: the metric to expect. `low, high`: the bounds for what the labels will give.
            - `realised`: what they gave. It is null until all of a segment's labels have arrived.

        See Also
        --------
        - `intervals`: with `proxy`, where some of these rows have labels.
        - `drift`: whether the scores moved.

        References
        ----------
        - Kivimäki and others (2025). Journal of Artificial Intelligence Research 82, 209-240.
        - Zadrozny and Elkan (2002). Proceedings of KDD, 694-699. For the isotonic fit.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"p": [0.9, 0.6, 0.3, 0.2] * 250})
        >>> df.clf.estimate("p", metrics="accuracy", reference="calibrated")
        shape: (1, 6)
        ┌──────────┬──────┬───────┬──────────┬──────────┬───────┐
        │ metric   ┆ n    ┆ value ┆ low      ┆ high     ┆ level │
        │ ---      ┆ ---  ┆ ---   ┆ ---      ┆ ---      ┆ ---   │
        │ str      ┆ i64  ┆ f64   ┆ f64      ┆ f64      ┆ f64   │
        ╞══════════╪══════╪═══════╪══════════╪══════════╪═══════╡
        │ accuracy ┆ 1000 ┆ 0.75  ┆ 0.723869 ┆ 0.775928 ┆ 0.95  │
        └──────────┴──────┴───────┴──────────┴──────────┴───────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing)
        labelled = _reference_frame(reference)
        inputs = UnlabelledInputs.parse(
            self._frame, args, truth, score, threshold, labelled, fit_by
        )
        evaluation = Evaluation.parse(inputs.rows, metrics, average, average_over, zero_division)
        return cast(FrameT, with_level(label_free.estimate(evaluation, inputs, level), level))


def _reference_frame(reference: Any) -> Frame | None:
    """None where the scores are calibrated."""
    if isinstance(reference, pl.DataFrame | pl.LazyFrame):
        return reference
    if isinstance(reference, str) and reference == "calibrated":
        return None
    if reference is None or isinstance(reference, str | pl.Expr):
        raise DataError(
            "`reference` must be a frame of labelled rows, such as the test set, to show what the "
            "scores mean. Those of a model with class weights or resampled rows are far from "
            "probabilities. If yours are known to be calibrated, pass reference='calibrated'."
        )
    with in_reference():
        return to_polars(reference)
