"""The studies that `simulate.py` repeats, and the true values that they are after.

A model's raw score is normal with unit variance, the positives' higher by `shift`, so the
population's values are sums over a fine grid. It reports a probability that is a little too bold.
The runs of a simulation are the segments of one frame.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import norm

GRID, STEP = np.linspace(-7, 10, 34_001, retstep=True)
SLOPE = 0.9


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
        p, q = (self.shift * y + (shared + noise()) / np.sqrt(2) for _ in range(2))
        df = pl.DataFrame({"run": user // units, "user": user, "y": y})
        df = df.with_columns(p=self.probability(p), q=self.probability(q))
        df = df.with_columns(group=rng.integers(2, size=size))
        if self.weights == "sampled":  # High scores are likelier to be labelled.
            chance = 0.12 + 0.6 * expit((p + q) - 2)
            return df.with_columns(w=1 / chance).filter(rng.random(size) < chance)
        return df.with_columns(w=rng.lognormal(0, 1.5, size)) if self.weights else df

    @np.errstate(all="ignore")
    def at_cut(self, cut):
        """The population's count metrics at a cut of the raw score."""
        recall, fpr = norm.sf(cut - self.shift), norm.sf(cut)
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
        positives = self.prevalence * norm.pdf(GRID - self.shift) * STEP
        negatives = (1 - self.prevalence) * norm.pdf(GRID) * STEP
        everyone, p, odds = positives + negatives, self.probability(GRID), self._log_odds(GRID)
        brier = positives @ (1 - p) ** 2 + negatives @ p**2
        gaps = np.bincount((10 * p).astype(int).clip(max=9), positives - everyone * p)
        return self.at_cut(self.cut) | {
            "roc_auc": norm.cdf(self.shift / np.sqrt(2)),
            "average_precision": positives @ self.at_cut(GRID)["precision"] / self.prevalence,
            "brier": brier,
            "log_loss": positives @ np.logaddexp(0, -odds / SLOPE)
            + negatives @ np.logaddexp(0, odds / SLOPE),
            "scaled_brier": 1 - brier / (self.prevalence * (1 - self.prevalence)),
            "calibration_slope": SLOPE,
            "calibration_intercept": brentq(
                lambda a: everyone @ expit(a + odds / SLOPE) - self.prevalence, -5, 5
            ),
            "observed_expected": self.prevalence / (everyone @ p),
            "ks": 2 * norm.cdf(self.shift / 2) - 1,
            "ece": np.abs(gaps).sum(),
            "miscalibration": everyone @ (p - expit(odds)) ** 2,
            "recall_at_fpr_0.1": norm.sf(norm.isf(0.1) - self.shift),
            "specificity_at_recall_0.8": norm.cdf(self.shift + norm.ppf(0.2)),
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
DESIGNS = TUNED
