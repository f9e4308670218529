"""Metrics, keys and labels as text that fits a chart and still tells them apart."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import polars as pl

LONGEST = 44
# The label of the classes that `positive=` merges.
REST = "(any other)"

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


def key_names(keys: Sequence[pl.Series], shorten: bool = True) -> list[str]:
    """A name for each row of the keys. A bare number or Boolean gets its column's name too."""
    parts = []
    for key in keys:
        prefix = f"{key.name} = " if key.dtype.is_numeric() or key.dtype == pl.Boolean else ""
        texts = [prefix + text_of(value) for value in key]
        parts.append(shortened(texts) if shorten else texts)
    return numbered([" · ".join(each) for each in zip(*parts, strict=True)])


def shortened(texts: list[str]) -> list[str]:
    """Cut long texts: first what they all share at either end, then from the middle."""
    long = list({text for text in texts if len(text) > LONGEST})
    start = _shared_words(long)
    end = _shared_words([text[start:][::-1] for text in long])

    def cut(text: str) -> str:
        if len(text) > LONGEST:
            head, own, tail = text[:start], text[start : len(text) - end], text[len(text) - end :]
            text = _elided(head, 18) + own + ("…" if len(tail) > 12 else tail)
        return _elided(text, LONGEST)

    return list(map(cut, texts))


def _shared_words(texts: list[str]) -> int:
    """The length of the whole words with which two or more texts all start."""
    same = takewhile(lambda letters: len({*letters}) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in same).rfind(" ") + 1 if len(texts) > 1 else 0


def _elided(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def numbered(texts: list[str]) -> list[str]:
    """Number the repeats, since a chart merges whatever reads the same."""
    seen: Counter[str] = Counter()
    unique = []
    for text in texts:
        seen[text] += 1
        unique.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return unique
