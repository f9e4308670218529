"""What is known of every row under `proxy`, as the variables of a table of cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_clfeval._arrays.encoding import encode, encode_rows, to_floats
from polars_clfeval._arrays.observations import Observations
from polars_clfeval._arrays.runs import compact, group_sum, in_blocks
from polars_clfeval._errors import DataError, quoted
from polars_clfeval._numbers import Array
from polars_clfeval._read.columns import Column
from polars_clfeval._read.labels import as_label, loosely

MAX_PROXY_VALUES = 1000
# Numbers with no more values than this among the labelled rows may be a rating or a flag.
FEW_NUMBERS = 10
# The columns of the table: a cell's rows and its labelled rows, and the weight of each.
SEGMENT, N, LABELS, WEIGHT, LABELLED_WEIGHT = "segment", "n", "labels", "weight", "labelled weight"


@dataclass(frozen=True)
class Variable:
    """`codes` has a value per row, or later per cell."""

    # Its column in the table of cells, and its name in a message.
    key: str
    name: str
    codes: Array
    # The value of each code. Of a number they are the labelled rows' values: the one at `i` has
    # the code 2 * i + 1, and the even codes lie between them.
    levels: pl.Series
    is_ordered: bool = False
    # The class that each code names, or -1.
    classes: Array | None = None

    @property
    def n_codes(self) -> int:
        return 2 * len(self.levels) + 1 if self.is_ordered else len(self.levels)

    def described(self, code: int) -> str:
        return f"{self.name} is {quoted(self.levels[code])}"


def proxy_variable(
    column: Column, values: pl.Series, labelled: Array, classes: pl.Series
) -> Variable:
    """`labelled` are the numbers of the labelled rows."""
    name = repr(column.name)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        numbers = to_floats(values.to_physical() if column.dtype.is_temporal() else values)
        seen, first = np.unique(numbers[labelled], return_index=True)
        levels = values[labelled[first]]
        if not _may_be_categories(levels, values, classes):
            return Variable(column.role, name, _ordered_codes(numbers, seen), levels, True)
    levels, codes = encode(values)
    if len(levels) > max(MAX_PROXY_VALUES, 2 * len(classes)):
        raise DataError(
            f"{column} has {len(levels):,} values, over the limit of {MAX_PROXY_VALUES:,}, so most "
            "would have no label. Pass the judge's verdict without its reasons, and no id. If "
            "the values are numbers, cast them."
        )
    return Variable(column.role, name, codes, levels, classes=class_codes(levels, classes))


def _may_be_categories(seen: pl.Series, values: pl.Series, classes: pl.Series) -> bool:
    """Whether numbers are classes, or a rating or a flag. `seen` are those of the labelled rows."""
    most = max(len(classes), FEW_NUMBERS)
    if len(seen) > most or (len(seen) > FEW_NUMBERS and (class_codes(seen, classes) < 0).any()):
        return False
    return values.n_unique() <= 2 * most


def _ordered_codes(numbers: Array, seen: Array) -> Array:
    padded = np.append(seen, np.nan)

    def codes(block: slice) -> Array:
        below = seen.searchsorted(numbers[block])
        return np.asarray(2 * below + (padded[below] == numbers[block]))

    return in_blocks(codes, len(numbers), np.int32)


def class_codes(values: pl.Series, classes: pl.Series) -> Array:
    """The class that each value spells, or -1."""

    def spelling(value: Any) -> str:
        return loosely(as_label(value, classes.dtype))

    code = {spelling(label): i for i, label in enumerate(classes) if label is not None}
    return np.array([code.get(spelling(value), -1) for value in values], int)


def prediction_variables(
    name: str, obs: Observations, is_answered: Array | None
) -> Iterator[Variable]:
    """One model's predictions, if it has any. `obs` are the rows that it answered."""
    if obs.predictions.has_one_prediction:
        codes, levels, classes = obs.one_label.pred, obs.classes, np.arange(obs.n_classes)
    else:
        each_class = [pl.Series(obs.is_predicted(label)) for label in obs.scored]
        keys, codes = encode_rows(each_class)
        levels = pl.Series(["one set of classes"] * len(keys[0]))
        classes = np.full(len(levels), -1)
    if codes is None:
        return
    if is_answered is not None:
        of_answered, codes = codes, np.full(len(is_answered), len(levels))
        codes[is_answered] = of_answered
        levels, classes = levels.extend_constant(None, 1), np.append(classes, -1)
    yield Variable(
        f"prediction of {name}", f"the prediction of {name!r}", codes, levels, classes=classes
    )


@dataclass(frozen=True)
class ProxyCells:
    """The rows that share their segment and every variable."""

    # A row per cell, in order of segment, with the codes under the variables' keys.
    table: pl.DataFrame
    variables: list[Variable]
    of_rows: Array
    # One row of each cell.
    example: Array

    @classmethod
    def from_rows(
        cls, rows: Observations, variables: list[Variable], labelled: Array
    ) -> "ProxyCells":
        cell = np.zeros(len(rows), np.int32) if rows.segment is None else rows.segment
        span = rows.n_segments
        for variable in variables:
            if span * variable.n_codes > 2**31:
                used, cell = compact(cell, span)
                span = len(used)
            span *= variable.n_codes
            cell = np.multiply(
                cell, variable.n_codes, dtype=np.int32 if span <= 2**31 else np.int64
            )
            np.add(cell, variable.codes, out=cell, casting="unsafe")
        used, cell = compact(cell, span)
        example = np.empty(len(used), int)
        example[cell] = np.arange(len(rows))

        def sums(amount: Array | None) -> tuple[Array, Array]:
            own = None if amount is None else amount[labelled]
            return group_sum(cell, len(used), amount), group_sum(cell[labelled], len(used), own)

        counts = sums(rows.count)
        weights = counts if rows.weight is None else sums(rows.total_weight)
        variables = [replace(each, codes=each.codes[example].astype(int)) for each in variables]
        variables += _agreement(variables)
        table = dict(zip((N, LABELS, WEIGHT, LABELLED_WEIGHT), counts + weights, strict=True))
        table[SEGMENT] = 0 * example if rows.segment is None else rows.segment[example].astype(int)
        table |= {each.key: each.codes for each in variables}
        return cls(pl.DataFrame(table), variables, cell, example)


AGREEMENT = "agreement"


def _agreement(variables: list[Variable]) -> list[Variable]:
    """Which of the proxies and models name the same class as the first of them, for each cell."""
    naming = [v for v in variables if v.classes is not None and (v.classes >= 0).any()]
    if len(naming) < 2:
        return []
    first, *others = (np.asarray(each.classes)[each.codes] for each in naming)
    patterns, codes = encode_rows([pl.Series(each == first) for each in others])
    words = pl.DataFrame({str(i): each for i, each in enumerate(patterns)}).select(
        pl.concat_str(pl.all().replace_strict({True: "same", False: "other"}), separator=", ")
    )
    name = f"the class of {' and '.join(each.name for each in naming[1:])} beside {naming[0].name}"
    return [Variable(AGREEMENT, name, codes.astype(int), words.to_series())]
