"""Logistic regression from scratch; its exact ROC curve beside one on 100 thresholds."""

from pathlib import Path

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

np.random.seed(0)
x = np.random.randn(100, 2)
y = x[:, 0] + 2 * x[:, 1] > 1

design, coefficients = np.column_stack([np.ones(100), x]), np.zeros(3)
for _ in range(10_000):
    p = 1 / (1 + np.exp(-design @ coefficients))
    coefficients -= 0.1 * design.T @ (p - y) / len(y)

df = pl.DataFrame({"y_true": y, "y_score": 1 / (1 + np.exp(-design @ coefficients))})
exact, on_grid = df.clf.roc(), df.clf.roc(thresholds=np.arange(100) / 99)
print(f"AUC {exact['roc_auc'][0]:.8f}")

curves = {"every score": exact, "100 thresholds": on_grid}
both = pl.concat(curve.with_columns(cut_at=pl.lit(name)) for name, curve in curves.items())
Path("output").mkdir(exist_ok=True)
both.clf.plot(facet="cut_at").save("output/textbook_roc.html")
