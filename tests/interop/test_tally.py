import importlib.util
import os
import shutil
import sys
from collections import Counter
from fractions import Fraction
from math import floor
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score
from support import BINARY_METRICS, CLASS_SCORES, assert_same, close, predictions, require

from polars_clfeval import DataError, metric, tally

INF, NAN = float("inf"), float("nan")
ODD_SCORES = [None, NAN, INF, -INF, 0.0, -0.0, 0.29, 0.57, 0.7, -0.7, 0.1 + 0.2, 1000.0, 999.99]
ODD_SCORES += [0.001, np.nextafter(0.001, 0).item(), -0.123456, 1e-30, 1.2345e-30, 2.5e38, -1e-40]


@pytest.fixture(scope="module")
def spark():
    is_there = shutil.which("java") and importlib.util.find_spec("pyspark")
    require(is_there, "Java and the `spark` extra", "CLFEVAL_REQUIRE_SPARK")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture(
    params=["eager", "lazy", "pandas", "duckdb", pytest.param("spark", marks=pytest.mark.spark)]
)
def in_engine(request, tmp_path):
    def load(df):
        df.write_parquet(path := str(tmp_path / "rows.parquet"))
        if request.param == "spark":
            return request.getfixturevalue("spark").read.parquet(path)
        if request.param == "duckdb":
            return duckdb.read_parquet(path)
        return {"eager": df, "lazy": pl.scan_parquet(path), "pandas": df.to_pandas()}[request.param]

    return load


def rounded_down(score, digits, width):
    """The greatest number of that many digits which, in the score's width, is not above it."""
    if score is None or score == 0 or np.isinf(score):
        return score
    exact = Fraction(score)
    step = Fraction(10) ** (int(f"{score:.60e}".split("e")[1]) - digits + 1)
    steps = (floor(exact / step) + 1, floor(exact / step))
    return next(g for n in steps if (g := float(width(float(n * step)))) <= score)


@pytest.mark.parametrize("digits", [None, 1, 4])
@pytest.mark.parametrize("width", [np.float64, np.float32])
def test_every_engine_gives_the_tally_worked_by_hand(in_engine, digits, width):
    rng = np.random.default_rng(0)
    scores = ODD_SCORES * 3 + (rng.normal(size=200) * 10.0 ** rng.integers(-9, 9, 200)).tolist()
    df = pl.DataFrame(
        {
            'a "b".c': pl.Series(rng.choice(["x", "X ", ""], len(scores))).replace("", None),
            "the truth": rng.integers(2, size=len(scores)),
            "`p.1`'s": pl.Series(scores, dtype=pl.Float32 if width is np.float32 else pl.Float64),
        }
    )
    by, truth, score = df.columns
    found = tally(in_engine(df), truth, score=score, by=by, digits=digits)
    rows = df.fill_nan(None).rows()
    expected = Counter((g, y, rounded_down(p, digits, width) if digits else p) for g, y, p in rows)
    assert found.schema == {**df.schema, "clf_count": pl.Int64}
    assert len(found) == len(expected)
    assert {row[:3]: row[3] for row in found.rows()} == expected


def test_an_oversize_tally_is_refused_and_an_empty_one_is_not(in_engine):
    df = predictions(100)
    with pytest.raises(DataError, match=r"over 99 rows.*digits"):
        tally(in_engine(df), "y", score="p", max_rows=99)
    assert len(tally(in_engine(df), "y", score="p", max_rows=100)) == 100
    assert tally(in_engine(df.clear()), "y", score="p").is_empty()


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("confusion", {"pred": "pred"}),
        ("metrics", {"score": "p", "metrics": BINARY_METRICS}),
        ("roc", {"score": ["p", "q"]}),
        ("calibration_curve", {"score": "p"}),
        ("intervals", {"score": "p", "metrics": BINARY_METRICS}),
        ("intervals", {"score": "p", "cluster": "c"}),
        ("compare", {"score": ["p", "q"]}),
        ("pick_threshold", {"score": "p", "maximize": "f1"}),
    ],
)
def test_merged_tallies_give_what_the_rows_give(method, arguments, weight):
    df = predictions(900, digits=1)
    on = {"score": ["p", "q"], "by": ["g", "c"], "weight": weight}
    merged = pl.concat(tally(day, "y", "pred", **on) for day in df.iter_slices(400))
    expected = getattr(df.clf, method)("y", by="g", weight=weight, **arguments)
    for counted in (merged, tally(merged, "y", "pred", **on)):
        found = getattr(counted.clf, method)("y", by="g", weight=weight, **arguments)
        assert_same(found, expected, 1e-7)


@given(
    st.lists(st.tuples(st.booleans(), st.floats(-3, 3, allow_subnormal=False)), min_size=2),
    st.integers(1, 3),
)
def test_rounding_keeps_grid_counts_and_the_auc_within_its_bound(rows, digits):
    df = pl.DataFrame([*rows, (True, 0.3), (False, 0.35)], ["y", "p"], orient="row")
    counted, grid = tally(df, "y", score="p", digits=digits), [-2, -0.7, 0, 0.003, 0.3, 1]
    exact, found = (each.clf.sweep("y", "p", thresholds=grid) for each in (df, counted))
    assert_same(found, exact)
    names = ["roc_auc", "roc_auc_tie_bound"]
    auc, bound = counted.clf.metrics("y", score="p", metrics=names).select(names).row(0)
    assert abs(auc - roc_auc_score(df["y"], df["p"])) <= bound + 1e-12


def test_batches_add_up_and_a_refusal_stops_the_scan(monkeypatch):
    monkeypatch.setattr("polars_clfeval._interop.tally.BATCH_ROWS", 1000)
    df = predictions(300_000)
    expected = df.group_by("y", "pred").len("clf_count").sort("y", "pred")
    assert tally(df.lazy(), "y", "pred").rows() == expected.rows()
    with pytest.raises(DataError, match="digits"):
        tally(df.lazy(), "y", score="p", max_rows=1500)


def test_class_scores_and_default_columns():
    df = predictions(classes=3, digits=1)
    counted = tally(df, "y", score=CLASS_SCORES)
    assert_same(counted.clf.roc("y", CLASS_SCORES), df.clf.roc("y", CLASS_SCORES))
    bare = tally(df.rename({"y": "y_true", "pred": "y_pred"}))
    assert_same(bare.clf.confusion(), df.clf.confusion("y", "pred"))


def test_what_needs_the_rows_says_so():
    with pytest.raises(DataError, match="did not keep 'user'"):
        tally(predictions(), "y", "pred").clf.intervals("y", "pred", cluster="user")


def test_a_stored_tally_still_opens():
    stored = pl.scan_parquet(Path(__file__).with_name("stored_tally_v1.parquet"))
    found = stored.clf.metrics("y", score="p", by="region").collect()
    assert found["region", "n", "roc_auc"].rows() == close([("north", 8, 0.75), ("south", 5, 1.0)])


def test_the_counts_are_neither_a_weight_nor_a_model():
    counted = tally(predictions(digits=1), "y", score=["p", "q"])
    assert counted.clf.metrics("y", score=pl.exclude("y"))["model"].to_list() == ["p", "q"]
    with pytest.raises(DataError, match="already read as `count`"):
        counted.clf.metrics("y", score="p", weight="clf_count")


@pytest.mark.parametrize("count", [-1, None, 2.5])
def test_bad_counts_are_refused(count):
    df = pl.DataFrame({"y": [1, 1], "pred": [1, 1], "clf_count": [count, 3]})
    with pytest.raises(DataError, match="counts rows"):
        tally(df, "y", "pred")


def test_a_duckdb_enum_keeps_its_order():
    graded = duckdb.sql("""
        SELECT y::ENUM('low', 'mid', 'high') AS y, p::ENUM('low', 'mid', 'high') AS p
        FROM (VALUES ('low', 'low'), ('low', 'mid'), ('mid', 'mid'), ('mid', 'high'),
            ('high', 'high'), ('high', 'mid')) t(y, p)
    """)
    counted = tally(graded, "y", "p")
    assert counted["y", "p"].dtypes == [pl.Enum(["low", "mid", "high"])] * 2
    found = counted.clf.metrics("y", "p", metrics=metric.weighted_kappa("quadratic"))
    assert found["quadratic_kappa"].item() == close(4 / 7)
    assert tally(graded.limit(0), "y", "p").schema == counted.schema


@pytest.mark.parametrize("lag", ["INTERVAL 1 DAY", "[INTERVAL 1 MONTH]", "{'a': INTERVAL 1 DAY}"])
def test_a_duckdb_interval_is_refused_only_if_asked_for(lag):
    rows = duckdb.sql(f"SELECT 1 AS y, 0.5::DOUBLE AS p, {lag} AS lag")
    with pytest.raises(DataError, match=r"'lag' is .*INTERVAL.*::VARCHAR.*epoch"):
        tally(rows, "y", score="p", by="lag")
    assert tally(rows, "y", score="p").rows() == [(1, 0.5, 1)]


def test_the_cures_for_an_interval_work():
    rows = duckdb.sql("SELECT 1 AS y, 1 AS p, INTERVAL 1 DAY AS lag")
    cured = rows.select("y, p, lag::VARCHAR AS words, epoch(lag) AS seconds")
    assert tally(cured, "y", "p", by=["words", "seconds"]).rows() == [("1 day", 86400, 1, 1, 1)]


@pytest.mark.parametrize("engine", ["duckdb", pytest.param("spark", marks=pytest.mark.spark)])
def test_a_name_that_a_join_repeats_is_refused_only_if_asked_for(request, engine):
    sql = duckdb.sql if engine == "duckdb" else request.getfixturevalue("spark").sql
    joined = sql("""
        SELECT * FROM (VALUES (1, 1, 0.9), (2, 0, 0.2)) a(id, y, p)
        JOIN (VALUES (1, 0.1, 7), (2, 0.8, 5)) b(id, p, later) USING (id)
    """)
    with pytest.raises(DataError, match="several columns named 'p'"):
        tally(joined, "y", score="p")
    assert tally(joined, "y", score="later").rows() == [(0, 5, 1), (1, 7, 1)]


@pytest.mark.spark
def test_a_spark_interval_of_months_is_refused(spark):
    rows = spark.sql("SELECT 1 AS y, 1 AS p, INTERVAL 1 MONTH AS age, INTERVAL 1 DAY AS lag")
    with pytest.raises(DataError, match=r"'age' is interval month.*string"):
        tally(rows, "y", "p", by="age")
    assert tally(rows, "y", "p", by="lag")["lag"].dtype == pl.Duration


@pytest.mark.spark
@pytest.mark.parametrize("classes", [2, 3])
def test_a_spark_models_probability_is_class_scores(spark, classes):
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.linalg import Vectors

    rows = predictions(200, classes=classes, digits=1)["y", "p0", "p1"].rows()
    train = spark.createDataFrame(
        [(float(y), Vectors.dense(x)) for y, *x in rows], ["label", "features"]
    )
    scored = LogisticRegression(maxIter=5).fit(train).transform(train)
    y, p = map(np.array, zip(*scored.select("label", "probability").collect(), strict=True))
    counted = tally(scored, "label", score="probability")
    assert counted.schema["probability"] == pl.Array(pl.Float64, classes)
    assert len(counted) < counted["clf_count"].sum() == 200
    found = counted.clf.metrics("label", score="probability", metrics=["log_loss", "accuracy"])
    expected = (log_loss(y, p), np.mean(p.argmax(axis=1) == y))
    assert found["log_loss", "accuracy"].row(0) == close(expected)
    assert tally(scored.limit(0), "label", score="probability").schema == counted.schema


@pytest.mark.spark
def test_spark_vectors_dense_sparse_and_missing(spark):
    from pyspark.ml.linalg import Vectors

    vectors = [Vectors.dense(0, 1), Vectors.sparse(2, [1], [1]), None]
    vectors += [Vectors.dense(0.25, 0.75), Vectors.dense(0.29, 0.71)]
    rows = spark.createDataFrame([(1, v) for v in vectors], ["y", "p"])
    assert tally(rows, "y", score="p", digits=1).rows() == [
        (1, [0.0, 1.0], 2),
        (1, [0.2, 0.7], 2),
        (1, None, 1),
    ]
    longer = spark.createDataFrame([(1, Vectors.dense(0, 1, 0))], ["y", "p"])
    with pytest.raises(DataError, match="'p' must have one size"):
        tally(rows.union(longer), "y", score="p")


def test_every_engine_tallies_lists_of_labels(in_engine):
    y = [["a", "b"], ["b", "a"], [], ["c"], ["a", "b"], ["c"]]
    pred = [["a"], ["a"], ["c"], ["c"], ["a"], []]
    counted = tally(in_engine(pl.DataFrame({"y": y, "pred": pred})), "y", "pred")
    assert len(counted) < len(y)
    found = counted.lazy().clf.metrics("y", "pred", average="micro").collect()
    # Four labels are found, one is a false alarm, and four are missed.
    assert found["n", "precision", "recall"].row(0) == close((6, 4 / 5, 4 / 8))


def test_duckdbs_lossless_export_changes_nothing():
    query = """SELECT range % 2 = 1 AS y, range / 10 AS p, [range > 1] AS flags,
        range::HUGEINT AS n, '00000000-0000-0000-0000-000000000001'::UUID AS id FROM range(4)"""
    lossless = duckdb.connect(config={"arrow_lossless_conversion": True})
    # DuckDB 1.3 itself garbles the Booleans of a list in this export.
    by = ["n", "id"] if duckdb.__version__.startswith("1.3.") else ["flags", "n", "id"]
    found, expected = (tally(each.sql(query), "y", score="p", by=by) for each in (lossless, duckdb))
    assert_same(found, expected)
    assert found["y"].to_list() == [False, True, False, True]


@pytest.mark.parametrize("pack", [pl.concat_arr, pl.concat_list])
def test_class_scores_in_one_column_are_rounded_each(in_engine, pack):
    df = predictions(200, classes=3).select("y", s=pack("p0", "p1", "p2"))
    found = tally(in_engine(df), "y", score="s", digits=1)
    expected = Counter((y, *(rounded_down(p, 1, float) for p in s)) for y, s in df.rows())
    assert {(y, *s): n for y, s, n in found.rows()} == expected
    assert tally(df, "y", score="s", digits=1).schema["s"] == df.schema["s"]
    with pytest.raises(DataError, match="one size"):
        tally(in_engine(pl.DataFrame({"y": 1, "s": [[0.1], [0.1, 0.2]]})), "y", score="s", digits=1)
