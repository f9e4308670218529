"""`width=` and `detect=`, against textbook sizes and against samples of that size."""

import polars as pl
import pytest
from scipy import stats
from support import BINARY_METRICS, predictions

Z, Z_OF_POWER = stats.norm.ppf([0.975, 0.8])


def test_a_share_needs_the_rows_at_which_wilson_is_that_wide():
    df = pl.DataFrame({"y": [1, 1, 0], "said": [1, 0, 0], "k": [40, 10, 150]})
    found = df.clf.intervals("y", "said", count="k", metrics=["recall", "specificity"], width=0.05)
    positives = found["n_needed"][0] // 4
    low, high = stats.binomtest(round(0.8 * positives), positives).proportion_ci(method="wilson")
    assert high - low == pytest.approx(0.05, rel=0.002)
    # Without any error, the lower bound is n / (n + z²).
    assert found["n_needed"][1] == pytest.approx(Z**2 * 19 * 4 / 3, abs=1)


@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"cluster": "user"}], ids=str)
def test_every_metric_gets_its_width_from_that_many_rows(more):
    rows = predictions(4000).with_columns(user=pl.row_index() // 4)
    on = {"score": "p", **more}
    # Totals change their meaning with the number of rows, and recall at a precision jumps.
    for metric in (
        m
        for m in BINARY_METRICS
        if m.name not in ("cost", "precision_at_3", "roc_auc_tie_bound", "recall_at_precision_0.6")
    ):
        on |= {"metrics": metric, "bootstrap": None if metric.has_influence else 100}
        large = rows.clf.intervals("y", **on).row(0, named=True)
        pilot = rows.head(1000).clf.intervals("y", width=large["high"] - large["low"], **on)
        assert 1600 < pilot["n_needed"].item() < 10_000, metric


def test_differences_need_the_textbook_sizes():
    df = pl.DataFrame({"y": [1, 1, 1], "old": [1, 0, 1], "new": [0, 1, 1], "k": [500, 500, 9000]})
    on = {"count": "k", "metrics": "accuracy", "detect": 0.02}
    paired = df.clf.compare("y", ["old", "new"], **on)["n_needed"].item()
    assert paired == pytest.approx((Z + Z_OF_POWER) ** 2 * 0.1 / 0.02**2, rel=0.03)
    groups = pl.concat(df.with_columns(g=g) for g in (0, 1)).clf.compare(
        "y", "old", across="g", **on
    )
    expected = (Z + Z_OF_POWER) ** 2 * 2 * 0.95 * 0.05 / 0.02**2
    assert groups["n_needed"].item() == pytest.approx(expected, rel=0.05)
    adjusted = df.clf.compare(
        "y", ["old", "new"], adjust=True, **on | {"metrics": ["accuracy", "recall"]}
    )
    expected = (stats.norm.ppf(1 - 0.0125) + Z_OF_POWER) ** 2 * 0.1 / 0.02**2
    assert adjusted["n_needed"][0] == pytest.approx(expected, rel=0.03)


def test_models_that_agree_would_have_to_differ_somewhere():
    df = predictions().with_columns(same="pred")
    found = df.clf.compare("y", ["pred", "same"], metrics=["accuracy", "mcc"], detect=0.01)
    assert found["n_needed"][0] >= (Z + Z_OF_POWER) ** 2 / 0.01
    assert found["n_needed"][1] is None


def test_under_a_proxy_labels_are_counted_and_may_not_suffice():
    """The judge is wrong on a tenth, so the variance of accuracy is 0.09 / n + 0.16 / N."""
    cells = [(1, 1, 90), (1, 0, 10), (1, None, 4900), (0, 0, 90), (0, 1, 10), (0, None, 4900)]
    df = pl.DataFrame(cells, schema=["judge", "y", "k"], orient="row").with_columns(said=1)
    on = {"proxy": "judge", "count": "k", "metrics": "accuracy"}
    expected = 0.09 / ((0.03 / 2 / Z) ** 2 - 0.16 / 10_000)
    assert df.clf.intervals("y", "said", width=0.03, **on)["n_needed"][0] == pytest.approx(
        expected, rel=0.06
    )
    assert df.clf.intervals("y", "said", width=0.019, **on)["n_needed"][0] is None
