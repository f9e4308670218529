"""Seeded simulations of how often bounds hold and tests raise false alarms.

Scores are normal with unit variance, the positives' shifted by `SHIFT`, so the population's values
follow from the normal distribution. The runs of a simulation are the segments of one frame.
"""

import sys

import numpy as np
import polars as pl
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm

import polars_clfeval  # noqa: F401

RUNS = int(sys.argv[1]) if sys.argv[1:] else 2000
SHIFT, CUT, CLUSTER_ROWS = 1.5, 0.9, 10
# Rows, prevalence, and the arguments that describe the design.
DESIGNS = {
    "plain": (1000, 0.2, {}),
    "weighted": (1000, 0.2, {"weight": "w"}),
    "clustered": (1000, 0.2, {"cluster": "user"}),
    "1% prevalence": (5000, 0.01, {}),
    "ten positives": (200, 0.05, {}),
}


def draw(design, runs=RUNS):
    """Two equally good models, `p` and `q`, and a `group` that makes no difference."""
    n, prevalence, on = DESIGNS[design]
    rng = np.random.default_rng(list(DESIGNS).index(design))
    size = runs * n * (3 if "weight" in on else 1)
    user = np.arange(size) // CLUSTER_ROWS

    def noise():
        if "cluster" not in on:
            return rng.normal(size=size)
        return (rng.normal(size=size) + rng.normal(size=user[-1] + 1)[user]) / np.sqrt(2)

    y = noise() < norm.ppf(prevalence)
    if design == "ten positives":
        y = np.arange(size) % n < 10
    shared = noise()
    p, q = (SHIFT * y + (shared + noise()) / np.sqrt(2) for _ in range(2))
    df = pl.DataFrame(
        {"run": np.arange(size) // (size // runs), "y": y, "p": p, "q": q, "user": user}
    )
    df = df.with_columns(group=rng.integers(2, size=size))
    if "weight" in on:  # High scores are likelier to be labelled; the weights undo that.
        chance = 0.12 + 0.6 * expit((p + q) - 2)
        df = df.with_columns(w=1 / chance).filter(rng.random(size) < chance)
    return df


def population(prevalence, cut=CUT):
    recall, fpr = norm.sf(cut - SHIFT), norm.sf(cut)
    tp, fp = prevalence * recall, (1 - prevalence) * fpr
    fn, tn = prevalence - tp, 1 - prevalence - fp
    f1, mirrored = (2 * right / (2 * right + fp + fn) for right in (tp, tn))
    precision = tp / (tp + fp)
    return {
        "recall": recall,
        "fpr": fpr,
        "precision": precision,
        "f1": f1,
        "macro": (f1 + mirrored) / 2,
    }


def true_values(prevalence):
    def precision_at_a_positive(cut):
        return population(prevalence, cut)["precision"] * norm.pdf(cut - SHIFT)

    areas = {
        "roc_auc": norm.cdf(SHIFT / np.sqrt(2)),
        "average_precision": quad(precision_at_a_positive, -8, 10)[0],
    }
    return population(prevalence) | areas


def rate(holds):
    """Among the runs that gave an answer."""
    return f"{100 * np.mean(holds):.1f}" if len(holds) >= RUNS / 4 else "–"


def coverage(df, prevalence, on):
    on, truth = on | {"score": "p", "threshold": CUT, "by": "run"}, true_values(prevalence)
    binary = df.clf.intervals("y", metrics=["roc_auc", "average_precision", "f1", "recall"], **on)
    macro = df.clf.intervals("y", metrics="f1", average="macro", **on)
    bounded = pl.concat([binary, macro.with_columns(metric=pl.lit("macro"))]).drop_nulls("low")
    for (name,), runs in bounded.group_by("metric", maintain_order=True):
        yield rate(((runs["low"] <= truth[name]) & (runs["high"] >= truth[name])).to_numpy())


def false_alarms(df, prevalence, on):
    on = on | {"threshold": CUT, "by": "run"}
    paired = df.clf.compare("y", score=["p", "q"], metrics=["roc_auc", "accuracy", "f1"], **on)
    across = df.clf.compare("y", score="p", across="group", metrics=["roc_auc", "recall"], **on)
    for compared in (paired, across):
        for runs in compared.drop_nulls("p_value").partition_by("metric"):
            yield rate(runs["p_value"].to_numpy() < 0.05)


def constraints(df, prevalence, on):
    for name, sign, goal in [
        ("recall", 1, {"minimize": "fpr", "at_least": {"recall": 0.7}}),
        ("fpr", -1, {"maximize": "recall", "at_most": {"fpr": 0.1}}),
        (
            "precision",
            1,
            {"maximize": "recall", "at_least": {"precision": min(0.5, 3 * prevalence)}},
        ),
    ]:
        picked = df.clf.pick_threshold("y", "p", confidence=0.95, by="run", **goal, **on)
        reached = population(prevalence, picked["threshold"].drop_nulls().to_numpy())[name]
        yield rate(sign * reached >= sign * (goal.get("at_least") or goal["at_most"])[name])


def slices_in_noise(df, prevalence, on):
    rng = np.random.default_rng(1)
    features = {f"x{i}": rng.integers(4, size=len(df)) for i in range(3)}
    # A feature of whole clusters, and a number.
    features |= {
        "x3": rng.integers(4, size=df["user"].max() + 1)[df["user"]],
        "x4": rng.random(len(df)),
    }
    df, runs = df.with_columns(**features).filter(pl.col("run") < RUNS // 4), RUNS // 4
    for name in ("roc_auc", "accuracy", "f1"):
        found = df.clf.find_slices(
            "y", score="p", threshold=CUT, features=list(features), metric=name, by="run", **on
        )
        yield f"{100 * found['run'].n_unique() / runs:.1f}"


TABLES = {
    "95% intervals that cover, %": (coverage, "AUC, average precision, F1, recall, macro F1"),
    "false alarms at 5%, %": (
        false_alarms,
        "paired AUC, paired accuracy, paired F1, AUC across groups, recall across groups",
    ),
    "constraints at `confidence=0.95` that hold, %": (constraints, "recall, FPR, precision"),
    "searches of noise that find a slice, %": (slices_in_noise, "AUC, accuracy, F1"),
}

if __name__ == "__main__":
    for title, (simulate, columns) in TABLES.items():
        print(
            f"\n| {title} | {columns.replace(',', ' |')} |\n|---|{'--:|' * len(columns.split(','))}"
        )
        for design, (_, prevalence, on) in DESIGNS.items():
            print(
                f"| {design} |", " | ".join(simulate(draw(design), prevalence, on)), "|", flush=True
            )
