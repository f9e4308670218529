"""What the topics of the frames' namespace share."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Generic, ParamSpec, TypeVar, cast

from polars_clfeval._errors import listing, suggestion
from polars_clfeval._inputs.columns import Frame, FrameT

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FROM_ELSEWHERE = {
    "pos_label": "positive",
    "group_by": "by",
    "y_pred": "pred",
    "y_score": "score",
    "fold": "run",
    "judge": "proxy",
    "model": "by",
}


class Namespace(Generic[FrameT]):
    def __init__(self, frame: FrameT) -> None:
        self._frame: FrameT = frame

    def _alike(self, result: Frame) -> FrameT:
        return cast(FrameT, result)


def advising(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Answer a misspelt keyword, another library's, or a lacking one, with ours."""
    known = signature(method).parameters
    by_name = [name for name, each in known.items() if each.kind == each.KEYWORD_ONLY]
    by_position = [name for name in list(known)[1:] if name not in by_name]
    likely_meant: list[str] = [name for name in ("truth", "score", "across") if name in by_name]

    @wraps(method)
    def advised(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if len(args) - 1 > len(by_position):
            example = ", ".join([*by_position, *(f"{name}=..." for name in likely_meant or ["by"])])
            raise TypeError(
                f"`{method.__name__}` takes only {listing(by_position)} by position. Name the "
                f"others, as in {method.__name__}({example})."
            )
        for name in kwargs.keys() - known.keys():
            hint = suggestion(_FROM_ELSEWHERE.get(name, name), list(known)[1:])
            raise TypeError(f"Unexpected argument {name!r}. {hint}")
        return method(*args, **kwargs)

    return advised
