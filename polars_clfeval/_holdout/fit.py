"""The tables of `diagnose_fit` and `select_model`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval import _plan
from polars_clfeval._arrays import Array, Runs
from polars_clfeval._errors import DataError, check_number, listing
from polars_clfeval._evaluation import Evaluation
from polars_clfeval._holdout.split import PARTS
from polars_clfeval._inference.differences import unpaired
from polars_clfeval._inference.estimates import Certainty, estimate
from polars_clfeval._inputs.columns import Column, Frame, Source, is_text
from polars_clfeval._inputs.encoding import encode, encode_rows
from polars_clfeval._inputs.sample import Sample, read_sample, without_uncounted
from polars_clfeval._metrics.base import Scope
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._observations import Observations
from polars_clfeval._results import Fields, Part, assemble, declare, fields, floats


def part_of(frame: Frame, split: Any, held_out: Any) -> pl.Expr:
    """The name of each row's part, as `split` would spell it."""
    column = Source(frame).one(split, "split")
    if not is_text(column.dtype):
        raise DataError(f"{column} is {column.dtype}, but must name the parts: {listing(PARTS)}.")
    if not isinstance(held_out, str) or _spelt(held_out) == "train":
        raise DataError(f"`held_out` must name a part other than 'train', not {held_out!r}.")
    return column.expr.cast(pl.String).str.strip_chars().str.to_lowercase().alias(column.name)


def without_other_parts(frame: Frame, split: Any, held_out: Any) -> Frame:
    """Test rows go before anything is computed from the frame, so they can sway nothing."""
    part = part_of(frame, split, held_out)
    return frame.filter(~part.is_in(list(set(PARTS[1:]) - {_spelt(held_out)})).fill_null(False))


def _spelt(name: str) -> str:
    return name.strip().lower()


@dataclass(frozen=True)
class Candidates:
    """An entry is a segment with one value of `candidate`. Arrays have the axes (entry, model)."""

    evaluation: Evaluation
    sample: Sample
    # A Series per `by` column, and then one for `candidate`, with a value per entry.
    keys: list[pl.Series]
    entry_of_rows: Array
    segments: Runs
    # For each entry, the sample's segments of its training rows and of its held-out rows.
    pairs: Array

    def terms(self) -> list[tuple[Observations, Scope]]:
        """An entry that lacks a part points to the last segment, which is empty."""
        return [
            (obs.with_empty_segment(), self.evaluation.scope(obs)) for obs in self.sample.models
        ]

    def best(self, held_out: Array) -> tuple[Array, Array]:
        """Mark each segment's first best candidate, and give every entry that one's merit."""
        merit = self.evaluation.metrics[0].direction() * held_out
        is_best, top = np.zeros(merit.shape, bool), np.full((len(merit), 1), np.nan)
        for run in self.segments.slices():
            top[run] = np.fmax.reduce(merit[run], axis=None, initial=np.nan)
            ties = np.isclose(merit[run], top[run], rtol=ROUNDING, atol=0)
            for model, entry in np.argwhere(ties.T)[:1]:
                is_best[run.start + entry, model] = True
        return is_best, top


@dataclass(frozen=True)
class Holdout:
    evaluation: Evaluation
    candidate: list[Column]
    part: Column
    held_out: str
    certainty: Certainty

    @classmethod
    def of(
        cls, evaluation: Evaluation, candidate: Any, split: Any, held_out: str, level: float
    ) -> "Holdout":
        source = evaluation.request.source
        part = source.one(part_of(source.frame, split, held_out), "split")
        candidates = source.keys(candidate, "candidate")
        return cls(evaluation, candidates, part, _spelt(held_out), Certainty(level))

    def diagnose(self, target: float | None, tolerance: float) -> Frame:
        check_number("tolerance", tolerance, "[0, inf)")
        if target is not None:
            check_number("target", target)
        [metric] = self.evaluation.metrics
        sign = metric.direction()

        def compute(data: pl.DataFrame, found: Candidates) -> tuple[dict[str, Array], Array]:
            gaps = [
                unpaired(metric, obs, scope, found.pairs[::sign], self.certainty)[0]
                for obs, scope in found.terms()
            ]
            more, less, low, high = (
                np.hstack([getattr(gap, name) for gap in gaps])
                for name in ("value", "baseline", "low", "high")
            )
            train, held_out = (more, less)[::sign]
            is_best, top = found.best(held_out)
            rivals = found.segments.spread(found.segments.lengths)[:, None] * len(gaps) - 1
            aim = np.where(rivals > 0, top, np.nan) if target is None else sign * target
            slack = tolerance + ROUNDING
            verdict = np.select(
                [
                    aim - sign * train > slack,
                    (more - less > slack) & ((low > 0) | np.isinf(more - less)),
                    ~np.isnan(aim + more - less),
                ],
                ["underfit", "overfit", "ok"],
                "",
            )
            columns = {
                "train": train,
                "held_out": held_out,
                "gap": more - less,
                "low": low,
                "high": high,
            }
            return columns | {"best": is_best, "verdict": verdict}, np.ones(train.shape, bool)

        columns = floats("train", "held_out", "gap", "low", "high")
        columns += fields(pl.Boolean, "best") + fields(pl.String, "verdict")
        return self._run(columns, compute, required=["train", self.held_out])

    def select(self) -> Frame:
        if self.held_out == "test":
            raise DataError(
                "`held_out` cannot be 'test': a model chosen on its test rows is overrated. "
                "Split three ways and choose on 'validation'."
            )
        [metric] = self.evaluation.metrics

        def compute(data: pl.DataFrame, found: Candidates) -> tuple[dict[str, Array], Array]:
            values = np.hstack([metric.values(*term) for term in found.terms()])
            train, held_out = values[found.pairs]
            is_best, _ = found.best(held_out)
            test = np.full((3, *is_best.shape), np.nan)
            is_test = (data[self.part.slot] == "test").to_numpy()
            for model in np.flatnonzero(is_best.any(axis=0)).tolist():
                rows = is_test & is_best[found.entry_of_rows, model]
                if rows.any():
                    entries, numbers = self._test(data.filter(rows), found, rows, model)
                    test[:, entries, model] = numbers
            # A segment where no value is defined gets a row that names no candidate.
            is_blank = np.zeros_like(is_best)
            is_blank[found.segments.first, 0] = found.segments.sum(is_best.any(axis=1) * 1) == 0
            columns = dict(zip(("test", "low", "high"), test, strict=True))
            columns |= {"train": np.where(is_blank, np.nan, train), "held_out": held_out}
            return columns | {"is_blank": is_blank}, is_best | is_blank

        columns = floats("train", "held_out", "test", "low", "high")
        return self._run(columns, compute, required=[self.held_out])

    def _test(
        self, data: pl.DataFrame, found: Candidates, rows: Array, model: int
    ) -> tuple[Array, Array]:
        """The winner's estimate, averaged as in the choice whichever classes the test rows hold."""
        request, chosen_on = self.evaluation.request, found.sample.models[model]
        average = self.evaluation.scope(chosen_on).average
        if average == "binary" and chosen_on.positive in range(chosen_on.n_classes):
            request = replace(request, positive=chosen_on.classes[chosen_on.positive or 0])
        request = replace(request, models=[request.models[model]])
        sample = self._read(
            data, found.entry_of_rows[rows], replace(self.evaluation, request=request)
        )
        [obs], [metric] = sample.models, self.evaluation.metrics
        scope = replace(self.evaluation, request=request, average=average).scope(obs)
        test = estimate(metric, obs, scope, self.certainty)
        return sample.keys[0].to_numpy(), np.array([test.value, test.low, test.high])[..., 0]

    @staticmethod
    def _read(data: pl.DataFrame, segment: Array, evaluation: Evaluation) -> Sample:
        key = evaluation.request.source.derive("segment", "by", pl.Int64(), pl.lit(None))
        data = data.with_columns(pl.Series(key.slot, segment, pl.Int64))
        return read_sample(data, replace(evaluation.request, by=[key]))

    def _candidates(self, data: pl.DataFrame, required: list[str]) -> Candidates:
        names = encode(data[self.part.slot])[0].to_list()
        for name in (name for name in names if name not in (*PARTS, self.held_out)):
            raise DataError(
                f"{self.part} has {name!r}, which is none of {listing(PARTS)}. Rename it, filter "
                "those rows out, or pass it as `held_out=`."
            )
        for name in (name for name in required if name not in names):
            hint = "" if name == "train" else " Pass the part to judge on as `held_out=`."
            raise DataError(f"{self.part} has no rows of {name!r}.{hint}")
        by = self.evaluation.request.by
        columns = [data[column.slot] for column in (*by, *self.candidate)]
        keys, entry = encode_rows(columns) if columns else ([], np.zeros(len(data), int))
        segment = encode_rows(keys[: len(by)])[1] if by else np.zeros(entry.max() + 1, int)
        is_held, is_train = (
            (data[self.part.slot] == p).to_numpy() for p in (self.held_out, "train")
        )
        rows = is_held | is_train
        sample = self._read(
            data.filter(rows), (2 * entry.astype(int) + is_held)[rows], self.evaluation
        )
        pairs = np.full(2 * len(segment), len(sample.n))
        pairs[sample.keys[0].to_numpy()] = np.arange(len(sample.n))
        segments = Runs.of_lengths(np.bincount(segment))
        return Candidates(self.evaluation, sample, keys, entry, segments, pairs.reshape(-1, 2).T)

    def _run(
        self,
        columns: Fields,
        compute: Callable[[pl.DataFrame, Candidates], tuple[dict[str, Array], Array]],
        required: list[str],
    ) -> Frame:
        """`compute` gives the columns, and marks the candidates that get a row."""
        request, [metric] = self.evaluation.request, self.evaluation.metrics
        own = [(column.name, column.dtype) for column in self.candidate]
        schema = declare(request, own + fields(pl.String, "metric") + columns)

        def finish(data: pl.DataFrame) -> pl.DataFrame:
            data = without_uncounted(data, request)
            if request.drops_missing:
                data = data.drop_nulls(self.part.slot)
            if data.is_empty():
                return pl.DataFrame(schema=schema)
            found = self._candidates(data, required)
            values, shown = compute(data, found)
            first = np.repeat(found.segments.first, found.segments.lengths)
            parts = []
            for model in range(len(request.models)):
                entries = np.flatnonzero(shown[:, model])
                is_blank = values.get("is_blank", ~shown)[entries, model]
                named = pl.Series(np.where(is_blank, np.nan, entries), nan_to_null=True).cast(
                    pl.Int64
                )
                keys = zip(own, found.keys[len(request.by) :], strict=True)
                part: dict[str, Any] = {name: key.gather(named) for (name, _), key in keys}
                part = {"model": np.where(is_blank, "", request.models[model].name)} | part
                part |= {"metric": metric.name}
                part |= {name: column[entries, model] for name, column in values.items()}
                parts.append(Part(model, first[entries], part))
            return assemble(request, found.keys[: len(request.by)], parts, schema)

        # An expression such as a median must not see test rows on behalf of the others.
        is_test = self.part.expr.eq_missing("test") if self.held_out != "test" else None
        also_read = [*self.candidate, self.part]
        return _plan.run(request, schema, finish, also_read=also_read, apart=is_test)
