"""Wherever the definitions agree, so do the values."""

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from support import CLASS_SCORES, close, predictions, small_frames

from polars_clfeval import metric

weights = st.sampled_from([None, "w"])
AVERAGES = ["macro", "micro", "weighted"]


def one(df, name, **kwargs):
    return df.clf.metrics("y", metrics=name, **kwargs).row(0)[2]


@given(small_frames(least=2), weights)
def test_curves(df, weight):
    assume(df["y"].n_unique() == 2)
    on = {"sample_weight": df[weight] if weight else None}
    roc, pr = df.clf.roc("y", "p", weight=weight), df.clf.pr_curve("y", "p", weight=weight)
    expected = sk.roc_curve(df["y"], df["p"], drop_intermediate=False, **on)
    np.testing.assert_allclose(roc["fpr", "tpr", "threshold"].to_numpy().T, expected)
    precision, recall, _ = sk.precision_recall_curve(df["y"], df["p"], **on)
    np.testing.assert_allclose(pr["precision"][1:], precision[-2::-1])
    np.testing.assert_allclose(pr["recall"], recall[::-1])
    assert roc["roc_auc"][0] == close(sk.roc_auc_score(df["y"], df["p"], **on))
    assert pr["average_precision"][0] == close(sk.average_precision_score(df["y"], df["p"], **on))
    partial = one(df, metric.partial_auc(0.3), score="p", weight=weight)
    assert partial == close(sk.roc_auc_score(df["y"], df["p"], max_fpr=0.3, **on))


@pytest.mark.parametrize("average", AVERAGES)
@given(small_frames(3, least=3), weights)
def test_averages_of_counts(average, df, weight):
    assume(df["y"].n_unique() == 3)
    on = {"sample_weight": df[weight] if weight else None, "average": average, "zero_division": 0}
    pairs = [
        ("precision", sk.precision_score),
        ("recall", sk.recall_score),
        ("f1", sk.f1_score),
        ("jaccard", sk.jaccard_score),
        (metric.fbeta(2), lambda *args, **kwargs: sk.fbeta_score(*args, beta=2, **kwargs)),
    ]
    for ours, theirs in pairs:
        value = one(df, ours, pred="pred", average=average, weight=weight)
        assert value == close(theirs(df["y"], df["pred"], **on))


@given(small_frames(3, least=3), weights)
def test_metrics_of_all_classes(df, weight):
    assume(df["y"].n_unique() == 3 and df["pred"].n_unique() > 1)
    data, on = (df["y"], df["pred"]), {"sample_weight": df[weight] if weight else None}
    pairs = [
        ("accuracy", sk.accuracy_score(*data, **on)),
        ("balanced_accuracy", sk.balanced_accuracy_score(*data, **on)),
        ("mcc", sk.matthews_corrcoef(*data, **on)),
        ("kappa", sk.cohen_kappa_score(*data, **on)),
        (metric.weighted_kappa("linear"), sk.cohen_kappa_score(*data, weights="linear", **on)),
        (metric.weighted_kappa(), sk.cohen_kappa_score(*data, weights="quadratic", **on)),
    ]
    for ours, expected in pairs:
        assert one(df, ours, pred="pred", weight=weight) == close(expected)
    cells = df.clf.confusion_matrix("y", "pred", weight=weight, normalize="truth")
    assert cells["count"].to_list() == close(sk.confusion_matrix(*data, **on).ravel())
    expected = sk.confusion_matrix(*data, normalize="true", **on).ravel()
    assert cells["share"].to_list() == close(expected)


@pytest.mark.parametrize("weight", [None, "w"])
def test_class_scores(weight):
    df = predictions(classes=3)
    y, p = df["y"].to_numpy(), df["p0", "p1", "p2"].to_numpy()
    ours, on = {"score": CLASS_SCORES, "weight": weight}, {"sample_weight": weight and df[weight]}
    for average in AVERAGES:
        expected = sk.roc_auc_score(y, p, multi_class="ovr", average=average, **on)
        assert one(df, "roc_auc", average=average, **ours) == close(expected)
        expected = sk.average_precision_score(y, p, average=average, **on)
        assert one(df, "average_precision", average=average, **ours) == close(expected)
    assert one(df, "log_loss", **ours) == close(sk.log_loss(y, p, **on))
    assert one(df, "brier", **ours) == close(sk.brier_score_loss(y, p, **on))
    top = sk.top_k_accuracy_score(y, p, k=2, **on)
    assert one(df, metric.top_k_accuracy(2), **ours) == close(top)
    pooled = df.clf.roc("y", average="micro", **ours)
    assert "label" not in pooled.columns
    expected = sk.roc_auc_score(y, p, multi_class="ovr", average="micro", **on)
    assert pooled["roc_auc"][0] == close(expected)


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_hand_till(average):
    df = predictions(classes=3)
    expected = sk.roc_auc_score(df["y"], df["p0", "p1", "p2"], multi_class="ovo", average=average)
    assert one(df, "roc_auc_ovo", score=CLASS_SCORES, average=average) == close(expected)


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
@pytest.mark.parametrize("n", [37, 101, 398])
def test_calibration(strategy, n):
    df = predictions(n)
    observed, predicted = calibration_curve(df["y"], df["p"], n_bins=7, strategy=strategy)
    ours = df.clf.calibration_curve("y", "p", bins=7, strategy=strategy)
    assert ours["observed"].to_list() == close(observed)
    assert ours["predicted"].to_list() == close(predicted)
    gaps = ours["n"].to_numpy() @ np.abs(observed - predicted) / n
    assert one(df, metric.ece(7, strategy), score="p") == close(gaps)
    assert one(df, "log_loss", score="p") == close(sk.log_loss(df["y"], df["p"]))
    assert one(df, "brier", score="p") == close(sk.brier_score_loss(df["y"], df["p"]))


def nearly_tied(rng, n):
    return 0.5 + rng.integers(-2000, 2000, n) * 2.0**-53


SHAPES = {
    "plain": lambda rng, n: rng.normal(size=n),
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "tied": lambda rng, n: rng.normal(size=n).round(1),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "nearly tied": nearly_tied,
    "zeros": lambda rng, n: rng.choice([-0.0, 0.0, 5e-324, -5e-324, 1e300, -1e300], n),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("segments", [1, 3, 2000])
def test_every_sorting_route_at_a_size_that_uses_threads(shape, segments):
    rng, n = np.random.default_rng(1), 250_000
    df = pl.DataFrame(
        {"y": rng.random(n) < 0.3, "p": SHAPES[shape](rng, n), "w": rng.random(n) + 0.1}
    ).with_columns(g=rng.integers(segments, size=n))
    rows = df.filter(g=segments - 1)
    for weight in (None, "w"):
        on = {"sample_weight": weight and rows[weight]}
        fpr, tpr, _ = sk.roc_curve(rows["y"], rows["p"], drop_intermediate=False, **on)
        curve = df.clf.roc("y", "p", by="g", weight=weight).filter(g=segments - 1)
        np.testing.assert_allclose(curve["fpr", "tpr"].to_numpy().T, [fpr, tpr], atol=1e-12)
        found = df.clf.metrics("y", score="p", by="g", weight=weight).row(-1, named=True)
        assert found["roc_auc"] == close(sk.auc(fpr, tpr))
        expected = sk.average_precision_score(rows["y"], rows["p"], **on)
        assert found["average_precision"] == close(expected)


@pytest.mark.parametrize("beside", [[], [metric.weighted_kappa()]], ids=["plan", "arrays"])
@given(small_frames(classes=4), weights)
def test_a_macro_average_counts_the_classes_that_a_segment_only_predicts(beside, df, weight):
    df = df.with_columns(pl.col("y") + 2, pl.col("pred") + 2)
    classes, names = set(df["y"]), ["precision", "recall", "f1"]
    if classes.isdisjoint(df["pred"]):
        return
    found = df.clf.metrics("y", "pred", by="g", weight=weight, metrics=[*names, *beside])
    for row in found.to_dicts():
        own = df.filter(pl.col("g").eq_missing(row["g"]))
        true, met = set(own["y"]), classes & {*own["y"], *own["pred"]}
        on = {"average": "macro", "sample_weight": weight and own[weight], "zero_division": 0}
        for name, labels in zip(names, (met, true, met), strict=True):
            theirs = getattr(sk, f"{name}_score")(own["y"], own["pred"], labels=[*labels], **on)
            assert row[name] == close(theirs)
        assert row["classes_skipped"] == len({*df["y"], *df["pred"]} - met)
