"""A result as a wide table of text, for a paper."""

from collections.abc import Callable
from typing import Any, TypeAlias

import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._errors import DataError, check_whole, listing
from polars_clfeval._tables import user_names
from polars_clfeval._tables.leaderboard import as_text, best_first, is_leaderboard, verdict_words
from polars_clfeval._tables.settings import Settings

_SIZES = ("n", "n_labelled", "n_dropped", "support")
# The label of the classes that `positive=` merges.
REST = "(any other)"
Written: TypeAlias = Callable[[float | None], str | None]


def table(result: pl.DataFrame, digits: int) -> pl.DataFrame:
    check_whole("digits", digits, 0, 15)
    text = _as_text(user_names.marked(result), digits)
    return user_names.renamed(text, list(map(user_names.unmarked, text.columns)))


def _as_text(result: pl.DataFrame, digits: int) -> pl.DataFrame:
    def written(number: Any) -> str | None:
        return None if number is None else f"{number:z.{digits}f}"

    if {"metric", *schemas.BOUNDS} <= {*result.columns}:
        return _with_bounds(result, written)
    if {"truth", "pred", "count"} <= {*result.columns}:
        return _matrix(result, written)
    first = next((name for name in ("tp", "n") if name in result.columns), None)
    if first is None or not {"average", "support"} & {*result.columns}:
        raise _refusal(result)
    result = with_averages_as_labels(result)
    values = result.columns[result.columns.index(first) :]
    return pl.DataFrame(
        _numbers(column, written) if column.name in values else column.cast(pl.String)
        for column in result
        if column.name != "classes_skipped"
    )


def with_averages_as_labels(result: pl.DataFrame) -> pl.DataFrame:
    """The rows of a classification report, each named by its class or its average."""
    if not {"label", "average"} <= {*result.columns}:
        return result
    names = pl.coalesce(pl.col("average") + " average", pl.col("label").cast(pl.String))
    return result.with_columns(label=names).drop("average")


def _numbers(column: pl.Series, written: Written) -> pl.Series:
    if not column.dtype.is_float():
        return column.cast(pl.String)
    return pl.Series(column.name, map(written, column), pl.String)


def _matrix(result: pl.DataFrame, written: Written) -> pl.DataFrame:
    """A row per true class, and a column per predicted one."""
    keys = [result[name].cast(pl.String) for name in result.columns[: result.columns.index("pred")]]
    keys[-1], preds = keys[-1].fill_null(REST), result["pred"].cast(pl.String).fill_null(REST)
    classes = pl.concat([keys[-1], preds.alias(keys[-1].name)]).unique(maintain_order=True)
    texts = _numbers(result["share" if "share" in result.columns else "count"], written)
    # A class may be named like a key.
    is_taken = any(user_names.unmarked(key.name) in classes for key in keys)
    header = {label: f"pred = {label}" if is_taken else label for label in classes}
    return _wide(keys, preds.replace(header), texts, list(header.values()), lacking="0")


def _with_bounds(result: pl.DataFrame, written: Written) -> pl.DataFrame:
    """A row per combination of the keys, and a column per metric, or several of a comparison."""
    main = next((name for name in ("difference", "ratio", "value") if name in result.columns), None)
    if main is None:
        raise _refusal(result)
    own = schemas.names_in(schemas.COMPARE + schemas.COMPARE_RATIO) - {"baseline", *_SIZES}
    own |= {*Settings.of(result).columns}
    # The endings of a metric's columns, by what they hold.
    endings: dict[str, str] = {main: ""}
    if is_leaderboard(result):
        result, own = result[best_first(result)], own | {"baseline"}
        endings = {"value": "", main: f" {main}", "verdict": " verdict"}
    elif main != "value" and "verdict" in result.columns:
        endings |= {"value": " value", "baseline_value": " baseline", "verdict": " verdict"}
    endings["n_needed"] = " n_needed"
    texts = {
        name: verdict_words(result) if name == "verdict" else _numbers(result[name], written)
        for name in endings
        if name in result.columns
    }
    texts[main] = _bounded(result, main, written)
    # A row per row of the result and column that it fills.
    row = pl.int_range(len(result) * len(texts), eager=True) // len(texts)
    names = pl.Series(
        [f"{m}{endings[name]}" for m in result["metric"] for name in texts], dtype=pl.String
    )
    cells = pl.select(pl.concat_list(texts.values()).explode()).to_series()
    keys = [as_text(result[name]) for name in result.columns if name not in own]
    if "runs" in result.columns:
        keys.append(pl.repeat(str(result["runs"].max()), len(result), eager=True).alias("runs"))
    header = names.unique(maintain_order=True).to_list()
    if shared := {*header} & {user_names.unmarked(key.name) for key in keys}:
        raise DataError(f"Both a key and a metric are named {min(shared)!r}. Rename the key.")
    return _wide([key.gather(row) for key in keys], names, cells, header)


def _bounded(result: pl.DataFrame, main: str, written: Written) -> pl.Series:
    value, low, high = (
        _numbers(result[name].cast(pl.Float64), written) for name in (main, *schemas.BOUNDS)
    )
    text = value + (" (" + low + " to " + high + ")").fill_null("")
    if "runs" in result.columns:  # A metric may be undefined in some.
        runs = result["runs"]
        text += (" in " + runs.cast(pl.String) + " runs").set(runs == runs.max(), "")
    return text


def _wide(
    keys: list[pl.Series],
    names: pl.Series,
    texts: pl.Series,
    header: list[str],
    lacking: str | None = None,
) -> pl.DataFrame:
    """Each text goes to the column of its name, in the row of its keys."""
    # The pivot goes by numbers, so that no name is read as a pattern.
    long = pl.DataFrame({f"key {i}": key for i, key in enumerate(keys)} | {"text": texts})
    long = long.with_columns(column=names.cast(pl.Enum(header)).to_physical(), row=0)
    if len(repeated := names.filter(long.drop("text").is_duplicated())):
        raise DataError(
            f"Two rows of {repeated[0]!r} have the same keys. Keep the columns that part them."
        )
    wide = long.pivot("column", range(len(header)), values="text").drop("row")
    if lacking is not None:
        wide = wide.with_columns(pl.exclude("^key .*$").fill_null(lacking))
    return user_names.renamed(wide, [*(key.name for key in keys), *header])


def _refusal(result: pl.DataFrame) -> DataError:
    return DataError(
        "`table` takes a result of `confusion`, `confusion_matrix`, `metrics`, `intervals` or "
        f"`compare`, and these are not the columns of one: {listing(result.columns)}. Try "
        "df.clf.intervals(...).clf.table()."
    )
