"""Frames with a row per case, model and run, brought into the form that all else reads.

That form has a row per case and run, and columns of its own for each model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode_rows
from polars_clfeval._arrays.runs import blocks, compact
from polars_clfeval._errors import DataError, listing, quoted, several_rows
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Frame, model_names, with_suffixes
from polars_clfeval._read.rows import LongKeys, Model, Rows

MAX_MODELS = 1000
# Beyond this many gaps for each row that is there, the ids do not pair the models.
MAX_GAPS_PER_ROW = 10
LACKING = -1
_GRADE_AS_PRED = (
    "If it grades each answer as right or wrong, pass it as `pred`, with truth=pl.lit(True) and "
    "metrics='accuracy'."
)


@dataclass(frozen=True)
class LongForm:
    # As they were read, so with one model where `model` tells them apart.
    rows: Rows
    model: list[Column]
    ids: list[Column]
    runs: list[Column]
    # The method's other columns, such as `features`.
    others: list[Column]

    @classmethod
    def of(cls, rows: Rows, others: Sequence[Column]) -> "LongForm":
        found = cls(rows, *cast(LongKeys, rows.long_keys), [*others])
        found._check_arguments()
        return found

    def _check_arguments(self) -> None:
        rows = self.rows
        if not self.ids:
            raise DataError(
                f"`{'model' if self.model else 'run'}` needs `id`: the column that says which "
                "case a row is of, such as its row number in the data set."
            )
        if not (self.model or self.runs):
            raise DataError(
                "`id` pairs the rows of a `model` or `run` column, so pass one of those. For rows "
                "that depend on each other, pass `cluster`."
            )
        if self.model and len(rows.models) > 1:
            raise DataError("With `model` the models are in rows, so name one `pred` or `score`.")
        if self.runs and rows.count:
            raise DataError("Under `run` each row is one case, so there can be no `count`.")
        if self.runs and rows.proxy:
            raise DataError(
                "`proxy` takes the rows for independent, and under `run` a case has several. "
                "Judge one run, or pass the labelled rows alone."
            )
        for column in [*rows.by, *self.others, *self.ids, *self.runs]:
            if any(column.expr.meta.eq(key.expr) for key in self.model):
                raise DataError(
                    f"{column} is the `model` too. Leave it out of `{column.argument}`."
                )

    def selected(self) -> Frame:
        columns = [*self.rows.columns, *self._keys, *self.others]
        roles = dict.fromkeys(role for column in columns for role in column.roles)
        return self.rows.collected(self.rows.frame.select(*roles), may_stream=False)

    @property
    def _keys(self) -> list[Column]:
        return [*self.model, *self.runs, *self.ids]

    def without_rows(self, baseline: Any) -> Rows:
        """For the result's schema and the checks of arguments, which need no model's real name."""
        empty = self.widened(pl.DataFrame(schema=self.selected().collect_schema()), baseline)
        return empty.with_frame(empty.frame)

    def widened(self, data: pl.DataFrame, baseline: Any = None) -> Rows:
        """`data` is what `selected` gives."""
        rows, data = self.rows, self._identified(data)
        names, model = self._models(data, baseline)
        case = encode_rows([data[column.role] for column in self.ids])[1]
        run = encode_rows([data[column.role] for column in self.runs])[1] if self.runs else None
        places = self._places(model, len(names), run, case)
        if rows.by and np.count_nonzero(places != LACKING) < len(data):
            # Each segment may number its own cases.
            case = encode_rows([data[column.role] for column in [*rows.by, *self.ids]])[1]
            places = self._places(model, len(names), run, case)
        self._check_once_each(data, places)

        any_place = places.max(axis=0)
        wide = self._shared_columns(data, places, any_place)
        if self.model:
            rows, own = self._with_models(data, names, places)
            wide |= own
        if (places == LACKING).any():
            self._check_gaps_allowed(data, names, places)
            is_paired = pl.Series((places != LACKING).all(axis=0)).replace(False, None)
            rows = replace(rows, is_paired=_held(wide, "is paired", is_paired))
        if run is not None:
            self._check_runs(data, run, case)
            run_column = _held(wide, "run number", pl.Series(run[any_place]), self.runs)
            case_column = _held(wide, "case number", pl.Series(case[any_place]), self.ids)
            rows = replace(rows, run=run_column, case=case_column)
        return replace(rows, long_keys=None).with_frame(pl.DataFrame(wide))

    def _identified(self, data: pl.DataFrame) -> pl.DataFrame:
        """Without the rows that do not say whose they are."""
        for key in self._keys:
            if not (n := data.select(key.is_missing.sum()).item()):
                continue
            if not self.rows.drops_missing:
                raise DataError(
                    f"{key} is null or NaN in {several_rows(n)}. Fill the gaps, or pass "
                    "missing='drop' to leave those rows out."
                )
            data = data.filter(~key.is_missing)
        return data

    def _models(self, data: pl.DataFrame, baseline: Any) -> tuple[list[str], Array]:
        """Their names in sorted order, and each row's place among them."""
        if not self.model:
            return [""], np.zeros(len(data), np.int8)
        levels, codes = encode_rows([data[key.role] for key in self.model])
        if (n := len(levels[0])) > MAX_MODELS:
            raise DataError(
                f"{listing(key.name for key in self.model)} (`model`) has {n:,} values, over the "
                f"limit of {MAX_MODELS:,} models. Were `model` and `id` swapped?"
            )
        return model_names(levels) or [str(baseline), f"not {baseline}"], codes

    def _places(self, model: Array, n_models: int, run: Array | None, case: Array) -> Array:
        """Where each wide row stands in the frame, with the axes (model, wide row)."""
        n_wide, wide_row = int(case.max(initial=0)) + 1 if len(case) else 0, case
        if run is not None:
            span = (int(run.max(initial=0)) + 1) * n_wide
            used, wide_row = compact(run.astype(np.int64) * n_wide + case, span)
            n_wide = len(used)
        if n_models * n_wide > (1 + MAX_GAPS_PER_ROW) * len(case):
            raise DataError(
                f"Few values of {listing(c.name for c in self.ids)} (`id`) occur for every model. "
                "A case must have the same id in each model's rows."
            )
        places = np.full((n_models, n_wide), LACKING, np.min_scalar_type(-1 - len(case)))
        for block in blocks(len(case)):
            places[model[block], wide_row[block]] = np.arange(block.start, block.stop)
        return places

    def _shared_columns(
        self, data: pl.DataFrame, places: Array, any_place: Array
    ) -> dict[str, pl.Series]:
        """Those that describe the case, on which the models must agree."""
        rows = replace(self.rows, models=[]) if self.model else self.rows
        shared = {role: c for c in [*rows.columns, *self.others] for role in c.roles}
        wide = {role: _gathered(data[role], any_place) for role in shared}
        if not self.model:
            return wide
        for place in places:
            place = np.where(place == LACKING, any_place, place)
            for role, values in wide.items():
                if not (theirs := _gathered(data[role], place)).equals(values):
                    row = int(place[theirs.ne_missing(values).arg_true()[0]])
                    raise DataError(self._disagreement(shared[role], data, row))
        return wide

    def _disagreement(self, column: Column, data: pl.DataFrame, row: int) -> str:
        cure = "It must be the same in all of a case's rows. Does `id` tell the cases apart?"
        if column.argument == "threshold":
            cure = "For one per model, pass a frame with the columns 'model' and 'threshold'."
        if column.argument == "proxy":
            cure = "Give each model's verdict a column of its own, and list them all in `proxy`."
        if column.argument == "truth":
            cure += f" {_GRADE_AS_PRED}"
        where = _described(data, row, [*self.runs, *self.ids])
        return f"{column} differs between the models for {where}. {cure}"

    def _with_models(
        self, data: pl.DataFrame, names: list[str], places: Array
    ) -> tuple[Rows, dict[str, pl.Series]]:
        """The rows with a model for each name, and the columns of those."""
        [given] = self.rows.models
        roles = dict.fromkeys(role for column in given.columns for role in column.roles)
        models: list[Model] = []
        wide: dict[str, pl.Series] = {}
        for number, (name, place) in enumerate(zip(names, places, strict=True)):
            models.append(_renamed(given, name, suffix := f" of model {number}"))
            wide |= {role + suffix: _gathered(data[role], place) for role in roles}
        return replace(self.rows, models=models, names_models=True), wide

    def _check_once_each(self, data: pl.DataFrame, places: Array) -> None:
        if np.count_nonzero(places != LACKING) == len(data):
            return
        overwritten = np.setdiff1d(np.arange(len(data)), places)[0]
        hint = "`id`, or `run` if the model was fitted or asked several times"
        raise DataError(
            f"{listing(c.name for c in self.ids)} (`id`) does not tell the cases apart: several "
            f"rows have {_described(data, overwritten, self._keys)}. Drop the repeats, or add the "
            f"column in which they differ to {hint}."
        )

    def _check_gaps_allowed(self, data: pl.DataFrame, names: list[str], places: Array) -> None:
        is_lacking = places == LACKING
        has_whole_case = not is_lacking.any(axis=0).all()
        if self.rows.drops_missing and has_whole_case:
            return
        model, wide_row = np.argwhere(is_lacking)[0]
        example = _described(data, places[:, wide_row].max(), [*self.runs, *self.ids])
        cure = "Add them, or pass missing='drop' to leave those cases out for all models."
        if not has_whole_case:
            cure = "No case has a row for every model: they must share their ids and runs."
        raise DataError(
            f"The model {names[model]!r} is missing {several_rows(int(is_lacking[model].sum()))} "
            f"that others have, such as that for {example}. {cure}"
        )

    def _check_runs(self, data: pl.DataFrame, run: Array, case: Array) -> None:
        if len(run) and not run.any():
            raise DataError(
                f"{listing(c.name for c in self.runs)} (`run`) has one value, and it takes two "
                "runs to see how they vary. Leave `run` out to judge this one fit."
            )
        any_row = np.zeros(int(case.max(initial=0)) + 1, np.int64)
        any_row[case] = np.arange(len(case))
        truth = data[self.rows.truth.role]
        if not (theirs := truth.gather(any_row[case])).equals(truth):
            where = _described(data, theirs.ne_missing(truth).arg_true()[0], self.ids)
            raise DataError(
                f"{self.rows.truth} differs between the runs for {where}. `id` must name the "
                "same case in every run, so it cannot be a row's number within its fold. "
                + _GRADE_AS_PRED
            )


def _renamed(model: Model, name: str, suffix: str) -> Model:
    scores = model.scores and replace(model.scores.suffixed(suffix), name=name)
    return cast(Model, replace(with_suffixes(model, suffix), name=name, scores=scores))


def _held(
    wide: dict[str, pl.Series], role: str, values: pl.Series, made_of: Sequence[Column] = ()
) -> Column:
    """Add a column of our own making to `wide`."""
    wide[role], name = values, " and ".join(column.name for column in made_of) or role
    return replace(Column.made(role, values.dtype), name=name)


def _gathered(values: pl.Series, place: Array) -> pl.Series:
    """Null where the row is lacking. Rows that stand together in order are not copied."""
    if len(place) and place[0] != LACKING and (np.diff(place) == 1).all():
        return values.slice(int(place[0]), len(place))
    return values.gather(pl.Series(place).cast(pl.get_index_type(), strict=False))


def _described(data: pl.DataFrame, row: int, keys: list[Column]) -> str:
    return ", ".join(f"{key.name}={quoted(data[key.role][int(row)])}" for key in keys)
