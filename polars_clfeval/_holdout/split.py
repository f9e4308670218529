"""The column that `split` adds."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode_rows
from polars_clfeval._arrays.runs import Runs
from polars_clfeval._errors import DataError, check_number, check_whole, listing, several_rows
from polars_clfeval._holdout.strata import with_every_stratum
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import COUNT_COLUMN, Column, Frame, Source
from polars_clfeval._schemas import PART_DTYPES
from polars_clfeval._stats.compare.periods import text_out_of_time

# With the bare seed, the split would repeat any column that was drawn from `default_rng(seed)`.
OWN_STREAM = 20_250_101


def split(
    frame: Frame, fractions: Any, stratify: Any, cluster: Any, order_by: Any, seed: int, name: str
) -> Frame:
    source, shares = Source(frame), _shares(fractions)
    check_whole("seed", seed, 0)
    if not isinstance(name, str) or name in source.schema:
        raise DataError(f"`name` must be a new column's name, and {name!r} is not. Pass another.")
    if COUNT_COLUMN in source.schema:
        raise DataError(
            f"This frame is a tally (it has {COUNT_COLUMN!r}), and `split` needs single rows. "
            "Split first, then tally with the new column in `by`."
        )
    strata = source.keys(stratify, "stratify")
    clusters, times = source.keys(cluster, "cluster"), source.keys(order_by, "order_by")
    dtype = PART_DTYPES[len(shares)]
    names = dtype.categories.to_list()

    def assign(inputs: pl.Series) -> pl.Series:
        data = inputs.struct.unnest()
        stratum, unit, time = (_codes(data, c) for c in (strata, clusters, times))
        if time is not None:
            _check_sorts_by_time(times[0], data[times[0].role])
            time = time if unit is None else _greatest(time, unit)[unit]
        part = _assign(shares, seed, len(data), stratum, unit, time)
        if time is not None:
            _check_in_order(times, time, part, names)
            part = _with_whole_moments(part, time, len(names)) if unit is None else part
        elif stratum is not None and unit is not None:
            part = with_every_stratum(part, stratum, unit, shares)
        if not (sizes := np.bincount(part, minlength=len(names))).all():
            units = " in these clusters" if clusters else " at these moments" if times else ""
            raise DataError(
                f"With {several_rows(len(data))}{units} there are too few for the part "
                f"{names[sizes.argmin()]!r}. Use more data or other `fractions`."
            )
        return pl.Series(names, dtype=dtype).gather(part)

    inputs = [column.expr.alias(column.role) for column in (*strata, *clusters, *times)]
    part = pl.struct(pl.int_range(pl.len()), *inputs).map_batches(assign, return_dtype=dtype)
    return frame.with_columns(part.alias(name))


def _shares(fractions: Any) -> Array:
    given = list(fractions) if isinstance(fractions, Iterable) else []
    if len(given) not in (2, 3):
        raise DataError(
            f"`fractions` must be like (0.8, 0.2) or (0.6, 0.2, 0.2), not {fractions!r}."
        )
    for fraction in given:
        check_number("fractions", fraction, "(0, 1)")
    if abs(sum(given) - 1) > 1e-6:
        raise DataError(f"`fractions` must add up to 1, but {fractions!r} make {sum(given):g}.")
    return np.asarray(np.array(given, float) / sum(given))


def _codes(data: pl.DataFrame, columns: list[Column]) -> Array | None:
    for column in columns:
        values = data[column.role]
        missing = (values.fill_nan(None) if values.dtype.is_float() else values).null_count()
        if missing and column.argument != "stratify":
            raise DataError(
                f"{column} is null or NaN in {several_rows(missing)}. Fill or drop them first."
            )
    return encode_rows([data[column.role] for column in columns])[1] if columns else None


def _check_sorts_by_time(column: Column, values: pl.Series) -> None:
    if (text := text_out_of_time(values)) is not None:
        raise DataError(
            f"{column} is text such as {text!r}, which sorts by its characters and not by time. "
            "Pass a date column, as from `str.to_date`, or cast it to an Enum in the right order."
        )


def _check_in_order(times: list[Column], time: Array, part: Array, names: list[str]) -> None:
    """`time` is the rank by which a row was placed: its own, or its cluster's latest."""
    for early, late in combinations(np.unique(part), 2):
        if n := int(np.count_nonzero(time[part == early] > time[part == late].min())):
            raise DataError(
                f"By `order_by` ({listing(column.name for column in times)}), {names[early]!r} "
                f"would have {several_rows(n)} later than the start of {names[late]!r}, since each "
                "stratum is cut at a time of its own. Leave out `stratify` to keep the future out "
                "of the earlier part."
            )


def _with_whole_moments(part: Array, time: Array, n_parts: int) -> Array:
    """A moment that was cut goes to the part that has most of it."""
    n_moments = int(time.max(initial=0)) + 1
    rows = np.bincount(time.astype(np.int64) * n_parts + part, minlength=n_moments * n_parts)
    taken = np.bincount(rows.reshape(n_moments, n_parts).argmax(axis=1), minlength=n_parts)
    taken = _at_least_one(taken, np.ones(n_parts, bool))
    return np.asarray(np.repeat(np.arange(n_parts), taken)[time])


def _assign(
    shares: Array,
    seed: int,
    n: int,
    stratum: Array | None,
    cluster: Array | None,
    time: Array | None,
) -> Array:
    """Line up each stratum's units, which are clusters or else rows, and cut the line."""
    unit = np.arange(n) if cluster is None else cluster
    stratum = np.zeros(n, int) if stratum is None else stratum
    sizes = np.bincount(unit)
    # From common to rare, so that a cluster of several strata counts for its rarest.
    rarity = np.argsort(-np.bincount(stratum), kind="stable").argsort()
    stratum = _greatest(rarity[stratum], unit)
    # NumPy keeps the raw stream of a bit generator the same in every version.
    stream = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=[OWN_STREAM]))
    place = stream.random_raw(len(sizes)) if time is None else _greatest(time, unit)
    order = np.lexsort((place, stratum))
    part, owed, given = np.empty(len(sizes), np.int8), np.zeros(len(shares)), np.zeros(len(shares))
    lines = [order[run] for run in Runs.from_lengths(np.bincount(stratum)).slices()]
    for line in filter(len, reversed(lines)):
        due = shares * sizes[line].sum()
        if cluster is None:
            taken = _whole_rows(due, owed)
        else:
            must_have = (given == 0) & (line is lines[0])
            taken = _whole_clusters(np.maximum(due + owed, 0), sizes[line], must_have)
        part[line] = np.repeat(np.arange(len(shares)), taken)
        received = np.bincount(part[line], sizes[line], len(shares))
        owed, given = owed + due - received, given + received
    taken = np.bincount(part, minlength=len(shares))
    if cluster is not None and not taken.all():  # No one stratum had a cluster for every part.
        taken = _at_least_one(taken, np.ones(len(shares), bool))
        part[np.lexsort((place, part))] = np.repeat(np.arange(len(shares)), taken)
    return np.asarray(part[unit])


def _greatest(per_row: Array, unit: Array) -> Array:
    """The greatest of each unit's values, none of which is negative."""
    per_unit = np.zeros(int(unit.max()) + 1 if len(unit) else 0, int)
    np.maximum.at(per_unit, unit, per_row)
    return per_unit


def _whole_rows(due: Array, owed: Array) -> Array:
    """Round each part up or down, favouring those that earlier strata left short."""
    taken = np.floor(due + 1e-9)
    claim = np.where(due - taken > 1e-9, owed + due - taken, -np.inf)
    taken[np.argsort(-claim.round(9), kind="stable")[: round(due.sum() - taken.sum())]] += 1
    return np.asarray(taken, np.int64)


def _whole_clusters(due: Array, sizes: Array, must_have: Array) -> Array:
    """Cut between the clusters nearest to each part's due, leaving one for each that must have."""
    cuts = (np.cumsum(sizes) - sizes / 2).searchsorted(np.cumsum(due) / due.sum() * sizes.sum())
    return _at_least_one(np.diff(cuts, prepend=0), must_have)


def _at_least_one(taken: Array, must_have: Array) -> Array:
    """Move clusters from the parts that can spare them. All arrays have a value per part."""
    for lacking in np.flatnonzero(must_have & (taken == 0)):
        richest = np.argmax(taken - must_have)
        if taken[richest] > must_have[richest]:
            taken[[richest, lacking]] += [-1, 1]
    return np.asarray(taken)
