"""Abstaining, the coverage curve and the wrong rows, against filters and loops."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from scipy.stats import binomtest
from support import CLASS_SCORES, assert_same, close, in_parts, predictions, small_frames

from polars_clfeval import DataError, tally

WORDS = {0: "no", 1: "yes"}
REFUSED = ["refused", None]


def with_refusals(n=900):
    """Each model declines other rows, and gives no score there."""
    df = in_parts(predictions(n).with_row_index("i"))
    i = pl.col("i")
    return df.with_columns(pl.col("y", "pred", "other").replace_strict(WORDS)).with_columns(
        pred=pl.when(i % 7 == 0).then(pl.lit("refused")).when(i % 5 != 0).then("pred"),
        other=pl.when(i % 3 != 0).then("other"),
        p=pl.when(i % 7 != 0).then("p"),
        q=pl.when(i % 3 != 0).then("q").otherwise(-1.0),
    )


DF = with_refusals()
ANSWERED = {"pred": pl.col("pred").is_in(["no", "yes"]), "other": pl.col("other").is_not_null()}
SCORES = {"pred": "p", "other": "q"}
METHODS = {
    "confusion": {},
    "confusion_matrix": {},
    "metrics": {"metrics": ["f1", "roc_auc", "brier"]},
    "intervals": {"metrics": ["f1", "roc_auc"], "cluster": "user"},
    "compare": {"metrics": "recall", "across": "c"},
    "explain_change": {"across": "c", "features": "split"},
    "diagnose_fit": {"metric": "f1", "target": 0.5},
    "find_errors": {"top": 5},
}
CURVES = {
    "roc": {"level": 0.9},
    "sweep": {"thresholds": [0.3, 0.6]},
    "calibration_curve": {},
    "pick_threshold": {"maximize": "f1"},
}


@pytest.mark.parametrize("method", [*METHODS, *CURVES])
@pytest.mark.engines
def test_each_model_is_measured_on_the_rows_that_it_answered(call, method):
    on = (METHODS | CURVES)[method] | {"positive": "yes", "by": "g", "weight": "w"}
    found = call(DF, method, "y", pred=[*SCORES], score=["p", "q"], abstain=REFUSED, **on)
    found = found.filter(pl.col("metric") != "coverage") if method == "compare" else found
    for model, score in SCORES.items():
        own = on | {"score": score} | ({} if method in CURVES else {"pred": model})
        expected = getattr(DF.filter(ANSWERED[model]).clf, method)("y", **own)
        apart = ["model", "coverage", "p_adjusted", "best"]
        assert_same(
            *(each.drop(apart, strict=False) for each in (found.filter(model=model), expected))
        )


def share(condition):
    return pl.col("w").filter(condition).sum() / pl.col("w").sum()


def test_coverage_is_the_weighted_share_of_each_results_own_rows(call):
    on = {"abstain": REFUSED, "weight": "w", "positive": "yes"}
    expected = DF.group_by("g").agg(n=ANSWERED["pred"].sum(), coverage=share(ANSWERED["pred"]))
    expected = expected.cast({"n": pl.Int64}).sort("g")
    found = call(DF, "metrics", "y", "pred", by="g", missing="drop", **on)
    assert found.columns[2:5] == ["n", "coverage", "n_dropped"]
    assert_same(found.select(expected.columns), expected)
    found = call(DF, "compare", "y", "pred", across="g", metrics="f1", **on).filter(metric="f1")
    assert_same(found.select(expected.columns), expected[1:])

    weak = DF.with_columns(pred=pl.when(ANSWERED["pred"], g="west").then("other").otherwise("pred"))
    found = call(weak, "find_slices", "y", "pred", features="g", **on | {"weight": None})
    inside = weak.filter(g="west").select(ANSWERED["pred"].fill_null(False).mean()).item()
    assert found.select("slice", "coverage").rows() == close([("g = west", inside)])
    found = call(DF, "explain_change", "y", "pred", across="g", baseline="east", features="c", **on)
    inside = DF.filter(g="west", c=3).select(share(ANSWERED["pred"])).item()
    assert found["coverage"][-1] == close(inside)


def test_models_are_compared_on_the_rows_that_both_answered(call):
    on = {"positive": "yes", "metrics": ["accuracy", "f1"]}
    found = call(DF, "compare", "y", [*SCORES], abstain=REFUSED, **on)
    both = DF.filter(*ANSWERED.values())
    expected = both.clf.compare("y", [*SCORES], **on).drop("p_adjusted")
    assert_same(found.head(2).drop("coverage", "p_adjusted"), expected)
    assert found["coverage"][0] == close(len(both) / len(DF))


def test_coverage_has_bounds_and_can_be_compared(call):
    k, other = (len(DF.filter(each)) for each in ANSWERED.values())
    found = call(DF, "intervals", "y", "pred", abstain=REFUSED).filter(metric="coverage")
    wilson = binomtest(k, len(DF)).proportion_ci(method="wilson")
    assert found.select("value", "low", "high").row(0) == close((k / len(DF), *wilson))
    on = {"abstain": REFUSED, "metrics": "coverage"}
    assert call(DF, "compare", "y", [*SCORES], **on)["difference"][0] == close(
        (other - k) / len(DF)
    )
    of_class = DF.group_by("y").agg(share(ANSWERED["pred"])).sort("y")["w"].to_list()
    found = call(DF, "intervals", "y", "pred", average=None, weight="w", **on)
    assert found["value"].to_list() == close(of_class)


@pytest.mark.parametrize("name", ["f1", "roc_auc"])
def test_the_expression_form_and_a_tally_abstain_too(name):
    on = {"score": "p", "positive": "yes", "abstain": REFUSED}
    expected = DF.clf.metrics("y", "pred", metrics=name, by="g", **on)
    found = DF.group_by("g").agg(pl.col("y").clf.metric(name, "pred", **on)).sort("g")
    assert_same(found, expected.select("g", name))
    counted = tally(DF, "y", "pred", score="p", by="g")
    assert_same(counted.clf.metrics("y", "pred", metrics=name, by="g", **on), expected)


@pytest.mark.parametrize(
    ("truth", "pred", "abstain"),
    [
        ([1, 0, 1, 1], [1, 1, -1, 1], -1),
        ([1, 0, 1, 1], [1.0, 1.0, np.nan, 1.0], [None, "refused"]),
        ([True, False, True, True], ["true", "1", "no idea", "True"], "no idea"),
        (pl.Series(list("abaa"), dtype=pl.Enum(["a", "b"])), list("aa?a"), ["?"]),
        ([[1], [0], [1], []], [[1], [1], None, []], [None]),
    ],
    ids=["number", "nan", "text for booleans", "enum", "lists"],
)
def test_refusals_of_every_dtype(call, truth, pred, abstain):
    df = pl.DataFrame({"y": truth, "p": pred})
    found = call(df, "metrics", "y", "p", abstain=abstain)
    assert found.select("n", "coverage", "accuracy").row(0) == close((3, 0.75, 2 / 3))
    assert len(call(df, "find_errors", "y", "p", abstain=abstain)) == 1


def test_a_model_that_never_answers(call):
    df = pl.DataFrame({"y": [0, 1, 2], "p": [None] * 3, "s": pl.Series([None] * 3, dtype=float)})
    found = call(df, "intervals", "y", "p", abstain=[None], metrics=["accuracy", "coverage"])
    assert found.select("n", "value").rows() == [(0, None), (0, 0)]
    assert call(
        df, "coverage_curve", "y", "p", score="s", score_of="pred", abstain=[None]
    ).is_empty()


def test_messages_lead_to_abstain():
    df = pl.DataFrame({"y": ["a", "b", "b"], "p": ["a", "Refused ", "b"], "q": ["a", None, "b"]})
    with pytest.raises(DataError, match=r"abstain=\['Refused '\]"):
        df.clf.metrics("y", "p", positive="a")
    with pytest.raises(DataError, match="only by case"):
        df.clf.metrics("y", "p", abstain="refused")
    with pytest.raises(DataError, match=r"abstain=\[None\]"):
        df.clf.metrics("y", "q", abstain="refused")
    with pytest.raises(DataError, match="needs `abstain=`"):
        df.clf.intervals("y", "p", metrics="coverage")
    with pytest.raises(DataError, match="needs `pred`"):
        DF.clf.metrics("y", score="p", abstain=[None])


def test_the_report_of_abstaining_models():
    on = {"score": ["p", "q"], "positive": "yes", "by": "g", "features": "c", "abstain": REFUSED}
    page = DF.clf.report("y", [*SCORES], **on).to_html()
    assert "measured on the rows that it answered" in page
    assert f"{len(DF.filter(ANSWERED['pred'])) / len(DF):.3f}" in page


def answers(df, form):
    """The arguments of a form, and by hand each row's prediction, confidence and margin."""
    y, rows = df["y"].to_numpy(), np.arange(len(df))
    if form.startswith("one"):
        p = df["p"].to_numpy()
        pred = df["pred"].to_numpy() if form == "one with pred" else (p >= 0.5) * 1
        given = {"score": "p"} | ({"pred": "pred"} if form == "one with pred" else {})
        return given, pred, np.where(pred, p, 1 - p), np.where(pred, p - 0.5, 0.5 - p)
    scores = df.select(CLASS_SCORES.values()).to_numpy()
    pred = df["pred"].to_numpy() if form == "classes with pred" else scores.argmax(axis=1)
    given = {"score": pl.concat_list(CLASS_SCORES.values()) if form == "list" else CLASS_SCORES}
    given |= {"pred": "pred"} if form == "classes with pred" else {"labels": range(3)}
    return given, pred, scores[rows, pred], scores[rows, pred] - scores[rows, y]


FORMS = ["one", "one with pred", "classes", "classes with pred", "list"]


def in_form(df, form):
    return df.with_columns(pl.col("y", "pred") % 2) if form.startswith("one") else df


@pytest.mark.parametrize("form", FORMS)
@given(df=small_frames(classes=3))
def test_the_coverage_curve_by_brute_force(call, form, df):
    df = in_form(df, form)
    on, pred, confidence, _ = answers(df, form)
    on |= {"score_of": "positive", "weight": "w", "count": "c", "by": "g"}
    mass, is_right = (df["w"] * df["c"]).to_numpy(), df["y"].to_numpy() == pred
    expected = []
    for group in df["g"].unique().sort(nulls_last=True):
        own, points = df["g"].eq_missing(group).to_numpy(), []
        for cut in np.unique(confidence[own])[::-1]:
            kept = mass * (own & (confidence >= cut))
            points.append((cut, kept.sum() / mass[own].sum(), kept @ is_right / kept.sum()))
        _, coverage, accuracy = np.array(points).T
        expected += [(group, *p, np.diff(coverage, prepend=0) @ (1 - accuracy)) for p in points]
    assert call(df, "coverage_curve", "y", **on).rows() == close(expected)


def test_abstentions_are_never_covered_and_a_confidence_may_be_any_number(call):
    df = pl.DataFrame(
        {"y": list("abcaa"), "p": list("abab?"), "log": [-0.1, -1, -1, -3, None]}, strict=False
    )
    on = {"score": "log", "score_of": "pred", "abstain": "?"}
    aurc = 2 / 5 * 1 / 3 + 1 / 5 * 1 / 2
    expected = [(-0.1, 0.2, 1, aurc), (-1, 0.6, 2 / 3, aurc), (-3, 0.8, 0.5, aurc)]
    assert call(df, "coverage_curve", "y", "p", **on).rows() == close(expected)


def test_a_thinned_coverage_curve_keeps_true_rows_and_both_ends(call):
    df = predictions(500)
    whole = df.clf.coverage_curve("y", score=["p", "q"], by="g")
    thin = call(df, "coverage_curve", "y", score=["p", "q"], by="g", max_points=10)
    assert thin.group_by("g", "model").len()["len"].is_between(8, 10).all()
    assert_same(thin, whole.join(thin, ["g", "model", "threshold"], "semi", maintain_order="left"))
    ends = pl.col("coverage").first(), pl.col("coverage").last().alias("last")
    assert_same(*(c.group_by("g", "model", maintain_order=True).agg(ends) for c in (thin, whole)))


@pytest.mark.parametrize("form", FORMS)
@given(df=small_frames(classes=3))
@pytest.mark.engines
def test_the_worst_rows_by_a_full_sort(call, form, df):
    df = in_form(df, form).with_row_index()
    on, pred, _, margin = answers(df, form)
    wrong = df.with_columns(clf_pred=pred, clf_margin=margin).filter(
        pl.col("y") != pl.col("clf_pred")
    )
    ranked = wrong.sort("g", -pl.col("clf_margin"), "index", nulls_last=True)
    found = call(df, "find_errors", "y", by="g", top=3, score_of="positive", **on)
    assert_same(found, ranked.filter(pl.int_range(pl.len()).over("g") < 3))
    found = call(df, "find_errors", "y", top=3, score_of="positive", **on)
    assert_same(found, wrong.sort(-pl.col("clf_margin"), "index")[:3])


def test_wrong_rows_without_a_score_keep_their_order_and_their_names(call):
    df = pl.DataFrame({"*": range(5), "row": list("aabbb"), "slot 0": list("babaa")})
    found = call(df, "find_errors", "row", ["slot 0"], top=2, by=pl.lit(1).alias("all"))
    assert found.columns == ["all", "model", *df.columns, "clf_pred", "clf_margin"]
    assert found.rows() == [
        (1, "slot 0", 0, "a", "b", "b", None),
        (1, "slot 0", 3, "b", "a", "a", None),
    ]


def test_wrong_rows_of_a_threshold_and_of_a_confidence(call):
    df = pl.DataFrame({"y": ["ok", "bad", "ok"], "p": ["bad", "ok", "ok"], "s": [0.75, 0.625, 0.5]})
    on, added = {"score": "s", "positive": "bad"}, ["clf_pred", "clf_margin"]
    found = call(df, "find_errors", "y", threshold=0.6875, **on)
    assert found.select(added).rows() == [("bad", 0.0625), ("ok", 0.0625)]
    found = call(df, "find_errors", "y", "p", score_of="pred", **on)
    assert found.select(added).rows() == [("bad", 0.25), ("ok", 0.125)]
    many = df.with_columns(p=pl.Series(["bad", "odd", "ok"]))
    found = call(many, "find_errors", "y", "p", score="s", score_of="pred")
    assert found.select(added).rows() == [("bad", 0.75), ("odd", 0.625)]


def test_wrong_rows_of_several_labels(call):
    scores = np.array([[0.25, 0.875], [0.75, 0.25], [0.0, 0.75]])
    df = pl.DataFrame({"y": [["a"], ["a"], ["a", "b"]], "s": scores})
    on, added = {"score": "s", "score_labels": ["a", "b"]}, ["clf_pred", "clf_margin"]
    assert call(df, "find_errors", "y", **on).select(added).rows() == [(["b"], 0.5), (["b"], 0.375)]
    cuts = pl.DataFrame({"label": ["a", "b"], "threshold": [0.0, 0.8125]})
    found = call(df, "find_errors", "y", threshold=cuts, **on)
    assert found.select(added).rows() == [(["a", "b"], 0.0625), (["a"], 0.0625)]
    found = call(df, "find_errors", "y", positive="b", **on)
    assert found.select(added).rows() == [("b", 0.375)]


@pytest.mark.engines
def test_the_checks_see_rows_that_are_not_returned(call):
    df = pl.DataFrame({"y": [1, 0, None], "p": [0.9, 0.1, 0.5]})
    for method in ("find_errors", "coverage_curve"):
        with pytest.raises(DataError, match="null or NaN in 1 row"):
            call(df, method, "y", score="p")
    with pytest.raises(DataError, match="null or NaN in 1 row"):
        df.lazy().clf.find_errors("y", score="p").select("p").head(1).collect()


def test_wrong_rows_stream_from_a_file(tmp_path):
    df = predictions(300_000, digits=2).with_row_index()
    df.write_parquet(tmp_path / "rows.parquet", row_group_size=20_000)
    for by in (None, "g"):
        found = pl.scan_parquet(tmp_path / "rows.parquet").clf.find_errors("y", score="p", by=by)
        assert_same(found.collect(engine="streaming"), df.clf.find_errors("y", score="p", by=by))


def test_the_coverage_of_a_class_is_the_share_of_its_own_rows(call):
    df = pl.DataFrame({"y": list("aabb"), "pred": ["a", "a", "b", None]})
    on = {"abstain": [None], "average": None, "metrics": ["recall", "coverage"]}
    assert call(df, "metrics", "y", "pred", **on)["coverage"].to_list() == [1, 0.5]
    found = call(df, "intervals", "y", "pred", **on)
    assert found["coverage"].to_list() == [1, 1, 0.5, 0.5]
    assert found.filter(metric="coverage")["value"].to_list() == [1, 0.5]


def test_under_positive_a_mix_up_of_two_other_classes_is_no_error(call):
    scores = [[0.1, 0.2, 0.7], [0.2, 0.7, 0.1], [0.6, 0.3, 0.1]]
    df = pl.DataFrame({"y": [1, 0, 2], "p": scores}).with_row_index("id")
    assert call(df, "find_errors", "y", score="p", positive=0)["id"].sort().to_list() == [1, 2]
