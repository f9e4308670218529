"""Weighted samples in which the rows that went unseen would have been the heavy ones."""

import numpy as np
import polars as pl
import pytest
from designs import DESIGNS
from reports import text
from scipy import stats
from support import close

from polars_clfeval import metric

Z = stats.norm.ppf(0.975)
ON = {"weight": "w", "count": "k"}
# All flagged rows were labelled, and one in 200 of the others. No miss was among those.
AUDIT = pl.DataFrame(
    {"y": [1, 0, 0], "s": [0.9, 0.9, 0.1], "w": [1.0, 1.0, 200.0], "k": [1000, 1000, 500]}
)
# Every positive was kept, and one negative in 200.
THINNED = AUDIT.with_columns(w=pl.Series([1.0, 200.0, 200.0]), k=pl.Series([1000, 50, 500]))


def wilson_without_a_miss(trials):
    return trials / (trials + Z**2)


@pytest.mark.parametrize(("df", "missed_weight"), [(AUDIT, 200), (THINNED, 1)])
@pytest.mark.parametrize("given", [{"score": "s"}, {"pred": pl.col("s") > 0.5}])
def test_a_missed_positive_weighs_what_the_design_would_give_it(call, df, missed_weight, given):
    df = df.with_columns(pl.col("y") == 1)
    found = call(df, "intervals", "y", metrics="recall", **given, **ON)
    assert found["low"].item() == close(wilson_without_a_miss(1000 / missed_weight))


@pytest.mark.parametrize(("df", "missed_weight"), [(AUDIT, 200), (THINNED, 1)])
@pytest.mark.parametrize("more", [{}, {"by": pl.lit(1).alias("all")}, {"thresholds": [0.9]}])
def test_so_it_does_in_a_band(call, df, missed_weight, more):
    found = call(df, "roc", "y", "s", level=0.95, **ON, **more).filter(threshold=0.9)
    assert found["low"].item() == close(wilson_without_a_miss(1000 / missed_weight))


@pytest.mark.parametrize("given", [{"score": "s"}, {"pred": (pl.col("s") > 0.5).cast(pl.Int8)}])
def test_the_design_is_read_at_the_same_score_and_not_at_the_threshold(given):
    """Most of the weight that is predicted positive lies below the flagged rows."""
    df = pl.concat(
        [AUDIT, pl.DataFrame({"y": 0, "s": 0.6, "w": 200.0, "k": 100})], how="vertical_relaxed"
    )
    found = df.clf.intervals("y", metrics="recall", **given, **ON)
    assert found["low"].item() == close(wilson_without_a_miss(1000 / 200))


def test_an_unseen_false_alarm_among_thinned_negatives_is_heavy():
    df = pl.DataFrame(
        {"y": [1, 1, 0], "s": [0.9, 0.1, 0.1], "w": [1.0, 1.0, 200.0], "k": [1000, 90, 500]}
    )
    found = df.clf.intervals("y", score="s", metrics="precision", **ON)
    band = df.clf.pr_curve("y", "s", level=0.95, **ON).filter(threshold=0.9)
    assert [found["low"].item(), band["low"].item()] == close([wilson_without_a_miss(5)] * 2)


@pytest.mark.parametrize(("df", "threshold"), [(AUDIT, 0.1), (THINNED, 0.9)])
@pytest.mark.parametrize("more", [{}, {"cluster": "user"}])
def test_a_threshold_is_promised_only_where_misses_would_have_been_seen(df, threshold, more):
    rows = df[np.repeat(range(3), df["k"])].with_row_index("user")
    goal = {"maximize": "precision", "at_least": {"recall": 0.6}, "confidence": 0.95}
    picked = rows.clf.pick_threshold("y", "s", weight="w", **goal, **more)
    assert picked["threshold"].item() == threshold


def test_the_report_and_a_comparison_of_groups_share_the_doubt():
    report = AUDIT.clf.report("y", score="s", threshold=0.5, metrics="recall", **ON)
    assert f"{wilson_without_a_miss(5):.3f}" in text(report, "headline")
    missing_a_tenth = THINNED.head(1).with_columns(s=0.1, k=100)
    other = pl.concat([THINNED, missing_a_tenth], how="vertical_relaxed")
    df = pl.concat([other.with_columns(g=0), AUDIT.with_columns(g=1)])
    found = df.clf.compare("y", score="s", metrics="recall", across="g", **ON)
    assert found["verdict"].item() == "inconclusive"


@pytest.mark.parametrize(
    ("design", "names"),
    [
        ("audit", ["recall", "roc_auc", "diagnostic_odds_ratio", "calibration_slope"]),
        ("thinned", ["recall", "average_precision", "scaled_brier", "observed_expected"]),
    ],
)
def test_bounds_cover(design, names):
    plan = DESIGNS[design]
    on = plan.arguments | {"score": "p", "threshold": plan.threshold}
    df = plan.draw(400, seed=3)
    macro = metric.custom("recall").alias("balanced_accuracy")
    found = pl.concat(
        [
            df.clf.intervals("y", metrics=names, **on),
            df.clf.intervals("y", metrics=macro, average="macro", **on),
        ]
    )
    truth = pl.col("metric").replace_strict({n: float(v) for n, v in plan.truth.items()})
    covered = found.group_by("metric").agg(truth.is_between("low", "high").mean().alias("share"))
    assert covered["share"].min() > 0.92


def test_the_bounds_of_an_operating_point_reach_across_a_gap_in_the_scores():
    plan = DESIGNS["bimodal"]
    chosen = metric.specificity_at(recall=0.8)
    found = plan.draw(100, seed=3).clf.intervals(
        "y", score="p", metrics=chosen, by="run", bootstrap=200
    )
    truth = float(plan.truth[chosen.name])
    assert ((found["low"] <= truth) & (found["high"] >= truth)).mean() > 0.92
