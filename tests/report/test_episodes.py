"""Changes over time, with several faults at once."""

import numpy as np
import polars as pl
import pytest
from stories import MODELS, Fault, alarms, day, findings_of, random_faults, rows_with, tells_of

from polars_clfeval._report.time.episodes import Search
from polars_clfeval._report.time.series import Series
from polars_clfeval._stats.intervals.bounds import wilson


def rows(*faults, **more):
    return rows_with(np.random.default_rng(0), [Fault(*each) for each in faults], **more)


def changes(found):
    return (
        found.filter(kind="change").select("model", "subject", "direction", "start", "end").rows()
    )


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_a_story_is_told_whole_and_nothing_besides(seed):
    faults = random_faults(rng := np.random.default_rng(seed))
    told = findings_of(rows_with(rng, faults)).filter(kind="change").to_dicts()
    assert all(any(tells_of(each, fault) for each in told) for fault in faults)
    assert len(told) == len(faults)


def test_without_a_fault_the_all_clear_says_what_it_covers():
    found = findings_of(rows())
    assert alarms(found).is_empty()
    covered = "over 90 days, in all rows or in any of 5 segments."
    assert {
        f"The accuracy of first, second and third shows no sure change {covered}",
        f"The prevalence has not surely moved {covered}",
    } <= {*found["text"]}


def test_any_number_of_outages_are_found_to_the_day():
    days = [5, 11, 14, 22, 30, 33, 41, 50, 52, 66, 70, 79]
    found = findings_of(rows(*(("second", None, d, d, 0.4) for d in days)))
    assert changes(found) == [("second", None, -1, day(d), day(d)) for d in days]


def test_an_outage_within_a_lasting_fall_and_one_before_it():
    for start, end in [(60, 63), (40, 44)]:
        found = findings_of(rows(("first", None, 40, 89, 0.15), ("first", None, start, end, 0.4)))
        assert changes(found) == [
            ("first", None, -1, day(40), None),
            ("first", None, -1, day(start), day(end)),
        ]


def test_a_bad_start_is_an_episode():
    assert changes(findings_of(rows(("third", "B", 0, 3, 0.4)))) == [
        ("third", "line = B", -1, day(0), day(3))
    ]


def test_many_segments_that_fail_together_share_a_finding():
    [(_, subject, *dates)] = changes(
        findings_of(rows(*(("first", line, 30, 39, 0.4) for line in "BCDE")))
    )
    assert (sorted(subject.split(", ")), dates) == (
        [f"line = {x}" for x in "BCDE"],
        [-1, day(30), day(39)],
    )


@pytest.mark.parametrize("size", [0.04, 0.4])
def test_bad_weekends_are_a_pattern_and_hide_no_outage(size):
    weekends = [("first", None, d, d + 1, size) for d in range(4, 90, 7)]
    found = findings_of(rows(*weekends, ("first", None, 43, 44, 0.4))).filter(kind="change")
    assert found["start", "end"].rows() == [(day(4), None), (day(43), day(44))]
    assert "is regularly lower on Saturdays and Sundays" in found["text"][0]


def test_what_an_ended_episode_alone_causes_is_no_present_fault():
    rng, df = np.random.default_rng(0), rows()
    p = rng.beta(0.5, 0.5, len(df))
    is_noise = (pl.col("line") == "A") & pl.col("day").is_between(day(30), day(39))
    df = df.with_columns(y=rng.random(len(p)) < p, p=p)
    df = df.with_columns(p=pl.when(is_noise).then(pl.col("p").shuffle(0)).otherwise("p"))
    found = df.clf.report("y", score="p", by=["line", "day"], features="line").findings
    assert alarms(found)["kind", "subject", "start", "end"].rows() == [
        ("change", "line = A", day(30), day(39))
    ]


def test_a_lead_that_only_an_ended_outage_gave_is_not_sure():
    df = rows(("second", None, 30, 39, 0.4))
    found = df.clf.report("y", MODELS[:2], by="day", metrics="accuracy").findings
    assert found.filter(kind="winner")["direction"].item() == 0


@pytest.mark.parametrize(
    ("harm", "said"), [(0, "Performance held"), (0.3, "Meanwhile the accuracy fell")]
)
def test_an_early_shift_is_dated_and_says_whether_performance_moved(harm, said):
    df = rows(("first", None, 20, 199, harm), n_days=200).gather_every(3)
    damp = np.random.default_rng(1).normal(size=len(df))
    df = df.with_columns(damp=pl.Series(damp) + (pl.col("day") >= day(20)))
    found = df.clf.report("y", "first", by="day", features="damp", metrics="accuracy").findings
    [(start, end, text)] = found.filter(kind="drift", subject="damp")["start", "end", "text"].rows()
    assert (start, end) == (day(20), None)
    assert said in text


def test_a_column_that_differs_each_weekend_has_not_drifted():
    df = rows().with_columns(basket=pl.row_index() % 97 + 60 * (pl.col("day").dt.weekday() > 5))
    assert alarms(df.clf.report("y", "first", by="day", features="basket").findings).is_empty()


def test_without_a_truth_the_selection_rate_is_watched():
    df = rows((None, "C", 200, 364, 0.3), n_days=365).gather_every(3)
    found = df.clf.report(pred="first", by=["day", "line"]).findings.filter(kind="change")
    assert found["metric", "subject", "direction", "end"].rows() == [
        ("selection_rate", "line = C", 1, None)
    ]
    assert abs((found["start"].item() - day(200)).days) <= 2


@pytest.mark.parametrize(
    ("n_periods", "n", "share", "scatter"),
    [(4, 500, 0.8, 0), (90, 100, 0.99, 0), (90, 5, 0.8, 0), (90, 5000, 0.9, 0.01)],
)
def test_a_steady_series_seldom_has_an_episode(n_periods, n, share, scatter):
    """Also where errors are rare, and where periods vary by more than their rows explain."""
    rng, periods, n_found = np.random.default_rng(0), np.arange(n_periods), 0
    search = Search(0.01, periods // 7, periods % 7)
    for _ in range(100):
        value = rng.binomial(n, rng.normal(share, scatter, n_periods)) / n
        series = Series.from_bounds(value, *wilson(value, n, 1.96), 1.96, (0, 1))
        n_found += bool(search.episodes(series, 1)[1])
    assert series.weights == pytest.approx(n)
    assert n_found <= 2 + 3 * bool(scatter)


DAY = pl.col("number")
IS_WEEKEND = pl.col("day").dt.weekday() > 5


def erring(rate):
    """70 days of one model, whose share of errors is an expression of the day's number and line."""
    df = rows(n_days=70).select("day", "line", "y", number=(pl.col("day") - day(0)).dt.total_days())
    lot = pl.Series(np.random.default_rng(1).random(len(df)))
    return df.with_columns(p=pl.col("y") ^ (pl.lit(lot) < rate))


def found_in(df, by="day", **more):
    return df.clf.report("y", "p", by=by, **{"metrics": "accuracy"} | more).findings


def dated(found, kind="change"):
    return found.filter(kind=kind)["subject", "direction", "start", "end"].rows()


@pytest.mark.parametrize("last", [0.22, 0.3])
def test_a_relapse_after_a_gain_is_a_fall(last):
    rate = pl.when(DAY < 25).then(0.3).when(DAY < 62).then(0.1).otherwise(last)
    found = found_in(erring(rate))
    assert dated(found) == [(None, -1, day(62), None), (None, 1, day(25), day(61))]
    assert found["size"][0] == pytest.approx(last - 0.1, abs=0.02)


@pytest.mark.parametrize("days", [(60, 62), (50, 59)], ids=str)
def test_a_brief_gain_is_not_the_level_to_expect(days):
    found = found_in(erring(0.3 - 0.2 * DAY.is_between(*days)))
    assert dated(found) == [(None, 1, *map(day, days))]


def test_a_lucky_first_day_does_not_date_a_later_fall():
    value, periods = np.array([0.935] + [0.9] * 29 + [0.6] * 10), np.arange(40)
    search = Search(0.001, periods, 0 * periods)
    [fall] = search.episodes(Series(value, np.full(40, 1000), is_share=True), 1)[1]
    assert fall.periods[0] == 30


def test_a_crash_after_a_slow_gain_is_from_the_level_reached():
    found = found_in(erring(pl.when(DAY < 67).then(0.3 - 0.003 * DAY).otherwise(0.3)))
    [fall] = found.filter(kind="change", direction=-1).to_dicts()
    assert (fall["start"], fall["end"]) == (day(67), None)
    assert fall["size"] == pytest.approx(0.19, abs=0.04)


@pytest.mark.parametrize(("until", "end"), [(49, day(49)), (69, None)])
def test_a_slide_is_one_change(until, end):
    found = found_in(erring(0.1 + 0.008 * (DAY - 20).clip(0, 30) * (until >= DAY)))
    [(_, direction, start, told_end)] = dated(found)
    assert (direction, told_end) == (-1, end)
    assert day(20) <= start <= day(27)
    assert found["size"][0] == pytest.approx(0.23, abs=0.04)


@pytest.mark.parametrize(
    ("when", "dates"),
    [(DAY >= 21, (day(25), None)), (DAY < 49, (day(4), day(47)))],
    ids=["new", "over"],
)
def test_a_pattern_has_its_dates(when, dates):
    assert dated(found_in(erring(0.1 + 0.2 * (IS_WEEKEND & when)))) == [(None, -1, *dates)]


def test_a_segment_that_collapses_is_named_beside_a_small_fall_of_all():
    fall = pl.when(line="B").then(0.5).otherwise(0.05) * (DAY >= 50)
    found = found_in(erring(0.1 + fall), by=["day", "line"])
    assert dated(found) == [(None, -1, day(50), None), ("line = B", -1, day(50), None)]
    assert "mainly where line = B" in found["text"][0]


def test_a_fault_ends_with_its_segment():
    is_c = pl.col("line") == "C"
    df = erring(0.1 + 0.3 * (is_c & (DAY >= 20))).remove(is_c, DAY >= 30)
    assert dated(found_in(df, by=["day", "line"])) == [("line = C", -1, day(20), day(29))]


@pytest.mark.filterwarnings("ignore:missing='drop' leaves out")
@pytest.mark.parametrize(
    ("column", "is_lost", "expected"),
    [
        ("p", DAY >= 60, [(None, -1, day(60), None)]),
        ("y", (DAY >= 50) & (pl.col("line") == "D"), [("line = D", -1, day(50), None)]),
        ("y", pl.col("line") == "B", [("line = B", -1, None, None)]),
        ("y", DAY.is_between(10, 12), [(None, -1, day(10), day(12))]),
        # Few labels at random are no gap, although a small segment has none on many days.
        ("y", pl.row_index().hash(0) % 50 > 0, []),
    ],
    ids=["predictions", "a segment's labels", "all of a segment's", "for a while", "at random"],
)
def test_what_could_not_be_judged_is_named(column, is_lost, expected):
    df = erring(0.1).with_columns(pl.when(~is_lost).then(column))
    found = found_in(df, by=["day", "line"], missing="drop")
    assert dated(found, "missing labels") == expected


def test_a_metric_that_has_become_undefined_gets_no_all_clear():
    found = found_in(erring(0.1).with_columns(pl.col("p") & (DAY < 60)), metrics="precision")
    assert found.filter(metric="precision", start=day(60))["kind"].to_list() == ["few cases"]
    assert "all clear" not in found.filter(metric="precision")["kind"]


@pytest.mark.parametrize(("turn", "shift", "kind"), [(-1, 0, "reversed"), (1, 2, "miscalibration")])
def test_a_fault_of_the_scores_that_is_over_is_no_present_one(turn, shift, kind):
    df, is_then = erring(0), DAY.is_between(10, 49)
    marker = pl.Series(np.random.default_rng(2).normal(size=len(df))) + 2 * df["y"].cast(pl.Int8)
    odds = 2 * pl.lit(marker) - 2 + np.log(0.3 / 0.7)
    odds = pl.when(is_then).then(turn * odds + shift).otherwise(odds)
    df = df.with_columns(p=1 / (1 + (-odds).exp()))
    assert kind not in df.clf.report("y", score="p", by="day").findings["kind"]
    assert kind in df.clf.report("y", score="p").findings["kind"]


def test_a_shift_is_not_credited_with_the_end_of_an_earlier_outage():
    df = erring(0.1 + 0.3 * DAY.is_between(20, 29))
    df = df.with_columns(damp=pl.row_index() % 97 + 60 * (DAY >= 50))
    [said] = found_in(df, features="damp").filter(kind="drift", subject="damp")["text"]
    assert "Performance held" in said


def test_predictions_that_are_guesses_are_no_better_than_chance():
    df = erring(0.1).with_columns(coin=pl.row_index().hash(0) % 2 == 0)
    found = df.clf.report("y", ["p", "coin"]).findings.filter(kind="value", direction=-1)
    assert found["model"].to_list() == ["coin"]
