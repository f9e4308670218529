"""Each layout of the same scores gives the same answer, in every method that takes a score."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import assert_same, close

from polars_clfeval import Clf, DataError, metric, tally

THRESHOLDS = pl.DataFrame({"label": [0, 1, 2], "threshold": [0.25, 0.375, 0.5]})
CALLS = {
    "confusion": {},
    "confusion/cut": {"threshold": 0.375},
    "confusion/frame": {"threshold": THRESHOLDS},
    "confusion_matrix": {},
    "metrics": {"metrics": ["f1", "roc_auc", "brier", metric.ece(top_label=True)], "by": "g"},
    "intervals": {"metrics": ["accuracy", "roc_auc"]},
    "compare": {"metrics": "accuracy", "across": "g"},
    "roc": {},
    "roc/band": {"level": 0.9},
    "pr_curve": {"average": "micro"},
    "sweep": {"thresholds": [0.25, 0.5]},
    "gain_curve": {},
    "decision_curve": {"thresholds": [0, 0.25]},
    "calibration_curve": {"bins": 2},
    "coverage_curve": {},
    "pick_threshold": {"maximize": "f1"},
    "find_errors": {},
    "find_errors/cut": {"threshold": 0.375},
    "find_slices": {"features": "g", "min_size": 1, "metric": "accuracy"},
    "diagnose_fit": {},
    "select_model": {},
    "explain_change": {"across": "g", "features": "split"},
    "estimate": {"reference": "calibrated", "metrics": ["accuracy", "roc_auc"]},
}
each_call = pytest.mark.parametrize("name", CALLS)


def run(name, rows, score, **more):
    method = getattr(rows.with_columns(s=score).clf, name.split("/")[0])
    found = method(truth="y", score="s", **CALLS[name] | more).lazy().collect()
    if not name.startswith("find_errors"):
        return found
    # A List may hold many classes, so under a threshold its predictions are Lists.
    called = pl.concat_list("clf_pred")
    return found.select("id", "clf_margin", called)


def rows_of(y):
    parts = np.resize(["train", "validation", "test"], len(y))
    return pl.DataFrame({"id": range(len(y)), "y": y, "g": np.arange(len(y)) % 2, "split": parts})


def named(row):
    """As a pipeline returns it: the likeliest first, and ties in the model's order."""
    return sorted(
        ({"label": str(label), "score": score} for label, score in enumerate(row)),
        key=lambda each: -each["score"],
    )


@st.composite
def eighths(draw, classes):
    """Rows of every class, with probabilities that are exact and often tied."""
    y = [*range(classes)] * 3 + draw(st.lists(st.integers(0, classes - 1), max_size=8))
    cuts = st.lists(st.integers(0, 8), min_size=classes - 1, max_size=classes - 1)
    scores = [np.diff([0, *sorted(draw(cuts)), 8]) / 8 for _ in y]
    return rows_of(y), np.array(scores)


@each_call
@settings(max_examples=3)
@given(st.sampled_from([2, 3]).flatmap(eighths), st.booleans())
def test_class_scores_in_any_layout(name, drawn, is_lazy):
    rows, scores = drawn
    columns = pl.DataFrame(scores, [str(label) for label in range(scores.shape[1])]).to_struct()
    expected, rows = run(name, rows, columns), rows.lazy() if is_lazy else rows
    for layout in (scores, scores.tolist()):
        assert_same(run(name, rows, pl.Series(layout)), expected)
    by_name = pl.Series(list(map(named, scores.tolist())))
    listed = range(scores.shape[1]) if name == "confusion/frame" else None
    assert_same(run(name, rows, by_name, score_labels=listed), expected)


@each_call
@settings(max_examples=3)
@given(eighths(2), st.booleans())
def test_one_score_in_any_layout(name, drawn, is_lazy):
    rows, scores = drawn[0], drawn[1][:, 1:]
    expected = run(name, rows, pl.Series(scores[:, 0]))
    for layout in (scores, scores.tolist()):
        assert_same(run(name, rows.lazy() if is_lazy else rows, pl.Series(layout)), expected)


def test_errors_under_a_list_of_one_score():
    df = rows_of([0, 1, 1, 0]).with_columns(s=pl.Series([[0.1], [0.9], [0.4], [0.6]]))
    assert sorted(df.clf.find_errors("y", score="s")["id"]) == [2, 3]
    assert df.clf.find_errors("y", score="s", threshold=0.3)["id"].to_list() == [3]
    assert df.clf.coverage_curve("y", score="s")["accuracy"][-1] == 0.5


def test_a_tie_among_named_scores_goes_to_the_first(call):
    tied = [{"label": "zebra", "score": 0.5}, {"label": "ant", "score": 0.5}]
    df = pl.DataFrame({"y": ["zebra", "zebra", "ant"], "s": [tied] * 3})
    on = {"score": "s", "metrics": ["accuracy", metric.ece(top_label=True)], "average": None}
    by_row = call(df, "confusion_matrix", "y", score="s", dense=False)
    by_labels = call(df, "confusion_matrix", "y", score="s", score_labels=["ant", "zebra"])
    assert set(by_row["pred"]) == {"zebra"}
    assert set(by_labels.filter(pl.col("count") > 0)["pred"]) == {"ant"}
    assert call(df, "metrics", "y", **on)["top_label_ece"].to_list() == close([None, 1 / 6])


OPTIONS = [
    [0.5, 0.25, 0.25],
    [0.125, 0.5, 0.25, 0.125],
    [0.125, 0.125, 0.25, 0.5],
    [0.75, 0.25],
] * 3
ANSWERS = [0, 1, 3, 1, 2, 2, 0, 0, 1, 3, 3, 0]


@each_call
def test_an_option_that_was_not_offered_has_no_chance(name):
    if name == "confusion/frame":
        more = {"threshold": pl.DataFrame({"label": range(4), "threshold": 0.25})}
    else:
        more = {}
    padded = np.array([row + [0.0] * (4 - len(row)) for row in OPTIONS])
    expected = run(name, rows_of(ANSWERS), pl.Series(padded), **more)
    for labels in (None, range(4)):
        found = run(name, rows_of(ANSWERS).lazy(), pl.Series(OPTIONS), score_labels=labels, **more)
        if "threshold" in found.columns:  # It ranks below any score, as it would among logits.
            found = found.with_columns(pl.col("^(threshold|next_score)$").clip(0))
        assert_same(found, expected)


def test_an_option_that_was_not_offered_is_never_predicted(call):
    logs = [
        [-1.0, -2.0, -3.0],
        [-4.0, -0.5, -2.0, -3.0],
        [-2.0, -3.0, -1.0, -0.2],
        [-3.0, -1.0, -2.0],
    ]
    df = pl.DataFrame({"y": [0, 1, 3, 2], "s": logs})
    found = call(df, "metrics", "y", score="s", metrics=["accuracy", "roc_auc"], positive=3)
    assert found["accuracy", "roc_auc"].row(0) == (1, 1)
    assert call(df, "metrics", "y", score="s")["accuracy"].item() == 3 / 4
    assert call(df, "confusion", "y", score="s", threshold=-9)["fp"].to_list() == [3, 3, 3, 1]


def test_one_option_among_more_needs_the_classes_named(call):
    df = pl.DataFrame({"y": [0, 1], "s": [[-3.0], [-2.0, -1.0]]})
    with pytest.raises(DataError, match="score_labels"):
        call(df, "metrics", "y", score="s", metrics="roc_auc")
    assert call(df, "metrics", "y", score="s", score_labels=[0, 1])["accuracy"].item() == 1


def best_few(k, n=80, classes=6):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=n)
    odds = np.exp(2 * rng.normal(size=(n, classes)) + 2 * np.eye(classes)[y])
    scores = odds / odds.sum(axis=1, keepdims=True)
    saved = pl.Series([named(row)[:k] for row in scores.tolist()])
    return rows_of(y).with_columns(saved=saved, every=scores)


@pytest.mark.parametrize(
    ("method", "more"),
    [
        ("confusion", {"by": "g"}),
        ("confusion", {"threshold": 0.4}),
        ("confusion", {"threshold": 0.4, "positive": 2}),
        ("confusion_matrix", {}),
        ("coverage_curve", {}),
        ("metrics", {"metrics": [metric.top_k_accuracy(3), metric.ece(top_label=True), "f1"]}),
        ("intervals", {"metrics": metric.top_k_accuracy(2), "average": None}),
    ],
)
def test_the_best_few_classes_give_what_all_would(method, more, call):
    df = best_few(3)
    found, expected = (call(df, method, "y", score=s, **more) for s in ("saved", "every"))
    assert_same(found, expected)


def test_the_best_few_classes_against_scikit_learn():
    df = best_few(3)
    found = df.clf.metrics("y", score="saved", metrics=metric.top_k_accuracy(3))
    assert found[0, 2] == close(sk.top_k_accuracy_score(df["y"], df["every"].to_numpy(), k=3))
    wrong = df.filter(pl.col("every").arr.arg_max() != pl.col("y"))
    errors = df.clf.find_errors("y", score="saved").sort("id")
    assert (
        errors["id", "clf_pred"].rows() == wrong.select("id", pl.col("every").arr.arg_max()).rows()
    )


@pytest.mark.parametrize(
    ("method", "more"),
    [
        ("metrics", {"metrics": "log_loss"}),
        ("metrics", {"metrics": "roc_auc", "positive": 1}),
        ("metrics", {"metrics": metric.top_k_accuracy(3)}),
        ("confusion", {"threshold": 0.01}),
        ("find_errors", {"threshold": 0.5}),
        ("roc", {}),
        ("sweep", {"thresholds": [0.5]}),
        ("estimate", {"reference": "calibrated", "metrics": "accuracy"}),
    ],
)
def test_what_needs_the_scores_that_were_not_saved_raises(method, more, call):
    with pytest.raises(DataError, match="best classes"):
        call(best_few(2), method, truth="y", score="saved", **more)


@each_call
def test_probabilities_a_hair_outside_their_range_are_clipped(name):
    rows, p = rows_of([1, 1, 0, 0, 0, 1] * 2), np.array([1, 0.8, 0.3, 0, 0.6, 0.2] * 2)
    nudged = p + 9e-5 * (p == 1) - 9e-5 * (p == 0)
    found, expected = (run(name, rows, pl.Series(each)) for each in (nudged, p))
    assert_same(found, expected, 1e-9 if name in ("metrics", "decision_curve") else 2e-2)


def test_the_slack_has_an_end_and_leaves_ranks_alone(call):
    df = pl.DataFrame({"y": [0, 0, 1], "p": [0.1, 1.00002, 1.00005]})
    found = call(df, "metrics", "y", score="p", metrics=["roc_auc", "brier", "log_loss"])
    assert found["roc_auc", "brier", "log_loss"].row(0) == close((1, 1.01 / 3, np.inf))
    with pytest.raises(DataError, match="outside"):
        call(df, "metrics", "y", score=pl.col("p") + 1e-4, metrics="brier")


def test_a_matrix_per_label_gets_a_cure_that_works():
    p = np.random.default_rng(4).random((60, 4))
    y, matrices = (p > p[::-1]) * 1, [np.c_[1 - q, q] for q in p.T]
    with pytest.raises(DataError, match="for each label") as of_list:
        Clf({"y": y, "s": matrices})
    with pytest.raises(DataError, match="for each label") as of_column:
        Clf({"y": y, "s": np.stack(matrices, axis=1)}).metrics("y", score="s")
    cured = eval(re.search(r"np\.column_stack.*\)", str(of_list.value))[0], locals() | {"np": np})
    kept = eval("pl.col('s')" + re.search(r"\.cast.*\)", str(of_column.value))[0])
    for columns, score in ((cured, "s"), (np.stack(matrices, axis=1), kept)):
        found = Clf({"y": y, "s": columns}).metrics("y", score=score, metrics="roc_auc")
        assert found["roc_auc"].item() == close(sk.roc_auc_score(y, p))


def test_rounded_probabilities_need_not_sum_to_one():
    rng = np.random.default_rng(0)
    df = pl.DataFrame({"y": np.arange(200) % 20, "p": rng.dirichlet(np.ones(20), 200)})
    rounded = df.with_columns(p=df["p"].to_numpy().round(2))
    for honest in (rounded, tally(df, "y", score="p", digits=1)):
        honest.clf.metrics("y", score="p", metrics="brier")
    with pytest.raises(DataError, match="do not sum to 1"):
        df.with_columns(p=(df["p"].to_numpy() * 1.2).round(2)).clf.metrics(
            "y", score="p", metrics="brier"
        )
