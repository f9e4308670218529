"""Signs of life during long work."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, NoReturn, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

Item = TypeVar("Item")
QUIET_SECONDS = 2.0


@dataclass(frozen=True)
class Progress:
    """The bars of one call. They share a clock, so that many short steps show as one long one."""

    # None shows them on a terminal or in a notebook, once the quiet seconds have passed.
    is_shown: bool | None = False
    started: float = field(default_factory=monotonic)

    def each(self, what: str, items: Sequence[Item]) -> Iterator[Item]:
        with self.bar(what, len(items)) as bar:
            for item in items:
                yield item
                bar.update()

    def bar(self, what: str, total: int) -> "tqdm[NoReturn]":
        tqdm = _unmonitored_tqdm()
        if self.is_shown is False or sys.stderr is None:  # Without a console there is no place.
            return tqdm(disable=True)
        if self.is_shown:
            return tqdm(desc=what, total=total, leave=False)
        delay = max(self.started + QUIET_SECONDS - monotonic(), 0)
        return tqdm(desc=what, total=total, leave=False, disable=None, delay=delay)


@cache
def _unmonitored_tqdm() -> type["tqdm[NoReturn]"]:
    """tqdm's monitor is a thread, which not every platform can start."""
    from tqdm.auto import tqdm

    return type("tqdm", (tqdm,), {"monitor_interval": 0})
