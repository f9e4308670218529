"""Charts of result frames. Importing this loads Altair."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from polars_clfeval._charts import curves, dots, fit, matrix
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import Chart
from polars_clfeval._errors import DataError, check_choice, check_number, listing
from polars_clfeval._metrics.registry import REGISTRY
from polars_clfeval._results import schemas
from polars_clfeval._results.schemas import Layout

__all__ = ["Chart", "plot"]


class Kind(NamedTuple):
    draw: Callable[[Result], Chart]
    layout: Layout
    # The columns without which it cannot be drawn.
    needs: str


_KINDS = {
    "roc": Kind(curves.roc, schemas.ROC, "fpr tpr"),
    "det": Kind(curves.det, schemas.ROC, "fpr tpr"),
    "pr": Kind(curves.precision_recall, schemas.PR, "threshold recall precision"),
    "gain": Kind(curves.gain, schemas.GAIN, "selection_rate gain"),
    "lift": Kind(curves.lift, schemas.GAIN, "selection_rate lift"),
    "decision": Kind(curves.decision, schemas.DECISION, "threshold net_benefit treat_all"),
    "calibration": Kind(curves.calibration, schemas.CALIBRATION, "predicted observed"),
    "confusion_matrix": Kind(matrix.heat_map, schemas.NORMALISED_MATRIX, "truth pred count"),
    "slices": Kind(dots.slices, schemas.SLICES, "slice value rest difference"),
    "compare": Kind(dots.differences, schemas.COMPARE, "baseline metric difference"),
    "intervals": Kind(dots.intervals, schemas.INTERVALS, "metric value"),
    "fit": Kind(fit.candidates, schemas.FIT, "metric train held_out best"),
    "selection": Kind(dots.selection, schemas.SELECTION, "metric train held_out test"),
    "confusion": Kind(dots.metrics, schemas.CONFUSION, "tp support"),
    "sweep": Kind(curves.sweep, schemas.SWEEP, "threshold"),
    "metrics": Kind(dots.metrics, schemas.AVERAGES + schemas.CONFUSION, ""),
}


def plot(frame: pl.DataFrame, kind: str | None, color: Any, facet: Any, margin: float) -> Chart:
    check_choice("kind", kind, [*_KINDS, None])
    check_number("margin", margin, "[0, inf)")
    draw, layout, needs = _KINDS[kind or _kind_of({*frame.columns})]
    if lacking := [name for name in needs.split() if name not in frame.columns]:
        raise DataError(f"kind={kind!r} needs the columns {listing(lacking)}.")
    return draw(Result.of(frame, schemas.names_in(layout), color, facet, margin))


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
