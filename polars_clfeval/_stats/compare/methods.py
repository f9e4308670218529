"""Which functions bound a value, a pair of models and a pair of groups."""

from collections.abc import Callable
from typing import NamedTuple

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._metrics.base import Metric, Scope
from polars_clfeval._numbers import Array
from polars_clfeval._read.rows import Request
from polars_clfeval._stats.compare import differences
from polars_clfeval._stats.compare.differences import Difference
from polars_clfeval._stats.intervals import estimates, published, refits
from polars_clfeval._stats.intervals.estimates import Estimate, IntervalOptions
from polars_clfeval._stats.intervals.variance import Term


class Method(NamedTuple):
    estimate: Callable[[Metric, Observations, Scope, IntervalOptions], Estimate | refits.RunMean]
    paired: Callable[[Metric, Term, Term, IntervalOptions], Difference]
    unpaired: Callable[[Metric, Observations, Scope, Array, IntervalOptions], Difference]


def method_for(request: Request, options: IntervalOptions) -> Method:
    if request.run:
        return Method(refits.run_estimate, refits.run_paired, refits.run_unpaired)
    if options.published:
        return Method(
            published.published_estimate, published.published_paired, published.published_unpaired
        )
    return Method(
        estimates.estimate, differences.paired_difference, differences.unpaired_difference
    )
