"""Splitting the rows, and judging candidates on the parts."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from polars_clfeval._api.base import Namespace
from polars_clfeval._holdout import fit, split
from polars_clfeval._holdout.candidates import Holdout, without_other_parts
from polars_clfeval._metrics.base import Average
from polars_clfeval._metrics.registry import IntoMetric
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import IntoPreds, IntoScores, IntoTruth, Missing, Shared, read
from polars_clfeval._read.columns import FrameT, IntoColumn, IntoColumns
from polars_clfeval._read.labels import Label, Labels
from polars_clfeval._read.thresholds import IntoThreshold
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.results import with_level


class HoldoutMethods(Namespace[FrameT]):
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
        """Divide the rows into "train", "validation" and "test".

        Parameters
        ----------
        fractions
            The share of each part. Two fractions leave out "validation".
        stratify
            Split each combination of these columns in the same fractions.
        cluster
            Rows that share these values stay in one part.
        order_by
            Put the earliest rows in "train" and the latest in "test". The rows of one moment stay
            together, unless `cluster` decides.
        seed
            The seed of the shuffle.
        name
            The name of the new column.

        Returns
        -------
        DataFrame or LazyFrame
            The frame with one more column, an Enum of the parts.

        See Also
        --------
        - `diagnose_fit`: training against held-out rows.
        - `select_model`: the best candidate, with its test value.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> pl.DataFrame({"day": [5, 1, 2, 3, 4]}).clf.split(order_by="day")
        shape: (5, 2)
        ┌─────┬────────────┐
        │ day ┆ split      │
        │ --- ┆ ---        │
        │ i64 ┆ enum       │
        ╞═════╪════════════╡
        │ 5   ┆ test       │
        │ 1   ┆ train      │
        │ 2   ┆ train      │
        │ 3   ┆ train      │
        │ 4   ┆ validation │
        └─────┴────────────┘
        """
        return cast(
            FrameT, split.split(self._frame, fractions, stratify, cluster, order_by, seed, name)
        )

    def diagnose_fit(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metric: IntoMetric | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        candidate: IntoColumns | None = None,
        split: IntoColumn = "split",
        held_out: str = "validation",
        target: float | None = None,
        tolerance: float = 0.02,
        level: float = 0.95,
        cluster: IntoColumn | None = None,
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
        """Training against held-out rows for each candidate: is it underfitted or overfitted?

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
        average
            How to combine the classes, as in `metrics`. It cannot be None.
        metric
            The metric to judge by. Default: that of `report`. It is ROC AUC for bare scores; for
            predictions accuracy, or F1 or balanced accuracy where a class is rare.
        candidate
            The columns whose values are candidates, such as a depth. Models are candidates too.
        split
            The column that names each row's part: "train", "validation" or "test".
        held_out
            The part to judge on.
        target
            The value that training should reach. Default: the best held-out value.
        tolerance
            How large a shortfall or a gap may be, in the metric's units.
        level
            The confidence level of the bounds.
        by
            The columns whose values are segments.
        average_over, cluster, positive, labels, score_labels, weight, count, missing, score_of
            See `Clf`.
        abstain, progress
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per candidate. Columns: `by`, `model` if there are several, `candidate`, `metric,
            train, held_out, gap, low, high, best, verdict, level`.

            - `train, held_out`: the metric on those rows.
            - `gap`: by how much training is better. `low, high`: its bounds.
            - `best`: whether this candidate has the best held-out value.
            - `verdict`: "underfit" if training trails `target` by over `tolerance`. Otherwise
              a gap over `tolerance` is "overfit" if it is sure and else "inconclusive". The rest
              is "ok".

        See Also
        --------
        - `split`: the column of parts.
        - `select_model`: the winner, with its test value.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> parts = ["train"] * 100 + ["validation"] * 100
        >>> df = pl.DataFrame({"split": parts, "y": [1] * 200, "pred": [1] * 170 + [0] * 30})
        >>> df.clf.diagnose_fit("y", "pred", metric="accuracy").drop("level")
        shape: (1, 8)
        ┌──────────┬───────┬──────────┬─────┬──────────┬──────────┬──────┬─────────┐
        │ metric   ┆ train ┆ held_out ┆ gap ┆ low      ┆ high     ┆ best ┆ verdict │
        │ ---      ┆ ---   ┆ ---      ┆ --- ┆ ---      ┆ ---      ┆ ---  ┆ ---     │
        │ str      ┆ f64   ┆ f64      ┆ f64 ┆ f64      ┆ f64      ┆ bool ┆ str     │
        ╞══════════╪═══════╪══════════╪═════╪══════════╪══════════╪══════╪═════════╡
        │ accuracy ┆ 1.0   ┆ 0.7      ┆ 0.3 ┆ 0.210906 ┆ 0.395849 ┆ true ┆ overfit │
        └──────────┴───────┴──────────┴─────┴──────────┴──────────┴──────┴─────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        frame = without_other_parts(self._frame, split, held_out)
        holdout = Holdout.read(frame, candidate, split, held_out)
        rows = read(holdout.source, args, truth, pred, score, threshold, cluster=cluster)
        options = IntervalOptions(level, shows_progress=progress)
        table = partial(fit.diagnose, holdout, options=options, target=target, tolerance=tolerance)
        return cast(
            FrameT, with_level(holdout.judged(rows, metric, average, average_over, table), level)
        )

    def select_model(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        metric: IntoMetric | None = None,
        average: Average = "auto",
        average_over: Labels | None = None,
        candidate: IntoColumns | None = None,
        split: IntoColumn = "split",
        held_out: str = "validation",
        level: float = 0.95,
        cluster: IntoColumn | None = None,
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
        """The candidate that is best on the held-out rows, with its test value and bounds.

        This is for one split into training, validation and test rows. For cross-validation or
        several seeds, use `compare` with `run=` and baseline="best".

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
        average
            How to combine the classes, as in `metrics`. It cannot be None.
        metric
            The metric to judge by. Default: that of `report`. It is ROC AUC for bare scores; for
            predictions accuracy, or F1 or balanced accuracy where a class is rare.
        candidate
            The columns whose values are candidates, such as a depth. Models are candidates too.
        split
            The column that names each row's part: "train", "validation" or "test".
        held_out
            The part to judge on.
        level
            The confidence level of the bounds.
        by
            The columns whose values are segments.
        average_over, cluster, positive, labels, score_labels, weight, count, missing, score_of
            See `Clf`.
        abstain, progress
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per segment. Columns: `by`, `model` if there are several, `candidate`, `metric,
            train, held_out, test, low, high, level`.

            - `train, held_out, test`: the winner's metric on those rows. It was chosen for its
              `held_out`, so report `test`.
            - `low, high`: the bounds of `test`.

        See Also
        --------
        - `compare`: folds, seeds, and which candidates are tied.
        - `diagnose_fit`: every candidate.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> parts = ["train", "validation", "test", "test"]
        >>> df = pl.DataFrame({"split": parts, "y": [1] * 4, "a": [1, 0, 1, 1], "b": [1, 1, 1, 0]})
        >>> df.clf.select_model("y", ["a", "b"], metric="accuracy")
        shape: (1, 8)
        ┌───────┬──────────┬───────┬──────────┬──────┬──────────┬──────────┬───────┐
        │ model ┆ metric   ┆ train ┆ held_out ┆ test ┆ low      ┆ high     ┆ level │
        │ ---   ┆ ---      ┆ ---   ┆ ---      ┆ ---  ┆ ---      ┆ ---      ┆ ---   │
        │ str   ┆ str      ┆ f64   ┆ f64      ┆ f64  ┆ f64      ┆ f64      ┆ f64   │
        ╞═══════╪══════════╪═══════╪══════════╪══════╪══════════╪══════════╪═══════╡
        │ b     ┆ accuracy ┆ 1.0   ┆ 1.0      ┆ 0.5  ┆ 0.094531 ┆ 0.905469 ┆ 0.95  │
        └───────┴──────────┴───────┴──────────┴──────┴──────────┴──────────┴───────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        holdout = Holdout.read(self._frame, candidate, split, held_out)
        rows = read(holdout.source, args, truth, pred, score, threshold, cluster=cluster)
        table = partial(
            fit.select, holdout, options=IntervalOptions(level, shows_progress=progress)
        )
        return cast(
            FrameT, with_level(holdout.judged(rows, metric, average, average_over, table), level)
        )
