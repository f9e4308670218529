"""What the report says, and its file. What needs a browser is in `tests/browser`."""

import os
import re
import stat
import threading

import altair as alt
import numpy as np
import polars as pl
import pytest
from reports import calibrated, parts, payments, summary, text
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from support import CLASS_SCORES, predictions

from polars_clfeval import DataError, DataWarning, Report, tally

DF = predictions(600)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pred": "pred"}, "headline classes"),
        ({"score": pl.col("p") * 9}, "headline explorer"),
        ({"score": pl.col("p") * 9, "threshold": 4}, "headline classes explorer"),
        ({"score": {0: "p0", 1: "p1"}}, "headline explorer calibration"),
        ({"score": "p"}, "headline explorer calibration"),
        (
            {"pred": ["pred", "other"], "score": ["p", "q"], "by": "g", "features": "c"},
            "headline winner classes explorer calibration segments slices",
        ),
    ],
)
def test_a_part_that_does_not_apply_is_left_out(arguments, expected):
    report = DF.clf.report("y", **arguments)
    assert parts(report) == expected.split()
    assert DF.lazy().clf.report("y", **arguments).to_html() == report.to_html()
    assert parts(DF.clear().clf.report("y", **arguments)) == ["headline"]


def test_selectors_and_expressions_mean_what_they_do_elsewhere():
    df, by = DF.select("y", "p", "q", "c", model="g"), (pl.col("c") // 2).alias("c")
    picked = df.clf.pick_threshold("y", ["p", "q"], maximize="f1", by=by)
    on = {"by": by, "threshold": picked}
    selected = df.clf.report("y", score=pl.exclude("y", "c", "model"), **on)
    assert selected.to_html() == df.clf.report("y", score=["p", "q"], **on).to_html()
    assert "slices" in parts(df.clf.report("y", score="p", features="model"))


def test_the_winner_is_named_with_its_certainty():
    df = DF.with_columns(nearly=pl.col("p").round(1), same="p")
    p, q = (sk.roc_auc_score(df["y"], df[name]) for name in "pq")
    sure = (
        f"p has the best ROC AUC, {p:.3f} against {q:.3f} for q, and its lead is more than chance"
    )
    assert sure in summary(df.clf.report("y", score=["q", "p"]))
    assert "could be chance" in summary(df.clf.report("y", score=["nearly", "p"]))
    assert "same and p tie" in summary(df.clf.report("y", score=["same", "p"]))
    assert "p has the best log loss" in summary(
        df.clf.report("y", score=["q", "p"], metrics="log_loss")
    )


def test_a_score_that_runs_the_wrong_way_is_called_out():
    assert "worse than guessing" in summary(DF.clf.report("y", score=-pl.col("p")))


@pytest.mark.parametrize(
    ("share", "judge"), [(0.03, "F1"), (0.5, "accuracy"), (0.97, "balanced accuracy")]
)
def test_the_judging_metric_suits_the_prevalence(share, judge):
    df = pl.DataFrame({"y": np.arange(1000) < 1000 * share, "pred": np.arange(1000) % 3 == 0})
    assert f"The verdicts are by {judge}," in summary(df.clf.report("y", "pred"))


def test_segments_that_differ_by_chance_alone_are_not_called_weak():
    df = predictions(6000).with_columns(g=pl.col("user") % 30)
    found = summary(df.clf.report("y", score="p", by="g", metrics="roc_auc"))
    assert "No segment is a sure weak spot" in found


def test_the_worst_of_forty_segments_are_shown_however_small():
    df = predictions(9000).with_columns(g=pl.int_range(pl.len()).sqrt().floor() // 2.4)
    df = df.with_columns(
        p=pl.when(pl.col("g").is_in([3.0, 5.0])).then(1 - pl.col("p")).otherwise("p")
    )
    assert df["g"].n_unique() == 40
    segments = text(df.clf.report("y", score="p", by="g", metrics="roc_auc"), "segments")
    assert re.search(r"weak in g = [35]\.0 .* weak in g = [35]\.0", segments)
    assert "g = 39.0" in segments
    assert "Only 30 of 40 segments are shown: the worst and the largest." in segments


def test_a_theme_or_a_data_transformer_changes_nothing():
    def page():
        return payments(3000).clf.report("fraud", score=["old", "new"], by="country").to_html()

    plain = page()
    with alt.theme.enable("dark"), alt.data_transformers.enable("vegafusion"):
        assert page() == plain
        assert (alt.theme.active, alt.data_transformers.active) == ("dark", "vegafusion")


def test_it_holds_no_rows_and_does_not_grow_with_them():
    small, large = (predictions(n) for n in (2_000, 200_000))
    pages = [df.clf.report("y", score="p", metrics="roc_auc").to_html() for df in (small, large)]
    assert len(pages[1]) < 1.02 * len(pages[0])
    assert not any(repr(score) in pages[0] for score in small["p"])


def test_a_thousand_classes_and_segments_say_what_is_left_out():
    rng, n = np.random.default_rng(0), 3000
    df = pl.DataFrame({"y": np.arange(n) % 1000, "p": rng.dirichlet(np.ones(1000), n)})
    report = df.with_columns(g=np.arange(n) // 3).clf.report(
        "y", score="p", by="g", metrics="accuracy"
    )
    assert "of 1,000 classes" in text(report, "explorer")
    assert "of 1,000 segments" in text(report, "segments")
    assert len(report.to_html().encode()) < 3_000_000


def test_a_page_that_reaches_every_limit_at_once_stays_under_3_mb():
    rng, n = np.random.default_rng(0), 3000
    models = {f"gradient_boosting_{i}": rng.dirichlet(np.ones(12), n) for i in range(8)}
    features = {f"days_since_event_{i}": rng.normal(size=n) for i in range(25)}
    df = pl.DataFrame(models | features | {"y": rng.choice(12, n), "g": rng.choice(40, n)})
    df = df.with_columns(day=pl.Series(rng.choice(120, n)).cast(pl.Date))
    on = {"score": [*models], "by": ["g", "day"], "features": [*features]}
    report = df.clf.report("y", metrics=["accuracy", "precision", "recall", "f1"], **on)
    assert len(parts(report)) == 8
    assert len(report.to_html().encode()) < 3_000_000


@pytest.mark.parametrize(
    ("stretch", "expected"),
    [(1, "hold."), (2, "are too extreme"), (0.5, "are too timid"), (-1, "run the wrong way")],
)
def test_the_calibration_slope_is_given_and_put_in_words(stretch, expected):
    rng = np.random.default_rng(0)
    y = np.arange(5000) % 2
    odds = stretch * logit(calibrated(y, 1.5, 0.5, rng))
    found = text(pl.DataFrame({"y": y, "p": expit(odds)}).clf.report("y", score="p"), "calibration")
    slope = LogisticRegression(C=1e12, tol=1e-10).fit(odds[:, None], y).coef_.item()
    intercept = brentq(lambda a: expit(a + odds).sum() - y.sum(), -5, 5)
    assert f"The probabilities {expected}" in found
    cells = re.search(r"Calibration slope y = 1 (.*?) Rows are", found)[1].split()[::4]
    expected_cells = [y.sum() / expit(odds).sum(), intercept, slope]
    assert list(map(float, cells)) == pytest.approx(expected_cells, abs=6e-4)


def test_a_score_of_0_or_1_costs_only_that_model_its_slope():
    df = DF.with_columns(sure=pl.col("p").round(0), q=pl.col("q").clip(0.01, 0.99))
    found = text(df.clf.report("y", score=["sure", "q"]), "calibration")
    assert "Some scores of sure are exactly 0 or 1" in found
    assert f"sure y = 1 {df['y'].sum() / df['sure'].sum():.3f}" in found
    assert found.count("undefined") == 2


def test_a_tiny_sample_is_called_rough():
    assert "every figure below is rough" in summary(DF.head(20).clf.report("y", "pred"))
    assert "rough" not in summary(DF.clf.report("y", "pred"))


def test_a_tally_gives_the_same_page():
    df = predictions(classes=3, digits=1)
    on = {"score": CLASS_SCORES, "by": "g"}
    pages = [rows.clf.report("y", **on).to_html() for rows in (df, tally(df, "y", **on))]
    assert len({tuple(re.findall(r"<td.*?</td>", page)) for page in pages}) == 1


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_saving_over_a_file_keeps_its_mode_and_links_to_it(mode, tmp_path):
    path, link, report = tmp_path / "a.html", tmp_path / "b.html", DF.clf.report("y", "pred")
    path.touch()
    path.chmod(mode)
    link.symlink_to(path)
    report.save(link)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert path.read_text(encoding="utf-8") == report.to_html()


def test_too_many_models_are_refused():
    with pytest.raises(DataError, match="at most 8 models"):
        DF.clf.report("y", score=[pl.col("p").alias(str(i)) for i in range(9)])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_saving_leaves_a_pipe_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    read = []
    reader = threading.Thread(target=lambda: read.append(pipe.read_text()), daemon=True)
    reader.start()
    Report("Piped", "<p>Piped</p>", pl.DataFrame()).save(pipe)
    reader.join(5)
    assert (pipe.is_fifo(), read) == (True, ["<p>Piped</p>"])


def test_the_table_of_the_winner_shows_its_lead():
    lead = sk.roc_auc_score(DF["y"], DF["p"]) - sk.roc_auc_score(DF["y"], DF["q"])
    words = text(DF.clf.report("y", score=["q", "p"], metrics="roc_auc"), "winner")
    assert "p − q" in words
    assert re.search(rf"ROC AUC \+?{lead:.3f}", words)


@pytest.mark.parametrize(("n_small", "is_sure"), [(0, True), (400, False)])
def test_a_win_in_a_segment_allows_for_the_segments_that_are_not_shown(n_small, is_sure):
    """Twelve wins without a loss have p = 0.0005, which passes among 30 tests but not 430."""
    large = {"g": np.repeat(range(30), 40), "old": np.arange(1200) >= 12}
    small = {"g": np.repeat(range(30, 30 + n_small), 2), "old": np.ones(2 * n_small, bool)}
    df = pl.concat([pl.DataFrame(large), pl.DataFrame(small)], how="vertical_relaxed")
    y = pl.row_index() % 2 == 0
    df = df.with_columns(y=y, new=y, old=y == pl.col("old"))
    report = df.clf.report("y", ["old", "new"], by="g", metrics="accuracy")
    assert ("new wins in 1 of" in text(report, "winner")) == is_sure


def test_features_may_be_named_like_columns_of_the_results():
    df = payments().rename({"channel": "n", "country": "value"})
    plain = payments().clf.report("fraud", score="new", features=["channel", "country"])
    named = df.clf.report("fraud", score="new", features=["n", "value"])
    expected = text(plain, "slices").replace("channel", "n").replace("country", "value")
    assert text(named, "slices") == expected


def test_a_report_warns_once():
    df = DF.with_columns(pl.when(pl.col("p") > pl.median("p")).then("y"))
    with pytest.warns(DataWarning, match="labelled rows alone") as warned:
        df.clf.report("y", "pred", by="g", features="c", missing="drop")
    assert len(warned) == 1


def test_the_best_few_scores_give_a_report_of_the_predictions():
    df = predictions(300, classes=3)
    ranked = [sorted(enumerate(row), key=lambda e: -e[1]) for row in df["p0", "p1", "p2"].rows()]
    best = [[{"label": str(label), "score": p} for label, p in row[:2]] for row in ranked]
    report = df.select(pl.col("y").cast(pl.String), best=pl.Series(best)).clf.report(
        "y", score="best"
    )
    assert parts(report) == ["headline", "classes"]
    assert f"{sk.accuracy_score(df['y'], df['pred']):.3f}" in text(report, "headline")


def test_the_winner_does_not_pay_for_the_other_metrics():
    """Seven wins without a loss have p = 2/2⁷ = 0.016, which would fail among four tests."""
    y = np.arange(200) % 2 == 0
    df = pl.DataFrame({"y": y, "new": y, "old": y == (np.arange(200) >= 7)})
    metrics = ["accuracy", "precision", "recall", "specificity"]
    report = df.clf.report("y", ["old", "new"], metrics=metrics)
    assert "its lead is more than chance" in summary(report)
    assert re.search(r"Accuracy .{5,40} 0.016 new is better", text(report, "winner"))


def test_class_scores_out_of_order_are_not_to_be_turned_around():
    y = np.arange(300) % 3
    df = pl.DataFrame({"y": y, "p": np.eye(3)[(y + 1) % 3] * 0.7 + 0.1})
    top = summary(df.clf.report("y", score="p", score_labels=[0, 1, 2]))
    assert "in the order of their classes" in top
    assert "Turned around" not in top


def test_it_is_not_saved_as_what_it_is_not(tmp_path):
    with pytest.raises(DataError, match="print the page"):
        DF.clf.report("y", "pred").save(tmp_path / "report.PDF")
    assert not list(tmp_path.iterdir())
