"""The report."""

from polars_clfeval._api.base import Namespace
from polars_clfeval._metrics.base import Average
from polars_clfeval._metrics.registry import IntoMetrics
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import IntoPreds, IntoScores, IntoTruth, Missing, Shared, read
from polars_clfeval._read.columns import Column, FrameT, IntoColumn, IntoColumns, Source
from polars_clfeval._read.labels import Label, Labels, averaged_labels
from polars_clfeval._read.long_form import LongForm
from polars_clfeval._read.one_hot import with_one_hot_as_classes
from polars_clfeval._read.thresholds import IntoThreshold
from polars_clfeval._report import Report
from polars_clfeval._stats.compare.fair_rows import without_mixed_parts
from polars_clfeval._stats.intervals.estimates import IntervalOptions


class ReportMethod(Namespace[FrameT]):
    def report(
        self,
        truth: IntoTruth | None = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        title: str = "Classifier report",
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        features: IntoColumns | None = None,
        across: IntoColumns | None = None,
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        model: IntoColumns | None = None,
        id: IntoColumns | None = None,
        run: IntoColumns | None = None,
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
        progress: bool | None = None,
    ) -> Report:
        """One offline page that says how good a model is, where it is weak and which one wins.

        Parameters
        ----------
        truth, pred, score
            The true labels, and one or several models' predictions or scores, as in `metrics`.
            Without a truth, `selection_rate` is the one metric.
        average
            How to combine the classes, as in `metrics`. It cannot be None.
        threshold
            A score that reaches it predicts the class: a number, a column, or a frame such as
            `pick_threshold` returns. Without it, only three or more class scores are made into
            predictions, by the highest.
        title
            The page's heading.
        metrics
            As in `metrics`. The first judges models, segments and slices. Default: ROC AUC for bare
            scores; for predictions accuracy, or F1 or balanced accuracy where a class is rare.
        features
            The columns in which to look for slices where the model is worse.
        across
            Makes the page a fairness audit of these columns' groups, or of their intersections. It
            has each group's rates, and their ratios against the four-fifths line.
        level
            The confidence level of the bounds.
        by
            The columns whose values are segments. A Date or Datetime among them gives periods.
        average_over, cluster, model, id, run, proxy, positive, labels, score_labels, weight, count
            See `Clf`.
        missing, score_of, abstain, progress
            See `Clf`.

        Returns
        -------
        Report
            The page, with `save`, `to_html` and its `findings` as a frame. A lazy frame's columns
            are read now.

        See Also
        --------
        - `intervals`: the headline figures as a frame.
        - `compare`: the verdicts as a frame.
        - `plot`: a single chart.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.report("y", score="p", title="Churn")  # Then: .save("churn.html")
        Report(title='Churn')
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        source = Source(without_mixed_parts(self._frame, by, across))
        columns: list[Column] = source.keys(features, "features")
        groups: list[Column] = source.keys(across, "across")
        design = {"cluster": cluster, "proxy": proxy, "model": model, "id": id, "run": run}
        rows = read(source, args, truth, pred, score, threshold, **design, may_lack_truth=True)
        if rows.long_keys:
            long = LongForm.of(rows, [*columns, *groups])
            rows = long.widened(long.selected().lazy().collect())

        rows = rows if average == "samples" else with_one_hot_as_classes(rows)
        from polars_clfeval._report.page import build  # Altair loads here.

        over = averaged_labels(average_over, rows.truth)
        options = IntervalOptions(level, shows_progress=progress)
        return build(rows, title, metrics, average, over, columns, groups, options)
