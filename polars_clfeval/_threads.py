"""When work may go to other threads: only where polars' own are not kept waiting.

The in-memory engine may run a Python step on a thread of polars' pool. If that step waits for
another thread that calls polars, and the whole pool does likewise, nothing ever ends.
"""

from threading import current_thread
from typing import Literal

# Below this many rows, the streaming engine takes longer to start than to run.
STREAMED_ROWS = 250_000


def may_wait() -> bool:
    """Python calls a thread "Dummy" where another language started it."""
    return not current_thread().name.startswith("Dummy")


def large_engine() -> Literal["streaming", "in-memory"]:
    """The engine for a query over many rows. The streaming one has threads of its own."""
    return "streaming" if may_wait() else "in-memory"
