"""The `.clf` namespace of frames."""

from polars_clfeval._api.curves import Curves
from polars_clfeval._api.display import Display
from polars_clfeval._api.holdout import Holdouts
from polars_clfeval._api.inference import Inference
from polars_clfeval._api.tables import Tables
from polars_clfeval._inputs.columns import FrameT


class Clf(Tables[FrameT], Curves[FrameT], Inference[FrameT], Holdouts[FrameT], Display[FrameT]):
    """Classifier evaluation of a frame: `Clf(df).roc(...)` is `df.clf.roc(...)`, with types.

    A DataFrame gives a DataFrame and a LazyFrame a LazyFrame.
    """
