"""The report and a chart in Firefox, which Mozilla's own driver steers."""

import gc
import shutil

import polars as pl
import pytest
from marionette_driver.keys import Keys
from sklearn import metrics as sk
from support import HOSTILE, predictions, require

pytestmark = pytest.mark.browser
DF = predictions(600).with_columns(pl.col("g").replace("east", HOSTILE))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "Firefox on PATH", "CLFEVAL_REQUIRE_BROWSER")
    from marionette_driver.marionette import Marionette

    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        bin=program, headless=True, port=0, workspace=str(folder), gecko_log=str(folder / "log")
    )
    try:
        driver.start_session()
        driver.timeout.implicit = 30
        yield driver
    finally:
        driver.cleanup()
        gc.collect()  # Its profiles cannot remove themselves once Python is shutting down.


def find(firefox, selector):
    return firefox.find_element("css selector", selector)


def test_the_report_draws_and_follows_its_controls(firefox, tmp_path):
    def assert_counts_are_of_the_controls():
        segment, model = (find(firefox, f"#{name} :checked").text for name in ("segment", "model"))
        rows = DF if segment == "All rows" else DF.filter(g=segment)
        called = rows[model] >= float(find(firefox, "#threshold").text)
        counts = [int(find(firefox, f"#{name}").text) for name in ("tn", "fp", "fn", "tp")]
        assert counts == sk.confusion_matrix(rows["y"], called).ravel().tolist()

    path = tmp_path / "report.html"
    DF.clf.report("y", score=["p", "q"], by="g").save(path)
    firefox.navigate(path.as_uri())
    for part in ("chart-roc", "chart-pr", "chart-scores", "calibration", "segments"):
        find(firefox, f"#{part} svg .role-mark path")
    find(firefox, "#segment [value='1']").click()
    find(firefox, "#model [value='1']").click()
    find(firefox, "#least_recall").send_keys("0.9")
    assert f"segment {HOSTILE} · model q" in find(firefox, "#explorer .finding").text
    assert 0.9 <= float(find(firefox, "#recall").text) < 0.95
    assert_counts_are_of_the_controls()

    firefox.navigate("about:blank")
    firefox.go_back()
    assert_counts_are_of_the_controls()
    assert firefox.execute_script("return window.injected", sandbox=None) is None


def test_a_saved_chart_draws_with_its_labels_as_text(firefox, tmp_path):
    path, chart = tmp_path / "roc.html", DF.clf.roc("y", "p", by="g").clf.plot(color="g")
    chart.save(path, inline=True, embed_options={"renderer": "svg"})
    firefox.navigate(path.as_uri())
    find(firefox, "svg .mark-line.role-mark path")
    assert HOSTILE in find(firefox, "svg.marks").get_property("textContent").replace("\u2060", "")
    assert firefox.execute_script("return window.injected", sandbox=None) is None


def test_the_explorer_follows_its_slider(firefox, tmp_path):
    DF.clf.roc("y", "p", by="g").clf.plot("explorer").save(path := tmp_path / "explorer.html")
    firefox.navigate(path.as_uri())
    find(firefox, "select option:last-child").click()
    find(firefox, "input[type=range]").send_keys(Keys.HOME, *[Keys.PAGE_UP] * 3)
    marks = firefox.find_elements("css selector", ".mark-text.role-mark text")
    texts = [each.get_property("textContent") for each in marks]
    threshold, rows = (
        float(texts[0].split()[-1]),
        DF.filter(g=find(firefox, "select :checked").text),
    )
    assert 0.2 < threshold < 0.4
    tn, fp, fn, tp = sk.confusion_matrix(rows["y"], rows["p"] >= threshold).ravel()
    assert [int(text) for text in texts[2::2]] == [tp, fn, fp, tn]
