"""A report under `proxy`: how many rows each label stands for, and what the proxy adds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample, read_sample
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._read.arguments import is_counted
from polars_clfeval._read.columns import Column
from polars_clfeval._read.rows import Rows
from polars_clfeval._report.words import listed, several
from polars_clfeval._stats.few_labels.design import Design
from polars_clfeval._stats.intervals.estimates import IntervalOptions, estimate
from polars_clfeval._stats.intervals.planning import rows_for_width, with_every_label
from polars_clfeval._stats.intervals.variance import Term

LABELS_WEIGHTED = Column.made("weight of a label", pl.Float64())
LABELS_COUNTED = Column.made("count of labels", pl.Float64())


def weights_of_labels(rows: Rows) -> tuple[list[pl.Series], dict[str, float]]:
    """The columns for `as_weighted_sample`, and how often each proxy names the true class."""
    sample, design = _design(Evaluation.parse(rows, None, "auto").rows)
    asked, labelled = sample.models[0].asked, design.labelled
    weight, count = np.zeros((2, len(asked)))
    weight[labelled], count[labelled] = design.expansion, 1
    weight *= 1 if asked.weight is None else asked.weight
    count *= 1 if asked.count is None else asked.count

    cell, truth = design.cells.of_rows[labelled], asked.one_label.truth[labelled]
    agreement = {}
    for column, proxy in zip(rows.proxy, design.cells.variables, strict=False):
        if proxy.classes is not None and (proxy.classes >= 0).any():
            agrees = proxy.classes[proxy.codes[cell]] == truth
            agreement[column.name] = float(np.average(agrees, weights=(weight * count)[labelled]))
    return [
        pl.Series(LABELS_WEIGHTED.role, weight),
        pl.Series(LABELS_COUNTED.role, count),
    ], agreement


def as_weighted_sample(rows: Rows) -> Rows:
    """The labelled rows alone, weighted to stand for all."""
    frame = rows.frame.filter(is_counted(LABELS_COUNTED))
    design: dict[str, Any] = {"weight": LABELS_WEIGHTED, "count": LABELS_COUNTED}
    return replace(rows, frame=frame, proxy=(), sampled_by=(), needs_truth=True, **design)


def _design(rows: Rows) -> tuple[Sample, Design]:
    with np.errstate(all="ignore"):
        sample = read_sample(rows.plan().collect(engine="in-memory"), rows)
        return sample, Design.from_sample(sample, rows)


def worth_of_labels(
    evaluation: Evaluation, metric: Metric, model: int, options: IntervalOptions
) -> Iterator[str]:
    """How many labels, chosen at random and used alone, would give bounds as narrow."""
    sample, design = _design(evaluation.rows)
    answers = design.applied_to(sample.models[model])
    with np.errstate(all="ignore"):
        obs, scope = evaluation.measured(metric, answers)
        found = estimate(metric, obs, scope, options)
        width, alone = (found.high - found.low).item(), Term(with_every_label(obs), scope)
        n = rows_for_width(metric, alone, options, width, has_proxy=False).item()
    if np.isfinite(n + width):
        names = listed([column.name for column in evaluation.rows.proxy])
        yield (
            f"Without {names}, it would take about {several(int(float(f'{n:.2g}')), 'label')} "
            f"chosen at random to know the {in_words(metric.name)} as closely."
        )
