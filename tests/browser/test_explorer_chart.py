"""`plot(kind="explorer")` in Chromium."""

import re

import polars as pl
import pytest
from charting import DF
from sklearn.metrics import confusion_matrix


def checked_threshold(page, df, score):
    """The printed threshold, which must give the printed counts."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")
    texts = page.locator(".mark-text.role-mark text").all_text_contents()
    threshold = float(re.fullmatch("At the threshold (.+)", texts[0])[1].replace("∞", "inf"))
    tn, fp, fn, tp = confusion_matrix(df["y"], df[score] >= threshold).ravel()
    assert [int(text) for text in texts[2::2]] == [tp, fn, fp, tn]
    return threshold


@pytest.mark.parametrize("method", ["roc", "pr_curve", "sweep"])
def test_the_counts_follow_the_mouse_the_keys_and_the_menu(method, open_page):
    page = open_page(getattr(DF.clf, method)("y", ["p", "q"]).clf.plot("explorer"))
    slider, dot = page.locator("input[type=range]"), page.locator(".mark-symbol.role-mark path")
    first, places = checked_threshold(page, DF, "p"), [each.bounding_box() for each in dot.all()]
    slider.click(position={"x": 20, "y": 8})
    assert checked_threshold(page, DF, "p") < first
    assert [
        each.bounding_box()["x"] > old["x"] for each, old in zip(dot.all(), places, strict=True)
    ] == [True] * 2
    slider.press("End")
    assert checked_threshold(page, DF, "p") > DF["p"].max()
    slider.press("Home")
    assert checked_threshold(page, DF, "p") <= DF["p"].min()
    slider.press("PageUp")
    page.select_option("select", label="q")
    assert checked_threshold(page, DF, "q") >= float(slider.input_value())


def test_a_finger_moves_it_and_unlike_scales_each_get_the_whole_slider(on_phone):
    df = DF.with_columns(q=400 * pl.col("q"))
    page = on_phone(df.clf.roc("y", ["p", "q"], max_points=50).clf.plot("explorer"))
    box = page.locator("input[type=range]").bounding_box()
    page.touchscreen.tap(box["x"] + 0.75 * box["width"], box["y"] + box["height"] / 2)
    for score in "pq":
        page.select_option("select", label=score)
        assert 0.15 < (df[score] >= checked_threshold(page, df, score)).mean() < 0.3


def test_the_slider_reaches_the_whole_curve_of_skewed_scores(open_page):
    df = DF.with_columns(pl.col("p") ** 30)
    page = open_page(df.clf.roc("y", "p").clf.plot("explorer"))
    slider, shares = page.locator("input[type=range]"), []
    for key in ["Home", *["PageUp"] * 10]:
        slider.press(key)
        shares.append((df["p"] >= checked_threshold(page, df, "p")).mean())
    assert (shares[0], shares[-1]) == (1, 0)
    assert pl.Series(shares).diff().min() > -0.2
