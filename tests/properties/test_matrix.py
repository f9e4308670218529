"""Every method with every metric that it takes, under each shared argument, eager and lazy.

An argument's result must equal what the same call gives on plain rows that say the same.
"""

from inspect import getmembers, isfunction, signature

import polars as pl
import pytest
from support import BINARY_METRICS, assert_same, in_parts, predictions, repeated

from polars_clfeval import Clf, tally
from polars_clfeval._metrics.counted import CountMetric

# In 64ths, one less a score is exact.
DF = predictions(160).with_columns(((pl.col("p", "q") * 64).round() / 64).clip(1 / 64, 63 / 64))
DF = in_parts(DF.with_columns(part=pl.row_index() % 2))
DIRECTED = [m for m in BINARY_METRICS if m.greater_is_better is not None]
OF_COUNTS = [m for m in BINARY_METRICS if isinstance(m, CountMetric)]
FEW = {"bootstrap": 5}
# What a method needs besides a truth and a score.
NEEDS = {
    "metrics": {"metrics": BINARY_METRICS},
    "intervals": {"metrics": BINARY_METRICS, **FEW},
    "compare": {"metrics": DIRECTED, "across": "part", "adjust": "segment", **FEW},
    "sweep": {"metrics": OF_COUNTS},
    "estimate": {
        "reference": "calibrated",
        "metrics": [*OF_COUNTS, "roc_auc", "average_precision"],
    },
    "pick_threshold": {"maximize": "f1"},
    "find_slices": {"features": pl.col("q") > 0.5, "metric": "accuracy", "min_size": 5},
    "explain_change": {"across": "part", "features": "split"},
    "drift": {"columns": ["p", "split"], "across": "part"},
    "diagnose_fit": {"target": 0.9, "metric": "roc_auc"},
    "select_model": {"metric": "roc_auc"},
    "find_errors": {"top": 1000},
}
METHODS = {n: f for n, f in getmembers(Clf, isfunction) if "by" in signature(f).parameters}
del METHODS["report"]
OF_CERTAINTY = ["se", "low", "high", "p_value", "p_adjusted", "verdict", "ci_method"]

EXTRA = DF.head(5)
CALLED = (pl.col("p") >= 0.5).cast(pl.Int64)
# For each shared argument: other rows, and the arguments under which they are the plain ones.
SAME_ROWS = {
    "positive": (DF.with_columns(pl.col("y").replace_strict({0: "z", 1: "a"})), {"positive": "a"}),
    "labels": (DF, {"labels": [0, 1]}),
    "score_labels": (
        DF.with_columns(both=pl.concat_arr("p", 1 - pl.col("p"))),
        {"score": "both", "score_labels": [1, 0], "positive": 1, "threshold": 0.5},
    ),
    "weight": (pl.concat([DF.with_columns(w=1.0), EXTRA.with_columns(w=0.0)]), {"weight": "w"}),
    "missing": (pl.concat([DF, EXTRA.with_columns(p=None, c=None)]), {"missing": "drop"}),
    "score_of": (
        DF.with_columns(pred=CALLED, p=pl.max_horizontal("p", 1 - pl.col("p"))),
        {"pred": "pred", "score_of": "pred"},
    ),
    "abstain": (
        pl.concat([DF.with_columns(pred=CALLED), EXTRA.with_columns(pred=None, p=None)]),
        {"pred": "pred", "abstain": [None]},
    ),
}


def takes(name):
    return signature(METHODS[name]).parameters


def run(name, frame, **more):
    given = {"truth": "y", "score": "p", "positive": 1} | NEEDS.get(name, {}) | more
    return METHODS[name](frame.clf, **{k: v for k, v in given.items() if k in takes(name)})


def both_ways(name, frame, **more):
    found, lazy = run(name, frame, **more), run(name, frame.lazy(), **more)
    assert lazy.collect_schema() == found.schema
    assert_same(lazy.collect(), found)
    return found


@pytest.mark.parametrize("name", METHODS)
def test_the_shared_arguments_are_taken_and_spelt_alike(name):
    assert {"by", "weight", "count", "missing"} <= takes(name).keys()
    for argument in {*SAME_ROWS, "pred", "by", "count", "cluster"} & takes(name).keys():
        ours, model = takes(name)[argument], takes("intervals")[argument]
        assert (ours.default, ours.annotation) == (model.default, model.annotation)


@pytest.mark.parametrize("name", METHODS)
def test_segments_are_filters(name):
    found = both_ways(name, DF, by="g").filter(g="north")
    expected = run(name, DF.filter(g="north"))
    assert_same(found.select(expected.columns), expected)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"drift", "select_model"}))
def test_models_are_separate_calls(name):
    found = both_ways(name, DF, score=["q", "p"]).filter(model="p")
    expected = run(name, DF).drop("p_adjusted", "best", strict=False)
    assert_same(found.select(expected.columns), expected)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"find_errors"}))
def test_counts_and_tallies_are_repeated_rows_and_the_result_plots(name):
    rows = repeated(DF)
    expected = run(name, rows)
    assert_same(both_ways(name, DF, count="c"), expected)
    counted = tally(rows, "y", score=["p", "q"], by=["part", "split"])
    assert_same(found := both_ways(name, counted), expected)
    drawn, expected = (each.clf.plot().to_dict(validate=False) for each in (found, expected))
    assert drawn["title"] == expected["title"]
    assert [*map(len, drawn["datasets"].values())] == [*map(len, expected["datasets"].values())]
    assert any(drawn["datasets"].values()) or found.is_empty()


@pytest.mark.parametrize("name", [name for name in METHODS if "cluster" in takes(name)])
def test_clusters_change_bounds_and_no_value(name):
    on = {"level": 0.9} if "level" in takes(name) else {}
    on |= {"at_least": {"recall": 0}, "confidence": 0.9} if name == "pick_threshold" else {}
    found, plain = both_ways(name, DF, cluster="user", **on), run(name, DF, **on)
    assert_same(*(each.drop(OF_CERTAINTY, strict=False) for each in (found, plain)))


@pytest.mark.parametrize(
    ("name", "argument"), [(n, a) for n in METHODS for a in SAME_ROWS if a in takes(n)]
)
def test_other_rows_that_say_the_same(name, argument):
    rows, given = SAME_ROWS[argument]
    if (name, argument) == ("drift", "missing"):  # To it a null is a value, but not as a weight.
        given = given | {"weight": pl.col("c") * 0 + 1}
    found, expected = both_ways(name, rows, **given), run(name, DF)
    if (name, argument) == ("compare", "abstain"):
        found = found.filter(pl.col("metric") != "coverage")
    kept = [c for c in expected.columns if expected[c].dtype == pl.Float64 and c not in DF.columns]
    # Which resamples a seed gives depends on how the rows are written. A weight, even of 1,
    # makes a standard error a linearised one.
    if "bootstrap" in NEEDS.get(name, {}) or argument == "weight":
        kept = [c for c in kept if c not in OF_CERTAINTY]
    if (name, argument) == ("coverage_curve", "abstain"):
        expected = expected.with_columns(pl.col("coverage", "aurc") * len(DF) / len(rows))
    assert_same(found.select(kept), expected.select(kept))


@pytest.mark.parametrize("name", ["intervals", "compare"])
@pytest.mark.parametrize("argument", SAME_ROWS)
def test_other_rows_that_say_the_same_have_the_same_bounds(name, argument):
    rows, given = SAME_ROWS[argument]
    on = {"metrics": [m for m in DIRECTED if m.has_influence], "bootstrap": None}
    found, expected = run(name, rows, **on, **given), run(name, DF, **on)
    tolerance = 0.05 if argument == "weight" else 1e-7
    assert_same(found["low", "high"][: len(expected)], expected["low", "high"], tolerance)
