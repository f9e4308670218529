"""The classes that the explorer and the calibration show, and a spread of each model's scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.ranking import ranking
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Frame
from polars_clfeval._read.rows import Rows
from polars_clfeval._read.scores import NOT_OFFERED
from polars_clfeval._report.groups import in_groups
from polars_clfeval._report.study import Study

ROUGH_POINTS = 200


def some_scores(study: Study, model: str) -> Array:
    """Ascending, and spread evenly over the positives and negatives of the classes shown."""
    obs, codes = _shown(study, model)
    each = (obs.sums.get_or(("spread", c), partial(_spread_scores, obs, c)) for c in codes)
    return np.sort(np.concatenate([np.empty(0), *each]))


def are_all_scores(study: Study, model: str) -> bool:
    """Whether `some_scores` leaves none out."""
    obs, codes = _shown(study, model)
    return all(ranking(obs, code).points.lengths[0] <= ROUGH_POINTS for code in codes)


def looks_like_probabilities(study: Study, model: str) -> bool:
    seen = some_scores(study, model)
    seen = seen[seen > NOT_OFFERED]
    return bool(len(seen) and seen[0] >= 0 and seen[-1] <= 1)


def of_shown_classes(
    study: Study, compute: Callable[[Rows], Frame], model: str, codes: pl.Series | None = None
) -> pl.DataFrame:
    """One model's result."""
    are_all = study.shown_classes == study.curve_classes
    rows = study.grouped(codes).of(model).pooled
    positives = [study.positive] if are_all else study.shown_classes
    return pl.concat(in_groups(compute(replace(rows, positive=label))) for label in positives)


def classes_left_out(study: Study) -> list[str]:
    n_shown, n = len(study.shown_classes), len(study.curve_classes)
    note = f"Only {n_shown} of {n:,} classes are shown: the weakest and the largest."
    return [note] if n_shown < n else []


def _shown(study: Study, model: str) -> tuple[Observations, list[int]]:
    obs = study.sample.models[study.models.index(model)].obs
    return obs, [code for code in obs.codes(study.shown_classes).tolist() if code in obs.scores]


def _spread_scores(obs: Observations, label: int) -> Array:
    """The highest, the lowest, and those at even steps along the ROC curve."""
    ranked = ranking(obs, label)
    scores = ranked.at_points(ranked.score)[1:]  # The first point is the opening.
    if len(scores) <= ROUGH_POINTS:
        return scores
    points = ranked.accumulate(obs.total_weight)
    places = [
        sums[1:].searchsorted(np.linspace(0, sums[-1], ROUGH_POINTS // 2).astype(sums.dtype))
        for sums in (points.tp, points.fp)
    ]
    return np.asarray(scores[np.union1d(np.concatenate(places), len(scores) - 1)])
