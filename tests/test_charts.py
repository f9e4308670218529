import json
import re

import altair as alt
import numpy as np
import polars as pl
import pytest
import vl_convert
from sklearn.metrics import average_precision_score, roc_auc_score
from support import AWKWARD_NAME, CLASS_SCORES, COST, HOSTILE, predictions

from polars_clfeval import DataError

DF = predictions(900).clf.split()
SCORES = {"score": ["p", "q"]}
RESULTS = {
    "ROC curve": ("roc", SCORES),
    "Precision-recall curve": ("pr_curve", SCORES),
    "Gain curve": ("gain_curve", SCORES),
    "Decision curve": ("decision_curve", SCORES),
    "Calibration": ("calibration_curve", SCORES),
    "Metrics by threshold": ("sweep", SCORES | {"metrics": ["f1", COST]}),
    "Operating points": ("pick_threshold", SCORES | {"maximize": "f1"}),
    "Confusion matrix": ("confusion_matrix", {"pred": "pred"}),
    "Metrics": ("metrics", SCORES),
    "Metrics ": ("confusion", {"pred": "pred"}),
    "Estimates with their intervals": ("intervals", SCORES | {"metrics": ["roc_auc", "f1"]}),
    "Difference from p": ("compare", SCORES | {"metrics": "roc_auc"}),
    "Training against held-out rows": ("diagnose_fit", SCORES),
    "The chosen candidate": ("select_model", SCORES),
    "Slices: difference from the rest": (
        "find_slices",
        {"pred": "pred", "features": pl.col("p").sub(0.5).abs().lt(0.2).alias("unsure")},
    ),
}
each_result = pytest.mark.parametrize("title", RESULTS)


def result_of(title, df=DF, by="g"):
    method, arguments = RESULTS[title]
    return getattr(df.clf, method)("y", by=by, **arguments)


def marks(chart, kind, role="mark"):
    """The items of each drawn mark of one kind, from Vega's own scene."""

    def walk(node):
        if node.get("marktype") == kind and node.get("role") == role:
            yield node["items"]
        for child in node.get("items", []):
            yield from walk(child)

    return list(walk(vl_convert.vegalite_to_scenegraph(chart.to_dict())["scenegraph"]))


def words(chart):
    return re.sub("<[^>]+>", "|", vl_convert.vegalite_to_svg(chart.to_dict()))


def solid_lines(chart):
    return [items for items in marks(chart, "line") if items and not items[0].get("strokeDash")]


@each_result
def test_every_result_has_its_chart_also_after_a_join_a_filter_and_parquet(title, tmp_path):
    names = pl.DataFrame({"g": ["east", "north", "west"], "manager": ["x", "y", "z"]})
    changed = result_of(title).join(names, on="g").filter(pl.col("g") != "north").reverse()
    changed.write_parquet(tmp_path / "result.parquet")
    chart = pl.scan_parquet(tmp_path / "result.parquet").clf.plot()
    assert isinstance(chart, alt.TopLevelMixin)
    assert chart.title.text == title.strip()
    drawn = words(chart)
    assert ("east" in drawn, "north" in drawn, "west" in drawn) == (True, False, True)


@each_result
def test_empty_and_undefined_results_draw(title):
    for result in (result_of(title).clear(), result_of(title, DF.filter(y=0))):
        assert result.clf.plot().title.text in words(result.clf.plot())


@each_result
def test_users_text_stays_text_in_the_browser(title, open_page):
    df = DF.with_columns(pl.col("g").replace({"east": HOSTILE, "north": "constructor"}))
    for rows in (df, df.filter(g=HOSTILE)):
        result = result_of(title, rows.rename({"g": AWKWARD_NAME}), by=AWKWARD_NAME)
        drawn = open_page(result.clf.plot()).locator("svg.marks").text_content()
        assert "injected=1" in drawn.replace("\u2060", "")


@each_result
def test_charts_join_each_other_and_plain_ones(title):
    plain = alt.Chart(DF["p", "q"]).mark_point().encode(x="p", y="q").properties(title="Plain")
    ours, roc = result_of(title).clf.plot(), DF.clf.roc("y", "q").clf.plot()
    for joined in (ours | roc | plain, plain & ours & result_of(title, by=None).clf.plot()):
        assert title.strip() in words(joined)
        assert "Plain" in words(joined)


def test_curves_can_be_layered():
    first, second = (DF.clf.roc("y", name).clf.plot() for name in "pq")
    assert len(solid_lines(first + second)) == 2


@pytest.mark.parametrize("method", ["roc", "sweep", "calibration_curve", "metrics", "intervals"])
@pytest.mark.parametrize("name", ["verdict", "baseline", "best", "x", "color"])
def test_a_key_may_have_any_name_and_place(method, name):
    result = getattr(DF.rename({"g": name}).clf, method)("y", score="p", by=name)
    for each in (result, result.select(pl.exclude(name), name).with_row_index()):
        drawn = words(each.clf.plot())
        assert "north" in drawn
        assert "index" not in drawn


def test_added_numbers_tell_series_apart_and_dropped_columns_are_not_missed():
    each = [
        DF.clf.metrics("y", score="p", threshold=t).with_columns(threshold=t) for t in (0.3, 0.6)
    ]
    assert "threshold = 0.6" in words(pl.concat(each).clf.plot())
    assert "north" in words(DF.clf.metrics("y", score="p", by="g")["g", "roc_auc"].clf.plot())
    [line] = solid_lines(DF.clf.roc("y", "p")["fpr", "tpr"].sample(300, seed=0).clf.plot())
    assert [point["x"] for point in line] == sorted(point["x"] for point in line)


def test_long_names_keep_the_part_that_differs():
    long = pl.format("Enterprise customers in the region {} with an annual support contract", "g")
    assert "north" in words(DF.clf.metrics("y", "pred", by=long.alias("g")).clf.plot())


def test_each_panel_holds_its_own_curves_with_their_areas():
    chart = DF.clf.roc("y", ["p", "q"], by="g").clf.plot()
    assert len(solid_lines(chart)) == 6
    printed = [item["text"] for items in marks(chart, "text") for item in items]
    groups = [DF.filter(g=g) for g in ("east", "north", "west")]
    assert printed == [f"AUC {roc_auc_score(d['y'], d[m]):.3f}" for d in groups for m in "pq"]


def test_colour_and_facet_can_be_chosen_and_keys_may_move():
    result = DF.clf.roc("y", ["p", "q"], by="g")
    legend = marks(result.clf.plot(color="g"), "text", "legend-label")
    assert [items[0]["text"] for items in legend] == ["east", "north", "west"]
    assert len(marks(result.clf.plot(facet=["g", "model"]), "text")) == 6
    assert len(solid_lines(result.select(pl.exclude("g"), "g").clf.plot())) == 6


def test_precision_recall_is_steps_over_the_prevalence():
    df = predictions(60, classes=3)
    chart = df.clf.pr_curve("y", CLASS_SCORES).clf.plot()
    assert {items[0]["interpolate"] for items in solid_lines(chart)} == {"step-before"}
    assert f"(AP {average_precision_score(df['y'] == 2, df['p2']):.3f})" in words(chart)
    heights = [1.01 - 1.02 * item["y"] / 380 for item in marks(chart, "rule")[0]]
    assert heights == pytest.approx([(df["y"] == label).mean() for label in range(3)])


def test_labels_that_read_alike_stay_apart():
    long = "x" * 40
    names = {"east": None, "north": f"{long}1{long}", "west": f"{long}2{long}"}
    df = pl.concat(
        [DF.with_columns(pl.col("g").replace(names)), DF.with_columns(g=pl.lit("(null)"))]
    )
    assert len(marks(df.clf.gain_curve("y", "p", by="g").clf.plot(), "text", "legend-label")) == 4


def test_the_heat_map_prints_every_count():
    df = pl.DataFrame({"y": list("aaabbc"), "pred": list("aabbba")})
    [cells] = marks(df.clf.confusion_matrix("y", "pred").clf.plot(), "text")
    in_reading_order = sorted(cells, key=lambda cell: (cell["y"], cell["x"]))
    assert "".join(cell["text"] for cell in in_reading_order) == "210020100"
    errors = df.clf.confusion_matrix("y", "pred").filter(pl.col("truth") != pl.col("pred"))
    assert len(marks(errors.clf.plot(), "text")[0]) == 6


@pytest.mark.parametrize("method", ["roc", "pr_curve"])
def test_a_huge_curve_is_thinned_to_its_shape(method):
    df = predictions(1_000_000).with_columns(pl.col("user") % 30)
    result = getattr(df.clf, method)("y", "p")
    [drawn] = json.loads(*result.clf.plot().to_dict()["datasets"].values())
    x, y = result[1:, 2].to_numpy(), result[1:, 3].to_numpy()
    assert len(drawn["x"]) < 2500
    # Every true point lies within a pixel of a drawn one.
    nearest = np.abs(x[::200, None] - drawn["x"]) + np.abs(y[::200, None] - drawn["y"])
    assert nearest.min(axis=1).max() < 1 / 380
    many = getattr(df.clf, method)("y", ["p", "q"], by="user", weight="w").clf.plot()
    assert len(many.to_html(inline=True).encode()) < 2_000_000


def test_a_crowded_chart_says_what_it_leaves_out():
    df = pl.DataFrame({"y": np.arange(3000) % 1000, "pred": np.arange(3000) // 3})
    assert "100 of 1,000" in words(df.clf.confusion("y", "pred").clf.plot())
    assert "40 largest of 1,000" in words(df.clf.confusion_matrix("y", "pred").clf.plot())


@pytest.mark.parametrize("kind", ["det", None])
def test_png_export(kind, tmp_path):
    DF.clf.roc("y", "p").clf.plot(kind).save(tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (DF.select("y", "p"), {}, "result of a `.clf` method"),
        (DF.clf.pr_curve("y", "p"), {"kind": "det"}, "needs the columns 'fpr', 'tpr'"),
        (DF.clf.roc("y", "p", by="g"), {"color": "G"}, "Did you mean 'g'"),
    ],
)
def test_refusals(frame, arguments, message):
    with pytest.raises(DataError, match=message):
        frame.clf.plot(**arguments)


def test_hover_legend_and_zoom(open_page):
    df = pl.DataFrame({"y": [1, 1, 0, 0], "a": [0.9, 0.4, 0.6, 0.1], "b": [0.1, 0.2, 0.3, 0.4]})
    page = open_page(df.clf.roc("y", ["a", "b"]).clf.plot())
    lines = page.locator(".mark-line.role-mark path:not([stroke-dasharray])")
    box = lines.first.bounding_box()
    middle = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.move(*middle)
    cells = page.wait_for_selector("#vg-tooltip-element.visible").inner_text().split()
    assert " ".join(cells).endswith("threshold 0.6 fpr 0.5 tpr 0.5 tp 1 fp 1 fn 1 tn 1")
    page.locator("svg.marks").get_by_text("a (AUC 0.750)").click(force=True)
    page.wait_for_selector(".mark-line path[opacity='0.08']", state="attached")
    assert [line.get_attribute("opacity") for line in lines.all()] == ["1", "0.08"]
    before = lines.first.get_attribute("d")
    page.mouse.move(*middle)
    page.mouse.wheel(0, -400)
    page.wait_for_selector(f"path[d='{before}']", state="detached")
