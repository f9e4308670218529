"""Rare fraud: a threshold per country at a capped false-positive rate, and AUC week by week.

The data is simulated. One honest payment in twenty was kept, so each of those weighs 20.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

KEPT, CAP = 0.05, 0.01
rng, n = np.random.default_rng(0), 2_000_000
fraud, country, day = rng.random(n) < 0.002, rng.integers(3, size=n), rng.integers(84, size=n)
df = (
    pl.DataFrame({"fraud": fraud, "country": np.array(["BR", "DE", "JP"])[country], "day": day})
    .with_columns(
        score=rng.normal(size=n) + 0.4 * country + (3 - day / 200) * fraud,
        day=date(2025, 1, 6) + pl.duration(days="day"),
        weight=np.where(fraud, 1, 1 / KEPT),
    )
    .filter(fraud | (rng.random(n) < KEPT))
    .clf.split(order_by="day", cluster="day")
)

on = {"score": "score", "by": "country", "weight": "weight"}
picked = df.filter(split="validation").clf.pick_threshold(
    "fraud", maximize="recall", at_most={"fpr": CAP}, confidence=0.95, **on
)
judged = df.filter(split="test").clf.intervals(
    "fraud", threshold=picked, metrics=["fpr", "recall", "precision"], **on
)
auc = pl.col("fraud").clf.metric("roc_auc", score="score", weight="weight")
weekly = df.sort("day").group_by_dynamic("day", every="1w").agg(auc)
print(picked.select("country", "threshold", "recall", "fpr"), judged, weekly, sep="\n")

Path("output").mkdir(exist_ok=True)
judged.clf.plot().save("output/fraud_thresholds.html")
