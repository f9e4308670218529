"""Seeded simulations of how often bounds hold and tests raise false alarms.

python benchmarks/simulate.py [runs [table ...]]
"""

import sys
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from designs import DESIGNS, TUNED, UNTUNED
from sklearn.metrics import f1_score

from polars_clfeval import DataWarning, metric

RUNS = int(sys.argv[1]) if sys.argv[1:] else 2000
# For what takes a resampling or a search in each run.
FEWER_RUNS = RUNS // 4
CLOSED = [
    *("roc_auc", "average_precision", "recall", "precision", "f1", "balanced_accuracy", "mcc"),
    *("lr_positive", "diagnostic_odds_ratio", metric.ppv_at(prevalence=0.02), "brier", "log_loss"),
    *("scaled_brier", "calibration_intercept", "calibration_slope", "observed_expected"),
]
RESAMPLED = [
    *("ks", metric.ece(), "miscalibration"),
    *(metric.recall_at(fpr=0.1), metric.specificity_at(recall=0.8)),
]
ON_LOG_SCALE = ("lr_positive", "diagnostic_odds_ratio")


@cache
def draw(design):
    return design.draw(RUNS, seed=list(DESIGNS.values()).index(design))


def fewer(design):
    return draw(design).filter(pl.col("run") < FEWER_RUNS)


def percent(holds, runs=RUNS):
    """Among the runs that gave an answer, if a quarter of them did."""
    holds = holds.drop_nulls()
    return f"{100 * holds.mean():.1f}" if len(holds) >= runs / 4 else "–"


@cache
def bounded(design):
    """For each metric and band: every run's value and bounds, and the truth."""
    df, on = draw(design), design.arguments | {"score": "p"}
    cut = on | {"threshold": design.threshold}
    macro = df.clf.intervals(
        "y", metrics=metric.custom("f1").alias("macro_f1"), average="macro", **cut
    )
    found = pl.concat(
        [
            df.clf.intervals("y", metrics=CLOSED, **cut),
            macro,
            fewer(design).clf.intervals("y", metrics=RESAMPLED, bootstrap=200, **on),
        ]
    )
    results = {
        name: (runs, design.truth[name])
        for (name,), runs in found.group_by("metric", maintain_order=True)
    }
    band = df.clf.decision_curve("y", thresholds=[design.threshold], level=0.95, **on)
    results["decision band"] = band.rename({"net_benefit": "value"}), design.truth["net_benefit"]
    for method, column, name in [("roc", "tpr", "recall"), ("pr_curve", "precision", "precision")]:
        band = getattr(df.clf, method)("y", thresholds=[design.threshold], level=0.95, **on)
        results[f"{method} band"] = band.rename({column: "value"}), design.truth[name]
    return results


def coverage(design):
    """95% bounds that cover, %"""
    for name, (runs, truth) in bounded(design).items():
        yield name, percent((runs["low"] <= truth) & (runs["high"] >= truth), len(runs))


def widths(design):
    """mean width, where the best fixed width has 1"""
    for name, (runs, truth) in bounded(design).items():
        runs = runs.select("value", "low", "high", truth=truth).drop_nulls()
        runs = runs.select(pl.all().log()) if name in ON_LOG_SCALE else runs
        runs = runs.filter(pl.all_horizontal(pl.all().is_finite()))
        needed = 2 * (pl.col("value") - pl.col("truth")).abs().quantile(0.95)
        width = runs.select((pl.col("high") - pl.col("low")).mean() / needed).item()
        yield name, "–" if width is None else f"{width:.1f}"


def false_alarms(design):
    """false alarms at 5%, %"""
    df, on = draw(design), design.arguments | {"threshold": design.threshold}
    names = ["roc_auc", "average_precision", "recall", "f1", "brier"]
    for kind, more in [
        ("paired", {"score": ["p", "q"]}),
        ("groups'", {"score": "p", "across": "group"}),
    ]:
        compared = df.clf.compare("y", metrics=names, adjust=False, **on, **more)
        for (name,), runs in compared.group_by("metric", maintain_order=True):
            yield f"{kind} {name}", percent(runs["p_value"] < 0.05)
    ratios = df.clf.compare(
        "y", score="p", across="group", metrics="precision", scale="ratio", **on
    )
    yield "groups' ratio of precision", percent((ratios["low"] > 1) | (ratios["high"] < 1))


def gate(design):
    """false passes at the margin, %"""
    df, on = draw(design), design.arguments

    def passes(found):
        if design.shape == "coarse":  # No cut of it loses just the margin.
            return "–"
        return percent(found["verdict"].is_in(["better", "non_inferior"]))

    for name, margin in [("recall", 0.03), ("recall", 0.1)]:
        # The challenger loses just the margin, by a higher cut of the same score or of another.
        lost = np.linspace(design.cut, design.cut + 2, 20_001)
        lost = np.interp(margin, design.truth[name] - design.at_cut(lost)[name], lost)
        for kind, score in [("nested", "p"), ("rival", "q")]:
            calls = df.with_columns(
                old=pl.col("p") >= design.threshold, new=pl.col(score) >= design.probability(lost)
            )
            found = calls.clf.compare("y", ["old", "new"], metrics=name, margin=margin, **on)
            yield f"{kind} {name}, {margin}", passes(found)
    blurred = pl.col("q").map_batches(design.raw) - 0.2 * pl.col("y")
    margin = design.truth["roc_auc"] - replace(design, shift=design.shift - 0.2).truth["roc_auc"]
    found = df.with_columns(q=blurred).clf.compare(
        "y", score=["p", "q"], metrics="roc_auc", margin=margin, **on
    )
    yield "rival roc_auc", passes(found)


def constraints(design):
    """limits at `confidence=0.95` that hold, %"""
    precision = min((1 + design.prevalence) / 2, 3 * design.prevalence)
    for name, sign, limit, goal in [
        ("recall", 1, 0.6, {"minimize": "fpr"}),
        ("fpr", -1, 0.3, {"maximize": "recall"}),
        ("precision", 1, precision, {"maximize": "recall"}),
    ]:
        goal = goal | {"at_least" if sign > 0 else "at_most": {name: limit}}
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            picked = draw(design).clf.pick_threshold(
                "y", "p", confidence=0.95, **goal, **design.arguments
            )["threshold"]
        cut = design.raw(picked.fill_null(1.0).clip(0, 1 - 1e-12).to_numpy())
        reached = design.at_cut(cut - 1e-9)  # A coarse score lies on its cut.
        # A run that ships no threshold breaks no promise.
        yield name, percent(pl.Series(sign * reached[name] >= sign * limit) | picked.is_null())


def slices(design):
    """searches of noise that find a slice, %"""
    df, rng = fewer(design), np.random.default_rng(1)
    features = {f"x{i}": rng.integers(4, size=len(df)) for i in range(3)}
    features["of_clusters"] = rng.integers(4, size=df["user"].max() + 1)[df["user"]]
    features["number"] = rng.random(len(df))
    on = design.arguments | {"score": "p", "threshold": design.threshold, "features": [*features]}
    for name in ("roc_auc", "accuracy", "f1", "log_loss"):
        found = df.with_columns(**features).clf.find_slices("y", metric=name, **on)
        yield name, f"{100 * found['run'].n_unique() / FEWER_RUNS:.1f}"


def holdouts(design):
    """95% bounds of the holdout methods that cover, %"""
    df, on = draw(design), design.arguments | {"score": "p", "threshold": design.threshold}
    parts = np.random.default_rng(2).choice(["train", "validation", "test"], df["user"].max() + 1)
    df = df.with_columns(split=pl.Series(parts).gather(df["user"]))
    for name in ("roc_auc", "f1"):
        fit, truth = df.clf.diagnose_fit("y", metric=name, **on), design.truth[name]
        yield f"gap in {name}", percent((fit["low"] <= 0) & (fit["high"] >= 0))
        test = df.clf.select_model("y", metric=name, **on)
        yield f"test {name}", percent((test["low"] <= truth) & (test["high"] >= truth))


def tagged(runs, rows, seed):
    """Eight labels, from common to rare. A row's labels go together, and so do its errors."""
    rng, n = np.random.default_rng(seed), runs * rows
    truth, noise = (rng.normal(size=(n, 1)) + rng.normal(size=(n, 8)) for _ in range(2))
    y = truth > np.linspace(0, 2.2, 8)
    return pl.DataFrame({"run": np.arange(n) // rows, "y": y, "pred": 2.5 * y + noise > 1.7})


def several_labels():
    sizes = [200, 1000, 5000]
    print(
        f"\n| F1 of correlated labels, bounds that cover, % | {' | '.join(map(str, sizes))} rows |"
    )
    print(f"|---|{'--:|' * len(sizes)}")
    y, pred = (column.to_numpy() for column in tagged(1, 5_000_000, seed=0).drop("run"))
    is_defined = (y | pred).any(axis=1)
    for average in ("micro", "macro", "samples"):
        truth, cells = f1_score(y[is_defined], pred[is_defined], average=average), []
        for rows in sizes:
            on = {"metrics": "f1", "average": average, "by": "run"}
            found = tagged(RUNS, rows, seed=rows).clf.intervals("y", "pred", **on)
            cells.append(percent((found["low"] <= truth) & (found["high"] >= truth)))
        print(f"| {average} | {' | '.join(cells)} |", flush=True)


TABLES = [coverage, widths, false_alarms, gate, constraints, slices, holdouts]

if __name__ == "__main__":
    for table in TABLES:
        if sys.argv[2:] and table.__name__ not in sys.argv[2:]:
            continue
        for designs in (TUNED, UNTUNED):
            columns = [dict(table(design)) for design in designs.values()]
            print(f"\n| {table.__doc__} | {' | '.join(designs)} |\n|---|{'--:|' * len(designs)}")
            for name in columns[0]:
                print(f"| {name} | {' | '.join(column[name] for column in columns)} |", flush=True)
    if not sys.argv[2:] or several_labels.__name__ in sys.argv[2:]:
        several_labels()
