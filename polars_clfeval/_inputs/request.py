"""The arguments that all methods share, checked against the schema."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from polars_clfeval._errors import DataError, check_choice, listing, suggestion
from polars_clfeval._inputs.columns import (
    COUNT_COLUMN,
    Column,
    Frame,
    IntoColumn,
    IntoColumns,
    Source,
    check_key,
    is_several,
)
from polars_clfeval._inputs.labels import (
    as_label,
    as_labels,
    check_label_dtype,
    check_pred_dtype,
    is_positive,
    listed_labels,
    two_class_coding,
)
from polars_clfeval._inputs.numbers import check_number_dtype
from polars_clfeval._inputs.scores import Scores, parse_scores
from polars_clfeval._inputs.thresholds import Threshold, parse_threshold, threshold_columns

Label: TypeAlias = bool | int | float | str
IntoScores: TypeAlias = IntoColumns | Mapping[Any, IntoColumn]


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


@dataclass(frozen=True)
class Model:
    name: str
    pred: Column | None
    scores: Scores | None
    # A `pred` that no metric needs. It is read to tell what the score is of.
    unused_pred: Column | None = None


@dataclass(frozen=True)
class Request:
    source: Source
    by: list[Column]
    truth: Column
    models: list[Model]
    # Whether results have the key `model`.
    names_models: bool
    threshold: Threshold | None
    positive: Any
    labels: list[Any] | None
    weight: Column | None
    count: Column | None
    cluster: Column | None
    drops_missing: bool
    score_of: ScoreOf
    # What `using` found that the call needs.
    predicts: bool = False
    ranks: bool = False
    # These three name who needs probabilities, ordered classes, or scores averaged over classes.
    probabilities_for: str | None = None
    order_for: str | None = None
    averages_scores: str | None = None
    needs_sums_of_one: bool = False

    @property
    def has_pred(self) -> bool:
        return self.models[0].pred is not None

    @property
    def scores(self) -> list[Scores]:
        return [model.scores for model in self.models if model.scores is not None]

    @property
    def label_columns(self) -> list[Column]:
        return [self.truth, *(model.pred for model in self.models if model.pred)]

    @property
    def widths(self) -> list[pl.DataType]:
        """The distinct float widths of the scores."""
        return list(dict.fromkeys(width for scores in self.scores for width in scores.widths))

    @property
    def keys(self) -> list[str]:
        """The columns of a plan that tell segments and models apart."""
        return [key.slot for key in self.by] + ["model"] * self.names_models

    @property
    def calls_scores(self) -> bool:
        """Whether predictions are needed and have to be made from the scores."""
        return self.predicts and not self.has_pred

    @cached_property
    def presumed_positive(self) -> Any:
        """The class that scores must be for if the checks pass, where no row is needed to tell."""
        if self.positive is not None:
            return self.positive
        has_single = any(scores.is_single for scores in self.scores)
        if not (has_single or self.labels or all(scores.labels for scores in self.scores)):
            return None
        known = self.labels or [label for scores in self.scores for label in scores.labels or []]
        if coding := two_class_coding(sorted(set(known)), self.truth.dtype):
            return coding[1]
        return as_label(1, self.truth.dtype) if has_single else None

    def in_use(self, scores: Scores, every_class: bool = False) -> Scores:
        """The scores that a curve or a threshold needs: with a positive class, its own alone."""
        is_narrowed = self.presumed_positive is not None and not every_class
        return scores.only(self.presumed_positive) if is_narrowed else scores

    @property
    def count_dtype(self) -> pl.DataType:
        return pl.Int64() if self.weight is None else pl.Float64()

    @property
    def has_plain_counts(self) -> bool:
        """Whether counts tell the uncertainty too. Merged rows lose their separate weights."""
        return not self.ranks and self.weight is None

    @property
    def required(self) -> list[Column]:
        """The columns in which a missing value makes a row unusable."""
        preds = [model.pred for model in self.models]
        scores = [column for scores in self.scores for column in scores.columns]
        columns = [self.truth, *preds, *scores, self.weight, self.count, self.cluster]
        return [column for column in columns if column is not None]

    @property
    def columns(self) -> list[Column]:
        others = [model.unused_pred for model in self.models] + [s.names for s in self.scores]
        columns = [*self.by, *self.required, *threshold_columns(self.threshold), *others]
        return list({column.slot: column for column in columns if column}.values())

    def is_positive(self, labels: Column) -> pl.Expr:
        return is_positive(labels, self.truth, self.positive)

    def using(self, needs: Mapping[str, Collection[str]]) -> "Request":
        """Keep only the inputs that are needed; `needs` names who needs each kind."""
        for kind in needs.keys() - {"predictions"}:
            if not self.scores or (
                kind == "class scores" and any(s.is_single for s in self.scores)
            ):
                raise DataError(f"{listing(needs[kind])} needs {kind}, given in `score=`.")
        predicts, ranks = "predictions" in needs, bool(needs.keys() - {"predictions"})
        keeps_pred = predicts or self.score_of == "pred"
        models = [
            Model(m.name, m.pred, m.scores if ranks or not m.pred else None)
            if keeps_pred
            else Model(m.name, None, m.scores, m.pred if self.score_of is None else None)
            for m in self.models
        ]
        return replace(
            self,
            models=models,
            threshold=self.threshold if predicts else None,
            predicts=predicts,
            ranks=ranks,
            probabilities_for=listing(needs.get("probabilities", [])) or None,
        )


def parse(
    frame: Frame | Source,
    shared: Shared,
    truth: Any,
    pred: Any = None,
    score: Any = None,
    threshold: Any = None,
    cluster: Any = None,
) -> Request:
    check_choice("missing", shared.missing, ("raise", "drop"))
    source = frame if isinstance(frame, Source) else Source(frame)
    by = source.keys(shared.by, "by")
    truth = check_label_dtype(source.one(truth, "truth"))
    if pred is None and score is None:
        pred, score = _default_columns(source, has_threshold=threshold is not None)
    if threshold is not None and (pred is not None or score is None):
        raise DataError(
            "`threshold` turns `score` into predictions, so pass `score` and no `pred`."
        )
    models = _parse_models(pred, score, shared.score_labels, source, truth)
    positive, labels = _parse_classes(shared, truth, models)
    check_choice("score_of", shared.score_of, ("positive", "pred", None))
    if shared.score_of == "pred":
        models = [_of_confidence(model, truth, positive) for model in models]
    is_one_of_columns = len(models) == 1 and models[0].scores and len(models[0].scores.columns) > 1
    names_models = is_several(pred) or (
        is_several(score) and not (is_one_of_columns and shared.score_labels is not None)
    )

    def amounts(given: Any, argument: str) -> Column | None:
        return (
            None if given is None else check_number_dtype(source.one(given, argument), source.frame)
        )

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
    return Request(
        source,
        by,
        truth,
        models,
        names_models=names_models,
        threshold=None if threshold is None else parse_threshold(threshold, source, by),
        positive=positive,
        labels=labels,
        weight=amounts(shared.weight, "weight"),
        count=amounts(count, "count"),
        cluster=None if cluster is None else check_key(source.one(cluster, "cluster")),
        drops_missing=shared.missing == "drop",
        score_of=shared.score_of,
    )


def pred_for(shared: Shared, pred: Any) -> Any:
    """The `pred` of a method that has no use for predictions."""
    if pred is not None and shared.score_of != "pred":
        raise DataError("Here `pred` serves only score_of='pred'. Pass both, or neither.")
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


def _of_confidence(model: Model, truth: Column, positive: Any) -> Model:
    """Of two classes, the confidence in the predicted one gives the positive one's probability."""
    if not (model.pred and model.scores and model.scores.is_single):
        raise DataError("score_of='pred' needs `pred`, and in `score` one number per row.")
    [given], [width] = model.scores.columns, model.scores.widths
    confidence, is_called = given.value.cast(width), is_positive(model.pred, truth, positive)
    value = pl.when(is_called).then(confidence).otherwise(1 - confidence)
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
    pred: Any, score: Any, score_labels: Any, source: Source, truth: Column
) -> list[Model]:
    preds = [check_pred_dtype(column, truth) for column in source.many(pred, "pred")]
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
    return models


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
        named = [("positive", positive)] * (positive is not None)
        named += [("score", label) for m in models if m.scores for label in m.scores.labels or []]
        known = set(labels)
        for argument, label in named:
            if label not in known:
                raise DataError(
                    f"`{argument}` names {label!r}, which is not in `labels`. "
                    + suggestion(label, labels)
                )
    return positive, labels
