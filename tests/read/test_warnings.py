"""Doubtful input warns once and keeps its answer. The argument that settles it silences it."""

import polars as pl
import pytest
from support import close, predictions

from polars_clfeval import DataError, DataWarning, metric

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
# The frame, the arguments, a word of the warning, and the arguments that settle it.
DOUBTS = {
    "two names for each class": (
        pl.DataFrame({"y": ["neg", "pos", "pos"], "p": ["NEGATIVE", "POSITIVE", "NEGATIVE"]}),
        {"pred": "p"},
        "every row counts as wrong",
        {"labels": ["neg", "pos", "NEGATIVE", "POSITIVE"]},
    ),
    "a refusal": (
        pl.DataFrame({"y": ["pos", "neg", "neg", "pos"], "p": ["pos", "neg", "?", "?"]}),
        {"pred": "p", "positive": "pos"},
        r"'\?' in 2 rows.*abstain",
        {"labels": ["pos", "neg", "?"]},
    ),
    "a refusal that is not listed": (
        pl.DataFrame({"y": list("ABCABC"), "p": ["A", "", "Hm", "Sorry", "Sorry", "C"]}),
        {"pred": "p", "abstain": [""], "average": "macro", "metrics": "accuracy"},
        "'Sorry' in 2 rows.*1 more",
        {"labels": [*"ABC", "Hm", "Sorry"]},
    ),
    **{
        f"none beside {others}": (
            pl.DataFrame({"y": [*others, none]}),
            {"pred": ["y", pl.col("y").alias("p")]},
            "looks like a missing value",
            {"labels": [*others, none]},
        )
        for none, *others in (["none", "no", "yes"], ["None", "cat", "dog"], ["none", "1", "2"])
    },
    **{
        f"missing as {spelling}": (
            pl.DataFrame({"y": ["yes", "no", spelling], "s": [0.8, 0.1, 0.9]}),
            {"score": "s", "positive": "yes"},
            "in 1 row, which looks like a missing value",
            {"labels": ["yes", "no", spelling]},
        )
        for spelling in ("null", "None", "<NA>", "na", "\\N", "#DIV/0!", " NONE ", "Nan")
    },
    "confidence": (PYCARET, {"pred": "p", "score": "s"}, "score_of", {"score_of": "positive"}),
    "confidence, without count metrics": (
        PYCARET,
        {"pred": "p", "score": "s", "metrics": "roc_auc"},
        "score_of",
        {"score_of": "positive"},
    ),
    "order": (GRADED, {"pred": "p", "metrics": KAPPA}, "alphabetical", {"labels": sorted(GRADES)}),
    "an aggregate of a tally": (
        TALLY,
        {"score": "s", "threshold": pl.col("s").median()},
        "clf_count",
        {"threshold": 0.45},
    ),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_warns_once_and_changes_no_number(name, call):
    frame, arguments, word, settled = DOUBTS[name]
    with pytest.warns(DataWarning, match=word) as caught:
        doubted = call(frame, "metrics", "y", **arguments)
    assert len(caught) == 1
    assert doubted.equals(call(frame, "metrics", "y", **arguments | settled))


def test_a_lazy_call_warns_when_it_is_collected_and_an_eager_one_at_its_own_line():
    frame = DOUBTS["missing as null"][0].with_columns(t="s")
    curves = frame.lazy().clf.roc("y", ["s", "t"], positive="yes")
    with pytest.warns(DataWarning) as lazily:
        curves.collect()
    with pytest.warns(DataWarning) as eagerly:
        frame.clf.roc("y", "s", positive="yes")
    assert (len(lazily), eagerly[0].filename) == (1, __file__)


def test_a_report_warns_once():
    with pytest.warns(DataWarning, match="score_of") as caught:
        PYCARET.clf.report("y", "p", score="s")
    assert len(caught) == 1
    assert "1.000" in PYCARET.clf.report("y", "p", score="s", score_of="pred").to_html()


@pytest.mark.parametrize("name", ["log_loss", "brier", metric.ece()])
def test_probabilities_must_sum_to_one(name, call):
    df = pl.DataFrame({"y": [0, 1, 2], "p": [[0.33] * 3, [0.5, 0.5, 0.0], [0.4] * 3]})
    with pytest.warns(DataWarning, match="in 1 row; one sum is 1.2"):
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
        (TALLY, {"score": pl.col("s") / pl.col("s").max()}),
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
    with pytest.warns(DataWarning, match="in 2 rows.*a row per case and label"):
        found = call(df, method, **on)
    assert found.drop("n_dropped", strict=False).equals(
        call(df[[0, 3, 4]], method, **on).drop("n_dropped", strict=False)
    )


@pytest.mark.parametrize("truth", [list("ABCA"), [1, 2, 3, 1]])
def test_a_blank_answer_points_to_abstain(truth):
    df = pl.DataFrame({"y": truth, "p": [str(truth[0]), "", "", ""]})
    with pytest.raises(DataError, match="abstain"):
        df.clf.metrics("y", "p", abstain=None if "A" in truth else ["refused"])
