"""Definitions worked by brute force, and values worked by hand."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import close, predictions, small_frames

from polars_clfeval import metric


def counts_at(df, threshold):
    called, true, w = df["p"].to_numpy() >= threshold, df["y"].to_numpy() == 1, df["w"].to_numpy()
    return [w[c & t].sum() for c, t in product((called, ~called), (true, ~true))]


def values(df, metrics, **kwargs):
    return list(df.clf.metrics("y", metrics=metrics, **kwargs).row(0)[2:-1])


@given(small_frames(least=2))
def test_ranking_metrics(df):
    assume(df["y"].n_unique() == 2)
    ones, others = (df.filter(y=label)["p", "w"].rows() for label in (1, 0))
    pairs = [(p, q, v * w) for (p, v), (q, w) in product(ones, others)]
    total = sum(w for *_, w in pairs)
    wins, ties = sum(w * (p > q) for p, q, w in pairs), sum(w * (p == q) for p, q, w in pairs)
    tp, fp, fn, tn = np.array([counts_at(df, t) for t in sorted(set(df["p"]), reverse=True)]).T
    recall, fpr, precision = tp / (tp + fn), fp / (fp + tn), tp / (tp + fp)
    expected = {
        "roc_auc": (wins + ties / 2) / total,
        "roc_auc_tie_bound": ties / 2 / total,
        "average_precision": np.diff(recall, prepend=0) @ precision,
        "ks": np.abs(recall - fpr).max(),
        metric.recall_at(fpr=0.25): recall[fpr <= 0.25 + 1e-12].max(initial=0),
        metric.recall_at(precision=0.6): recall[precision >= 0.6 - 1e-12].max(initial=0),
    }
    assert values(df, list(expected), score="p", weight="w") == close(list(expected.values()))


@given(small_frames(), st.lists(st.sampled_from([0, 0.1, 0.3, 0.7, 0.95]), min_size=1, unique=True))
def test_curves_at_given_thresholds(df, thresholds):
    on, cuts = {"thresholds": thresholds, "weight": "w"}, sorted(thresholds, reverse=True)
    tp, fp, fn, tn = counts = np.array([counts_at(df, t) for t in cuts]).T
    swept = df.clf.sweep("y", "p", **on)
    assert swept["threshold"].to_list() == cuts
    np.testing.assert_allclose(swept["tp", "fp", "fn", "tn"].to_numpy().T, counts, atol=1e-12)
    n, odds = counts.sum(axis=0), np.array(cuts) / (1 - np.array(cuts))
    decisions = df.clf.decision_curve("y", "p", **on)
    assert decisions["net_benefit"].to_list() == close((tp - fp * odds) / n)
    assert decisions["treat_all"].to_list() == close((tp + fn - (fp + tn) * odds) / n)
    with np.errstate(all="ignore"):
        expected = [(tp + fp) / n, tp / (tp + fn), tp / (tp + fp) / ((tp + fn) / n)]
    gains = df.clf.gain_curve("y", "p", **on)["selection_rate", "gain", "lift"]
    np.testing.assert_allclose(gains.to_numpy().T, expected, atol=1e-12)


@given(small_frames(), st.integers(1, 6))
def test_precision_at_k_shares_the_credit_of_a_tie(df, k):
    expected = None
    if k <= len(df):
        cut = df["p"].sort(descending=True)[k - 1]
        above, tied = df.filter(pl.col("p") > cut), df.filter(p=cut)
        expected = (above["y"].sum() + (k - len(above)) * tied["y"].mean()) / k
    assert values(df, metric.precision_at(k), score="p") == close([expected])


def test_count_metrics_of_one_table():
    df = pl.DataFrame({"y": [1, 0, 1, 0], "pred": [1, 1, 0, 0], "n": [6, 2, 4, 8]})
    expected = {
        "specificity": 8 / 10,
        "npv": 8 / 12,
        "fpr": 2 / 10,
        "fnr": 4 / 10,
        "youden": 6 / 10 - 2 / 10,
        "prevalence": 10 / 20,
        "selection_rate": 8 / 20,
    }
    cost = (5 * pl.col("fn") + pl.col("fp")).alias("cost")
    found = values(df, [*expected, cost], pred="pred", count="n")
    assert found == close([*expected.values(), 22])


@pytest.mark.parametrize(
    ("truth", "score", "limit", "raw", "standardised"),
    [
        ([1, 1, 0, 1, 0, 0, 0], [0.9, 0.6, 0.6, 0.4, 0.3, 0.2, 0.1], 1 / 8, 5 / 96, 31 / 45),
        ([0, 1, 1, 0], [0.9, 0.6, 0.4, 0.1], 1 / 2, 0, 1 / 3),
    ],
)
def test_partial_auc(truth, score, limit, raw, standardised):
    both = [metric.partial_auc(limit, False).alias("raw"), metric.partial_auc(limit)]
    df = pl.DataFrame({"y": truth, "p": score})
    assert values(df, both, score="p") == close([raw, standardised])


def test_top_k_shares_the_credit_of_a_tie():
    df = pl.DataFrame({"y": [0, 1, 2, 2], "p": [[1 / 3] * 3] * 4})
    assert values(df, metric.top_k_accuracy(1), score="p") == close([1 / 3])


def test_integers_are_distances_in_weighted_kappa():
    df = pl.DataFrame({"y": [1, 2, 5, 5, 2, 1], "pred": [1, 1, 5, 2, 2, 2]})
    assert values(df, metric.weighted_kappa("quadratic"), pred="pred") == close([56 / 89])


def test_averages_run_over_the_true_classes():
    df = pl.DataFrame({"y": list("aabb"), "pred": list("aaac")})
    row = df.clf.metrics("y", "pred").row(0, named=True)
    assert (row["precision"], row["recall"], row["classes_skipped"]) == close((1 / 3, 1 / 2, 1))
    assert values(df, "precision", pred="pred", zero_division=1) == close([(2 / 3 + 1) / 2])


@pytest.mark.parametrize("most", [2, 7, 50])
def test_max_points_keeps_true_rows_and_both_ends(most):
    df = predictions(2000)
    full, thin = df.clf.roc("y", "p", by="g"), df.clf.roc("y", "p", by="g", max_points=most)
    assert thin.join(full, on=full.columns, how="anti").is_empty()
    for (g,), curve in thin.group_by("g"):
        assert 0.8 * most <= len(curve) <= most
        assert curve[[0, -1]].equals(full.filter(g=g)[[0, -1]])
        assert (curve["fpr"] + curve["tpr"]).diff().max() <= 2 / (most - 1) + 0.01


@pytest.mark.parametrize(
    ("counts", "bins", "sizes"),
    [([4, 6], 2, [4, 6]), ([1, 1, 6, 1, 1], 2, [2, 6, 2]), ([3, 3, 3, 1], 2, [6, 4])],
)
def test_a_tie_that_fills_a_quantile_bin_has_it_alone(counts, bins, sizes):
    df = pl.DataFrame({"y": 1, "p": np.linspace(0.2, 0.8, len(counts)), "n_rows": counts})
    assert df.clf.calibration_curve("y", "p", count="n_rows", bins=bins)["n"].to_list() == sizes


def test_the_calibration_error_of_two_ties():
    df = pl.DataFrame({"y": [1, 0], "p": [0.2, 0.8], "k": [4, 6]})
    assert values(df, metric.ece(2, "quantile"), score="p", count="k") == close([4 / 5])


def test_a_decision_curve_is_null_at_a_risk_of_one():
    df = pl.DataFrame({"y": [1, 0], "p": [1.0, 0.2]})
    found = df.clf.decision_curve("y", "p", thresholds=[0, 1]).drop("label")
    assert found.rows() == [(1, None, None), (0, 0.5, 0.5)]
