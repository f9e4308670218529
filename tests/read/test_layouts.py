"""Scores as models return them give the results of plain columns, and refusals give a cure."""

import re

import polars as pl
import pytest
from support import CLASS_SCORES, assert_same, predictions

from polars_clfeval import DataError

TWO, THREE = predictions(60, digits=1), predictions(60, classes=3)
NAMES = {0: "zebra", 1: "ant", 2: "mole"}
CUTS = pl.DataFrame({"label": [1], "threshold": [0.3]})
CALLS = [
    ("metrics", {"metrics": ["roc_auc", "brier", "f1"]}),
    ("metrics", {"metrics": "f1", "average": None}),
    ("confusion", {"threshold": 0.3}),
    ("confusion_matrix", {}),
    ("roc", {"by": "g"}),
    ("pr_curve", {"average": "micro", "weight": "w"}),
    ("sweep", {"thresholds": [0.2, 0.5]}),
]
each_call = pytest.mark.parametrize(("method", "more"), CALLS)


def pipeline_output(df, names):
    """As a Hugging Face pipeline returns it: the likeliest class first."""
    rows = df.select(CLASS_SCORES.values()).rows()
    labelled = [[{"label": n, "score": p} for n, p in zip(names, row, strict=True)] for row in rows]
    return pl.Series([sorted(row, key=lambda each: -each["score"]) for row in labelled])


@each_call
@pytest.mark.parametrize("pack", [pl.concat_arr, pl.concat_list])
@pytest.mark.parametrize(
    ("low", "high", "positive"), [(0, 1, None), (-1, 1, None), (0, 1, 0), ("n", "y", "y")]
)
def test_one_number_in_a_list_is_one_score(method, more, pack, low, high, positive, call):
    df = TWO.with_columns(pl.col("y").replace_strict({0: low, 1: high}), keras=pack("p"))
    found, expected = (
        call(df, method, "y", score=s, positive=positive, **more) for s in ("keras", "p")
    )
    assert_same(found, expected)


def test_one_number_in_a_list_takes_a_threshold_frame_and_must_be_a_probability(call):
    df = TWO.with_columns(keras=pl.concat_list("p"), logit=pl.concat_list(pl.col("p") * 9))
    expected = call(df, "confusion", "y", score="p", threshold=0.3)
    assert_same(call(df, "confusion", "y", score="keras", threshold=CUTS), expected)
    with pytest.raises(DataError, match="no safe threshold"):
        call(df, "confusion", "y", score="logit")
    assert call(df.filter(y=0), "metrics", "y", score="keras")["roc_auc"].item() is None


@each_call
@pytest.mark.parametrize("names", [NAMES, {0: 10, 1: 9, 2: 2}], ids=["words", "numbers"])
@pytest.mark.parametrize("positive", [None, 0])
def test_labelled_scores_are_matched_by_name(method, more, names, positive, call):
    output = pipeline_output(THREE, list(map(str, names.values())))
    df = THREE.with_columns(pl.col("y").replace_strict(names), output=output)
    on = more | {"positive": names.get(positive)}
    columns = {names[label]: column for label, column in CLASS_SCORES.items()}
    assert_same(
        call(df, method, "y", score="output", **on), call(df, method, "y", score=columns, **on)
    )


def test_names_that_do_not_fit_are_refused(call):
    df = THREE.with_columns(
        pl.col("y").replace_strict(NAMES), s=pipeline_output(THREE, NAMES.values())
    )
    with pytest.raises(DataError, match="replace_strict"):
        call(df.with_columns(THREE["y"]), "metrics", "y", score="s")
    with pytest.raises(DataError, match="score_of='pred'"):
        call(df.with_columns(pl.col("s").list.first()), "metrics", "y", score="s")
    assert "zebra" in df.clf.report("y", score="s").to_html()


@each_call
def test_spark_vectors_dense_and_sparse(method, more, call):
    rows = [
        [0.0, 0.4, 0.6],
        [1.0, 0.0, 0.0],
        [0.3, 0.0, 0.7],
        [0.2, 0.5, 0.3],
        [0.0, 1.0, 0.0],
    ] * 12

    def vector(i, row):
        listed = [position for position, value in enumerate(row) if value]
        sparse = {"type": 0, "size": 3, "indices": listed, "values": [row[p] for p in listed]}
        return sparse if i % 2 else {"type": 1, "size": None, "indices": None, "values": row}

    dtype = {
        "type": pl.Int8,
        "size": pl.Int32,
        "indices": pl.List(pl.Int32),
        "values": pl.List(pl.Float64),
    }
    vectors = pl.Series([vector(i, row) for i, row in enumerate(rows)], dtype=pl.Struct(dtype))
    df = THREE.with_columns(vector=vectors, plain=pl.Series(rows))
    assert_same(
        call(df, method, "y", score="vector", **more), call(df, method, "y", score="plain", **more)
    )


@each_call
def test_a_column_per_class(method, more, call):
    found = call(THREE, method, "y", score=pl.col("^p[0-9]$"), score_labels=[0, 1, 2], **more)
    assert_same(found, call(THREE, method, "y", score=CLASS_SCORES, **more))


def test_a_list_of_class_columns_shows_the_mapping_to_paste():
    df = THREE.with_columns(pl.col("y").replace_strict(NAMES))
    df = df.rename({column: f"prob_{NAMES[label]}" for label, column in CLASS_SCORES.items()})
    with pytest.raises(DataError) as refusal:
        df.clf.metrics("y", score=pl.selectors.starts_with("prob_"))
    mapping = eval(re.search(r"score=(\{.*\})", str(refusal.value))[1])
    assert_same(df.clf.metrics("y", score=mapping), THREE.clf.metrics("y", score=CLASS_SCORES))


@pytest.mark.parametrize("text", ["[0.25, 7.5e-01]", "[0.25 0.75 ]", "(0.25,0.75)"])
def test_a_vector_saved_as_text_says_so(text, call):
    df = pl.DataFrame({"y": [0], "p": [text]})
    with pytest.raises(DataError, match="vector saved as text") as refusal:
        call(df, "metrics", "y", score="p")
    cured = eval("pl.col('p')" + re.search(r"\.str\.extract_all.*\)", str(refusal.value))[0])
    assert call(df, "metrics", "y", score=cured, metrics="brier")["brier"].item() == 0.75**2


def test_scores_of_the_negative_class_alone_are_refused(call):
    with pytest.raises(DataError, match="class 1 has no score"):
        call(TWO.filter(y=0), "metrics", "y", score={0: "p"})
