"""`explain_change` against Kitagawa's sums, with scikit-learn's metrics."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from sklearn import metrics as sk
from support import CLASS_SCORES, assert_same, close, predictions, repeated, small_frames

from polars_clfeval import DataError, DataWarning, metric, tally

DF = predictions(900).with_columns(week=pl.col("user") % 3)
ON = {"across": "week", "features": "g"}
PARTS = pl.col("mix") + pl.col("performance")
# Each metric's value, and what a row adds to its denominator.
RATIOS = {
    "accuracy": (lambda d: sk.accuracy_score(d["y"], d["pred"], sample_weight=d["w"]), 1),
    "recall": (lambda d: sk.recall_score(d["y"], d["pred"], sample_weight=d["w"]), pl.col("y")),
    "precision": (
        lambda d: sk.precision_score(d["y"], d["pred"], sample_weight=d["w"]),
        pl.col("pred"),
    ),
    "f1": (
        lambda d: sk.f1_score(d["y"], d["pred"], sample_weight=d["w"]),
        pl.col("y") + pl.col("pred"),
    ),
    metric.fbeta(2): (
        lambda d: sk.fbeta_score(d["y"], d["pred"], beta=2, sample_weight=d["w"]),
        4 * pl.col("y") + pl.col("pred"),
    ),
    "brier": (lambda d: sk.brier_score_loss(d["y"], d["p"], sample_weight=d["w"]), 1),
    "log_loss": (lambda d: sk.log_loss(d["y"], d["p"], sample_weight=d["w"]), 1),
}


@pytest.mark.parametrize("name", RATIOS, ids=str)
def test_each_part_by_its_definition(call, name):
    value_of, adds = RATIOS[name]
    found = call(DF, "explain_change", "y", "pred", score="p", metric=name, weight="w", **ON)
    assert len(found) == 6

    def side(week, g):
        below = DF.filter(week=week).group_by("g").agg(below=(adds * pl.col("w")).sum())
        share = below.filter(g=g)["below"].item() / below["below"].sum()
        return share, value_of(DF.filter(week=week, g=g))

    for week, baseline, feature, condition, n, *numbers in found.rows():
        g = condition.removeprefix("= ")
        assert (baseline, feature, n) == (0, "g", len(DF.filter(week=week, g=g)))
        (share, value), (old_share, old_value) = side(week, g), side(0, g)
        mix = (share - old_share) * (value + old_value) / 2
        performance = (value - old_value) * (share + old_share) / 2
        assert numbers[:-1] == close([share, old_share, value, old_value, mix, performance])


def test_simpsons_paradox():
    """Better on each device and worse in all, since the rows moved to the hard one."""
    device, counts = ["easy", "easy", "hard", "hard"] * 2, [72, 8, 10, 10, 19, 1, 48, 32]
    df = pl.DataFrame(
        {"week": [1] * 4 + [2] * 4, "g": device, "y": 1, "p": [1, 0] * 4, "c": counts}
    )
    found = df.clf.explain_change("y", "p", count="c", **ON)
    assert found["mix", "performance"].sum().row(0) == close((-0.225, 0.075))


def test_a_condition_on_one_side_is_all_mix():
    df = pl.DataFrame({"week": [1] * 4 + [2] * 4, "g": list("aabbaacc"), "y": 1})
    found = df.with_columns(p=pl.Series([1, 1, 1, 0, 1, 0, 1, 1])).clf.explain_change(
        "y", "p", **ON
    )
    assert found[:, 3:-1].rows() == [
        ("= a", 2, 0.5, 0.5, 0.5, 1.0, 0.0, -0.25),
        ("= b", 0, 0.0, 0.5, None, 0.5, -0.25, 0.0),
        ("= c", 2, 0.5, 0.0, 1.0, None, 0.5, 0.0),
    ]


@given(small_frames(least=2))
def test_a_features_parts_add_up_or_are_null_with_the_change(df):
    df = df.with_columns(week=pl.int_range(pl.len()) % 2)
    on = {"positive": 1, "weight": "w", "count": "c"}
    for name in ("accuracy", "precision", "jaccard"):
        before, after = df.clf.metrics("y", "pred", metrics=name, by="week", **on)[name]
        found = df.clf.explain_change("y", "pred", metric=name, **ON, **on).select(PARTS)["mix"]
        if None in (before, after):
            assert found.is_null().all()
        else:
            assert found.sum() == pytest.approx(after - before, abs=1e-12)


@pytest.mark.parametrize(
    ("arguments", "value_of"),
    [
        ({}, lambda d: sk.accuracy_score(d["y"], d["pred"])),
        (
            {"metric": "f1", "average": "micro"},
            lambda d: sk.f1_score(d["y"], d["pred"], average="micro"),
        ),
        (
            {"metric": "recall", "positive": 2},
            lambda d: sk.recall_score(d["y"] == 2, d["pred"] == 2),
        ),
        ({"metric": "log_loss"}, lambda d: sk.log_loss(d["y"], d["p0", "p1", "p2"].to_numpy())),
    ],
)
def test_three_classes(arguments, value_of):
    df = predictions(600, classes=3).with_columns(week=pl.col("user") % 2)
    found = df.clf.explain_change("y", score=CLASS_SCORES, **ON, **arguments)
    change = value_of(df.filter(week=1)) - value_of(df.filter(week=0))
    assert found.select(PARTS.sum()).item() == close(change)


def test_features_of_any_dtype_are_cut_into_conditions(call):
    features = {
        "number": pl.when(pl.col("q") > 0.1).then("q").otherwise(np.nan),
        "day": pl.col("user").cast(pl.Date),
        "moment": (pl.col("user") * 10**9).cast(pl.Datetime("ms", "Asia/Tokyo")),
        "decimal": pl.col("q").cast(pl.Decimal(6, 3)),
        "flag": pl.col("q") > 0.5,
        "kind": pl.col("g").cast(pl.Categorical),
        "constant": pl.lit(7),
        "nothing": pl.lit(None),
    }
    df = DF.with_columns(**features).filter(pl.col("week") < 2)
    found = call(df, "explain_change", "y", "pred", across="week", features=list(features))
    sums = found.group_by("feature", maintain_order=True).agg(pl.len(), pl.sum("n"), PARTS.sum())
    before, after = ((d["y"] == d["pred"]).mean() for d in (df.filter(week=0), df.filter(week=1)))
    assert sums.rows() == [
        (name, n_conditions, len(df.filter(week=1)), close(after - before))
        for name, n_conditions in zip(features, [6, 5, 5, 5, 2, 3, 1, 1], strict=True)
    ]


def test_models_segments_and_a_pooled_baseline(call):
    on = {"across": "week", "features": "c", "metric": "recall"}
    found = call(DF, "explain_change", "y", ["pred", "other"], by="g", baseline=[0, 1], **on)
    assert found.columns[:4] == ["g", "model", "week", "baseline"]
    for (g, model), part in found.group_by("g", "model"):
        merged = DF.filter(g=g).with_columns(pl.col("week").replace(1, 0))
        assert_same(part[:, 4:], merged.clf.explain_change("y", model, **on)[:, 2:])


def test_counts_and_tallies_give_what_their_rows_do(call):
    on = {"across": "week", "features": ["g", "user"], "metric": "f1"}
    expected = repeated(DF).clf.explain_change("y", "pred", **on)
    assert_same(call(DF, "explain_change", "y", "pred", count="c", **on), expected)
    counted = tally(repeated(DF), "y", "pred", by=["week", "g", "user"])
    assert_same(call(counted, "explain_change", "y", "pred", **on), expected)


def test_missing_labels(call):
    df = DF.with_columns(y=pl.when(pl.row_index() % 7 > 1).then("y"))
    with pytest.raises(DataError, match="'y'"):
        call(df, "explain_change", "y", "pred", **ON)
    found = call(df, "explain_change", "y", "pred", missing="drop", **ON)
    assert_same(found.drop("n_dropped"), df.drop_nulls().clf.explain_change("y", "pred", **ON))
    assert found["n_dropped"].to_list() == [
        df.filter(week=w)["y"].null_count() for w in (1, 1, 1, 2, 2, 2)
    ]


def test_ids_are_left_out_with_a_warning():
    df = DF.with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    with pytest.warns(DataWarning, match="like an id"):
        found = df.clf.explain_change("y", "pred", across="week", features=["id", "g"])
    assert_same(found, DF.clf.explain_change("y", "pred", **ON))


def test_one_period_alone_and_an_absent_baseline(call):
    with pytest.raises(DataError, match="one group alone"):
        call(DF.filter(week=1), "explain_change", "y", "pred", **ON)
    assert call(DF.clear(), "explain_change", "y", "pred", **ON).is_empty()
    with pytest.raises(DataError, match="no group of 'week'"):
        call(DF, "explain_change", "y", "pred", baseline=9, **ON)


@pytest.mark.parametrize(
    "arguments",
    [
        *({"metric": name} for name in ("roc_auc", "mcc", "balanced_accuracy", "kappa", "youden")),
        {"metric": metric.ece()},
        {"metric": (pl.col("tp") / pl.col("fp")).alias("odds")},
        {"metric": (5 * pl.col("fn") + pl.col("fp")).alias("cost")},
        {"metric": "f1", "average": "macro"},
    ],
)
def test_other_metrics_raise_at_the_call(arguments):
    with pytest.raises(DataError, match="a ratio of two sums"):
        DF.lazy().clf.explain_change("y", score="p", **ON, **arguments)


def test_there_are_no_bounds_for_clusters_to_widen():
    with pytest.raises(DataError, match="takes no `cluster`: its parts are exact sums"):
        DF.lazy().clf.explain_change("y", "pred", cluster="user", **ON)


@pytest.mark.parametrize(("name", "change"), [("accuracy", 2 / 3 - 1), ("recall", 3 / 4 - 1)])
def test_parts_of_several_labels_add_up_with_a_new_condition(name, change):
    y, pred = [["a"], ["b"], ["a", "b"], ["a"], ["b"]], [["a"], ["b"], ["a"], ["a"], ["b"]]
    df = pl.DataFrame({"week": [1, 1, 2, 2, 2], "os": list("uuuuv"), "y": y, "pred": pred})
    on = {"across": "week", "features": "os", "metric": name, "average": "micro"}
    found = df.clf.explain_change("y", "pred", **on)
    assert (found["mix"] + found["performance"]).sum() == pytest.approx(change)
