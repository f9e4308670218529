"""The threshold explorer: every number that it can show, as text for the page's script."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _schemas as schemas
from polars_clfeval._charts.style import printed
from polars_clfeval._core.grid import Grid
from polars_clfeval._metrics.counted import with_float_counts
from polars_clfeval._metrics.registry import count_metric
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._report.groups import GROUP
from polars_clfeval._report.layout import Block
from polars_clfeval._report.sections.explorer_charts import charts
from polars_clfeval._report.sections.scored import (
    are_all_scores,
    classes_left_out,
    of_shown_classes,
    some_scores,
)
from polars_clfeval._report.sections.thresholds import OfferedThresholds
from polars_clfeval._report.study import Study
from polars_clfeval._stats.intervals.bands import variance_sweeps, with_bounds

# Thresholds times curves, which bounds the size of the page.
MAX_POINTS = 5_500
FEWEST_THRESHOLDS, MOST_THRESHOLDS = 40, 300
LATEST_PERIODS = 12
BOUNDED = ["recall", "specificity", "precision", "npv"]
RATES = [*BOUNDED, "fpr", "f1", "accuracy", "selection_rate"]
# The rates of which the reader may ask a least value.
NEEDS = ["recall", "precision", "specificity"]
RARE = 0.2


def explorer(study: Study) -> Block | None:
    if not study.is_ranked:
        return None
    seen = {model: _finite_scores(study, model) for model in study.models}
    models = [model for model in study.models if len(seen[model])]
    if not models:
        return None
    n_curves = len(models) * len(study.shown_classes)
    codes, names, notes = _choices(study, max(MAX_POINTS // FEWEST_THRESHOLDS // n_curves - 1, 0))
    size = min(max(MAX_POINTS // (n_curves * (len(names) + 1)), FEWEST_THRESHOLDS), MOST_THRESHOLDS)
    each = []
    for model in models:
        given = _given(study, model, codes)
        offered = OfferedThresholds.from_scores(seen[model], size, list(given.values()))
        table = _rates_at(study, model, offered.thresholds, codes)
        # With these, any threshold that is typed finds the step that has its counts.
        scores = offered.if_all_offered(seen[model]) if are_all_scores(study, model) else None
        each.append(_model_data(study, offered, table, given) | {"scores": scores})
    data = {
        "choices": {
            "segment": ["All rows", *names],
            "model": models,
            "class": list(map(study.class_name, study.shown_classes)),
        },
        "titles": {"segment": "period"} if study.periods and not study.segments else {},
        "leader": models.index(study.leader) if study.leader in models else 0,
        "models": each,
        "charts": charts(),
    }
    return Block(
        "explorer", notes=classes_left_out(study) + notes + _other_rule(study), explorer=data
    )


def _finite_scores(study: Study, model: str) -> Any:
    seen = some_scores(study, model)
    seen = seen[np.isfinite(seen)]
    scores = study.rows.scores[study.models.index(model)]
    if all(width == pl.Float32 for width in scores.widths):  # As written, not as widened.
        return seen.astype(np.float32).astype(str).astype(float)
    return seen


def _choices(study: Study, room: int) -> tuple[pl.Series | None, list[str], list[str]]:
    """The segments, or else the latest periods: each row's place among them, names and a note."""
    groups = study.segments or study.periods
    if groups is None:
        return None, [], []
    if groups is study.periods:
        shown, kind = groups.table.reverse()[: min(room, LATEST_PERIODS)], "periods, the latest,"
    else:
        largest = groups.table.sort("rows", descending=True, maintain_order=True)
        shown, kind = largest[:room].sort(GROUP), "segments"
    note = f"Only {len(shown)} of {groups.n_in_all:,} {kind} can be chosen."
    notes = [note] if len(shown) < groups.n_in_all else []
    if shown.is_empty():
        return None, [], notes
    places = pl.Series(GROUP, range(1, len(shown) + 1), pl.Int16)
    of_groups = places.clear(len(groups.table)).scatter(shown[GROUP], places)
    return of_groups.gather(groups.codes), shown["name"].to_list(), notes


def _other_rule(study: Study) -> list[str]:
    """Where the table of classes has figures of the same names, from other predictions."""
    rows = study.rows
    if not study.predicts or rows.threshold is not None:
        return []
    rule = "the predictions given" if rows.has_pred else "each row's highest score"
    return [
        f"The table of classes goes by {rule}. Here a class is predicted wherever its own score "
        "reaches the threshold, so its recall and precision differ from that table's."
    ]


def _given(study: Study, model: str, codes: pl.Series | None) -> dict[tuple[int, Any], float]:
    """The caller's threshold for each choice of rows and each class, where it has just one."""
    threshold = study.rows.threshold
    if threshold is None or isinstance(threshold, float):
        found = {(0, label): threshold for label in study.shown_classes}
    else:
        found = {}
        for label in study.shown_classes:
            rows = replace(study.grouped(codes).of(model).pooled, positive=label).with_predictions()
            own = rows.models[0].threshold_of_positive
            groups = [pl.lit(0)] if codes is None else [pl.lit(0), pl.col(GROUP)]
            each = (rows.frame.select(group.alias(GROUP), at=own).unique() for group in groups)
            choices = pl.concat(each, how="vertical_relaxed").collect()
            single = choices.filter(pl.col(GROUP).is_unique()).drop_nulls()
            found |= {(group, label): at for group, at in single.rows()}
    return {key: at for key, at in found.items() if at is not None and np.isfinite(at)}


def _model_data(
    study: Study,
    offered: OfferedThresholds,
    table: pl.DataFrame,
    given: dict[tuple[int, Any], float],
) -> dict[str, Any]:
    curves = table.partition_by(GROUP, "label", as_dict=True)
    edges = offered.thresholds.searchsorted(offered.edges)
    has_others = study.rows.threshold is not None
    return {
        "thresholds": [str(each).removesuffix(".0") for each in offered.thresholds.tolist()],
        "edges": offered.edges.tolist(),
        # A choice of rows without an opening of its own takes that of all rows.
        "openings": {
            f"{group},{study.shown_classes.index(label)}": _opening(
                curves[group, label], given.get((group, label)), has_others
            )
            for group, label in curves
            if group == 0 or (group, label) in given
        },
        "curves": {
            f"{group},{study.shown_classes.index(label)}": _as_text(rows) | _bars(rows, edges)
            for (group, label), rows in curves.items()
        },
    }


def _opening(curve: pl.DataFrame, given: float | None, has_others: bool) -> dict[str, Any]:
    """The step at which a curve opens, and why."""
    if given is not None:
        step = curve["threshold"].index_of(given) or 0
        return {"step": step, "why": "This is the threshold that was given."}
    lowest = curve.row(0, named=True)
    if lowest["recall"] is None or lowest["specificity"] is None:
        return {"step": len(curve) // 2, "why": "With one class alone, no threshold is best."}
    if lowest["precision"] < RARE:
        merit, goal = curve["f1"], "F1 over all rows, a measure that suits rare positives"
    else:
        merit = curve["recall"] + curve["specificity"]
        goal = "sum of sensitivity and specificity over all rows"
    finite = merit[1:-1].to_numpy()
    step = len(finite) - int(np.nanargmax(finite[::-1]))
    why = f"Of the thresholds on offer, this has the best {goal}."
    others = "These rows were given no one threshold. " if has_others else ""
    return {"step": step, "why": others + why}


def _as_text(curve: pl.DataFrame) -> dict[str, str]:
    """Each column in one string, which is the smallest form. Nothing stands for undefined."""
    rates = [*RATES, *(f"{name}_{side}" for name in BOUNDED for side in ("low", "high"))]
    texts = {name: map(_count, curve[name].to_list()) for name in schemas.COUNTS}
    texts |= {name: map(_printed, curve[name].to_list()) for name in rates}
    # Rounded down, so that 0.8996 does not pass for at least 0.9.
    floors = curve.select((pl.col(NEEDS) * 1e4 + 1e-8).floor() / 1e4)
    texts |= {f"least_{name}": map(_plain, floors[name].to_list()) for name in NEEDS}
    return {name: " ".join(each) for name, each in texts.items()}


def _bars(curve: pl.DataFrame, edges: Any) -> dict[str, str]:
    """Each side's share between two edges. The outermost bars reach to the ends of the curve."""
    starts, bars = np.array([0, *edges[1:-1]]), {}
    for side, rate in (("positive", "recall"), ("negative", "fpr")):
        share_above = curve[rate].fill_null(0).to_numpy()[starts]
        bars[side] = " ".join(map(_plain, -np.diff(share_above, append=0).round(4)))
    return bars


def _count(count: float) -> str:
    """With the fraction that weights leave, so that near thresholds can be told apart."""
    return f"{count:,.6g}" if count < 1e5 else f"{count:,.0f}"


def _printed(value: float | None) -> str:
    return "" if value is None else printed(value)


def _plain(value: float | None) -> str:
    return "" if value is None else f"{value + 0.0:g}"


def _rates_at(study: Study, model: str, thresholds: Array, codes: pl.Series | None) -> pl.DataFrame:
    """One model's curves, by ascending threshold. Group 0 is all rows, and `codes` has the rest."""
    compute = partial(_rates, thresholds=thresholds[::-1].tolist(), level=study.level)
    curves = [of_shown_classes(study, compute, model).with_columns(pl.lit(0).alias(GROUP))]
    if codes is not None:
        curves.append(of_shown_classes(study, compute, model, codes))
    return pl.concat(curves, how="diagonal_relaxed").reverse()


def _rates(rows: Rows, thresholds: list[float], level: float) -> Frame:
    """What `sweep` gives, and the bounds of several rates from the same points."""
    rows = rows.for_curves("the report")
    grid = Grid.of(thresholds, rows)
    sweeps = variance_sweeps(rows, grid=grid)
    points = pl.concat(grid.at_thresholds(sweep.points) for sweep in sweeps)
    rates = {name: count_metric(name, "sweep") for name in RATES}
    values = {name: rate.expression() for name, rate in rates.items()}
    for name in BOUNDED:
        bounds = {f"{name}_{side}": pl.col(side) for side in ("low", "high")}
        points = with_bounds(points, rates[name], (1 + level) / 2).with_columns(**bounds)
        values |= {bound: pl.col(bound) for bound in bounds}
    columns = rows.label_field + rows.layout_fields(schemas.SWEEP, values)
    return rows.result(with_float_counts(points), columns, values)
