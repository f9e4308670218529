"""The rows that a report is about, and the requests that its parts make of them."""

from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample
from polars_clfeval._metrics.base import Average, Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Column, Frame
from polars_clfeval._read.doubts import ignored_counts, warn_of_dropped_rows
from polars_clfeval._read.dropped_rows import unlike_the_labelled
from polars_clfeval._read.rows import COUNT, Needs, Request
from polars_clfeval._read.thresholds import ThresholdTable
from polars_clfeval._report.labelling import Labelling
from polars_clfeval._stats.compare.baselines import Baseline
from polars_clfeval._stats.compare.table import compare
from polars_clfeval._stats.compare.verdicts import Verdicts
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.table import intervals
from polars_clfeval._stats.results import sample_of

# The key of a result per segment or period, which holds their numbers.
GROUP = "clf_group"
GROUP_COLUMN = Column(GROUP, "by", pl.Int64(), pl.col(GROUP), GROUP, pl.col(GROUP))


@dataclass(frozen=True)
class Subject:
    """The rows are read once and the incomplete ones dropped, so that every part sees the same."""

    # As the caller made it.
    request: Request
    # The same rows as counts and curves take them, which know of neither `run` nor `proxy`.
    pooled: Request
    features: list[Column]
    rows: pl.DataFrame
    # With the incomplete ones, which drift can use as it needs no labels.
    all_rows: pl.DataFrame
    n_dropped: int
    average: Average
    options: IntervalOptions
    metrics: list[Metric] = field(default_factory=list)
    labelling: Labelling | None = None
    # Whether every class has a score.
    is_ranked: bool = False
    samples: dict[int, tuple[pl.Series | None, Sample]] = field(default_factory=dict, init=False)

    @classmethod
    def read(
        cls, request: Request, features: list[Column], average: Average, options: IntervalOptions
    ) -> "Subject":
        request = replace(request, needs=Needs(truth=request.has_truth and not request.proxy))
        if request.proxy:  # Rows may have been picked for labelling segment by segment.
            request = replace(request, sampled_by=[*request.by, *request.sampled_by])
        rows = request.selected(also=features).lazy().collect().rechunk()
        rows = all_rows = request.without_uncounted(rows)
        n_dropped = 0
        if request.drops_missing:
            dropped = rows.filter(~request.is_complete).with_columns(**request.amounts)
            warn_of_dropped_rows(dropped, request)
            every_row = rows.with_columns(**request.amounts)
            request.source.warn_once("unlabelled", unlike_the_labelled(every_row, request))
            n_dropped = int(dropped.select(size(request).sum()).item())
            rows = rows.filter(request.is_complete)
        if request.count:
            found = ignored_counts([*request.columns, *features], request.count)
            request.source.warn_once("aggregates", found)
        if isinstance(table := request.threshold, ThresholdTable):
            request = replace(request, threshold=replace(table, rows=table.rows.collect().lazy()))
        # Where the runs are pooled, the rows of a case depend on each other.
        pooled = replace(request, cluster=request.cluster or request.case, run=None, case=None)
        subject = cls(request, pooled, features, rows, all_rows, n_dropped, average, options)
        return subject._with_labelling() if request.proxy else subject

    def _with_labelling(self) -> "Subject":
        if not self.rows.select(self.request.truth.is_missing.any()).item():
            plain = replace(self.request, proxy=(), sampled_by=(), needs=Needs())
            return replace(self, request=plain, pooled=plain)
        labelling = Labelling.from_evaluation(Evaluation.parse(self.as_given(), None, "auto"))
        # The tables show which segments have no labels.
        self.request.source.warned.add("blind")
        pooled, rows = labelling.weighted(self.request, self.rows)
        return replace(self, pooled=pooled, rows=rows, labelling=labelling)

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.request.models]

    @property
    def n(self) -> int:
        """Of the rows with a label."""
        return int(self.rows.select(size(self.pooled).sum()).item())

    @property
    def level(self) -> float:
        return self.options.level

    def narrowed(
        self, groups: pl.Series | None = None, model: str | None = None, **changes: Any
    ) -> Request:
        """The request for one part, which names its models. `groups` numbers each row's segment."""
        rows = self.rows if groups is None else self.rows.with_columns(groups)
        own: dict[str, Any] = {
            "source": self.request.source.holding(rows),
            "by": [] if groups is None else [replace(GROUP_COLUMN, dtype=groups.dtype)],
            "models": [each for each in self.request.models if model in (None, each.name)],
            "names_models": True,
            "drops_missing": False,
            "average_over": None,
        }
        return replace(self.pooled, **own | changes)

    def as_given(self, groups: pl.Series | None = None, model: str | None = None) -> Request:
        """`narrowed`, for the parts that allow for `run` and `proxy`."""
        design = "weight", "count", "cluster", "run", "case", "proxy", "sampled_by"
        return self.narrowed(
            groups, model, **{name: getattr(self.request, name) for name in design}
        )

    def evaluation(self, request: Request, metrics: Any = None) -> Evaluation:
        """With the caller's averaging, and the report's metrics unless others are given."""
        request = replace(request, average_over=self.request.average_over)
        return Evaluation.parse(request, self.metrics if metrics is None else metrics, self.average)

    def sample(self, groups: pl.Series | None = None) -> Sample:
        """Read once for each grouping, so that all parts share each model's sort."""
        if id(groups) not in self.samples:
            request = replace(self.as_given(groups), average_over=self.request.average_over)
            needs = self.evaluation(request).request.needs
            request = request.needing(
                replace(needs, scores=needs.scores or "the report") if self.is_ranked else needs
            )
            with np.errstate(all="ignore"):
                self.samples[id(groups)] = (
                    groups,
                    sample_of(request.selected().lazy().collect(), request),
                )
        return self.samples[id(groups)][1]

    def intervals(self, groups: pl.Series | None = None) -> pl.DataFrame:
        evaluation = self.evaluation(self.as_given(groups))
        return shown(intervals(evaluation, self.options, sample=self.sample(groups)))

    def compare_models(
        self, metrics: Any, baseline: str, groups: pl.Series | None = None
    ) -> pl.DataFrame:
        evaluation = self.evaluation(self.as_given(groups), metrics)
        verdicts = Verdicts.parse(evaluation.metrics, self.level)
        return shown(
            compare(evaluation, self.options, baseline, verdicts, sample=self.sample(groups))
        )

    def compare_groups(
        self, request: Request, metric: Metric, across: Column, baseline: Any, **rules: Any
    ) -> pl.DataFrame:
        evaluation = self.evaluation(request, metric)
        verdicts = Verdicts.parse(evaluation.metrics, self.level, **rules)
        groups = Baseline.parse_for_compare(request, across, baseline)
        return shown(compare(evaluation, self.options, groups, verdicts))


def across_groups(request: Request) -> tuple[Request, Column]:
    """A request that looks across its segments, and their column."""
    return replace(request, by=[]), request.by[0]


def shown(result: Frame) -> pl.DataFrame:
    """Without the rows of the groups that are not shown."""
    result = cast(pl.DataFrame, result)
    return result.drop_nulls(GROUP) if GROUP in result.columns else result


def size(request: Request) -> pl.Expr:
    """How many rows a row stands for."""
    return request.amounts.get(COUNT, pl.repeat(1.0, pl.len()))
