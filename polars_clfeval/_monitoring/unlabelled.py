"""The reading of rows whose labels may not have arrived, and of a reference that has them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.sample import Sample, read_sample
from polars_clfeval._errors import WARNING_ALPHA, DataError, listing
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.ranked import ROC_AUC
from polars_clfeval._read.arguments import Shared, label_dtype_of_scores, read
from polars_clfeval._read.columns import Column, Frame, Source
from polars_clfeval._read.labels import as_label
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.intervals.estimates import IntervalOptions, estimate


@dataclass(frozen=True)
class UnlabelledInputs:
    rows: Rows
    reference: Rows | None
    # Whether the evaluated frame has a column of labels.
    has_truth: bool
    # Columns of the frame, each with the reference's. Those of `fit_by` split the fit. Without that
    # argument they are the segments' columns, by which it might have to be split.
    keys: list[tuple[Column, Column]]
    is_fitted_apart: bool

    @classmethod
    def parse(
        cls,
        frame: Frame,
        shared: Shared,
        truth: Any,
        score: Any,
        threshold: Any,
        reference: Frame | None,
        fit_by: Any,
    ) -> "UnlabelledInputs":
        source, named = Source(frame), "y_true" if truth is None else truth
        # Without a reference, a truth that was named can only be the frame's own.
        has_truth = _is_in(source, named) or (truth is not None and reference is None)
        theirs, paired = None, []
        if reference is not None:
            their_source = Source(reference)
            paired = _paired_keys(source, their_source, shared.by, fit_by)
            theirs = _read_reference(their_source, shared, named, score)
        elif source.keys(fit_by, "fit_by"):
            raise DataError("`fit_by` splits the fit of a `reference`, so it needs one.")
        if not has_truth or Source(frame).one(named, "truth").dtype == pl.Null:
            dtype = theirs.truth.dtype if theirs else label_dtype_of_scores(source, shared, score)
            named = pl.lit(None, dtype).alias(theirs.truth.name if theirs else str(named))
        rows = replace(read(source, shared, named, None, score, threshold), needs_truth=False)
        if rows.is_multilabel or (theirs and theirs.is_multilabel):
            raise DataError(
                "`estimate` takes one class a row. For one of several labels, pass its score, and "
                "as `truth` whether a row holds it: pl.col('tags').list.contains(label). Of a "
                "one-hot truth, pass .arr.arg_max()."
            )
        if theirs and (ours := [m.name for m in rows.models]) != [m.name for m in theirs.models]:
            raise DataError(f"`score` gives {ours} in the frame, but others in `reference`.")
        if theirs:  # Its labels show whether classes count from 0, however few have arrived here.
            rows = replace(rows, named_labels=[as_label(0, rows.truth.dtype)])
            theirs = replace(theirs, warned=rows.warned)
        return cls(rows, theirs, has_truth, paired, is_fitted_apart=fit_by is not None)

    def read_reference(self) -> Sample | None:
        """The labelled rows, if there are any."""
        if (rows := self.reference) is None:
            return None
        with in_reference():
            data = rows.plan([theirs for _, theirs in self.keys]).collect(engine="in-memory")
            sample = read_sample(data, rows)
            for model, answers in zip(rows.models, sample.models, strict=True):
                _check_classes(answers.obs, rows.truth.name)
                _check_not_reversed(answers.obs, model.name)
        return sample


def _paired_keys(ours: Source, theirs: Source, by: Any, fit_by: Any) -> list[tuple[Column, Column]]:
    """The columns of `fit_by`, or else those of `by` that the reference has too."""
    if fit_by is not None:
        ours_by = ours.keys(fit_by, "fit_by")
        with in_reference():
            theirs_by = theirs.keys(fit_by, "fit_by")
        if [c.name for c in ours_by] != [c.name for c in theirs_by]:
            raise DataError("`fit_by` gives other columns in the frame than in `reference`.")
        return list(zip(ours_by, theirs_by, strict=True))
    found = []
    for column in ours.keys(by, "by"):
        with suppress(DataError):
            [other] = theirs.keys(column.name if column.is_stored else column.expr, "fit_by")
            found.append((column, other))
    return found


def deciding_classes(obs: Observations) -> list[int]:
    """Those whose scores give the chances. Of two classes, the positive one's says it all."""
    if obs.n_classes < 2:
        raise DataError(
            f"`score` names the class {listing(obs.classes)} alone. Give a score for every class, "
            "or name the plain column and pass `positive=`."
        )
    is_one = len(obs.scores) == 1 or (obs.n_classes == 2 and obs.positive in obs.scores)
    return [obs.positive or 0] if is_one else list(obs.scores)


def _check_classes(reference: Observations, truth: str) -> None:
    seen = reference.classes.gather(np.unique(reference.one_label.truth))
    if not len(reference):
        raise DataError("It has no rows to learn from.")
    if len(seen) == 1:
        which = f"is {listing(seen)}" if seen.count() else "is other than `positive`"
        raise DataError(
            f"{truth!r} {which} in every row, which cannot show what a score means. Pass rows of "
            "every class."
        )
    if absent := [c for c in deciding_classes(reference) if not reference.is_true(c).any()]:
        raise DataError(
            f"No row is of the class {listing(reference.classes.gather(absent))}, so none would "
            "be expected to be. Pass rows of every class."
        )


def _check_not_reversed(reference: Observations, name: str) -> None:
    """The fit only rises, so it would take a score that points the wrong way for a useless one."""
    scope = Scope("macro", np.arange(reference.n_classes))
    found = estimate(ROC_AUC, reference, scope, IntervalOptions(1 - WARNING_ALPHA / 10))
    if found.high.item() < 0.5:
        raise DataError(
            f"Rows with a higher {name!r} are less often of its class, with a ROC AUC of "
            f"{found.value.item():.2f}. Check `positive`, and that higher means more positive."
        )


def _is_in(source: Source, given: Any) -> bool:
    names = given.meta.root_names() if isinstance(given, pl.Expr) else [given]
    return all(isinstance(name, str) and name in source.schema for name in names)


def _read_reference(source: Source, shared: Shared, truth: Any, score: Any) -> Rows:
    with in_reference():
        # A plain test set may serve as the reference of sampled or counted rows.
        weight, count = (c if _is_in(source, c) else None for c in (shared.weight, shared.count))
        own = shared._replace(by=None, weight=weight, count=count)
        return read(source, own, truth, None, score).for_curves("`estimate`")


@contextmanager
def in_reference() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"In `reference`: {error}") from None
