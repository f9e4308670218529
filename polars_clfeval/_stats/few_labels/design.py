"""A sample under `proxy`: its labelled rows, weighted to stand for all."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode
from polars_clfeval._arrays.runs import taken
from polars_clfeval._arrays.sample import ModelSample, Sample
from polars_clfeval._errors import DataError, for_keys
from polars_clfeval._numbers import Array
from polars_clfeval._read.rows import Rows
from polars_clfeval._stats.few_labels.blind_spots import blind_spots
from polars_clfeval._stats.few_labels.proxies import (
    LABELS,
    SEGMENT,
    N,
    ProxyCells,
    Variable,
    prediction_variables,
    proxy_variable,
)
from polars_clfeval._stats.few_labels.strata import Strata


@dataclass(frozen=True)
class Design:
    """Arrays have a value per labelled row."""

    cells: ProxyCells
    # Their numbers among the sample's rows.
    labelled: Array
    stratum: Array
    # How many rows each stands for. It is 0 in a segment of which nothing can be known.
    expansion: Array

    @classmethod
    def from_sample(cls, sample: Sample, rows: Rows) -> "Design":
        """`sample` has a stand-in for each label that lacks."""
        data, asked = sample.all_data, sample.models[0].asked
        is_labelled = data.select(~rows.truth.is_missing).to_series()
        labelled = is_labelled.arg_true().cast(pl.Int64).to_numpy()
        if asked.weight is not None:
            labelled = labelled[asked.weight[labelled] > 0]
        variables = [proxy_variable(c, data[c.role], labelled, asked.classes) for c in rows.proxy]
        for column in rows.sampled_by:
            levels, codes = encode(data[column.role])
            variables.append(Variable(column.role, repr(column.name), codes, levels))
        for model, answers in zip(rows.models, sample.models, strict=True):
            variables += prediction_variables(model.name, answers.answered, answers.is_answered)
        cells = ProxyCells.from_rows(asked, variables, labelled)

        blind = blind_spots(cells)
        _tell_of(blind, sample, rows)
        strata, cell = Strata.from_cells(cells), cells.of_rows[labelled]
        is_known = ~np.isin(cells.table[SEGMENT].to_numpy(), list(blind))
        return cls(cells, labelled, strata.stratum[cell], (strata.expansion * is_known)[cell])

    def applied_to(self, answers: ModelSample) -> ModelSample:
        """The labelled rows, and then a row of no weight for the others of each cell."""
        asked = answers.asked
        n_unlabelled = (self.cells.table[N] - self.cells.table[LABELS]).to_numpy()
        rows = np.concatenate([self.labelled, self.cells.example[n_unlabelled > 0]])

        def of_labelled(values: Array | None) -> Array:
            return np.ones(len(self.labelled)) if values is None else values[self.labelled]

        def padded(values: Array) -> Array:
            return np.pad(values, (0, len(rows) - len(values)))

        count = np.concatenate([of_labelled(asked.count), n_unlabelled[n_unlabelled > 0]])
        weight = padded(of_labelled(asked.weight) * self.expansion)
        design = {"count": count, "weight": weight, "total_weight": count * weight}
        design |= {"stratum": padded(self.stratum), "expansion": padded(self.expansion)}

        is_answered = taken(answers.is_answered, rows)
        kept, own = np.ones(len(rows), bool), rows
        if is_answered is not None:
            kept = is_answered
            own = np.cumsum(np.asarray(answers.is_answered))[rows[is_answered]] - 1
        answered = answers.answered.take(own)
        return replace(
            answers,
            asked=asked.take(rows).changed(**design),
            is_answered=is_answered,
            answered=answered.changed(**{name: each[kept] for name, each in design.items()}),
            is_labelled=(np.arange(len(rows)) < len(self.labelled))[kept],
        )


def standing_for_all(sample: Sample, rows: Rows) -> Sample:
    """Where every row has its label, the sample is an ordinary one."""
    if sample.all_data.select(rows.truth.is_missing.any()).item():
        models = list(map(Design.from_sample(sample, rows).applied_to, sample.models))
    else:
        models = [replace(m, is_labelled=np.ones(len(m.answered), bool)) for m in sample.models]
    return replace(sample, models=models)


def _tell_of(blind: dict[int, str], sample: Sample, rows: Rows) -> None:
    """Raise if no segment is left of which anything is known."""
    if not blind:
        return
    segment = min(blind)
    keys = {column.name: key[segment] for column, key in zip(rows.by, sample.keys, strict=True)}
    cause = f"{blind[segment]} in {rows.truth.name!r}{for_keys(keys)}"
    cure = "Label some of those rows, chosen at random, or filter them out."
    if len(blind) == np.count_nonzero(sample.n):
        raise DataError(f"{cause}, so nothing can be known of them. {cure}")
    which = "that segment" if len(blind) == 1 else f"{len(blind):,} such segments"
    rows.warn_once("blind", [f"{cause}, so the values of {which} are null. {cure}"])
