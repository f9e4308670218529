from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score
from support import BINARY_METRICS, assert_same, close, open_frames, predictions

from polars_clfeval import DataError, tally

DF = predictions(300).with_columns(day=date(2025, 1, 6) + pl.duration(days=pl.int_range(300) // 10))
AUC, F1 = (pl.col("y").clf.metric(name, score="p") for name in ("roc_auc", "f1"))
engines = pytest.mark.parametrize("engine", ["in-memory", "streaming"])


def expected(rows):
    return close((roc_auc_score(rows["y"], rows["p"]), f1_score(rows["y"], rows["p"] >= 0.5)))


@settings(max_examples=settings().max_examples // 3)
@given(open_frames(), st.sampled_from([{}, {"weight": "w"}, {"count": "c", "threshold": 0.7}]))
def test_every_metric_agrees_with_the_frame(df, more):
    each = [pl.col("y").clf.metric(m, score="p", **more) for m in BINARY_METRICS]
    table = df.clf.metrics("y", score="p", by="g", metrics=BINARY_METRICS, **more)
    table = table.select("g", *(m.name for m in BINARY_METRICS))
    assert_same(df.group_by("g").agg(each).sort("g", nulls_last=True), table)


@engines
def test_every_context(engine):
    def run(query):
        return query.collect(engine=engine)

    lazy = DF.lazy()
    assert run(lazy.select(AUC, F1)).row(0) == expected(DF)
    assert run(lazy.select(AUC.over("g"), F1.over("g"))).row(5) == expected(DF.filter(g=DF["g"][5]))
    weekly = run(lazy.group_by_dynamic("day", every="1w").agg(AUC, F1))
    rolling = run(lazy.rolling("day", period="7d").agg(AUC, F1))
    for first, found in [
        (weekly["day"][1], weekly.row(1)),
        (DF["day"][-1] - timedelta(6), rolling.row(-1)),
    ]:
        assert found[1:] == expected(
            DF.filter(pl.col("day").is_between(first, first + timedelta(6)))
        )


@engines
def test_many_batches(engine):
    df = pl.concat([predictions(100_000, seed) for seed in range(3)], rechunk=False)
    found = df.lazy().group_by("g").agg(AUC, F1).filter(g="west").collect(engine=engine)
    assert found.row(0)[1:] == expected(df.filter(g="west"))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["no", "yes", "unused"])])
def test_text_labels(dtype):
    df = DF.with_columns(pl.col("y", "pred").replace_strict({0: "no", 1: "yes"}).cast(dtype))
    truth = pl.col("y").clf
    both = (
        truth.metric("roc_auc", score="p", positive="yes"),
        truth.metric("f1", "pred", positive="yes"),
    )
    assert df.select(both).row(0) == expected(DF)
    unused = df.select(truth.metric("accuracy", "pred", positive="unused")).item()
    assert unused == (1 if isinstance(dtype, pl.Enum) else None)
    alarms = df.filter(y="no")
    fpr = alarms.select(truth.metric("fpr", "pred", positive="yes")).item()
    assert fpr == close((alarms["pred"] == "yes").mean())
    with pytest.raises(DataError, match="positive="):
        df.select(AUC)


@engines
@pytest.mark.parametrize("name", ["roc_auc", "f1"])
@pytest.mark.parametrize(("column", "gap"), [("y", None), ("p", None), ("p", float("nan"))])
def test_missing_values_raise_or_drop(engine, name, column, gap):
    df = DF.with_columns(pl.when(pl.col("user") == 3).then(gap).otherwise(column).alias(column))
    query = df.lazy().group_by("g").agg(pl.col("y").clf.metric(name, score="p"))
    with pytest.raises(DataError, match=f"'{column}'.*null or NaN"):
        query.collect(engine=engine)
    dropped = df.select(pl.col("y").clf.metric(name, score="p", missing="drop"))
    assert_same(
        dropped, DF.filter(pl.col("user") != 3).clf.metrics("y", score="p", metrics=name)[[name]]
    )


def test_no_rows_give_null():
    assert DF.clear().select(AUC, F1).row(0) == (None, None)
    assert DF.clear().group_by("g").agg(AUC, F1).is_empty()


def test_a_tally_is_read_as_its_rows():
    df = predictions(digits=1)
    assert tally(df, "y", score="p").select(AUC, F1).row(0) == expected(df)


def test_literals_broadcast_and_class_scores_are_refused():
    weighted = pl.col("y").clf.metric("roc_auc", score="p", weight=pl.lit(2))
    assert_same(DF.group_by("g").agg(weighted).sort("g"), DF.group_by("g").agg(AUC).sort("g"))
    with pytest.raises(DataError, match="not class scores"):
        DF.select(pl.col("y").clf.metric("roc_auc", score=pl.concat_arr("p0", "p1"), positive=0))


def test_groups_are_gathered_in_chunks(monkeypatch):
    monkeypatch.setattr("polars_clfeval._tables.expression.GATHERED_ROWS", 150)
    found = DF.with_row_index().rolling("index", period="40i").agg(AUC, F1)
    for last in (39, 170, 299):
        assert found.row(last)[1:] == expected(DF[last - 39 : last + 1])
