"""From the bounds and tests of `compare` to its verdicts, and those that deserve a warning."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import (
    WARNING_ALPHA,
    DataError,
    check_choice,
    check_number,
    check_switch,
    suggestion,
)
from polars_clfeval._metrics.base import Metric
from polars_clfeval._numbers import Array

# Where `coverage` is not compared: the p-value of answering fewer rows than the baseline.
ANSWERS_FEWER = "answers fewer"
# Null unless the baseline was picked on these rows: whether a row is that baseline's own, and how
# many of the pairs that were not tested it stands for.
IS_BEST, UNSEEN_PAIRS = "is best", "unseen pairs"


@dataclass(frozen=True)
class Verdicts:
    metrics: list[Metric]
    # One for each metric.
    margins: list[float]
    level: float
    is_ratio: bool
    # None is as True against the best, and otherwise as False with a warning where it matters.
    adjust: bool | None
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
        check_switch("adjust", adjust)
        for metric in metrics:
            # The highest can be the best, unless the ideal lies within the range.
            if has_truth and not (may_pick_best and metric.ideal is None):
                metric.direction()
        margins = margins_by_name(margin, [metric.name for metric in metrics], scale == "ratio")
        return cls(metrics, list(margins.values()), level, scale == "ratio", adjust, not has_truth)

    @property
    def directions(self) -> Array:
        """For each metric, 1 where more is better and -1 where less is."""
        return np.array([-1 if each.greater_is_better is False else 1 for each in self.metrics])

    def check_directions(self) -> None:
        """Against a baseline that the caller chose, a metric needs a direction."""
        for metric in [] if self.prefers_more else self.metrics:
            metric.direction()

    @property
    def has_margin(self) -> bool:
        return any(self.margins)

    def verdict(self) -> pl.Expr:
        low, high, margins = pl.col("low"), pl.col("high"), np.array(self.margins)
        if self.is_ratio:  # On the log scale, four fifths and five fourths are as far off.
            low, high, margins = low.log(), high.log(), -np.log1p(-margins)
        metric, names = pl.col("metric"), [each.name for each in self.metrics]
        margin = metric.replace_strict(names, margins.tolist(), return_dtype=pl.Float64)
        more_is_better = metric.is_in(list(compress(names, self.directions > 0)))
        least_gain = pl.when(more_is_better).then(low).otherwise(-high).fill_nan(None)
        most_gain = pl.when(more_is_better).then(high).otherwise(-low).fill_nan(None)
        is_adjusted = pl.col(IS_BEST).is_not_null() if self.adjust is None else pl.lit(self.adjust)
        differs = pl.when(is_adjusted).then("p_adjusted").otherwise("p_value") < 1 - self.level
        return (
            pl.when(IS_BEST)
            .then(pl.lit("best"))
            .when(differs, least_gain > 0)
            .then(pl.lit("better"))
            .when(differs, most_gain < -margin)
            .then(pl.lit("worse"))
            .when(least_gain > -margin, margin > 0)
            .then(pl.lit("non_inferior"))
            .otherwise(pl.lit("inconclusive"))
        )

    def unadjusted_verdicts(self, judged: pl.DataFrame) -> Iterator[str]:
        is_decided = judged["verdict"].is_in(["better", "worse"])
        fragile = judged.filter(is_decided & (judged["p_adjusted"] >= 1 - self.level))
        if self.adjust is None and len(fragile):
            metric, verdict, p_adjusted = fragile["metric", "verdict", "p_adjusted"].row(0)
            yield (
                f"The verdict {verdict!r} on {metric!r} may be chance, given how many comparisons "
                f"there are: its `p_adjusted` is {p_adjusted:.2g}. Pass adjust=True to allow for "
                "them all, or adjust=False to judge each row by itself."
            )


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


def passes_by_refusing(judged: pl.DataFrame) -> Iterator[str]:
    is_passed = judged["verdict"].is_in(["better", "non_inferior"])
    is_sure = judged[ANSWERS_FEWER] * len(judged) < WARNING_ALPHA
    for row in judged.filter(is_passed & is_sure).iter_rows(named=True):
        model, verdict = row["model"], row["verdict"]
        yield (
            f"{model!r} is {verdict!r} on the rows that both models answered, but it answers "
            "clearly fewer than the baseline. Add 'coverage' to `metrics` to judge that too."
        )
