"""pandas frames, Arrow tables and dicts of arrays, through `Clf` and through `tally`."""

import subprocess
import sys
from datetime import date, datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import cohen_kappa_score, log_loss, roc_auc_score
from support import close, predictions

from polars_clfeval import Clf, DataError, metric, tally

GRADES = ["low", "mid", "high"]
KAPPA = metric.weighted_kappa("quadratic")


@pytest.fixture(params=["pandas", "arrow", "batch", "dict"])
def held(request):
    """The same columns, as each library holds them."""
    return {
        "pandas": pd.DataFrame,
        "arrow": lambda columns: pa.Table.from_pandas(pd.DataFrame(columns)),
        "batch": lambda columns: pa.RecordBatch.from_pandas(pd.DataFrame(columns)),
        "dict": dict,
    }[request.param]


@pytest.fixture(params=["Clf", "tally"])
def clf(request):
    def read(frame, *args, **kwargs):
        return Clf(frame) if request.param == "Clf" else tally(frame, *args, **kwargs).clf

    return read


def test_the_result_is_a_polars_frame(held, clf):
    y, p = (column.to_numpy() for column in predictions()["y", "p"])
    found = clf(held({"y": y, "p": p}), "y", score="p").metrics("y", score="p")
    assert isinstance(found, pl.DataFrame)
    assert found["roc_auc"].item() == close(roc_auc_score(y, p))


def test_ordered_classes_keep_their_order(held, clf):
    codes = {"y": [0, 0, 1, 1, 2, 2], "p": [0, 1, 1, 2, 2, 1]}
    assert cohen_kappa_score(*codes.values(), weights="quadratic") == close(4 / 7)
    for grades in (GRADES, [1, 2, 3], [3, 2, 1], [2, 3, 1]):
        graded = {k: pd.Categorical.from_codes(v, grades, ordered=True) for k, v in codes.items()}
        found = clf(held(graded), "y", "p").metrics("y", "p", metrics=KAPPA)
        assert found["quadratic_kappa"].item() == close(4 / 7)


def test_a_tally_keeps_a_prediction_that_is_none_of_the_ordered_classes(held):
    frame = held({"y": pd.Categorical(GRADES, GRADES, ordered=True), "p": ["low", "mid", "other"]})
    assert tally(frame, "y", "p").clf.metrics("y", "p")["accuracy"].item() == close(2 / 3)


KEYS = {
    "ordered": (
        pd.Categorical(["high", None, "low"], GRADES, ordered=True),
        pl.Enum(GRADES),
        ["low", "high", None],
    ),
    "unordered": (pd.Categorical(["b", None, "a"]), pl.Categorical, ["a", "b", None]),
    "ordered numbers": (pd.Categorical([10, 2, None], ordered=True), pl.Int64, [2, 10, None]),
    "months": (
        pd.PeriodIndex(["2025-02", None, "2025-01"], freq="M"),
        pl.Date,
        [date(2025, 1, 1), date(2025, 2, 1), None],
    ),
    "weeks": (pd.PeriodIndex(["2025-01-08"], freq="W"), pl.Date, [date(2025, 1, 6)]),
    "days": (pd.PeriodIndex(["2025-01-08"], freq="D"), pl.Date, [date(2025, 1, 8)]),
    "hours": (
        pd.PeriodIndex(["2025-01-08 9:30"], freq="h"),
        pl.Datetime,
        [datetime(2025, 1, 8, 9)],
    ),
    "cut": (
        pd.cut([20, 99, 7], [0, 5, 10, 30]),
        pl.Enum(["(0, 5]", "(5, 10]", "(10, 30]"]),
        ["(5, 10]", "(10, 30]", None],
    ),
    "intervals": (
        pd.arrays.IntervalArray.from_tuples([(10, 30), (5, 10)]),
        pl.Enum(["(5, 10]", "(10, 30]"]),
        ["(5, 10]", "(10, 30]"],
    ),
}


@pytest.mark.parametrize(("values", "dtype", "expected"), KEYS.values(), ids=KEYS)
def test_keys_are_readable_and_in_order(held, clf, values, dtype, expected):
    frame = held({"k": values, "y": [1] * len(values), "p": [0.5] * len(values)})
    keys = clf(frame, "y", score="p", by="k").metrics("y", score="p", by="k")["k"]
    assert keys.dtype == dtype
    assert keys.to_list() == expected


def test_arrow_chunks_with_dictionaries_of_their_own():
    chunks = [
        pa.DictionaryArray.from_arrays([1, 0], names, ordered=True)
        for names in (["low", "mid"], ["mid", "high"])
    ]
    grades = pa.chunked_array(chunks)
    for y in (grades, pd.arrays.ArrowExtensionArray(grades)):
        counted = tally({"y": y, "p": [1] * 4}, "y", score="p")
        assert counted.schema["y"] == pl.Enum(GRADES)
        assert counted["y", "clf_count"].rows() == [("low", 1), ("mid", 2), ("high", 1)]


def test_periods_in_a_file_that_is_read_without_pandas(tmp_path):
    months = pd.DataFrame({"y": [1], "month": pd.period_range("2025-01", periods=1, freq="M")})
    pq.write_table(pa.Table.from_pandas(months), tmp_path / "rows.parquet")
    job = (
        "import pyarrow.parquet as pq, polars_clfeval as c\n"
        "print(c.tally(pq.read_table('rows.parquet'), 'y', 'y', by='month')['month'][0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", job], cwd=tmp_path, text=True)
    assert printed.strip() == "2025-01-01"


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, pd.DataFrame, np.ndarray.tolist])
def test_a_matrix_is_class_scores(clf, layout):
    df = predictions(classes=3)
    y, p = df["y"].to_numpy(), df["p0", "p1", "p2"].to_numpy()
    read = clf({"y": y, "p": layout(p)}, "y", score="p")
    found = read.metrics("y", score="p", score_labels=[0, 1, 2], metrics="log_loss")
    assert found["log_loss"].item() == close(log_loss(y, p))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, None, 0.5], [0, 0.5, None]),
        ([[0, 1], None, [0.25, 0.75]], [[0, 1], [0.25, 0.75], None]),
        ([{"a": 0}, {"a": 0.5}], [{"a": 0}, {"a": 0.5}]),
        (np.array(["a", None], dtype=object), ["a", None]),
        (np.ma.array([1, 2], mask=[False, True]), [1, None]),
        (np.array(["2025-01"], dtype="datetime64[M]"), [datetime(2025, 1, 1)]),
        (pd.Categorical(pd.PeriodIndex(["2025Q2"], freq="Q")), [date(2025, 4, 1)]),
        (pd.arrays.SparseArray([0, 1]), [0, 1]),
        (pd.Series([1.0, np.nan], index=[7, 3]), [1, None]),
    ],
)
def test_no_value_is_changed_on_the_way(values, expected):
    counted = tally({"y": [1] * len(values), "k": values}, "y", score="k")
    assert counted["k"].to_list() == expected


def test_a_column_of_mixed_types_stops_only_the_calls_that_read_it(clf):
    frame = pd.DataFrame({"y": [1, 0], "p": [0.6, 0.2], "note": [1, "a"], 7: [0, 0]})
    assert clf(frame, "y", score="p", by="7").metrics("y", score="p", by="7")["roc_auc"][0] == 1
    with pytest.raises(DataError, match="'note'"):
        clf(frame, "y", score="p", by="note").metrics("y", score="p", by="note")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame([[1, 2, 3, 4]], columns=["p", "p", "y", "q"]),
        pa.table([[1], [2], [3], [4]], names=["p", "p", "y", "q"]),
    ],
)
def test_a_repeated_name(frame):
    for call in (lambda: Clf(frame), lambda: tally(frame, "y", score="p")):
        with pytest.raises(DataError, match="several columns named 'p'"):
            call()
    assert tally(frame, "y", score="q").rows() == [(3, 4, 1)]


def test_the_callers_frame_is_left_alone(clf):
    columns = {name: KEYS[name][0] for name in ("ordered", "months", "cut")}
    frame = pd.DataFrame(columns | {"y": [1, 0, 1], "p": [0.6, -0.0, 0.4], 0: 1}, index=[5, 3, 4])
    before = frame.copy(deep=True)
    clf(frame, "y", score="p", by=list(columns), digits=1).roc("y", "p", by=list(columns))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.eye(2), "dict of arrays, not ndarray"),
        (pd.Series([1]), "not Series"),
        (duckdb.sql("SELECT 1"), "tally"),
        ({"y": [1, 0], "p": [0.5]}, "'y' has 2, 'p' has 1"),
        ({"y": [1], "p": np.float64(0.5)}, "'p' must be an array or a list"),
        ({"y": [1], "p": "a"}, "'p' must be an array or a list"),
    ],
)
def test_what_is_no_frame_is_refused(frame, message):
    with pytest.raises(DataError, match=message):
        Clf(frame)


def test_no_other_frame_library_is_loaded():
    job = (
        "import sys, polars_clfeval\n"
        "polars_clfeval.Clf({'y': [1, 0], 'p': [0.6, 0.2]})\n"
        "assert not {'pandas', 'pyarrow', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", job], check=True)


FOUR = {"y": [0, 1, 1, 0], "p": [0.1, 0.9, 0.4, 0.6]}


def test_a_decimal_too_wide_for_polars_does_no_harm():
    wide = pa.decimal256(76, 38)
    unused = {"a": pa.array([1] * 4, wide), "b": pa.array([{"a": 1}] * 4, pa.struct({"a": wide}))}
    found = Clf(pa.table(FOUR | unused)).metrics("y", score="p", weight="a")
    assert found["roc_auc"].item() == 0.75


@pytest.mark.parametrize("offset", ["+05:30", "-03:00", "Z"])
def test_times_with_a_fixed_offset_are_segments(offset):
    day = pd.to_datetime([f"2024-01-0{day}T00:00{offset}" for day in (1, 2, 1, 2)])
    found = Clf(pd.DataFrame(FOUR | {"day": day})).metrics("y", score="p", by="day")
    assert found["day"].to_list() == list(day[:2])


@pytest.mark.parametrize("values", [["a", np.nan] * 2, [np.nan, "a"] * 2])
def test_nan_among_text_is_null(values):
    found = Clf(FOUR | {"g": np.array(values, object)}).metrics("y", score="p", by="g")
    assert found["g"].to_list() == ["a", None]
