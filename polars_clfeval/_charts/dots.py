"""Forest plots: a row per segment or class, a dot per value, and a bar for its bounds."""

from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl

from polars_clfeval._charts import style
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import INK, Chart

MAX_ROWS, MAX_PANELS, MAX_COLOURS = 100, 12, 12
WIDTH = 230


def metrics(result: Result) -> Chart:
    return _of_columns(result, result.metric_names(), "Metrics")


def operating_points(result: Result, names: list[str]) -> Chart:
    return _of_columns(result, ["threshold", *names], "Operating points")


def intervals(result: Result) -> Chart:
    return _forest(result, _values(result, "value"), "Estimates with their intervals")


def differences(result: Result) -> Chart:
    values = _values(result, "difference")
    if "verdict" in result.frame.columns:
        values = values.with_columns(remark=result["verdict"].str.replace("_", "-"))
    baseline = ", ".join(map(str, result["baseline"].unique(maintain_order=True).head(3)))
    guides = [_zero()]
    if result.margin:
        guides += [style.guide_rule("x", "value", sign * result.margin) for sign in (-1, 1)]
        result = result.noted(f"Dashed: the margin of {result.margin:g}")
    return _forest(result, values, f"Difference from {baseline or 'the baseline'}", guides=guides)


def slices(result: Result) -> Chart:
    pairs = zip(result["value"], result["rest"], strict=True)
    remarks = [f"({style.printed(value)} against {style.printed(rest)})" for value, rest in pairs]
    values = _values(result, "difference").with_columns(remark=pl.Series(remarks, dtype=pl.String))
    result = replace(result, keys=[*result.keys, "slice"], spare=[], color=result.color or [])
    guides = [_zero()]
    title = "Slices: difference from the rest" if len(values) else "No slice is surely worse"
    return _forest(result, values, title, panel=None, keep=("slice",), guides=guides)


def selection(result: Result) -> Chart:
    names, key = ["train", "held_out", "test"], _free_name(result, "part")
    long, values = _lengthened(result, names, key)
    is_test = pl.lit(long[key] == "test")
    values = values.with_columns(pl.when(is_test).then(pl.col("low", "high")))
    return _forest(long, values, "The chosen candidate", keep=(key,))


def _of_columns(result: Result, names: list[str], title: str) -> Chart:
    key = _free_name(result, "metric")
    long, values = _lengthened(result, names, key)
    if "average" in result.frame.columns and result.distinct(["average"]) == 1:
        long = long.noted(f"average = {result['average'][0]}")
    return _forest(long, values.with_columns(low=None, high=None), title, panel=key)


def _free_name(result: Result, name: str) -> str:
    return _free_name(result, f"{name} ") if name in result.frame.columns else name


def _lengthened(result: Result, names: list[str], key: str) -> tuple[Result, pl.DataFrame]:
    """A row per row and named column, with the name under `key`."""
    frame = pl.concat(result.frame.with_columns(pl.lit(name).alias(key)) for name in names)
    values = pl.concat(_values(result, name) for name in names)
    return replace(result.without(names), frame=frame, keys=[*result.keys, key]), values


def _values(result: Result, column: str) -> pl.DataFrame:
    others = [result.numbers(name) for name in ("low", "high", "n", "support")]
    return pl.DataFrame([result.numbers(column).alias("value"), *others])


def _zero() -> Any:
    return style.guide_rule("x", "value", 0, strokeDash=[1, 0], color=INK)


def _forest(
    result: Result,
    values: pl.DataFrame,
    title: str,
    panel: str | None = "metric",
    keep: tuple[str, ...] = (),
    guides: list[alt.Chart] | None = None,
) -> Chart:
    panels = [panel] if panel else []
    result = replace(result, keys=[key for key in result.keys if key != panel])
    result, keys = result.varying(panels, keep)
    color, row = result.channels([key for key in keys if key != panel], colour_segments=False)
    if not row and result.color is None:
        color, row = [], color
    facet = list(dict.fromkeys([*panels, *(result.facet or [])]))
    x_title = None
    if not row:
        row, facet = panels, [key for key in facet if key != panel]
    elif panel and result.distinct(panels) == 1:
        x_title = str(result[panel][0])
    number = _free_name(result, "row")
    result = replace(result, frame=result.frame.with_row_index(number))
    for each, most, what in (
        (row, MAX_ROWS, "rows"),
        (facet, MAX_PANELS, "panels"),
        (color, MAX_COLOURS, "series"),
    ):
        result = result.limited(each, most, what)
    rows = result.named(row=row, color=color, facet=facet).hstack(
        _captioned(values[result[number]])
    )

    n_colours = max(rows["color"].n_unique(), 1)
    y = alt.Y(
        "row:N",
        sort=style.in_order("row"),
        axis=style.axis(None, labelLimit=320, grid=True, ticks=False, domain=False, labelPadding=6),
    )
    x = alt.X(
        "value:Q",
        scale=alt.Scale(zero=False, padding=8),
        axis=style.axis(x_title, tickCount=4, format=",.4~r"),
    )
    isolated = style.legend_click(rows, title)
    measures = [name for name in ("low", "high", "n", "support") if rows[name].is_not_null().any()]
    base = alt.Chart().encode(
        y,
        yOffset=alt.YOffset("color:N", sort=style.in_order("color")),
        opacity=alt.when(isolated).then(alt.value(1)).otherwise(alt.value(0.1)),
        tooltip=[
            *style.series_tooltips(row="row", color=color and "series"),
            *(
                style.number(n, spec="," if n in ("n", "support") else ".4~r")
                for n in ("value", *measures)
            ),
        ],
    )
    colour = style.colours(" · ".join(color), n_colours, legend="top" if color else None)
    layers = [
        base.mark_circle(size=60).encode(x, colour).add_params(isolated),
        base.mark_rule(strokeWidth=2).encode(colour, x="low:Q", x2="high:Q"),
        *(guides or []),
        base.mark_text(align="left", x=WIDTH + 6, fontSize=10, color=INK).encode(text="caption:N"),
    ]
    height = max(rows["row"].n_unique(), 1) * (8 + 13 * n_colours)
    columns = 2 if rows["facet"].n_unique() == 4 else 3
    return style.finish(
        layers, rows, title, result.notes, (WIDTH, height), columns, independent="x"
    )


def _captioned(values: pl.DataFrame) -> pl.DataFrame:
    """Print each value, so that one which cannot be drawn is still seen."""
    remarks = values["remark"] if "remark" in values.columns else [None] * len(values)
    captions = [
        "  ".join(filter(None, [style.printed(value), remark]))
        for value, remark in zip(values["value"], remarks, strict=True)
    ]
    return values.with_columns(caption=pl.Series(captions, dtype=pl.String))
