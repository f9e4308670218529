"""One model's scores as arrays, and the predictions that they make."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode
from polars_clfeval._arrays.label_sets import LabelSets
from polars_clfeval._arrays.observations import Observations, TopScores
from polars_clfeval._arrays.predictions import OneLabel, ThresholdPerClass
from polars_clfeval._arrays.runs import Runs
from polars_clfeval._errors import DataError
from polars_clfeval._numbers import Array
from polars_clfeval._read.classes import Classes
from polars_clfeval._read.columns import flattened, to_floats
from polars_clfeval._read.doubts import confidence_as_score, sums_other_than_one
from polars_clfeval._read.labels import as_label
from polars_clfeval._read.list_scores import NOT_OFFERED, NamedScores
from polars_clfeval._read.predictions import (
    missing_threshold_error,
    prediction_name,
    shape_name,
    unsaved_name,
)
from polars_clfeval._read.rows import ROWS, Request
from polars_clfeval._read.scores import Scores


@dataclass(frozen=True)
class ScoreReader:
    # The rows or cells that the model answered.
    data: pl.DataFrame
    request: Request
    model: int
    classes: Classes

    @property
    def scores(self) -> Scores:
        return self.request.scores[self.model]

    @property
    def is_single(self) -> bool:
        return not self.classes.scored[self.model]

    @property
    def best_few(self) -> NamedScores | None:
        """The scores, if rows hold those of their best classes alone."""
        return cast(NamedScores, self.scores) if self.classes.are_partial[self.model] else None

    def added_to(self, obs: Observations) -> Observations:
        model, are_cells = self.request.models[self.model], ROWS in self.data.columns
        if model.confidence and not are_cells:
            confidence = to_floats(self.data[model.confidence.role])
            obs = obs.changed(top=TopScores(np.asarray(obs.one_label.pred), confidence))
        if not model.scores:
            return obs
        self._check_every_class_is_scored()
        scored = [self.classes.code[label] for label in self.classes.scored[self.model]]
        obs = obs.changed(scored=scored or [obs.positive])
        # Under weights, the bounds of any metric look at the scores to tell the sampling design.
        shows_design = self.request.weight is not None and not model.pred
        if (self.request.needs.reads_scores or shows_design) and not are_cells:
            obs = self._with_scores(obs)
        return obs if model.pred else self._with_predictions(obs)

    def _check_every_class_is_scored(self) -> None:
        classes, scores, request = self.classes, self.scores, self.request
        if self.is_single or (self.data.is_empty() and classes.truth.labels):
            return
        scored, needed = classes.scored[self.model], list(classes.truth.labels)
        if classes.positive is not None:  # An inferred one that the data lacks lies past the last.
            needed.append([*classes.code, 1][classes.positive])
        # Where rows hold their best classes, a class may be among those in no row.
        if not (self.best_few and (set(needed) & set(scored) or not needed)):
            for label in sorted(set(needed) - set(scored), key=needed.index):
                cure = scores.cure_for_unscored(request.truth)
                raise DataError(
                    f"The class {label!r} has no score in {scores.name!r} (`score`). {cure}"
                )
        for label in (label for label in scored if label not in classes.code):
            raise DataError(f"`score` has the class {label!r}, which is not in `labels`.")
        needs = request.needs
        who = needs.scores or (needs.class_ranks if request.is_multilabel else "")
        if self.best_few and who:
            raise self.best_few.unsaved_error(who)

    def _with_scores(self, obs: Observations) -> Observations:
        data, request, scores = self.data, self.request, self.scores
        if isinstance(scores, NamedScores):
            obs = obs.changed(top=self._top_scores(obs, scores))
        if self.best_few:
            return obs
        if request.score_of == "pred":
            data = data.with_columns(scores.columns[0].value.alias(scores.columns[0].role))
        values = [data[column.role] for column in scores.columns]
        each = scores.by_position(values, len(obs.scored), NOT_OFFERED)
        obs = obs.changed(scores=dict(zip(obs.scored, each, strict=True)))
        if obs.predictions.has_one_true_class:
            self._warn_of_scores(obs, data)
        return obs

    def _warn_of_scores(self, obs: Observations, data: pl.DataFrame) -> None:
        request = self.request
        if len(obs.scores) > 1 and request.needs.sums_to_one:
            effect = "Log loss, Brier and ECE take them as they are. Divide each row by its sum."
            probabilities = list(obs.as_probabilities().scores.values())
            found = sums_other_than_one(self.scores.name, probabilities, obs.count, effect)
            request.source.warn_once("sums", found)
        if len(obs.scores) == 1 and obs.n_classes == 2 and request.score_of is None:
            [score], model = obs.scores.values(), request.models[self.model]
            request.source.warn_once("confidence", confidence_as_score(model, score, data, request))

    def _top_scores(self, obs: Observations, scores: NamedScores) -> TopScores:
        values = self.data[scores.columns[0].role]
        top = TopScores(self._codes(self.data[scores.best.role]), to_floats(values.list.max()))
        if not self.best_few:
            return top
        classes = self._codes(self.data[scores.names.role])
        return top._replace(truth_rank=_rank_of_truth(values, classes, obs.one_label.truth))

    def _codes(self, names: pl.Series) -> Array:
        """The class of each name, in a column of them or in all Lists end to end."""
        levels, codes = encode(flattened(names) if names.dtype.is_nested() else names)
        labels = (as_label(name, self.request.truth.dtype) for name in levels)
        return np.asarray(np.array([self.classes.code[label] for label in labels], np.int32)[codes])

    def _with_predictions(self, obs: Observations) -> Observations:
        """From the columns that the plan made, if it was asked for predictions."""
        request = self.request
        names = (prediction_name(self.model, i) for i in range(len(self.scores.columns)))
        made = [self.data[name] for name in names if name in self.data.schema]
        if request.predicts_highest and not self.is_single:
            if not made:
                return obs
            return obs.changed(
                predictions=OneLabel(obs.one_label.truth, self._highest(obs, made[0]))
            )
        predicted = self._predicted_by_class(obs, made) if made else {}
        if isinstance(sets := obs.predictions, LabelSets):
            if not predicted:
                return obs
            row, position = np.nonzero(np.stack(list(predicted.values()), axis=1))
            labels = np.array(list(predicted))[position]
            return obs.changed(predictions=sets.with_predictions(row, labels))
        if obs.positive is None:
            truth = obs.one_label.truth
            return obs.changed(predictions=ThresholdPerClass(truth, predicted=predicted))
        return self._against_rest(obs, obs.positive, predicted.get(obs.positive))

    def _against_rest(
        self, obs: Observations, positive: int, is_predicted: Array | None
    ) -> Observations:
        if (who := self.request.needs.averaged_scores) and obs.n_classes > 2 and not self.is_single:
            raise DataError(
                "With `threshold` and `positive`, count metrics are of that class and the rest, "
                f"while {who} is averaged over all classes. Ask for them in two calls."
            )
        obs, pred = obs.against_rest(positive), None
        if is_predicted is not None:
            pred = (is_predicted if obs.positive == 1 else ~is_predicted).view(np.int8)
        return obs.changed(predictions=OneLabel(obs.one_label.truth, pred))

    def _highest(self, obs: Observations, highest: pl.Series) -> Array:
        if isinstance(self.scores, NamedScores):
            return self._codes(highest)
        return np.asarray(np.array(obs.scored)[highest.to_numpy()])

    def _predicted_by_class(self, obs: Observations, made: list[pl.Series]) -> dict[int, Array]:
        """For each class that met a threshold, the rows that reach it."""
        if self.best_few and self.data[unsaved_name(self.model)].any():
            raise self.best_few.unsaved_error("a threshold that those could reach")
        if self.best_few and made[0].dtype.is_nested():
            return self._predicted_by_name(obs, made[0])
        # Where the plan knew the positive class, it predicted that class alone.
        is_narrowed = self.request.presumed_positive is not None or self.is_single
        classes = [obs.positive or 0] if is_narrowed else obs.scored
        reached = dict(zip(classes, self._by_position(made, len(classes)), strict=True))
        for label in (label for label in classes if obs.positive in (None, label)):
            for row in np.flatnonzero(reached[label] < 0)[:1].tolist():
                own = self.data.row(row, named=True)
                raise missing_threshold_error(own, self.scores, obs.classes[label], self.request)
        return {label: each > 0 for label, each in reached.items()}

    def _by_position(self, made: list[pl.Series], n_classes: int) -> list[Array]:
        """1 or 0, or -1 where there was no threshold."""
        if not made[0].dtype.is_nested():
            return [each.cast(pl.Int8).fill_null(-1).to_numpy() for each in made]
        numbers = made[0].list.eval(pl.element().cast(pl.Float32).fill_null(-1))
        return self.scores.by_position([numbers], n_classes, lacking=0)

    def _predicted_by_name(self, obs: Observations, reached: pl.Series) -> dict[int, Array]:
        classes = self._codes(self.data[shape_name(self.model)])
        row = Runs.from_lengths(reached.list.len().to_numpy()).numbers()
        predicted = np.zeros((obs.n_classes, len(obs)), bool)
        predicted[classes, row] = flattened(reached).to_numpy()
        return dict(enumerate(predicted))


def _rank_of_truth(scores: pl.Series, classes: Array, truth: Array) -> Array:
    """How many of a row's scores beat and tie the true class's, with the axes (2, row).

    `classes` has the class of each score. A truth that was not saved lies below all that were, in
    a tie of unknown size, written as infinity.
    """
    rows, flat = Runs.from_lengths(scores.list.len().to_numpy()), to_floats(scores)
    row = rows.numbers()
    is_true = classes == truth[row]
    own = np.full(len(truth), np.nan)
    own[row[is_true]] = flat[is_true]
    above, tied = (rows.sum(1.0 * each) for each in (~(flat <= own[row]), flat == own[row]))
    return np.array([above, np.where(tied > 0, tied, np.inf)])
