"""Plans and arrays each find the classes. Both must find those that the rows and arguments name."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

CODINGS = [[0, 1], [-1, 1], [False, True], ["0", "1"], ["False", "True"], [0.0, 1.0]]
OTHERS = [[1, 2], ["no", "yes"], [0, 1, 2], ["b", "a", "c"]]


@st.composite
def labelled(draw, choices):
    names = draw(st.sampled_from(choices))
    rows = draw(st.lists(st.tuples(*[st.sampled_from(names)] * 2), min_size=1, max_size=6))
    return names, pl.DataFrame(rows, ["y", "pred"], orient="row")


@pytest.mark.filterwarnings("ignore::polars_clfeval.DataWarning")
@given(labelled(CODINGS + OTHERS))
def test_the_classes_are_those_held_or_predicted(case):
    _, df = case
    expected = sorted({*df["y"], *df["pred"]})
    assert df.clf.confusion("y", "pred")["label"].to_list() == expected
    assert df.clf.intervals("y", "pred", metrics="f1", average=None)["label"].to_list() == expected


@given(labelled(CODINGS))
def test_a_single_score_is_for_the_one_of_a_coding_even_if_no_row_has_it(case):
    (_, positive), df = case
    df = df.with_columns(p=0.7)
    of_plans = [df.clf.confusion("y", score="p"), df.clf.roc("y", "p")]
    for found in (*of_plans, df.clf.calibration_curve("y", "p")):
        assert set(found["label"]) == {positive}
    assert of_plans[0]["tp"].item() == (df["y"] == positive).sum()
