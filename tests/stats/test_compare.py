from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import assert_same, close, predictions

from polars_clfeval import DataError

DF = predictions(900)


def test_mcnemar_is_the_exact_binomial_test():
    df = predictions(80, classes=3)
    right, also_right = df["other"] == df["y"], df["pred"] == df["y"]
    wins, losses = (right & ~also_right).sum(), (also_right & ~right).sum()
    found = df.clf.compare("y", ["pred", "other"], metrics="accuracy").row(0, named=True)
    assert (found["model"], found["baseline"], found["ci_method"]) == ("other", "pred", "tango")
    assert found["difference"] == close((wins - losses) / 80)
    assert found["p_value"] == close(stats.binomtest(wins, wins + losses).pvalue)


def test_a_mean_metric_is_compared_by_its_paired_differences():
    gaps = ((DF["q"] - DF["y"]) ** 2 - (DF["p"] - DF["y"]) ** 2).to_numpy()
    found = DF.clf.compare("y", score=["p", "q"], metrics="brier").row(0, named=True)
    assert (found["difference"], found["se"]) == close((gaps.mean(), stats.sem(gaps)))
    assert found["verdict"] == "worse"


@pytest.mark.parametrize(("adjust", "n"), [(True, 12), ("segment", 4)])
def test_holm_over_all_rows_or_within_each_segment(adjust, n):
    df = predictions(200).with_columns(r=(pl.col("p") + pl.col("q")) / 2)
    on = {"by": "g", "metrics": ["roc_auc", "f1"], "adjust": adjust}
    found = df.clf.compare("y", score=["p", "q", "r"], **on).sort("p_value")
    for family in found.partition_by("g") if adjust == "segment" else [found]:
        steps = [min(1, p * (n - rank)) for rank, p in enumerate(family["p_value"])]
        assert family["p_adjusted"].to_list() == close([max(steps[: i + 1]) for i in range(n)])


@pytest.mark.parametrize(
    ("wins", "losses", "margin", "verdict"),
    [
        (60, 10, 0, "better"),
        (10, 60, 0, "worse"),
        (10, 60, 0.05, "inconclusive"),
        (10, 60, 0.1, "non_inferior"),
        (30, 30, 0, "inconclusive"),
        (0, 0, 0, "inconclusive"),
        (0, 0, 0.02, "non_inferior"),
    ],
)
def test_verdicts_know_the_direction(wins, losses, margin, verdict):
    counts = [wins, losses, 900 - wins - losses, 100]
    df = pl.DataFrame({"y": [1] * 4, "old": [0, 1, 1, 0], "new": [1, 0, 1, 0], "n": counts})
    names = ["accuracy", "recall", "fnr"]
    found = df.clf.compare("y", ["old", "new"], metrics=names, count="n", margin=margin)
    assert found["verdict"].to_list() == [verdict] * 3


def test_an_undefined_comparison_is_inconclusive():
    found = DF.filter(y=1).clf.compare("y", score=["p", "q"], metrics="roc_auc", margin=0.1)
    assert found["difference", "p_value", "verdict"].row(0) == (None, None, "inconclusive")


def test_groups_are_independent_samples(call):
    df = predictions(3000)
    found = call(df, "compare", "y", score="p", across="g", baseline="north", metrics="roc_auc")
    east, north, _ = df.clf.intervals("y", score="p", by="g", metrics="roc_auc").to_dicts()
    assert found["g", "baseline"].rows() == [("east", "north"), ("west", "north")]
    gap, se = east["value"] - north["value"], np.hypot(east["se"], north["se"])
    expected = (east["n"], gap, se, 2 * stats.norm.sf(abs(gap) / se))
    assert found["n", "difference", "se", "p_value"].row(0) == close(expected)


def test_shares_across_groups_follow_newcombe_and_the_chi_square_test():
    df = pl.DataFrame({"y": [1] * 4, "pred": [1, 0] * 2, "g": list("aabb"), "n": [48, 32, 56, 14]})
    found = df.clf.compare("y", "pred", across="g", count="n", metrics="recall").row(0, named=True)
    a, b = (stats.binomtest(*s).proportion_ci(method="wilson") for s in [(48, 80), (56, 70)])
    expected = 0.2 - np.hypot(0.8 - b.low, a.high - 0.6), 0.2 + np.hypot(b.high - 0.8, 0.6 - a.low)
    assert (found["low"], found["high"]) == close(expected)
    table = [[48, 32], [56, 14]]
    assert found["p_value"] == close(stats.chi2_contingency(table, correction=False).pvalue)


@pytest.mark.parametrize("more", [{}, {"bootstrap": 100}])
def test_groups_that_share_clusters_are_paired_by_them(more):
    wide = DF.with_row_index()
    long = wide.unpivot(["p", "q"], index=["index", "y"], value_name="score")
    on = {"metrics": "roc_auc", "cluster": "index", **more}
    across = long.clf.compare("y", score="score", across="variable", **on)
    paired = wide.clf.compare("y", score=["p", "q"], **on)
    assert_same(across["difference", "se", "p_value"], paired["difference", "se", "p_value"])


def test_a_segment_without_the_baseline_group_gets_nulls(call):
    df = DF.filter((pl.col("c") > 1) | (pl.col("g") != "east"))
    found = call(df, "compare", "y", ["pred", "other"], across="g", by="c", metrics="f1")
    assert found.columns[:4] == ["c", "model", "g", "baseline"]
    assert found["g"].to_list() == ["north", "west"] * 6
    assert found["difference"].is_null().to_list() == [True] * 4 + [False] * 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"score": "p"}, "two or more models"),
        ({"score": ["p", "q"], "baseline": "P"}, "Did you mean 'p'"),
        ({"score": "p", "across": "g", "baseline": "East"}, "Did you mean 'east'"),
        ({"score": ["p", "q"], "metrics": pl.col("fp")}, "no direction.*greater_is_better"),
        ({"score": ["p", "q"], "margin": -1}, "margin"),
        ({"score": ["p", "q"], "baseline": ["p"]}, "needs their groups in `across=`"),
        ({"score": "p", "across": "g", "baseline": []}, "is empty"),
        ({"score": "p", "across": "g", "baseline": ["x", "y"]}, "has 'x', which is no group"),
        ({"score": "p", "across": "c", "baseline": pl.col("c") > 3}, "no row.*from 1 to 3"),
        ({"score": "p", "across": "g", "baseline": pl.col("c")}, "gives Int64"),
        ({"score": "p", "across": "g", "baseline": DF}, "pl.concat"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(DataError, match=message):
        DF.clf.compare("y", **arguments)


def test_the_null_group_is_not_the_default_baseline():
    df = DF.with_columns(pl.col("g").replace("west", None))
    found = df.clf.compare("y", "pred", across="g", metrics="f1")
    assert found["g", "baseline"].rows() == [("north", "east"), (None, "east")]


@pytest.mark.parametrize("more", [{}, {"weight": "w", "cluster": "user"}, {"count": "c"}])
@pytest.mark.parametrize(
    ("baseline", "is_chosen"),
    [
        (["east", "west"], pl.col("g") != "north"),
        (pl.when(pl.col("q") < 0.6).then(pl.col("q") < 0.4), pl.col("q") < 0.4),
    ],
)
def test_a_pooled_baseline_is_a_group_of_those_rows(call, baseline, is_chosen, more):
    on = {"across": "g", "by": pl.col("user").alias("odd") % 2, "metrics": ["f1", "recall"], **more}
    on |= {"adjust": True}
    found = call(DF, "compare", "y", ["pred", "other"], baseline=baseline, **on)
    merged = DF.with_columns(g=pl.when(is_chosen).then(pl.lit("pool")).otherwise("g"))
    expected = merged.clf.compare("y", ["pred", "other"], baseline="pool", **on)
    assert_same(found, expected.with_columns(baseline=pl.lit(None, pl.String)))


def baseline_of(groups, baseline=None):
    df = pl.DataFrame({"g": groups}).with_columns(y=1, pred=1)
    return df.clf.compare("y", "pred", across="g", baseline=baseline, metrics="f1")


DAYS = pl.Series([date(2024, 2, 26), date(2024, 3, 1), None])
IN_TOKYO = DAYS.cast(pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo")


@pytest.mark.parametrize("groups", [DAYS, DAYS.cast(pl.Datetime("ms")), IN_TOKYO])
def test_a_day_is_named_in_any_form(groups):
    day = date(2024, 3, 1)
    for name in (day, datetime(2024, 3, 1), np.datetime64(day, "ns"), "2024-03-01", "2024-03"):
        assert baseline_of(groups, name)["baseline"].to_list() == [groups[1]] * 2
    with pytest.raises(DataError, match=r"'2024-02-28'.*last one before it is '2024-02-26"):
        baseline_of(groups, date(2024, 2, 28))


def test_time_zones_are_converted_and_never_guessed():
    assert baseline_of(IN_TOKYO, "2024-02-29T15:00Z")["baseline"][0] == IN_TOKYO[1]
    for groups, message in ((IN_TOKYO, "no group"), (DAYS, "has a time zone and 'g' has none")):
        with pytest.raises(DataError, match=message):
            baseline_of(groups, datetime(2024, 3, 1, tzinfo=UTC))
    hours = pl.Series([datetime(2024, 10, 27, hour, tzinfo=UTC) for hour in (0, 1)])
    hours = hours.dt.convert_time_zone("Europe/Paris")
    assert baseline_of(hours, "2024-10-27 02:00+01:00")["g"].equals(hours[:1])
    with pytest.raises(DataError, match="came twice"):
        baseline_of(hours, datetime(2024, 10, 27, 2))


def test_a_list_may_name_the_null_group_and_no_absent_one():
    assert baseline_of(["a", "None", None], [None, "a"])["g"].to_list() == ["None"]
    assert baseline_of(pl.Series([0.1, 0.2], dtype=pl.Float32), 0.2)["g"][0] == close(0.1, 1e-6)
    with pytest.raises(DataError, match=r"has 2, which is no group.*an expression"):
        baseline_of([1, 3, 4], range(1, 4))
    assert baseline_of([1, 3, 4], pl.col("g") < 4)["g"].to_list() == [4]
    with pytest.raises(DataError, match="takes in every row"):
        baseline_of([1, 2], [1, 2])
