"""Which parts a report has, and their assembly into the page."""

from collections.abc import Callable
from functools import cache
from typing import Any

import altair as alt
import jinja2
import vl_convert

from polars_clfeval._errors import DataError, check_choice
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._report import Report, sections
from polars_clfeval._report.explorer import Scored, explorer
from polars_clfeval._report.subject import Subject

MAX_MODELS = 8

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("polars_clfeval", "_report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def build(
    request: Request,
    arguments: dict[str, Any],
    title: str,
    features: Any,
    namespace: Callable[[Frame], Any],
) -> Report:
    if len(request.models) > MAX_MODELS:
        raise DataError(
            f"A report holds at most {MAX_MODELS} models, not {len(request.models)}. "
            "Shortlist them with `metrics` or `compare` first."
        )
    check_choice("average", arguments["average"], ("auto", "binary", "macro", "micro", "weighted"))
    evaluation = Evaluation.of(request, arguments["metrics"], arguments["average"])
    options = arguments | {"metrics": evaluation.metrics}
    subject = Subject.of(request, request.source.keys(features, "features"), options, namespace)
    bounded = subject.call("intervals")
    n = bounded["n"][0]
    before: list[sections.Section | None] = [sections.headline(subject, bounded)]
    after: list[sections.Section | None] = []
    explored = None
    if n:
        scored = Scored.of(subject) if request.scores else None
        before.append(sections.winner(subject, evaluation, bounded))
        explored = explorer(subject, scored) if scored else None
        if scored and scored.are_probabilities:
            after.append(sections.calibration(subject, scored))
        if _predicts(request, scored):
            after.append(sections.classes(subject))
        if request.by:
            after.append(sections.segments(subject))
        if features is not None:
            after.append(sections.slices(subject, evaluation))
    html = _TEMPLATES.get_template("page.html").render(
        title=title,
        request=request,
        n=n,
        n_dropped=subject.n_dropped,
        level=f"{100 * arguments['level']:g}%",
        cut=_cut(request),
        average=_average(subject),
        before=list(filter(None, before)),
        explorer=explored,
        after=list(filter(None, after)),
        small=sections.SMALL_SEGMENT,
        vega=_vega(),
    )
    return Report(str(title), html)


def _predicts(request: Request, scored: Scored | None) -> bool:
    """Whether rows have predicted classes without a guess at the threshold."""
    if request.has_pred or request.threshold is not None:
        return True
    return not any(s.is_single for s in request.scores) or bool(scored and scored.are_probabilities)


@cache
def _vega() -> str:
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", version)


def _average(subject: Subject) -> str:
    """The average that "auto" comes to, from a metric that needs no sort."""
    always: dict[str, Any] = {} if _predicts(subject.request, None) else {"threshold": 0.0}
    return str(subject.call("metrics", metrics="prevalence", **always)["average"][0])


def _cut(request: Request) -> str:
    if request.has_pred:
        return "the predicted labels"
    if request.threshold is None:
        return "a threshold of 0.5" if request.scores[0].is_single else "each row's highest score"
    is_number = isinstance(request.threshold, float)
    return f"a threshold of {request.threshold}" if is_number else "the thresholds given"
