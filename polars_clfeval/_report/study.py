"""What all parts of a report share: its rows, its metrics and its leading model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample
from polars_clfeval._charts.names import text_of
from polars_clfeval._metrics.base import Average, Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Column
from polars_clfeval._read.dropped_rows import size_in
from polars_clfeval._read.rows import Rows
from polars_clfeval._report.findings import surely_differs
from polars_clfeval._report.groups import (
    GROUP,
    Groups,
    in_groups,
    in_periods,
    in_segments,
    rarer_side,
)
from polars_clfeval._report.labelling import LABELS_COUNTED, as_weighted_sample
from polars_clfeval._report.words import strong
from polars_clfeval._schemas import PART_DTYPES, PARTS
from polars_clfeval._stats.compare.baselines import Baseline
from polars_clfeval._stats.compare.table import compare
from polars_clfeval._stats.compare.verdicts import Verdicts
from polars_clfeval._stats.intervals.estimates import IntervalOptions
from polars_clfeval._stats.intervals.table import intervals
from polars_clfeval._stats.results import sample_of
from polars_clfeval._tables.metrics import metrics_table
from polars_clfeval._tables.text import REST

MAX_SCORED_CLASSES = 12
# Where rows may be dropped, the column that has each one's place among all.
ROW_NUMBER = "row number"


@dataclass(frozen=True)
class Study:
    """The rows are read once and the incomplete ones dropped, so that every part sees the same."""

    # As the caller gave them, with the incomplete ones, which drift can use as it needs no labels.
    rows: Rows
    all_data: pl.DataFrame
    # The complete ones. In a study of groups they have the column GROUP.
    data: pl.DataFrame
    n_dropped: int
    features: list[Column]
    average: Average
    average_over: list[Any] | None
    options: IntervalOptions
    # Under `proxy`: how often each column of it that names classes has the true label, and how
    # often it would by chance.
    agreement: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    # What a sentence with figures must add, where these are not all of the report's rows.
    caveat: str = ""

    metrics: list[Metric] = field(default_factory=list)
    # Why the first metric was put first, where the caller named none.
    reason: str = ""
    # Those of its `ClassMix`. An audit needs none.
    support: Mapping[Any, int] = field(default_factory=dict)
    positive: Any = None
    prevalence: float | None = None
    is_ranked: bool = False
    predicts: bool = False
    has_label_sets: bool = False

    # Parts of the rows

    def grouped(self, codes: pl.Series | None) -> "Study":
        """With a segment for each of the codes, of which each row has one or null."""
        return self if codes is None else replace(self, data=self.data.with_columns(codes))

    @cached_property
    def held_out(self) -> "Study":
        """Without the training rows, where a segment tells them from others."""
        parts = (key.value for key in self.rows.by if key.dtype in PART_DTYPES.values())
        others = self.data.filter(True, *(part.ne_missing(PARTS[0]) for part in parts))
        return replace(self, data=others) if 0 < len(others) < len(self.data) else self

    def of(self, model: str) -> "Study":
        models = [each for each in self.rows.models if each.name == model]
        return replace(self, rows=replace(self.rows, models=models))

    @property
    def as_given(self) -> Rows:
        """For the methods that allow for `run` and `proxy`."""
        by = [Column.made(GROUP, self.data[GROUP].dtype)] if GROUP in self.data.columns else []
        return replace(self.rows, by=by, names_models=True, drops_missing=False).with_frame(
            self.data
        )

    @property
    def pooled(self) -> Rows:
        """For counts and curves. A case's rows are a cluster, and labelled rows are weighted."""
        rows = self.as_given
        rows = replace(rows, cluster=rows.cluster or rows.case, run=None, case=None)
        return as_weighted_sample(rows) if rows.proxy else rows

    @property
    def counted(self) -> Rows:
        """`pooled` for what has no bounds, and so needs no clusters."""
        return replace(self.pooled, cluster=None)

    @property
    def size(self) -> pl.Expr:
        """How many rows with a label each row of `data` stands for."""
        return LABELS_COUNTED.value if self.rows.proxy else size_in(self.data)

    @cached_property
    def n(self) -> int:
        """Of the rows with a label."""
        return int(self.data.select(self.size.sum()).item())

    @property
    def n_in_all(self) -> int:
        return int(self.data.select(size_in(self.data).sum()).item())

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.rows.models]

    @property
    def level(self) -> float:
        return self.options.level

    # The methods' results

    def evaluation(self, rows: Rows, metrics: Any = None, keeps_scores: bool = False) -> Evaluation:
        """With the caller's averaging, and the report's metrics unless others are given."""
        chosen = self.metrics if metrics is None else metrics
        return Evaluation.parse(rows, chosen, self.average, self.average_over, None, keeps_scores)

    @cached_property
    def sample(self) -> Sample:
        """Read once, so that all parts share each model's sort."""
        rows = self.evaluation(self.as_given, keeps_scores=self.is_ranked).rows
        with np.errstate(all="ignore"):
            return sample_of(rows.plan().collect(engine="in-memory"), rows)

    @cached_property
    def intervals(self) -> pl.DataFrame:
        return in_groups(
            intervals(self.evaluation(self.as_given), self.options, sample=self.sample)
        )

    def values(self, rows: Rows, metrics: Any) -> pl.DataFrame:
        return in_groups(metrics_table(self.evaluation(rows, metrics)))

    def compare_models(self, metrics: Any, baseline: str) -> pl.DataFrame:
        evaluation = self.evaluation(self.as_given, metrics)
        verdicts = Verdicts.parse(evaluation.metrics, self.level)
        return in_groups(compare(evaluation, self.options, baseline, verdicts, sample=self.sample))

    def compare_groups(self, metric: Metric) -> pl.DataFrame:
        """Each with the group 0."""
        rows = self.pooled
        evaluation = self.evaluation(replace(rows, by=[]), metric)
        verdicts = Verdicts.parse(evaluation.metrics, self.level, has_truth=False)
        groups = Baseline(rows.by, [(0,)])
        return in_groups(compare(evaluation, self.options, groups, verdicts))

    # The classes

    @property
    def n_positives(self) -> int:
        return self.support.get(self.positive, 0)

    @property
    def n_rarer(self) -> int:
        n = max(self.support.values(), default=0) if self.positive is None else self.n_positives
        return int(pl.select(rarer_side(pl.lit(n), pl.lit(self.n), self)).item())

    def class_name(self, label: Any) -> str:
        """True and 1 say nothing without their column's name."""
        name = self.rows.truth.name
        if isinstance(label, bool):
            return name if label else f"not {name}"
        if self.positive is not None and isinstance(label, int | float):
            return f"{name} = {label:.15g}"
        return text_of(label, REST)

    def with_class_names(self, result: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return result.with_columns(
            pl.Series(column, map(self.class_name, result[column]), pl.String) for column in columns
        )

    @cached_property
    def per_class(self) -> pl.DataFrame:
        """Each model's recall of each class, or else its AUC, with the surely lowest first."""
        metric = "recall" if self.predicts else "roc_auc"
        evaluation = Evaluation.parse(self.as_given, metric, None)
        found = in_groups(intervals(evaluation, self.options))
        return found.drop_nulls("value").sort("high", "value", nulls_last=True, maintain_order=True)

    @cached_property
    def curve_classes(self) -> list[Any]:
        each = [answers.obs for answers in self.sample.models]
        return list(dict.fromkeys(obs.classes[c] for obs in each for c in obs.curve_classes()))

    @cached_property
    def shown_classes(self) -> list[Any]:
        """Of too many with a curve, half are the weakest and the others the largest."""
        weakest = (
            []
            if self.positive is not None
            else self.per_class["label"].unique(maintain_order=True).to_list()
        )
        weak, labels = weakest[: MAX_SCORED_CLASSES // 2], self.curve_classes
        wanted = sorted(labels, key=lambda label: (label not in weak, -self.support.get(label, 0)))
        return [label for label in labels if label in wanted[:MAX_SCORED_CLASSES]]

    # The models

    @property
    def primary_metric(self) -> Metric | None:
        """The metric by which models, segments and slices are better or worse."""
        return next(
            (m for m in self.metrics if m.greater_is_better is not None and not m.is_coverage), None
        )

    @cached_property
    def standings(self) -> pl.DataFrame:
        """The primary metric's `intervals`, on the held-out rows that all models answered."""
        metric, study = cast(Metric, self.primary_metric), self.held_out
        answered = [model.answered.value for model in self.rows.models if model.answered]
        if len(answered) > 1 and len(shared := study.data.filter(answered)):
            study = replace(self, data=shared, metrics=[metric])
        return study.intervals.filter(metric=metric.name)

    @cached_property
    def leader(self) -> str:
        if self.primary_metric is None:
            return self.models[0]
        merit = pl.col("value") * self.primary_metric.direction()
        return str(self.standings.sort(-merit, nulls_last=True, maintain_order=True)["model"][0])

    def name_of(self, model: str) -> str:
        """For a sentence, where a lone model needs no name."""
        return strong(model) if len(self.models) > 1 else "the model"

    @cached_property
    def reversed_models(self) -> dict[str, float]:
        """Those whose scores surely rank the negatives higher, with their AUC."""
        is_under_half = surely_differs(pl.col("value"), pl.lit(0.5), len(self.models), self.level)
        found = self.intervals.filter(is_under_half, pl.col("value") < 0.5, metric="roc_auc")
        return dict(found.select("model", "value").rows())

    # The segments and periods

    @cached_property
    def segments(self) -> Groups | None:
        return in_segments(self, self.segment_columns) if self.segment_columns else None

    @property
    def segment_columns(self) -> list[Column]:
        return [column for column in self.rows.by if column is not self.time]

    @cached_property
    def periods(self) -> Groups | None:
        return in_periods(self, self.time) if self.time else None

    @cached_property
    def time(self) -> Column | None:
        """The first date in `by`, if it has two values or more."""
        dates = (c for c in self.rows.by if c.dtype in (pl.Date, pl.Datetime))
        spans = ((c, self.all_data[c.role]) for c in dates)
        return next((column for column, values in spans if values.min() != values.max()), None)
