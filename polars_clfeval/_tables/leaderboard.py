"""What the table and the chart of a comparison share: its order, and the words of its verdicts."""

import polars as pl

from polars_clfeval._tables.settings import Settings


def is_leaderboard(result: pl.DataFrame) -> bool:
    """Whether it is of `compare` against the best."""
    if not {"baseline", "verdict", "value"} <= {*result.columns}:
        return False
    return "best" in result["verdict"].cast(pl.String)


def rival_keys(result: pl.DataFrame) -> list[str]:
    """The keys that name the models or groups, as `baseline` does in the best one's own row."""
    baseline = result["baseline"]
    keys = result.columns[: result.columns.index("baseline")]
    if isinstance(baseline.dtype, pl.Struct):
        return [key for key in keys if key in baseline.struct.fields]
    leaders = result.filter(pl.col("verdict") == "best")
    return [key for key in keys if leaders[key].equals(leaders["baseline"])][-1:]


def best_first(result: pl.DataFrame) -> pl.Series:
    """The rows' order: within each segment, the nearest to the best by the first metric first."""
    keys, rivals = result.columns[: result.columns.index("baseline")], rival_keys(result)

    def first_row(names: list[str]) -> pl.Expr:
        return pl.row_index().min().over(names) if names else pl.lit(0)

    behind = (pl.col("value") - pl.col("baseline_value")).abs().first()
    is_other = (pl.col("verdict") != "best").first()
    order = [first_row([key for key in keys if key not in rivals])]
    order += [each.over(keys or pl.lit(0)) for each in (is_other, behind)]
    return result.select(pl.arg_sort_by(order, nulls_last=True, maintain_order=True)).to_series()


def verdict_words(result: pl.DataFrame) -> pl.Series:
    """Each verdict, with a word where allowing for the number of comparisons decides it."""
    verdict = pl.col("verdict").cast(pl.String)
    words = verdict.str.replace("_", "-")
    if {"p_value", "p_adjusted"} <= {*result.columns}:
        alpha = Settings.of(result).alpha
        is_fragile = (pl.col("p_value") < alpha) & (pl.col("p_adjusted") >= alpha)
        words = (
            pl.when(is_fragile, verdict.is_in(["better", "worse"]))
            .then(words + " (unadjusted)")
            .when(is_fragile, verdict == "inconclusive")
            .then(words + " (adjusted)")
            .otherwise(words)
        )
    return result.select(words).to_series()


def as_text(key: pl.Series) -> pl.Series:
    """An intersection reads as its values."""
    if not isinstance(key.dtype, pl.Struct):
        return key.cast(pl.String)
    names = [None if row is None else " · ".join(map(str, row.values())) for row in key]
    return pl.Series(key.name, names, pl.String)
