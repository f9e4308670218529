"""Observed against predicted rates."""

from dataclasses import replace

import altair as alt
import polars as pl

from polars_clfeval._charts.axes import UNIT, Axis, extent, magnitudes
from polars_clfeval._charts.lines import Lines
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import GUIDE, Chart, guide_line, number
from polars_clfeval._schemas import BOUNDS

# Up to so many bins of a curve have a bar each, and more have a band.
FEW_BINS = 25


def reliability(result: Result) -> Chart:
    predicted, observed = result.numbers("predicted"), result.numbers("observed")
    points = pl.DataFrame([result.numbers(name) for name in ("n", *BOUNDS)])
    points = points.with_columns(x=predicted, y=observed, is_marked=True)
    top = extent(predicted, observed, points["high"])[1] or 1
    titles = ["Mean predicted probability", "Observed rate"]
    axes = [Axis.over(title, UNIT if top > 0.5 else (0, top * 1.1)) for title in titles]
    # The bins of a rare class would be one blot in a corner.
    above_zero = predicted.filter(predicted > 0)
    if len(above_zero) > 2 and (above_zero.quantile(0.4) or 0) < top / 10:
        # No bin can show a rate that is far under one of its rows.
        least = max(extent(above_zero)[0], 1 / max(extent(points["n"])[1], 100))
        axes = [magnitudes(f"{title} (log scale)", least, top) for title in titles]
    is_few = len(points) <= FEW_BINS * result.distinct(result.varying([])[1])
    lines = Lines(
        "Calibration",
        axes[0],
        axes[1],
        points.with_columns(has_bar=is_few),
        [number("x", "predicted"), number("y", "observed"), *map(number, BOUNDS)],
        guides=[guide_line(UNIT, UNIT)],
    )
    if points["n"].is_not_null().any():
        sized = _sized(points["n"], 220 if is_few else 90)
        lines = replace(lines, dot_size=sized, tooltips=[*lines.tooltips, number("n", spec=",")])
    return lines.draw(result.noted("Dashed: perfect. Below it, the model predicts too high"))


def _sized(n: pl.Series, largest: int) -> alt.Size:
    least, most = extent(n)
    shown = sorted({least, float(f"{(least * most) ** 0.5:.1g}"), most})
    legend = alt.Legend(
        title="Rows in the bin",
        titleFontWeight="normal",
        titleOrient="left",
        orient="bottom",
        values=shown if most > 4 * least else [most],
        format=",.0f",
        symbolFillColor=GUIDE["color"],
        symbolStrokeWidth=0,
    )
    scale = alt.Scale(type="sqrt", domain=[0, most], range=[8, largest if most > 4 * least else 60])
    return alt.Size("n:Q", scale=scale, legend=legend)
