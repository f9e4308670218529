"""`drift` against NumPy's histograms and SciPy's tests."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.io.plugins import register_io_source
from scipy import stats
from support import AWKWARD_NAME, assert_same, close, repeated

from polars_clfeval import DataError, DataWarning, tally

MEASURES = ["psi", "distance", "p_value"]


def weeks(n=1800, seed=0):
    """Three weeks, over which `x` rises and `os` moves to "web"."""
    rng = np.random.default_rng(seed)
    week = rng.integers(3, size=n)
    is_web = rng.random(n) < 0.2 + 0.15 * week
    return pl.DataFrame(
        {
            "week": week,
            "x": rng.normal(0.4 * week),
            "os": np.where(is_web, "web", rng.choice(["ios", "android"], n)),
            "still": rng.normal(size=n),
            "g": rng.choice(["east", "west"], n),
            "c": rng.integers(1, 4, n),
        }
    )


DF = weeks()


def two_weeks(before, after, dtype=None):
    values = pl.Series([*before, *after], dtype=dtype)
    return pl.DataFrame({"week": [0] * len(before) + [1] * len(after), "x": values})


def psi(before, after):
    a, b = (np.where(np.equal(side, 0), 0.5, side) / np.sum(side) for side in (before, after))
    return np.sum((a - b) * np.log(a / b))


def of_numbers(before, after, bins=10):
    edges = [-np.inf, *np.quantile(before, np.arange(1, bins) / bins), np.inf]
    # NumPy's bins hold their lower end and ours their upper one, so both are mirrored.
    counts = [np.histogram(-side, -np.array(edges[::-1]))[0] for side in (before, after)]
    distance = stats.ks_2samp(before, after).statistic
    size = len(before) * len(after) / (len(before) + len(after))
    return psi(*counts), distance, stats.kstwobign.sf(distance * np.sqrt(size))


def of_values(before, after):
    counts = np.array([[np.sum(side == v) for v in np.unique(before)] for side in (before, after)])
    shares = counts / counts.sum(axis=1, keepdims=True)
    p_value = stats.chi2_contingency(counts, correction=False).pvalue
    return psi(*counts), np.abs(shares[0] - shares[1]).sum() / 2, p_value


@pytest.mark.engines
def test_numbers_and_values(call):
    found = call(DF, "drift", ["x", "os", "still"], across="week")
    assert found["week", "baseline", "column", "n"].rows() == [
        (week, 0, name, (DF["week"] == week).sum())
        for week in (1, 2)
        for name in ("x", "os", "still")
    ]
    for row in found.iter_rows(named=True):
        sides = (DF.filter(week=week)[row["column"]].to_numpy() for week in (0, row["week"]))
        expected = of_values(*sides) if row["column"] == "os" else of_numbers(*sides)
        assert tuple(row[name] for name in MEASURES) == close(expected)
    p = found["p_value"].to_numpy()
    holm = [min(1, max(q * (p >= q).sum() for q in p[p <= own])) for own in p]
    assert found["p_adjusted"].to_list() == close(holm)


@pytest.mark.parametrize("bins", [2, 7, 50])
def test_bins(bins):
    expected = of_numbers(*(DF.filter(week=week)["x"].to_numpy() for week in (0, 2)), bins)
    assert DF.clf.drift("x", across="week", bins=bins)["psi"][1] == close(expected[0])


@pytest.mark.parametrize(
    ("web", "copies", "verdict"),
    [
        (50, 10, "stable"),
        (65, 10, "stable"),  # A PSI of 0.093, though surely no chance.
        (66, 10, "moderate"),
        (73, 10, "moderate"),  # 0.229
        (74, 10, "shifted"),  # 0.251
        (80, 0.1, "inconclusive"),  # 0.416, among ten rows a week.
    ],
)
def test_a_verdict_needs_size_and_evidence(web, copies, verdict):
    counts = [round(copies * each) for each in (50, 50, 100 - web, web)]
    df = two_weeks(["ios", "web"], ["ios", "web"]).with_columns(c=pl.Series(counts))
    assert df.clf.drift("x", across="week", count="c")["verdict"].item() == verdict


NUMBERS = st.lists(
    st.integers(-40, 40) | st.sampled_from([-np.inf, np.inf]), min_size=1, max_size=200
)


@given(NUMBERS, NUMBERS, st.randoms())
@pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")
def test_the_distance_with_ties_and_counts(before, after, random):
    df = two_weeks(before, after, pl.Float64)
    df = df.with_columns(c=pl.Series([random.randint(1, 5) for _ in range(len(df))]))
    rows = repeated(df)
    found = df.clf.drift("x", across="week", count="c")
    assert_same(found, rows.clf.drift("x", across="week"))
    sides = (rows.filter(week=week)["x"].clip(-99, 99) for week in (0, 1))
    assert found["distance"].item() == close(stats.ks_2samp(*sides, method="asymp").statistic)


def test_bins_are_open_at_both_ends_and_an_empty_one_counts_half_a_row():
    found = two_weeks([1, 2, 3, 4], [-9, -9, -9, 99]).clf.drift("x", across="week", bins=4)
    assert found["psi"].item() == close(psi([1, 1, 1, 1], [3, 0, 0, 1]))
    found = two_weeks("aabb", "aaaaac").clf.drift("x", across="week")
    assert found["psi", "distance"].row(0) == close((psi([2, 2, 0], [5, 0, 1]), 0.5))


@pytest.mark.parametrize("later", [-1, 1])
def test_a_constant_baseline_shows_a_move_either_way(later):
    df = two_weeks([0] * 100, [0] * 50 + [later] * 50)
    found = df.clf.drift("x", across="week")["psi", "distance", "verdict"].row(0)
    assert found == close((psi([100, 0], [50, 50]), 0.5, "shifted"))


@pytest.mark.parametrize("value", [3.5, "a", True, None])
def test_a_constant_column_is_stable(call, value):
    found = call(two_weeks([value] * 30, [value] * 40), "drift", "x", across="week")
    assert found["psi", "p_value", "verdict"].row(0) == (0, 1, "stable")


@pytest.mark.parametrize("gap", [None, np.nan])
def test_nulls_are_a_bin_and_have_a_test(gap):
    known = [1.0, 2.0] * 50
    found = two_weeks(known + [gap] * 10, known + [gap] * 60).clf.drift("x", across="week")
    p_value = stats.chi2_contingency([[100, 10], [100, 60]], correction=False).pvalue
    expected = psi([50, 50, 10], [50, 50, 60]), 0.0, 2 * p_value
    assert found[MEASURES].row(0) == close(expected)
    emptied = two_weeks(known, [gap] * 100).clf.drift("x", across="week")
    assert emptied["distance", "verdict"].row(0) == (None, "shifted")


def test_rare_values_raise_no_false_alarms():
    rng = np.random.default_rng(0)
    runs, n = 300, 220
    x = pl.Series(rng.zipf(1.5, runs * n) % 100).cast(pl.String)
    row = np.arange(runs * n)
    df = pl.DataFrame({"run": row // n, "week": row % n < 20, "x": x})
    assert 0.005 < (df.clf.drift("x", across="week", by="run")["p_value"] < 0.05).mean() < 0.07


STEPS = pl.col("x").mul(20).round().cast(pl.Int64) + 100


@pytest.mark.parametrize(
    "column",
    [
        *(STEPS.cast(dtype) for dtype in (pl.UInt8, pl.Float32, pl.Int128, pl.Decimal(10, 2))),
        *(STEPS.cast(dtype) for dtype in (pl.Date, pl.Duration("ms"), pl.Time)),
        STEPS.cast(pl.Datetime("ns", "Asia/Tokyo")),
        STEPS + 2**62,
        STEPS.cast(pl.UInt64) + pl.lit(2**63, pl.UInt64),
    ],
    ids=str,
)
def test_dtypes_of_numbers(column):
    assert_same(DF.clf.drift(column, across="week"), DF.clf.drift(STEPS, across="week"))


@pytest.mark.parametrize(
    "dtype", [pl.Categorical, pl.Enum(["web", "tv", "ios", "android"]), pl.Binary]
)
def test_dtypes_of_values(call, dtype):
    found = call(DF, "drift", pl.col("os").cast(dtype), across="week")
    assert_same(found, DF.clf.drift("os", across="week"))


def test_segments_have_their_own_baseline_and_family(call):
    df = DF.filter((pl.col("g") == "east") | (pl.col("week") != 1))
    each = [
        part.clf.drift(["os", "x"], across="week").select(pl.lit(g).alias("g"), pl.all())
        for (g,), part in sorted(df.partition_by("g", as_dict=True).items())
    ]
    assert_same(call(df, "drift", ["os", "x"], across="week", by="g"), pl.concat(each))


def test_a_segment_without_baseline_rows_is_null():
    df = DF.filter((pl.col("g") == "east") | (pl.col("week") > 0))
    found = df.clf.drift(["x", "os"], across="week", by="g")
    assert found["verdict"].is_null().to_list() == [False] * 4 + [True] * 4
    assert found.filter(g="west")[MEASURES].null_count().row(0) == (4, 4, 4)


@pytest.mark.parametrize("baseline", [[0, 1], range(2), pl.col("week") < 2])
def test_a_pooled_baseline(call, baseline):
    found = call(DF, "drift", ["x", "os"], across="week", baseline=baseline)
    merged = DF.with_columns(pl.col("week").replace(1, 0)).clf.drift(["x", "os"], across="week")
    assert_same(
        found, merged.with_columns(baseline=pl.lit(None, pl.Int64), pooled_from=pl.lit("0, 1"))
    )


def test_weeks_in_a_time_zone(call):
    zone = ZoneInfo("Europe/Berlin")
    mondays = [datetime(2024, 3, 18, tzinfo=zone) + timedelta(weeks=i) for i in range(3)]
    df = DF.with_columns(at=pl.Series(mondays).gather(DF["week"]) + timedelta(hours=30))
    expected = DF.clf.drift(["x", "os"], across="week", baseline=2)
    for baseline in (mondays[2], date(2024, 4, 1), "2024-04-01"):
        week = pl.col("at").dt.truncate("1w")
        found = call(df, "drift", ["x", "os"], across=week, baseline=baseline)
        assert found["at", "baseline"].rows()[::2] == [(day, mondays[2]) for day in mondays[:2]]
        assert_same(found[:, 2:], expected[:, 2:])


def test_a_tally_gives_what_its_rows_do(call):
    rows = DF.select("week", "os", pl.col("x").round(1), y=pl.col("c") > 1)
    counted = tally(rows, "y", score="x", by=["week", "os"])
    assert len(counted) < len(rows) / 2
    assert_same(
        call(counted, "drift", cs.all(), across="week").sort("week", "column"),
        rows.clf.drift(cs.all(), across="week").sort("week", "column"),
    )


def test_weights_move_the_shares_and_their_unit_is_of_no_account(call):
    found = call(DF, "drift", ["x", "os"], across="week", weight="c")
    as_rows = repeated(DF).clf.drift(["x", "os"], across="week")
    assert_same(found["psi", "distance"], as_rows["psi", "distance"])
    assert (found["p_value"] > as_rows["p_value"]).all()
    assert_same(found, DF.clf.drift(["x", "os"], across="week", weight=pl.col("c") * 1e-200))
    equal = DF.with_columns(w=0.3).clf.drift(["x", "os"], across="week", weight="w")
    assert_same(equal, DF.clf.drift(["x", "os"], across="week"))


def test_copies_in_a_cluster_are_no_more_evidence(call):
    once = DF.filter(pl.col("week") < 2).with_row_index("user")
    found = call(pl.concat([once] * 8), "drift", ["x", "os"], across="week", cluster="user")
    deviates, expected = (
        stats.norm.isf(each["p_value"])
        for each in (found, once.clf.drift(["x", "os"], across="week"))
    )
    assert deviates == pytest.approx(expected, rel=0.1)


def test_missing_weights(call):
    df = DF.with_columns(w=pl.when(pl.col("still") < 1).then("c"))
    with pytest.raises(DataError, match="'w'"):
        call(df, "drift", "os", across="week", weight="w")
    found = call(df, "drift", ["x", "os"], across="week", weight="w", missing="drop")
    assert found["n_dropped"][0] == df.filter(week=1)["w"].null_count()
    expected = df.drop_nulls().clf.drift(["x", "os"], across="week", weight="w")
    assert_same(found.drop("n_dropped"), expected)


def test_a_lazy_frame_is_read_late_and_each_column_once():
    scans = []

    def source(columns, predicate, n_rows, batch_size):
        scans.append(columns or DF.columns)
        yield DF.select(scans[-1])

    result = register_io_source(source, schema=DF.schema).clf.drift(
        ["x", "os", "still"], across="week"
    )
    assert result.collect_schema()["baseline"] == pl.Int64
    assert not scans
    assert "AGGREGATE" in result.explain()
    assert_same(result.collect(), DF.clf.drift(["x", "os", "still"], across="week"))
    needed = ["x", "os", "still"]
    assert sorted(name for scan in scans for name in scan if name != "week") == sorted(needed)


def test_names_that_polars_would_read_as_patterns(call):
    names = {"x": "^x.*$", "os": AWKWARD_NAME, "week": "*"}
    df = pl.DataFrame([DF[old].alias(new) for old, new in names.items()])
    found = call(df, "drift", df.columns[:2], across="*")
    assert found["column"].to_list() == df.columns[:2] * 2
    assert found["psi"].to_list() == close(
        DF.clf.drift(["x", "os"], across="week")["psi"].to_list()
    )


def test_ids_warn_and_leave_the_other_columns_alone(call):
    df = DF.with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    with pytest.warns(DataWarning, match="'id'.* 1,800 distinct values in 1,800 rows, like an id"):
        found = call(df, "drift", ["id", "x"], across="week")
    assert found.filter(column="id")["psi", "verdict"].rows() == [(None, None)] * 2
    assert_same(found.filter(column="x"), DF.clf.drift("x", across="week"))


def test_timestamps_are_no_periods(call):
    df = DF.with_columns(at=pl.int_range(pl.len()).cast(pl.Datetime))
    with pytest.raises(DataError, match=r"1,800 distinct values in 1,800 rows.*dt\.truncate"):
        call(df, "drift", ["x", "os"], across="at")


def test_one_period_alone_is_refused_and_no_rows_give_none(call):
    with pytest.raises(DataError, match="one group alone, 1, so there is nothing to compare"):
        call(DF.filter(week=1), "drift", ["x", "os"], across="week")
    found = call(DF.clear(), "drift", ["x", "os"], across="week")
    assert (found.schema, len(found)) == (DF.clf.drift(["x", "os"], across="week").schema, 0)


@pytest.mark.parametrize(
    "periods",
    [["before", "after"], ["Jan", "Feb"], ["Q4 2023", "Q1 2024"], ["2024-9", "2024-10"],
     ["2024 Jan", "2024 Feb"]],
)  # fmt: skip
def test_periods_of_text_need_a_baseline_or_an_order(periods):
    df = pl.DataFrame({"period": periods * 3, "x": range(6)})
    with pytest.raises(DataError, match="`baseline`"):
        df.clf.drift("x", across="period")
    assert df.clf.drift("x", across="period", baseline=periods[0])["period"][0] == periods[1]
    assert df.clf.drift("x", across=pl.col("period").cast(pl.Enum(periods)))[0, 0] == periods[1]


@pytest.mark.parametrize("periods", [["2024-09", "2024-10"], ["2024-W52", "2025-W01"]])
def test_text_that_starts_with_the_year_is_in_order(periods):
    df = pl.DataFrame({"period": periods * 3, "x": range(6)})
    assert df.clf.drift("x", across="period")["baseline"][0] == periods[0]


@pytest.mark.parametrize(
    ("odd", "before", "after", "verdict"),
    [
        *((odd, 0.01, 0.04, "moderate") for odd in (None, 50.0)),
        (None, 0.02, 0.008, "moderate"),
        (999.0, 0, 0.01, "moderate"),
        (-1.0, 0, 0.01, "moderate"),
        (50.0, 0.02, 0.03, "stable"),
        (None, 0.001, 0.004, "stable"),
    ],
)
def test_a_share_that_doubles_or_halves(odd, before, after, verdict, call):
    def week(share):
        n = round(share * 20_000)
        return [odd] * n + np.linspace(18, 80.1, 20_000 - n).tolist()

    df = two_weeks(week(before), week(after))
    columns = ["x", (pl.col("x") // 10).cast(pl.String).alias("text")]
    found = call(df, "drift", columns[: 1 + (odd != 50)], across="week")
    assert (found["psi"] < 0.1).all()
    assert set(found["verdict"]) == {verdict}


@pytest.mark.parametrize("n", [200, 5000])
def test_steady_columns_get_no_flag(n):
    rng, size = np.random.default_rng(0), 100 * n
    columns = {"flag": rng.random(size) < 0.01, "visits": rng.poisson(3, size)}
    columns |= {"spent": rng.lognormal(size=size), "shop": rng.zipf(2, size).astype(str)}
    df = pl.DataFrame(columns).with_columns(
        pl.when(pl.Series(rng.random(size) > 0.01)).then("spent")
    )
    found = df.clf.drift([*columns], across=pl.row_index() // n)
    assert {*found["verdict"]} <= {"stable", "inconclusive" if n == 200 else "stable"}


def test_the_rows_of_one_cluster_do_not_double_a_share():
    users = [*range(5000), *range(5000, 9900), *[9999] * 100]
    df = two_weeks(["a"] * 5000, ["a"] * 4900 + ["b"] * 100).with_columns(user=pl.Series(users))
    verdicts = (df.clf.drift("x", across="week", cluster=c)["verdict"][0] for c in (None, "user"))
    assert next(verdicts) == "moderate" != next(verdicts)


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (7, "is 7, which is no group of 'week'. 'week' runs from 0 to 2"),
        ([7, 8], "has 7, which is no group"),
        (pl.col("week") > 7, "holds in no row"),
    ],
)
def test_a_baseline_that_matches_no_row(call, baseline, message):
    with pytest.raises(DataError, match=message):
        call(DF, "drift", ["x", "os"], across="week", baseline=baseline)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": []}, "`columns` is empty"),
        ({"columns": "oss"}, "Did you mean 'os'"),
        ({"columns": pl.struct("x", "still")}, "struct.unnest"),
        ({"columns": ["x", pl.col("x") + 1]}, "Two of `columns` are named 'x'"),
        ({"bins": 1}, "`bins` must be a whole number of at least 2"),
        ({"by": "week"}, "two columns named 'week'"),
        ({"baseline": DF}, "stack them"),
        ({"baseline": pl.col("week")}, "must be true in the reference's rows"),
    ],
)
def test_bad_arguments_raise_at_the_call(arguments, message):
    with pytest.raises(DataError, match=message):
        DF.lazy().clf.drift(**{"columns": "x", "across": "week"} | arguments)


def test_few_equal_clusters_are_tested_as_their_means_would_be():
    before, after = [0.35, 0.5, 0.55], [0.45, 0.6, 0.66]
    is_ios = [np.arange(200) < 200 * share for share in before + after]
    df = pl.DataFrame({"ios": np.concatenate(is_ios), "user": np.repeat(range(6), 200)})
    found = df.clf.drift("ios", across=pl.col("user").alias("week") // 3, cluster="user")
    statistic = stats.ttest_ind(before, after, equal_var=False).statistic
    assert found["p_value"].item() == pytest.approx(2 * stats.t.cdf(statistic, df=2), rel=0.05)
