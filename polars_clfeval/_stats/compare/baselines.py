"""The groups of `across`, and the rows that they are compared with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode, encode_rows
from polars_clfeval._arrays.runs import changes
from polars_clfeval._arrays.sample import ModelSample, RowSample, RowsT
from polars_clfeval._errors import DataError, listing, quoted, suggestion
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import (
    Column,
    Frame,
    Source,
    check_key,
    follows_the_frame,
    is_text,
)
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import Fields
from polars_clfeval._stats.compare import periods
from polars_clfeval._stats.compare.reference_group import are_stated

BEST = "best"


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
    # Each compared group's values of `across`, by role.
    across: dict[str, pl.Series]
    # The one value of `baseline`. Where the best group is to be picked, that of each group, which
    # until then is its own reference.
    name: pl.Series
    picks_best: bool = False
    # The groups that the references are pooled from, in words.
    pooled_from: str | None = None

    def __len__(self) -> int:
        return len(self.reference)

    @property
    def pairs(self) -> Array:
        """The sides, with the axes (group or reference, compared group)."""
        return np.array([np.arange(len(self)), self.reference])

    @property
    def is_stated(self) -> Array:
        """For each compared group, whether none of its values is missing."""
        return are_stated(self.across.values())

    def regroup(self, obs: RowsT) -> RowsT:
        """The same rows with the sides for segments."""
        return obs.merged_segments(self.side, self.n_sides)

    def columns(self, group: Array, sample: RowSample | ModelSample) -> dict[str, Any]:
        """`across`, `baseline` and the sizes, for result rows of these groups."""
        per_group: dict[str, Any] = {**sample.sizes(self.side, self.n_sides), **self.across}
        return {name: each[group] for name, each in per_group.items()} | {"baseline": self.name}


@dataclass(frozen=True)
class Baseline:
    # Groups are the combinations of their values.
    columns: list[Column]
    # The groups that were named, with a value per column, or else a Boolean column. With neither,
    # the first group.
    values: list[tuple[Any, ...]] | None
    chosen: Column | None = None
    is_pooled: bool = False
    # Whether "best" asks for the best group, should none have that name.
    may_pick_best: bool = False
    # The caller's Boolean columns, one of whose names may have been meant for an expression.
    flags: Sequence[str] = ()

    @classmethod
    def parse(cls, source: Source, across: Any, baseline: Any) -> "Baseline":
        return cls._of_columns(source, [check_key(source.one(across, "across"))], baseline)

    @classmethod
    def parse_for_compare(cls, source: Source, across: Any, baseline: Any) -> "Baseline":
        """With intersections, and with the best group."""
        if not (columns := source.keys(across, "across")):
            raise DataError("`across` is empty. Name the column whose groups are to be compared.")
        if is_best(baseline):
            return cls(columns, [(BEST,) * len(columns)], may_pick_best=True)
        return cls._of_columns(source, columns, baseline)

    @classmethod
    def _of_columns(cls, source: Source, columns: list[Column], baseline: Any) -> "Baseline":
        names = listing(column.name for column in columns)
        if isinstance(baseline, pl.Expr):
            return cls(columns, None, _chosen_rows(source, baseline), is_pooled=True)
        if baseline is None:
            return cls(columns, None)
        is_one = not is_pooled(baseline) or (isinstance(baseline, Mapping) and len(columns) > 1)
        if isinstance(baseline, pl.DataFrame | pl.LazyFrame | Mapping) and not is_one:
            raise DataError(
                f"`baseline` is a value of {names}, a list of them or a Boolean expression, not "
                f"a {type(baseline).__name__}. To compare two frames, stack them with pl.concat "
                "and a column that tells them apart."
            )
        if not (values := [_group(each, columns) for each in ([baseline] if is_one else baseline)]):
            raise DataError(f"`baseline` is empty. List at least one value of {names}.")
        flags = [name for name, dtype in source.schema.items() if dtype == pl.Boolean]
        return cls(columns, values, is_pooled=not is_one, flags=flags)

    @property
    def across(self) -> Column:
        """Where there is but one."""
        return self.columns[0]

    @property
    def is_default(self) -> bool:
        return self.values is None and self.chosen is None

    @property
    def keys(self) -> list[Column]:
        """What has to split a sample's segments, next after `by`."""
        return [*self.columns, *filter(None, [self.chosen])]

    def fields(self, fields: Fields) -> Fields:
        """The columns of a plan's result after `across`, whose dtype `baseline` takes."""
        dtype = self.across.dtype
        if len(self.columns) > 1:
            dtype = pl.Struct({column.name: column.dtype for column in self.columns})
        own = [(name, dtype if name == "baseline" else other) for name, other in fields]
        return [*((column.role, column.dtype) for column in self.columns), *own]

    def pair(self, sample: RowSample, rows: Rows, may_be_alone: bool = False) -> Pairing | None:
        """None where there is nothing to compare. That raises, unless it `may_be_alone`."""
        n_by, groups = len(rows.by), self._groups(sample, rows)
        if groups[0].is_empty():
            return None
        outer, first_of_outer = sample.outer_segments(n_by)
        across = {column.role: each for column, each in zip(self.columns, groups, strict=True)}
        if self.may_pick_best and (len(groups) > 1 or not _has_text(groups[0], BEST)):
            own, segment = np.arange(len(outer)), first_of_outer[outer]
            return Pairing(own, len(own), own, segment, across, self._names(groups), True)
        is_reference = self._is_reference(groups, sample, rows)
        if is_reference.all():
            if may_be_alone:
                return None
            raise DataError(self._alone(groups))
        names = self._names(groups)
        name = names.clear(1) if self.is_pooled else names.filter(is_reference).head(1)
        others = np.flatnonzero(~is_reference)
        is_first = changes(sample.outer_segments(n_by + len(groups))[0][others])
        first, n_groups = others[is_first], int(is_first.sum())
        side = n_groups + outer.astype(np.int64)
        reference, n_sides = side[first], n_groups + len(first_of_outer)
        side[others] = np.cumsum(is_first) - 1
        across = {role: each[first] for role, each in across.items()}
        segment = first_of_outer[outer[first]]
        pooled_from = periods.listed_or_spanned(names, is_reference) if self.is_pooled else None
        return Pairing(side, n_sides, reference, segment, across, name, pooled_from=pooled_from)

    def _groups(self, sample: RowSample, rows: Rows) -> list[pl.Series]:
        """For each column, its value in each of the sample's segments."""
        return sample.keys[len(rows.by) :][: len(self.columns)]

    def _names(self, groups: list[pl.Series]) -> pl.Series:
        """As the column `baseline` has them."""
        if len(groups) == 1:
            return groups[0]
        named = {column.name: each for column, each in zip(self.columns, groups, strict=True)}
        return pl.DataFrame(named).to_struct()

    def _is_reference(self, groups: list[pl.Series], sample: RowSample, rows: Rows) -> Array:
        """For each of the sample's segments."""
        if self.chosen:
            is_chosen = sample.keys[len(rows.by) + len(groups)].to_numpy()
            if not is_chosen.any():
                raise DataError(
                    f"`baseline` is {self.chosen.name}, which holds in no row. "
                    + periods.extent(self.across.name, groups[0])
                )
            return is_chosen
        if self.values is not None:
            return self._is_named(groups, self.values)
        return np.asarray(encode_rows(groups)[1] == 0)

    def _is_named(self, groups: list[pl.Series], values: list[tuple[Any, ...]]) -> Array:
        levels, codes = zip(*map(encode, groups), strict=True)
        of_segments = list(zip(*(each.tolist() for each in codes), strict=True))
        by_column = zip(zip(*values, strict=True), levels, strict=True)
        named = list(zip(*(periods.positions([*v], own) for v, own in by_column), strict=True))
        known = {*named} & {*of_segments}
        if absent := next((v for v, n in zip(values, named, strict=True) if n not in known), None):
            hint = self._hint(absent[0], levels[0]) if len(groups) == 1 else ""
            message = (
                f"`baseline` {'has' if self.is_pooled else 'is'} "
                f"{', '.join(map(quoted, absent))}, which is no group of "
                f"{listing(column.name for column in self.columns)}. {hint}"
            ).strip()
            cure = " Leave it out, or choose the rows with an expression." if known else ""
            raise DataError(message + cure)
        return np.array([each in known for each in of_segments])

    def _hint(self, absent: Any, levels: pl.Series) -> str:
        if isinstance(absent, str) and absent in self.flags:
            return f"To take the rows where that column is true, pass pl.col({absent!r})."
        return periods.nearest(absent, self.across.name, levels)

    def _alone(self, groups: list[pl.Series]) -> str:
        group = self._names(groups)
        if group.n_unique() > 1:
            return "`baseline` takes in every row, so none is left to compare with it."
        return (
            f"{self.across} has one group alone, {quoted(group[0])}, so there is nothing to "
            "compare. Add the rows of another, or choose shorter periods."
        )


def is_best(baseline: Any) -> bool:
    return isinstance(baseline, str) and baseline == BEST


def _has_text(group: pl.Series, text: str) -> bool:
    return is_text(group.dtype) and text in group.cast(pl.String)


def _group(given: Any, columns: list[Column]) -> tuple[Any, ...]:
    """A value for each column."""
    names = [column.name for column in columns]
    if len(names) == 1:
        return (given,)
    if not isinstance(given, Mapping) or {*given} != {*names}:
        example = ", ".join(f"{name!r}: ..." for name in names)
        raise DataError(
            f"A group of {listing(names)} is named by a dict, as in baseline={{{example}}}, not "
            f"by {given!r}. Or pass baseline='best'."
        )
    return tuple(given[name] for name in names)


def is_pooled(baseline: Any) -> bool:
    """Whether `baseline` is written as several values or as rows, even if it comes to one group."""
    return isinstance(baseline, pl.Expr | Iterable) and not isinstance(baseline, str | bytes)


def _chosen_rows(source: Source, condition: pl.Expr) -> Column:
    column = source.one(condition, "baseline")
    if column.dtype != pl.Boolean:
        raise DataError(
            f"`baseline` is {condition}, which gives {column.dtype}. An expression must be true in "
            "the reference's rows, as in pl.col('week') < 5; name a group by its plain value."
        )
    # As in a filter, a row where it is null is not chosen.
    is_chosen = column.expr.fill_null(False)
    return source.note(str(condition), "baseline", column.dtype, is_chosen)


def baseline_model(rows: Rows, baseline: Any) -> int:
    """Which model `baseline` names. Left out, the first."""
    names = [model.name for model in rows.models]
    if len(names) < 2:
        raise DataError(
            "A comparison needs two or more models: columns as in score=['old', 'new'], or rows "
            "with `model=` and `id=`. Groups go in `across=`, and folds or seeds in `run=`."
        )
    if is_pooled(baseline):
        raise DataError(
            "Between models, `baseline` is one model's name. A list or an expression chooses "
            "rows, and needs their groups in `across=`."
        )
    if baseline is not None and str(baseline) not in names:
        raise DataError(
            f"`baseline` is {baseline!r}, which is no model. {suggestion(baseline, names)}"
        )
    return 0 if baseline is None else names.index(str(baseline))


def check_first_is_meant(keys: list[Column], models: Any, frame: Frame) -> None:
    """For a margin without a `baseline`: were that the worst by accident, all others would pass.

    The rivals are the values of `keys`, or without any, the columns that `models` names.
    """
    if unordered := [key for key in keys if key.dtype in (pl.String, pl.Categorical, pl.Boolean)]:
        cause = f"The values of {unordered[0].name!r} (`{unordered[0].argument}`) have no order"
    elif not keys and follows_the_frame(models, frame):
        cause = "A selector takes the models in the frame's order"
    else:
        return
    raise DataError(
        f"{cause}, so the first need not be the one that `margin` is to hold the others to. Name "
        "that in `baseline`, or pass baseline='best'."
    )
