"""A report under `proxy`: how many rows each label stands for, and what the proxy adds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.sample import Sample, read_sample
from polars_clfeval._metrics.base import Metric
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._read.arguments import is_counted
from polars_clfeval._read.columns import Column
from polars_clfeval._read.rows import Rows
from polars_clfeval._report.findings import Finding
from polars_clfeval._report.words import listed, percent, strong
from polars_clfeval._stats.few_labels.design import Design
from polars_clfeval._stats.intervals.estimates import estimate
from polars_clfeval._stats.intervals.planning import rows_for_width, with_every_label
from polars_clfeval._stats.intervals.variance import Term

if TYPE_CHECKING:
    from polars_clfeval._report.study import Study

# A judge is useless if it gets under this part of the way from chance to full agreement.
LEAST_KAPPA = 0.1
LABELS_WEIGHTED = Column.made("weight of a label", pl.Float64())
LABELS_COUNTED = Column.made("count of labels", pl.Float64())


def weights_of_labels(rows: Rows) -> tuple[list[pl.Series], dict[str, tuple[float, float]]]:
    """The columns for `as_weighted_sample`, and `Study.agreement`."""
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
            said, share = proxy.classes[proxy.codes[cell]], (weight * count)[labelled]
            share = share / share.sum()
            by_chance = share @ (np.bincount(truth, share, said.max() + 1)[said] * (said >= 0))
            agreement[column.name] = float(share @ (said == truth)), float(by_chance)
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


def labelling_findings(study: "Study") -> Iterator[Finding]:
    """Whether the judge is of use, and what more labels would buy."""
    if not study.rows.proxy or not study.n:
        return
    for proxy, (agreed, by_chance) in study.agreement.items():
        if agreed - by_chance < LEAST_KAPPA * (1 - by_chance):
            text = (
                f"{strong(proxy)} is of no use as a judge: it agrees with the true label on "
                f"{percent(agreed)} of the rows, and guessing would on {percent(by_chance)}."
            )
            yield Finding("missing labels", text, subject=proxy, direction=-1, size=agreed)
    if (metric := study.primary_metric) is None:
        return
    alone, for_half = _labels_needed(study, metric)
    names, words = listed([column.name for column in study.rows.proxy]), in_words(metric.name)
    of = f"the {words}" + (f" of {strong(study.leader)}" if len(study.models) > 1 else "")
    sentences = []
    if alone > study.n * 1.1:
        sentences.append(
            f"Without {names}, it would take about {_rough(alone)} labels chosen at random to "
            f"know {of} as closely as from these {study.n:,}."
        )
    elif np.isfinite(alone):
        sentences.append(
            f"These {study.n:,} labels tell {of} no more closely with {names} than as many chosen "
            "at random would without."
        )
    if np.isfinite(for_half):
        sentences.append(
            f"About {_rough(for_half)} labels in all would halve the width of its interval."
        )
    elif sentences:
        sentences.append("Even a label for every row would not halve the width of its interval.")
    if sentences:
        yield Finding(
            "value", " ".join(sentences), model=study.leader, metric=metric.name, subject=names
        )


def _labels_needed(study: "Study", metric: Metric) -> tuple[float, float]:
    """For the leader: without the proxy for bounds as narrow, and with it for half the width."""
    evaluation, options = study.evaluation(study.as_given), study.options
    sample, design = _design(evaluation.rows)
    answers = design.applied_to(sample.models[study.models.index(study.leader)])
    with np.errstate(all="ignore"):
        term = Term(*evaluation.measured(metric, answers))
        found = estimate(metric, *term, options)
        width, unaided = (
            (found.high - found.low).item(),
            Term(with_every_label(term.obs), term.scope),
        )
        alone = rows_for_width(metric, unaided, options, width, has_proxy=False)
        return alone.item(), rows_for_width(metric, term, options, width / 2, has_proxy=True).item()


def _rough(n: float) -> str:
    return f"{float(f'{n:.2g}'):,.0f}"
