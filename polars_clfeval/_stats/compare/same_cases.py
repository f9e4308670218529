"""Whether groups that are taken for independent hold the same cases, as models in rows do."""

from math import log2

import polars as pl

from polars_clfeval._arrays.runs import changes
from polars_clfeval._errors import DataError, listing
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import ROWS, Column
from polars_clfeval._read.rows import Rows

# Two groups' labels must change this often, and alike, before that is more than chance.
LEAST_CHANGES = 10


def with_distinct_cases(rows: Rows, across: list[Column]) -> Rows:
    return rows.with_check(lambda found: check_distinct_cases(found.data, rows, across, rows.by))


def check_distinct_cases(
    data: pl.DataFrame, rows: Rows, keys: list[Column], within: list[Column]
) -> None:
    """For the groups of `keys` in each segment of `within`.

    `data` is the rows or their cells. The rows are read again only if two groups have like totals.
    """
    if rows.cluster or rows.count or rows.run or not (rows.has_truth and keys):
        return
    segments, labels = [column.role for column in within], rows.truth.value.hash()
    groups = list(dict.fromkeys([*segments, *(key.role for key in keys)]))
    size = pl.col(ROWS) if ROWS in data.columns else 1
    totals = data.lazy().group_by(groups).agg(total=(labels % 2**20 * size).sum())
    if not totals.select(pl.struct(*segments, "total").is_duplicated().any()).collect().item():
        return
    orders = rows.frame.group_by(groups).agg(order=labels).collect(engine="in-memory")
    least_changes = LEAST_CHANGES + 2 * log2(len(orders))
    repeated = orders.filter(pl.struct(*segments, "order").is_duplicated())["order"]
    if any(_n_changes(order.to_numpy()) >= least_changes for order in repeated):
        raise DataError(
            f"Groups of {listing(key.name for key in keys)} (`{keys[0].argument}`) hold the same "
            f"{rows.truth.name!r} row for row, so they are the same cases, and would be taken for "
            "different ones. If they are models, pass that column as `model` and the case as "
            "`id`; otherwise pass the case as `cluster`."
        )


def _n_changes(order: Array) -> int:
    """Within one round of a pattern that repeats, as sorted or alternating labels are by design."""
    text, size = order.tobytes(), order.itemsize
    period = text.find(text[: len(order) // 2 * size], size) // size
    return int(changes(order[:period] if period > 0 else order).sum())
