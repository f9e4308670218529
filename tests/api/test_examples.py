"""Each example runs as a user would run it, and shows what it is meant to show."""

import re
import runpy
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import f1_score, roc_auc_score
from support import close

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_quickstart(run):
    assert set(run("quickstart")["df"]["stroke"]) == {"thin", "thick"}
    pages = {path.stem: path.read_text(encoding="utf-8") for path in Path("output").iterdir()}
    assert pages.keys() == {"confusion", "roc", "precision_recall", "report"}
    assert not any(re.search(r"<script[^>]* src=", page) for page in pages.values())


def test_textbook_pr_curve(run):
    found = run("textbook_pr_curve")
    assert found["areas"]["roc_auc", "average_precision"].row(0) == close(
        (0.68, 0.7357475805927818)
    )
    assert found["at_half"]["tp", "fp", "fn", "tn"].row(0) == (6, 4, 4, 6)


def test_textbook_roc(run):
    found = run("textbook_roc")
    assert (len(found["exact"]), len(found["on_grid"])) == (101, 100)
    assert found["both"]["roc_auc"].unique().item() == pytest.approx(0.99956044, abs=5e-9)


def test_choose_k(run):
    found = run("choose_k")
    assert (found["fit"]["verdict"][0], found["fit"]["verdict"][-1]) == ("overfit", "underfit")
    rows = found["candidates"].filter(split="test", k=found["chosen"]["k"].item())
    assert found["chosen"]["test"].item() == close((rows["digit"] == rows["pred"]).mean())


def test_early_stopping(run):
    found = run("early_stopping")
    assert 1 < found["chosen"]["epoch"].item() < 120
    assert found["fit"]["verdict"][-1] == "overfit"


@pytest.mark.parametrize(("arguments", "status"), [([], 1), (["sound"], 0)])
def test_nightly_check(arguments, status, run, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["nightly_check.py", *arguments])
    with pytest.raises(SystemExit, match=str(status)):
        run("nightly_check")
    assert ("where line = B fell on 24 May 2025" in capsys.readouterr().out) == bool(status)


def test_release_gate(run):
    found = run("release_gate")
    judge, df = found["judge"], found["df"]
    assert found["blocking"] == judge(df.filter(pl.col("device") != "tablet"))[1] == ["tablet"]
    assert judge(df.with_columns(challenger="champion"))[1] == []
    lost = df.with_columns(challenger="champion").slice(1)
    assert judge(lost)[1] == [df["device"][0]]
    assert judge(df.clear())[1] == ["desktop", "phone", "tablet"]


def test_risk_model_validation(run):
    measures = run("risk_model_validation")["measures"]
    assert set(measures["ci_method"]) == {"delong", "wilson", "wald"}
    is_off = (pl.col("low") > 1) | (pl.col("high") < 1)
    assert measures.filter(is_off, metric="calibration_slope")["site"].to_list() == ["West"]
    assert measures.filter(is_off, metric="observed_expected")["site"].to_list() == [
        "River",
        "West",
    ]
    assert len(list(Path("output").glob("*.png"))) == 3


def test_fraud_thresholds(run):
    found = run("fraud_thresholds")
    assert (found["judged"].filter(metric="fpr")["low"] < 0.01).to_list() == [True] * 3
    assert len(found["weekly"]) == 12


def test_weekly_monitoring(run):
    found = run("weekly_monitoring")
    assert set(found["moved"]["column"]) == {"p", "channel"}
    assert str(found["moved"]["week"].min()) == "2024-02-05"
    is_far_below = found["expected"].select(pl.col("realised") < pl.col("low") - 0.01).to_series()
    assert is_far_below.to_list() == [False] * 5 + [True, None, None]
    assert found["latest"].sort("performance")["condition"][0] == "= phone"
    assert found["latest"]["mix"].sum() < -0.05


def test_several_labels(run):
    found = run("several_labels")
    test, picked = found["test"], found["picked"]
    called = (
        test["p"].to_numpy()
        >= picked.sort(pl.col("label").cast(pl.Enum(found["LABELS"])))["threshold"].to_numpy()
    )
    truth = [[label in held for label in found["LABELS"]] for held in test["traits"].to_list()]
    assert found["summary"]["value"][1] == close(f1_score(truth, called, average="macro"))


def test_abstaining(run):
    found = run("abstaining")
    always, careful = found["summary"].rows(named=True)
    assert (always["coverage"], careful["coverage"] < 1) == (1, True)
    assert careful["accuracy"] > always["accuracy"] + 0.05
    assert (found["worst"]["package"] != found["worst"]["clf_pred"]).to_list() == [True] * 5


def test_daily_tallies(run):
    found = run("daily_tallies")
    rows = pl.concat(found["predictions_of"](day) for day in range(1, 31)).filter(region="north")
    north = found["summary"].row(0, named=True)
    assert north["n"] == len(rows)
    error = abs(north["roc_auc"] - roc_auc_score(rows["clicked"], rows["p"]))
    assert error <= north["roc_auc_tie_bound"] < 0.001


def test_cross_validation(run):
    found = run("cross_validation")
    board, df = found["compared"].filter(metric="accuracy"), found["df"]
    assert board.filter(verdict="best")["model"].item() == "logistic"
    assert board.filter(model="tree")["verdict"].item() == "worse"
    folds = df.filter(learner="tree").partition_by("fold")
    areas = [roc_auc_score(each["malignant"], each["p"]) for each in folds]
    ours = found["compared"].filter(metric="roc_auc", model="tree")
    assert ours["value"].item() == close(sum(areas) / 30)


def test_leaderboard(run):
    found = run("leaderboard")
    verdicts = dict(found["board"].select("model", "verdict").rows())
    assert (verdicts["small"], verdicts["version 1"]) == ("worse", "worse")
    assert {verdicts["rival"], verdicts["version 2"]} == {"best", "inconclusive"}
    assert found["losing"]["slice"].to_list() == ["subject = law"]
    assert found["broken"]["subject"].mode().item() == "law"


def test_few_labels(run):
    found = run("few_labels")
    recall = found["measured"].filter(model="new", metric="recall").row(0, named=True)
    assert found["by_judge"]["high"].item() < recall["low"] < 0.9 < recall["high"]
    assert recall["n_labelled"] == 400 < recall["n_needed"]
