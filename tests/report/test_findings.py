"""Findings against planted truths. `benchmarks/simulate_findings.py` repeats them over seeds."""

import re

import numpy as np
import polars as pl
import pytest
from planted import PLANTED, START, has, orders, sound, sound_report, week, weekly
from reports import findings, parts, summary, text
from sklearn import metrics as sk
from stories import alarms
from support import CLASS_SCORES, predictions


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", PLANTED)
def test_what_is_planted_is_found(name):
    report, expected = PLANTED[name]
    found = findings(report(rng()))
    assert all(has(found, *each) for each in expected), found


def test_sound_data_raises_no_alarm():
    found = sound_report(rng()).findings
    assert len(found) > 6
    assert alarms(found).is_empty()


def test_a_change_comes_first_with_the_values_of_its_rows():
    df = orders(rng(), broken=range(10, 16))
    before, after = (sk.roc_auc_score(d["y"], d["p"]) for d in (df[:25_000], df[25_000:]))
    kind, _, _, words = findings(weekly(df))[0]
    assert kind == "change"
    assert (
        f"The ROC AUC fell in the week of 17 March 2025, from {before:.3f} to {after:.3f}," in words
    )


def test_the_mix_blames_the_hard_rows_and_not_those_that_grew_most():
    random, weeks = rng(), np.arange(40_000) // 5000
    shares = np.where(weeks[:, None] < 4, [0.05, 0.15, 0.8], [0.2, 0.55, 0.25])
    kind = (random.random(len(weeks))[:, None] > shares.cumsum(axis=1)).sum(axis=1)
    y = random.random(len(weeks)) < 0.5
    df = pl.DataFrame(
        {
            "y": y,
            "said": y ^ (random.random(len(y)) < np.where(kind == 0, 0.5, 0.1)),
            "number": weeks,
        }
    )
    df = df.with_columns(
        kind=np.array(["hard", "new", "old"])[kind], week=START + pl.duration(weeks="number")
    )
    report = df.clf.report("y", "said", by="week", features="kind")
    assert has(findings(report), "change", week(4), -1, "those with kind = hard grew")
    # 15 points more of rows that are right 40 points less often.
    mix = float(text(report, "periods").split("Performance kind ")[1].split()[0])
    assert mix == pytest.approx(-0.06, abs=0.005)


def test_the_worst_label_is_named_without_any_threshold():
    df = predictions(3000, classes=3).with_columns(
        p2=pl.col("p2").shuffle(0), y=pl.concat_list("y")
    )
    report = df.clf.report("y", score=CLASS_SCORES)
    area = sk.roc_auc_score(df["y"].list.first() == 2, df["p2"])
    assert has(findings(report), "weak class", "y = 2", -1, f"its ROC AUC there is {area:.3f}")
    assert "labels" in parts(report)


def test_a_segment_without_a_winner_is_named():
    df = sound(rng()).with_columns(q=pl.when(g="e").then("p").otherwise(pl.col("q").shuffle(0)))
    top = summary(df.clf.report("y", score=["p", "q"], by="g"))
    assert "p wins in 4 of the 5 segments. There is no sure winner in e." in top


def test_a_slice_gives_its_positives():
    df = sound(rng()).with_columns(p=pl.when(g="e").then(1 - pl.col("p")).otherwise("p"))
    own = df.filter(g="e")
    cases = f"g = e ({len(own):,} rows with {own['y'].sum()} positives)"
    assert cases in summary(df.clf.report("y", score="p", features="g"))


def test_the_page_says_what_the_frame_does():
    report = weekly(orders(rng(), 6, range(10, 12)))
    texts = dict.fromkeys(["kind", "model", "metric", "subject"], pl.String)
    rest = {"direction": pl.Int64, "size": pl.Float64, "start": pl.Date, "end": pl.Date}
    assert report.findings.schema == pl.Schema(texts | rest | {"text": pl.String})
    assert report.findings["model"].is_null().all()
    assert summary(report).endswith(" ".join(report.findings["text"]))
    assert sound(rng()).clear().clf.report("y", score="p").findings.schema == report.findings.schema


def test_each_models_weak_classes_and_segments_are_named():
    random = rng()
    y, language = random.integers(6, size=9000), random.choice(["de", "en", "fr"], 9000)
    fails = {"a": y < 0, "b": y == 2, "c": np.isin(y, [0, 4]), "d": language == "fr"}
    said = {
        m: np.where(random.random(9000) < 0.1 + 0.5 * where, (y + 1) % 6, y)
        for m, where in fails.items()
    }
    df = pl.DataFrame({"y": y, "language": language} | said)
    found = df.clf.report("y", [*fails], by="language").findings
    weak = found.filter(pl.col("kind").str.starts_with("weak")).select("model", "subject")
    assert sorted(weak.rows()) == [
        ("b", "y = 2"),
        ("c", "y = 0"),
        ("c", "y = 4"),
        ("d", "language = fr"),
    ]
    assert "For a and d, no class has a surely lower recall than the others." in found["text"]


def test_a_second_model_at_chance_is_called_so():
    df = sound(rng()).with_columns(pl.col("q").shuffle(0))
    [text] = df.clf.report("y", score=["p", "q"]).findings.filter(kind="value", model="q")["text"]
    assert text.startswith("q is no better than chance")


def test_probabilities_do_not_hold_where_a_middle_bin_is_plainly_off():
    random = rng()
    p = random.random(40_000)
    y = random.random(len(p)) < p + 0.08 * (abs(p - 0.45) < 0.05) - 0.08 * (abs(p - 0.55) < 0.05)
    report = pl.DataFrame({"y": y, "p": p}).clf.report("y", score="p")
    assert has(findings(report), "miscalibration", None, 0, "are off in places")


def test_models_over_folds_are_ranked_with_their_ties():
    df = sound(rng(), 3000).with_row_index("id").with_columns(fold=pl.col("id") % 5)
    df = df.with_columns(a=pl.col("p").shuffle(0) + pl.col("p"), z=pl.col("p").round(2))
    report = df.clf.report("y", score=["a", "p", "z"], id="id", run="fold", metrics="roc_auc")
    [said] = report.findings.filter(kind="winner")["text"]
    assert re.search(r"Tied with it, within chance: [pz] \S+\. Surely behind: a ", said)
    ranking = (
        r"1\. [pz] \S+ \S+ to \S+ the best 2\. [pz] .* tied with the best 3\. a .* surely behind"
    )
    assert re.search(ranking, text(report, "winner"))


@pytest.mark.parametrize("errs", [0.05, 0.5])
def test_a_judge_is_judged_and_more_labels_are_priced(errs):
    random = rng()
    y = random.random(20_000) < 0.4
    said, judge = (y ^ (random.random(len(y)) < share) for share in (0.2, errs))
    df = pl.DataFrame({"y": y, "said": said, "judge": judge})

    def report(n):
        few = df.with_columns(pl.when(pl.row_index() < n).then("y"))
        return few.clf.report("y", "said", proxy="judge", metrics="accuracy")

    top = summary(report(300))
    assert "People labelled 1.5% of the 20,000 rows: 300 rows" in top
    assert ("judge is of no use as a judge" in top) == (errs == 0.5)
    needed = int(re.search(r"About (\S+) labels in all would halve", top)[1].replace(",", ""))
    bounds = (
        re.search(r"accuracy is \S+ \((\S+) to (\S+)\)", t).groups()
        for t in (top, summary(report(needed)))
    )
    wide, narrow = (float(high) - float(low) for low, high in bounds)
    assert narrow / wide == pytest.approx(0.5, abs=0.12)


def test_a_cut_table_of_slices_says_so():
    df = sound(rng(), 30_000).with_columns(shop=(pl.row_index() % 60).cast(pl.String))
    df = df.with_columns(p=pl.when(pl.row_index() % 60 < 14).then(1 - pl.col("p")).otherwise("p"))
    assert "and leaves out 4 or more" in text(
        df.clf.report("y", score="p", features="shop"), "slices"
    )
