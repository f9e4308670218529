"""What must not change a result, for every metric in the registry and every method."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    BINARY_METRICS,
    CLASS_SCORES,
    METRICS,
    assert_same,
    open_frames,
    predictions,
    repeated,
)

OF_COUNTS = [m for m in METRICS if m.needs == "predictions"]
DIRECTED = [m for m in METRICS if m.greater_is_better is not None]
TWO, THREE = {"score": "p", "labels": [0, 1]}, {"score": CLASS_SCORES, "labels": [0, 1, 2]}
CALLS = {
    "binary": ("metrics", TWO | {"metrics": BINARY_METRICS}),
    "counts of a score": ("metrics", TWO | {"metrics": OF_COUNTS, "threshold": 0.7}),
    "counts of labels": ("metrics", {"pred": "pred", "labels": [0, 1, 2], "metrics": OF_COUNTS}),
    **{
        f"average {average}": ("metrics", THREE | {"metrics": METRICS, "average": average})
        for average in ("macro", "micro", "weighted", None)
    },
    "confusion": ("confusion", THREE),
    "confusion per class": ("confusion", THREE | {"threshold": 0.5}),
    "matrix": ("confusion_matrix", THREE | {"normalize": "pred"}),
    "sparse matrix": ("confusion_matrix", THREE | {"dense": False}),
    "roc": ("roc", THREE),
    "pooled": ("pr_curve", THREE | {"average": "micro", "max_points": 4}),
    "sweep": ("sweep", TWO | {"metrics": OF_COUNTS}),
    "gain": ("gain_curve", TWO),
    "decision": ("decision_curve", TWO),
    "calibration": ("calibration_curve", THREE | {"bins": 3}),
    "intervals": ("intervals", TWO | {"metrics": BINARY_METRICS, "bootstrap": 8}),
    "closed intervals": ("intervals", TWO | {"metrics": [*OF_COUNTS, "roc_auc", "brier"]}),
    "class intervals": ("intervals", THREE | {"metrics": [*OF_COUNTS, "roc_auc", "brier"]}),
    "compare": (
        "compare",
        {"score": ["p", "p1"], "metrics": ["roc_auc", "accuracy", "f1"], "adjust": "segment"},
    ),
    "pick": (
        "pick_threshold",
        TWO | {"minimize": "fpr", "at_least": {"recall": 0.2}, "confidence": 0.7},
    ),
}


def frames_for(name):
    return open_frames(3 if len(CALLS[name][1].get("labels", [])) == 3 else 2)


def run(name, df, **more):
    method, arguments = CALLS[name]
    return getattr(df.clf, method)("y", **arguments, **more)


each_call = pytest.mark.parametrize("name", CALLS)
# An example is several calls with dozens of metrics each.
sparingly = settings(max_examples=settings().max_examples // 4)
weights = st.sampled_from([None, "w"])


@each_call
@sparingly
@given(st.data(), weights)
def test_row_order_and_counts(name, data, weight):
    df = data.draw(frames_for(name))
    rows = repeated(df).sample(fraction=1, shuffle=True, seed=1)
    counted = run(name, df, by="g", weight=weight, count="c")
    assert_same(run(name, rows, by="g", weight=weight), counted, 1e-6)


@each_call
@sparingly
@given(st.data(), weights)
def test_segments_equal_a_loop_of_filters(name, data, weight):
    df = data.draw(frames_for(name))
    keys = df["g"].unique().sort(nulls_last=True)
    looped = [
        run(name, df.filter(pl.col("g").eq_missing(key)), weight=weight).select(
            pl.lit(key, pl.String).alias("g"), pl.all()
        )
        for key in keys
    ]
    assert_same(run(name, df, by="g", weight=weight), pl.concat(looped), 1e-6)


@each_call
@sparingly
@given(st.data(), weights, st.sampled_from(["in-memory", "streaming"]))
def test_lazy_equals_eager(name, data, weight, engine):
    df = data.draw(frames_for(name))
    gaps = data.draw(st.lists(st.integers(0, len(df) - 1), max_size=3))
    df = df.with_columns(
        pl.when(~pl.int_range(pl.len()).is_in(gaps)).then(pl.col("p", "p1", "pred"))
    )
    on = {"by": "g", "weight": weight, "count": "c", "missing": "drop"}
    lazy, eager = run(name, df.lazy(), **on), run(name, df, **on)
    assert_same(lazy.collect(engine=engine), eager, 1e-6)
    assert lazy.collect_schema() == eager.schema


@each_call
@pytest.mark.parametrize("by", [None, "g"])
def test_no_rows_is_no_error_and_keeps_the_schema(name, by):
    df = predictions(classes=len(CALLS[name][1].get("labels", "01")))
    assert run(name, df.clear(), by=by).schema == run(name, df, by=by).schema
    assert run(name, df.clear().lazy(), by=by).collect().equals(run(name, df.clear(), by=by))


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@sparingly
@given(open_frames(3))
def test_whole_weights_equal_counts_in_value(average, df):
    on = THREE | {"metrics": [m for m in METRICS if m.name != "quantile_ece"], "average": average}
    weighted, counted = df.clf.metrics("y", weight="c", **on), df.clf.metrics("y", count="c", **on)
    assert_same(weighted.drop("n").cast(pl.Schema(counted.drop("n").schema)), counted.drop("n"))


@given(open_frames(3))
def test_values_stay_in_range_and_are_never_nan(df):
    found = df.clf.metrics("y", metrics=METRICS, by="g", weight="w", **THREE)
    for each in METRICS:
        low, high = each.range
        assert found[each.name].drop_nulls().is_between(low - 1e-12, high + 1e-12).all(), each


@pytest.mark.parametrize("name", ["counts of labels", "confusion", "binary", "roc"])
def test_streaming_over_many_batches(name, tmp_path):
    df = predictions(300_000, classes=len(CALLS[name][1]["labels"]), digits=3)
    df.write_parquet(tmp_path / "rows.parquet", row_group_size=20_000)
    lazy = run(name, pl.scan_parquet(tmp_path / "rows.parquet"), by="g", weight="w")
    assert_same(lazy.collect(engine="streaming"), run(name, df, by="g", weight="w"))


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@pytest.mark.parametrize("cluster", [None, "user"])
def test_every_metric_has_bounds_and_can_be_compared(average, cluster, monkeypatch):
    monkeypatch.setattr("polars_clfeval._stats.intervals.estimates.DEFAULT_RESAMPLES", 50)
    df = predictions(300, classes=3).with_columns(
        new=pl.concat_arr("p0", "p1", "p2"), old=pl.concat_arr("p1", "p0", "p2")
    )
    on = {"score": ["old", "new"], "average": average, "weight": cluster and "w"}
    bounded = df.clf.intervals("y", metrics=METRICS, cluster=cluster, **on)
    table = df.clf.metrics("y", metrics=METRICS, **on).select(m.name for m in METRICS)
    np.testing.assert_allclose(bounded["value"], table.to_numpy().ravel())
    # Over all classes this is a third in any sample, so there is nothing to bound.
    bounded = bounded.filter(pl.col("metric") != "prevalence")
    assert (bounded["low"] <= bounded["value"]).all(ignore_nulls=False)
    assert (bounded["value"] <= bounded["high"]).all(ignore_nulls=False)
    compared = df.clf.compare("y", metrics=DIRECTED, cluster=cluster, adjust=True, **on)
    assert compared["p_value"].null_count() == compared["verdict"].null_count() == 0


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_bounds_are_the_same_whether_or_not_unused_classes_are_laid_out(average):
    """Many rows get a slot for each segment and class, and few only for the pairs in use."""
    df = pl.DataFrame({"y": [1, 2, 0, 0, 2, 1], "pred": [1, 2, 0, 2, 0, 0], "g": [*"abbbcc"]})
    df = df.with_columns(c=5)
    on = {"metrics": OF_COUNTS, "average": average, "by": "g"}
    counted = df.clf.intervals("y", "pred", count="c", **on)
    assert_same(repeated(df).clf.intervals("y", "pred", **on), counted, 1e-6)
