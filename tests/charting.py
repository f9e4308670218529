"""A result of every kind, and what its chart draws."""

import re
from datetime import date
from functools import cache

import numpy as np
import polars as pl
import vl_convert
from support import COST, in_parts, predictions

DF = in_parts(predictions(900))
DF = DF.with_columns(
    week=pl.lit(date(2026, 1, 5)) + pl.duration(weeks=pl.col("user") % 6),
    unsure=(pl.col("p") - 0.5).abs() < 0.2,
)
ONE, TWO = {"truth": "y", "pred": "pred"}, {"truth": "y", "score": ["p", "q"]}
# Each result's method, its arguments and the title of its chart.
RESULTS = {
    "roc": (TWO, "ROC curve"),
    "pr_curve": (TWO, "Precision-recall curve"),
    "gain_curve": (TWO, "Gain curve"),
    "decision_curve": (TWO, "Decision curve"),
    "calibration_curve": (TWO, "Calibration"),
    "sweep": (TWO | {"metrics": ["f1", COST]}, "Metrics by threshold"),
    "pick_threshold": (TWO | {"maximize": "f1"}, "Operating points"),
    "confusion_matrix": (ONE, "Confusion matrix"),
    "metrics": (TWO, "Metrics"),
    "confusion": (ONE, "Metrics"),
    "intervals": (TWO | {"metrics": ["roc_auc", "f1"]}, "Estimates with their intervals"),
    "compare": (TWO | {"metrics": "roc_auc"}, "Difference from the baseline, p"),
    "diagnose_fit": (TWO, "Training against held-out rows"),
    "select_model": (TWO, "The chosen candidate"),
    "find_slices": (ONE | {"features": "unsure"}, "Slices: difference from the rest"),
    "drift": ({"columns": ["p", "c"], "across": "week"}, "Drift from the baseline, 2026-01-05"),
    "explain_change": (
        ONE | {"metric": "accuracy", "across": "c", "features": "unsure"},
        "Accuracy: why it changed from the baseline, 1",
    ),
    "estimate": ({"reference": "calibrated", "score": "p"}, "Expected before the labels arrive"),
}


def result_of(method, df=DF, by="g"):
    return getattr(df.clf, method)(by=by, **RESULTS[method][0])


@cache
def rare_events(n=40_000):
    """Calibrated scores of an event in 2% of the rows."""
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.02
    log_odds = np.log(0.02 / 0.98) + 1.2 * (rng.normal(size=n) + 1.2 * y) - 0.72
    return pl.DataFrame({"y": y, "p": 1 / (1 + np.exp(-log_odds))})


class Scene:
    """What Vega draws, without a browser."""

    def __init__(self, chart):
        spec = chart.to_dict(validate=False)
        chart.validate(spec)  # Once, where Altair would go over each part again and again.
        self.root = vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]

    def marks(self, kind, role="mark"):
        """The items of each drawn mark of one kind, in any role if that is None."""

        def walk(node):
            if node.get("marktype") == kind and role in (node.get("role"), None) and node["items"]:
                yield node["items"]
            for child in node.get("items", []):
                yield from walk(child)

        return list(walk(self.root))

    def items(self, kind, role="mark"):
        return [item for items in self.marks(kind, role) for item in items]

    def texts(self, role="mark"):
        texts = (item.get("text") for item in self.items("text", role))
        return [" ".join(text) if isinstance(text, list) else text for text in texts if text]

    @property
    def words(self):
        return "|".join(self.texts(None))

    @property
    def lines(self):
        return [items for items in self.marks("line") if not items[0].get("strokeDash")]

    @property
    def guides(self):
        return [items for items in self.marks("line") if items[0].get("strokeDash")]

    @property
    def dots(self):
        return [item for item in self.items("symbol") if item.get("opacity")]

    def reader(self, channel, transform=lambda value: value):
        """From a pixel to the value there, by the first such axis's outermost labels."""
        alignments = ["right"] if channel == "y" else ["left", "center"]
        labels = next(
            items
            for items in self.marks("text", "axis-label")
            if items[0]["align"] in alignments and re.fullmatch(r"[−\d.,]+", items[0]["text"])
        )
        ends = [labels[0], labels[-1]]
        values = [transform(float(e["text"].replace("−", "-").replace(",", ""))) for e in ends]
        return np.poly1d(np.polyfit([end[channel] for end in ends], values, 1))


def scene(result, *args, **kwargs):
    return Scene(result.clf.plot(*args, **kwargs))
