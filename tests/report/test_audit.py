"""The fairness audit."""

import re
import warnings

import numpy as np
import polars as pl
import pytest
from reports import findings, summary, text
from support import predictions

from polars_clfeval import DataError, DataWarning

# Each group's hired and other rows. "x" has the highest rate, but is too small to set the line.
COUNTS = {
    "a": (600, 400),
    "b": (590, 410),
    "c": (200, 800),
    "d": (46, 54),
    "e": (50, 50),
    "x": (5, 0),
    None: (90, 10),
}
HIRED = pl.DataFrame(
    [(g, hired, n) for g, both in COUNTS.items() for hired, n in zip((1, 0), both, strict=True)],
    schema=["g", "hired", "k"],
    orient="row",
)


def audit(df=HIRED, **more):
    return df.clf.report(pred="hired", count="k", **{"across": "g"} | more)


def test_each_group_has_its_plain_ratio_and_how_sure_that_is():
    table = text(audit(), "audit").split("Four-fifths line")[1]
    rows = dict(row.split(" ", 1) for row in table.split("g = ")[1:])
    for name, ratio, status in [
        ("a", 1, "the reference"),
        ("b", 59 / 60, "over the line"),
        ("c", 1 / 3, "under the line"),
        ("d", 46 / 60, "too near to tell"),
        ("e", 5 / 6, "too near to tell"),
        ("x", 10 / 6, "over the line"),
        ("(null)", 1.5, "over the line"),
    ]:
        assert re.search(rf" {ratio:.3f} (\S+ to \S+ )?{status}", rows[name]), rows[name]
    gap, near = findings(audit())
    assert gap[:3] == ("gap", "g = c", -1)
    assert near[:3] == ("gap", "g = d, g = e", 0)
    assert "is too near the line to tell" in near[3]
    assert "Being selected counts as the favourable outcome" in summary(audit())
    assert "leaving aside g = (null) and g = x as too small or not stated" in gap[3]


def test_the_bounds_are_those_of_compare():
    judged = HIRED.filter(pl.col("g") != "x")
    found = judged.clf.compare(pred="hired", count="k", across="g", baseline="best", scale="ratio")
    low, high = found.filter(g="c")["low", "high"].row(0)
    assert f"{low:.3f} to {high:.3f}" in text(audit(), "audit")


def test_with_labels_it_has_error_rates_in_either_direction_and_judges_no_model():
    df = predictions(6000).with_columns(part=pl.col("c") > 1)
    df = df.with_columns(other=pl.when(g="west").then(1).otherwise("pred"))
    report = df.clf.report("y", ["pred", "other"], across=["g", "part"], by=pl.col("user") % 2)
    gaps = [words for kind, _, direction, words in findings(report) if kind == "gap" and direction]
    assert any(
        "false positive rate is surely over five fourths of the lowest for g = west" in each
        for each in gaps
    )
    assert any("selection rate is surely under four fifths" in each for each in gaps)
    assert all(each.startswith("other, ") for each in gaps)
    shown = re.sub(r"<(script|style).*?</\1>", "", report.to_html(), flags=re.S)
    assert not re.search(r"\b(better|worse|weak|worst|wins)\b", shown)


def test_scores_models_in_rows_and_few_labels():
    df = predictions(3000).with_row_index()
    rate = (df.filter(g="east")["p"] >= 0.7).mean()
    assert f"{rate:.3f}" in text(df.clf.report(score="p", threshold=0.7, across="g"), "audit")
    long = df.unpivot(["p", "q"], index=["index", "y", "g"])
    in_rows = long.clf.report("y", score="value", model="variable", id="index", across="g")
    assert in_rows.to_html() == df.clf.report("y", score=["p", "q"], across="g").to_html()
    few = df.with_columns(pl.when(pl.col("index") % 5 == 0).then("y"))
    assert "600 labelled rows" in summary(few.clf.report("y", "pred", proxy="other", across="g"))


def test_without_groups_or_labels_there_is_the_selection_rate():
    report = audit(across=None, by="g")
    assert "The selection rate is 0.478" in summary(report)
    assert "g = c Selection rate 1,000 0.200" in text(report, "rates")
    assert "0 rows" in summary(audit(HIRED.clear()))


def test_refusals():
    with pytest.raises(DataError, match="no part of an audit"):
        audit(features="k")
    with pytest.raises(DataError, match="over the limit of 200"):
        predictions().clf.report("y", "pred", across="p")
    three = pl.DataFrame({"y": [0, 1, 2], "pred": [0, 2, 2], "g": "a"})
    with pytest.raises(DataError, match="needs a positive class"):
        three.clf.report("y", "pred", across="g", metrics=["accuracy", "selection_rate"])


def test_rows_without_a_label_count_in_the_selection_rate():
    """Only the hired are followed up, so among the labelled rows every group's rate is 1."""
    hired = HIRED.filter(pl.col("g").is_in(["a", "c"])).with_columns(pl.col("k") // 2)
    both = pl.concat(
        hired.with_columns(good=pl.when(hired=1).then(pl.lit(good))) for good in (0, 1)
    )
    with pytest.warns(DataWarning, match="leaves out 60% of the rows"):
        report = audit(both, truth="good", missing="drop")
    missing, gap, precision = findings(report)
    assert missing[:2] == ("missing labels", None)
    assert "100% of the labelled rows are selected, against 40.0% of all" in missing[3]
    assert "recall and false positive rate cannot be known" in missing[3]
    assert gap[:3] == ("gap", "g = c", -1)
    assert "(ratio 0.333)" in gap[3]
    assert precision[3].startswith("Labelled rows: No group's precision")
    assert "2,000 rows" in summary(report)
    assert "but the selection rate leaves out 1,200 rows" in summary(report)
    weighted = audit(both, truth="good", missing="drop", weight=pl.lit(1), metrics="recall")
    assert [kind for kind, *_ in findings(weighted)] == ["missing labels"]


def test_a_few_missing_labels_are_a_fact_and_no_finding():
    df = predictions(3000).with_row_index()
    df = df.with_columns(pl.when(pl.col("index") % 100 > 0).then("y"))
    report = df.clf.report("y", "pred", across="g", missing="drop")
    assert "leaves out 30 rows" in summary(report)
    assert "missing labels" not in [kind for kind, *_ in findings(report)]
    assert f"{df.filter(g='east')['pred'].mean():.3f}" in text(report, "audit")


def test_a_gap_near_the_line_is_no_tie():
    """47% against 60%, of 1,000 each: z is 5.8, but the ratio's bounds hold 0.8."""
    near = pl.DataFrame({"g": [*"aabb"], "hired": [1, 0, 1, 0], "k": [600, 400, 470, 530]})
    [(*_, words)] = findings(audit(near))
    assert "For g = b (ratio 0.783), the selection rate is too near the line to tell" in words
    rule = {"baseline": "best", "scale": "ratio", "margin": 0.2}
    for k, is_tied in [([600, 400, 470, 530], False), ([12, 8, 9, 11], True)]:
        rows = near.with_columns(k=pl.Series(k))
        board = rows.clf.compare(pred="hired", count="k", across="g", **rule)
        assert board.filter(g="b")["verdict"].item() == "inconclusive"
        assert "tied within chance" not in board.clf.plot().to_json()
        assert ("tied within chance" in board.clf.plot(margin=0).to_json()) == is_tied
    three = HIRED.filter(pl.col("g").is_in(["a", "b", "e"]))
    board = three.clf.compare(pred="hired", count="k", across="g", **rule)
    assert set(board["verdict"]) == {"best", "inconclusive", "non_inferior"}
    assert "tied within chance" not in board.clf.plot().to_json()


def test_a_small_group_is_judged_too():
    df = pl.DataFrame({"g": [*"aab"], "hired": [1, 0, 0], "k": [3000, 2000, 29]})
    assert [each[:3] for each in findings(audit(df))] == [("gap", "g = b", -1)]


def test_a_year_of_days_without_a_truth():
    df = pl.DataFrame({"day": np.arange(730) // 2, "hired": [0, 1] * 365, "k": 1})
    assert "day = 364 Selection rate 2 0.500" in text(audit(df, across=None, by="day"), "rates")


def test_cases_are_counted_once_over_seeds():
    people = pl.DataFrame(
        {"g": [*"a" * 500, *"b" * 500, *"c" * 8], "hired": [1, 0] * 500 + [1] * 8}
    )
    seeds = pl.concat(people.with_row_index("id").with_columns(seed=k) for k in range(5))
    report = seeds.clf.report(pred="hired", across="g", id="id", run="seed")
    assert "1,008 cases over 5 runs" in summary(report)
    assert re.search("g = a 500 500 0.500 .* g = c 8 8 1.000", text(report, "audit"))
    assert report.findings.filter(kind="gap", direction=-1).is_empty()


def test_weights_and_labels_of_the_selected_alone():
    df = pl.DataFrame({"g": [*"aabb"], "hired": [1, 0, 1, 0], "good": [1, None, 0, None]})
    df = df.with_columns(k=500, w=pl.Series([1, 1, 1, 3]))
    report = audit(df, truth="good", weight="w", missing="drop", metrics="selection_rate")
    assert report.findings.filter(kind="gap")["subject", "size"].rows() == [("g = b", 0.5)]


@pytest.mark.parametrize("lacking", [{"missing": "drop"}, {"abstain": [None]}])
def test_a_group_without_predictions_is_named_and_is_no_all_clear(lacking):
    df = HIRED.filter(pl.col("g").is_in([*"abc"])).with_columns(
        pl.when(pl.col("g") != "c").then("hired")
    )
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        *gaps, (kind, subject, _, words) = findings(audit(df, **lacking))
    assert [each[:2] for each in gaps] == [("gap", "g = c")] * ("abstain" in lacking)
    assert (kind, subject) == ("few cases", "g = c")
    assert "could not be judged" in words


def test_a_metric_without_a_ratio_is_no_all_clear():
    df = predictions(900).with_columns(
        pred=pl.when(g="east").then(1 - pl.col("pred")).otherwise("pred")
    )
    found = df.clf.report("y", "pred", across="g", metrics="mcc").findings
    assert "all clear" not in found["kind"]
    assert found["text"].str.contains("could not be judged").any()


@pytest.mark.parametrize(
    ("unanswered", "how", "kind"),
    [("defer", {"abstain": "defer"}, "gap"), (None, {"missing": "drop"}, "missing labels")],
)
def test_a_group_that_seldom_gets_an_answer(unanswered, how, kind):
    rows = [("f", "yes", 200), ("f", "no", 200), ("f", unanswered, 600)]
    rows += [("m", "yes", 500), ("m", "no", 500)]
    df = pl.DataFrame(rows, schema=["g", "hired", "n"], orient="row")
    found = df.clf.report(pred="hired", count="n", across="g", positive="yes", **how).findings
    assert found["kind", "subject", "direction"].row(0) == (kind, "g = f", -1)


def test_a_lone_group_behind_those_that_are_not_stated_gets_no_all_clear():
    df = pl.DataFrame(
        {"g": ["a", "a", None, None], "hired": [1, 0, 1, 0], "n": [300, 700, 900, 100]}
    )
    found = df.clf.report(pred="hired", count="n", across="g").findings
    assert found["kind", "subject"].rows() == [("few cases", "g = a")]
