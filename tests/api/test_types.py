"""What a type checker makes of a chain."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
from typing import assert_type

import polars as pl
from polars_clfeval import Clf, ClfExpr

df = pl.DataFrame({"y": [0, 1], "p": [0.2, 0.9]})
assert_type(df.pipe(Clf).roc("y", "p").filter(fp=0), pl.DataFrame)
assert_type(df.lazy().pipe(Clf).roc("y", "p").filter(fp=0), pl.LazyFrame)
assert_type(df.lazy().pipe(Clf).split().pipe(Clf).metrics("y", score="p").collect(), pl.DataFrame)
assert_type(pl.col("y").pipe(ClfExpr).metric(["f1", "mcc"], score="p"), pl.Expr)
df.pipe(Clf).roc("y", "p", max_point=9)  # type: ignore[call-arg]
"""


@pytest.mark.slow
def test_pipe_keeps_eager_and_lazy_types(tmp_path):
    options = ["--strict", "--follow-imports=silent", "--cache-dir", tmp_path]
    mypy = [sys.executable, "-m", "mypy", *options, tmp_path / "program.py"]
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(mypy, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
