"""Seeded simulations of `proxy`, `width` and `detect`.

python benchmarks/simulate_labels.py [studies [table ...]]
"""

import sys
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from polars_clfeval import DataWarning, metric

STUDIES = int(sys.argv[1]) if sys.argv[1:] else 1000
ROWS, LABELS = 5000, (50, 100, 300, 1000)
# A study in which a kind of row went unlabelled gives nulls, and is left out.
warnings.simplefilter("ignore", DataWarning)


@dataclass(frozen=True)
class Design:
    """Two models' scores and predictions, a judge, and a rule that picks the rows to label."""

    judge_right: float = 0.9
    # How often the judge just repeats the old model.
    favours_old: float = 0
    classes: int = 2
    picks: str = "at random"
    proxy: str = "judge"

    def draw(self, rng, n):
        k = self.classes
        shares = np.array([0.7, 0.3]) if k == 2 else np.linspace(2, 1, k)
        y = rng.choice(k, n, p=shares / shares.sum())
        wrong = (y + rng.integers(1, k, (3, n))) % k
        hard = rng.normal(0, 0.7, n)
        old, new = (hard + rng.normal(skill, 0.7, n) for skill in (0.85, 0.97))
        judge = np.where(rng.random(n) < self.judge_right, y, wrong[2])
        said = {"old": np.where(old > 0, y, wrong[0]), "new": np.where(new > 0, y, wrong[1])}
        judge = np.where(rng.random(n) < self.favours_old, said["old"], judge)
        p, q = (1 / (1 + np.exp(-1.7 * each * (2 * y - 1))) for each in (old, new))
        return pl.DataFrame({"y": y, "judge": judge, "p": p, "q": q, **said})

    def studies(self, n_labels, n_studies=STUDIES, rows=ROWS):
        rng = np.random.default_rng(n_labels)
        df = self.draw(rng, n_studies * rows).with_columns(study=pl.row_index() // rows)
        odds = {
            "at random": pl.lit(1.0),
            "by score": 0.1 + pl.col("p") ** 2,
            "flagged": pl.when(pl.col("p") > 0.8).then(10.0).otherwise(1.0),
            "disputed": pl.when(pl.col("judge") != pl.col("old")).then(5.0).otherwise(1.0),
        }[self.picks]
        chance = odds / odds.mean() * n_labels / rows
        return df.with_columns(y=pl.when(pl.Series(rng.random(len(df))) < chance).then("y"))

    @property
    def arguments(self):
        return {"pred": "old", "score": "p"} if self.classes == 2 else {"pred": "old"}

    @property
    def metrics(self):
        if self.classes > 2:
            return ["accuracy", "f1", "recall", "kappa"]
        of_counts = ["accuracy", "recall", "precision", "f1", "mcc", "lr_positive"]
        return [*of_counts, "roc_auc", "average_precision", "brier", "calibration_slope"]


DESIGNS = {
    "judge 99%": Design(judge_right=0.99),
    "judge 90%": Design(),
    "useless judge": Design(judge_right=0.5),
    "biased judge": Design(favours_old=0.4),
    "ten classes": Design(classes=10),
    "disputed rows first": Design(picks="disputed"),
    "ten classes, disputed first": Design(classes=10, picks="disputed"),
    "chosen by score": Design(picks="by score", proxy="p"),
    "flagged rows first": Design(picks="flagged", proxy="p"),
}


@cache
def population(design):
    """So many rows that their values serve as the truth."""
    return design.draw(np.random.default_rng(0), 5_000_000)


def covered(found, truth, column="value"):
    """For each metric, among the studies with bounds."""
    both = found.join(truth.select("metric", truth=column), "metric").drop_nulls("low")
    return both.group_by("metric").agg(pl.col("truth").is_between("low", "high").mean() * 100)


def print_table(title, columns, rows):
    print(f"\n| {title} | {' | '.join(map(str, columns))} |\n|---|{'--:|' * len(columns)}")
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def coverage():
    def cells(design):
        on = design.arguments | {"metrics": design.metrics}
        pair = {"pred": ["old", "new"], "metrics": ["accuracy", "f1"], "adjust": False}
        if design.classes == 2:
            pair |= {"score": ["p", "q"], "metrics": ["accuracy", "f1", "roc_auc"]}
        truth, gain = (
            population(design).clf.intervals("y", **on),
            population(design).clf.compare("y", **pair),
        )
        for n in LABELS:
            df, given = design.studies(n), {"proxy": design.proxy, "by": "study"}
            found = covered(df.clf.intervals("y", **on, **given), truth)
            gaps = covered(df.clf.compare("y", **pair, **given), gain, "difference")
            found = pl.concat([found, gaps.with_columns(pl.col("metric") + " difference")])
            name, worst = found.sort("truth").row(0)
            yield f"{worst:.1f}" + (f" ({name})" if worst < 92 else "")

    title = "the worst metric's coverage with so many labels, %"
    print_table(title, LABELS, ((name, cells(design)) for name, design in DESIGNS.items()))


def resampled():
    metrics = ["ks", metric.recall_at(fpr=0.1)]

    def cells(design):
        truth = population(design).clf.metrics("y", score="p", metrics=metrics)
        truth = truth.unpivot(truth.columns[2:4], variable_name="metric")
        for n in LABELS:
            on = {"metrics": metrics, "proxy": design.proxy, "by": "study", "bootstrap": 200}
            found = design.studies(n, STUDIES // 2).clf.intervals("y", **design.arguments, **on)
            yield f"{covered(found, truth)['truth'].min():.1f}"

    names = "judge 99%", "judge 90%", "chosen by score"
    print_table("resampled metrics' coverage, %", LABELS, ((n, cells(DESIGNS[n])) for n in names))


def beside_ppi():
    from ppi_py import ppi_mean_ci

    def cells(design):
        truth = (population(design)["old"] == population(design)["y"]).mean()
        for n in LABELS:
            df, on = design.studies(n), {"metrics": "accuracy", "by": "study"}
            ours = df.clf.intervals("y", "old", proxy="judge", **on)["low", "high"].to_numpy()
            alone = df.drop_nulls().clf.intervals("y", "old", **on)["low", "high"].to_numpy()
            theirs = []
            for study in df.partition_by("study"):
                seen = study["y"].is_not_null().to_numpy()
                right, judged = (
                    (study["old"] == study[c]).cast(pl.Float64).to_numpy() for c in ("y", "judge")
                )
                theirs.append(
                    np.ravel(ppi_mean_ci(right[seen], judged[seen], judged[~seen], alpha=0.05))
                )
            theirs = np.array(theirs)
            covers = [
                100 * np.mean((b[:, 0] <= truth) & (truth <= b[:, 1])) for b in (ours, theirs)
            ]
            widths = [np.nanmean(np.diff(ours)) / np.mean(np.diff(b)) for b in (theirs, alone)]
            yield f"{covers[0]:.0f} / {covers[1]:.0f}; {widths[0]:.2f}, {widths[1]:.2f}"

    title = "accuracy: coverage, ours / ppi_py's; our width over theirs, and over the labels' alone"
    print_table(title, LABELS, ((n, cells(DESIGNS[n])) for n in list(DESIGNS)[:5]))


def rows_needed():
    """Each pilot's `n_needed` differs, so their median is drawn."""
    design, names = DESIGNS["judge 90%"], ["accuracy", "recall", "f1", "roc_auc", "brier"]

    def sample(n, has_proxy, n_studies):
        if has_proxy:
            return design.studies(n, n_studies, rows=20_000)
        return design.studies(n, n_studies, rows=n)

    def widths(has_proxy):
        given = {"by": "study"} | ({"proxy": "judge"} if has_proxy else {})
        for name in names:
            on = design.arguments | given | {"metrics": name}
            n = (
                sample(300, has_proxy, 100)
                .clf.intervals("y", width=0.04, **on)["n_needed"]
                .median()
            )
            found = sample(int(n), has_proxy, 100).clf.intervals("y", **on)
            yield f"{(found['high'] - found['low']).mean() / 0.04:.2f}"

    def powers(has_proxy):
        given = {"by": "study", "adjust": False} | ({"proxy": "judge"} if has_proxy else {})
        for name in names:
            on = {"pred": ["old", "new"], "score": ["p", "q"], "metrics": name}
            gain = abs(population(design).clf.compare("y", **on)["difference"].item())
            n = (
                sample(300, has_proxy, 100)
                .clf.compare("y", detect=gain, **on, **given)["n_needed"]
                .median()
            )
            found = sample(int(n), has_proxy, STUDIES // 2).clf.compare("y", **on, **given)
            yield f"{100 * (found['verdict'] == 'better').mean():.0f}"

    rows = [
        ("width over that asked for", widths(False)),
        ("the same with a judge", widths(True)),
        ("differences found, % (80 asked for)", powers(False)),
        ("the same with a judge", powers(True)),
    ]
    print_table("with the `n_needed` of a pilot of 300", names, rows)


if __name__ == "__main__":
    for table in (coverage, resampled, beside_ppi, rows_needed):
        if not sys.argv[2:] or table.__name__ in sys.argv[2:]:
            table()
