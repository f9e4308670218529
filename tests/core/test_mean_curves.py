"""Mean curves over runs, against each run's curve from scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from support import CLASS_SCORES, assert_same, close, predictions

from polars_clfeval import DataError, DataWarning

pytestmark = pytest.mark.engines
# Folds of unlike size, with tied scores.
FOLD = pl.row_index().sqrt().cast(pl.Int64) // 7
DF = predictions(780, digits=1).with_columns(fold=FOLD)
THREE = predictions(780, classes=3, digits=2).with_columns(fold=FOLD)


def height(rows, score, x, label=1):
    """Of a ROC curve at `x`, which lies between its points."""
    fpr, tpr, _ = sk.roc_curve(rows["y"] == label, rows[score], sample_weight=rows["w"])
    return np.interp(x, fpr, tpr)


def test_the_mean_roc_curve_and_its_spread(call):
    curves = call(DF, "roc", "y", ["p", "q"], run="fold", by="g", weight="w")
    assert curves.columns[-3:] == ["runs", "sd", "area_sd"]
    curve, folds = curves.filter(g="north", model="q"), DF.filter(g="north").partition_by("fold")
    areas = [sk.roc_auc_score(f["y"], f["q"], sample_weight=f["w"]) for f in folds]
    of_areas = np.mean(areas), len(folds), np.std(areas, ddof=1)
    assert curve["roc_auc", "runs", "area_sd"].unique().rows() == close([of_areas])
    assert np.trapezoid(curve["tpr"], curve["fpr"]) == close(np.mean(areas))
    # A jump has a point at its foot and one at its top.
    for side, step in (("first", -1e-12), ("last", 1e-12)):
        points = curve.unique("fpr", keep=side, maintain_order=True)[1:-1]
        heights = np.array([height(f, "q", points["fpr"] + step) for f in folds])
        np.testing.assert_allclose(points["tpr"], heights.mean(axis=0), atol=1e-7)
        np.testing.assert_allclose(points["sd"], heights.std(axis=0, ddof=1), atol=1e-7)


def test_the_mean_precision_of_each_class(call):
    curve = call(THREE, "pr_curve", "y", CLASS_SCORES, run="fold").filter(label=2)[1:]
    heights, areas = [], []
    for f in THREE.partition_by("fold"):
        precision, recall, _ = (v[::-1] for v in sk.precision_recall_curve(f["y"] == 2, f["p2"]))
        heights.append(precision[recall.searchsorted(curve["recall"] - 1e-12)])
        areas.append(sk.average_precision_score(f["y"] == 2, f["p2"]))
    np.testing.assert_allclose(curve["precision"], np.mean(heights, axis=0))
    np.testing.assert_allclose(curve["sd"], np.std(heights, axis=0, ddof=1), atol=1e-7)
    assert curve["average_precision"][0] == close(np.mean(areas))


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize(
    ("method", "area", "theirs"),
    [
        ("roc", "roc_auc", sk.roc_auc_score),
        ("pr_curve", "average_precision", sk.average_precision_score),
    ],
)
def test_an_average_of_the_classes_within_each_run(method, area, theirs, average, call):
    folds = THREE.partition_by("fold")
    areas = [theirs(np.eye(3)[f["y"]], f["p0", "p1", "p2"], average=average) for f in folds]
    curve = call(THREE, method, "y", CLASS_SCORES, run="fold", average=average, max_points=20)
    assert len(curve) <= 20
    assert curve[area, "area_sd"].row(-1) == close((np.mean(areas), np.std(areas, ddof=1)))


def test_runs_that_lack_a_class(call):
    one_lacks = DF.with_columns(
        fold=pl.when(pl.row_index() == 0).then(-1).otherwise(pl.row_index() % 10)
    )
    assert call(one_lacks, "roc", "y", "p", run="fold")["runs"][0] == 10
    with pytest.warns(DataWarning, match="leave out `run`"):
        curve = call(DF.head(30), "roc", "y", "p", run=pl.row_index())
    assert curve["roc_auc", "tpr"].unique().rows() == [(None, None)]


def test_a_null_run_follows_missing(call):
    df = DF.with_columns(pl.when(pl.col("fold") > 0).then("fold"))
    with pytest.raises(DataError, match=r"'fold' \(`run`\) is null"):
        call(df, "roc", "y", "p", run="fold")
    found = call(df, "roc", "y", "p", run="fold", missing="drop")
    assert_same(found, df.drop_nulls().clf.roc("y", "p", run="fold"))


@pytest.mark.parametrize("more", [{"level": 0.95}, {"thresholds": [0.5]}, {"cluster": "user"}])
def test_bounds_are_left_to_intervals(more):
    with pytest.raises(DataError, match="`intervals`"):
        DF.lazy().clf.roc("y", "p", run="fold", **more)
