from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import (
    CLASS_SCORES,
    COST,
    assert_same,
    close,
    out_of_reach_on_purpose,
    predictions,
    small_frames,
)

from polars_clfeval import DataError

COUNTS = ["tp", "fp", "fn", "tn"]


@out_of_reach_on_purpose
@given(small_frames(), st.sampled_from([0, 0.5, 0.75, 1]))
def test_the_pick_is_the_highest_best_score_that_qualifies(df, floor):
    candidates = []
    for threshold in set(df["p"]):
        called = df.filter(pl.col("p") >= threshold)["y"]
        if Fraction(called.sum(), len(called)) >= floor:
            cost = 5 * (df["y"].sum() - called.sum()) + len(called) - called.sum()
            candidates.append((-cost, threshold))
    found = df.clf.pick_threshold("y", "p", minimize=COST, at_least={"precision": floor})
    gain, threshold = max(candidates, default=(None, None))
    assert found["threshold", "cost"].row(0) == (threshold, gain and -gain)


@pytest.mark.parametrize("score", [["p0", "p1"], CLASS_SCORES], ids=["models", "classes"])
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
@pytest.mark.engines
def test_picked_thresholds_reproduce_their_counts(score, dtype, call):
    df = predictions(classes=3).with_columns(pl.col("^p.$").cast(dtype))
    on = {"score": score, "by": "g", "positive": 1 if isinstance(score, list) else None}
    picked = df.clf.pick_threshold("y", maximize="f1", at_most={"fpr": 0.4}, **on)
    applied = call(df, "confusion", "y", threshold=picked, **on)
    assert_same(applied.select("g", "label", *COUNTS), picked.select("g", "label", *COUNTS))


@out_of_reach_on_purpose
def test_confidence_is_close_to_the_exact_binomial_bound():
    df = predictions(600)
    on = {"minimize": "fpr", "at_least": {"recall": 0.9}}
    sure, positives = df.clf.pick_threshold("y", "p", confidence=0.95, **on), df["y"].sum()
    exact = next(k for k in range(positives) if stats.binom.sf(k - 1, positives, 0.9) <= 0.05)
    assert sure["tp"].item() in (exact, exact + 1)
    assert df.head(20).clf.pick_threshold("y", "p", confidence=0.95, **on)["tp"].item() is None


@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"cluster": "user", "weight": "w"}])
def test_a_bound_along_the_sweep_is_that_of_intervals(more):
    df, on = predictions(digits=1), {"score": "p", "by": "g", **more}
    picked = df.clf.pick_threshold(
        "y", maximize="recall", at_least={"f1": 0.6}, confidence=0.9, **on
    )
    bounds = pl.concat(
        df.clf.intervals("y", threshold=t, metrics="f1", level=0.8, **on).with_columns(threshold=t)
        for t in np.unique(df["p"]).tolist()
    )
    recalls = df.clf.sweep("y", "p", by="g", weight=more.get("weight"), metrics="recall")
    allowed = bounds.filter(pl.col("low") >= 0.6).join(recalls, on=["g", "threshold"])
    best = allowed.sort("recall", "threshold").group_by("g").last().sort("g")
    assert picked["threshold"].to_list() == close(best["threshold"].to_list())


def test_copies_of_a_row_in_one_cluster_add_no_confidence():
    df = predictions(300).with_row_index()
    on = {"minimize": "fpr", "at_least": {"recall": 0.8}, "confidence": 0.95}
    once, copies = df.clf.pick_threshold("y", "p", **on), pl.concat([df] * 10)
    clustered = copies.clf.pick_threshold("y", "p", cluster="index", **on)
    assert clustered["recall"].item() == pytest.approx(once["recall"].item(), abs=0.01)
    assert copies.clf.pick_threshold("y", "p", **on)["recall"].item() < once["recall"].item() - 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one objective"),
        ({"maximize": "f1", "minimize": "fpr"}, "exactly one objective"),
        ({"maximize": "recal"}, "Did you mean 'recall'"),
        ({"maximize": "roc_auc"}, "does not depend on the threshold"),
        ({"maximize": "f1", "at_least": {"recall": 90}}, r"recall.*\[0.0, 1.0\]"),
        ({"maximize": "f1", "at_least": {"fpr": 0.5}, "at_most": {"fpr": 0.1}}, "Loosen"),
        ({"maximize": "f1", "confidence": 0.95}, "at_least"),
        ({"minimize": pl.col("fp").alias("fpr"), "at_most": {"fpr": 0.1}}, "alias"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(DataError, match=message):
        predictions().lazy().clf.pick_threshold("y", "p", **arguments)


@pytest.mark.parametrize(
    ("scores", "price", "picked"),
    [
        ([0.9, 0.8, 0.3, 0.1], 1, (np.inf, 1)),
        ([0.9, 0.8, 0.3, 0.1], 2, (0.3, 2)),  # On a tie, an observed score wins.
        ([np.inf, 0.8, 0.3, 0.1], 1, (np.inf, 2)),  # Even this threshold calls the first row.
    ],
)
def test_calling_nothing_wins_where_it_is_strictly_best(scores, price, picked, call):
    df = pl.DataFrame({"y": [0, 0, 1, 0], "s": scores})
    cost = (price * pl.col("fn") + pl.col("fp")).alias("cost")
    assert call(df, "pick_threshold", "y", "s", minimize=cost)["threshold", "cost"].row(0) == picked


@pytest.mark.parametrize("confidence", [None, 0.6])
@out_of_reach_on_purpose
def test_calling_nothing_must_meet_the_constraints_too(confidence):
    df = pl.DataFrame({"y": [0, 1], "s": [0.9, 0.1], "n": [500, 500]})
    on = {"maximize": "recall", "at_most": {"fpr": 0.1}, "confidence": confidence, "count": "n"}
    assert df.clf.pick_threshold("y", "s", **on)["threshold", "fp"].row(0) == (np.inf, 0)
    assert df.clf.pick_threshold("y", "s", at_least={"recall": 0.5}, **on)["tp"].item() is None
