"""The `.clf` namespace of frames."""

from typing import Any, overload

import polars as pl

from polars_clfeval._api.answers import AnswerMethods
from polars_clfeval._api.curves import CurveMethods
from polars_clfeval._api.holdout import HoldoutMethods
from polars_clfeval._api.inference import InferenceMethods
from polars_clfeval._api.monitoring import MonitoringMethods
from polars_clfeval._api.plot import PlotMethod
from polars_clfeval._api.report import ReportMethod
from polars_clfeval._api.tables import TableMethods
from polars_clfeval._interop.frames import IntoFrame, to_polars
from polars_clfeval._read.columns import FrameT

_QUESTIONS = """\
How good is it?              metrics, confusion, confusion_matrix
At every threshold?          roc, pr_curve, sweep, gain_curve, decision_curve
Are probabilities right?     calibration_curve
How sure is that?            intervals
Which is better? Is it fair? compare
Which threshold?             pick_threshold, coverage_curve
Where does it fail?          find_slices, find_errors
Is it overfitted?            split, diagnose_fit, select_model
What changed over time?      drift, explain_change, estimate
To show it?                  report; of a result, plot and table"""


class Clf(
    TableMethods[FrameT],
    CurveMethods[FrameT],
    AnswerMethods[FrameT],
    InferenceMethods[FrameT],
    HoldoutMethods[FrameT],
    MonitoringMethods[FrameT],
    PlotMethod[FrameT],
    ReportMethod[FrameT],
):
    """Classifier evaluation of a frame: `Clf(df).roc(...)` is `df.clf.roc(...)`, with types.

    A DataFrame gives a DataFrame and a LazyFrame a LazyFrame. A pandas frame, an Arrow table or a
    dict of arrays gives a polars DataFrame; ordered categories become Enums, and periods dates.

    A column is a name or an expression. Several labels a row are a List, or indicators:
    `{label: column}`, a Struct or an Array.

    Notes
    -----
    These arguments mean the same in every method that takes them.

    - `positive`: the class of interest. Inferred where labels are Boolean, 0/1 or -1/1.
    - `labels`: all classes, in order; any other value raises.
    - `score_labels`: the class at each position of an Array, a List or a list of columns in
      `score`. Default: 0, 1, 2, ... for the first two.
    - `weight`: a row's sampling weight.
    - `count`: how many identical rows a row stands for. Default: `clf_count`, if there is one.
    - `missing`: whether to "raise" on a null or NaN, or to "drop" its row.
    - `score_of`: "pred" if `score` is the confidence in the predicted one of two classes, as
      PyCaret gives it. Left out, it is the positive class's score, and refused where `pred` shows
      that it cannot be. "positive" says that it is.
    - `pred`: in a curve, the predicted labels, for `score_of` and `abstain`.
    - `abstain`: the values of `pred` that are no answer, such as `["refused", None]`. Each model is
      measured on the rows that it answered. Their share, `coverage`, follows `n` in a result.
    - `average_over`: the classes that the average runs over, as all but a background class. Every
      row still counts. Default: all of them.
    - `zero_division`: the value of an undefined count metric. Default: null.
    - `cluster`: rows that share its value are dependent, such as one patient's.
    - `model`: where the models are in rows, the columns that say whose prediction a row is.
    - `run`: the columns that tell fits apart, such as a seed or a fold of cross-validation. Values
      are then means over the runs, and bounds are for the way of training. A curve is the mean of
      the runs' curves.
    - `id`: with `model` or `run`, the columns that say which case a row is of.
    - `proxy`: where only some rows have a true label, columns known for all, such as a model
      judge's label or the score. Labelled rows then stand for the others of the same segment, proxy
      and predictions, among which they must have been chosen at random.
    - `progress`: whether to show a bar for long work. Default: after two seconds, on a terminal or
      in a notebook.

    Examples
    --------
    >>> from polars_clfeval import Clf
    >>> Clf({"y": [1, 0, 1], "p": [0.9, 0.5, 0.4]}).metrics("y", score="p")
    shape: (1, 5)
    ┌─────────┬─────┬─────────┬───────────────────┬─────────────────┐
    │ average ┆ n   ┆ roc_auc ┆ average_precision ┆ classes_skipped │
    │ ---     ┆ --- ┆ ---     ┆ ---               ┆ ---             │
    │ str     ┆ i64 ┆ f64     ┆ f64               ┆ i64             │
    ╞═════════╪═════╪═════════╪═══════════════════╪═════════════════╡
    │ binary  ┆ 3   ┆ 0.5     ┆ 0.833333          ┆ 0               │
    └─────────┴─────┴─────────┴───────────────────┴─────────────────┘
    """

    @overload
    def __init__(self, frame: FrameT) -> None: ...

    @overload
    def __init__(self: "Clf[pl.DataFrame]", frame: IntoFrame) -> None: ...

    def __init__(self, frame: Any) -> None:
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            frame = to_polars(frame)
        self._frame = frame

    def __repr__(self) -> str:
        return f"{_QUESTIONS}\nFor the arguments: help(df.clf.roc)"
