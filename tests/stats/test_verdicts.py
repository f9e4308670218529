"""Directions, margins and adjustment, and the rows on which a verdict would mislead."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from reports import findings
from scipy.stats import norm
from support import close, predictions, repeated

from polars_clfeval import DataError, metric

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
def test_otherwise_the_direction_must_be_given(given):
    with pytest.raises(DataError, match="greater_is_better"):
        predictions().clf.compare("y", score=["p", "q"], metrics=metric.custom(given))
    assert metric.custom(given, greater_is_better=True).greater_is_better


def test_the_highest_of_a_formula_is_not_taken_for_the_best():
    with pytest.raises(DataError, match="greater_is_better"):
        FALL.clf.compare("y", ["old", "new"], metrics=(FP - FN).abs(), baseline="best")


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
    assert call(df, "compare", "y", models, **on).equals(adjusted)
    passed = call(df, "compare", "y", models, adjust=True, margin=0.05, **on)
    assert passed["verdict"][0] == "non_inferior"


def test_equal_models_in_many_segments_seldom_get_a_verdict():
    rng, n, alarms = np.random.default_rng(0), 6000, 0
    for _ in range(40):
        df = pl.DataFrame({"g": np.arange(n) % 30, "a": rng.random(n) < 0.8})
        df = df.with_columns(b=rng.random(n) < 0.8, y=True)
        found = df.clf.compare("y", ["a", "b"], by="g", metrics="accuracy")
        alarms += (found["verdict"] != "inconclusive").any()
    assert alarms <= 4


def test_rows_needed_allow_for_the_segments():
    on = {"by": "g", "metrics": "accuracy", "detect": 0.01}
    alone, own, every = (
        predictions(3000).clf.compare("y", ["pred", "other"], adjust=each, **on)["n_needed"][0]
        for each in (False, "segment", True)
    )
    z = [norm.isf(0.025 / n) + norm.ppf(0.8) for n in (1, 3)]
    assert alone == own
    assert every / own == pytest.approx((z[1] / z[0]) ** 2, rel=0.02)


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
        ({"adjust": "holm"}, "True, False or 'segment'"),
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
    with pytest.raises(DataError, match=r"'group'.* no order.*`baseline`"):
        call(HIRING, "compare", "hired", "hired", **FOUR_FIFTHS)
    found = call(HIRING, "compare", "hired", "hired", baseline="b", **FOUR_FIFTHS)
    assert found["verdict"].item() == "worse"


def test_ordered_groups_and_no_margin_need_no_baseline():
    ordered = HIRING.cast({"group": pl.Enum(["b", "a"])})
    assert ordered.clf.compare("hired", "hired", **FOUR_FIFTHS)["verdict"].item() == "worse"
    found = HIRING.clf.compare("hired", "hired", **FOUR_FIFTHS | {"margin": 0})
    assert found["verdict"].item() == "better"


def refusing(n):
    answers = {"old": ["spam", "spam", "ham"], "new": ["refused", "spam", "ham"]}
    return pl.DataFrame({"y": answers["old"], **answers, "k": [n, 1000 - n, 1000]})


REFUSING = {"pred": ["old", "new"], "count": "k", "abstain": ["refused"], "margin": 0.05}


@pytest.mark.parametrize("more", [{}, {"ci_method": "wilson"}])
def test_a_model_does_not_pass_by_refusing(call, more):
    found = call(refusing(900), "compare", "y", metrics="accuracy", **REFUSING, **more)
    assert found["metric", "verdict"].rows() == [
        ("accuracy", "non_inferior"),
        ("coverage", "worse"),
    ]


def test_the_best_is_picked_on_the_rows_that_all_answered():
    """`shy` has 0.9 on its half of the rows, where `full` has 1. Over all rows that has 0.75."""
    answers = {"full": [1, 1, 1, 0], "shy": [1, 0, None, None], "mute": [None] * 4}
    df = pl.DataFrame({"y": 1, **answers, "k": [450, 50, 250, 250]})
    on = {"count": "k", "abstain": [None], "metrics": "accuracy"}
    found = df.clf.compare("y", [*answers], baseline="best", **on).filter(metric="accuracy")
    assert found["verdict"].to_list() == ["best", "worse", "inconclusive"]
    [winner] = [
        each for each in findings(df.clf.report("y", ["shy", "full"], **on)) if each[0] == "winner"
    ]
    assert "on the rows that all models answered, 1.000 against 0.900 for shy" in winner[3]


@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_an_infinite_loss_is_worse(scale):
    df = predictions().with_columns(rash=pl.col("p").round())
    for models, verdict in [(["p", "rash"], "worse"), (["rash", "p"], "better")]:
        found = df.clf.compare("y", score=models, metrics="log_loss", scale=scale)
        assert found["verdict"].item() == verdict
    both = df.clf.compare("y", score=["rash", pl.col("q").round()], metrics="log_loss", scale=scale)
    assert both["verdict"].item() == "inconclusive"


RIVALS = predictions(2000).select("y", challenger="q", champion="p").with_row_index("i")


def test_a_gate_names_its_champion(call):
    long, on = RIVALS.unpivot(index=["i", "y"]), {"metrics": "roc_auc", "margin": 0.01}
    for df, models in [
        (long, {"score": "value", "model": "variable", "id": "i"}),
        (RIVALS, {"score": cs.starts_with("cha")}),
    ]:
        with pytest.raises(DataError, match="`baseline`"):
            call(df, "compare", "y", **models, **on)
        assert (
            call(df, "compare", "y", baseline="champion", **models, **on)["verdict"][0] == "worse"
        )
    in_order = call(RIVALS, "compare", "y", score=pl.col("champion", "challenger"), **on)
    assert in_order["verdict"][0] == "worse"


@pytest.mark.parametrize("on", [{"metrics": "roc_auc"}, {"metrics": "f1", "threshold": 0.5}])
@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_model_may_lack_a_twentieth_of_the_rows(call, on, gap):
    def lacking(n):
        return RIVALS.with_columns(pl.when(pl.col("i") >= n).then("challenger").otherwise(gap))

    on = on | {"score": ["champion", "challenger"], "missing": "drop"}
    assert call(lacking(100), "compare", "y", **on)["n_dropped"].item() == 100
    with pytest.raises(DataError, match="'challenger' lacks over 5%"):
        call(lacking(101), "compare", "y", **on)
    with pytest.raises(DataError, match="'challenger' lacks over 5%"):
        lacking(101).clf.report("y", **on)
    both = lacking(900).with_columns(pl.when(pl.col("i") >= 900).then("champion"))
    assert call(both, "compare", "y", **on)["n"].item() == 1100


def test_no_winner_on_training_rows(call):
    memorised = pl.when(split="train").then(pl.col("y")).otherwise("challenger")
    df, on = RIVALS.clf.split().with_columns(challenger=memorised), {"metrics": "roc_auc"}
    on["score"] = ["champion", "challenger"]
    with pytest.raises(DataError, match=r"'split' marks some rows as 'train'"):
        call(df, "compare", "y", **on)
    with pytest.raises(DataError, match=r"'split' marks some rows as 'train'"):
        df.clf.report("y", **on)
    assert call(df.filter(split="test"), "compare", "y", **on)["verdict"][0] == "worse"
    assert call(df.filter(split="train"), "compare", "y", **on)["verdict"][0] == "better"
    by_part = call(df, "compare", "y", by="split", **on)
    assert by_part["verdict"].to_list() == ["better", "worse", "worse"]
    [winner] = df.clf.report("y", by="split", **on).findings.filter(kind="winner").to_dicts()
    assert winner["model"] == "champion"
    assert "outside the training rows" in winner["text"]


@pytest.mark.parametrize(
    ("groups", "reference"),
    [
        ({"f": (90, 200), "m": (100, 200), None: (80, 100)}, "m"),
        ({1.0: (90, 200), 2.0: (100, 200), float("nan"): (80, 100)}, 2.0),
        ({"a": (2500, 5000), "b": (2450, 5000), "c": (99, 99)}, "a"),
        ({"a": (2500, 5000), "b": (2450, 5000), "c": (99, 100)}, "c"),
        ({"a": (27, 29), "b": (20, 60), "c": (18, 60)}, "a"),
        ({f"g{i}": (5 + (i == 7), 10) for i in range(60)}, "g7"),
    ],
)
def test_the_reference_group(groups, reference):
    rows = [(g, hired, k if hired else n - k) for g, (k, n) in groups.items() for hired in (1, 0)]
    df = repeated(pl.DataFrame(rows, schema=["g", "hired", "c"], orient="row")).with_row_index()
    seeds = pl.concat(df.with_columns(seed=seed) for seed in range(3))
    for frame, on in [
        (df, {}),
        (seeds, {"cluster": "index"}),
        (seeds, {"id": "index", "run": "seed"}),
    ]:
        found = frame.clf.compare(pred="hired", across="g", baseline="best", **on)
        assert found.filter(verdict="best")["g"].to_list() == [reference]


@pytest.mark.parametrize("given", [{"pred": "flagged"}, {"score": "risk", "threshold": 0.5}])
def test_where_being_selected_is_a_harm(given):
    df = HIRING.select("group", "k", flagged="hired", risk=pl.col("hired") * 0.6 + 0.2)
    harm = metric.custom("selection_rate", greater_is_better=False)
    found = df.clf.compare(**given, **FOUR_FIFTHS | {"metrics": harm, "baseline": "best"})
    assert found["group", "ratio", "verdict"].rows() == close([("a", 1, "best"), ("b", 3, "worse")])
