"""Input that would give a wrong answer is refused. The cure works, and honest input passes."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk
from support import close, predictions

from polars_clfeval import Clf, DataError, DataWarning, metric

pytestmark = pytest.mark.engines
GRADES = ["low", "mid", "high"]
GRADED = pl.DataFrame(
    {
        "y": ["low", "low", "mid", "mid", "high", "high"],
        "p": ["low", "mid", "mid", "high", "high", "mid"],
    }
)
KAPPA = metric.weighted_kappa("quadratic")
PYCARET = pl.DataFrame({"y": [0, 1, 0, 1], "p": [0, 1, 0, 1], "s": [0.99, 0.8, 0.95, 0.7]})
TALLY = pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.9, 0.1, 0.3, 0.6], "clf_count": [5, 3, 1, 1]})
STRAY = pl.DataFrame({"y": [1, 1, 0, 0, 2], "p": [1, 0, 0, 1, 0], "k": [1700, 300, 3700, 300, 1]})
OF_ONE = pl.DataFrame({"y": [0, 0, 0, 1, 1, 1] * 10, "s": [0.1, 0.2, 0.6, 0.4, 0.8, 0.9] * 10})
OF_ONE = OF_ONE.with_columns(p=(pl.col("s") >= 0.5).cast(pl.Int64))
PETS = pl.DataFrame({"y": ["cat", "dog"] * 2, "p_cat": [0.9, 0.2, 0.6, 0.7]})
PETS = PETS.with_columns(p_dog=1 - pl.col("p_cat"))
# The frame, the arguments of `metrics`, a word of the message, the cure, and the value then.
REFUSED = {
    "two names for each class": (
        pl.DataFrame({"y": ["neg", "pos", "pos"], "p": ["NEGATIVE", "POSITIVE", "NEGATIVE"]}),
        {"pred": "p", "metrics": "accuracy"},
        "every row would count as wrong.*replace_strict",
        {"pred": pl.col("p").replace_strict({"NEGATIVE": "neg", "POSITIVE": "pos"})},
        2 / 3,
    ),
    "a third prediction": (
        pl.DataFrame({"y": ["pos", "neg", "neg", "pos"], "p": ["pos", "neg", "?", "?"]}),
        {"pred": "p", "positive": "pos", "metrics": "recall"},
        r"'\?' in 2 rows.*abstain",
        {"abstain": ["?"]},
        1,
    ),
    "an error code": (
        pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, -9, -9]}),
        {"pred": "p", "metrics": "precision"},
        r"abstain=\[-9\]",
        {"abstain": [-9]},
        1 / 2,
    ),
    "a stray label": (
        STRAY,
        {"pred": "p", "count": "k", "metrics": "recall"},
        "has 2 in 1 row.*positive=1",
        {"positive": 1},
        0.85,
    ),
    **{
        f"none beside {others}": (
            pl.DataFrame({"y": [*others, none]}),
            {"pred": "y", "metrics": "f1"},
            "looks like a missing value",
            {"labels": [*others, none]},
            1,
        )
        for none, *others in (["none", "no", "yes"], ["None", "cat", "dog"], ["none", "1", "2"])
    },
    **{
        f"missing as {spelling}": (
            pl.DataFrame({"y": ["yes", "no", spelling], "s": [0.8, 0.1, 0.9]}),
            {"score": "s", "positive": "yes", "metrics": "roc_auc"},
            r"1 row of 'y'\) looks like a missing value",
            {"labels": ["yes", "no", spelling]},
            1 / 2,
        )
        for spelling in ("null", "None", "<NA>", "na", "\\N", "#DIV/0!", " NONE ", "Nan")
    },
    "a confidence": (
        PYCARET,
        {"pred": "p", "score": "s", "metrics": "roc_auc"},
        "score_of='pred'",
        {"score_of": "pred"},
        1,
    ),
    **{
        f"a confidence that needs {cure}": (
            PYCARET.with_columns(s=written),
            {"pred": "p", "score": "s", "metrics": "roc_auc"},
            re.escape(f"score=pl.col('s'){cure} and score_of='pred'"),
            {"score": eval(f"pl.col('s'){cure}"), "score_of": "pred"},
            1,
        )
        for written, cure in [(pl.col("s") * 100, " / 100"), (pl.col("s").log(), ".exp()")]
    },
    "positions beside labels": (
        pl.DataFrame({"y": [1, 2, 3], "s": np.eye(3)}),
        {"score": "s", "labels": [1, 2, 3], "metrics": "roc_auc"},
        "score_labels",
        {"score_labels": [1, 2, 3]},
        1,
    ),
    "Boolean classes as models": (
        pl.DataFrame({"y": [True, False], "False": [0.1, 0.7], "True": [0.9, 0.3]}),
        {"score": ["False", "True"], "metrics": "roc_auc"},
        "score={False: 'False', True: 'True'}",
        {"score": {False: "False", True: "True"}},
        1,
    ),
    "the other class's score": (
        OF_ONE,
        {"pred": "p", "score": "s", "positive": 0, "metrics": "roc_auc"},
        r"1 - pl.col\('s'\)",
        {"score": 1 - pl.col("s")},
        8 / 9,
    ),
    "classes from one": (
        pl.DataFrame({"y": [1, 2, 1, 2], "s": np.eye(3)[[0, 1, 0, 1]]}),
        {"score": "s", "metrics": "roc_auc"},
        "score_labels",
        {"score_labels": [1, 2, 3]},
        1,
    ),
    "classes as models": (
        PETS,
        {"score": ["p_cat", "p_dog"], "positive": "cat", "metrics": "roc_auc"},
        "score={'cat': 'p_cat', 'dog': 'p_dog'}",
        {"score": {"cat": "p_cat", "dog": "p_dog"}},
        3 / 4,
    ),
    "order": (GRADED, {"pred": "p", "metrics": KAPPA}, "`labels=`", {"labels": GRADES}, 4 / 7),
    "an aggregate of a tally": (
        TALLY,
        {"score": "s", "threshold": pl.col("s").median(), "metrics": "recall"},
        "clf_count",
        {"threshold": 0.75},
        5 / 6,
    ),
    "a mean selection rate": (
        GRADED,
        {"pred": "p", "metrics": "selection_rate"},
        "`positive=`",
        {"positive": "mid"},
        1 / 2,
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_a_cure_that_works(name, call):
    frame, arguments, word, cure, expected = REFUSED[name]
    with pytest.raises(DataError, match=word):
        call(frame, "metrics", "y", **arguments)
    found = call(frame, "metrics", "y", **arguments | cure)
    assert found.drop("classes_skipped")[0, -1] == close(expected)


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("method", ["intervals", "report"])
def test_other_methods_refuse_the_same(name, method):
    frame, arguments, word, *_ = REFUSED[name]
    with pytest.raises(DataError, match=word):
        getattr(frame.clf, method)("y", **arguments)


@pytest.mark.parametrize("method", ["roc", "pr_curve", "sweep", "calibration_curve"])
def test_a_curve_checks_its_score_against_pred(method, call):
    with pytest.raises(DataError, match="score_of='pred'"):
        call(PYCARET, method, "y", "s", pred="p")
    alone = getattr(OF_ONE.clf, method)("y", "s")
    assert call(OF_ONE, method, "y", "s", pred="p").equals(alone)


def test_an_unlisted_refusal_warns_once_when_collected_or_at_the_callers_line():
    frame = pl.DataFrame({"y": list("ABCABC"), "p": ["A", "", "Hm", "Sorry", "Sorry", "C"]})
    on = {"abstain": [""], "metrics": "accuracy"}
    plan = frame.lazy().clf.metrics("y", ["p", pl.col("p").alias("q")], **on)
    with pytest.warns(DataWarning, match=r"'Sorry' in 2 rows.*1 more") as lazily:
        assert plan.collect()["accuracy"].to_list() == close([2 / 5] * 2)
    with pytest.warns(DataWarning) as eagerly:
        frame.clf.metrics("y", "p", **on)
    assert (len(lazily), eagerly[0].filename) == (1, __file__)


def test_a_truth_of_one_column_is_plain_labels():
    columns = {"y": np.array([[1], [0], [1], [0]]), "p": np.array([[0.9], [0.2], [0.4], [0.5]])}
    found = Clf(columns).metrics("y", score="p", metrics="roc_auc")
    assert found["roc_auc"].item() == sk.roc_auc_score(*columns.values())


def test_zero_shot_output_is_class_scores(call):
    output = [
        {"sequence": "great", "labels": ["good", "bad"], "scores": [0.9, 0.1]},
        {"sequence": "awful", "labels": ["bad", "good"], "scores": [0.8, 0.2]},
    ]
    df = pl.DataFrame({"y": ["good", "good"], "output": output})
    found = call(df, "metrics", "y", score="output", metrics=["accuracy", "log_loss"])
    assert found["accuracy", "log_loss"].row(0) == close((0.5, -np.log(0.9 * 0.2) / 2))


@pytest.mark.parametrize("name", ["log_loss", "brier", metric.ece()])
def test_probabilities_must_sum_to_one(name, call):
    df = pl.DataFrame({"y": [0, 1, 2], "p": [[0.33] * 3, [0.5, 0.5, 0.0], [0.4] * 3]})
    with pytest.raises(DataError, match=r"in 1 row; one sum is 1.2"):
        call(df, "metrics", "y", score="p", metrics=name)
    call(df.head(2), "metrics", "y", score="p", metrics=name)
    call(df, "metrics", "y", score="p", metrics="roc_auc")


@pytest.mark.parametrize(
    ("frame", "arguments"),
    [
        (PYCARET.with_columns(s=pl.Series([0.55, 0.8, 0.6, 0.7])), {"pred": "p", "score": "s"}),
        (PYCARET.with_columns(pl.col("s") * 800), {"pred": "p", "score": "s"}),
        (PYCARET.with_columns(p=1), {"pred": "p", "score": "s"}),
        (GRADED, {"pred": "p", "positive": "low"}),
        (GRADED, {"pred": "p", "metrics": KAPPA, "average": None}),
        (pl.DataFrame({"y": ["none", "mild"]}).cast(pl.Enum(["none", "mild"])), {"pred": "y"}),
        *(
            (pl.DataFrame({"y": list(map(case, ["none", "mild", "very bad"]))}), {"pred": "y"})
            for case in (str.lower, str.upper, str.capitalize)
        ),
        (TALLY, {"score": pl.lit(np.array([0.9, 0.1, 0.3, 0.6]))}),
        (STRAY.with_columns(k=pl.Series([300, 200, 9000, 300, 30])), {"pred": "p", "count": "k"}),
        (pl.DataFrame({"y": [0, 1, 0], "s": np.eye(3)[[0, 1, 0]]}), {"score": "s"}),
        (predictions(), {"score": ["p1", pl.col("q").alias("p0")]}),
        (predictions(), {"pred": pl.col("q") > 0.8, "score": "p"}),
        *(
            (predictions(), {"pred": pl.col("q") > 0.8, "score": score})
            for score in (pl.col("p") * 100, pl.col("p").log())
        ),
        (TALLY, {"score": pl.concat_list("s").list.sum()}),
        (TALLY, {"score": "s", "threshold": pl.col("s").dot("clf_count") / pl.sum("clf_count")}),
        (TALLY, {"score": "s", "weight": 10 / pl.col("clf_count")}),
        (predictions(), {"score": "p", "threshold": pl.col("p").median()}),
    ],
)
def test_honest_input_is_quiet(frame, arguments, call, recwarn):
    call(frame, "metrics", "y", **arguments)
    assert not recwarn.list


def test_the_confidence_in_the_prediction_gives_the_positives_probability(call):
    on = {"score_of": "pred", "metrics": ["roc_auc", "brier"]}
    found = call(PYCARET, "metrics", "y", "p", score="s", **on)
    assert found["roc_auc", "brier"].row(0) == close((1, 0.1326 / 4))
    curve = call(PYCARET, "roc", "y", "s", pred="p", score_of="pred")
    assert curve["threshold"].to_list()[1:] == close([0.8, 0.7, 0.05, 0.01])
    brier = pl.col("y").clf.metric("brier", "p", score="s", score_of="pred")
    assert PYCARET.select(brier).item() == close(0.1326 / 4)


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (GRADED.with_columns(s=0.7), {"pred": "p", "positive": "low"}, "score per class"),
        (PYCARET, {}, "needs `pred`"),
        (PYCARET.with_columns(pl.col("s") * 100), {"pred": "p"}, r"99.0, outside \[0, 1\]"),
    ],
)
def test_what_a_confidence_cannot_tell(frame, arguments, message, call):
    with pytest.raises(DataError, match=message):
        call(frame, "metrics", "y", score="s", score_of="pred", **arguments)


def test_an_enum_on_pred_alone_orders_the_classes(call):
    df = GRADED.cast({"p": pl.Enum(GRADES)})
    assert call(df, "metrics", "y", "p", metrics=KAPPA)[KAPPA.name].item() == close(4 / 7)
    assert call(df, "confusion", "y", "p")["label"].to_list() == GRADES
    # An unused level is a step of the scale too.
    steps = ["low", "mid", "unused", "high"]
    spaced = call(GRADED.cast({"p": pl.Enum(steps)}), "metrics", "y", "p", metrics=KAPPA)
    numbers = GRADED.select(pl.all().replace_strict(steps, range(4)))
    assert spaced[KAPPA.name].item() == close(numbers.clf.metrics("y", "p", metrics=KAPPA)[0, 2])


@pytest.mark.parametrize(
    "weight", ["clf_count", pl.col("clf_count").cast(pl.Float64), pl.col("s") * pl.col("clf_count")]
)
def test_a_tally_is_counted_once(weight):
    with pytest.raises(DataError, match="clf_count"):
        TALLY.clf.metrics("y", score="s", weight=weight)
    with pytest.raises(DataError, match="clf_count"):
        TALLY.select(pl.col("y").clf.metric("accuracy", score="s", weight=weight))


@pytest.mark.parametrize(
    ("method", "more"),
    [("metrics", {"threshold": 0.5}), ("roc", {}), ("sweep", {"thresholds": [0.5]})],
)
def test_dropping_known_labels_beside_an_unknown_one(method, more, call):
    df = pl.DataFrame({"a": [1, 0, 1, 0, None], "b": [1, None, None, 0, None], "p": 0.7})
    on = {"truth": {"a": "a", "b": "b"}, "score": {"a": "p", "b": "p"}, "missing": "drop"} | more
    with pytest.raises(DataError, match=r"in 2 rows.*a row per case and label"):
        call(df, method, **on)
    whole = call(df[[0, 3, 4]], method, **on).drop("n_dropped", strict=False)
    assert whole.equals(call(df[[0, 3]], method, **on).drop("n_dropped", strict=False))


@pytest.mark.parametrize("truth", [list("ABCA"), [1, 2, 3, 1]])
def test_a_blank_answer_points_to_abstain(truth):
    df = pl.DataFrame({"y": truth, "p": [str(truth[0]), "", "", ""]})
    with pytest.raises(DataError, match="abstain"):
        df.clf.metrics("y", "p", abstain=None if "A" in truth else ["refused"])


@pytest.mark.parametrize("argument", ["labels", "score_labels"])
def test_names_for_a_truth_in_codes(argument):
    df, names = pl.DataFrame({"y": [0, 1, 2], "s": np.eye(3)}), ["ash", "elm", "oak"]
    with pytest.raises(DataError, match="replace_strict") as raised:
        df.clf.metrics("y", score="s", **{argument: names})
    named = eval(re.search(r"pl.col.*\)", str(raised.value))[0])
    assert df.clf.metrics(named, score="s", score_labels=names)["accuracy"].item() == 1


def test_vectors_from_spark_in_a_pandas_frame():
    vectors = [SimpleNamespace(toArray=np.array(each).copy) for each in ([0.75, 0.25], [0.5, 0.5])]
    frame = pd.DataFrame({"y": [0, 1, 1], "p": [*vectors, None]})
    found = Clf(frame).metrics("y", score="p", metrics="brier", missing="drop", weight=pl.lit(1))
    assert found["brier"].item() == (0.25**2 + 0.5**2) / 2


def test_a_written_list_of_score_labels_orders_the_classes_and_a_models_array_does_not():
    df = GRADED.with_columns(s=np.eye(3)[list(map(GRADES.index, GRADED["p"]))])
    on = {"score": "s", "metrics": KAPPA}
    assert df.clf.metrics("y", score_labels=GRADES, **on)[KAPPA.name].item() == close(4 / 7)
    with pytest.raises(DataError, match="needs the order"):
        df.clf.metrics("y", score_labels=np.array(GRADES), **on)
