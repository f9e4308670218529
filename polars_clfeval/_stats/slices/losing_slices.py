"""The search for slices where a model loses to a baseline, and by more than on the rest."""

from dataclasses import dataclass

import numpy as np

from polars_clfeval._numbers import Array
from polars_clfeval._stats.compare.differences import Difference, Marginals, paired_difference
from polars_clfeval._stats.intervals.sizes import effective_rows
from polars_clfeval._stats.intervals.variance import Term
from polars_clfeval._stats.slices.screen import SliceStatistics, View
from polars_clfeval._stats.slices.search import Search


@dataclass(frozen=True)
class LossSearch(Search):
    """It measures the paired difference from the baseline wherever a search measures the metric."""

    # The baseline's answers to the same rows.
    baseline: Term

    def _gap(self, view: View) -> tuple[Difference, Array]:
        """In each segment of the view, beside its effective rows."""
        ours = Term(view(self.obs), self.scope)
        theirs = Term(view(self.baseline.obs), self.baseline.scope)
        gap = paired_difference(self.metric, ours, theirs, self.options)
        return gap, effective_rows(self.metric, *ours)

    def _whole(self, view: View) -> tuple[Array, Array, Array]:
        gap, rows = self._gap(view)
        return np.abs(gap.sides.value).max(axis=0), gap.se, rows

    def _measure(self, view: View) -> SliceStatistics:
        ours = super()._measure(view)
        theirs = self.metric.values(view(self.baseline.obs), self.baseline.scope)[:, 0]
        return ours._replace(merit=ours.merit - self.metric.direction() * theirs)

    def _against_rest(self, sided: View, pairs: Array) -> tuple[dict[str, Array], Array]:
        """Both claims must hold, so the greater of their p-values is the test's."""
        (gap, rows), (inside, rest) = self._gap(sided), pairs
        difference = gap.value - gap.baseline
        # A small slice misjudges its own spread, so it gets no less than the rest's implies.
        implied_se = gap.se[rest] * np.sqrt(rows[rest] / rows[inside])
        se = np.hypot(np.maximum(gap.se[inside], implied_se), gap.se[rest])
        excess_loss = self.metric.direction() * (difference[rest] - difference[inside])
        both_sides = Marginals(*(np.concatenate(field[:, pairs]) for field in gap.sides))
        p_value = np.maximum(gap.p_value[inside], both_sides.two_sided_p(excess_loss / se))
        loses = self._is_surely_worse(gap)[inside] & (excess_loss > 0)
        own = {"value": gap.value, "baseline_value": gap.baseline, "difference": difference}
        own |= {"low": gap.low, "high": gap.high}
        columns = {name: values[inside] for name, values in own.items()}
        return columns | {"rest": difference[rest]}, np.where(loses, p_value, 1.0)[:, 0]
