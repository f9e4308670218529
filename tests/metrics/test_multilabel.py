"""Several labels per row, against scikit-learn and against each label as a problem of its own."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as sk
from support import assert_same, close, predictions, repeated

from polars_clfeval import DataError, metric, tally

NAMES = ["ant", "bee", "cat", "dog"]
AVERAGES = ["micro", "macro", "weighted", "samples"]


def listed(indicators):
    lists = [[name for name, holds in zip(NAMES, row, strict=True) if holds] for row in indicators]
    return pl.Series(lists, dtype=pl.List(pl.String))


def tagged(n=300, seed=0):
    """Correlated labels, with scores of middling skill that tie."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 1)) + rng.normal(size=(n, 4))
    y = latent > [0, 0.5, 1, 1.5]
    s, t = (1 / (1 + np.exp(1.2 - 2 * y - k * rng.normal(size=(n, 4)))) for k in (1, 2))
    s, t = s.round(2).clip(0.01, 0.99), t.round(2).clip(0.01, 0.99)
    return pl.DataFrame(
        {"y": listed(y), "pred": listed(s >= 0.5), "other": listed(t >= 0.5), "s": s, "t": t}
        | {"y01": y.astype(np.int8), "pred01": s >= 0.5, "g": rng.choice(["a", "b"], n)}
        | {"w": rng.choice([0.0, 0.5, 3.0], n), "c": rng.integers(1, 4, n)}
        | {"user": rng.integers(n // 5, size=n)}
    )


DF = tagged()
Y, S = DF["y01"].to_numpy(), DF["s"].to_numpy()
SCORED = {"score": "s", "score_labels": NAMES}


@st.composite
def matrices(draw):
    n = draw(st.integers(1, 12))
    y = draw(arrays(bool, (n, 4), fill=st.nothing()))
    s = draw(arrays(float, (n, 4), elements=st.sampled_from([0.1, 0.5, 0.7]), fill=st.nothing()))
    return y, s, draw(arrays(float, n, elements=st.sampled_from([0.5, 1.0, 3.0])))


@given(matrices(), st.sampled_from(AVERAGES), st.sampled_from([0, 1]))
def test_averages_of_counts_are_scikit_learns(drawn, average, fill):
    y, s, w = drawn
    df = pl.DataFrame({"y": listed(y), "p": listed(s >= 0.5), "w": w})
    names = ["precision", "recall", "f1", "jaccard", "accuracy", "hamming_loss"]
    on = {"average": average, "zero_division": fill}
    found = df.clf.metrics("y", "p", metrics=names, labels=NAMES, weight="w", **on)
    true = np.flatnonzero(y.any(axis=0)) if average in ("macro", "weighted") else range(4)
    met = np.flatnonzero((y | (s >= 0.5)).any(axis=0)) if average == "macro" else true
    if len(true):
        scorers = sk.precision_score, sk.recall_score, sk.f1_score, sk.jaccard_score
        expected = [
            f(y, s >= 0.5, labels=true if f is sk.recall_score else met, sample_weight=w, **on)
            for f in scorers
        ]
        expected += [f(y, s >= 0.5, sample_weight=w) for f in (sk.accuracy_score, sk.hamming_loss)]
        assert list(found.select(names).row(0)) == close(expected)


@given(matrices(), st.sampled_from([*AVERAGES, None]))
def test_lists_equal_indicators(drawn, average):
    y, s, w = drawn
    df = pl.DataFrame({"y": listed(y), "y01": y, "s": s, "w": w})
    names = ["f1", "specificity", "mcc", "accuracy", "roc_auc", "brier", "label_ranking_ap"]
    on = SCORED | {"threshold": 0.5, "metrics": names, "average": average, "weight": "w"}
    expected = df.clf.intervals("y", **on)
    columns = {name: pl.col("y01").arr.get(i) for i, name in reversed(list(enumerate(NAMES)))}
    for truth in ("y01", columns, pl.struct(**columns), pl.concat_list("y", "y").list.reverse()):
        assert_same(df.clf.intervals(truth, **on), expected)


@pytest.mark.parametrize("average", AVERAGES)
def test_areas_and_losses_are_scikit_learns(call, average):
    df = DF.filter(pl.col("y").list.len().is_between(1, 3), pl.col("w") > 0)
    y, s, w = (df[name].to_numpy() for name in ("y01", "s", "w"))
    names = ["roc_auc", "average_precision", "label_ranking_ap", "log_loss"]
    found = call(df, "metrics", "y", **SCORED, metrics=names, average=average, weight="w")
    losses = [sk.log_loss(y[:, i], s[:, i], sample_weight=w) for i in range(4)]
    expected = [
        sk.roc_auc_score(y, s, average=average, sample_weight=w),
        sk.average_precision_score(y, s, average=average, sample_weight=w),
        sk.label_ranking_average_precision_score(y, s, sample_weight=w),
        np.average(losses, weights=w @ y if average == "weighted" else None),
    ]
    assert list(found.select(names).row(0)) == close(expected)


def test_undefined_rows_are_left_out_of_a_mean_over_rows():
    df = pl.DataFrame({"y": [[0, 1], [], [2]], "p": [[0], [], [0, 1, 2]]})
    df = df.with_columns(s=np.array([[0.9, 0.1, 0.5], [0.2, 0.2, 0.2], [0.4, 0.4, 0.4]]))
    names = ["f1", "label_ranking_ap"]
    found = df.clf.metrics("y", "p", score="s", metrics=names, average="samples")
    assert found.select("n", *names).row(0) == close((3, 7 / 12, (5 / 6 + 1 / 3) / 2))


def test_pooled_true_negatives_count_labels_and_segments_without_a_tag(call):
    df = pl.DataFrame({"g": [0, 0, 1], "y": [[5], [5, 7], []], "p": [[9], [5], []]})
    on = {"metrics": ["specificity", "hamming_loss"], "average": "micro", "labels": range(10)}
    found = call(df, "metrics", "y", "p", by="g", **on)
    assert found.select(on["metrics"]).rows() == close([(16 / 17, 3 / 20), (1.0, 0.0)])


PER_LABEL = {
    "confusion": {"threshold": 0.4},
    "metrics": {"average": None, "metrics": ["mcc", "ks", "brier", metric.ece()]},
    "intervals": {"average": None, "metrics": ["f1", "roc_auc", "log_loss"], "cluster": "user"},
    "roc": {"level": 0.9},
    "pr_curve": {},
    "sweep": {"thresholds": [0.2, 0.5]},
    "gain_curve": {},
    "decision_curve": {},
    "calibration_curve": {},
    "pick_threshold": {"maximize": "recall", "at_least": {"precision": 0.5}, "confidence": 0.8},
}


@pytest.mark.parametrize("method", PER_LABEL)
@pytest.mark.parametrize("truth", ["y", "y01"])
@pytest.mark.engines
def test_a_label_is_a_problem_of_two_classes(call, method, truth):
    on = PER_LABEL[method] | {"by": "g", "weight": "w", "count": "c"}
    found = call(DF, method, truth, **SCORED, **on)
    for i, name in enumerate(NAMES[:2]):
        alone = getattr(DF.clf, method)(pl.lit(Y[:, i]), score=pl.col("s").arr.get(i), **on)
        assert_same(found.filter(label=name).drop("label"), alone.drop("label"))
        assert_same(
            call(DF, method, truth, **SCORED, positive=name, **on), found.filter(label=name)
        )


def test_pooled_and_mean_curves_have_the_averaged_areas(call):
    for average in ("micro", "macro"):
        curve = call(DF, "roc", "y", **SCORED, average=average)
        area = np.trapezoid(curve["tpr"], curve["fpr"])
        assert area == close(sk.roc_auc_score(Y, S, average=average))


def test_scores_in_every_layout(call):
    pairs = [[{"label": n, "score": p} for n, p in zip(NAMES, row, strict=True)][::-1] for row in S]
    numbers = pl.Series([np.flatnonzero(row).tolist() for row in Y], dtype=pl.List(pl.Int16))
    df = DF.with_columns(named=pl.Series(pairs), lists=pl.col("s").arr.to_list(), numbers=numbers)
    each = {name: pl.col("s").arr.get(i) for i, name in enumerate(NAMES)}
    for method in ("metrics", "roc", "find_errors"):
        expected = call(df, method, "y", **SCORED).drop("label", "clf_pred", strict=False)
        for truth, score in [("y", "named"), ("y", each), ("numbers", "lists"), ("y01", "s")]:
            found = call(df, method, truth, score=score)
            assert_same(found.drop("label", "clf_pred", strict=False), expected)


def test_a_threshold_per_label(call):
    picked = DF.clf.pick_threshold("y", **SCORED, maximize="f1")
    found = call(DF, "metrics", "y", **SCORED, threshold=picked, metrics="f1", average="samples")
    called = picked["threshold"].to_numpy() <= S
    rows = (Y | called).any(axis=1)
    assert found["f1"][0] == close(sk.f1_score(Y[rows], called[rows], average="samples"))


@pytest.mark.parametrize("average", AVERAGES)
def test_errors_are_those_of_leaving_out_a_row(average):
    df, names = DF.head(150), ["f1", "fpr", "accuracy", "hamming_loss", "roc_auc", "brier"]
    on = SCORED | {"metrics": names, "average": average}
    others = df.with_row_index().join(pl.DataFrame({"out": range(len(df))}), how="cross")
    without = others.filter(pl.col("index") != pl.col("out")).clf.metrics("y", by="out", **on)
    jackknife = without.select(names).to_numpy().std(axis=0) * np.sqrt(len(df) - 1)
    np.testing.assert_allclose(df.clf.intervals("y", **on)["se"], jackknife, rtol=0.06)
    resampled = df.clf.intervals("y", bootstrap=400, **on)["se"]
    np.testing.assert_allclose(resampled, jackknife, rtol=0.15)


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize(
    "more", [{}, {"bootstrap": 50}, {"cluster": "user", "weight": "w"}], ids=str
)
def test_counts_and_order_of_rows(call, average, more):
    on = {"average": average, "by": "g", "adjust": True, **more}
    found = call(DF, "compare", "y", ["pred", "other"], count="c", **on)
    assert_same(
        found,
        repeated(DF)
        .sample(fraction=1, shuffle=True, seed=0)
        .clf.compare("y", ["pred", "other"], **on),
    )
    assert found["p_value"].null_count() == 0


def test_wholly_right_rows_are_a_plain_share():
    right = DF.select(y=True, **{p: pl.col(p) == pl.col("y") for p in ("pred", "other")})
    for method in ("intervals", "compare"):
        found, expected = (
            getattr(df.clf, method)("y", ["pred", "other"], metrics="accuracy")
            for df in (DF, right)
        )
        assert_same(found, expected)


def test_a_weak_slice_is_found(call):
    df = tagged(2000).with_columns(pl.when(g="b").then("other").otherwise("pred").alias("pred"))
    for average in AVERAGES:
        found = call(df, "find_slices", "y", "pred", features="g", metric="f1", average=average)
        by_hand = df.filter(g="b").clf.metrics("y", "pred", average=average)
        assert found.select("slice", "value").rows() == close([("g = b", by_hand["f1"][0])])


def test_the_parts_of_a_change_add_up():
    for name, average in [("f1", "micro"), ("f1", "samples"), ("accuracy", "auto")]:
        on = {"average": average, "across": "g", "baseline": "a"}
        parts = DF.clf.explain_change("y", "pred", metric=name, features="c", **on)
        change = DF.clf.compare("y", "pred", metrics=name, **on)["difference"][0]
        assert (parts["mix"] + parts["performance"]).sum() == close(change)


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
def test_a_tally_of_lists_or_indicators(engine):
    columns = {name: pl.col("y01").arr.get(i) for i, name in enumerate(NAMES)}
    df = DF.with_columns(**columns)
    rows = df if engine == "polars" else duckdb.from_arrow(df.to_arrow())
    expected = df.clf.intervals("y", "pred", by="g", average="samples")
    for truth in ("y", {name: name for name in NAMES}):
        counted = tally(rows, truth, "pred", by="g")
        assert len(counted) < len(df)
        assert_same(counted.clf.intervals(truth, "pred", by="g", average="samples"), expected)


def test_many_labels_cost_by_those_held():
    n = 100_000
    y = pl.Series(np.arange(2 * n).reshape(n, 2)).arr.to_list()
    df = pl.DataFrame({"y": y, "g": np.arange(n) // 2}).with_columns(p=pl.col("y").list.head(1))
    assert df.clf.metrics("y", "p", by="g")["recall"].unique().to_list() == [0.5]


@pytest.mark.parametrize(
    ("truth", "on"),
    [("y", {"pred": ["pred", "other"]}), ("y01", {"score": ["s", "t"], "score_labels": NAMES})],
)
def test_the_report(truth, on):
    page = DF.clf.report(truth, **on, by="g", features="c").to_html()
    assert f"300 rows with 4 labels in {truth}, {Y.sum() / 300:.1f} to a row." in page
    expected = sk.f1_score(Y, S >= 0.5, average="macro") if "pred" in on else sk.roc_auc_score(Y, S)
    assert f"{expected:.3f}" in page


def test_a_null_follows_missing(call):
    df = pl.DataFrame({"y": [["ant"], None, ["bee", None]], "p": [["ant"], ["bee"], ["bee"]]})
    with pytest.raises(DataError, match=r"'y'.* null or NaN in 2 rows.*empty list"):
        call(df, "metrics", "y", "p")
    with pytest.raises(DataError, match="unknown label beside known ones in 1 row"):
        call(df, "metrics", "y", "p", missing="drop")
    found = call(df.head(2), "metrics", "y", "p", missing="drop")
    assert found.select("n", "n_dropped", "f1").row(0) == (1, 1, 1)


BAD = pl.DataFrame(
    {"y": [[0, 2], [1]], "bits": [[0, 1, 1], [1, 0, 0]], "one": [0, 1], "x": [0.0, 2.0]}
    | {"three": np.array([[0, 1, 1], [1, 0, 0]]), "two": np.array([[0.2, 0.9], [0.5, 0.5]])}
    | {"logits": np.array([[3.0, -1, 0], [0, 1, 2]]), "cased": [["a", "A"], []]}
)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"truth": "bits", "pred": "y"}, r"look like indicators.*to_array\(3\)"),
        ({"truth": {"a": "one", "b": "x"}, "pred": {"a": "one", "b": "one"}}, "2, but indicators"),
        ({"truth": "y", "pred": "two"}, "Scores belong in `score=`"),
        ({"truth": "three", "score": "two"}, "covers 2 labels.*3 indicators"),
        ({"truth": "three", "pred": {0: "one"}}, "covers 1 labels.*3 indicators"),
        ({"truth": "three", "pred": "y", "score_labels": [4, 5]}, "`score_labels` has 2"),
        ({"truth": "y", "score": "two"}, "class 2 has no score"),
        ({"truth": "y", "score": "logits"}, "no safe threshold"),
        ({"truth": "y", "pred": "one"}, r"concat_list\('one'\)"),
        ({"truth": "y", "score": "x"}, "needs a positive class"),
        ({"truth": "cased", "pred": "cased"}, "differ only by case"),
        ({"truth": "one", "pred": "one", "average": "samples"}, "several labels"),
        ({"truth": "y", "pred": "y", "positive": 1, "average": "macro"}, "Pass one"),
        ({"truth": "y", "score": "logits", "metrics": "roc_auc_ovo"}, "use 'roc_auc'"),
    ],
)
def test_bad_input_names_its_cause(call, arguments, message):
    with pytest.raises(DataError, match=message):
        call(BAD, "metrics", **arguments)


def test_the_cures_for_split_text_keep_the_rows_without_labels():
    df = pl.DataFrame({"y": ["a, b", "", "B"], "p": ["a", "b", "b"]}).select(
        pl.all().str.split(",")
    )
    for cause in ("missing value", "differ only by case"):
        with pytest.raises(DataError, match=cause) as raised:
            df.clf.metrics("y", "p")
        cure = re.search(r"with (\.list.*), or list", str(raised.value))[1]
        df = df.select(eval(f"pl.all(){cure}"))
    found = df.clf.metrics("y", "p", average="micro")
    assert found["n", "precision", "recall"].row(0) == close((3, 2 / 3, 2 / 3))


@pytest.mark.parametrize(
    "lists", [["['a', 'b']", "['a']"], ["['a' 'b']", "['a']"], ["[1 2]", "[]"]]
)
def test_lists_written_as_text_are_refused(call, lists):
    with pytest.raises(DataError, match="parse it into a List"):
        call(pl.DataFrame({"y": lists}), "metrics", "y", "y")


@pytest.mark.parametrize(
    "labels", [["[0, 10]", "[11, 20]"], ["[PAD]", "[NO ANSWER]"], ["[1]", "[2]"]]
)
def test_ranges_and_tokens_are_labels(call, labels):
    assert call(pl.DataFrame({"y": labels}), "metrics", "y", "y")["accuracy"][0] == 1


def test_there_is_a_confusion_matrix_of_one_label_alone():
    with pytest.raises(DataError, match="`confusion`"):
        DF.lazy().clf.confusion_matrix("y", "pred")
    tn, fp, fn, tp = sk.confusion_matrix(Y[:, 1], S[:, 1] >= 0.5).ravel()
    found = DF.clf.confusion_matrix("y", "pred", positive="bee")
    assert found["count"].to_list() == [tp, fn, fp, tn]


@pytest.mark.parametrize(
    ("method", "more"),
    [
        ("metrics", {"metrics": ["accuracy", "f1", "log_loss", "roc_auc"]}),
        ("confusion", {}),
        ("confusion_matrix", {}),
        ("intervals", {}),
        ("coverage_curve", {}),
    ],
)
def test_of_a_one_hot_truth_the_highest_score_wins(call, method, more):
    df = predictions(60, classes=3).with_columns(s=pl.concat_arr("p0", "p1", "p2"))
    one_hot = df.with_columns(y=np.eye(3, dtype=int)[df["y"]])
    expected = getattr(df.clf, method)("y", score="s", **more)
    assert_same(call(one_hot, method, "y", score="s", **more), expected)


def test_the_errors_of_a_one_hot_truth(call):
    scores = np.array([[0.6, 0.3, 0.1], [0.4, 0.35, 0.25], [0.1, 0.7, 0.2], [0.3, 0.3, 0.4]])
    df = pl.DataFrame({"y": np.eye(3, dtype=int)[[0, 1, 2, 2]], "s": scores})
    found = call(df, "find_errors", "y", score="s")
    assert found["clf_pred"].to_list() == [[1], [0]]
    assert found["clf_margin"].to_list() == close([0.5, 0.05])


def test_a_threshold_judges_a_one_hot_truth_label_by_label(call):
    df = pl.DataFrame({"y": np.eye(3), "s": np.eye(3) * 0.4 + 0.05})
    assert call(df, "metrics", "y", score="s", metrics="accuracy")["accuracy"][0] == 1
    assert call(df, "metrics", "y", score="s", threshold=0.5)["accuracy"][0] == 0


@pytest.mark.parametrize("method", ["metrics", "confusion", "intervals", "roc", "find_errors"])
@pytest.mark.parametrize("truth", ["y", "y01"])
def test_no_rows(call, method, truth):
    found = call(DF.clear(), method, truth, **SCORED)
    assert found.schema == call(DF, method, truth, **SCORED).schema
    assert "n" not in found.columns or not found["n"].sum()


def test_no_labels_at_all(call):
    df = pl.DataFrame({"y": [[], []], "p": [[], []]})
    assert call(df, "metrics", "y", "p").select("n", "accuracy", "f1").row(0) == (2, 1, None)


def test_the_error_of_weighted_subset_accuracy_is_that_of_a_ratio():
    df = pl.DataFrame({"y": [[0], [0, 1], [], [1], [1]], "p": [[0], [1], [], [1], [0]]})
    w, is_right = np.array([1.0, 4, 2, 0.5, 3]), np.array([1, 0, 1, 1, 0])
    residuals = w * (is_right - np.average(is_right, weights=w)) / w.sum()
    found = df.with_columns(w=w).clf.intervals("y", "p", metrics="accuracy", weight="w")
    assert found["se"].item() == close(np.sqrt(5 / 4 * (residuals**2).sum()))
