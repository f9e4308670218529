"""Time axes, and the charts of `drift`, `explain_change` and `estimate`."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from charting import DF, result_of, scene
from sklearn.metrics import roc_auc_score

from polars_clfeval import DataError

WEEKS = DF["week"].unique().sort().to_list()


def aucs(df, score="p"):
    weeks = df.sort("week").partition_by("week")
    return [roc_auc_score(rows["y"], rows[score]) for rows in weeks]


def heights(drawn, line):
    return drawn.reader("y")([point["y"] for point in line])


def test_periods_are_a_line_and_a_band_per_model_whatever_their_order():
    result = DF.clf.intervals("y", score=["p", "q"], by="week", metrics="roc_auc")
    drawn = scene(result.sort("model", "value"))
    for line, model in zip(drawn.lines, "pq", strict=True):
        assert heights(drawn, line) == pytest.approx(aucs(DF, model), abs=0.002)
    lows = drawn.reader("y")([max(p["y"], p["y2"]) for p in drawn.marks("area")[0]])
    assert lows == pytest.approx(result.filter(model="p")["low"], abs=0.002)


@pytest.mark.parametrize(
    "method", ["metrics", "confusion", "compare", "pick_threshold", "estimate"]
)
def test_any_result_of_values_takes_a_time_axis(method):
    drawn = scene(result_of(method, by="week"))
    assert {len(line) for line in drawn.lines} == {6}
    assert "2026-01-05" in drawn.words


def test_a_missing_or_undefined_period_is_a_gap_and_a_lone_one_keeps_its_bounds():
    undefined = DF.filter((pl.col("week") != WEEKS[4]) | (pl.col("y") == 0))
    df = undefined.filter(pl.col("week") != WEEKS[1])
    drawn = scene(df.clf.intervals("y", score="p", by="week", metrics="roc_auc"))
    assert [len(line) for line in drawn.lines] == [1, 2, 1]
    assert len(drawn.items("rule")) == 2
    steps = np.diff([dot["x"] for dot in drawn.dots])
    assert steps / steps[1] == pytest.approx([2, 1, 2])


def test_months_and_a_change_of_clocks_leave_no_gap():
    months = pl.date_range(date(2025, 1, 1), date(2026, 3, 1), "1mo", eager=True)
    days = pl.datetime_range(
        datetime(2026, 3, 20), datetime(2026, 11, 5), "1d", time_zone="Europe/Paris", eager=True
    )
    for at in (months, days):
        [line] = scene(pl.DataFrame({"at": at, "recall": np.linspace(0, 1, len(at))})).lines
        assert len(line) == len(at)


def test_every_one_of_many_periods_is_drawn():
    at = pl.Series([date(2020, 1, 1) + timedelta(days) for days in range(2_000)])
    drawn = scene(pl.DataFrame({"at": at, "recall": np.random.default_rng(0).random(2_000)}))
    assert len(drawn.lines[0]) == 2_000
    assert "2020-01-01 to 2025-06-22" in drawn.words


@pytest.mark.parametrize("more", [{}, {"include_boundaries": True}])
def test_the_expression_form_plots_under_any_name(more):
    auc = pl.col("y").clf.metric("roc_auc", score="p").alias("mine")
    result = DF.sort("week").group_by_dynamic("week", every="1w", **more).agg(auc, pl.len())
    drawn = scene(result)
    [line] = drawn.lines
    assert heights(drawn, line) == pytest.approx(aucs(DF), abs=0.002)


def test_the_expression_form_plots_by_segment():
    auc = pl.col("y").clf.metric("roc_auc", score="p").alias("mine")
    drawn = scene(DF.sort("week").group_by_dynamic("week", every="1w", group_by="g").agg(auc))
    assert [len(line) for line in drawn.lines] == [6, 6, 6]


def test_a_null_period_is_mentioned():
    df = DF.with_columns(pl.when(pl.col("week") != WEEKS[0]).then("week"))
    assert "where week is null" in scene(df.clf.metrics("y", score="p", by="week")).words


def test_a_comparison_names_its_baseline():
    def title(baseline):
        result = DF.clf.compare("y", score="p", across="week", baseline=baseline)
        return result.clf.plot().title.text

    assert title(WEEKS[2]) == "Difference from the baseline, 2026-01-19"
    assert title(WEEKS[:2]) == "Difference from the pooled baseline"


def test_drift_colours_the_column_and_the_periods_that_shifted():
    df = DF.with_columns(pl.col("q") + (pl.col("week") >= WEEKS[4]))
    cells = scene(df.clf.drift(["p", "q"], across="week", baseline=WEEKS[:2])).items("rect")
    cells.sort(key=lambda cell: (cell["y"], cell["x"]))
    assert [cell["fill"] == "#b8420a" for cell in cells] == [False] * 6 + [True] * 2


@pytest.mark.parametrize(
    ("baseline", "name"),
    [
        (WEEKS[:3], "2026-01-05 to 2026-01-19"),
        (pl.col("week") < WEEKS[3], "2026-01-05 to 2026-01-19"),
        (WEEKS[:5:2], "2026-01-05, 2026-01-19, 2026-02-02"),
        (pl.col("c") == 1, "chosen rows"),
    ],
)
def test_drift_names_a_pooled_baseline(baseline, name):
    chart = DF.clf.drift("p", across="week", baseline=baseline).clf.plot()
    assert chart.title.text == f"Drift from the baseline, {name}"


@pytest.mark.parametrize("step", ["1ms", "1s", "1m", "1h", "1d", "1mo", "1y"])
@pytest.mark.parametrize("n", [3, 40])
def test_each_tick_stands_once(step, n):
    start = pl.lit(datetime(2026, 1, 1))
    at = pl.concat(pl.select(at=start.dt.offset_by(f"{i}{step[1:]}")) for i in range(n))
    drawn = scene(at.with_columns(recall=np.linspace(0, 1, n)))
    ticks = [item["text"] for item in drawn.marks("text", "axis-label")[0]]
    assert len(ticks) == len({*ticks}) > 2


def test_drift_of_very_many_columns_keeps_the_worst():
    df = DF.with_columns(**{f"c{i}": "p" for i in range(60)}, last=pl.col("p") + pl.col("c"))
    drawn = scene(df.clf.drift([*(f"c{i}" for i in range(60)), "last"], across="c"))
    assert "The 50 most drifted of 61 columns" in drawn.words
    assert "last" in drawn.texts("axis-label")


def test_a_change_of_mix_alone_is_drawn_as_such():
    """The app is right in half its rows and the web in all, and the app's share triples."""
    rows = [("before", "app", 1, 10), ("before", "app", 0, 10), ("before", "web", 1, 80)]
    rows += [("after", "app", 1, 30), ("after", "app", 0, 30), ("after", "web", 1, 40)]
    df = pl.DataFrame(rows, ["phase", "channel", "pred", "c"], orient="row").with_columns(y=1)
    on = {"across": "phase", "baseline": "before", "features": "channel", "count": "c"}
    drawn = scene(df.clf.explain_change("y", "pred", metric="accuracy", **on))
    names = [text for text in drawn.texts("axis-label") if "channel" in text]
    assert names == ["In all, by channel", "channel = app", "channel = web"]
    # Beside the mean accuracy of 0.8: 0.4 × (0.5 − 0.8) and −0.4 × (1 − 0.8).
    assert drawn.texts() == ["-0.200", "-0.120", "-0.080", "0.000", "0.000", "0.000"]
    assert "Accuracy moved by -0.2," in drawn.words


def test_a_change_over_time_has_its_course_and_its_latest_period():
    on = {"across": "week", "features": "unsure"}
    drawn = scene(DF.clf.explain_change("y", "pred", metric="accuracy", **on))
    assert [len(line) for line in drawn.lines] == [5, 5]
    assert "The latest period, 2026-02-09" in drawn.words


@pytest.mark.parametrize("source", ["metrics", "intervals", "a column"])
def test_an_estimate_takes_the_realised_values_that_there_are(source):
    on = {"score": "p", "by": "week", "metrics": "roc_auc"}
    estimated, labelled = (
        DF.clf.estimate(reference="calibrated", **on),
        DF.filter(pl.col("week") < WEEKS[4]),
    )
    if source == "a column":
        drawn = scene(estimated.with_columns(realised=pl.Series([*aucs(labelled), None, None])))
    else:
        drawn = scene(estimated, realised=getattr(labelled.lazy().clf, source)("y", **on))
    estimate, realised = drawn.lines
    assert heights(drawn, estimate) == pytest.approx(estimated["value"], abs=0.002)
    assert heights(drawn, realised) == pytest.approx(aucs(labelled), abs=0.002)
    assert drawn.texts("legend-label") == ["Estimated", "Realised"]
    assert "Blind to a change in what a score means" in drawn.words


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"by": "week"}, "lacks 'g'"),
        ({"by": ["g", "week"]}, "several rows"),
        ({"by": pl.col("c").alias("g")}, "String in the estimate"),
        ({"by": "g", "metrics": "brier"}, "holds none of"),
    ],
)
def test_realised_values_must_match_the_estimate(more, message):
    with pytest.raises(DataError, match=message):
        result_of("estimate").clf.plot(realised=DF.clf.metrics("y", score="p", **more))
