"""The groups of `across`, and the rows that they are compared with."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode
from polars_clfeval._arrays.numbers import Array
from polars_clfeval._arrays.runs import changes
from polars_clfeval._errors import DataError
from polars_clfeval._inputs import periods
from polars_clfeval._inputs.columns import Column, check_key
from polars_clfeval._inputs.request import RowRequest
from polars_clfeval._sample.sample import Answers, RowSample, RowsT


@dataclass(frozen=True)
class Pairing:
    """A sample's segments merged into sides: the compared groups, then a reference for each
    segment of `by`. A reference may have no rows.
    """

    # For each of the sample's segments.
    side: Array
    n_sides: int
    # For each compared group: its reference's side, and the first of the sample's segments that
    # shares its `by`.
    reference: Array
    segment: Array
    # Each compared group's value of `across`, and the one value of `baseline`.
    across: pl.Series
    name: pl.Series
    across_role: str

    def __len__(self) -> int:
        return len(self.reference)

    @property
    def pairs(self) -> Array:
        """The sides, with the axes (group or reference, compared group)."""
        return np.array([np.arange(len(self)), self.reference])

    def regroup(self, obs: RowsT) -> RowsT:
        """The same rows with the sides for segments."""
        side = self.side.astype(np.min_scalar_type(-self.n_sides))
        return obs.grouped(np.broadcast_to(obs.per_row(side), len(obs)), self.n_sides)

    def columns(self, group: Array, sample: RowSample | Answers) -> dict[str, Any]:
        """`across`, `baseline` and the sizes, for result rows of these groups."""
        per_group: dict[str, Any] = {
            **sample.sizes(self.side, self.n_sides),
            self.across_role: self.across,
        }
        return {name: each[group] for name, each in per_group.items()} | {"baseline": self.name}


@dataclass(frozen=True)
class Baseline:
    request: RowRequest
    across: Column
    # The values that were named, or else a Boolean column. With neither, the first group.
    values: list[Any] | None
    chosen: Column | None
    is_pooled: bool

    @classmethod
    def parse(cls, request: RowRequest, across: Any, baseline: Any) -> "Baseline":
        groups = check_key(request.source.one(across, "across"))
        if isinstance(baseline, pl.Expr):
            return cls(request, groups, None, _chosen_rows(request, baseline), is_pooled=True)
        if isinstance(baseline, pl.DataFrame | pl.LazyFrame | Mapping):
            raise DataError(
                f"`baseline` is a value of {groups.name!r}, a list of them or a Boolean "
                f"expression, not a {type(baseline).__name__}. To compare two frames, stack them "
                "with pl.concat and a column that tells them apart."
            )
        if not is_pooled(baseline):
            return cls(request, groups, None if baseline is None else [baseline], None, False)
        if not (values := list(baseline)):
            raise DataError(f"`baseline` is empty. List at least one value of {groups.name!r}.")
        return cls(request, groups, values, None, is_pooled=True)

    @property
    def keys(self) -> list[Column]:
        """What has to split a sample's segments, next after `by`."""
        return [self.across, *filter(None, [self.chosen])]

    def fields(self, fields: list[tuple[str, pl.DataType]]) -> list[tuple[str, pl.DataType]]:
        """The columns of a plan's result after `across`, whose dtype `baseline` takes."""
        dtype = self.across.dtype
        own = [(name, dtype if name == "baseline" else other) for name, other in fields]
        return [(self.across.role, dtype), *own]

    def pair(self, sample: RowSample, may_be_alone: bool = False) -> Pairing | None:
        """None where there is nothing to compare. That warns, unless it `may_be_alone`."""
        n_by = len(self.request.by)
        group = sample.keys[n_by]
        if group.is_empty():
            return None
        is_reference, name = self._reference(group, sample)
        if is_reference.all():
            self.request.source.warn_once("alone", [] if may_be_alone else [self._alone(group)])
            return None
        outer, first_of_outer = sample.outer_segments(n_by)
        others = np.flatnonzero(~is_reference)
        is_first = changes(sample.outer_segments(n_by + 1)[0][others])
        first, n_groups = others[is_first], int(is_first.sum())
        side = n_groups + outer.astype(np.int64)
        reference, n_sides = side[first], n_groups + len(first_of_outer)
        side[others] = np.cumsum(is_first) - 1
        segment = first_of_outer[outer[first]]
        return Pairing(side, n_sides, reference, segment, group[first], name, self.across.role)

    def arbitrary_first_group(self, sample: RowSample) -> Iterator[str]:
        """For a margin, which guards against being worse than the baseline and nothing else."""
        group = sample.keys[len(self.request.by)]
        is_unordered = group.dtype in (pl.String, pl.Categorical, pl.Boolean)
        if self.values is None and self.chosen is None and is_unordered and group.n_unique() > 1:
            first = encode(group)[0][0]
            yield (
                f"The baseline is {first!r} only as it comes first among the groups of "
                f"{self.across.name!r}, and `margin` judges the others against it alone. If it "
                "does worst, all pass. Name the group to measure against in `baseline`."
            )

    def _reference(self, group: pl.Series, sample: RowSample) -> tuple[Array, pl.Series]:
        """Which of the sample's segments are reference, and the name of that."""
        nameless = group.clear(1)
        if self.chosen:
            is_chosen = sample.keys[len(self.request.by) + 1].to_numpy()
            if not is_chosen.any():
                raise DataError(
                    f"`baseline` is {self.chosen.name}, which holds in no row. "
                    + periods.extent(self.across.name, group)
                )
            return is_chosen, nameless
        levels, codes = encode(group)
        if self.values is None:
            self.request.source.warn_once(
                "first group", periods.misordered_first_group(self.across.name, levels)
            )
        named = [0] if self.values is None else self._positions(self.values, levels)
        return np.isin(codes, named), nameless if self.is_pooled else levels[named]

    def _positions(self, values: list[Any], levels: pl.Series) -> list[int]:
        found = periods.positions(values, levels)
        known = [position for position in found if position is not None]
        if len(known) < len(values):
            absent = values[found.index(None)]
            message = (
                f"`baseline` {'has' if self.is_pooled else 'is'} {periods.shown(absent)}, which is "
                f"no group of {self.across.name!r}. {self._hint(absent, levels)}"
            )
            if not known:
                raise DataError(message)
            self.request.source.warn_once(
                "absent group", [f"{message} The other values are the reference."]
            )
        return known

    def _hint(self, absent: Any, levels: pl.Series) -> str:
        if isinstance(absent, str) and self.request.source.schema.get(absent) == pl.Boolean:
            return f"To take the rows where that column is true, pass pl.col({absent!r})."
        return periods.nearest(absent, self.across.name, levels)

    def _alone(self, group: pl.Series) -> str:
        if group.n_unique() > 1:
            return "`baseline` takes in every row, so none is left to compare with it."
        return (
            f"{self.across} has one group alone, {periods.shown(group[0])}, so there is nothing to "
            "compare. Add the rows of another, or choose shorter periods."
        )


def is_pooled(baseline: Any) -> bool:
    """Whether `baseline` is written as several values or as rows, even if it comes to one group."""
    return isinstance(baseline, pl.Expr | Iterable) and not isinstance(baseline, str | bytes)


def _chosen_rows(request: RowRequest, condition: pl.Expr) -> Column:
    column = request.source.one(condition, "baseline")
    if column.dtype != pl.Boolean:
        raise DataError(
            f"`baseline` is {condition}, which gives {column.dtype}. An expression must be true in "
            "the reference's rows, as in pl.col('week') < 5; name a group by its plain value."
        )
    # As in a filter, a row where it is null is not chosen.
    is_chosen = column.expr.fill_null(False)
    return request.source.derive(str(condition), "baseline", column.dtype, is_chosen)
