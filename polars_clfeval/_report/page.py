"""Which parts a report has, and their assembly into the page."""

from collections.abc import Callable
from functools import cache
from typing import Any

import altair as alt
import jinja2
import vl_convert

from polars_clfeval._errors import DataError, check_choice, check_number
from polars_clfeval._inputs.columns import Frame
from polars_clfeval._inputs.request import Request
from polars_clfeval._metrics.base import AVERAGES
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._progress import Progress
from polars_clfeval._report import Report, groups
from polars_clfeval._report.calibration import calibration
from polars_clfeval._report.classes import classes
from polars_clfeval._report.explorer import explorer
from polars_clfeval._report.headline import facts, headline
from polars_clfeval._report.layout import split_at_names
from polars_clfeval._report.periods import periods
from polars_clfeval._report.segments import segments, slices
from polars_clfeval._report.study import Study
from polars_clfeval._report.subject import Subject
from polars_clfeval._report.winner import winner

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
    arguments: dict[str, Any],
    title: str,
    features: Any,
    namespace: Callable[[Frame], Any],
    progress: Progress,
) -> Report:
    if len(request.models) > MAX_MODELS:
        raise DataError(
            f"A report holds at most {MAX_MODELS} models, not {len(request.models)}. "
            "Shortlist them with `metrics` or `compare` first."
        )
    check_choice("average", arguments["average"], AVERAGES)
    check_number("level", arguments["level"], "(0, 1)")
    if arguments["metrics"] is not None:
        metrics = Evaluation.of(request, arguments["metrics"], arguments["average"]).metrics
        arguments = arguments | {"metrics": metrics}
    columns = request.source.keys(features, "features")
    # A slow step shows a bar of its own, but a quick one is not forced to.
    arguments = arguments | {"progress": False if progress.is_shown is False else None}
    study = Study.of(Subject.of(request, columns, arguments, namespace))
    steps = STEPS if study.truth.n else STEPS[:1]
    sections = [step(study) for step in progress.each("Writing the report", steps)]
    html = _TEMPLATES.get_template("page.html").render(
        title=title,
        facts=" ".join(facts(study)),
        sections=list(filter(None, sections)),
        level=f"{100 * study.subject.level:g}%",
        small={"rows": groups.SMALL_ROWS, "cases": groups.SMALL_CLASS},
        vega=_vega(),
    )
    return Report(str(title), html)


@cache
def _vega() -> str:
    version = ".".join(alt.VEGALITE_VERSION.split(".")[:2])
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", version)
