"""Bounds, p-values and cuts against their definitions, worked by hand or by SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats
from sklearn import metrics as sk

from polars_clfeval import metric

Z = stats.norm.ppf(0.975)
SIDES = np.array([-1, 1])
ERRORS = metric.custom((pl.col("fn") + pl.col("fp")).alias("errors"), greater_is_better=False)


def close(expected):
    """Without an absolute tolerance, which any two small p-values would meet."""
    return pytest.approx(expected, rel=1e-6, abs=0)


def only(result, *columns):
    [row] = result.select(columns).rows()
    return row


def scored(n, seed=0):
    """Two models' probabilities, the first one's predictions, weights and clusters of five."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    p, q = (special.expit(rng.normal(size=n) + skill * (y - 0.5)) for skill in (1.5, 0.7))
    weights, users = rng.choice([0.3, 1.0, 2.5], n), np.arange(n) // 5
    return pl.DataFrame(
        {"y": y, "p": p, "q": q, "pred": (p >= 0.5).astype(int), "w": weights, "user": users}
    )


def of_cells(tp, fp, fn, tn):
    cells = np.repeat([[1, 1], [0, 1], [1, 0], [0, 0]], [tp, fp, fn, tn], axis=0)
    return pl.DataFrame(cells, schema=["y", "pred"], orient="row")


def of_groups(**groups):
    """Positives in named groups, each given as its numbers of right and wrong predictions."""
    return pl.concat(
        of_cells(right, 0, wrong, 0).with_columns(g=pl.lit(name))
        for name, (right, wrong) in groups.items()
    )


def duel(wins, losses, n):
    """Rows where only the new model is right, only the old one, and both."""
    rows = np.repeat([[1, 0, 1], [1, 1, 0], [1, 1, 1]], [wins, losses, n - wins - losses], axis=0)
    return pl.DataFrame(rows, schema=["y", "old", "new"], orient="row")


def squared_errors(df, score):
    return ((df[score] - df["y"]) ** 2).to_numpy()


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


def linearised_se(values, weights, clusters):
    """Binder (1983), for a weighted mean."""
    terms = weights * (values - np.average(values, weights=weights)) / weights.sum()
    totals = np.bincount(clusters, terms)
    return totals.std(ddof=1) * len(totals) ** 0.5


def delong_se(df):
    positives, negatives = (df.filter(y=label)["p"].to_numpy() for label in (1, 0))
    wins = (np.sign(positives[:, None] - negatives) + 1) / 2
    return np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))


def wilson_low(share, n, z, correction=0.0):
    """The least share that the score test accepts, for any `n`, whole or not."""

    def excess(p):
        return share - p - correction / n - z * np.sqrt(p * (1 - p) / n)

    return optimize.brentq(excess, 0, share - 1e-9)


def g_test(*table):
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")


# Intervals


def test_a_plain_share_has_the_binomial_standard_error():
    found = of_cells(30, 5, 10, 15).clf.intervals("y", "pred", metrics="recall")
    assert found["se"].item() == close(stats.bernoulli.std(0.75) / 40**0.5)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_log_loss_has_bounds_on_the_log_scale(level):
    df = scored(25)
    losses = -stats.bernoulli.logpmf(df["y"], df["p"])
    logs = stats.norm.interval(level, np.log(losses.mean()), stats.sem(losses) / losses.mean())
    found = df.clf.intervals("y", score="p", metrics="log_loss", level=level)
    assert only(found, "low", "high") == close(np.exp(logs))


def test_a_metric_from_minus_one_to_one_has_bounds_on_the_logit_scale_of_that_range():
    recall, fpr = 30 / 40, 5 / 20
    se = np.sqrt((recall * (1 - recall) / 40 + fpr * (1 - fpr) / 20) * 60 / 59)
    # The logit of that range is twice Fisher's transformation.
    fishers = stats.norm.interval(0.95, np.arctanh(recall - fpr), se / (1 - (recall - fpr) ** 2))
    found = of_cells(30, 5, 10, 15).clf.intervals("y", "pred", metrics="youden")
    assert only(found, "low", "high") == close(np.tanh(fishers))


def test_a_custom_total_has_the_plain_bounds_of_a_sum():
    df = scored(80)
    wrong = (df["y"] != df["pred"]).to_numpy()
    expected = stats.norm.interval(0.95, wrong.sum(), 80 * stats.sem(wrong))
    assert only(df.clf.intervals("y", "pred", metrics=ERRORS), "low", "high") == close(expected)


@pytest.mark.parametrize("clusters", [3, 12])
def test_clusters_get_students_t_with_one_degree_of_freedom_fewer(clusters):
    df = scored(5 * clusters)
    totals = np.bincount(df["user"], df["y"] != df["pred"])
    expected = stats.ttest_1samp(totals * clusters, 0).confidence_interval()
    found = df.clf.intervals("y", "pred", metrics=ERRORS, cluster="user")
    assert only(found, "low", "high") == close(tuple(expected))


def test_a_perfect_weighted_score_gets_wilsons_bound_on_the_rarer_class_in_effective_rows():
    df = scored(60).with_columns(p=pl.col("y") * 1.0)
    rows = min(kish(df.filter(y=label)["w"]) for label in (0, 1))
    found = df.clf.intervals("y", score="p", metrics="roc_auc", weight="w")
    assert found["low"].item() == close(wilson_low(1, rows, Z))


def test_a_perfect_clustered_score_counts_no_more_rows_than_clusters():
    df = scored(60).with_columns(pred="y")
    found = df.clf.intervals("y", "pred", metrics="accuracy", cluster="user")
    assert found["low"].item() == close(wilson_low(1, 12, stats.t.ppf(0.975, 11)))


def test_the_macro_auc_of_two_classes_has_delongs_standard_error():
    df = scored(30)
    scores = {0: (1 - pl.col("p")).alias("not_p"), 1: "p"}
    found = df.clf.intervals("y", score=scores, metrics="roc_auc", average="macro")
    assert found["se"].item() == close(delong_se(df))


def precision_influences(df, score):
    """The derivative of scikit-learn's average precision by each row's weight."""
    y, p, steps = df["y"].to_numpy(), df[score].to_numpy(), 1e-5 * np.eye(len(df))
    up, down = (
        np.array([sk.average_precision_score(y, p, sample_weight=1 + s) for s in sign * steps])
        for sign in (1, -1)
    )
    return (up - down) / 2e-5


def test_average_precision_is_linearised_however_few_the_rows():
    df = scored(30)
    p, q = (precision_influences(df, score) for score in "pq")
    alone = df.clf.intervals("y", score="p", metrics="average_precision")
    paired = df.clf.compare("y", score=["p", "q"], metrics="average_precision")
    for found, terms in ((alone, p), (paired, q - p)):
        sides = (terms[df["y"].to_numpy() == label] for label in (0, 1))
        variance = sum((side**2).sum() * len(side) / (len(side) - 1) for side in sides)
        assert only(found, "se", "ci_method") == (close(variance**0.5), "linearisation")


def test_average_precision_has_the_freedom_of_the_clusters_that_hold_a_positive():
    df = scored(50).with_columns(y=pl.col("y") * (pl.col("user") < 4))
    freedom = df.filter(y=1)["user"].n_unique() - 1
    totals = precision_influences(df, "p").reshape(-1, 5).sum(axis=1)
    value, se = sk.average_precision_score(df["y"], df["p"]), totals.std(ddof=1) * 10**0.5
    reach = stats.t.ppf(0.975, freedom) * se / (value * (1 - value))
    found = df.clf.intervals("y", score="p", metrics="average_precision", cluster="user")
    assert only(found, "low", "high") == close(special.expit(special.logit(value) + SIDES * reach))


def test_calibration_weighs_the_predicted_and_the_observed_rate():
    df = scored(200)
    halves = df.filter(pl.col("p") < 0.5), df.filter(pl.col("p") >= 0.5)
    expected = [[np.average(half[c], weights=half["w"]) for c in ("p", "y")] for half in halves]
    found = df.clf.calibration_curve("y", "p", bins=2, strategy="uniform", weight="w")
    assert found["predicted", "observed"].to_numpy() == close(np.array(expected))
    assert found["n"].to_list() == [len(half) for half in halves]


# Resampling


def test_the_variance_of_only_two_resamples_is_right_on_average():
    df, on = of_cells(70, 30, 30, 70), {"metrics": "accuracy", "bootstrap": 2}
    errors = [df.clf.intervals("y", "pred", seed=seed, **on)["se"].item() for seed in range(250)]
    assert np.square(errors).mean() == pytest.approx(0.7 * 0.3 / 200, rel=0.3)


def test_resampling_tells_a_negative_tied_with_a_positive_from_one_below_it():
    df = of_cells(100, 50, 0, 50).rename({"pred": "p"})
    found = df.clf.intervals("y", score="p", metrics="roc_auc", bootstrap=2000)
    assert found["se"].item() == pytest.approx(delong_se(df), rel=0.06)


# Comparisons


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize(("wins", "losses", "n"), [(16, 4, 86), (0, 7, 30), (0, 0, 30)])
def test_mcnemars_interval_is_walds_after_adding_half_a_row_to_each_cell(wins, losses, n, level):
    """Agresti and Min (2005)."""
    gaps, cells = [1, -1, 0], np.array([wins + 0.5, losses + 0.5, n - wins - losses + 1])
    gap = stats.rv_discrete(values=(gaps, cells / cells.sum()))
    expected = stats.norm.interval(level, gap.mean(), gap.std() / cells.sum() ** 0.5)
    found = duel(wins, losses, n).clf.compare("y", ["old", "new"], metrics="accuracy", level=level)
    assert only(found, "low", "high") == close(expected)


def test_mcnemars_standard_error_is_that_of_the_rows_as_they_are():
    df = duel(16, 4, 86)
    found = df.clf.compare("y", ["old", "new"], metrics="accuracy")
    assert found["se"].item() == close((df["new"] - df["old"]).std(ddof=0) / 86**0.5)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_paired_difference_has_walds_interval_and_test(level):
    df = scored(100)
    gaps = squared_errors(df, "q") - squared_errors(df, "p")
    low, high = stats.norm.interval(level, gaps.mean(), stats.sem(gaps))
    p_value = 2 * stats.norm.sf(abs(gaps.mean()) / stats.sem(gaps))
    found = df.clf.compare("y", score=["p", "q"], metrics="brier", level=level)
    assert only(found, "low", "high", "p_value") == close((low, high, p_value))


def test_a_paired_difference_under_clusters_is_the_paired_t_test_of_their_means():
    df = scored(40)
    test = stats.ttest_rel(*(squared_errors(df, s).reshape(-1, 5).mean(axis=1) for s in "qp"))
    found = df.clf.compare("y", score=["p", "q"], metrics="brier", cluster="user")
    expected = (*test.confidence_interval(), test.pvalue)
    assert only(found, "low", "high", "p_value") == close(expected)


def test_a_difference_of_groups_has_walds_interval():
    df = scored(200).with_columns(g=pl.col("user") >= 15)
    baseline, other = df.filter(g=False), df.filter(g=True)
    gap = sk.roc_auc_score(*other["y", "p"]) - sk.roc_auc_score(*baseline["y", "p"])
    expected = stats.norm.interval(0.95, gap, np.hypot(delong_se(other), delong_se(baseline)))
    found = df.clf.compare("y", score="p", across="g", metrics="roc_auc")
    assert only(found, "low", "high") == close(expected)


def test_the_group_with_fewer_clusters_sets_the_degrees_of_freedom():
    df = scored(150).with_columns(g=pl.col("user") >= 4)
    few, many = np.split(squared_errors(df, "p").reshape(-1, 5).mean(axis=1), [4])
    totals = np.r_[(few.mean() - few) / 4, (many - many.mean()) / 26]
    gap, se = many.mean() - few.mean(), totals.std(ddof=1) * 30**0.5
    found = df.clf.compare("y", score="p", across="g", metrics="brier", cluster="user")
    assert only(found, "low", "high") == close(stats.t.interval(0.95, 3, gap, se))


def test_each_of_many_groups_allows_for_the_clusters_that_it_shares_with_the_baseline():
    df = scored(300).with_columns(g=np.random.default_rng(1).integers(8, size=300))
    errors, group, user = squared_errors(df, "p"), df["g"].to_numpy(), df["user"].to_numpy()

    def totals(g):
        own = errors[group == g]
        return np.bincount(user[group == g], (own - own.mean()) / len(own), 60)

    gaps = [(totals(g) - totals(3))[np.unique(user[np.isin(group, [g, 3])])] for g in range(8)]
    expected = [gap.std(ddof=1) * len(gap) ** 0.5 for g, gap in enumerate(gaps) if g != 3]
    found = df.clf.compare("y", score="p", across="g", baseline=3, metrics="brier", cluster="user")
    assert found["se"].to_list() == close(expected)


def test_a_small_perfect_group_is_no_surer_than_wilsons_bound():
    large = scored(400).select("y", "p", g=0)
    small = of_cells(4, 0, 0, 4).select("y", p=pl.col("pred") * 1.0, g=1)
    found = pl.concat([large, small]).clf.compare("y", score="p", across="g", metrics="roc_auc")
    doubt = 1 - stats.binomtest(4, 4).proportion_ci(method="wilson").low
    gap = 1 - sk.roc_auc_score(large["y"], large["p"])
    assert only(found, "low", "high") == close(gap + SIDES * np.hypot(doubt, Z * delong_se(large)))
    assert found["verdict"].item() == "inconclusive"


def test_models_that_always_agree_may_differ_by_wilsons_bound_for_no_events():
    df = of_cells(30, 5, 10, 15).with_columns(twin="pred")
    found = df.clf.compare("y", ["pred", "twin"], metrics="recall")
    unseen = stats.binomtest(0, 40).proportion_ci(method="wilson").high
    assert only(found, "low", "high") == close(SIDES * unseen)


def test_a_difference_of_shares_has_no_bound_past_one():
    df = duel(5, 0, 6)
    gaps = (df["new"] - df["old"]).to_numpy()
    low, high = stats.norm.interval(0.95, gaps.mean(), stats.sem(gaps))
    assert high > 1
    found = df.clf.compare("y", ["old", "new"], metrics="recall")
    assert only(found, "low", "high") == close((low, 1))


@pytest.mark.parametrize(("level", "verdict"), [(0.95, "inconclusive"), (0.93, "better")])
def test_better_needs_a_p_value_below_the_level_as_well_as_the_interval(level, verdict):
    found = duel(5, 0, 100).clf.compare("y", ["old", "new"], metrics="accuracy", level=level)
    assert found["low"].item() > 0
    assert only(found, "p_value", "verdict") == (close(2 / 2**5), verdict)


def test_holm_keeps_the_order_of_p_values_and_counts_no_undefined_test():
    df = of_groups(a=(80, 20), b=(65, 35), c=(64, 36))
    df = pl.concat([df, of_cells(0, 5, 0, 5).with_columns(g=pl.lit("no positives"))])
    least = stats.chi2_contingency([[80, 20], [64, 36]], correction=False).pvalue
    found = df.clf.compare("y", "pred", across="g", metrics="recall")
    assert found["p_adjusted"].to_list() == [close(2 * least), close(2 * least), None]


# Thresholds


def assert_bound(df, argument, name, bound, **more):
    """Cutting `pred` at 1 meets a limit just short of the bound, and none just past it."""
    step = 1e-7 if argument == "at_least" else -1e-7
    goal = "minimize" if argument == "at_least" else "maximize"
    on = {goal: "selection_rate", "confidence": 0.9, **more}
    short, past = (
        df.clf.pick_threshold("y", "pred", **{argument: {name: limit}}, **on)["threshold"].item()
        for limit in (bound - step, bound + step)
    )
    assert short == 1
    assert past != 1


@pytest.mark.parametrize(
    ("argument", "name", "hits", "trials"),
    [("at_least", "recall", 30, 40), ("at_least", "precision", 30, 35), ("at_most", "fpr", 5, 20)],
)
def test_a_share_is_held_to_wilsons_one_sided_bound_with_continuity_correction(
    argument, name, hits, trials
):
    low, high = stats.binomtest(hits, trials).proportion_ci(0.8, "wilsoncc")
    assert_bound(of_cells(30, 5, 10, 15), argument, name, low if argument == "at_least" else high)


@pytest.mark.parametrize("weight_of_misses", [0.2, 5.0])
def test_a_weighted_share_is_held_to_the_fewer_of_kishs_rows_and_those_its_variance_implies(
    weight_of_misses,
):
    df = of_cells(54, 0, 6, 0).with_columns(w=pl.when(pred=1).then(1.0).otherwise(weight_of_misses))
    hits, weights = df["pred"].to_numpy(), df["w"].to_numpy()
    recall, se = np.average(hits, weights=weights), linearised_se(hits, weights, np.arange(60))
    rows = min(kish(weights), recall * (1 - recall) / se**2)
    bound = wilson_low(recall, rows, stats.norm.ppf(0.9), correction=0.5)
    assert_bound(df, "at_least", "recall", bound, weight="w")


def test_a_clustered_share_is_held_to_students_t_on_the_rows_its_variance_implies():
    df = of_cells(48, 0, 12, 0).with_columns(user=pl.int_range(60) // 5)
    se = stats.sem(df["pred"].to_numpy().reshape(-1, 5).mean(axis=1))
    bound = wilson_low(0.8, 0.8 * 0.2 / se**2, stats.t.ppf(0.9, 11), correction=0.5)
    assert_bound(df, "at_least", "recall", bound, cluster="user")


def test_a_perfect_clustered_share_is_held_to_its_number_of_clusters():
    df = of_cells(50, 0, 0, 10).with_columns(user=pl.int_range(60) % 12)
    bound = wilson_low(1, 12, stats.t.ppf(0.9, 11), correction=0.5)
    assert_bound(df, "at_least", "recall", bound, cluster="user")


def test_a_limit_that_is_met_exactly_is_not_lost_to_rounding():
    df = pl.DataFrame({"y": 1, "p": -np.arange(1.0, 21), "w": 0.1})
    on = {"minimize": "selection_rate", "weight": "w"}
    for k in range(1, 21):
        picked = df.clf.pick_threshold("y", "p", at_least={"recall": k / 20}, **on)
        assert picked["threshold"].item() == -k


def test_optima_that_differ_by_rounding_alone_go_to_the_highest_threshold():
    # Each negative costs exactly what the next positive gains.
    weights = np.r_[1.0, np.random.default_rng(0).uniform(size=100).repeat(2)]
    df = pl.DataFrame({"y": [1] + [0, 1] * 100, "p": -np.arange(1.0, 202), "w": weights})
    picked = df.clf.pick_threshold("y", "p", maximize="accuracy", weight="w")
    assert picked["threshold"].item() == -1


# Slices


def slices(df, **more):
    return df.clf.find_slices("y", "pred", **{"features": "g", **more})


def test_a_slices_p_is_the_g_test_times_the_number_of_slices_screened():
    df = of_groups(a=(70, 30), b=(180, 20), c=(270, 30), too_small=(18, 2))
    expected = 3 * g_test([70, 30], [468, 52]).pvalue
    assert only(slices(df), "slice", "p_adjusted") == ("g = a", close(expected))


def test_a_slice_is_reported_only_if_its_adjusted_p_is_below_the_level():
    df = of_groups(a=(80, 20), b=(180, 20), c=(270, 30))
    adjusted = 3 * g_test([80, 20], [450, 50]).pvalue
    assert slices(df, level=1 - 1.01 * adjusted)["slice"].to_list() == ["g = a"]
    assert slices(df, level=1 - 0.99 * adjusted).is_empty()


@pytest.mark.parametrize(("wrong", "is_reported"), [(80, False), (110, True)])
def test_a_deeper_slice_must_be_surely_worse_than_the_rest_of_its_parent(wrong, is_reported):
    assert (8 * g_test([200 - wrong, wrong], [140, 60]).pvalue < 0.05) == is_reported
    old = of_groups(good=(1800, 200), bad=(200 - wrong, wrong)).with_columns(old=True)
    new = of_groups(good=(1800, 200), bad=(140, 60)).with_columns(old=False)
    found = slices(pl.concat([old, new]), features=["g", "old"])["slice"].to_list()
    assert "g = bad" in found
    assert ("g = bad and old = True" in found) == is_reported


def test_top_keeps_the_worst_slices():
    df = of_groups(a=(60, 40), b=(40, 60), c=(50, 50), d=(1900, 100))
    assert slices(df, top=2)["slice"].to_list() == ["g = b", "g = c"]


def test_a_clustered_slice_is_tested_on_effective_rows_by_students_t():
    users = of_groups(a=(10, 10), b=(90, 10)).with_row_index("user")
    # The variance between G clusters of copies is that of G - 1 independent rows.
    deviance = g_test(19 * np.array([0.5, 0.5]), 99 * np.array([0.9, 0.1])).statistic
    found = slices(pl.concat([users] * 5), cluster="user")
    assert found["p_adjusted"].item() == close(2 * 2 * stats.t.sf(deviance**0.5, 19))


def test_a_slice_gets_no_more_effective_rows_for_its_size_than_the_rest():
    df = of_groups(a=(50, 50), b=(480, 20))
    df = df.with_columns(w=pl.when(g="b", pred=0).then(3.0).otherwise(1.0))
    hits, weights = (column.to_numpy() for column in df.filter(g="b")["pred", "w"])
    share = np.average(hits, weights=weights)
    rows = share * (1 - share) / linearised_se(hits, weights, np.arange(500)) ** 2
    own_rows = 100 * rows / kish(weights)
    test = g_test([own_rows / 2, own_rows / 2], [rows * share, rows * (1 - share)])
    assert slices(df, weight="w")["p_adjusted"].item() == close(2 * test.pvalue)


@pytest.mark.parametrize("spread", [0.05, 0.6])
def test_a_slice_of_log_loss_gets_a_z_test_with_no_less_spread_than_the_rest(spread):
    inside, rest = 0.7 + spread * np.linspace(-1, 1, 60), np.linspace(0.1, 0.9, 300)
    df = pl.DataFrame({"y": 1, "p": np.exp(-np.r_[inside, rest]), "g": ["a"] * 60 + ["b"] * 300})
    se = np.hypot(max(inside.std(ddof=1), rest.std(ddof=1)) / 60**0.5, stats.sem(rest))
    found = df.clf.find_slices("y", score="p", features="g", metric="log_loss")
    assert found["p_adjusted"].item() == close(2 * 2 * stats.norm.sf(0.2 / se))


@pytest.mark.parametrize("low", [20, 40, 60])
@pytest.mark.parametrize("counts", [[10] * 100, [10] * 80 + [1] * 200], ids=["even", "skewed"])
def test_numbers_are_cut_near_the_quintiles_of_their_rows_and_a_cut_opens_a_range(counts, low):
    df = pl.DataFrame({"y": 1, "g": range(len(counts)), "c": counts})
    df = df.with_columns(pred=1 - pl.col("g").is_between(low, low + 19).cast(pl.Int64))
    expected = (f"g in [{low}, {low + 20})", 200, 0, 1)
    assert only(slices(df, count="c"), "slice", "n", "value", "rest") == expected


@pytest.mark.parametrize(("values", "expected"), [(10, "g = 0"), (11, "g < 2")])
def test_numbers_are_cut_only_if_they_have_over_ten_values(values, expected):
    df = pl.DataFrame({"y": 1, "g": range(values), "pred": [0] + [1] * (values - 1), "c": 100})
    assert slices(df, count="c")["slice"].to_list() == [expected]
