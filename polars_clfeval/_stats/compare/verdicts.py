"""From the bounds and tests of `compare` to its verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._errors import (
    DataError,
    check_choice,
    check_number,
    suggestion,
)
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.custom import CustomMetric
from polars_clfeval._numbers import Array

# Null unless the baseline was picked on these rows: whether a row is that baseline's own, and how
# many of the pairs that were not tested it stands for.
IS_BEST, UNSEEN_PAIRS = "is best", "unseen pairs"

Adjust: TypeAlias = bool | Literal["segment"]


@dataclass(frozen=True)
class Verdicts:
    metrics: list[Metric]
    # One for each metric.
    margins: list[float]
    level: float
    is_ratio: bool
    adjust: Adjust
    # Whether it is settled that more is better, for a metric without a direction.
    prefers_more: bool = False

    @classmethod
    def parse(
        cls,
        metrics: list[Metric],
        level: float,
        margin: Any = 0.0,
        scale: str = "difference",
        adjust: Any = False,
        may_pick_best: bool = False,
        has_truth: bool = True,
    ) -> "Verdicts":
        check_choice("scale", scale, ("difference", "ratio"))
        if not isinstance(adjust, bool) and adjust != "segment":
            raise DataError(f"`adjust` must be True, False or 'segment', not {adjust!r}.")
        for metric in metrics:
            # The highest rate can be the best, but a formula of the caller's may be a cost.
            is_rate = metric.ideal is None and not isinstance(metric, CustomMetric)
            if has_truth and not (may_pick_best and is_rate):
                metric.direction()
        margins = margins_by_name(margin, [metric.name for metric in metrics], scale == "ratio")
        return cls(metrics, list(margins.values()), level, scale == "ratio", adjust, not has_truth)

    def check_directions(self) -> None:
        """Against a baseline that the caller chose, a metric needs a direction."""
        for metric in [] if self.prefers_more else self.metrics:
            metric.direction()

    @property
    def has_margin(self) -> bool:
        return any(self.margins)

    def of_each_metric(self, values: list[float]) -> pl.Expr:
        names = [each.name for each in self.metrics]
        return pl.col("metric").replace_strict(names, values, return_dtype=pl.Float64)

    def verdict(self) -> pl.Expr:
        low, high, margins = pl.col("low"), pl.col("high"), np.array(self.margins)
        if self.is_ratio:  # On the log scale, four fifths and five fourths are as far off.
            low, high, margins = low.log(), high.log(), -np.log1p(-margins)
        metric, names = pl.col("metric"), [each.name for each in self.metrics]
        margin = self.of_each_metric(margins.tolist())
        more_is_better = metric.is_in(list(compress(names, directions(self.metrics) > 0)))
        least_gain = pl.when(more_is_better).then(low).otherwise(-high).fill_nan(None)
        most_gain = pl.when(more_is_better).then(high).otherwise(-low).fill_nan(None)
        differs = pl.col("p_adjusted" if self.adjust else "p_value") < 1 - self.level
        # One row with an infinite loss makes the mean of all rows infinite, so that needs no test.
        losses = [m.name for m in self.metrics if m.needs == "probabilities" and m.ideal is None]
        is_loss = metric.is_in(losses)
        gap = pl.col("value") - pl.col("baseline_value")
        gain = pl.when(more_is_better).then(gap).otherwise(-gap)
        return (
            pl.when(IS_BEST)
            .then(pl.lit("best"))
            .when((differs & (least_gain > 0)) | (is_loss & (gain == np.inf)))
            .then(pl.lit("better"))
            .when((differs & (most_gain < -margin)) | (is_loss & (gain == -np.inf)))
            .then(pl.lit("worse"))
            .when(least_gain > -margin, margin > 0)
            .then(pl.lit("non_inferior"))
            .otherwise(pl.lit("inconclusive"))
        )


def directions(metrics: list[Metric]) -> Array:
    """For each metric, 1 where more is better and -1 where less is."""
    return np.array([-1 if each.greater_is_better is False else 1 for each in metrics])


def margins_by_name(margin: Any, names: list[str], is_ratio: bool) -> dict[str, float]:
    """A margin for each of the metrics, from one for all or a dict of some."""
    within = "[0, 1)" if is_ratio else "[0, inf)"
    if not isinstance(margin, Mapping):
        check_number("margin", margin, within)
        return dict.fromkeys(names, float(margin))
    margins = dict.fromkeys(names, 0.0)
    for key, own in margin.items():
        name = key.name if isinstance(key, Metric) else key
        if name not in margins:
            raise DataError(
                f"`margin` has {name!r}, which is not compared. {suggestion(name, names)}"
            )
        check_number(f"margin[{name!r}]", own, within)
        margins[name] = float(own)
    return margins
