"""`metrics` with a list as `average`."""

import polars as pl
import pytest
from sklearn.metrics import classification_report
from support import CLASS_SCORES, close, predictions

DF = predictions(classes=3)
AVERAGES = [None, "macro", "weighted"]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("beside", [{}, {"score": [pl.concat_arr(CLASS_SCORES.values())] * 2}])
@pytest.mark.engines
def test_the_rows_are_scikit_learns(call, weight, beside):
    on = {"average": AVERAGES, "by": "g", "weight": weight, **beside}
    found = call(DF, "metrics", "y", ["pred", "other"], **on)
    expected = []
    for g, model in [(g, m) for g in ("east", "north", "west") for m in ("pred", "other")]:
        rows = DF.filter(g=g)
        theirs = classification_report(
            rows["y"], rows[model], sample_weight=weight and rows[weight], output_dict=True
        )
        for label, average in [
            (0, None),
            (1, None),
            (2, None),
            (None, "macro"),
            (None, "weighted"),
        ]:
            row = theirs[f"{average} avg" if average else str(label)]
            expected.append((g, model, label, average, *row.values()))
    columns = ["g", "model", "label", "average", "precision", "recall", "f1", "support"]
    assert found[columns].rows() == close(expected)


def test_support_is_that_of_the_classes_in_the_average():
    some = DF.clf.metrics("y", "pred", average=["macro", None], average_over=[0, 2])
    n = DF["y"].value_counts().sort("y")["count"].to_list()
    assert some["support"].to_list() == [n[0] + n[2], n[0], n[2]]
    one = DF.clf.metrics("y", "pred", average=["binary", "micro"], positive=1)
    assert one["support"].to_list() == [n[1], len(DF)]


def test_its_table_names_the_averages():
    table = DF.clf.metrics("y", "pred", average=AVERAGES).clf.table()
    assert table["label"].to_list() == ["0", "1", "2", "macro average", "weighted average"]


@pytest.mark.parametrize(
    "given",
    [{"score": "p"}, {"pred": "pred", "score": "p"}, {"pred": "pred", "positive": 1}],
    ids=str,
)
def test_both_of_two_classes_are_listed(given):
    df = predictions().with_columns(pred=(pl.col("p") >= 0.5).cast(pl.Int64))
    theirs = classification_report(df["y"], df["pred"], output_dict=True)
    expected = [theirs[row]["f1-score"] for row in ("0", "1", "macro avg", "weighted avg")]
    for metrics in ("f1", ["f1", "roc_auc"] if "score" in given else None):
        found = df.clf.metrics("y", average=AVERAGES, metrics=metrics, **given)
        assert found["f1"].to_list() == close(expected)
