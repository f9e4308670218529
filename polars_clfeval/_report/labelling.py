"""A report under `proxy`: which rows have a label, and what the proxy adds to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample, read_sample
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Column
from polars_clfeval._read.rows import Request
from polars_clfeval._report.layout import in_words, listed, percent, several
from polars_clfeval._stats.few_labels.design import Design
from polars_clfeval._stats.intervals.estimates import IntervalOptions, estimate
from polars_clfeval._stats.intervals.planning import rows_for_width, with_every_label
from polars_clfeval._stats.intervals.variance import Term

_WEIGHT, _COUNT = (
    Column(name, name, pl.Float64(), pl.col(name), name, pl.col(name))
    for name in ("weight of a label", "count of labels")
)


@dataclass(frozen=True)
class Labelling:
    evaluation: Evaluation
    sample: Sample
    design: Design

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation) -> "Labelling":
        """That of all rows as one segment."""
        request = evaluation.request
        with np.errstate(all="ignore"):
            sample = read_sample(request.selected().lazy().collect(), request)
            return cls(evaluation, sample, Design.from_sample(sample, request))

    def weighted(self, request: Request, rows: pl.DataFrame) -> tuple[Request, pl.DataFrame]:
        """The labelled rows as a weighted sample, in which the others count zero times."""
        given, labelled = self.sample.all_rows, self.design.labelled
        weight, count = np.zeros((2, len(rows)))
        weight[labelled], count[labelled] = self.design.expansion, 1
        weight *= 1 if given.weight is None else given.weight
        count *= 1 if given.count is None else given.count
        rows = rows.with_columns(pl.Series(_WEIGHT.role, weight), pl.Series(_COUNT.role, count))
        return replace(request, proxy=(), sampled_by=(), weight=_WEIGHT, count=_COUNT), rows

    def agreements(self) -> Iterator[str]:
        """For each proxy that names classes."""
        asked, design = self.sample.models[0].asked, self.design
        weight = design.expansion * (
            1 if asked.total_weight is None else asked.total_weight[design.labelled]
        )
        cell, truth = design.cells.of_rows[design.labelled], asked.one_label.truth[design.labelled]
        for column, proxy in zip(
            self.evaluation.request.proxy, design.cells.variables, strict=False
        ):
            if proxy.classes is not None and (proxy.classes >= 0).any():
                share = np.average(proxy.classes[proxy.codes[cell]] == truth, weights=weight)
                about = percent(float(share))
                yield f"{column.name} agrees with the true label on an estimated {about} of rows."


def worth_of_labels(
    evaluation: Evaluation, metric: Metric, model: int, options: IntervalOptions
) -> Iterator[str]:
    """How many labels, chosen at random and used alone, would give bounds as narrow."""
    labelling = Labelling.from_evaluation(evaluation)
    answers = labelling.design.applied_to(labelling.sample.models[model])
    with np.errstate(all="ignore"):
        obs, scope = evaluation.measured(metric, answers)
        found = estimate(metric, obs, scope, options)
        width, alone = (found.high - found.low).item(), Term(with_every_label(obs), scope)
        n = rows_for_width(metric, alone, options, width, has_proxy=False).item()
    if np.isfinite(n + width):
        names = listed([column.name for column in evaluation.request.proxy])
        yield (
            f"Without {names}, it would take about {several(int(float(f'{n:.2g}')), 'label')} "
            f"chosen at random to know the {in_words(metric.name)} as closely."
        )
