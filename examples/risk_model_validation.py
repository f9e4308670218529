"""Validate a risk model at three hospitals, as a paper would report it.

The patients are simulated. The model suits the first site, overstates every risk at the second,
and is too sure of itself at the third.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import polars_clfeval  # noqa: F401

rng, n = np.random.default_rng(0), 6000
site = rng.choice(["North", "River", "West"], n)
log_odds = rng.normal(-2, 1.3, n)
true_log_odds = np.select(
    [site == "River", site == "West"], [log_odds - 0.7, 0.6 * log_odds - 0.7], log_odds
)
df = pl.DataFrame(
    {"site": site, "risk": expit(log_odds), "readmitted": rng.random(n) < expit(true_log_odds)}
)

measures = df.clf.intervals(
    "readmitted",
    score="risk",
    threshold=0.2,
    by="site",
    metrics=[
        *("roc_auc", "sensitivity", "specificity", "lr_positive"),
        *("observed_expected", "calibration_intercept", "calibration_slope", "scaled_brier"),
    ],
    ci_method=["delong", "wilson", "wald"],
)
table = measures.clf.table(digits=2)
with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
    print(table.transpose(include_header=True, header_name="", column_names="site"))

on = {"truth": "readmitted", "score": "risk", "by": "site"}
figures = {
    "discrimination": df.clf.roc(**on, level=0.95),
    "calibration": df.clf.calibration_curve(**on),
    "net_benefit": df.clf.decision_curve(**on, level=0.95),
}
Path("output").mkdir(exist_ok=True)
table.write_csv("output/validation.csv")
for name, result in figures.items():
    result.clf.plot().save(f"output/{name}.png", scale_factor=2)
