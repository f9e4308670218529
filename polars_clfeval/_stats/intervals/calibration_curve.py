"""The table of `calibration_curve`: the prevalence of each bin, with its bounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polars_clfeval import _schemas as schemas
from polars_clfeval._arrays.bins import bin_scores, check_bins, isotonic
from polars_clfeval._arrays.sample import Sample
from polars_clfeval._errors import check_choice
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.count_formulas import PREVALENCE
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.intervals.estimates import IntervalOptions, estimate
from polars_clfeval._stats.results import Part, computed_result


def calibration_curve(rows: Rows, bins: int, strategy: Any, level: float) -> Frame:
    check_choice("strategy", strategy, ("quantile", "uniform", "isotonic"))
    is_isotonic = strategy == "isotonic"
    check_bins(bins, "quantile" if is_isotonic else strategy)
    options = IntervalOptions(level)

    def compute(sample: Sample) -> Iterator[Part]:
        for answers in sample.models:
            obs = answers.obs.as_probabilities()
            if not len(obs):
                continue
            for label in obs.curve_classes():
                found = (
                    isotonic(obs, label) if is_isotonic else bin_scores(obs, label, bins, strategy)
                )
                binned = obs.grouped(found.of_rows, len(found.low))
                segment = found.segments.numbers()
                observed = estimate(PREVALENCE, binned, Scope("binary", np.array([label])), options)
                columns = {
                    **{name: sizes[segment] for name, sizes in answers.sizes().items()},
                    "label": obs.classes[label : label + 1],
                    "bin_low": found.low,
                    "bin_high": found.high,
                    "n": binned.unweighted().total(),
                    "predicted": binned.total(obs.scores[label]) / binned.total(),
                    "observed": observed.value,
                    **observed.columns(),
                }
                yield Part(answers.number, segment, columns)

    who = "'calibration_curve'"
    rows = rows.for_curves(who).as_probabilities(who)
    columns = rows.label_field + rows.layout_fields(schemas.CALIBRATION)
    return computed_result(rows, rows.selected(), columns, compute)
