"""When a metric changed over time, and by how much."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._report.findings import Finding, search_alpha
from polars_clfeval._report.groups import GROUP, Groups
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.calendar import Calendar
from polars_clfeval._report.time.regimes import is_gradual, level_stretches, precisions
from polars_clfeval._report.words import opening, percent

# A change of under this part of the value is not worth a sentence, however sure.
NOTABLE = 0.01


@dataclass(frozen=True)
class Change:
    metric: Metric
    # The numbers of the periods on either side, and the value over each side's rows.
    before: list[int]
    after: list[int]
    old: float
    new: float
    is_gradual: bool = False
    # The value since, if it has come back.
    recovered: float | None = None

    def sides(self, groups: Groups) -> pl.Series:
        """For each row: 0 before, 1 after, or null."""
        side = dict.fromkeys(self.before, 0) | dict.fromkeys(self.after, 1)
        return groups.codes.replace_strict(side, default=None, return_dtype=pl.Int8)


def changes_of(study: Study, groups: Groups, periods: pl.DataFrame, metric: Metric) -> list[Change]:
    """`periods` has the leader's rows of `intervals` for this metric, without null errors."""
    values, se, n = (periods[name].cast(pl.Float64).to_numpy() for name in ("value", "se", "n"))
    if len(values) < 2 or np.ptp(values) == 0:
        return []
    # Periods that are all perfect or all wrong show no error, yet a row could have differed.
    precision = precisions(values, np.maximum(se, 1 / n), n)
    alpha, numbers = search_alpha(study.level), periods[GROUP].to_numpy()
    found = level_stretches(values, precision, alpha)
    stretches = [numbers[each].tolist() for each in found]
    if gradual := is_gradual(values, precision, found):
        quarter = len(numbers) // 4
        stretches = [numbers[:quarter].tolist(), numbers[-quarter:].tolist()]
    changes = _confirmed(study, groups, metric, stretches, alpha / (len(values) - 1))
    return [replace(each, is_gradual=gradual) for each in _with_recoveries(changes)]


def _confirmed(
    study: Study, groups: Groups, metric: Metric, stretches: list[list[int]], alpha: float
) -> list[Change]:
    """Test each change on the rows themselves. Where one fails, its two sides become one."""
    changes = []
    for i, (before, after) in enumerate(pairwise(stretches)):
        change = Change(metric, before, after, np.nan, np.nan)
        sides = study.grouped(change.sides(groups)).of(study.leader)
        [row] = sides.compare_groups(metric, 0).to_dicts()
        is_sure = row["p_value"] is not None and row["p_value"] < alpha
        if not is_sure or abs(row["difference"]) < NOTABLE * abs(row["baseline_value"]):
            merged = [*stretches[:i], before + after, *stretches[i + 2 :]]
            return _confirmed(study, groups, metric, merged, alpha)
        changes.append(replace(change, old=row["baseline_value"], new=row["value"]))
    return changes


def _with_recoveries(changes: list[Change]) -> Iterator[Change]:
    """A change that the next one undoes is one event."""
    waiting = list(changes)
    while waiting:
        change = waiting.pop(0)
        if waiting and abs(waiting[0].new - change.old) < abs(change.new - change.old) / 4:
            change = replace(change, recovered=waiting.pop(0).new)
        yield change


def change_finding(
    study: Study,
    groups: Groups,
    calendar: Calendar,
    change: Change,
    earlier: Change | None,
    cause: str,
) -> Finding:
    """`cause` is a sentence, or nothing."""
    keys: list[Any] = groups.table["key"].gather(change.after).to_list()
    what, sign = what_is_measured(study, change.metric), int(np.sign(change.new - change.old))
    old, new = (level_in_words(change.metric, each) for each in (change.old, change.new))
    moved = verb(change)
    if earlier and earlier.recovered is None and verb(earlier) == moved:
        moved += " again"
    if change.is_gradual:
        first = calendar.several(len(change.before))
        text = (
            f"{moved} gradually, from {old} in the first {first} to {new} in the last {len(keys)}."
        )
    elif change.recovered is None:
        text = f"{moved} {calendar.when(keys[0])}, from {old} to {new}."
    else:
        is_worse = sign * change.metric.direction() < 0
        text = (
            f"{moved} from {old} to {new} for {calendar.several(len(keys))}, starting "
            f"{calendar.when(keys[0])}. It has since {'recovered' if is_worse else 'gone back'}, "
            f"to {level_in_words(change.metric, change.recovered)}."
        )
    text = f"{opening(what)} {text} {cause}".strip()
    return Finding(
        "change", str(keys[0]), text, sign * change.metric.direction(), abs(change.new - change.old)
    )


def verb(change: Change) -> str:
    """Coverage is told as the share refused."""
    return "rose" if (change.new > change.old) != change.metric.is_coverage else "fell"


def level_in_words(metric: Metric, value: float) -> str:
    return percent(1 - value) if metric.is_coverage else printed(value)


def what_is_measured(study: Study, metric: Metric) -> str:
    who = study.name_of(study.leader)
    if metric.is_coverage:
        return f"the share of rows that {who} refused"
    return f"the {in_words(metric.name)}" + (f" of {who}" if len(study.models) > 1 else "")
