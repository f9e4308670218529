"""Seeded simulations of false winners and of power: over folds, over seeds, and against the best.

python benchmarks/simulate_comparisons.py [studies]
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import polars_clfeval  # noqa: F401

STUDIES = int(sys.argv[1]) if sys.argv[1:] else 2000
# For the designs that train real models.
TRAINED = STUDIES // 4
warnings.simplefilter("ignore", ConvergenceWarning)


def two_views(rng, n, gain):
    """Labels, and four features for each learner. Without a gain the two are equally good."""
    y = rng.random(n) < 0.5
    return y, [rng.normal(size=(n, 4)) + shift * y[:, None] for shift in (0.7, 0.7 + gain)]


def cross_validated(learner, n_folds, n_repeats, shares_features, rng, gain):
    for study in range(TRAINED):
        y, views = two_views(rng, 300, gain)
        if shares_features:  # Then the two differ only by their own randomness.
            views = [views[0], views[0] + gain * y[:, None]]
        folds = RepeatedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=study)
        for run, (train, test) in enumerate(folds.split(y)):
            a, b = (learner(rng).fit(x[train], y[train]).predict(x[test]) for x in views)
            yield {"study": study, "run": run, "row": test, "y": y[test], "a": a, "b": b}


def naive_bayes(rng):
    return GaussianNB()


def tree(rng):
    return DecisionTreeClassifier(max_features=2, random_state=rng.integers(2**31))


def one_epoch(n_seeds, rng, gain):
    """Stochastic gradient descent, whose fit depends much on its seed."""
    for study in range(TRAINED):
        y, (x, _) = two_views(rng, 1500, 0)
        for run in range(n_seeds):
            said = {}
            for name, own in (("a", x), ("b", x + gain * y[:, None])):
                steps = {"learning_rate": "constant", "eta0": 0.1, "max_iter": 1, "tol": None}
                learner = SGDClassifier(**steps, random_state=rng.integers(2**31))
                said[name] = learner.fit(own[:500], y[:500]).predict(own[500:])
            yield {"study": study, "run": run, "row": np.arange(1000), "y": y[500:], **said}


def made_up_seeds(n_seeds, n, spread, rng, gain):
    """A fit is better or worse on all rows by a normal amount. Some rows are hard for all."""
    for study in range(STUDIES):
        y, hard = rng.random(n) < 0.5, rng.normal(size=n)
        for run in range(n_seeds):
            a, b = (
                y ^ (0.7 * (hard + rng.normal(size=n)) > 1 + own + rng.normal(0, spread))
                for own in (0, gain)
            )
            yield {"study": study, "run": run, "row": np.arange(n), "y": y, "a": a, "b": b}


RUN_DESIGNS = {
    "naive Bayes, 10 folds": partial(cross_validated, naive_bayes, 10, 1, False),
    "naive Bayes, 3 × 10 folds": partial(cross_validated, naive_bayes, 10, 3, False),
    "trees, 5 folds": partial(cross_validated, tree, 5, 1, False),
    "trees, 5 × 5 folds": partial(cross_validated, tree, 5, 5, False),
    "trees on the same features, 5 × 5 folds": partial(cross_validated, tree, 5, 5, True),
    "gradient descent, 3 seeds": partial(one_epoch, 3),
    "gradient descent, 10 seeds": partial(one_epoch, 10),
    "made-up fits, 2 seeds, 1,000 rows": partial(made_up_seeds, 2, 1000, 0.1),
    "made-up fits, 3 seeds, 1,000 rows": partial(made_up_seeds, 3, 1000, 0.1),
    "made-up fits, 5 seeds, 1,000 rows": partial(made_up_seeds, 5, 1000, 0.1),
    "made-up fits, 5 seeds, 50 rows": partial(made_up_seeds, 5, 50, 0.1),
    "made-up fits that hardly vary, 5 seeds, 1,000 rows": partial(made_up_seeds, 5, 1000, 0.0),
}


def over_runs():
    print("\n| two learners | false winners, % | a true gain in accuracy | found, % |")
    print("|---|--:|--:|--:|")
    for name, design in RUN_DESIGNS.items():
        found = []
        for gain in (0, 0.3):
            df = pl.concat(map(pl.DataFrame, design(np.random.default_rng(0), gain)))
            on = {"metrics": "accuracy", "id": "row", "run": "run", "by": "study"}
            found.append(df.clf.compare("y", ["a", "b"], adjust="segment", **on))
        false, true = (found[0]["verdict"] != "inconclusive"), (found[1]["verdict"] == "better")
        gain = found[1]["difference"].mean()
        print(
            f"| {name} | {100 * false.mean():.1f} | {gain:.3f} | {100 * true.mean():.0f} |",
            flush=True,
        )


def against_the_best():
    sizes, n, rng = (2, 3, 5, 10, 20), 500, np.random.default_rng(0)
    print(f"\n| the best of so many models, % | {' | '.join(map(str, sizes))} |")
    print(f"|---|{'--:|' * len(sizes)}")
    y = rng.random(STUDIES * n) < 0.5
    df = pl.DataFrame({f"m{i}": y ^ (rng.random(len(y)) < 0.2) for i in range(max(sizes))})
    df = df.with_columns(y=y, study=np.arange(len(y)) // n, poor=y ^ (rng.random(len(y)) < 0.28))

    def worse(models, **more):
        on = {"metrics": "accuracy", "baseline": "best", "by": "study", "adjust": "segment"}
        return df.clf.compare("y", models, **on | more).filter(verdict="worse")

    rows = {
        "one of equals is `worse`": lambda equals: worse(equals),
        "the same with `adjust=False`": lambda equals: worse(equals, adjust=False),
        "one that is 8 points behind is `worse`": (
            lambda equals: worse(["poor", *equals[1:]]).filter(model="poor")
        ),
    }
    for name, found in rows.items():
        counts = [found(df.columns[:size])["study"].n_unique() for size in sizes]
        print(f"| {name} | {' | '.join(f'{100 * c / STUDIES:.1f}' for c in counts)} |", flush=True)


def losing_slices():
    losses = {"equal": (0, 0), "worse alike": (0.3, 0.3), "gains less": (0, -0.5), "loses": (1, 0)}
    print(f"\n| searches that find a losing slice, % | {' | '.join(losses)} |")
    print(f"|---|{'--:|' * len(losses)}")
    n, rng, frames = 2000, np.random.default_rng(0), []
    for inside, outside in losses.values():
        y, (x, z, w) = rng.random(TRAINED * n) < 0.3, rng.integers(4, size=(3, TRAINED * n))
        gap, shared = np.where(z == 0, 1.2, 2), rng.normal(0, 0.8, len(y))
        old, new = (
            1 / (1 + np.exp(-(own * (y - 0.5) + shared + rng.normal(0, 0.6, len(y)))))
            for own in (gap, gap - np.where(x == 0, inside, outside))
        )
        columns = {"y": y, "x": x, "z": z, "w": w, "old": old, "new": new}
        frames.append(pl.DataFrame(columns | {"study": np.arange(len(y)) // n}))
    on = {"score": ["old", "new"], "features": ["x", "z", "w"], "baseline": "old", "by": "study"}
    for name in ("accuracy", "roc_auc", "f1"):
        counts = [df.clf.find_slices("y", metric=name, **on)["study"].n_unique() for df in frames]
        print(f"| {name} | {' | '.join(f'{100 * c / TRAINED:.1f}' for c in counts)} |", flush=True)


if __name__ == "__main__":
    over_runs()
    against_the_best()
    losing_slices()
