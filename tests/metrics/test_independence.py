"""A metric's value depends neither on the others asked for nor on the unit of weight."""

import pickle

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BINARY_METRICS, CLASS_SCORES, METRICS, close, open_frames, predictions

from polars_clfeval import DataError

AVERAGES = st.sampled_from(["auto", "macro", "micro", "weighted"])
INPUTS = [
    (3, {"pred": "pred", "score": "p", "score_of": "positive", "positive": 2}),
    (3, {"score": "p", "positive": 2}),
    (3, {"pred": "pred", "score": CLASS_SCORES}),
    (3, {"score": CLASS_SCORES, "positive": 1}),
    (3, {"score": CLASS_SCORES, "threshold": 0.4}),
    (2, {"score": {0: "p0", 1: "p1"}, "threshold": 0.4}),
]


@pytest.mark.parametrize(("classes", "inputs"), INPUTS)
@given(st.data(), AVERAGES)
def test_a_value_is_the_same_alone_and_beside_all_others(classes, inputs, data, average):
    df = data.draw(open_frames(classes))
    metrics = [m for m in METRICS if m in BINARY_METRICS or inputs["score"] != "p"]
    on = inputs | {"labels": range(classes), "average": average}
    together = df.clf.metrics("y", metrics=metrics, **on)
    for each in data.draw(st.lists(st.sampled_from(metrics), min_size=4, max_size=4)):
        alone = df.clf.metrics("y", metrics=each, **on)[each.name].item()
        assert together[each.name].item() == close(alone), each


def test_a_single_score_does_not_merge_the_classes_of_pred():
    df = pl.DataFrame({"y": list("aabbcc"), "p": list("bbaacc"), "s": [1, 2, 3, 4, 8, 9]})
    on = {"positive": "c", "average": "macro", "metrics": ["accuracy", "roc_auc"]}
    assert df.clf.metrics("y", "p", score="s", **on).row(0)[2:4] == close((1 / 3, 1))


def test_averages_over_different_classes_are_not_mixed():
    on = {"score": CLASS_SCORES, "positive": 1, "threshold": 0.4, "average": "macro"}
    with pytest.raises(DataError, match=r"'roc_auc'.*two calls"):
        predictions(classes=3).clf.metrics("y", metrics=["f1", "roc_auc"], **on)


@given(
    open_frames(3),
    st.sampled_from([1e-250, 1e-90, 1e90, 1e250]),
    st.sampled_from(["macro", "micro", "weighted", None]),
)
def test_the_unit_of_weight_does_not_matter(df, unit, average):
    # A cost is a total, and `precision_at` counts its k in weight.
    rates = [m for m in METRICS if m.name not in ("cost", "precision_at_3")]
    on = {"score": CLASS_SCORES, "metrics": rates, "average": average}
    plain, scaled = (df.clf.metrics("y", weight=pl.col("w") * u, **on) for u in (1, unit))
    for each in rates:
        assert scaled[each.name].to_list() == close(plain[each.name].to_list(), 1e-7), each


@pytest.mark.parametrize("unit", [1e-200, 1e-90, 1e90, 1e200])
def test_values_at_extreme_weights(unit):
    df = pl.DataFrame({"y": [1, 1, 0, 0, 0], "p": [1, 0, 0, 0, 1], "w": [unit] * 5})
    found = df.clf.metrics("y", "p", weight="w", metrics=["mcc", "kappa"])
    assert found["mcc", "kappa"].row(0) == close((1 / 6, 1 / 6))
    assert df.clf.roc("y", "p", weight="w")["roc_auc"][0] == close(7 / 12)


@pytest.mark.parametrize("each", METRICS, ids=lambda m: m.name)
def test_metrics_pickle(each):
    each, df = each.alias("mine") if each.recipe else each.name, predictions(50, classes=3)
    copy = pickle.loads(pickle.dumps(each))
    assert repr(copy) == repr(each)
    found, expected = (df.clf.metrics("y", score=CLASS_SCORES, metrics=m) for m in (copy, each))
    assert found.equals(expected)
