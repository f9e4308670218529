"""The table of `drift`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.encoding import encode
from polars_clfeval._arrays.sample import RowSample, read_row_sample
from polars_clfeval._errors import check_whole
from polars_clfeval._monitoring.features import id_like_values, paired_periods, watched_columns
from polars_clfeval._monitoring.shifts import Shift, SidePairs
from polars_clfeval._numbers import Array
from polars_clfeval._read.checks import EXACT_INTEGERS
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.rows import RowRequest
from polars_clfeval._stats.compare.baselines import Baseline
from polars_clfeval._stats.intervals.bounds import holm
from polars_clfeval._stats.intervals.table import rows_for_variance
from polars_clfeval._stats.results import (
    Part,
    assembled,
    final_result,
    python_step,
    read_once,
    split_by,
    with_roles_as_names,
)

MAX_BINS = 1000
ALPHA, MODERATE, SHIFTED = 0.05, 0.1, 0.25

Measure = Callable[[RowSample, SidePairs, Column], Shift]


def drift(request: RowRequest, given: Any, across: Any, named: Any, bins: int) -> Frame:
    check_whole("bins", bins, 2, MAX_BINS)
    baseline = Baseline.parse(request, across, named)
    columns = watched_columns(baseline, given, "columns")
    request = read_once(request, also=[*baseline.keys, *columns])
    result = baseline.fields(request.layout_fields(schemas.DRIFT))
    schema = with_roles_as_names(request).result_schema(result)

    def tests(some: list[Column], measure: Measure, split: RowRequest, data: Frame) -> pl.LazyFrame:
        def work(data: pl.DataFrame) -> pl.DataFrame:
            sample, parts = read_row_sample(data, split, request.drops_missing), []
            if pairing := paired_periods(baseline, sample):
                sides = SidePairs(pairing.regroup(sample.rows), pairing.pairs)
                common = pairing.columns(pairing.pairs[0], sample)
                common |= {"p_adjusted": None, "verdict": None}
                for column in some:
                    found = measure(sample, sides, column)._asdict() | {"column": column.name}
                    parts.append(Part(0, pairing.segment, common | found))
            return assembled(request, sample.keys[: len(request.by)], parts, schema)

        return python_step(data, schema, work).lazy()

    def numeric_shift(sample: RowSample, sides: SidePairs, column: Column) -> Shift:
        return sides.numeric_shift(column, _floats(sample.data[column.role]), int(bins))

    def categorical_shift(sample: RowSample, sides: SidePairs, column: Column) -> Shift:
        levels, codes = encode(sample.keys[-1])
        n_known = sample.n[sample.keys[-1].is_not_null().to_numpy()].sum()
        if messages := list(id_like_values(column, levels.count(), n_known, "its drift is null")):
            request.source.warn_once(f"ids in {column.name}", messages)
            return Shift(*np.full((3, sides.n_pairs), np.nan))
        return sides.categorical_shift(column, sample.rows.per_row(codes), len(levels))

    # Numbers are read together, as rows. The values of any other column are counted by polars.
    numbers = [c for c in columns if c.dtype.is_numeric() or c.dtype.is_temporal()]
    by_group, each = split_by(request, baseline.keys), []
    for column in (column for column in columns if column not in numbers):
        by_value = split_by(by_group, [column])
        each.append(tests([column], categorical_shift, by_value, rows_for_variance(by_value)))
    if numbers:
        each.append(tests(numbers, numeric_shift, by_group, by_group.selected(also=numbers)))

    position = pl.col("column").cast(pl.Enum([column.name for column in columns]))
    stacked = pl.concat(each).sort(*request.keys, baseline.across.role, position, nulls_last=True)
    # All of a segment's tests are one family.
    adjusted = stacked.with_columns(p_adjusted=holm(pl.col("p_value"), request.keys))
    return final_result(adjusted, request, result, {"verdict": _verdict()}, [baseline.across])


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
        .when(psi >= MODERATE, adjusted < ALPHA)
        .then(pl.lit("moderate"))
        .when(adjusted.is_not_null())
        .then(pl.lit("stable"))
    )
