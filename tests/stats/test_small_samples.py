"""The tuned rules: worked by hand, and by how often and how tightly their bounds hold."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from designs import DESIGNS
from scipy import stats
from scipy.optimize import brentq
from support import close

from polars_clfeval import metric

Z = stats.norm.ppf(0.975)


def half_width(se, pull, to_limit=np.inf, z=Z):
    """The equation of the manual, solved by search."""

    def excess(r):
        return r**2 - z**2 * (se**2 + r * pull) * (1 - r / to_limit)

    return brentq(excess, 1e-9, min(to_limit, 100))


def kish(sizes):
    return np.sum(sizes) ** 2 / np.sum(np.square(sizes))


def bounded(df, *args, **kwargs):
    return df.clf.intervals("y", *args, **kwargs).row(0, named=True)


def test_one_more_event_or_row_moves_observed_over_expected():
    df = pl.DataFrame({"y": [1] * 3 + [0] * 37, "p": 0.1})
    row = bounded(df, score="p", metrics="observed_expected")
    assert row["high"] == close(0.75 + half_width(row["se"], pull=1 / 4), 1e-7)
    assert row["low"] == close(0.75 - half_width(row["se"], 0.75 / 40, to_limit=0.75), 1e-7)


def test_a_row_of_the_rarest_class_moves_a_macro_average_by_its_part():
    y = np.repeat(range(4), [5, 20, 30, 40])
    row = bounded(pl.DataFrame({"y": y, "p": np.eye(4)[y]}), score="p", metrics="roc_auc")
    assert row["low"] == close(1 - half_width(0, pull=0.4 / (5 * 3), to_limit=1), 1e-7)


TAGS = np.array([(np.arange(30) + shift) % 30 < 15 for shift in range(8)]).T
TAGGED = pl.DataFrame({"y": TAGS, "p": 1.0 * TAGS})


def test_a_row_of_many_labels_is_one_row():
    row = bounded(TAGGED, score="p", metrics="roc_auc")
    assert row["low"] == close(1 - half_width(0, pull=0.4 / 30, to_limit=1), 1e-7)


def test_the_brier_score_of_a_label_is_at_most_1():
    row = bounded(TAGGED, score="p", metrics="brier")
    assert row["high"] == close(half_width(0, pull=1 / 30, to_limit=1), 1e-7)


def test_without_an_error_each_cluster_is_one_trial_and_large_ones_hide_theirs():
    sizes = [30, 10, 5, 2, 2, 1]
    df = pl.DataFrame({"y": 1, "pred": 1, "user": np.repeat(range(6), sizes)})
    freedom = kish(sizes) - 1
    z = stats.t.ppf(0.975, freedom) * np.sqrt((1 - 1 / 6) * (1 + 1 / freedom))
    row = bounded(df, "pred", metrics="recall", cluster="user")
    assert row["low"] == close(1 - half_width(0, 1 / kish(sizes), to_limit=1, z=z), 1e-7)


def test_uneven_weights_cost_degrees_of_freedom():
    weights = [9.0, 4.0] + [1.0] * 10
    z = stats.t.ppf(0.975, (kish(weights) - 1) / (1 - kish(weights) / 12))
    df = pl.DataFrame({"y": 1, "pred": 1, "w": weights})
    row = bounded(df, "pred", metrics="recall", weight="w")
    assert row["low"] == close(1 - half_width(0, 1 / kish(weights), to_limit=1, z=z), 1e-7)


# Simulations, whose runs are the segments of one frame


@cache
def drawn(design, runs):
    return DESIGNS[design].draw(runs, seed=7)


@pytest.mark.parametrize(
    ("design", "chosen", "runs", "widest"),
    [
        ("AUC 0.97", "roc_auc", 1000, 2.0),
        ("3 events", "roc_auc", 1000, 1.4),
        ("3 events", "average_precision", 1000, 1.0),
        ("3 events", "scaled_brier", 1000, 1.7),
        ("3 events", "calibration_slope", 1000, 3.0),
        ("3 events", "log_loss", 1000, 2.0),
        ("AUC 0.58", "scaled_brier", 1000, 1.8),
        ("AUC 0.58", "brier", 1000, 1.3),
        ("AUC 0.58", "observed_expected", 1000, 1.3),
        ("wide weights", "mcc", 500, 1.4),
        ("10 clusters", "f1", 500, 1.5),
        ("unequal clusters", "roc_auc", 500, 1.8),
        ("10 positives", metric.ece(), 100, 1.4),
    ],
)
def test_bounds_cover_and_are_not_much_wider_than_that_takes(design, chosen, runs, widest):
    plan = DESIGNS[design]
    on = plan.arguments | {"score": "p", "threshold": plan.threshold}
    on |= {} if isinstance(chosen, str) else {"bootstrap": 100}
    found = drawn(design, runs).clf.intervals("y", metrics=chosen, **on).drop_nulls(["low", "high"])
    truth = float(plan.truth[found["metric"][0]])
    assert len(found) > runs / 3
    assert ((found["low"] <= truth) & (truth <= found["high"])).mean() > 0.92
    best_fixed_width = 2 * (found["value"] - truth).abs().quantile(0.95)
    assert (found["high"] - found["low"]).mean() < widest * best_fixed_width


@pytest.mark.parametrize(
    ("design", "name", "how"),
    [
        ("10 negatives", "roc_auc", {"score": ["p", "q"]}),
        ("wide weights", "average_precision", {"score": "p", "across": "group"}),
    ],
)
def test_equals_are_seldom_told_apart(design, name, how):
    found = drawn(design, 1000).clf.compare("y", metrics=name, **DESIGNS[design].arguments, **how)
    assert (found["p_value"] < 0.05).mean() < 0.06
