"""Counts and curves are polars plans: Python sees summaries, and the optimiser sees the rest."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import CLASS_SCORES, assert_same, close, predictions

from polars_clfeval import DataError
from polars_clfeval._arrays import sorting
from polars_clfeval._core import cells

pytestmark = pytest.mark.engines
DF = predictions(120_000, classes=3).with_columns(
    array=pl.concat_arr("p0", "p1", "p2"), list=pl.concat_list("p0", "p1", "p2")
)
CUTS = pl.DataFrame({"label": [0, 1, 2], "threshold": [0.2, 0.3, 0.4]})
ONE = {"score": "p", "positive": 1}
CALLS = {
    "labels": ("confusion", {"pred": ["pred", "other"], "by": "g", "weight": "q"}),
    "a column of cuts": ("confusion", ONE | {"threshold": "q", "missing": "drop"}),
    "lists and a frame": ("confusion", {"score": "list", "threshold": CUTS}),
    "columns and a frame": ("metrics", {"score": CLASS_SCORES, "threshold": CUTS, "metrics": "f1"}),
    "matrix": ("confusion_matrix", {"score": "array", "normalize": "truth", "count": "c"}),
    "roc": ("roc", ONE),
    "models": ("roc", {"score": ["p", "q"], "positive": 1, "weight": "w"}),
    "classes": ("pr_curve", {"score": "list", "by": "g", "max_points": 50}),
    "pooled": ("roc", {"score": "array", "average": "micro", "thresholds": [0.5]}),
    "grid": ("sweep", {"score": CLASS_SCORES, "by": "g", "thresholds": [0.1, 0.5]}),
    "gain": ("gain_curve", ONE | {"count": "c"}),
    "decision": ("decision_curve", ONE),
    "pick": ("pick_threshold", ONE | {"maximize": "f1", "by": "g"}),
}
COUNTS = ["tp", "fp", "fn", "tn"]


@pytest.fixture(autouse=True)
def these_rows_count_as_many(monkeypatch):
    for module in ("_read.rows", "_read.checks"):
        monkeypatch.setattr(f"polars_clfeval.{module}.STREAMED_ROWS", 100_000)


@pytest.fixture
def handed(monkeypatch):
    """The length of everything that reaches a Python step or NumPy."""
    lengths, to_numpy = [0], pl.Series.to_numpy
    for owner in (pl.LazyFrame, pl.Expr):

        def spy(self, function, *args, real=owner.map_batches, **options):
            def counted(batch, *rest, **more):
                lengths.append(len(batch))
                return function(batch, *rest, **more)

            return real(self, counted, *args, **options)

        monkeypatch.setattr(owner, "map_batches", spy)
    check_cells = cells.check_cells
    monkeypatch.setattr(
        cells, "check_cells", lambda f, rows: lengths.append(len(f)) or check_cells(f, rows)
    )
    monkeypatch.setattr(
        pl.Series, "to_numpy", lambda s, **more: lengths.append(len(s)) or to_numpy(s, **more)
    )
    return lengths


@pytest.mark.parametrize("name", CALLS)
def test_python_never_sees_the_rows(name, call, handed):
    method, arguments = CALLS[name]
    assert call(DF, method, "y", **arguments).height
    assert 0 < max(handed) < 200


def test_count_metrics_of_groups_are_native(handed):
    f1 = pl.col("y").clf.metric("f1", score="p", positive=1, weight="w")
    assert DF.lazy().group_by("g").agg(f1).collect().height == 3
    assert max(handed) == 3 * 2  # A row for each group and true class.


@pytest.mark.parametrize("more", [{}, {"by": "g"}, {"weight": "w"}, {"by": "g", "weight": "w"}])
def test_long_curves_of_signed_scores_equal_scikit_learns(more, call):
    df = DF.with_columns(p=(pl.col("p") - 0.3).round(5), y=pl.col("y") == 1)
    roc, pr = (call(df, method, "y", "p", **more) for method in ("roc", "pr_curve"))
    if "by" in more:
        df, roc, pr = (each.filter(g="north") for each in (df, roc, pr))
    given = {"sample_weight": df["w"] if "weight" in more else None}
    fpr, tpr, thresholds = sk.roc_curve(df["y"], df["p"], drop_intermediate=False, **given)
    np.testing.assert_allclose(roc["fpr", "tpr"].to_numpy().T, [fpr, tpr], atol=1e-10)
    assert roc["threshold"].to_list() == thresholds.tolist()
    assert roc["fpr", "tpr", "fn", "tn"].row(-1) == (1, 1, 0, 0)
    assert roc["roc_auc"].unique().item() == close(sk.roc_auc_score(df["y"], df["p"], **given))
    expected = sk.average_precision_score(df["y"], df["p"], **given)
    assert pr["average_precision"].unique().item() == close(expected)


EXTREMES = [-np.inf, -1e308, -1.0, -5e-324, -0.0, 0.0, 5e-324, 0.3, 1e308, np.inf]


@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from(EXTREMES)), min_size=1),
    st.sampled_from([None, EXTREMES]),
    st.sampled_from([pl.Float32, pl.Float64]),
    st.sampled_from(["sweep", "roc"]),
)
def test_counts_at_the_ends_of_the_floats(rows, thresholds, dtype, method):
    df = pl.DataFrame(rows, {"y": pl.Boolean, "p": dtype}, orient="row")
    y, p = df["y"].to_numpy(), df["p"].to_numpy()
    found = getattr(df.clf, method)("y", "p", thresholds=thresholds)
    found = found if thresholds else found[1:]
    assert found["threshold"].to_list() == sorted(set(thresholds or p.tolist()), reverse=True)
    for threshold, *counts in found["threshold", *COUNTS].rows():
        with np.errstate(over="ignore"):
            called = p >= p.dtype.type(threshold)
        assert counts == [(c & t).sum() for c in (called, ~called) for t in (y, ~y)]


def test_each_class_meets_a_threshold_in_its_own_width(call):
    df = pl.DataFrame({"y": ["a", "b"], "a": pl.Series([0.7] * 2, dtype=pl.Float32)})
    df = df.with_columns(b=pl.col("a").cast(pl.Float64))  # Just under 0.7.
    scores = {"a": "a", "b": "b"}
    assert call(df, "sweep", "y", scores, thresholds=[0.7])["tp"].to_list() == [1, 0]
    assert call(df, "confusion", "y", score=scores, threshold=0.7)["tp"].to_list() == [1, 0]


def test_a_light_segment_after_a_heavy_one_keeps_its_digits(call):
    df = pl.DataFrame({"g": [0, 0, 1, 1], "y": [1, 0] * 2, "w": [1e30, 1e30, 1e-3, 2e-3]})
    found = call(df, "roc", "y", pl.col("y") * 1.0, by="g", weight="w")
    assert found["tp", "fp"].row(-1) == (1e-3, 2e-3)


@pytest.mark.parametrize("pack", [pl.concat_arr, pl.concat_list])
@pytest.mark.parametrize("tie", [[0.0, -0.0], [0.5, 0.5], [np.inf, np.inf]])
def test_the_first_of_many_tied_classes_wins(pack, tie, call):
    scores = [-1.0] * 37 + [tie[1]] + [tie[0]] * 90
    df = pl.DataFrame({"y": [37]}).with_columns(p=pack(pl.lit(each) for each in scores))
    found = call(df, "confusion_matrix", "y", score="p", dense=False, labels=range(128))
    assert found.row(0) == (37, 37, 1)


@pytest.mark.parametrize("score", ["array", "list", CLASS_SCORES])
def test_a_threshold_per_class(score, call):
    df = DF.head(300)
    found = call(df, "confusion", "y", score=score, threshold=CUTS)
    called = [(df[f"p{label}"] >= cut).sum() for label, cut in CUTS.rows()]
    assert (found["tp"] + found["fp"]).to_list() == called
    with pytest.raises(DataError, match="no row for label=1"):
        call(df, "confusion", "y", score=score, threshold=CUTS.filter(pl.col("label") != 1))


def test_a_key_that_a_cast_would_round_matches_no_row(call):
    cuts = pl.DataFrame({"c": [1.5, 2.0, 3.0], "threshold": [0.5] * 3})
    with pytest.raises(DataError, match="no row for c=1"):
        call(DF.head(50), "confusion", "y", **ONE, threshold=cuts)


@pytest.mark.parametrize(("label", "tn"), [(0, 60_000), (7, 59_999), (None, None)])
def test_a_label_in_one_row_of_many_is_noticed(label, tn):
    df = pl.DataFrame({"y": pl.Series([1, 0] * 60_000)}).with_columns(pred="y")
    df = df.with_columns(df["y"].clone().scatter(5, label))
    if label is None:
        with pytest.raises(DataError, match="in 1 row"):
            df.clf.confusion("y", "pred")
    else:
        assert df.clf.confusion("y", "pred").filter(label=0)["tp"].item() == tn


@pytest.mark.parametrize("numpy_wins", [True, False])
@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"by": "g"}, {"by": "g", "weight": "w"}])
@pytest.mark.parametrize(
    "score",
    [
        pl.col("p") - 0.5,
        (pl.col("p") - 0.5).round(1),
        1 + pl.col("p") / 1e11,
        pl.col("p").cast(pl.Float32).log(),
    ],
    ids=["signed", "tied", "crowded", "narrow"],
)
def test_areas_whichever_library_sorts(score, more, numpy_wins, monkeypatch):
    monkeypatch.setattr("polars_clfeval._arrays.sorting._numpy_wins", lambda rows: numpy_wins)
    monkeypatch.setattr("polars_clfeval._arrays.sorting.RACED_ROWS", 100)
    monkeypatch.setattr("polars_clfeval._arrays.ranking.THREADED_ROWS", 10_000)
    df = DF.head(20_000).with_columns(score, y=pl.col("y") == 1)
    found = df.clf.metrics("y", score="p", **more)["roc_auc", "average_precision"].row(0)
    df = df.filter(g="east") if "by" in more else df
    given = {"sample_weight": df["w"] if "weight" in more else None}
    areas = (sk.roc_auc_score, sk.average_precision_score)
    assert found == close(tuple(area(df["y"], df["p"], **given) for area in areas))


@pytest.mark.parametrize("more", [{}, {"by": "g", "weight": "w", "level": 0.9}, {"max_points": 5}])
def test_lazy_curves_of_many_models(more):
    scores = {f"m{i}": (pl.col("p") - i / 20 * pl.col("q")).round(2) for i in range(40)}
    df = DF.head(200).with_columns(**scores, y=pl.col("y") == 1)
    df = df.with_columns(pl.when(pl.row_index() > 3).then("m7").alias("m7"))
    on = {"truth": "y", "score": list(scores), "missing": "drop", **more}
    found = df.lazy().clf.roc(**on).collect()
    assert_same(found, df.clf.roc(**on))
    rows = df[4:].filter(g="east") if "by" in more else df[4:]
    expected = sk.roc_auc_score(
        rows["y"], rows["m39"], sample_weight=rows["w"] if "by" in more else None
    )
    assert found.filter(model="m39")["roc_auc"][0] == close(expected)


@pytest.mark.parametrize(("setting", "numpy_sorts"), [("numpy", True), ("polars", False)])
def test_a_setting_names_the_library_that_sorts(setting, numpy_sorts, monkeypatch):
    monkeypatch.setenv("POLARS_CLFEVAL_SORT", setting)
    monkeypatch.setattr(sorting, "_numpy_wins", sorting._numpy_wins.__wrapped__)
    assert sorting._numpy_wins(100) is numpy_sorts
    monkeypatch.setenv("POLARS_CLFEVAL_SORT", "quick")
    with pytest.raises(DataError, match="POLARS_CLFEVAL_SORT` must be one of 'numpy', 'polars'"):
        DF.clf.metrics("y", **ONE)


def test_a_matrix_of_a_threshold_per_class_is_refused_when_collected(call):
    with pytest.raises(DataError, match="several classes or none"):
        call(DF.head(50), "confusion_matrix", "y", score=CLASS_SCORES, threshold=0.3)


def test_a_macro_average_is_the_same_to_the_last_digit_every_time():
    df = predictions(500, classes=9)
    found = {df.clf.metrics("y", "pred", metrics="specificity")[0, 2] for _ in range(20)}
    assert len(found) == 1


def test_a_weighted_band_of_no_rows_has_no_bounds(call):
    found = call(DF.head(0), "roc", "y", **ONE, weight="w", cluster="user", level=0.9)
    assert found["low"].is_null().all()


@pytest.mark.parametrize("names", [[0, 1], ["no", "yes"]])
def test_the_few_cells_of_many_rows_are_counted_without_grouping(names, monkeypatch):
    monkeypatch.delattr(cells, "merged")
    df = DF.select((pl.col("y", "pred") == 1).replace_strict([False, True], names))
    expected = sk.confusion_matrix(df["y"], df["pred"]).ravel().tolist()
    assert df.clf.confusion_matrix("y", "pred")["count"].to_list() == expected
