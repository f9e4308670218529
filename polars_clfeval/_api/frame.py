"""The `.clf` namespace of frames: signatures and their documentation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Unpack, cast

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._holdout import fit, split
from polars_clfeval._holdout.candidates import Holdout, without_other_parts
from polars_clfeval._inference import calibration, compare, intervals, slices, threshold
from polars_clfeval._inference.estimates import Certainty
from polars_clfeval._inputs.columns import Frame, IntoColumn, IntoColumns
from polars_clfeval._inputs.request import IntoScores, Shared, parse
from polars_clfeval._inputs.thresholds import IntoThreshold
from polars_clfeval._kernels.bins import Strategy
from polars_clfeval._metrics.base import Average
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import IntoMetric, IntoMetrics
from polars_clfeval._report import Report
from polars_clfeval._results import curves, tables
from polars_clfeval._results.curves import DECISION_THRESHOLDS, Points

if TYPE_CHECKING:
    from polars_clfeval._charts import Chart

FrameT = TypeVar("FrameT", pl.DataFrame, pl.LazyFrame)


class Clf(Generic[FrameT]):
    """Classifier evaluation of a frame: `Clf(df).roc(...)` is `df.clf.roc(...)`, with types.

    A DataFrame gives a DataFrame and a LazyFrame a LazyFrame. A column is a name or an expression.

    truth, pred
        Labels. `truth` defaults to `y_true`; without `pred` and `score`, `y_pred` and `y_score`.
    score
        Higher is more positive. Class scores are `{label: column}`, a Struct, an Array or a List.
        A list or selector in `pred` or `score` names several models.
    threshold
        A number, a column, or a frame such as `pick_threshold` returns. Default: 0.5.
    by
        The columns whose values are segments.
    positive, labels, score_labels
        The class of interest; all classes in order; the class at each position of an Array or List.
    weight, count
        A row's sampling weight; how many identical rows it stands for.
    missing
        "raise" (the default) or "drop" the rows with a null or NaN.
    cluster
        Rows that share it are dependent. Taken by the methods that give bounds.
    """

    def __init__(self, frame: FrameT) -> None:
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            raise DataError(
                f"`Clf` takes a polars frame, not {type(frame).__name__}. Convert it with "
                "pl.from_pandas, or reduce it with polars_clfeval.tally."
            )
        self._frame: FrameT = frame

    def _alike(self, result: Frame) -> FrameT:
        return cast(FrameT, result)

    def confusion(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """Each class's counts against the rest, with accuracy, precision, recall and F1.

        >>> df = pl.DataFrame({"y": ["cat", "cat", "dog"], "pred": ["cat", "dog", "dog"]})
        >>> df.clf.confusion("y", "pred").select("label", "tp", "fp", "fn", "tn", "recall").rows()
        [('cat', 1, 0, 1, 1, 0.5), ('dog', 1, 1, 0, 1, 1.0)]
        """
        return self._alike(
            tables.confusion(parse(self._frame, shared, truth, pred, score, threshold))
        )

    def confusion_matrix(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        normalize: Literal["truth", "pred", "all"] | None = None,
        dense: bool = True,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """A row per true and predicted class. `dense=False` leaves out the empty cells.

        >>> df = pl.DataFrame({"y": ["cat", "cat", "dog"], "pred": ["cat", "dog", "dog"]})
        >>> df.clf.confusion_matrix("y", "pred", normalize="truth", dense=False).rows()
        [('cat', 'cat', 1, 0.5), ('cat', 'dog', 1, 0.5), ('dog', 'dog', 1, 1.0)]
        """
        request = parse(self._frame, shared, truth, pred, score, threshold)
        return self._alike(tables.confusion_matrix(request, normalize, dense))

    def metrics(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        zero_division: float | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """A column per metric, and a row per segment and model, or per class if `average=None`.

        `average="auto"` is "binary" where there is a positive class, else "macro".
        An undefined count metric is null, or `zero_division` if that is given.

        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.metrics("y", score="p", metrics=["roc_auc", "f1"]).to_dicts()
        [{'average': 'binary', 'n': 4, 'roc_auc': 0.75, 'f1': 0.5, 'classes_skipped': 0}]
        """
        request = parse(self._frame, shared, truth, pred, score, threshold)
        return self._alike(tables.metrics(Evaluation.of(request, metrics, average, zero_division)))

    def roc(
        self,
        truth: IntoColumn = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        average: Literal["micro"] | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The ROC curve: a row per distinct score, or per one of `thresholds`, descending.

        `max_points` thins each curve; the area stays exact. `average="micro"` pools the classes.

        >>> df = pl.DataFrame({"y": [1, 0, 0], "p": [0.8, 0.8, 0.1]})
        >>> df.clf.roc("y", "p").select("threshold", "fpr", "tpr", "roc_auc").rows()
        [(inf, 0.0, 0.0, 0.75), (0.8, 0.5, 1.0, 0.75), (0.1, 1.0, 1.0, 0.75)]
        """
        request = parse(self._frame, shared, truth, score=score)
        return self._alike(curves.roc(request, Points.of(thresholds, max_points), average))

    def pr_curve(
        self,
        truth: IntoColumn = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        average: Literal["micro"] | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """Precision against recall, with the average precision. Arguments are those of `roc`.

        >>> df = pl.DataFrame({"y": [1, 0, 1], "p": [0.9, 0.6, 0.6]})
        >>> df.clf.pr_curve("y", "p").select("threshold", "recall", "precision").head(2).rows()
        [(inf, 0.0, None), (0.9, 0.5, 1.0)]
        """
        request = parse(self._frame, shared, truth, score=score)
        return self._alike(curves.pr_curve(request, Points.of(thresholds, max_points), average))

    def sweep(
        self,
        truth: IntoColumn = "y_true",
        score: IntoScores = "y_score",
        *,
        metrics: IntoMetrics = ("precision", "recall", "f1"),
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The counts and any count metrics at each threshold.

        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.sweep("y", "p", metrics="npv", thresholds=[0.3, 0.5])["npv"].to_list()
        [0.5, 1.0]
        """
        request = parse(self._frame, shared, truth, score=score)
        return self._alike(curves.metric_sweep(request, Points.of(thresholds, max_points), metrics))

    def gain_curve(
        self,
        truth: IntoColumn = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The share of positives found, and the lift over chance, by the share of rows selected.

        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.gain_curve("y", "p").select("selection_rate", "gain", "lift").row(1)
        (0.25, 0.5, 2.0)
        """
        request = parse(self._frame, shared, truth, score=score)
        return self._alike(curves.gain_curve(request, Points.of(thresholds, max_points)))

    def decision_curve(
        self,
        truth: IntoColumn = "y_true",
        score: IntoScores = "y_score",
        *,
        thresholds: Iterable[float] | None = None,
        max_points: int | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The net benefit of acting at each risk threshold, by default 0.01 to 0.99.

        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.7, 0.6, 0.1]})
        >>> df.clf.decision_curve("y", "p", thresholds=[0.5]).to_dicts()
        [{'label': 1, 'threshold': 0.5, 'net_benefit': 0.25, 'treat_all': 0.0}]
        """
        request = parse(self._frame, shared, truth, score=score)
        cuts = DECISION_THRESHOLDS if thresholds is None else thresholds
        return self._alike(curves.decision_curve(request, Points.of(cuts, max_points, "[0, 1)")))

    def calibration_curve(
        self,
        truth: IntoColumn = "y_true",
        score: IntoScores = "y_score",
        *,
        bins: int = 10,
        strategy: Strategy = "quantile",
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The mean score and the observed rate, with its bounds, in each bin that holds rows.

        >>> df = pl.DataFrame({"y": [0, 0, 1, 0], "p": [0.25, 0.25, 0.75, 0.75]})
        >>> df.clf.calibration_curve("y", "p", bins=2).select("n", "predicted", "observed").rows()
        [(2, 0.25, 0.0), (2, 0.75, 0.5)]
        """
        request = parse(self._frame, shared, truth, score=score, cluster=cluster)
        return self._alike(calibration.calibration_curve(request, bins, strategy, level))

    def intervals(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        zero_division: float | None = None,
        level: float = 0.95,
        bootstrap: int | None = None,
        seed: int = 0,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """A row per metric with its standard error and bounds. Arguments are those of `metrics`.

        `bootstrap` is a number of resamples; left out, a closed form is used where there is one.

        >>> df = pl.DataFrame({"y": [1] * 10, "pred": [1] * 8 + [0] * 2})
        >>> found = df.clf.intervals("y", "pred", metrics="recall")
        >>> found.select(pl.col("value", "low", "high").round(2), "ci_method").row(0)
        (0.8, 0.49, 0.94, 'wilson')
        """
        request = parse(self._frame, shared, truth, pred, score, threshold, cluster)
        evaluation = Evaluation.of(request, metrics, average, zero_division)
        return self._alike(intervals.intervals(evaluation, Certainty(level, bootstrap, seed)))

    def compare(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        zero_division: float | None = None,
        baseline: Any = None,
        across: IntoColumn | None = None,
        margin: float = 0.0,
        level: float = 0.95,
        bootstrap: int | None = None,
        seed: int = 0,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """Each model against the `baseline` model on the same rows, or each group of `across`.

        The baseline defaults to the first. `verdict` is "better", "worse" (by more than `margin`),
        "non_inferior" (within it) or "inconclusive".

        >>> df = pl.DataFrame({"y": [1] * 20, "old": [1] * 10 + [0] * 10, "new": [1] * 20})
        >>> found = df.clf.compare("y", ["old", "new"], metrics="accuracy")
        >>> found.select("model", "difference", "verdict", "ci_method").row(0)
        ('new', 0.5, 'better', 'mcnemar')
        """
        request = parse(self._frame, shared, truth, pred, score, threshold, cluster)
        evaluation = Evaluation.of(request, metrics, average, zero_division)
        certainty = Certainty(level, bootstrap, seed)
        return self._alike(compare.compare(evaluation, certainty, baseline, across, margin))

    def pick_threshold(
        self,
        truth: IntoColumn = "y_true",
        score: IntoScores = "y_score",
        *,
        maximize: IntoMetric | None = None,
        minimize: IntoMetric | None = None,
        at_least: Mapping[Any, float] | None = None,
        at_most: Mapping[Any, float] | None = None,
        confidence: float | None = None,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The best observed score to cut at, or nulls where none meets the constraints.

        With `confidence`, a constraint must hold for its one-sided bound and not just its
        estimate. The result serves as `threshold=` of any method.

        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> picked = df.clf.pick_threshold("y", "p", minimize="fpr", at_least={"recall": 0.9})
        >>> picked.select("threshold", "fpr", "recall").row(0)
        (0.4, 0.5, 1.0)
        """
        request = parse(self._frame, shared, truth, score=score, cluster=cluster)
        picked = threshold.pick_threshold(
            request, maximize, minimize, at_least, at_most, confidence
        )
        return self._alike(picked)

    def find_slices(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        features: IntoColumns,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metric: IntoMetric | None = None,
        average: Average = "auto",
        max_depth: int = 2,
        min_size: int = 50,
        top: int = 50,
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The `top` slices of up to `max_depth` features that are surely worse than the rest.

        `metric` defaults to "roc_auc" with a score, else "accuracy".

        >>> df = pl.DataFrame({"os": ["a", "b"] * 100, "y": [1] * 200, "pred": [1, 0, 1, 1] * 50})
        >>> df.clf.find_slices("y", "pred", features="os").select("slice", "value", "rest").rows()
        [('os = b', 0.5, 1.0)]
        """
        request = parse(self._frame, shared, truth, pred, score, threshold, cluster)
        evaluation = Evaluation.of_one(request, metric, average)
        return self._alike(
            slices.find_slices(evaluation, features, max_depth, min_size, top, level)
        )

    def split(
        self,
        fractions: Sequence[float] = (0.6, 0.2, 0.2),
        *,
        stratify: IntoColumns | None = None,
        cluster: IntoColumns | None = None,
        order_by: IntoColumns | None = None,
        seed: int = 0,
        name: str = "split",
    ) -> FrameT:
        """Add an Enum column of "train", "validation" and "test"; two fractions skip the second.

        Each stratum is split in these fractions, a cluster stays whole, and with `order_by` the
        latest rows are the test rows.

        >>> df = pl.DataFrame({"day": [5, 1, 2, 3, 4]})
        >>> df.clf.split(order_by="day")["split"].to_list()
        ['test', 'train', 'train', 'train', 'validation']
        """
        return self._alike(
            split.split(self._frame, fractions, stratify, cluster, order_by, seed, name)
        )

    def diagnose_fit(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metric: IntoMetric | None = None,
        average: Average = "auto",
        candidate: IntoColumns | None = None,
        split: IntoColumn = "split",
        held_out: str = "validation",
        target: float | None = None,
        tolerance: float = 0.02,
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """Training against held-out rows for each candidate: "underfit", "overfit" or "ok".

        Candidates are the models given, or the values of the `candidate` column.

        >>> parts = ["train"] * 100 + ["validation"] * 100
        >>> df = pl.DataFrame({"split": parts, "y": [1] * 200, "pred": [1] * 170 + [0] * 30})
        >>> df.clf.diagnose_fit("y", "pred").select("train", "held_out", "verdict").row(0)
        (1.0, 0.7, 'overfit')
        """
        frame = without_other_parts(self._frame, split, held_out)
        request = parse(frame, shared, truth, pred, score, threshold, cluster)
        evaluation = Evaluation.of_one(request, metric, average)
        holdout = Holdout.of(evaluation, candidate, split, held_out)
        return self._alike(fit.diagnose(holdout, Certainty(level), target, tolerance))

    def select_model(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metric: IntoMetric | None = None,
        average: Average = "auto",
        candidate: IntoColumns | None = None,
        split: IntoColumn = "split",
        held_out: str = "validation",
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> FrameT:
        """The candidate that is best on the held-out rows, with its test value and bounds.

        >>> parts = ["train", "validation", "test", "test"]
        >>> df = pl.DataFrame({"split": parts, "y": [1] * 4, "a": [1, 0, 1, 1], "b": [1, 1, 1, 0]})
        >>> df.clf.select_model("y", ["a", "b"]).select("model", "held_out", "test").row(0)
        ('b', 1.0, 0.5)
        """
        request = parse(self._frame, shared, truth, pred, score, threshold, cluster)
        evaluation = Evaluation.of_one(request, metric, average)
        holdout = Holdout.of(evaluation, candidate, split, held_out)
        return self._alike(fit.select(holdout, Certainty(level)))

    def plot(
        self,
        kind: str | None = None,
        *,
        color: str | Sequence[str] | None = None,
        facet: str | Sequence[str] | None = None,
        margin: float = 0.0,
    ) -> "Chart":
        """An Altair chart of any result, whose kind and series are read from its columns.

        `kind="det"` draws a ROC result as a DET curve, and `kind="lift"` a gain curve as lift.
        `margin` draws that of `compare`. A lazy result is collected.

        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.roc("y", "p").clf.plot().title.text
        'ROC curve'
        """
        from polars_clfeval._charts import plot

        return plot(self._frame.lazy().collect(), kind, color, facet, margin)

    def report(
        self,
        truth: IntoColumn = "y_true",
        pred: IntoColumns | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        title: str = "Classifier report",
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        features: IntoColumns | None = None,
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        **shared: Unpack[Shared],
    ) -> Report:
        """One offline page: intervals, a threshold explorer, calibration, classes and segments.

        The first metric ranks the models, and the slices of `features` if those are given.
        A lazy frame's columns are read now.

        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> "<h1>Churn</h1>" in df.clf.report("y", score="p", title="Churn").to_html()
        True
        """
        from polars_clfeval._report.page import build

        request = parse(self._frame, shared, truth, pred, score, threshold, cluster)
        options = {"metrics": metrics, "average": average, "level": level}
        return build(
            request, options | {"score_labels": shared.get("score_labels")}, title, features, Clf
        )
