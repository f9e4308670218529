"""One metric of the expression form, and the Python step that sees many groups at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._metrics.base import Average, Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.arguments import Shared, read
from polars_clfeval._read.columns import Source
from polars_clfeval._read.labels import whole_number
from polars_clfeval._read.rows import Rows

# Beside the arguments' columns, the number of each row's group.
GROUP = "group"


@dataclass(frozen=True)
class GroupMetric:
    metric: Metric
    # An expression for each argument that is a column, and the caller's name for it.
    columns: dict[str, pl.Expr]
    names: dict[str, str]
    shared: Shared
    # Unless it is among the columns.
    threshold: Any
    average: Average
    average_over: Any
    zero_division: float | None

    def read(self, source: Source) -> Rows:
        """From a frame that has a column per argument, and GROUP if it holds several groups."""
        given = {
            argument: pl.col(argument).alias(name)
            for argument, name in self.names.items()
            if argument in source.schema
        }
        by = GROUP if GROUP in source.schema else None
        shared = self.shared._replace(by=by, weight=given.get("weight"), count=given.get("count"))
        inputs = given.get("pred"), given.get("score"), given.get("threshold", self.threshold)
        rows = read(source, shared, given["truth"], *inputs)
        # A few groups may lack the positive class, although the frame has it.
        return replace(rows, named_labels=[rows.positive])

    def evaluation(self, rows: Rows) -> Evaluation:
        """The metric is named "value", as its own name may be one of a result's."""
        metric = self.metric
        found = Evaluation.parse(rows, metric, self.average, self.average_over, self.zero_division)
        return replace(found, metrics=[found.metrics[0].alias("value")])


def may_be_misspelt(rows: Rows) -> bool:
    """A group of whose labels none is such a `positive` gets no value."""
    is_plain_text = rows.truth.dtype in (pl.String, pl.Categorical) and rows.labels is None
    is_named = rows.truth.indicated or not all(scores.is_single for scores in rows.scores)
    is_word = rows.positive is not None and whole_number(rows.positive) is None
    return is_word and is_plain_text and not is_named and (rows.needs_truth or rows.has_pred)


def in_batches(struct: pl.Expr, work: Callable[[pl.DataFrame], pl.Series]) -> pl.Expr:
    """Declared elementwise, so that polars passes whole batches and not one group at a time."""

    def batch_result(batch: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            return work(batch.struct.unnest()) if len(batch) else pl.Series(dtype=pl.Float64)

    return struct.map_batches(batch_result, return_dtype=pl.Float64, is_elementwise=True)
