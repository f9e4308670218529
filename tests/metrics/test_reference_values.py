"""Real predictions against the values that R's pROC and yardstick give for them."""

import json
from itertools import combinations
from pathlib import Path

import polars as pl
import pytest
from support import close, require

from polars_clfeval import metric

DATA = Path(__file__).parents[3] / "shared" / "data"

CUTS = {"s100b": 0.22, "wfns": 3, "ndka": 11.09}
OF_COUNTS = ["precision", "recall", "specificity", "npv", "f1"]
OVERALL = ["accuracy", "balanced_accuracy", "kappa", "mcc"]
# We never clip log loss unasked.
NOT_OURS = ("tools", "definition", "log_loss_clipped_eps")


@pytest.fixture(autouse=True)
def reference_data():
    require(DATA.is_dir(), "the R reference data beside the checkout", "CLFEVAL_REQUIRE_REFERENCE")


def check(name, ours):
    """Every value in the file must be among ours."""
    for key, expected in json.loads((DATA / f"{name}.json").read_text()).items():
        if not key.endswith(NOT_OURS):
            assert ours[key] == close(expected), key


def under(prefix, values):
    return {f"{prefix}.{key}": value for key, value in values.items()}


def of_score(df, truth, score, positive):
    on = {"score": score, "positive": positive}
    areas = [
        metric.partial_auc(limit / 100, kind == "mcclish").alias(f"pauc_fpr_0_to_{limit}pct_{kind}")
        for limit in (10, 20)
        for kind in ("raw", "mcclish")
    ]
    values = df.clf.metrics(truth, metrics=["average_precision", *areas], **on).row(0, named=True)
    auc = df.clf.intervals(truth, metrics="roc_auc", ci_method="delong", **on).row(0, named=True)
    points = df.clf.sweep(truth, metrics="youden", **on)
    best = df.clf.pick_threshold(truth, maximize="youden", **on).row(0, named=True)
    return values | {
        "auc": auc["value"],
        "delong_var": auc["se"] ** 2,
        "delong_ci95_low": auc["low"],
        "delong_ci95_high": auc["high"],
        "n_pos": points["tp"][-1],
        "n_neg": points["fp"][-1],
        "n_distinct_scores": len(points) - 1,
        "youden_j": best["youden"],
        "youden_threshold": best["threshold"],
        "youden_sensitivity": best["tp"] / points["tp"][-1],
        "youden_specificity": best["tn"] / points["fp"][-1],
        "youden_n_best": (points["youden"] > best["youden"] - 1e-12).sum(),
    }


def of_class(df, truth, **on):
    recall = df.clf.intervals(truth, metrics="recall", **on).row(0, named=True)
    return (
        df.clf.confusion(truth, **on).row(0, named=True)
        | df.clf.metrics(truth, metrics=OF_COUNTS + OVERALL, **on).row(0, named=True)
        | {"recall_wilson95_low": recall["low"], "recall_wilson95_high": recall["high"]}
    )


def of_labels(df, truth, pred):
    values = df.clf.metrics(truth, pred, metrics=OVERALL).row(0, named=True) | {"n_rows": len(df)}
    for average in ("macro", "micro", "weighted"):
        row = df.clf.metrics(truth, pred, average=average).row(0, named=True)
        values |= {f"{name}_{average}": value for name, value in row.items()}
    for label in df[truth].unique():
        values |= under(f"class={label}", of_class(df, truth, pred=pred, positive=label))
    cells = df.clf.confusion_matrix(truth, pred).rows()
    return values | {f"confusion.true={t}.pred={p}": count for t, p, count in cells}


def test_asah():
    df, ours = pl.read_csv(DATA / "asah.csv"), {}
    parts = {"": df} | {f".gender={g}": rows for (g,), rows in df.group_by("gender")}
    for score, cut in CUTS.items():
        for part, rows in parts.items():
            ours |= under(score + part, of_score(rows, "outcome", score, "Poor"))
            at_cut = of_class(rows, "outcome", score=score, threshold=cut, positive="Poor")
            ours |= under(f"{score}{part}.at_threshold={cut}", at_cut)
    cuts = pl.DataFrame({"model": list(CUTS), "threshold": list(map(float, CUTS.values()))})
    for first, second in combinations(CUTS, 2):
        auc, accuracy = df.clf.compare(
            "outcome",
            score=[second, first],
            positive="Poor",
            threshold=cuts,
            metrics=["roc_auc", "accuracy"],
            ci_method=["delong", "wilson"],
            adjust=False,
        ).to_dicts()
        variances = ours[f"{first}.delong_var"] + ours[f"{second}.delong_var"]
        lead = accuracy["difference"] * len(df)
        discordant = (accuracy["se"] * len(df)) ** 2 + lead**2 / len(df)
        found = {
            "auc_diff": auc["difference"],
            "delong_cov": (variances - auc["se"] ** 2) / 2,
            "delong_z": auc["difference"] / auc["se"],
            "delong_p": auc["p_value"],
            "delong_diff_ci95_low": auc["low"],
            "delong_diff_ci95_high": auc["high"],
            "mcnemar_exact_p": accuracy["p_value"],
            "mcnemar_only_first_correct": (discordant + lead) / 2,
            "mcnemar_only_second_correct": (discordant - lead) / 2,
        }
        ours |= under(f"{first}_vs_{second}", found)
    check("asah", ours | {"n_rows": len(df)})


def test_two_class_example():
    df, on = pl.read_csv(DATA / "two_class_example.csv"), {"score": "Class1", "positive": "Class1"}
    ours = of_labels(df, "truth", "predicted") | of_score(df, "truth", **on)
    ours |= df.clf.metrics("truth", metrics=["log_loss", "brier"], **on).row(0, named=True)
    check("two_class_example", ours | under("at_threshold=0.5", of_class(df, "truth", **on)))


def test_hpc_cv():
    df, scores = pl.read_csv(DATA / "hpc_cv.csv"), {label: label for label in ("VF", "F", "M", "L")}

    def of_rows(rows):
        values = of_labels(rows, "obs", "pred")
        for average in ("weighted", "macro"):
            names = ["roc_auc", "average_precision", "roc_auc_ovo", "log_loss", "brier"]
            row = rows.clf.metrics("obs", score=scores, metrics=names, average=average).row(0)
            keys = [f"auc_ovr_{average}", f"average_precision_{average}", "auc_hand_till"]
            values |= zip([*keys, "log_loss", "brier_sum_over_classes"], row[2:], strict=False)
        for label in scores:
            values |= under(f"class={label}", of_score(rows, "obs", scores, label))
        return values

    ours = of_rows(df)
    for (fold,), rows in df.group_by("Resample"):
        ours |= under(f"Resample={fold}", of_rows(rows))
    check("hpc_cv", ours)
