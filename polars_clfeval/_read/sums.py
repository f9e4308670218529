"""Whether class probabilities sum to 1, as far as their rounding allows."""

from collections.abc import Sequence

import numpy as np

from polars_clfeval._errors import DataError, several_rows
from polars_clfeval._numbers import Array

SUM_TOLERANCE = 0.01


def check_sums(name: str, scores: Sequence[Array], count: Array | None, cure: str) -> None:
    """`scores` are all classes' probabilities, each with a value per row."""
    scores = [each.clip(0, 1) if _is_outside(each) else each for each in scores]
    total = sum(scores[1:], scores[0].astype(np.float64))
    gap = np.abs(total - 1) - 1e-6  # The margin spares a sum of just 0.99.
    is_off = gap > SUM_TOLERANCE
    if is_off.any():
        is_off &= gap > len(scores) * _last_digit(scores) / 2
    if is_off.any() and count is not None:
        is_off &= (total > 1) | (gap > _lost_in_a_tally(scores))
    if is_off.any():
        n = int(is_off.sum() if count is None else count[is_off].sum())
        raise DataError(
            f"The class scores in {name!r} (`score`) do not sum to 1 in {several_rows(n)}; one "
            f"sum is {total[is_off][0]:.4g}. Divide each row's scores by their sum, or {cure}."
        )


def _is_outside(score: Array) -> bool:
    return bool(score.min(initial=0) < 0 or score.max(initial=1) > 1)


def _last_digit(scores: Sequence[Array]) -> float:
    """The unit to which all scores were rounded, or 0."""
    for digits in range(1, 6):
        if all(np.abs(each - each.round(digits)).max() < 1e-7 for each in scores):
            return 10.0**-digits
    return 0.0


def _lost_in_a_tally(scores: Sequence[Array]) -> Array | float:
    """How much each row's sum may have lost, if all were rounded down to significant digits."""
    powers = [10.0 ** np.floor(np.log10(each.clip(1e-30) * (1 + 1e-6))) for each in scores]
    unit = _last_digit([each / power / 10 for each, power in zip(scores, powers, strict=True)])
    return np.asarray(10 * unit * sum(powers))
