"""What scores predict: the highest class, or whichever classes reach their threshold."""

from collections.abc import Iterator
from typing import Any, cast

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._read.columns import NO_PUSHDOWNS, Column, float_width
from polars_clfeval._read.labels import as_label, whole_number
from polars_clfeval._read.list_scores import NamedScores
from polars_clfeval._read.rows import IS_COMPLETE, Request, RowRequest
from polars_clfeval._read.scores import Scores
from polars_clfeval._read.thresholds import ThresholdTable

DEFAULT_THRESHOLD = 0.5


def reaches(
    scores: pl.Expr, threshold: pl.Expr, dtype: pl.DataType, is_list: bool = False
) -> pl.Expr:
    """The rule for a positive prediction: `score >= threshold`, in the float width of `dtype`."""
    width = float_width(dtype)
    threshold = threshold.cast(pl.List(width) if is_list else width)
    if not dtype.is_nested():
        return scores.cast(width) >= threshold
    # Lists subtract but do not compare. Equal infinities leave NaN, which polars ranks above 0.
    return (scores.cast(pl.List(width)) - threshold).list.eval(pl.element() >= 0)


def prediction_name(model: int, column: int) -> str:
    return f"model {model} predicts {column}"


def _threshold_name(model: int, column: int) -> str:
    return f"model {model} threshold {column}"


def answered_name(model: int) -> str:
    return f"model {model} answered"


def shape_name(model: int) -> str:
    return f"model {model} scored"


def unsaved_name(model: int) -> str:
    return f"model {model} may predict unsaved"


def with_traits(rows: pl.LazyFrame, request: RowRequest) -> tuple[pl.LazyFrame, dict[str, pl.Expr]]:
    """The rows, and all that Python needs to know of each besides its columns."""
    found = {IS_COMPLETE: request.is_complete} if request.drops_missing else {}
    if not isinstance(request, Request):
        return rows, found
    for number, model in enumerate(request.models):
        if model.answered is not None:
            found[answered_name(number)] = model.answered
        if model.scores and model.scores.shape is not None:
            found[shape_name(number)] = model.scores.shape
        if request.predicts_from_scores:
            found |= predictions_from_scores(request, number)
            if isinstance(model.scores, NamedScores) and not request.predicts_highest:
                found[unsaved_name(number)] = _may_predict_unsaved(request, number)
    return with_thresholds(rows, request), found


def predictions_from_scores(request: Request, model: int) -> dict[str, pl.Expr]:
    """The highest class score, or else a Boolean or a List of them per column."""
    scores = request.scores[model]
    if request.predicts_highest and not scores.is_single:
        return {prediction_name(model, 0): scores.either(_without_threshold)}
    return {
        prediction_name(model, i): reaches(*each)
        for i, each in enumerate(scores_and_thresholds(request, model))
    }


def _without_threshold(scores: Scores) -> pl.Expr:
    if not scores.is_single:
        return scores.highest()
    [one] = scores.columns
    return reaches(one.value, pl.lit(DEFAULT_THRESHOLD), one.dtype).cast(pl.UInt32)


def _may_predict_unsaved(request: Request, model: int) -> pl.Expr:
    """Whether a class that ranks below all of a row's scores could still reach its threshold."""
    if isinstance(table := request.threshold, ThresholdTable) and "label" in table.own:
        return pl.lit(True)
    scores, [(_, own, *_)] = request.scores[model], scores_and_thresholds(request, model)
    return reaches(scores.as_list().list.min(), own, scores.widths[0])


def scores_and_thresholds(
    request: Request, model: int
) -> Iterator[tuple[pl.Expr, pl.Expr, pl.DataType, bool]]:
    """The arguments of `reaches` for each column of a model's scores that is in use."""
    used, threshold = request.scores_in_use(request.scores[model]), request.threshold
    for i, score in enumerate(used.columns):
        values, is_list = used.as_list() if used.is_packed else score.value, False
        if isinstance(threshold, ThresholdTable):
            own, is_list = pl.col(_threshold_name(model, i)), _has_lists(threshold, score)
            if is_list:
                own = own.fill_null([None]).list.gather(
                    used.either(_threshold_positions), null_on_oob=True
                )
        elif isinstance(threshold, Column):
            own = threshold.value
        else:
            own = pl.lit(DEFAULT_THRESHOLD if threshold is None else threshold, pl.Float64)
        yield values, own, score.dtype, is_list


def _threshold_positions(scores: Scores) -> pl.Expr:
    """Where each of a row's scores finds its threshold. A single one is the class 1's."""
    if scores.is_single:
        return pl.lit([1], pl.List(pl.Int64))
    return pl.int_ranges(scores.as_list().list.len().fill_null(0))


def with_thresholds(rows: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """Join a frame's threshold for each column of scores, or null where it has none."""
    if not isinstance(table := request.threshold, ThresholdTable):
        return rows
    schema = {key.role: key.dtype for key in table.keys} | {"anchor": pl.Boolean()}
    on = list(schema)
    for model, scores in enumerate(request.scores):
        for i, score in enumerate(request.scores_in_use(scores).columns):
            is_list = _has_lists(table, score)
            if is_list and isinstance(scores, NamedScores) and not scores.labels:
                raise DataError(
                    f"For a threshold per class, list those of {score} in `score_labels=`."
                )
            schema[_threshold_name(model, i)] = pl.List(pl.Float64) if is_list else pl.Float64()

    def widen(thresholds: pl.DataFrame) -> pl.DataFrame:
        # The anchor gives a frame without keys something to join on.
        thresholds = thresholds.with_columns(pl.col("threshold").fill_nan(None), anchor=True)
        wide = thresholds.select(on).unique()
        for model, scores in enumerate(request.scores):
            own = _rows_for_model(scores, thresholds, table, request)
            of_model = own.group_by(on).agg(_threshold_per_column(model, own, table, request))
            wide = wide.join(of_model, on=on, how="left", nulls_equal=True)
        return wide.cast(pl.Schema(schema))

    wide = table.rows.map_batches(widen, schema=schema, **NO_PUSHDOWNS)
    rows = rows.with_columns(anchor=True)
    return rows.join(wide, on=on, how="left", nulls_equal=True, maintain_order="left")


def missing_threshold_error(
    row: dict[str, Any], scores: Scores, label: Any, request: Request
) -> DataError:
    """Say why a row of the data found no threshold for a model and a class."""
    table = cast(ThresholdTable, request.threshold)
    own = _rows_for_model(scores, table.rows.collect(engine="in-memory"), table, request)
    matches = [key.value.eq_missing(pl.lit(row[key.role], key.dtype)) for key in table.keys]
    if "label" in table.own:
        matches.append(pl.col("position") == _position(label, scores, request))
    where = table.where(row | {"model": scores.name, "label": label})
    if own.filter(True, *matches).is_empty():
        advice = "Add one, or filter out the rows that need it."
        return DataError(f"The `threshold` frame has no row{where}. {advice}")
    return DataError(
        f"The `threshold` frame has a null threshold{where}, as when none met the constraints. "
        "Fill it with `fill_null`, or filter out those rows."
    )


def _has_lists(table: ThresholdTable, score: Column) -> bool:
    return "label" in table.own and score.dtype.is_nested()


def _position(label: Any, scores: Scores, request: Request) -> int | None:
    """Which of the scores in use a label of the threshold frame is for."""
    label = as_label(label, request.truth.dtype)
    if request.presumed_positive is None:
        return scores.position(label)
    is_positive = (
        whole_number(label) == 1 if request.positive is None else label == request.positive
    )
    return 0 if is_positive else None


def _rows_for_model(
    scores: Scores, thresholds: pl.DataFrame, table: ThresholdTable, request: Request
) -> pl.DataFrame:
    """A model's rows of the threshold frame, each with the position of its class."""
    if "model" in table.own:
        thresholds = thresholds.filter(pl.col("model").cast(pl.String) == scores.name)
    labels = thresholds["label"].to_list() if "label" in table.own else []
    found = {label: _position(label, scores, request) for label in set(labels)}
    positions = pl.Series([found[label] for label in labels], dtype=pl.Int64) if found else 0
    own = thresholds.with_columns(position=positions).drop_nulls("position")
    repeated = own.filter(pl.struct("position", *(key.role for key in table.keys)).is_duplicated())
    for row in repeated.head(1).to_dicts():
        raise DataError(
            f"The `threshold` frame has several rows{table.where(row)}. Filter it to one, or pass "
            "the column that tells them apart in `by`."
        )
    return own


def _threshold_per_column(
    model: int, own: pl.DataFrame, table: ThresholdTable, request: Request
) -> list[pl.Expr]:
    """Aggregates that turn the rows of one key into a threshold per column of scores."""

    def at(position: int) -> pl.Expr:
        wanted = position if "label" in table.own else 0
        return pl.when(pl.col("position") == wanted).then("threshold").max()

    scores = request.scores_in_use(request.scores[model])
    if not _has_lists(table, scores.columns[0]):
        return [at(i).alias(_threshold_name(model, i)) for i in range(len(scores.columns))]
    # A List needs a threshold for each position, or of two positions for the last.
    positions = range(own["position"].n_unique() + 1)
    return [pl.concat_list(map(at, positions)).alias(_threshold_name(model, 0))]
