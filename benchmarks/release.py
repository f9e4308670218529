"""Races against an earlier release of this package, which git provides."""

import re
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from contests import OURS, Contest, contest, rows

from polars_clfeval import Clf

RELEASE = "5fb695a"
FOLDER = TemporaryDirectory()


@cache
def released():
    """The release's `Clf`, imported under another name and without its hold on `.clf`."""
    archive = subprocess.check_output(
        ["git", "archive", "--prefix=released/", f"{RELEASE}:polars_clfeval"],
        cwd=Path(__file__).parents[1],
    )
    subprocess.run(["tar", "-x", "-C", FOLDER.name], input=archive, check=True)
    for path in Path(FOLDER.name).rglob("*.py"):
        source = path.read_text(encoding="utf-8").replace("polars_clfeval", "released")
        path.write_text(re.split(r"^pl\.api\.", source, flags=re.M)[0], encoding="utf-8")
    sys.path.append(FOLDER.name)
    return import_module("released").Clf


def race(name, work, frame=rows):
    """`work` takes a namespace's class and the frame, and returns result frames."""

    def build():
        df = frame()

        def answer(namespace):
            results = work(namespace, df)
            middles = (
                r[len(r) // 2].select(pl.selectors.numeric().fill_null(0)).row(0) for r in results
            )
            return [number for middle in middles for number in middle]

        return Contest({OURS: lambda: answer(Clf), RELEASE: lambda: answer(released())})

    contest(f"release: {name}")(build)


def in_segments():
    return rows().with_columns(pl.col("g") % 20)


race("ROC curves in 20 segments", lambda clf, df: [clf(df).roc("y", "p", by="g")], in_segments)
race("weighted ROC curve", lambda clf, df: [clf(df).roc("y", "p", weight="w")])
