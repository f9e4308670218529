"""The report of a model through time."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from reports import calibrated, parts, summary, text
from sklearn import metrics as sk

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


def accuracy(rows):
    return sk.accuracy_score(rows["y"], rows["p"] >= 0.5)


def test_a_change_of_mix_is_found_drawn_and_explained(open_page):
    df = weeks(more_phone_from=N_WEEKS - 1)
    report = df.clf.report("y", features=["age", "channel"], **ON)
    before, now = df.filter(pl.col("week") >= LATEST - timedelta(7)).partition_by("week")
    top, share = summary(report), (now["channel"] == "phone").mean()
    assert (
        f"In the latest period, {LATEST}, the accuracy of the model is {accuracy(now):.3f}: "
        f"worse than the period before ({accuracy(before):.3f}), and worse than the first 10 "
        f"periods ({accuracy(df.head(7000)):.3f})."
    ) in top
    assert "there is a large shift in channel and the score." in top
    assert f"moved by {accuracy(now) - accuracy(before):.3f} from the period before" in top
    assert f"those with channel = phone now carry {share:.1%} of it" in top

    page = open_page(report)
    course = page.locator("#periods > .charts .mark-line.role-mark path").first
    assert len(re.findall("[ML]", course.get_attribute("d"))) == N_WEEKS
    assert page.locator("#periods td").first.inner_text() == str(LATEST)
    for part in ("drift", "causes"):
        assert "channel" in page.locator(f"#{part} svg").text_content()


def test_an_older_break_is_explained_against_the_first_periods():
    top = summary(weeks(app_broken_from=30).clf.report("y", features=["age", "channel"], **ON))
    assert "no sure change from the period before" in top
    assert "from the first 10 periods, mostly on like rows" in top
    assert "where channel = app, it went from 0.9" in top


def test_a_steady_model_raises_no_alarm():
    report = weeks().clf.report("y", features=["age", "channel"], **ON)
    assert summary(report).count("no sure change") == 2
    assert "no shift in the score, age and channel" in summary(report)
    assert "moved by" not in summary(report)
    assert "these parts of the accuracy of the model may be chance" in text(report, "periods")


@pytest.mark.parametrize(
    ("score", "expected"),
    [(pl.col("p"), "Brier score moved by +"), (pl.col("p") * 9, "takes predictions or probab")],
)
def test_an_area_has_no_parts_so_the_brier_score_stands_in(score, expected):
    df = weeks(more_phone_from=N_WEEKS - 1).tail(2000)
    report = df.clf.report("y", score=score, metrics="roc_auc", by="week", features="channel")
    assert expected in text(report, "periods")


def test_other_keys_stay_segments_and_one_date_is_no_course():
    df = weeks().tail(2000).with_columns(pl.col("week").cast(pl.Datetime("ms", "Asia/Tokyo")))
    both = df.clf.report("y", **ON | {"by": ["channel", "week"]})
    assert {"periods", "segments"} <= {*parts(both)}
    assert "weak in phone" in summary(both)
    assert "periods" not in parts(df.tail(600).clf.report("y", **ON))
    assert "pass `features`" in text(df.clf.report("y", **ON), "periods")


def test_raw_timestamps_keep_the_latest_and_advise_longer_periods():
    df = weeks().head(3000).with_columns(week=pl.col("week") + pl.duration(days=pl.row_index()))
    report = df.clf.report("y", **ON)
    assert str(df["week"].max()) in summary(report)
    assert "Only the latest 800 of 3,000 periods" in text(report, "periods")
    assert "truncate the dates" in text(report, "periods")
    assert len(report.to_html().encode()) < 3_000_000
