"""Warnings about a split that leaks the future, or leaves a part without a stratum."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from polars_clfeval._arrays.runs import compact
from polars_clfeval._errors import listing, several_rows, warn
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column

YEAR = r"^(1[6-9]|2[0-2])\d\d"
MONTH_AND_DAY = r"^(\d{4})\D+(\d\d?)(?:\D(\d\d?))?"


@dataclass(frozen=True)
class FinishedSplit:
    """A finished split. Every array has a value per row of `data`."""

    data: pl.DataFrame
    names: Sequence[str]
    part: Array

    def warn_of_order(self, times: list[Column], time: Array, are_clusters: bool) -> None:
        """`time` is the rank by which a row was placed: its own, or its cluster's latest."""
        if (text := _misleading_text(self.data[times[0].role])) is not None:
            warn(
                f"{times[0]} is text such as {text!r}, which sorts by its characters and not by "
                "time. Pass a date column, as from `str.to_date`."
            )
            return
        of_parts = [time[self.part == part] for part in range(len(self.names))]
        cuts = list(combinations(zip(self.names, of_parts, strict=True), 2))
        columns = listing(column.name for column in times)
        for (early, before), (late, after) in cuts:
            if n := int(np.count_nonzero(before > after.min())):
                warn(
                    f"By `order_by` ({columns}), {early!r} has {several_rows(n)} later than the "
                    f"start of {late!r}, since each stratum is cut at a time of its own. Leave out "
                    "`stratify` to keep the future out of the earlier part."
                )
                return
        for (early, before), (late, after) in [] if are_clusters else cuts:
            if before.max() == after.min():
                is_tied = time == after.min()
                warn(
                    f"The {several_rows(int(is_tied.sum()))} where `order_by` ({columns}) is "
                    f"{self._value(times, is_tied)} lie in both {early!r} and {late!r}. Pass the "
                    "same as `cluster` to keep each moment in one part."
                )
                return

    def warn_of_strata(
        self, strata: list[Column], stratum: Array, cluster: Array, shares: Array, is_random: bool
    ) -> None:
        """`shares` has a value per part."""
        span, n_parts = int(stratum.max()) + 1, len(shares)
        used, _ = compact(
            cluster.astype(np.int64) * span + stratum, (int(cluster.max()) + 1) * span
        )
        clusters = np.bincount(used % span)[:, None]
        is_reached = np.zeros((span, n_parts), bool)
        is_reached[stratum, self.part] = True
        # A part cannot expect a stratum if its share of the clusters rounds to none.
        is_due = (clusters >= n_parts) & (clusters * shares > 0.5)
        cure = "another `seed`, or other `fractions`" if is_random else "other `fractions`"
        if len(unreached := np.argwhere(is_due & ~is_reached)):
            lacking, part = unreached[0]
            warn(
                f"The part {self.names[part]!r} has no row where `stratify` "
                f"({listing(column.name for column in strata)}) is "
                f"{self._value(strata, stratum == lacking)}, though {clusters[lacking, 0]:,} "
                f"clusters have such rows. Try {cure}."
            )

    def _value(self, columns: list[Column], is_chosen: Array) -> str:
        values = (self.data[column.role][int(is_chosen.argmax())] for column in columns)
        return ", ".join(repr(v) if isinstance(v, str) else str(v) for v in values)


def _misleading_text(values: pl.Series) -> str | None:
    """A value that shows that the order of the text need not be that of time."""
    if values.dtype not in (pl.String, pl.Categorical):  # An Enum's order is declared.
        return None
    texts = values.unique().cast(pl.String).sort()
    odd = texts.filter(~texts.str.contains(YEAR))
    if odd.is_empty():  # Without leading zeros, "2024-9" comes after "2024-10".
        fields = texts.str.extract_groups(MONTH_AND_DAY).struct.unnest()
        year, month, day = fields.select(pl.all().cast(pl.Int32, strict=False))
        odd = texts.filter((year * 10_000 + month * 100 + day.fill_null(0)).diff() < 0)
    return None if odd.is_empty() else str(odd[0])
