"""A model at every threshold, and its calibration."""

from collections.abc import Iterable
from typing import Literal

from polars_clfeval._api.base import Namespace, advising
from polars_clfeval._inference import calibration
from polars_clfeval._inputs.arguments import (
    Abstain,
    IntoPreds,
    IntoScores,
    IntoTruth,
    Label,
    Labels,
    Missing,
    ScoreOf,
    Shared,
    parse,
    pred_for,
)
from polars_clfeval._inputs.columns import FrameT, IntoColumn, IntoColumns
from polars_clfeval._metrics.registry import IntoMetrics
from polars_clfeval._results import curves
from polars_clfeval._results.curves import DECISION_THRESHOLDS, Points


class CurveMethods(Namespace[FrameT]):
    @advising
    def roc(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        average: Literal["micro", "macro"] | None = None,
        average_over: Labels | None = None,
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
            The true labels. Here and below, a column is a name or an expression. Several labels a
            row are a List, or indicators: `{label: column}`, a Struct or an Array.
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
        average_over
            The classes that the average runs over, as all but a background class. Every row still
            counts. Default: all of them.
        level
            A confidence level, such as 0.95, adds the bounds of `tpr` at each threshold.
        cluster
            Rows that share its value are dependent, such as one patient's.
        by
            The columns whose values are segments.
        positive
            The class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
        labels
            All classes, in order; any other value raises.
        score_labels
            The class at each position of an Array, a List or a list of columns in `score`.
            Default: 0, 1, 2, ... for the first two.
        weight
            A row's sampling weight.
        count
            How many identical rows a row stands for. Default: `clf_count`, if there is one.
        missing
            Whether to "raise" on a null or NaN, or to "drop" its row.
        pred
            The predicted labels, which only `score_of="pred"` and `abstain` need.
        score_of
            "pred" if `score` is the confidence in the predicted one of two classes, as PyCaret
            gives it. Default: "positive".
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Each model is
            measured on the rows that it answered.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending from `inf`. Columns: `by`, `model` if there
            are several, `label, threshold, fpr, tpr, tp, fp, fn, tn, roc_auc`, and `low, high`
            under `level`.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 0, 0], "p": [0.8, 0.8, 0.1]})
        >>> df.clf.roc("y", "p").select("threshold", "fpr", "tpr", "roc_auc").rows()
        [(inf, 0.0, 0.0, 0.75), (0.8, 0.5, 1.0, 0.75), (0.1, 1.0, 1.0, 0.75)]
        """
        shared = Shared(
            by,
            positive,
            labels,
            score_labels,
            weight,
            count,
            missing,
            score_of,
            abstain,
            average_over,
        )
        request = parse(self._frame, shared, truth, pred_for(shared, pred), score, cluster=cluster)
        points = Points.parse(thresholds, max_points)
        return self._alike(curves.roc(request, points, average, level))

    @advising
    def pr_curve(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        average: Literal["micro", "macro"] | None = None,
        average_over: Labels | None = None,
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
        truth
            The true labels. Here and below, a column is a name or an expression. Several labels a
            row are a List, or indicators: `{label: column}`, a Struct or an Array.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        thresholds
            Only these thresholds, in place of every distinct score. The area stays exact, so it
            still takes a sort; `sweep` has no area and streams.
        max_points
            Keep at most this many points of each curve, with both ends. The area stays exact.
        average
            One curve without `label`. "micro" pools the classes. "macro" is their mean `precision`
            at each `recall`; its `threshold` and counts are null.
        average_over
            The classes that the average runs over, as all but a background class. Every row still
            counts. Default: all of them.
        level
            A confidence level, such as 0.95, adds the bounds of `precision` at each threshold.
        cluster
            Rows that share its value are dependent, such as one patient's.
        by
            The columns whose values are segments.
        positive
            The class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
        labels
            All classes, in order; any other value raises.
        score_labels
            The class at each position of an Array, a List or a list of columns in `score`.
            Default: 0, 1, 2, ... for the first two.
        weight
            A row's sampling weight.
        count
            How many identical rows a row stands for. Default: `clf_count`, if there is one.
        missing
            Whether to "raise" on a null or NaN, or to "drop" its row.
        pred
            The predicted labels, which only `score_of="pred"` and `abstain` need.
        score_of
            "pred" if `score` is the confidence in the predicted one of two classes, as PyCaret
            gives it. Default: "positive".
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Each model is
            measured on the rows that it answered.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending from `inf`. Columns: `by`, `model` if there
            are several, `label, threshold, recall, precision, tp, fp, fn, tn, average_precision`,
            and `low, high` under `level`.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 0, 1], "p": [0.9, 0.6, 0.6]})
        >>> df.clf.pr_curve("y", "p").select("threshold", "recall", "precision").head(2).rows()
        [(inf, 0.0, None), (0.9, 0.5, 1.0)]
        """
        shared = Shared(
            by,
            positive,
            labels,
            score_labels,
            weight,
            count,
            missing,
            score_of,
            abstain,
            average_over,
        )
        request = parse(self._frame, shared, truth, pred_for(shared, pred), score, cluster=cluster)
        points = Points.parse(thresholds, max_points)
        return self._alike(curves.pr_curve(request, points, average, level))

    @advising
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
        truth
            The true labels. Here and below, a column is a name or an expression. Several labels a
            row are a List, or indicators: `{label: column}`, a Struct or an Array.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        metrics
            Count metrics: names, results of `polars_clfeval.metric`, or expressions over `tp, fp,
            fn, tn`.
        thresholds
            Only these thresholds, in place of every distinct score. The rows then stream.
        max_points
            Keep at most this many points of each curve, with both ends.
        by
            The columns whose values are segments.
        positive
            The class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
        labels
            All classes, in order; any other value raises.
        score_labels
            The class at each position of an Array, a List or a list of columns in `score`.
            Default: 0, 1, 2, ... for the first two.
        weight
            A row's sampling weight.
        count
            How many identical rows a row stands for. Default: `clf_count`, if there is one.
        missing
            Whether to "raise" on a null or NaN, or to "drop" its row.
        pred
            The predicted labels, which only `score_of="pred"` and `abstain` need.
        score_of
            "pred" if `score` is the confidence in the predicted one of two classes, as PyCaret
            gives it. Default: "positive".
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Each model is
            measured on the rows that it answered.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending. Columns: `by`, `model` if there are several,
            `label, threshold, tp, fp, fn, tn`, the metrics.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.sweep("y", "p", metrics="npv", thresholds=[0.3, 0.5])["npv"].to_list()
        [0.5, 1.0]
        """
        shared = Shared(
            by, positive, labels, score_labels, weight, count, missing, score_of, abstain
        )
        request = parse(self._frame, shared, truth, pred_for(shared, pred), score)
        return self._alike(
            curves.metric_sweep(request, Points.parse(thresholds, max_points), metrics)
        )

    @advising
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
        truth
            The true labels. Here and below, a column is a name or an expression. Several labels a
            row are a List, or indicators: `{label: column}`, a Struct or an Array.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        thresholds
            Only these thresholds, in place of every distinct score. The rows then stream.
        max_points
            Keep at most this many points of each curve, with both ends.
        by
            The columns whose values are segments.
        positive
            The class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
        labels
            All classes, in order; any other value raises.
        score_labels
            The class at each position of an Array, a List or a list of columns in `score`.
            Default: 0, 1, 2, ... for the first two.
        weight
            A row's sampling weight.
        count
            How many identical rows a row stands for. Default: `clf_count`, if there is one.
        missing
            Whether to "raise" on a null or NaN, or to "drop" its row.
        pred
            The predicted labels, which only `score_of="pred"` and `abstain` need.
        score_of
            "pred" if `score` is the confidence in the predicted one of two classes, as PyCaret
            gives it. Default: "positive".
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Each model is
            measured on the rows that it answered.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending. Columns: `by`, `model` if there are several,
            `label, threshold, selection_rate, gain, lift, tp, fp, fn, tn`.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.gain_curve("y", "p").select("selection_rate", "gain", "lift").row(1)
        (0.25, 0.5, 2.0)
        """
        shared = Shared(
            by, positive, labels, score_labels, weight, count, missing, score_of, abstain
        )
        request = parse(self._frame, shared, truth, pred_for(shared, pred), score)
        return self._alike(curves.gain_curve(request, Points.parse(thresholds, max_points)))

    @advising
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
        truth
            The true labels. Here and below, a column is a name or an expression. Several labels a
            row are a List, or indicators: `{label: column}`, a Struct or an Array.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        thresholds
            The risks to act at. Default: 0.01 to 0.99. At 1 the benefits are null.
        max_points
            Keep at most this many points of each curve, with both ends.
        level
            A confidence level, such as 0.95, adds the bounds of `net_benefit` at each threshold.
        cluster
            Rows that share its value are dependent, such as one patient's.
        by
            The columns whose values are segments.
        positive
            The class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
        labels
            All classes, in order; any other value raises.
        score_labels
            The class at each position of an Array, a List or a list of columns in `score`.
            Default: 0, 1, 2, ... for the first two.
        weight
            A row's sampling weight.
        count
            How many identical rows a row stands for. Default: `clf_count`, if there is one.
        missing
            Whether to "raise" on a null or NaN, or to "drop" its row.
        pred
            The predicted labels, which only `score_of="pred"` and `abstain` need.
        score_of
            "pred" if `score` is the confidence in the predicted one of two classes, as PyCaret
            gives it. Default: "positive".
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Each model is
            measured on the rows that it answered.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and threshold, descending. Columns: `by`, `model` if there are several,
            `label, threshold, net_benefit, treat_all`, and `low, high` under `level`.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.7, 0.6, 0.1]})
        >>> df.clf.decision_curve("y", "p", thresholds=[0.5]).to_dicts()
        [{'label': 1, 'threshold': 0.5, 'net_benefit': 0.25, 'treat_all': 0.0}]
        """
        shared = Shared(
            by, positive, labels, score_labels, weight, count, missing, score_of, abstain
        )
        request = parse(self._frame, shared, truth, pred_for(shared, pred), score, cluster=cluster)
        given = DECISION_THRESHOLDS if thresholds is None else thresholds
        points = Points.parse(given, max_points, "[0, 1]")
        return self._alike(curves.decision_curve(request, points, level))

    @advising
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
        truth
            The true labels. Here and below, a column is a name or an expression. Several labels a
            row are a List, or indicators: `{label: column}`, a Struct or an Array.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        bins
            How many bins to cut the scores into.
        strategy
            "quantile" for bins of equal weight, "uniform" for bins of equal width, or "isotonic"
            for the levels of the isotonic fit, which needs no `bins`.
        level
            The confidence level of the bounds.
        cluster
            Rows that share its value are dependent, such as one patient's.
        by
            The columns whose values are segments.
        positive
            The class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
        labels
            All classes, in order; any other value raises.
        score_labels
            The class at each position of an Array, a List or a list of columns in `score`.
            Default: 0, 1, 2, ... for the first two.
        weight
            A row's sampling weight.
        count
            How many identical rows a row stands for. Default: `clf_count`, if there is one.
        missing
            Whether to "raise" on a null or NaN, or to "drop" its row.
        pred
            The predicted labels, which only `score_of="pred"` and `abstain` need.
        score_of
            "pred" if `score` is the confidence in the predicted one of two classes, as PyCaret
            gives it. Default: "positive".
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Each model is
            measured on the rows that it answered, and their share, `coverage`, follows `n`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class and bin that holds rows. Columns: `by`, `model` if there are several,
            `label, bin_low, bin_high, n, predicted, observed, low, high`. Under `missing="drop"`,
            `n_dropped` follows `n`.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [0, 0, 1, 0], "p": [0.25, 0.25, 0.75, 0.75]})
        >>> df.clf.calibration_curve("y", "p", bins=2).select("n", "predicted", "observed").rows()
        [(2, 0.25, 0.0), (2, 0.75, 0.5)]
        """
        shared = Shared(
            by, positive, labels, score_labels, weight, count, missing, score_of, abstain
        )
        request = parse(self._frame, shared, truth, pred_for(shared, pred), score, cluster=cluster)
        return self._alike(calibration.calibration_curve(request, bins, strategy, level))
