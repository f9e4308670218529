"""Lazy results behave as plain polars queries do: together, over random rows, and as bytes."""

import copy
import io
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest
from support import COST, assert_same, in_parts, predictions

from polars_clfeval import metric

CALLS = {
    "confusion": {},
    "confusion_matrix": {},
    "metrics": {"by": "g", "metrics": ["roc_auc", "f1", metric.ece()]},
    "intervals": {"by": "g", "metrics": [COST, "roc_auc"], "bootstrap": 2},
    "compare": {"across": "g"},
    "roc": {"level": 0.9, "max_points": 9},
    "pr_curve": {"by": "g", "max_points": 9},
    "sweep": {"thresholds": [0.5]},
    "gain_curve": {"max_points": 9},
    "decision_curve": {},
    "calibration_curve": {},
    "coverage_curve": {"max_points": 9},
    "pick_threshold": {"maximize": "f1", "at_least": {"recall": 0.5}, "confidence": 0.9},
    "find_errors": {},
    "find_slices": {"features": "g"},
    "diagnose_fit": {},
    "select_model": {},
    "explain_change": {"across": "c", "features": "g"},
    "estimate": {"reference": "calibrated", "by": "g"},
}
EXPRESSIONS = [pl.col("y").clf.metric(each, score="p") for each in ("roc_auc", "f1", COST)]


def queries(rows, score="p"):
    found = {n: getattr(rows.clf, n)(truth="y", score=score, **more) for n, more in CALLS.items()}
    return found | {
        "drift": rows.clf.drift([score, "split"], across="g", baseline="east"),
        "split": rows.drop("split").clf.split(stratify="g"),
        "expressions": rows.group_by("g").agg(EXPRESSIONS).sort("g"),
    }


def collect_two_of_each():
    """On enough rows for every step to reach for threads."""
    rows = in_parts(predictions(600_000)).lazy()
    first, second = queries(rows), queries(rows, "q")
    for engine in ("in-memory", "streaming"):
        for name in first:
            pl.collect_all([first[name], second[name]], engine=engine)


@pytest.mark.slow
@pytest.mark.parametrize("threads", ["1", "2"])
def test_several_queries_at_once_come_to_an_end(threads):
    # Without vector code NumPy sorts slowly, and polars is asked to.
    slow_sorts = "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"
    settings = {"POLARS_MAX_THREADS": threads, "NPY_DISABLE_CPU_FEATURES": slow_sorts}
    job = f"import {Path(__file__).stem} as tests; tests.collect_two_of_each()"
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run(
        [sys.executable, "-c", job], env=os.environ | settings | paths, timeout=600, check=True
    )


def test_a_pool_of_one_starts_no_thread(monkeypatch):
    def refuse(thread):
        pytest.fail(f"{thread.name} was started")

    monkeypatch.setattr(pl, "thread_pool_size", lambda: 1)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    on = {"score": "p", "metrics": "roc_auc", "bootstrap": 2, "progress": True}
    assert predictions(300_000).clf.intervals("y", **on).height == 1


DF = in_parts(predictions(2000))
DRAWS = {
    "shuffle": lambda rows: rows.filter(pl.int_range(pl.len()).shuffle() < 400),
    "sample": lambda rows: rows.select(row=pl.struct(pl.all()).sample(400)).unnest("row"),
    "rank": lambda rows: rows.filter(pl.col("c").clip(0, 1).rank("random") <= 400),
    "python": lambda rows: rows.map_batches(lambda rows: rows.sample(400)),
}


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("draw", DRAWS)
def test_a_result_of_a_random_sample_is_of_one_sample(draw, engine):
    rows = DRAWS[draw](DF.lazy().with_columns(s=pl.col("p") - 0.5, twin="p", h="g"))
    curve = rows.clf.roc("y", "s", level=0.9).collect(engine=engine)
    assert curve["tp"][-1] + curve["fp"][-1] == 400
    assert curve.select(pl.col("tpr").is_between("low", "high").all(ignore_nulls=False)).item()
    for twins in (
        rows.clf.pr_curve("y", ["p", "twin"], by="g"),
        rows.clf.sweep("y", ["p", "twin"], thresholds=[0.3, 0.5]),
        rows.clf.find_errors("y", score=["p", "twin"]),
        rows.clf.coverage_curve("y", score=["p", "twin"]),
    ):
        assert_same(*twins.collect(engine=engine).partition_by("model", include_key=False))
    coverage = rows.clf.coverage_curve("y", score="p", by="g").collect(engine=engine)
    assert set(coverage.group_by("g").last()["coverage"]) == {1}
    drift = rows.clf.drift(["g", "h", "p"], across="y").collect(engine=engine)
    assert (drift["n"].n_unique(), drift["psi"][0]) == (1, drift["psi"][1])


def through_bytes(item):
    return type(item).deserialize(
        io.BytesIO(item.serialize() if isinstance(item, pl.LazyFrame) else item.meta.serialize())
    )


@pytest.mark.parametrize(
    "again", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item)), through_bytes]
)
def test_queries_and_expressions_survive_copying(again):
    rows = DF.head(200).with_columns(tags=pl.concat_list("y", "c"), said=pl.concat_list("c")).lazy()
    of_labels = rows.clf.intervals("tags", "said", metrics=["mcc", metric.fbeta(2), "accuracy"])
    of_kappa = rows.clf.metrics("c", "y", metrics=metric.weighted_kappa())
    for query in (*queries(rows).values(), of_labels, of_kappa):
        assert_same(again(query).collect(), query.collect())
    assert_same(DF.select(map(again, EXPRESSIONS)), DF.select(EXPRESSIONS))
