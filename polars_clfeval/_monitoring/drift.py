"""The table of `drift`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._errors import check_whole
from polars_clfeval._inference.bounds import holm
from polars_clfeval._inputs.arguments import Shared, parse
from polars_clfeval._inputs.baselines import Baseline
from polars_clfeval._inputs.checks import EXACT_INTEGERS
from polars_clfeval._inputs.columns import Column, Frame
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array, changes
from polars_clfeval._kernels.encoding import encode, encode_rows
from polars_clfeval._monitoring.features import doubts_of_ids, paired, watched
from polars_clfeval._monitoring.shifts import Shift, Sides
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import declare, fields_of

MAX_BINS = 1000
ALPHA, MODERATE, SHIFTED = 0.05, 0.1, 0.25

Measure = Callable[[Sample, Sides, Column], Shift]


def drift(
    frame: Frame, shared: Shared, cluster: Any, given: Any, across: Any, named: Any, bins: int
) -> Frame:
    check_whole("bins", bins, 2, MAX_BINS)
    # A constant stands in for the labels, so that the rows are read and checked as anywhere else.
    request = parse(frame, shared, pl.lit(True), pl.lit(True), cluster=cluster)
    baseline = Baseline.of(request, across, named)
    columns = watched(baseline, given, "columns")
    request = plan.read_once(request, also=[*baseline.keys, *columns])
    fields = baseline.fields(fields_of(request, schemas.DRIFT))

    def tested(some: list[Column], measure: Measure, **how: Any) -> Frame:
        def compute(sample: Sample) -> Iterator[Part]:
            if pairing := paired(baseline, sample):
                sides = Sides(pairing.regroup(sample.models[0]), pairing.pairs)
                common = pairing.columns(pairing.pairs[0], sample) | {
                    "p_adjusted": None,
                    "verdict": None,
                }
                for column in some:
                    found = measure(sample, sides, column)._asdict()
                    yield Part(0, pairing.segment, common | found | {"column": column.name})

        return plan.evaluate(request, fields, compute, **how)

    def of_numbers(sample: Sample, sides: Sides, column: Column) -> Shift:
        return sides.of_numbers(column, _floats(sample.data[column.slot]), int(bins))

    def of_values(sample: Sample, sides: Sides, column: Column) -> Shift:
        levels, codes = encode(sample.keys[-1])
        n_known = sample.n[sample.keys[-1].is_not_null().to_numpy()].sum()
        if doubts := list(doubts_of_ids(column, levels.count(), n_known, "its drift is null")):
            request.source.doubt(f"ids in {column.name}", doubts)
            return Shift(*np.full((3, sides.n_pairs), np.nan))
        return sides.of_values(column, sample.models[0].per_row(codes), len(levels))

    # Numbers are read together, as rows. The values of any other column are counted by polars.
    numbers = [c for c in columns if c.dtype.is_numeric() or c.dtype.is_temporal()]
    each = [
        tested([c], of_values, also_by=[*baseline.keys, c], streams=request.has_plain_counts)
        for c in columns
        if c not in numbers
    ]
    if numbers:
        each.append(tested(numbers, of_numbers, also_by=baseline.keys, also_read=numbers))
    stacked = pl.concat(part.lazy() for part in each)
    return plan.finished(
        plan.in_memory(stacked, request),
        declare(request, fields),
        lambda tests: _judged(tests, len(request.by), [column.name for column in columns]),
    )


def _floats(values: pl.Series) -> Array:
    values = values.to_physical() if values.dtype.is_temporal() else values
    if values.dtype.is_integer() and values.count():
        least, most = (int(end) for end in (values.min(), values.max()))  # type: ignore[arg-type]
        if max(-least, most) > EXACT_INTEGERS:  # As floats, neighbours would be ties.
            values = values.rank("dense") if most - least > EXACT_INTEGERS else values - least
    return (values if values.dtype == pl.Float32 else values.cast(pl.Float64)).to_numpy()


def _judged(tests: pl.DataFrame, n_by: int, names: list[str]) -> pl.DataFrame:
    """In order, and with verdicts. All of a segment's tests are one family."""
    if tests.is_empty():
        return tests
    keys = [key.alias("key") for key in tests.get_columns()[: n_by + 1]]
    group = encode_rows(keys)[1]
    position = tests["column"].cast(pl.Enum(names)).to_physical().to_numpy()
    tests = tests[np.lexsort([position, group])]
    family = encode_rows(keys[:-1])[1] if n_by else np.zeros(len(tests))
    families = np.split(tests["p_value"].to_numpy(), np.flatnonzero(changes(family))[1:])
    adjusted, psi = (
        pl.Series(np.concatenate(list(map(holm, families))), nan_to_null=True),
        pl.col("psi"),
    )
    verdict = (
        pl.when((psi >= SHIFTED) & (adjusted < ALPHA))
        .then(pl.lit("shifted"))
        .when((psi >= MODERATE) & (adjusted < ALPHA))
        .then(pl.lit("moderate"))
        .when(adjusted.is_not_null())
        .then(pl.lit("stable"))
    )
    return tests.with_columns(p_adjusted=adjusted, verdict=verdict)
