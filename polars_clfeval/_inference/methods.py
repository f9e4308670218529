"""Which functions bound a value, a pair of models and a pair of groups."""

from collections.abc import Callable
from typing import NamedTuple

from polars_clfeval._arrays.numbers import Array
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._inference import differences, estimates, published, refits
from polars_clfeval._inference.differences import Difference
from polars_clfeval._inference.estimates import Estimate, IntervalOptions
from polars_clfeval._inference.variance import Term
from polars_clfeval._inputs.request import Request
from polars_clfeval._metrics.base import Metric, Scope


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
