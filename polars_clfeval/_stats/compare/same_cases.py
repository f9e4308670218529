"""Whether groups that are taken for independent hold the same cases, as models in rows do."""

from collections.abc import Iterator
from math import log2

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import changes
from polars_clfeval._errors import listing
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._read.rows import Rows

# Two groups' labels must change this often, and alike, before that is more than chance.
LEAST_CHANGES = 10


def same_cases(
    rows: Rows, keys: list[Column], within: list[Column], totals: Array
) -> Iterator[str]:
    """For the groups of `keys` in each segment of `within`.

    `totals` has the axes (group, class). The rows are read again only if two groups share theirs.
    """
    if rows.cluster or rows.count or not rows.has_truth:
        return
    if len(np.unique(totals, axis=0)) == len(totals):
        return
    segments = [column.role for column in within]
    groups = rows.frame.group_by(*segments, *(key.role for key in keys), maintain_order=True)
    orders = groups.agg(order=rows.truth.value.hash()).collect(engine="in-memory")
    least_changes = LEAST_CHANGES + 2 * log2(len(orders))
    repeated = orders.filter(pl.struct(*segments, "order").is_duplicated())["order"]
    if any(_n_changes(order.to_numpy()) >= least_changes for order in repeated):
        yield (
            f"Groups of {listing(key.name for key in keys)} (`{keys[0].argument}`) hold the same "
            f"{rows.truth.name!r} row for row, so they look like the same cases, but are taken "
            "for different ones. If they are models, pass that column as `model` and the case as "
            "`id`; otherwise pass the case as `cluster`."
        )


def _n_changes(order: Array) -> int:
    """Within one round of a pattern that repeats, as sorted or alternating labels are by design."""
    text, size = order.tobytes(), order.itemsize
    period = text.find(text[: len(order) // 2 * size], size) // size
    return int(changes(order[:period] if period > 0 else order).sum())
