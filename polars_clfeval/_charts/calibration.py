"""Observed against predicted rates."""

from dataclasses import replace

import numpy as np
import polars as pl

from polars_clfeval._charts.axes import UNIT, Axis, extent, magnitudes
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.layers import DASHED, IN_GREY, Spec, layer, moved, number, one_row_per
from polars_clfeval._charts.lines import Lines
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import GREY
from polars_clfeval._schemas import BOUNDS

# Up to so many bins of a curve have a bar each, and more have a band.
FEW_BINS = 25
TITLES = {"predicted": "Mean predicted probability", "observed": "Observed rate"}


def reliability(result: Result) -> Chart:
    points = pl.DataFrame([result.numbers(name) for name in (*TITLES, *BOUNDS)])
    predicted, n = points["predicted"], result.numbers("n")
    top = extent(predicted, points["observed"], points["high"])[1] or 1
    axes = [Axis.over(*each, UNIT if top > 0.5 else (0, top * 1.1)) for each in TITLES.items()]
    # The bins of a rare class would be one blot in a corner.
    above_zero = predicted.filter(predicted > 0)
    if len(above_zero) > 2 and (above_zero.quantile(0.4) or 0) < top / 10:
        # No bin can show a rate that is far under one of its rows.
        least = max(extent(above_zero)[0], 1 / max(extent(n)[1], 100))
        axes = [
            magnitudes(name, f"{title} (log scale)", least, top) for name, title in TITLES.items()
        ]
    is_few = len(points) <= FEW_BINS * result.distinct(result.varying([])[1])
    # From just above zero, which a log axis lacks, to the top.
    # It has many points, as it is a curve where only one axis is logarithmic.
    along = np.geomspace(min(extent(above_zero)[0] or 1, 0.01), 1, 60)
    perfect = layer(
        {"type": "line", **DASHED},
        *one_row_per(),
        moved("_along", str([float(f"{each:.3g}") for each in along])),
        {"flatten": ["_along"]},
        *(moved(name, "datum._along") for name in TITLES),
        color=IN_GREY,
    )
    lines = Lines(
        "Calibration",
        axes[0],
        axes[1],
        points.with_columns(_is_marked=True, _has_bar=is_few),
        list(map(number, points.columns)),
        guides=[perfect],
    )
    if n.is_not_null().any():
        sized = _sized(n, 220 if is_few else 90)
        lines = replace(lines, dot_size=sized, tooltips=[*lines.tooltips, number("n", ",")])
    notes = ["Dashed: perfect", "Below it, the model predicts too high"]
    if result.has("low"):
        notes.append(f"{'Bars' if is_few else 'Band'}: {result.level_text} intervals")
    return lines.draw(result.noted(". ".join(notes)))


def _sized(n: pl.Series, largest: int) -> Spec:
    least, most = extent(n)
    shown = sorted({least, float(f"{(least * most) ** 0.5:.1g}"), most})
    legend = {
        "title": "Rows in the bin",
        "orient": "bottom",
        "values": shown if most > 4 * least else [most],
        "format": ",.0f",
        "symbolFillColor": GREY,
        "symbolStrokeWidth": 0,
    }
    sizes = [8, largest if most > 4 * least else 60]
    scale = {"type": "sqrt", "domain": [0, most], "range": sizes}
    return {"field": "n", "type": "quantitative", "scale": scale, "legend": legend}
