"""`scorer` inside scikit-learn, against its own scorers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn import metrics as sk
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import close

from polars_clfeval import DataError, metric, scorer

X, THREE = make_classification(200, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
TWO, WORDS = (THREE == 1) * 1, np.where(THREE == 1, "bad", "ok")
WEIGHT = np.random.default_rng(0).choice([0.2, 1, 5], len(X))
COST = metric.custom((5 * pl.col("fn") + pl.col("fp")).alias("cost"), greater_is_better=False)


def cost(y, pred, sample_weight=None):
    _, fp, fn, _ = sk.confusion_matrix(y, pred, sample_weight=sample_weight).ravel()
    return 5 * fn + fp


def folds(scoring, y, model=None, x=X):
    model = LogisticRegression() if model is None else model
    return cross_val_score(model, x, y, scoring=scoring, cv=3, error_score="raise").tolist()


def of_probabilities(function, **more):
    return sk.make_scorer(function, response_method="predict_proba", **more)


CASES = {
    "labels": (scorer("f1"), "f1", TWO),
    "loss": (scorer("log_loss"), "neg_log_loss", THREE),
    "class scores": (scorer(metric.top_k_accuracy(2)), "top_k_accuracy", THREE),
    "macro": (scorer("roc_auc"), "roc_auc_ovr", THREE),
    "average": (scorer("f1", average="weighted"), "f1_weighted", pl.Series(THREE)),
    "custom": (scorer(COST), sk.make_scorer(cost, greater_is_better=False), TWO),
    "first class": (
        scorer("average_precision", positive="bad"),
        of_probabilities(sk.average_precision_score, pos_label="bad"),
        pd.Series(WORDS, dtype="category"),
    ),
    "threshold": (
        scorer("recall", threshold=0.2),
        of_probabilities(lambda y, p: sk.recall_score(y, p >= 0.2)),
        TWO,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_folds_are_scikit_learns_after_pickling(case):
    ours, theirs, y = CASES[case]
    assert folds(pickle.loads(pickle.dumps(ours)), y) == close(folds(theirs, y))


def test_a_model_without_probabilities():
    found = folds(scorer("roc_auc", positive="bad"), WORDS, LinearSVC())
    assert found == close(folds("roc_auc", TWO, LinearSVC()), 1e-3)
    with pytest.raises(DataError, match="predict_proba, which LinearSVC lacks"):
        folds(scorer("brier"), TWO, LinearSVC())


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        DecisionTreeClassifier(max_depth=3, random_state=0),
    ],
    ids=["scores in a matrix", "scores in a list"],
)
def test_several_labels(model):
    x, y = make_multilabel_classification(200, allow_unlabeled=False, random_state=0)
    for ours, theirs in [
        (scorer("f1", average="samples"), "f1_samples"),
        (scorer("roc_auc"), "roc_auc"),
    ]:
        assert folds(ours, y, model, x) == close(folds(theirs, y, model, x))


@pytest.mark.slow
@pytest.mark.parametrize("is_routed", [True, False])
def test_a_weighted_search_in_two_processes(is_routed):
    def searched(scoring):
        model = LogisticRegression()
        model = model.set_fit_request(sample_weight=True) if is_routed else model
        search = GridSearchCV(
            model, {"C": [0.01, 1]}, scoring=scoring, refit="cost", n_jobs=2, cv=3
        )
        found = search.fit(X, TWO, sample_weight=WEIGHT).cv_results_
        return [*found["mean_test_cost"], *found["mean_test_roc_auc"], search.best_score_]

    with sklearn.config_context(enable_metadata_routing=is_routed):
        theirs = {
            "cost": sk.make_scorer(cost, greater_is_better=False),
            "roc_auc": sk.get_scorer("roc_auc"),
        }
        for each in theirs.values() if is_routed else []:
            each.set_score_request(sample_weight=True)
        assert searched(scorer([COST, "roc_auc"])) == close(searched(theirs))


def test_weights_may_be_declined_or_go_by_another_name():
    def scores(scoring, **params):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        return cross_validate(model, X, TWO, scoring=scoring, params=params)["test_score"].tolist()

    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (
            s.set_score_request(sample_weight="w") for s in (scorer("f1"), sk.get_scorer("f1"))
        )
        assert scores(ours, w=WEIGHT) == close(scores(theirs, w=WEIGHT))
        assert scores(ours, w=WEIGHT) != close(scores(ours))


def test_undefined_is_nan_and_a_metric_needs_a_direction():
    assert np.isnan(scorer("precision")(DummyClassifier().fit(X, TWO), X, TWO))
    with pytest.raises(DataError, match="no direction"):
        scorer(["f1", "selection_rate"])


class Fixed:
    """A fitted model whose input is its own matrix of probabilities."""

    def __init__(self, classes):
        self.classes_ = np.array(classes)

    def predict_proba(self, x):
        return np.array(x)

    def predict(self, x):
        return self.classes_[np.argmax(x, axis=1)]


def test_a_fold_that_lacks_a_class_is_the_same_problem():
    y, said = [0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 1]
    assert scorer("f1")(Fixed([0, 1, 2]), np.eye(3)[said], y) == close((8 / 9 + 2 / 3) / 2)


def test_a_class_that_the_model_never_saw_has_no_probability():
    p, y = [[0.8, 0.2], [0.4, 0.6], [0.5, 0.5]], [-1, 1, 0]
    found = scorer(metric.log_loss(clip=1e-9))(Fixed([-1, 1]), p, y)
    assert found == close(np.log([0.8, 0.6, 1e-9]).mean(), 1e-6)


@pytest.mark.parametrize(
    ("names", "asked", "cause"),
    [
        (["EU", "NA", "US"], "accuracy", "looks like a missing value"),
        (["low", "mid", "high"], metric.weighted_kappa(), "needs the order"),
    ],
)
def test_an_ordered_truth_stands_in_for_labels(names, asked, cause):
    y = np.array(names)[THREE]
    model = LogisticRegression().fit(X, y)
    with pytest.raises(DataError, match=f"{cause}.*ordered pandas Categorical"):
        scorer(asked)(model, X, y)
    kappa = sk.cohen_kappa_score(y, model.predict(X), labels=names, weights="quadratic")
    expected = model.score(X, y) if asked == "accuracy" else kappa
    assert scorer(asked)(model, X, pl.Series(y, dtype=pl.Enum(names))) == close(expected)


@pytest.mark.parametrize("dtype", [int, float])
def test_a_stray_label_does_not_make_a_search_an_average(dtype):
    x, y = np.arange(600.0)[:, None] / 100, (np.arange(600) >= 400).astype(dtype)
    y[0] = 2
    model = LogisticRegression().fit(x, y)
    with pytest.raises(DataError, match=f"has {dtype(2)} in 1 row"):
        scorer("f1")(model, x, y)
    assert scorer("f1", positive=1)(model, x, y) == close(
        sk.f1_score(y == 1, model.predict(x) == 1)
    )


def test_a_margin_per_pair_is_not_read_as_one_per_class():
    pairwise = SVC(decision_function_shape="ovo")
    for model in (pairwise, GridSearchCV(make_pipeline(pairwise), {})):
        with pytest.raises(DataError, match="decision_function_shape"):
            scorer("roc_auc")(model.fit(X, THREE), X, THREE)
    assert folds(scorer("roc_auc"), TWO, pairwise) == close(folds("roc_auc", TWO, pairwise))


def test_an_outlier_detector():
    model, y = IsolationForest(n_estimators=5, random_state=0).fit(X), 1 - 2 * TWO
    for name in ("roc_auc", "f1"):
        assert scorer(name)(model, X, y) == close(sk.get_scorer(name)(model, X, y))


def stopped_early(scoring):
    model = HistGradientBoostingClassifier(
        scoring=scoring, early_stopping=True, max_iter=8, random_state=0
    )
    return model.fit(X, THREE, sample_weight=WEIGHT).validation_score_


def searched_in_a_dict(scoring):
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring={"a": scoring}, refit="a")
    return [search.fit(X, THREE, sample_weight=WEIGHT).best_score_]


def left_one_out(scoring):
    return [RidgeClassifierCV(scoring=scoring).fit(X, THREE).best_score_]


@pytest.mark.parametrize("use", [stopped_early, searched_in_a_dict, left_one_out])
def test_other_places_that_take_a_scoring(use):
    assert list(use(scorer("f1"))) == close(list(use("f1_macro")))
