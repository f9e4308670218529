import altair as alt
import numpy as np
import polars as pl
import pytest
from charting import DF, RESULTS, Scene, result_of, scene
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from support import AWKWARD_NAME, CLASS_SCORES, HOSTILE, predictions

from polars_clfeval import DataError
from polars_clfeval._charts.names import shortened

each_method = pytest.mark.parametrize("method", RESULTS)
# One of each way to draw.
each_drawing = pytest.mark.parametrize(
    "method", ["roc", "intervals", "confusion_matrix", "diagnose_fit", "drift"]
)


@each_method
def test_every_result_has_its_chart_also_after_a_join_a_filter_and_parquet(method, tmp_path):
    names = pl.DataFrame({"g": ["east", "north", "west"], "manager": ["x", "y", "z"]})
    changed = result_of(method).join(names, on="g").filter(pl.col("g") != "north").reverse()
    changed.write_parquet(tmp_path / "result.parquet")
    chart = pl.scan_parquet(tmp_path / "result.parquet").clf.plot()
    assert isinstance(chart, alt.TopLevelMixin)
    assert chart.title.text == RESULTS[method][1]
    drawn = Scene(chart).words
    assert ("east" in drawn, "north" in drawn, "west" in drawn) == (True, False, True)


@each_method
def test_empty_and_undefined_results_draw(method):
    for result in (result_of(method).clear(), result_of(method, DF.filter(y=0), by=None)):
        chart = result.clf.plot()
        assert chart.title.text in Scene(chart).words


@each_method
def test_no_markup_of_the_users_reaches_a_page_and_data_is_a_flat_table(method):
    df = DF.with_columns(pl.lit(HOSTILE).alias(AWKWARD_NAME))
    spec = result_of(method, df, by=AWKWARD_NAME).clf.plot().to_dict(validate=False)
    assert "injected=1" in str(spec)
    assert "</" not in str(spec)
    assert "<script" not in str(spec)
    for rows in spec["datasets"].values():
        assert not any(dtype.is_nested() for dtype in pl.DataFrame(rows).dtypes)


@each_drawing
def test_charts_join_each_other_and_plain_ones(method):
    plain = alt.Chart(DF["p", "q"][:9]).mark_point().encode(x="p", y="q").properties(title="Plain")
    joined = plain & (result_of(method).clf.plot() | result_of(method, by=None).clf.plot())
    titles = [title for title in Scene(joined).texts("title-text") if title not in DF["g"]]
    assert titles[0] == "Plain"
    assert titles.count(RESULTS[method][1]) == 2


def test_layered_curves_have_a_colour_each():
    first, second = (DF.clf.roc("y", name).clf.plot() for name in "pq")
    assert len({line[0]["stroke"] for line in Scene(first + second).lines}) == 2


@pytest.mark.parametrize("method", ["roc", "sweep", "calibration_curve", "metrics", "intervals"])
def test_a_key_may_have_any_name_and_place(method):
    names = ["verdict", "baseline", "best", "x", "color", "coverage"]
    df = DF[:200].with_columns(**dict.fromkeys(names, "g"))
    result = getattr(df.clf, method)("y", score="p", by=names)
    for each in (result, result.select(pl.exclude(names), *names).with_row_index()):
        drawn = scene(each).words
        assert "north" in drawn
        assert "index" not in drawn


def test_added_numbers_tell_series_apart_and_dropped_columns_are_not_missed():
    each = [
        DF.clf.metrics("y", score="p", threshold=t).with_columns(threshold=t) for t in (0.3, 0.6)
    ]
    assert "0.3|0.6|threshold" in scene(pl.concat(each)).words
    assert "north" in scene(DF.clf.metrics("y", score="p", by="g")["g", "roc_auc"]).words
    [line] = scene(DF.clf.roc("y", "p")["fpr", "tpr"].sample(300, seed=0)).lines
    assert [point["x"] for point in line] == sorted(point["x"] for point in line)


def test_each_panel_holds_its_own_curves_with_their_areas():
    drawn = scene(result_of("roc"))
    assert len(drawn.lines) == 6
    groups = [DF.filter(g=g) for g in ("east", "north", "west")]
    areas = [roc_auc_score(rows["y"], rows[model]) for rows in groups for model in "pq"]
    assert drawn.texts() == [f"{m}: AUC {a:.3f}" for m, a in zip("pq" * 3, areas, strict=True)]


def test_colour_and_facet_can_be_chosen_and_keys_may_move():
    result = result_of("roc")
    assert scene(result, color="g").texts("legend-label") == ["east", "north", "west"]
    assert "west · q" in scene(result, facet=["g", "model"]).texts("title-text")
    assert len(scene(result.select(pl.exclude("g"), "g")).lines) == 6


def test_precision_recall_is_steps_over_the_prevalence():
    df = predictions(60, classes=3)
    drawn = scene(df.clf.pr_curve("y", CLASS_SCORES))
    assert {line[0]["interpolate"] for line in drawn.lines} == {"step-before"}
    assert f"2: AP {average_precision_score(df['y'] == 2, df['p2']):.3f}" in drawn.words
    heights = drawn.reader("y")([guide[0]["y"] for guide in drawn.guides])
    assert heights == pytest.approx([(df["y"] == label).mean() for label in range(3)], abs=1e-3)


def test_two_markers_on_other_scales_have_a_threshold_axis_each():
    df = DF[:100].with_columns(q=400 * pl.col("q"))
    for line in scene(df.clf.sweep("y", ["p", "q"], metrics="f1")).lines:
        assert np.ptp([point["x"] for point in line]) > 200


def test_the_best_point_of_a_sweep_is_that_of_a_search():
    df = DF[:80]
    best, cut = max((f1_score(df["y"], df["p"] >= t), t) for t in df["p"])
    drawn = scene(df.clf.sweep("y", "p"))
    [dot] = (dot for dot in drawn.dots if dot["y"] > 0)  # The remark has one above the panel.
    where = [drawn.reader(channel)(dot[channel]) for channel in "xy"]
    assert where == pytest.approx([cut, best], abs=0.003)


def test_labels_that_read_alike_stay_apart():
    long = "x" * 40
    names = {"east": None, "north": f"{long}1{long}", "west": f"{long}2{long}"}
    df = pl.concat(
        [DF.with_columns(pl.col("g").replace(names)), DF.with_columns(g=pl.lit("(null)"))]
    )
    assert len({*scene(df.clf.gain_curve("y", "p", by="g")).texts("legend-label")}) == 4


@pytest.mark.parametrize("place", [0, 3, 30, 60, 90])
def test_long_names_keep_the_part_that_differs(place):
    words = "enterprise customers of the northern region who hold an annual contract for support "
    names = [f"{words[:place]} {i}# {words[place:]}" for i in range(200)]
    for i, text in enumerate(shortened(names, most=32)):
        assert f"{i}#" in text
        assert len(text) <= 32


def test_the_heat_map_prints_every_count():
    df = pl.DataFrame({"y": list("aaabbc"), "pred": list("aabbba")})
    cells = scene(df.clf.confusion_matrix("y", "pred")).items("text")
    in_reading_order = sorted(cells, key=lambda cell: (cell["y"], cell["x"]))
    assert "".join(cell["text"] for cell in in_reading_order) == "210020100"
    errors = df.clf.confusion_matrix("y", "pred").filter(pl.col("truth") != pl.col("pred"))
    assert len(scene(errors).texts()) == 6


@pytest.mark.parametrize("dense", [True, False])
def test_among_many_classes_the_heat_map_shows_the_commonest_confusions(dense):
    right = [(i, i, 5_000 - i) for i in range(200)]
    wrong = [(i, 199 - i, i) for i in range(150, 200)]
    df = pl.DataFrame(right + wrong, ["y", "pred", "c"], orient="row")
    drawn = scene(df.clf.confusion_matrix("y", "pred", count="c", dense=dense))
    assert "30 of 200 classes: the worst, and the most confused" in drawn.words
    assert {str(count) for count in range(185, 200)} <= {*drawn.texts()}


@pytest.mark.parametrize("method", ["roc", "pr_curve"])
def test_a_huge_curve_is_thinned_to_its_shape(method):
    df = predictions(300_000).with_columns(pl.col("user") % 30)
    result = getattr(df.clf, method)("y", "p")
    drawn = scene(result)
    [line] = drawn.lines
    assert len(line) < 2500
    x, y = (drawn.reader(channel)([point[channel] for point in line]) for channel in "xy")
    true_x, true_y = result[1::100, 2].to_numpy(), result[1::100, 3].to_numpy()
    nearest = np.abs(true_x[:, None] - x) + np.abs(true_y[:, None] - y)
    assert nearest.min(axis=1).max() < 2 / 330
    many = getattr(df.clf, method)("y", ["p", "q"], by="user", weight="w").clf.plot()
    assert len(many.to_html(inline=True).encode()) < 2_000_000


def test_a_crowded_chart_says_what_it_leaves_out():
    df = pl.DataFrame({"y": np.arange(3000) % 1000, "pred": np.arange(3000) // 3})
    assert "100 of 1,000" in scene(df.clf.metrics("y", "pred", metrics="f1", average=None)).words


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
        (DF.clf.roc("y", "p"), {"realised": DF}, "on one of `estimate`"),
    ],
)
def test_refusals(frame, arguments, message):
    with pytest.raises(DataError, match=message):
        frame.clf.plot(**arguments)


def test_a_mean_curve_has_its_spread_and_says_what_that_is():
    df = DF.with_columns(fold=pl.col("user") % 4)
    result = df.clf.roc("y", "p", run="fold")
    drawn = scene(result)
    areas = [roc_auc_score(rows["y"], rows["p"]) for rows in df.partition_by("fold")]
    assert f"AUC {np.mean(areas):.3f} ± {np.std(areas, ddof=1):.3f}" in drawn.words
    assert "The mean over 4 runs" in drawn.words
    assert "one standard deviation between runs" in drawn.words
    lows = drawn.reader("y")([max(point["y"], point["y2"]) for point in drawn.items("area")])
    assert np.sort(lows) == pytest.approx(np.sort((result["tpr"] - result["sd"]).clip(0)), abs=4e-3)


def test_the_classification_report_has_a_row_per_class_and_average():
    df = predictions(90, classes=3)
    drawn = scene(df.clf.metrics("y", "pred", metrics="f1", average=[None, "macro"]))
    assert drawn.texts("axis-label")[-4:] == ["0", "1", "2", "macro average"]
    expected = [
        *f1_score(df["y"], df["pred"], average=None),
        f1_score(df["y"], df["pred"], average="macro"),
    ]
    assert drawn.texts() == [f"{value:.3f}" for value in expected]


def test_the_area_of_each_of_ten_folds_is_printed():
    df = DF.with_columns(fold=pl.col("user") % 10).sort("fold")
    areas = [roc_auc_score(rows["y"], rows["p"]) for rows in df.partition_by("fold")]
    drawn = scene(df.clf.roc("y", "p", by="fold"), color="fold")
    assert drawn.texts() == [f"{fold}: AUC {area:.3f}" for fold, area in enumerate(areas)]
    assert len({line[0]["stroke"] for line in drawn.lines}) == 10


def test_the_level_and_the_margin_are_the_results_own():
    compared = DF.clf.compare("y", score=["p", "q"], level=0.952, margin={"roc_auc": 0.03})
    assert "Bars: 95.2% intervals" in scene(compared).words
    assert "the margin of 0.03" in scene(compared).words
    assert "the margin of 0.1" in scene(compared, margin=0.1).words
    stored = scene(compared.drop("level", "margin")).words
    assert "Bars: confidence intervals" in stored
    assert "margin" not in stored
    assert not {"level", "margin"} & {*compared.clf.table().columns}


def test_stacked_levels_and_a_key_named_level_are_keys():
    stacked = pl.concat(DF.clf.intervals("y", "pred", metrics="f1", level=x) for x in (0.5, 0.9))
    assert stacked.clf.table()["level"].to_list() == ["0.5", "0.9"]
    assert "0.5|0.9|level" in scene(stacked).words
    noise = (pl.col("c") / 10).alias("level")
    assert "Bars: confidence" in scene(DF.filter(c=1).clf.intervals("y", "pred", by=noise)).words


@pytest.mark.parametrize("n", [60, 150, 300, 900])
def test_ratios_of_groups_have_their_own_title_and_a_tick_at_the_margin(n):
    rule = {"baseline": "best", "scale": "ratio", "margin": 0.2}
    drawn = scene(DF[:n].clf.compare(pred="pred", across="g", **rule))
    assert "Each g: ratio to the best" in drawn.words
    assert "0.8" in [item["text"] for item in drawn.items("text", "axis-label") if item["opacity"]]


@pytest.mark.parametrize("suffix", ["png", "svg"])
def test_a_control_character_is_drawn_as_its_sign(suffix, tmp_path):
    df = DF.with_columns(pl.col("g").replace("east", "\x1b[32mok").alias("g\x00"))
    chart = df.clf.roc("y", "p", by="g\x00").clf.plot(title="\x07")
    chart.save(tmp_path / f"chart.{suffix}")
    assert "␛[32mok" in Scene(chart).texts("legend-label")


def test_to_html_takes_what_a_plain_charts_does():
    page = DF.clf.roc("y", "p").clf.plot().to_html("", "mine", {"actions": False})
    assert '"actions": false' in page


def test_a_page_is_offline_unless_the_small_one_is_asked_for(tmp_path):
    roc, path = DF.clf.roc("y", "p", by="g").clf.plot(), tmp_path / "page.html"
    rule = alt.Chart().mark_rule().encode(x=alt.datum(0.1))
    for chart in (roc, (roc | roc) & roc, roc + rule, roc.facet("g:N")):
        chart.save(path)
        assert 'src="http' not in path.read_text()
    roc.save(path, inline=False)
    assert 'src="http' in path.read_text()


@pytest.mark.parametrize("kind", [None, "explorer"])
def test_millions_of_points_give_a_small_page(kind, tmp_path):
    rng, n = np.random.default_rng(0), 2_000_000
    df = pl.DataFrame({"y": rng.random(n) < 0.3, "p": rng.random(n), "w": rng.random(n)})
    df.clf.roc("y", "p", weight="w").clf.plot(kind).save(path := tmp_path / "page.html")
    assert path.stat().st_size < 2_000_000
