"""Each curve's axes and reference lines."""

from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval._charts import dots
from polars_clfeval._charts.lines import COUNTS, Lines, each_series
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import GUIDE, Chart, axis, guide_line, guide_rule, number, words

UNIT, TICKS = (0.0, 1.0), {"tickCount": 5}
DET_RATES = [0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95]


def roc(result: Result) -> Chart:
    lines = _of_rates(
        result, "ROC curve", ("fpr", "False positive rate"), ("tpr", "True positive rate")
    )
    return replace(
        lines, guides=[guide_line(UNIT, UNIT)], area=_area(result, "roc_auc", "AUC")
    ).draw(result)


def det(result: Result) -> Chart:
    """Both error rates on the normal quantile scale, where normal scores give straight lines."""
    from scipy.special import ndtri

    ticks = ndtri(DET_RATES).tolist()
    label = "format(cumulativeNormal(datum.value), '.1~%')"
    fpr, fnr = result.numbers("fpr"), 1 - result.numbers("tpr")
    points = _points(result).with_columns(
        fpr=fpr, fnr=fnr, x=ndtri(fpr.to_numpy()), y=ndtri(fnr.to_numpy())
    )
    domain = (ticks[0] - 0.2, ticks[-1] + 0.2)
    return Lines(
        "DET curve",
        _x("False positive rate", domain, values=ticks, labelExpr=label),
        _y("False negative rate", domain, values=ticks, labelExpr=label),
        points,
        _tooltips(result, number("fpr"), number("fnr")),
        guides=[guide_line(domain, (-domain[0], -domain[1]))],
        area=_area(result, "roc_auc", "AUC"),
        areas_at_left=True,
    ).draw(result.noted("Rates of 0 and 1 lie off these scales"))


def precision_recall(result: Result) -> Chart:
    lines = _of_rates(
        result, "Precision-recall curve", ("recall", "Recall"), ("precision", "Precision")
    )
    # The first step needs a start at recall 0, where precision is undefined.
    points = lines.points.with_columns(
        precision="y", y=pl.col("y").fill_null(_first_precision(result))
    )
    prevalence = "(datum.tp + datum.fn) / (datum.tp + datum.fp + datum.fn + datum.tn)"
    level = each_series().transform_calculate(y=prevalence)
    return replace(
        lines,
        points=points,
        tooltips=_tooltips(result, number("x", "recall"), number("precision")),
        own_guides=[level.mark_rule(**GUIDE).encode(y="y:Q")],
        area=("average_precision", "AP"),
        areas_at_left=True,
        interpolate="step-before",
    ).draw(result.noted("Dashed: prevalence, the precision of chance"))


def _first_precision(result: Result) -> pl.Series:
    series = result.order(result.varying(["threshold"])[1])
    rows = pl.DataFrame({"series": series}).with_columns(
        result.numbers("precision"), result.numbers("threshold")
    )
    first = pl.col("precision").backward_fill().over("series", order_by=-pl.col("threshold"))
    return rows.select(first).to_series()


def gain(result: Result) -> Chart:
    x, y = ("selection_rate", "Share of rows selected"), ("gain", "Share of positives found")
    return replace(_of_rates(result, "Gain curve", x, y), guides=[guide_line(UNIT, UNIT)]).draw(
        result
    )


def lift(result: Result) -> Chart:
    lines = _of_rates(
        result, "Lift curve", ("selection_rate", "Share of rows selected"), ("lift", "")
    )
    return replace(lines, y=_y("Lift over chance"), guides=[guide_rule("y", "y", 1)]).draw(result)


def decision(result: Result) -> Chart:
    benefit, treat_all = result.numbers("net_benefit"), result.numbers("treat_all")
    points = _points(result).with_columns(x="threshold", y=benefit, treat_all=treat_all)
    top = points.select(pl.max_horizontal("y", "treat_all", 0.01).max()).item() or 1
    everyone = alt.Chart().mark_line(**GUIDE)
    return Lines(
        "Decision curve",
        _x("Risk threshold", UNIT),
        _y("Net benefit", (-top / 5, top * 1.05)),
        points,
        _tooltips(result, number("y", "net_benefit"), number("treat_all")),
        guides=[guide_rule("y", "y", 0, strokeDash=[1, 0])],
        own_guides=[everyone.encode(x="x:Q", y="treat_all:Q", detail="series:N")],
    ).draw(result.noted("Dashed: treat all. Level at zero: treat none"))


def calibration(result: Result) -> Chart:
    points = pl.DataFrame([result.numbers(name) for name in ("n", "low", "high")])
    points = points.with_columns(x=result.numbers("predicted"), y=result.numbers("observed"))
    # The bins of a rare class would be one blot in a corner of the unit square.
    top = points.select(pl.max_horizontal("x", "y", "high").max()).item() or 1
    domain = UNIT if top > 0.5 else (0, top * 1.1)
    tooltips = [number("x", "predicted"), number("y", "observed"), number("low"), number("high")]
    return Lines(
        "Calibration",
        _x("Mean predicted probability", domain),
        _y("Observed rate", domain),
        points,
        [*tooltips, number("n", spec=",")],
        guides=[guide_line(UNIT, UNIT)],
        shows_points=True,
    ).draw(result)


def sweep(result: Result) -> Chart:
    names = result.metric_names()
    result = result.without(names)
    if result.distinct(result.varying(["threshold"])[1]) == len(result.frame):
        return dots.operating_points(result, names)
    key = "metric" if "metric" not in result.frame.columns else "metric "
    frame = pl.concat(result.frame.with_columns(pl.lit(name).alias(key)) for name in names)
    values = pl.concat(result.numbers(name) for name in names)
    long = replace(result, frame=frame, keys=[*result.keys, key])
    # Rates can share an axis; a cost needs its own.
    shares_axis = not (values.abs() > 1).any()
    if not shares_axis and len(names) > 1 and result.facet is None:
        long = replace(long, facet=[key])
    return Lines(
        "Metrics by threshold",
        _x("Threshold"),
        _y(names[0] if len(names) == 1 else "Value"),
        _points(long).with_columns(x="threshold", y=values),
        _tooltips(result, number("y", "value")),
        independent="" if shares_axis else "y",
    ).draw(long, color=[key] if shares_axis and len(names) > 1 else None)


def _of_rates(result: Result, title: str, x: tuple[str, str], y: tuple[str, str]) -> Lines:
    """Each axis is a column and its title."""
    points = _points(result).with_columns(x=result.numbers(x[0]), y=result.numbers(y[0]))
    tooltips = _tooltips(result, number("x", x[0]), number("y", y[0]))
    return Lines(title, _x(x[1], UNIT), _y(y[1], UNIT), points, tooltips)


def _points(result: Result) -> pl.DataFrame:
    counts = [name for name in COUNTS if name in result.frame.columns]
    return pl.DataFrame([result.numbers(name) for name in ("threshold", *counts)])


def _tooltips(result: Result, *own: alt.Tooltip) -> list[alt.Tooltip]:
    counts = [number(name, spec=",") for name in COUNTS if name in result.frame.columns]
    return [words("threshold"), *own, *counts]


def _area(result: Result, column: str, name: str) -> tuple[str, str] | None:
    return (column, name) if column in result.frame.columns else None


def _scale(domain: tuple[float, float] | None, zero: bool) -> alt.Scale:
    """A little room, so that a curve along an edge is not cut in half."""
    if domain is None:
        return alt.Scale(zero=zero)
    room = (domain[1] - domain[0]) / 100
    return alt.Scale(domain=[domain[0] - room, domain[1] + room], nice=False, zero=False)


def _x(title: str, domain: tuple[float, float] | None = None, **more: Any) -> alt.X:
    return alt.X("x:Q", scale=_scale(domain, zero=False), axis=axis(title, **(more or TICKS)))


def _y(title: str, domain: tuple[float, float] | None = None, **more: Any) -> alt.Y:
    return alt.Y("y:Q", scale=_scale(domain, zero=True), axis=axis(title, **(more or TICKS)))
