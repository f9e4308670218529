"""Training against held-out values over the candidates: a validation or a learning curve."""

import altair as alt
import polars as pl

from polars_clfeval._charts import axes, style
from polars_clfeval._charts.layout import Panels, finish
from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.result import Result
from polars_clfeval._errors import DataError

TITLE = "Training against held-out rows"
MAX_PANELS = 30
# Candidates that span this ratio, and crowd at the low end, get a logarithmic axis.
LOG_RATIO = 30


def candidates(result: Result) -> style.Chart:
    if result.color is not None:
        raise DataError("Here colour tells training from held-out rows. Pass `facet=` instead.")
    candidate = _candidate(result)
    result, keys = result.varying([], keep=tuple(candidate))
    facet = [key for key in keys if key not in candidate]
    result = result.limited(facet, MAX_PANELS, "panels")
    rows = result.named(name=candidate, facet=facet).with_columns(
        result["best"],
        *(result.numbers(name) for name in ("train", "held_out", "gap", "low", "high")),
        verdict=result["verdict"] if "verdict" in result.frame.columns else None,
    )
    title = candidate[0] if candidate else None
    is_number = bool(title) and result[title or ""].dtype.is_numeric()
    is_time = bool(title) and result.is_time(title or "")
    if title and is_time:
        rows = rows.with_columns(x=axes.wall_clock(result[title]))
        calendar = axes.calendar(result[title])
        x = alt.X(**calendar.encoding("x"))
    elif title and is_number:
        rows = rows.with_columns(x=result.numbers(title))
        low, middle, high = (rows["x"].quantile(q) or 0 for q in (0, 0.5, 1))
        is_log = low > 0 and high > LOG_RATIO * low and middle < high / 4
        scale = alt.Scale(type="log" if is_log else "linear", zero=False, nice=False, padding=12)
        x = alt.X("x:Q", scale=scale, axis=style.axis(title, tickCount=6))
    else:
        x = alt.X("name:N", sort=style.in_order("name"), axis=style.axis(title, labelAngle=-30))
    metric = metric_title(str(result["metric"][0])) if len(rows) else None
    y = alt.Y(
        "value:Q", scale=alt.Scale(zero=False, nice=False, padding=28), axis=style.axis(metric)
    )
    isolated = style.legend_click(rows, TITLE)
    both = (
        alt.Chart()
        .transform_fold(["train", "held_out"], ["color", "value"])
        .transform_calculate(color_order="datum.color == 'train' ? 0 : 1")
        .encode(
            x,
            y,
            style.colours("", pl.Series(["train", "held_out"]), 300),
            opacity=style.faded_unless(isolated),
        )
    )
    numbers = [style.number(name) for name in ("train", "held_out", "gap", "low", "high")]
    tooltip = [alt.Tooltip("name:N", title="candidate"), *numbers, alt.Tooltip("verdict:N")]
    best = alt.Chart().transform_filter("datum.best").transform_calculate(value="datum.held_out")
    best = best.transform_calculate(text="'best: ' + datum.name").encode(x, y)
    layers = [
        both.mark_circle(size=50 if rows["name"].n_unique() < 40 else 14)
        .encode(tooltip=tooltip)
        .add_params(isolated),
        *([both.mark_line(strokeWidth=2)] if is_number or is_time else []),
        best.mark_point(size=220, color=style.TEXT, strokeWidth=1.5, opacity=1),
        best.mark_text(dy=20, color=style.TEXT, fontWeight="bold").encode(text="text:N"),
    ]
    size = (340, 260) if result.distinct(facet) <= 1 else (280, 190)
    return finish(layers, rows, TITLE, result.notes, Panels(*size))


def _candidate(result: Result) -> list[str]:
    """The last key among whose values there is never more than one best."""
    keys = [key for key in result.keys if key not in (result.facet or [])]
    for key in reversed(keys):
        groups = result.order([other for other in result.keys if other != key])
        winners = groups[result["best"].to_numpy()]
        if len(winners) == len({*winners}):
            return [key]
    return keys[-1:]
