"""Train two models on scikit-learn's handwritten digits, then see how good they are."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import BernoulliNB

import polars_clfeval  # noqa: F401

pixels, digit = load_digits(return_X_y=True)
ink = pixels.sum(axis=1)
pixels = pixels / 16
models = {"bayes": BernoulliNB(binarize=0.5), "logistic": LogisticRegression(max_iter=1000)}
df = pl.DataFrame(
    {"digit": digit, "ink": ink}
    | {
        name: cross_val_predict(m, pixels, digit, method="predict_proba")
        for name, m in models.items()
    }
).with_columns(stroke=np.where(ink < ink.mean(), "thin", "thick"))

with pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=130, float_precision=3):
    print(df.clf.confusion("digit", score="logistic", by="stroke"))
    print(df.clf.metrics("digit", score=list(models), by="stroke"))

# The rest asks one question of the same scores: is this an eight?
eights = df.select("ink", "stroke", pl.col(models).arr.get(8), eight=pl.col("digit") == 8)
output = Path("output")
output.mkdir(exist_ok=True)
charts = {
    "confusion": df.clf.confusion_matrix("digit", score="logistic"),
    "roc": eights.clf.roc("eight", list(models), by="stroke"),
    "precision_recall": eights.clf.pr_curve("eight", list(models), by="stroke"),
}
for name, result in charts.items():
    result.clf.plot().save(output / f"{name}.html")

report = eights.clf.report(
    "eight", score=list(models), by="stroke", features=["ink"], title="Is this digit an eight?"
)
report.save(output / "report.html")
print(f"The charts are in {output.resolve()}. Start with report.html.")
