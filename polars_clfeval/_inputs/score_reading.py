"""One model's scores as arrays, and the predictions that they make."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._inputs import doubts
from polars_clfeval._inputs.calls import refuse_uncut
from polars_clfeval._inputs.columns import flattened
from polars_clfeval._inputs.list_scores import NOT_OFFERED
from polars_clfeval._inputs.named_scores import NamedScores, class_codes, rank_of_truth
from polars_clfeval._inputs.numbers import to_floats
from polars_clfeval._inputs.request import Request
from polars_clfeval._inputs.rows import COUNT, ROWS, calls_unsaved, shape_of
from polars_clfeval._inputs.scores import Scores
from polars_clfeval._kernels.arrays import Array, Runs
from polars_clfeval._kernels.observations import Observations


@dataclass(frozen=True)
class ScoreReading:
    """Its methods take observations whose `scored` gives the class of each score."""

    data: pl.DataFrame
    request: Request
    model: int
    code_of: dict[Any, int]
    # What the rows showed: one score a row, or only the best classes of each.
    is_single: bool
    is_partial: bool

    @property
    def scores(self) -> Scores:
        return self.request.scores[self.model]

    def with_scores(self, obs: Observations) -> Observations:
        data, request, scores = self.data, self.request, self.scores
        if isinstance(scores, NamedScores) and self.is_partial and request.values_for:
            raise scores.refuse_unsaved(request.values_for)
        if not request.ranks or ROWS in data.columns:  # Cells hold no scores.
            return obs
        if isinstance(scores, NamedScores):
            obs = self._with_best(obs, scores)
            if self.is_partial:
                return obs
        if request.score_of == "pred":
            data = data.with_columns(scores.columns[0].value.alias(scores.columns[0].slot))
        values = [data[column.slot] for column in scores.columns]
        each = scores.by_position(values, len(obs.scored), NOT_OFFERED)
        obs = obs.changed(scores=dict(zip(obs.scored, each, strict=True)))
        if request.is_multilabel:
            return obs
        if len(each) > 1 and request.needs_sums_of_one:
            count = data[COUNT].to_numpy() if request.count else None
            effect = "Log loss, Brier and ECE take them as they are. Divide each row by its sum."
            probabilities = list(obs.as_probabilities().scores.values())
            request.source.doubt("sums", doubts.of_sums(scores.name, probabilities, count, effect))
        if len(each) == 1 and obs.n_classes == 2 and request.score_of is None:
            found = doubts.of_confidence(request.models[self.model], each[0], data, request)
            request.source.doubt("confidence", found)
        return obs

    def _with_best(self, obs: Observations, scores: NamedScores) -> Observations:
        """What the best classes tell, whether or not the others were saved."""
        values = self.data[scores.columns[0].slot]
        obs = obs.changed(
            top_class=self._codes(self.data[scores.best.slot]),
            confidence=to_floats(values.list.max()),
        )
        if not self.is_partial:
            return obs
        classes = self._codes(self.data[scores.names.slot])
        return obs.changed(truth_rank=rank_of_truth(values, classes, obs.truth))

    def _codes(self, names: pl.Series) -> Array:
        return class_codes(names, self.request.truth, self.code_of)

    def with_calls(self, obs: Observations) -> Observations:
        """Predictions from the columns of `calls`, where they are not given as labels."""
        request = self.request
        calls = [each for each in self.data if each.name.startswith(f"call {self.model} ")]
        if request.calls_highest and not self.is_single:
            return obs.changed(pred=self._highest(obs, calls[0])) if calls else obs
        called = self._called(obs, calls) if calls else {}
        if obs.tags:
            if not called:
                return obs
            row, position = np.nonzero(np.stack(list(called.values()), axis=1))
            return obs.changed(tags=obs.tags.with_calls(row, np.array(list(called))[position]))
        if obs.positive is None:
            return obs.changed(called=called)
        if request.averages_scores and obs.n_classes > 2 and not self.is_single:
            raise DataError(
                "With `threshold` and `positive`, count metrics are of that class and the rest, "
                f"while {request.averages_scores} is averaged over all classes. Ask for them in "
                "two calls."
            )
        is_called = called.get(obs.positive, np.zeros(len(obs), bool))
        obs = obs.against_rest(obs.positive)
        if not calls:
            return obs
        return obs.changed(pred=(is_called if obs.positive == 1 else ~is_called).view(np.int8))

    def _highest(self, obs: Observations, highest: pl.Series) -> Array:
        if isinstance(self.scores, NamedScores):
            return self._codes(highest)
        return np.asarray(np.array(obs.scored)[highest.to_numpy()])

    def _called(self, obs: Observations, calls: list[pl.Series]) -> dict[int, Array]:
        """For each class that was cut, the rows that reach its threshold."""
        scores, request = self.scores, self.request
        if isinstance(scores, NamedScores) and self.is_partial:
            if self.data[calls_unsaved(self.model)].any():
                raise scores.refuse_unsaved("a threshold that those could reach")
            if calls[0].dtype.is_nested():
                return self._called_by_name(obs, calls[0])
        # Where the plan knew the positive class, it made that class's call alone.
        is_narrowed = request.presumed_positive is not None or self.is_single
        classes = [obs.positive or 0] if is_narrowed else obs.scored
        each = self._by_position(calls, len(classes))
        for label, call in zip(classes, each, strict=True):
            if obs.positive in (None, label):
                for row in np.flatnonzero(call < 0)[:1].tolist():
                    own = self.data.row(row, named=True)
                    raise refuse_uncut(own, scores, obs.classes[label], request)
        return {label: call > 0 for label, call in zip(classes, each, strict=True)}

    def _by_position(self, calls: list[pl.Series], n_classes: int) -> list[Array]:
        """1 or 0, or -1 where there was no threshold."""
        if not calls[0].dtype.is_nested():
            return [each.cast(pl.Int8).fill_null(-1).to_numpy() for each in calls]
        numbers = calls[0].list.eval(pl.element().cast(pl.Float32).fill_null(-1))
        return self.scores.by_position([numbers], n_classes, lacking=0)

    def _called_by_name(self, obs: Observations, calls: pl.Series) -> dict[int, Array]:
        classes = self._codes(self.data[shape_of(self.scores)])
        row = Runs.of_lengths(calls.list.len().to_numpy()).numbers()
        called = np.zeros((obs.n_classes, len(obs)), bool)
        called[classes, row] = flattened(calls).to_numpy()
        return dict(enumerate(called))
