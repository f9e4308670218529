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

    >>> Clf({"y": [1, 0, 1], "p": [0.9, 0.5, 0.4]}).metrics("y", score="p")["roc_auc"].item()
    0.5
    """

    @overload
    def __init__(self, frame: FrameT) -> None: ...

    @overload
    def __init__(self: "Clf[pl.DataFrame]", frame: IntoFrame) -> None: ...

    def __init__(self, frame: Any) -> None:
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            frame = to_polars(frame)
        super().__init__(frame)
