"""What is installed is whole, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
JOB = """
import polars as pl, polars_clfeval
df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.6, 0.1]})
df.clf.report("y", score="p").save("report.html")
print(polars_clfeval.__file__, df.clf.roc("y", "p")["roc_auc"][0])
"""


@pytest.mark.slow
def test_a_wheel_holds_all_that_the_main_job_needs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    shutil.unpack_archive(*tmp_path.glob("*.whl"), tmp_path / "site", "zip")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", JOB], cwd=tmp_path, env=environment)
    package = tmp_path / "site" / "polars_clfeval"
    assert printed.decode().strip() == f"{package / '__init__.py'} 0.75"
    assert (package / "py.typed").exists()
