"""Which metrics are a ratio of two sums over the rows, and the lower of those sums."""

from dataclasses import replace
from typing import cast

import numpy as np

from polars_clfeval._errors import DataError
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._kernels.counts import Counts
from polars_clfeval._kernels.observations import Observations
from polars_clfeval._metrics.base import Average, Metric, Scope
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.scored import MeanMetric

_NEEDS_A_RATIO = "`explain_change` needs a metric that is a ratio of two sums over the rows"


def check_ratio(metric: Metric, average: Average) -> None:
    if isinstance(metric, MeanMetric):
        return
    if not isinstance(metric, CountMetric) or _coefficients(metric) is None:
        raise DataError(
            f"{_NEEDS_A_RATIO}, as accuracy, recall, precision, F1, Brier and log loss are. "
            f"{metric.name!r} is not, so it has no parts that add up. To see it in each condition, "
            "pass the feature in `by` of `compare`."
        )
    if average in ("macro", "weighted") and metric.overall is None:
        raise DataError(
            f"{_NEEDS_A_RATIO}, and a {average} average of {metric.name!r} has a ratio per class. "
            "Pass `positive=` for one class, or average='micro'."
        )


def denominator(metric: Metric, obs: Observations, scope: Scope) -> Array:
    """A value per segment, in any one unit."""
    if not isinstance(metric, CountMetric):
        return cast(MeanMetric, metric).totals(obs, scope)[:, 0]
    coefficients = np.asarray(_coefficients(metric))
    total = CountMetric(name="", formula=lambda c: np.tensordot(coefficients, np.array(c), 1))
    if scope.is_averaged:
        scope = replace(
            scope, average="micro", over=scope.over if metric.is_of_each_class else None
        )
    return total.values(obs, scope)[:, 0]


def _coefficients(metric: CountMetric) -> Array | None:
    """Those of tp, fp, fn and tn in the denominator. Found by trial, they serve users' formulas.

    If value = above · counts / below · counts, then (above, below) is the one solution of a linear
    system with an equation per trial.
    """
    counts = np.random.default_rng(0).uniform(1, 10, (4, 24))
    with np.errstate(all="ignore"):
        values = metric.formula(Counts(*counts))
        values = values / np.abs(values).max()
    if not np.isfinite(values).all():
        return None
    _, misfits, solutions = np.linalg.svd(np.vstack([counts, -values * counts]).T)
    if np.count_nonzero(misfits < 1e-11 * misfits[0]) != 1:
        return None
    above, below = np.split(solutions[-1], 2)
    unit = below[np.abs(below).argmax()]
    above, below = np.round(above / unit, 12), np.round(below / unit, 12)
    # A row that adds above and not below, as in tp / fp, would be lost with a share of 0.
    return below if (below >= 0).all() and not above[below == 0].any() else None
