"""The studies that `simulate.py` repeats, and the true values that they are after.

A model's raw score is normal with unit variance, the positives' higher by `shift`, unless a design
gives it another shape. So the population's values are sums over a fine grid. The model reports a
probability that would be a little too bold for normal scores.
The runs of a simulation are the segments of one frame.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.optimize import brentq, fsolve, isotonic_regression
from scipy.special import expit, logit
from scipy.stats import norm

GRID, STEP = np.linspace(-12, 15, 54_001, retstep=True)
NOISE = np.linspace(-8, 8, 160_001)
SLOPE = 0.9
# In an audit, the raw score from which every row is labelled.
FLAGGED = 1.8


@dataclass(frozen=True)
class Design:
    rows: int
    prevalence: float
    shift: float = 1.5
    # Whether every run has the same number of positives.
    is_fixed: bool = False
    weights: str | None = None
    clusters: int | None = None
    # The standard deviation of the log of the clusters' sizes.
    unevenness: float = 0.0
    # "skewed", "bimodal" or "spread" for the positives' scores, or "coarse" for all.
    shape: str | None = None

    @property
    def arguments(self):
        weight, cluster = self.weights and "w", self.clusters and "user"
        return {"by": "run", "weight": weight, "cluster": cluster}

    @property
    def cut(self):
        return 0.6 * self.shift

    @property
    def threshold(self):
        return float(self.probability(self.cut))

    def _log_odds(self, raw):
        return logit(self.prevalence) + self.shift * (raw - self.shift / 2)

    def probability(self, raw):
        return expit(self._log_odds(raw) / SLOPE)

    def raw(self, probability):
        return (SLOPE * logit(probability) - logit(self.prevalence)) / self.shift + self.shift / 2

    def shaped(self, noise, y):
        """The raw score, which rises with a standard normal `noise`."""
        positive = {
            "skewed": lambda: 0.8 * (1 - np.exp(-0.7 * noise)) / 0.7 + 0.3,
            "bimodal": lambda: 0.6 * noise + np.where(noise < -1, -2.0, 0.6),
            "spread": lambda: 2.5 * noise,
        }.get(self.shape, lambda: noise)()
        raw = np.where(y, self.shift + positive, noise)
        return np.floor(raw) + 0.5 if self.shape == "coarse" else raw

    def chance_of_a_label(self, y, p, q):
        if self.weights == "sampled":  # High scores are likelier to be labelled.
            return 0.12 + 0.6 * expit((p + q) - 2)
        if self.weights == "audit":  # All that a model flags are, and few of the others.
            return np.where(np.maximum(p, q) >= FLAGGED, 1.0, 1 / 50)
        return np.where(y, 1.0, 1 / 50)

    def draw(self, runs, seed):
        """Two equally good models, `p` and `q`, and a `group` that makes no difference."""
        rng = np.random.default_rng(seed)
        units = self.clusters or self.rows * (3 if self.weights == "sampled" else 1)
        sizes = rng.lognormal(-(self.unevenness**2) / 2, self.unevenness, runs * units)
        user = np.arange(runs * units).repeat(np.ceil(sizes * self.rows / units).astype(int))
        size = len(user)

        def noise():
            if not self.clusters:
                return rng.normal(size=size)
            return (rng.normal(size=size) + rng.normal(size=runs * units)[user]) / np.sqrt(2)

        y = noise() < norm.ppf(self.prevalence)
        if self.is_fixed:
            y = user % units < round(self.prevalence * self.rows)
        shared = noise()
        p, q = (self.shaped((shared + noise()) / np.sqrt(2), y) for _ in range(2))
        df = pl.DataFrame({"run": user // units, "user": user, "y": y})
        df = df.with_columns(p=self.probability(p), q=self.probability(q))
        df = df.with_columns(group=rng.integers(2, size=size))
        if self.weights in ("sampled", "audit", "thinned"):
            chance = self.chance_of_a_label(y, p, q)
            return df.with_columns(w=1 / chance).filter(rng.random(size) < chance)
        return df.with_columns(w=rng.lognormal(0, 1.5, size)) if self.weights else df

    def reaching(self, cut):
        """The shares of the positives and of the negatives whose raw score reaches `cut`."""
        if self.shape is None:
            return norm.sf(cut - self.shift), norm.sf(cut)
        first_reaching = (self.shaped(NOISE, y).searchsorted(cut) for y in (True, False))
        return [norm.sf(np.append(NOISE, np.inf)[first]) for first in first_reaching]

    @np.errstate(all="ignore")
    def at_cut(self, cut):
        """The population's count metrics at a cut of the raw score."""
        recall, fpr = self.reaching(cut)
        tp, fp = self.prevalence * recall, (1 - self.prevalence) * fpr
        fn, tn = self.prevalence - tp, 1 - self.prevalence - fp
        f1, mirrored = (2 * right / (2 * right + fp + fn) for right in (tp, tn))
        threshold = self.probability(cut)
        return {
            "recall": recall,
            "fpr": fpr,
            "precision": tp / (tp + fp),
            "f1": f1,
            "macro_f1": (f1 + mirrored) / 2,
            "balanced_accuracy": (recall + 1 - fpr) / 2,
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
            "lr_positive": recall / fpr,
            "diagnostic_odds_ratio": tp * tn / (fp * fn),
            "ppv_at_prevalence_0.02": 0.02 * recall / (0.02 * recall + 0.98 * fpr),
            "net_benefit": tp - fp * threshold / (1 - threshold),
        }

    @cached_property
    def truth(self):
        recall, fpr = self.reaching(GRID - STEP / 2)
        positives = self.prevalence * -np.diff(recall, append=0)
        negatives = (1 - self.prevalence) * -np.diff(fpr, append=0)
        everyone, p, odds = positives + negatives, self.probability(GRID), self._log_odds(GRID)
        brier = positives @ (1 - p) ** 2 + negatives @ p**2
        gaps = np.bincount((10 * p).astype(int).clip(max=9), positives - everyone * p)
        precision = np.nan_to_num(self.at_cut(GRID - STEP / 2)["precision"])
        is_there = everyone > 0
        rates = (positives[is_there] / everyone[is_there]).clip(0, 1)
        isotonic = isotonic_regression(rates, weights=everyone[is_there]).x

        def residuals(line):
            return positives - everyone * expit(line[0] + line[1] * odds / SLOPE)

        fit = fsolve(lambda line: [residuals(line).sum(), residuals(line) @ odds], [0, 0.5])
        return self.at_cut(self.cut) | {
            "roc_auc": np.trapezoid(np.append(recall, 0)[::-1], np.append(fpr, 0)[::-1]),
            "average_precision": positives @ precision / self.prevalence,
            "brier": brier,
            "log_loss": positives @ np.logaddexp(0, -odds / SLOPE)
            + negatives @ np.logaddexp(0, odds / SLOPE),
            "scaled_brier": 1 - brier / (self.prevalence * (1 - self.prevalence)),
            "calibration_slope": fit[1],
            "calibration_intercept": brentq(lambda a: residuals([a, 1]).sum(), -5, 5),
            "observed_expected": self.prevalence / (everyone @ p),
            "ks": np.abs(recall - fpr).max(),
            "ece": np.abs(gaps).sum(),
            "miscalibration": brier - everyone[is_there] @ (isotonic * (1 - isotonic)),
            "recall_at_fpr_0.1": recall[fpr <= 0.1].max(),
            "specificity_at_recall_0.8": 1 - fpr[recall >= 0.8].min(),
        }


# The rules of `small_samples.py` were tuned on these.
TUNED = {
    "plain": Design(1000, 0.2),
    "sampled": Design(1000, 0.2, weights="sampled"),
    "wide weights": Design(300, 0.2, weights="wide"),
    "100 clusters": Design(1000, 0.2, clusters=100),
    "10 clusters": Design(400, 0.2, clusters=10),
    "unequal clusters": Design(500, 0.2, clusters=20, unevenness=1.2),
    "1% positive": Design(3000, 0.01),
    "10 positives": Design(200, 0.05, is_fixed=True),
    "10 negatives": Design(200, 0.95, is_fixed=True),
    "3 events": Design(150, 0.02),
    "AUC 0.97": Design(215, 15 / 215, shift=2.66, is_fixed=True),
    "AUC 0.58": Design(200, 0.2, shift=0.3),
}
UNTUNED = {
    "audit": Design(5000, 0.02, shift=2.5, weights="audit"),
    "thinned": Design(5000, 0.02, shift=2.5, weights="thinned"),
    "skewed": Design(300, 0.1, shift=2.0, shape="skewed"),
    "bimodal": Design(300, 0.1, shift=2.0, shape="bimodal"),
    "coarse": Design(300, 0.1, shift=2.0, shape="coarse"),
    "spread": Design(300, 0.1, shift=2.0, shape="spread"),
}
DESIGNS = TUNED | UNTUNED
