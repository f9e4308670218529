"""The table of `calibration_curve`: the prevalence of each bin, with its bounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polars_clfeval._engine import plan
from polars_clfeval._errors import check_choice
from polars_clfeval._inference.estimates import Certainty, estimate
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.sample import Sample
from polars_clfeval._kernels.bins import bin_scores, check_bins
from polars_clfeval._kernels.isotonic import isotonic
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.count_formulas import PREVALENCE
from polars_clfeval._results import schemas
from polars_clfeval._results.assembly import Part, sizes
from polars_clfeval._results.schemas import fields_of, label_field


def calibration_curve(request: Request, bins: int, strategy: Any, level: float) -> Frame:
    check_choice("strategy", strategy, ("quantile", "uniform", "isotonic"))
    is_isotonic = strategy == "isotonic"
    check_bins(bins, "quantile" if is_isotonic else strategy)
    certainty = Certainty(level)

    def compute(sample: Sample) -> Iterator[Part]:
        for model, own, obs in sample.apart():
            obs = obs.as_probabilities()
            for label in obs.curve_classes() if len(obs) else []:
                found = (
                    isotonic(obs, label) if is_isotonic else bin_scores(obs, label, bins, strategy)
                )
                binned, segment = (
                    obs.grouped(found.of_rows, len(found.low)),
                    found.segments.numbers(),
                )
                observed = estimate(
                    PREVALENCE, binned, Scope("binary", np.array([label])), certainty
                )
                columns = sizes(own, segment) | {
                    "label": obs.classes[label : label + 1],
                    "bin_low": found.low,
                    "bin_high": found.high,
                    "n": binned.unweighted().total(),
                    "predicted": binned.total(obs.scores[label]) / binned.total(),
                    "observed": observed.value,
                    **observed.columns(),
                }
                yield Part(model, segment, columns)

    columns = label_field(request) + fields_of(request, schemas.CALIBRATION)
    return plan.evaluate(request.using({"probabilities": ["calibration_curve"]}), columns, compute)
