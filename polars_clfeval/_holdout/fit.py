"""The tables of `diagnose_fit` and `select_model`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from polars_clfeval import _schemas as schemas
from polars_clfeval._errors import DataError, check_number
from polars_clfeval._holdout.candidates import Candidates, Holdout, read_segments
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._stats.compare.differences import unpaired_difference
from polars_clfeval._stats.intervals.estimates import IntervalOptions, estimate
from polars_clfeval._stats.results import Part


def diagnose(
    holdout: Holdout,
    evaluation: Evaluation,
    options: IntervalOptions,
    target: float | None,
    tolerance: float,
) -> Frame:
    check_number("tolerance", tolerance, "[0, inf)")
    if target is not None:
        check_number("target", target)
    [metric] = evaluation.metrics
    sign, slack = metric.direction(), tolerance + ROUNDING

    def compute(found: Candidates) -> Iterator[Part]:
        timed = replace(options)
        # Where less is better the sides swap, so that a positive gap favours training.
        pairs = found.pairs[::sign]
        gaps = [unpaired_difference(metric, *term, pairs, timed) for term in found.terms()]
        sides = np.concatenate([[gap.value, gap.baseline] for gap in gaps], axis=-1)
        low, high = np.concatenate([[gap.low, gap.high] for gap in gaps], axis=-1)
        gap, (train, held_out) = sides[0] - sides[1], sides[::sign]
        is_best, top = found.best(sign * held_out)
        is_lone = found.segments.spread(found.segments.lengths)[:, None] * len(gaps) == 1
        aim = np.where(is_lone, np.nan, top) if target is None else sign * target
        is_overfit = (gap > slack) & ((low > 0) | np.isinf(gap))
        verdict = np.select(
            [aim - sign * train > slack, is_overfit, gap > slack, ~np.isnan(aim + gap)],
            ["underfit", "overfit", "inconclusive", "ok"],
            "",
        )
        values = {"train": train, "held_out": held_out, "gap": gap, "low": low, "high": high}
        values |= {"best": is_best, "verdict": verdict}
        for model in range(len(gaps)):
            own = {name: each[:, model] for name, each in values.items()}
            yield found.part(model, np.arange(len(gap)), own)

    return holdout.table(evaluation, schemas.FIT, compute, needs=["train", holdout.held_out])


def select(holdout: Holdout, evaluation: Evaluation, options: IntervalOptions) -> Frame:
    if holdout.held_out == "test":
        raise DataError(
            "`held_out` cannot be 'test': a model chosen on its test rows is overrated. "
            "Split three ways and choose on 'validation'."
        )
    [metric], names = evaluation.metrics, schemas.SELECTION[1:]

    def compute(found: Candidates) -> Iterator[Part]:
        values = np.hstack([metric.values(*term) for term in found.terms()])[found.pairs]
        is_best, top = found.best(metric.direction() * values[1])
        timed = replace(options)
        for model, has_won in enumerate(is_best.T):
            numbers = np.vstack([values[..., model], _test(found, model, has_won, timed)])
            columns = dict(zip(names, numbers[:, has_won], strict=True))
            yield found.part(model, np.flatnonzero(has_won), columns)
        first = found.segments.first
        nulls = dict.fromkeys(["model", *(column.name for column in holdout.candidate), *names])
        yield found.part(0, first[np.isnan(top[first, 0])], nulls)

    return holdout.table(evaluation, schemas.SELECTION, compute, needs=[holdout.held_out])


def _test(found: Candidates, model: int, has_won: Array, options: IntervalOptions) -> Array:
    """Each entry's test value and bounds. Only the rows of a model's wins are read."""
    evaluation, numbers = found.evaluation, np.full((3, len(has_won)), np.nan)
    is_test = (found.data[found.holdout.part.role] == "test").to_numpy()
    is_test = is_test & has_won[found.entry_of_rows]
    if not is_test.any():
        return numbers
    # The average and the positive class stay those of the choice, whatever the test rows hold.
    rows, chosen_on = evaluation.rows, found.sample.models[model].answered
    average, positive = evaluation.scope(chosen_on).average, rows.positive
    if average == "binary" and chosen_on.positive in range(chosen_on.n_classes):
        positive = chosen_on.classes[chosen_on.positive or 0]
    named = found.sample.classes.labels
    rows = replace(rows, models=[rows.models[model]], positive=positive, named_labels=named)
    sample = read_segments(found.data.filter(is_test), found.entry_of_rows[is_test], rows)
    obs, evaluation = sample.models[0].obs, replace(evaluation, rows=rows, average=average)
    test = estimate(evaluation.metrics[0], obs, evaluation.scope(obs), options)
    numbers[:, sample.keys[0].to_numpy()] = np.hstack([test.value, test.low, test.high]).T
    return numbers
