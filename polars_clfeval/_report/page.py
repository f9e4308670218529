"""Which parts a report has, and their assembly into the page."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, cast

import altair as alt
import jinja2
import vl_convert

from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._inference.estimates import IntervalOptions
from polars_clfeval._inputs.request import Request
from polars_clfeval._metrics.base import AVERAGES, Average
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._progress import Progress
from polars_clfeval._report import Report, groups
from polars_clfeval._report.calibration import calibration
from polars_clfeval._report.classes import classes
from polars_clfeval._report.explorer import explorer
from polars_clfeval._report.groups import Groups
from polars_clfeval._report.headline import facts, headline
from polars_clfeval._report.layout import split_at_names
from polars_clfeval._report.periods import periods
from polars_clfeval._report.segments import segments, slices
from polars_clfeval._report.study import Study
from polars_clfeval._report.subject import GROUP, Subject
from polars_clfeval._report.truth import supports
from polars_clfeval._report.winner import winner
from polars_clfeval._sample.same_cases import same_cases

MAX_MODELS = 8
# Each gives its section of the page, or None where it does not apply.
STEPS = (headline, winner, periods, classes, explorer, calibration, segments, slices)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("polars_clfeval", "_report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["split_at_names"] = split_at_names
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def build(
    request: Request,
    title: str,
    metrics: Any,
    average: Average,
    features: Any,
    level: float,
    progress: Progress,
) -> Report:
    if len(request.models) > MAX_MODELS:
        raise DataError(
            f"A report holds at most {MAX_MODELS} models, not {len(request.models)}. "
            "Shortlist them with `metrics` or `compare` first."
        )
    check_choice("average", average, AVERAGES)
    # A slow step shows a bar of its own, but a quick one is not forced to.
    options = IntervalOptions(
        level, progress=Progress(False if progress.is_shown is False else None)
    )
    if metrics is not None:
        metrics = several_metrics(metrics)
        Evaluation.parse(request, metrics, average)  # To refuse them before any row is read.
    subject = Subject.read(request, request.source.keys(features, "features"), average, options)
    study = Study.from_subject(subject, metrics)
    if study.truth.n and study.segments:
        request.source.warn_once("same cases", _same_cases_in_segments(study))
    steps = STEPS if study.truth.n else STEPS[:1]
    sections = [step(study) for step in progress.each("Writing the report", steps)]
    html = _TEMPLATES.get_template("page.html").render(
        title=title,
        facts=" ".join(facts(study)),
        sections=list(filter(None, sections)),
        level=f"{100 * study.subject.level:g}%",
        small={"rows": groups.SMALL_ROWS, "cases": groups.SMALL_CLASS},
        vega=vega_bundle(),
    )
    return Report(str(title), html)


def _same_cases_in_segments(study: Study) -> Iterator[str]:
    subject = study.subject
    request = replace(subject.pooled, source=subject.request.source.holding(subject.rows))
    classes = supports(subject, cast(Groups, study.segments).codes)
    totals = classes["support"].to_numpy().reshape(classes[GROUP].n_unique(), -1)
    return same_cases(request, request.by, [], totals)


@cache
def vega_bundle() -> str:
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", version)
