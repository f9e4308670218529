"""A key may have any name that its result leaves free, and is still only a key."""

import polars as pl
import pytest
from support import predictions

DF = predictions(120).select("y", "p", "g", "c", day=pl.date(2024, 1, 1 + pl.row_index() % 3))
ON = {"truth": "y", "score": "p"}
# The column that is renamed, the call, and names that mean something to another kind of result.
CALLS = {
    "intervals": ("g", lambda c, k: c.intervals(**ON, by=k), "ratio difference coverage verdict"),
    "across": ("g", lambda c, k: c.compare(**ON, across=k), "ratio n_dropped"),
    "per class": ("g", lambda c, k: c.metrics(**ON, by=k, average=None), "classes_skipped"),
    "periods": ("day", lambda c, k: c.metrics(**ON, by=k), "tp support"),
    "curve": ("g", lambda c, k: c.pr_curve(**ON, by=k, max_points=4), "average support"),
    "matrix": ("g", lambda c, k: c.confusion_matrix(**ON, by=k), "share"),
    "estimate": ("g", lambda c, k: c.estimate("p", by=k, reference="calibrated"), "se"),
    "drift": ("g", lambda c, k: c.drift("p", across=k, baseline="east"), "n_dropped"),
    "change": ("day", lambda c, k: c.explain_change(**ON, across=k, features="c"), "group"),
}


def seen(call, column, name):
    result = call(DF.rename({column: name}).clf, name)
    chart = result.clf.plot()
    chart = chart.vconcat[0] if hasattr(chart, "vconcat") else chart
    has_table = {"low", "classes_skipped", "support"} & {*result.columns} - {name}
    table = result.clf.table() if has_table else result
    assert name in table.columns
    return result.rows(), table.rows(), chart.title.text, chart.data.rows()


@pytest.mark.parametrize("kind", CALLS)
def test_a_key_named_like_a_column_or_a_pattern(kind):
    column, call, names = CALLS[kind]
    expected = seen(call, column, "plain")
    for name in ["^a.*$", "*", *names.split()]:
        assert seen(call, column, name) == expected


@pytest.mark.parametrize("name", ["^a.*$", "*"])
def test_a_report_by_a_key_named_like_a_pattern(name):
    for column, other in (("g", "day"), ("day", "g")):
        page = DF.rename({column: name}).clf.report(**ON, by=[name, other]).to_html()
        assert "north" in page
        assert "2024-01-03" in page
