"""A printed threshold gives the counts beside it, and no shorter number does."""

from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np
import polars as pl
import pytest
from charting import scene

from polars_clfeval import DataError

RNG = np.random.default_rng(0)
SCORES = {
    "shares": RNG.random(150),
    "near one": 1 - RNG.random(150) * 1e-9,
    "logits": RNG.normal(0, 3000, 150),
    "ties": RNG.random(150).round(1) + 1e-11,
    "narrow": (0.3 + RNG.random(150) * 1e-5).astype(np.float32),
}


def rows_of(name):
    return pl.DataFrame({"y": np.arange(150) % 3 == 0, "s": SCORES[name], "w": np.arange(150) % 4})


def fewest_digits(score, scores):
    """By trying every length."""
    for digits in range(1, 18):
        number = Context(digits, ROUND_FLOOR).create_decimal(repr(score))
        if (scores >= float(number)).sum() == (scores >= score).sum():
            return digits


def digits_of(text):
    return len(Decimal(text).normalize().as_tuple().digits)


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(
    "more", [{}, {"max_points": 20}, {"weight": "w"}, {"thresholds": np.arange(0.05, 1, 0.01)}]
)
def test_the_threshold_of_a_point_gives_its_counts(name, more):
    df = rows_of(name)
    points = df.clf.roc("y", "s", **more).clf.plot().data.drop_nulls("threshold")
    assert len(points) > 9
    weight = df["w"].to_numpy() if "weight" in more else np.ones(len(df))
    for text, tp, fp in points["_threshold", "tp", "fp"].rows():
        assert weight[SCORES[name] >= SCORES[name].dtype.type(text)].sum() == tp + fp


@pytest.mark.parametrize("name", ["shares", "near one", "logits"])
def test_it_is_the_shortest_that_does(name):
    points = rows_of(name).clf.roc("y", "s").clf.plot().data.drop_nulls("threshold")
    for score, text in points["threshold", "_threshold"].rows():
        assert digits_of(text) == fewest_digits(score, SCORES[name])


def test_a_picked_threshold_knows_the_next_score(call):
    df = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.3, 0.075010797, 0.075010797, 0.072]})
    df = pl.concat([df.with_columns(g=1), df.head(3).with_columns(g=2)])
    picked = call(df, "pick_threshold", "y", "s", by="g", maximize="recall")
    assert picked["next_score"].to_list() == [0.072, None]
    assert "At the threshold 0.075|" in scene(picked[0]).words
    assert "At the threshold 0.07|" in scene(picked[1]).words
    assert "At the threshold 0.075010797|" in scene(picked[0].drop("next_score")).words


def test_the_explorer_says_what_it_needs():
    df = rows_of("shares")
    with pytest.raises(DataError, match="pass the runs in `by`"):
        df.clf.roc("y", "s", run="w").clf.plot("explorer")
    assert scene(df.clf.roc("y", "s", by="w"), "explorer").lines
    with pytest.raises(DataError, match="needs the columns 'tp'"):
        df.clf.decision_curve("y", "s").clf.plot("explorer")
    assert "Threshold explorer" in scene(df.clf.roc("y", "s").clear(), "explorer").words
