"""Watch a model week by week, from a Parquet file a day and labels that come two weeks late.

The data is simulated. From February more orders come through the app, where the model knows less.
From March its scores mean nothing for orders by phone, which only labels can show.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

folder = Path("output/orders")
folder.mkdir(parents=True, exist_ok=True)
FIRST_DAY, LAST_LABELLED, TODAY = date(2024, 1, 1), date(2024, 3, 10), date(2024, 3, 24)


def orders_of(day, n=2000):
    rng = np.random.default_rng(day.toordinal())
    shares = [0.15, 0.15, 0.7] if day < date(2024, 2, 5) else [0.55, 0.15, 0.3]
    channel = rng.choice(["app", "phone", "web"], n, p=shares)
    p = 1 / (1 + np.exp(rng.normal(0.5, np.where(channel == "app", 0.8, 3.0))))
    is_broken = (channel == "phone") & (day >= date(2024, 3, 4))
    returned = rng.random(n) < np.where(is_broken, rng.permutation(p), p)
    rows = pl.DataFrame({"channel": channel, "basket": rng.lognormal(3, 1, n), "p": p})
    label = pl.Series(returned) if day <= LAST_LABELLED else pl.lit(None, pl.Boolean)
    return rows.with_columns(day=day, returned=label)


for day in pl.date_range(FIRST_DAY, TODAY, eager=True):
    orders_of(day).write_parquet(folder / f"{day}.parquet")

orders = pl.scan_parquet(folder / "*.parquet").with_columns(week=pl.col("day").dt.truncate("1w"))
is_january = pl.col("week") < date(2024, 1, 29)
since_january = {"across": "week", "baseline": is_january}

drift, expected, change = pl.collect_all(
    [
        orders.clf.drift(["p", "channel", "basket"], **since_january),
        orders.filter(~is_january).clf.estimate(
            "p",
            metrics="accuracy",
            by="week",
            reference=orders.filter(is_january),
            truth="returned",
        ),
        orders.filter(pl.col("day") <= LAST_LABELLED).clf.explain_change(
            "returned", score="p", features="channel", **since_january
        ),
    ]
)

moved = drift.filter(pl.col("verdict").is_in(["moderate", "shifted"]))
print("What moved, and when:", moved.group_by("column").agg(pl.min("week"), pl.max("psi")))
print("Accuracy, as expected and as the labels gave it:", expected.drop("metric"))
latest = change.filter(pl.col("week") == pl.col("week").max())
print("Why the last labelled week differs:", latest.select("condition", "mix", "performance"))
for name, result in {"drift": drift, "estimate": expected, "change": latest}.items():
    result.clf.plot().save(f"output/{name}.html")
