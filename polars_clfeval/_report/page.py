"""Which parts a report has, and their assembly into the page."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import altair as alt
import jinja2
import polars as pl
import vl_convert

from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._metrics.base import AVERAGES, Average, Metric
from polars_clfeval._metrics.evaluation import Evaluation, with_coverage
from polars_clfeval._metrics.registry import several_metrics
from polars_clfeval._read.columns import Column
from polars_clfeval._read.rows import Rows
from polars_clfeval._report import DEFAULT_TITLE, Report, groups
from polars_clfeval._report.audit.groups import Audit, rates_alone, title_of
from polars_clfeval._report.audit.labels import SELECTION, PartlyLabelled
from polars_clfeval._report.audit.words import audit_facts
from polars_clfeval._report.findings import as_frame
from polars_clfeval._report.layout import Block, has_long_word
from polars_clfeval._report.reading import read_study, with_metrics
from polars_clfeval._report.sections.classes import classes
from polars_clfeval._report.sections.explorer import explorer
from polars_clfeval._report.sections.headline import facts, headline
from polars_clfeval._report.sections.probabilities import calibration
from polars_clfeval._report.sections.segments import segments, slices
from polars_clfeval._report.sections.winner import past_left_out, winner
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.periods import periods, watch_of
from polars_clfeval._report.words import percent, split_at_names, without_marks
from polars_clfeval._stats.compare.reference_group import LEAST_CASES, LEAST_SHARE
from polars_clfeval._stats.compare.same_cases import check_distinct_cases
from polars_clfeval._stats.intervals.estimates import IntervalOptions

MAX_MODELS = 8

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
    rows: Rows,
    title: str,
    metrics: Any,
    average: Average,
    over: list[Any] | None,
    features: list[Column],
    across: list[Column],
    options: IntervalOptions,
) -> Report:
    if len(rows.models) > MAX_MODELS:
        raise DataError(
            f"A report holds at most {MAX_MODELS} models, not {len(rows.models)}. "
            "Shortlist them with `metrics` or `compare` first."
        )
    check_choice("average", average, AVERAGES)
    # A slow step shows a bar of its own, but a quick one is not forced to.
    progress = options.progress
    options = replace(options, shows_progress=False if progress.is_shown is False else None)
    if metrics is not None:
        metrics = several_metrics(metrics)
        Evaluation.parse(rows, metrics, average, over)  # To refuse them before any row is read.
    if across or not rows.has_truth:
        title = "Fairness audit" if across and title == DEFAULT_TITLE else title
        study = read_study(_audited(rows, features, across), across, average, over, options)
        check_distinct_cases(study.data, study.rows, across, rows.by)
        said, sections = _audit(study, metrics, across)
    else:
        study = with_metrics(read_study(rows, features, average, over, options), metrics)
        for keys in (study.segment_columns, [study.time] if study.time else []):
            check_distinct_cases(study.data, study.rows, keys, [])
        steps = progress.each("Writing the report", _steps(study))
        said, sections = list(facts(study)), list(filter(None, (step() for step in steps)))
    found = [finding for each in sections for finding in each.all_findings]
    findings = as_frame(found, len(study.models) > 1, study.time.dtype if study.time else pl.Date())
    html = _TEMPLATES.get_template("page.html").render(
        title=title,
        facts=" ".join(said),
        findings=findings.to_dicts(),
        sections=sections,
        level=f"{100 * options.level:g}%",
        small={"rows": groups.SMALL_ROWS, "cases": groups.SMALL_CLASS},
        reference={"cases": LEAST_CASES, "share": percent(LEAST_SHARE)},
        vega=vega_bundle(),
        unique=partial(_unique_id, Counter()),
    )
    return Report(str(title), html, findings.with_columns(without_marks(pl.col("text"))))


def _steps(study: Study) -> list[Callable[[], Block | None]]:
    """Each gives its section of the page, or None where it does not apply."""
    if not study.n:
        return [partial(headline, study, study)]
    watch = watch_of(study)

    def present() -> Study:
        return watch.present if watch else study

    @cache
    def over_time() -> Block | None:
        return periods(watch)

    def without_ended_shifts() -> Study:
        """A shift of the scores can leave every metric as it was, but not their calibration."""
        found = block.all_findings if (block := over_time()) else []
        spans = [(each.start, each.end) for each in found if each.kind == "drift" and each.end]
        return watch.without_the_past(*spans) if watch and spans else present()

    def section_of(
        rows: Callable[[], Study], section: Callable[[Study], Block | None]
    ) -> Block | None:
        block = section(own := rows())
        return block and replace(block, notes=block.notes + past_left_out(study, own))

    return [
        lambda: headline(study, present()),
        lambda: winner(study, present()),
        over_time,
        partial(section_of, present, classes),
        partial(explorer, study),
        partial(section_of, without_ended_shifts, calibration),
        partial(section_of, present, segments),
        partial(section_of, present, slices),
    ]


def _unique_id(used: Counter[str], name: str) -> str:
    used[name] += 1
    return name if used[name] == 1 else f"{name}-{used[name]}"


def _audited(rows: Rows, features: list[Column], across: list[Column]) -> Rows:
    if features:
        raise DataError(
            "`features` is for finding where a model goes wrong, which needs true labels and is "
            "no part of an audit. Ask for a report without `across`, or name groups in `across`."
        )
    return replace(rows, sampled_by=across)


def _audit(
    study: Study, metrics: list[Metric] | None, across: list[Column]
) -> tuple[list[str], list[Block]]:
    """Its facts and sections. Without groups there are only the rates of all rows, or of `by`."""
    rates = ["selection_rate", "recall", "fpr", "precision"]
    default = several_metrics(rates if study.rows.has_truth else rates[:1])
    # A group can be held back by getting no answer, just as by the answer no.
    study = replace(study, metrics=with_coverage(metrics or default, study.rows))
    # The mean selection rate of all classes is the same in every group.
    if study.average == "auto" and SELECTION in [metric.name for metric in study.metrics]:
        study = replace(study, average="binary")
    if not across or study.data.is_empty():
        over_time = periods(watch_of(study)) if len(study.data) else None
        return list(audit_facts(study, "")), [rates_alone(study), *filter(None, [over_time])]
    if not (partly := PartlyLabelled.from_study(study)):
        audit = Audit.from_study(study, across)
        method = Block("method", findings=list(audit.dropped_findings()))
        return list(audit_facts(study, title_of(across))), [*audit.sections(), method]
    sections = [
        section
        for part, whose in partly.parts()
        for section in Audit.from_study(part, across).sections(whose)
    ]
    everyone = replace(partly.everyone, metrics=study.metrics)
    said = audit_facts(everyone, title_of(across), partly.fact())
    dropped = Audit.from_study(everyone, across).dropped_findings()
    return list(said), [*sections, Block("method", findings=[*partly.findings(), *dropped])]


@cache
def vega_bundle() -> str:
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", version)
