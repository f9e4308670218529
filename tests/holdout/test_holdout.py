from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import assert_same, close, predictions

from polars_clfeval import DataError

PARTS = ["train", "validation", "test"]
DF = predictions(1500).clf.split()


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=40).filter(lambda sizes: sum(sizes) >= 30),
    st.sampled_from(
        [(0.6, 0.2, 0.2), (0.8, 0.1, 0.1), (0.5, 0.35, 0.15), (1 / 3,) * 3, (0.7, 0.3)]
    ),
)
def test_sizes_are_exact_to_one_row_overall_and_in_each_stratum(sizes, fractions):
    df = pl.DataFrame({"g": np.repeat(range(len(sizes)), sizes)}).clf.split(fractions, stratify="g")
    for rows in [df, *df.partition_by("g")]:
        for part, fraction in zip(df["split"].dtype.categories, fractions, strict=True):
            assert abs((rows["split"] == part).sum() - fraction * len(rows)) < 1


@pytest.mark.engines
def test_a_seed_fixes_the_split_for_good(call):
    df = pl.DataFrame({"x": range(50)})
    stream = np.random.PCG64(np.random.SeedSequence(7, spawn_key=[20_250_101]))
    rank = stream.random_raw(50).argsort().argsort()
    expected = np.select([rank < 30, rank < 40], PARTS[:2], "test").tolist()
    found = call(df, "split", seed=7)
    assert found["split"].to_list() == expected
    assert found["split"].dtype == pl.Enum(PARTS)
    assert found.drop("split").equals(df)


def test_a_split_is_unrelated_to_data_drawn_with_the_same_seed():
    df = pl.DataFrame({"x": np.random.default_rng(0).random(5000)}).clf.split(seed=0)
    assert df.group_by("split").mean()["x"].to_list() == pytest.approx([0.5] * 3, abs=0.04)


def test_later_steps_do_not_reach_into_a_lazy_split():
    df = predictions(300_000)
    lazy = df.lazy().clf.split(stratify="y").filter(g="east").head(1000)
    assert_same(
        lazy.collect(engine="streaming"), df.clf.split(stratify="y").filter(g="east")[:1000]
    )


@pytest.mark.parametrize("more", [{}, {"stratify": "y"}, {"stratify": "user"}, {"order_by": "p"}])
def test_a_cluster_never_straddles_parts(more, call):
    found = call(predictions(3000), "split", cluster="user", **more)
    assert found["user", "split"].n_unique() == found["user"].n_unique()
    shares = [(found["split"] == part).mean() for part in PARTS]
    assert shares == pytest.approx([0.6, 0.2, 0.2], abs=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_a_giant_cluster_leaves_no_part_empty(seed):
    df = pl.DataFrame({"user": [0] * 100 + [1, 2, 3]}).clf.split(cluster="user", seed=seed)
    assert df["split"].n_unique() == 3


@pytest.mark.parametrize("seed", range(3))
def test_three_clusters_fill_three_parts(seed):
    df = pl.DataFrame({"user": list("aaaaaabbcc"), "y": [0, 1] * 5})
    found = df.clf.split((1 / 3,) * 3, stratify="y", cluster="user", seed=seed)
    assert found["split"].n_unique() == 3


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=3, max_size=20).filter(
        lambda rows: len(dict(rows)) >= 3
    ),
    st.sampled_from([(0.6, 0.2, 0.2), (0.98, 0.01, 0.01), (0.01, 0.99)]),
    st.sampled_from([None, "user"]),
)
def test_as_many_clusters_as_parts_are_enough(rows, fractions, order_by):
    df = pl.DataFrame(rows, schema=["user", "y"], orient="row")
    on = {"order_by": order_by} if order_by else {"stratify": "y"}
    found = df.clf.split(fractions, cluster="user", **on)
    assert found["split"].n_unique() == len(fractions)
    assert found["user", "split"].n_unique() == found["user"].n_unique()


US_DAYS = ["9/1/2024", "10/1/2024", "11/1/2024", "1/1/2025"]
TIED = {"day": [1, 2, 2, 2, 3, 4]}
EARLY_POSITIVES = {"day": range(8), "y": [1, 1, 0, 0, 0, 0, 0, 0]}


@pytest.mark.parametrize(
    ("columns", "more", "message"),
    [
        ({"day": US_DAYS}, {}, "'day'.*'1/1/2025'.*date column"),
        ({"day": pl.Series(US_DAYS, dtype=pl.Categorical)}, {}, "date column"),
        ({"day": ["2024-9-1", "2024-10-1"]}, {}, "'2024-9-1'.*date column"),
        ({"day": ["2024-09-01 9:00", "2024-09-01 10:00"]}, {}, "9:00'.*date column"),
        ({"day": ["2024-09-01 11:00 AM", "2024-09-01 01:00 PM"]}, {}, "AM'.*date column"),
        ({"day": ["2024-09-01 12:30 AM", "2024-09-01 01:00 AM"]}, {}, "AM'.*date column"),
        ({"day": ["2024-Jan", "2024-Feb"]}, {}, "date column"),
        (EARLY_POSITIVES, {"stratify": "y"}, "'day'.*'train' would have 3 rows later.*`stratify`"),
        (EARLY_POSITIVES, {"stratify": "y", "cluster": "day"}, "3 rows later.*`stratify`"),
    ],
)
def test_a_split_that_leaks_the_future_is_refused(columns, more, message, call):
    with pytest.raises(DataError, match=message):
        call(pl.DataFrame(columns), "split", (0.5, 0.5), order_by="day", **more)


@pytest.mark.parametrize(
    ("columns", "more"),
    [
        ({"day": ["2024-09-30T23:00", "2024-10-01T08:00", "2025-01-01", "2025-02"]}, {}),
        ({"day": ["2024Q4", "2025Q1"]}, {}),
        ({"day": ["20240930", "20241001"]}, {}),
        ({"day": pl.Series(US_DAYS, dtype=pl.Enum(US_DAYS))}, {}),
        ({"day": [date(2024, 1, day) for day in (1, 1, 2, 2)]}, {}),
        (TIED, {"cluster": "day"}),
        (EARLY_POSITIVES, {}),
        ({"day": range(8), "y": [0, 1] * 4}, {"stratify": "y"}),
    ],
)
def test_a_sound_split_by_time_is_quiet(columns, more):
    found = pl.DataFrame(columns).clf.split((0.5, 0.5), order_by="day", **more)
    assert found["split"].is_sorted()


@given(st.lists(st.integers(0, 5), min_size=3, max_size=30).filter(lambda days: len({*days}) >= 3))
def test_a_moment_stays_whole(days):
    found = pl.DataFrame({"day": days}).clf.split(order_by="day").unique().sort("day")
    assert len(found) == len({*days})
    assert found["split"].is_sorted()
    assert found["split"].n_unique() == 3


def test_a_moment_that_is_cut_goes_where_most_of_it_lies():
    found = pl.DataFrame(TIED).clf.split((0.5, 0.5), order_by="day")
    assert found["split"].to_list() == ["train"] * 4 + ["test"] * 2


@pytest.mark.parametrize("seed", range(20))
def test_each_part_gets_a_stratum_of_many_clusters(seed):
    users = np.repeat(range(40), [8] + [2] * 4 + [10] * 35)
    found = pl.DataFrame({"user": users, "y": users < 5}).clf.split(
        stratify="y", cluster="user", seed=seed
    )
    assert found["y", "split"].n_unique() == 6
    assert found["user", "split"].n_unique() == 40


def test_a_stratum_of_too_few_clusters_for_every_part_is_quiet():
    df = pl.DataFrame({"user": range(40)}).with_columns(y=pl.col("user") < 2)
    assert df.clf.split(stratify="y", cluster="user")["split"].n_unique() == 3


def test_the_latest_rows_are_the_test_rows():
    found = predictions(100).clf.split((0.8, 0.2), order_by="p", name="part").sort("p")
    assert found["part"].to_list() == ["train"] * 80 + ["test"] * 20


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (predictions(), {"fractions": (0.6, 0.2, 0.1)}, "add up to 1"),
        (predictions(), {"fractions": (80, 10, 10)}, r"\(0, 1\)"),
        (predictions(), {"fractions": 0.8}, r"like \(0.8, 0.2\)"),
        (predictions(), {"name": "g"}, "new column"),
        (predictions(2), {}, "2 rows.*too few"),
        (predictions(), {"cluster": "y"}, "clusters.*too few"),
        (predictions().shift(), {"order_by": "p"}, "'p'.*null or NaN in 1 row"),
        (predictions().rename({"c": "clf_count"}), {}, "tally"),
    ],
)
def test_split_refusals(frame, arguments, message, call):
    with pytest.raises(DataError, match=message):
        call(frame, "split", **arguments)


def candidates(**right_of_1000):
    """Rows on which each candidate has the given training and validation accuracy."""
    return pl.DataFrame(
        [
            {"k": k, "split": part, "y": 1, "pred": pred, "n": n if pred else 1000 - n}
            for k, rights in right_of_1000.items()
            for part, n in zip(PARTS, rights, strict=False)
            for pred in (0, 1)
        ]
    )


def test_verdicts(call):
    df = candidates(a=(990, 800), b=(870, 860, 500), c=(700, 700), d=(885, 860))
    found = call(df, "diagnose_fit", "y", "pred", candidate="k", count="n", metric="accuracy")
    assert found.columns[:4] == ["k", "metric", "train", "held_out"]
    assert found["verdict"].to_list() == ["overfit", "ok", "underfit", "inconclusive"]
    assert found["best"].to_list() == [False, True, False, False]
    assert found["gap"].to_list() == close([0.19, 0.01, 0, 0.025])
    turned = call(df, "diagnose_fit", "y", "pred", candidate="k", count="n", metric="fnr")
    assert_same(turned["gap", "low", "high", "verdict"], found["gap", "low", "high", "verdict"])
    winner = call(df, "select_model", "y", "pred", candidate="k", count="n", metric="accuracy")
    assert winner["k", "train", "held_out", "test"].rows() == close([("b", 0.87, 0.86, 0.5)])


@pytest.mark.parametrize("method", ["select_model", "diagnose_fit"])
def test_never_positive_does_not_win_on_rare_positives(call, method):
    df = pl.DataFrame({"y": [1, 1, 0, 0], "never": 0, "real": [1, 0, 1, 0], "k": [30, 20, 60, 890]})
    # The test rows alone would make the classes of like size.
    test = df.with_columns(split=pl.lit("test"), k=pl.Series([900, 900, 5, 5]))
    parts = pl.concat([*(df.with_columns(split=pl.lit(part)) for part in PARTS[:2]), test])
    found = call(parts, method, "y", ["never", "real"], count="k")
    found = found.filter("best") if method == "diagnose_fit" else found
    assert found["model", "metric", "held_out"].rows() == close([("real", "f1", 60 / 140)])


@pytest.mark.parametrize(("target", "verdict"), [(None, None), (0.9, "underfit"), (0.7, "ok")])
def test_a_lone_candidate_needs_a_target(target, verdict):
    found = candidates(a=(700, 700)).clf.diagnose_fit("y", "pred", count="n", target=target)
    assert found["verdict"].item() == verdict


def test_each_segment_picks_its_winner_which_alone_needs_test_scores(call):
    east = pl.col("g") == "east"
    df = DF.with_columns(
        p=pl.when(east).then("q").otherwise("p"), q=pl.when(east).then("p").otherwise("q")
    ).with_columns(p=pl.when(~east | (pl.col("split") != "test")).then("p"))
    found = call(df, "select_model", "y", score=["p", "q"], by="g")
    assert found["model"].to_list() == ["q", "p", "p"]
    for row in found.to_dicts():
        for part, column in zip(PARTS, ["train", "held_out", "test"], strict=True):
            rows = df.filter(g=row["g"], split=part)
            assert row[column] == close(roc_auc_score(rows["y"], rows[row["model"]]))
    bounds = DF.filter(split="test").clf.intervals("y", score="p", by="g", metrics="roc_auc")
    assert_same(found["low", "high"], bounds["low", "high"])


def test_test_rows_sway_no_choice(call):
    def altered(**changes):
        is_test = pl.col("split") == "test"
        return DF.with_columns(
            **{name: pl.when(is_test).then(new).otherwise(name) for name, new in changes.items()}
        )

    on = {"pred": ["other", "pred"], "metric": "f1"}
    expected, chosen = call(DF, "diagnose_fit", "y", **on), call(DF, "select_model", "y", **on)
    for df in (
        altered(other="y", pred=1 - pl.col("y")),
        altered(y=pl.col("c")),
        altered(other=None),
    ):
        assert_same(call(df, "diagnose_fit", "y", **on), expected)
        assert_same(call(df, "select_model", "y", **on)[:, :4], chosen[:, :4])


def test_parts_may_be_spelt_loosely():
    loose = DF.with_columns(pl.col("split").cast(pl.String).str.to_titlecase() + " ")
    assert_same(loose.clf.diagnose_fit("y", "pred"), DF.clf.diagnose_fit("y", "pred"))


@pytest.mark.parametrize(
    ("frame", "method", "arguments", "message"),
    [
        (DF, "select_model", {"held_out": "test"}, "overrated"),
        (DF, "diagnose_fit", {"metric": "prevalence"}, "no direction"),
        (DF, "diagnose_fit", {"split": "g"}, "'east'.*none of"),
        (DF, "diagnose_fit", {"split": "c"}, "must name the parts"),
        (DF.filter(pl.col("split") != "validation"), "diagnose_fit", {}, "held_out="),
    ],
)
def test_fit_refusals(frame, method, arguments, message, call):
    with pytest.raises(DataError, match=message):
        call(frame, method, "y", "pred", **arguments)


def test_test_rows_do_not_reach_a_choice_through_an_expression(call):
    df = pl.DataFrame({"y": [0, 0, 1, 1] * 2, "a": [1, 2, 3, 4, 9, 9, 9, 9], "b": [1, 3, 2, 4] * 2})
    df = df.with_columns(split=pl.Series(["validation"] * 4 + ["test"] * 4))
    above_median = [(pl.col(name) > pl.col(name).median()).alias(name) for name in "ba"]
    found = call(df, "select_model", "y", above_median, weight=pl.lit(2))
    assert found["model", "held_out"].row(0) == ("a", 1)


def test_an_infinite_gap_is_overfit():
    df = DF.with_columns(p=pl.when(split="train").then("y").otherwise(1.0 - pl.col("y")))
    assert df.clf.diagnose_fit("y", score="p", metric="log_loss")["verdict"].item() == "overfit"


def test_a_segment_without_a_defined_value_has_no_winner(call):
    df = DF.filter((pl.col("g") != "north") | (pl.col("y") == 0)).with_columns(k=1)
    df = df.with_columns(pl.when(pl.col("user") > 0).then("split"))
    found = call(df, "select_model", "y", score=["p", "q"], by="g", candidate="k", missing="drop")
    assert found["model", "k"].rows() == [("p", 1), (None, None), ("p", 1)]


@pytest.mark.parametrize(
    "moments",
    [
        ["2024-09-01 12:00:00 AM", "2024-09-02 12:00:00 AM"],
        ["2024-09-01T10:00:00.25", "2024-09-01T10:00:00.5"],
        ["2024-09-01", "2024-09-01 00:12"],
    ],
)
def test_text_that_sorts_as_its_moments_do(moments):
    found = pl.DataFrame({"at": moments[::-1]}).clf.split([0.5, 0.5], order_by="at")
    assert found["split"].to_list() == ["test", "train"]
