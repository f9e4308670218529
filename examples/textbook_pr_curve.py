"""Twenty ranked cases, small enough to check by hand."""

from pathlib import Path

import polars as pl

import polars_clfeval  # noqa: F401

upper = [0.9, 0.8, 0.7, 0.6, 0.55, 0.54, 0.53, 0.52, 0.51, 0.505]
lower = [0.4, 0.39, 0.38, 0.37, 0.36, 0.35, 0.34, 0.33, 0.3, 0.1]
truth = [1, 1, 0, 1, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0]
df = pl.DataFrame({"y_true": truth, "y_score": upper + lower})

areas, at_half = df.clf.metrics(), df.clf.confusion(threshold=0.5)
print(areas, at_half, sep="\n")

Path("output").mkdir(exist_ok=True)
df.clf.pr_curve().clf.plot().save("output/textbook_pr_curve.html")
