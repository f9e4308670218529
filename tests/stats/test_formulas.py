"""Bounds, p-values and cuts against their definitions, worked by hand or by SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats
from sklearn import metrics as sk
from support import out_of_reach_on_purpose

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


def score_bounds(value, se, down, up, limits, z=Z):
    """The values at which the gap is z errors, once the rows that it implies are added."""

    def reach(pull, room):
        def excess(r):
            return r**2 - z**2 * (se**2 + r * pull) * (1 - r / room)

        return optimize.brentq(excess, 1e-12, min(room, 1e6), xtol=1e-14)

    return value - reach(down, value - limits[0]), value + reach(up, limits[1] - value)


def tango(wins, losses, n, z=Z):
    """Tango (1998), with the likeliest share of losses at each difference found by search."""

    def statistic(gap):
        def slope(q):
            ties = n - wins - losses
            return wins / (q + gap) + losses / q - 2 * ties / (1 - 2 * q - gap)

        least, most = max(0, -gap) + 1e-13, (1 - gap) / 2 - 1e-13
        if slope(least) * slope(most) < 0:
            q = optimize.brentq(slope, least, most, xtol=1e-15)
        else:
            q = least if slope(least) < 0 else most
        return (wins - losses - n * gap) / np.sqrt(n * (2 * q + gap * (1 - gap)))

    seen = (wins - losses) / n
    low = optimize.brentq(lambda gap: statistic(gap) - z, -1 + 1e-9, seen - 1e-9)
    return low, optimize.brentq(lambda gap: statistic(gap) + z, seen + 1e-9, 1 - 1e-9)


def g_test(*table):
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")


# Intervals


def test_a_plain_share_has_the_binomial_standard_error():
    found = of_cells(30, 5, 10, 15).clf.intervals("y", "pred", metrics="recall")
    assert found["se"].item() == close(stats.bernoulli.std(0.75) / 40**0.5)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_log_loss_allows_for_a_row_like_its_own_but_of_the_other_class(level):
    df = scored(25)
    losses, flipped = (-stats.bernoulli.logpmf(y, df["p"]) for y in (df["y"], 1 - df["y"]))
    value, worst = losses.mean(), (flipped**2).sum() / flipped.sum()
    pulls, z = (value / 25, (worst - value) / 25), stats.norm.ppf((1 + level) / 2)
    found = df.clf.intervals("y", score="p", metrics="log_loss", level=level)
    expected = score_bounds(value, stats.sem(losses), *pulls, (0, np.inf), z)
    assert only(found, "low", "high") == close(expected)


def test_a_count_metric_allows_for_one_more_row_in_its_worst_and_its_best_cell():
    recall, fpr = 30 / 40, 5 / 20
    se = np.sqrt((recall * (1 - recall) / 40 + fpr * (1 - fpr) / 20) * 60 / 59)
    expected = score_bounds(recall - fpr, se, 6 / 21 - fpr, fpr - 5 / 21, (-1, 1))
    found = of_cells(30, 5, 10, 15).clf.intervals("y", "pred", metrics="youden")
    assert only(found, "low", "high") == close(expected)


def test_auc_allows_for_a_row_of_the_rarer_class_that_loses_two_fifths_of_its_pairs():
    df = scored(40)
    auc, rows = sk.roc_auc_score(df["y"], df["p"]), min(df["y"].sum(), 40 - df["y"].sum())
    pulls = 0.4 * np.array([auc, 1 - auc]) / rows
    # Where the sample varies more than such rows would, they are taken to pull that much harder.
    pulls *= max(delong_se(df) ** 2 / (0.4 * auc * (1 - auc) / rows), 1)
    expected = score_bounds(auc, delong_se(df), *pulls, (0, 1))
    assert only(df.clf.intervals("y", score="p", metrics="roc_auc"), "low", "high") == close(
        expected
    )


def test_a_custom_total_of_many_rows_has_the_plain_bounds_of_a_sum():
    wrong = np.repeat([1, 0], [15_000, 45_000])
    reach = Z * len(wrong) * stats.sem(wrong)
    found = of_cells(30_000, 5000, 10_000, 15_000).clf.intervals("y", "pred", metrics=ERRORS)
    assert np.array(only(found, "low", "high")) - 15_000 == pytest.approx(SIDES * reach, rel=0.01)


@pytest.mark.parametrize("clusters", [3, 12])
def test_clusters_get_students_t_with_one_degree_of_freedom_fewer(clusters):
    wrong = np.random.default_rng(0).integers(1500, 2500, clusters)
    cells = (of_cells(5000 - k, 0, k, 0).with_columns(user=i) for i, k in enumerate(wrong))
    share, se = 1 - wrong.mean() / 5000, stats.sem(wrong) / 5000
    rows, t = share * (1 - share) / se**2, stats.t.ppf(0.975, clusters - 1)
    found = pl.concat(cells).clf.intervals("y", "pred", metrics="recall", cluster="user")
    assert only(found, "se", "low") == (close(se), pytest.approx(wilson_low(share, rows, t), 0.03))


def test_a_perfect_weighted_share_gets_wilsons_bound_on_kishs_rows():
    df = scored(60).with_columns(pred="y")
    weights = df.filter(y=1)["w"]
    rows = kish(weights)
    t = stats.t.ppf(0.975, (rows - 1) / (1 - rows / len(weights)))
    found = df.clf.intervals("y", "pred", metrics="recall", weight="w")
    assert found["low"].item() == close(wilson_low(1, rows, t))


def test_a_perfect_clustered_score_counts_no_more_rows_than_clusters():
    df = scored(60).with_columns(pred="y")
    found = df.clf.intervals("y", "pred", metrics="accuracy", cluster="user")
    assert found["low"].item() == close(wilson_low(1, 12, stats.t.ppf(0.975, 11)))


def test_unequal_clusters_count_by_their_effective_number():
    sizes = np.array([40, 10, 5, 3, 1, 1])
    df = of_cells(60, 0, 0, 0).with_columns(user=np.arange(6).repeat(sizes))
    clusters = kish(sizes)
    t = stats.t.ppf(0.975, clusters - 1) * np.sqrt(5 / 6 * clusters / (clusters - 1))
    found = df.clf.intervals("y", "pred", metrics="recall", cluster="user")
    assert found["low"].item() == close(wilson_low(1, clusters, t))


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
        assert found["se"].item() == close(variance**0.5)
        assert found["ci_method"].item().startswith("linearisation+")


def test_average_precision_under_clusters_sums_the_influences_within_each():
    df = scored(50)
    totals = precision_influences(df, "p").reshape(-1, 5).sum(axis=1)
    found = df.clf.intervals("y", score="p", metrics="average_precision", cluster="user")
    assert found["se"].item() == close(totals.std(ddof=1) * 10**0.5)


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
def test_paired_shares_have_tangos_interval(wins, losses, n, level):
    expected = tango(wins, losses, n, stats.norm.ppf((1 + level) / 2))
    for name in ("accuracy", "recall"):
        found = duel(wins, losses, n).clf.compare("y", ["old", "new"], metrics=name, level=level)
        assert only(found, "low", "high", "ci_method") == (*map(close, expected), "tango")


@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"cluster": "user"}], ids=str)
@pytest.mark.parametrize("name", ["recall", "f1", "balanced_accuracy"])
def test_losing_one_more_row_never_raises_the_lower_bound(name, more):
    rest = pl.DataFrame({"y": [0] * 40, "old": 0, "new": 0})
    extra = {"w": np.tile([1.0, 2.0], 50), "user": np.arange(100) % 25}
    frames = (pl.concat([duel(0, k, 60), rest], how="vertical_relaxed") for k in range(6))
    lows = [
        df.with_columns(**extra).clf.compare("y", ["old", "new"], metrics=name, **more)["low"][0]
        for df in frames
    ]
    assert lows == sorted(lows, reverse=True)


@pytest.mark.parametrize(("positives", "has_verdict"), [(4, False), (5, True)])
def test_a_verdict_on_auc_needs_five_of_the_rarer_class(positives, has_verdict):
    y = np.repeat([1, 0], [positives, 200])
    df = pl.DataFrame({"y": y, "new": y + 0.0, "old": np.arange(len(y)) * 7 % 13 - 9 * y})
    found = df.clf.compare("y", score=["old", "new"], metrics="roc_auc")
    assert found["verdict"].item() == ("better" if has_verdict else "inconclusive")


def test_mcnemars_standard_error_is_that_of_the_rows_as_they_are():
    df = duel(16, 4, 86)
    found = df.clf.compare("y", ["old", "new"], metrics="accuracy")
    assert found["se"].item() == close((df["new"] - df["old"]).std(ddof=0) / 86**0.5)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_paired_difference_has_walds_interval_and_test(level):
    df = scored(1000)
    gaps = squared_errors(df, "q") - squared_errors(df, "p")
    low, high = stats.norm.interval(level, gaps.mean(), stats.sem(gaps))
    p_value = 2 * stats.norm.sf(abs(gaps.mean()) / stats.sem(gaps))
    found = df.clf.compare("y", score=["p", "q"], metrics="brier", level=level)
    assert only(found, "low", "high", "p_value") == close((low, high, p_value))


def test_a_paired_difference_under_clusters_is_the_paired_t_test_of_their_means():
    df = scored(4000).with_columns(pl.col("user") // 20)
    test = stats.ttest_rel(*(squared_errors(df, s).reshape(-1, 100).mean(axis=1) for s in "qp"))
    found = df.clf.compare("y", score=["p", "q"], metrics="brier", cluster="user")
    expected = (*test.confidence_interval(), test.pvalue)
    assert only(found, "low", "high", "p_value") == close(expected)


def test_a_difference_of_groups_has_walds_interval():
    df = scored(2000).with_columns(g=pl.col("user") >= 150)
    baseline, other = df.filter(g=False), df.filter(g=True)
    gap = sk.roc_auc_score(*other["y", "p"]) - sk.roc_auc_score(*baseline["y", "p"])
    expected = stats.norm.interval(0.95, gap, np.hypot(delong_se(other), delong_se(baseline)))
    found = df.clf.compare("y", score="p", across="g", metrics="roc_auc")
    assert only(found, "low", "high") == close(expected)


def test_groups_without_a_shared_cluster_add_their_variances():
    df = scored(150).with_columns(g=pl.col("user") >= 4)
    few, many = np.split(squared_errors(df, "p").reshape(-1, 5).mean(axis=1), [4])
    found = df.clf.compare("y", score="p", across="g", metrics="brier", cluster="user")
    se, low, high = only(found, "se", "low", "high")
    assert se == close(np.hypot(stats.sem(few), stats.sem(many)))
    assert high - low > 2 * stats.t.ppf(0.975, 3) * stats.sem(few)


def test_each_of_many_groups_allows_for_the_clusters_that_it_shares_with_the_baseline():
    df = scored(300).with_columns(g=np.random.default_rng(1).integers(8, size=300))
    errors, group, user = squared_errors(df, "p"), df["g"].to_numpy(), df["user"].to_numpy()

    def totals(g):
        own = errors[group == g]
        return np.bincount(user[group == g], (own - own.mean()) / len(own), 60)

    def errors_of(g):
        clusters = len(np.unique(user[group == g]))
        return totals(g) * np.sqrt(clusters / (clusters - 1))

    expected = [np.linalg.norm(errors_of(g) - errors_of(3)) for g in range(8) if g != 3]
    found = df.clf.compare("y", score="p", across="g", baseline=3, metrics="brier", cluster="user")
    assert found["se"].to_list() == close(expected)


def test_a_small_perfect_group_is_no_surer_than_its_own_bound():
    large = scored(400).select("y", "p", g=0)
    small = of_cells(5, 0, 0, 5).select("y", p=pl.col("pred") * 1.0, g=1)
    found = pl.concat([large, small]).clf.compare("y", score="p", across="g", metrics="roc_auc")
    auc, high = only(large.clf.intervals("y", score="p", metrics="roc_auc"), "value", "high")
    doubt = 1 - wilson_low(1, 5 / 0.4, Z)
    assert found["low"].item() == close(1 - auc - np.hypot(doubt, high - auc))
    assert found["verdict"].item() == "inconclusive"


def test_models_that_always_agree_may_differ_by_wilsons_bound_for_no_events():
    df = of_cells(30, 5, 10, 15).with_columns(twin="pred")
    found = df.clf.compare("y", ["pred", "twin"], metrics="recall")
    unseen = stats.binomtest(0, 40).proportion_ci(method="wilson").high
    assert only(found, "low", "high") == close(SIDES * unseen)


def test_a_difference_of_shares_has_no_bound_past_one():
    found = duel(6, 0, 6).clf.compare("y", ["old", "new"], metrics="recall")
    assert only(found, "low", "high") == close((2 * wilson_low(1, 6, Z) - 1, 1))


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
@out_of_reach_on_purpose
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
    freedom = (kish(weights) - 1) / (1 - kish(weights) / 60)
    bound = wilson_low(recall, rows, stats.t.ppf(0.9, freedom), correction=0.5)
    assert_bound(df, "at_least", "recall", bound, weight="w")


def test_a_clustered_share_is_held_to_students_t_on_the_rows_its_variance_implies():
    df = of_cells(48, 0, 12, 0).with_columns(user=pl.int_range(60) // 5)
    se = stats.sem(df["pred"].to_numpy().reshape(-1, 5).mean(axis=1))
    bound = wilson_low(0.8, 0.8 * 0.2 / se**2, stats.t.ppf(0.9, 11), correction=0.5)
    assert_bound(df, "at_least", "recall", bound, cluster="user")


@out_of_reach_on_purpose
def test_a_perfect_clustered_share_is_held_to_its_number_of_clusters():
    df = of_cells(48, 0, 0, 12).with_columns(user=pl.int_range(60) % 12)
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
    freedom = (kish(weights) - 1) / (1 - kish(weights) / 500)
    expected = 2 * 2 * stats.t.sf(test.statistic**0.5, freedom)
    assert slices(df, weight="w")["p_adjusted"].item() == close(expected)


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
