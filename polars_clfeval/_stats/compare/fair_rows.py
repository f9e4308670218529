"""The rows on which a winner would mean nothing: those trained on, or the few that one has."""

from functools import partial
from typing import Any

import polars as pl

from polars_clfeval._errors import DataError
from polars_clfeval._read.checks import Check
from polars_clfeval._read.columns import COUNT, FrameT, Source
from polars_clfeval._read.rows import Rows
from polars_clfeval._schemas import PART_DTYPES, PARTS

# Under missing="drop", a model may lack this share of the rows that others have.
LACKING_SHARE = 0.05


def without_mixed_parts(frame: FrameT, by: Any, across: Any) -> FrameT:
    """The frame, unless the column of `split` holds training rows beside others and is no key."""
    source: Source = Source(frame)
    names = [name for name, dtype in source.schema.items() if dtype in PART_DTYPES.values()]
    if not names:
        return frame
    for key in [*source.many(by, "by"), *source.many(across, "across")]:
        read = [key.name] if key.is_stored else key.expr.meta.root_names()
        names = [name for name in names if name not in read]
    for name in names:
        is_training = source.one(name, "split").expr == PARTS[0]
        is_mixed = is_training.any() & ~is_training.all()
        if isinstance(frame, pl.DataFrame):
            _refuse_mixed(name, frame.select(is_mixed).to_series())
        else:
            refusing = partial(_refuse_mixed, name)
            frame = frame.filter(~is_mixed.map_batches(refusing, pl.Boolean, returns_scalar=True))
    return frame


def _refuse_mixed(name: str, is_mixed: pl.Series) -> bool:
    if is_mixed.any():
        raise DataError(
            f"Column {name!r} marks some rows as 'train' and some not, and on its training rows "
            f"an overfitted model wins. Keep one part, as with .filter(pl.col({name!r}) == "
            "'test'), or pass the column in `by`. If no model was fitted on them, drop the column."
        )
    return False


def lacking_model_checks(rows: Rows) -> list[Check]:
    """A row that one model lacks is dropped for all, and it may lack just the hard ones."""
    if not rows.drops_missing or len(rows.models) < 2:
        return []
    lacks = [
        pl.any_horizontal(model.if_answered(c.is_missing) for c in model.inputs).fill_null(True)
        for model in rows.models
    ]
    is_usable = ~pl.all_horizontal(lacks)
    is_usable = is_usable & ~rows.truth.is_missing if rows.needs_truth else is_usable
    size = is_usable * rows.amounts.get(COUNT, 1.0)

    declined = ", or pass abstain=[None] if it declined to answer" if rows.has_pred else ""

    def check(number: int, name: str) -> Check:
        message = (
            f"The model {name!r} lacks over {LACKING_SHARE:.0%} of the rows that another has, and "
            "missing='drop' would judge all models without those. Get its predictions for "
            f"them{declined}. If the other rows alone are meant, filter the frame to them."
        )
        # In whole numbers, so that a sum does not round past the limit.
        excess = size * (lacks[number].cast(pl.Float64) * round(1 / LACKING_SHARE) - 1)
        return Check(f"model {number} lacks rows", excess, lambda _: message, allowance=0)

    return [check(number, model.name) for number, model in enumerate(rows.models)]
