"""Seeded simulations of how often `drift` raises an alarm and the bounds of `estimate` hold.

Usage: simulate_monitoring.py [runs]
"""

import sys

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import polars_clfeval  # noqa: F401

RUNS = int(sys.argv[1]) if sys.argv[1:] else 2000
WEEKS, CLUSTER_ROWS, SHIFT = 6, 10, 0.6
COLUMNS = ["number", "with_nulls", "tied", "category"]
METRICS = ["accuracy", "precision", "recall", "f1", "roc_auc", "average_precision"]
# Rows a week, and the arguments that describe the design.
DRIFT_DESIGNS = {
    "500 rows a week": (500, {}),
    "30 rows a week": (30, {}),
    "weighted": (500, {"weight": "w"}),
    "clustered": (500, {"cluster": "user"}),
}
# Rows, the mean log odds (None for three classes), arguments, and rows of the reference.
ESTIMATE_DESIGNS = {
    "1,000 rows": (1000, -1, {}, 0),
    "100 rows": (100, -1, {}, 0),
    "weighted": (1000, -1, {"weight": "w"}, 0),
    "3% prevalence, 2,000 rows": (2000, -4.5, {"threshold": 0.2}, 0),
    "three classes, macro": (1000, None, {}, 0),
    "miscalibrated, a reference of 5,000 rows": (1000, -1, {}, 5000),
    "miscalibrated, a reference of 500 rows": (1000, -1, {}, 500),
}


def weeks(rng, runs, n, on, shift):
    """Each run is a segment. In its last week, `number` moves by `shift` standard deviations."""
    row = np.arange(runs * WEEKS * n)
    week, user = row // n % WEEKS, row // CLUSTER_ROWS

    def noise():
        own = rng.normal(size=len(row))
        return (own + rng.normal(size=user[-1] + 1)[user]) / np.sqrt(2) if "cluster" in on else own

    common = noise()
    return pl.DataFrame(
        {
            "run": row // (WEEKS * n),
            "week": week,
            "user": user,
            "w": np.exp(0.5 * common + 0.5 * noise()),
            "number": common + shift * (week == WEEKS - 1),
            "with_nulls": pl.Series(np.where(noise() > 1, np.nan, noise()), nan_to_null=True),
            "tied": noise().clip(0).round(),
            "category": pl.Series(np.exp(1 + noise()).astype(int)).cast(pl.String),
        }
    )


def alarms(rng, n, on):
    def share_of_runs(runs, shift, *conditions):
        df = weeks(rng, runs, n, on, shift)
        found = df.clf.drift(COLUMNS, across="week", by="run", **on)
        return [found.filter(each)["run"].n_unique() / runs for each in conditions]

    is_flagged = pl.col("verdict").is_in(["moderate", "shifted"])
    is_shifted = (pl.col("week") == WEEKS - 1) & (pl.col("column") == "number")
    unchanged = share_of_runs(RUNS, 0, is_flagged, pl.col("p_adjusted") < 0.05)
    return unchanged + share_of_runs(RUNS // 4, SHIFT, is_flagged & is_shifted)


def labelled(rng, n, log_odds, is_calibrated=True):
    if log_odds is None:
        score = softmax(rng.normal(0, 1.5, (n, 3)), axis=1)
        y = (rng.random((n, 1)) > score.cumsum(axis=1)).sum(axis=1)
    else:
        chance = expit(rng.normal(log_odds, 1.5, n))
        y, score = rng.random(n) < chance, chance if is_calibrated else np.sqrt(chance)
    return pl.DataFrame({"y_true": y, "y_score": score, "w": rng.lognormal(0, 0.7, n)})


def coverage(rng, n, log_odds, on, n_reference):
    def with_reference():
        reference, df = (labelled(rng, size, log_odds, False) for size in (n_reference, n))
        return df.clf.estimate(metrics=METRICS, reference=reference, **on)

    def in_segments(runs):
        df = labelled(rng, runs * n, log_odds).with_columns(run=np.arange(runs * n) // n)
        return df.clf.estimate(metrics=METRICS, reference="calibrated", by="run", **on)

    if n_reference:
        found = pl.concat(with_reference() for _ in range(RUNS // 2))
    else:
        found = pl.concat(in_segments(RUNS // 4) for _ in range(4))
    holds = pl.col("realised").is_between("low", "high").mean()
    return found.group_by("metric", maintain_order=True).agg(holds)["realised"]


TABLES = {
    "`drift`, % of runs": (
        alarms,
        DRIFT_DESIGNS,
        ["no change: any flag", "no change: any `p_adjusted` under 0.05", "a shift is flagged"],
    ),
    "95% bounds of `estimate` that hold, %": (
        coverage,
        ESTIMATE_DESIGNS,
        ["accuracy", "precision", "recall", "F1", "AUC", "average precision"],
    ),
}

if __name__ == "__main__":
    for title, (simulate, designs, columns) in TABLES.items():
        print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for seed, (name, design) in enumerate(designs.items()):
            shares = simulate(np.random.default_rng(seed), *design)
            print(f"| {name} |", " | ".join(f"{100 * s:.1f}" for s in shares), "|", flush=True)
