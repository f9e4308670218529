"""The fairness audit: each group's rates, and their ratios to the group that has the best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode_rows
from polars_clfeval._arrays.runs import group_sum
from polars_clfeval._charts.names import metric_title
from polars_clfeval._charts.style import counted
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.counted import CountMetric
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._read.columns import Column
from polars_clfeval._read.dropped_rows import size_in
from polars_clfeval._report.audit.words import FOUR_FIFTHS, Line, gap_findings, status, subject_of
from polars_clfeval._report.findings import Finding, singly_or_together
from polars_clfeval._report.groups import GROUP, SMALL_CLASS, encoded, in_groups, with_column_names
from polars_clfeval._report.layout import Block, Cell, PageTable, as_a_title, chart_of
from polars_clfeval._report.study import ROW_NUMBER, Study
from polars_clfeval._report.words import bounded, in_brackets, listed, percent, strong
from polars_clfeval._stats.compare.baselines import Baseline
from polars_clfeval._stats.compare.reference_group import are_stated
from polars_clfeval._stats.compare.table import compare
from polars_clfeval._stats.compare.verdicts import Verdicts

MAX_GROUPS, MAX_RATES, MAX_CHARTS = 200, 5000, 6
# A group's share of dropped rows is a finding if it is this much above the others'.
MORE_DROPPED = 0.2
SEGMENT = "clf_segment"
SEGMENT_KEY, STATED_KEY = Column.made(SEGMENT, pl.Int64()), Column.made("clf_stated", pl.Boolean())


@dataclass(frozen=True)
class Audit:
    study: Study
    # Each row's group, within its segment.
    codes: pl.Series
    # A row per group: GROUP, its `name`, whether that `is_stated`, and its SEGMENT and `place`;
    # its rows `in all`, and how many were `dropped`.
    groups: pl.DataFrame
    title: str

    @classmethod
    def from_study(cls, study: Study, across: list[Column]) -> "Audit":
        by = study.rows.by
        # From all rows, so that a group whose every row was dropped is still named.
        keys, codes = encoded(study.all_data, [*by, *across])
        sizes = study.all_data.select(size_in(study.all_data)).to_series().to_numpy()
        in_all = kept = group_sum(codes, len(keys[0]), sizes)
        if len(study.data) < len(codes):
            used = study.data[ROW_NUMBER].to_numpy()
            codes, kept = codes[used], group_sum(codes[used], len(keys[0]), sizes[used])
        if (n := len(keys[0])) > MAX_GROUPS:
            raise DataError(
                f"An audit shows every group, and {n:,} are over the limit of {MAX_GROUPS}. Merge "
                "rare values and cut numbers into bands, or use `compare` with `across`."
            )
        segments, own = keys[: len(by)], keys[len(by) :]
        groups = {
            GROUP: np.arange(n),
            "name": pl.Series(with_column_names(own), dtype=pl.String),
            "is_stated": are_stated(own),
            "in all": in_all,
            "dropped": in_all - kept,
            SEGMENT: encode_rows(segments)[1].astype(int) if by else np.zeros(n, int),
            "place": pl.Series(with_column_names(segments) if by else [""] * n, dtype=pl.String),
        }
        numbers = pl.Series(GROUP, codes, pl.Int64)
        return cls(study, numbers, pl.DataFrame(groups), title_of(across))

    def sections(self, whose: str = "") -> Iterator[Block]:
        """`whose` names the rows, where they are not all."""
        study = self.study
        rates = study.grouped(self.codes).intervals
        for metric in study.metrics:
            judged = pl.concat(self._judged(metric, model, rates) for model in study.models)
            each = judged.partition_by("model", SEGMENT)
            # Of many audits, only the first few with a gap get a chart beside their table.
            gaps = [i for i, own in enumerate(each) if "worse" in own["verdict"]]
            drawn = range(len(each)) if len(each) <= MAX_CHARTS else gaps[:MAX_CHARTS]
            blocks = [self._block(metric, own, whose, i in drawn) for i, own in enumerate(each)]
            yield Block("audit", heading=metric_title(metric.name), blocks=blocks)

    def dropped_findings(self) -> Iterator[Finding]:
        """The groups that lost far more of their rows to missing values than the others did."""
        dropped, in_all = pl.col("dropped"), pl.col("in all")
        of_others = (dropped.sum() - dropped) / (in_all.sum() - in_all)
        found = self.groups.with_columns(share=dropped / in_all).filter(
            pl.col("share") > of_others + MORE_DROPPED, dropped >= SMALL_CLASS, dropped < in_all
        )
        for some in singly_or_together(found.to_dicts()):
            each = [f"{percent(row['share'])} of {strong(subject_of(row))}" for row in some]
            text = (
                f"Missing values leave out {listed(each, most=12)}, far more than of the other "
                "groups. The rates of the rest need not be those of the whole group."
            )
            subject, size = ", ".join(map(subject_of, some)), max(row["share"] for row in some)
            yield Finding("missing labels", text, subject=subject, direction=-1, size=size)

    def _judged(self, metric: Metric, model: str, rates: pl.DataFrame) -> pl.DataFrame:
        """The rates, with each one's `cases`, and its ratio's columns from `compare`."""
        study = self.study
        own_rates = rates.filter(model=model, metric=metric.name).drop("model")
        rates = self.groups.with_columns(model=pl.lit(model))
        for more in (own_rates, self._cases(metric, model)):
            rates = rates.join(more, GROUP, "left", maintain_order="left")
        if case := study.rows.case:  # A case counts once, however many runs it has.
            runs = pl.len() / case.value.n_unique()
            each = study.grouped(self.codes).data.group_by(GROUP).agg(rows=pl.len(), repeats=runs)
            rates = rates.join(each, GROUP, "left", maintain_order="left")
            rates = rates.with_columns(n="rows").with_columns(
                (pl.col("n", "cases") / pl.col("repeats")).round()
            )
        # As a second key, a null keeps a group that is not stated from being the reference.
        keys = self.groups.select(SEGMENT, pl.when("is_stated").then(True).alias(STATED_KEY.role))
        own = study.grouped(self.codes).of(model)
        own = replace(own, data=own.data.with_columns(keys[self.codes]))
        evaluation = own.evaluation(replace(own.as_given, by=[SEGMENT_KEY]), metric)
        groups = Baseline([*own.as_given.by, STATED_KEY], None, may_pick_best=True)
        rules = Verdicts.parse(
            evaluation.metrics, study.level, 1 - FOUR_FIFTHS, "ratio", True, may_pick_best=True
        )
        ratios = in_groups(compare(evaluation, study.options, groups, rules))
        ratios = ratios.select(GROUP, "verdict", "p_adjusted", ratio_low="low", ratio_high="high")
        reference = pl.col("value").filter(verdict="best").first().over(SEGMENT)
        rates = rates.join(ratios, GROUP, "left", maintain_order="left")
        ratio = pl.when(pl.col("value") >= 0, reference >= 0).then(pl.col("value") / reference)
        return rates.with_columns(ratio=ratio.fill_nan(None))

    def _cases(self, metric: Metric, model: str) -> pl.DataFrame:
        """How many rows each group's rate is a share of, or else all its rows."""
        rows = replace(self.study.grouped(self.codes).of(model).counted, weight=None)
        share = metric.share if isinstance(metric, CountMetric) and not metric.is_coverage else None
        if share is None or not rows.has_truth:
            return self.study.values(rows, metric).select(GROUP, cases="n")
        trials = CountMetric(name="cases", formula=share.trials)
        return self.study.values(rows, trials).select(GROUP, "cases")

    def _block(self, metric: Metric, rates: pl.DataFrame, whose: str, has_chart: bool) -> Block:
        several_models = len(self.study.models) > 1
        where = [rates["model"][0]] if several_models else []
        where += filter(None, [rates["place"][0], whose])
        rows: list[list[Cell]] = [
            [
                row["name"],
                counted(row["n"] or 0),
                counted(row["cases"] or 0),
                bounded(row),
                _ratio(row),
                status(row, Line.from_metric(metric)),
            ]
            for row in rates.to_dicts()
        ]
        is_of_answers = self.study.rows.refusals is not None
        header = [
            self.title,
            ("Cases" if self.study.rows.case else "Rows") + " answered" * is_of_answers,
            "Cases in the rate",
            metric_title(metric.name),
            "Ratio",
            "Five-fourths line" if metric.greater_is_better is False else "Four-fifths line",
        ]
        drawn = rates.drop_nulls("value").select(
            pl.col("name").alias(as_a_title(self.title)),
            baseline=pl.lit(""),
            metric=pl.lit(metric.name),
            ratio="ratio",
            low="ratio_low",
            high="ratio_high",
        )
        charts = (
            [chart_of(drawn, margin=1 - FOUR_FIFTHS, heading="")]
            if has_chart and len(drawn) > 1
            else []
        )
        findings = list(gap_findings(metric, rates, where))
        return Block(
            "groups", [PageTable(header, rows)], charts, findings, heading=", ".join(where)
        )


def rates_alone(study: Study) -> Block:
    """For a report without true labels or groups: the rates of all rows, and of each segment."""
    found = study.intervals.with_columns(name=pl.lit("All rows"))
    if study.segment_columns and len(study.data):
        keys, codes = encoded(study.data, study.segment_columns)
        if (n := len(keys[0])) > MAX_RATES:
            raise DataError(
                f"A report without true labels shows every segment, and {n:,} are over the limit "
                f"of {MAX_RATES:,}. Choose longer periods, or use `intervals`."
            )
        own = study.grouped(pl.Series(GROUP, codes, pl.Int64)).intervals
        own = own.with_columns(name=pl.Series(with_column_names(keys)).gather(own[GROUP]))
        found = pl.concat([found, own.select(found.columns)])
    rows: list[list[Cell]] = [
        [row["name"], row["model"], metric_title(row["metric"]), counted(row["n"]), bounded(row)]
        for row in found.to_dicts()
    ]
    table = PageTable(["", "Model", "Metric", "Rows", "Value"], rows, n_keys=3)
    table = table.without(1, len(study.models) == 1)
    findings = []
    for row in study.intervals.filter(metric=study.metrics[0].name).to_dicts():
        whose = f" of {strong(row['model'])}" if len(study.models) > 1 else ""
        text = f"The {in_words(row['metric'])}{whose} is {in_brackets(row)}."
        findings.append(
            Finding("value", text, model=row["model"], metric=row["metric"], size=row["value"] or 0)
        )
    return Block("rates", [table], findings=findings, heading="How many are selected?")


def title_of(across: list[Column]) -> str:
    return " · ".join(column.name for column in across)


def _ratio(row: dict[str, Any]) -> Cell:
    value, bounds = bounded(row | {"low": row["ratio_low"], "high": row["ratio_high"]}, "ratio")
    return value if row["ratio_low"] is None else (value, bounds)
