"""The table of `drift`."""

from collections.abc import Callable

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.encoding import encode
from polars_clfeval._arrays.sample import RowSample, read_row_sample
from polars_clfeval._errors import check_whole
from polars_clfeval._monitoring.features import id_like_values, paired_periods
from polars_clfeval._monitoring.shifts import Shift, SidePairs
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import EXACT_INTEGERS
from polars_clfeval._stats.compare.baselines import Baseline
from polars_clfeval._stats.intervals.bounds import holm
from polars_clfeval._stats.intervals.table import rows_for_variance
from polars_clfeval._stats.results import Part, assembled, python_step

MAX_BINS = 1000
ALPHA, MODERATE, SHIFTED = 0.05, 0.1, 0.25
# Doubled shares are a second way to a flag, and should add next to no false ones.
DOUBLING_ALPHA = ALPHA / 10

MeasureOfShift = Callable[[RowSample, SidePairs, Column], Shift]


def drift(rows: Rows, baseline: Baseline, columns: list[Column], bins: int) -> Frame:
    check_whole("bins", bins, 2, MAX_BINS)
    rows = rows.drawn_once()
    result = baseline.fields(rows.layout_fields(schemas.DRIFT))
    if baseline.is_pooled:
        result += schemas.unless_taken([("pooled_from", pl.String())], [*rows.by, baseline.across])
    schema = rows.result_schema([*result, ("doubling_p", pl.Float64())], by_role=True)

    def tests(
        some: list[Column], measure: MeasureOfShift, split: Rows, data: Frame
    ) -> pl.LazyFrame:
        def work(data: pl.DataFrame) -> pl.DataFrame:
            sample, parts = read_row_sample(data, split, rows.drops_missing), []
            if pairing := paired_periods(baseline, sample, rows):
                sides = SidePairs(pairing.regroup(sample.rows), pairing.pairs)
                common = pairing.columns(pairing.pairs[0], sample)
                common |= {"p_adjusted": None, "verdict": None, "pooled_from": pairing.pooled_from}
                for column in some:
                    found = measure(sample, sides, column)._asdict() | {"column": column.name}
                    parts.append(Part(0, pairing.segment, common | found))
            return assembled(rows, sample.keys, parts, schema)

        return python_step(data, schema, work).lazy()

    def numeric_shift(sample: RowSample, sides: SidePairs, column: Column) -> Shift:
        return sides.numeric_shift(column, _floats(sample.data[column.role]), int(bins))

    def categorical_shift(sample: RowSample, sides: SidePairs, column: Column) -> Shift:
        levels, codes = encode(sample.keys[-1])
        n_known = sample.n[sample.keys[-1].is_not_null().to_numpy()].sum()
        if messages := list(id_like_values(column, levels.count(), n_known, "its drift is null")):
            rows.warn_once(f"ids in {column.name}", messages)
            return Shift(*np.full((len(Shift._fields), sides.n_pairs), np.nan))
        return sides.categorical_shift(column, sample.rows.per_row(codes), len(levels))

    # Numbers are read together, as rows. The values of any other column are counted by polars.
    numbers = [c for c in columns if c.dtype.is_numeric() or c.dtype.is_temporal()]
    by_group, each = rows.split_by(baseline.keys), []
    for column in (column for column in columns if column not in numbers):
        by_value = by_group.split_by([column])
        each.append(tests([column], categorical_shift, by_value, rows_for_variance(by_value)))
    if numbers:
        each.append(tests(numbers, numeric_shift, by_group, by_group.selected(also=numbers)))

    position = pl.col("column").cast(pl.Enum([column.name for column in columns]))
    stacked = pl.concat(each).sort(*rows.keys, baseline.across.role, position, nulls_last=True)
    # All of a segment's tests are one family.
    adjusted = stacked.with_columns(
        p_adjusted=holm(pl.col("p_value"), rows.keys),
        doubling_p=holm(pl.col("doubling_p"), rows.keys),
    )
    return rows.result(adjusted, result, {"verdict": _verdict()}, [baseline.across])


def _floats(values: pl.Series) -> Array:
    values = values.to_physical() if values.dtype.is_temporal() else values
    if values.dtype.is_integer() and values.count():
        least, most = (int(end) for end in (values.min(), values.max()))  # type: ignore[arg-type]
        if max(-least, most) > EXACT_INTEGERS:  # As floats, neighbours would be ties.
            values = values.rank("dense") if most - least > EXACT_INTEGERS else values - least
    return (values if values.dtype == pl.Float32 else values.cast(pl.Float64)).to_numpy()


def _verdict() -> pl.Expr:
    psi, adjusted = pl.col("psi"), pl.col("p_adjusted")
    return (
        pl.when(psi >= SHIFTED, adjusted < ALPHA)
        .then(pl.lit("shifted"))
        .when(((psi >= MODERATE) & (adjusted < ALPHA)) | (pl.col("doubling_p") < DOUBLING_ALPHA))
        .then(pl.lit("moderate"))
        .when(psi >= MODERATE, adjusted.is_not_null())
        .then(pl.lit("inconclusive"))
        .when(adjusted.is_not_null())
        .then(pl.lit("stable"))
    )
