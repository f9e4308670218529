"""From a call's arguments to `Rows`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from polars_clfeval._errors import DataError, check_choice, listing, suggestion
from polars_clfeval._read.answers import (
    Abstain,
    ScoreOf,
    abstaining,
    read_refusals,
    scored_by_confidence,
)
from polars_clfeval._read.columns import (
    COUNT_COLUMN,
    Column,
    Frame,
    IntoColumn,
    IntoColumns,
    Source,
    check_key,
    check_number_dtype,
    element_dtype,
    is_several,
    is_text,
)
from polars_clfeval._read.label_sets import read_indicators, read_label_sets
from polars_clfeval._read.labels import (
    Label,
    Labels,
    as_labels,
    as_truths_labels,
    check_label_dtype,
    check_pred_dtype,
    listed_labels,
)
from polars_clfeval._read.layouts import names_classes, read_class_columns, read_nested_scores
from polars_clfeval._read.rows import LongKeys, Model, Rows
from polars_clfeval._read.scores import Scores, as_floats
from polars_clfeval._read.thresholds import read_threshold

IntoScores: TypeAlias = IntoColumns | Mapping[Any, IntoColumn]
IntoTruth: TypeAlias = IntoColumn | Mapping[Any, IntoColumn]
IntoPreds: TypeAlias = IntoScores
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


def read(
    frame: Frame | Source,
    shared: Shared,
    truth: Any,
    pred: Any = None,
    score: Any = None,
    threshold: Any = None,
    *,
    cluster: Any = None,
    proxy: Any = None,
    model: Any = None,
    id: Any = None,
    run: Any = None,
    may_lack_truth: bool = False,
) -> Rows:
    """Given a Source, the rows also get the columns that it has noted so far."""
    source = frame if isinstance(frame, Source) else Source(frame)
    sampling = _read_sampling(source, shared, cluster)
    score_labels, listed = repeatable(shared.score_labels), repeatable(shared.labels)
    shared = shared._replace(score_labels=score_labels, labels=listed)
    has_truth = not (may_lack_truth and proxy is None and _lacks_truth(source, truth, pred, score))
    if not has_truth:
        name, dtype = _absent_truth(source, shared, pred, score)
        truth = pl.lit(None, dtype).alias(name)
    truth = _read_truth(source, shared, truth, pred, score)
    if pred is None and score is None:
        pred, score = _default_columns(source, has_threshold=threshold is not None)
    if threshold is not None and (pred is not None or score is None):
        raise DataError(
            "`threshold` turns `score` into predictions, so pass `score` and no `pred`."
        )
    refusals = None if shared.abstain is None else read_refusals(shared.abstain, pred is not None)
    models, names_models = _read_models(source, shared, truth, pred, score, refusals)
    positive, labels = _read_classes(shared, truth, models)
    check_choice("score_of", shared.score_of, ("positive", "pred", None))
    if shared.score_of == "pred":
        models = [scored_by_confidence(source, m, truth, positive) for m in models]
    elif shared.score_of is None:
        models = [replace(m, unused_pred=m.pred) if m.pred and m.scores else m for m in models]
    long = _read_long_keys(source, model, id, run)
    if threshold is not None:
        in_rows = long.models if long else []
        threshold = read_threshold(threshold, source, sampling["by"], truth, in_rows)
    proxies = [] if proxy is None else _read_proxy(source, proxy, truth, sampling["cluster"])
    return _rows(
        source,
        sampling,
        truth=truth,
        models=models,
        names_models=names_models,
        positive=positive,
        labels=labels,
        written_order=_written_order(score_labels, truth),
        refusals=refusals,
        threshold=threshold,
        has_truth=has_truth,
        needs_truth=has_truth and not proxies,
        proxy=proxies,
        long_keys=long,
    )


def read_unlabelled(source: Source, shared: Shared, cluster: Any) -> Rows:
    """For a method that needs neither a truth nor a model."""
    sampling = _read_sampling(source, shared, cluster)
    truth = source.note("y_true", "truth", pl.Boolean(), pl.lit(None, pl.Boolean))
    return _rows(source, sampling, truth=truth, models=[], has_truth=False, needs_truth=False)


def repeatable(labels: Any) -> Any:
    """For an argument that is read more than once."""
    return list(labels) if isinstance(labels, Iterator) else labels


def _rows(source: Source, sampling: dict[str, Any], **more: Any) -> Rows:
    count, frame = sampling["count"], source.plan()
    rows = Rows(
        frame=frame.filter(is_counted(count)) if count else frame,
        n_rows=len(source.frame) if isinstance(source.frame, pl.DataFrame) else None,
        given_names=source.schema.names(),
        **sampling,
        **more,
    )
    if count:
        made = (c for c in source.given if not (c.is_stored or c.argument in ("count", "own row")))
        for column in made:
            check_row_by_row(column.expr, column.argument, count.name, source.schema)
    return rows


def is_counted(count: Column) -> pl.Expr:
    """A row counted zero times is not there, so nothing about it matters."""
    return count.value.ne_missing(0.0)


# Which rows, in which segments, and how much each counts


def _read_sampling(source: Source, shared: Shared, cluster: Any) -> dict[str, Any]:
    def amounts(given: Any, argument: str) -> Column | None:
        if given is None:
            return None
        column = check_number_dtype(source.one(given, argument), source.frame)
        return source.converted(column, pl.Float64(), column.value.cast(pl.Float64))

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
    return {
        "by": source.keys(shared.by, "by"),
        "weight": amounts(shared.weight, "weight"),
        "count": amounts(count, "count"),
        "cluster": None if cluster is None else check_key(source.one(cluster, "cluster")),
        "drops_missing": shared.missing == "drop",
    }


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


def check_row_by_row(expr: pl.Expr, argument: str, count: str, schema: pl.Schema | None) -> None:
    """On counted rows, a median or a rank would take each once. One that reads the count passes."""
    if count in expr.meta.root_names() or expr.meta.is_literal(allow_aliasing=True):
        return
    if not expr.meta.is_row_separable(schema=schema):
        raise DataError(
            f"`{argument}` is {expr}, which looks at other rows and takes each once, although "
            f"{count!r} says how many it stands for. Work it out from the single rows and pass a "
            "number; if the counts do not matter to it, make it a column with `with_columns`."
        )


def _read_long_keys(source: Source, model: Any, ids: Any, runs: Any) -> LongKeys | None:
    found = LongKeys(source.keys(model, "model"), source.keys(ids, "id"), source.keys(runs, "run"))
    return found if any(found) else None


def _read_proxy(source: Source, given: Any, truth: Column, cluster: Column | None) -> list[Column]:
    if not (columns := source.keys(given, "proxy")):
        raise DataError("`proxy` is empty. Name a column that is known for every row.")
    if cluster:
        raise DataError(
            "`proxy` takes the rows for independent, so it does not combine with `cluster`. Keep "
            "one row of each cluster, or pass the labelled rows alone with `weight` and `cluster`."
        )
    if truth.is_label_set:
        raise DataError(
            "`proxy` takes one class a row. For several labels, unpivot to a row per case and "
            "label, and pass the label in `by`. Of a one-hot truth, pass .arr.arg_max()."
        )
    return columns


# The truth and the classes


def _lacks_truth(source: Source, truth: Any, pred: Any, score: Any) -> bool:
    is_default = isinstance(truth, str) and truth == "y_true"
    is_absent = truth is None or (is_default and truth not in source.schema)
    return is_absent and not (pred is None and score is None)


def _read_truth(source: Source, shared: Shared, given: Any, pred: Any, score: Any) -> Column:
    if isinstance(given, Mapping):
        columns = {label: source.one(column, "truth") for label, column in given.items()}
        return read_indicators("truth", columns, source, None)
    if isinstance(given, list | tuple):
        raise DataError("`truth` is one column. For an indicator per label, pass {label: column}.")
    truth = _without_axis_of_one(source.one(given, "truth"), source)
    if truth.dtype.is_nested():
        truth = read_label_sets(truth, source, shared.score_labels, None)
    elif truth.dtype == pl.Null:
        dtype = _absent_truth(source, shared, pred, score)[1]
        truth = source.converted(truth, dtype, truth.value.cast(dtype))
    return as_truths_labels(check_label_dtype(truth), truth, source)


def _without_axis_of_one(column: Column, source: Source) -> Column:
    """Labels of the shape (n, 1) are plain labels."""
    if not isinstance(column.dtype, pl.Array) or column.dtype.shape != (1,):
        return column
    plain = source.converted(column, element_dtype(column.dtype), column.value.arr.first())
    return replace(plain, given_dtype=None)


def _absent_truth(source: Source, shared: Shared, pred: Any, score: Any) -> tuple[str, pl.DataType]:
    """A name and a dtype for nulls in its place: those of `pred`, which alone has the classes."""
    source = Source(source.frame)  # These columns are only looked at, so they take no role.
    if not (preds := source.many(pred, "pred")):
        return "y_true", label_dtype_of_scores(source, shared, score)
    dtype = check_label_dtype(_without_axis_of_one(preds[0], source)).dtype
    holds_refusals = is_text(dtype) and shared.abstain is not None
    return preds[0].name, pl.String() if holds_refusals or dtype == pl.Null else dtype


def label_dtype_of_scores(source: Source, shared: Shared, score: Any) -> pl.DataType:
    """Where no column has labels: the dtype of those that the arguments name."""
    keys = score.keys() if isinstance(score, Mapping) else None
    for named in (shared.labels, shared.score_labels, keys, [shared.positive]):
        if named is not None and (dtype := pl.Series(list(named), strict=False).dtype) != pl.Null:
            return dtype
    columns = Source(source.frame).many(score, "score")
    return pl.String() if any(names_classes(column.dtype) for column in columns) else pl.Int64()


def _read_classes(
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
        _check_listed([] if positive is None else [positive], labels, "`positive` names")
        for scores in filter(None, (model.scores for model in models)):
            by_position = "Without `score_labels`, a position of `score` is taken for the class"
            origin = by_position if scores.is_by_position else "`score` names"
            _check_listed(scores.labels or [], labels, origin)
    return positive, labels


def _check_listed(named: list[Any], labels: list[Any], origin: str) -> None:
    known = set(labels)
    if odd := [label for label in named if label not in known]:
        raise DataError(
            f"{origin} {odd[0]!r}, which is not in `labels`. {suggestion(odd[0], labels)}"
        )


def _written_order(score_labels: Any, truth: Column) -> list[Any] | None:
    is_written = is_text(truth.dtype) and isinstance(score_labels, list | tuple)
    return listed_labels(score_labels, truth, "score_labels") if is_written else None


# The models


def _default_columns(source: Source, has_threshold: bool) -> tuple[str | None, str | None]:
    pred = "y_pred" if "y_pred" in source.schema and not has_threshold else None
    score = "y_score" if "y_score" in source.schema else None
    if pred is None and score is None:
        raise DataError(
            "Name the predictions with `pred=` (labels) or `score=` (numbers); the defaults "
            f"'y_pred' and 'y_score' are not among the columns {listing(source.schema)}."
        )
    return pred, score


def _read_models(
    source: Source, shared: Shared, truth: Column, pred: Any, score: Any, refusals: list[Any] | None
) -> tuple[list[Model], bool]:
    """With whether results name them."""
    for given in (pred, score):
        if isinstance(given, list | tuple) and any(isinstance(each, Mapping) for each in given):
            raise DataError(
                "Several models need names, and a dict has none. Pass a Struct per model: "
                "pl.struct(cat='p_cat', dog='p_dog').alias('new')."
            )
    preds = _read_preds(source, pred, shared.score_labels, truth, refusals is not None)
    scores = [] if score is None else _read_scores(source, score, shared.score_labels, truth)
    if (pred is not None and not preds) or (score is not None and not scores):
        raise DataError("The list of models is empty. Name at least one column.")
    if preds and scores and len(preds) != len(scores):
        raise DataError(
            f"`pred` and `score` pair by position, but have {len(preds)} and {len(scores)} models."
        )
    models = []
    for column, own in zip_longest(preds, scores):
        model = Model((column or own).name, column, own)
        if refusals is not None:
            model = abstaining(source, model, refusals)
        if model.pred and not model.pred.indicated:
            model = replace(model, pred=as_truths_labels(model.pred, truth, source))
        models.append(model)
    if not (is_several(pred) or is_several(score)):
        return models, False
    for name, times in Counter(model.name for model in models).items():
        if times > 1 or (name in ("literal", "") and name not in source.schema):
            problem = f"two are named {name!r}" if times > 1 else "an expression has none"
            raise DataError(f"Each model needs its own name, but {problem}. Use .alias().")
    # With `score_labels`, a list of plain columns is one model's classes.
    are_classes = shared.score_labels is not None and [s.name for s in scores] == ["score"]
    return models, is_several(pred) or not (are_classes and not scores[0].is_list)


def _read_preds(
    source: Source, given: Any, score_labels: Any, truth: Column, may_abstain: bool
) -> list[Column]:
    if isinstance(given, Mapping):
        indicators = {label: source.one(column, "pred") for label, column in given.items()}
        columns: list[Column] = [read_indicators("pred", indicators, source, truth)]
    else:
        columns = [_without_axis_of_one(column, source) for column in source.many(given, "pred")]
        if truth.is_label_set:
            columns = [
                read_label_sets(c, source, score_labels, truth) if c.dtype.is_nested() else c
                for c in columns
            ]
    for column in columns:
        check_pred_dtype(column, truth, may_abstain)
        if column.is_label_set != truth.is_label_set:
            one, several = (truth, column) if column.is_label_set else (column, truth)
            raise DataError(
                f"{several} gives a row several labels, and {one.name!r} gives it one. "
                f"Make Lists of it with pl.concat_list({one.name!r})."
            )
    return columns


def _read_scores(source: Source, given: Any, score_labels: Any, truth: Column) -> list[Scores]:
    """One entry per model."""
    named = None if score_labels is None else listed_labels(score_labels, truth, "score_labels")

    def read_one(column: Column) -> Scores:
        if column.dtype.is_nested():
            return read_nested_scores(column, named, source, truth)
        return Scores(column.name, [as_floats(check_number_dtype(column, source.frame), source)])

    if isinstance(given, Mapping):
        by_label = {label: source.one(column, "score") for label, column in given.items()}
        models = [read_class_columns("score", by_label, source, truth)]
    else:
        columns = source.many(given, "score") if is_several(given) else [source.one(given, "score")]
        models = list(map(read_one, columns))
        if named and is_several(given) and all(model.is_single for model in models):
            if len(named) != len(columns):
                names = listing(column.name for column in columns)
                raise DataError(f"`score` is [{names}], but `score_labels` has {len(named)}.")
            return [Scores("score", [model.columns[0] for model in models], named)]
    if named and not (truth.is_label_set or any(m.is_list for m in models)):
        raise DataError(
            "`score_labels` names the positions of an Array, a List or a list of columns; "
            "`score` is none of these."
        )
    return models
