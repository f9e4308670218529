"""Which scores and features drifted, and since when. It needs no labels, so it has all rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from polars_clfeval._charts.names import numbered
from polars_clfeval._charts.style import printed
from polars_clfeval._metrics.registry import in_words
from polars_clfeval._monitoring.drift import MODERATE, SHIFTED, drift
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._read.dropped_rows import size_in
from polars_clfeval._read.rows import Model
from polars_clfeval._report.findings import NOTABLE, Finding, search_alpha, singly_or_together
from polars_clfeval._report.groups import GROUP, MAX_PERIODS, SMALL_ROWS, in_groups
from polars_clfeval._report.layout import Block, Cell, PageTable, Spec, chart_of
from polars_clfeval._report.study import Study
from polars_clfeval._report.time.causes import features_of
from polars_clfeval._report.time.watch import Watch
from polars_clfeval._report.words import listed, p_value, strong
from polars_clfeval._stats.compare.baselines import Baseline

MAX_COLUMNS, MAX_CELLS, PHONE_WIDTH = 20, 1_200, 300
# A period needs so many rows on average, and the baseline should have so many.
LEAST_ROWS, BASELINE_ROWS = 3, 2_000
# Performance held if it surely lost under this part of its value.
HELD = 0.05
KIND = Column.made("kind of period", pl.Int64())
_OUTCOMES = {
    "held": "Performance held: {} did not fall notably{}.",
    "unsure": "These rows cannot tell whether {} held{}.",
}


def drifted(watch: Watch) -> Block | None:
    study, calendar = watch.study, watch.calendar
    if not (watched := _outputs(study) + features_of(study)):
        return None
    names = numbered([column.name for column in watched])
    columns = [replace(column, name=name) for column, name in zip(watched, names, strict=True)]
    times = study.all_data[cast(Column, study.time).role]
    sizes = study.all_data.select(key=times, n=size_in(study.all_data)).drop_nulls("key")
    keys, n = sizes.group_by("key").agg(pl.sum("n")).sort("key")
    if len(keys) > n.sum() / LEAST_ROWS:
        return None
    # One period alone is a noisy baseline, but a shift within a long one would be missed.
    enough = max(int((n.cum_sum() < BASELINE_ROWS).sum()) + 1, calendar.cycle_length)
    n_first = min(enough, max(len(keys) // 4, 1))
    first = f"the first {calendar.several(n_first).removeprefix('one ')}"
    compared = keys[n_first:][-MAX_PERIODS:]
    found = _drift(watch, columns, times, keys[:n_first], compared)
    # A period that has only begun says little.
    large = found.filter(pl.col("n") >= SMALL_ROWS)
    large = large if 2 * len(large) > len(found) else found
    latest = large.filter(pl.col("period") == pl.max("period"))
    latest = latest.sort("psi", descending=True, nulls_last=True, maintain_order=True)
    if latest.is_empty():
        return None
    rows: list[list[Cell]] = [
        [row["column"], printed(row["psi"]), p_value(row["p_adjusted"]), row["verdict"] or ""]
        for row in latest[:MAX_COLUMNS].to_dicts()
    ]
    notes = []
    if len(names) > MAX_COLUMNS:
        notes.append(
            f"Only the {MAX_COLUMNS} columns that moved most, of {len(names):,}, are shown."
        )
    if n_left_out := len(keys) - n_first - len(compared):
        notes.append(
            f"Only the latest {calendar.several(len(compared))} are compared with {first}. The "
            f"{n_left_out:,} in between are left out."
        )
    when = calendar.when(latest["period"][0])
    return Block(
        "drift",
        [PageTable(["Column", f"PSI {when}", "Adjusted p", "Verdict"], rows)],
        [_chart(found, first, notes)],
        list(_findings(watch, found, keys[:n_first])) or [_without_a_shift(large, first)],
        notes,
        heading="Have the scores or the features drifted?",
    )


def _chart(found: pl.DataFrame, first: str, notes: list[str]) -> Spec:
    """It adds to the notes what it leaves out."""
    n_periods, n_columns = (found[name].n_unique() for name in ("period", "column"))
    most = min(max(MAX_CELLS // n_periods, 3), MAX_COLUMNS, n_columns)
    worst = found.sort("psi", descending=True, nulls_last=True)["column"].unique(
        maintain_order=True
    )
    is_recent = pl.col("period").rank("dense", descending=True) <= MAX_CELLS // most
    drawn = found.filter(pl.col("column").is_in(worst[:most].implode()), is_recent)
    if len(drawn) < min(n_columns, MAX_COLUMNS) * n_periods:
        n_drawn = drawn["period"].n_unique()
        notes.append(
            f"The chart has {most} of {n_columns:,} columns, in the latest {n_drawn:,} periods."
        )
    drawn = drawn.select(
        "period", pl.lit(first).alias("baseline"), "column", pl.col("psi").round(3), "verdict"
    )
    return chart_of(drawn, width=min(60 * n_periods, PHONE_WIDTH))


def _drift(
    watch: Watch, columns: list[Column], times: pl.Series, first: pl.Series, compared: pl.Series
) -> pl.DataFrame:
    """The result of `drift`, with the key `period`. A weekend is held to weekends, if it can be."""
    study, keys = watch.study, pl.concat([first, compared])
    kinds = watch.calendar.kinds(keys)
    kinds *= kinds.is_in(kinds[: len(first)].implode()).all()
    codes = times.replace_strict(keys, range(len(keys)), default=None, return_dtype=pl.Int64)
    watched = [
        replace(Column.made(f"watched {i}", c.dtype), name=c.name) for i, c in enumerate(columns)
    ]
    values = (column.value.alias(own.role) for column, own in zip(columns, watched, strict=True))
    rows = replace(
        study.rows.without_models(), by=[KIND], cluster=study.pooled.cluster, run=None, case=None
    )
    rows = rows.with_frame(
        study.all_data.with_columns(
            codes.alias(GROUP), kinds.gather(codes).alias(KIND.role), *values
        )
    )
    baseline = Baseline(
        [Column.made(GROUP, pl.Int64())], [(i,) for i in range(len(first))], is_pooled=True
    )
    found = in_groups(drift(rows, baseline, watched, bins=10))
    return found.with_columns(period=keys.gather(found[GROUP]))


def _findings(watch: Watch, found: pl.DataFrame, first: pl.Series) -> Iterator[Finding]:
    """Columns that shifted together may share one."""
    alike: dict[tuple[Any, ...], list[tuple[str, float]]] = {}
    # A doubled share has been tested at a stricter level already.
    is_sure = (pl.col("p_adjusted") < search_alpha(watch.study.level)) | (pl.col("psi") < MODERATE)
    judged = found.drop_nulls("psi").with_columns(
        is_shifted=pl.col("verdict").is_in(["moderate", "shifted"]).fill_null(False) & is_sure
    )
    for (column,), own in judged.sort("period").group_by("column", maintain_order=True):
        for periods, lasts in _episodes(own):
            course = tuple(own["period"].gather(periods)), lasts
            alike.setdefault(course, []).append(
                (str(column), float(own["psi"].to_numpy()[periods].mean()))
            )
    for (moments, lasts), columns in sorted(alike.items(), key=lambda e: (not e[0][1], e[0][0])):
        keys = pl.Series(moments, dtype=first.dtype)
        when = (
            f"since {watch.calendar.named(keys[0])}"
            if lasts
            else watch.calendar.spanned(keys[0], keys[-1])
        )
        effect = _effect(watch, first, keys)
        for some in singly_or_together(sorted(columns, key=lambda column: -column[1])):
            names, psi = [name for name, _ in some], some[0][1]
            shift = f"a {'large' if psi >= SHIFTED else 'moderate'} shift in {listed(names)}"
            was = "has been" if lasts else "was"
            dates = {"start": keys[0], "end": None if lasts else keys[-1]}
            text = f"There {was} {shift} {when}. {effect}".strip()
            yield Finding(
                "drift",
                text,
                metric="psi",
                subject=", ".join(names),
                direction=1,
                size=psi,
                **dates,
            )


def _episodes(own: pl.DataFrame) -> list[tuple[Array, bool]]:
    """Of one column: the rows of each, and whether it lasts.

    A shift near the limit is flagged only now and then, so an episode runs on through periods whose
    PSI stays above half of its own, and through a last one that has too few rows to tell.
    """
    psi, flagged = own["psi"].to_numpy(), np.flatnonzero(own["is_shifted"])
    if not len(flagged):
        return []
    is_high = psi > np.quantile(psi[flagged], 0.25) / 2
    is_high[flagged] = True
    is_high[1:-1] |= (
        is_high[:-2] & is_high[2:] & (own["p_value"].fill_null(1).to_numpy()[1:-1] < 0.05)
    )
    is_high[-1] |= len(psi) > 1 and is_high[-2] and own["n"][-1] < SMALL_ROWS
    runs = np.split(np.arange(len(psi)), np.flatnonzero(np.diff(is_high)) + 1)
    runs = [run for run in runs if np.isin(run, flagged).any()]
    return [(run, bool(run[-1] == len(psi) - 1)) for run in runs]


def _effect(watch: Watch, first: pl.Series, shifted: pl.Series) -> str:
    """Whether performance moved with the shift: over its periods, against the baseline's."""
    study, metric = watch.study, watch.study.primary_metric
    if metric is None or not study.rows.has_truth:
        return ""
    is_earlier = ((watch.keys <= first[-1]) | (watch.keys < shifted[0])).to_numpy()
    is_during = watch.keys.is_in(shifted.implode()).to_numpy()
    is_judged = watch.is_judged()
    # An episode that ended before the shift, or is far shorter, has another cause.
    for episode in (change.episode for change in watch.changes if change.watched.model):
        is_apart = 2 * len(episode.periods) < len(shifted) or is_earlier[episode.periods[-1]]
        if episode.is_over and is_apart:
            is_judged[episode.periods] = False
    usual, own = (np.flatnonzero(each & is_judged) for each in (is_earlier, is_during))
    words = in_words(metric.name)
    if not (len(usual) and len(own)):
        return f"For want of labels or predictions, it is unknown whether the {words} held."
    compared = study.grouped(watch.sides(usual, own)).compare_groups(metric)
    usual_size = pl.col("baseline_value").abs()
    is_moved = (pl.col("p_value") < search_alpha(study.level)) & (
        pl.col("difference").abs() >= NOTABLE * usual_size
    )
    worst = pl.col("low") if metric.direction() > 0 else -pl.col("high")
    way = pl.when(pl.col("difference") < 0).then(pl.lit("fell")).otherwise(pl.lit("rose"))
    unmoved = pl.when(worst > -HELD * usual_size).then(pl.lit("held")).otherwise(pl.lit("unsure"))
    outcome = pl.when(is_moved).then(way).otherwise(unmoved)
    sentences = []
    for (what,), rows in compared.group_by(outcome.alias("outcome"), maintain_order=True):
        who = listed([*map(strong, rows["model"])], most=8)
        of = f"the {words}" + (f" of {who}" if len(study.models) > 1 else "")
        figures = (
            f"{printed(rows['value'][0])}, against {printed(rows['baseline_value'][0])} before"
        )
        figures = f" ({figures})" if len(rows) == 1 else ""
        sentences.append(_OUTCOMES.get(what, f"Meanwhile {{}} {what}{{}}.").format(of, figures))
    return " ".join(sentences)


def _without_a_shift(found: pl.DataFrame, first: str) -> Finding:
    is_stable = (pl.col("verdict") != "inconclusive").all() & pl.col("verdict").is_not_null().any()
    columns = found.group_by("column", maintain_order=True).agg(is_stable=is_stable)
    stable, unsure = (columns.filter(is_stable=each)["column"].to_list() for each in (True, False))
    sentences = [f"There has been no shift in {listed(stable)} since {first}."] if stable else []
    if unsure:
        sentences.append(f"For {listed(unsure)}, the rows cannot tell whether there was a shift.")
    return Finding("few cases" if unsure else "all clear", " ".join(sentences), metric="psi")


def _outputs(study: Study) -> list[Column]:
    """The scores, or else the predictions. Of class scores, the leader's alone."""
    rows = study.rows
    if not study.is_ranked:
        predicting = [] if rows.is_multilabel else [model for model in rows.models if model.pred]
        return [_as_given(model, len(rows.models) > 1) for model in predicting]
    outputs, has_classes = [], len(study.shown_classes) > 1
    for model in rows.models:
        if model.scores is None or (has_classes and model.name != study.leader):
            continue
        for label in study.shown_classes:
            name = f"the score of {model.name}" if len(rows.models) > 1 else "the score"
            if has_classes:
                name += f" for {study.class_name(label)}"
            outputs.append(replace(model.scores.only(label).columns[0], name=name))
    return outputs


def _as_given(model: Model, is_named: bool) -> Column:
    """Numbers drift as numbers, and other labels by value."""
    pred, name = cast(Column, model.pred), "the prediction" + f" of {model.name}" * is_named
    dtype = pl.Float64() if (pred.given_dtype or pred.dtype).is_numeric() else pl.String()
    return replace(pred, name=name, dtype=dtype, value=pred.value.cast(dtype))
