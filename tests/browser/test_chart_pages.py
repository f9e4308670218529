"""What a reader sees and does in Chromium."""

import re
from datetime import date, datetime
from itertools import combinations
from zoneinfo import ZoneInfo

import altair as alt
import numpy as np
import polars as pl
import pytest
from charting import DF, RESULTS, rare_events, result_of
from scipy.stats import binomtest
from support import AWKWARD_NAME, HOSTILE

TINY = pl.DataFrame({"y": [1, 1, 0, 0], "a": [0.9, 0.4, 0.6, 0.1], "b": [0.1, 0.2, 0.3, 0.4]})
LINES = ".mark-line.role-mark path:not([stroke-dasharray])"
DOTS = ".mark-symbol.role-mark path:not([opacity='0'])"


def text(page):
    return "|".join(page.locator("svg.marks text").all_text_contents()).replace("\u2060", "")


def boxes(page, selector):
    script = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    return page.eval_on_selector_all(selector, script)


def centre(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def attributes(page, selector, name):
    return page.eval_on_selector_all(selector, f"all => all.map(e => e.getAttribute('{name}'))")


def tooltip(page, box):
    page.mouse.move(*centre(box))
    return " ".join(page.wait_for_selector("#vg-tooltip-element.visible").inner_text().split())


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")


def zoom(page, *steps):
    page.keyboard.down("Control")
    for step in steps:
        page.mouse.wheel(0, step)
        settle(page)
    page.keyboard.up("Control")


@pytest.mark.parametrize("method", RESULTS)
def test_users_text_stays_text(method, open_page):
    df = DF.with_columns(pl.col("g").replace({"east": HOSTILE, "north": "constructor"}))
    drawn = text(
        open_page(result_of(method, df.rename({"g": AWKWARD_NAME}), AWKWARD_NAME).clf.plot())
    )
    assert HOSTILE in drawn
    assert "constructor" in drawn


@pytest.mark.parametrize("name", ["constructor", "toString"])
def test_a_key_may_be_named_as_what_every_object_has(name, open_page):
    df = DF.with_columns(pl.col("g").alias(name))
    page = open_page(df.clf.roc("y", "p", by=name).clf.plot())
    assert page.locator(LINES).count() == 3
    assert name in text(page)
    page = open_page(df.clf.metrics("y", score="p", by=pl.col("week").alias(name)).clf.plot())
    assert page.locator(DOTS).count() == 12
    page = open_page(df.clf.diagnose_fit("y", score="p", by=pl.col("c").alias(name)).clf.plot())
    assert name in text(page)


def test_slices_name_their_metric(open_page):
    found = DF.clf.find_slices("y", "pred", features="unsure", metric="f1")
    assert "F1, less that of the rest" in text(open_page(found.clf.plot()))


def test_the_bins_of_a_rare_event_lie_apart_and_show_their_sizes(open_page):
    page = open_page(rare_events().clf.calibration_curve("y", "p").clf.plot())
    centres = [centre(box) for box in boxes(page, DOTS)]
    assert len(centres) == 10
    assert min(np.hypot(*np.subtract(a, b)) for a, b in combinations(centres, 2)) > 9
    assert "4,000" in text(page)
    uniform = rare_events().clf.calibration_curve("y", "p", strategy="uniform")
    widths = [box["width"] for box in boxes(open_page(uniform.clf.plot()), DOTS)]
    assert max(widths) > 3 * min(widths)


def test_no_line_runs_through_the_areas_of_panels(open_page):
    page = open_page(result_of("pr_curve").clf.plot())
    remarks = page.locator(".mark-text.role-mark text", has_text="AP")
    assert remarks.count() == 6
    # Neither clipped nor covered: the text itself is what lies at its place.
    script = """text => {
        const box = text.getBoundingClientRect();
        text.style.pointerEvents = "all";
        return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === text;
    }"""
    assert all(remark.evaluate(script) for remark in remarks.all())
    bottoms = [box["y"] + box["height"] for box in (each.bounding_box() for each in remarks.all())]
    assert max(bottoms) <= min(box["top"] for box in boxes(page, LINES))


def test_hover_gives_the_threshold_and_its_counts(open_page):
    page = open_page(TINY.clf.roc("y", "a").clf.plot())
    said = tooltip(page, boxes(page, LINES)[0])
    assert said.endswith("threshold 0.6 fpr 0.5 tpr 0.5 tp 1 fp 1 fn 1 tn 1")


@pytest.mark.parametrize(("method", "by"), [("roc", None), ("roc", "g"), ("intervals", "g")])
def test_a_second_click_on_the_legend_brings_all_back(method, by, open_page):
    page = open_page(result_of(method, by=by).clf.plot())
    entry = centre(boxes(page, ".role-legend-label text")[0])
    for expected in ({"1", "0.08"}, {"1"}):
        page.mouse.click(*entry)
        settle(page)
        assert {*attributes(page, LINES if method == "roc" else DOTS, "opacity")} == expected


def test_bounds_are_printed(open_page):
    df = pl.DataFrame({"y": 1, "old": [1] * 27 + [0] * 14, "new": [1] * 38 + [0] * 3})
    low, high = binomtest(27, 41).proportion_ci(method="wilson")
    page = open_page(df.clf.intervals("y", "old", metrics="recall").clf.plot())
    assert f"0.659 ({low:.3f} to {high:.3f})" in text(page)
    compared = df.clf.compare("y", ["old", "new"], metrics="recall")
    low, high = compared["low", "high"].row(0)
    drawn = text(open_page(compared.clf.plot()))
    assert f"{11 / 41:.3f} ({low:.3f} to {high:.3f})" in drawn
    assert "the baseline, old" in drawn


def test_a_decision_curve_of_rare_events_fills_its_frame(open_page):
    page = open_page(rare_events().clf.decision_curve("y", "p").clf.plot())
    numbers = page.locator(".role-axis-label").first.locator("text").all_text_contents()
    assert 0.05 < float(numbers[-1]) <= 0.3
    assert boxes(page, LINES)[0]["height"] > 330 / 2


def test_a_sweep_marks_its_best_f1_and_leaves_out_the_leaps_of_its_last_calls(open_page):
    assert "F1: best 0.8 at 0.4" in text(open_page(TINY.clf.sweep("y", "a").clf.plot()))
    page = open_page(rare_events().clf.sweep("y", "p").clf.plot())
    assert page.locator(DOTS).count() == 2  # One stands by the remark.
    for path in attributes(page, LINES, "d")[::2]:
        heights = [float(point.split(",")[1]) for point in path.split("L")]
        assert np.abs(np.diff(heights)).max() < 330 / 25


def test_a_picked_threshold_states_its_cases(open_page):
    drawn = text(open_page(TINY.clf.pick_threshold("y", "a", maximize="f1").clf.plot()))
    assert "At the threshold 0.4|n = 4, finds 2 of 2, 1 false alarm" in drawn
    drawn = text(open_page(TINY.clf.pick_threshold("y", ["a", "b"], maximize="f1").clf.plot()))
    assert "finds 2 of 2, 2 false alarms" in drawn


def test_the_wheel_scrolls_the_page_and_zoom_is_held_to_the_data(open_page):
    page = open_page(TINY.clf.roc("y", "a").clf.plot())
    page.evaluate("document.body.style.height = '3000px'")
    whole, (x, y) = attributes(page, LINES, "d"), centre(boxes(page, LINES)[0])
    assert "zoom" not in text(page)
    page.mouse.move(x, y)
    page.wait_for_selector("text=Ctrl + scroll to zoom")
    page.mouse.wheel(0, 20)
    page.wait_for_function("scrollY > 0")
    assert attributes(page, LINES, "d") == whole
    zoom(page, -300)
    page.wait_for_selector("text=Double-click to reset")
    assert attributes(page, LINES, "d") != whole
    page.mouse.dblclick(x, y)
    page.wait_for_selector("text=Double-click to reset", state="detached")
    assert attributes(page, LINES, "d") == whole
    zoom(page, -300, 900, 900)
    page.mouse.down()
    page.mouse.move(x + 80, y + 80, steps=3)
    page.mouse.up()
    settle(page)
    assert attributes(page, LINES, "d") == whole


@pytest.mark.parametrize("by", [None, "g"])
def test_each_series_keeps_its_colour_in_joined_charts(by, open_page):
    roc, pr = (result_of(method, by=by).clf.plot() for method in ("roc", "pr_curve"))
    colours = attributes(open_page(roc | pr), LINES, "stroke")
    assert colours == ["#4c78a8", "#f58518"] * (6 if by else 2)


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Auckland"])
def test_the_browsers_time_zone_shifts_no_date(zone, open_page):
    def series(*moments):
        chart = pl.DataFrame({"at": moments, "recall": [0.5, 0.7]}).clf.plot()
        return open_page(chart, timezone_id=zone)

    page = series(date(2026, 3, 1), date(2026, 3, 2))
    assert "2026-03-01|2026-03-02" in text(page)
    assert "period 2026-03-01 value 0.5" in tooltip(page, boxes(page, DOTS)[0])
    page = series(*(datetime(2026, 3, 1, hour, tzinfo=ZoneInfo("Asia/Tokyo")) for hour in (1, 9)))
    assert "2026-03-01 01:00|2026-03-01 09:00|at (Asia/Tokyo)" in text(page)


def test_a_time_axis_draws_where_scripts_may_not_be_compiled(open_page):
    """As in Streamlit, where Vega interprets its expressions."""
    page = open_page(DF.clf.intervals("y", score="p", by="week").clf.plot(), interpreted=True)
    assert boxes(page, LINES)[0]["width"] > 300
    assert "2026-01-05" in text(page)


def test_another_click_on_the_legend_shows_that_series_alone(open_page):
    page = open_page(TINY.clf.roc("y", ["a", "b"]).clf.plot())
    for entry, expected in enumerate([["1", "0.08"], ["0.08", "1"]]):
        page.mouse.click(*centre(boxes(page, ".role-legend-label text")[entry]))
        settle(page)
        assert attributes(page, LINES, "opacity") == expected


def test_thresholds_and_narrow_bounds_have_enough_digits_and_the_level(open_page):
    df = pl.DataFrame({"y": [1, 0], "a": [0.99987, 0.99986], "b": [0.00662, 0.00661]})
    drawn = text(open_page(df.clf.pick_threshold("y", ["a", "b"], maximize="f1").clf.plot()))
    assert "|0.99987|" in drawn
    assert "|0.00662|" in drawn
    df = pl.DataFrame({"y": 0, "said": [1, 0], "k": [2000, 998_000]})
    found = df.clf.intervals("y", "said", count="k", metrics="fpr", level=0.9)
    low, high = binomtest(2000, 10**6).proportion_ci(0.9, "wilson")
    drawn = text(open_page(found.clf.plot()))
    assert f"0.00200 ({low:.5f} to {high:.5f})" in drawn
    assert "Bars: 90% intervals" in drawn


def test_a_picture_is_saved_by_keyboard_and_without_hints(open_page):
    page = open_page(TINY.clf.roc("y", "a").clf.plot())
    page.mouse.move(*centre(boxes(page, LINES)[0]))
    zoom(page, -300)
    page.mouse.move(1100, 800)
    page.locator(".vega-embed summary").press("Enter")
    for kind, start in [("PNG", b"\x89PNG"), ("SVG", b"<svg")]:
        with page.expect_download() as download:
            page.get_by_text(f"Save as {kind}").press("Enter")
        saved = download.value.path().read_bytes()
        assert saved.startswith(start)
        assert download.value.suggested_filename == f"roc-curve.{kind.lower()}"
        assert b"Double-click" not in saved


def test_a_saved_chart_fits_a_phone_and_its_text_can_be_read(on_phone):
    df = DF.with_row_index("id").with_columns(fold=pl.col("id") % 5)
    board = df.clf.compare("y", score=["p", "q"], id="id", run="fold", baseline="best")
    for chart in (result_of("roc").clf.plot(), board.clf.plot()):
        page = on_phone(chart.properties(title="Mine"))
        assert (page.title(), page.evaluate("document.documentElement.scrollWidth")) == (
            "Mine",
            360,
        )
        assert min(box["height"] for box in boxes(page, ".role-axis-label text")) > 8
    bars, ticks = boxes(page, ".mark-rule.role-mark line"), page.locator("text", has_text="|")
    bar = next(box for box in bars if box["width"] > 5)
    assert ticks.count() >= 5
    assert all(
        not tick.bounding_box()["y"] < bar["y"] < tick.bounding_box()["y"] + 6
        for tick in ticks.all()
    )


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_tap_prints_the_threshold_and_its_counts_without_any_script(is_joined, on_phone):
    chart = TINY.clf.roc("y", "a").clf.plot()
    page = on_phone(
        alt.vconcat(chart, TINY.clf.pr_curve("y", "a").clf.plot()) if is_joined else chart
    )
    page.touchscreen.tap(*centre(boxes(page, LINES)[0]))
    settle(page)
    said = page.locator(".mark-text.role-mark tspan").all_text_contents()
    assert said[:4] == ["threshold 0.6", "fpr 0.5, tpr 0.5", "tp 1, fp 1", "fn 1, tn 1"]


def test_a_click_on_the_shared_legend_isolates_the_series_in_each_chart(open_page):
    roc, pr = (result_of(method, by=None).clf.plot() for method in ("roc", "pr_curve"))
    page = open_page(roc | pr)
    assert page.locator(".role-legend-label text").all_text_contents() == ["p", "q"]
    page.mouse.click(*centre(boxes(page, ".role-legend-label text")[1]))
    settle(page)
    assert attributes(page, LINES, "opacity") == ["0.08", "1"] * 2
    assert attributes(page, LINES, "stroke") == ["#4c78a8", "#f58518"] * 2


def test_a_script_in_a_label_stays_text_after_the_users_own_edits(open_page):
    df = DF.with_columns(pl.col("g").replace("east", HOSTILE))
    roc = df.clf.roc("y", "p", by="g").clf.plot()
    rule = alt.Chart().mark_rule().encode(x=alt.datum(0.1))
    assert text(open_page(alt.hconcat(roc + rule, roc.facet("g:N")))).count(HOSTILE) >= 4


@pytest.mark.parametrize(
    "method", ["roc", "intervals", "confusion_matrix", "diagnose_fit", "drift"]
)
def test_labels_stay_apart_in_a_small_chart(method, open_page):
    page = open_page(result_of(method).clf.plot(width=40, height=20))
    labels = boxes(
        page, ".role-axis-label text:not([opacity='0']), .mark-text.role-mark text:not(:empty)"
    )
    for a, b in combinations(labels, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 3


@pytest.mark.parametrize(
    "chart",
    [
        lambda: DF.clf.roc("y", "p").clf.plot(),
        lambda: DF.clf.roc("y", "p").clf.plot("det"),
        lambda: rare_events().clf.calibration_curve("y", "p").clf.plot(),
        lambda: DF.clf.intervals("y", score="p", metrics="brier", by="week").clf.plot(),
    ],
    ids=["roc", "det", "calibration", "weeks"],
)
def test_ticks_remain_far_in(chart, open_page):
    page = open_page(chart())
    x, y = centre(boxes(page, LINES)[0])
    page.mouse.move(x + 17, y - 11)
    zoom(page, *[-600] * 8)
    for axis in page.locator(".role-axis-label").all():
        ticks = axis.locator("text:not([opacity='0'])").all_text_contents()
        assert len({*ticks}) == len(ticks) >= 2


def test_no_axis_stands_under_an_empty_place(open_page):
    page = open_page(DF.clf.roc("y", "p", by=(pl.row_index() % 10).alias("k")).clf.plot(facet="k"))
    assert text(page).count("False positive rate") == page.locator(LINES).count() == 10


def test_harm_and_doubt_are_named(open_page):
    drawn = text(open_page(rare_events().clf.decision_curve("y", pl.col("p") ** 0.3).clf.plot()))
    assert "below zero" in drawn
    assert "next to no benefit" not in drawn
    page = open_page(TINY.head(3).clf.intervals("y", score="a", metrics="roc_auc").clf.plot())
    assert "no bounds, so unsure" in text(page)


def test_ticks_lie_on_the_weeks(open_page):
    mondays = pl.date_range(date(2025, 1, 6), date(2025, 4, 21), "1w", eager=True)
    page = open_page(
        pl.DataFrame({"week": mondays, "recall": np.linspace(0.5, 0.9, 16)}).clf.plot()
    )
    ticks = page.locator(".role-axis-label").first.locator("text").all_text_contents()
    assert len(ticks) > 3
    assert {*ticks} <= {f"{day:%b} {day.day}" for day in mondays}


def test_a_large_matrix_has_its_worst_class_and_notes_refusals(open_page):
    rng = np.random.default_rng(0)
    y = rng.choice(40, 8000, p=np.arange(50, 10, -1) / 1220)
    said = np.where(rng.random(8000) < np.where(y == 39, 0.1, 0.6), y, rng.integers(40, size=8000))
    df = pl.DataFrame({"y": y, "said": np.where(np.arange(8000) % 10, said, -1)})
    drawn = text(open_page(df.clf.confusion_matrix("y", "said", abstain=-1).clf.plot()))
    assert "|39|" in drawn
    assert "10.0% of rows that were refused" in drawn


@pytest.mark.parametrize("method", RESULTS)
def test_every_chart_takes_a_title_and_a_size(method, open_page):
    page = open_page(result_of(method).clf.plot(title=HOSTILE, width=222, height=133))
    assert HOSTILE in text(page)
    panels = attributes(page, "path.background", "d")
    sizes = [[*map(float, re.search(r"h(.+)v(.+)h", each).groups())] for each in panels]
    # It is higher where its rows need the room.
    assert any(width == 222 and 133 <= height < 250 for width, height in sizes)


def test_a_change_names_its_metric(open_page):
    found = DF.clf.explain_change(
        "y", score=["p", "q"], metric="recall", across="week", features="g"
    )
    assert "Recall: why it changed" in text(open_page(found.clf.plot()))
