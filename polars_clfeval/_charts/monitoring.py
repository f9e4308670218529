"""The charts of `drift`, `explain_change` and `estimate`."""

from dataclasses import replace

import polars as pl

from polars_clfeval._charts import axes, layers, values
from polars_clfeval._charts.classes import Chart, VConcatChart
from polars_clfeval._charts.data import MAX_ROWS, chart_rows, fields_of
from polars_clfeval._charts.dots import Dots
from polars_clfeval._charts.layers import layer, moved, number, words
from polars_clfeval._charts.layout import Panels, finish
from polars_clfeval._charts.names import metric_title, texts_of
from polars_clfeval._charts.periods import dated
from polars_clfeval._charts.result import Result
from polars_clfeval._errors import DataError, listing
from polars_clfeval._schemas import BOUNDS

VERDICTS = {
    "stable": "#dbe9f4",
    "inconclusive": "#efe6d2",
    "moderate": "#f5c36b",
    "shifted": "#b8420a",
    "undefined": "#d0d4d9",
}
MAX_COLUMNS, MAX_GROUPS, MAX_PANELS = 50, 60, 12
MAX_FEATURES, MAX_CONDITIONS = 4, 6
PARTS = {
    "mix": "Mix: the kinds of rows changed",
    "performance": "Performance: results changed within a kind",
}


def drift(result: Result) -> Chart:
    """A cell per column and group, coloured by its verdict."""
    across = [key for key in result.keys if key not in result.chosen][-1:]
    result, baseline = values.with_baseline(result)
    result, keys = result.varying(["column"], keep=tuple(across))
    facet = [key for key in keys if key not in across]
    is_time = any(result.is_time(key) for key in across)
    result = dated(result, across[0]) if is_time else result.limited(across, MAX_GROUPS, "groups")
    result = result.limited(facet, MAX_PANELS, "panels")
    result = _most_drifted(result, MAX_ROWS // max(result.distinct([*facet, *across]), 1))
    result = result.limited(
        across, MAX_ROWS // max(result.distinct([*facet, "column"]), 1), "groups"
    )
    verdict = result["verdict"].cast(pl.String).fill_null("undefined")
    rows, fields = chart_rows(result, verdict.to_frame(), x=across, y=["column"], facet=facet)
    if not across:
        rows, fields["x"] = rows.with_columns(_group=pl.lit("")), "_group"
    steps, cell_end, n_periods = [], {}, result.distinct(across)
    x = layers.categories(fields["x"], "".join(across), labelAngle=-35 * (n_periods > 2))
    if is_time:
        moments = result[across[0]]
        calendar, period = (
            axes.calendar(fields_of(result)[across[0]], moments),
            axes.period_of(moments),
        )
        low, high = calendar.domain or axes.UNIT
        n_periods = round((high - low) / period)
        x = replace(calendar, ticks=calendar.ticks | {"grid": False}).encoding()
        middle = f"time(toDate({layers.datum(calendar.field)}))"
        steps = [
            moved("_end", f"{middle} + {period / 2}"),
            moved(calendar.field, f"datum._end - {period}"),
        ]
        cell_end = {"x2": {"field": "_end"}}
    width = min(max(n_periods, 1) * (84 if n_periods <= 4 else 38), 680)
    least = 110 if is_time else 22 * n_periods, 13 * result.distinct(["column"])
    panels = Panels(width, {"step": 22}, title=result.title_of(facet)).sized(result, *least)
    shown = [
        name for name in VERDICTS if name not in ("inconclusive", "undefined") or name in verdict
    ]
    # A verdict's colour has a meaning. As `fill`, it stays apart from the series of joined charts.
    scale = {"domain": shown, "range": [VERDICTS[name] for name in shown]}
    encoding = {
        "x": x,
        "y": layers.categories(fields["y"], None, ticks=False, domain=False, labelPadding=6),
        "fill": {
            "field": "verdict",
            "type": "nominal",
            "scale": scale,
            "legend": {"title": None, "orient": "bottom"},
        },
    }
    tooltips = [
        words(fields["y"], "column"),
        words(fields["x"], "group"),
        words("verdict", "verdict"),
    ]
    tooltips += [number(n, ".3~g") for n in ("psi", "distance", "p_adjusted") if result.has(n)]
    tooltips += [number("n", ",")] * result.has("n")
    seam = {"stroke": {"expr": "background"}, "strokeWidth": int(panels.width > 6 * n_periods)}
    cells = layer({"type": "rect", "clip": True, **seam}, *steps, tooltip=tooltips, **cell_end)
    drawn = [cells]
    if panels.width >= 26 * n_periods:
        ink = {"value": {"expr": "datum.verdict == 'shifted' ? 'white' : 'black'"}}
        psi = {"type": "text", "fontSize": 10, "align": "center", "clip": True}
        text = {"field": "psi", "type": "quantitative", "format": ".2f"}
        drawn.append(
            layer(psi, {"filter": "isValid(datum.psi)"}, text=text, fill=ink, tooltip=tooltips)
        )
        result = result.noted("Numbers: the population stability index (PSI)")
    else:
        name = layers.name_for(rows, "drift")
        tapped = layers.tap(name, is_nearest=False)
        drawn = [
            layers.listening(cells, name, tapped),
            *layers.readout(tapped, tooltips[:4], "fill"),
        ]
    if ((verdict == "stable") & (result["psi"] >= 0.1)).any():
        result = result.noted("A high PSI counts as stable where chance could explain it")
    # Dates stick out of a narrow panel, and only an axis of its own makes room for them.
    columns = max(800 // (panels.width + 20), 1)
    panels = replace(panels, columns=columns, independent=("x",) if is_time else ())
    return finish(rows, encoding, drawn, f"Drift from {baseline}", result.notes, panels)


def _most_drifted(result: Result, room: int) -> Result:
    most, n = min(max(room, 3), MAX_COLUMNS), result.distinct(["column"])
    if n <= most:
        return result
    worst = result.frame.sort("psi", descending=True, nulls_last=True, maintain_order=True)
    kept = worst["column"].unique(maintain_order=True).head(most)
    result = result.where(result["column"].is_in(kept.implode()))
    return result.noted(f"The {most} most drifted of {n:,} columns")


def change(result: Result) -> Chart:
    """Mix against performance for each feature, and then the conditions that matter most."""
    if result.color is not None:
        raise DataError("Here colour tells mix from performance. Pass `facet=` instead.")
    result, baseline = values.with_baseline(result)
    metric = metric_title(result["metric"][0]) if result.has("metric") else "The metric"
    title = f"{metric}: why it changed from {baseline}"
    result, keys = result.varying(["feature", "condition"])
    result = _with_centred_mix(result, keys)
    columns = [result[name] for name in (*keys, "feature", "condition", *PARTS)]
    frame = pl.DataFrame(columns)
    totals = frame.group_by(*keys, "feature", maintain_order=True).agg(pl.col(*PARTS).sum())
    time = result.time_among(keys)
    if time is None:
        return _conditions(replace(result, frame=frame, keys=keys, spare=[]), totals, title, metric)
    by_period = replace(result, frame=totals, keys=[*keys, "feature"], spare=[])
    course = values.draw(_in_parts(by_period), Dots(title), keep=("feature",))
    is_latest = pl.col(time) == pl.col(time).max()
    latest = replace(result, frame=frame.filter(is_latest), keys=keys, spare=[], notes=[])
    heading = f"The latest period, {texts_of(latest[time])[0]}"
    detail = _conditions(latest, totals.filter(is_latest), heading, metric)
    return VConcatChart(vconcat=[course, detail], spacing=30)


def _with_centred_mix(result: Result, keys: list[str]) -> Result:
    """More of a condition matters only as far as it is unlike the rest. No total changes."""
    if not (all(map(result.has, ("share", "baseline_share", "value", "baseline_value")))):
        return result
    growth = pl.col("share") - pl.col("baseline_share")
    size = pl.col("share") + pl.col("baseline_share")
    values = pl.mean_horizontal("value", "baseline_value")
    is_whole = growth.sum().abs() < 1e-9  # A filter may have left conditions out.
    usual = pl.when(is_whole).then((values * size).sum() / size.sum()).otherwise(0)
    mix = pl.col("mix") - growth * usual.over(*keys, "feature")
    return replace(result, frame=result.frame.with_columns(mix))


def _conditions(result: Result, totals: pl.DataFrame, title: str, metric: str) -> Chart:
    keys = [key for key in result.keys if result.distinct([key]) > 1]
    group = [pl.col(key) for key in keys] or [pl.lit(0)]
    size = pl.col("mix").abs().fill_null(0) + pl.col("performance").abs().fill_null(0)
    # A feature explains most where least of the change is left to performance.
    features = totals.filter(
        pl.col("performance").abs().rank("ordinal").over(group) <= MAX_FEATURES
    )
    if len(features) < len(totals):
        result = result.noted(f"The {MAX_FEATURES} features that leave least to performance")
    conditions = result.frame.sort(size, descending=True, maintain_order=True)
    conditions = conditions.filter(
        size.rank("ordinal", descending=True).over(group) <= MAX_CONDITIONS
    )
    names = pl.concat_str("feature", "condition", separator=" ")
    frame = pl.concat(
        [
            features.with_columns(condition=pl.format("In all, by {}", "feature")),
            conditions.with_columns(condition=names),
        ],
        how="diagonal",
    )
    shown = replace(result, frame=frame, keys=[*keys, "condition"], facet=keys)
    if len(totals) and not keys:
        whole = totals.select(pl.col("mix") + pl.col("performance")).item(0, 0)
        moved = f"{metric} moved by {round(whole or 0, 12) + 0:+.3g}"
        shown = shown.noted(f"{moved}, the sum of any one feature’s two parts")
    shown = _in_parts(
        shown.noted(
            "Under the totals: the conditions that matter most, their mix against the average"
        )
    )
    bars = Dots(title, axis="Part of the change", are_bars=True)
    return bars.draw(shown, [*keys, "condition", shown.keys[-1]])


def _in_parts(result: Result) -> Result:
    long = result.valued("mix").stacked("part", PARTS).with_values(_reference=0.0)
    return replace(long, color=long.keys[-1:])


def estimate(result: Result) -> Chart:
    result = result.noted("Blind to a change in what a score means: only labels can show that")
    dots = Dots("Expected before the labels arrive")
    if not result.has("realised"):
        return values.draw(values.with_ideals(result.valued("value")), dots)
    long = result.valued("value").stacked("source", {"value": "Estimated", "realised": "Realised"})
    source = long.keys[-1]
    is_estimate = long[source] == "Estimated"
    long = long.with_values(pl.when(is_estimate).then(pl.col(BOUNDS)))
    long = long.where(is_estimate | long.values["value"].is_not_null())
    long = replace(long, color=[*(result.color or []), source])
    return values.draw(values.with_ideals(long), dots)


def with_realised(estimated: Result, realised: pl.DataFrame) -> Result:
    """The estimates with the column `realised`, from a result of `metrics` or `intervals`."""
    keys, frame = estimated.keys, realised
    names = estimated["metric"].unique(maintain_order=True).to_list()
    if lacking := [key for key in keys if key not in frame.columns]:
        raise DataError(f"`realised` lacks {listing(lacking)}. Give it the estimate's `by`.")
    if not {"metric", "value"} <= {*frame.columns}:
        parts = [
            frame.select(*map(frame.get_column, keys), metric=pl.lit(name), value=frame[name])
            for name in names
            if name in frame.columns
        ]
        frame = pl.concat(parts) if parts else frame.clear()
    if len(realised) and names and (frame.is_empty() or not {*frame["metric"]} & {*names}):
        raise DataError(
            f"`realised` holds none of {listing(names)}. Pass a result of `metrics` or "
            "`intervals` with the estimate's metrics."
        )
    if frame.is_empty():
        return estimated
    on = [*keys, "metric"]
    if unlike := [key for key in on if frame.schema[key] != estimated.frame.schema[key]]:
        raise DataError(
            f"{unlike[0]!r} is {estimated.frame.schema[unlike[0]]} in the estimate, but "
            f"{frame.schema[unlike[0]]} in `realised`. Give both the same `by`."
        )
    known = pl.DataFrame([*map(frame.get_column, on), frame["value"].alias("realised")])
    if known.drop("realised").is_duplicated().any():
        raise DataError(
            f"`realised` has several rows for one of {listing(on)}. Give it the estimate's `by` "
            "and models, and no others."
        )
    own = estimated.frame.drop("realised", strict=False)
    joined = own.join(known, on, how="left", nulls_equal=True, maintain_order="left")
    return replace(estimated, frame=joined)
