"""Each curve's axes and reference lines."""

from dataclasses import replace

import altair as alt
import polars as pl

from polars_clfeval._charts.axes import UNIT, Axis, extent
from polars_clfeval._charts.levels import level_of_wilson
from polars_clfeval._charts.lines import Lines, each_series
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import GUIDE, Chart, guide_line, number, printed, words
from polars_clfeval._schemas import BOUNDS, COUNTS

DET_RATES = [0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95]
FEW_POINTS = 25


def roc(result: Result) -> Chart:
    x, y = ("fpr", "False positive rate"), ("tpr", "True positive rate")
    lines = _rate_lines(result, "ROC curve", x, y)
    lines = replace(lines, guides=[guide_line(UNIT, UNIT)], traits=_area(result, "roc_auc", "AUC"))
    return lines.draw(_explained(result, "Dashed: chance"))


def det(result: Result) -> Chart:
    """Both error rates on the normal quantile scale, where normal scores give straight lines."""
    from scipy.special import ndtri

    values = ndtri(DET_RATES).tolist()
    ticks = {"values": values, "labelExpr": "format(cumulativeNormal(datum.value), '.3~%')"}
    fpr, fnr = result.numbers("fpr"), 1 - result.numbers("tpr")
    points = points_of(result).with_columns(
        fpr=fpr, fnr=fnr, x=ndtri(fpr.to_numpy()), y=ndtri(fnr.to_numpy())
    )
    if "low" in points.columns:
        missed = {"low": 1 - points["high"], "high": 1 - points["low"]}
        points = points.with_columns(
            **{n: ndtri(v.to_numpy()).clip(-9, 9) for n, v in missed.items()}
        )
    low, high = values[0] - 0.2, values[-1] + 0.2
    return Lines(
        "DET curve",
        Axis.over("False positive rate", (low, high), ticks=ticks),
        Axis.over("False negative rate", (low, high), ticks=ticks),
        points,
        tooltips_of(points.drop(BOUNDS, strict=False), number("fpr"), number("fnr")),
        _area(result, "roc_auc", "AUC"),
        guides=[guide_line((low, high), (-low, -high))],
    ).draw(_explained(result, "Dashed: chance", "Rates of 0 and 1 lie off these scales"))


def precision_recall(result: Result) -> Chart:
    x, y = ("recall", "Recall"), ("precision", "Precision")
    lines = _rate_lines(result, "Precision-recall curve", x, y)
    # The first step needs a start at recall 0, where precision is undefined.
    series = pl.lit(pl.Series(result.order(result.varying(["threshold"])[1])))
    heights = pl.col("y", *(name for name in BOUNDS if name in lines.points.columns))
    filled = heights.backward_fill().over(series, order_by=[-pl.col("threshold"), "x"])
    points = lines.points.with_columns(filled, precision="y")
    tp, fp, fn, tn = map(result.numbers, COUNTS)
    prevalence = (tp + fn) / (tp + fp + fn + tn)
    has_prevalence = prevalence.is_not_null().any()
    chance = "Dashed: prevalence, the precision of chance" if has_prevalence else ""
    return replace(
        lines,
        points=points,
        tooltips=tooltips_of(points, number("x", "recall"), number("precision")),
        traits=_area(result, "average_precision", "AP") | {"prevalence": prevalence},
        own_guides=[each_series().mark_rule(**GUIDE).encode(y="prevalence:Q")],
        interpolate="step-before",
    ).draw(_explained(result, chance))


def gain(result: Result) -> Chart:
    x, y = ("selection_rate", "Share of rows selected"), ("gain", "Share of positives found")
    lines = replace(_rate_lines(result, "Gain curve", x, y), guides=[guide_line(UNIT, UNIT)])
    return lines.draw(result.noted("Dashed: chance"))


def lift(result: Result) -> Chart:
    x = ("selection_rate", "Share of rows selected")
    lines = _rate_lines(result, "Lift curve", x, ("lift", ""))
    y = Axis.over("Lift over chance", (0, max(extent(lines.points["y"])[1], 1) * 1.03))
    return replace(lines, y=y, guides=[guide_line(UNIT, (1, 1))]).draw(
        result.noted("Dashed: chance")
    )


def coverage(result: Result) -> Chart:
    x = ("coverage", "Share of rows answered, the most confident first")
    lines = _rate_lines(result, "Accuracy against coverage", x, ("accuracy", ""))
    least = min(extent(lines.points["y"])[0], 0.99)
    y = Axis.over("Accuracy of the answers", (max(least - (1 - least) / 10, 0), 1))
    # A curve of few points may have no line to show.
    points = lines.points.with_columns(is_marked=len(lines.points) <= FEW_POINTS)
    lines = replace(lines, y=y, points=points, traits=_area(result, "aurc", "AURC"))
    return lines.draw(result.noted("AURC: the mean error along the curve; less is better"))


def decision(result: Result) -> Chart:
    benefit, treat_all = result.numbers("net_benefit"), result.numbers("treat_all")
    points = points_of(result).with_columns(x="threshold", y=benefit, treat_all=treat_all)
    top = max(extent(benefit, treat_all)[1], 0) or 0.01
    # Under rare events, most thresholds are too high for any model to be of use.
    first, last = extent(points["x"])
    useful = points.filter(pl.col("y") > top / 20)["x"]
    end = extent(useful)[1] * 1.25 if useful.n_unique() > 3 else last
    if len(harmful := points.filter(pl.col("y") < -top / 20)):
        least, most = extent(harmful["x"])
        result = result.noted(
            f"Between {least:.2g} and {most:.2g} the net benefit goes below zero: there, acting "
            "on a model does more harm than treating none"
        )
    elif end < last:
        result = result.noted(f"Above {end:.2g}, next to no benefit is left")
    # The harm must be in view.
    end = last if len(harmful) else end
    bottom = max(min(extent(benefit)[0] * 1.05, -top / 5), -top)
    x = (0 if first < end / 5 else first, min(end, last))
    everyone = alt.Chart().mark_line(**GUIDE)
    return Lines(
        "Decision curve",
        Axis.over("Risk threshold", x),
        Axis.over(
            "Net benefit", (bottom, max(top, extent(benefit, result.numbers("high"))[1]) * 1.05)
        ),
        points,
        tooltips_of(points, number("y", "net_benefit"), number("treat_all")),
        guides=[guide_line((-1, 2), (0, 0), strokeDash=[1, 0])],
        own_guides=[everyone.encode(x="x:Q", y="treat_all:Q", detail="series:N")],
    ).draw(_explained(result, "Dashed: treat all", "Level at zero: treat none"))


def _rate_lines(result: Result, title: str, x: tuple[str, str], y: tuple[str, str]) -> Lines:
    """Each axis is a column and its title."""
    points = points_of(result).with_columns(x=result.numbers(x[0]), y=result.numbers(y[0]))
    tooltips = tooltips_of(points, number("x", x[0]), number("y", y[0]))
    return Lines(title, Axis.over(x[1], UNIT), Axis.over(y[1], UNIT), points, tooltips)


def points_of(result: Result) -> pl.DataFrame:
    known = [name for name in (*COUNTS, *BOUNDS) if result.has(name)]
    return pl.DataFrame([result.numbers(name) for name in ("threshold", *known)])


def tooltips_of(points: pl.DataFrame, *own: alt.Tooltip) -> list[alt.Tooltip]:
    bounds = [number(name) for name in BOUNDS if name in points.columns]
    counts = [number(name, spec=",") for name in COUNTS if name in points.columns]
    threshold = [words("threshold")] if points["threshold"].is_not_null().any() else []
    return [*threshold, *own, *bounds, *counts]


def _area(result: Result, column: str, name: str) -> dict[str, pl.Series]:
    if column not in result.frame.columns:
        return {}
    areas = result.numbers(column)
    texts = {area: f"{name} {printed(area)}" for area in areas.unique()}
    return {"remark": areas.replace_strict(texts, return_dtype=pl.String).cast(pl.String)}


def _explained(result: Result, *keys: str) -> Result:
    """With one note on what the lines that are no series mean."""
    if "threshold" in result.frame.columns and len(result.frame) and not result.has("threshold"):
        result = result.noted("The macro average over the classes")
    band = f"Band: the {_band_level(result)}interval at each threshold" if result.has("low") else ""
    return result.noted(". ".join(filter(None, [*keys, band])))


def _band_level(result: Result) -> str:
    tp, fp, fn, _ = map(result.numbers, COUNTS)
    trials = tp + (fn if result.has("tpr") else fp)
    return level_of_wilson(tp / trials, result.numbers("low"), trials)
