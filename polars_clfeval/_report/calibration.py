"""Whether the probabilities hold."""

from contextlib import suppress

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._report.evidence import surely_differs
from polars_clfeval._report.layout import (
    Block,
    chart_of,
    listed,
    percent,
    strong,
)
from polars_clfeval._report.study import Study

TOLERABLE = 1.25


def calibration(study: Study) -> Block | None:
    scored, subject = study.scored, study.subject
    if scored is None:
        return None
    curves = {}
    for model in filter(scored.looks_like_probabilities, subject.models):
        with suppress(DataError):  # The rough curve may have skipped a score above 1.
            curves[model] = scored.each_class("calibration_curve", model)
    if not curves:
        return None
    notes = scored.left_out
    if others := [model for model in subject.models if model not in curves]:
        notes.append(f"The scores of {listed(others, most=8)} are not probabilities.")
    leader_first = sorted(curves, key=lambda model: model != study.leader)
    findings = [_finding(study, model, curves[model]) for model in leader_first]
    drawn = study.truth.with_names(pl.concat(curves.values()), "label")
    drawn = drawn if len(subject.models) > 1 else drawn.drop("model")
    fits_one = len(subject.models) == 1 and len(scored.labels) <= 4
    charts = list(map(chart_of, [drawn] if fits_one else drawn.partition_by("label")))
    return Block("calibration", [], charts, " ".join(findings), notes)


def _finding(study: Study, model: str, bins: pl.DataFrame) -> str:
    whose = "The probabilities" + f" of {strong(model)}" * (len(study.subject.models) > 1)
    predicted, observed = pl.col("predicted"), pl.col("observed")
    gap, rarer = (observed - predicted).abs(), pl.min_horizontal(predicted, 1 - predicted)
    is_sure = surely_differs(observed, predicted, len(bins), study.subject.level)
    off = bins.filter(gap > (TOLERABLE - 1) * rarer, is_sure).sort(gap, descending=True)
    if off.is_empty():
        return f"{whose} show no sure fault."
    said, seen = map(percent, off.select(predicted, observed).row(0))
    return f"{whose} are off in places: where they say {said}, {seen} are positive."
