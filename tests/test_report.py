import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import AWKWARD_NAME, CLASS_SCORES, HOSTILE, close, predictions

from polars_clfeval import DataError, tally

DF = predictions(600)
COUNTS = ["tp", "fp", "fn", "tn"]


def parts(report):
    return re.findall(r'<section id="(\w+)"', report.to_html())


def shown(page, name):
    return float(page.locator(f"#{name}").inner_text().replace(",", ""))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pred": "pred"}, "headline classes"),
        ({"score": pl.col("p") * 9}, "headline explorer"),
        ({"score": pl.col("p") * 9, "threshold": 4}, "headline explorer classes"),
        ({"score": {0: "p0", 1: "p1"}}, "headline explorer calibration classes"),
        (
            {"pred": ["pred", "other"], "score": ["p", "q"], "by": "g", "features": "c"},
            "headline winner explorer calibration classes segments slices",
        ),
    ],
)
def test_a_part_that_does_not_apply_is_left_out(arguments, expected):
    report = DF.clf.report("y", **arguments)
    assert parts(report) == expected.split()
    assert DF.lazy().clf.report("y", **arguments).to_html() == report.to_html()
    assert parts(DF.clear().clf.report("y", **arguments)) == ["headline"]


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_explorer_shows_what_confusion_gives(weight, open_page):
    df = predictions(900, classes=3).with_columns(
        old=pl.concat_arr("p1", "p0", "p2"),
        new=pl.concat_arr(pl.col("p0", "p1", "p2").cast(pl.Float32)),
    )
    page = open_page(df.clf.report("y", score=["old", "new"], by="g", weight=weight))
    seen = set()
    for step, segment, model, label in [
        (20, "All rows", "old", 0),
        (90, "west", "new", 2),
        (60, "east", "new", 1),
    ]:
        page.locator("#step").fill(str(step))
        for name, choice in [("segment", segment), ("model", model), ("class", str(label))]:
            page.locator(f"#{name}").select_option(label=choice)
        rows = df if segment == "All rows" else df.filter(g=segment)
        on = {"score": model, "positive": label, "weight": weight}
        [expected] = rows.clf.confusion("y", threshold=shown(page, "threshold"), **on).to_dicts()
        assert [shown(page, name) for name in COUNTS] == close(
            [expected[name] for name in COUNTS], 1e-6
        )
        for name in ("precision", "recall", "f1", "accuracy"):
            assert shown(page, name) == pytest.approx(expected[name], abs=6e-4)
        marker = page.locator("#chart-roc .mark-symbol.role-mark path").get_attribute("transform")
        x, y = map(float, re.findall(r"[\d.]+", marker))
        assert (x / 250, 1 - y / 250) == pytest.approx(
            (shown(page, "fpr"), expected["recall"]), abs=1e-3
        )
        seen.add(page.locator("#chart-scores .mark-rule.role-mark line").get_attribute("transform"))
    assert len(seen) == 3


def test_every_part_counts_the_same_rows(open_page):
    df = DF.with_columns(pl.when(pl.col("c") > 1).then("pred"))
    page = open_page(df.clf.report("y", "pred", score="p", missing="drop"))
    assert sum(shown(page, name) for name in COUNTS) == df["pred"].count()
    assert (
        f"{df['pred'].null_count()} more had missing values" in page.locator("header").inner_text()
    )


def test_selectors_and_expressions_mean_what_they_do_elsewhere():
    df, by = DF.select("y", "p", "q", "c", model="g"), (pl.col("c") // 2).alias("c")
    picked = df.clf.pick_threshold("y", ["p", "q"], maximize="f1", by=by)
    on = {"by": by, "threshold": picked}
    selected = df.clf.report("y", score=pl.exclude("y", "c", "model"), **on)
    assert selected.to_html() == df.clf.report("y", score=["p", "q"], **on).to_html()
    assert "slices" in parts(df.clf.report("y", score="p", features="model"))


def test_the_explorer_opens_among_the_scores(open_page):
    page = open_page(DF.clf.report("y", score=pl.col("p") / 50))
    assert 0.3 < shown(page, "selection_rate") < 0.7


def test_hostile_text_stays_text(open_page):
    df = DF.select(
        pl.col("y").replace_strict({0: "no", 1: HOSTILE}),
        pl.col("g").replace("east", HOSTILE).alias(AWKWARD_NAME),
        pl.col("p").alias(HOSTILE),
        "q",
    )
    on = {"score": [HOSTILE, "q"], "by": AWKWARD_NAME, "features": AWKWARD_NAME}
    report = df.clf.report("y", positive=HOSTILE, title=HOSTILE + "{{ 1 + 1 }}", **on)
    page = open_page(report)
    assert page.title() == page.locator("h1").inner_text() == HOSTILE + "{{ 1 + 1 }}"
    for name in ("headline", "winner", "explorer", "classes", "segments"):
        assert HOSTILE in page.locator(f"#{name}").text_content()
    assert "<script" not in report._repr_html_()


def test_it_fits_a_phone(open_page):
    page = open_page(DF.clf.report("y", "pred", score="p", by="g"), width=375)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_headline_of_two_models_is_whole_on_a_phone(open_page):
    df = DF.with_columns(q=pl.col("p").round(1))
    page = open_page(df.clf.report("y", score=["p", "q"]), width=375)
    assert page.locator("#headline .scroll").evaluate("t => t.scrollWidth - t.clientWidth") == 0


def test_small_and_one_class_segments_are_marked(open_page):
    df = DF.with_columns(
        n=pl.when((pl.col("user") < 5) & (pl.col("y") == 1)).then(None).otherwise("g")
    )
    page = open_page(df.clf.report("y", score="p", by="n"))
    assert page.locator("#segments .key small").all_inner_texts() == ["one class, small"]
    page.locator("#segment").select_option(label="(null)")
    assert page.locator("#fpr").inner_text() == "undefined"


def test_the_winner_is_named_with_its_certainty():
    df = DF.with_columns(nearly=pl.col("p").round(1))
    assert (
        "p has the best roc_auc, and its lead is more"
        in df.clf.report("y", score=["q", "p"]).to_html()
    )
    assert "could be chance" in df.clf.report("y", score=["nearly", "p"]).to_html()


def test_it_holds_no_rows_and_does_not_grow_with_them():
    small, large = (predictions(n) for n in (2_000, 200_000))
    pages = [df.clf.report("y", score="p", metrics="roc_auc").to_html() for df in (small, large)]
    assert len(pages[1]) < 1.02 * len(pages[0])
    assert not any(repr(score) in pages[0] for score in small["p"])


def test_a_thousand_classes_and_segments_say_what_is_left_out(open_page):
    rng, n = np.random.default_rng(0), 3000
    df = pl.DataFrame({"y": np.arange(n) % 1000, "p": rng.dirichlet(np.ones(1000), n)})
    report = df.with_columns(g=np.arange(n) // 3).clf.report(
        "y", score="p", by="g", metrics="accuracy"
    )
    notes = " ".join(open_page(report).locator(".left-out").all_inner_texts())
    assert "of 1,000 classes" in notes
    assert "of 1,000 segments" in notes
    assert len(report.to_html().encode()) < 3_000_000


def test_a_tally_gives_the_same_page():
    df = predictions(classes=3, digits=1)
    on = {"score": CLASS_SCORES, "by": "g"}
    pages = [rows.clf.report("y", **on).to_html() for rows in (df, tally(df, "y", **on))]
    assert len({tuple(re.findall(r"<td.*?</td>", page)) for page in pages}) == 1


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path, report = tmp_path / "report.html", DF.clf.report("y", "pred")
    report.save(path)

    def write_half(self, text, encoding):
        self.write_bytes(text[:100].encode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", write_half)
    with pytest.raises(OSError, match=r"No space.*report\.html"):
        report.save(path)
    assert path.read_text(encoding="utf-8") == report.to_html()
    assert list(tmp_path.iterdir()) == [path]


def test_too_many_models_are_refused():
    with pytest.raises(DataError, match="at most 8 models"):
        DF.clf.report("y", score=[pl.col("p").alias(str(i)) for i in range(9)])
