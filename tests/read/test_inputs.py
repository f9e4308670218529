"""Data as people really have it gives the clean result, or a message that names the cause."""

import gc
import io
import subprocess
import sys
import weakref
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from support import CLASS_SCORES, assert_same, close, predictions

from polars_clfeval import Clf, DataError, metric

DF = pl.DataFrame(
    {
        "y": [1, 0, 1, 0, 1, 0],
        "pred": [1, 0, 0, 1, 1, 0],
        "p": [0.9, 0.2, 0.4, 0.6, 0.7, 0.1],
        "q": [0.5, 0.4, 0.3, 0.6, 0.9, 0.2],
        "g": ["a", "a", "a", "b", "b", "b"],
    }
)
NUMBERS = [pl.Boolean, pl.Int8, pl.UInt8, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(5, 1)]
TEXTS = [pl.String, pl.Categorical, pl.Enum(["0", "1"])]


@pytest.mark.parametrize(
    ("truth", "pred"),
    [(t, p) for kinds in (NUMBERS, TEXTS) for t in kinds for p in (kinds[0], *kinds[-2:])],
    ids=str,
)
def test_label_dtypes_mix(truth, pred, call):
    start = DF.cast({"y": pl.String, "pred": pl.String}) if truth in TEXTS else DF
    found = call(start.cast({"y": truth, "pred": pred}), "confusion", "y", "pred")
    assert found["label"].dtype == truth
    assert found["tp", "fp", "fn", "tn"].rows() == [(2, 1, 1, 2)] * 2


@pytest.mark.parametrize("dtype", [pl.Int16, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(6, 2)])
def test_score_dtypes(dtype, call):
    df = DF.with_columns((pl.col("p") * 10).round().cast(dtype))
    found = call(df, "metrics", "y", score="p", threshold=6, metrics=["roc_auc", "recall"])
    assert found["roc_auc", "recall"].row(0) == close((8 / 9, 2 / 3))
    assert call(df, "confusion", "y", score="p", threshold=6)["fp"].item() == 1


@pytest.mark.engines
def test_every_form_of_class_scores(call):
    df = predictions(classes=3).with_columns(
        array=pl.concat_arr("p0", "p1", "p2"),
        turned=pl.concat_list("p2", "p0", "p1"),
        struct=pl.struct(**{str(label): name for label, name in CLASS_SCORES.items()}),
    )
    forms = [{"score": "array"}, {"score": "struct"}, {"score": pl.col("array").arr.to_list()}]
    for method in ("metrics", "confusion", "roc"):
        expected = call(df, method, "y", score=CLASS_SCORES)
        for form in [*forms, {"score": "turned", "score_labels": np.array([2, 0, 1])}]:
            assert_same(call(df, method, "y", **form), expected)
    assert_same(call(df, "confusion", "y", score="array"), call(df, "confusion", "y", "pred"))
    assert_same(call(df, "roc", "y", "array", positive=2), call(df, "roc", "y", "p2", positive=2))


@pytest.mark.parametrize("pack", [pl.concat_arr, pl.concat_list])
def test_packed_scores_of_a_sliced_frame(pack, call):
    df = predictions(classes=3).with_columns(packed=pack("p0", "p1", "p2"))
    df = pl.concat([df[300:], df[50:150]], rechunk=False)
    for rows in (df, df[10:60]):
        assert_same(call(rows, "roc", "y", "packed"), call(rows, "roc", "y", CLASS_SCORES))


@pytest.mark.parametrize("pack", [pl.concat_arr, pl.concat_list])
def test_the_first_class_score_wins_a_tie(pack, call):
    df = pl.DataFrame({"y": [0, 1, 2], "a": [0.1] * 3, "b": [0.4] * 3, "c": [0.4] * 3})
    assert call(df, "confusion", "y", score=pack("a", "b", "c"))["fp"].to_list() == [0, 2, 0]
    assert call(df, "confusion", "y", score={2: "c", 1: "b", 0: "a"})["fp"].to_list() == [0, 0, 2]


@pytest.mark.engines
def test_keys_lead_keep_their_dtypes_and_are_sorted(call):
    df = DF.with_columns(
        day=pl.Series([date(2025, 2, 1), None, date(2025, 1, 1)] * 2),
        size=pl.Series(["small", "large"] * 3, dtype=pl.Enum(["small", "large"])),
    )
    found = call(df, "metrics", "y", score=["q", "p"], by=["size", cs.date()])
    assert found.columns[:3] == ["size", "day", "model"]
    assert found["model"].to_list() == ["q", "p"] * 6
    keys = df["size", "day"].sort("size", "day", nulls_last=True)
    assert found["size", "day"].gather_every(2).equals(keys)


@pytest.mark.parametrize(
    "values",
    [
        [0.5, float("nan"), -0.0, 0.0, None, 0.5],
        [Decimal("1.5"), Decimal("2.5"), None] * 2,
        [True, None, False] * 2,
        [2**62, -(2**62), 5] * 2,
        [None] * 6,
    ],
    ids=["float", "decimal", "boolean", "wide", "null"],
)
def test_segments_are_those_of_group_by(values, call):
    df = DF.with_columns(k=pl.Series(values))
    expected = df.group_by("k").len("n").sort("k", nulls_last=True).cast({"n": pl.Int64})
    assert_same(call(df, "metrics", "y", "pred", by="k")["k", "n"], expected)


@pytest.mark.parametrize("name", ["*", "^y$", "a.b", "slot 0", "count", "rows", "it's"])
def test_any_column_name_is_a_name(name, call):
    as_key, as_score = DF.rename({"g": name}), DF.rename({"p": name})
    assert call(as_key, "confusion", "y", "pred", by=name).get_column(name).to_list() == list(
        "aabb"
    )
    assert call(as_score, "metrics", "y", score=[name])["model"].item() == name


def test_default_columns_and_the_typed_form():
    df = DF.rename({"y": "y_true", "pred": "y_pred", "p": "y_score"})
    assert_same(df.clf.confusion(), DF.clf.confusion("y", "pred"))
    assert_same(Clf(df).roc(), DF.clf.roc("y", "p"))
    assert_same(df.clf.metrics(), DF.clf.metrics("y", "pred", score="p"))


def test_models_share_their_rows_when_some_are_dropped(call):
    df = DF.with_columns(p=pl.Series([None, 0.2, 0.4, 0.6, float("nan"), 0.1]))
    found = call(df, "metrics", "y", score=["p", "q"], missing="drop")
    assert found["n", "n_dropped", "roc_auc"].rows() == close([(4, 2, 2 / 3), (4, 2, 1 / 3)])


def test_thresholds_from_a_column_or_a_frame(call):
    cuts = pl.DataFrame({"g": ["b", "a"], "threshold": [0.7, 0.3]})
    for threshold in ("threshold", cuts, cuts.lazy(), cuts.cast({"g": pl.Categorical})):
        df = DF.join(cuts, on="g") if isinstance(threshold, str) else DF
        found = call(df, "confusion", "y", score="p", threshold=threshold)
        assert found["tp", "fp", "fn", "tn"].rows() == [(3, 0, 0, 3)]


def csv(text, **options):
    return pl.read_csv(io.StringIO(text), **options)


def cuts(**columns):
    return {"score": "p", "by": "g", "threshold": pl.DataFrame(columns)}


WORDS = DF.with_columns(y=pl.Series(["yes", "no"] * 3), pred=pl.Series(["yes", "no"] * 3))
SCORED = {"score": "p"}
REFUSALS = {
    "misspelt column": (DF, {"pred": "perd"}, "Did you mean 'pred'"),
    "misspelt in an expression": (DF, {"pred": pl.col("perd") * 1}, "Did you mean 'pred'"),
    "misspelt metric": (DF, SCORED | {"metrics": "roc_acu"}, "Did you mean 'roc_auc'"),
    "metric of elsewhere": (DF, SCORED | {"metrics": "tnr"}, "Did you mean 'specificity'"),
    "semicolons": (csv("y;p\n1;0.5\n"), SCORED, "separator=';'"),
    "decimal comma": (csv("y;p\n1;0,5\n", separator=";"), SCORED, "'p'.*decimal comma"),
    "percent": (csv("y,p\n1,50%\n"), SCORED, "'p'.*percent sign"),
    "NA in scores": (csv("y,p\n1,0.5\n0,NA\n"), SCORED, "'p'.*null_values"),
    "NA in labels": (csv("y,p\n1,0.5\nNA,0.1\n"), SCORED, "'NA'.*missing value"),
    "empty row": (csv("y,p\n1,0.5\n,\n"), SCORED, "'y'.*1 row.*missing='drop'"),
    "spellings": (csv("y,p\nYes,0.5\nyes ,0.1\nno,0.1\n"), SCORED, "'Yes'.*'yes '.*case"),
    "two encodings": (csv("y,p\ncaf\u00e9,1\ncafe\u0301,0\n"), SCORED, "differ only by"),
    "no positive": (WORDS, SCORED, "positive="),
    "absent positive": (WORDS, SCORED | {"positive": "Yes"}, "Did you mean 'yes'"),
    "scores as labels": (DF, {"pred": "p"}, "fractional.*`score=`"),
    "text against numbers": (DF, {"pred": "g"}, "String.*Int64"),
    "outside labels": (DF, {"pred": "pred", "labels": [1, 2]}, "0 in 3 rows.*`labels`"),
    "no safe threshold": (DF, {"score": pl.col("p") * 9, "metrics": "f1"}, "`threshold=`"),
    "no probability": (DF, {"score": -pl.col("p"), "metrics": "brier"}, r"outside \[0, 1\]"),
    "huge integers": (DF, {"score": pl.col("y") + 2**53, "threshold": 1}, r"2\^53"),
    "negative weight": (DF, {"pred": "pred", "weight": pl.col("p") - 0.15}, "not negative"),
    "infinite weight": (DF, {"pred": "pred", "weight": pl.col("p") / 0}, "finite"),
    "fractional count": (DF, {"pred": "pred", "count": "p"}, "`weight`"),
    "unscored class": (DF, {"score": {1: "p", 2: "q"}}, "class 0 has no score"),
    "ragged lists": (pl.DataFrame({"y": [0, 1], "p": [[1, 2], [1]]}), SCORED, "lengths"),
    "unnamed model": (DF, {"score": ["p", pl.col("p") / 2]}, "alias"),
    "colliding key": (DF.rename({"g": "n"}), SCORED | {"by": "n"}, "two columns named 'n'.*alias"),
    "labels for ranking": (DF, {"pred": "pred", "metrics": "roc_auc"}, "`score=`"),
    "one score for top k": (DF, SCORED | {"metrics": metric.top_k_accuracy(2)}, "class scores"),
    "NaN threshold": (DF, SCORED | {"threshold": float("nan")}, "`threshold`"),
    "missing key": (DF, cuts(g=["a"], threshold=[0.5]), "no row for g='b'"),
    "duplicate key": (DF, cuts(g=list("aab"), threshold=[0.5] * 3), "several rows for g='a'"),
    "null threshold": (DF, cuts(g=list("ab"), threshold=[0.5, None]), "null threshold for g='b'"),
    "aggregate metric": (DF, SCORED | {"metrics": pl.col("tp") / pl.col("tp").sum()}, "per row"),
    "values for a column": (DF, {"score": np.zeros(6)}, "with_columns"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(name, call):
    frame, arguments, message = REFUSALS[name]
    with pytest.raises(DataError, match=message):
        call(frame, "metrics", "y", **arguments)


def test_a_huge_dense_matrix_is_refused():
    df = pl.DataFrame({"y": range(50_000), "pred": range(50_000)})
    with pytest.raises(DataError, match="dense=False"):
        df.clf.confusion_matrix("y", "pred")
    assert len(df.clf.confusion_matrix("y", "pred", dense=False)) == 50_000
    assert df.clf.metrics("y", "pred", metrics=["mcc", metric.weighted_kappa()]).row(0)[2:4] == (
        1,
        1,
    )


def test_the_frame_is_neither_changed_nor_kept_alive():
    df = predictions(5000)
    before = df.clone().write_ipc(None).getvalue()
    df.clf.intervals("y", score="p", weight="w", metrics=["roc_auc", "f1", "brier"])
    df.clf.roc("y", "p", by="g")
    assert df.write_ipc(None).getvalue() == before
    gc.disable()
    try:
        reference = weakref.ref(df)
        del df
        assert reference() is None
    finally:
        gc.enable()


def test_importing_loads_no_heavy_library():
    code = "import sys, polars_clfeval; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"altair", "scipy", "jinja2", "narwhals"} & set(loaded.stdout.split())


@pytest.mark.parametrize("method", ["metrics", "confusion", "roc", "intervals"])
@pytest.mark.parametrize("label", ["spam", 2])
def test_a_frame_of_the_positive_class_alone(method, label, call):
    df = pl.DataFrame({"y": [label] * 2, "p": [0.2, 0.9]})
    as_ones = call(df.with_columns(y=1), method, "y", score="p", positive=1)
    found = call(df, method, "y", score="p", positive=label)
    assert_same(found.drop("label", strict=False), as_ones.drop("label", strict=False))
    assert call(df.clear(), method, "y", score="p", positive=label).schema == found.schema


@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float32, 3)])
@pytest.mark.parametrize("more", [{"average": "micro"}, {"labels": [0, 1, 2]}, {"positive": 2}])
def test_class_scores_without_rows(dtype, more, call):
    df = pl.DataFrame(schema={"y": pl.Int64, "p": dtype})
    names = ["log_loss", "roc_auc", "f1", metric.top_k_accuracy(2)]
    assert call(df, "metrics", "y", score="p", metrics=names, **more).row(0)[1:6] == (
        0,
        *[None] * 4,
    )


def test_two_class_scores_are_as_good_as_one():
    both = pl.concat_arr(1 - pl.col("p"), "p").alias("both")
    found = DF.clf.metrics("y", score=["p", both], metrics="brier", average="macro")
    assert found["brier"].to_list() == close([((DF["p"] - DF["y"]) ** 2).mean()] * 2)


def test_a_threshold_frame_is_matched_on_keys_anywhere_and_on_nan():
    df = DF.with_columns(g=pl.Series([0.5] * 3 + [float("nan")] * 3))
    picked = df.clf.pick_threshold("y", "p", maximize="f1", by="g").select("threshold", "tp", "g")
    assert df.clf.confusion("y", score="p", by="g", threshold=picked)["f1"].to_list() == [1, 1]


def test_a_huge_table_of_classes_is_refused():
    df = pl.DataFrame({"y": np.arange(20_000) % 1000, "g": range(20_000)})
    with pytest.raises(DataError, match="20,000,000 rows"):
        df.clf.confusion("y", "y", by="g")
