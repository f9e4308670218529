"""What a call asks for, with its columns resolved against the frame's schema."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._read.columns import Column, Frame, FrameT, Source
from polars_clfeval._read.labels import LabelSetColumn, as_label, is_positive, two_class_coding
from polars_clfeval._read.scores import Scores
from polars_clfeval._read.thresholds import Threshold, threshold_columns
from polars_clfeval._schemas import Fields, Layout, distinct_schema, fields, fields_of
from polars_clfeval._threads import engine_for

# What a cell adds up: its rows, their `count`, and their weight times count.
ROWS, COUNT, TOTAL_WEIGHT = "rows", "total count", "total weight"
# What a band needs as well: the sum of squared weights, and the count of the rows that have any.
SQUARED_WEIGHT, WEIGHTED_ROWS = "squared weight", "weighted rows"
IS_COMPLETE = "is complete"


@dataclass(frozen=True)
class Needs:
    """What a method needs of the models. A text says who needs it, for the message if it lacks."""

    predictions: bool = False
    # The value of every class's score; their order in each row; the predicted class's score.
    scores: str = ""
    class_ranks: str = ""
    confidence: str = ""
    # That the scores which are read lie within [0, 1], and that a row's sum to 1.
    probabilities: str = ""
    sums_to_one: bool = False
    # That the classes have an order; that they stay apart for an average of their scores.
    class_order: str = ""
    averaged_scores: str = ""
    # Sums of squared weights at each threshold.
    variance: bool = False
    # Whether every row needs its true label.
    truth: bool = True

    @property
    def reads_scores(self) -> bool:
        return bool(self.scores or self.class_ranks or self.confidence)


@dataclass(frozen=True)
class Model:
    name: str
    pred: Column | None
    scores: Scores | None
    # A `pred` that no metric needs. It is read to tell what the score is of.
    unused_pred: Column | None = None
    # Under score_of="pred", the caller's own score, where that is needed as it is.
    confidence: Column | None = None
    # Under `abstain`, whether a row got an answer.
    answered: pl.Expr | None = None
    # For a result that returns the caller's rows: this model's, each as a Struct.
    row: Column | None = None

    @property
    def columns(self) -> list[Column]:
        scores = [*self.scores.columns, *self.scores.other_columns] if self.scores else []
        return [column for column in (self.pred, *scores, self.row) if column]


@dataclass(frozen=True, kw_only=True)
class RowRequest:
    """Which rows, in which segments, and how much each counts. It needs no labels."""

    source: Source
    by: list[Column]
    weight: Column | None
    count: Column | None
    cluster: Column | None
    drops_missing: bool
    # Where the models were fitted several times: the numbers of each row's run and case.
    run: Column | None = None
    case: Column | None = None
    # Null where some model had no row for the case.
    is_paired: Column | None = None

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.source.frame, pl.LazyFrame)

    @property
    def is_weighted(self) -> bool:
        return self.weight is not None

    @property
    def key_fields(self) -> Fields:
        """The columns that lead a result."""
        return [(key.name, key.dtype) for key in self.by]

    @property
    def keys(self) -> list[str]:
        """The same within a plan."""
        return [key.role for key in self.by]

    @property
    def required(self) -> list[Column]:
        """The columns in which a missing value makes a row unusable."""
        design = self.weight, self.count, self.cluster, self.run, self.case, self.is_paired
        return [column for column in design if column]

    @property
    def columns(self) -> list[Column]:
        return [*self.by, *self.required]

    @property
    def is_complete(self) -> pl.Expr:
        return ~pl.any_horizontal([column.is_missing for column in self.required] or False)

    @property
    def is_counted(self) -> pl.Expr:
        """A row counted zero times is not there, so nothing about it matters."""
        return self.count.value.cast(pl.Float64).ne_missing(0.0) if self.count else pl.lit(True)

    def without_uncounted(self, rows: FrameT) -> FrameT:
        return rows.filter(self.is_counted) if self.count else rows

    def counted_rows(self) -> pl.LazyFrame:
        return self.without_uncounted(self.selected().lazy())

    def selected(self, also: Sequence[Column] = ()) -> Frame:
        return self.source.select([*self.columns, *also])

    def collected_if_eager(self, plan: pl.LazyFrame) -> Frame:
        if isinstance(frame := self.source.frame, pl.LazyFrame):
            return plan
        return plan.collect(engine=engine_for(len(frame)))

    @property
    def amounts(self) -> dict[str, pl.Expr]:
        """What each row adds up, where it is not 1. One that lacks its count drops as one row."""
        found = {}
        if self.count:
            found[COUNT] = self.count.value.cast(pl.Float64).fill_nan(1).fill_null(1)
        if self.weight:
            weight = self.weight.value.cast(pl.Float64)
            found[TOTAL_WEIGHT] = weight * found[COUNT] if self.count else weight
        return found

    @property
    def total_weight(self) -> pl.Expr | None:
        amounts = self.amounts
        return amounts.get(TOTAL_WEIGHT, amounts.get(COUNT))

    def size_fields(self) -> Fields:
        """`n`, and the columns that follow it."""
        return fields(pl.Int64, "n", "n_dropped") if self.drops_missing else fields(pl.Int64, "n")

    def layout_fields(self, layout: Layout, metrics: Iterable[str] = ()) -> Fields:
        """A layout's columns with their dtypes."""
        count_dtype = pl.Float64 if self.is_weighted else pl.Int64
        return fields_of(layout, self.size_fields(), count_dtype, metrics)

    def result_schema(self, columns: Fields) -> pl.Schema:
        return distinct_schema(self.key_fields + columns)


@dataclass(frozen=True, kw_only=True)
class Request(RowRequest):
    """Rows with their truth, and the models that are judged on them."""

    truth: Column
    models: list[Model]
    # Whether results have the key `model`.
    names_models: bool
    threshold: Threshold | None
    # Whether the caller passed a `threshold`, needed or not.
    was_given_threshold: bool
    positive: Any
    labels: list[Any] | None
    score_of: str | None
    abstain: list[Any] | None
    average_over: list[Any] | None
    # Parses the models once more, under further roles.
    more_models: Callable[[], list[Model]]
    # Where only some rows have a true label: what is known of all, and any further keys by which
    # the labelled ones may have been chosen.
    proxy: Sequence[Column] = ()
    sampled_by: Sequence[Column] = ()
    # Without a truth, `truth` is null in every row.
    has_truth: bool = True
    needs: Needs = Needs()

    def needing(self, needs: Needs) -> "Request":
        """Keep only the inputs that are needed, and refuse where one lacks."""
        is_single = any(scores.is_single for scores in self.scores)
        if needs.class_ranks and (is_single or not self.scores):
            raise DataError(f"{needs.class_ranks} needs class scores, given in `score=`.")
        if needs.reads_scores and not self.scores:
            who = needs.probabilities or needs.scores or needs.confidence
            what = "probabilities" if needs.probabilities else "scores"
            raise DataError(f"{who} needs {what}, given in `score=`.")
        return replace(
            self,
            models=[self._needed_part(model, needs) for model in self.models],
            threshold=self.threshold if needs.predictions else None,
            needs=needs,
        )

    def _needed_part(self, model: Model, needs: Needs) -> Model:
        if not needs.predictions and self.score_of != "pred":
            is_read = self.score_of is None or self.abstain is not None
            unused = (model.pred or model.unused_pred) if is_read else None
            return replace(model, pred=None, unused_pred=unused)
        is_given = self.score_of == "pred" and bool(needs.confidence)
        reads_scores = needs.scores or needs.class_ranks or (needs.confidence and not is_given)
        return replace(
            model,
            scores=model.scores if reads_scores or not model.pred else None,
            confidence=model.scores.given if is_given and model.scores else None,
        )

    def without_models(self) -> RowRequest:
        return RowRequest(**{name: getattr(self, name) for name in RowRequest.__annotations__})

    @property
    def is_weighted(self) -> bool:
        return super().is_weighted or bool(self.proxy)

    @property
    def suits_cells(self) -> bool:
        """Whether rows that agree on their labels and proxies can be merged, and few remain."""
        return not (self.needs.reads_scores or any(c.dtype.is_float() for c in self.proxy))

    # Columns

    @property
    def key_fields(self) -> Fields:
        return super().key_fields + (fields(pl.String, "model") if self.names_models else [])

    @property
    def keys(self) -> list[str]:
        return [*super().keys, "model"] if self.names_models else super().keys

    @property
    def label_field(self) -> Fields:
        return [("label", self.truth.dtype)]

    def size_fields(self) -> Fields:
        n, *dropped = super().size_fields()
        runs = fields(pl.Int64, "runs") if self.run else []
        labelled = fields(pl.Int64, "n_labelled") if self.proxy else []
        coverage = [] if self.abstain is None else fields(pl.Float64, "coverage")
        return [n, *runs, *labelled, *coverage, *dropped]

    @property
    def scores(self) -> list[Scores]:
        return [model.scores for model in self.models if model.scores is not None]

    @property
    def label_columns(self) -> list[Column]:
        return [self.truth, *(model.pred for model in self.models if model.pred)]

    @property
    def required(self) -> list[Column]:
        labels = self.label_columns if self.needs.truth else self.label_columns[1:]
        scores = [column for scores in self.scores for column in scores.columns]
        scores += [m.confidence for m in self.models if m.confidence and not m.scores]
        return [*labels, *scores, *self.proxy, *super().required]

    @property
    def columns(self) -> list[Column]:
        others = [model.unused_pred for model in self.models if model.unused_pred]
        others += [column for scores in self.scores for column in scores.other_columns]
        others += self.sampled_by
        return [*self.by, self.truth, *self.required, *threshold_columns(self.threshold), *others]

    @property
    def amounts(self) -> dict[str, pl.Expr]:
        found = super().amounts
        if self.needs.variance and self.weight:
            weight = self.weight.value.cast(pl.Float64)
            found[SQUARED_WEIGHT] = weight * found[TOTAL_WEIGHT]
            found[WEIGHTED_ROWS] = (weight > 0).cast(pl.Float64) * found.get(COUNT, 1.0)
        return found

    @property
    def widths(self) -> list[pl.DataType]:
        """The distinct float widths of the scores."""
        return list(dict.fromkeys(width for scores in self.scores for width in scores.widths))

    # How predictions are made

    @property
    def is_multilabel(self) -> bool:
        return isinstance(self.truth, LabelSetColumn)

    @property
    def has_pred(self) -> bool:
        return self.models[0].pred is not None

    @property
    def predicts_from_scores(self) -> bool:
        return self.needs.predictions and not self.has_pred

    @property
    def predicts_highest(self) -> bool:
        """Whether class scores predict their highest class, and not each by a threshold."""
        return self.threshold is None and not self.is_multilabel

    @property
    def may_predict_several(self) -> bool:
        """Whether the arguments leave it open that a row is predicted several classes, or none."""
        return self.is_multilabel or (not self.predicts_highest and self.presumed_positive is None)

    @cached_property
    def presumed_positive(self) -> Any:
        """The class that scores must be for if the checks pass, where no row is needed to tell."""
        if self.positive is not None or self.is_multilabel:
            return self.positive
        has_single = any(scores.is_single for scores in self.scores)
        if not (has_single or self.labels or all(scores.labels for scores in self.scores)):
            return None
        known = self.labels or [label for scores in self.scores for label in scores.labels or []]
        if coding := two_class_coding(sorted(set(known)), self.truth.dtype):
            return coding[1]
        return as_label(1, self.truth.dtype) if has_single else None

    def scores_in_use(self, scores: Scores, every_class: bool = False) -> Scores:
        """The scores that a curve or a threshold needs: with a positive class, its own alone."""
        is_narrowed = self.presumed_positive is not None and not every_class
        return scores.only(self.presumed_positive) if is_narrowed else scores

    def clipped(self, score: pl.Expr) -> pl.Expr:
        """Within [0, 1], where it is needed as a probability."""
        return score.clip(0, 1) if self.needs.probabilities else score

    def is_positive(self, labels: Column) -> pl.Expr:
        return labels.any(lambda label: is_positive(label, self.truth, self.positive))

    def positions(self, labels: Column, scores: Scores) -> pl.Expr:
        return scores.positions(labels, self.truth, self.positive)

    def label_position(self, label: Any, scores: Scores) -> pl.Expr:
        """Where one class's score stands in each row."""
        value, dtype = pl.lit(label), pl.Series([label]).dtype
        return self.positions(Column("", "label", dtype, value, "", value), scores)
