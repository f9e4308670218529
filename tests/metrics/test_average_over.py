"""`average_over` is scikit-learn's `labels=`: some classes are averaged, and all rows count."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from support import assert_same, close, predictions

from polars_clfeval import DataError, scorer

DF = predictions(300, classes=4).with_columns(s=pl.concat_list("p0", "p1", "p2", "p3"))
SCORES, IS_TRUE = DF["p0", "p1", "p2", "p3"].to_numpy(), np.eye(4)[DF["y"]]
OVER = [1, 3]
SCIKIT_LEARN = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "jaccard": sk.jaccard_score,
}
AREAS = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
averages = pytest.mark.parametrize("average", ["micro", "macro", "weighted"])


@averages
def test_values(average, call):
    on = {"average": average, "average_over": OVER, "weight": "w"}
    names = [*SCIKIT_LEARN, *AREAS, "accuracy"]
    theirs = {"average": average, "sample_weight": DF["w"]}
    expected = [f(DF["y"], DF["pred"], labels=OVER, **theirs) for f in SCIKIT_LEARN.values()]
    expected += [f(IS_TRUE[:, OVER], SCORES[:, OVER], **theirs) for f in AREAS.values()]
    expected += [sk.accuracy_score(DF["y"], DF["pred"], sample_weight=DF["w"])]
    found = call(DF, "metrics", "y", "pred", score="s", metrics=names, **on)
    assert list(found[names].row(0)) == close(expected)
    found = call(DF, "intervals", "y", "pred", score="s", metrics=names, **on)
    assert found["value"].to_list() == close(expected)


def test_true_negatives_of_classes_that_a_segment_lacks(call):
    df = pl.DataFrame({"g": [0, 0, 0, 1, 1], "y": list("OOPLQ"), "pred": list("OPPLQ")})
    on = {"average": "micro", "average_over": ["P", "L"], "by": "g", "metrics": "specificity"}
    assert call(df, "metrics", "y", "pred", **on)["specificity"].to_list() == [4 / 5, 1]
    assert call(df, "intervals", "y", "pred", **on)["value"].to_list() == [4 / 5, 1]
    found = call(df, "metrics", "y", "pred", average_over=["P", "L"], by="g")
    assert found["average", "precision", "classes_skipped"].row(0) == ("macro", 0.5, 1)


@pytest.mark.parametrize("average", ["micro", "macro", "samples"])
def test_several_labels(average, call):
    rng = np.random.default_rng(0)
    y, p = rng.random((50, 4)) < 0.4, rng.random((50, 4))
    on = {"average": average, "zero_division": 0}
    df = pl.DataFrame({"y": y, "p": p})
    found = call(df, "metrics", "y", score="p", metrics="f1", average_over=OVER, **on)
    assert found["f1"].item() == close(sk.f1_score(y, p >= 0.5, labels=OVER, **on))


@averages
@pytest.mark.parametrize("name", ["f1", "specificity", "roc_auc"])
def test_the_standard_error_is_the_jackknifes(name, average):
    df = DF.head(150)
    on = {"score": "s", "metrics": name, "average": average, "average_over": OVER}
    pairs = pl.DataFrame({"out": range(len(df))}).join(df.with_row_index(), how="cross")
    values = pairs.filter(pl.col("out") != pl.col("index")).clf.metrics("y", by="out", **on)[name]
    assert df.clf.intervals("y", **on)["se"].item() == close(values.std() * len(df) ** 0.5, 0.04)


@pytest.mark.parametrize("average", ["micro", "macro"])
@pytest.mark.parametrize(
    ("method", "area"), [("roc", "roc_auc"), ("pr_curve", "average_precision")]
)
def test_curves(method, area, average, call):
    found = call(DF, method, "y", "s", average=average, average_over=OVER)[area].unique()
    assert found.item() == close(AREAS[area](IS_TRUE[:, OVER], SCORES[:, OVER], average=average))


def test_a_band_and_a_row_per_class():
    band = DF.clf.roc("y", "s", average="micro", average_over=OVER, level=0.9)
    assert band.select(pl.col("tpr").is_between("low", "high").all(ignore_nulls=False)).item()
    for method in (DF.clf.roc, DF.clf.metrics):
        every, some = (method("y", score="s", average=None, average_over=o) for o in (None, OVER))
        assert_same(some, every.filter(pl.col("label").is_in(OVER)))


def test_the_other_methods():
    on = {"average": "micro", "average_over": OVER}

    def f1(rows, pred="pred"):
        return sk.f1_score(rows["y"], rows[pred], average="micro", labels=OVER)

    compared = DF.clf.compare("y", ["other", "pred"], metrics="f1", **on)
    assert compared["difference"].item() == close(f1(DF) - f1(DF, "other"))
    parts = DF.clf.split()
    for method in (parts.clf.diagnose_fit, parts.clf.select_model):
        found = method("y", "pred", metric="f1", **on)["train"].item()
        assert found == close(f1(parts.filter(split="train")))
    change = DF.clf.explain_change("y", "pred", across="c", features="g", metric="f1", **on)
    moved = change.filter(c=2).select((pl.col("mix") + pl.col("performance")).sum()).item()
    assert moved == close(f1(DF.filter(c=2)) - f1(DF.filter(c=1)))
    expected = DF.clf.estimate("s", reference="calibrated", metrics="precision", **on)[
        "value"
    ].item()
    assert expected == close(SCORES.max(axis=1)[np.isin(DF["pred"], OVER)].mean())
    model = LogisticRegression().fit(SCORES, DF["y"])
    predicted = DF.with_columns(pred=model.predict(SCORES))
    assert scorer("f1", **on)(model, SCORES, DF["y"]) == close(f1(predicted))
    page = DF.clf.report("y", score="s", metrics="f1", by="g", **on).to_html()
    assert f"is {f1(DF):.3f}" in page
    assert "micro averages over 1 and 3 alone" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"average_over": [1, 7]}, "7, which is not among the classes"),
        ({"average_over": []}, "each class once"),
        ({"average_over": OVER, "average": "binary"}, "takes no `average_over`"),
        ({"average_over": OVER, "metrics": "roc_auc_ovo"}, "pairs of classes"),
        ({"average_over": OVER, "metrics": "f1", "positive": 1, "threshold": 0.3}, "merged"),
        ({"average_over": OVER, "score": "p", "positive": 1, "metrics": "roc_auc"}, "no score"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(DataError, match=message):
        DF.clf.metrics("y", **{"score": "s"} | arguments)
