"""Small inputs modelled on public bug reports against other tools; each names its report."""

import json
from pathlib import Path

import polars as pl
import pytest
from support import close

from polars_clfeval import DataError

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def number(value):
    return float(value) if value in ("inf", "-inf", "nan") else value


def column(name, values, dtype):
    if isinstance(dtype, dict):
        return pl.Series(name, values, pl.Enum(dtype["Enum"]))
    if dtype in ("Float32", "Float64"):
        values = list(map(number, values))
    return pl.Series(name, values, dtype and getattr(pl, dtype))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case, call):
    dtypes = case.get("dtypes", {})
    frame = pl.DataFrame([column(n, v, dtypes.get(n)) for n, v in case["data"].items()])
    for rows in (frame, frame.reverse()):
        if "raises" in case:
            with pytest.raises(DataError) as error:
                call(rows, case["method"], *case["args"], **case["kwargs"])
            assert all(word in str(error.value) for word in case["raises"])
        else:
            result = call(rows, case["method"], *case["args"], **case["kwargs"])
            for name, expected in case["expect"].items():
                assert result[name].to_list() == close(list(map(number, expected)))
