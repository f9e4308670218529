"""Peak memory and scaling, each job in a process of its own. Needs Linux and 5 GB of disk."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

from polars_clfeval import tally

FILES, ROWS_PER_FILE = 50, 10_000_000


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.1).view(np.int8)
    p = 1 / (1 + np.exp(1 - rng.normal(size=n) - 1.5 * y))
    g = rng.integers(20, size=n, dtype=np.int8)
    return pl.DataFrame({"y": y, "p": p, "pred": (p >= 0.5).view(np.int8), "g": g})


def mebibytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(work, count_from_now=False):
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = mebibytes("VmRSS") * count_from_now, perf_counter()
    work()
    return perf_counter() - start, mebibytes("VmHWM") - before


def eager_auc(n):
    df = rows(int(n))

    def work():
        return df.clf.metrics("y", score="p", metrics="roc_auc")

    df.head(1000).clf.metrics("y", score="p")
    runs = [measure(work, count_from_now=True) for _ in range(5)]
    return min(seconds for seconds, _ in runs), runs[0][1]


def streamed(job, folder):
    scan = pl.scan_parquet(Path(folder) / "*.parquet")
    queries = {
        "labels": lambda: scan.clf.metrics("y", "pred", by="g"),
        "scores": lambda: scan.clf.metrics("y", score="p", threshold=0.3, metrics="f1", by="g"),
        "tally": lambda: (
            tally(scan, "y", score="p", by="g", digits=4).lazy().clf.roc("y", "p", by="g")
        ),
    }
    return measure(lambda: queries[job]().collect(engine="streaming"))


def apart(function, *arguments):
    command = [sys.executable, __file__, function.__name__, *map(str, arguments)]
    return map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())


def main():
    print("| work | measured | target |\n|---|---|---|")
    (seconds, extra), (more_seconds, more_extra) = (apart(eager_auc, n) for n in (10**7, 10**8))
    inputs = 10**7 * 9 / 2**20
    print(
        "| eager AUC, 10 million rows: extra peak memory |",
        f"{extra / inputs:.1f} × its two columns | 2 × |",
    )
    growth = f"{more_seconds / seconds:.1f} × the time, {more_extra / extra:.1f} × the memory"
    print(f"| the same on ten times the rows | {growth} | 13 ×, 11 × |", flush=True)
    with TemporaryDirectory() as folder:
        for i in range(FILES):
            rows(ROWS_PER_FILE, seed=i).write_parquet(
                Path(folder) / f"{i}.parquet", compression="lz4"
            )
        for job, what, target in [
            ("labels", "count metrics of labels", "1,024 MiB"),
            ("scores", "count metrics of scores", "1,024 MiB"),
            ("tally", "ROC of a tally with `digits=4`", "2,048 MiB"),
        ]:
            seconds, peak = apart(streamed, job, folder)
            work = f"{what} in 20 segments, 500 million Parquet rows"
            print(f"| {work} | {peak:,.0f} MiB in all, {seconds:.0f} s | {target} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*globals()[sys.argv[1]](*sys.argv[2:]))
    else:
        main()
