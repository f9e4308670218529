"""Charts of result frames. Importing this loads Altair."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._charts import curves, dots, fit, matrix
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import Chart
from polars_clfeval._errors import DataError, check_choice, check_number, listing
from polars_clfeval._metrics.registry import REGISTRY

__all__ = ["Chart", "plot"]


class Kind(NamedTuple):
    draw: Callable[[Result], Chart]
    needs: str
    # The result's other columns, but for its keys and any metrics.
    others: str


_CURVE, _SIZES = "threshold tp fp fn tn", "n n_dropped"
_TESTS = "value baseline_value se p_value p_adjusted verdict ci_method"
_KINDS = {
    "roc": Kind(curves.roc, "fpr tpr", f"{_CURVE} roc_auc"),
    "det": Kind(curves.det, "fpr tpr", f"{_CURVE} roc_auc"),
    "pr": Kind(
        curves.precision_recall, "threshold recall precision", f"{_CURVE} average_precision"
    ),
    "gain": Kind(curves.gain, "selection_rate gain", f"{_CURVE} lift"),
    "lift": Kind(curves.lift, "selection_rate lift", f"{_CURVE} gain"),
    "decision": Kind(curves.decision, "threshold net_benefit treat_all", ""),
    "calibration": Kind(
        curves.calibration, "predicted observed", f"bin_low bin_high {_SIZES} low high"
    ),
    "confusion_matrix": Kind(matrix.heat_map, "truth pred count", "share"),
    "slices": Kind(dots.slices, "slice value rest difference", f"{_SIZES} low high p_adjusted"),
    "compare": Kind(dots.differences, "baseline metric difference", f"{_SIZES} low high {_TESTS}"),
    "intervals": Kind(dots.intervals, "metric value", f"{_SIZES} se low high ci_method"),
    "fit": Kind(fit.candidates, "metric train held_out best", "gap low high verdict"),
    "selection": Kind(dots.selection, "metric train held_out test", "low high"),
    "confusion": Kind(dots.metrics, "tp support", "fp fn tn"),
    "sweep": Kind(curves.sweep, "threshold", _CURVE),
    "metrics": Kind(dots.metrics, "", f"average {_SIZES} support classes_skipped tp fp fn tn"),
}


def plot(frame: pl.DataFrame, kind: str | None, color: Any, facet: Any, margin: float) -> Chart:
    check_choice("kind", kind, [*_KINDS, None])
    check_number("margin", margin, "[0, inf)")
    draw, needs, others = _KINDS[kind or _kind_of({*frame.columns})]
    if lacking := [name for name in needs.split() if name not in frame.columns]:
        raise DataError(f"kind={kind!r} needs the columns {listing(lacking)}.")
    return draw(Result.of(frame, {*needs.split(), *others.split()}, color, facet, margin))


def _kind_of(columns: set[str]) -> str:
    """The first kind that has its columns, where a few need more to be told from their likes."""
    is_table = bool(columns & {"average", "classes_skipped", "support"})
    has_metric = bool(columns & {"tp", "n", *REGISTRY})
    is_plausible = {
        "pr": not is_table and ("average_precision" in columns or not columns & {"tp", "f1"}),
        "sweep": not is_table and has_metric,
        "metrics": is_table or has_metric,
    }
    for name, kind in _KINDS.items():
        if columns >= {*kind.needs.split()} and is_plausible.get(name, True):
            return name
    raise DataError(
        f"`plot` draws the result of a `.clf` method, and {listing(sorted(columns))} are not "
        "enough of one's columns. Plot a whole result, as in df.clf.roc('y', 'p').clf.plot()."
    )
