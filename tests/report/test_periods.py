"""The report of a model through time."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
from reports import calibrated, parts, summary, text

START, N_WEEKS = date(2025, 1, 6), 40
LATEST = START + timedelta(weeks=N_WEEKS - 1)
ON = {"score": "p", "threshold": 0.5, "metrics": "accuracy", "by": "week"}


def weeks(more_phone_from=N_WEEKS, app_broken_from=N_WEEKS):
    """The model is always weak by phone. The latest week has the fewest rows."""
    rng = np.random.default_rng(0)
    week = np.repeat(np.arange(N_WEEKS), [700] * (N_WEEKS - 1) + [600])
    y, draw = rng.random(len(week)) < 0.5, rng.random(len(week))
    is_phone = draw < np.where(week >= more_phone_from, 0.6, 0.1)
    channel = np.where(is_phone, "phone", rng.choice(["app", "web", "web"], len(week)))
    is_weak = is_phone | ((channel == "app") & (week >= app_broken_from))
    p = calibrated(y, np.where(is_weak, 0.2, 3.0), 0.5, rng)
    return pl.DataFrame(
        {"y": y, "p": p, "channel": channel, "age": rng.normal(size=len(week))}
        | {"week": [START + timedelta(weeks=each) for each in week.tolist()]}
    )


def test_a_change_is_drawn_and_explained(open_page):
    page = open_page(weeks(more_phone_from=N_WEEKS - 1).clf.report("y", features="channel", **ON))
    course = page.locator("#periods > .charts .mark-line.role-mark path").first
    assert len(re.findall("[ML]", course.get_attribute("d"))) == N_WEEKS
    assert page.locator("#periods td").first.inner_text() == str(LATEST)
    for part in ("drift", "causes"):
        assert "channel" in page.locator(f"#{part} svg").text_content()


def test_the_chart_of_drift_says_what_it_leaves_out():
    df = weeks().with_columns(week=START + pl.duration(days=pl.row_index() // 50))
    report = df.clf.report("y", features=["channel", "age"], **ON)
    assert "The chart has 3 of 3 columns, in the latest 400 periods" in text(report, "periods")


def test_other_keys_stay_segments_and_one_date_is_no_course():
    df = weeks().tail(2000).with_columns(pl.col("week").cast(pl.Datetime("ms", "Asia/Tokyo")))
    both = df.clf.report("y", **ON | {"by": ["channel", "week"]})
    assert {"periods", "segments"} <= {*parts(both)}
    assert "weak in phone" in summary(both)
    assert "periods" not in parts(df.tail(600).clf.report("y", **ON))
    assert "pass `features`" in text(weeks(more_phone_from=30).clf.report("y", **ON), "periods")


def test_raw_timestamps_keep_the_latest_and_advise_longer_periods():
    df = weeks().head(3000).with_columns(week=pl.col("week") + pl.duration(days=pl.row_index()))
    report = df.clf.report("y", **ON)
    assert f"{df['week'].max():%B %Y}, has few cases" in summary(report)
    assert "Only the latest 1,500 of 3,000 periods" in text(report, "periods")
    assert "truncate the dates" in text(report, "periods")
    assert len(report.to_html().encode()) < 3_000_000
