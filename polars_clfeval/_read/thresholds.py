"""The forms of `threshold`: a number, a column, or a frame matched on its keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from polars_clfeval._errors import DataError, check_number, for_keys, suggestion
from polars_clfeval._read.columns import (
    NO_PUSHDOWNS,
    Column,
    Frame,
    IntoColumn,
    Source,
    check_number_dtype,
    is_text,
    model_names,
)
from polars_clfeval._read.labels import in_dtype

IntoThreshold: TypeAlias = float | IntoColumn | Frame


@dataclass(frozen=True)
class ThresholdTable:
    """A frame of thresholds, with each of its `keys` under that column's role and dtype."""

    rows: pl.LazyFrame
    keys: list[Column]
    # Which of `model` and `label` it has. They are text, and labels in the truth's dtype.
    own: list[str]

    def where(self, row: dict[str, Any]) -> str:
        """The keys of a row, for a message."""
        names = {key.role: key.name for key in self.keys} | {name: name for name in self.own}
        return for_keys({name: row[role] for role, name in names.items()})

    def is_for(self, model: str, is_class: pl.Expr) -> pl.Expr:
        """Which of its rows apply to a model, and to classes whose `label` meets a condition."""
        conditions = {"model": pl.col("model") == pl.lit(model), "label": is_class}
        return pl.all_horizontal([conditions[name] for name in self.own] or pl.lit(True))

    def joined_to(
        self, frame: pl.LazyFrame, is_used: pl.Expr, thresholds: dict[str, pl.Expr]
    ) -> pl.LazyFrame:
        """Give each row of `frame` these aggregates of the rows that share its keys."""
        keys = [key.role for key in self.keys]

        def check_unrepeated(rows: pl.DataFrame) -> pl.DataFrame:
            is_repeated = pl.struct(pl.repeat(0, pl.len()), *keys, *self.own).is_duplicated()
            if len(repeated := rows.filter(is_used).filter(is_repeated)):
                where = self.where(repeated.row(0, named=True))
                raise DataError(
                    f"The `threshold` frame has several rows{where}. Filter it to one, or pass "
                    "the column that tells them apart in `by`."
                )
            return rows

        rows = self.rows.map_batches(check_unrepeated, **NO_PUSHDOWNS)
        if not keys:
            return frame.join(rows.select(**thresholds), how="cross", maintain_order="left")
        wide = rows.group_by(keys).agg(**thresholds)
        return frame.join(wide, keys, how="left", nulls_equal=True, maintain_order="left")

    def lacking_error(self, row: dict[str, Any], is_for_it: pl.Expr) -> DataError:
        """Say why a row of the data, given with its `model` and `label`, found no threshold."""
        matches = [key.value.eq_missing(pl.lit(row[key.role], key.dtype)) for key in self.keys]
        if self.rows.filter(is_for_it, *matches).collect(engine="in-memory").is_empty():
            advice = "Add one, or filter out the rows that need it."
            return DataError(f"The `threshold` frame has no row{self.where(row)}. {advice}")
        return DataError(
            f"The `threshold` frame has a null threshold{self.where(row)}, as when none met the "
            "constraints. Fill it with `fill_null`, or filter out those rows."
        )


Threshold: TypeAlias = float | Column | ThresholdTable


def read_threshold(
    given: Any, source: Source, by: list[Column], truth: Column, model: list[Column]
) -> Threshold:
    """`model` names the models where they are in rows."""
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return _read_table(Source(given), source, by, truth, model)
    if isinstance(given, str | pl.Expr):
        return check_number_dtype(source.one(given, "threshold"), source.frame)
    if isinstance(given, Mapping):
        example = {"label": list(given)[:2], "threshold": list(given.values())[:2]}
        raise DataError(
            f"Several thresholds go in a frame, not a dict: pl.DataFrame({example}). In place of "
            "`label`, its key may be `model` or a column of the data."
        )
    check_number("threshold", given, "[-inf, inf]")
    return float(given)


def _read_table(
    table: Source, source: Source, by: list[Column], truth: Column, model: list[Column]
) -> ThresholdTable:
    names = table.schema.names()
    if "threshold" not in names:
        hint = suggestion("threshold", names)
        raise DataError(f"A frame passed as `threshold` needs a column named 'threshold'. {hint}")
    segments = {column.name: column for column in by}
    if "tp" in names:  # In a result, what follows the threshold is a metric unless named as a key.
        end = names.index("threshold")
        names = names[:end] + [n for n in names[end:] if n in (*segments, "model", "label")]
    of_model = [key.name for key in model]
    of_model = of_model if of_model and {*of_model} <= {*names} else ["model"]
    own = {
        role: table.many(own_names, "threshold")
        for role, own_names in {"model": of_model, "label": ["label"]}.items()
        if all(name in names and name not in segments for name in own_names)
    }
    taken = ["threshold", *(column.name for each in own.values() for column in each)]
    keys = [
        segments.get(name) or source.keys(name, "threshold")[0]
        for name in names
        if name not in taken and (name in segments or name in source.schema)
    ]
    value = check_number_dtype(table.one("threshold", "threshold"), table.frame)
    columns, fits = {"threshold": value.expr.cast(pl.Float64).fill_nan(None)}, []
    for key in keys:
        given = _matching(table.one(key.name, "threshold"), key)
        columns[key.role] = given.cast(key.dtype, strict=False)
        # A key that the data's dtype cannot hold matches no row, whatever a cast would make of it.
        fits.append(columns[key.role].cast(pl.dtype_of(given), strict=False).eq_missing(given))
    if "model" in own:
        columns["model"] = pl.map_batches(
            [column.expr for column in own["model"]],
            lambda keys: pl.Series(model_names(keys), dtype=pl.String),
            pl.String,
        )
    if "label" in own:
        [label] = own["label"]
        columns["label"] = in_dtype(label.expr, label.dtype, truth.dtype)
    return ThresholdTable(table.frame.lazy().filter(True, *fits).select(**columns), keys, [*own])


def _matching(column: Column, key: Column) -> pl.Expr:
    if is_text(column.dtype) != is_text(key.dtype) and column.dtype != pl.Null:
        raise DataError(
            f"The key {key.name!r} is {column.dtype} in the `threshold` frame but {key.dtype} in "
            "the data. Cast one to the other."
        )
    return column.expr.cast(pl.String) if is_text(column.dtype) else column.expr
