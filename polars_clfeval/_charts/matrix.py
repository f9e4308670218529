"""The confusion matrix as a heat map."""

from dataclasses import replace

import altair as alt
import polars as pl

from polars_clfeval._charts import style
from polars_clfeval._charts.axes import extent
from polars_clfeval._charts.layout import Panels, finish
from polars_clfeval._charts.names import numbered, shortened, text_of
from polars_clfeval._charts.result import Result
from polars_clfeval._tables.text import REST

MAX_CLASSES, MAX_CELLS = 30, 5_000
# Among more classes than this, zeros are not printed, so that the confusions stand out.
FEW_CLASSES = 8


def heat_map(result: Result) -> style.Chart:
    result, keys = result.varying(["truth", "pred"])
    frame = result.frame
    classes = pl.concat([frame["truth"], frame["pred"]]).unique(maintain_order=True)
    # Before any class is left out, so that the shades stay true.
    of_truth = pl.col("count") / pl.col("count").sum().over("panel", "truth")
    cells = frame.select(
        "truth", "pred", pl.col("count").cast(pl.Float64), panel=result.order(keys)
    )
    is_normalised = "share" in frame.columns
    cells = cells.with_columns(share=frame["share"] if is_normalised else of_truth.fill_nan(None))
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
    most_panels = max(MAX_CELLS // max(len(classes), 1) ** 2, 1)
    cells = cells.hstack(result.named(facet=keys)).filter(pl.col("panel") < most_panels)
    result = replace(result.limited(keys, most_panels, "matrices"), frame=frame)
    texts = numbered(shortened([text_of(label, REST) for label in classes], most=32))
    names = pl.DataFrame({"class": classes, "name": pl.Series(texts, dtype=pl.String)})
    names = names.with_row_index("order")
    # A cell that a sparse or filtered matrix lacks is drawn blank.
    grid = cells.select("facet", "facet_order").unique(maintain_order=True)
    for side, field in (("truth", "y"), ("pred", "x")):
        named = names.rename({"class": side, "name": field, "order": f"{field}_order"})
        grid = grid.join(named, how="cross")
    on = ["facet", "facet_order", "truth", "pred"]
    rows = grid.join(cells, on=on, how="left", nulls_equal=True).drop("truth", "pred", "panel")
    rows = rows.with_columns(pl.col("share").fill_null(0).round(4))

    step = max(min(64, 300 // max(len(classes), 1)), 34 if len(classes) <= 20 else 24)
    look = {"labelLimit": 0, "ticks": False, "domain": False, "labelPadding": 5}
    is_crowded = max(map(len, names["name"]), default=0) * 6.5 > step
    base = alt.Chart().encode(
        alt.X(
            "x:N",
            sort=style.in_order("x"),
            axis=style.axis("Predicted", labelAngle=-40 * is_crowded, **look),
        ),
        alt.Y("y:N", sort=style.in_order("y"), axis=style.axis("Actual", **look)),
        tooltip=[
            alt.Tooltip("y:N", title="actual"),
            alt.Tooltip("x:N", title="predicted"),
            style.number("count", spec=",.10~r"),
            style.number("share", spec=".1%"),
        ],
    )
    legend = alt.Legend(
        title="Share" if is_normalised else "Share of its row",
        format="%",
        titleFontWeight="normal",
        titleOrient="left",
        orient="top",
        gradientLength=100,
        gradientThickness=10,
        tickCount=2,
        offset=8,
    )
    shade = alt.Color(
        "share:Q",
        scale=alt.Scale(range=["#f5f9fc", style.PALETTE[0], "#003a5c"], domain=[0, 0.8, 1]),
        legend=legend,
    )
    too_long = 1e7 if step >= 60 else 1e4
    short = f"datum.count >= {too_long} ? '.3~s' : datum.count >= 100 ? ',.0f' : '.3~r'"
    counts = (
        base.transform_filter(
            "isValid(datum.count)" if len(classes) <= FEW_CLASSES else "datum.count"
        )
        .transform_calculate(text=f"format(datum.count, {short})")
        .mark_text(fontSize=12 if step > 34 else 9, align="center")
    )
    ink = alt.when(alt.datum.share > 0.55).then(alt.value("white")).otherwise(alt.value(style.INK))
    layers = [base.mark_rect(stroke="white").encode(shade), counts.encode(text="text:N", color=ink)]
    width = step * max(len(classes), 1)
    columns = max(900 // (width + 20), 1)
    return finish(
        layers, rows, "Confusion matrix", result.notes, Panels(width, alt.Step(step), columns)
    )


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
