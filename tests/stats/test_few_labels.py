"""`proxy=`: against weights worked by hand, R's survey package, and truths that are known."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score
from support import BINARY_METRICS, CLASS_SCORES, METRICS, assert_same, close, predictions, repeated

from polars_clfeval import DataError, DataWarning


def judged(chance_if_flagged=0.08, chance_otherwise=0.08, n=4000, judge_errors=0.1):
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.3
    said, judge = (y ^ (rng.random(n) < errors) for errors in (0.2, judge_errors))
    is_labelled = rng.random(n) < np.where(said, chance_if_flagged, chance_otherwise)
    df = pl.DataFrame({"y": y, "said": said, "judge": judge}).cast(pl.Int8)
    return df.with_columns(pl.when(pl.Series(is_labelled)).then("y"), study=pl.row_index() // 4000)


def partly_labelled(df):
    judge = pl.when(pl.col("user") % 5 == 0).then("other").otherwise("y")
    return df.with_columns(
        judge=judge, y=pl.when(pl.row_index() % (pl.col("pred") + 2) == 0).then("y")
    )


def weighted_by_hand(df, *keys, weight=1):
    all_rows = pl.repeat(1.0, pl.len()) * weight
    of_labelled = all_rows.filter(pl.col("y").is_not_null()).sum()
    return df.with_columns(by_hand=weight * (all_rows.sum() / of_labelled).over(keys)).drop_nulls(
        "y"
    )


TWO, THREE = (partly_labelled(predictions(3000, classes=k)) for k in (2, 3))


@pytest.mark.parametrize(
    ("chances", "standard_errors"),
    [
        ((0.08, 0.08), [0.014833, 0.028493, 0.026442, 0.021976]),
        ((0.5, 0.04), [0.020265, 0.049193, 0.014747, 0.022174]),
    ],
)
def test_standard_errors_are_those_of_twophase_in_r(chances, standard_errors):
    """`benchmarks/two_phase.py` has R's code."""
    on = {"proxy": "judge", "metrics": ["accuracy", "recall", "precision", "f1"]}
    found = judged(*chances).clf.intervals("y", "said", **on)
    assert found["se"].to_list() == close(standard_errors, 2e-4)
    resampled = judged(*chances).clf.intervals("y", "said", bootstrap=3000, **on)
    assert resampled["se"].to_list() == close(standard_errors, 0.08)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("df", "on"),
    [
        (TWO, {"score": "p", "metrics": BINARY_METRICS}),
        (THREE, {"score": CLASS_SCORES, "metrics": METRICS}),
    ],
    ids=["two", "three"],
)
def test_every_metric_is_that_of_the_weighted_labels(df, on, weight):
    by_hand = weighted_by_hand(df, "g", "judge", "pred", weight=pl.col("w") if weight else 1)
    found = df.lazy().clf.metrics("y", proxy="judge", by="g", weight=weight, **on).collect()
    expected = by_hand.clf.metrics("y", by="g", weight="by_hand", **on)
    assert_same(found.drop("n", "n_labelled"), expected.drop("n"))
    assert found["n_labelled"].to_list() == expected["n"].to_list()
    assert found["n"].sum() == len(df)
    bounded = df.clf.intervals("y", proxy="judge", weight=weight, bootstrap=10, **on).drop_nulls(
        "low"
    )
    assert len(bounded) > 30
    assert (bounded["low"] <= bounded["value"] + 1e-9).all()


def test_models_share_their_strata():
    by_hand = weighted_by_hand(TWO, "judge", "pred", "other")
    on = {"score": ["p", "q"], "proxy": "judge", "metrics": ["f1", "roc_auc"], "adjust": False}
    found = TWO.clf.compare("y", ["pred", "other"], **on)
    expected = [
        measure(by_hand["y"], by_hand[new], sample_weight=by_hand["by_hand"])
        - measure(by_hand["y"], by_hand[old], sample_weight=by_hand["by_hand"])
        for measure, old, new in [(f1_score, "pred", "other"), (roc_auc_score, "p", "q")]
    ]
    assert found["difference"].to_list() == close(expected)


@pytest.mark.parametrize("proxy", ["judge", "p", ["judge", "p", "user"]], ids=str)
@pytest.mark.parametrize(
    "more", [{}, {"across": "g", "baseline": "best"}, {"abstain": [None]}], ids=str
)
def test_order_counts_and_laziness_change_nothing(proxy, more):
    df = TWO.with_columns(pl.when(pl.col("w") < 7).then("other")) if "abstain" in more else TWO
    on = {"pred": ["pred", "other"], "proxy": proxy, "adjust": True, "detect": 0.1, **more}
    found = df.lazy().clf.compare("y", count="c", **on).collect()
    assert_same(
        found, repeated(df).sample(fraction=1, shuffle=True, seed=0).clf.compare("y", **on), 1e-6
    )


@pytest.mark.parametrize(
    "spelt", [pl.col("judge") == 1, pl.col("judge") * 1.0, pl.col("judge").cast(str)], ids=range(3)
)
def test_the_dtype_of_a_judge_changes_nothing(spelt):
    assert_same(*(TWO.clf.intervals("y", "pred", proxy=each) for each in (spelt, "judge")))


def test_with_every_label_a_proxy_changes_nothing():
    df = predictions()
    found = df.clf.intervals("y", score="p", proxy="q")
    assert_same(found.drop("n_labelled"), df.clf.intervals("y", score="p"))


@pytest.mark.parametrize("name", ["accuracy", "recall", "diagnostic_odds_ratio"])
def test_a_judge_that_always_agreed_gives_no_certainty(name):
    df, on = (
        judged(n=100_000, chance_if_flagged=0.003, chance_otherwise=0.003, judge_errors=0),
        {"metrics": name},
    )
    found, as_truth = (
        df.clf.intervals("y", "said", proxy="judge", **on),
        df.clf.intervals("judge", "said", **on),
    )
    assert found["value"].item() == close(as_truth["value"].item())
    assert found["value"][0] - found["low"][0] > 3 * (as_truth["value"][0] - as_truth["low"][0])


def covers(found, truth, least=0.92):
    assert least <= found.select(pl.lit(truth).is_between("low", "high").mean()).item() < 0.995


@pytest.mark.parametrize(("judge_errors", "widest"), [(0.1, 0.8), (0.5, 1.05)])
def test_bounds_hold_and_narrow_with_a_good_judge(judge_errors, widest):
    df, on = judged(0.04, 0.04, 4000 * 400, judge_errors), {"metrics": "accuracy", "by": "study"}
    found, alone = (
        df.clf.intervals("y", "said", proxy="judge", **on),
        df.drop_nulls().clf.intervals("y", "said", **on),
    )
    covers(found, 0.8)
    assert (found["high"] - found["low"]).mean() < widest * (alone["high"] - alone["low"]).mean()


def test_differences_on_few_labels_hold():
    df = judged(0.02, 0.02, 4000 * 600, 0.5)
    rng = np.random.default_rng(1)
    df = df.with_columns(
        blurred=pl.col("said") ^ pl.Series(rng.random(len(df)) < 0.2).cast(pl.Int8)
    )
    found = df.clf.compare("y", ["said", "blurred"], proxy="judge", metrics="accuracy", by="study")
    covers(found, -0.12, least=0.935)


def test_labels_chosen_by_score():
    rng, n = np.random.default_rng(0), 300 * 3000
    y = rng.random(n) < 0.2
    s = rng.normal(1.5 * y)
    seen = pl.Series(rng.random(n) < 0.02 + 0.5 * stats.norm.cdf(2 * s - 3))
    df = pl.DataFrame({"y": y, "s": s}).with_columns(
        pl.when(seen).then("y"), study=pl.row_index() // 3000
    )
    found = df.clf.intervals("y", score="s", proxy="s", metrics="roc_auc", by="study")
    truth = stats.norm.cdf(1.5 / 2**0.5)
    covers(found, truth)
    assert found["value"].mean() == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize("picked_by", ["said", "judge"])
def test_pooling_keeps_the_rates_at_which_classes_were_labelled(picked_by):
    """Twenty labels for each of ten classes, of which the first has half the rows."""
    rng, n = np.random.default_rng(0), 150 * 4000
    y = np.where(rng.random(n) < 0.45, 0, rng.integers(10, size=n))
    said, judge = (
        np.where(rng.random(n) < 0.75, y, (y + rng.integers(1, 10, n)) % 10) for _ in "ab"
    )
    df = pl.DataFrame({"y": y, "said": said, "judge": judge}).with_columns(
        study=pl.row_index() // 4000
    )
    on = {"metrics": "recall", "positive": 0}
    truth = df.clf.metrics("y", "said", **on)["recall"].item()
    df = df.with_columns(pl.when(pl.row_index().over("study", picked_by) < 20).then("y"))
    found = df.clf.metrics("y", "said", proxy="judge", by="study", **on)
    assert found["recall"].mean() == pytest.approx(truth, abs=0.025)


FULL = predictions(3000).with_columns(judge=pl.when(pl.col("c") > 1).then("y").otherwise("other"))


@pytest.mark.parametrize(
    ("is_labelled", "proxy", "message"),
    [
        (pl.col("judge") == 1, "judge", "where 'judge' is 0"),
        (pl.col("pred") == 1, "judge", "the prediction of 'pred' is 0"),
        (pl.col("judge") != pl.col("pred"), "judge", "beside 'judge' is 'same'"),
        ((pl.col("g") != "west") | (pl.col("pred") == 1), "g", "'g' is 'west' and the prediction"),
        (pl.col("q") > 0.3, "q", "'q' is below 0.3"),
        (~pl.col("q").is_between(0.4, 0.5), "q", "'q' is above 0.3.* and below 0.50"),
        (pl.col("q").is_between(0.3, 0.7), "q", "'q' is below 0.3"),
        (pl.lit(False), "q", "No row has a label"),
    ],
    ids=range(8),
)
def test_a_kind_of_row_without_labels_is_named(is_labelled, proxy, message):
    df = FULL.with_columns(pl.when(is_labelled, pl.row_index() % 3 == 0).then("y"))
    with pytest.raises(DataError, match=message):
        df.clf.intervals("y", "pred", proxy=proxy)


def test_a_segment_without_labels_is_null():
    df = TWO.with_columns(pl.when(pl.col("g") != "north").then("y"))
    with pytest.warns(DataWarning, match="for g='north', so the values of that segment are null"):
        found = df.clf.compare("y", ["pred", "other"], proxy="judge", by="g", metrics="accuracy")
    assert found["value"].is_null().to_list() == [False, True, False]
    assert found["n_labelled"][1] == 0 < found["n"][1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"proxy": pl.when(pl.col("c") > 1).then("judge")}, r"`proxy`\) is null"),
        ({"proxy": pl.col("p").cast(str)}, "3,000 values"),
        ({"proxy": []}, "`proxy` is empty"),
        ({"cluster": "user"}, "does not combine with `cluster`"),
        ({"id": "user", "run": "c"}, "under `run`"),
        ({"ci_method": "wilson", "metrics": "recall"}, "`proxy`"),
        ({"proxy": None}, "pass `proxy`"),
        ({"width": 0}, "`width` must be a number"),
    ],
    ids=range(8),
)
def test_refusals(arguments, message):
    with pytest.raises(DataError, match=message):
        TWO.clf.intervals("y", "pred", **{"proxy": "judge"} | arguments)


def test_the_report_says_what_the_labels_are_worth():
    df = judged().with_columns(p=pl.col("said") * 0.6 + 0.2, g=pl.row_index() % 2)
    page = df.clf.report("y", "said", score="p", proxy="judge", features="judge").to_html()
    row = df.clf.intervals("y", "said", proxy="judge", metrics="f1").row(0, named=True)
    by_hand = weighted_by_hand(df, "judge", "said")
    agreement = np.average(by_hand["y"] == by_hand["judge"], weights=by_hand["by_hand"])
    assert f"{row['low']:.3f} to {row['high']:.3f}" in page
    assert f"of the {len(df):,} rows: {row['n_labelled']} rows" in page
    assert f"an estimated {agreement:.1%} of rows" in page
    worth = int(page.split("would take about ")[1].split(" ")[0].replace(",", ""))
    assert 1.5 * row["n_labelled"] < worth < 4 * row["n_labelled"]
    assert "Labelled rows" in df.clf.report("y", "said", proxy="judge", by="g").to_html()
