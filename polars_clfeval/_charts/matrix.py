"""The confusion matrix as a heat map."""

from dataclasses import replace

import polars as pl

from polars_clfeval._charts.axes import extent
from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.data import MAX_ROWS, chart_rows, reads_as
from polars_clfeval._charts.layers import Spec, categories, layer, number, words
from polars_clfeval._charts.layout import Panels, finish
from polars_clfeval._charts.names import numbered, shortened, text_of
from polars_clfeval._charts.result import Result
from polars_clfeval._tables.text import REST

MAX_CLASSES = 30
# Among more classes than this, zeros are not printed, so that the confusions stand out.
FEW_CLASSES = 8


def heat_map(result: Result) -> Chart:
    result, keys = result.varying(["truth", "pred"])
    classes = pl.concat([result["truth"], result["pred"]]).unique(maintain_order=True)
    cells = pl.DataFrame([result["truth"], result["pred"], result.numbers("count")])
    cells = cells.with_columns(panel=result.order(keys))
    # Before any class is left out, so that the shades stay true.
    of_truth = (pl.col("count") / pl.col("count").sum().over("panel", "truth")).fill_nan(None)
    is_normalised = "share" in result.frame.columns
    cells = cells.with_columns(share=result["share"] if is_normalised else of_truth)
    if len(classes) > MAX_CLASSES:
        confused = _most_confused(cells)
        result = result.noted(
            f"{len(confused)} of {len(classes):,} classes: the worst, and the most confused"
        )
        classes = classes.filter(classes.is_in(confused.implode(), nulls_equal=True))
    if result.has("coverage") and ((refused := 1 - result["coverage"]) > 0).any():
        least, most = (f"{share:.1%}" for share in extent(refused))
        share = least if least == most else f"{least} to {most}"
        result = result.noted(f"Not shown: the {share} of rows that were refused")
    result = replace(result, values=cells)
    result = result.limited(keys, max(MAX_ROWS // max(len(classes), 1) ** 2, 1), "matrices")
    names = pl.Series(
        numbered(shortened([text_of(label, REST) for label in classes], most=32)), dtype=pl.String
    )
    rows, _ = chart_rows(*_every_cell(result, classes, names), facet=keys)

    n = max(len(classes), 1)
    step = max(min(64, 300 // n), 34 if n <= 20 else 24)
    panels = Panels(step * n, step * n, title=result.title_of(keys)).sized(result, 24 * n, 16 * n)
    step = panels.width // n
    look = {"ticks": False, "domain": False, "labelPadding": 5}
    is_crowded = max(map(len, names), default=0) * 6.5 > step
    legend: Spec = {"title": "Share" if is_normalised else "Share of its row", "format": "%"}
    legend |= {"orient": "bottom", "gradientLength": 100, "gradientThickness": 10, "tickCount": 2}
    encoding: Spec = {
        "x": categories("pred", "Predicted", labelAngle=-45 * is_crowded, **look),
        "y": categories("truth", "Actual", **look),
        "color": {
            "field": "share",
            "type": "quantitative",
            "scale": {"domain": [0, 1]},
            "legend": legend,
        },
    }
    tooltips = [words("truth", "actual"), words("pred", "predicted")]
    encoding["tooltip"] = [*tooltips, number("count", ",.10~r"), number("share", ".1%")]
    too_long = 1e7 if step >= 60 else 1e4
    short = f"datum.count >= {too_long} ? '.3~s' : datum.count >= 100 ? ',.0f' : '.3~r'"
    # Where charts are joined, the scale may go by another name.
    shaded = "domain('color')[1] > 1 ? datum.count : datum.share"  # As a caller may recolour it.
    shade = f"scale('color', {shaded}) || (datum.share > 0.55 ? 'black' : 'white')"
    counts = layer(
        {"type": "text", "fontSize": 12 if step > 34 else 9, "align": "center"},
        {"filter": "isValid(datum.count)" if n <= FEW_CLASSES else "datum.count"},
        {"calculate": f"format(datum.count, {short})", "as": "_text"},
        text={"field": "_text"},
        color={"value": {"expr": f"luminance({shade}) < 0.25 ? 'white' : 'black'"}},
    )
    cell = layer({"type": "rect", "stroke": {"expr": "background"}})
    panels = replace(panels, columns=max(900 // (panels.width + 20), 1))
    return finish(rows, encoding, [cell, counts], "Confusion matrix", result.notes, panels)


def _every_cell(
    result: Result, classes: pl.Series, names: pl.Series
) -> tuple[Result, pl.DataFrame]:
    """Each panel's keys for each pair of classes. A cell that a sparse matrix lacks is blank."""
    cells = result.values.with_row_index("first")
    grid = cells.select("panel", "first").unique("panel", keep="first", maintain_order=True)
    for side in ("truth", "pred"):
        both = pl.DataFrame({side: classes, f"{side} name": names})
        grid = grid.join(both, how="cross", maintain_order="left_right")
    on = ["panel", "truth", "pred"]
    grid = grid.join(cells.drop("first"), on, "left", nulls_equal=True, maintain_order="left")
    is_named_alike = classes.dtype == pl.Boolean and not classes.has_nulls()
    is_named_alike = is_named_alike or reads_as(classes, names)
    sides = {side: pl.col(side if is_named_alike else f"{side} name") for side in on[1:]}
    return result.take(grid["first"]), grid.select("count", pl.col("share").fill_null(0), **sides)


def _most_confused(cells: pl.DataFrame) -> pl.Series:
    """The classes most often missed, both of each of the commonest errors, then the largest."""
    totals = cells.group_by("truth", "pred", maintain_order=True).agg(pl.col("count").sum())
    count = pl.col("count")
    is_error = pl.col("truth").ne_missing(pl.col("pred")) & (count > 0)
    # Two right rows more keep a class of one wrong row from coming first.
    missed = totals.group_by("truth", maintain_order=True).agg(
        share=count.filter(is_error).sum() / (count.sum() + 2)
    )
    worst = missed.filter(pl.col("share") > 0).sort("share", descending=True, maintain_order=True)
    ranked = totals.sort(is_error, "count", descending=True, maintain_order=True).with_row_index()
    sides = pl.concat(ranked.select("index", label=side) for side in ("truth", "pred"))
    confused = sides.sort("index", maintain_order=True)["label"]
    wanted = pl.concat([worst["truth"][: MAX_CLASSES // 3].alias("label"), confused])
    return wanted.unique(maintain_order=True)[:MAX_CLASSES]
