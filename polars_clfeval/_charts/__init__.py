"""Charts of result frames. Importing this loads Altair."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._charts import (
    calibration,
    curves,
    explorer,
    fit,
    matrix,
    monitoring,
    sweep,
    values,
)
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.result import NOT_TEXT, Result
from polars_clfeval._charts.style import inert
from polars_clfeval._errors import DataError, check_choice, check_whole, listing
from polars_clfeval._read.columns import Source
from polars_clfeval._schemas import ResultColumns
from polars_clfeval._stats.compare.verdicts import margins_by_name
from polars_clfeval._tables import user_names
from polars_clfeval._tables.settings import Settings

__all__ = ["Chart", "plot"]


class Kind(NamedTuple):
    draw: Callable[[Result], Chart]
    layout: ResultColumns
    # The columns without which it cannot be drawn.
    needs: str


_KINDS = {
    "roc": Kind(curves.roc, schemas.ROC, "fpr tpr"),
    "det": Kind(curves.det, schemas.ROC, "fpr tpr"),
    "pr": Kind(curves.precision_recall, schemas.PR, "threshold recall precision"),
    "gain": Kind(curves.gain, schemas.GAIN, "selection_rate gain"),
    "lift": Kind(curves.lift, schemas.GAIN, "selection_rate lift"),
    "decision": Kind(curves.decision, schemas.DECISION, "threshold net_benefit treat_all"),
    "coverage": Kind(curves.coverage, schemas.COVERAGE, "threshold coverage accuracy"),
    "calibration": Kind(calibration.reliability, schemas.CALIBRATION, "predicted observed"),
    "confusion_matrix": Kind(matrix.heat_map, schemas.NORMALISED_MATRIX, "truth pred count"),
    "losing_slices": Kind(
        values.slices, schemas.LOSING_SLICES, "slice baseline baseline_value difference"
    ),
    "slices": Kind(values.slices, schemas.SLICES, "slice value rest difference"),
    "compare": Kind(values.differences, schemas.COMPARE, "baseline metric difference"),
    "ratio": Kind(values.ratios, schemas.COMPARE_RATIO, "baseline metric ratio"),
    "drift": Kind(monitoring.drift, schemas.DRIFT, "baseline column psi verdict"),
    "change": Kind(
        monitoring.change, (*schemas.CHANGE, "metric"), "baseline feature condition mix performance"
    ),
    "estimate": Kind(monitoring.estimate, schemas.ESTIMATE, "metric n value low high"),
    "intervals": Kind(values.intervals, schemas.INTERVALS, "metric value"),
    "fit": Kind(fit.candidates, schemas.FIT, "metric train held_out best"),
    "selection": Kind(values.selection, schemas.SELECTION, "metric train held_out test"),
    "confusion": Kind(values.metrics, schemas.CONFUSION, "tp support"),
    "sweep": Kind(sweep.by_threshold, schemas.SWEEP, "threshold"),
    "explorer": Kind(explorer.explorer, schemas.ROC + schemas.PR, "threshold tp fp fn tn"),
    "metrics": Kind(values.metrics, schemas.AVERAGES + schemas.CONFUSION, ""),
}
# Columns that some results of a kind have. Under another dtype they are a user's own.
_OPTIONAL = {"low", "high", "coverage", "realised", "next_score"}


def plot(
    frame: pl.DataFrame,
    kind: str | None = None,
    color: Any = None,
    facet: Any = None,
    margin: Any = None,
    realised: Any = None,
    title: str | None = None,
    width: int | None = None,
    height: int | None = None,
) -> Chart:
    check_choice("kind", kind, [*_KINDS, None])
    for name, size in (("width", width), ("height", height)):
        if size is not None:
            check_whole(name, size, 1)
    _refuse_others(frame)
    given, frame = Source(frame), user_names.marked(frame)
    name_of = dict(zip(given.schema, frame.columns, strict=True))
    color, facet = (
        None if keys is None else [name_of.get(c.name, c.name) for c in given.keys(keys, argument)]
        for argument, keys in (("color", color), ("facet", facet))
    )
    kind = kind or _kind_of(frame)
    settings = Settings.of(frame)
    draw, layout, needs = _KINDS[kind]
    if lacking := [name for name in needs.split() if name not in frame.columns]:
        raise DataError(f"kind={kind!r} needs the columns {listing(lacking)}.")
    floats = {name for name in _OPTIONAL if frame.schema.get(name) == pl.Float64}
    own = schemas.names_in(layout) - _OPTIONAL | floats | {*needs.split(), *settings.columns}
    own |= {"pooled_from"} | ({*schemas.SPREAD} if "area_sd" in frame.columns else set())
    result = Result.from_frame(
        frame,
        own,
        color=color,
        facet=facet,
        margins=settings.margins if margin is None else _margins(frame, margin, kind == "ratio"),
        level=settings.level,
        width=width and int(width),
        height=height and int(height),
    )
    if realised is not None:
        if kind != "estimate" or not isinstance(realised, pl.DataFrame | pl.LazyFrame):
            raise DataError(
                "`realised` is a result of `metrics` or `intervals`, to draw on one of `estimate`."
            )
        result = monitoring.with_realised(result, user_names.marked(realised.lazy().collect()))
    chart = draw(result)
    if title is not None:
        titled = chart.vconcat[0] if chart.title is alt.Undefined else chart
        titled.title.text = chart.description = inert(str(title))
    return chart


def _margins(frame: pl.DataFrame, margin: Any, is_ratio: bool) -> dict[str, float]:
    metrics = frame["metric"].cast(pl.String).unique().to_list() if "metric" in frame else []
    # A filter may have left out some of the metrics that have a margin.
    named = [getattr(key, "name", key) for key in margin] if isinstance(margin, Mapping) else []
    return margins_by_name(margin, metrics + named, is_ratio)


def _refuse_others(frame: pl.DataFrame) -> None:
    if {"clf_pred", "clf_margin"} <= {*frame.columns}:
        raise DataError(
            "`find_errors` gives rows to read, and has no chart. To see which classes are "
            "confused, plot `confusion_matrix`."
        )
    if "count" not in frame.columns and not any(dtype.is_float() for dtype in frame.dtypes):
        raise DataError(
            f"`plot` draws the result of a `.clf` method, and this frame holds no rates. {NOT_TEXT}"
        )


def _is_series(frame: pl.DataFrame) -> bool:
    """Whether it is what `group_by_dynamic` gives: keys, a time, and metrics under any name."""
    keys = frame[:, : [dtype.is_float() for dtype in [*frame.dtypes, pl.Float64()]].index(True)]
    return any(dtype.is_temporal() for dtype in keys.dtypes) and keys.is_unique().all()


def _kind_of(frame: pl.DataFrame) -> str:
    """The first kind that has its columns, where a few need more to be told from their likes."""
    columns = {*frame.columns}
    is_table = bool(columns & {"average", "classes_skipped", "support"})
    has_metric = bool(columns & {"tp", "n"}) or any(
        metric_title(name) != name for name in columns - {"threshold", "coverage"}
    )
    is_plausible = {
        "pr": not is_table and ("average_precision" in columns or not columns & {"tp", "f1"}),
        "coverage": not is_table and "tp" not in columns,
        "estimate": not columns & {"se", "ci_method"},
        "explorer": False,
        "sweep": not is_table and has_metric,
        "metrics": is_table or has_metric or _is_series(frame),
    }
    for name, kind in _KINDS.items():
        if columns >= {*kind.needs.split()} and is_plausible.get(name, True):
            return name
    raise DataError(
        f"`plot` draws the result of a `.clf` method, and {listing(sorted(columns))} are not "
        "enough of one's columns. Plot a whole result, as in df.clf.roc('y', 'p').clf.plot()."
    )
