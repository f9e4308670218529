"""Peak memory and scaling, each job in a process of its own. Needs Linux and 10 GB of disk."""

import os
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
BUDGET = "POLARS_OOC_MEMORY_BUDGET_MB"
GRID = np.arange(1, 100) / 100


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.1).view(np.int8)
    p = 1 / (1 + np.exp(1 - rng.normal(size=n) - 1.5 * y))
    g = rng.integers(20, size=n, dtype=np.int8)
    return pl.DataFrame({"y": y, "p": p, "pred": (p >= 0.5).view(np.int8), "g": g})


def label_lists(n=1_000_000):
    """Each row holds 3 of 1,000 labels, and the model gets 7 in 10 of them."""
    rng = np.random.default_rng(0)
    y = (rng.integers(1000, size=(n, 1)) + rng.integers(1, 333, size=(n, 3)).cumsum(axis=1)) % 1000
    pred = np.where(rng.random(y.shape) < 0.7, y, rng.integers(1000, size=y.shape))
    return pl.DataFrame({"y": y, "pred": pred}).select(pl.all().arr.to_list())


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


def several_labels():
    df, averages = label_lists(), ["micro", "macro", "samples"]
    return measure(lambda: [df.clf.metrics("y", "pred", average=each) for each in averages])


def ten_models(argument, layout):
    """A million cases, with a column or a row for each model."""
    noise = np.random.default_rng(1).random((10, 1_000_000))
    scores = [(pl.col("p") + pl.Series(each)) / 2 for each in noise]
    values = scores if argument == "score" else [(s > 0.5).cast(pl.Int8) for s in scores]
    df = rows(1_000_000).select(
        pl.row_index("case"), "y", **{f"m{i}": values[i] for i in range(10)}
    )
    on = {argument: df.columns[2:]}
    df.head(100).clf.compare("y", **on)  # Imports are no part of the job.
    if layout == "rows":
        df = df.unpivot(index=["case", "y"])
        on = {argument: "value", "model": "variable", "id": "case"}
    return measure(lambda: df.clf.compare("y", **on), count_from_now=True)


def streamed(job, folder):
    scan = pl.scan_parquet(Path(folder) / "*.parquet")
    queries = {
        "labels": lambda: scan.clf.metrics("y", "pred", by="g"),
        "scores": lambda: scan.clf.metrics("y", score="p", threshold=0.3, metrics="f1", by="g"),
        "grid": lambda: scan.clf.sweep("y", "p", thresholds=GRID),
        "grids": lambda: scan.clf.sweep("y", "p", thresholds=GRID, by="g"),
        "tally": lambda: (
            tally(scan, "y", score="p", by="g", digits=4).lazy().clf.roc("y", "p", by="g")
        ),
    }
    return measure(lambda: queries[job]().collect(engine="streaming"))


def full_curve(folder):
    """Of a tenth of the files, written out so that the result need not be held."""
    scan = pl.scan_parquet(sorted(Path(folder).glob("*.parquet"))[: FILES // 10])
    return measure(lambda: scan.clf.roc("y", "p").sink_ipc(Path(folder) / "curve.arrow"))


def apart(function, *arguments, **variables):
    command = [sys.executable, __file__, function.__name__, *map(str, arguments)]
    return map(float, subprocess.check_output(command, env=os.environ | variables).split())


def show(work, measured):
    print(f"| {work} | {measured} |", flush=True)


def main():
    print("| work | measured |\n|---|---|")
    (seconds, extra), (more_seconds, more_extra) = (apart(eager_auc, n) for n in (10**7, 10**8))
    inputs = 10**7 * 9 / 2**20
    show("eager AUC, 10 million rows: extra peak memory", f"{extra / inputs:.1f} × its two columns")
    growth = f"{more_seconds / seconds:.1f} × the time, {more_extra / extra:.1f} × the memory"
    show("the same on ten times the rows", growth)
    _, peak = apart(several_labels)
    show("three averages of Lists, 1 million rows of 3 in 1,000 labels", f"{peak:,.0f} MiB in all")
    for argument, kind in {"score": "scores", "pred": "labels"}.items():
        (_, long), (_, wide) = (apart(ten_models, argument, each) for each in ("rows", "columns"))
        work = f"`compare` of ten models' {kind}, 1 million rows each: extra peak memory"
        show(work, f"{long:,.0f} MiB in rows, {wide:,.0f} MiB in columns")
    with TemporaryDirectory() as folder:
        for i in range(FILES):
            rows(ROWS_PER_FILE, seed=i).write_parquet(
                Path(folder) / f"{i}.parquet", compression="lz4"
            )
        for job, work in {
            "labels": "count metrics of labels in 20 segments",
            "scores": "count metrics of scores in 20 segments",
            "grid": "`sweep` of 99 thresholds",
            "grids": "`sweep` of 99 thresholds in 20 segments",
            "tally": "ROC of a tally with `digits=4` in 20 segments",
        }.items():
            seconds, peak = apart(streamed, job, folder)
            show(f"{work}, 500 million Parquet rows", f"{peak:,.0f} MiB in all, {seconds:.0f} s")
        for note, variables in {"": {}, ", budget 500 MB": {BUDGET: "500"}}.items():
            seconds, peak = apart(full_curve, folder, **variables)
            work = f"full ROC curve of 50 million Parquet rows to a file{note}"
            show(work, f"{peak:,.0f} MiB in all, {seconds:.0f} s")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*globals()[sys.argv[1]](*sys.argv[2:]))
    else:
        main()
