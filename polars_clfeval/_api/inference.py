"""How sure a value is, and the decisions that rest on that."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

from polars_clfeval._api.base import Namespace
from polars_clfeval._metrics.base import Average
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import IntoMetric, IntoMetrics, several_metrics
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import IntoPreds, IntoScores, IntoTruth, Missing, Shared, read
from polars_clfeval._read.columns import Frame, FrameT, IntoColumn, IntoColumns, Source
from polars_clfeval._read.labels import Label, Labels, averaged_labels
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.thresholds import IntoThreshold
from polars_clfeval._stats.compare.baselines import Baseline, check_first_is_meant, is_best
from polars_clfeval._stats.compare.fair_rows import without_mixed_parts
from polars_clfeval._stats.compare.same_cases import with_distinct_cases
from polars_clfeval._stats.compare.table import compare
from polars_clfeval._stats.compare.verdicts import Adjust, Verdicts
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.published import PublishedMethod, published_methods
from polars_clfeval._stats.intervals.table import intervals
from polars_clfeval._stats.results import in_normal_form, with_level
from polars_clfeval._stats.slices.table import find_slices
from polars_clfeval._stats.thresholds import pick_threshold


class InferenceMethods(Namespace[FrameT]):
    def intervals(
        self,
        truth: IntoTruth | None = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        zero_division: float | None = None,
        level: float = 0.95,
        width: float | None = None,
        ci_method: PublishedMethod | Sequence[PublishedMethod] | None = None,
        bootstrap: int | None = None,
        seed: int = 0,
        cluster: IntoColumn | None = None,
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
    ) -> FrameT:
        """Each metric with its standard error and bounds.

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
            Without a truth, `selection_rate` is the one metric.
        metrics, average
            What to measure, and how to combine the classes, as in `metrics`.
        level
            The confidence level of the bounds.
        width
            Adds `n_needed`: about how many rows like these give bounds this far apart. Under
            `proxy` it counts labelled rows, and is null where labelling all would not do.
        ci_method
            A published method in place of ours: "wilson", "clopper_pearson", "delong", "wald" or
            "percentile". Of a list, each metric takes the first that serves it.
        bootstrap
            A number of resamples. Left out, a closed form is used where there is one.
        seed
            The seed of the resamples.
        by
            The columns whose values are segments.
        average_over, zero_division, cluster, id, run, proxy, positive, labels, score_labels, weight
            See `Clf`.
        count, missing, score_of, abstain, progress
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per metric. Columns: `by`, `model` if there are several, `label` if
            `average=None`, `metric, n, value, se, low, high, ci_method, level`.

            - `n`: the rows judged. `n_dropped` follows it under `missing="drop"`, and `n_labelled`
              under `proxy`.
            - `se`: the standard error of `value`. `low, high`: its bounds.
            - `ci_method`: how they were made. A name with a "+" is our own method.
            - Under `run`, `n` counts cases, `runs` follows it, and `run_values` lists each run's
              value.

        See Also
        --------
        - `compare`: whether two values differ. Overlapping bounds do not settle that.
        - `table`: this result as text for a paper.

        Notes
        -----
        In large samples the default bounds are `value ± z * se`. In small ones they add allowances
        that were tuned by simulation. To cite a published method, ask for it with `ci_method`. The
        manual's page Intervals has the details.

        References
        ----------
        - Wilson (1927). Journal of the American Statistical Association 22, 209-212.
        - Clopper and Pearson (1934). Biometrika 26, 404-413.
        - DeLong, DeLong and Clarke-Pearson (1988). Biometrics 44, 837-845.
        - Särndal, Swensson and Wretman (1992). Model Assisted Survey Sampling. For `proxy`.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1] * 10, "pred": [1] * 8 + [0] * 2})
        >>> df.clf.intervals("y", "pred", metrics="recall")
        shape: (1, 8)
        ┌────────┬─────┬───────┬──────────┬──────────┬──────────┬───────────┬───────┐
        │ metric ┆ n   ┆ value ┆ se       ┆ low      ┆ high     ┆ ci_method ┆ level │
        │ ---    ┆ --- ┆ ---   ┆ ---      ┆ ---      ┆ ---      ┆ ---       ┆ ---   │
        │ str    ┆ i64 ┆ f64   ┆ f64      ┆ f64      ┆ f64      ┆ str       ┆ f64   │
        ╞════════╪═════╪═══════╪══════════╪══════════╪══════════╪═══════════╪═══════╡
        │ recall ┆ 10  ┆ 0.8   ┆ 0.126491 ┆ 0.490162 ┆ 0.943318 ┆ wilson    ┆ 0.95  │
        └────────┴─────┴───────┴──────────┴──────────┴──────────┴───────────┴───────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        design = {"cluster": cluster, "proxy": proxy, "id": id, "run": run}
        rows = read(self._frame, args, truth, pred, score, threshold, **design, may_lack_truth=True)
        chosen = None if metrics is None else several_metrics(metrics)
        over = averaged_labels(average_over, rows.truth)

        def bounded(wide: Rows) -> Frame:
            evaluation = Evaluation.parse(wide, chosen, average, over, zero_division)
            published = () if ci_method is None else published_methods(ci_method, evaluation)
            options = IntervalOptions(level, bootstrap, seed, progress, published)
            return with_level(intervals(evaluation, options, width), level)

        return cast(FrameT, in_normal_form(rows, bounded, average))

    def compare(
        self,
        truth: IntoTruth | None = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metrics: IntoMetrics | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        zero_division: float | None = None,
        baseline: Any = None,
        across: IntoColumns | None = None,
        margin: float | Mapping[Any, float] = 0.0,
        adjust: Adjust = True,
        scale: Literal["difference", "ratio"] = "difference",
        level: float = 0.95,
        detect: float | None = None,
        ci_method: PublishedMethod | Sequence[PublishedMethod] | None = None,
        bootstrap: int | None = None,
        seed: int = 0,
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
    ) -> FrameT:
        """Each model against a baseline model on the same rows, or each group against one group.

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
            Without a truth, `selection_rate` is the one metric.
        metrics, average
            What to measure, and how to combine the classes, as in `metrics`.
        baseline
            The name of a model, or a value of `across`; a date may be text. Default: the first
            model, or the first group in sorted order; with a `margin`, only if they have an order.
            With `across`, a list of values or a Boolean
            expression pools those rows, and each group is compared without its share of them.
            "best" picks the best model or group for each segment and metric.
        across
            Compare the groups of this column, in place of models. Of several columns the groups are
            intersections, and a dict names one.
        margin
            How much worse than the baseline still counts as "non_inferior". Of a ratio, 0.2 allows
            four fifths, or five fourths where less is better. A dict gives each metric its own,
            and 0 to those left out.
        adjust
            Whether "better" and "worse" allow for all rows of the result, by `p_adjusted`. With
            "segment" they allow for the rows of their own segment alone.
        scale
            "ratio" gives `ratio`, the value over the baseline's, in place of `difference`.
        level
            The confidence level of the bounds.
        detect
            Adds `n_needed`: about how many rows like these find a true difference of this size four
            times in five. Under `proxy` it counts labelled rows, and with `across` a group's.
        ci_method
            A published method in place of ours: "delong", "wald", "percentile", or "wilson" for
            Tango's and Newcombe's bounds. Of a list, each metric takes the first that serves it.
        bootstrap
            A number of resamples. Left out, a closed form is used where there is one.
        seed
            The seed of the resamples.
        by
            The columns whose values are segments.
        average_over, zero_division, cluster, model, id, run, proxy, positive, labels, score_labels
            See `Clf`.
        weight, count, missing, score_of, abstain, progress
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per metric, and per model or group but the baseline. Columns: `by`, `model` if
            there are several, `across`, `label` if `average=None`, `baseline, metric, n, value,
            baseline_value, difference, se, low, high, p_value, p_adjusted, verdict, ci_method,
            level, margin`.

            - `difference`: `value` less `baseline_value`. `se, low, high`: its standard error and
              bounds.
            - `p_value`: for no difference. `p_adjusted`: the same, allowing for the other rows.
            - `verdict`: "better", "worse" (by more than `margin`), "non_inferior" or
              "inconclusive". Against "best", the best has a row too, with the verdict "best".
            - Under `run`, `runs` follows `n`, and `run_values` lists each run's difference or
              ratio.

        See Also
        --------
        - `find_slices`: where a model loses to the baseline.
        - `find_errors`: the rows that it broke.
        - `report`: a page with the winner, or with `across` a fairness audit.

        Notes
        -----
        Models are paired on the same rows. "inconclusive" does not mean equal: it means that these
        rows cannot tell. The manual's page Comparing has the methods.

        References
        ----------
        - Tango (1998). Statistics in Medicine 17, 891-908. For paired shares.
        - Holm (1979). Scandinavian Journal of Statistics 6, 65-70. For `p_adjusted`.
        - Nadeau and Bengio (2003). Machine Learning 52, 239-281. For folds.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1] * 20, "old": [1] * 10 + [0] * 10, "new": [1] * 20})
        >>> found = df.clf.compare("y", ["old", "new"], metrics="accuracy")
        >>> found.select("model", "baseline", "difference", "low", "high", "verdict")
        shape: (1, 6)
        ┌───────┬──────────┬────────────┬──────────┬──────────┬─────────┐
        │ model ┆ baseline ┆ difference ┆ low      ┆ high     ┆ verdict │
        │ ---   ┆ ---      ┆ ---        ┆ ---      ┆ ---      ┆ ---     │
        │ str   ┆ str      ┆ f64        ┆ f64      ┆ f64      ┆ str     │
        ╞═══════╪══════════╪════════════╪══════════╪══════════╪═════════╡
        │ new   ┆ old      ┆ 0.5        ┆ 0.258312 ┆ 0.700702 ┆ better  │
        └───────┴──────────┴────────────┴──────────┴──────────┴─────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        source = Source(without_mixed_parts(self._frame, by, across))
        groups = None if across is None else Baseline.parse_for_compare(source, across, baseline)
        design = {"cluster": cluster, "proxy": proxy, "model": model, "id": id, "run": run}
        rows = read(source, args, truth, pred, score, threshold, **design, may_lack_truth=True)
        chosen = None if metrics is None else several_metrics(metrics)
        over, rivals = averaged_labels(average_over, rows.truth), "groups" if groups else "models"
        in_rows = groups.columns if groups else rows.long_keys.models if rows.long_keys else []

        def compared(wide: Rows) -> Frame:
            if groups:
                wide = with_distinct_cases(wide, groups.columns)
            evaluation = Evaluation.parse(
                wide, chosen, average, over, zero_division
            ).with_coverage()
            published = (
                () if ci_method is None else published_methods(ci_method, evaluation, rivals)
            )
            options = IntervalOptions(level, bootstrap, seed, progress, published)
            rules = Verdicts.parse(
                evaluation.metrics, level, margin, scale, adjust, is_best(baseline), wide.has_truth
            )
            if baseline is None and rules.has_margin:
                check_first_is_meant(in_rows, score if pred is None else pred, self._frame)
            found = compare(evaluation, options, groups or baseline, rules, detect)
            return with_level(found, level, margin=rules.of_each_metric(rules.margins))

        keys = groups.keys if groups else []
        return cast(FrameT, in_normal_form(rows, compared, average, baseline, keys))

    def pick_threshold(
        self,
        truth: IntoTruth = "y_true",
        score: IntoScores = "y_score",
        *,
        maximize: IntoMetric | None = None,
        minimize: IntoMetric | None = None,
        at_least: Mapping[Any, float] | None = None,
        at_most: Mapping[Any, float] | None = None,
        confidence: float | None = None,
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
        """The best observed score as a threshold, or `inf` where predicting no positive is better.

        The result serves as `threshold=` of any method.

        Parameters
        ----------
        truth, score
            The true labels and the scores, as in `roc`.
        maximize
            The count metric to make greatest. Pass this or `minimize`.
        minimize
            The count metric to make least.
        at_least
            Lower limits on count metrics, as in `{"recall": 0.9}`.
        at_most
            Upper limits on count metrics.
        confidence
            Require each limit of the metric's one-sided bound at this level, not of its estimate.
        by
            The columns whose values are segments.
        pred, cluster, positive, labels, score_labels, weight, count, missing, score_of, abstain
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per class. Columns: `by`, `model` if there are several, `label, threshold, tp, fp,
            fn, tn`, the metrics named, `next_score`.

            - `threshold`: a score that reaches it is predicted as `label`. Where none meets the
              limits, the row is null, and a warning gives the best value in reach.
            - `tp, fp, fn, tn`: the true and false positives, and the false and true negatives.
            - `next_score`: the highest score under `threshold`. Any number over it and up to
              `threshold` gives the same counts.

        See Also
        --------
        - `sweep`: every threshold.
        - `intervals`: how the picked threshold does on other rows.

        Notes
        -----
        The metrics are those of the rows that picked the threshold, so they flatter it. Without
        `confidence`, a limit that is just met here fails on new rows about half of the time.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
        >>> df.clf.pick_threshold("y", "p", minimize="fpr", at_least={"recall": 0.9}).drop("label")
        shape: (1, 8)
        ┌───────────┬─────┬─────┬─────┬─────┬─────┬────────┬────────────┐
        │ threshold ┆ tp  ┆ fp  ┆ fn  ┆ tn  ┆ fpr ┆ recall ┆ next_score │
        │ ---       ┆ --- ┆ --- ┆ --- ┆ --- ┆ --- ┆ ---    ┆ ---        │
        │ f64       ┆ i64 ┆ i64 ┆ i64 ┆ i64 ┆ f64 ┆ f64    ┆ f64        │
        ╞═══════════╪═════╪═════╪═════╪═════╪═════╪════════╪════════════╡
        │ 0.4       ┆ 2   ┆ 1   ┆ 0   ┆ 1   ┆ 0.5 ┆ 1.0    ┆ 0.1        │
        └───────────┴─────┴─────┴─────┴─────┴─────┴────────┴────────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score, cluster=cluster)
        return cast(FrameT, pick_threshold(rows, maximize, minimize, at_least, at_most, confidence))

    def find_slices(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        features: IntoColumns,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metric: IntoMetric | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        baseline: Any = None,
        max_depth: int = 2,
        min_size: int = 50,
        top: int = 50,
        level: float = 0.95,
        cluster: IntoColumn | None = None,
        model: IntoColumns | None = None,
        id: IntoColumns | None = None,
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
    ) -> FrameT:
        """The slices of the rows on which the model is surely worse than on the rest.

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
        average
            How to combine the classes, as in `metrics`. It cannot be None.
        features
            The columns to slice by. Numbers and dates are cut near their quintiles.
        metric
            The metric to judge by. Default: "roc_auc" with a score, else "accuracy".
        baseline
            A model's name. The slices are then those where another model is worse than it, and by
            more than on the rest.
        max_depth
            The most features in one slice.
        min_size
            The fewest rows in a slice.
        top
            The most slices for each segment and model.
        level
            The confidence with which a slice must be worse.
        by
            The columns whose values are segments.
        average_over, cluster, model, id, positive, labels, score_labels, weight, count, missing
            See `Clf`.
        score_of, abstain, progress
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per slice, worst first. Columns: `by`, `model` if there are several, `slice,
            metric, n, value, rest, difference, low, high, p_adjusted`, each feature's condition or
            null, `level`.

            - `value`: the metric in the slice. `rest`: that on all other rows.
            - `difference`: the first less the second. `low, high`: its bounds.
            - `p_adjusted`: the p-value, allowing for every slice that was screened.
            - With a baseline, its name comes before `slice` and `baseline_value` after `value`.
              Then `difference` is from that, and `rest` is the difference on the other rows.

        See Also
        --------
        - `find_errors`: the wrong rows themselves.
        - `compare`: groups that you chose beforehand, with `across`.

        Notes
        -----
        A slice that was found for being bad looks somewhat worse than it is. No rows mean that no
        slice is surely worse.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"os": ["a", "b"] * 100, "y": [1] * 200, "pred": [1, 0, 1, 1] * 50})
        >>> found = df.clf.find_slices("y", "pred", features="os")
        >>> found.select("slice", "metric", "n", "value", "rest")
        shape: (1, 5)
        ┌────────┬──────────┬─────┬───────┬──────┐
        │ slice  ┆ metric   ┆ n   ┆ value ┆ rest │
        │ ---    ┆ ---      ┆ --- ┆ ---   ┆ ---  │
        │ str    ┆ str      ┆ i64 ┆ f64   ┆ f64  │
        ╞════════╪══════════╪═════╪═══════╪══════╡
        │ os = b ┆ accuracy ┆ 100 ┆ 0.5   ┆ 1.0  │
        └────────┴──────────┴─────┴───────┴──────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        source = Source(self._frame)
        columns = source.keys(features, "features")
        rows = read(
            source, args, truth, pred, score, threshold, cluster=cluster, model=model, id=id
        )
        over = averaged_labels(average_over, rows.truth)

        def found(wide: Rows) -> Frame:
            evaluation = Evaluation.parse_one(wide, metric, average, over)
            options = IntervalOptions(level, shows_progress=progress)
            slices = find_slices(evaluation, columns, options, top, max_depth, min_size, baseline)
            return with_level(slices, level)

        return cast(FrameT, in_normal_form(rows, found, average, baseline, columns))
