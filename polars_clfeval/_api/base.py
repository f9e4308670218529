"""What the topics of the frames' namespace share."""

from typing import Generic

from polars_clfeval._read.columns import FrameT


class Namespace(Generic[FrameT]):
    _frame: FrameT
