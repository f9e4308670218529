"""Training against held-out values over the candidates: a validation or a learning curve."""

import polars as pl

from polars_clfeval._charts import axes, layers
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.data import MAX_ROWS, chart_rows, fields_of
from polars_clfeval._charts.layers import IN_INK, Spec, layer, number, words
from polars_clfeval._charts.layout import Panels, finish, n_panels
from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.result import Result
from polars_clfeval._errors import DataError

TITLE = "Training against held-out rows"
MAX_PANELS = 30
# Candidates that span this ratio, and crowd at the low end, get a logarithmic axis.
LOG_RATIO = 30


def candidates(result: Result) -> Chart:
    if result.color is not None:
        raise DataError("Here colour tells training from held-out rows. Pass `facet=` instead.")
    candidate = _candidate(result)
    result, keys = result.varying([], keep=tuple(candidate))
    facet = [key for key in keys if key not in candidate]
    result = result.limited(facet, MAX_PANELS, "panels")
    result = result.limited(
        candidate, MAX_ROWS // 2 // max(result.distinct(facet), 1), "candidates"
    )
    metric = metric_title(str(result["metric"][0])) if len(result.frame) else None
    own = pl.DataFrame(
        [result.numbers(name) for name in ("train", "held_out", "gap", "low", "high")]
    )
    long = result.valued("train").stacked("part", {"train": "train", "held_out": "held_out"})
    drawn = pl.concat([own, own]).with_columns(long.values["metric", "value"])
    rows, fields = chart_rows(long, drawn, name=candidate, color=long.keys[-1:], facet=facet)
    if not candidate:
        rows, fields["name"] = rows.with_columns(_name=pl.lit("")), "_name"
    x = _x(long, candidate, fields["name"])
    y = axes.Axis("value", metric, scale={"nice": False, "padding": 28})
    encoding = {"x": x, "y": y.encoding(), "color": layers.colours(rows[fields["color"]], "", 300)}
    name = layers.name_for(rows, TITLE)
    picked, tapped = layers.legend_click(name, fields["color"]), layers.tap(name)
    faded, n = layers.faded_unless(picked), result.distinct(candidate)
    tooltips = [words(fields["name"], "candidate"), *map(number, own.columns)]
    tooltips += [words("verdict", "verdict")] * result.has("verdict")
    dots = layer(
        {"type": "circle", "size": 50 if n < 40 else 14, "clip": True},
        opacity=faded,
        tooltip=tooltips,
    )
    is_best = {"filter": f"datum.best && {layers.datum(fields['color'])} == 'held_out'"}
    label = layers.moved("_text", f"'best: ' + {layers.datum(fields['name'])}")
    ring = {"type": "point", "size": 220, "strokeWidth": 1.5, "opacity": 1}
    text = {"type": "text", "dy": 20, "fontWeight": "bold"}
    drawn_layers = [
        layers.listening(dots, name, picked, tapped),
        *[layer({"type": "line", "clip": True}, opacity=faded)] * (x["type"] != "nominal"),
        layer(ring, is_best, color=IN_INK),
        layer(text, is_best, label, text={"field": "_text"}, color=IN_INK),
        *layers.readout(tapped, tooltips),
    ]
    width, height = (340, 260) if n_panels(rows) == 1 else (280, 190)
    panels = Panels(width, height, title=result.title_of(facet))
    least_width = 22 * n if x["type"] == "nominal" else 1
    return finish(
        rows, encoding, drawn_layers, TITLE, result.notes, panels.sized(result, least_width)
    )


def _x(result: Result, candidate: list[str], names: str) -> Spec:
    title = candidate[0] if candidate else None
    if title and result.is_time(title):
        return axes.calendar(fields_of(result)[title], result[title]).encoding()
    if not (title and result[title].dtype.is_numeric()):
        return layers.categories(names, title, labelAngle=-35, labelOverlap="greedy")
    low, middle, high = (result[title].quantile(q) or 0 for q in (0, 0.5, 1))
    is_log = low > 0 and high > LOG_RATIO * low and middle < high / 4
    scale = {"type": "log" if is_log else "linear", "nice": False, "padding": 12}
    return axes.Axis(fields_of(result)[title], title, scale=scale).encoding()


def _candidate(result: Result) -> list[str]:
    """The last key among whose values there is never more than one best."""
    keys = [key for key in result.keys if key not in (result.facet or [])]
    for key in reversed(keys):
        groups = result.order([other for other in result.keys if other != key])
        winners = groups[result["best"].to_numpy()]
        if len(winners) == len({*winners}):
            return [key]
    return keys[-1:]
