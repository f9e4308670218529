"""What the topics of the frames' namespace share."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Generic, ParamSpec, TypeVar, cast

from polars_clfeval._errors import suggestion
from polars_clfeval._inputs.columns import Frame, FrameT

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FROM_ELSEWHERE = {"pos_label": "positive", "group_by": "by", "y_pred": "pred", "y_score": "score"}


class Namespace(Generic[FrameT]):
    def __init__(self, frame: FrameT) -> None:
        self._frame: FrameT = frame

    def _alike(self, result: Frame) -> FrameT:
        return cast(FrameT, result)


def advising(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Answer a misspelt keyword, or another library's, with ours."""
    known = signature(method).parameters

    @wraps(method)
    def advised(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for name in kwargs.keys() - known.keys():
            hint = suggestion(_FROM_ELSEWHERE.get(name, name), list(known)[1:])
            raise TypeError(f"Unexpected argument {name!r}. {hint}")
        return method(*args, **kwargs)

    return advised
