"""A lazy call reads nothing until it is collected, and then only what it needs, once."""

import polars as pl
import pytest
from polars.io.plugins import register_io_source
from support import assert_same, in_parts, predictions

from polars_clfeval import DataError

DF = in_parts(predictions(600))
CALLS = [
    ("confusion", {"pred": "pred"}, {"pred"}),
    ("confusion_matrix", {"score": "p", "by": "g"}, {"p", "g"}),
    ("metrics", {"score": ["p", "q"], "weight": "w"}, {"p", "q", "w"}),
    ("metrics", {"pred": "pred", "score": "p", "metrics": "f1"}, {"pred"}),
    ("roc", {"score": "p"}, {"p"}),
    ("sweep", {"score": ["p", "q"], "thresholds": [0.5], "by": "g"}, {"p", "q", "g"}),
    ("calibration_curve", {"score": "p"}, {"p"}),
    ("intervals", {"pred": "pred", "cluster": "user"}, {"pred", "user"}),
    ("compare", {"pred": "pred", "across": "g"}, {"pred", "g"}),
    ("pick_threshold", {"score": "p", "maximize": "f1"}, {"p"}),
    ("find_slices", {"score": "p", "features": ["g", "q"]}, {"p", "g", "q"}),
    ("diagnose_fit", {"score": ["p", "q"]}, {"p", "q", "split"}),
    ("select_model", {"score": ["p", "q"]}, {"p", "q", "split"}),
]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(("method", "arguments", "needed"), CALLS)
def test_one_scan_of_the_columns_needed(method, arguments, needed, engine):
    scans = []

    def source(columns, predicate, n_rows, batch_size):
        columns = columns or DF.columns
        scans.append(set(columns))
        yield DF.filter(True if predicate is None else predicate).select(columns)

    result = getattr(register_io_source(source, schema=DF.schema).clf, method)("y", **arguments)
    schema = result.collect_schema()
    assert scans == []
    collected = result.collect(engine=engine)
    assert scans == [{"y", *needed}]
    assert collected.schema == schema
    assert_same(collected, getattr(DF.clf, method)("y", **arguments))


def test_a_parquet_scan_is_narrowed(tmp_path):
    DF.write_parquet(tmp_path / "rows.parquet")
    plan = pl.scan_parquet(tmp_path / "rows.parquet").clf.roc("y", "p", by="g").explain()
    assert f"PROJECT 3/{DF.width} COLUMNS" in plan


@pytest.mark.parametrize("method", ["confusion", "roc"])
def test_later_steps_change_no_number_and_hide_no_error(method):
    def later(result):
        return result.filter(pl.col("g") == "west", pl.col("tp") > 5).select("fp").head(3)

    def result(frame):
        return getattr(frame.clf, method)("y", score="p", by="g")

    assert_same(later(result(DF.lazy())).collect(), later(result(DF)))
    broken = later(result(DF.lazy().with_columns(p=pl.when(pl.col("g") != "east").then("p"))))
    with pytest.raises(DataError, match="null or NaN"):
        broken.collect()
