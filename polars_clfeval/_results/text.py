"""A result as a wide table of text, for a paper."""

from typing import Any

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._errors import DataError, check_whole, listing
from polars_clfeval._results import user_names

_SIZES = ("n", "n_dropped", "support")


def table(result: pl.DataFrame, digits: int) -> pl.DataFrame:
    check_whole("digits", digits, 0, 15)
    text = _as_text(user_names.marked(result), digits)
    return user_names.renamed(text, list(map(user_names.unmarked, text.columns)))


def _as_text(result: pl.DataFrame, digits: int) -> pl.DataFrame:
    def written(number: Any) -> str | None:
        return None if number is None else f"{number:z.{digits}f}"

    if {"metric", *schemas.BOUNDS} <= {*result.columns}:
        return _with_bounds(result, written)
    if not {"average", "support"} & {*result.columns} or "n" not in result.columns:
        raise _refusal(result)
    values = result.columns[result.columns.index("n") :]
    return pl.DataFrame(
        pl.Series(column.name, map(written, column), pl.String)
        if column.name in values and column.dtype.is_float()
        else column.cast(pl.String)
        for column in result
        if column.name != "classes_skipped"
    )


def _with_bounds(result: pl.DataFrame, written: Any) -> pl.DataFrame:
    """A row per combination of the keys, and a column per metric."""
    main = next((name for name in ("difference", "ratio", "value") if name in result.columns), None)
    if main is None:
        raise _refusal(result)
    own = schemas.names_in(schemas.COMPARE + schemas.COMPARE_RATIO) - {"baseline", *_SIZES}
    keys = [result[name].cast(pl.String) for name in result.columns if name not in own]
    rows: dict[tuple[Any, ...], dict[str, str | None]] = {}
    for name, value, low, high, *key in zip(
        *result["metric", main, *schemas.BOUNDS], *keys, strict=True
    ):
        cells = rows.setdefault(tuple(key), {})
        if name in cells:
            raise DataError(
                f"Two rows of {name!r} have the same keys. Keep the columns that tell them apart."
            )
        bounds = "" if low is None or high is None else f" ({written(low)} to {written(high)})"
        cells[name] = None if value is None else written(value) + bounds
    metrics = result["metric"].unique(maintain_order=True).to_list()
    for name in {*metrics} & {user_names.unmarked(key.name) for key in keys}:
        raise DataError(f"Both a key and a metric are named {name!r}. Rename the key.")
    return pl.DataFrame(
        [(*key, *map(cells.get, metrics)) for key, cells in rows.items()],
        schema=dict.fromkeys([*(key.name for key in keys), *metrics], pl.String),
        orient="row",
    )


def _refusal(result: pl.DataFrame) -> DataError:
    return DataError(
        "`table` takes a result of `metrics`, `intervals` or `compare`, and these are not the "
        f"columns of one: {listing(result.columns)}. Try df.clf.intervals(...).clf.table()."
    )
