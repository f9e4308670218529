"""Which parts a report has, and their assembly into the page."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

import altair as alt
import jinja2
import vl_convert

from polars_clfeval._charts.saving import TOUCH_SCRIPT
from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._metrics.base import AVERAGES, Average, Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._progress import Progress
from polars_clfeval._read.columns import Column
from polars_clfeval._read.rows import Request
from polars_clfeval._report import DEFAULT_TITLE, Report, groups
from polars_clfeval._report.audit.groups import LEAST_CASES, Audit, rates_alone, title_of
from polars_clfeval._report.audit.labels import SELECTION, PartlyLabelled
from polars_clfeval._report.audit.words import audit_facts
from polars_clfeval._report.findings import by_importance
from polars_clfeval._report.groups import Groups
from polars_clfeval._report.layout import Block, has_long_word, split_at_names
from polars_clfeval._report.sections.classes import classes
from polars_clfeval._report.sections.explorer import explorer
from polars_clfeval._report.sections.headline import facts, headline
from polars_clfeval._report.sections.probabilities import calibration
from polars_clfeval._report.sections.segments import segments, slices
from polars_clfeval._report.sections.winner import winner
from polars_clfeval._report.study import Study
from polars_clfeval._report.subject import GROUP, Subject
from polars_clfeval._report.time.periods import periods
from polars_clfeval._report.truth import supports
from polars_clfeval._stats.compare.same_cases import same_cases
from polars_clfeval._stats.intervals.estimates import IntervalOptions

MAX_MODELS = 8
# Each gives its section of the page, or None where it does not apply.
STEPS = (headline, winner, periods, classes, explorer, calibration, segments, slices)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("polars_clfeval", "_report/assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["split_at_names"] = split_at_names
_TEMPLATES.tests["with_long_word"] = has_long_word
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def build(
    request: Request,
    title: str,
    metrics: Any,
    average: Average,
    features: list[Column],
    across: list[Column],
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
    if across or not request.has_truth:
        title = "Fairness audit" if across and title == DEFAULT_TITLE else title
        subject = Subject.read(_audited(request, features, across), across, average, options)
        said, sections = _audit(subject, metrics, across)
    else:
        study = Study.from_subject(Subject.read(request, features, average, options), metrics)
        if study.truth.n and study.segments:
            request.source.warn_once("same cases", _same_cases_in_segments(study))
        steps = progress.each("Writing the report", STEPS if study.truth.n else STEPS[:1])
        sections = list(filter(None, (step(study) for step in steps)))
        said = list(facts(study))
    html = _TEMPLATES.get_template("page.html").render(
        title=title,
        facts=" ".join(said),
        findings=by_importance([finding for each in sections for finding in each.all_findings]),
        sections=sections,
        level=f"{100 * level:g}%",
        small={"rows": groups.SMALL_ROWS, "cases": groups.SMALL_CLASS, "rate": LEAST_CASES},
        vega=vega_bundle(),
        touch=TOUCH_SCRIPT,
        unique=partial(_unique_id, Counter()),
    )
    return Report(str(title), html)


def _unique_id(used: Counter[str], name: str) -> str:
    used[name] += 1
    return name if used[name] == 1 else f"{name}-{used[name]}"


def _audited(request: Request, features: list[Column], across: list[Column]) -> Request:
    if features:
        raise DataError(
            "`features` is for finding where a model goes wrong, which needs true labels and is "
            "no part of an audit. Ask for a report without `across`, or name groups in `across`."
        )
    return replace(request, sampled_by=across)


def _audit(
    subject: Subject, metrics: list[Metric] | None, across: list[Column]
) -> tuple[list[str], list[Block]]:
    """Its facts and sections. Without groups there are only the rates of all rows, or of `by`."""
    rates = ["selection_rate", "recall", "fpr", "precision"]
    default = several_metrics(rates if subject.request.has_truth else rates[:1])
    subject = replace(subject, metrics=metrics or default)
    # The mean selection rate of all classes is the same in every group.
    if subject.average == "auto" and SELECTION in [metric.name for metric in subject.metrics]:
        subject = replace(subject, average="binary")
    if not across or subject.rows.is_empty():
        return list(audit_facts(subject, "")), [rates_alone(subject)]
    if not (partly := PartlyLabelled.from_subject(subject)):
        sections = list(Audit.from_subject(subject, across).sections())
        return list(audit_facts(subject, title_of(across))), [*sections, Block("method")]
    sections = [
        section
        for part, whose in partly.parts()
        for section in Audit.from_subject(part, across).sections(whose)
    ]
    everyone = replace(partly.everyone, metrics=subject.metrics)
    said = audit_facts(everyone, title_of(across), partly.fact())
    return list(said), [*sections, Block("method", findings=partly.findings())]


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
