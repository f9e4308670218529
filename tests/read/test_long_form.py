"""Models in rows give what the same models give in columns."""

import pickle
import re

import numpy as np
import polars as pl
import pytest
from support import assert_same, predictions

from polars_clfeval import DataError

WIDE = predictions(300).with_row_index("row")
THREE = predictions(300, classes=3).with_row_index("row")
IN_ROWS = {"model": "name", "id": "row"}


def stacked(wide, **columns):
    """`columns` gives, for each column of the long frame, that of the model "a" and of "b"."""
    each = (
        wide.with_columns(name=pl.lit(name), **{new: old[i] for new, old in columns.items()})
        for i, name in enumerate("ab")
    )
    return pl.concat(each).sample(fraction=1, shuffle=True, seed=0)


def named(*columns):
    return [
        pl.col(c).alias(n) if isinstance(c, str) else c.alias(n)
        for c, n in zip(columns, "ab", strict=True)
    ]


LONG = stacked(WIDE, s=["p", "q"], said=["pred", "other"])
SCORES, PREDS = named("p", "q"), named("pred", "other")


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"by": "g", "weight": "w"},
        {"count": "c", "average": None},
        {"cluster": "user", "baseline": "b"},
        {"across": "g", "baseline": "best"},
        {"across": "g", "baseline": pl.col("c") == 1},
        {"threshold": pl.col("w") / 8},
    ],
    ids=", ".join,
)
def test_compare(more):
    expected = WIDE.clf.compare("y", score=SCORES, adjust=True, **more)
    lazy = LONG.lazy().clf.compare("y", score="s", adjust=True, **IN_ROWS, **more)
    assert lazy.collect_schema() == expected.schema
    for engine in ("streaming", "in-memory"):
        assert_same(lazy.collect(engine=engine), expected)
    assert_same(LONG.clf.compare("y", score="s", adjust=True, **IN_ROWS, **more), expected)


def test_class_scores_confidences_and_refusals():
    on = {"adjust": True}
    long = stacked(THREE, s0=["p0", "p1"], s1=["p1", "p0"])
    structs = named(
        *(
            pl.struct(**dict(zip("012", c, strict=True)))
            for c in (["p0", "p1", "p2"], ["p1", "p0", "p2"])
        )
    )
    assert_same(
        long.clf.compare("y", score={0: "s0", 1: "s1", 2: "p2"}, **IN_ROWS, **on),
        THREE.clf.compare("y", score=structs, **on),
    )
    assert_same(
        LONG.clf.compare("y", "said", score="s", score_of="pred", **IN_ROWS, **on),
        WIDE.clf.compare("y", PREDS, score=SCORES, score_of="pred", **on),
    )
    wide = WIDE.with_columns(other=pl.when(pl.col("c") > 1).then("other"))
    assert_same(
        stacked(wide, said=["pred", "other"]).clf.compare(
            "y", "said", abstain=[None], **IN_ROWS, **on
        ),
        wide.clf.compare("y", PREDS, abstain=[None], **on),
    )


@pytest.mark.parametrize("key", ["name", "model"])
def test_a_threshold_per_model(key):
    table = pl.DataFrame({"model": ["a", "b"], "threshold": [0.3, 0.6]})
    on = {"metrics": "recall", "adjust": True}
    found = LONG.clf.compare(
        "y", score="s", threshold=table.rename({"model": key}), **IN_ROWS, **on
    )
    assert_same(found, WIDE.clf.compare("y", score=SCORES, threshold=table, **on))


def test_models_are_sorted_in_their_own_dtype_and_named_by_value():
    long = LONG.with_columns(pl.col("name").replace_strict({"a": 10, "b": 2}))
    on = {"score": "s", "metrics": "brier", **IN_ROWS}
    assert long.clf.compare("y", **on)["baseline", "model"].row(0) == ("2", "10")
    assert long.lazy().clf.compare("y", baseline=10, **on).collect()["model"].item() == "2"


def test_each_segment_may_number_its_own_cases():
    wide = WIDE.with_columns(row=pl.row_index().over("g"))
    on = {"by": "g", "metrics": "roc_auc", "adjust": True}
    found = stacked(wide, s=["p", "q"]).clf.compare("y", score="s", **IN_ROWS, **on)
    assert_same(found, wide.clf.compare("y", score=SCORES, **on))


@pytest.mark.parametrize("more", [{}, {"abstain": [None]}], ids=str)
def test_a_case_that_a_model_lacks_is_missing_and_no_refusal(more):
    long = LONG.filter((pl.col("row") != 7) | (pl.col("name") == "a"))
    on = {"metrics": "accuracy", **IN_ROWS, **more}
    with pytest.raises(DataError, match=r"'b' is missing 1 row .* row=7"):
        long.clf.compare("y", "said", **on)
    found = long.clf.compare("y", "said", missing="drop", **on)
    expected = LONG.filter(pl.col("row") != 7).clf.compare("y", "said", **on)
    assert set(found["n_dropped"]) == {1}
    assert_same(found.drop("n_dropped"), expected)


is_b = pl.col("name") == "b"


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (pl.concat([LONG, LONG.head(1)]), {}, "'row' (`id`) does not tell the cases apart"),
        (LONG.with_columns(y=pl.col("y") ^ is_b.cast(int)), {}, "'y' (`truth`) differs"),
        (LONG.with_columns(w=pl.col("w") + is_b), {"weight": "w"}, "'w' (`weight`) differs"),
        (LONG, {"threshold": "s"}, "pass a frame with the columns 'model' and 'threshold'"),
        (LONG.with_columns(pl.when(is_b).then("row")), {}, "'row' (`id`) is null or NaN in 300"),
        (LONG.with_row_index("i"), {"id": "i", "missing": "drop"}, "No case has a row for every"),
        (LONG.with_row_index("i"), {"id": "i", "model": "row"}, "Few values of 'i'"),
        (LONG.filter(is_b), {}, "two or more models"),
        (LONG, {"baseline": "c"}, "which is no model"),
        (LONG, {"id": None}, "`model` needs `id`"),
        (LONG, {"model": None}, "pass `cluster`"),
        (LONG, {"by": "name"}, "is the `model` too"),
        (LONG, {"score": ["p", "q"]}, "name one `pred` or `score`"),
    ],
)
@pytest.mark.parametrize("is_lazy", [False, True])
def test_refusals(frame, arguments, message, is_lazy):
    given = frame.lazy() if is_lazy else frame
    with pytest.raises(DataError, match=re.escape(message)):
        given.clf.compare("y", **{"score": "s"} | IN_ROWS | arguments).lazy().collect()


def test_an_empty_frame_and_a_saved_plan():
    on = {"score": "s", "metrics": "brier", **IN_ROWS}
    lazy = LONG.lazy().clf.compare("y", **on)
    assert_same(pickle.loads(pickle.dumps(lazy)).collect(), LONG.clf.compare("y", **on))
    assert LONG.clear().clf.compare("y", by="g", **on).is_empty()


@pytest.mark.parametrize("name", ["name", "model"])
def test_errors_are_each_models_own_rows(name):
    long = LONG.rename({"name": name})
    found = long.lazy().clf.find_errors("y", score="s", model=name, id="row", top=1000).collect()
    wrong = long.filter((pl.col("s") >= 0.5) != pl.col("y"))
    assert_same(found.select(long.columns).sort(name, "row"), wrong.sort(name, "row"))
    assert found["model"].equals(found[name])
    assert found["model"].is_sorted()


def test_slices():
    wide = WIDE.with_columns(q=pl.when(g="west").then(1 - pl.col("p")).otherwise("p"))
    on = {"features": ["g", "c"], "baseline": "a"}
    found = stacked(wide, s=["p", "q"]).clf.find_slices("y", score="s", **IN_ROWS, **on)
    assert found["slice"].to_list() == ["g = west"]
    assert_same(found, wide.clf.find_slices("y", score=SCORES, **on))


def test_the_report():
    on = {"by": "g", "features": "c"}
    found = LONG.lazy().clf.report("y", score="s", **IN_ROWS, **on)
    assert found.to_html() == WIDE.clf.report("y", score=SCORES, **on).to_html()


@pytest.mark.parametrize("order", [["name", "row"], ["row", "name"]], ids=["stacked", "by turns"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_the_same_cases_taken_for_groups(order, is_lazy):
    long = LONG.sort(order).lazy() if is_lazy else LONG.sort(order)
    on = {"across": "name", "metrics": "accuracy", "adjust": False}
    with pytest.raises(DataError, match="as `model` and the case as `id`"):
        long.clf.compare("y", "said", **on).lazy().collect()
    long.clf.compare("y", "said", cluster="row", **on).lazy().collect()


def test_the_same_cases_as_the_segments_of_a_report():
    with pytest.raises(DataError, match=r"'name' \(`by`\) hold the same 'y'"):
        LONG.sort("name", "row").clf.report("y", "said", by="name")


def test_balanced_groups_are_not_the_same_cases():
    rng, half = np.random.default_rng(0), np.repeat([0, 1], 50)
    shuffled = np.concatenate([rng.permutation(half) for _ in range(4)])
    for y in (np.tile(half, 4), np.tile([0, 1, 1, 0, 1], 80), shuffled):
        df = pl.DataFrame({"y": y, "said": rng.integers(2, size=400), "g": np.arange(400) // 100})
        assert len(df.clf.compare("y", "said", across="g", metrics="accuracy", adjust=True)) == 3


def test_a_model_named_by_two_columns_and_its_threshold(call):
    rows = pl.DataFrame({"row": range(4), "y": [1, 1, 0, 0], "p": [0.9, 0.6, 0.4, 0.1]})
    grid = pl.DataFrame({"depth": 3, "rate": [1e-5, 0.1], "threshold": [0.7, 0.5]})
    long, on = grid.drop("threshold").join(rows, how="cross"), {"id": "row", "metrics": "recall"}
    for model, names in [(["depth", "rate"], ("3 · 1e-05", "3 · 0.1")), ("rate", ("1e-05", "0.1"))]:
        found = call(long, "compare", "y", score="p", threshold=grid, model=model, **on)
        assert found["baseline", "model", "baseline_value", "value"].rows() == [(*names, 0.5, 1)]


def test_a_grade_as_the_truth_is_sent_to_pred():
    df = pl.DataFrame({"q": [0, 1] * 2, "epoch": [0, 0, 1, 1], "ok": [True, False, True, True]})
    on = {"id": "q", "metrics": "accuracy"}
    for method, more in [("intervals", {"run": "epoch"}), ("compare", {"model": "epoch"})]:
        with pytest.raises(DataError, match=r"as `pred`, with truth=pl.lit\(True\)"):
            getattr(df.clf, method)("ok", pl.lit(True), **on, **more)
    assert df.clf.intervals(pl.lit(True), "ok", run="epoch", **on)["value"].item() == 0.75
    assert df.clf.compare(pl.lit(True), "ok", model="epoch", **on)["difference"].item() == 0.5
