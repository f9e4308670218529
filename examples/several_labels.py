"""Tag scikit-learn's handwritten digits with several traits each, at a threshold per trait."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import polars_clfeval  # noqa: F401

TRAITS = {"even": [0, 2, 4, 6, 8], "loop": [0, 6, 8, 9], "prime": [2, 3, 5, 7], "two loops": [8]}
LABELS = list(TRAITS)

pixels, digit = load_digits(return_X_y=True)
holds = np.column_stack([np.isin(digit, digits) for digits in TRAITS.values()])
traits = [[label for label in LABELS if each in TRAITS[label]] for each in digit]
df = pl.DataFrame({"digit": digit, "traits": traits}).clf.split((0.5, 0.25, 0.25), stratify="digit")

is_train = (df["split"] == "train").to_numpy()
model = OneVsRestClassifier(LogisticRegression(C=0.3)).fit(pixels[is_train] / 16, holds[is_train])
df = df.with_columns(p=model.predict_proba(pixels / 16))

on = {"truth": "traits", "score": "p", "score_labels": LABELS}
picked = df.filter(split="validation").clf.pick_threshold(**on, maximize="f1")
test = df.filter(split="test")
summary = pl.concat(
    test.clf.intervals(**on, threshold=threshold, metrics="f1").with_columns(threshold=pl.lit(name))
    for name, threshold in [("0.5 for all", 0.5), ("picked", picked)]
)
print("Each trait's threshold:", picked.select("label", "threshold", "f1"))
print("Macro F1 on the test rows:", summary.select("threshold", "value", "low", "high"))
worst = test.clf.find_errors(**on, threshold=picked, top=3)
print("The surest mistakes:", worst.select("digit", "traits", "clf_pred", "clf_margin"))

Path("output").mkdir(exist_ok=True)
test.clf.pr_curve(**on).clf.plot().save("output/traits.html")
