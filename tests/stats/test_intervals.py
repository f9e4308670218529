import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sk
from support import CLASS_SCORES, COST, METRICS, assert_same, close, predictions

from polars_clfeval import DataError, metric


def one(df, name, **kwargs):
    return df.clf.intervals("y", metrics=name, **kwargs).row(0, named=True)


def test_delong_variance_of_large_counts():
    counts = [75_000, 25_000, 25_000, 75_000]
    df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.8, 0.3, 0.8, 0.3], "c": counts})
    rows = df[np.repeat(range(4), counts)]
    for found in (one(rows, "roc_auc", score="p"), one(df, "roc_auc", score="p", count="c")):
        assert (found["value"], found["ci_method"]) == (0.75, "delong+score")
        assert found["se"] ** 2 == pytest.approx(9.375093750937509e-07, rel=1e-9, abs=0)


def test_auc_under_weights_and_clusters_follows_the_placements():
    df = predictions(150, digits=1)
    y, p, w = df["y"].to_numpy() == 1, df["p"].to_numpy(), df["w"].to_numpy()
    wins = (np.sign(p[y, None] - p[~y]) + 1) / 2
    share = np.where(y, w / w[y].sum(), w / w[~y].sum())
    auc, terms = share[y] @ wins @ share[~y], np.empty(len(y))
    terms[y], terms[~y] = wins @ share[~y], share[y] @ wins
    terms = (terms - auc) * share
    weighted = one(df, "roc_auc", score="p", weight="w")
    variance = sum((terms[side] ** 2).sum() * side.sum() / (side.sum() - 1) for side in (y, ~y))
    assert weighted["se"] == close(variance**0.5)
    groups = df["user"].n_unique()
    variance = (np.bincount(df["user"], terms) ** 2).sum() * groups / (groups - 1)
    assert one(df, "roc_auc", score="p", weight="w", cluster="user")["se"] == close(variance**0.5)


SMOOTH = [m for m in METRICS if m.has_influence and m.name != "average_precision"]


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
def test_linearisation_equals_nudging_each_clusters_weight(average):
    df = predictions(120, classes=3).with_columns(pl.col("user") % 9)
    on = {"score": CLASS_SCORES, "metrics": SMOOTH, "average": average}

    def nudged(user, by):
        weight = pl.col("w") * (1 + by * (pl.col("user") == user))
        table = df.clf.metrics("y", weight=weight, **on)
        return table.select(m.name for m in SMOOTH).to_numpy().ravel()

    slopes = np.array([(nudged(user, 1e-5) - nudged(user, -1e-5)) / 2e-5 for user in range(9)])
    found = df.clf.intervals("y", weight="w", cluster="user", **on)["se"]
    np.testing.assert_allclose(found, slopes.std(axis=0, ddof=1) * 3, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("average", ["macro", None])
def test_clusters_of_one_row_are_no_clusters(average):
    df, names = predictions(classes=3).with_row_index(), ["f1", "mcc", "recall", "brier", COST]
    on = {"score": CLASS_SCORES, "metrics": names, "average": average, "weight": "w"}
    alone, clustered = df.clf.intervals("y", **on), df.clf.intervals("y", cluster="index", **on)
    assert_same(alone["value", "se"], clustered["value", "se"], 1e-7)


def graded(n=120, grades=60):
    """Three segments that each use few of the classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(grades, size=n)
    pred = (y + rng.integers(-9, 10, size=n)).clip(0, grades - 1)
    return pl.DataFrame({"y": y, "pred": pred, "g": np.arange(n) % 3, "w": rng.uniform(0.5, 2, n)})


@pytest.mark.parametrize("labels", [None, [*range(1, 60, 2), *range(0, 60, 2)]])
@pytest.mark.parametrize(("weights", "power"), [("linear", 1), ("quadratic", 2)])
def test_weighted_kappa_of_segments_that_use_few_classes(weights, power, labels):
    df, kappa = graded(), metric.weighted_kappa(weights)
    found = df.clf.intervals(
        "y", "pred", metrics=kappa, by="g", weight="w", labels=labels, average="micro"
    )
    for row in found.to_dicts():
        y, pred, w = (column.to_numpy() for column in df.filter(g=row["g"])["y", "pred", "w"])
        on = {"weights": weights, "labels": range(60), "sample_weight": w}
        assert row["value"] == close(sk.cohen_kappa_score(y, pred, **on))
        distance = np.abs(y[:, None] - pred) ** power
        up, down = (
            [
                1 - v.sum() * (v @ distance.diagonal()) / (v @ distance @ v)
                for v in w + np.diag(w * step)
            ]
            for step in (1e-5, -1e-5)
        )
        terms = np.subtract(up, down) / 2e-5
        assert row["se"] == pytest.approx(terms.std(ddof=1) * len(w) ** 0.5, rel=1e-6)


@pytest.mark.parametrize("unit", [1e150, 1e-150])
@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa_has_no_unit_of_weight(weights, unit):
    df, on = (
        graded(),
        {"metrics": metric.weighted_kappa(weights), "weight": "w", "average": "micro"},
    )
    found = df.with_columns(pl.col("w") * unit).clf.intervals("y", "pred", **on)
    assert_same(found, df.clf.intervals("y", "pred", **on))


@pytest.mark.parametrize("more", [{}, {"weight": "w"}])
def test_a_macro_average_has_the_bounds_of_its_segment_alone(more):
    df = pl.concat([graded()] * 2).with_columns(pred=pl.when(g=0).then("y").otherwise("pred"))
    on = {"metrics": ["f1", "mcc"], "average": "macro", "labels": range(60), **more}
    found = df.clf.intervals("y", "pred", by="g", **on)
    assert found["low"].null_count() == 0
    for (g,), rows in found.group_by("g"):
        assert_same(rows.drop("g"), df.filter(g=g).clf.intervals("y", "pred", **on), 1e-6)


@pytest.mark.parametrize("digits", [None, 1])
def test_variance_from_the_steps_equals_that_from_the_rows(digits):
    df = predictions(70_000, digits=digits).with_columns(one=1)
    on = {"score": "p", "by": "g"}
    of_steps, of_rows = df.clf.intervals("y", **on), df.clf.intervals("y", weight="one", **on)
    assert "bootstrap" not in of_steps["ci_method"]
    assert_same(of_steps.drop("ci_method"), of_rows.drop("ci_method"))


@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"cluster": "user"}])
def test_the_bootstrap_agrees_with_the_closed_forms(more):
    df = predictions(25_000, digits=2).with_columns(pl.col("user") % 400)
    on = {"score": "p", "metrics": ["roc_auc", "average_precision", "f1", COST, "brier"], **more}
    closed, resampled = df.clf.intervals("y", **on), df.clf.intervals("y", bootstrap=600, **on)
    assert "bootstrap" not in closed["ci_method"]
    assert set(resampled["ci_method"]) == {"bootstrap+score"}
    np.testing.assert_allclose(resampled["se"], closed["se"], rtol=0.12)


def test_the_bootstrap_agrees_with_resampling_rows():
    df, rng = predictions(300), np.random.default_rng(0)
    y, p = df["y"].to_numpy(), df["p"].to_numpy()
    draws = [sk.average_precision_score(y[i], p[i]) for i in rng.integers(300, size=(600, 300))]
    found = one(df, "average_precision", score="p", bootstrap=1000)
    assert found["se"] == pytest.approx(np.std(draws), rel=0.12)
    assert found == one(df, "average_precision", score="p", bootstrap=1000)
    assert found != one(df, "average_precision", score="p", bootstrap=1000, seed=1)


@pytest.mark.parametrize("level", [0.5, 0.99])
def test_wilson(level):
    df = pl.DataFrame({"y": [1] * 12 + [0] * 3, "pred": [1] * 9 + [0] * 6})
    for name, hits, trials in [("recall", 9, 12), ("precision", 9, 9), ("fpr", 0, 3)]:
        found = one(df, name, pred="pred", level=level)
        expected = stats.binomtest(hits, trials).proportion_ci(level, "wilson")
        assert (found["low"], found["high"]) == close(tuple(expected))


@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"cluster": "user"}, {"bootstrap": 50}])
def test_a_perfect_score_has_width(more):
    df = predictions(60).with_columns(p=pl.col("y") * 1.0)
    names = ["roc_auc", "average_precision", "f1", "recall", "mcc", "ks", metric.partial_auc()]
    found = df.clf.intervals("y", score="p", metrics=names, **more)
    assert found["value"].to_list() == found["high"].to_list() == close([1] * len(names))
    assert found["low"].is_between(0, 0.97).all(ignore_nulls=False)


@pytest.mark.parametrize("more", [{}, {"weight": "p"}, {"cluster": "p"}, {"bootstrap": 50}])
def test_a_class_of_one_row_has_null_bounds(more):
    df = pl.DataFrame({"y": [1, 0, 0, 0, 0], "p": [0.6, 0.7, 0.3, 0.2, 0.1]})
    names = ["roc_auc", "average_precision", "recall", "f1"]
    found = df.clf.intervals("y", score="p", metrics=names, **more)
    assert found["value", "low", "high"].null_count().row(0) == (0, 4, 4)


def test_calibration_bounds_are_wilsons_and_ties_share_a_bin():
    df = pl.DataFrame({"y": [1, 0, 0, 0, 0, 0, 1, 1], "p": [0.2] * 5 + [0.9] * 3})
    found = df.clf.calibration_curve("y", "p", bins=4)
    assert found["n"].to_list() == [5, 3]
    expected = [tuple(stats.binomtest(*b).proportion_ci(method="wilson")) for b in [(1, 5), (2, 3)]]
    assert found["low", "high"].rows() == close(expected)


@pytest.mark.parametrize(
    "bad", [{"level": 95}, {"bootstrap": 1}, {"bootstrap": 10**9}, {"seed": -1}]
)
def test_bad_arguments_raise_at_the_call(bad):
    with pytest.raises(DataError, match=next(iter(bad))):
        predictions().lazy().clf.intervals("y", "pred", **bad)
