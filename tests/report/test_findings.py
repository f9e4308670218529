"""Findings against planted truths. `benchmarks/simulate_findings.py` repeats them over seeds."""

import numpy as np
import polars as pl
import pytest
from planted import PLANTED, START, alarms, has, orders, sound, sound_report, week, weekly
from reports import findings, parts, summary, text
from sklearn import metrics as sk
from support import CLASS_SCORES, predictions

from polars_clfeval._report.time.regimes import level_stretches, precisions


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", PLANTED)
def test_what_is_planted_is_found(name):
    report, expected = PLANTED[name]
    found = findings(report(rng()))
    assert all(has(found, *each) for each in expected), found


def test_sound_data_raises_no_alarm():
    found = findings(sound_report(rng()))
    assert len(found) > 6
    assert not alarms(found)


def test_a_change_comes_first_with_the_values_of_its_rows():
    df = orders(rng(), broken=range(10, 16))
    before, after = (sk.roc_auc_score(d["y"], d["p"]) for d in (df[:25_000], df[25_000:]))
    kind, _, _, words = findings(weekly(df))[0]
    assert kind == "change"
    assert (
        f"The ROC AUC fell in the week of 17 March 2025, from {before:.3f} to {after:.3f}." in words
    )


@pytest.mark.parametrize(("n_periods", "scatter"), [(4, 1), (16, 1), (100, 1), (50, 2)])
def test_steady_periods_are_seldom_split(n_periods, scatter):
    """With `scatter`, periods vary by that many times what their rows explain."""
    se, n = np.full(n_periods, 0.01), np.full(n_periods, 500)
    samples = rng().normal(0.8, 0.01 * scatter, (300, n_periods))
    splits = [len(level_stretches(v, precisions(v, se, n), 0.01)) > 1 for v in samples]
    assert np.mean(splits) <= 0.02 + 0.04 * (scatter > 1)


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
    assert has(findings(report), "weak class", "2", -1, f"its ROC AUC there is {area:.3f}")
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
