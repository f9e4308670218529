"""The reading of candidates' training and held-out rows, for the tables that judge them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode, encode_rows
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import Runs
from polars_clfeval._arrays.sample import Sample, read_sample
from polars_clfeval._errors import DataError, listing
from polars_clfeval._metrics.base import Average, Scope
from polars_clfeval._metrics.evaluation import Evaluation
from polars_clfeval._metrics.ranked import ROUNDING
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column, Frame, Source, is_text
from polars_clfeval._read.labels import averaged_labels
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import PARTS, ResultColumns
from polars_clfeval._stats.results import Part, assembled, in_normal_form, python_step
from polars_clfeval._tables.suitable_metrics import ClassMix


def without_other_parts(frame: Frame, split: Any, held_out: Any) -> Frame:
    """Test rows go before anything is computed from the frame, so they can sway nothing."""
    others = [name for name in PARTS[1:] if name != _held_out(held_out)]
    return frame.filter(~_part_of(frame, split).is_in(others).fill_null(False))


class Holdout(NamedTuple):
    """The arguments that tell each row's candidate and part, with the frame that has noted them."""

    source: Source
    candidate: list[Column]
    part: Column
    held_out: str

    @classmethod
    def read(cls, frame: Frame, candidate: Any, split: Any, held_out: Any) -> "Holdout":
        part, held_out = _part_of(frame, split), _held_out(held_out)
        # An expression such as a median must not see the test rows.
        source = Source(frame, apart=None if held_out == "test" else part.eq_missing("test"))
        return cls(source, source.keys(candidate, "candidate"), source.one(part, "split"), held_out)

    def judged(
        self,
        rows: Rows,
        metric: Any,
        average: Average,
        average_over: Any,
        method: Callable[[Evaluation], Frame],
    ) -> Frame:
        """A method's result. Without a `metric`, the rows that it may see tell which one suits."""
        over, own = averaged_labels(average_over, rows.truth), [*self.candidate, self.part]

        def by_metric(plain: Rows, chosen: Any) -> Frame:
            return method(Evaluation.parse_one(plain, chosen, average, over))

        def by_suitable(plain: Rows, data: pl.DataFrame) -> Frame:
            seen = data.filter(self.part.value.is_in(["train", self.held_out]))
            names, _ = ClassMix.from_rows(plain.with_frame(seen)).suitable_metrics()
            return by_metric(plain.with_frame(data), names[0])

        def of_plain(plain: Rows) -> Frame:
            if metric is not None:
                return by_metric(plain, metric)
            schema = by_metric(plain.with_frame(plain.frame), None).collect_schema()
            return python_step(plain.selected(own), schema, partial(by_suitable, plain))

        return in_normal_form(rows, of_plain, average, also=own)

    def table(
        self,
        evaluation: Evaluation,
        layout: ResultColumns,
        compute: Callable[["Candidates"], Iterable[Part]],
        needs: list[str],
    ) -> Frame:
        """A result with the keys and `layout`. `needs` are the parts that must occur."""
        rows = evaluation.rows
        own = [(column.name, column.dtype) for column in self.candidate]
        schema = rows.result_schema(own + rows.layout_fields(layout))

        def work(data: pl.DataFrame) -> pl.DataFrame:
            data = data.drop_nulls(self.part.role) if rows.drops_missing else data
            if data.is_empty():
                return pl.DataFrame(schema=schema)
            self._check_parts(data, needs)
            found = Candidates.read(data, self, evaluation)
            return assembled(rows, found.keys, compute(found), schema)

        return python_step(rows.selected([*self.candidate, self.part]), schema, work)

    def _check_parts(self, data: pl.DataFrame, needs: list[str]) -> None:
        names = encode(data[self.part.role])[0].to_list()
        if odd := [name for name in names if name not in (*PARTS, self.held_out)]:
            raise DataError(
                f"{self.part} has {odd[0]!r}, which is none of {listing(PARTS)}. Rename it, filter "
                "those rows out, or pass it as `held_out=`."
            )
        if name := next((name for name in needs if name not in names), None):
            hint = "" if name == "train" else " Pass the part to judge on as `held_out=`."
            raise DataError(f"{self.part} has no rows of {name!r}.{hint}")


def _part_of(frame: Frame, split: Any) -> pl.Expr:
    """The name of each row's part, as `split` would spell it."""
    column = Source(frame).one(split, "split")
    if not is_text(column.dtype):
        raise DataError(f"{column} is {column.dtype}, but must name the parts: {listing(PARTS)}.")
    return column.expr.cast(pl.String).str.strip_chars().str.to_lowercase().alias(column.name)


def _held_out(name: Any) -> str:
    if not isinstance(name, str) or name.strip().lower() == "train":
        raise DataError(f"`held_out` must name a part other than 'train', not {name!r}.")
    return name.strip().lower()


def read_segments(data: pl.DataFrame, segment: Array, rows: Rows) -> Sample:
    """A sample whose one key is the number given for each row."""
    key = Column.made("segment", pl.Int64())
    numbered = data.with_columns(pl.Series(key.role, segment, pl.Int64))
    rows = replace(rows, by=[key]).with_frame(numbered)
    return read_sample(rows.plan().collect(engine="in-memory"), rows)


@dataclass(frozen=True)
class Candidates:
    """An entry is a segment with one value of `candidate`. Values have the axes (entry, model)."""

    holdout: Holdout
    evaluation: Evaluation
    data: pl.DataFrame
    entry_of_rows: Array
    # A Series per column of `by` and then of `candidate`, with a value per entry.
    keys: list[pl.Series]
    segments: Runs
    sample: Sample
    # The sample's segment of each entry's training rows, and that of its held-out rows.
    pairs: Array

    @classmethod
    def read(cls, data: pl.DataFrame, holdout: Holdout, evaluation: Evaluation) -> "Candidates":
        rows, part = evaluation.rows, data[holdout.part.role]
        columns = [data[column.role] for column in (*rows.by, *holdout.candidate)]
        keys, entry = encode_rows(columns) if columns else ([], np.zeros(len(data), int))
        of_by = keys[: len(rows.by)]
        segment = encode_rows(of_by)[1] if of_by else np.zeros(entry.max() + 1, int)
        sides = 2 * entry.astype(int) + (part == holdout.held_out).to_numpy()
        used = part.is_in(["train", holdout.held_out]).to_numpy()
        sample = read_segments(data.filter(used), sides[used], rows)
        pairs = np.full(2 * len(segment), len(sample.n))
        pairs[sample.keys[0].to_numpy()] = np.arange(len(sample.n))
        segments = Runs.from_lengths(np.bincount(segment))
        return cls(holdout, evaluation, data, entry, keys, segments, sample, pairs.reshape(-1, 2).T)

    def terms(self) -> list[tuple[Observations, Scope]]:
        """Each model's rows, and one more segment, empty, for the entries that lack a part."""
        scope = self.evaluation.scope
        return [(each.obs.with_empty_segment(), scope(each.obs)) for each in self.sample.models]

    def best(self, merit: Array) -> tuple[Array, Array]:
        """Mark each segment's first candidate of greatest merit, and give each entry that merit."""
        is_best, top = np.zeros(merit.shape, bool), np.full((len(merit), 1), np.nan)
        for run in self.segments.slices():
            top[run] = np.fmax.reduce(merit[run], axis=None, initial=np.nan)
            ties = np.isclose(merit[run], top[run], rtol=ROUNDING, atol=0)
            if ties.any():
                model, entry = np.argwhere(ties.T)[0]
                is_best[run.start + entry, model] = True
        return is_best, top

    def part(self, model: int, entries: Array, columns: Mapping[str, Any]) -> Part:
        """Result rows, which take their keys from `entries` unless `columns` has them."""
        names = [column.name for column in self.holdout.candidate]
        own_keys = self.keys[len(self.keys) - len(names) :]
        keys = {name: key[entries] for name, key in zip(names, own_keys, strict=True)}
        first = np.repeat(self.segments.first, self.segments.lengths)[entries]
        return Part(model, first, {**keys, "metric": self.evaluation.metrics[0].name, **columns})
