"""The normal form: the caller's rows under fixed names and dtypes, with their checks declared."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from polars_clfeval._errors import DataError, warn
from polars_clfeval._read.checks import Check, probability_checks, value_checks
from polars_clfeval._read.columns import COUNT, IS_COMPLETE, WEIGHT, Column, Frame
from polars_clfeval._read.labels import as_label, is_positive, two_class_coding
from polars_clfeval._read.predictions import predicted_by_scores
from polars_clfeval._read.scores import NOT_OFFERED, Scores
from polars_clfeval._read.thresholds import Threshold, ThresholdTable
from polars_clfeval._schemas import AFTER_N, AMOUNTS, DTYPES, METRICS, Fields, ResultColumns
from polars_clfeval._threads import STREAMED_ROWS, large_engine

if TYPE_CHECKING:
    from polars_clfeval._read.classes import Classes


# On a small frame, the other optimisations take longer than the work that they save.
LEAN = pl.QueryOptFlags.none(projection_pushdown=True, comm_subexpr_elim=True)


@dataclass(frozen=True)
class Model:
    """One model's columns. All labels have the truth's dtype."""

    name: str
    pred: Column | None = None
    scores: Scores | None = None
    # Whether a row got an answer, if any may not have. Elsewhere `pred` is null.
    answered: Column | None = None
    # The confidence in `pred`, where that is what the caller gave as the score.
    confidence: Column | None = None
    # `pred`, kept where a method drops it, to refuse a score that does not go with it.
    unused_pred: Column | None = None
    # For a result that returns the caller's rows: this model's, each as a Struct.
    row: Column | None = None

    # What the scores predict, where `with_predictions` has added that. The highest one's label:
    highest: Column | None = None
    # Whether the positive class's score reaches its threshold:
    is_selected: Column | None = None
    # Whether each class's does, laid out as the scores are:
    reached: Sequence[Column] = ()
    # Where a row may hold only its best scores: whether even the lowest reaches the threshold.
    reaches_all: Column | None = None
    # The thresholds that gave those, as expressions over the frame.
    threshold_of_positive: pl.Expr | None = None
    thresholds: Sequence[pl.Expr] = ()
    # What the steps since reading have demanded of the values.
    checks: Sequence[Check] = ()

    @property
    def predicted_label(self) -> Column | None:
        return self.pred or self.highest

    @property
    def inputs(self) -> list[Column]:
        """The columns in which a missing value makes a row unusable."""
        scores = self.scores.columns if self.scores else [self.confidence]
        return [column for column in (self.pred, *scores) if column]

    @property
    def cell_keys(self) -> list[Column]:
        """The columns of few values, in which the rows of a cell agree."""
        given = self.predicted_label, self.answered, self.scores.shape if self.scores else None
        return list(filter(None, [*given, self.is_selected, self.reaches_all, *self.reached]))

    @property
    def columns(self) -> list[Column]:
        others = filter(None, [self.confidence, self.unused_pred, self.row])
        return [*self.inputs, *self.cell_keys, *others, *(self.scores.named if self.scores else [])]

    def if_answered(self, is_fault: pl.Expr) -> pl.Expr:
        """A row without an answer may hold anything."""
        return is_fault & self.answered.value if self.answered else is_fault


class LongKeys(NamedTuple):
    """What tells rows apart where a case has one for each model or run."""

    models: list[Column]
    ids: list[Column]
    runs: list[Column]


@dataclass(frozen=True, kw_only=True)
class Rows:
    """`frame` has a row per case. It holds each column here under its `role`, a fixed name."""

    frame: pl.LazyFrame
    # How many rows the frame has, or None if the caller's is lazy.
    n_rows: int | None
    by: list[Column]
    truth: Column
    models: list[Model]
    # Whether results have the key `model`.
    names_models: bool = False
    weight: Column | None = None
    count: Column | None = None
    drops_missing: bool = False

    # What the arguments say of the classes, and labels that they name besides.
    positive: Any = None
    labels: list[Any] | None = None
    named_labels: Sequence[Any] = ()
    # `score_labels`, if the caller wrote them out. A model's own array is in the alphabet's order.
    written_order: list[Any] | None = None
    refusals: list[Any] | None = None
    threshold: Threshold | None = None
    # Whether the caller has true labels, and whether every row needs one.
    has_truth: bool = True
    needs_truth: bool = True
    # Whether the scores are used as numbers and not only to predict, and whether as probabilities.
    uses_scores: bool = True
    uses_probabilities: bool = False

    # The sampling design, which only the statistics read. `run` and `case` are numbers, and
    # `is_paired` is null where some model had no row for the case.
    cluster: Column | None = None
    run: Column | None = None
    case: Column | None = None
    is_paired: Column | None = None
    # Where only some rows have a true label: what is known of all, and any further keys by which
    # the labelled ones may have been chosen.
    proxy: Sequence[Column] = ()
    sampled_by: Sequence[Column] = ()
    # Until the rows have been widened.
    long_keys: LongKeys | None = None

    # What the steps since reading have demanded of all rows, dropped or not, and of the classes.
    row_checks: Sequence[Check] = ()
    class_checks: Sequence[Callable[["Classes"], None]] = ()
    # For messages: the names in the caller's frame, and the kinds of warning given so far.
    given_names: Sequence[str] = ()
    warned: set[str] = field(default_factory=set)

    # What the rows hold

    @property
    def segment_keys(self) -> list[str]:
        return [key.role for key in self.by]

    @property
    def keys(self) -> list[str]:
        """The columns that lead a result, as a plan names them."""
        return [*self.segment_keys, "model"] if self.names_models else self.segment_keys

    @property
    def scores(self) -> list[Scores]:
        return [model.scores for model in self.models if model.scores]

    @property
    def label_columns(self) -> list[Column]:
        return [self.truth, *(model.pred for model in self.models if model.pred)]

    @property
    def has_pred(self) -> bool:
        return any(model.pred for model in self.models)

    @property
    def is_multilabel(self) -> bool:
        return self.truth.is_label_set

    @property
    def may_be_one_hot(self) -> bool:
        """Whether only the values tell if indicators stand for one class a row."""
        if self.threshold is not None or not self.scores:
            return False
        has_indicators = all(len(column.indicated or []) > 1 for column in self.label_columns)
        return has_indicators and not any(scores.is_single for scores in self.scores)

    @property
    def predicts_highest(self) -> bool:
        """Whether class scores predict their highest class, and not each by a threshold."""
        return self.threshold is None and not self.is_multilabel

    @property
    def may_predict_several(self) -> bool:
        """Whether a row may be predicted as several classes, or as none."""
        return self.is_multilabel or any(model.reached for model in self.models)

    @cached_property
    def presumed_positive(self) -> Any:
        """The positive class as the arguments and dtypes tell it, or None if it takes the rows."""
        if self.positive is not None or self.is_multilabel:
            return self.positive
        has_single = any(scores.is_single for scores in self.scores)
        if not (has_single or self.labels or all(scores.labels for scores in self.scores)):
            return None
        known = self.labels or [label for scores in self.scores for label in scores.labels or []]
        if coding := two_class_coding(sorted(set(known)), self.truth.dtype):
            return coding[1]
        return as_label(1, self.truth.dtype) if has_single else None

    def scores_in_use(self, scores: Scores, lacking: float | None = NOT_OFFERED) -> Scores:
        """The scores that a curve or a threshold needs: with a positive class, its own alone."""
        is_whole = scores.is_single or self.presumed_positive is None
        return scores if is_whole else scores.only(self.presumed_positive, lacking)

    def is_positive(self, labels: Column) -> pl.Expr:
        return labels.any(lambda label: is_positive(label, labels.dtype, self.positive))

    # Which rows count, and how much

    @property
    def required(self) -> list[Column]:
        """The columns besides the models' in which a missing value makes a row unusable."""
        design = self.weight, self.count, self.cluster, self.run, self.case, self.is_paired
        return [*self.proxy, *filter(None, design)]

    @cached_property
    def gaps(self) -> list[tuple[Column, pl.Expr]]:
        """Each column that needs a value, with the rows that lack it."""
        found = [(self.truth, self.truth.is_missing)] if self.needs_truth else []
        found += [(c, m.if_answered(c.is_missing)) for m in self.models for c in m.inputs]
        return found + [(column, column.is_missing) for column in self.required]

    @property
    def is_complete(self) -> pl.Expr:
        return ~pl.any_horizontal([is_gap for _, is_gap in self.gaps] or False)

    def is_used(self, model: Model | None = None) -> pl.Expr | None:
        """Which rows of `plan`, or which cells, count for a model or for any. None for all."""
        conditions = [pl.col(IS_COMPLETE)] if self.drops_missing else []
        conditions += [model.answered.value] if model and model.answered else []
        return pl.all_horizontal(conditions) if conditions else None

    @property
    def amounts(self) -> dict[str, pl.Expr]:
        """Each row's COUNT and WEIGHT, where they are not 1. A missing count is 1."""
        found = {}
        if self.count:
            found[COUNT] = found[WEIGHT] = self.count.value.fill_nan(1).fill_null(1)
        if self.weight:
            found[WEIGHT] = self.weight.value * found[COUNT] if self.count else self.weight.value
        return found

    @cached_property
    def checks(self) -> list[Check]:
        return value_checks(self)

    # The frame

    @property
    def cell_keys(self) -> list[Column]:
        """The columns in which the rows of a cell agree."""
        design = [*filter(None, [self.cluster]), *self.proxy, *self.sampled_by]
        table = self.threshold if isinstance(self.threshold, ThresholdTable) else None
        of_models = [column for model in self.models for column in model.cell_keys]
        return [*self.by, *design, *(table.keys if table else []), self.truth, *of_models]

    @property
    def columns(self) -> list[Column]:
        threshold = [self.threshold] if isinstance(self.threshold, Column) else []
        of_models = [column for model in self.models for column in model.columns]
        return [*self.cell_keys, *self.required, *threshold, *of_models]

    def plan(self, also: Sequence[Column] = (), **more: pl.Expr) -> pl.LazyFrame:
        """The columns in use, with the `amounts`, and IS_COMPLETE if any rows are dropped."""
        roles = dict.fromkeys(role for column in (*self.columns, *also) for role in column.roles)
        is_complete = {IS_COMPLETE: self.is_complete} if self.drops_missing else {}
        return self.frame.select(*roles, **self.amounts, **is_complete, **more)

    def selected(self, also: Sequence[Column] = ()) -> Frame:
        """`plan`, collected if the caller's frame is eager. In memory, columns are not copied."""
        return self.collected(self.plan(also), may_stream=False)

    def with_frame(self, frame: Frame) -> "Rows":
        """With another frame of the same columns."""
        n_rows = len(frame) if isinstance(frame, pl.DataFrame) else None
        return replace(self, frame=frame.lazy(), n_rows=n_rows)

    def drawn_once(self) -> "Rows":
        """For a plan of several branches, each of which would draw a random source anew."""
        frame = self.collected(self.frame, may_stream=False)
        return self.with_frame(frame if isinstance(frame, pl.DataFrame) else frame.cache())

    @property
    def is_lazy(self) -> bool:
        return self.n_rows is None

    @property
    def is_large(self) -> bool:
        """Whether the frame is in memory, and long enough to be worth streaming."""
        return self.n_rows is not None and self.n_rows >= STREAMED_ROWS

    def collected(self, plan: pl.LazyFrame, may_stream: bool = True) -> Frame:
        """Eager gives eager, and lazy gives lazy."""
        if self.is_lazy:
            return plan
        streams = may_stream and self.is_large
        try:
            engine = large_engine() if streams else "in-memory"
            return plan.collect(
                engine=engine, optimizations=pl.QueryOptFlags() if self.is_large else LEAN
            )
        except pl.exceptions.ShapeError as error:
            raise DataError(f"Each expression must give one value per row: {error}") from None

    # Steps that say what a method uses, and so what is checked

    def for_counts(self) -> "Rows":
        return self.without_scores().with_predictions()

    def for_curves(self, needed_by: str) -> "Rows":
        return self.without_predictions().requiring_scores(needed_by)

    def with_predictions(self) -> "Rows":
        """The caller's, or else those of the scores."""
        return self if self.has_pred else predicted_by_scores(self)

    def without_predictions(self) -> "Rows":
        """Drop the threshold, and `pred` unless the scores were made of it."""
        models = [replace(m, pred=None) if m.pred and not m.confidence else m for m in self.models]
        return replace(self, models=models, threshold=None)

    def without_scores(self) -> "Rows":
        """Drop the scores of the models that have a `pred`. The others need theirs to predict."""
        unused: dict[str, Any] = dict.fromkeys(["scores", "confidence", "unused_pred"])
        models = [replace(m, **unused) if m.pred else m for m in self.models]
        return replace(self, models=models, uses_scores=False)

    def without_models(self) -> "Rows":
        """For what needs no label, so that a missing one drops no row."""
        unused: dict[str, Any] = dict.fromkeys(["threshold", "refusals", "is_paired"])
        return replace(self, models=[], names_models=False, needs_truth=False, proxy=(), **unused)

    def with_confidence_alone(self) -> "Rows":
        """Unlike the positive class's score, a confidence serves any number of classes."""
        models = [replace(m, scores=None) if m.confidence else m for m in self.models]
        return replace(self, models=models)

    def requiring_scores(self, needed_by: str) -> "Rows":
        if not self.scores:
            raise DataError(f"{needed_by} needs scores, given in `score=`.")
        return replace(self, uses_scores=True).with_check(
            lambda found: found.check_saved(needed_by)
        )

    def as_probabilities(self, needed_by: str) -> "Rows":
        models = [
            replace(model, checks=[*probability_checks(self, model, needed_by), *model.checks])
            for model in self.models
        ]
        return replace(self, models=models, uses_probabilities=True)

    def with_check(self, check: Callable[["Classes"], None]) -> "Rows":
        return replace(self, class_checks=[*self.class_checks, check])

    def requiring_labels(self, labels: list[Any]) -> "Rows":
        """With labels that a method's own arguments name, which must be classes."""
        return replace(self, named_labels=labels).with_check(
            lambda found: found.check_listed(labels)
        )

    def split_by(self, keys: Sequence[Column]) -> "Rows":
        return replace(self, by=[*self.by, *keys]) if keys else self

    def warn_once(self, kind: str, messages: Iterable[str]) -> None:
        """Warn with the first message, unless the call has warned of this kind before."""
        if kind not in self.warned and (message := next(iter(messages), None)):
            self.warned.add(kind)
            warn(message)

    # Results

    @property
    def label_field(self) -> Fields:
        return [("label", self.truth.dtype)]

    def layout_fields(self, layout: ResultColumns, metrics: Iterable[str] = ()) -> Fields:
        """A layout's columns with their dtypes. Some arguments add columns after `n`."""
        is_there = self.run, self.proxy, self.refusals is not None, self.drops_missing
        several = {"n": ["n", *compress(AFTER_N, is_there)]}
        amount = pl.Float64() if self.weight or self.proxy else pl.Int64()
        dtypes = DTYPES | dict.fromkeys(AMOUNTS, amount)
        found: Fields = []
        for name in layout:
            if name == METRICS:
                found += [(metric, pl.Float64()) for metric in metrics]
            else:
                found += [(n, dtypes.get(n, pl.Float64())) for n in several.get(name, [name])]
        return found

    def result_schema(self, columns: Fields, by_role: bool = False) -> pl.Schema:
        """The keys, under their names or for a plan to go on from, and then `columns`."""
        keys: Fields = [(key.role if by_role else key.name, key.dtype) for key in self.by]
        keys += [("model", pl.String())] if self.names_models else []
        name, times = Counter(name for name, _ in keys + columns).most_common(1)[0]
        if times > 1:
            raise DataError(
                f"The result would have two columns named {name!r}. Rename yours with an alias, "
                f"as in pl.col({name!r}).alias({name + '_'!r})."
            )
        return pl.Schema(keys + columns)

    def result(
        self,
        plan: pl.LazyFrame,
        columns: Fields,
        values: Mapping[str, pl.Expr] = {},
        keys: Sequence[Column] = (),
    ) -> Frame:
        """A plan's last step. A column is its entry in `values`, or else the plan's of that name.

        `keys` are those of `columns` that are the caller's, and stand there under their roles.
        """
        name_of = {key.role: key.name for key in keys}
        schema = self.result_schema([(name_of.get(name, name), dtype) for name, dtype in columns])
        values = {**values, **{key.name: key.value for key in [*self.by, *keys]}}
        result = plan.select(
            (values[name] if name in values else pl.col(name)).cast(dtype).alias(name)
            for name, dtype in schema.items()
        )
        return self.collected(result)
