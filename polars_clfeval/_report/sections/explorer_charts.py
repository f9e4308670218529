"""The explorer's charts. The page's script fills their data sets `curve`, `point` and `bins`."""

from functools import cache

import altair as alt

from polars_clfeval._charts.style import GREY
from polars_clfeval._report.layout import PALETTE, Spec, spec_of

SIDE = 250
BLUE, ORANGE = PALETTE[:2]


@cache
def charts() -> dict[str, Spec]:
    roc = _curve(("fpr", "False positive rate"), ("recall", "Recall (sensitivity)"), "linear")
    pr = _curve(("recall", "Recall (sensitivity)"), ("precision", "Precision"), "step-before")
    titled = {
        "roc": roc.properties(title="ROC curve"),
        "pr": pr.properties(title="Precision-recall curve"),
        "scores": _scores().properties(title="Scores by class"),
    }
    return {name: spec_of(c.properties(width=SIDE, height=SIDE)) for name, c in titled.items()}


def _curve(x: tuple[str, str], y: tuple[str, str], interpolate: str) -> alt.LayerChart:
    """Each axis is a field and its title."""
    unit = alt.Scale(domain=[0, 1])
    look: Spec = {"color": BLUE, "interpolate": interpolate}
    across = alt.X(f"{x[0]}:Q", scale=unit, axis=alt.Axis(title=x[1], tickCount=5))
    up = alt.Y(f"{y[0]}:Q", scale=unit, axis=alt.Axis(title=y[1], tickCount=5))
    curve, point = (alt.Chart(alt.NamedData(name)) for name in ("curve", "point"))
    band = curve.mark_area(opacity=0.18, order=False, **look)
    return alt.LayerChart(
        layer=[
            band.encode(across, y=f"{y[0]}_low:Q", y2=f"{y[0]}_high:Q"),
            curve.mark_line(order=False, **look).encode(across, up),
            point.mark_circle(color=ORANGE, size=110, opacity=1).encode(across, up),
        ]
    )


def _scores() -> alt.LayerChart:
    # The threshold may lie beyond the bars, and must not stretch the axis.
    extent = alt.ExprRef("[data('bins')[0].low, peek(data('bins')).high]")
    scale = alt.Scale(domain=extent, clamp=True, nice=False, zero=False)
    sides = alt.Scale(domain=["positive", "negative"], range=[BLUE, GREY])
    legend = alt.Legend(title=None, orient="bottom", offset=6)
    bars = (
        alt.Chart(alt.NamedData("bins"))
        .mark_rect(opacity=0.55)
        .encode(
            alt.X("low:Q", scale=scale, axis=alt.Axis(title="Score", tickCount=5)),
            alt.X2("high:Q"),
            alt.Y("share:Q", axis=alt.Axis(title="Share of the class", format="%", tickCount=5)),
            alt.Y2Datum(0),
            alt.Color("side:N", scale=sides, legend=legend),
        )
    )
    rule = alt.Chart(alt.NamedData("point")).mark_rule(color=ORANGE, strokeWidth=2)
    return alt.LayerChart(layer=[bars, rule.encode(x="threshold:Q")])
