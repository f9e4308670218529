"""The measures of a validation study, each against its definition or scikit-learn."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from scipy import optimize, special, stats
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from support import CLASS_SCORES, close, predictions, small_frames

from polars_clfeval import DataError, metric

DF = predictions(300, digits=2)
Y, P, W = (DF[name].to_numpy() for name in ("y", "p", "w"))
TABLE = pl.DataFrame({"y": [1, 0, 1, 0], "pred": [1, 1, 0, 0], "k": [30, 5, 10, 15]})
Z = stats.norm.ppf(0.975)


def mean(values):
    return np.average(values, weights=W)


def isotonic():
    return IsotonicRegression().fit(P, Y, sample_weight=W).predict(P)


def slope():
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    return model.fit(special.logit(P)[:, None], Y, sample_weight=W).coef_.item()


def best_specificity(recall):
    fpr, tpr, _ = sk.roc_curve(Y, P, sample_weight=W, drop_intermediate=False)
    return (1 - fpr[tpr >= recall]).max()


OF_SCORES = {
    "gini": lambda: 2 * sk.roc_auc_score(Y, P, sample_weight=W) - 1,
    "calibration_intercept": lambda: optimize.brentq(
        lambda a: mean(Y - special.expit(a + special.logit(P))), -5, 5, xtol=1e-14
    ),
    "calibration_slope": slope,
    "observed_expected": lambda: mean(Y) / mean(P),
    "scaled_brier": lambda: 1 - mean((Y - P) ** 2) / (mean(Y) * (1 - mean(Y))),
    "miscalibration": lambda: mean((Y - P) ** 2) - mean((Y - isotonic()) ** 2),
    metric.specificity_at(recall=0.8): lambda: best_specificity(0.8),
    metric.log_loss(clip=0.1): lambda: sk.log_loss(Y, P.clip(0.1, 0.9), sample_weight=W),
}
OF_COUNTS = {
    "sensitivity": 3 / 4,
    "tpr": 3 / 4,
    "ppv": 6 / 7,
    "lr_positive": 3,
    "lr_negative": 1 / 3,
    "diagnostic_odds_ratio": 9,
    metric.ppv_at(prevalence=0.1): 0.075 / (0.075 + 0.225),
    metric.npv_at(prevalence=0.1): 0.675 / (0.675 + 0.025),
}


@pytest.mark.parametrize("each", OF_SCORES, ids=str)
def test_metrics_of_scores(each):
    found = DF.clf.metrics("y", score="p", weight="w", metrics=each)
    assert found[0, 2] == close(OF_SCORES[each](), 1e-7)


@pytest.mark.parametrize("each", OF_COUNTS, ids=str)
def test_metrics_of_counts(each):
    assert TABLE.clf.metrics("y", "pred", count="k", metrics=each)[0, 2] == close(OF_COUNTS[each])


def test_a_ratio_over_zero_is_infinite_and_zero_over_zero_null():
    no_alarms, no_calls = TABLE.filter(pl.col("k") != 5), TABLE.filter(pred=0)
    assert no_alarms.clf.metrics("y", "pred", metrics="lr_positive")[0, 2] == np.inf
    assert no_calls.clf.metrics("y", "pred", metrics="lr_positive")[0, 2] is None


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [1, 1, 0, 0], [1, 1, 1, 1]])
def test_a_slope_without_a_finite_fit_is_null(y):
    df = pl.DataFrame({"y": y, "p": [0.2, 0.4, 0.6, 0.8]})
    assert df.clf.metrics("y", score="p", metrics="calibration_slope")[0, 2] is None


def test_a_sure_score_has_no_logit():
    df = pl.DataFrame({"y": [0, 1], "p": [0.3, 1.0]})
    with pytest.raises(DataError, match=r"has 1\..*the clip will decide the slope"):
        df.clf.metrics("y", score="p", metrics="calibration_intercept")


def test_the_slope_has_the_sandwich_standard_error():
    x = np.stack([np.ones(len(P)), special.logit(P)], axis=1)
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x[:, 1:], Y)
    fitted = model.predict_proba(x[:, 1:])[:, 1]
    bread = np.linalg.inv(x.T * fitted * (1 - fitted) @ x)
    se = np.sqrt((bread @ (x.T * (Y - fitted) ** 2 @ x) @ bread)[1, 1] * 300 / 299)
    t = stats.t.ppf(0.975, np.bincount(Y).min() - 1)
    found = DF.clf.intervals("y", score="p", metrics="calibration_slope")
    assert found["se", "high"].row(0) == close((se, model.coef_.item() + t * se), 1e-6)


def test_top_label_ece_pools_the_highest_scores():
    df = predictions(300, classes=3)
    scores = df.select(CLASS_SCORES.values()).to_numpy()
    top, is_right = scores.max(axis=1), scores.argmax(axis=1) == df["y"].to_numpy()
    expected = np.abs(np.bincount((top * 5).astype(int), is_right - top)).sum() / 300
    found = df.clf.metrics("y", score=CLASS_SCORES, metrics=metric.ece(5, top_label=True))
    assert found["top_label_ece"].item() == close(expected)


ODDS = (pl.col("tp") * pl.col("tn") / (pl.col("fp") * pl.col("fn"))).alias("odds")


@pytest.mark.parametrize(
    "each", ["diagnostic_odds_ratio", ODDS, metric.custom(ODDS, True, range=(0, np.inf))]
)
def test_an_odds_ratio_has_woolfs_bounds(each):
    factor = np.exp(Z * np.sqrt((1 / TABLE["k"]).sum() * 60 / 59))
    found = TABLE.clf.intervals("y", "pred", count="k", metrics=each)
    assert found["low", "high"].row(0) == close((9 / factor, 9 * factor), 1e-6)


def test_bounds_keep_to_a_stated_range():
    lead = (pl.col("tp") - pl.col("fn")) / (pl.col("tp") + pl.col("fn"))
    df = pl.DataFrame({"y": 1, "pred": [1] * 9 + [0]})
    free, held = (
        df.clf.intervals("y", "pred", metrics=metric.custom(lead, True, range=limits))["high"][0]
        for limits in (None, (-1, 1))
    )
    assert held < 1 < free


def test_the_isotonic_curve_has_a_row_per_level(call):
    found = call(DF, "calibration_curve", "y", "p", strategy="isotonic", weight="w")
    levels, sizes = np.unique(isotonic().round(12), return_counts=True)
    assert found["observed"].to_list() == close(levels.tolist())
    assert found["n"].to_list() == sizes.tolist()


@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"cluster": "user"}], ids=str)
@pytest.mark.parametrize(("method", "name"), [("roc", "recall"), ("pr_curve", "precision")])
def test_a_band_is_the_interval_at_each_threshold(method, name, more):
    band = getattr(DF.clf, method)("y", "p", level=0.9, by="g", **more)
    for threshold in (0.3, 0.62):
        found = band.filter(pl.col("threshold") >= threshold).group_by("g").last().sort("g")
        on = {"threshold": threshold, "metrics": name, "level": 0.9, "by": "g"}
        expected = DF.clf.intervals("y", score="p", **on, **more)
        np.testing.assert_allclose(found["low", "high"], expected["low", "high"], rtol=1e-6)


def test_the_band_of_net_benefit_in_a_large_sample_is_that_of_a_mean():
    df = predictions(20_000)
    gains = (df["p"] >= 0.25) * (df["y"] - (1 - df["y"]) / 3)
    found = df.clf.decision_curve("y", "p", thresholds=[0.25], level=0.95)
    assert found["high"][0] - found["low"][0] == close(2 * Z * stats.sem(gains), 0.01)
    assert (found["high"][0] + found["low"][0]) / 2 == close(gains.mean(), 0.001)


@given(small_frames(3, least=8).filter(lambda df: df["y"].n_unique() == 3))
def test_the_area_under_a_macro_curve_is_the_macro_metric(df):
    truth, scores = np.eye(3)[df["y"]], df.select(CLASS_SCORES.values()).to_numpy()
    roc, pr = (
        f("y", CLASS_SCORES, average="macro", weight="w") for f in (df.clf.roc, df.clf.pr_curve)
    )
    auc = sk.roc_auc_score(truth, scores, sample_weight=df["w"])
    precision = sk.average_precision_score(truth, scores, sample_weight=df["w"])
    assert (np.trapezoid(roc["tpr"], roc["fpr"]), roc["roc_auc"][0]) == close((auc, auc))
    assert (pr["recall"].diff() * pr["precision"]).sum() == close(precision)


@pytest.mark.parametrize(("hired", "verdict"), [(6000, "worse"), (7000, "non_inferior")])
def test_the_four_fifths_rule(hired, verdict):
    df = pl.DataFrame({"g": list("AABB"), "y": 1, "pred": [1, 0, 1, 0]})
    df = df.with_columns(k=pl.Series([8000, 2000, hired, 10_000 - hired]))
    on = {"count": "k", "across": "g", "metrics": "recall", "scale": "ratio", "margin": 0.2}
    found = df.clf.compare("y", "pred", baseline="A", **on)
    # Katz and others (1978).
    factor = np.exp(Z * np.sqrt(1 / 8000 + 1 / hired - 2 / 10_000))
    expected = [hired / 8000 * each for each in (1, 1 / factor, factor)]
    assert list(found["ratio", "low", "high"].row(0)) == close(expected, 2e-4)
    assert found["verdict"].item() == verdict


def test_a_table_has_a_row_per_key_and_a_column_per_metric():
    df = pl.DataFrame({"g": list("aabb"), "y": 1, "pred": [1, 0, 1, 0], "k": [8, 2, 5, 5]})
    on = {"by": "g", "count": "k", "metrics": ["recall", "fpr"]}
    assert df.clf.intervals("y", "pred", **on).clf.table(digits=2).rows() == [
        ("a", "10", "0.80 (0.49 to 0.94)", None),
        ("b", "10", "0.50 (0.24 to 0.76)", None),
    ]
    plain = df.lazy().clf.metrics("y", "pred", **on).clf.table()
    assert plain["recall"].to_list() == ["0.800", "0.500"]
    with pytest.raises(DataError, match="takes a result of"):
        df.clf.table()


@pytest.mark.parametrize("rows", [DF, DF.sort("y"), DF.sort("p")], ids=["mixed", "by y", "by p"])
@pytest.mark.parametrize("name", ["calibration_intercept", "calibration_slope"])
def test_a_fit_that_starts_from_some_of_the_rows(name, rows, monkeypatch):
    monkeypatch.setattr("polars_clfeval._arrays.logistic.ROUGH_FIT_ROWS", 30)
    found = rows.clf.metrics("y", score="p", weight="w", metrics=name)[name].item()
    assert found == pytest.approx(OF_SCORES[name](), rel=1e-7)
