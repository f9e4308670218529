"""`missing="drop"` warns where the rows without a label are many, and unlike the others."""

import numpy as np
import polars as pl
import pytest
from support import CLASS_SCORES, close, predictions

from polars_clfeval import DataWarning, tally

DF = predictions(2000).with_columns(lot=np.random.default_rng(1).random(2000))
CALLS = [
    ("metrics", {"score": "p"}),
    ("metrics", {"pred": "pred"}),
    ("confusion", {"score": "p"}),
    ("intervals", {"score": "p", "metrics": "recall"}),
    ("roc", {"score": "p", "by": "g"}),
    ("sweep", {"score": "p", "thresholds": [0.5]}),
    ("find_errors", {"score": "p"}),
]


def labelled_where(condition, df=DF):
    return df.with_columns(y=pl.when(condition).then("y"))


BY_SCORE, AT_RANDOM = labelled_where(pl.col("p") > 0.4), labelled_where(pl.col("lot") > 0.6)


@pytest.mark.parametrize(("method", "given"), CALLS)
def test_rows_labelled_for_their_score(call, method, given):
    with pytest.warns(DataWarning, match=f"{BY_SCORE['y'].is_null().mean():.0%} of the") as warned:
        call(BY_SCORE, method, "y", missing="drop", **given)
    assert len(warned) == 1
    call(BY_SCORE, method, "y", missing="drop", weight=pl.lit(1), **given)
    call(AT_RANDOM, method, "y", missing="drop", **given)


def test_in_a_report_a_tally_and_class_scores():
    three = labelled_where(pl.col("p0") > 0.2, predictions(2000, classes=3))
    for warns in (
        lambda: BY_SCORE.clf.report("y", score="p", missing="drop"),
        lambda: tally(BY_SCORE, "y", score="p", digits=1).clf.roc("y", "p", missing="drop"),
        lambda: three.clf.roc("y", CLASS_SCORES, missing="drop"),
    ):
        with pytest.warns(DataWarning, match="labelled rows alone") as warned:
            warns()
        assert len(warned) == 1


def test_few_rows_or_whole_segments_need_no_warning():
    few = labelled_where(pl.col("p") > pl.col("p").quantile(0.15))
    assert few.clf.metrics("y", score="p", missing="drop")["n_dropped"].item() > 250
    is_high = (pl.col("p") > 0.5).alias("is high")
    unevenly = labelled_where(pl.col("lot") < pl.when(is_high).then(0.9).otherwise(0.2))
    assert len(unevenly.clf.metrics("y", score="p", by=is_high, missing="drop")) == 2


@pytest.mark.filterwarnings("ignore:missing='drop' leaves out")
@pytest.mark.parametrize("design", [{"missing": "drop"}, {"proxy": "other"}], ids=str)
@pytest.mark.parametrize("beside", [[], ["recall"]], ids=str)
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_selection_rate_is_that_of_all_rows(call, design, beside, weight):
    df = predictions(900).with_columns(pl.when(pl.col("g") != "east").then("g").alias("^g$"))
    df = df.with_columns(pl.when(pl.row_index() % (8 - 5 * pl.col("pred")) == 0).then("y"))
    groups = (df.filter(g=g) for g in ("north", "west", "east"))
    rates = [np.average(own["pred"], weights=weight and own[weight]) for own in groups]
    on = {"metrics": ["selection_rate", *beside], "weight": weight, **design}
    table = call(df, "metrics", "y", "pred", by="^g$", **on)
    assert table["selection_rate"].to_list() == close(rates)
    of_each = call(df, "metrics", "y", "pred", average=None, **on)
    overall = np.average(df["pred"], weights=weight and df[weight])
    assert of_each["selection_rate"].to_list() == close([1 - overall, overall])
    for method, more in [
        ("intervals", {"by": "^g$"}),
        ("compare", {"across": "^g$", "baseline": "best"}),
    ]:
        found = call(df, method, "y", "pred", **more, **on)
        assert found.filter(metric="selection_rate")["value"].to_list() == close(rates)
        assert found.filter(metric="selection_rate")["n"].sum() == len(df)
        for name in beside:
            assert found.filter(metric=name)["value"].to_list() == close(table[name].to_list())


@pytest.mark.filterwarnings("ignore:missing='drop' leaves out")
@pytest.mark.parametrize("points", [{}, {"max_points": 9}, {"thresholds": [0.3, 0.6]}], ids=str)
def test_a_sweep_has_the_selection_rate_of_all_rows(call, points):
    on = {"metrics": ["selection_rate", "recall"], "missing": "drop", "by": "g", **points}
    found = call(BY_SCORE[:300], "sweep", "y", ["p", "q"], **on)
    for row in found.to_dicts():
        own = BY_SCORE[:300].filter(g=row["g"])
        is_selected = own[row["model"]] >= row["threshold"]
        assert row["selection_rate"] == close(is_selected.mean())
        assert row["recall"] == close(is_selected.filter(own["y"] == 1).mean())


@pytest.mark.filterwarnings("ignore:missing='drop' leaves out")
@pytest.mark.parametrize("more", [{}, {"weight": "w"}, {"confidence": 0.9}], ids=str)
def test_a_limit_on_the_selection_rate_holds_for_all_rows(call, more):
    df = labelled_where(pl.col("lot") > pl.col("p") * 0.9)
    on = {"maximize": "recall", "at_most": {"selection_rate": 0.2}, "missing": "drop", **more}
    picked = call(df, "pick_threshold", "y", "p", **on).row(0, named=True)
    rate = np.average(df["p"] >= picked["threshold"], weights=df["w"] if "weight" in more else None)
    assert picked["selection_rate"] == close(rate)
    assert 0.17 < rate <= 0.2


@pytest.mark.filterwarnings("ignore:missing='drop' leaves out")
def test_a_report_opens_with_the_selection_rate_of_all_rows():
    report = BY_SCORE.clf.report("y", "pred", metrics="selection_rate", missing="drop", by="g")
    assert report.findings.filter(kind="value")["size"].to_list() == close([DF["pred"].mean()])
