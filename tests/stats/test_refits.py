"""`run=`, against the formulas worked run by run."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score
from support import BINARY_METRICS, assert_same, close

from polars_clfeval import DataError, DataWarning

N = 240


def fitted(n_seeds, n_folds, classes=2, seed=0):
    """Two learners, of which each fit is a little better or worse on all rows."""
    rng = np.random.default_rng(seed)
    y, hard = rng.integers(classes, size=N), rng.normal(size=N)
    cases = pl.DataFrame({"row": range(N), "y": y, "g": rng.choice(["a", "b"], N)})
    parts = []
    for number in range(n_seeds):
        part = {"seed": pl.lit(number), "fold": rng.permutation(N) % n_folds}
        for name in "pq":
            merit = hard + rng.normal(size=N) + rng.normal(1, 0.4)
            part[name] = 1 / (1 + np.exp(-merit * (2 * (y == 1) - 1)))
            part[f"{name}_said"] = np.where(merit > 0, y, (y + 1) % classes)
        parts.append(cases.with_columns(**part))
    return pl.concat(parts)


FOLDS, SEEDS = fitted(3, 4), fitted(6, 1)
ON = {"id": "row", "run": ["seed", "fold"]}


def each_run(df, measure):
    return np.array([measure(run) for run in df.sort("seed", "fold").partition_by("seed", "fold")])


def corrected_t(values, share):
    se = np.sqrt(values.var(ddof=1) * (1 / len(values) + share / (1 - share)))
    low, high = stats.t.interval(0.95, len(values) - 1, values.mean(), se)
    return values.mean(), se, low, high


def auc(name):
    return lambda run: roc_auc_score(run["y"], run[name])


def test_folds_of_a_ranking_metric():
    row = FOLDS.clf.intervals("y", score="p", metrics="roc_auc", **ON).row(0, named=True)
    values = each_run(FOLDS, auc("p"))
    assert (row["n"], row["runs"], row["ci_method"]) == (N, 12, "corrected_t")
    assert row["run_values"] == close(values.tolist())
    assert (row["value"], row["se"], row["low"], row["high"]) == close(corrected_t(values, 1 / 4))


def test_folds_of_many_classes_in_segments():
    df = fitted(2, 3, classes=3)
    found = df.clf.compare("y", ["p_said", "q_said"], metrics="f1", by="g", adjust=False, **ON)
    own = df.filter(g="b")
    old, new = (
        each_run(own, lambda run, name=name: f1_score(run["y"], run[name], average="macro"))
        for name in ("p_said", "q_said")
    )
    row = found.filter(g="b")
    assert row["difference", "se", "low", "high"].row(0) == close(corrected_t(new - old, 1 / 3))
    assert row["n", "value", "baseline_value"].row(0) == close(
        (len(own) // 2, new.mean(), old.mean())
    )
    t = row["difference"].item() / row["se"].item()
    assert row["p_value"].item() == close(2 * stats.t.sf(abs(t), 5))


def test_groups_within_folds():
    found = FOLDS.clf.compare("y", score="p", metrics="roc_auc", across="g", **ON)
    gaps = each_run(FOLDS.filter(g="b"), auc("p")) - each_run(FOLDS.filter(g="a"), auc("p"))
    assert found["difference", "se", "low", "high"].row(0) == close(corrected_t(gaps, 1 / 4))
    assert found["n"].item() == len(FOLDS.filter(g="b")) // 3


def test_seeds_add_the_variance_of_rows_and_of_runs():
    is_right = {n: (SEEDS[n] == SEEDS["y"]).to_numpy().reshape(6, N) for n in ("p_said", "q_said")}
    gaps = 1.0 * is_right["q_said"] - is_right["p_said"]
    of_rows, of_runs = gaps.mean(axis=0).var(ddof=1) / N, gaps.mean(axis=1).var(ddof=1) / 6
    se = np.sqrt(of_rows + of_runs)
    df = se**4 / (of_rows**2 / (N - 1) + of_runs**2 / 5)
    found = SEEDS.clf.compare("y", ["p_said", "q_said"], metrics="accuracy", **ON)
    expected = (
        se,
        *stats.t.interval(0.95, df, gaps.mean(), se),
        2 * stats.t.sf(abs(gaps.mean()) / se, df),
    )
    assert found["se", "low", "high", "p_value"].row(0) == close(expected, 1e-6)


@pytest.mark.parametrize("name", ["accuracy", "roc_auc"])
def test_resamples_agree_with_the_closed_form(name):
    same = SEEDS.with_columns(pl.col("p").first().over("row") * 0.9 + pl.col("p") * 0.1)
    closed, resampled = (
        same.clf.intervals("y", score="p", metrics=name, bootstrap=b, **ON)["se"].item()
        for b in (None, 1500)
    )
    assert resampled == pytest.approx(closed, rel=0.07)


def test_repeating_one_fit_makes_it_no_surer():
    one = SEEDS.filter(seed=0).with_columns(p_said="y", q_said="y")
    copies = pl.concat(one.with_columns(seed=i) for i in range(5))
    found = copies.clf.intervals("y", "p_said", metrics="accuracy", **ON)
    assert found["low"].item() == close(stats.binomtest(N, N).proportion_ci(method="wilson").low)
    on = {"metrics": "accuracy", "margin": 0.001}
    assert copies.clf.compare("y", ["p_said", "q_said"], **on, **ON)["verdict"][0] == "inconclusive"


def test_a_lost_row_does_not_turn_seeds_into_folds():
    whole, lacking = (
        df.clf.intervals("y", "p_said", metrics="accuracy", **ON) for df in (SEEDS, SEEDS[1:])
    )
    assert lacking["se"].item() == pytest.approx(whole["se"].item(), rel=0.02)


def test_folds_that_never_vary_give_no_bounds():
    found = FOLDS.clf.intervals("y", "y", metrics="accuracy", **ON)
    assert found["value", "low", "high"].row(0) == (1, None, None)


def test_runs_in_which_a_metric_is_undefined_are_left_out():
    df = FOLDS.with_columns(p_said=pl.when(fold=0, seed=0).then(0).otherwise("p_said"))
    found = df.clf.intervals("y", "p_said", metrics=["recall", "precision"], **ON)
    assert found["runs"].to_list() == [12, 11]
    assert found.clf.table()["precision"].item().endswith("in 11 runs")


def test_clusters_that_span_the_folds_widen_the_bounds():
    df = FOLDS.with_columns(user=pl.col("row") % 12)
    df = df.with_columns(p_said=pl.when(pl.col("user") < 3).then(1 - pl.col("y")).otherwise("y"))
    found = df.clf.intervals("y", "p_said", metrics="accuracy", cluster="user", **ON)
    assert found["se"].item() == pytest.approx(
        np.std([0] * 3 + [1] * 9, ddof=1) / 12**0.5, rel=0.02
    )


@pytest.mark.parametrize("df", [FOLDS, SEEDS], ids=["folds", "seeds"])
@pytest.mark.parametrize(
    "more", [{}, {"weight": pl.col("row") % 3 + 1, "average": None}], ids=["plain", "weighted"]
)
def test_every_metric_is_its_mean_over_the_runs(df, more):
    on = {"score": "p", "metrics": BINARY_METRICS, **more}
    found = df.lazy().clf.intervals("y", bootstrap=5, by="g", **on, **ON).collect()
    runs = df.clf.metrics("y", by=["g", "seed", "fold"], **on).filter(g="b")
    means = [runs[metric.name].mean() for metric in BINARY_METRICS]
    assert found.filter(g="b")["value"].to_list() == close(means)


def test_ratios_and_the_best():
    on = {"score": ["p", "q"], "metrics": "roc_auc", **ON}
    gap, ratio = (FOLDS.clf.compare("y", scale=s, **on) for s in ("difference", "ratio"))
    assert ratio["run_values"][0].to_list() == close(
        (each_run(FOLDS, auc("q")) / each_run(FOLDS, auc("p"))).tolist()
    )
    assert ratio["low"][0] == pytest.approx(1 + gap["low"][0] / gap["baseline_value"][0], abs=0.01)
    board = FOLDS.clf.compare("y", baseline="best", **on)
    other = board.filter(pl.col("verdict") != "best")
    assert_same(other, FOLDS.clf.compare("y", baseline=other["baseline"].item(), **on))


@pytest.mark.parametrize(
    ("df", "arguments", "message"),
    [
        (FOLDS, {"run": "fold"}, "does not tell the cases apart"),
        (FOLDS.with_columns(row=pl.row_index().over("seed", "fold")), {}, "within its fold"),
        (SEEDS.filter(seed=0), {}, "two runs"),
        (FOLDS, {"id": None}, "`run` needs `id`"),
        (FOLDS, {"count": "y"}, "no `count`"),
        (FOLDS, {"ci_method": "wald"}, "Leave `ci_method` out"),
    ],
)
def test_refusals(df, arguments, message):
    with pytest.raises(DataError, match=message):
        df.clf.intervals("y", "p_said", **ON | arguments)


def test_the_report_has_the_means_and_says_what_it_pools():
    page = FOLDS.clf.report("y", score=["p", "q"], by="g", features="row", **ON).to_html()
    _, _, low, high = corrected_t(each_run(FOLDS, auc("p")), 1 / 4)
    assert f"{low:.3f} to {high:.3f}" in page
    assert "240 cases in 12 runs" in page


@pytest.mark.parametrize("name", ["f1", "roc_auc", "balanced_accuracy"])
def test_a_metric_that_single_cases_cannot_give_is_null(name):
    df, on = SEEDS.filter(seed=0), {"id": "row", "run": pl.col("row").alias("fold")}
    with pytest.warns(DataWarning, match="leave out `run`"):
        found = df.clf.intervals("y", score="p", metrics=["accuracy", name], **on)
    assert found["value"].to_list() == close([((df["p"] >= 0.5) == df["y"]).mean(), None])
    with pytest.warns(DataWarning, match="leave out `run`"):
        found = df.clf.compare("y", score=["p", "q"], metrics=name, **on)
    assert found["difference", "verdict"].row(0) == (None, "inconclusive")


def test_a_seed_that_did_not_finish_is_still_a_seed():
    df = SEEDS.filter((pl.col("seed") > 0) | (pl.col("row") < 20))
    found = df.clf.intervals("y", "p_said", metrics="accuracy", **ON)
    assert found["ci_method"].item() == "satterthwaite+score"


def test_random_splits_do_not_bear_the_published_name():
    df = SEEDS.filter(pl.Series(np.random.default_rng(0).random(len(SEEDS)) < 0.2))
    found = df.clf.intervals("y", "p_said", metrics="accuracy", **ON)
    assert found["ci_method"].item() == "corrected_t+splits"
