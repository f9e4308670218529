"""Each kind of chart under each edit that Altair's manual teaches."""

import re
from functools import cache

import altair as alt
import numpy as np
import polars as pl
import pytest
from charting import DF, RESULTS, Scene, result_of
from support import HOSTILE

# How to get each kind in one panel, and the field of a continuous axis.
KINDS = {
    "roc": ("roc", {}, "x", "fpr"),
    "det": ("roc", {"kind": "det"}, "x", "fpr_probit"),
    "pr": ("pr_curve", {}, "x", "recall"),
    "gain": ("gain_curve", {}, "x", "selection_rate"),
    "lift": ("gain_curve", {"kind": "lift"}, "y", "lift"),
    "decision": ("decision_curve", {}, "x", "threshold"),
    "calibration": ("calibration_curve", {}, "x", "predicted"),
    "coverage": ("coverage_curve", {}, "x", "coverage"),
    "sweep": ("sweep", {}, "x", "threshold"),
    "pick": ("pick_threshold", {}, "x", "value"),
    "metrics": ("metrics", {}, "x", "value"),
    "intervals": ("intervals", {}, "x", "value"),
    "compare": ("compare", {}, "x", "difference"),
    "slices": ("find_slices", {}, "x", "difference"),
    "fit": ("diagnose_fit", {}, "y", "value"),
    "selection": ("select_model", {}, "x", "value"),
    "change": ("explain_change", {}, "x", "value"),
    "estimate": ("estimate", {}, "x", "value"),
    "matrix": ("confusion_matrix", {}, None, None),
    "drift": ("drift", {}, None, None),
}
each_kind = pytest.mark.parametrize("kind", KINDS)
with_an_axis = pytest.mark.parametrize("kind", [kind for kind in KINDS if KINDS[kind][2]])


@cache
def chart_of(kind, g="west"):
    method, options, *_ = KINDS[kind]
    df = DF.with_columns(pl.col("g").replace("west", g))
    if method == "coverage_curve":
        return df.clf.coverage_curve("y", score=["p", "q"], by="g").clf.plot()
    return result_of(method, df).clf.plot(**options)


@cache
def unedited(kind):
    return Scene(chart_of(kind))


def marks(drawn):
    kinds = ("line", "symbol", "rect", "rule")
    return [item for kind in kinds for item in drawn.items(kind) if item.get("opacity", 1)]


def paints(drawn):
    return {item.get(paint) for item in marks(drawn) for paint in ("fill", "stroke")}


@pytest.mark.parametrize("method", RESULTS)
def test_the_data_has_the_results_columns_and_the_encodings_stand_at_the_top(method):
    result = result_of(method)
    chart = result.clf.plot()
    kept = {*chart.data.columns, *chart.data.get_column("metric", default=[])}
    # These become rows, or give way to totals.
    stacked = {"train", "held_out", "test", "next_score"}
    assert method == "explain_change" or {*result.columns} - stacked <= kept
    spec = chart.to_dict()
    assert {"x", "y"} <= {*spec.get("spec", spec)["encoding"]}


@with_an_axis
def test_a_scale_a_title_and_a_log_axis(kind):
    *_, channel, field = KINDS[kind]
    own = {"x": alt.X, "y": alt.Y}[channel](f"{field}:Q", title="Mine")
    drawn = Scene(chart_of(kind).encode(own.scale(domain=[0, 0.2])))
    assert "Mine" in drawn.texts("axis-title")
    numbers = [text for text in drawn.texts("axis-label") if re.fullmatch(r"0\.[12]0*", text)]
    assert {*map(float, numbers)} == {0.1, 0.2}
    absolute = chart_of(kind).transform_filter(alt.datum[field] != 0)
    absolute = absolute.transform_calculate(**{field: f"abs(datum.{field})"})
    if kind in ("roc", "det", "pr", "gain", "lift", "decision", "coverage", "sweep", "fit"):
        drawn = Scene(absolute.transform_filter(f"datum.{field}").encode(own.scale(type="log")))
        assert len({item[channel] for item in marks(drawn)}) > 5


@each_kind
def test_a_filter(kind):
    drawn = Scene(chart_of(kind).transform_filter("datum.g != 'north'"))
    assert ("east" in drawn.words, "north" in drawn.words) == (True, False)
    assert 0 < len(marks(drawn)) < len(marks(unedited(kind)))


@each_kind
def test_colours(kind):
    chart, channel = chart_of(kind), alt.Fill if kind == "drift" else alt.Color
    drawn = Scene(chart.encode(channel("g:N").scale(range=["teal", "red", "gold"])))
    assert {"teal", "red", "gold"} <= paints(drawn)
    assert "undefined" not in drawn.texts("legend-label")
    if kind != "drift":  # Its colours are its verdicts.
        themed = chart.configure_range(category=["teal"], heatmap=["teal", "teal"])
        assert {"teal", "rgb(0, 128, 128)"} & paints(Scene(themed.configure_mark(color="teal")))


@each_kind
def test_another_layer_and_another_chart(kind):
    note = alt.Chart(pl.DataFrame({"a": [1]})).mark_text(text="Mine", x=9, y=9)
    drawn = Scene((chart_of(kind) + note) | chart_of("roc"))
    assert "Mine" in drawn.texts()
    assert len(marks(drawn)) == len(marks(unedited(kind))) + len(marks(unedited("roc")))


@pytest.mark.parametrize(
    "method", ["roc", "pr_curve", "gain_curve", "decision_curve", "calibration_curve", "intervals"]
)
def test_panels_of_ones_own(method):
    more = {"metrics": "roc_auc"} if method == "intervals" else {}
    df = DF.with_columns(pl.col("g").replace("west", HOSTILE))
    chart = getattr(df.clf, method)("y", score="p", by="g", **more).clf.plot()
    faceted = chart.facet("g:N")
    titles = Scene(faceted).texts("title-text")
    assert {"east", "north"} <= {*titles}
    assert titles.count(chart.title.text) == 1
    assert "</" not in faceted.to_json()


def test_a_rule_spans_the_panel_and_has_its_own_colour():
    rule = alt.Chart(pl.DataFrame({"fpr": [0.1]})).mark_rule(color="red").encode(x="fpr")
    drawn = Scene(DF.clf.roc("y", ["p", "q"]).clf.plot() + rule)
    [item] = drawn.items("rule")
    assert (item["stroke"], abs(item["y2"] - item["y"])) == ("red", 330)
    assert drawn.reader("x")(item["x"]) == pytest.approx(0.1, abs=0.003)


def test_a_theme_sets_the_colours_and_the_ink_follows_its_background():
    with alt.theme.enable("dark"):
        drawn = Scene(DF.clf.roc("y", ["p", "q"]).clf.plot())
    assert {item["fill"] for item in drawn.items("text") if item["text"]} == {"#e6e9ec"}
    with alt.theme.enable("ggplot2"):
        assert Scene(DF.clf.roc("y", ["p", "q"]).clf.plot()).lines[0][0]["stroke"] == "#000000"


def test_a_filter_finds_labels_as_they_are():
    df = DF.with_columns(age=pl.col("g").replace({"east": "<18"}), k=pl.col("c") - 1)
    for key, value in (("age", "<18"), ("k", 0)):
        chart = df.clf.roc("y", "p", by=key).clf.plot()
        assert len(Scene(chart.transform_filter(alt.datum[key] == value)).lines) == 1


@pytest.mark.parametrize("metrics", [["roc_auc"], ["roc_auc", "f1"]], ids=len)
def test_dots_sorted_by_their_value(metrics):
    df = DF.with_columns(g=pl.when(pl.row_index() < 12).then(pl.lit("tiny")).otherwise("g"))
    result = df.clf.intervals("y", score="p", by="g", metrics=metrics)
    drawn = Scene(result.clf.plot().encode(y=alt.Y("g:N").sort("-x")))
    labels = [item for item in drawn.items("text", "axis-label") if item["text"] in result["g"]]
    by_value = result.group_by("g").agg(pl.min("value")).sort("value", descending=True)
    assert [item["text"] for item in sorted(labels, key=lambda item: item["y"])] == [*by_value["g"]]
    assert {round(item["x"]) for item in drawn.items("text") if " to " in item["text"]} == {170}


def test_the_line_of_perfect_calibration_bends_on_one_log_axis():
    chart = DF.clf.calibration_curve("y", "p").clf.plot()
    drawn = Scene(chart.encode(x=alt.X("predicted:Q").scale(type="log", domain=[0.01, 1])))
    x, y = (np.array([point[each] for point in drawn.guides[0]]) for each in "xy")
    assert drawn.reader("y")(np.interp(330 / 2, x, y)) == pytest.approx(0.1, abs=0.01)


def test_the_det_line_of_a_mean_curve_only_descends():
    [line] = Scene(DF.clf.roc("y", "p", run="g").clf.plot("det")).lines
    assert (np.diff([point["y"] for point in line]) >= 0).all()


def test_filters_find_an_average_and_a_boolean_class():
    report = DF.clf.metrics("y", "pred", metrics="f1", average=[None, "macro"]).clf.plot()
    assert len(Scene(report.transform_filter(alt.datum.average == "macro")).dots) == 1
    matrix = DF.clf.confusion_matrix(pl.col("y") == 1, score="p").clf.plot()
    assert len(Scene(matrix.transform_filter("datum.truth === true")).items("rect")) == 2


def test_counts_stay_readable_on_a_matrix_shaded_by_them():
    chart = DF.clf.confusion_matrix("y", "pred").clf.plot()
    drawn = Scene(chart.encode(color=alt.Color("count:Q").scale(scheme="greys")))
    texts = sorted(drawn.items("text"), key=lambda item: int(item["text"]))
    assert (texts[0]["fill"], texts[-1]["fill"]) == ("black", "white")
