"""Whether the probabilities hold."""

from contextlib import suppress
from functools import partial

import polars as pl

from polars_clfeval._arrays.runs import in_threads
from polars_clfeval._charts.names import metric_title, shortened
from polars_clfeval._charts.style import inert
from polars_clfeval._errors import DataError
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._report.findings import Finding, surely_differs
from polars_clfeval._report.layout import Block, Cell, PageTable, Spec, chart_of
from polars_clfeval._report.sections.scored import (
    classes_left_out,
    looks_like_probabilities,
    of_shown_classes,
)
from polars_clfeval._report.study import Study
from polars_clfeval._report.words import bounded, listed, percent, strong
from polars_clfeval._stats.intervals.calibration_curve import calibration_curve
from polars_clfeval._stats.intervals.table import intervals

MEASURES = ["observed_expected", "calibration_intercept", "calibration_slope"]
RATIOS = ["observed_expected", "calibration_slope"]
# One of those is off from a factor of NOTABLE, and holds if surely within one of TOLERABLE.
NOTABLE, TOLERABLE = 1.1, 1.25
# A bin is off from that factor on its rarer side, or from this gap.
PLAIN_GAP = 0.04
THREE_ABREAST = {"width": 230, "height": 230}


def calibration(study: Study) -> Block | None:
    if not study.is_ranked:
        return None
    binned = partial(calibration_curve, bins=10, strategy="quantile", level=study.level)

    curves: dict[str, pl.DataFrame] = {}
    measures: dict[str, pl.DataFrame] = {}

    def fit(model: str) -> None:
        with suppress(DataError):  # A class that is not shown may have a score above 1.
            curves[model], measures[model] = (
                of_shown_classes(study, binned, model),
                _measures(study, model),
            )

    in_threads(fit, filter(partial(looks_like_probabilities, study), study.models), len(study.data))
    if not curves:
        return None
    curves, measures = ({m: d[m] for m in study.models if m in d} for d in (curves, measures))
    notes = classes_left_out(study)
    if others := [model for model in study.models if model not in curves]:
        notes.append(f"The scores of {listed(others, most=8)} are not probabilities.")
    if fitless := [m for m, own in measures.items() if MEASURES[-1] not in own["metric"]]:
        of = f" of {listed(fitless, most=8)}" if len(study.models) > 1 else ""
        notes.append(f"Some scores{of} are exactly 0 or 1, which leaves no intercept or slope.")
    leader_first = sorted(curves, key=lambda model: model != study.leader)
    findings = [_finding(study, model, curves[model], measures[model]) for model in leader_first]
    table, charts = _table(study, pl.concat(measures.values())), _charts(study, curves)
    return Block("calibration", [table], charts, findings, notes)


def _charts(study: Study, curves: dict[str, pl.DataFrame]) -> list[Spec]:
    """One for each class, so that each has the scale that suits it."""
    # The edges of a bin are single rows' scores, which the page must not hold.
    bins = pl.concat(curves.values()).drop("bin_low", "bin_high")
    drawn = study.with_class_names(
        bins.with_columns(pl.selectors.float().round_sig_figs(5)), "label"
    )
    each = (drawn if len(study.models) > 1 else drawn.drop("model")).partition_by("label")
    if len(each) == 1:
        return [chart_of(each[0], heading="")]
    titles = map(inert, shortened([own["label"][0] for own in each]))
    return [chart_of(own, heading=t, **THREE_ABREAST) for own, t in zip(each, titles, strict=True)]


def _measures(study: Study, model: str) -> pl.DataFrame:
    def measured(names: list[str], rows: Rows) -> Frame:
        return intervals(Evaluation.parse(rows, names, average=None), study.options)

    try:
        return of_shown_classes(study, partial(measured, MEASURES), model)
    except DataError:  # A score of 0 or 1 has no log odds.
        return of_shown_classes(study, partial(measured, MEASURES[:1]), model)


def _table(study: Study, measures: pl.DataFrame) -> PageTable:
    names = measures["metric"].unique(maintain_order=True)
    rows: list[list[Cell]] = []
    for (model, label), own in measures.group_by("model", "label", maintain_order=True):
        cells = {row["metric"]: bounded(row) for row in own.to_dicts()}
        keys = [str(model), study.class_name(label)]
        rows.append([*keys, *(cells.get(name, "undefined") for name in names)])
    table = PageTable(["Model", "Class", *map(metric_title, names)], rows, n_keys=2)
    return table.without(0, len(study.models) == 1)


def _finding(study: Study, model: str, bins: pl.DataFrame, measures: pl.DataFrame) -> Finding:
    whose, level = "The probabilities", study.level
    if len(study.models) > 1:
        whose += f" of {strong(model)}"
    ratios, value = measures.filter(pl.col("metric").is_in(RATIOS)), pl.col("value")
    n_looks = (len(ratios) + len(bins)) * len(study.models)
    is_notable = ~value.is_between(1 / NOTABLE, NOTABLE)
    off = ratios.filter(is_notable, surely_differs(value, pl.lit(1.0), n_looks, level))
    predicted, observed = pl.col("predicted"), pl.col("observed")
    gap, rarer = (observed - predicted).abs(), pl.min_horizontal(predicted, 1 - predicted)
    off_bins = bins.filter(
        gap > ((TOLERABLE - 1) * rarer).clip(upper_bound=PLAIN_GAP),
        surely_differs(observed, predicted, n_looks, level),
    ).sort(gap, descending=True, maintain_order=True)

    if off.is_empty() and off_bins.is_empty():
        text = f"{whose} {_without_fault(study, ratios)}.{_stray_bins(bins)}"
        return Finding("all clear", text, model=model, metric="calibration")
    if bins["label"].n_unique() > 1:
        faulty = {*off["label"], *off_bins["label"]}
        labels = [label for label in bins["label"].unique(maintain_order=True) if label in faulty]
        names = listed(list(map(study.class_name, labels)))
        one, many = ("label", "labels") if study.has_label_sets else ("class", "classes")
        fault, direction = f"are off for the {one if len(labels) == 1 else many} {names}", 0
    else:
        fault, direction = _fault(off, bins, off_bins)
    size = bins.select((gap * pl.col("n")).sum() / pl.sum("n")).item()
    return Finding(
        "miscalibration",
        f"{whose} {fault}.",
        model=model,
        metric="calibration",
        direction=direction,
        size=size,
    )


def _stray_bins(bins: pl.DataFrame) -> str:
    """A word on those whose bars a reader sees missing the diagonal."""
    gap = (pl.col("observed") - pl.col("predicted")).abs()
    stray = bins.filter(~pl.col("predicted").is_between("low", "high")).sort(gap)
    if stray.is_empty():
        return ""
    said, seen = map(percent, stray["predicted", "observed"].row(-1))
    return (
        f" The chart has {len(stray)} of its {len(bins)} bins off the diagonal, slightly or within "
        f"chance. At the furthest they say {said}, and {seen} are positive."
    )


def _without_fault(study: Study, ratios: pl.DataFrame) -> str:
    is_close = (pl.col("low") > 1 / TOLERABLE) & (pl.col("high") < TOLERABLE)
    if len(ratios.filter(is_close)) < len(ratios):
        return "show no sure fault, though these rows cannot confirm them"
    has_slope = "calibration_slope" in ratios["metric"]
    verdict = "hold" if has_slope else "are right on average, but their slope cannot be checked"
    return f"{verdict} for the classes shown" if classes_left_out(study) else verdict


def _fault(off: pl.DataFrame, bins: pl.DataFrame, off_bins: pl.DataFrame) -> tuple[str, int]:
    """Its words, and 1 or -1 if the probabilities are too high or too low throughout."""
    ratio, slope = map(dict(off["metric", "value"].rows()).get, RATIOS)
    if len(off.filter(pl.col("low") <= 0, pl.col("high") >= 0, metric="calibration_slope")):
        return "show no sure link to the labels: high and low ones are positive about as often", 0
    if slope is not None and slope < 0:
        return "run the wrong way: the higher they are, the fewer cases are positive", 0
    # One level cannot describe a curve that crosses the diagonal.
    lowest, highest = (bins["predicted"] > bins["observed"])[[0, -1]]
    if slope is not None and (ratio is None or lowest != highest):
        kind, low, high = ("timid", "high", "low") if slope > 1 else ("extreme", "low", "high")
        ends = f"low ones are too {low}, and high ones too {high}"
        if lowest == highest:
            ends = f"they spread too {'little' if slope > 1 else 'much'}"
        return f"are too {kind}: {ends} (a calibration slope of {slope:.2f}, not 1)", 0
    if ratio is not None:
        side, direction = ("high", 1) if ratio < 1 else ("low", -1)
        found = f"there are {100 * ratio:,.0f} positives for every 100 that they predict"
        return f"are too {side}: {found}", direction
    said, seen = map(percent, off_bins["predicted", "observed"].row(0))
    return f"are off in places: where they say {said}, {seen} are positive", 0
