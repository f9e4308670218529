"""Data and comparisons that several test modules share."""

import os

import numpy as np
import polars as pl
import pytest
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from polars_clfeval import metric
from polars_clfeval._metrics.registry import REGISTRY

COST = metric.custom((5 * pl.col("fn") + pl.col("fp")).alias("cost"))
# Every metric that has an average over the classes.
METRICS = [
    *(each for each in REGISTRY.values() if each.name != "selection_rate"),
    metric.fbeta(2),
    metric.weighted_kappa("linear"),
    metric.weighted_kappa("quadratic"),
    metric.partial_auc(0.3),
    metric.recall_at(fpr=0.25),
    metric.recall_at(precision=0.6),
    metric.precision_at(3),
    metric.top_k_accuracy(2),
    metric.ece(4),
    metric.ece(3, "quantile").alias("quantile_ece"),
    metric.specificity_at(recall=0.7),
    metric.ppv_at(prevalence=0.02),
    metric.npv_at(prevalence=0.02),
    metric.log_loss(clip=0.05).alias("clipped_log_loss"),
    metric.ece(4, top_label=True),
    COST,
]
BINARY_METRICS = [*(m for m in METRICS if m.needs != "class scores"), REGISTRY["selection_rate"]]
CLASS_SCORES = {0: "p0", 1: "p1", 2: "p2"}


def assert_same(left, right, tolerance=1e-9):
    assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=tolerance / 100)


def close(expected, tolerance=1e-9):
    if isinstance(expected, list | tuple):
        return type(expected)(close(each, tolerance) for each in expected)
    if expected is None or isinstance(expected, str):
        return expected
    return pytest.approx(expected, rel=tolerance, abs=tolerance / 1000)


def require(is_there, what, variable):
    """Skip for want of an outside program or file, unless the environment insists on it."""
    if not is_there:
        (pytest.fail if os.environ.get(variable) else pytest.skip)(f"needs {what}")


def predictions(n=400, seed=0, classes=2, digits=None):
    """Two models of middling skill, with segments, weights, counts and clusters."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=n)

    def probabilities(skill):
        odds = np.exp(rng.normal(size=(n, classes)) + skill * np.eye(classes)[y])
        shares = odds / odds.sum(axis=1, keepdims=True)
        return shares if digits is None else shares.round(digits).clip(0.01, 0.99)

    p, q = probabilities(1.5), probabilities(0.7)
    return pl.DataFrame(
        {"y": y, "p": p[:, 1], "q": q[:, 1], "pred": p.argmax(axis=1), "other": q.argmax(axis=1)}
        | {f"p{i}": p[:, i] for i in range(classes)}
        | {
            "g": rng.choice(["east", "north", "west"], n),
            "w": rng.choice([0.3, 1.0, 2.5, 7.1], n),
            "c": rng.integers(1, 4, n),
            "user": rng.integers(max(n // 5, 1), size=n),
        }
    )


def in_parts(frame):
    """With the parts as plain text, which `compare` and `report` take for any other column."""
    return frame.clf.split().cast({"split": pl.String})


@st.composite
def small_frames(draw, classes=2, least=1, may_be_sure=True):
    """Few rows with many ties, so that empty classes and one-class segments are common."""
    n = draw(st.integers(least, 24))

    def column(values):
        return draw(st.lists(st.sampled_from(values), min_size=n, max_size=n))

    scores = [0.1, 0.25, 0.5, 0.7, 0.9] + [0.0, 1.0] * may_be_sure
    return pl.DataFrame(
        {"y": column(range(classes)), "pred": column(range(classes)), "p": column(scores)}
        | {f"p{i}": column(scores) for i in range(classes)}
        | {"w": column([0.1, 1.0, 2.5]), "c": column([1, 2, 3])}
    ).with_columns(g=pl.Series(column(["a", "b", None]), dtype=pl.String))


def open_frames(*args, **kwargs):
    """`small_frames` for every metric: no score is 0 or 1, and class scores sum to 1."""
    of_classes = pl.col(r"^p\d$")
    frames = small_frames(*args, **kwargs, may_be_sure=False)
    return frames.map(lambda df: df.with_columns(of_classes / pl.sum_horizontal(of_classes)))


def repeated(frame):
    """Each row as many times as its count says."""
    return frame[np.repeat(np.arange(len(frame)), frame["c"].to_numpy())]


HOSTILE = "</script><script>injected=1</script>"
AWKWARD_NAME = 'a.b[0] "\\' + HOSTILE


out_of_reach_on_purpose = pytest.mark.filterwarnings("ignore:No threshold meets the limits")
