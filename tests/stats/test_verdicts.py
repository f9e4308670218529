"""Directions, margins and adjustment, and the verdicts that come with a warning."""

import numpy as np
import polars as pl
import pytest

from polars_clfeval import DataError, DataWarning, metric

TP, FP, FN, TN = map(pl.col, ("tp", "fp", "fn", "tn"))
FALL = pl.DataFrame(
    {"y": [1, 1, 1, 0], "old": [1, 1, 0, 0], "new": [1, 0, 0, 0], "k": [50, 40, 10, 100]}
)


@pytest.mark.parametrize(
    "given",
    [
        "recall",
        "fnr",
        10 * TP - FP,
        5 * FN + FP,
        TP / (TP + FN + FP),
        (FN / (FN + TN)).log(),
        -FN * 1e-9,
    ],
)
def test_losing_positives_is_worse_by_any_metric_whose_direction_shows(given):
    found = FALL.clf.compare("y", ["old", "new"], count="k", metrics=metric.custom(given))
    assert found["verdict"].item() == "worse"


@pytest.mark.parametrize(
    "given", ["selection_rate", "calibration_slope", TP + FP, TP + FN, (FP - FN).abs()]
)
def test_otherwise_less_is_better_with_a_warning(given):
    with pytest.warns(DataWarning, match="greater_is_better"):
        assert metric.custom(given).greater_is_better is False
    assert metric.custom(given, greater_is_better=True).greater_is_better


def wins(counts):
    """Each model is right in that many rows where the first is wrong, and never the other way."""
    place = np.arange(200)
    models = {f"v{i}": place >= 50 - n for i, n in enumerate([0, *counts])}
    return pl.DataFrame({"y": True, **models}), list(models)


def test_adjusting(call):
    # The sign test gives 2 ** (1 - wins): 0.03 for six, which Holm's step doubles.
    df, models = wins([6, 12, 1])
    on = {"metrics": "accuracy"}
    adjusted = call(df, "compare", "y", models, adjust=True, **on)
    assert adjusted["verdict"].to_list() == ["inconclusive", "better", "inconclusive"]
    alone = call(df, "compare", "y", models, adjust=False, **on)
    assert alone["verdict"].to_list() == ["better", "better", "inconclusive"]
    with pytest.warns(DataWarning, match="0.062. Pass adjust=True") as warned:
        assert call(df, "compare", "y", models, **on).equals(alone)
    assert len(warned) == 1
    passed = call(df, "compare", "y", models, adjust=True, margin=0.05, **on)
    assert passed["verdict"][0] == "non_inferior"


def test_verdicts_that_survive_need_no_warning():
    df, models = wins([12, 1])
    assert df.clf.compare("y", models, metrics="accuracy")["verdict"][0] == "better"


@pytest.mark.parametrize(("adjust", "note"), [(True, "Verdicts hold once"), (False, "Not all")])
def test_the_chart_says_whether_verdicts_are_adjusted(adjust, note):
    df, models = wins([6, 12, 1])
    assert (
        note in df.clf.compare("y", models, metrics="accuracy", adjust=adjust).clf.plot().to_json()
    )


GATE = pl.DataFrame(
    {"y": [1, 1, 0, 0], "old": [1, 1, 0, 0], "new": [1, 0, 0, 1], "k": [9900, 100] * 2}
)
GATED = {"pred": ["old", "new"], "count": "k", "metrics": ["recall", "fpr"]}


@pytest.mark.parametrize(
    ("margin", "verdicts"),
    [
        ({"recall": 0.02, "fpr": 0.005}, ["non_inferior", "worse"]),
        ({"fpr": 0.02}, ["worse", "non_inferior"]),
        ({metric.custom("recall"): 0.01}, ["inconclusive", "worse"]),
    ],
)
def test_a_margin_per_metric(margin, verdicts):
    found = GATE.clf.compare("y", margin=margin, **GATED)
    assert found["verdict"].to_list() == verdicts
    assert "Dashed: " in found.head(1).clf.plot(margin=margin).to_json()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"margin": {"recal": 0.1}}, "not compared.*'recall'"),
        ({"margin": {"recall": -1}}, r"margin\['recall'\]"),
        ({"adjust": "holm"}, "True or False"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(DataError, match=cause):
        GATE.lazy().clf.compare("y", **GATED, **arguments)


HIRING = pl.DataFrame(
    {"group": ["a", "a", "b", "b"], "hired": [1, 0, 1, 0], "k": [200, 800, 600, 400]}
)
RATE = metric.custom("selection_rate", greater_is_better=True)
FOUR_FIFTHS = {"count": "k", "across": "group", "metrics": RATE, "scale": "ratio", "margin": 0.2}


def test_a_margin_against_whichever_group_comes_first(call):
    with pytest.warns(DataWarning, match="baseline is 'a' only"):
        call(HIRING, "compare", "hired", "hired", **FOUR_FIFTHS)
    found = call(HIRING, "compare", "hired", "hired", baseline="b", **FOUR_FIFTHS)
    assert found["verdict"].item() == "worse"


def test_ordered_groups_and_no_margin_need_no_warning():
    ordered = HIRING.cast({"group": pl.Enum(["b", "a"])})
    assert ordered.clf.compare("hired", "hired", **FOUR_FIFTHS)["verdict"].item() == "worse"
    found = HIRING.clf.compare("hired", "hired", **FOUR_FIFTHS | {"margin": 0})
    assert found["verdict"].item() == "better"


def refusing(n):
    answers = {"old": ["spam", "spam", "ham"], "new": ["refused", "spam", "ham"]}
    return pl.DataFrame({"y": answers["old"], **answers, "k": [n, 1000 - n, 1000]})


REFUSING = {"pred": ["old", "new"], "count": "k", "abstain": ["refused"], "margin": 0.05}


def test_a_model_does_not_pass_in_silence_by_refusing(call):
    with pytest.warns(DataWarning, match="'new' is 'non_inferior'.*'coverage'"):
        call(refusing(900), "compare", "y", metrics="accuracy", **REFUSING)
    found = call(refusing(900), "compare", "y", metrics=["accuracy", "coverage"], **REFUSING)
    assert found["verdict"].to_list() == ["non_inferior", "worse"]


@pytest.mark.parametrize(("n", "more"), [(3, {}), (900, {"baseline": "new"}), (900, {"margin": 0})])
def test_few_refusals_the_baselines_own_or_no_pass_need_no_warning(n, more):
    assert len(refusing(n).clf.compare("y", metrics="accuracy", **REFUSING | more)) == 1
