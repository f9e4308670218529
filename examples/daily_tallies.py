"""Keep a small tally of each day's simulated predictions, then draw the month's curves."""

from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from polars_clfeval import tally

folder = Path("output/tallies")
folder.mkdir(parents=True, exist_ok=True)


def predictions_of(day, n=50_000):
    rng = np.random.default_rng(day)
    clicked, region = rng.random(n) < 0.1, rng.choice(["north", "south"], n)
    skill = np.where(region == "north", 1.8, 1.2)
    p = 1 / (1 + np.exp(2 - rng.normal(size=n) - skill * clicked))
    return pl.DataFrame({"region": region, "clicked": clicked, "p": p})


for day in range(1, 31):
    rows = duckdb.from_arrow(predictions_of(day).to_arrow())  # Or Spark, pandas or polars.
    counted = tally(rows, "clicked", score="p", by="region", digits=3)
    counted.write_parquet(folder / f"{day:02}.parquet")

month = pl.scan_parquet(folder / "*.parquet")
names = ["roc_auc", "roc_auc_tie_bound"]
summary = month.clf.metrics("clicked", score="p", by="region", metrics=names).collect()
print(summary)
month.clf.roc("clicked", "p", by="region").clf.plot().save("output/month.html")
