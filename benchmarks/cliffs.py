"""Jobs that are one argument away from a plain one, and must not cost much more. Needs Linux.

Each job runs in a process of its own, whose peak memory includes Python and the data.
"""

import subprocess
import sys
from contextlib import suppress
from functools import cache, partial

import numpy as np
import polars as pl
from memory import measure, rows

from polars_clfeval import DataError, metric

MILLION, CLASSES = 1_000_000, 1000
AUC = pl.col("y").clf.metric("roc_auc", score="p")


def scored(n, segments):
    """Two models' scores, clusters of about ten rows, and features that make no difference."""
    rng = np.random.default_rng(1)
    return rows(n).with_columns(
        q=(pl.col("p") + pl.Series(rng.random(n))) / 2,
        g=rng.integers(segments, size=n),
        user=rng.integers(n // 10, size=n),
        **{name: rng.integers(4, size=n) for name in "abc"},
        d=rng.random(n),
    )


def graded(segments):
    rng = np.random.default_rng(0)
    y, guess = rng.integers(CLASSES, size=(2, MILLION))
    pred = np.where(rng.random(MILLION) < 0.7, y, guess)
    return pl.DataFrame({"y": y, "pred": pred, "g": rng.integers(segments, size=MILLION)})


# Each of these returns a job, its plain form, and by how much to multiply the plain form's time.


def kappa(method, weights, segments):
    call = partial(getattr(graded(segments).clf, method), "y", "pred", by="g")
    return partial(call, metrics=metric.weighted_kappa(weights)), partial(call, metrics="kappa"), 1


def macro_intervals():
    clf, on = graded(100_000).clf, {"by": "g", "metrics": "f1", "average": "macro"}
    return partial(clf.intervals, "y", "pred", **on), partial(clf.metrics, "y", "pred", **on), 1


def confusion():
    call = partial(graded(100_000).clf.confusion, "y", "pred")

    def refusal():
        with suppress(DataError):
            call(by="g")
            sys.exit("A table of 100 million rows was not refused.")

    return refusal, call, 1


def two_scores(segments):
    call = partial(scored(200_000, segments).clf.compare, "y", score=["p", "q"])
    return partial(call, by="g"), call, 1


def across(groups):
    df = scored(200_000, groups)
    call = partial(df.clf.compare, "y", "pred", score="p", cluster="user")
    return partial(call, across="g"), partial(call, across=pl.col("g") % 2), 1


def slices(segments):
    call = partial(scored(MILLION, segments).clf.find_slices, "y", score="p", features=list("abcd"))
    return partial(call, by="g"), call, 1


def sweep():
    call = partial(scored(MILLION, 10_000).clf.sweep, "y", "p", by="g")
    many, few = np.linspace(0, 1, 5000), np.linspace(0, 1, 10)
    return partial(call, thresholds=many, max_points=10), partial(call, thresholds=few), 1


def rolling(n=50_000, window=2000):
    df = rows(n).select("y", "p").with_row_index("t")

    # Gathered on first use, so that these rows are no part of the job's peak.
    @cache
    def gathered():
        ends = np.arange(0, n, 10)
        taken = (ends[:, None] - np.arange(window)).ravel()
        return df[taken[taken >= 0]].with_columns(window=ends.repeat(window)[taken >= 0])

    def plain():
        return gathered().group_by("window").agg(AUC)

    return lambda: df.rolling("t", period=f"{window}i").agg(AUC), plain, 10


# A job's title, its plain form's, and what prepares the two.
JOBS = [
    *(
        (
            f"`{method}` of {weights} kappa, 1,000 classes in {segments:,} segments",
            "unweighted kappa",
            partial(kappa, method, weights, segments),
        )
        for method in ("metrics", "intervals")
        for weights, segments in (("quadratic", 50_000), ("linear", 100_000))
    ),
    ("`intervals` of macro F1, 1,000 classes in 100,000 segments", "`metrics`", macro_intervals),
    ("`confusion`, 1,000 classes in 100,000 segments: refused", "no segments", confusion),
    *(
        (
            f"`compare` of two scores, 200,000 rows in {n:,} segments",
            "no segments",
            partial(two_scores, n),
        )
        for n in (10, 1000)
    ),
    (
        "`compare` across 500 groups that share clusters, 200,000 rows",
        "two groups",
        partial(across, 500),
    ),
    *(
        (f"`find_slices` of four features in {n:,} segments", "no segments", partial(slices, n))
        for n in (100, 1000)
    ),
    ("`sweep` of 5,000 thresholds with `max_points=10` in 10,000 segments", "10 thresholds", sweep),
    (
        "AUC under `rolling`, 50,000 rows with a window of 2,000",
        "`group_by` of as many rows",
        rolling,
    ),
]


def run(job):
    """The job's seconds and peak MiB, and its plain form's seconds."""
    scored(1000, 2).clf.intervals("y", score="p")  # Imports are no part of any job.
    work, plain, scale = JOBS[job][2]()
    seconds, peak = fastest(work)
    plain()
    return seconds, peak, fastest(plain)[0] * scale


def fastest(work):
    """The best time of up to three runs, and the first run's peak."""
    runs = [measure(work)]
    while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 1:
        runs.append(measure(work))
    return min(seconds for seconds, _ in runs), runs[0][1]


def main():
    print("| job, on a million rows unless stated | seconds | peak MiB | plain form | times that |")
    print("|---|--:|--:|---|--:|")
    for job, (title, plain, _) in enumerate(JOBS):
        measured = subprocess.check_output([sys.executable, __file__, str(job)])
        seconds, peak, plain_seconds = map(float, measured.split())
        times = f"{plain}, {plain_seconds:.2f} s | {seconds / plain_seconds:.1f}"
        print(f"| {title} | {seconds:.2f} | {peak:,.0f} | {times} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*run(int(sys.argv[1])))
    else:
        main()
