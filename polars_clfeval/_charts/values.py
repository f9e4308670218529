"""Results with a value per row, and its bounds: as dots, or as lines if a key is a time."""

from dataclasses import replace

import polars as pl

from polars_clfeval._charts.classes import Chart
from polars_clfeval._charts.dots import Dots
from polars_clfeval._charts.names import metric_title, shortened
from polars_clfeval._charts.periods import over_time
from polars_clfeval._charts.result import Result
from polars_clfeval._charts.style import counted, printed
from polars_clfeval._charts.thresholds import printed_thresholds
from polars_clfeval._metrics.registry import REGISTRY
from polars_clfeval._schemas import BOUNDS, COUNTS
from polars_clfeval._tables.leaderboard import as_text, best_first, is_leaderboard, rival_keys
from polars_clfeval._tables.settings import USUAL_LEVEL
from polars_clfeval._tables.text import with_averages_as_labels


def draw(result: Result, dots: Dots, keep: tuple[str, ...] = ()) -> Chart:
    """`result.values` holds what `Dots` describes. `keep` are keys to show even if constant."""
    metric = [result.metric] if result.metric else []
    result = replace(result, keys=[key for key in result.keys if key not in metric])
    result, keys = result.varying(metric, keep)
    keys = [key for key in keys if key not in metric]
    if time := result.time_among(keys):
        return over_time(result, keys, time, dots)
    return dots.draw(result, keys)


def metrics(result: Result) -> Chart:
    names = result.metric_names()
    if "label" in result.keys and result.has("average") and result["label"].has_nulls():
        frame = with_averages_as_labels(result.frame).with_columns(result["average"])
        return draw(with_ideals(replace(result, frame=frame).lengthened(names)), Dots("Metrics"))
    long = result.lengthened(names)
    if result.has("average") and result.distinct(["average"]) == 1:
        if (average := result["average"][0]) != "binary":
            long = long.noted(f"average = {average}")
    elif result.has("average"):
        long = replace(long, spare=["average", *long.spare])
    return draw(with_ideals(long), Dots("Metrics"))


def operating_points(result: Result, names: list[str]) -> Chart:
    cases = [_cases(*counts) for counts in zip(*map(result.numbers, COUNTS), strict=True)]
    thresholds = printed_thresholds(result)
    if len(cases) == 1:
        is_met = result.has("threshold")
        title = f"At the threshold {thresholds[0]}" if is_met else "No threshold qualifies"
        return draw(with_ideals(result.lengthened(names)).noted(", ".join(cases[0])), Dots(title))
    long = with_ideals(result.lengthened(["threshold", *names]))
    # The rows come metric by metric: each panel takes one phrase, and the last all that are left.
    last = len(names)
    remarks = [
        ", ".join(case[i : None if i == last else i + 1]) for i in range(last + 1) for case in cases
    ]
    captions = thresholds.extend_constant(None, len(remarks) - len(cases))
    long = long.with_values(remark=pl.Series(remarks, dtype=pl.String), caption=captions)
    return draw(long, Dots("Operating points"))


def _cases(tp: float | None, fp: float | None, fn: float | None, tn: float | None) -> list[str]:
    if tp is None or fp is None or fn is None or tn is None:
        return []
    return [
        f"n = {counted(tp + fp + fn + tn)}",
        f"finds {counted(tp)} of {counted(tp + fn)}",
        f"{counted(fp)} false alarm{'s' * (fp != 1)}",
    ]


def intervals(result: Result) -> Chart:
    return draw(with_ideals(result.valued("value")), Dots("Estimates with their intervals"))


def selection(result: Result) -> Chart:
    parts = {"train": "Training rows", "held_out": "Held-out rows", "test": "Test rows"}
    long = result.valued("test").stacked("part", parts)
    is_test = pl.lit(long[long.keys[-1]] == parts["test"])
    long = long.with_values(pl.when(is_test).then(pl.col(BOUNDS)))
    return draw(long, Dots("The chosen candidate"), keep=(long.keys[-1],))


def differences(result: Result) -> Chart:
    return _comparison(result.valued("difference"), "Difference from", is_ratio=False)


def ratios(result: Result) -> Chart:
    return _comparison(result.valued("ratio"), "Ratio to", is_ratio=True)


def _comparison(result: Result, words: str, is_ratio: bool) -> Chart:
    result = result.with_values(_reference=float(is_ratio))
    if result.has("verdict"):
        result = result.with_values(remark=result["verdict"].cast(pl.String).str.replace("_", "-"))
        result = result.noted(_adjustment_note(result))
    if margins := {name: each for name, each in result.margins.items() if each}:
        margin = pl.col("metric").replace_strict(margins, default=None, return_dtype=pl.Float64)
        sizes = set(margins.values())
        note = f"the margin of {sizes.pop():g}" if len(sizes) == 1 else "each metric’s margin"
        below, above = (1 - margin, 1 / (1 - margin)) if is_ratio else (-margin, margin)
        # Only being worse has a margin. Where the name does not tell which way that is, both do.
        more = pl.col("metric").replace_strict(_traits("greater_is_better"), default=None)
        result = result.with_values(
            _limit=pl.when(more.fill_null(True)).then(below),
            _upper_limit=pl.when(~more.fill_null(False)).then(above),
        ).noted(f"Dashed: {note}")
    if is_leaderboard(result.frame):
        axis = f"{{}}, {words.lower()} the best"
        title = f"Leaderboard: {words.lower()} the best"
        if (rivals := rival_keys(result.frame)) not in ([], ["model"]):
            title = f"Each {' and '.join(rivals)}: {words.lower()} the best"
        return _leaderboard(result, Dots(title, axis, is_log=is_ratio))
    result, baseline = with_baseline(result)
    axis = "{}, ratio" if is_ratio else "{}, difference"
    return draw(result, Dots(f"{words} {baseline}", axis, is_log=is_ratio))


def _leaderboard(result: Result, dots: Dots) -> Chart:
    """A row per model or group, the best first, with its own value under its distance."""
    values = pl.Series(map(printed, result.numbers("value")), dtype=pl.String)
    is_tied = (pl.col("remark") == "inconclusive") & pl.col("low").is_not_null()
    # Under a margin, inconclusive is no tie. A stored result may show one only by its verdicts.
    has_margin = pl.col("metric").is_in([name for name, each in result.margins.items() if each])
    is_tied &= ~has_margin & (pl.col("remark") != "non-inferior").all()
    if result.has("p_adjusted"):
        spans_no_gap = pl.col("_reference").is_between("low", "high")
        is_tied &= spans_no_gap | pl.lit(result.numbers("p_adjusted") >= _alpha(result))
    verdict = pl.when(is_tied).then(pl.lit("tied within chance")).otherwise("remark")
    order, rivals = best_first(result.frame), rival_keys(result.frame)
    result = result.with_values(remark=values + pl.lit(", ") + verdict).take(order)
    segments = [key for key in result.keys if key not in rivals and result.distinct([key]) > 1]
    if result.color is None and result.facet is None and not result.time_among(segments):
        result = replace(result, color=[], facet=segments)
    return draw(result, replace(dots, ranks_rows=True), keep=tuple(rivals))


def _adjustment_note(result: Result) -> str:
    """Whether the verdicts allow for the number of comparisons, as far as the rows tell."""
    if not (result.has("p_adjusted") and result.has("p_value")):
        return ""
    p_value, p_adjusted = result.numbers("p_value"), result.numbers("p_adjusted")
    is_decided = result["verdict"].cast(pl.String).is_in(["better", "worse"])
    if not (p_adjusted > p_value).any():
        return ""
    alpha, adjusted = _alpha(result), "adjusted for the number of comparisons"
    if (is_decided & (p_adjusted >= alpha)).any():
        return f"Not all verdicts hold at {100 * alpha:.6g}% once {adjusted}"
    if is_decided.any() or (p_value < alpha).any():
        return f"Verdicts hold once {adjusted}; bounds are not adjusted"
    return ""


def _alpha(result: Result) -> float:
    return 1 - (result.level or USUAL_LEVEL)


def with_baseline(result: Result) -> tuple[Result, str]:
    """The baseline's name. Where the rows have several, it becomes a key."""
    if isinstance(result["baseline"].dtype, pl.Struct):
        result = replace(result, frame=result.frame.with_columns(as_text(result["baseline"])))
    if result.distinct(["baseline"]) > 1:
        return replace(result, keys=["baseline", *result.keys]), "each baseline"
    if result.has("pooled_from"):
        return result, f"the baseline, {result['pooled_from'][0]}"
    if not result.has("baseline"):
        return result, "the pooled baseline" if len(result.frame) else "the baseline"
    [name] = shortened([str(result["baseline"][0]).removesuffix(" 00:00:00")])
    return result, f"the baseline, {name}"


def slices(result: Result) -> Chart:
    has_baseline = "baseline_value" in result.frame.columns
    rows = zip(
        *map(result.numbers, ("value", "baseline_value" if has_baseline else "rest", "n")),
        strict=True,
    )
    remarks = [
        f"{printed(value)} against {printed(other)}" + (f", n = {counted(n)}" if n else "")
        for value, other, n in rows
    ]
    result = result.valued("difference")
    result = result.with_values(_reference=0.0, remark=pl.Series(remarks, dtype=pl.String))
    result, other = with_baseline(result) if has_baseline else (result, "the rest")
    result = replace(result, keys=[*result.keys, "slice"], spare=[], color=result.color or [])
    title = f"Slices: difference from {other}" if remarks else "No slice is surely worse"
    # Each period has slices of its own, so there is no line to follow.
    result, keys = result.varying([], keep=("slice",))
    axis = "{}, less that of the baseline" if has_baseline else "{}, less that of the rest"
    return Dots(title, axis=axis).draw(result, keys)


def with_ideals(result: Result) -> Result:
    """With the ideal value of each metric that has one, and whether it can share an axis."""
    ideal = pl.col("metric").replace_strict(_traits("ideal"), default=None, return_dtype=pl.Float64)
    result = result.with_values(_limit=ideal, is_share=are_shares(result))
    shown = (
        result.values.drop_nulls("_limit").select("metric", "_limit").unique(maintain_order=True)
    )
    ideals = ", ".join(f"{metric_title(name)} {value:g}" for name, value in shown.rows())
    return result.noted(ideals and f"Dashed: the ideal ({ideals})")


def are_shares(result: Result) -> pl.Series:
    """Whether each row's metric keeps within -1 and 1, by its range or else by its values."""
    unbounded = [name for name, metric in REGISTRY.items() if metric.range[1] == float("inf")]
    is_outside = pl.max_horizontal(pl.col("value", *BOUNDS).abs()) > 1
    is_apart = is_outside.any().over("metric") | pl.col("metric").is_in([*unbounded, "threshold"])
    return result.values.select(~is_apart).to_series()


def _traits(name: str) -> dict[str, object]:
    known = {key: getattr(metric, name, None) for key, metric in REGISTRY.items()}
    return {key: trait for key, trait in known.items() if trait is not None}
