"""The times at which all rows, or a segment's, lack their labels or predictions."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from scipy.special import chdtri

from polars_clfeval._read.columns import Column
from polars_clfeval._read.dropped_rows import size_in
from polars_clfeval._report.findings import Finding, search_alpha, singly_or_together
from polars_clfeval._report.groups import subjects_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.calendar import Calendar
from polars_clfeval._report.time.series import Series
from polars_clfeval._report.words import listed, percent

# A stretch is a gap if this much more of its rows lack a value than is usual.
MORE_LACKING = 0.2


class Gap(NamedTuple):
    # "Labels" or "Predictions".
    lacking: str
    # The segment, or None for all rows.
    subject: str | None
    # The periods, and the share of their rows that lack it.
    keys: pl.Series
    share: float
    lasts: bool


def gaps_in(study: Study) -> list[Gap]:
    """A segment has one only where all rows have none."""
    rows, data = study.rows, study.all_data
    if not study.n_dropped:
        return []
    inputs = (m.if_answered(column.is_missing) for m in rows.models for column in m.inputs)
    causes = {"Labels": rows.truth.is_missing} if rows.needs_truth else {}
    causes["Predictions"] = pl.any_horizontal(inputs)
    has_segments = study.segments and study.segments.n_in_all > 1
    subject = subjects_of(data, study.segment_columns) if has_segments else pl.lit(None, pl.String)
    found = []
    for lacking, lacks in causes.items():
        size, key = size_in(data), cast(Column, study.time).value
        dated = data.select(subject=subject, key=key, n=size, lacks=size * lacks).drop_nulls("key")
        cells = dated.group_by("subject", "key").agg(pl.sum("n", "lacks")).sort("subject", "key")
        price = float(chdtri(1, search_alpha(study.level) / max(len(cells), 1) ** 2))
        whole = cells.group_by("key").agg(pl.sum("n", "lacks")).sort("key")
        found += (general := list(_gaps(whole, lacking, None, price)))
        told = [key for gap in general for key in gap.keys]
        is_told = pl.col("key").is_in(pl.Series(told, dtype=cells["key"].dtype).implode())
        others = cells.drop_nulls("subject").filter(~is_told)
        others = others.filter(pl.sum("lacks").over("subject") > 0)
        for (name,), own in others.group_by("subject", maintain_order=True):
            found += _gaps(own, lacking, str(name), price)
    return found


def _gaps(periods: pl.DataFrame, lacking: str, subject: str | None, price: float) -> Iterator[Gap]:
    """The one that lasts, and all earlier ones as one. `periods` has `key`, `n` and `lacks`."""
    n, lacks = (periods[name].cast(pl.Float64).to_numpy() for name in ("n", "lacks"))
    if not lacks.any():
        return
    series = Series(lacks / n, n, is_share=True)
    levels = series.levels(series.stretches(price))
    is_gap = levels > np.quantile(levels, 0.25, method="lower") + MORE_LACKING
    is_lasting = np.logical_and.accumulate(is_gap[::-1])[::-1]
    for is_own, lasts in ((is_lasting, True), (is_gap & ~is_lasting, False)):
        if is_own.any():
            share = series.level(np.flatnonzero(is_own))
            yield Gap(lacking, subject, periods["key"].filter(is_own), share, lasts)


def gap_findings(gaps: list[Gap], calendar: Calendar) -> Iterator[Finding]:
    """Segments with the same dates may share one."""
    alike: dict[tuple[object, ...], list[Gap]] = {}
    for gap in gaps:
        alike.setdefault((gap.lacking, gap.subject is None, gap.lasts, *gap.keys), []).append(gap)
    for some in (some for each in alike.values() for some in singly_or_together(each)):
        lacking, _, keys, share, lasts = max(some, key=lambda gap: gap.share)
        subjects, extent = [gap.subject for gap in some if gap.subject], calendar.several(len(keys))
        when = f"for {extent}, starting {calendar.when(keys[0])}"
        when = f"since {calendar.named(keys[0])} ({extent})" if lasts else when
        where = f" where {listed(subjects)}" if subjects else ""
        text = (
            f"{lacking} are missing{where} {when}: {'up to ' * (len(some) > 1)}{percent(share)} of "
            "those rows have none. That time is not judged for change. Its complete rows may be "
            "untypical, and count in the overall figures."
        )
        dates = {"start": keys[0], "end": None if lasts else keys[-1]}
        subject = ", ".join(subjects) or None
        yield Finding("missing labels", text, subject=subject, direction=-1, size=share, **dates)
