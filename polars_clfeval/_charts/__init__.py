"""Charts of result frames. Importing this loads Altair."""

from collections.abc import Callable
from typing import Any

import polars as pl

from polars_clfeval._charts import curves, dots, fit, matrix
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import Chart
from polars_clfeval._errors import DataError, check_choice, check_number, listing

__all__ = ["Chart", "plot"]

# The columns that tell each kind of result, and its chart. The first that fits is the default.
_KINDS: dict[str, tuple[str, Callable[[Result], Chart]]] = {
    "roc": ("fpr tpr", curves.roc),
    "det": ("fpr tpr", curves.det),
    "pr": ("threshold recall precision average_precision", curves.precision_recall),
    "gain": ("selection_rate gain", curves.gain),
    "lift": ("selection_rate lift", curves.lift),
    "decision": ("threshold net_benefit treat_all", curves.decision),
    "calibration": ("predicted observed low high", curves.calibration),
    "sweep": ("threshold tp fp fn tn", curves.sweep),
    "confusion_matrix": ("truth pred count", matrix.heat_map),
    "slices": ("slice value rest difference low high", dots.slices),
    "compare": ("baseline metric difference low high", dots.differences),
    "intervals": ("metric value low high", dots.intervals),
    "fit": ("metric train held_out gap best", fit.candidates),
    "selection": ("metric train held_out test low high", dots.selection),
    "confusion": ("label tp fp fn tn", dots.metrics),
    "metrics": ("n", dots.metrics),
}


def plot(frame: pl.DataFrame, kind: str | None, color: Any, facet: Any, margin: float) -> Chart:
    check_choice("kind", kind, [*_KINDS, None])
    check_number("margin", margin, "[0, inf)")
    fitting = [
        name for name, (needs, _) in _KINDS.items() if set(needs.split()) <= {*frame.columns}
    ]
    if kind is None and not fitting:
        raise DataError(
            f"`plot` draws the result of a `.clf` method, and {listing(frame.columns)} are not the "
            "columns of one. Call a method first, as in df.clf.roc('y', 'p').clf.plot()."
        )
    needs, draw = _KINDS[kind or fitting[0]]
    if kind is not None and kind not in fitting:
        raise DataError(f"kind={kind!r} needs the columns {listing(needs.split())}.")
    return draw(Result.of(frame, needs.split(), color, facet, margin))
