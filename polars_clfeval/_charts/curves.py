"""Each curve's axes and reference lines."""

from dataclasses import replace

import altair as alt
import polars as pl

from polars_clfeval._charts.axes import UNIT, Axis, extent
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.layers import (
    DASHED,
    IN_GREY,
    Spec,
    layer,
    moved,
    number,
)
from polars_clfeval._charts.lines import BY_SERIES, Lines
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import printed
from polars_clfeval._charts.thinning import visible_steps
from polars_clfeval._charts.thresholds import with_next_scores
from polars_clfeval._schemas import BOUNDS, COUNTS

DET_RATES = [0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95]
FEW_POINTS = 25


def roc(result: Result) -> Chart:
    result = thinned(result, "fpr", "tpr")
    x, y = ("fpr", "False positive rate"), ("tpr", "True positive rate")
    lines = _rate_lines(result, "ROC curve", x, y, _area(result, "roc_auc", "AUC"))
    return replace(lines, guides=[guide("tpr", "datum.fpr")]).draw(
        _explained(result, "Dashed: chance")
    )


def det(result: Result) -> Chart:
    """Both error rates on the normal quantile scale, where normal scores give straight lines."""
    from scipy.special import ndtri

    rates = result.numbers("fpr"), 1 - result.numbers("tpr")
    result = with_next_scores(result, visible_steps(result, *rates))
    values = ndtri(DET_RATES).tolist()
    ticks = {"values": values, "labelExpr": "format(cumulativeNormal(datum.value), '.3~%')"}
    fpr, fnr = result.numbers("fpr"), 1 - result.numbers("tpr")
    points = pl.DataFrame({"fnr": fnr, "fpr_probit": ndtri(fpr), "fnr_probit": ndtri(fnr)})
    points = points.with_columns(_area(result, "roc_auc", "AUC"))
    if bounds := bounds_of(result, "tpr"):
        high, low = (ndtri(1 - each).clip(-9, 9) for each in bounds)
        points = points.with_columns(low=low, high=high)
    span = values[0] - 0.2, values[-1] + 0.2
    return Lines(
        "DET curve",
        Axis.over("fpr_probit", "False positive rate", span, ticks=ticks),
        Axis.over("fnr_probit", "False negative rate", span, ticks=ticks),
        points,
        [number("fpr"), number("fnr"), *counts_of(result)],
        guides=[guide("fnr_probit", "-datum.fpr_probit")],
        descends=True,
    ).draw(_explained(result, "Dashed: chance", "Rates of 0 and 1 lie off these scales"))


def precision_recall(result: Result) -> Chart:
    result = thinned(result, "recall", "precision")
    x, y = ("recall", "Recall"), ("precision", "Precision")
    lines = _rate_lines(
        result, "Precision-recall curve", x, y, _area(result, "average_precision", "AP")
    )
    # The first step needs a start at recall 0, where precision is undefined.
    series = pl.lit(pl.Series(result.order(result.varying(["threshold"])[1])))
    heights = pl.col("precision", *(name for name in BOUNDS if name in lines.points.columns))
    along = [-pl.lit(result.numbers("threshold")), "recall"]
    points = lines.points.with_columns(heights.backward_fill().over(series, order_by=along))
    lines = replace(lines, points=points, interpolate="step-before")
    if not all(map(result.has, COUNTS)):
        return lines.draw(_explained(result))
    prevalence = "(datum.tp + datum.fn) / (datum.tp + datum.fp + datum.fn + datum.tn)"
    chance = layer({"type": "line", **DASHED}, moved("precision", prevalence), detail=BY_SERIES)
    lines = replace(lines, own_guides=[chance])
    return lines.draw(_explained(result, "Dashed: prevalence, the precision of chance"))


def gain(result: Result) -> Chart:
    result = thinned(result, "selection_rate", "gain")
    x, y = ("selection_rate", "Share of rows selected"), ("gain", "Share of positives found")
    lines = replace(
        _rate_lines(result, "Gain curve", x, y), guides=[guide("gain", "datum.selection_rate")]
    )
    return lines.draw(result.noted("Dashed: chance"))


def lift(result: Result) -> Chart:
    result = thinned(result, "selection_rate", "lift")
    x = ("selection_rate", "Share of rows selected")
    lines = _rate_lines(result, "Lift curve", x, ("lift", ""))
    y = Axis.over("lift", "Lift over chance", (0, max(extent(lines.points["lift"])[1], 1) * 1.03))
    return replace(lines, y=y, guides=[guide("lift", "1")]).draw(result.noted("Dashed: chance"))


def coverage(result: Result) -> Chart:
    result = thinned(result, "coverage", "accuracy")
    x = ("coverage", "Share of rows answered, the most confident first")
    title, area = "Accuracy against coverage", _area(result, "aurc", "AURC")
    lines = _rate_lines(result, title, x, ("accuracy", ""), area)
    least = min(extent(lines.points["accuracy"])[0], 0.99)
    y = Axis.over("accuracy", "Accuracy of the answers", (max(least - (1 - least) / 10, 0), 1))
    if len(lines.points) <= FEW_POINTS:  # There may be no line to show.
        lines = replace(lines, points=lines.points.with_columns(_is_marked=True))
    return replace(lines, y=y).draw(
        result.noted("AURC: the mean error along the curve; less is better")
    )


def decision(result: Result) -> Chart:
    threshold, benefit = result.numbers("threshold"), result.numbers("net_benefit")
    top = max(extent(benefit, result.numbers("treat_all"))[1], 0) or 0.01
    # Under rare events, most thresholds are too high for any model to be of use.
    first, last = extent(threshold)
    useful, harmful = threshold.filter(benefit > top / 20), threshold.filter(benefit < -top / 20)
    end = extent(useful)[1] * 1.25 if useful.n_unique() > 3 and harmful.is_empty() else last
    if len(harmful):
        least, most = extent(harmful)
        result = result.noted(
            f"Between {least:.2g} and {most:.2g} the net benefit goes below zero: there, acting "
            "on a model does more harm than treating none"
        )
    elif end < last:
        result = result.noted(f"Above {end:.2g}, next to no benefit is left")
    bottom = max(min(extent(benefit)[0] * 1.05, -top / 5), -top)
    top = max(top, extent(benefit, result.numbers("high"))[1]) * 1.05
    bounds = bounds_of(result, "net_benefit")
    everyone = layer(
        {"type": "line", **DASHED}, moved("net_benefit", "datum.treat_all"), detail=BY_SERIES
    )
    return Lines(
        "Decision curve",
        Axis.over("threshold", "Risk threshold", (0 if first < end / 5 else first, min(end, last))),
        Axis.over("net_benefit", "Net benefit", (bottom, top)),
        pl.DataFrame([threshold, benefit, *bounds]),
        [number("net_benefit"), number("treat_all"), *(number(each.name) for each in bounds)],
        guides=[guide("net_benefit", "0", strokeDash=[1, 0])],
        own_guides=[everyone],
    ).draw(_explained(result, "Dashed: treat all", "Level at zero: treat none"))


def thinned(result: Result, x: str, y: str) -> Result:
    return with_next_scores(result, visible_steps(result, result.numbers(x), result.numbers(y)))


def guide(field: str, height: str, **look: object) -> alt.Chart:
    """One grey line through the curves' own `x`, so that it suits any scale and any filter."""
    return layer({"type": "line", **DASHED, **look}, moved(field, height), color=IN_GREY)


def _rate_lines(
    result: Result,
    title: str,
    x: tuple[str, str],
    y: tuple[str, str],
    area: list[pl.Series] | None = None,
) -> Lines:
    """Each axis is a column and its title."""
    numbers = [result.numbers(x[0]), result.numbers(y[0]), *bounds_of(result, y[0])]
    tooltips = [*(number(each.name) for each in numbers), *counts_of(result)]
    points = pl.DataFrame([*numbers, *(area or [])])
    return Lines(title, Axis.over(*x, UNIT), Axis.over(*y, UNIT), points, tooltips)


def bounds_of(result: Result, height: str) -> list[pl.Series]:
    """The band: the result's own, or the spread of a mean curve's runs."""
    if result.has("sd"):
        mean, sd = result.numbers(height), result.numbers("sd")
        return [(mean - sd).clip(0, 1).alias("low"), (mean + sd).clip(0, 1).alias("high")]
    return [result.numbers(name) for name in BOUNDS] if all(map(result.has, BOUNDS)) else []


def counts_of(result: Result) -> list[Spec]:
    return [number(name, ",.10~r") for name in COUNTS if result.has(name)]


def _area(result: Result, column: str, name: str) -> list[pl.Series]:
    if column not in result.frame.columns:
        return []
    areas = pl.DataFrame([result.numbers(column).alias("area"), result.numbers("area_sd")])
    distinct = areas.unique()
    texts = [
        f"{name} {printed(area)}" + ("" if sd is None else f" ± {printed(sd)}")
        for area, sd in distinct.rows()
    ]
    named = distinct.with_columns(_remark=pl.Series(texts, dtype=pl.String))
    return [areas.join(named, areas.columns, nulls_equal=True, maintain_order="left")["_remark"]]


def _explained(result: Result, *keys: str) -> Result:
    """With one note on what the lines that are no series mean."""
    band = f"Band: the {result.level_text} interval at each threshold" if result.has("low") else ""
    if result.has("runs"):
        least, most = extent(result.numbers("runs"))
        runs = f"{least:,.0f}" + (f" to {most:,.0f}" if most > least else "")
        result = result.noted(f"The mean over {runs} run{'s' * (most != 1)}")
        band = (
            "Band and ±: one standard deviation between runs, which is no confidence interval"
            * result.has("sd")
        )
    elif "threshold" in result.frame.columns and len(result.frame) and not result.has("threshold"):
        result = result.noted("The macro average over the classes")
    return result.noted(". ".join(filter(None, [*keys, band])))
