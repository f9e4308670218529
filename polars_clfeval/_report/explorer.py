"""The threshold explorer: exact counts on a grid of thresholds, and the charts that show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from polars_clfeval._charts import style
from polars_clfeval._charts.names import text_of
from polars_clfeval._inference.conditions import rounded_within
from polars_clfeval._kernels.arrays import Array
from polars_clfeval._report.subject import SEGMENT, Subject

MAX_CLASSES = 12
# Thresholds times curves, which bounds the size of the page.
MAX_POINTS = 20_000
FEWEST_THRESHOLDS, MOST_THRESHOLDS = 40, 200
HISTOGRAM_BINS = 20
COUNTS = ["tp", "fp", "fn", "tn"]
RATES = ["precision", "recall", "fpr", "f1", "accuracy", "selection_rate"]
SIDE = 250


@dataclass(frozen=True)
class Scored:
    """What a rough ROC curve of each model and class tells about the scores."""

    curves: pl.DataFrame
    labels: pl.Series
    n_labels: int

    @classmethod
    def of(cls, subject: Subject) -> "Scored":
        curves = subject.call("roc", average=None, max_points=MOST_THRESHOLDS // 2)
        support = curves.group_by("label", maintain_order=True).agg(pl.col("tp").max())
        largest = support.with_row_index().sort("tp", descending=True, maintain_order=True)
        return cls(curves, largest[:MAX_CLASSES].sort("index")["label"], len(support))

    @property
    def thresholds(self) -> Array:
        """Descending, without each curve's opening row."""
        shown = self.curves.filter(
            pl.col("label").is_in(self.labels.implode()), pl.col("tp") + pl.col("fp") > 0
        )
        return shown["threshold"].sort(descending=True).to_numpy()

    @property
    def are_probabilities(self) -> bool:
        thresholds = self.thresholds
        return bool(len(thresholds) and thresholds[-1] >= 0 and thresholds[0] <= 1)

    def each_class(self, subject: Subject, method: str, **more: Any) -> pl.DataFrame:
        if len(self.labels) == self.n_labels:
            return subject.call(method, **more)
        return pl.concat(subject.call(method, positive=label, **more) for label in self.labels)


def explorer(subject: Subject, scored: Scored) -> dict[str, Any] | None:
    """The page's script only looks these numbers up."""
    seen = scored.thresholds[np.isfinite(scored.thresholds)]
    if not len(seen):
        return None
    per_segment = len(subject.models) * len(scored.labels)
    room = max(MAX_POINTS // FEWEST_THRESHOLDS // per_segment - 1, 0)
    segments = subject.segments[:room]
    size = np.clip(
        MAX_POINTS // (per_segment * (len(segments) + 1)), FEWEST_THRESHOLDS, MOST_THRESHOLDS
    )
    # The rough curves' thresholds are spread over both classes, so their middle parts the two.
    middle = seen[len(seen) // 2]
    fills_unit = scored.are_probabilities and seen[len(seen) // 20] >= 0.5
    edges = np.arange(HISTOGRAM_BINS + 1) / HISTOGRAM_BINS if fills_unit else _even(seen)
    start = 0.5 if fills_unit else rounded_within(middle, (edges[1] - edges[0]) / 10)
    if isinstance(given := subject.request.threshold, float) and np.isfinite(given):
        start = given
    spread = seen[np.linspace(0, len(seen) - 1, max(size - len(edges), 2)).astype(int)]
    grid = np.unique([-np.inf, *edges, start, *_readable(np.unique(spread)), np.inf])

    on = {"thresholds": grid, "metrics": RATES}
    tables = [scored.each_class(subject, "sweep", **on).with_columns(pl.lit(-1).alias(SEGMENT))]
    if len(segments):
        by_segment = scored.each_class(subject, "sweep", per_segment=True, **on)
        tables.append(by_segment.filter(pl.col(SEGMENT) < len(segments)))
    table = pl.concat(tables, how="diagonal_relaxed").with_columns(pl.col(RATES).round(4))
    labels = scored.labels.to_list()
    curves = {
        f"{int(str(segment)) + 1},{subject.models.index(str(model))},{labels.index(label)}": (
            rows.reverse().select(COUNTS + RATES).to_dict(as_series=False)
        )
        for (segment, model, label), rows in table.group_by(
            SEGMENT, "model", "label", maintain_order=True
        )
    }
    return {
        "choices": {
            "segment": ["All rows", *(segments["name"] if len(segments) else [])],
            "model": subject.models,
            "class": list(map(text_of, scored.labels)),
        },
        "thresholds": [str(threshold).removesuffix(".0") for threshold in grid.tolist()],
        "start": int(grid.searchsorted(start)),
        "edges": grid.searchsorted(edges).tolist(),
        "curves": curves,
        "charts": {name: chart.to_dict() for name, chart in _charts(edges)},
        "left_out": list(_left_out(subject, scored, len(segments))),
    }


def _left_out(subject: Subject, scored: Scored, n_segments: int) -> Iterator[str]:
    if len(scored.labels) < scored.n_labels:
        yield f"Only the {len(scored.labels)} largest of {scored.n_labels:,} classes can be chosen."
    if n_segments < subject.n_segments:
        yield f"Only {n_segments} of {subject.n_segments:,} segments can be chosen."


def _even(descending: Array) -> Array:
    """Round, evenly spaced edges over the scores, but for the outermost."""
    low, high = np.quantile(descending, [0.02, 0.98], method="nearest")
    rough = (high - low or abs(high) or 1) / HISTOGRAM_BINS
    power = 10 ** np.floor(np.log10(rough))
    step = power * next(each for each in (1, 2, 5, 10) if each * power >= rough)
    edges = step * np.arange(np.floor(low / step), np.floor(high / step) + 2)
    return np.array([float(f"{edge:.15g}") for edge in edges])


def _readable(ascending: Array) -> list[float]:
    """Each threshold in the fewest digits that keep it apart, so that none is a row's own score."""
    gaps = np.diff(ascending, prepend=-np.inf, append=np.inf)
    rooms = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.abs(ascending) / 10) / 2
    return [rounded_within(*pair) for pair in zip(ascending.tolist(), rooms, strict=True)]


def _charts(edges: Array) -> Iterator[tuple[str, style.Chart]]:
    """The script fills the data sets `curve`, `point` and `bins`."""
    curve, point = (alt.Chart(alt.NamedData(name)) for name in ("curve", "point"))
    unit, blue, orange = alt.Scale(domain=[0, 1]), *style.PALETTE[:2]
    for name, x, y, titles in (
        ("roc", "fpr", "recall", ("False positive rate", "Recall")),
        ("pr", "recall", "precision", ("Recall", "Precision")),
    ):
        position = (
            alt.X(f"{x}:Q", scale=unit, axis=style.axis(titles[0], tickCount=5)),
            alt.Y(f"{y}:Q", scale=unit, axis=style.axis(titles[1], tickCount=5)),
        )
        line = curve.mark_line(color=blue, interpolate="step-before" if name == "pr" else "linear")
        marker = point.mark_circle(color=orange, size=110, opacity=1)
        chart = alt.layer(line.encode(*position, order="step:Q"), marker.encode(*position))
        title = "ROC curve" if name == "roc" else "Precision-recall curve"
        yield name, chart.properties(width=SIDE, height=SIDE, title=title)
    scale = alt.Scale(
        domain=[float(edges[0]), float(edges[-1])], clamp=True, nice=False, zero=False
    )
    sides = alt.Scale(domain=["positive", "negative"], range=[blue, style.GREY])
    legend = alt.Legend(
        title=None, orient="none", legendX=SIDE / 2 - 60, legendY=4, direction="horizontal"
    )
    bars = (
        alt.Chart(alt.NamedData("bins"))
        .mark_rect(opacity=0.55)
        .encode(
            alt.X("low:Q", scale=scale, axis=style.axis("Score", tickCount=5)),
            alt.X2("high:Q"),
            alt.Y("share:Q", axis=style.axis("Share of the class", format="%", tickCount=5)),
            alt.Y2Datum(0),
            alt.Color("side:N", scale=sides, legend=legend),
        )
    )
    cut = point.mark_rule(color=orange, strokeWidth=2).encode(x="cut:Q")
    yield (
        "scores",
        alt.layer(bars, cut).properties(width=SIDE, height=SIDE, title="Scores by class"),
    )
