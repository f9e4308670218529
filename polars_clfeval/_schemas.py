"""Each result's columns after its keys, declared once for the methods and the charts."""

from typing import Any, TypeAlias

import polars as pl

Fields: TypeAlias = list[tuple[str, pl.DataType]]
ResultColumns: TypeAlias = tuple[str, ...]

# Stands for a column per metric.
METRICS = "..."
COUNTS = ("tp", "fp", "fn", "tn")
BOUNDS = ("low", "high")
# Columns that only some arguments add.
AFTER_N = ("runs", "n_labelled", "coverage", "n_dropped")
AFTER_BOUNDS = ("n_needed", "run_values")

CONFUSION = (*COUNTS, "support", METRICS)
MATRIX = ("truth", "pred", "count")
NORMALISED_MATRIX = (*MATRIX, "share")
AVERAGES = ("average", "n", METRICS, "classes_skipped")
REPORT = ("average", "n", "support", METRICS, "classes_skipped")
PER_CLASS = ("n", "support", METRICS)
ROC = ("threshold", "fpr", "tpr", *COUNTS, "roc_auc")
PR = ("threshold", "recall", "precision", *COUNTS, "average_precision")
# What a mean curve over runs adds.
SPREAD = ("runs", "sd", "area_sd")
SWEEP = ("threshold", *COUNTS, METRICS)
GAIN = ("threshold", "selection_rate", "gain", "lift", *COUNTS)
DECISION = ("threshold", "net_benefit", "treat_all")
CALIBRATION = ("bin_low", "bin_high", "n", "predicted", "observed", *BOUNDS)
INTERVALS = ("metric", "n", "value", "se", *BOUNDS, "ci_method")
_TEST = ("p_value", "p_adjusted", "verdict", "ci_method")
COMPARE = (
    "baseline",
    "metric",
    "n",
    "value",
    "baseline_value",
    "difference",
    "se",
    *BOUNDS,
    *_TEST,
)
COMPARE_RATIO = tuple("ratio" if name == "difference" else name for name in COMPARE)
COVERAGE = ("threshold", "coverage", "accuracy", "aurc")
SLICES = ("slice", "metric", "n", "value", "rest", "difference", *BOUNDS, "p_adjusted")
LOSING_SLICES = ("baseline", *SLICES[:4], "baseline_value", *SLICES[4:])
FIT = ("metric", "train", "held_out", "gap", *BOUNDS, "best", "verdict")
SELECTION = ("metric", "train", "held_out", "test", *BOUNDS)
DRIFT = ("baseline", "column", "n", "psi", "distance", "p_value", "p_adjusted", "verdict")
_SHARES = ("share", "baseline_share", "value", "baseline_value")
CHANGE = ("baseline", "feature", "condition", "n", *_SHARES, "mix", "performance")
ESTIMATE = ("metric", "n", "value", *BOUNDS)
LAYOUTS = (
    *(CONFUSION, MATRIX, NORMALISED_MATRIX, AVERAGES, PER_CLASS, REPORT),
    *(ROC, PR, SWEEP, GAIN, DECISION, CALIBRATION, COVERAGE),
    *(INTERVALS, COMPARE, COMPARE_RATIO, SLICES, LOSING_SLICES),
    *(FIT, SELECTION, DRIFT, CHANGE, ESTIMATE),
)

# The column that `split` adds, by its number of parts.
PARTS = ("train", "validation", "test")
PART_DTYPES = {3: pl.Enum(PARTS), 2: pl.Enum(PARTS[::2])}

_TEXTS = ("average", "metric", "baseline", "slice", "verdict", "ci_method")
_TEXTS_OF_CHANGES = ("column", "feature", "condition")
# These are Int64, or Float64 under weights. Any column that is in neither list is Float64.
AMOUNTS = (*COUNTS, "support", "count")
DTYPES: dict[str, pl.DataType] = {
    **dict.fromkeys([*_TEXTS, *_TEXTS_OF_CHANGES], pl.String()),
    **dict.fromkeys(["n", "runs", "n_labelled", "n_dropped", "classes_skipped"], pl.Int64()),
    "best": pl.Boolean(),
}


def fields(dtype: pl.DataType | type[pl.DataType], *names: str) -> Fields:
    return [(name, dtype() if isinstance(dtype, type) else dtype) for name in names]


def names_in(layout: ResultColumns) -> set[str]:
    """Every column that a layout may give, but for the metrics."""
    after_n = AFTER_N if "n" in layout else ()
    last = AFTER_BOUNDS if "ci_method" in layout else ()
    return {*layout, *after_n, *last} - {METRICS}


def unless_taken(columns: Fields, keys: list[Any]) -> Fields:
    """For columns that a result can do without, so that a caller's key may have their name."""
    return [(name, dtype) for name, dtype in columns if name not in {key.name for key in keys}]
