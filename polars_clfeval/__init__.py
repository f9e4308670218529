"""Classifier evaluation as a native part of polars. Importing this adds the `.clf` namespace."""

import polars as pl

from polars_clfeval import metric
from polars_clfeval._api.expression import ClfExpr
from polars_clfeval._api.frame import Clf
from polars_clfeval._errors import DataError, DataWarning
from polars_clfeval._interop.scorer import scorer
from polars_clfeval._interop.tally import tally
from polars_clfeval._report import Report

__all__ = [
    "Clf",
    "ClfExpr",
    "DataError",
    "DataWarning",
    "Report",
    "__version__",
    "metric",
    "scorer",
    "tally",
]
__version__ = "0.2.0"

pl.api.register_expr_namespace("clf")(ClfExpr)
pl.api.register_dataframe_namespace("clf")(Clf)
pl.api.register_lazyframe_namespace("clf")(Clf)
# polars caches a namespace on its frame, and that cycle would keep large frames alive.
for _frame in (pl.DataFrame, pl.LazyFrame):
    setattr(_frame, "clf", property(Clf))  # noqa: B010
