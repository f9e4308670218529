"""A curve's band: the bounds of one of its rates, at each threshold on its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._engine import plan
from polars_clfeval._engine.sweep import curve_classes
from polars_clfeval._errors import DataError
from polars_clfeval._inference.estimates import Certainty
from polars_clfeval._inference.sweep_bounds import SweepBounds
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.arrays import Array, Numbers, Runs, blocks
from polars_clfeval._kernels.ranking import Ranking
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._results.assembly import Part
from polars_clfeval._results.schemas import BOUNDS, fields, label_field

# A metric, or what makes one of the thresholds.
Rate: TypeAlias = CountMetric | Callable[[Numbers], CountMetric]


@dataclass(frozen=True)
class Band:
    certainty: Certainty
    rate: Rate

    @classmethod
    def of(cls, request: Request, level: float | None, rate: Rate) -> "Band | None":
        if level is None and request.cluster:
            raise DataError("`cluster` changes only the band. Ask for that with level=0.95.")
        return None if level is None else cls(Certainty(level), rate)

    def added_to(
        self, points: pl.LazyFrame, request: Request, thresholds: Array | None, is_pooled: bool
    ) -> pl.LazyFrame:
        """Bounds reweigh the rows, so they come from the arrays, and join the plan's points."""

        def compute(sample: Sample) -> Iterator[Part]:
            for model, _, obs in sample.apart():
                obs = obs.as_probabilities() if request.probabilities_for else obs
                if request.average_over is not None:
                    obs = obs.only_scores(obs.codes_of(request.average_over))
                pools = is_pooled and len(obs.scores) > 1
                for label in curve_classes(obs, request, "micro" if is_pooled else None):
                    sweep = SweepBounds.of(obs, None if pools else label)
                    segment, cuts, at = _shown(sweep.ranked, thresholds)
                    low, high = np.empty((2, len(at)))
                    for block in blocks(len(at)):
                        rate = self.rate(cuts[block]) if callable(self.rate) else self.rate
                        spread = sweep.spread(rate, at[block])
                        low[block], high[block] = spread.bounds(self.certainty.z(spread.size))
                    columns = {"threshold": cuts, "low": low, "high": high}
                    yield Part(model, segment, columns | {"label": obs.classes[label : label + 1]})

        labels = [] if is_pooled else label_field(request)
        band = plan.summarise(request, labels + fields(pl.Float64, "threshold", *BOUNDS), compute)
        # Adding zero makes the two zeros one.
        on = [*map(pl.col, request.keys + ["label"] * len(labels)), pl.col("threshold") + 0.0]
        return points.join(band, on=on, how="left", nulls_equal=True, maintain_order="left")


def _shown(ranked: Ranking, thresholds: Array | None) -> tuple[Array, Array, Array]:
    """For each row of the curves: its segment, its threshold, and the point with its counts."""
    score, segments = ranked.at_points(ranked.score), ranked.points
    if thresholds is None:
        cuts = score.astype(np.float64)
        # Where a score is infinite, no threshold calls nothing.
        has_infinite = (segments.lengths > 1) & (
            cuts.take(segments.first + 1, mode="clip") == np.inf
        )
        cuts[segments.first[has_infinite]] = np.nan
        return segments.numbers(), cuts, np.arange(len(cuts))
    negated = -thresholds.astype(score.dtype)
    at = [run.start + (-score[run][1:]).searchsorted(negated, "right") for run in segments.slices()]
    segment = Runs.of_lengths([len(thresholds)] * len(segments)).numbers()
    return segment, np.tile(thresholds, len(segments)), np.ravel(at).astype(np.int64)
