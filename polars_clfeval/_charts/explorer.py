"""A slider for the threshold, with the four counts and the point on two curves."""

from math import floor, log10

import altair as alt
import numpy as np
import polars as pl

from polars_clfeval._charts import layers
from polars_clfeval._charts.axes import UNIT, Axis, extent
from polars_clfeval._charts.classes import Chart, VConcatChart
from polars_clfeval._charts.data import chart_rows
from polars_clfeval._charts.layers import IN_INK, ROW, Spec, layer, moved
from polars_clfeval._charts.layout import heading
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import inert
from polars_clfeval._charts.sweep import have_one_scale
from polars_clfeval._charts.thinning import room_for
from polars_clfeval._charts.thresholds import NEXT_SCORE, printed_thresholds, with_next_scores
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.count_formulas import F1, FPR, PRECISION, RECALL
from polars_clfeval._numbers import Array
from polars_clfeval._schemas import COUNTS

TITLE = "Threshold explorer"
SIDE = 150
MAX_SERIES, MAX_STEPS = 40, 1_000
# Where a step of the threshold would pass over more of the curve than this, in percent, the
# slider goes along the curve instead. So it does where the series' scores are on unlike scales.
LONGEST_LEAP = 10
TILES = {"tp": "found", "fn": "missed", "fp": "false alarms", "tn": "rightly passed"}
RATES = {rate.name: rate.expression() for rate in (FPR, RECALL, PRECISION)}


def explorer(result: Result) -> Chart:
    if len(result.frame) and not result.has("threshold"):
        raise DataError(
            "The explorer needs thresholds, and a mean over classes or runs has none. Leave out "
            "`average` and `run`, or pass the runs in `by`."
        )
    if result.chosen:
        raise DataError("The explorer's menu picks the series. Leave out `color` and `facet`.")
    metrics = [name for name in result.spare if result[name].dtype.is_float()]
    result, keys = result.without(metrics).varying(["threshold"])
    result = result.where(result["threshold"].is_not_null()).limited(keys, MAX_SERIES, "series")
    series, threshold = result.order(keys), result.numbers("threshold")
    most = room_for(result.frame) // (3 * max(result.distinct(keys), 1))
    place, stops, way = threshold, _stops(threshold, most), _way_along(result)
    is_of_scores = have_one_scale(threshold, pl.Series(series))
    is_of_scores = is_of_scores and _longest_leap(stops, threshold, way, series) <= LONGEST_LEAP
    if not is_of_scores:
        place, stops = way, _stops(way, most)
    kept = _rows_at(stops, place.to_numpy(), threshold.to_numpy(), series)
    result = with_next_scores(result, kept)
    drawn = pl.DataFrame([result.numbers(name) for name in COUNTS]).select(**RATES)
    drawn = drawn.with_columns(
        # JSON has no infinity.
        _place=place[kept].clip(-np.finfo(float).max, np.finfo(float).max),
        _series=series[kept],
        _threshold=printed_thresholds(result),
    )
    rows, fields = chart_rows(result, drawn, series=keys)
    name = layers.name_for(rows, TITLE)
    step = float(f"{stops[1] - stops[0]:.1g}")
    slider = {"input": "range", "min": stops[0], "max": stops[-1], "step": step}
    slider["name"] = "Threshold " if is_of_scores else "From selecting all to none, % "
    parameters = [alt.VariableParameter(name=f"{name}_at", value=_start(rows, stops), bind=slider)]
    menu: Spec = {}
    if keys:
        names = rows[fields["series"]].cast(pl.String).unique(maintain_order=True).to_list()
        menu["bind"] = {"input": "select", "options": [*range(len(names))], "labels": names}
        menu["bind"]["name"] = inert(" · ".join(keys)) + " "
    parameters.append(alt.VariableParameter(name=f"{name}_series", value=0, **menu))
    # A series runs from its lowest threshold up, so this is the first that the slider's reaches.
    current = [{"filter": f"datum._place >= {name}_at"}, *layers.one_row_per()]
    at = f"{name}_at" if is_of_scores else "null"
    width, height = result.width or SIDE, result.height or SIDE
    curves = [
        _curve(("fpr", "False positive rate"), ("recall", "Recall"), current, "linear"),
        _curve(("recall", "Recall"), ("precision", "Precision"), current, "step-after"),
    ]
    return VConcatChart(
        data=rows,
        transform=[{"filter": f"datum._series == {name}_series"}],
        params=parameters,
        vconcat=[
            _counts(current, at, 2 * width + 50),
            alt.hconcat(*(each.properties(width=width, height=height) for each in curves)),
        ],
        title=heading(TITLE, result.notes, 2 * width),
        description=TITLE,
    )


def _way_along(result: Result) -> pl.Series:
    """How far each point is from selecting all rows to selecting none, in percent."""
    counts = pl.DataFrame([result.numbers(name) for name in COUNTS])
    selected = pl.mean_horizontal(RATES["fpr"], RATES["recall"])
    return counts.select((100 * (1 - selected)).round(9).fill_null(0)).to_series()


def _longest_leap(stops: list[float], threshold: pl.Series, way: pl.Series, series: Array) -> float:
    """The most that the points between two stops spread along their curve."""
    step = np.searchsorted(stops, threshold.to_numpy(), "right")
    points = pl.DataFrame({"series": series, "step": step, "way": way})
    spans = points.group_by("series", "step").agg(span=pl.max("way") - pl.min("way"))
    return extent(spans["span"])[1]


def _stops(place: pl.Series, most: int) -> list[float]:
    """Round numbers from the lowest threshold to just over the highest, for the slider."""
    low, high = extent(place)
    least = (high - low or 1) / max(min(most, MAX_STEPS) - 2, 2)
    power = floor(log10(least))
    step = next(each * 10.0**power for each in (1, 2, 5, 10) if each * 10.0**power >= least)
    # Without an opening at `inf`, nothing is known above the highest threshold.
    last = floor(high / step + 1e-9) + bool((place == np.inf).any())
    first = min(floor(low / step + 1e-9), last - 1)
    return [round(i * step, 1 - power) for i in range(first, last + 1)]


def _rows_at(stops: list[float], place: Array, threshold: Array, series: Array) -> Array:
    """In each series, the lowest threshold that reaches each stop, and as many evenly along it."""
    order = np.lexsort((threshold, series))
    if not len(order):
        return order
    kept = []
    for own in np.split(order, np.flatnonzero(np.diff(series[order])) + 1):
        found = np.searchsorted(place[own], stops)
        along = np.linspace(0, len(own) - 1, len(stops)).astype(int)
        kept.append(own[np.union1d(np.minimum(found, len(own) - 1), along)])
    return np.concatenate(kept)


def _start(rows: pl.DataFrame, stops: list[float]) -> float:
    """The stop nearest to the first series' best F1."""
    best = rows.filter(_series=0).sort(F1.expression(undefined=0))["_place"].last()
    return max(
        (stop for stop in stops if isinstance(best, float) and stop <= best), default=stops[0]
    )


def _counts(current: list[Spec], at: str, width: int) -> alt.LayerChart:
    """The slider's own number is printed where it is known to give these counts."""
    is_known = f"isValid({at}) && isValid(datum.{NEXT_SCORE}) && datum.{NEXT_SCORE} < {at}"
    rates = (
        f"'{name} ' + (isValid(datum.{name}) ? format(datum.{name}, '.3f') : 'undefined')"
        for name in RATES
    )
    sentences = [
        f"'At the threshold ' + ({is_known} ? {at} : datum._threshold)",
        " + ', ' + ".join(rates),
    ]

    def said(text: str, x: float, y: int, **look: object) -> alt.Chart:
        mark = {"type": "text", "align": "left", **look}
        place = {"x": {"value": x}, "y": {"value": y}}
        return layer(mark, moved("_text", text), text={"field": "_text"}, color=IN_INK, **place)

    texts = [said(sentences[0], 0, 6, fontSize=13, fontWeight="bold"), said(sentences[1], 0, 24)]
    for i, (name, meaning) in enumerate(TILES.items()):
        count = f"format(datum.{name}, datum.{name} < 100 ? '.3~r' : ',.0f')"
        x, y = i % 2 * width / 2, 52 + i // 2 * 40
        texts += [said(count, x, y, fontSize=18), said(f"'{name}: {meaning}'", x, y + 16)]
    return alt.LayerChart(
        layer=texts, transform=current, width=width, height=115, view={"stroke": None}
    )


def _curve(
    x: tuple[str, str], y: tuple[str, str], current: list[Spec], steps: str
) -> alt.LayerChart:
    order = {"field": ROW, "type": "quantitative"}
    line = layer({"type": "line", "interpolate": steps, "clip": True}, order=order)
    point = layer({"type": "circle", "size": 110, "opacity": 1}, *current, color=IN_INK)
    encoding = {
        "x": alt.X(**Axis.over(*x, UNIT).encoding()),
        "y": alt.Y(**Axis.over(*y, UNIT).encoding()),
    }
    return alt.LayerChart(layer=[line, point], encoding=layers.encoded(encoding))
