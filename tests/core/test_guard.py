"""A plan's Python step only raises, and no step that is chained after it can skip it."""

import polars as pl
import pytest
from support import CLASS_SCORES, assert_same, predictions

from polars_clfeval import DataError

DF = predictions(300, classes=3).with_columns(flag=pl.col("y") == 1)
ONE, NAMED = {"score": "p", "positive": 1}, {"labels": [0, 1, 2]}
CALLS = {
    "confusion": ("confusion", {"pred": "pred"}),
    "named classes": ("confusion", {"pred": ["pred", "other"], **NAMED}),
    "one score": ("confusion", ONE | NAMED),
    "matrix": ("confusion_matrix", {"pred": "pred", **NAMED}),
    "sparse matrix": ("confusion_matrix", {"pred": "pred", "dense": False}),
    "averages": ("metrics", {"pred": "pred", "average": "macro", **NAMED}),
    "roc": ("roc", ONE | NAMED),
    "models": ("roc", {"score": ["p", "q"], "positive": 1, "weight": "w"}),
    "classes": ("pr_curve", {"score": CLASS_SCORES, "max_points": 5}),
    "macro": ("roc", {"score": CLASS_SCORES, "average": "macro"}),
    "grid": ("sweep", ONE | {"thresholds": [0.5]}),
    "coverage": ("coverage_curve", {"score": CLASS_SCORES, **NAMED}),
    "errors": ("find_errors", {"pred": "pred", **NAMED}),
    "errors of a score": ("find_errors", ONE),
    "pick": ("pick_threshold", ONE | {"maximize": "f1"}),
}
calls = pytest.mark.parametrize(("method", "arguments"), CALLS.values(), ids=CALLS)
segmented = pytest.mark.parametrize("by", [None, "g"])


@calls
@segmented
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_no_later_step_skips_the_checks(method, arguments, by, engine):
    holed = DF.with_columns(y=pl.when(pl.row_index() != 77).then("y"))
    plan = getattr(holed.lazy().clf, method)("y", by=by, **arguments)
    names = plan.collect_schema().names()
    later = [plan.select(pl.len()), plan.tail(1), *(plan.select(name).head(1) for name in names)]
    # The faulty row is in another segment, and of no model in particular.
    later += [plan.filter(pl.col("g") != DF["g"][77])] if by else []
    later += [plan.filter(model="none")] if "model" in names else []
    for each in later:
        with pytest.raises(DataError, match=r"'y'.*1 row"):
            each.collect(engine=engine)


@calls
@segmented
def test_python_hands_back_what_it_was_given(method, arguments, by, monkeypatch):
    seen, map_batches = [], pl.LazyFrame.map_batches

    def spy(self, function, **options):
        def watched(batch):
            seen.append((batch, function(batch)))
            return seen[-1][1]

        return map_batches(self, watched, **options)

    monkeypatch.setattr(pl.LazyFrame, "map_batches", spy)
    plan = getattr(DF.lazy().clf, method)("y", by=by, **arguments)
    assert (plan.filter(g="east") if by else plan).collect().height
    [(given, returned)] = seen
    assert len(given) < 100
    assert_same(returned, given)


def test_a_random_sample_is_drawn_once():
    drawn = DF.lazy().sql("select * from self where random() < 0.5")
    for _ in range(3):
        curves = drawn.with_columns(again="p").clf.roc("flag", ["p", "again"]).collect()
        assert_same(*curves.partition_by("model", include_key=False))
        assert drawn.clf.drift(["p", "g"], across="flag").collect()["n"].n_unique() == 1
