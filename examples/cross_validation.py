"""Pick among scikit-learn models by repeated cross-validation.

The data is the Wisconsin breast cancer set of Wolberg, Street and Mangasarian, which comes with
scikit-learn.
"""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import polars_clfeval  # noqa: F401

x, is_benign = load_breast_cancer(return_X_y=True)
malignant = is_benign == 0
learners = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(15)),
    "naive Bayes": GaussianNB(),
    "tree": DecisionTreeClassifier(max_depth=4, random_state=0),
}

# A row per learner, fold and case. Every learner gets the same folds.
parts = []
folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0)
for fold, (train, test) in enumerate(folds.split(x, malignant)):
    for name, learner in learners.items():
        p = learner.fit(x[train], malignant[train]).predict_proba(x[test])[:, 1]
        part = {"learner": name, "fold": fold, "case": test, "malignant": malignant[test], "p": p}
        parts.append(pl.DataFrame(part))
df = pl.concat(parts)

compared = df.clf.compare(
    "malignant",
    score="p",
    model="learner",
    id="case",
    run="fold",
    baseline="best",
    metrics=["accuracy", "roc_auc"],
)
with pl.Config(fmt_str_lengths=40, tbl_cols=-1, tbl_width_chars=160):
    print(compared.clf.table())

Path("output").mkdir(exist_ok=True)
compared.clf.plot().save("output/cross_validation.html")
