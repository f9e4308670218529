"""Data for reports, and their text without a browser."""

import re
from functools import cache
from html import unescape

import numpy as np
import polars as pl
from scipy.special import expit, logit


def calibrated(y, gap, prevalence, rng):
    """The true chance of each row, given a normal marker that is `gap` higher for positives."""
    marker = rng.normal(size=len(y)) + gap * y
    return expit(gap * marker - gap**2 / 2 + logit(prevalence))


@cache
def payments(n=40_000):
    """2% are fraud. `new` is calibrated, and better than `old` except in Brazil and by phone.

    `old` overstates the chance. Malta has 97 rows, and Iceland 1,000 with two frauds.
    """
    rng = np.random.default_rng(0)
    countries = rng.choice(["Brazil", "France", "India", "Japan"], n - 1097).tolist()
    country = np.array(["Malta"] * 97 + ["Iceland"] * 1000 + countries)
    fraud = np.concatenate([np.arange(1097) % 400 == 0, rng.random(n - 1097) < 0.02])
    channel = rng.choice(["app", "phone", "web"], n, p=[0.45, 0.1, 0.45])
    gap = np.where(channel == "phone", 0.3, np.where(country == "Brazil", 0.9, 2.6))
    return pl.DataFrame(
        {"fraud": fraud, "country": country, "channel": channel}
        | {"old": calibrated(fraud, 1.5, 0.06, rng), "new": calibrated(fraud, gap, 0.02, rng)}
    )


def parts(report):
    return re.findall(r'<section id="(\w+)"', report.to_html())


def text(report, section):
    return _words(re.search(f'<section id="{section}">.*?</section>', report.to_html(), re.S)[0])


def summary(report):
    return _words(re.search("<header>.*?</ul>", report.to_html(), re.S)[0])


def _words(html):
    html = re.sub(r"<script.*?</script>|</?b>", "", html, flags=re.S)
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def findings(report):
    """The kind, what it is about, the direction and the words of each."""
    about = pl.coalesce("subject", pl.col("start").cast(pl.String), "model")
    return report.findings.select("kind", about, "direction", "text").rows()
