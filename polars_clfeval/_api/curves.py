"""A model at every threshold, and its calibration."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, cast

from polars_clfeval._api.base import Namespace
from polars_clfeval._core.curves import (
    DECISION,
    DECISION_THRESHOLDS,
    GAIN,
    PRECISION_RECALL,
    ROC,
    Curve,
    Points,
    curve,
    net_benefit,
)
from polars_clfeval._core.sweep import EACH_CLASS, CurveClasses
from polars_clfeval._errors import DataError, check_choice, check_number, check_whole
from polars_clfeval._metrics.count_formulas import PRECISION, RECALL
from polars_clfeval._metrics.registry import IntoMetrics, count_metric, several_metrics
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import IntoPreds, IntoScores, IntoTruth, Missing, Shared, read
from polars_clfeval._read.classes import Classes
from polars_clfeval._read.columns import Column, Frame, FrameT, IntoColumn, IntoColumns, Source
from polars_clfeval._read.labels import Label, Labels, averaged_labels
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.few_labels.selection import sweep_table
from polars_clfeval._stats.intervals.bands import Rate, curve_with_band
from polars_clfeval._stats.intervals.calibration_curve import calibration_curve
from polars_clfeval._stats.intervals.run_curves import mean_over_runs
from polars_clfeval._stats.results import with_level


class CurveMethods(Namespace[FrameT]):
    def roc(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        average: Literal["micro", "macro"] | None = None,
        average_over: Labels | None = None,
        run: IntoColumns | None = None,
        level: float | None = None,
        cluster: IntoColumn | None = None,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        pred: IntoPreds | None = None,
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> FrameT:
        """The ROC curve and the area under it.

        Parameters
        ----------
        truth
            The true labels, one or several a row.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        thresholds
            Only these thresholds, in place of every distinct score. The area stays exact, so it
            still takes a sort; `sweep` has no area and streams.
        max_points
            Keep at most this many points of each curve, with both ends. The area stays exact.
        average
            One curve without `label`. "micro" pools the classes. "macro" is their mean `tpr`
            at each `fpr`; its `threshold` and counts are null.
        run
            The columns that tell fits apart, such as a fold. The curve is then their mean, as a
            macro curve is that of the classes, and its area is the mean of theirs.
        level
            A confidence level, such as 0.95, adds the bounds of `tpr` at each threshold.
        by
            The columns whose values are segments.
        pred, average_over, cluster, positive, labels, score_labels, weight, count, missing
            See `Clf`.
        score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending from `inf`. Columns: `by`, `model` if there
            are several, `label, threshold, fpr, tpr, tp, fp, fn, tn, roc_auc`, and `low, high,
            level` under `level`, or `runs, sd, area_sd` under `run`.

            - `threshold`: a score that reaches it is predicted as `label`.
            - `fpr`: the share of negatives predicted positive. `tpr`: that of positives, or recall.
            - `tp, fp, fn, tn`: the true and false positives, and the false and true negatives.
            - `roc_auc`: the whole curve's area, on each of its rows.
            - `runs`: how many were averaged. `sd, area_sd`: their spread in height and in area.

        See Also
        --------
        - `pr_curve`: more telling where positives are rare.
        - `intervals`: the bounds of the area.
        - `pick_threshold`: the best point of the curve.

        Notes
        -----
        The area is the chance that a positive outscores a negative, with a tie as half a win. A
        band holds at each threshold alone, not for the whole curve at once.

        References
        ----------
        - Fawcett (2006). An introduction to ROC analysis. Pattern Recognition Letters 27, 861-874.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.roc("y", "p").drop("fn", "tn")
        shape: (5, 7)
        ┌───────┬───────────┬─────┬─────┬─────┬─────┬─────────┐
        │ label ┆ threshold ┆ fpr ┆ tpr ┆ tp  ┆ fp  ┆ roc_auc │
        │ ---   ┆ ---       ┆ --- ┆ --- ┆ --- ┆ --- ┆ ---     │
        │ i64   ┆ f64       ┆ f64 ┆ f64 ┆ i64 ┆ i64 ┆ f64     │
        ╞═══════╪═══════════╪═════╪═════╪═════╪═════╪═════════╡
        │ 1     ┆ inf       ┆ 0.0 ┆ 0.0 ┆ 0   ┆ 0   ┆ 0.75    │
        │ 1     ┆ 0.9       ┆ 0.0 ┆ 0.5 ┆ 1   ┆ 0   ┆ 0.75    │
        │ 1     ┆ 0.6       ┆ 0.5 ┆ 0.5 ┆ 1   ┆ 1   ┆ 0.75    │
        │ 1     ┆ 0.4       ┆ 0.5 ┆ 1.0 ┆ 2   ┆ 1   ┆ 0.75    │
        │ 1     ┆ 0.1       ┆ 1.0 ┆ 1.0 ┆ 2   ┆ 2   ┆ 0.75    │
        └───────┴───────────┴─────┴─────┴─────┴─────┴─────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        source = Source(self._frame)
        runs = source.keys(run, "run")
        rows = read(source, args, truth, pred, score, cluster=cluster)
        rows, classes = _averaging(rows.for_curves("the curve"), average, average_over)
        points = _points(thresholds, max_points)
        return cast(FrameT, _curve_or_band(ROC, rows, points, classes, level, RECALL, runs))

    def pr_curve(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        average: Literal["micro", "macro"] | None = None,
        average_over: Labels | None = None,
        run: IntoColumns | None = None,
        level: float | None = None,
        cluster: IntoColumn | None = None,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        pred: IntoPreds | None = None,
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> FrameT:
        """Precision against recall, and the average precision.

        Parameters
        ----------
        truth, score
            The true labels and the scores, as in `roc`.
        thresholds
            Only these thresholds, in place of every distinct score. The area stays exact, so it
            still takes a sort; `sweep` has no area and streams.
        max_points
            Keep at most this many points of each curve, with both ends. The area stays exact.
        average
            One curve without `label`. "micro" pools the classes. "macro" is their mean `precision`
            at each `recall`; its `threshold` and counts are null.
        run
            The columns that tell fits apart, such as a fold. The curve is then their mean, as a
            macro curve is that of the classes, and its area is the mean of theirs.
        level
            A confidence level, such as 0.95, adds the bounds of `precision` at each threshold.
        by
            The columns whose values are segments.
        pred, average_over, cluster, positive, labels, score_labels, weight, count, missing
            See `Clf`.
        score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending from `inf`. Columns: `by`, `model` if there
            are several, `label, threshold, recall, precision, tp, fp, fn, tn, average_precision`,
            and `low, high, level` under `level`, or `runs, sd, area_sd` under `run`.

            - `threshold`: a score that reaches it is predicted as `label`.
            - `recall`: `tp / (tp + fn)`. `precision`: `tp / (tp + fp)`, null where that is 0/0.
            - `tp, fp, fn, tn`: the true and false positives, and the false and true negatives.
            - `average_precision`: the whole curve's area, on each of its rows.
            - `runs`: how many were averaged. `sd, area_sd`: their spread in height and in area.

        See Also
        --------
        - `roc`: the curve that does not depend on how common positives are.
        - `pick_threshold`: the best point of the curve.

        Notes
        -----
        The area sums each point's precision times its step in recall. A trapezoid would overrate
        it.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.pr_curve("y", "p").drop("label", "fn", "tn")
        shape: (5, 6)
        ┌───────────┬────────┬───────────┬─────┬─────┬───────────────────┐
        │ threshold ┆ recall ┆ precision ┆ tp  ┆ fp  ┆ average_precision │
        │ ---       ┆ ---    ┆ ---       ┆ --- ┆ --- ┆ ---               │
        │ f64       ┆ f64    ┆ f64       ┆ i64 ┆ i64 ┆ f64               │
        ╞═══════════╪════════╪═══════════╪═════╪═════╪═══════════════════╡
        │ inf       ┆ 0.0    ┆ null      ┆ 0   ┆ 0   ┆ 0.833333          │
        │ 0.9       ┆ 0.5    ┆ 1.0       ┆ 1   ┆ 0   ┆ 0.833333          │
        │ 0.6       ┆ 0.5    ┆ 0.5       ┆ 1   ┆ 1   ┆ 0.833333          │
        │ 0.4       ┆ 1.0    ┆ 0.666667  ┆ 2   ┆ 1   ┆ 0.833333          │
        │ 0.1       ┆ 1.0    ┆ 0.5       ┆ 2   ┆ 2   ┆ 0.833333          │
        └───────────┴────────┴───────────┴─────┴─────┴───────────────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        source = Source(self._frame)
        runs = source.keys(run, "run")
        rows = read(source, args, truth, pred, score, cluster=cluster)
        rows, classes = _averaging(rows.for_curves("the curve"), average, average_over)
        points = _points(thresholds, max_points)
        return cast(
            FrameT, _curve_or_band(PRECISION_RECALL, rows, points, classes, level, PRECISION, runs)
        )

    def sweep(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        metrics: IntoMetrics = ("precision", "recall", "f1"),
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        pred: IntoPreds | None = None,
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> FrameT:
        """The counts and any count metrics at each threshold.

        Parameters
        ----------
        truth, score
            The true labels and the scores, as in `roc`.
        metrics
            Count metrics: names, results of `polars_clfeval.metric`, or expressions over `tp, fp,
            fn, tn`.
        thresholds
            Only these thresholds, in place of every distinct score. The rows then stream.
        max_points
            Keep at most this many points of each curve, with both ends.
        by
            The columns whose values are segments.
        pred, positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending. Columns: `by`, `model` if there are several,
            `label, threshold, tp, fp, fn, tn`, the metrics.

            - `threshold`: a score that reaches it is predicted as `label`.
            - `tp, fp, fn, tn`: the true and false positives, and the false and true negatives.

        See Also
        --------
        - `pick_threshold`: the best of these rows.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.sweep("y", "p", metrics="npv", thresholds=[0.3, 0.5])
        shape: (2, 7)
        ┌───────┬───────────┬─────┬─────┬─────┬─────┬─────┐
        │ label ┆ threshold ┆ tp  ┆ fp  ┆ fn  ┆ tn  ┆ npv │
        │ ---   ┆ ---       ┆ --- ┆ --- ┆ --- ┆ --- ┆ --- │
        │ i64   ┆ f64       ┆ i64 ┆ i64 ┆ i64 ┆ i64 ┆ f64 │
        ╞═══════╪═══════════╪═════╪═════╪═════╪═════╪═════╡
        │ 1     ┆ 0.5       ┆ 1   ┆ 1   ┆ 1   ┆ 1   ┆ 0.5 │
        │ 1     ┆ 0.3       ┆ 2   ┆ 1   ┆ 0   ┆ 1   ┆ 1.0 │
        └───────┴───────────┴─────┴─────┴─────┴─────┴─────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score)
        rates = [count_metric(metric, "sweep") for metric in several_metrics(metrics)]
        points = _points(thresholds, max_points)
        return cast(FrameT, sweep_table(rows.for_curves("the curve"), rates, points))

    def gain_curve(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        pred: IntoPreds | None = None,
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> FrameT:
        """The share of positives found, and the lift over chance, by the share of rows selected.

        Parameters
        ----------
        truth, score
            The true labels and the scores, as in `roc`.
        thresholds
            Only these thresholds, in place of every distinct score. The rows then stream.
        max_points
            Keep at most this many points of each curve, with both ends.
        by
            The columns whose values are segments.
        pred, positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending. Columns: `by`, `model` if there are several,
            `label, threshold, selection_rate, gain, lift, tp, fp, fn, tn`.

            - `threshold`: a score that reaches it is predicted as `label`.
            - `selection_rate`: the share of the labelled rows that reach it. `gain`: the share of
              positives that do.
            - `lift`: the gain over the selection rate. Picking at random gives 1.
            - `tp, fp, fn, tn`: the true and false positives, and the false and true negatives.

        See Also
        --------
        - `roc`: the same against the share of negatives.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.gain_curve("y", "p").select("threshold", "selection_rate", "gain", "lift")
        shape: (5, 4)
        ┌───────────┬────────────────┬──────┬──────────┐
        │ threshold ┆ selection_rate ┆ gain ┆ lift     │
        │ ---       ┆ ---            ┆ ---  ┆ ---      │
        │ f64       ┆ f64            ┆ f64  ┆ f64      │
        ╞═══════════╪════════════════╪══════╪══════════╡
        │ inf       ┆ 0.0            ┆ 0.0  ┆ null     │
        │ 0.9       ┆ 0.25           ┆ 0.5  ┆ 2.0      │
        │ 0.6       ┆ 0.5            ┆ 0.5  ┆ 1.0      │
        │ 0.4       ┆ 0.75           ┆ 1.0  ┆ 1.333333 │
        │ 0.1       ┆ 1.0            ┆ 1.0  ┆ 1.0      │
        └───────────┴────────────────┴──────┴──────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score)
        points = _points(thresholds, max_points)
        return cast(FrameT, curve(GAIN, rows.for_curves("the curve"), points))

    def decision_curve(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        level: float | None = None,
        cluster: IntoColumn | None = None,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        pred: IntoPreds | None = None,
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> FrameT:
        """The net benefit of acting at each risk threshold. Scores must be probabilities.

        Parameters
        ----------
        truth, score
            The true labels and the scores, as in `roc`.
        thresholds
            The risks to act at. Default: 0.01 to 0.99. At 1 the benefits are null.
        max_points
            Keep at most this many points of each curve, with both ends.
        level
            A confidence level, such as 0.95, adds the bounds of `net_benefit` at each threshold.
        by
            The columns whose values are segments.
        pred, cluster, positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending. Columns: `by`, `model` if there are several,
            `label, threshold, net_benefit, treat_all`, and `low, high, level` under `level`.

            - `threshold`: the risk from which one would act.
            - `net_benefit`: the true positives gained per row, after paying for the false ones.
            - `treat_all`: the net benefit of acting on every row. That of acting on none is 0.

        See Also
        --------
        - `calibration_curve`: whether the risks are right.

        Notes
        -----
        At threshold `t`, the net benefit is `(tp - fp * t / (1 - t)) / n`.

        References
        ----------
        - Vickers and Elkin (2006). Decision curve analysis. Medical Decision Making 26, 565-574.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.7, 0.6, 0.1]})
        >>> df.clf.decision_curve("y", "p", thresholds=[0.2, 0.5])
        shape: (2, 4)
        ┌───────┬───────────┬─────────────┬───────────┐
        │ label ┆ threshold ┆ net_benefit ┆ treat_all │
        │ ---   ┆ ---       ┆ ---         ┆ ---       │
        │ i64   ┆ f64       ┆ f64         ┆ f64       │
        ╞═══════╪═══════════╪═════════════╪═══════════╡
        │ 1     ┆ 0.5       ┆ 0.25        ┆ 0.0       │
        │ 1     ┆ 0.2       ┆ 0.4375      ┆ 0.375     │
        └───────┴───────────┴─────────────┴───────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score, cluster=cluster)
        rows = rows.for_curves("'decision_curve'").as_probabilities("'decision_curve'")
        given = DECISION_THRESHOLDS if thresholds is None else thresholds
        points = _points(given, max_points, "[0, 1]")
        return cast(
            FrameT, _curve_or_band(DECISION, rows, points, EACH_CLASS, level, of=net_benefit)
        )

    def calibration_curve(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        bins: int = 10,
        strategy: Literal["quantile", "uniform", "isotonic"] = "quantile",
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        by: IntoColumns | None = None,
        positive: Label | None = None,
        labels: Labels | None = None,
        score_labels: Labels | None = None,
        weight: IntoColumn | None = None,
        count: IntoColumn | None = None,
        missing: Missing = "raise",
        pred: IntoPreds | None = None,
        score_of: ScoreOf = None,
        abstain: Abstain = None,
    ) -> FrameT:
        """The mean score against the observed rate, with its bounds. Scores must be probabilities.

        Parameters
        ----------
        truth, score
            The true labels and the scores, as in `roc`.
        bins
            How many bins to cut the scores into.
        strategy
            "quantile" for bins of equal weight, "uniform" for bins of equal width, or "isotonic"
            for the levels of the isotonic fit, which needs no `bins`.
        level
            The confidence level of the bounds.
        by
            The columns whose values are segments.
        pred, cluster, positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and bin that holds rows. Columns: `by`, `model` if there are several,
            `label, bin_low, bin_high, n, predicted, observed, low, high, level`. Under
            `missing="drop"`, `n_dropped` follows `n`.

            - `bin_low, bin_high`: the scores that the bin spans. `n`: its rows.
            - `predicted`: their mean score. `observed`: the share of them that are of class
              `label`.
            - `low, high`: the bounds of `observed`. They should hold `predicted`.

        See Also
        --------
        - `intervals`: the calibration slope and intercept, with bounds.

        References
        ----------
        - Van Calster and others (2019). Calibration: the Achilles heel of predictive analytics.
          doi:10.1186/s12916-019-1466-7

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [0, 0, 1, 0], "p": [0.25, 0.25, 0.75, 0.75]})
        >>> df.clf.calibration_curve("y", "p", bins=2).drop("label")
        shape: (2, 8)
        ┌─────────┬──────────┬─────┬───────────┬──────────┬──────────┬──────────┬───────┐
        │ bin_low ┆ bin_high ┆ n   ┆ predicted ┆ observed ┆ low      ┆ high     ┆ level │
        │ ---     ┆ ---      ┆ --- ┆ ---       ┆ ---      ┆ ---      ┆ ---      ┆ ---   │
        │ f64     ┆ f64      ┆ i64 ┆ f64       ┆ f64      ┆ f64      ┆ f64      ┆ f64   │
        ╞═════════╪══════════╪═════╪═══════════╪══════════╪══════════╪══════════╪═══════╡
        │ 0.25    ┆ 0.25     ┆ 2   ┆ 0.25      ┆ 0.0      ┆ 0.0      ┆ 0.65762  ┆ 0.95  │
        │ 0.75    ┆ 0.75     ┆ 2   ┆ 0.75      ┆ 0.5      ┆ 0.094531 ┆ 0.905469 ┆ 0.95  │
        └─────────┴──────────┴─────┴───────────┴──────────┴──────────┴──────────┴───────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score, cluster=cluster)
        return cast(FrameT, with_level(calibration_curve(rows, bins, strategy, level), level))


def _curve_or_band(
    kind: Curve,
    rows: Rows,
    points: Points,
    classes: CurveClasses,
    level: float | None,
    of: Rate,
    runs: Sequence[Column] = (),
) -> Frame:
    """Under a `level`, with the bounds `of` one rate."""
    if runs and (level is not None or points.thresholds or rows.cluster):
        raise DataError(
            "A point of a mean curve has another threshold in each run, so it takes no `level`, "
            "`cluster` or `thresholds`. Its `sd` has the runs' spread, and `intervals` with `run` "
            "and `id` gives the bounds of the area."
        )
    if runs:
        return mean_over_runs(kind, rows, [*runs], points.max_points, classes)
    if level is None and rows.cluster:
        raise DataError("`cluster` changes only the band. Ask for that with level=0.95.")
    if classes.average == "macro" and (level is not None or points.thresholds):
        raise DataError(
            "A point of a macro curve has another threshold in each class, so it takes neither "
            "`thresholds` nor `level`. Use `max_points`, or leave out `average`."
        )
    if level is None:
        return curve(kind, rows, points, classes)
    return with_level(curve_with_band(kind, of, rows, points, level, classes), level)


def _points(thresholds: Any, most: int | None, within: str = "[-inf, inf]") -> Points:
    if most is not None:
        check_whole("max_points", most, 2)
    if thresholds is None:
        return Points(None, most)
    if not (given := list(thresholds) if isinstance(thresholds, Iterable) else []):
        raise DataError(f"`thresholds` must be a list of numbers, not {thresholds!r}.")
    for threshold in given:
        check_number("thresholds", threshold, within)
    return Points(sorted(set(map(float, given)), reverse=True), most)


def _averaging(rows: Rows, average: str | None, average_over: Any) -> tuple[Rows, CurveClasses]:
    """Read the two arguments, and declare their checks."""
    check_choice("average", average, (None, "micro", "macro"))
    if (only := averaged_labels(average_over, rows.truth)) is None:
        return rows, CurveClasses(average)

    def check_scored(found: Classes) -> None:
        for model, own, _ in found.scored_models():
            scored = own or [found.positive_label]
            lacks_scores = {*scored}.isdisjoint(only) or len(scored) == 1 < len(only)
            if lacks_scores and found.has_answers(model):
                raise DataError("`average_over` needs a score for each class that it names.")

    return rows.requiring_labels(only).with_check(check_scored), CurveClasses(average, only)
