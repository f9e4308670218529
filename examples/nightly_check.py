"""A nightly job that reads a report's findings, and exits with 1 while a fault lasts.

The rows are simulated: the live model had an outage in May, and has been failing on line B for a
week. Pass "sound" to leave that last fault out.
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import polars_clfeval  # noqa: F401

rng, n = np.random.default_rng(0), 60_000
day = np.datetime64("2025-04-01") + np.arange(n) // 1000
line, faulty = rng.choice(["A", "B", "C"], n), rng.random(n) < 0.3
is_out = (day >= date(2025, 5, 5)) & (day <= date(2025, 5, 7))
is_failing = (line == "B") & (day >= date(2025, 5, 24)) & ("sound" not in sys.argv)
flagged = faulty ^ (rng.random(n) < np.where(is_out | is_failing, 0.4, 0.1))
parts = pl.DataFrame({"day": day, "line": line, "faulty": faulty, "flagged": flagged})

report = parts.clf.report(
    "faulty", "flagged", by=["line", "day"], metrics="accuracy", missing="drop"
)
Path("output").mkdir(exist_ok=True)
report.save("output/nightly_check.html")

lasting = report.findings.filter(
    pl.col("end").is_null(), kind="change", metric="accuracy", direction=-1
)
for text in lasting["text"]:
    print(text)
# A night without labels must not pass for a sound one.
is_blind = report.findings.filter(pl.col("end").is_null(), kind="missing labels").height > 0
sys.exit(1 if lasting.height or is_blind else 0)
