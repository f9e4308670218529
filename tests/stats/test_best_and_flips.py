"""Against the best, across intersections, without a truth, and what a new model broke."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import assert_same, close, predictions

from polars_clfeval import DataError

DF = predictions(600, classes=3).with_columns(third=pl.col("pred").shuffle(0), part=pl.col("c") > 1)
DF = DF.with_columns(other=pl.when(g="west").then("y").otherwise("other"))
MODELS = ["pred", "other", "third"]
OF_THE_TEST = ["n", "value", "baseline_value", "difference", "se", "low", "high", "p_value"]


@pytest.mark.parametrize(
    "more", [{}, {"average": None}, {"cluster": "user", "weight": "w"}], ids=str
)
def test_each_row_is_the_comparison_with_its_own_leader(more):
    on = {"metrics": ["recall", "fpr"], "by": "g", **more}
    board = DF.lazy().clf.compare("y", MODELS, baseline="best", **on).collect()
    values = DF.clf.intervals("y", MODELS, **on)
    keys = [name for name in ("g", "model", "label", "metric") if name in board.columns]
    assert_same(board.select(*keys, "value"), values.select(*keys, "value"))
    within = [key for key in keys if key != "model"]
    best = (
        pl.when(metric="fpr")
        .then(pl.min("value").over(within))
        .otherwise(pl.max("value").over(within))
    )
    assert board["baseline_value"].to_list() == close(values.select(best).to_series().to_list())
    assert board["baseline"].n_unique() > 1
    for name in board["baseline"].unique():
        rows = board.filter(pl.col("verdict") != "best", baseline=name)
        named = DF.clf.compare("y", MODELS, baseline=name, adjust=False, **on)
        assert_same(
            rows[OF_THE_TEST], rows[keys].join(named, keys, maintain_order="left")[OF_THE_TEST]
        )
    own = board.filter(verdict="best")
    assert own["model"].equals(own["baseline"])
    assert set(own["difference"]) == {0}


def test_the_adjustment_is_for_all_pairs():
    board = DF.clf.compare("y", [*MODELS, "y"], baseline="best", metrics="accuracy")
    tested = board.drop_nulls("p_value").sort("p_value")
    holm = np.maximum.accumulate(tested["p_value"].to_numpy() * [6, 5, 4])
    assert tested["p_adjusted"].to_list() == pytest.approx(holm.tolist(), rel=1e-9, abs=0)


def test_adjusting_is_the_default_against_the_best():
    df = pl.DataFrame({"y": [1, 1], "a": [1, 1], "b": [0, 1], "c": [0, 1], "k": [6, 50]})
    on = {"count": "k", "baseline": "best", "metrics": "accuracy"}
    assert df.clf.compare("y", list("abc"), **on)["verdict"][1] == "inconclusive"
    assert df.clf.compare("y", list("abc"), adjust=False, **on)["verdict"][1] == "worse"


def test_a_model_or_group_named_best_wins():
    on = {"baseline": "best", "metrics": "accuracy", "adjust": False}
    found = DF.rename({"third": "best"}).clf.compare("y", ["pred", "best"], **on)
    assert found["model", "baseline", "verdict"].rows() == [("pred", "best", "better")]
    found = DF.with_columns(pl.col("g").replace("east", "best")).clf.compare(
        "y", "other", across="g", **on
    )
    assert found["g", "baseline"].rows() == [("north", "best"), ("west", "best")]


def test_the_best_group_of_each_class():
    on = {"metrics": "recall", "average": None, "across": "g", "by": "part"}
    board = DF.clf.compare("y", "pred", baseline="best", **on)
    assert board.select(
        (pl.col("baseline_value") == pl.max("value").over("part", "label")).all()
    ).item()
    rows, keys = board.filter(pl.col("g") != "east", baseline="east"), ["part", "g", "label"]
    named = DF.clf.compare("y", "pred", baseline="east", adjust=False, **on)
    assert len(rows)
    assert_same(rows[OF_THE_TEST], rows[keys].join(named, keys, maintain_order="left")[OF_THE_TEST])


def test_an_ideal_within_the_range_has_no_best():
    with pytest.raises(DataError, match="no direction"):
        predictions().clf.compare(
            "y", score=["p", "q"], baseline="best", metrics="calibration_slope"
        )


def test_intersections_are_the_groups_of_a_joined_key():
    on = {"metrics": "accuracy", "adjust": True}
    found = DF.lazy().clf.compare(
        "y", "pred", across=["g", "part"], baseline={"part": True, "g": "north"}, **on
    )
    joined = pl.concat_str("g", "part")
    expected = DF.clf.compare("y", "pred", across=joined, baseline="northtrue", **on)
    assert_same(found.collect()[OF_THE_TEST], expected[OF_THE_TEST])
    assert found.collect()["baseline"][0] == {"g": "north", "part": True}
    assert found.clf.table()["baseline"][0] == "north · True"
    assert "north · True" in found.clf.plot().title.text
    for baseline, message in [("north", "named by a dict"), ({"g": "x", "part": True}, "no group")]:
        with pytest.raises(DataError, match=message):
            DF.clf.compare("y", "pred", across=["g", "part"], baseline=baseline)


HIRED = pl.DataFrame({"sex": list("ffmm"), "hired": ["yes", "no"] * 2, "k": [30, 70, 60, 40]})


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["no", "yes"])])
def test_selection_rates_need_no_truth(dtype):
    df, on = HIRED.cast({"hired": dtype}), {"pred": "hired", "positive": "yes", "count": "k"}
    assert df.clf.metrics(by="sex", **on)["selection_rate"].to_list() == close([0.3, 0.6])
    wilson = stats.binomtest(90, 200).proportion_ci(method="wilson")
    assert df.lazy().clf.intervals(**on).collect()["low", "high"].row(0) == close(tuple(wilson))
    assert df.clf.compare(across="sex", **on)["verdict"].item() == "better"
    per_class = df.clf.metrics(pred="hired", count="k", average=None)
    assert per_class["label", "support", "selection_rate"].rows() == [
        ("no", None, close(0.55)),
        ("yes", None, close(0.45)),
    ]


def test_without_a_truth_scores_are_cut_and_other_metrics_refused():
    df = predictions().drop("y")
    found = df.clf.metrics(score="p", threshold=0.7, weight="w")["selection_rate"].item()
    assert found == close(np.average(df["p"] >= 0.7, weights=df["w"]))
    with pytest.raises(DataError, match="'recall' needs the true labels"):
        df.clf.intervals(pred="pred", metrics="recall")
    with pytest.raises(DataError, match="needs a positive class"):
        HIRED.clf.metrics(pred="hired")
    with pytest.raises(DataError, match="no column 'label'"):
        df.clf.metrics("label", "pred")


def test_the_leaderboard_is_sorted_and_a_comparison_shows_both_values():
    board = DF.clf.compare(
        "y", MODELS[::-1], baseline="best", metrics=["accuracy", "f1"]
    ).clf.table()
    ranked = sorted(MODELS, key=lambda name: -(DF[name] == DF["y"]).mean())
    assert board["model"].to_list() == ranked
    assert board["accuracy verdict"][0] == "best"
    table = DF.clf.compare("y", ["third", "y"], metrics="accuracy").clf.table(2)
    chance = f"{(DF['third'] == DF['y']).mean():.2f}"
    assert table["accuracy value", "accuracy baseline", "accuracy verdict"].row(0) == (
        "1.00",
        chance,
        "better",
    )


def test_broken_rows_are_those_that_only_the_baseline_gets_right():
    df = DF.with_row_index().with_columns(pl.when(pl.col("c") > 1).then("pred"))
    found = df.clf.find_errors("y", MODELS, baseline="pred", abstain=[None], top=1000)
    for name in ("other", "third"):
        broken = df.filter(pl.col("pred") == pl.col("y"), pl.col(name) != pl.col("y"))
        assert found.filter(model=name)["index"].to_list() == broken["index"].to_list()
    assert set(found["model"]) == {"other", "third"}


def studies(loss_inside, loss_outside, n_studies=200, n=1200):
    """The new model is wrong that much more often where x is 0, and elsewhere."""
    rng, size = np.random.default_rng(0), n_studies * n
    y, x, z = rng.random(size) < 0.5, rng.integers(4, size=size), rng.integers(4, size=size)
    # Both models are weak where z is 0, which is no loss.
    errors = np.where(z == 0, 0.35, 0.15)
    old = y ^ (rng.random(size) < errors)
    new = y ^ (rng.random(size) < errors + np.where(x == 0, loss_inside, loss_outside))
    return pl.DataFrame(
        {"study": np.arange(size) // n, "y": y, "x": x, "z": z, "old": old, "new": new}
    )


@pytest.mark.parametrize(
    ("inside", "outside", "least", "most"),
    [(0, 0, 0, 0.05), (0.1, 0.1, 0, 0.05), (0, -0.12, 0, 0.05), (0.25, 0, 0.9, 1)],
    ids=["equal", "worse everywhere alike", "only gains less", "loses"],
)
def test_losing_slices(inside, outside, least, most):
    df = studies(inside, outside)
    found = df.clf.find_slices("y", ["old", "new"], features=["x", "z"], baseline="old", by="study")
    assert least <= found["study"].n_unique() / 200 <= most
    for row in found.filter(slice="x = 0")[:1].to_dicts():
        own = (
            df.filter(study=row["study"])
            .group_by(pl.col("x") > 0)
            .agg((pl.col("new", "old") == pl.col("y")).mean())
        )
        (_, new, old), (_, new_rest, old_rest) = own.sort("x").rows()
        expected = new, old, new - old, new_rest - old_rest
        assert (row["value"], row["baseline_value"], row["difference"], row["rest"]) == close(
            expected
        )
