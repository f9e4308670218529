"""Work on other threads, which is safe only where polars' own threads are not kept waiting.

The in-memory engine may run a Python step on a thread of polars' pool. If that step waits for
another thread that calls polars, and the whole pool does likewise, nothing ever ends.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread
from typing import Literal, TypeVar

import numpy as np
import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many rows, starting threads costs more than they save.
THREADED_ROWS = 200_000
# Below this many rows, the streaming engine takes longer to start than to run.
STREAMED_ROWS = 250_000


def _may_wait() -> bool:
    """Python calls a thread "Dummy" where another language started it."""
    return not current_thread().name.startswith("Dummy")


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """Map `work` over `items`, on as many threads as polars may use."""
    if rows < THREADED_ROWS or pl.thread_pool_size() == 1 or not _may_wait():
        return [work(item) for item in items]
    settings = np.geterr()

    def work_alike(item: Item) -> Result:
        with np.errstate(**settings):
            return work(item)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work_alike, items))


def large_engine() -> Literal["streaming", "in-memory"]:
    """The engine for a query over many rows. The streaming one has threads of its own."""
    return "streaming" if _may_wait() else "in-memory"
