"""`ci_method` against SciPy and the definitions. pROC's own values are in `tests/metrics`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from support import CLASS_SCORES, assert_same, close, predictions

from polars_clfeval import DataError

DF = predictions(150, digits=1)
Z = stats.norm.ppf(0.95)


def placements(df, score):
    """Each positive's share of negatives beaten, and each negative's of positives lost to."""
    positives, negatives = (df.filter(y=y)[score].to_numpy() for y in (1, 0))
    wins = (np.sign(positives[:, None] - negatives) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def delong_variance(sides):
    return sum(each.var(ddof=1) / len(each) for each in sides)


@pytest.mark.parametrize(("ours", "scipys"), [("wilson", "wilson"), ("clopper_pearson", "exact")])
@pytest.mark.parametrize(("hits", "trials"), [(0, 7), (1, 1), (18, 20), (20, 20)])
def test_shares(ours, scipys, hits, trials):
    df = pl.DataFrame({"y": [1, 1, 0], "pred": [1, 0, 0], "k": [hits, trials - hits, 5]})
    found = df.clf.intervals("y", "pred", count="k", metrics="recall", level=0.9, ci_method=ours)
    expected = stats.binomtest(hits, trials).proportion_ci(0.9, scipys)
    assert found["low", "high", "ci_method"].row(0) == close((*expected, ours), 1e-7)


def test_each_metric_takes_the_first_method_that_serves_it(call):
    methods, names = ["wilson", "delong", "wald"], ["roc_auc", "recall", "f1"]
    found = call(DF, "intervals", "y", score="p", metrics=names, level=0.9, ci_method=methods)
    assert found["ci_method"].to_list() == ["delong", "wilson", "wald"]
    auc, _, f1 = found.to_dicts()
    sides = placements(DF, "p")
    assert auc["low"] == close(sides[0].mean() - Z * delong_variance(sides) ** 0.5)
    assert f1["high"] == close(sk.f1_score(DF["y"], DF["p"] >= 0.5) + Z * f1["se"])


def test_delongs_bounds_stop_at_1():
    df = pl.DataFrame({"y": [0, 0, 0, 1, 0, 1, 1, 1], "p": range(8)})
    assert df.clf.intervals("y", score="p", metrics="roc_auc", ci_method="delong")["high"][0] == 1


def test_delongs_paired_test():
    on = {"metrics": "roc_auc", "level": 0.9, "ci_method": "delong"}
    row = DF.clf.compare("y", score=["p", "q"], **on).row(0, named=True)
    gaps = [q - p for q, p in zip(placements(DF, "q"), placements(DF, "p"), strict=True)]
    gap, se = gaps[0].mean(), delong_variance(gaps) ** 0.5
    assert (row["low"], row["p_value"]) == close((gap - Z * se, 2 * stats.norm.sf(abs(gap) / se)))


def test_delongs_test_of_two_groups_is_welchs():
    df = DF.with_columns(part=pl.row_index() < 40)
    found = df.clf.compare("y", score="p", across="part", metrics="roc_auc", ci_method="delong")
    moments = []
    for own in df.partition_by("part"):
        sides = placements(own, "p")
        moments += [sides[0].mean(), (delong_variance(sides) * len(own)) ** 0.5, len(own)]
    expected = stats.ttest_ind_from_stats(*moments, equal_var=False)
    assert found["p_value"].item() == close(expected.pvalue)


@pytest.mark.parametrize("how", ["alone", "paired", "groups"])
def test_percentiles_agree_with_scipys_bootstrap(how):
    """A skewed loss, of which the percentiles are not symmetric."""
    rng = np.random.default_rng(0)
    p, q = np.exp(-rng.lognormal(-1, 1, (2, 120)))
    df = pl.DataFrame({"y": 1, "p": p, "q": q, "g": np.arange(120) % 2})
    on = {"metrics": "log_loss", "ci_method": "percentile", "bootstrap": 20_000}
    found, samples = {
        "alone": lambda: (df.clf.intervals("y", score="p", **on), [-np.log(p), np.zeros(2)]),
        "paired": lambda: (
            df.clf.compare("y", score=["p", "q"], **on),
            [np.log(p / q), np.zeros(2)],
        ),
        "groups": lambda: (
            df.clf.compare("y", score="p", across="g", **on),
            [-np.log(p[1::2]), -np.log(p[::2])],
        ),
    }[how]()
    first, second = (rng.choice(each, (20_000, len(each))).mean(axis=1) for each in samples)
    drawn = first - second
    assert found["low", "high"].row(0) == pytest.approx(
        np.quantile(drawn, [0.025, 0.975]), abs=0.008
    )
    if how != "alone":
        tail = min((drawn <= 0).mean(), (drawn >= 0).mean())
        assert found["p_value"].item() == pytest.approx(2 * tail, abs=0.02)


@pytest.mark.parametrize(
    ("how", "name"),
    [({"pred": ["pred", "other"]}, "tango"), ({"pred": "pred", "across": "c"}, "newcombe")],
)
def test_wilson_is_tangos_for_models_and_newcombes_for_groups(how, name):
    on = how | {"metrics": "recall", "adjust": False}
    found = DF.clf.compare("y", ci_method="wilson", **on)
    assert set(found["ci_method"]) == {name}
    assert_same(found, DF.clf.compare("y", **on))


def test_our_own_bounds_bear_no_bare_published_name():
    names = ["recall", "roc_auc", "f1", "lr_positive", "ks"]
    found = DF.clf.intervals("y", score="p", metrics=names)["ci_method"].to_list()
    assert found == [
        "wilson",
        "delong+score",
        "linearisation+score",
        "linearisation+logit",
        "bootstrap+score",
    ]
    found = DF.clf.compare("y", score=["p", "q"], metrics=names[:3], adjust=False)["ci_method"]
    assert found.to_list() == ["tango", "delong+mover", "linearisation+tango"]


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("intervals", {"metrics": "f1", "ci_method": "wilson"}, "serves 'f1': 'wilson' is for a"),
        ("intervals", {"metrics": "roc_auc", "ci_method": "delong", "weight": "w"}, "no `weight`"),
        ("intervals", {"metrics": "recall", "ci_method": "wilson", "average": "macro"}, "average"),
        ("intervals", {"ci_method": "bca"}, "`ci_method` must be one of"),
        ("intervals", {"ci_method": []}, "`ci_method` must be one of"),
        ("compare", {"metrics": "recall", "ci_method": "clopper_pearson"}, "for a difference"),
        ("compare", {"metrics": "precision", "ci_method": "wilson"}, "the same rows"),
        ("compare", {"ci_method": "wald", "scale": "ratio"}, "Leave it out for a ratio"),
    ],
)
def test_a_method_that_does_not_serve_raises_at_the_call(method, arguments, cause):
    with pytest.raises(DataError, match=cause):
        getattr(DF.lazy().clf, method)("y", score=["p", "q"], **arguments)


def test_an_average_that_only_the_labels_reveal_raises_too():
    with pytest.raises(DataError, match="AUC of one class"):
        predictions(classes=3).clf.intervals(
            "y", score=CLASS_SCORES, metrics="roc_auc", ci_method="delong"
        )


TABLE = pl.DataFrame({"y": [1, 1, 0, 0], "pred": [1, 0, 1, 0], "k": [36, 9, 10, 45]})


@pytest.mark.parametrize(
    ("name", "value", "variance_of_log"),
    [
        ("diagnostic_odds_ratio", 18, 1 / 36 + 1 / 9 + 1 / 10 + 1 / 45),
        ("lr_positive", 0.8 / (10 / 55), 1 / 36 - 1 / 45 + 1 / 10 - 1 / 55),
        ("lr_negative", 0.2 / (45 / 55), 1 / 9 - 1 / 45 + 1 / 45 - 1 / 55),
    ],
)
def test_wald_takes_the_log_of_a_ratio(name, value, variance_of_log):
    found = TABLE.clf.intervals("y", "pred", count="k", metrics=name, level=0.9, ci_method="wald")
    factor = np.exp(Z * variance_of_log**0.5)
    assert found["low", "high"].row(0) == close((value / factor, value * factor), 1e-6)


def test_wald_for_kappa_is_fleisss():
    """The bounds are those of statsmodels' `cohens_kappa`."""
    found = TABLE.clf.intervals("y", "pred", count="k", metrics="kappa", ci_method="wald")
    assert found["low", "high"].row(0) == close((0.4620598, 0.7718112), 1e-6)


def test_wald_for_calibration_rests_on_the_fits_information():
    names, logits = ["calibration_slope", "calibration_intercept"], logit(DF["p"].to_numpy())
    found = DF.clf.intervals("y", score="p", metrics=names, ci_method="wald")
    fit = LogisticRegression(C=np.inf, tol=1e-12).fit(logits[:, None], DF["y"])
    design = np.column_stack([np.ones(len(DF)), logits])
    information = design.T * fit.predict_proba(logits[:, None]).prod(axis=1) @ design
    chance = expit(logits + brentq(lambda a: (DF["y"] - expit(logits + a)).sum(), -5, 5))
    variances = np.linalg.inv(information)[1, 1], 1 / (chance * (1 - chance)).sum()
    assert found["se"].to_list() == close(np.sqrt(variances).tolist(), 1e-5)
