"""How good a model is: counts and metrics."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, cast

import polars as pl

from polars_clfeval._api.base import Namespace
from polars_clfeval._core.counts import confusion
from polars_clfeval._metrics.base import Average
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import IntoMetrics, several_metrics
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import IntoPreds, IntoScores, IntoTruth, Missing, Shared, read
from polars_clfeval._read.columns import Frame, FrameT, IntoColumn, IntoColumns
from polars_clfeval._read.labels import Label, Labels, averaged_labels
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.thresholds import IntoThreshold
from polars_clfeval._stats.results import in_normal_form
from polars_clfeval._tables import text
from polars_clfeval._tables.metrics import (
    classification_report,
    confusion_of_sets,
    matrix_table,
    metrics_table,
)


class TableMethods(Namespace[FrameT]):
    def confusion(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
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
        """Each class's counts against the rest, with accuracy, precision, recall and F1.

        Parameters
        ----------
        truth
            The true labels, one or several a row.
        pred
            The predicted labels. A list or selector names several models. Without `pred` and
            `score`, those are `y_pred` and `y_score`, whichever exist.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        threshold
            A score that reaches it predicts the class: a number, a column, or a frame such as
            `pick_threshold` returns. Default: 0.5, or the highest of class scores.
        by
            The columns whose values are segments.
        positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class, or one under `positive` or a single score. Columns: `by`, `model` if
            there are several, `label, tp, fp, fn, tn, support, accuracy, precision, recall, f1`.

            - `tp, fp, fn, tn`: the true and false positives, and the false and true negatives of
              `label` against the rest.
            - `support`: the rows that are truly of that class, `tp + fn`.
            - `accuracy`: the share of all rows that are rightly called that class or not.
            - `precision`: `tp / (tp + fp)`. `recall`: `tp / (tp + fn)`. `f1`: their harmonic mean.

        See Also
        --------
        - `confusion_matrix`: which class is taken for which.
        - `metrics`: averages over the classes, and any other metric.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": ["cat", "cat", "dog"], "pred": ["cat", "dog", "dog"]})
        >>> df.clf.confusion("y", "pred").drop("accuracy", "f1")
        shape: (2, 8)
        ┌───────┬─────┬─────┬─────┬─────┬─────────┬───────────┬────────┐
        │ label ┆ tp  ┆ fp  ┆ fn  ┆ tn  ┆ support ┆ precision ┆ recall │
        │ ---   ┆ --- ┆ --- ┆ --- ┆ --- ┆ ---     ┆ ---       ┆ ---    │
        │ str   ┆ i64 ┆ i64 ┆ i64 ┆ i64 ┆ i64     ┆ f64       ┆ f64    │
        ╞═══════╪═════╪═════╪═════╪═════╪═════════╪═══════════╪════════╡
        │ cat   ┆ 1   ┆ 0   ┆ 1   ┆ 1   ┆ 2       ┆ 1.0       ┆ 0.5    │
        │ dog   ┆ 1   ┆ 1   ┆ 0   ┆ 1   ┆ 1       ┆ 0.5       ┆ 1.0    │
        └───────┴─────┴─────┴─────┴─────┴─────────┴───────────┴────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score, threshold)
        return cast(FrameT, in_normal_form(rows, _counts) if rows.may_be_one_hot else _counts(rows))

    def confusion_matrix(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        normalize: Literal["truth", "pred", "all"] | None = None,
        dense: bool = True,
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
        """How often each true class is predicted as each class.

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
        normalize
            Add each cell's `share` of its "truth" class, its "pred" class or "all" rows.
        dense
            Whether to list the empty cells too.
        by
            The columns whose values are segments.
        positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per cell. Columns: `by`, `model` if there are several, `truth, pred, count`, and
            `share` under `normalize`. Under `abstain`, `coverage` is the share of rows answered.

            - `count`: the rows of class `truth` that were predicted as `pred`, or their weight.

        See Also
        --------
        - `confusion`: the counts and rates of each class.
        - `find_errors`: the rows behind the wrong cells.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": ["cat", "cat", "dog"], "pred": ["cat", "dog", "dog"]})
        >>> df.clf.confusion_matrix("y", "pred", normalize="truth")
        shape: (4, 4)
        ┌───────┬──────┬───────┬───────┐
        │ truth ┆ pred ┆ count ┆ share │
        │ ---   ┆ ---  ┆ ---   ┆ ---   │
        │ str   ┆ str  ┆ i64   ┆ f64   │
        ╞═══════╪══════╪═══════╪═══════╡
        │ cat   ┆ cat  ┆ 1     ┆ 0.5   │
        │ cat   ┆ dog  ┆ 1     ┆ 0.5   │
        │ dog   ┆ cat  ┆ 0     ┆ 0.0   │
        │ dog   ┆ dog  ┆ 1     ┆ 1.0   │
        └───────┴──────┴───────┴───────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score, threshold)
        table = partial(matrix_table, normalize=normalize, is_dense=dense)
        return cast(FrameT, in_normal_form(rows, table))

    def metrics(
        self,
        truth: IntoTruth | None = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metrics: IntoMetrics | None = None,
        average: Average | Sequence[Average] = "auto",
        average_over: Labels | None = None,
        zero_division: float | None = None,
        proxy: IntoColumns | None = None,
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
        """Any metrics, side by side.

        Parameters
        ----------
        truth
            The true labels, one or several a row. Without a truth, `selection_rate` is the one
            metric.
        pred
            The predicted labels. A list or selector names several models. Without `pred` and
            `score`, those are `y_pred` and `y_score`, whichever exist.
        score
            Numbers; higher is more positive. Class scores are `{label: column}`, a Struct, an Array
            or a List. A list or selector names several models.
        threshold
            A score that reaches it predicts the class: a number, a column, or a frame such as
            `pick_threshold` returns. Default: 0.5, or the highest of class scores.
        metrics
            Names, results of `polars_clfeval.metric`, or expressions over `tp, fp, fn, tn`.
            Default: accuracy, precision, recall and F1 of predictions; AUC and average precision of
            scores.
        average
            "binary", "macro", "micro", "weighted", for several labels a row "samples", or None for
            a row per class. "auto" is binary where there is a positive class, else macro. A list
            gives the rows of each: `[None, "macro", "weighted"]` is the classification report,
            which lists every class.
        by
            The columns whose values are segments.
        average_over, zero_division, proxy
            See `Clf`.
        positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per segment and model. Columns: `by`, `model` if there are several, `average, n`,
            the metrics, `classes_skipped`. With `average=None`, a row per class: `label, n,
            support`, the metrics. With a list: `label, average, n, support`, the metrics,
            `classes_skipped`. Under `missing="drop"`, `n_dropped` follows `n`.

            - `average`: how the classes were combined.
            - `n`: the rows judged. `support`: those truly of class `label`, or of the classes that
              are averaged.
            - `classes_skipped`: the classes that the average leaves out, since the segment's truth
              lacks them. In a macro average of count metrics, one that it predicts still counts.

        See Also
        --------
        - `intervals`: the same with bounds.
        - `sweep`: count metrics at every threshold.

        Notes
        -----
        The manual's page Metrics has each one's formula, range and source. An undefined value is
        null.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.metrics("y", score="p", metrics=["roc_auc", "f1"])
        shape: (1, 5)
        ┌─────────┬─────┬─────────┬─────┬─────────────────┐
        │ average ┆ n   ┆ roc_auc ┆ f1  ┆ classes_skipped │
        │ ---     ┆ --- ┆ ---     ┆ --- ┆ ---             │
        │ str     ┆ i64 ┆ f64     ┆ f64 ┆ i64             │
        ╞═════════╪═════╪═════════╪═════╪═════════════════╡
        │ binary  ┆ 4   ┆ 0.75    ┆ 0.5 ┆ 0               │
        └─────────┴─────┴─────────┴─────┴─────────────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(
            self._frame, args, truth, pred, score, threshold, proxy=proxy, may_lack_truth=True
        )
        chosen = None if metrics is None else several_metrics(metrics)
        over = averaged_labels(average_over, rows.truth)

        is_report = isinstance(average, list | tuple) and len(average) > 0
        averages: Any = average if is_report else [average]

        def evaluations(plain: Rows) -> list[Evaluation]:
            return [Evaluation.parse(plain, chosen, each, over, zero_division) for each in averages]

        def measured(plain: Rows) -> Frame:
            if is_report:
                return classification_report(plain, evaluations)
            return metrics_table(evaluations(plain)[0])

        of_rows: Average = "samples" if "samples" in averages else None
        return cast(FrameT, in_normal_form(rows, measured, of_rows))

    def table(self, digits: int = 3) -> pl.DataFrame:
        """A result as a wide table of text, for a paper.

        It takes those of `confusion`, `confusion_matrix`, `metrics`, `intervals` and `compare`.

        Parameters
        ----------
        digits
            How many decimal places to write.

        Returns
        -------
        DataFrame
            A row per segment, model and class, and a column per metric. Of `compare` that holds
            the difference or the ratio, and both values and the verdict follow it. Against "best"
            it is a leaderboard, sorted by the first metric. A lazy result is collected, as its rows
            name the columns.

        See Also
        --------
        - `plot`: the same result as a chart.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1] * 10, "pred": [1] * 8 + [0] * 2})
        >>> df.clf.intervals("y", "pred", metrics="recall").clf.table(digits=2)
        shape: (1, 2)
        ┌─────┬─────────────────────┐
        │ n   ┆ recall              │
        │ --- ┆ ---                 │
        │ str ┆ str                 │
        ╞═════╪═════════════════════╡
        │ 10  ┆ 0.80 (0.49 to 0.94) │
        └─────┴─────────────────────┘
        """
        return text.table(self._frame.lazy().collect(), digits)


def _counts(rows: Rows) -> Frame:
    rows = rows.for_counts()
    return confusion_of_sets(rows) if rows.may_predict_several else confusion(rows)
