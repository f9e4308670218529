import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from support import assert_same, close

from polars_clfeval import DataError, tally
from polars_clfeval._stats.slices.conditions import Feature

FEATURES = ["os", "age", "plan", "noise"]


def customers(n=12_000, seed=0, broken=None):
    """A good model, but for the rows that `broken` marks, where it guesses."""
    rng = np.random.default_rng(seed)
    df = pl.DataFrame(
        {
            "y": rng.random(n) < 0.3,
            "os": rng.choice(["android", "ios", "web"], n),
            "age": rng.uniform(0, 100, n),
            "plan": pl.Series(rng.integers(4, size=n)).replace(3, None),
            "noise": rng.normal(size=n),
            "luck": rng.normal(size=n),
            "user": rng.integers(n // 4, size=n),
        }
    )
    skill = 2.0 if broken is None else pl.when(broken).then(0.0).otherwise(2.0)
    return df.with_columns(p=1 / (1 + (-pl.col("luck") - skill * (pl.col("y") - 0.5)).exp()))


@pytest.mark.parametrize("name", ["roc_auc", "accuracy", "log_loss", "average_precision", "ks"])
def test_a_slice_planted_in_two_features_comes_first(name):
    df = customers(broken=(pl.col("os") == "ios") & (pl.col("age") >= 80))
    found = df.clf.find_slices("y", score="p", features=FEATURES, metric=name)
    assert found.row(0, named=True).items() >= {"os": "= ios", "age": ">= 80", "plan": None}.items()
    assert found["slice"][0] == "os = ios and age >= 80"
    assert set(found["slice"][1:]) <= {"os = ios", "age >= 80"}


def test_the_numbers_are_those_of_the_slice_and_the_rest(call):
    inside = pl.col("plan").is_null()
    df = customers(broken=inside)
    found = call(df, "find_slices", "y", score="p", features=FEATURES, max_depth=3)
    [row] = found.to_dicts()
    value, rest = (roc_auc_score(*df.filter(rows)["y", "p"]) for rows in (inside, ~inside))
    assert (row["slice"], row["n"]) == ("plan is null", df["plan"].null_count())
    assert (row["value"], row["rest"], row["difference"]) == close((value, rest, value - rest))
    assert row["low"] < row["difference"] < row["high"] < 0


@pytest.mark.parametrize("more", [{}, {"metric": "f1"}, {"cluster": "user", "weight": "age"}])
def test_noise_yields_nothing(more):
    runs = [customers(3000, seed) for seed in range(15)]
    found = [df.clf.find_slices("y", score="p", features=FEATURES, **more) for df in runs]
    assert sum(not each.is_empty() for each in found) <= 2


def test_a_slice_without_positives_is_not_a_failure_of_f1():
    df = customers().filter(~pl.col("y") | (pl.col("os") != "web"))
    assert df.clf.find_slices("y", score="p", features="os", metric="f1").is_empty()
    assert df.clf.metrics("y", score="p", by="os", metrics="f1")["f1"][2] == 0


def test_segments_models_and_min_size():
    df = customers(broken=(pl.col("os") == "ios") & (pl.col("plan") == 1))
    df = df.with_columns(good=customers()["p"])
    on = {"score": ["good", "p"], "features": ["plan", "noise"], "by": "os"}
    found = df.clf.find_slices("y", **on)
    assert found["os", "model", "slice"].rows() == [("ios", "p", "plan = 1")]
    assert df.clf.find_slices("y", min_size=found["n"].item() + 1, **on).is_empty()


def test_a_feature_that_repeats_another_adds_no_deeper_slice():
    df = customers(broken=pl.col("os") == "web").with_columns(twin=pl.col("os") == "web")
    found = df.clf.find_slices("y", score="p", features=["os", "twin"])
    assert found["slice"].to_list() == ["os = web", "twin = True"]


@pytest.mark.parametrize(
    "feature",
    [
        pl.col("age").cast(pl.Int64),
        pl.col("age").cast(pl.Float32),
        pl.col("age").cast(pl.Int32).cast(pl.Date),
        pl.when(pl.col("age") > 90).then("age").otherwise(0),
        pl.when(pl.col("age") > 90).then(float("inf")).otherwise("age"),
        pl.when(pl.col("age") > 90).then(float("nan")).otherwise("age"),
    ],
    ids=["integer", "float32", "date", "mostly zero", "infinite", "nan"],
)
def test_awkward_features_are_cut(feature):
    df = customers(broken=pl.col("age") > 90)
    found = df.clf.find_slices("y", score="p", features=feature.alias("x"))
    assert found["slice"][0].startswith(("x >= ", "x in ", "x is null"))


def test_a_capped_value_is_a_slice():
    rng = np.random.default_rng(0)
    limit, y = np.minimum(rng.uniform(0, 700, 20_000), 100), rng.random(20_000) < 0.5
    pred = y ^ (rng.random(20_000) < np.where(limit == 100, 0.3, 0.1))
    found = pl.DataFrame({"limit": limit, "y": y, "p": pred}).clf.find_slices(
        "y", "p", features="limit"
    )
    assert found["slice", "n"].rows() == [("limit = 100", (limit == 100).sum())]


@pytest.mark.parametrize("share", [25, 50, 90])
@pytest.mark.parametrize(
    ("value", "dtype", "text"),
    [
        (0, pl.Int64, "0"),
        (40.1, pl.Float32, "40.1"),
        (100, pl.Float64, "100"),
        (float("inf"), pl.Float64, "inf"),
        (31, pl.Date, "1970-02-01"),
        (2**63 - 1, pl.Int64, "9223372036854775807"),
    ],
)
def test_a_common_value_is_a_slice_wherever_it_lies(value, dtype, text, share):
    is_common = pl.col("age") < share
    other = (pl.col("user") % 100).cast(type(value))
    df = customers(broken=is_common).with_columns(
        x=pl.when(is_common).then(value).otherwise(other).cast(dtype)
    )
    n = (df["x"] == pl.Series([value]).cast(dtype)).sum()
    for frame in (df, tally(df, "y", score="p", by="x", digits=2)):
        found = frame.clf.find_slices("y", score="p", features="x")
        assert found["slice", "n"].row(0) == (f"x = {text}", n)


def test_the_ranges_beside_common_values_hold_the_rows_that_they_name():
    x = np.r_[np.arange(1000) % 100, [30] * 700, [99] * 700]
    feature = Feature.from_column("x", pl.Series(x), None)
    assert feature.conditions == ["< 30", "= 30", "in (30, 50)", "in [50, 99)", "= 99"]
    expected = np.select([x < 30, x == 30, x < 50, x < 99], range(4), 4)
    assert feature.codes.tolist() == expected.tolist()


@pytest.mark.parametrize("more", [{}, {"metric": "f1", "cluster": "user"}, {"metric": "ks"}])
def test_a_segment_has_the_slices_that_it_has_alone(more):
    df = customers(broken=(pl.col("plan") == 1) | (pl.col("os") == "web") & (pl.col("age") > 50))
    df = df.with_columns(old=pl.col("age") > 50, os=pl.when(pl.int_range(pl.len()) > 5).then("os"))
    on = {"score": "p", "features": ["plan", "old"], "top": 2, **more}
    found = df.clf.find_slices("y", by="os", **on)
    assert found["os"].unique(maintain_order=True).to_list() == ["android", "ios", "web"]
    for (name,), rows in found.group_by("os"):
        assert_same(rows.drop("os"), df.filter(os=name).clf.find_slices("y", **on))


def test_a_tally_gives_the_same_slices():
    df = customers(broken=pl.col("age") < 20).with_columns(pl.col("p").round(1), pl.col("age") // 2)
    on = {"score": "p", "features": ["os", "age"]}
    counted = tally(df, "y", score="p", by=["os", "age"])
    assert_same(counted.clf.find_slices("y", **on), df.clf.find_slices("y", **on))


def test_an_oversize_search_names_the_feature():
    df = customers(60_000).with_columns(id=pl.int_range(60_000).cast(pl.String))
    with pytest.raises(DataError, match="'id' has 60,000 values"):
        df.clf.find_slices("y", score="p", features=["os", "id"])


def test_an_infinite_metric_is_refused_and_not_taken_for_health():
    df = customers(1000).with_columns(pl.col("p").round())
    with pytest.raises(DataError, match=r"infinite.*Clip"):
        df.clf.find_slices("y", score="p", features="os", metric="log_loss")
