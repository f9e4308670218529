"""A wrong guess gets the right spelling, and that spelling works."""

import re
from inspect import getmembers, isfunction

import polars as pl
import pytest

from polars_clfeval import Clf, DataError, DataWarning, metric

DF = pl.DataFrame({"y": [0, 1, 1, 0], "p": [0.9, 0.6, 0.4, 0.1], "g": list("aabb")})


def test_the_namespace_lists_every_method():
    methods = {name for name, _ in getmembers(Clf, isfunction) if not name.startswith("_")}
    assert methods <= set(re.findall(r"\w+", repr(DF.clf)))
    assert repr(DF.lazy().clf).startswith("How good is it?")


def test_the_metric_module_lists_its_functions_alone():
    own = {n for n, f in vars(metric).items() if isfunction(f) and f.__module__ == metric.__name__}
    assert dir(metric) == sorted(name for name in own if not name.startswith("_"))


@pytest.mark.parametrize(
    ("guess", "advice"),
    [
        ("f1_macro", "'f1' with average='macro'"),
        ("Macro F1", "'f1' with average='macro'"),
        ("recall_weighted", "'recall' with average='weighted'"),
        ("roc_auc_ovr_weighted", "'roc_auc' with average='weighted'"),
        ("neg_brier_score", "'brier'"),
        ("matthews_corrcoef", "'mcc'"),
        ("weighted_kappa", "metric.weighted_kappa()"),
        ("fp", "metric.custom(pl.col('fp').alias('n_fp'))"),
        ("acuracy", "'accuracy'"),
    ],
)
def test_a_metrics_name(guess, advice):
    with pytest.raises(DataError, match=re.escape(f"Did you mean {advice}?")):
        DF.clf.metrics("y", score="p", metrics=guess)


def test_a_dict_of_thresholds():
    with pytest.raises(DataError, match="go in a frame") as raised:
        DF.clf.confusion("y", score="p", threshold={1: 0.3})
    advised = eval(re.search(r"pl.DataFrame\(.*?\)", str(raised.value))[0])
    assert DF.clf.confusion("y", score="p", threshold=advised)["tp"].item() == 2


@pytest.mark.skipif(pl.col("fp").meta.__hash__ is None, reason="this polars cannot hash `meta`")
def test_a_limit_on_an_expression():
    with pytest.raises(DataError, match="cannot be a key") as raised:
        DF.clf.pick_threshold("y", "p", maximize="recall", at_most={pl.col("fp").meta: 1})
    advised = eval(re.search(r"\{metric.*\}", str(raised.value))[0].replace("100", "1"))
    assert (
        DF.clf.pick_threshold("y", "p", maximize="recall", at_most=advised)["threshold"][0] == 0.4
    )


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        (
            {"at_least": {"precision": 0.9}},
            "limits, so .* highest 'precision' is 0.6667, against a limit of 0.9",
        ),
        (
            {"at_least": {"recall": 0.5}, "at_most": {"fpr": 0.1}},
            "lowest 'fpr' within the limit on 'recall' is 0.5,",
        ),
        ({"at_least": {"precision": 0.9}, "by": "g"}, "limits for g='a', so .* is 0.5,"),
        (
            {"at_least": {"recall": 0.9}, "confidence": 0.95},
            "highest lower bound of 'recall' is 0.2",
        ),
    ],
)
def test_limits_out_of_reach_warn_with_the_best_to_be_had(limits, words, call):
    with pytest.warns(DataWarning, match=words) as warned:
        picked = call(DF, "pick_threshold", "y", "p", maximize="f1", **limits)
    assert (len(warned), picked["threshold"][0]) == (1, None)
