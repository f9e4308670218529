"""Where a model should decline to answer, and the rows on which it went wrong."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

from polars_clfeval._api.base import Namespace
from polars_clfeval._read.answers import Abstain, ScoreOf
from polars_clfeval._read.arguments import IntoPreds, IntoScores, IntoTruth, Missing, Shared, read
from polars_clfeval._read.columns import FrameT, IntoColumn, IntoColumns, Source
from polars_clfeval._read.labels import Label, Labels
from polars_clfeval._read.thresholds import IntoThreshold
from polars_clfeval._stats.results import in_normal_form
from polars_clfeval._tables.coverage import coverage_curve
from polars_clfeval._tables.errors import find_errors, own_row


class AnswerMethods(Namespace[FrameT]):
    def coverage_curve(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        max_points: int | None = None,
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
        """How accurate a model is if it answers only where it is surest.

        Parameters
        ----------
        truth, pred, score
            The true labels, and one or several models' predictions or scores, as in `metrics`.
        max_points
            At most this many rows of each curve, with both ends. The area stays exact.
        by
            The columns whose values are segments.
        score_of
            "pred" if `score` is the confidence in the predicted class, of any number of classes.
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Those rows are
            never covered, so the curve ends short of 1.
        positive, labels, score_labels, weight, count, missing
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per distinct confidence, descending. Columns: `by`, `model` if there are several,
            `threshold, coverage, accuracy, aurc`.

            - `threshold`: the least confidence at which the model answers. The confidence is the
              predicted class's score.
            - `coverage`: the share of rows answered. `accuracy`: the share of those that are right.
            - `aurc`: the area under the error rate against coverage. Less is better.

        See Also
        --------
        - `pick_threshold`: a threshold between the classes.

        References
        ----------
        - El-Yaniv and Wiener (2010). On the foundations of noise-free selective classification.
          JMLR 11, 1605-1641.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"y": list("abca"), "pred": list("abab"), "p": [0.9, 0.7, 0.7, 0.6]})
        >>> df.clf.coverage_curve("y", "pred", score="p", score_of="pred")
        shape: (3, 4)
        ┌───────────┬──────────┬──────────┬──────────┐
        │ threshold ┆ coverage ┆ accuracy ┆ aurc     │
        │ ---       ┆ ---      ┆ ---      ┆ ---      │
        │ f64       ┆ f64      ┆ f64      ┆ f64      │
        ╞═══════════╪══════════╪══════════╪══════════╡
        │ 0.9       ┆ 0.25     ┆ 1.0      ┆ 0.291667 │
        │ 0.7       ┆ 0.75     ┆ 0.666667 ┆ 0.291667 │
        │ 0.6       ┆ 1.0      ┆ 0.5      ┆ 0.291667 │
        └───────────┴──────────┴──────────┴──────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        rows = read(self._frame, args, truth, pred, score)
        return cast(FrameT, in_normal_form(rows, partial(coverage_curve, max_points=max_points)))

    def find_errors(
        self,
        truth: IntoTruth = "y_true",
        pred: IntoPreds | None = None,
        *,
        score: IntoScores | None = None,
        threshold: IntoThreshold | None = None,
        baseline: Any = None,
        top: int = 100,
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
    ) -> FrameT:
        """The frame's own wrong rows, the most confident first.

        Parameters
        ----------
        truth, pred, score, threshold
            The true labels, and one or several models' predictions or scores, as in `metrics`.
        baseline
            A model's name. Only the rows that it gets right are then given: those that another
            model broke.
        top
            How many rows to give for each segment and model.
        by
            The columns whose values are segments.
        weight
            A row's sampling weight. Rows of weight 0 are left out.
        score_of
            "pred" if `score` is the confidence in the predicted class, of any number of classes.
        abstain
            The values of `pred` that are no answer, such as `["refused", None]`. Those rows are
            no errors.
        model, id, positive, labels, score_labels, count, missing
            See `Clf`.

        Returns
        -------
        DataFrame or LazyFrame
            A row per error. Columns: any of `by` that the frame lacks, `model` if there are
            several, the frame's own, `clf_pred, clf_margin`.

            - `clf_pred`: what the model predicted.
            - `clf_margin`: how sure it was. That is the predicted class's score less the true
              one's, or one score's distance from its threshold.

        See Also
        --------
        - `find_slices`: what the wrong rows have in common.

        Notes
        -----
        Of several labels a row, the margin is that of the most wrong label. Under `score_of="pred"`
        with over two classes, it is the confidence. Where only the best few scores were saved, a
        true class that is not among them counts as the lowest. Without a score the margin is null,
        and rows keep their order.

        Examples
        --------
        >>> import polars as pl, polars_clfeval
        >>> df = pl.DataFrame({"id": list("wxyz"), "y": [1, 0, 0, 1], "p": [0.25, 1.0, 0.2, 0.6]})
        >>> df.clf.find_errors("y", score="p")
        shape: (2, 5)
        ┌─────┬─────┬──────┬──────────┬────────────┐
        │ id  ┆ y   ┆ p    ┆ clf_pred ┆ clf_margin │
        │ --- ┆ --- ┆ ---  ┆ ---      ┆ ---        │
        │ str ┆ i64 ┆ f64  ┆ i64      ┆ f64        │
        ╞═════╪═════╪══════╪══════════╪════════════╡
        │ x   ┆ 0   ┆ 1.0  ┆ 1        ┆ 0.5        │
        │ w   ┆ 1   ┆ 0.25 ┆ 0        ┆ 0.25       │
        └─────┴─────┴──────┴──────────┴────────────┘
        """
        args = Shared(by, positive, labels, score_labels, weight, count, missing, score_of, abstain)
        source = Source(self._frame)
        row = own_row(source)
        rows = read(source, args, truth, pred, score, threshold, model=model, id=id)
        rows = replace(rows, models=[replace(each, row=row) for each in rows.models])
        keys = rows.long_keys.models if rows.long_keys else []
        has_model = any(key.is_stored and key.name == "model" for key in keys)
        found = partial(find_errors, top=top, baseline=baseline, has_model=has_model)
        return cast(FrameT, in_normal_form(rows, found, baseline=baseline))
