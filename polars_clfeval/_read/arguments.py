"""The arguments that all methods share, checked against the schema to make a `Request`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError, check_choice, listing, suggestion
from polars_clfeval._read.columns import (
    COUNT_COLUMN,
    Column,
    Frame,
    IntoColumn,
    IntoColumns,
    Source,
    check_key,
    check_number_dtype,
    is_several,
    is_text,
)
from polars_clfeval._read.labels import (
    LabelSetColumn,
    as_labels,
    check_label_dtype,
    check_pred_dtype,
    is_positive,
    listed_labels,
    parse_labels,
    whole_number,
)
from polars_clfeval._read.layouts import names_classes, parse_scores
from polars_clfeval._read.rows import Model, Request, RowRequest
from polars_clfeval._read.thresholds import parse_threshold

Label: TypeAlias = bool | int | float | str
IntoScores: TypeAlias = IntoColumns | Mapping[Any, IntoColumn]
IntoTruth: TypeAlias = IntoColumn | Mapping[Any, IntoColumn]
IntoPreds: TypeAlias = IntoScores
Abstain: TypeAlias = Label | Iterable[Label | None] | None
Labels: TypeAlias = Iterable[Label]
ScoreOf: TypeAlias = Literal["positive", "pred"] | None
Missing: TypeAlias = Literal["raise", "drop"]


class Shared(NamedTuple):
    """The arguments that every evaluating method takes."""

    by: IntoColumns | None = None
    positive: Label | None = None
    labels: Labels | None = None
    score_labels: Labels | None = None
    weight: IntoColumn | None = None
    count: IntoColumn | None = None  # type: ignore[assignment]
    missing: Missing = "raise"
    score_of: ScoreOf = None
    abstain: Abstain = None
    average_over: Labels | None = None


def parse_rows(source: Source, shared: Shared, cluster: Any = None) -> RowRequest:
    def amounts(given: Any, argument: str) -> Column | None:
        column = source.optional(given, argument)
        return column and check_number_dtype(column, source.frame)

    check_choice("missing", shared.missing, ("raise", "drop"))
    count = shared.count
    if count is None and COUNT_COLUMN in source.schema:
        count = COUNT_COLUMN
        if isinstance(cluster, str) and cluster not in source.schema:
            raise DataError(
                f"`cluster`: this tally did not keep {cluster!r}. Tally the rows again with that "
                "column in `by`, or evaluate the rows themselves."
            )
    if isinstance(count, str) and count == COUNT_COLUMN:
        check_counted_once(shared.weight)
    return RowRequest(
        source=source,
        by=source.keys(shared.by, "by"),
        weight=amounts(shared.weight, "weight"),
        count=amounts(count, "count"),
        cluster=None if cluster is None else check_key(source.one(cluster, "cluster")),
        drops_missing=shared.missing == "drop",
    )


def parse(
    frame: Frame | Source,
    shared: Shared,
    truth: Any,
    pred: Any = None,
    score: Any = None,
    threshold: Any = None,
    cluster: Any = None,
    proxy: Any = None,
    may_lack_truth: bool = False,
) -> Request:
    source = frame if isinstance(frame, Source) else Source(frame)
    rows = parse_rows(source, shared, cluster)
    score_labels, listed = (
        list(each) if isinstance(each, Iterator) else each  # They are read more than once.
        for each in (shared.score_labels, shared.labels)
    )
    shared = shared._replace(score_labels=score_labels, labels=listed)
    has_truth = not (may_lack_truth and proxy is None and _lacks_truth(source, truth, pred, score))
    if not has_truth:
        truth = absent_truth(source, shared, pred, score)
    truth = check_label_dtype(*parse_labels(truth, source, "truth", score_labels))
    if pred is None and score is None:
        pred, score = _default_columns(source, has_threshold=threshold is not None)
    if threshold is not None and (pred is not None or score is None):
        raise DataError(
            "`threshold` turns `score` into predictions, so pass `score` and no `pred`."
        )
    abstain = _parse_abstain(shared.abstain, has_pred=pred is not None)
    models = _parse_models(pred, score, score_labels, source, truth, abstain)
    positive, labels = _parse_classes(shared, truth, models)
    check_choice("score_of", shared.score_of, ("positive", "pred", None))

    def as_meant(models: list[Model]) -> list[Model]:
        if shared.score_of != "pred":
            return models
        return [_scored_by_confidence(model, truth, positive) for model in models]

    def more_models() -> list[Model]:
        return as_meant(_parse_models(pred, score, score_labels, source, truth, abstain))

    models = as_meant(models)
    # With `score_labels`, a list of plain columns is one model's classes.
    are_classes = score_labels is not None and all(
        m.scores and m.scores.name == "score" and m.scores.labels and not m.scores.is_packed
        for m in models
    )
    return Request(
        **vars(rows),
        truth=truth,
        models=models,
        names_models=is_several(pred) or (is_several(score) and not are_classes),
        threshold=None if threshold is None else parse_threshold(threshold, source, rows.by),
        was_given_threshold=threshold is not None,
        positive=positive,
        labels=labels,
        score_of=shared.score_of,
        abstain=abstain,
        average_over=_parse_average_over(shared.average_over, truth),
        more_models=more_models,
        proxy=_parse_proxy(proxy, rows, truth),
        has_truth=has_truth,
    )


def _parse_proxy(given: Any, rows: RowRequest, truth: Column) -> list[Column]:
    columns = rows.source.keys(given, "proxy")
    if given is not None and not columns:
        raise DataError("`proxy` is empty. Name a column that is known for every row.")
    if columns and rows.cluster:
        raise DataError(
            "`proxy` takes the rows for independent, so it does not combine with `cluster`. Keep "
            "one row of each cluster, or pass the labelled rows alone with `weight` and `cluster`."
        )
    if columns and isinstance(truth, LabelSetColumn):
        raise DataError(
            "`proxy` takes one class a row. For several labels, unpivot to a row per case and "
            "label, and pass the label in `by`."
        )
    return columns


def _lacks_truth(source: Source, truth: Any, pred: Any, score: Any) -> bool:
    is_default = isinstance(truth, str) and truth == "y_true"
    is_absent = truth is None or (is_default and truth not in source.schema)
    return is_absent and not (pred is None and score is None)


def absent_truth(source: Source, shared: Shared, pred: Any, score: Any) -> pl.Expr:
    """Nulls in its place. They take the name and dtype of `pred`, which alone has the classes."""
    source = Source(source.frame)  # These columns are only looked at, so they take no role.
    for column in map(check_label_dtype, source.many(pred, "pred")):
        holds_refusals = is_text(column.dtype) and shared.abstain is not None
        return pl.lit(None, pl.String if holds_refusals else column.dtype).alias(column.name)
    return pl.lit(None, label_dtype_of_scores(source, shared, score)).alias("y_true")


def label_dtype_of_scores(source: Source, shared: Shared, score: Any) -> pl.DataType:
    """Where no column has labels: the dtype of those that the arguments name."""
    keys = score.keys() if isinstance(score, Mapping) else None
    for named in (shared.labels, shared.score_labels, keys, [shared.positive]):
        if named is not None and (dtype := pl.Series(list(named), strict=False).dtype) != pl.Null:
            return dtype
    has_names = (names_classes(column.dtype) for column in source.many(score, "score"))
    return pl.String() if any(has_names) else pl.Int64()


def pred_for(shared: Shared, pred: Any) -> Any:
    """The `pred` of a method that has no use for predictions."""
    if pred is not None and shared.score_of != "pred" and shared.abstain is None:
        raise DataError("Here `pred` serves only score_of='pred' and `abstain`. Leave it out.")
    return pred


def check_counted_once(weight: Any) -> None:
    """Refuse a weight that grows with a tally's count. One divided by it is a row's mean weight."""
    expr = pl.col(weight) if isinstance(weight, str) else weight
    if not isinstance(expr, pl.Expr) or COUNT_COLUMN not in (names := expr.meta.root_names()):
        return
    trial = pl.DataFrame(dict.fromkeys(names, (1, 1)) | {COUNT_COLUMN: (1, 2)})
    with suppress(pl.exceptions.PolarsError):  # It may read columns that hold no numbers.
        if trial.select(expr.last() <= expr.first()).item():
            return
    raise DataError(f"{COUNT_COLUMN!r} is already read as `count`. Leave it out of `weight`.")


def _scored_by_confidence(model: Model, truth: Column, positive: Any) -> Model:
    """Of two classes, the confidence in the predicted one gives the positive one's probability."""
    if isinstance(truth, LabelSetColumn):
        raise DataError("Rows of several labels have no one predicted class for score_of='pred'.")
    if not (model.pred and model.scores and model.scores.is_single):
        raise DataError("score_of='pred' needs `pred`, and in `score` one number per row.")
    [given], [width] = model.scores.columns, model.scores.widths
    confidence, is_predicted = given.value.cast(width), is_positive(model.pred, truth, positive)
    value = pl.when(is_predicted).then(confidence).otherwise(1 - confidence)
    column = replace(given, dtype=width, value=value)
    return replace(model, scores=replace(model.scores, columns=[column], given=given))


def _default_columns(source: Source, has_threshold: bool) -> tuple[str | None, str | None]:
    pred = "y_pred" if "y_pred" in source.schema and not has_threshold else None
    score = "y_score" if "y_score" in source.schema else None
    if pred is None and score is None:
        raise DataError(
            "Name the predictions with `pred=` (labels) or `score=` (numbers); the defaults "
            f"'y_pred' and 'y_score' are not among the columns {listing(source.schema)}."
        )
    return pred, score


def _parse_models(
    pred: Any,
    score: Any,
    score_labels: Any,
    source: Source,
    truth: Column,
    abstain: list[Any] | None,
) -> list[Model]:
    preds = parse_labels(pred, source, "pred", score_labels, truth)
    for column in preds:
        check_pred_dtype(column, truth, may_abstain=abstain is not None)
        if isinstance(column, LabelSetColumn) != isinstance(truth, LabelSetColumn):
            one, several = (
                (truth, column) if isinstance(column, LabelSetColumn) else (column, truth)
            )
            raise DataError(
                f"{several} gives a row several labels, and {one.name!r} gives it one. "
                f"Make Lists of it with pl.concat_list({one.name!r})."
            )
    scores = [] if score is None else parse_scores(score, score_labels, source, truth)
    if (pred is not None and not preds) or (score is not None and not scores):
        raise DataError("The list of models is empty. Name at least one column.")
    if preds and scores and len(preds) != len(scores):
        raise DataError(
            f"`pred` and `score` pair by position, but have {len(preds)} and {len(scores)} models."
        )
    models = [Model((p or s).name, p, s) for p, s in zip_longest(preds, scores)]
    if is_several(pred) or is_several(score):
        for name, times in Counter(model.name for model in models).items():
            if times > 1 or (name in ("literal", "") and name not in source.schema):
                problem = f"two are named {name!r}" if times > 1 else "an expression has none"
                raise DataError(f"Each model needs its own name, but {problem}. Use .alias().")
    return models if abstain is None else [_abstaining(model, abstain) for model in models]


def _parse_average_over(given: Any, truth: Column) -> list[Any] | None:
    if given is None:
        return None
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return listed_labels(list(given), truth, "average_over")


def _parse_classes(
    shared: Shared, truth: Column, models: list[Model]
) -> tuple[Any, list[Any] | None]:
    positive, labels = shared.positive, None
    if shared.labels is not None:
        labels = listed_labels(shared.labels, truth, "labels")
    elif isinstance(truth.dtype, pl.Enum):
        labels = truth.dtype.categories.to_list()
    if positive is not None:
        [positive] = as_labels([positive], truth, "`positive` is")
    if labels is not None:
        named = [] if positive is None else [("positive", positive)]
        named += [("score", label) for m in models if m.scores for label in m.scores.labels or []]
        known = set(labels)
        for argument, label in named:
            if label not in known:
                raise DataError(
                    f"`{argument}` names {label!r}, which is not in `labels`. "
                    + suggestion(label, labels)
                )
    return positive, labels


def _parse_abstain(given: Any, has_pred: bool) -> list[Any] | None:
    if given is None:
        return None
    if not has_pred:
        raise DataError(
            "`abstain` lists the values of `pred` that are no answer, so it needs `pred`. To see "
            "what a model would gain by declining where it is unsure, use `coverage_curve`."
        )
    values = []
    for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | int | float | None):
            raise DataError(f"`abstain` lists labels or None, as ['refused', None]; got {value!r}.")
        values.append(None if value != value else value)
    return values


def _abstaining(model: Model, abstain: list[Any]) -> Model:
    """The model with its answers marked. Elsewhere its columns may hold anything."""
    if model.pred is None:
        return model
    answered = ~_is_among(model.pred, abstain)
    scores = model.scores and replace(
        model.scores, columns=[replace(c, needed_where=answered) for c in model.scores.columns]
    )
    pred = replace(model.pred, needed_where=answered)
    return replace(model, pred=pred, scores=scores, answered=answered)


def _is_among(pred: Column, abstain: list[Any]) -> pl.Expr:
    named, takes_null = [value for value in abstain if value is not None], None in abstain
    if isinstance(pred, LabelSetColumn):
        if named:
            raise DataError(
                f"{pred} holds several labels, so only a null abstains: abstain=[None]."
            )
        is_null = pred.value.is_null()
        if pred.indicated:  # Packed indicators are null one by one.
            is_null |= pred.value.arr.to_list().list.drop_nulls().list.len() == 0
        return is_null & takes_null
    if is_text(pred.dtype):
        values, among = pred.value.cast(pl.String), pl.Series(map(str, named), dtype=pl.String)
    else:
        numbers = [whole_number(value) if isinstance(value, str) else value for value in named]
        values = pred.value.cast(pl.Float64).fill_nan(None)
        among = pl.Series([float(n) for n in numbers if n is not None], dtype=pl.Float64)
    return values.is_in(among.implode()).fill_null(takes_null)
