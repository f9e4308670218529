"""Reports of data in which something is planted, and the findings that each must have."""

from datetime import date, timedelta
from unittest.mock import ANY

import numpy as np
import polars as pl
from scipy.special import expit

START = date(2025, 1, 6)


def week(number):
    return str(START + timedelta(weeks=number))


def orders(rng, app_from=99, broken=range(0), channels=("phone",), fading=0, weekly=2500):
    """Sixteen weeks. The hard channel "app" may grow, and while broken a score is noise."""
    weeks = np.arange(16 * weekly) // weekly
    n = len(weeks)
    is_app = rng.random(n) < np.where(weeks >= app_from, 0.5, 0.15)
    channel = np.where(is_app, "app", rng.choice(["phone", "web"], n, p=[0.3, 0.7]))
    p = expit(rng.normal(-1.5, np.where(is_app, 0.8, 2.5)))
    is_noise = (np.isin(weeks, broken) & np.isin(channel, channels)) | (
        rng.random(n) < fading * weeks
    )
    y = rng.random(n) < np.where(is_noise, rng.permutation(p), p)
    df = pl.DataFrame(
        {"y": y, "p": p, "channel": channel, "basket": rng.lognormal(3, 1, n), "number": weeks}
    )
    return df.with_columns(week=START + pl.duration(weeks="number"))


def weekly(df, **more):
    return df.clf.report("y", score="p", by="week", features=["channel", "basket"], **more)


def sound(rng, n=8000):
    """Two equal, calibrated models, with segments, weeks and features that do not matter."""
    y = rng.random(n) < 0.3
    p, q = (expit(1.5 * rng.normal(1.5 * y) - 1.125 + np.log(3 / 7)) for _ in "pq")
    df = pl.DataFrame(
        {"y": y, "p": p, "q": q, "g": rng.choice(list("abcde"), n), "x": rng.normal(size=n)}
    )
    return df.with_columns(week=START + pl.duration(weeks=pl.row_index() * 16 // n))


def sound_report(rng):
    return sound(rng).clf.report("y", score=["p", "q"], by=["g", "week"], features="x")


def blind_where(rng, condition):
    return (
        sound(rng)
        .with_columns(p=pl.when(condition).then("q").otherwise("p"))
        .with_columns(p=pl.when(condition).then(pl.col("p").shuffle(0)).otherwise("p"))
    )


def recalibrated(rng, slope, shift):
    odds = (pl.col("p") / (1 - pl.col("p"))).log() * slope + shift
    return sound(rng).clf.report("y", score=1 / (1 + (-odds).exp()))


def tickets(rng, n=4000):
    """Twenty topics, of which 13 is mostly missed. Refusals treble from the eleventh week."""
    y, weeks = rng.integers(20, size=n), np.arange(n) * 16 // n
    said = np.where(rng.random(n) < np.where(y == 13, 0.3, 0.7), y, rng.integers(20, size=n))
    said = np.where(rng.random(n) < np.where(weeks >= 10, 0.25, 0.08), -1, said)
    df = pl.DataFrame({"y": y, "said": said, "number": weeks})
    return df.clf.report(
        "y", "said", abstain=-1, by=(START + pl.duration(weeks="number")).alias("week")
    )


def hiring(rng, n=4000):
    sex = rng.choice(["f", "m"], n)
    df = pl.DataFrame({"sex": sex, "hired": rng.random(n) < np.where(sex == "m", 0.25, 0.4)})
    return df.clf.report(pred="hired", across="sex")


EVERY = "app", "phone", "web"
LATE = pl.when((pl.col("number") < 14) | (pl.row_index() % 4 == 0)).then("y")
# For each: its report, and findings by kind, subject, direction and a part of their words.
PLANTED = {
    "two changes": (
        lambda rng: weekly(orders(rng, 6, range(14, 16))),
        [
            ("change", week(6), -1, "channel = app grew"),
            ("change", week(14), -1, "where channel = phone"),
        ],
    ),
    "an outage": (
        lambda rng: weekly(orders(rng, broken=range(6, 10), channels=EVERY)),
        [
            (
                "change",
                week(6),
                -1,
                "from the week of 17 February 2025 to the week of 10 March 2025, and then "
                "recovered",
            )
        ],
    ),
    "a fall everywhere": (
        lambda rng: weekly(orders(rng, broken=range(14, 16), channels=EVERY)),
        [("change", week(14), -1, "in every channel")],
    ),
    "a fall before a week just begun": (
        lambda rng: weekly(orders(rng, broken=range(14, 16)).head(15 * 2500 + 20)),
        [("change", week(14), -1, "channel = phone"), ("few cases", week(15), 0, "latest week")],
    ),
    "a gradual fall": (
        lambda rng: weekly(orders(rng, fading=0.03)),
        [("change", ANY, -1, "gradually")],
    ),
    "drift": (lambda rng: weekly(orders(rng, 6)), [("drift", "channel", 1, "17 February")]),
    "late labels": (
        lambda rng: weekly(orders(rng).with_columns(LATE), missing="drop"),
        [("missing labels", week(14), -1, "since 14 April"), ("all clear", None, 0, "no shift")],
    ),
    "a reversed score": (
        lambda rng: sound(rng, 300).with_columns(-pl.col("q")).clf.report("y", score=["p", "q"]),
        [("reversed", "q", -1, "wrong way"), ("winner", "p", 0, "with q the wrong way round")],
    ),
    "a winner": (
        lambda rng: blind_where(rng, pl.col("x") > 1).clf.report("y", score=["p", "q"]),
        [("winner", "q", 1, "more than chance")],
    ),
    "a weak segment": (
        lambda rng: blind_where(rng, pl.col("g") == "c").clf.report("y", score="p", by="g"),
        [("weak segment", "g = c", -1, "weak in c")],
    ),
    "a weak slice": (
        lambda rng: blind_where(rng, pl.col("g") == "c").clf.report(
            "y", score="p", features=["g", "x"]
        ),
        [("weak slice", "g = c", -1, "positives")],
    ),
    "timid probabilities": (
        lambda rng: recalibrated(rng, 0.5, -0.7),
        [("miscalibration", None, 0, "low ones are too high, and high ones too low")],
    ),
    "high probabilities": (
        lambda rng: recalibrated(rng, 1, 0.5),
        [("miscalibration", None, 1, "are too high")],
    ),
    "a weak class, and refusals": (
        tickets,
        [
            ("weak class", "y = 13", -1, "recall"),
            ("refusals", None, -1, "refused"),
            ("change", week(10), -1, "refused rose"),
        ],
    ),
    "a gap between groups": (hiring, [("gap", "sex = m", -1, "surely under four fifths")]),
}


def has(found, kind, subject, direction, words):
    return any(each[:3] == (kind, subject, direction) and words in each[3] for each in found)
