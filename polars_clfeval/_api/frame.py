"""The `.clf` namespace of frames."""

from typing import Any, overload

import polars as pl

from polars_clfeval._api.answers import AnswerMethods
from polars_clfeval._api.curves import CurveMethods
from polars_clfeval._api.display import ReportMethod
from polars_clfeval._api.holdout import HoldoutMethods
from polars_clfeval._api.inference import InferenceMethods
from polars_clfeval._api.monitoring import MonitoringMethods
from polars_clfeval._api.plot import PlotMethod
from polars_clfeval._api.tables import TableMethods
from polars_clfeval._inputs.columns import FrameT
from polars_clfeval._interop.frames import IntoFrame, to_polars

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
