from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import Phase, given, reject, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from support import (
    BINARY_METRICS,
    CLASS_SCORES,
    COST,
    METRICS,
    assert_same,
    close,
    open_frames,
    predictions,
)

from polars_clfeval import DataError, tally

DF = predictions(300).with_columns(day=date(2025, 1, 6) + pl.duration(days=pl.int_range(300) // 10))
AUC, F1 = (pl.col("y").clf.metric(name, score="p") for name in ("roc_auc", "f1"))
engines = pytest.mark.parametrize("engine", ["in-memory", "streaming"])


def expected(rows):
    return close((roc_auc_score(rows["y"], rows["p"]), f1_score(rows["y"], rows["p"] >= 0.5)))


LABELLED = {"pred": "pred", "metrics": [m for m in METRICS if m.needs == "predictions"]}
FORMS = {
    "one score": (2, {"score": "p", "metrics": BINARY_METRICS}),
    "a threshold": (2, {"score": "p", "threshold": 0.7, "metrics": BINARY_METRICS}),
    "labels": (4, LABELLED),
    "listed labels": (4, LABELLED | {"labels": range(5), "zero_division": 0.5}),
    "some labels": (4, LABELLED | {"labels": range(4), "average_over": [1, 3]}),
    "one class": (4, LABELLED | {"positive": 2}),
    "refusals": (4, LABELLED | {"abstain": [None]}),
    "class scores": (3, {"score": CLASS_SCORES, "metrics": METRICS}),
}


@pytest.mark.filterwarnings("ignore::polars_clfeval.DataWarning")
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=settings().max_examples // 4, phases=[Phase.generate])
@given(
    st.data(),
    st.sampled_from(
        [{}, {"weight": "w"}, {"count": "c", "weight": pl.col("w") * (pl.col("c") > 1)}]
    ),
    st.sampled_from(["auto", "macro", "micro", "weighted"]),
    st.sampled_from(["in-memory", "streaming"]),
)
def test_a_group_gets_what_metrics_gives_on_its_rows(form, data, amounts, average, engine):
    n_classes, on = FORMS[form]
    df = data.draw(open_frames(n_classes, least=8))
    gaps = data.draw(st.lists(st.integers(0, len(df) - 1), max_size=2))
    df = df.with_columns(pl.when(~pl.row_index().is_in(gaps)).then(pl.col("pred", "p", "p1")))
    on = on | amounts | {"missing": "drop", "average": average if n_classes > 2 else "auto"}
    metrics = on.pop("metrics")
    try:
        df.clf.metrics("y", metrics=metrics, **on)
    except DataError:
        reject()
    query = df.lazy().group_by("g").agg(pl.col("y").clf.metric(metrics, **on))
    for g, *values in query.collect(engine=engine).rows():
        # Alone, a small group may be refused for lacking a class.
        with suppress(DataError):
            alone = df.filter(pl.col("g").eq_missing(g)).clf.metrics("y", metrics=metrics, **on)
            assert values == close([alone[m.name].item() for m in metrics], 1e-7)


@engines
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["elm", "oak", "yew"])])
def test_many_classes_and_metrics_in_every_context(engine, dtype):
    names = dict(enumerate(["elm", "oak", "yew"]))
    df = predictions(90, classes=3).with_row_index("i").with_columns(pl.col("i").cast(pl.Int64))
    df = df.with_columns(pl.col("y", "pred").replace_strict(names).cast(dtype))
    truth, scores = pl.col("y").clf, {name: f"p{i}" for i, name in names.items()}
    each = [truth.metric(["accuracy", "f1"], "pred"), truth.metric("roc_auc", score=scores)]

    def right(rows):
        y, pred, p = rows["y"].to_list(), rows["pred"].to_list(), rows["p0", "p1", "p2"]
        auc = roc_auc_score(y, p, multi_class="ovr")
        return close((accuracy_score(y, pred), f1_score(y, pred, average="macro"), auc))

    lazy = df.lazy()
    for query, rows in [
        (lazy.select(each), df),
        (lazy.select(e.over("g") for e in each), df.filter(g=df["g"][-1])),
        (lazy.rolling("i", period="40i").agg(each), df.tail(40)),
        (lazy.group_by_dynamic("i", every="45i").agg(each), df.tail(45)),
    ]:
        found = query.collect(engine=engine)
        assert found["accuracy", "f1", "roc_auc"].row(-1) == right(rows)


def test_count_metrics_leave_polars_as_a_few_cells(monkeypatch):
    monkeypatch.setattr("polars_clfeval._api.expression.from_rows", None)
    df = predictions(classes=3)
    found = df.select(pl.col("y").clf.metric("f1", "pred", average="weighted")).item()
    assert found == close(f1_score(df["y"], df["pred"], average="weighted"))


@pytest.mark.parametrize("name", ["f1", COST])
@pytest.mark.parametrize(
    ("columns", "more", "cause"),
    [
        ({"y": [1, 0, 1], "p": [1, 0, -9]}, {}, "abstain"),
        ({"y": ["a", "b", "a"], "p": ["a", "b", "error"]}, {"positive": "a"}, "abstain"),
        ({"y": ["a", "b"], "p": ["x", "y"]}, {}, "every row would count as wrong"),
        ({"y": ["a", "A"], "p": ["a", "a"]}, {}, "only by case"),
        ({"y": [0, 1], "p": [0, 1], "k": 2}, {"count": "k", "weight": pl.max("p")}, "other rows"),
    ],
)
def test_a_mistake_gives_a_short_message(name, columns, more, cause):
    with pytest.raises(DataError, match=cause) as raised:
        pl.DataFrame(columns).group_by(pl.lit(0)).agg(pl.col("y").clf.metric(name, "p", **more))
    assert len(str(raised.value)) < 400


def test_columns_filtered_alike_are_judged_and_others_give_a_short_message():
    truth, pred = (pl.col(name).filter(g="east") for name in ("y", "pred"))
    east = DF.filter(g="east")
    assert DF.select(truth.clf.metric("f1", pred)).item() == close(
        f1_score(east["y"], east["pred"])
    )
    with pytest.raises(pl.exceptions.ShapeError) as raised:
        DF.select(truth.clf.metric("f1", "pred"))
    assert len(str(raised.value)) < 500


@pytest.mark.parametrize("classes", [(0, 1), (-1, 1), (False, True), (0.0, 1.0), ("0", "1")])
@pytest.mark.parametrize("given", [{"pred": "p"}, {"score": "s"}], ids=str)
def test_a_selection_rate_takes_in_rows_without_a_label(classes, given):
    no, yes = classes
    df = pl.DataFrame({"y": [yes, no, None, None], "p": [yes, no, yes, yes], "s": [1, 0, 1, 1]})
    rate = pl.col("y").clf.metric("selection_rate", missing="drop", **given)
    assert df.select(rate).item() == 3 / 4


def test_a_positive_that_is_a_code_cannot_be_misspelt():
    df = pl.DataFrame({"y": ["0", "0"], "s": [0.2, 0.9]})
    assert df.select(pl.col("y").clf.metric("fpr", score="s", positive="1")).item() == 1 / 2


def test_a_python_function_may_make_a_column():
    pred = pl.col("pred").map_batches(lambda values: values.abs(), pl.Int64, is_elementwise=True)
    for more in ({}, {"count": "c"}):
        found = DF.select(pl.col("y").clf.metric("f1", pred, **more)).item()
        assert found == close(
            f1_score(DF["y"], DF["pred"], sample_weight=DF["c"] if more else None)
        )


def test_within_a_list_and_a_pivot():
    field = pl.element().struct.field
    f1, pairs = field("y").clf.metric("f1", field("pred")), pl.struct("y", "pred").alias("pair")
    listed = DF.select(pairs.implode()).select(pl.col("pair").list.agg(f1))
    pivoted = DF.select(pairs, on=0, at=0).pivot("on", index="at", aggregate_function=f1)
    assert [listed.item(), pivoted["0"].item()] == close([f1_score(DF["y"], DF["pred"])] * 2)


def test_a_selector_may_make_one_column_and_no_more():
    df = predictions(classes=3)
    scores, truth = cs.matches(r"^p\d$"), pl.col("y").clf
    found = df.group_by("g").agg(truth.metric("accuracy", score=pl.concat_arr(scores))).sort("g")
    groups = (df.filter(g=g) for g in found["g"])
    right = [own.select(scores).to_numpy().argmax(axis=1) == own["y"].to_numpy() for own in groups]
    assert found["accuracy"].to_list() == close([each.mean() for each in right])
    with pytest.raises(DataError, match="one model"):
        df.select(truth.metric("accuracy", score=scores))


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


def test_literals_broadcast():
    weighted = pl.col("y").clf.metric(["roc_auc", "f1"], score="p", weight=pl.lit(2))
    assert_same(DF.group_by("g").agg(weighted).sort("g"), DF.group_by("g").agg(AUC, F1).sort("g"))


def test_positions_named_by_score_labels():
    on = {"score_labels": [1, 0], "threshold": 0.5}
    for score in (["p1", "p0"], pl.concat_arr("p1", "p0")):
        found = DF.select(pl.col("y").clf.metric(["roc_auc", "f1"], score=score, **on))
        assert found.row(0) == expected(DF)


def test_several_labels_a_row():
    df = pl.DataFrame(
        {"y": [["a", "b"], ["b"], ["c"]], "p": [["a"], ["b", "c"], ["c"]], "g": [*"xxy"]}
    )
    found = df.group_by("g").agg(pl.col("y").clf.metric(["f1", "hamming_loss"], "p")).sort("g")
    assert found.rows() == close([("x", (1 + 2 / 3) / 2, 2 / 6), ("y", 1, 0)])


def test_groups_are_gathered_in_chunks(monkeypatch):
    monkeypatch.setattr("polars_clfeval._tables.expression.gathered.GATHERED_ROWS", 150)
    found = DF.with_row_index().rolling("index", period="40i").agg(AUC, F1)
    for last in (39, 170, 299):
        assert found.row(last)[1:] == expected(DF[last - 39 : last + 1])
