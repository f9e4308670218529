"""Metrics, keys and labels as text that fits a chart and still tells them apart."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

LONGEST = 44

_PLAIN = """accuracy precision recall balanced_accuracy specificity sensitivity prevalence
selection_rate average_precision log_loss diagnostic_odds_ratio gini calibration_intercept
calibration_slope miscalibration hamming_loss coverage threshold"""
_TITLES = {
    **{name: name.replace("_", " ").capitalize() for name in _PLAIN.split()},
    **{name: name.upper() for name in ("npv", "ppv", "mcc", "ks", "ece", "aurc")},
    "tpr": "True positive rate",
    "fpr": "False positive rate",
    "fnr": "False negative rate",
    "jaccard": "Jaccard index",
    "kappa": "Cohen’s kappa",
    "linear_kappa": "Linear kappa",
    "quadratic_kappa": "Quadratic kappa",
    "youden": "Youden’s J",
    "roc_auc": "ROC AUC",
    "roc_auc_ovo": "One-vs-one ROC AUC",
    "roc_auc_tie_bound": "ROC AUC tie bound",
    "brier": "Brier score",
    "scaled_brier": "Scaled Brier score",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "observed_expected": "Observed / expected",
    "top_label_ece": "Top-label ECE",
    "label_ranking_ap": "Label ranking AP",
}
# Of metrics that take a number, which stands for "#".
_NUMBERED_TITLES = {
    "f#": "F#",
    "partial_auc_#": "Partial AUC to FPR #",
    "recall_at_fpr_#": "Recall at FPR #",
    "recall_at_precision_#": "Recall at precision #",
    "specificity_at_recall_#": "Specificity at recall #",
    "precision_at_#": "Precision in the top #",
    "ppv_at_prevalence_#": "PPV at prevalence #",
    "npv_at_prevalence_#": "NPV at prevalence #",
    "top_#_accuracy": "Top-# accuracy",
}


def metric_title(name: str) -> str:
    """A metric's name as people write it. A name that is not ours stays as given."""
    for pattern, title in _NUMBERED_TITLES.items():
        if found := re.fullmatch(pattern.replace("#", r"(\d+(?:\.\d+)?)"), name):
            return title.replace("#", found[1])
    return _TITLES.get(name, name)


def text_of(value: Any, null: str = "(null)") -> str:
    return null if value is None else str(value) or "(empty)"


def texts_of(key: pl.Series) -> list[str]:
    """Moments read as their own clock shows them, and no finer than they differ."""
    if key.dtype == pl.Datetime:
        spec = clock_format(key)
        if key.dt.to_string(spec).n_unique() < key.n_unique():
            spec += " %Z"  # The hour that a change of clocks repeats.
        key = key.dt.to_string(spec)
    return [text_of(value) for value in key]


def clock_format(moments: pl.Series) -> str:
    clock = moments.cast(pl.Datetime) if moments.dtype == pl.Date else moments
    clock = clock.dt.replace_time_zone(None)
    for unit, spec in (("1d", "%Y-%m-%d"), ("1m", "%Y-%m-%d %H:%M")):
        if (clock.dt.truncate(unit) == clock).all():
            return spec
    return "%Y-%m-%d %H:%M:%S%.f"


def key_names(keys: Sequence[pl.Series], shorten: bool = True) -> list[str]:
    """A name for each row of the keys. A bare number or Boolean gets its column's name too."""
    parts = []
    for key in keys:
        prefix = f"{key.name} = " if key.dtype.is_numeric() or key.dtype == pl.Boolean else ""
        texts = [prefix + text for text in texts_of(key)]
        parts.append(shortened(texts) if shorten else texts)
    return numbered([" · ".join(each) for each in zip(*parts, strict=True)])


def shortened(texts: list[str], most: int = LONGEST) -> list[str]:
    """Cut long texts in the middle. Those that would then read alike keep where they differ."""
    cuts = {text: _elided(text, most) for text in texts}
    times = Counter(cuts.values())
    alike = sorted(text for text, cut in cuts.items() if times[cut] > 1)
    for i, text in enumerate(alike):
        # In sorted order, a text shares its longest start with a neighbour.
        others = [other for other in alike[max(i - 1, 0) : i + 2] if other != text]
        differs = max(_shared_start(text, other) for other in others)
        start = max(text.rfind(" ", 0, differs) + 1, differs - most // 3)
        head = text[:start] if start <= most // 3 else f"{text[: most // 3 - 1]}…"
        own = head + text[start:]
        cuts[text] = own if len(own) <= most else f"{own[: most - 1]}…"
    return [cuts[text] for text in texts]


def _shared_start(text: str, other: str) -> int:
    unlike = (i for i, (a, b) in enumerate(zip(text, other, strict=False)) if a != b)
    return next(unlike, min(len(text), len(other)))


def _elided(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def numbered(texts: list[str]) -> list[str]:
    """Number the repeats, since a chart merges whatever reads the same."""
    times: Counter[str] = Counter()
    unique: dict[str, None] = {}
    for text in texts:
        name = text
        while name in unique:
            times[text] += 1
            name = f"{text} ({times[text] + 1})"
        unique[name] = None
    return list(unique)
